// Graphs that are made by stream capture.
#include "arrays.h"

// Each launch copies a line in from the host, adds 1 and then 10, and copies the result on.
static void chain(void) {
    gpu_open("arrays");
    GpuStream stream = gpu_stream();
    long *data = new_line(0, 0), *result = new_line(0, 0), *source = gpu_alloc_pinned(BYTES);
    gpu_graph_begin(stream);
    gpu_queue_write(data, source, BYTES, stream);
    add(data, 1, stream);
    add(data, 10, stream);
    copy(result, data, stream);
    GpuGraph graph = gpu_graph_end(stream);
    for (long first = 100; first <= 300; first += 100) {
        make_line(source, first, 1);
        gpu_graph_launch(graph, stream);
        expect_line(result, first + 11, 1, stream);
    }
}

// One graph is launched into two streams by turns, with nothing else to order its launches.
static void two_streams(void) {
    gpu_open("arrays");
    GpuStream streams[] = {gpu_stream(), gpu_stream()};
    long *data = new_line(0, 1), factor = 2;
    gpu_graph_begin(streams[0]);
    add(data, 1, streams[0]);
    apply("_ZN4demo5scaleIlEEvPT_S1_j", data, factor, row(2, 32, streams[0]));
    GpuGraph graph = gpu_graph_end(streams[0]);
    for (int launch = 0; launch < 3; launch++) gpu_graph_launch(graph, streams[launch % 2]);
    gpu_wait(streams[1]);
    expect_line(data, 14, 8, streams[0]);
}

// A fork, a kernel on each branch, and a join.
static void branches(void) {
    gpu_open("arrays");
    GpuStream trunk = gpu_stream(), side = gpu_stream();
    long *left = new_line(0, 1), *right = new_line(0, 0);
    gpu_graph_begin(trunk);
    copy(right, left, trunk);
    gpu_order(side, trunk);
    add(left, 1, trunk);
    add(right, 20, side);
    gpu_order(trunk, side);
    copy(left, right, trunk);
    gpu_graph_launch(gpu_graph_end(trunk), trunk);
    expect_line(left, 20, 1, trunk);
}

// Kernels on two branches meet twice, and a last one follows both.
static void handshake(void) {
    gpu_open("trouble");
    gpu_needs_concurrency();
    GpuStream left = gpu_stream(), right = gpu_stream();
    int *flags = (int *)new_line(0, 0);
    long *done = new_line(0, 0), stride = 1;
    gpu_graph_begin(left);
    gpu_launch("scatter", row(1, 1, left), ARGS(ARG(done), ARG(stride)));
    gpu_order(right, left);
    for (int round = 0; round < 2; round++) {
        int *first = flags + 2 * round, *second = first + 1;
        gpu_launch("handshake", row(1, 1, left), ARGS(ARG(first), ARG(second)));
        gpu_launch("handshake", row(1, 1, right), ARGS(ARG(second), ARG(first)));
    }
    gpu_order(left, right);
    gpu_launch("scatter", row(1, COUNT, left), ARGS(ARG(done), ARG(stride)));
    gpu_graph_launch(gpu_graph_end(left), left);
    expect_line(done, 1, 0, left);
}

// The second of three kernels leaves its buffer.
static void fault(void) {
    gpu_open("trouble");
    GpuStream stream = gpu_stream();
    long *data = new_line(0, 0), strides[] = {1, 1L << 40, 1};
    gpu_graph_begin(stream);
    for (int i = 0; i < 3; i++) {
        gpu_launch("scatter", row(1, 2, stream), ARGS(ARG(data), ARG(strides[i])));
    }
    gpu_graph_launch(gpu_graph_end(stream), stream);
    printf("wait: %d\n", gpu_try_wait(stream));
}

SCENARIOS({"chain", chain}, {"two-streams", two_streams}, {"branches", branches},
          {"handshake", handshake}, {"fault", fault})
