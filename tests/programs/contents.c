// Large buffers whose contents decide how much disk a recording needs.
#include <stdlib.h>

#include "arrays.h"

// 2 MiB that no compressor can shrink.
static long *noise(unsigned seed) {
    unsigned char *bytes = malloc(2 * MIB);
    long *buffer = gpu_alloc(2 * MIB);
    CHECK(bytes);
    for (size_t i = 0; i < 2 * MIB; i++) bytes[i] = (unsigned char)(rand_r(&seed) >> 8);
    gpu_write(buffer, bytes, 2 * MIB);
    free(bytes);
    return buffer;
}

static void add_four_times(long *data) {
    put_line(data, 0, 1);
    for (int round = 0; round < 4; round++) add(data, 1, NULL);
    expect_line(data, 4, 1, NULL);
}

static void zeros(void) {
    gpu_open("arrays");
    long *data = gpu_alloc(32 * MIB);
    gpu_fill(data, 0, 32 * MIB);
    add_four_times(data);
}

// Two buffers hold the same noise, and each launch changes little.
static void same_noise(void) {
    gpu_open("arrays");
    add_four_times(noise(1));
    add_four_times(noise(1));
}

// Four launches, each on 2 MiB of its own noise.
static void new_noise(void) {
    gpu_open("arrays");
    for (unsigned round = 0; round < 4; round++) {
        long *data = put_line(noise(round), 0, 1);
        add(data, 1, NULL);
        expect_line(data, 1, 1, NULL);
    }
}

SCENARIOS({"zeros", zeros}, {"same-noise", same_noise}, {"new-noise", new_noise})
