//! Stream capture and graphs.

use CUstreamCaptureMode::{
    CU_STREAM_CAPTURE_MODE_GLOBAL as GLOBAL, CU_STREAM_CAPTURE_MODE_RELAXED as RELAXED,
    CU_STREAM_CAPTURE_MODE_THREAD_LOCAL as THREAD_LOCAL,
};
use CUstreamCaptureStatus::*;

use crate::support::*;

const UNSUPPORTED: CUresult = CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED;
const INVALIDATED: CUresult = CUDA_ERROR_STREAM_CAPTURE_INVALIDATED;

fn begin(stream: CUstream, mode: CUstreamCaptureMode) -> CUstream {
    ok!(cuStreamBeginCapture_v2(stream, mode));
    stream
}

fn end(stream: CUstream) -> Result<CUgraph, CUresult> {
    let mut graph = null_mut();
    match status!(cuStreamEndCapture(stream, &mut graph)) {
        CUDA_SUCCESS => Ok(graph),
        status => Err(status),
    }
}

fn state(stream: CUstream) -> CUstreamCaptureStatus {
    let mut state = CU_STREAM_CAPTURE_STATUS_NONE;
    ok!(cuStreamIsCapturing(stream, &mut state));
    state
}

fn order(first: CUstream, second: CUstream) -> CUresult {
    let event = get!(cuEventCreate(0));
    ok!(cuEventRecord(event, first));
    status!(cuStreamWaitEvent(second, event, 0))
}

#[test]
fn a_graph_runs_at_each_launch_and_frees_its_memory_at_the_end() {
    on_gpu(|gpu| {
        let (total, seen, side) = (word(0), pinned(0), non_blocking());
        let free = get!(cuMemGetInfo_v2(&mut 0));
        let stream = begin(non_blocking(), GLOBAL);
        let scratch = get!(cuMemAllocAsync(4, stream));
        ok!(cuMemsetD32Async(scratch, 10, 1, stream));
        assert_eq!(order(stream, side), CUDA_SUCCESS);
        assert_eq!(state(side), CU_STREAM_CAPTURE_STATUS_ACTIVE);
        gpu.add(side, total, total, 1);
        assert_eq!(order(side, stream), CUDA_SUCCESS);
        ok!(cuMemcpyDtoHAsync_v2(seen as _, scratch, 4, stream));
        ok!(cuMemFreeAsync(scratch, stream));
        let graph = end(stream).unwrap();
        ok!(cuCtxSynchronize());
        assert_eq!((read(total), peek(seen)), (0, 0));

        let executable = get!(cuGraphInstantiateWithFlags(graph, 0));
        ok!(cuGraphDestroy(graph));
        ok!(cuGraphLaunch(executable, stream));
        ok!(cuGraphLaunch(executable, side));
        ok!(cuStreamSynchronize(side));
        assert_eq!((read(total), peek(seen)), (2, 10));
        ok!(cuGraphExecDestroy(executable));
        assert_eq!(get!(cuMemGetInfo_v2(&mut 0)), free);
    });
}

#[test]
fn a_wait_spoils_a_capture_in_any_mode() {
    on_gpu(|_| {
        let waits: [fn(CUstream) -> CUresult; 3] = [
            |stream| status!(cuStreamSynchronize(stream)),
            |stream| status!(cuStreamQuery(stream)),
            |_| status!(cuCtxSynchronize()),
        ];
        let (stream, memory) = (non_blocking(), word(0));
        for wait in waits {
            assert_eq!(wait(begin(stream, RELAXED)), UNSUPPORTED);
            assert_eq!(state(stream), CU_STREAM_CAPTURE_STATUS_INVALIDATED);
            fails!(INVALIDATED, cuMemsetD8Async(memory, 0, 1, stream));
            assert_eq!(end(stream), Err(INVALIDATED));
            ok!(cuStreamSynchronize(stream));
        }
    });
}

