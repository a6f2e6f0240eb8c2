//! The CUDA calls on stream capture and graphs.

use std::ffi::{c_char, c_uint, c_void};

use krec_device::cuda::Driver;
use krec_device::cuda::graphs::kernel_node;
use krec_device::cuda::sys::*;
use krec_device::graphs::{Graph, GraphExec, Node};
use krec_device::streams::{EventHandle, Stream};

use crate::cuda::LIBRARY;
use crate::cuda::graphs::for_device;
use crate::hook::{Status, hooks};
use crate::streamed::executables::{launch, updates};
use crate::streamed::graphs;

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

        [cuGraphInstantiate, cuGraphInstantiate_v2](
            exec: *mut GraphExec, graph: Graph, failed: *mut Node, log: *mut c_char, size: usize
        ) => updates::instantiate{exec, graph, || false};
        [cuGraphInstantiateWithFlags](exec: *mut GraphExec, graph: Graph, flags: u64)
            => updates::instantiate{exec, graph, || for_device(flags)};
        [cuGraphInstantiateWithParams, cuGraphInstantiateWithParams_ptsz](
            exec: *mut GraphExec, graph: Graph, parameters: *mut CUDA_GRAPH_INSTANTIATE_PARAMS
        ) => updates::instantiate{exec, graph, || for_device((*parameters).flags)};
        [cuGraphLaunch, cuGraphLaunch_ptsz](exec: GraphExec, stream: Stream) => launch::launch;
        [cuGraphExecDestroy](exec: GraphExec) => updates::destroy;

        [cuGraphExecUpdate](exec: GraphExec, graph: Graph, failed: *mut Node, why: *mut c_uint)
            => updates::set_all{exec, graph};
        [cuGraphExecUpdate_v2](exec: GraphExec, graph: Graph, why: *mut c_void)
            => updates::set_all{exec, graph};
        [cuGraphNodeSetEnabled](exec: GraphExec, node: Node, enabled: c_uint)
            => updates::set_enabled;
        [cuGraphExecChildGraphNodeSetParams](exec: GraphExec, node: Node, child: Graph)
            => updates::set_child;
        [cuGraphExecNodeSetParams](exec: GraphExec, node: Node, parameters: *const c_void)
            => updates::set_any{
                (exec, node), parameters, |kernel| kernel_node(kernel, false),
                |calls, node| calls.cuGraphNodeSetParams(node, parameters)
            };
        [cuGraphExecKernelNodeSetParams](exec: GraphExec, node: Node, parameters: *const c_void)
            => updates::set_kernel{
                (exec, node), || Some(kernel_node(parameters, true)),
                |calls, node| calls.cuGraphKernelNodeSetParams(node, parameters)
            };
        [cuGraphExecKernelNodeSetParams_v2](exec: GraphExec, node: Node, parameters: *const c_void)
            => updates::set_kernel{
                (exec, node), || Some(kernel_node(parameters, false)),
                |calls, node| calls.cuGraphKernelNodeSetParams_v2(node, parameters)
            };
        [cuGraphExecMemcpyNodeSetParams](
            exec: GraphExec, node: Node, parameters: *const c_void, context: CUcontext
        ) => updates::set_node{
            (exec, node), |calls, node| calls.cuGraphMemcpyNodeSetParams(node, parameters)
        };
        [cuGraphExecMemsetNodeSetParams](
            exec: GraphExec, node: Node, parameters: *const c_void, context: CUcontext
        ) => updates::set_node{
            (exec, node), |calls, node| calls.cuGraphMemsetNodeSetParams(node, parameters)
        };
        [cuGraphExecHostNodeSetParams](
            exec: GraphExec, node: Node, parameters: *const c_void
        ) => updates::set_node{
            (exec, node), |calls, node| calls.cuGraphHostNodeSetParams(node, parameters)
        };
        [cuGraphExecBatchMemOpNodeSetParams](
            exec: GraphExec, node: Node, parameters: *const c_void
        ) => updates::set_node{
            (exec, node), |calls, node| calls.cuGraphBatchMemOpNodeSetParams(node, parameters)
        };
        [cuGraphExecExternalSemaphoresSignalNodeSetParams](
            exec: GraphExec, node: Node, parameters: *const c_void
        ) => updates::set_node{
            (exec, node),
            |calls, node| calls.cuGraphExternalSemaphoresSignalNodeSetParams(node, parameters)
        };
        [cuGraphExecExternalSemaphoresWaitNodeSetParams](
            exec: GraphExec, node: Node, parameters: *const c_void
        ) => updates::set_node{
            (exec, node),
            |calls, node| calls.cuGraphExternalSemaphoresWaitNodeSetParams(node, parameters)
        };
        [cuGraphExecEventRecordNodeSetEvent](
            exec: GraphExec, node: Node, event: EventHandle
        ) => updates::set_node{
            (exec, node), |calls, node| calls.cuGraphEventRecordNodeSetEvent(node, event)
        };
        [cuGraphExecEventWaitNodeSetEvent](
            exec: GraphExec, node: Node, event: EventHandle
        ) => updates::set_node{
            (exec, node), |calls, node| calls.cuGraphEventWaitNodeSetEvent(node, event)
        };
    }

    opaque {}

    watched {}
}
