//! Stores the results of launches as they arrive.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, Instant};

use super::device::Failure;
use super::resident::{Cells, tasks_by_columns};
use super::runtime::{Download, Staged};
use crate::address::Rect;
use crate::value::Packed;
use crate::workbook::{Book, Sheet};

/// Waking a thread takes as long as moving megabytes, so it stays awake for a transfer that is likely to be short.
const STAY_AWAKE: Duration = Duration::from_micros(500);

/// The results of one launch, column by column, on their way back.
pub struct Flight {
    pub cells: Cells,
    pub download: Download,
}

/// Stores results that go column by column, and counts them.
pub type Store = fn(&Sheet, Rect, &[Packed]) -> u64;

/// Gives the cells of each flight with how many were stored, and whether any failed.
pub fn land(book: &Book, flights: Vec<Flight>, store: Store) -> (Vec<(Cells, u64)>, Result<(), Failure>) {
    let (cells, downloads): (Vec<_>, Vec<_>) =
        flights.into_iter().map(|flight| (flight.cells, flight.download)).unzip();
    let tasks: Vec<(usize, Rect)> = (cells.iter().enumerate())
        .flat_map(|(flight, cells)| tasks_by_columns(cells.area.rect).map(move |task| (flight, task)))
        .collect();
    let arrivals: Vec<_> = cells.iter().map(|_| OnceLock::new()).collect();
    let counts: Vec<AtomicU64> = cells.iter().map(|_| AtomicU64::new(0)).collect();
    let (next, mut outcome) = (AtomicUsize::new(0), Ok(()));
    let work = || {
        while let Some(&(flight, task)) = tasks.get(next.fetch_add(1, Relaxed)) {
            let Some(staged): &Option<Staged> = awaited(&arrivals[flight]) else { continue };
            let start = cells[flight].index(task.first()) as usize;
            let results = &bytemuck::cast_slice(staged)[start..start + task.cell_count() as usize];
            counts[flight].fetch_add(store(book.sheet(cells[flight].area.sheet), task, results), Relaxed);
        }
    };
    // This thread waits for the device and depends on no other, so a busy pool cannot hold it up.
    rayon::in_place_scope(|scope| {
        (1..rayon::current_num_threads().min(tasks.len() / 8)).for_each(|_| scope.spawn(|_| work()));
        for (download, arrival) in downloads.into_iter().zip(&arrivals) {
            let staged = download.wait().map_err(|error| outcome = Err(error.into()));
            arrival.get_or_init(|| staged.ok());
        }
        work();
    });
    (cells.into_iter().zip(counts.into_iter().map(AtomicU64::into_inner)).collect(), outcome)
}

fn awaited<T>(arrival: &OnceLock<T>) -> &T {
    if arrival.get().is_none() {
        let start = Instant::now();
        while arrival.get().is_none() && start.elapsed() < STAY_AWAKE {
            std::hint::spin_loop();
        }
    }
    arrival.wait()
}
