//! The CUDA calls on stream capture and graphs.

use std::ffi::{c_uint, c_void};

use krec_device::cuda::Driver;
use krec_device::cuda::sys::*;
use krec_device::streams::Stream;

use crate::cuda::LIBRARY;
use crate::hook::{Status, hooks};
use crate::streamed::{graphs, unhandled};

hooks! {
    vendor Driver, library LIBRARY, missing CUresult::CUDA_ERROR_NOT_FOUND as Status;

    typed {
        [cuStreamBeginCapture, cuStreamBeginCapture_ptsz](stream: Stream) => graphs::begin_capture;
        [cuStreamBeginCapture_v2, cuStreamBeginCapture_v2_ptsz](stream: Stream, mode: c_uint)
            => graphs::begin_capture{stream};
        [cuStreamBeginCaptureToGraph, cuStreamBeginCaptureToGraph_ptsz](
            stream: Stream, graph: CUgraph, nodes: *const CUgraphNode, edges: *const c_void,
            count: usize, mode: c_uint
        ) => graphs::begin_capture{stream};
        [cuStreamEndCapture, cuStreamEndCapture_ptsz](stream: Stream, graph: *mut CUgraph)
            => graphs::end_capture{stream};
    }

    opaque {
        [cuGraphLaunch, cuGraphLaunch_ptsz] => unhandled::graph_launch;
    }

    watched {}
}
