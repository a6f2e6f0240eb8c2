// Launches whose behaviour rests on a small part of their memory.
#include <stdlib.h>
#include <string.h>

#include "arrays.h"

enum { ELEMENTS = 64, CULPRIT = 41, FAR = 2000000000, FAULTED = 3 };

// pool MIB: the kernel uses two arrays of 32 KiB in a pool of noise.
static void pool(void) {
    size_t bytes = atol(word(0)) * MIB;
    unsigned long *noise = malloc(MIB), state = 88172645463325252;
    gpu_open("needs");
    char *pool = gpu_alloc(bytes), *unused = gpu_alloc(4 * MIB);
    for (size_t at = 0; at < bytes; at += MIB) {
        for (size_t i = 0; i < MIB / sizeof *noise; i++) {
            state ^= state << 13, state ^= state >> 7, state ^= state << 17;
            noise[i] = state;
        }
        memcpy(noise, "a secret", 8);
        gpu_write(pool + at, noise, MIB);
    }
    gpu_write(unused, noise, MIB);
    long to = bytes / 8 / 3 + 17, from = bytes / 8 / 7 * 5 + 1;
    unsigned count = 4096;
    gpu_launch("mix", row(4, 64, NULL),
               ARGS(ARG(pool), ARG(unused), ARG(to), ARG(from), ARG(count)));
    gpu_wait(NULL);
}

static void clear(void) {
    gpu_open("needs");
    long *data = new_line(5, 1), *flags = new_line(1, 1);
    unsigned count = COUNT;
    gpu_launch("clear_if", row(2, 32, NULL), ARGS(ARG(data), ARG(flags), ARG(count)));
    expect_line(data, 0, 0, NULL);
}

// An array that rises from 1, and perhaps has one element far out of range.
static unsigned *rising(int has_culprit) {
    unsigned values[ELEMENTS + 1], *buffer = gpu_alloc(sizeof values);
    for (int i = 0; i <= ELEMENTS; i++) values[i] = has_culprit && i == CULPRIT ? FAR : 1 + i;
    gpu_write(buffer, values, sizeof values);
    return buffer;
}

static long **two_arrays(void) {
    gpu_open("needs");
    long *arrays[] = {new_line(1, 1), new_line(2, 3)}, **table = gpu_alloc(sizeof arrays);
    gpu_write(table, arrays, sizeof arrays);
    return table;
}

static void end_by_fault(void) {
    CHECK(gpu_try_wait(NULL) != 0);
    exit(FAULTED);
}

static void from_one(void) {
    long **arrays = two_arrays();
    unsigned *indices = rising(1), count = ELEMENTS;
    gpu_try_launch("gather_from_one", row(1, 64, NULL), ARGS(ARG(arrays), ARG(indices), ARG(count)));
    end_by_fault();
}

static void rows(void) {
    long **arrays = two_arrays();
    unsigned *ends = rising(0), *indices = rising(1), count = ELEMENTS;
    gpu_try_launch("gather_in_rows", row(1, 64, NULL),
                   ARGS(ARG(arrays), ARG(indices), ARG(ends), ARG(count)));
    end_by_fault();
}

SCENARIOS({"pool", pool}, {"clear", clear}, {"from-one", from_one}, {"rows", rows})
