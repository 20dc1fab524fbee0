//! Host memory that transfers pass through.

use std::ffi::c_void;
use std::ops::Deref;
use std::sync::Arc;
use std::{mem, ptr, slice};

use opencl3::command_queue::{enqueue_map_buffer, enqueue_unmap_mem_object, finish};
use opencl3::memory::{CL_MAP_READ, CL_MAP_WRITE};
use opencl3::types::CL_BLOCKING;

use super::error::ClResult;
use super::handles::{ContextHandle, Event, MemoryHandle, Queue};
use super::pool::MemoryPool;

/// Pinning takes milliseconds, which a smaller transfer would never win back.
pub(super) const MIN_PINNED: usize = 128 << 10;
const MAX_SPARE_BYTES: usize = 512 << 20;

/// The source of pinned memory.
pub(super) struct StagingPool {
    /// For mapping alone, which would otherwise wait behind transfers.
    queue: Arc<Queue>,
    pool: Arc<MemoryPool<Pinned>>,
}

impl StagingPool {
    pub(super) fn new(queue: Queue) -> Self {
        Self { queue: Arc::new(queue), pool: Arc::new(MemoryPool::new(MAX_SPARE_BYTES)) }
    }

    /// A spare block for `len` bytes. See [`MemoryPool::take`].
    pub(super) fn reuse(&self, len: usize, reuse_distance: usize) -> Option<Staged> {
        self.pool.take(len, reuse_distance).map(|pinned| self.staged(pinned, len))
    }

    /// A new block for `len` bytes.
    pub(super) fn pin(&self, context: &ContextHandle, len: usize) -> Option<Staged> {
        Pinned::new(context, &self.queue, len.checked_next_multiple_of(MIN_PINNED)?)
            .map(|pinned| self.staged(pinned, len))
    }

    fn staged(&self, pinned: Pinned, len: usize) -> Staged {
        Staged { block: StagingMemory::Pinned(pinned, Arc::clone(&self.pool)), len }
    }
}

/// A buffer in host memory, mapped for its whole life and never itself named in a transfer.
struct Pinned {
    start: *mut c_void,
    capacity: usize,
    memory: MemoryHandle,
    queue: Arc<Queue>,
}

// SAFETY: the mapping is plain memory with this one owner, and belongs to no thread.
unsafe impl Send for Pinned {}
// SAFETY: the mapping is written only through `&mut Staged`, or while a `StagingInUse` hides it.
unsafe impl Sync for Pinned {}

impl Pinned {
    fn new(context: &ContextHandle, queue: &Arc<Queue>, capacity: usize) -> Option<Self> {
        let memory = context.allocate(capacity, true).ok()?;
        let (mut start, flags) = (ptr::null_mut(), CL_MAP_READ | CL_MAP_WRITE);
        // SAFETY: the range is the whole of a live buffer, the call blocks, and its event is new.
        unsafe {
            enqueue_map_buffer(queue.raw(), memory.raw(), CL_BLOCKING, flags, 0, capacity, &mut start, 0, ptr::null())
                .map(|event| drop(Event::own(event)))
                .ok()?;
        }
        let pinned = Self { start, capacity, memory, queue: Arc::clone(queue) };
        (!start.is_null() && start.cast::<u64>().is_aligned()).then_some(pinned)
    }
}

impl Drop for Pinned {
    fn drop(&mut self) {
        // SAFETY: `start` is this buffer's mapping, which no slice or command uses any more, and the event is new.
        let _ = unsafe {
            enqueue_unmap_mem_object(self.queue.raw(), self.memory.raw(), self.start, 0, ptr::null())
                .map(|event| Event::own(event))
        };
        let _ = finish(self.queue.raw());
    }
}

enum StagingMemory {
    Heap(Vec<u64>),
    Pinned(Pinned, Arc<MemoryPool<Pinned>>),
}

/// Bytes in host memory, aligned to 8. Drop it soon, so that the next transfer can reuse the memory.
pub struct Staged {
    block: StagingMemory,
    len: usize,
}

impl Staged {
    /// `None` if the host is out of memory.
    pub(super) fn on_heap(len: usize) -> Option<Self> {
        let mut words = Vec::new();
        words.try_reserve_exact(len.div_ceil(8)).ok()?;
        words.resize(len.div_ceil(8), 0);
        Some(Self { block: StagingMemory::Heap(words), len })
    }

    pub(super) fn bytes_mut(&mut self) -> &mut [u8] {
        match &mut self.block {
            StagingMemory::Heap(words) => &mut bytemuck::cast_slice_mut(words)[..self.len],
            // SAFETY: the mapping holds at least `len` bytes, and `&mut self` makes this the only view of them.
            StagingMemory::Pinned(pinned, _) => unsafe { slice::from_raw_parts_mut(pinned.start.cast(), self.len) },
        }
    }
}

impl Deref for Staged {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        match &self.block {
            StagingMemory::Heap(words) => &bytemuck::cast_slice(words)[..self.len],
            // SAFETY: the mapping holds at least `len` bytes, and nothing writes them while `self` is borrowed.
            StagingMemory::Pinned(pinned, _) => unsafe { slice::from_raw_parts(pinned.start.cast(), self.len) },
        }
    }
}

impl Drop for Staged {
    fn drop(&mut self) {
        if let StagingMemory::Pinned(pinned, pool) = mem::replace(&mut self.block, StagingMemory::Heap(Vec::new())) {
            pool.give(pinned.capacity, pinned);
        }
    }
}

/// Staging that a command may still be using. It cannot be read, reused or freed until that command ends.
pub(super) struct StagingInUse {
    staged: Staged,
    event: Option<Arc<Event>>,
}

impl StagingInUse {
    pub(super) fn new(staged: Staged, event: Option<Arc<Event>>) -> Self {
        Self { staged, event }
    }

    /// Waits for the command, and takes the memory back.
    pub(super) fn reclaim(mut self) -> ClResult<Staged> {
        self.event.as_deref().map_or(Ok(()), Event::wait)?;
        self.event = None;
        Ok(self.take())
    }

    fn take(&mut self) -> Staged {
        mem::replace(&mut self.staged, Staged { block: StagingMemory::Heap(Vec::new()), len: 0 })
    }
}

impl Drop for StagingInUse {
    fn drop(&mut self) {
        let has_outcome = |event: &Event| matches!(event.outcome(), Ok(Some(_)));
        let ended = |event: &Event| has_outcome(event) || event.wait().is_ok() || has_outcome(event);
        if !self.event.as_deref().is_none_or(ended) {
            // The driver may still be using the memory, so it is leaked.
            mem::forget(self.take());
        }
    }
}
