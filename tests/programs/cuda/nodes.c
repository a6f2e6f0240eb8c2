// The scenarios of nodes.h on CUDA, and those that only CUDA has.
#include <string.h>

#include "driver.h"

#define API(name) cu##name
#define OK CU
#define cuEventCreateWithFlags cuEventCreate
typedef CUgraph Graph;
typedef CUgraphNode Node;
typedef CUgraphExec Exec;
typedef CUevent Event;
typedef CUstream Stream;
typedef CUDA_HOST_NODE_PARAMS HostParameters;
typedef CUDA_MEMSET_NODE_PARAMS FillParameters;

// The header has another call under this name.
CUresult first_instantiate(Exec *, Graph, Node *, char *, size_t) __asm__("cuGraphInstantiate_v2");

static CUcontext context(void) {
    CUcontext current;
    CU(cuCtxGetCurrent(&current));
    return current;
}

static Exec instantiate(Graph graph, int form) {
    Exec exec;
    CUDA_GRAPH_INSTANTIATE_PARAMS parameters = {.flags = CUDA_GRAPH_INSTANTIATE_FLAG_UPLOAD};
    if (form == 0) CU(cuGraphInstantiate(&exec, graph, 0));
    if (form == 1) CU(cuGraphInstantiateWithParams(&exec, graph, &parameters));
    if (form == 2) CU(first_instantiate(&exec, graph, NULL, NULL, 0));
    return exec;
}

static CUresult update(Exec exec, Graph graph) {
    CUgraphExecUpdateResultInfo why;
    return cuGraphExecUpdate(exec, graph, &why);
}

// They last until the next call, which shows whether krec reads them too late.
static CUDA_KERNEL_NODE_PARAMS *addition(long *data, long amount) {
    static struct {
        long *data, amount;
        unsigned count;
    } values;
    static void *pointers[] = {&values.data, &values.amount, &values.count};
    static CUDA_KERNEL_NODE_PARAMS parameters = {NULL, 2, 1, 1, 32, 1, 1, .kernelParams = pointers};
    values.data = data, values.amount = amount, values.count = COUNT;
    CU(cuModuleGetFunction(&parameters.func, current_module(), "add"));
    return &parameters;
}

static Node add_addition(Graph graph, Node after, long *data, long amount) {
    Node node;
    CU(cuGraphAddKernelNode(&node, graph, &after, after != NULL, addition(data, amount)));
    return node;
}

static void set_addition(Exec exec, Node node, long *data, long amount) {
    if (exec) CU(cuGraphExecKernelNodeSetParams(exec, node, addition(data, amount)));
    else CU(cuGraphKernelNodeSetParams(node, addition(data, amount)));
}

static CUDA_MEMCPY3D copy_of(long *to, long *from) {
    return (CUDA_MEMCPY3D){.srcMemoryType = CU_MEMORYTYPE_HOST, .srcHost = from,
                           .dstMemoryType = CU_MEMORYTYPE_DEVICE, .dstDevice = (CUdeviceptr)to,
                           .WidthInBytes = BYTES, .Height = 1, .Depth = 1};
}

static Node add_copy(Graph graph, Node after, long *to, long *from) {
    Node node;
    CUDA_MEMCPY3D copy = copy_of(to, from);
    CU(cuGraphAddMemcpyNode(&node, graph, &after, 1, &copy, context()));
    return node;
}

static void set_copy(Exec exec, Node node, long *to, long *from) {
    CUDA_MEMCPY3D copy = copy_of(to, from);
    CU(cuGraphExecMemcpyNodeSetParams(exec, node, &copy, context()));
}

static Node add_fill(Graph graph, Node after, FillParameters *fill) {
    Node node;
    CU(cuGraphAddMemsetNode(&node, graph, &after, 1, fill, context()));
    return node;
}

static void set_fill(Exec exec, Node node, FillParameters *fill) {
    CU(cuGraphExecMemsetNodeSetParams(exec, node, fill, context()));
}

static void set_enabled(Exec exec, Node node, unsigned enabled) {
    CU(cuGraphNodeSetEnabled(exec, node, enabled));
}

