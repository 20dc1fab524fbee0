//! Runs kernels.

use std::ffi::CString;
use std::ptr;

use opencl3::command_queue::enqueue_nd_range_kernel;
use opencl3::error_codes::{
    CL_INVALID_GLOBAL_WORK_SIZE, CL_INVALID_KERNEL_ARGS, CL_INVALID_KERNEL_NAME, CL_OUT_OF_RESOURCES,
};
use opencl3::kernel;

use super::buffer::Buffer;
use super::environment::Environment;
use super::error::{ClResult, During};
use super::handles::{Event, KernelHandle};
use super::program::{DeviceProgram, KernelObject};
use super::queues::{Access, CommandKind, EnqueueTarget};
use crate::device::DeviceKind;

/// A kernel's argument. Its type must be that of the parameter, since a driver checks little more than the size.
#[derive(Clone, Copy, Debug)]
pub enum KernelArg<'a> {
    /// A buffer that the kernel only reads.
    In(&'a Buffer),
    /// A buffer that the kernel writes, and may read.
    Out(&'a Buffer),
    U32(u32),
    I32(i32),
    U64(u64),
}

/// How work items are grouped.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum WorkGroup {
    /// Whole work-groups of a size that suits the device. The kernel must ignore the items past the count.
    Any,
    /// One work-group, with fewer items than asked for (then a power of two) if the kernel cannot have that many.
    Single,
    /// One work-group for each item asked for, of this size or the largest that the kernel can have.
    Each(usize),
}

impl Environment {
    /// Starts the kernel `name` over `items` work items. With none, nothing runs.
    pub fn launch(
        &self,
        program: &DeviceProgram,
        name: &str,
        args: &[KernelArg<'_>],
        items: usize,
        group: WorkGroup,
    ) -> ClResult<()> {
        let call = CommandKind::Compute.call();
        #[cfg(test)]
        self.faults.lock().on_launch()?;
        if items == 0 {
            return Ok(());
        }
        // Held until the command is enqueued, since the arguments are state of the kernel object.
        let mut kernels = program.kernels.lock();
        let kernel = match kernels.entry_ref(name) {
            hashbrown::hash_map::EntryRef::Occupied(entry) => entry.into_mut(),
            hashbrown::hash_map::EntryRef::Vacant(entry) => entry.insert(self.kernel(program, name)?),
        };
        let accesses = self.bind(kernel, args)?;
        let (local, global) = match group {
            WorkGroup::Single => (items.min(kernel.max_group), items.min(kernel.max_group)),
            WorkGroup::Each(size) => {
                let local = size.min(kernel.max_group);
                (local, items.checked_mul(local).ok_or(CL_INVALID_GLOBAL_WORK_SIZE).during(call)?)
            }
            WorkGroup::Any => {
                // The size does not depend on `items`, because PoCL compiles a kernel again for each size of group.
                let local = kernel.max_group.min(if self.info.kind == DeviceKind::Gpu { 128 } else { 64 });
                (local, items.checked_next_multiple_of(local).ok_or(CL_INVALID_GLOBAL_WORK_SIZE).during(call)?)
            }
        };
        let handle = kernel.handle.raw();
        let enqueue = |EnqueueTarget { queue, wait_count, wait_list }| {
            // SAFETY: every argument was just set, from buffers that are still borrowed. The event is new.
            unsafe {
                enqueue_nd_range_kernel(queue, handle, 1, ptr::null(), &global, &local, wait_count, wait_list)
                    .map(|event| Event::own(event))
            }
        };
        self.or_free_spares(self.queues.submit(CommandKind::Compute, accesses, 0, None, enqueue)).map(drop)
    }

    fn kernel(&self, program: &DeviceProgram, name: &str) -> ClResult<KernelObject> {
        let name = CString::new(name).map_err(|_| CL_INVALID_KERNEL_NAME).during("clCreateKernel")?;
        let raw = kernel::create_kernel(program.executable.raw(), &name).during("clCreateKernel")?;
        // SAFETY: the kernel was just created.
        let handle = unsafe { KernelHandle::own(raw) };
        let device = self.details.device.id();
        let limit = |which| kernel::get_kernel_work_group_info(raw, device, which).during("clGetKernelWorkGroupInfo");
        let max_group = usize::from(limit(kernel::CL_KERNEL_WORK_GROUP_SIZE)?).min(self.details.max_group);
        let arity = u32::from(kernel::get_kernel_info(raw, kernel::CL_KERNEL_NUM_ARGS).during("clGetKernelInfo")?);
        Ok(KernelObject {
            handle,
            arity: arity as usize,
            max_group: 1 << max_group.max(1).ilog2(),
            local_memory: limit(kernel::CL_KERNEL_LOCAL_MEM_SIZE)?.into(),
        })
    }

    /// Sets every argument, and lists the buffers among them.
    fn bind<'a>(&self, kernel: &mut KernelObject, args: &[KernelArg<'a>]) -> ClResult<Vec<Access<'a>>> {
        // An argument left out would keep the last launch's buffer, which may have been freed.
        if args.len() != kernel.arity {
            return Err(CL_INVALID_KERNEL_ARGS).during(CommandKind::Compute.call());
        }
        let mut accesses = Vec::new();
        for (index, &arg) in (0..).zip(args) {
            // SAFETY: `KernelArg` requires the parameter's type, and buffers are borrowed.
            unsafe {
                match arg {
                    KernelArg::In(buffer) | KernelArg::Out(buffer) => {
                        let allocation = self.allocation(buffer, "clSetKernelArg")?;
                        accesses.push(Access { allocation, writes: matches!(arg, KernelArg::Out(_)) });
                        kernel.set(index, allocation.memory.raw())
                    }
                    KernelArg::U32(value) => kernel.set(index, value),
                    KernelArg::I32(value) => kernel.set(index, value),
                    KernelArg::U64(value) => kernel.set(index, value),
                }
            }
            .during("clSetKernelArg")?;
        }
        // Not every driver checks this before it runs the kernel.
        if kernel.local_memory > self.details.local_memory {
            return Err(CL_OUT_OF_RESOURCES).during(CommandKind::Compute.call());
        }
        Ok(accesses)
    }
}
