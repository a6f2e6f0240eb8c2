// Graphs that are built node by node, and updated. CUDA and HIP have the same calls under other
// names, so each includes this after it has defined the following.
//
//   API(Name), OK(call)          the vendor's name of a call, and the check of its status
//   Graph, Node, Exec, Event, Stream, HostParameters, FillParameters
//   instantiate(graph, form), update(exec, graph), give_object, and the add_ and set_ calls
#pragma once

#include <unistd.h>

#include "arrays.h"

static GpuStream stream;
static long *data, *other;

static Graph new_graph(void) {
    Graph graph;
    OK(API(GraphCreate)(&graph, 0));
    return graph;
}

static Graph start(void) {
    gpu_open("arrays");
    stream = gpu_stream();
    data = new_line(0, 1);
    other = new_line(0, 0);
    return new_graph();
}

static void run(Exec exec) { OK(API(GraphLaunch)(exec, (Stream)stream)); }

static void forms(void) {
    Graph graph = start();
    add_addition(graph, NULL, data, 1);
    for (int form = 0; form < 3; form++) run(instantiate(graph, form));
    expect_line(data, 3, 1, stream);
}

static void write_line(void *values) { make_line((long *)values, 50, 1); }

static void write_other_line(void *values) { make_line((long *)values, 70, 1); }

static FillParameters fill_of(long *array, unsigned byte) {
    FillParameters fill;
    memset(&fill, 0, sizeof fill);
    fill.dst = (__typeof__(fill.dst))array;
    fill.value = byte, fill.elementSize = 1, fill.width = BYTES, fill.height = 1;
    return fill;
}

// A host function writes a line, which a copy brings to a kernel. A fill feeds a second kernel. The
// graph first waits for one event, and at last records another. Then all but the kernels change.
static void kinds(void) {
    Graph graph = start();
    long *pinned = (long *)gpu_alloc_pinned(BYTES), *spare = new_line(9, 9);
    Event begun, ended, later;
    OK(API(EventCreateWithFlags)(&begun, 0));
    OK(API(EventCreateWithFlags)(&ended, 0));
    OK(API(EventCreateWithFlags)(&later, 0));
    OK(API(EventRecord)(begun, (Stream)stream));
    HostParameters host = {write_line, pinned};
    FillParameters fill = fill_of(other, 0);
    Node wait, write, empty, record;
    OK(API(GraphAddEventWaitNode)(&wait, graph, NULL, 0, begun));
    OK(API(GraphAddHostNode)(&write, graph, &wait, 1, &host));
    Node copy = add_copy(graph, write, data, pinned), first = add_addition(graph, copy, data, 1);
    OK(API(GraphAddEmptyNode)(&empty, graph, &first, 1));
    Node clear = add_fill(graph, empty, &fill), second = add_addition(graph, clear, other, 2);
    OK(API(GraphAddEventRecordNode)(&record, graph, &second, 1, ended));
    Exec exec = instantiate(graph, 0);
    run(exec);
    OK(API(EventSynchronize)(ended));
    expect_line(data, 51, 1, NULL);
    expect_line(other, 2, 0, stream);

    host.fn = write_other_line;
    fill = fill_of(spare, 0);
    OK(API(GraphExecHostNodeSetParams)(exec, write, &host));
    OK(API(GraphExecEventRecordNodeSetEvent)(exec, record, later));
    set_fill(exec, clear, &fill);
    set_copy(exec, copy, other, pinned);
    run(exec);
    OK(API(EventSynchronize)(later));
    expect_line(other, 72, 1, NULL);
    expect_line(spare, 0, 0, stream);
}

static Graph two_additions(long first, long second, Node *last) {
    Graph graph = new_graph();
    *last = add_addition(graph, add_addition(graph, NULL, data, first), data, second);
    return graph;
}

