//! Data structures over ranges, which keep filled formulas from taking quadratic time: accumulators, prefix tables and
//! segment trees for aggregates, and indexes for lookups, criteria and order statistics.
//!
//! An index covers a *segment*: a stretch of a column, row or block whose cells are all settled. A query uses the
//! segments that its range overlaps, and scans the gaps between them. The cost of those scans is accumulated, and a gap
//! gets its index only once scanning it has cost as much as building one.
//!
//! A *line* is a whole column, row or block, and a *place* is the number of a cell along it, in reading order.
//!
//! Callers supply the scan, so nothing here knows of formulas. `differential/indexes.rs` tests the answers, and
//! `differential/complexity.rs` their cost.

mod accumulators;
mod arrays;
mod checkpoints;
mod finder;
mod hash_index;
mod invalidation;
mod keys;
mod moments;
mod named_areas;
mod numbers;
mod pairs;
mod plan;
mod reduction;
mod scale;
mod scan_cost;
mod search;
mod segment_tree;
mod sorted_prefix;
mod store;
mod summaries;
mod sums;
mod tally;
mod thread_cache;
mod totals_by_key;
mod tree;
mod wavelet;
mod windows;
mod words;

use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};

use parking_lot::Mutex;

pub use accumulators::{Running, Tally, Totals};
pub use arrays::{find_in_array, sorted_array};
pub use checkpoints::{Checkpoints, WORTH_A_CHECKPOINT};
pub use finder::exact_finder;
pub use hash_index::{HashIndex, within};
#[cfg(test)]
pub use keys::key_of;
pub use moments::Moments;
pub use numbers::{Sorted, sorted_range};
pub use pairs::{PairLines, Paired};
pub use reduction::{Reduction, Taking};
pub use scan_cost::ScanCost;
pub use search::{find, nearest};
pub use segment_tree::{Cursor, SegmentTree, Summary};
pub use sorted_prefix::{Compared, SortedPrefix};
use store::IndexStore;
pub use summaries::{Prefixes, RangeLines};
pub use tally::{Asked, Plain, tally};
use thread_cache::{Reader, ThreadCache};
pub use totals_by_key::{MAX_KEYS, TotalsByKey, TotalsQuery};
pub use windows::{scattered, sliding};

use crate::workbook::Book;
use crate::workbook::address::{Area, SheetId};
use crate::workbook::value::ErrorKind;

type OrError<T> = Result<T, ErrorKind>;

/// Scanning fewer cells than this is faster than looking for an index.
const SHORT: usize = 16;

/// The number of per-thread caches. Any further threads share them, which is why each has a lock.
const THREAD_CACHES: usize = 256;

/// The indexes built so far. Any thread may use them and add to them.
pub struct Indexes {
    store: IndexStore,
    caches: Box<[OnceLock<Box<Mutex<ThreadCache>>>]>,
    /// One past the last cache in use.
    caches_used: AtomicUsize,
    generation: u64,
}

fn next_generation() -> u64 {
    static GENERATIONS: AtomicU64 = AtomicU64::new(0);
    GENERATIONS.fetch_add(1, Relaxed)
}

impl Default for Indexes {
    fn default() -> Self {
        Self {
            store: IndexStore::default(),
            caches: (0..THREAD_CACHES).map(|_| OnceLock::new()).collect(),
            caches_used: 0.into(),
            generation: next_generation(),
        }
    }
}

impl Indexes {
    /// A number that stays the same for as long as no settled value changes. No other workbook has it.
    pub fn generation(&self) -> u64 {
        self.generation
    }

    /// Drops whatever was learnt from `area`, whose settled values are about to change.
    pub fn forget(&mut self, area: Area) {
        self.generation = next_generation();
        let dropped = self.store.forget(area);
        for cache in self.caches[..*self.caches_used.get_mut()].iter_mut().filter_map(OnceLock::get_mut) {
            cache.get_mut().forget(area, &dropped);
        }
    }

    /// For when a sheet, name or table has changed.
    pub fn forget_named_areas(&mut self) {
        for cache in self.caches.iter_mut().filter_map(OnceLock::get_mut) {
            cache.get_mut().named_areas = Default::default();
        }
    }

    /// Raises the accumulated scan costs, so that the next use of each plan seen so far builds its index.
    #[cfg(test)]
    pub fn inflate_scan_costs(&self) {
        self.caches.iter().filter_map(OnceLock::get).for_each(|cache| cache.lock().scan_costs.inflate());
    }

    /// Whether any index covers some of `area`.
    #[cfg(test)]
    pub fn cover(mut self, area: Area) -> bool {
        !self.store.forget(area).is_empty()
    }
}

/// A workbook and its indexes.
#[derive(Clone, Copy)]
pub struct Indexed<'a> {
    pub book: &'a Book,
    pub indexes: &'a Indexes,
}

impl<'a> Indexed<'a> {
    /// The cells that `text` stands for anywhere on `sheet`, if this thread has cached them.
    pub fn named_area(self, sheet: SheetId, text: &str) -> Option<Area> {
        self.reader().cache.named_areas.get(sheet, text)
    }

    pub fn keep_named_area(self, sheet: SheetId, text: &str, area: Area) {
        self.reader().cache.named_areas.insert(sheet, text, area);
    }

    /// Locks this thread's cache. No formula may be evaluated while the reader lives, as that could lock it again.
    fn reader(self) -> Reader<'a> {
        static THREADS: AtomicUsize = AtomicUsize::new(0);
        thread_local!(static SLOT: usize = THREADS.fetch_add(1, Relaxed) % THREAD_CACHES);
        let (indexes, slot) = (self.indexes, SLOT.with(|slot| *slot));
        let cache = indexes.caches[slot].get_or_init(|| {
            indexes.caches_used.fetch_max(slot + 1, Relaxed);
            Box::default()
        });
        Reader::new(self.book, &indexes.store, cache.lock())
    }
}
