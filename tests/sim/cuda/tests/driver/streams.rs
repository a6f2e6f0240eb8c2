//! When work runs: streams, events, queries and faults.

use std::ffi::c_void;
use std::thread;

use crate::support::*;

/// Queries until the answer is final.
fn poll(query: impl Fn() -> CUresult) -> CUresult {
    std::iter::repeat_with(query).find(|&status| status != CUDA_ERROR_NOT_READY).unwrap()
}

#[test]
fn a_wait_runs_only_what_it_depends_on() {
    on_gpu(|gpu| {
        let streams = [non_blocking(), blocking(), LEGACY, PER_THREAD];
        let (zero, flags) = (word(0), streams.map(|_| pinned(0)));
        streams.iter().zip(flags).for_each(|(&stream, flag)| gpu.add(stream, flag, zero, 1));
        ok!(cuStreamSynchronize(non_blocking()));
        assert_eq!(flags.map(peek), [0, 0, 0, 0]);
        assert_eq!(poll(|| status!(cuStreamQuery(LEGACY))), CUDA_SUCCESS);
        assert_eq!(flags.map(peek), [0, 1, 1, 0]);
        ok!(cuStreamSynchronize(LEGACY));
        assert_eq!(flags.map(peek), [0, 1, 1, 1]);
        ok!(cuCtxSynchronize());
        assert_eq!(flags.map(peek), [1, 1, 1, 1]);
    });
}

#[test]
fn blocking_streams_wait_for_the_legacy_stream_and_others_do_not() {
    on_gpu(|gpu| {
        let (value, seen) = (word(1), pinned(0));
        gpu.add(LEGACY, value, value, 1);
        for (stream, expected) in [(non_blocking(), 1), (blocking(), 2)] {
            gpu.add(stream, seen, value, 0);
            ok!(cuStreamSynchronize(stream));
            assert_eq!(peek(seen), expected);
        }
    });
}

#[test]
fn a_null_stream_is_the_threads_own_in_the_per_thread_calls() {
    on_gpu(|gpu| {
        let fill: unsafe extern "C" fn(u64, u32, usize, CUstream) -> CUresult =
            export("cuMemsetD32Async_ptsz");
        let flag = pinned(0);
        ok!(fill(flag, 1, 1, null_mut()));
        ok!(cuStreamQuery(LEGACY));
        gpu.elsewhere(|| ok!(cuStreamSynchronize(PER_THREAD)));
        assert_eq!(peek(flag), 0);
        ok!(cuStreamSynchronize(PER_THREAD));
        assert_eq!(peek(flag), 1);
    });
}

#[test]
fn the_first_query_of_new_work_is_not_ready() {
    on_gpu(|gpu| {
        let (stream, count) = (non_blocking(), pinned(0));
        for round in 0..2 {
            ok!(cuStreamQuery(stream));
            gpu.add(stream, count, count, 1);
            fails!(CUDA_ERROR_NOT_READY, cuStreamQuery(stream));
            assert_eq!(peek(count), round);
            ok!(cuStreamQuery(stream));
        }
    });
}

#[test]
fn an_endless_kernel_can_be_polled() {
    on_gpu(|gpu| {
        let (stream, started, release) = (non_blocking(), pinned(0), pinned(0));
        gpu.meet(stream, started, release, 1);
        (0..5).for_each(|_| fails!(CUDA_ERROR_NOT_READY, cuStreamQuery(stream)));
        assert_eq!(peek(started), 1);
        poke(release, 1);
        ok!(cuStreamQuery(stream));
    });
}

#[test]
fn kernels_on_two_streams_can_wait_for_each_other() {
    on_gpu(|gpu| {
        let (first, left, right) = (non_blocking(), word(0), word(0));
        gpu.meet(first, left, right, 1);
        gpu.meet(non_blocking(), right, left, 1);
        ok!(cuStreamSynchronize(first));
        assert_eq!([left, right].map(read), [1, 1]);
    });
}

#[test]
fn a_blocking_wait_lets_other_threads_call() {
    on_gpu(|gpu| {
        let (started, release) = (pinned(0), word(0));
        let waiter = thread::spawn(move || {
            gpu.enter();
            let stream = non_blocking();
            gpu.meet(stream, started, release, 1);
            ok!(cuStreamSynchronize(stream));
        });
        while peek(started) == 0 {
            thread::yield_now();
        }
        ok!(cuMemsetD32_v2(release, 1, 1));
        waiter.join().unwrap();
    });
}

#[test]
fn events_order_and_time_work_even_of_a_destroyed_stream() {
    on_gpu(|gpu| {
        let (producer, consumer, value) = (non_blocking(), non_blocking(), pinned(1));
        let [start, end, untimed] = [0, 0, 2].map(|flags| get!(cuEventCreate(flags)));
        ok!(cuEventQuery(end));
        fails!(CUDA_ERROR_INVALID_HANDLE, cuEventElapsedTime_v2(&mut 0.0, start, end));
        ok!(cuEventRecord(start, producer));
        gpu.add(producer, value, value, 1);
        ok!(cuEventRecord(end, producer));
        ok!(cuStreamDestroy_v2(producer));
        fails!(CUDA_ERROR_INVALID_HANDLE, cuStreamQuery(producer));
        fails!(CUDA_ERROR_NOT_READY, cuEventElapsedTime_v2(&mut 0.0, start, end));

        ok!(cuStreamWaitEvent(consumer, end, 0));
        ok!(cuEventRecord(untimed, consumer));
        ok!(cuEventSynchronize(untimed));
        assert_eq!(peek(value), 2);
        assert!(get!(cuEventElapsedTime_v2(start, end)) > 0.0);
        fails!(CUDA_ERROR_INVALID_HANDLE, cuEventElapsedTime_v2(&mut 0.0, start, untimed));
    });
}

#[test]
fn a_host_function_runs_in_order_and_may_not_call_the_driver() {
    extern "C" fn add_status(value: *mut c_void) {
        poke(value as u64, peek(value as u64) * 1000 + status!(cuCtxSynchronize()) as u32);
    }
    on_gpu(|gpu| {
        let value = pinned(0);
        gpu.add(LEGACY, value, value, 5);
        ok!(cuLaunchHostFunc(LEGACY, Some(add_status), value as _));
        gpu.add(LEGACY, value, value, 1);
        assert_eq!(read(value), 5000 + CUDA_ERROR_NOT_PERMITTED as u32 + 1);
    });
}

#[test]
fn a_full_queue_makes_room() {
    on_gpu(|_| {
        let flag = pinned(0);
        (1..=5000).for_each(|value| ok!(cuMemsetD32Async(flag, value, 1, LEGACY)));
        assert_eq!(peek(flag), 5000 - 4096);
    });
}

#[test]
fn a_fault_shows_at_the_next_wait_and_for_ever_after() {
    let stderr = with(&[], |gpu| {
        let later = pinned(0);
        gpu.add(LEGACY, 0x1000, later, 0);
        gpu.add(LEGACY, later, later, 1);
        allocate(4);
        let fault = CUDA_ERROR_ILLEGAL_ADDRESS;
        fails!(fault, cuStreamSynchronize(LEGACY));
        fails!(fault, cuCtxSynchronize());
        fails!(fault, cuMemAlloc_v2(&mut 0, 4));
        assert_eq!(peek(later), 0);
        ok!(cuDevicePrimaryCtxReset_v2(0));
        fails!(fault, cuDevicePrimaryCtxRetain(&mut null_mut(), 0));
    });
    assert!(stderr.lines().count() == 1 && stderr.contains("0x1000"), "{stderr}");
}
