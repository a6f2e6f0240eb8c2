//! Graphs, their clones and their updates.

use crate::support::*;

/// A graph of fills of `memory`, in a chain.
fn fills(memory: CUdeviceptr, values: &[u32]) -> CUgraph {
    let (stream, mut graph) = (non_blocking(), null_mut());
    ok!(cuStreamBeginCapture_v2(stream, CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_RELAXED));
    values.iter().for_each(|&value| ok!(cuMemsetD32Async(memory, value, 1, stream)));
    ok!(cuStreamEndCapture(stream, &mut graph));
    graph
}

fn nodes<const N: usize>(graph: CUgraph) -> [CUgraphNode; N] {
    let (mut nodes, mut count) = ([null_mut(); N], 0);
    ok!(cuGraphGetNodes(graph, null_mut(), &mut count));
    assert_eq!(count, N);
    ok!(cuGraphGetNodes(graph, nodes.as_mut_ptr(), &mut count));
    nodes
}

fn run(executable: CUgraphExec, memory: CUdeviceptr) -> u32 {
    ok!(cuGraphLaunch(executable, LEGACY));
    read(memory)
}

#[test]
fn destroying_a_node_of_a_clone_severs_its_edges_and_spares_the_original() {
    on_gpu(|_| {
        let memory = word(0);
        let graph = fills(memory, &[1, 2, 3]);
        let (clone, [_, middle, last]) = (get!(cuGraphClone(graph)), nodes(graph));
        ok!(cuGraphDestroyNode(get!(cuGraphNodeFindInClone(middle, clone))));
        fails!(CUDA_ERROR_INVALID_VALUE, cuGraphNodeFindInClone(&mut null_mut(), middle, clone));
        let (twin, mut count) = (get!(cuGraphNodeFindInClone(last, clone)), 9);
        ok!(cuGraphNodeGetDependencies_v2(twin, null_mut(), null_mut(), &mut count));
        assert_eq!(count, 0);
        assert_eq!(run(get!(cuGraphInstantiateWithFlags(graph, 0)), memory), 3);
    });
}

#[test]
fn a_graph_that_allocates_is_neither_cloned_nor_cut() {
    on_gpu(|_| {
        let (stream, mut graph) = (non_blocking(), null_mut());
        ok!(cuStreamBeginCapture_v2(stream, CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_RELAXED));
        ok!(cuMemsetD32Async(get!(cuMemAllocAsync(4, stream)), 1, 1, stream));
        ok!(cuStreamEndCapture(stream, &mut graph));
        fails!(CUDA_ERROR_NOT_SUPPORTED, cuGraphClone(&mut null_mut(), graph));
        fails!(CUDA_ERROR_NOT_SUPPORTED, cuGraphDestroyNode(nodes::<2>(graph)[1]));
    });
}

#[test]
fn an_update_needs_the_same_shape_and_a_node_needs_its_first_graph() {
    on_gpu(|_| {
        let memory = word(0);
        let (first, second) = (fills(memory, &[1, 2]), fills(memory, &[3, 4]));
        let executable = get!(cuGraphInstantiateWithFlags(first, 0));
        let mut why = std::mem::MaybeUninit::uninit();
        let refused = CUDA_ERROR_GRAPH_EXEC_UPDATE_FAILURE;
        fails!(refused, cuGraphExecUpdate_v2(executable, fills(memory, &[5]), why.as_mut_ptr()));
        assert_eq!(run(executable, memory), 2);
        ok!(cuGraphExecUpdate_v2(executable, second, why.as_mut_ptr()));
        assert_eq!(run(executable, memory), 4);

        let (old, new) = (nodes::<2>(first)[1], nodes::<2>(second)[1]);
        fails!(CUDA_ERROR_INVALID_VALUE, cuGraphNodeSetEnabled(executable, new, 0));
        ok!(cuGraphNodeSetEnabled(executable, old, 0));
        assert_eq!(run(executable, memory), 3);
        ok!(cuGraphDestroy(first));
        fails!(CUDA_ERROR_INVALID_VALUE, cuGraphNodeSetEnabled(executable, old, 1));
    });
}
