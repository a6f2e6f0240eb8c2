// Launches that use what the runtime does for kernels, and function pointers. For CUDA and HIP.
#include "arrays.h"

static void print(void) {
    gpu_open("services");
    long *data = new_line(0, 2);
    apply("report", data, 2 * (COUNT - 1), row(1, 1, NULL));
    gpu_wait(NULL);
}

static void failed_assert(void) {
    gpu_open("services");
    apply("report", new_line(0, 2), -1, row(1, 1, NULL));
    printf("wait: %d\n", gpu_try_wait(NULL));
}

static void heap(void) {
    gpu_open("services");
    long *data = new_line(0, 1), **holder = gpu_alloc(4 * MIB), first;
    gpu_launch("borrow", row(1, 1, NULL), ARGS(ARG(data)));
    gpu_launch("keep", row(1, 1, NULL), ARGS(ARG(holder)));
    gpu_launch("add_kept", row(1, 1, NULL), ARGS(ARG(data), ARG(holder)));
    apply("increase", data, 100, row(2, 32, NULL));
    gpu_wait(NULL);
    gpu_read(&first, data, sizeof first);
    CHECK(first == 5 + 7 + 100);
}

// The first call has a pointer that the loader wrote, and the second one that a kernel stored.
static void functions(void) {
    gpu_open("services");
    long *data = new_line(1, 1);
    void *given, **holder = gpu_alloc(sizeof given);
    unsigned count = COUNT;
    gpu_read(&given, gpu_global("initialised"), sizeof given);
    gpu_write(holder, &given, sizeof given);
    GpuArgument *arguments = ARGS(ARG(data), ARG(given), ARG(holder), ARG(count));
    gpu_launch("call_both", row(2, 32, NULL), arguments);
    gpu_launch("store_operation", row(1, 1, NULL), ARGS(ARG(holder)));
    gpu_launch("call_both", row(1, 32, NULL), arguments);
    expect_line(data, -27, -27, NULL);
}

SCENARIOS({"print", print}, {"assert", failed_assert}, {"heap", heap}, {"functions", functions})
