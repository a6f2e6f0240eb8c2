// Launches that are worth tuning, or a trap for it.
#include "arrays.h"

// The input lies in a chunk that the recorded launch does not write.
static void fickle(void) {
    gpu_open("tunable");
    long *data = new_line(0, 1), *big = gpu_alloc(1 << 20), far = 1L << 38;
    long *input = put_line(big + (1 << 16), 0, 0);
    unsigned count = COUNT;
    gpu_launch("fickle", row(2, 32, NULL), ARGS(ARG(data), ARG(input), ARG(far), ARG(count)));
    expect_line(data, 1, 1, NULL);
}

static void fills(void) {
    gpu_open("arrays");
    long *data = new_line(0, 0);
    for (int fill = 0; fill < 2; fill++) apply("number_unstrided", data, 10, row(8, 128, NULL));
    expect_line(data, 10, 1, NULL);
}

// A quick launch, then a slow one three times.
static void mixed(void) {
    gpu_open("tunable");
    long *data = new_line(0, 0);
    apply("dawdle", data, 0, row(2, 32, NULL));
    for (int launch = 0; launch < 3; launch++)
        apply("dawdle", put_line(data, 0, 0), 400000, row(1, 32, NULL));
    expect_line(data, 1, 1, NULL);
}

SCENARIOS({"fickle", fickle}, {"fills", fills}, {"mixed", mixed})