static void give_object(Graph graph, CUhostFn end, void *data) {
    CUuserObject object;
    CU(cuUserObjectCreate(&object, data, end, 1, CU_USER_OBJECT_NO_DESTRUCTOR_SYNC));
    CU(cuGraphRetainUserObject(graph, object, 1, CU_GRAPH_USER_OBJECT_MOVE));
}

#include "../nodes.h"

// A cooperative node is given packed arguments and another grid, by the call for any node.
static void attributes(void) {
    Graph graph = start();
    Node node = add_addition(graph, NULL, data, 1);
    CUkernelNodeAttrValue on = {.cooperative = 1};
    CU(cuGraphKernelNodeSetAttribute(node, CU_LAUNCH_ATTRIBUTE_COOPERATIVE, &on));
    Exec exec = instantiate(graph, 0);
    long packed[] = {(long)data, 7, COUNT};
    size_t size = sizeof packed;
    void *extra[] = {CU_LAUNCH_PARAM_BUFFER_POINTER, packed, CU_LAUNCH_PARAM_BUFFER_SIZE, &size,
                     CU_LAUNCH_PARAM_END};
    CUgraphNodeParams any = {.type = CU_GRAPH_NODE_TYPE_KERNEL};
    any.kernel =
        (CUDA_KERNEL_NODE_PARAMS_v3){addition(data, 0)->func, 3, 1, 1, 32, 1, 1, .extra = extra};
    CU(cuGraphExecNodeSetParams(exec, node, &any));
    packed[1] = 0;
    run(exec);
    expect_line(data, 7, 1, stream);
}

// The new graph has the same edges, but its nodes were added in the other order.
static void reordered(void) {
    start();
    Node last;
    Exec exec = instantiate(two_additions(1, 10, &last), 0);
    Graph graph = new_graph();
    Node second = add_addition(graph, NULL, data, 200);
    Node first = add_addition(graph, NULL, data, 100);
    CU(cuGraphAddDependencies(graph, &first, &second, NULL, 1));
    CU(update(exec, graph));
    set_addition(exec, last, data, 3000);
    run(exec);
    expect_line(data, 3100, 1, stream);
}

// A graph in a graph in a graph has two branches. One of its nodes is updated by its own handle.
static void nested(void) {
    Graph graph = start(), inner = new_graph(), middle = new_graph();
    Node first = add_addition(inner, NULL, data, 1), child, nodes[3];
    add_addition(inner, first, data, 10);
    add_addition(inner, first, other, 20);
    CU(cuGraphAddChildGraphNode(&child, middle, NULL, 0, inner));
    CU(cuGraphAddChildGraphNode(&child, graph, NULL, 0, middle));
    add_addition(graph, child, data, 100);
    Exec exec = instantiate(graph, 0);
    size_t count = 1;
    CU(cuGraphChildGraphNodeGetGraph(child, &middle));
    CU(cuGraphGetNodes(middle, &child, &count));
    CU(cuGraphChildGraphNodeGetGraph(child, &inner));
    count = LENGTH(nodes);
    CU(cuGraphGetNodes(inner, nodes, &count));
    set_addition(exec, nodes[2], other, 30);
    run(exec);
    expect_line(data, 111, 1, stream);
    expect_line(other, 30, 0, stream);
}

static void device_side(void) {
    Graph graph = start();
    Node node = add_addition(graph, NULL, data, 1);
    Exec exec;
    CU(cuGraphInstantiate(&exec, graph, CUDA_GRAPH_INSTANTIATE_FLAG_DEVICE_LAUNCH));
    run(exec);
    CUkernelNodeAttrValue on = {.deviceUpdatableKernelNode.deviceUpdatable = 1};
    CU(cuGraphKernelNodeSetAttribute(node, CU_LAUNCH_ATTRIBUTE_DEVICE_UPDATABLE_KERNEL_NODE, &on));
    run(instantiate(graph, 0));
    add(data, 10, stream);
    expect_line(data, 12, 1, stream);
}

SCENARIOS(NODE_SCENARIOS, {"attributes", attributes}, {"reordered", reordered},
          {"device-side", device_side}, {"nested", nested})
