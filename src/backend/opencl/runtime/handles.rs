//! Owners of driver objects. Those of opencl3 panic if a release fails, as it does once a device is lost.

use std::ffi::c_void;
use std::ptr;
use std::time::Duration;

use opencl3::context::context as cl_context;
use opencl3::device::Device;
use opencl3::{command_queue, event, kernel, memory, program};

use super::error::{ClResult, During};

macro_rules! handle {
    ($name:ident, $release:path) => {
        #[derive(Debug)]
        pub(super) struct $name(*mut c_void);

        impl $name {
            /// # Safety
            /// `raw` is a live object of this type, and the caller hands over one reference to it.
            pub(super) unsafe fn own(raw: *mut c_void) -> Self {
                Self(raw)
            }

            pub(super) fn raw(&self) -> *mut c_void {
                self.0
            }
        }

        impl Drop for $name {
            fn drop(&mut self) {
                // SAFETY: this gives up the one reference that `own` took. The driver keeps an object for as long
                // as queued commands need it.
                let _ = unsafe { $release(self.0) };
            }
        }

        // SAFETY: OpenCL objects belong to no thread.
        unsafe impl Send for $name {}
        // SAFETY: every OpenCL 1.2 call is thread-safe (appendix A.2) but clSetKernelArg, which we make under a lock.
        unsafe impl Sync for $name {}
    };
}

handle!(ContextHandle, cl_context::release_context);
handle!(Queue, command_queue::release_command_queue);
handle!(MemoryHandle, memory::release_mem_object);
handle!(Event, event::release_event);
handle!(ProgramHandle, program::release_program);
handle!(KernelHandle, kernel::release_kernel);

impl ContextHandle {
    pub(super) fn new(device: Device) -> ClResult<Self> {
        // Without this property, the platform is the loader's choice.
        let platform = device.platform().during("clGetDeviceInfo")?;
        let properties = [cl_context::CL_CONTEXT_PLATFORM, platform as isize, 0];
        let raw = cl_context::create_context(&[device.id()], properties.as_ptr(), None, ptr::null_mut())
            .during("clCreateContext")?;
        // SAFETY: the context was just created.
        Ok(unsafe { Self::own(raw) })
    }

    /// # Safety
    /// `raw` is a live context.
    pub(super) unsafe fn retain(raw: *mut c_void) -> ClResult<Self> {
        // SAFETY: the context is live, and the reference that we add is ours.
        unsafe { cl_context::retain_context(raw).map(|()| Self::own(raw)) }.during("clRetainContext")
    }

    pub(super) fn devices(&self) -> ClResult<Vec<Device>> {
        let ids = cl_context::get_context_info(self.0, cl_context::CL_CONTEXT_DEVICES).during("clGetContextInfo")?;
        Ok(Vec::<isize>::from(ids).into_iter().map(|id| Device::new(id as *mut c_void)).collect())
    }

    /// An in-order queue that times its commands.
    pub(super) fn queue(&self, device: Device) -> ClResult<Queue> {
        let properties = command_queue::CL_QUEUE_PROFILING_ENABLE;
        // SAFETY: the context is live, the driver checks that the device is in it, and the queue is new.
        unsafe { command_queue::create_command_queue(self.0, device.id(), properties).map(|raw| Queue::own(raw)) }
            .during("clCreateCommandQueue")
    }

    /// `pinned` asks for host memory that the device can reach directly.
    pub(super) fn allocate(&self, bytes: usize, pinned: bool) -> ClResult<MemoryHandle> {
        let flags = memory::CL_MEM_READ_WRITE | if pinned { memory::CL_MEM_ALLOC_HOST_PTR } else { 0 };
        // SAFETY: these flags take no host pointer, and the buffer is new.
        unsafe { memory::create_buffer(self.0, flags, bytes, ptr::null_mut()).map(|raw| MemoryHandle::own(raw)) }
            .during("clCreateBuffer")
    }
}

impl Event {
    /// `Some` once the command has ended: 0, or the code that it failed with.
    pub(super) fn outcome(&self) -> ClResult<Option<i32>> {
        let status =
            event::get_event_info(self.0, event::CL_EVENT_COMMAND_EXECUTION_STATUS).during("clGetEventInfo")?;
        Ok(Some(i32::from(status)).filter(|&status| status <= event::CL_COMPLETE))
    }

    pub(super) fn wait(&self) -> ClResult<()> {
        event::wait_for_events(&[self.0]).during("clWaitForEvents")
    }

    /// How long a completed command ran, if the driver says.
    pub(super) fn duration(&self) -> Option<Duration> {
        let at = |moment| event::get_event_profiling_info(self.0, moment).ok().map(u64::from);
        let nanos = at(event::CL_PROFILING_COMMAND_END)?.checked_sub(at(event::CL_PROFILING_COMMAND_START)?)?;
        Some(Duration::from_nanos(nanos))
    }
}
