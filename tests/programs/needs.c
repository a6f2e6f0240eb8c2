// Launches whose behaviour rests on a small part of their memory.
#include <math.h>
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

// An array that rises from `first`, and perhaps has one element far out of range.
static unsigned *rising(unsigned first, int has_culprit) {
    unsigned values[ELEMENTS + 1], *buffer = gpu_alloc(sizeof values);
    for (int i = 0; i <= ELEMENTS; i++) values[i] = has_culprit && i == CULPRIT ? FAR : first + i;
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

// base N: the indices count from N.
static void base(void) {
    long **arrays = two_arrays();
    unsigned base = atol(word(0)), *indices = rising(base, 1);
    gpu_try_launch("gather_from_base", row(1, ELEMENTS, NULL),
                   ARGS(ARG(arrays), ARG(indices), ARG(base)));
    end_by_fault();
}

static void gather_with(const char *kernel) {
    long **arrays = two_arrays();
    unsigned *others = rising(1, 0), *indices = rising(1, 1), count = ELEMENTS;
    gpu_try_launch(kernel, row(1, ELEMENTS, NULL),
                   ARGS(ARG(arrays), ARG(indices), ARG(others), ARG(count)));
    end_by_fault();
}

static void rows(void) { gather_with("gather_in_rows"); }

static void bases(void) { gather_with("gather_from_bases"); }

static void divide(void) {
    float values[ELEMENTS], *arrays[3];
    gpu_open("needs");
    for (int array = 0; array < 3; array++) {
        for (int i = 0; i < ELEMENTS; i++) values[i] = array == 2 && i == 5 ? NAN : 2.5f + i;
        gpu_write(arrays[array] = gpu_alloc(sizeof values), values, sizeof values);
    }
    gpu_launch("divide", row(1, ELEMENTS, NULL), ARGS(ARG(arrays[0]), ARG(arrays[1]), ARG(arrays[2])));
    gpu_wait(NULL);
}

SCENARIOS({"pool", pool}, {"clear", clear}, {"base", base}, {"rows", rows}, {"bases", bases},
          {"divide", divide})
