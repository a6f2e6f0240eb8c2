// Launches whose output depends on the shape by rounding, or differs from run to run.
#include "gpu.h"

// The three arrays are cut from one allocation, as a framework's tensors are.
static void sum(void) {
    enum { SHARES = 64 };
    gpu_open("inexact");
    float values[1 + SHARES + COUNT] = {0}, result;
    for (int i = 0; i < COUNT; i++) values[1 + SHARES + i] = 1.0f / (float)(i + 1);
    float *total = gpu_alloc(sizeof values), *shares = total + 1, *terms = shares + SHARES;
    unsigned count = COUNT;
    gpu_write(total, values, sizeof values);
    gpu_launch("sum", row(1, SHARES, NULL), ARGS(ARG(total), ARG(shares), ARG(terms), ARG(count)));
    gpu_read(&result, total, sizeof result);
    CHECK(result > 7.485f && result < 7.486f);
}

static void draw(void) {
    gpu_open("inexact");
    unsigned *noise = gpu_alloc(sizeof *noise);
    gpu_fill(noise, 0, sizeof *noise);
    gpu_launch("draw", row(1, 1, NULL), ARGS(ARG(noise)));
    gpu_wait(NULL);
}

SCENARIOS({"sum", sum}, {"draw", draw})
