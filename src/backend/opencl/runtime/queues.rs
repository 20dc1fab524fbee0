//! Orders commands across the upload, compute and download queues, and follows each to its end.

use std::ffi::c_void;
use std::ptr;
use std::sync::{Arc, OnceLock};

use opencl3::command_queue;
use opencl3::device::Device;
use parking_lot::Mutex;

use super::allocation::Allocation;
use super::error::{ClError, ClResult, During};
use super::handles::{ContextHandle, Event, Queue};
use super::staging::{Staged, StagingInUse};
use super::times::DeviceTimes;

/// Past either limit a caller waits for the device, so that queued work takes bounded memory.
const MAX_PENDING: usize = 512;
const MAX_PENDING_BYTES: usize = 256 << 20;

/// A kind of command. Each has an in-order queue to itself, so that they overlap.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum CommandKind {
    Upload,
    Compute,
    Download,
}

impl CommandKind {
    pub(super) fn call(self) -> &'static str {
        match self {
            Self::Upload => "clEnqueueWriteBuffer",
            Self::Compute => "clEnqueueNDRangeKernel",
            Self::Download => "clEnqueueReadBuffer",
        }
    }
}

/// A command's use of a buffer.
pub(super) struct Access<'a> {
    pub allocation: &'a Allocation,
    pub writes: bool,
}

/// Where to enqueue a command, and the events that it must follow, as the driver takes them.
pub(super) struct EnqueueTarget {
    pub queue: *mut c_void,
    pub wait_count: u32,
    pub wait_list: *const *mut c_void,
}

/// A command that has not yet been seen to end.
struct PendingCommand {
    kind: CommandKind,
    event: Arc<Event>,
    bytes: usize,
    /// An upload's source.
    source: Option<StagingInUse>,
}

pub(super) struct Queues {
    queues: [Queue; 3],
    pending: Mutex<Vec<PendingCommand>>,
    /// The first command to fail after it was accepted. What the context does from then on is the driver's
    /// choice (section 5.9), so no later result is trusted.
    failure: OnceLock<ClError>,
    /// Ended commands that are not yet in `times`. Profiling queries are put off, since they would delay results.
    untimed: Mutex<Vec<(CommandKind, Arc<Event>)>>,
    pub times: Mutex<DeviceTimes>,
}

impl Queues {
    pub(super) fn new(context: &ContextHandle, device: Device) -> ClResult<Self> {
        let queues = [context.queue(device)?, context.queue(device)?, context.queue(device)?];
        Ok(Self {
            queues,
            pending: Mutex::default(),
            failure: OnceLock::new(),
            untimed: Mutex::default(),
            times: Mutex::default(),
        })
    }

    /// Enqueues a command after every earlier one that it conflicts with. It moves `bytes`, and `source` is kept
    /// until it ends. An error means that nothing was enqueued.
    pub(super) fn submit(
        &self,
        kind: CommandKind,
        mut accesses: Vec<Access<'_>>,
        bytes: usize,
        source: Option<Staged>,
        enqueue: impl FnOnce(EnqueueTarget) -> std::result::Result<Event, i32>,
    ) -> ClResult<Arc<Event>> {
        self.make_room();
        self.check()?;
        // Locking each buffer once, in address order, rules out deadlock. Of its uses, a write is the one kept.
        accesses.sort_unstable_by_key(|access| (ptr::from_ref(access.allocation), !access.writes));
        accesses.dedup_by_key(|access| ptr::from_ref(access.allocation));
        let mut locked: Vec<_> = accesses.iter().map(|access| (access.allocation.uses.lock(), access.writes)).collect();

        let own = kind as usize;
        let mut waits = Vec::new();
        for (uses, writes) in &locked {
            let conflicts = if *writes { &uses.any } else { &uses.write };
            let elsewhere = conflicts.iter().enumerate().filter(|&(other, _)| other != own);
            waits.extend(elsewhere.filter_map(|(_, event)| event.as_deref().map(Event::raw)));
        }
        waits.sort_unstable();
        waits.dedup();
        let queue = self.queues[own].raw();
        // An empty list must be null.
        let wait_list = if waits.is_empty() { ptr::null() } else { waits.as_ptr() };
        let event =
            Arc::new(enqueue(EnqueueTarget { queue, wait_count: waits.len() as u32, wait_list }).during(kind.call())?);

        // Another queue may wait for an event only once its own is flushed (section 5.13).
        self.record(command_queue::flush(queue).during("clFlush"));
        for (uses, writes) in &mut locked {
            uses.any[own] = Some(Arc::clone(&event));
            if *writes {
                uses.write[own] = Some(Arc::clone(&event));
            }
        }
        let source = source.map(|staged| StagingInUse::new(staged, Some(Arc::clone(&event))));
        self.pending.lock().push(PendingCommand { kind, event: Arc::clone(&event), bytes, source });
        Ok(event)
    }

    fn make_room(&self) {
        let pending = self.pending.lock();
        let held: usize = pending.iter().filter(|command| command.source.is_some()).map(|command| command.bytes).sum();
        if pending.len() >= MAX_PENDING || held > MAX_PENDING_BYTES {
            let halfway = pending.get(pending.len() / 2).map(|command| Arc::clone(&command.event));
            drop(pending);
            if let Some(event) = halfway {
                self.after_wait(event.wait());
            }
        }
    }

    /// Notes the commands that have ended, and frees what they held.
    pub(super) fn collect(&self) {
        self.pending.lock().retain(|command| {
            match command.event.outcome() {
                Ok(None) => return true,
                Ok(Some(0)) => self.untimed.lock().push((command.kind, Arc::clone(&command.event))),
                Ok(Some(code)) => self.record(Err(code).during(command.kind.call())),
                // This may be the only sign that a kernel has crashed. NVIDIA's driver then calls the later downloads
                // complete, with whatever bytes its own staging memory held.
                Err(error) => {
                    self.record(Err(error));
                    return true;
                }
            }
            false
        });
        if self.untimed.lock().len() >= MAX_PENDING {
            self.add_times();
        }
    }

    /// Adds the commands that are known to have ended to `times`.
    pub(super) fn add_times(&self) {
        let times = &mut *self.times.lock();
        for (kind, event) in self.untimed.lock().drain(..) {
            let total = if kind == CommandKind::Compute { &mut times.kernel } else { &mut times.transfer };
            *total = total.saturating_add(event.duration().unwrap_or_default());
        }
    }

    /// Records the outcome of a wait. Collecting comes first, since a command's own error is more specific.
    pub(super) fn after_wait(&self, waited: ClResult<()>) {
        self.collect();
        self.record(waited);
    }

    pub(super) fn finish(&self) -> ClResult<()> {
        for queue in &self.queues {
            self.after_wait(command_queue::finish(queue.raw()).during("clFinish"));
        }
        self.check()
    }

    fn record(&self, result: ClResult<()>) {
        if let Err(error) = result {
            self.failure.get_or_init(|| error);
        }
    }

    /// Fails if any command is known to have.
    pub(super) fn check(&self) -> ClResult<()> {
        self.failure.get().cloned().map_or(Ok(()), Err)
    }
}