// The launches add 1 and 10; 1 and 20; 100 and 200; and 100 and 3000.
static void updates(void) {
    start();
    Node last, unused;
    Graph graph = two_additions(1, 10, &last);
    Exec exec = instantiate(graph, 0);
    // This changes only the graph.
    set_addition(NULL, last, data, 999999);
    run(exec);
    expect_line(data, 11, 1, stream);
    set_addition(exec, last, data, 20);
    run(exec);
    expect_line(data, 32, 1, stream);
    Graph newer = two_additions(100, 200, &unused), shorter = new_graph();
    OK(update(exec, newer));
    OK(API(GraphDestroy)(newer));
    add_addition(shorter, NULL, data, 999999);
    printf("another shape: %d\n", (int)update(exec, shorter));
    run(exec);
    expect_line(data, 332, 1, stream);
    set_addition(exec, last, data, 3000);
    run(exec);
    expect_line(data, 3432, 1, stream);
}

// The launches add 1; 100; and 100 and 200.
static void disabled(void) {
    start();
    Node last, unused;
    Exec exec = instantiate(two_additions(1, 10, &last), 0);
    set_enabled(exec, last, 0);
    run(exec);
    expect_line(data, 1, 1, stream);
    OK(update(exec, two_additions(100, 200, &unused)));
    run(exec);
    expect_line(data, 101, 1, stream);
    set_enabled(exec, last, 1);
    run(exec);
    expect_line(data, 401, 1, stream);
}

// The launches add 1, 10, 20 and 2; and 1, 100, 200 and 2.
static void children(void) {
    Graph graph = start();
    Node first = add_addition(graph, NULL, data, 1), child, unused;
    OK(API(GraphAddChildGraphNode)(&child, graph, &first, 1, two_additions(10, 20, &unused)));
    add_addition(graph, child, data, 2);
    Exec exec = instantiate(graph, 0);
    run(exec);
    expect_line(data, 33, 1, stream);
    OK(API(GraphExecChildGraphNodeSetParams)(exec, child, two_additions(100, 200, &unused)));
    run(exec);
    expect_line(data, 336, 1, stream);
}

static void count_end(void *ends) { __atomic_add_fetch((int *)ends, 1, __ATOMIC_SEQ_CST); }

// A user object lasts as long as the executable graph, and no longer.
static void user_object(void) {
    static int ends;
    Graph graph = start();
    add_addition(graph, NULL, data, 1);
    give_object(graph, count_end, &ends);
    Exec exec = instantiate(graph, 0);
    OK(API(GraphDestroy)(graph));
    run(exec);
    expect_line(data, 1, 1, stream);
    CHECK(!__atomic_load_n(&ends, __ATOMIC_SEQ_CST));
    OK(API(GraphExecDestroy)(exec));
    gpu_wait(stream);
    alarm(20);
    while (!__atomic_load_n(&ends, __ATOMIC_SEQ_CST)) usleep(1000);
}

static void await(void *open) {
    while (!__atomic_load_n((int *)open, __ATOMIC_SEQ_CST)) usleep(1000);
}

// In its second launch, the graph's first node waits until the call has returned.
static void held(void) {
    static int open = 1;
    Graph graph = start();
    HostParameters host = {await, &open};
    Node first;
    OK(API(GraphAddHostNode)(&first, graph, NULL, 0, &host));
    add_addition(graph, first, data, 1);
    Exec exec = instantiate(graph, 0);
    run(exec);
    expect_line(data, 1, 1, stream);
    __atomic_store_n(&open, 0, __ATOMIC_SEQ_CST);
    alarm(60);
    run(exec);
    __atomic_store_n(&open, 1, __ATOMIC_SEQ_CST);
    expect_line(data, 2, 1, stream);
}

// CUDA refuses this, and HIP runs the graph at once.
static void into_capture(void) {
    Graph graph = start(), outer;
    add_addition(graph, NULL, data, 1);
    Exec exec = instantiate(graph, 0);
    gpu_graph_begin(stream);
    printf("launch: %d\n", (int)API(GraphLaunch)(exec, (Stream)stream));
    printf("end: %d\n", (int)API(StreamEndCapture)((Stream)stream, &outer));
    gpu_wait(stream);
    put_line(data, 40, 1);
    run(exec);
    expect_line(data, 41, 1, stream);
}

#define NODE_SCENARIOS                                                                             \
    {"forms", forms}, {"kinds", kinds}, {"updates", updates}, {"disabled", disabled},              \
        {"children", children}, {"user-object", user_object}, {"held", held},                      \
        {"into-capture", into_capture}
