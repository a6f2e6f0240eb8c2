//! What is HIP's own about executable graphs.

use std::sync::{Arc, OnceLock};

use krec_device::graphs::{Graph, GraphExec, KernelNode, Node};
use krec_device::hip::Rocm;
use krec_device::hip::abi::hipErrorGraphExecUpdateFailure;
use krec_device::hip::graphs::Graphs;
use krec_device::streams::Stream;

use super::pending::{self, Request};
use super::{Call, Hip, LIBRARY};
use crate::hook::Status;
use crate::recorder::backend::{Description, Failure, LastWords};
use crate::streamed::executables::{GraphVendor, updates};
use crate::streamed::functions::Entry;
use crate::streamed::{Context, recording};

/// An update that fails at a node has changed those before it (`hipGraphExecUpdate` in
/// hip_graph.cpp), and nothing tells how.
pub unsafe fn update(call: &Call, exec: GraphExec, graph: Graph, failed: *mut Node) -> Status {
    recording(call, |hip| {
        // SAFETY: these are the application's arguments, and with this status the node is written.
        unsafe {
            if updates::set_all(call, exec, graph) == hipErrorGraphExecUpdateFailure
                && *failed != Node::default()
            {
                hip.lose_graph(exec);
            }
        }
        call.forward()
    })
}

impl GraphVendor for Rocm {
    type Calls = Graphs;
    const PAIRS_AS_LISTED: bool = true;
    const DESTROYS_RUNNING: bool = false;

    fn graph_calls() -> &'static Graphs {
        static CALLS: OnceLock<Graphs> = OnceLock::new();
        CALLS.get_or_init(|| {
            let runtime = LIBRARY.loaded().expect("the application has called it");
            // SAFETY: these are the runtime's own exports, and the shim keeps it loaded.
            unsafe { Graphs::new(|name| runtime.find(name)) }
        })
    }

    fn entry(hip: &Hip, function: usize) -> Option<Entry> {
        hip.entry(function as _)
    }

    fn context_of_stream(
        hip: &'static Hip,
        stream: Stream,
    ) -> krec_device::Result<Arc<Context<Self>>> {
        hip.stream_context(stream)
    }

    unsafe fn describe(
        hip: &'static Hip,
        (call, stream): (&Call, Stream),
        _: Arc<Context<Self>>,
        node: Node,
        KernelNode { function, shape, parameters, extra, .. }: KernelNode,
    ) -> Result<Description, Failure> {
        // SAFETY: as the caller promises.
        let cooperative = unsafe { Self::graph_calls().is_cooperative(node) };
        Request { extra, cooperative, ..Request::new(function as _, shape, stream, parameters) }
            .describe(hip, call)
    }

    fn watch_for_death(last_words: impl FnOnce() -> LastWords) -> impl Sized {
        pending::watch_for_death(last_words())
    }
}
