//! The runtime on a real driver.

use std::sync::Arc;
use std::time::Duration;
use std::{fs, thread};

use bytemuck::{cast_slice, cast_slice_mut};

use super::binaries::BinaryCache;
use super::buffer::Buffer;
use super::environment::Environment;
use super::error::ClResult;
use super::faults::Faults;
use super::handles::Event;
use super::host::OpenClContext;
use super::launch::{KernelArg, WorkGroup};
use super::program::DeviceProgram;
use super::queues::CommandKind;
use super::staging::Staged;
use super::test_devices::test_device;
use super::transfer::Download;

const SOURCE: &str = "
kernel void add(global const uint *in, global uint *out, uint step, uint count) {
    size_t i = get_global_id(0);
    if (i < count) out[i] = in[i] + step;
}
kernel void total(global long *out, int a, ulong b, uint c) {
    local long parts[64];
    parts[get_local_id(0)] = a + (long)b + (long)c;
    barrier(CLK_LOCAL_MEM_FENCE);
    if (get_local_id(0) != 0) return;
    long sum = 0;
    for (size_t i = 0; i < get_local_size(0); i++) sum += parts[i];
    out[0] = sum;
    out[1] = get_global_size(0);
}";

fn add(env: &Environment, input: &Buffer, output: &Buffer, step: u32) -> ClResult<()> {
    let count = input.len() / 4;
    let args = [KernelArg::In(input), KernelArg::Out(output), KernelArg::U32(step), KernelArg::U32(count as u32)];
    env.launch(&*env.program(SOURCE)?, "add", &args, count, WorkGroup::Any)
}

/// Starts to count from `first + 3`, and drops its buffers with the commands still queued.
fn start(env: &Environment, first: u32, count: usize) -> ClResult<Download> {
    let (input, output) = (env.buffer(count * 4)?, env.buffer(count * 4)?);
    env.upload(&input, 0, count * 4, |bytes| {
        assert!(bytes.as_ptr().cast::<u64>().is_aligned());
        cast_slice_mut(bytes).iter_mut().zip(first..).for_each(|(word, value)| *word = value);
    })?;
    add(env, &input, &output, 1)?;
    add(env, &output, &output, 2)?;
    env.download(&output, 0, count * 4)
}

fn check(download: Download, first: u32, count: usize) {
    let bytes = download.wait().unwrap();
    assert!(cast_slice::<u8, u32>(&bytes).iter().copied().eq((first + 3..).take(count)), "{count} from {first}");
}

fn message<T>(result: ClResult<T>) -> String {
    result.err().unwrap().to_string()
}

#[test]
fn orders_commands_on_reused_memory_from_several_threads() {
    fn shareable<T: Send + Sync>() {}
    shareable::<(Environment, Buffer, DeviceProgram, Download, Staged)>();
    let Some(env) = test_device() else { return };
    assert!(Arc::ptr_eq(&env, &Environment::shared(env.info()).unwrap()));
    thread::scope(|scope| {
        for first in [0, 1000, 2000] {
            let env = &env;
            scope.spawn(move || {
                let jobs = || (first..).zip([0, 1, 63, 64, 65, 129, 32_767, 32_768, 33_001, 33_001]);
                drop(start(env, 7, 33_001).unwrap());
                let downloads: Vec<_> = jobs().map(|(first, count)| start(env, first, count).unwrap()).collect();
                downloads.into_iter().zip(jobs()).for_each(|(download, (first, count))| check(download, first, count));
            });
        }
    });
}

#[test]
fn a_long_queue_keeps_its_order_and_is_accounted_for() {
    let Some(shared) = test_device() else { return };
    let env = Environment::with_faults(shared.info(), Faults::default()).unwrap();
    let buffer = env.buffer(8).unwrap();
    env.upload(&buffer, 0, 8, |bytes| bytes.fill(0)).unwrap();
    (0..1200).for_each(|_| add(&env, &buffer, &buffer, 1).unwrap());
    let before = env.download(&buffer, 4, 4).unwrap();
    env.upload(&buffer, 4, 4, |bytes| bytes.fill(0)).unwrap();
    let after = env.download(&buffer, 0, 8).unwrap();
    assert_eq!(cast_slice::<u8, u32>(&after.wait().unwrap()), [1200, 0]);
    assert_eq!(cast_slice::<u8, u32>(&before.wait().unwrap()), [1200]);
    env.finish().unwrap();
    let times = env.times();
    assert!(![times.start_up, times.build, times.kernel].contains(&Duration::ZERO), "{times:?}");
}

#[test]
fn a_single_group_takes_scalars() {
    let Some(env) = test_device() else { return };
    let (program, out) = (env.program(SOURCE).unwrap(), env.buffer(16).unwrap());
    let args = [KernelArg::Out(&out), KernelArg::I32(-1), KernelArg::U64(1 << 40), KernelArg::U32(4)];
    env.launch(&program, "total", &args, 64, WorkGroup::Single).unwrap();
    let bytes = env.download(&out, 0, 16).unwrap().wait().unwrap();
    let &[sum, items] = cast_slice::<u8, i64>(&bytes) else { panic!() };
    assert!(items <= 64 && sum == items * ((1 << 40) + 3), "{sum} from {items}");
}