#[test]
fn a_captured_event_cannot_be_queried() {
    on_gpu(|_| {
        let (event, stream) = (get!(cuEventCreate(0)), begin(non_blocking(), RELAXED));
        ok!(cuEventRecord(event, stream));
        fails!(CUDA_ERROR_CAPTURED_EVENT, cuEventQuery(event));
        assert_eq!(end(stream), Err(INVALIDATED));
    });
}

#[test]
fn the_legacy_stream_is_unusable_while_a_blocking_stream_captures() {
    on_gpu(|_| {
        let memory = word(3);
        fails!(UNSUPPORTED, cuStreamBeginCapture_v2(LEGACY, RELAXED));
        let unrelated = begin(non_blocking(), RELAXED);
        assert_eq!(read(memory), 3);
        let stream = begin(blocking(), RELAXED);
        let implicit = CUDA_ERROR_STREAM_CAPTURE_IMPLICIT;
        fails!(implicit, cuStreamIsCapturing(LEGACY, &mut state(stream)));
        assert_eq!(state(stream), CU_STREAM_CAPTURE_STATUS_ACTIVE);
        fails!(implicit, cuMemsetD8_v2(memory, 0, 1));
        assert_eq!(end(stream), Err(INVALIDATED));
        assert!(end(unrelated).is_ok());
    });
}

#[test]
fn modes_decide_which_threads_may_allocate() {
    // The capture's mode, the caller's, and whether the capturing and another thread may.
    let table = [
        (GLOBAL, GLOBAL, [false, false]),
        (GLOBAL, THREAD_LOCAL, [false, true]),
        (GLOBAL, RELAXED, [true, true]),
        (THREAD_LOCAL, GLOBAL, [false, true]),
        (THREAD_LOCAL, THREAD_LOCAL, [false, true]),
        (THREAD_LOCAL, RELAXED, [true, true]),
        (RELAXED, GLOBAL, [true, true]),
        (RELAXED, THREAD_LOCAL, [true, true]),
    ];
    on_gpu(|gpu| {
        for (capture, caller, allowed) in table {
            for (other_thread, allowed) in [false, true].into_iter().zip(allowed) {
                let stream = begin(non_blocking(), capture);
                let attempt = || {
                    let mut mode = caller;
                    ok!(cuThreadExchangeStreamCaptureMode(&mut mode));
                    fails!(
                        if allowed { CUDA_SUCCESS } else { UNSUPPORTED },
                        cuMemAlloc_v2(&mut 0, 4)
                    );
                    ok!(cuThreadExchangeStreamCaptureMode(&mut mode));
                };
                if other_thread {
                    gpu.elsewhere(attempt)
                } else {
                    attempt()
                }
                assert_eq!(end(stream).is_ok(), allowed, "{capture:?} {caller:?}");
            }
        }
    });
}

#[test]
fn a_capture_must_be_closed_and_ended_where_it_began() {
    on_gpu(|gpu| {
        let (stream, side, memory) = (non_blocking(), non_blocking(), word(0));
        assert_eq!(order(begin(stream, GLOBAL), side), CUDA_SUCCESS);
        gpu.add(side, memory, memory, 1);
        let handle = stream as usize;
        gpu.elsewhere(|| assert_eq!(end(handle as _), Err(CUDA_ERROR_STREAM_CAPTURE_WRONG_THREAD)));
        assert_eq!(end(stream), Err(CUDA_ERROR_STREAM_CAPTURE_UNJOINED));

        assert_eq!(order(side, begin(stream, GLOBAL)), CUDA_ERROR_STREAM_CAPTURE_ISOLATION);
        assert_eq!(end(stream), Err(INVALIDATED));
        let merged = order(begin(side, GLOBAL), begin(stream, GLOBAL));
        assert_eq!(merged, CUDA_ERROR_STREAM_CAPTURE_MERGE);
    });
}
