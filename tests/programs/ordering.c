// Launches that share the device with other work.
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>

#include "arrays.h"

// Queues a copy of `5 + i` on a new stream, and returns that stream.
static GpuStream queue_line(long *data) {
    GpuStream stream = gpu_stream();
    long *source = gpu_alloc_pinned(BYTES);
    make_line(source, 5, 1);
    gpu_queue_write(data, source, BYTES, stream);
    return stream;
}

static void awaited_copy(void) {
    gpu_open("arrays");
    long *data = new_line(0, 0);
    GpuStream stream = gpu_stream();
    gpu_order(stream, queue_line(data));
    add(data, 1, stream);
    expect_line(data, 6, 1, stream);
}

// The kernel is given `busy` but never reads it, so it need not wait for the work on it.
static void launch_beside(long *slot, long *busy) {
    GpuStream stream = gpu_stream();
    gpu_launch("keep_pointer", row(1, 1, stream), ARGS(ARG(slot), ARG(busy)));
    gpu_wait(stream);
}

static void unrelated_copy(void) {
    gpu_open("arrays");
    long *slot = new_line(0, 0), *busy = new_line(0, 0);
    GpuStream copier = queue_line(busy);
    launch_beside(slot, busy);
    expect_line(busy, 5, 1, copier);
}

static void *queue_addition(void *data) {
    gpu_select(0);
    GpuStream stream = gpu_stream();
    add(data, 5, stream);
    return stream;
}

static void other_threads_kernel(void) {
    gpu_open("arrays");
    long *slot = new_line(0, 0), *busy = new_line(0, 1);
    pthread_t thread;
    void *stream;
    CHECK(pthread_create(&thread, NULL, queue_addition, busy) == 0);
    pthread_join(thread, &stream);
    launch_beside(slot, busy);
    expect_line(busy, 5, 1, stream);
}

static atomic_int rounds, finished;

static void *keep_changing(void *data) {
    gpu_select(0);
    GpuStream stream = gpu_stream();
    while (!finished) {
        gpu_fill(data, (unsigned char)rounds, BYTES);
        put_line(data, rounds, 1);
        add(data, 1, stream);
        gpu_wait(stream);
        gpu_free(gpu_alloc(BYTES));
        rounds++;
    }
    return NULL;
}

// Another thread fills, copies, launches and frees throughout six launches.
static void busy_thread(void) {
    gpu_open("arrays");
    long *slots = new_line(0, 0), *busy = new_line(0, 0);
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, keep_changing, busy) == 0);
    for (int launch = 0; launch < 6; launch++) {
        for (int seen = rounds; rounds == seen;) sched_yield();
        launch_beside(slots + launch, busy);
    }
    finished = 1;
    pthread_join(thread, NULL);
}

// Allocates and launches while a graph is being built. The same launch of `add` is made into the
// graph, beside it, and after it.
static void graph(void) {
    gpu_open("arrays");
    GpuStream building = gpu_stream(), beside = gpu_stream();
    long *data = new_line(0, 1), *other = new_line(0, 1);
    gpu_graph_begin(building);
    long *plain = gpu_alloc(BYTES), *scratch = gpu_alloc_ordered(BYTES, building);
    copy(scratch, data, building);
    add(scratch, 10, building);
    copy(plain, scratch, building);
    copy(data, plain, building);
    gpu_free_ordered(scratch, building);
    add(other, 1, beside);
    GpuGraph graph = gpu_graph_end(building);
    gpu_graph_launch(graph, building);
    gpu_graph_launch(graph, building);
    long added = gpu_graphs_hold_launches() ? 20 : 10;
    expect_line(data, added, 1, building);
    expect_line(other, 1, 1, beside);
    add(data, 120 - added, building);
    expect_line(data, 120, 1, building);
}

SCENARIOS({"awaited-copy", awaited_copy}, {"unrelated-copy", unrelated_copy},
          {"other-threads-kernel", other_threads_kernel}, {"busy-thread", busy_thread},
          {"graph", graph})
