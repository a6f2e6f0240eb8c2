// One launch of `blend`, for other builds of that kernel to be replayed on.
#include <stdlib.h>

#include "arrays.h"

// launch THREADS AMOUNT
static void launch(void) {
    unsigned threads = atoi(word(0)), count = COUNT;
    long amount = atol(word(1)), gain = 3;
    float scale = 0.5f;
    gpu_open("blend");
    long *arrays[] = {new_line(0, 0), new_line(0, 1)};
    void *job = gpu_alloc(sizeof arrays);
    gpu_write(job, arrays, sizeof arrays);
    gpu_write(gpu_global("gain"), &gain, sizeof gain);
    GpuShape shape = {{2, 1, 1}, {threads, 1, 1}, threads * sizeof(long), NULL};
    gpu_launch("blend", shape, ARGS(ARG(job), ARG(amount), ARG(scale), ARG(count)));
    expect_line(arrays[0], 22 + amount, gain, NULL);
}

SCENARIOS({"launch", launch})