#[test]
fn errors_name_the_call_and_leave_the_device_usable() {
    let Some(env) = test_device() else { return };
    let (program, buffer) = (env.program(SOURCE).unwrap(), env.buffer(8).unwrap());
    let launch = |name| message(env.launch(&program, name, &[], 1, WorkGroup::Any));
    assert_eq!(launch("absent"), "clCreateKernel: CL_INVALID_KERNEL_NAME");
    assert_eq!(launch("add"), "clEnqueueNDRangeKernel: CL_INVALID_KERNEL_ARGS");
    assert_eq!(message(env.buffer(usize::MAX)), "clCreateBuffer: CL_INVALID_BUFFER_SIZE");
    assert_eq!(message(env.upload(&buffer, 1, 8, |_| ())), "clEnqueueWriteBuffer: CL_INVALID_VALUE");
    assert_eq!(message(env.download(&buffer, usize::MAX, 2)), "clEnqueueReadBuffer: CL_INVALID_VALUE");
    let broken = "kernel void f(global int *out) { out[0] = undeclared_thing; }";
    let log = message(env.program(broken));
    assert!(log.starts_with("clBuildProgram: CL_BUILD_PROGRAM_FAILURE") && log.contains("undeclared_thing"), "{log}");
    check(start(&env, 0, 5).unwrap(), 0, 5);
}

#[test]
fn a_command_that_fails_later_spoils_every_result_after_it() {
    let Some(shared) = test_device() else { return };
    let env = Environment::with_faults(shared.info(), Faults::default()).unwrap();
    let download = start(&env, 0, 5).unwrap();
    let failed = opencl3::event::create_user_event(env.context.raw()).unwrap();
    opencl3::event::set_user_event_status(failed, opencl3::error_codes::CL_OUT_OF_RESOURCES).unwrap();
    // SAFETY: the event was just created.
    let failed = unsafe { Event::own(failed) };
    env.queues.submit(CommandKind::Compute, Vec::new(), 0, None, |_| Ok(failed)).unwrap();
    for error in [message(download.wait()), message(env.finish()), message(start(&env, 0, 5))] {
        assert!(error.starts_with("clEnqueueNDRangeKernel: "), "{error}");
    }
}

#[test]
fn a_command_whose_status_cannot_be_had_spoils_every_result_after_it() {
    let Some(shared) = test_device() else { return };
    let env = Environment::with_faults(shared.info(), Faults::default()).unwrap();
    let download = start(&env, 0, 5).unwrap();
    // SAFETY: OpenCL refuses a null event with an error, in a query and in a release.
    let unknown = unsafe { Event::own(std::ptr::null_mut()) };
    env.queues.submit(CommandKind::Compute, Vec::new(), 0, None, |_| Ok(unknown)).unwrap();
    for error in [message(download.wait()), message(env.finish()), message(start(&env, 0, 5))] {
        assert_eq!(error, "clGetEventInfo: CL_INVALID_EVENT");
    }
}

#[test]
fn injected_faults_strike_once() {
    let Some(shared) = test_device() else { return };
    let none = Faults::default();
    for (faults, call) in [
        (Faults { build: Some(0), ..none }, "clBuildProgram"),
        (Faults { allocation: Some(1), ..none }, "clCreateBuffer"),
        (Faults { launch: Some(1), ..none }, "clEnqueueNDRangeKernel"),
        (Faults { transfer: Some(1), ..none }, "clEnqueueReadBuffer"),
        (Faults { max_allocation: Some(20), hide_fp64: true, ..none }, "clCreateBuffer"),
    ] {
        let env = Environment::with_faults(shared.info(), faults).unwrap();
        assert!(message(start(&env, 0, 6)).starts_with(call), "{faults:?}");
        check(start(&env, 0, 5).unwrap(), 0, 5);
        assert_eq!(env.fp64(), shared.fp64().filter(|_| !faults.hide_fp64));
    }
}

#[test]
fn programs_are_kept_on_disk_and_rebuilt_if_damaged() {
    let Some(shared) = test_device() else { return };
    let folder = tempfile::tempdir().unwrap();
    let run = |is_stored| {
        let (mut env, cache) = (Environment::open(shared.info()).unwrap(), BinaryCache::new(folder.path().into()));
        assert_eq!(cache.load(&env.key(SOURCE)).is_some(), is_stored);
        (env.binaries, env.details.costly_binaries) = (Some(cache), false);
        check(start(&env, 0, 5).unwrap(), 0, 5);
        assert!(Arc::ptr_eq(&env.program(SOURCE).unwrap(), &env.program(SOURCE).unwrap()));
    };
    run(false);
    run(true);
    let entry = fs::read_dir(folder.path()).unwrap().next().unwrap().unwrap().path();
    let whole = fs::read(&entry).unwrap();
    fs::write(&entry, &whole[..whole.len() - 1]).unwrap();
    run(false);
    run(true);
}

#[test]
fn works_in_a_hosts_context() {
    let Some(shared) = test_device() else { return };
    let context = opencl3::context::Context::from_device(&shared.details.device).unwrap();
    // SAFETY: the context was just made.
    let env = unsafe { OpenClContext::from_raw(context.get()) }.unwrap().0;
    drop(context);
    assert_eq!(env.info().name(), shared.info().name());
    check(start(&env, 0, 5).unwrap(), 0, 5);
    let foreign = shared.buffer(8).unwrap();
    assert_eq!(message(env.download(&foreign, 0, 8)), "clEnqueueReadBuffer: CL_INVALID_CONTEXT");
}
