// The scenarios of nodes.h on HIP, with a registered kernel, and one that only HIP has.
#include <cstdlib>
#include <cstring>
#include <dlfcn.h>
#include <hip/hip_runtime.h>

#include "kernels/kernel.h"
#include "runtime.h"

#define API(name) hip##name
#define OK HIP
using Graph = hipGraph_t;
using Node = hipGraphNode_t;
using Exec = hipGraphExec_t;
using Event = hipEvent_t;
using Stream = hipStream_t;
using HostParameters = hipHostNodeParams;
using FillParameters = hipMemsetParams;

KERNEL increase(long *data, long amount, unsigned count) { FOR_EACH(i, count) data[i] += amount; }

// Makes a call that is newer than the headers.
template <typename... Types> static void newer(const char *name, Types... arguments) {
    auto call = (hipError_t(*)(Types...))dlsym(RTLD_DEFAULT, name);
    CHECK(call);
    check_result(call(arguments...), name);
}

static Exec instantiate(Graph graph, int form) {
    Exec exec;
    long parameters[4] = {};
    int version;
    HIP(hipRuntimeGetVersion(&version));
    if (form == 0) HIP(hipGraphInstantiate(&exec, graph, nullptr, nullptr, 0));
    else if (form == 1 || version < 60300000) HIP(hipGraphInstantiateWithFlags(&exec, graph, 0));
    else newer("hipGraphInstantiateWithParams", &exec, graph, parameters);
    return exec;
}

static hipError_t update(Exec exec, Graph graph) {
    Node failed = nullptr;
    hipGraphExecUpdateResult why;
    return hipGraphExecUpdate(exec, graph, &failed, &why);
}

// They last until the next call, which shows whether krec reads them too late.
static hipKernelNodeParams *addition(long *data, long amount) {
    static struct {
        long *data, amount;
        unsigned count;
    } values;
    static void *pointers[] = {&values.data, &values.amount, &values.count};
    static hipKernelNodeParams parameters = {32, nullptr, (void *)increase, 2, pointers, 0};
    values = {data, amount, COUNT};
    return &parameters;
}

static Node add_addition(Graph graph, Node after, long *data, long amount) {
    Node node;
    HIP(hipGraphAddKernelNode(&node, graph, &after, after != nullptr, addition(data, amount)));
    return node;
}

static void set_addition(Exec exec, Node node, long *data, long amount) {
    if (exec) HIP(hipGraphExecKernelNodeSetParams(exec, node, addition(data, amount)));
    else HIP(hipGraphKernelNodeSetParams(node, addition(data, amount)));
}

static Node add_copy(Graph graph, Node after, long *to, long *from) {
    Node node;
    HIP(hipGraphAddMemcpyNode1D(&node, graph, &after, 1, to, from, BYTES, hipMemcpyHostToDevice));
    return node;
}

static void set_copy(Exec exec, Node node, long *to, long *from) {
    HIP(hipGraphExecMemcpyNodeSetParams1D(exec, node, to, from, BYTES, hipMemcpyHostToDevice));
}

static Node add_fill(Graph graph, Node after, FillParameters *fill) {
    Node node;
    HIP(hipGraphAddMemsetNode(&node, graph, &after, 1, fill));
    return node;
}

static void set_fill(Exec exec, Node node, FillParameters *fill) {
    HIP(hipGraphExecMemsetNodeSetParams(exec, node, fill));
}

static void set_enabled(Exec exec, Node node, unsigned enabled) {
    newer("hipGraphNodeSetEnabled", exec, node, enabled);
}

static void give_object(Graph graph, hipHostFn_t end, void *data) {
    void *object;
    newer("hipUserObjectCreate", &object, data, end, 1u, 1u);
    newer("hipGraphRetainUserObject", graph, object, 1u, 1u);
}

#include "nodes.h"

// The update changes the first node, and then fails at the second.
static void failed_update() {
    start();
    Node last, empty;
    Exec exec = instantiate(two_additions(1, 10, &last), 0);
    Graph graph = new_graph();
    Node first = add_addition(graph, nullptr, data, 100);
    HIP(hipGraphAddEmptyNode(&empty, graph, &first, 1));
    SHOW(update(exec, graph));
    run(exec);
    run(exec);
    expect_line(data, 220, 1, stream);
}

SCENARIOS(NODE_SCENARIOS, {"failed-update", failed_update})
