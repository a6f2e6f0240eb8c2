//! Stream capture.

use std::mem;

use super::prelude::*;
use crate::capture::Mode;
use crate::driver::Locked;
use crate::graph::Graph;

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
        if out.is_null() { driver.graphs.remove(graph) } else { out.set(graph) }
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

/// `rest` is where the graph, the dependencies, their count and their edges' data go.
fn capture_info(stream: Id<Stream>, out: Out<u32>, id: Out<u64>, rest: &[Out<u64>]) -> Status {
    answer(out, |driver| {
        let (status, capture) = status(driver, stream)?;
        if status == CU_STREAM_CAPTURE_STATUS_ACTIVE {
            let (stream, found) = (driver.stream(stream)?, &driver.captures[Id::new(capture)]);
            let after = &found.members[&stream];
            let values = [found.graph.0, after.as_ptr() as u64, after.len() as u64, 0];
            rest.iter().zip(values).for_each(|(out, value)| out.set_optional(value));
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
    capture_info(stream, out, id, &[graph, dependencies, count, edges])
}
