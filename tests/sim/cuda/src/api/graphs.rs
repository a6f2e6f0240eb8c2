//! Stream capture, and launching what was captured.

use std::mem;

use cudarc::driver::sys::CUgraphInstantiate_flags as Flags;

use super::prelude::*;
use crate::capture::{Executable, Graph, Mode};
use crate::driver::Locked;

constants!(CUstreamCaptureStatus:
    CU_STREAM_CAPTURE_STATUS_NONE, CU_STREAM_CAPTURE_STATUS_ACTIVE,
    CU_STREAM_CAPTURE_STATUS_INVALIDATED);

pub extern "C" fn cuThreadExchangeStreamCaptureMode(mode: Out<u32>) -> Status {
    answer_despite_fault(mode, |driver| {
        Ok(mem::replace(&mut driver.thread().capture_mode, Mode::new(mode.get()?)?) as u32)
    })
}

pub extern "C" fn cuStreamBeginCapture(stream: Id<Stream>) -> Status {
    cuStreamBeginCapture_v2(stream, Mode::Global as u32)
}

pub extern "C" fn cuStreamBeginCapture_v2(stream: Id<Stream>, mode: u32) -> Status {
    call(|driver| driver.stream(stream).and_then(|id| driver.begin_capture(id, Mode::new(mode)?)))
}

pub extern "C" fn cuStreamEndCapture(stream: Id<Stream>, out: Out<Id<Graph>>) -> Status {
    call(|driver| {
        out.set_optional(Id::NULL);
        let graph = driver.stream(stream).and_then(|stream| driver.end_capture(stream))?;
        if !out.is_null() {
            out.set(driver.graphs.insert(graph))?;
        }
        Ok(())
    })
}

pub extern "C" fn cuStreamIsCapturing(stream: Id<Stream>, out: Out<u32>) -> Status {
    answer(out, |driver| status(driver, stream).map(|(status, _)| status))
}

/// A stream's `CUstreamCaptureStatus`, and the id of its capture.
fn status(driver: &mut Locked, handle: Id<Stream>) -> Result<(u32, u64)> {
    let stream = driver.stream(handle)?;
    let usable = driver.implicit_captures(stream).is_empty();
    require!(usable, CUDA_ERROR_STREAM_CAPTURE_IMPLICIT, "a blocking stream is capturing");
    Ok(match driver.streams[stream].capture {
        None => (CU_STREAM_CAPTURE_STATUS_NONE, 0),
        Some(id) if driver.captures[id].invalidated => (CU_STREAM_CAPTURE_STATUS_INVALIDATED, id.0),
        Some(id) => (CU_STREAM_CAPTURE_STATUS_ACTIVE, id.0),
    })
}

/// Graphs have no node handles here, so a caller cannot ask an active capture for its `nodes`.
fn capture_info(stream: Id<Stream>, out: Out<u32>, id: Out<u64>, nodes: &[Out<u64>]) -> Status {
    answer(out, |driver| {
        let (status, capture) = status(driver, stream)?;
        if status == CU_STREAM_CAPTURE_STATUS_ACTIVE {
            if !nodes.iter().all(Out::is_null) {
                let what = "the graph and dependencies of a capture in progress";
                return Err(error!(CUDA_ERROR_NOT_SUPPORTED, "{what} are not implemented").loud());
            }
            id.set_optional(capture);
        }
        Ok(status)
    })
}

pub extern "C" fn cuStreamGetCaptureInfo(
    stream: Id<Stream>,
    out: Out<u32>,
    id: Out<u64>,
) -> Status {
    capture_info(stream, out, id, &[])
}

pub extern "C" fn cuStreamGetCaptureInfo_v2(
    stream: Id<Stream>,
    out: Out<u32>,
    id: Out<u64>,
    graph: Out<u64>,
    dependencies: Out<u64>,
    count: Out<u64>,
) -> Status {
    capture_info(stream, out, id, &[graph, dependencies, count])
}

pub extern "C" fn cuStreamGetCaptureInfo_v3(
    stream: Id<Stream>,
    out: Out<u32>,
    id: Out<u64>,
    graph: Out<u64>,
    dependencies: Out<u64>,
    edges: Out<u64>,
    count: Out<u64>,
) -> Status {
    capture_info(stream, out, id, &[graph, dependencies, edges, count])
}

pub extern "C" fn cuGraphInstantiateWithFlags(
    out: Out<Id<Executable>>,
    graph: Id<Graph>,
    flags: u64,
) -> Status {
    answer(out, |driver| {
        let auto_free = Flags::CUDA_GRAPH_INSTANTIATE_FLAG_AUTO_FREE_ON_LAUNCH.0;
        check_flags(flags, auto_free | Flags::CUDA_GRAPH_INSTANTIATE_FLAG_USE_NODE_PRIORITY.0)?;
        driver.current()?;
        let graph = driver.graphs.get(graph)?.clone();
        Ok(driver.executables.insert(Executable { graph, latest: None }))
    })
}

/// Its last three arguments describe a failure in a node, which cannot happen here.
pub extern "C" fn cuGraphInstantiate_v2(out: Out<Id<Executable>>, graph: Id<Graph>) -> Status {
    cuGraphInstantiateWithFlags(out, graph, 0)
}
pub use cuGraphInstantiate_v2 as cuGraphInstantiate;

/// Queues `nodes` of a graph behind its earlier launches.
fn enqueue(id: Id<Executable>, stream: Id<Stream>, nodes: fn(&Graph) -> &[Work]) -> Status {
    call(|driver| {
        let stream = driver.stream(stream)?;
        let Executable { graph, latest } = driver.executables.get(id)?;
        let (graph, latest) = (graph.clone(), *latest);
        let same = graph.context == driver.streams[stream].context;
        require!(same, CUDA_ERROR_INVALID_VALUE, "the graph was captured in another context");
        driver.require_uncaptured(stream)?;
        let mut end = driver.enqueue(stream, Work::Nothing, latest)?;
        for work in nodes(&graph) {
            end = driver.enqueue(stream, work.clone(), None)?;
        }
        driver.executables.get_mut(id)?.latest = Some(end);
        Ok(())
    })
}

pub extern "C" fn cuGraphLaunch(id: Id<Executable>, stream: Id<Stream>) -> Status {
    enqueue(id, stream, |graph| &graph.nodes)
}

pub extern "C" fn cuGraphUpload(id: Id<Executable>, stream: Id<Stream>) -> Status {
    enqueue(id, stream, |_| &[])
}

pub extern "C" fn cuGraphDestroy(id: Id<Graph>) -> Status {
    call(|driver| driver.graphs.remove(id).map(drop).map(|()| driver.free_scratch()))
}

pub extern "C" fn cuGraphExecDestroy(id: Id<Executable>) -> Status {
    call(|driver| driver.executables.remove(id).map(drop).map(|()| driver.free_scratch()))
}
