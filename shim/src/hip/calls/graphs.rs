//! The HIP calls on stream capture and graphs.

use std::ffi::{c_uint, c_void};

use krec_device::hip::Rocm;
use krec_device::hip::abi::*;
use krec_device::streams::Stream;

use crate::hip::{Handle, LIBRARY};
use crate::hook::hooks;
use crate::streamed::{graphs, unhandled};

hooks! {
    vendor Rocm, library LIBRARY, missing hipErrorNotFound;

    typed {
        [hipStreamBeginCapture, hipStreamBeginCapture_spt](stream: Stream, mode: c_uint)
            => graphs::begin_capture{stream};
        [hipStreamBeginCaptureToGraph](
            stream: Stream, graph: Handle, nodes: *const Handle, edges: *const c_void, count: usize,
            mode: c_uint
        ) => graphs::begin_capture{stream};
        [hipStreamEndCapture, hipStreamEndCapture_spt](stream: Stream, graph: *mut Handle)
            => graphs::end_capture{stream};
    }

    opaque {
        [hipGraphLaunch, hipGraphLaunch_spt] => unhandled::graph_launch;
    }

    watched {}
}
