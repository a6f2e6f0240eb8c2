// Launches that depend on module variables, or change them.
#include "arrays.h"
#include "kernels/functor.h"

#define SET(name, ...) gpu_write(gpu_global(name), __VA_ARGS__, sizeof(__VA_ARGS__))

static void values(void) {
    gpu_open("globals");
    SET("coefficients", (long[]){40, 3});
    SET("bias", (long[]){2});
    long *data = new_line(0, 0);
    apply("evaluate", data, 0, row(2, 32, NULL));
    expect_line(data, 42, 3, NULL);
}

static void counter(void) {
    gpu_open("globals");
    long seen;
    SET("threads_seen", (long[]){1});
    gpu_launch("count_threads", row(2, 32, NULL), NO_ARGS);
    gpu_read(&seen, gpu_global("threads_seen"), sizeof seen);
    CHECK(seen == 65);
}

// No argument is a pointer: the array is reached through a global.
static void pointers(void) {
    gpu_open("globals");
    long *data = new_line(0, 1), *table = gpu_global("table");
    unsigned count = COUNT;
    SET("table", (long[]){1, 20, 300, 4000});
    SET("redirected", (long *[]){table + 2});
    SET("chosen", (long *[]){table + 3});
    SET("target", (long *[]){data});
    gpu_launch("follow_globals", row(2, 32, NULL), ARGS(ARG(count)));
    expect_line(data, 4320, 1, NULL);
}

// The kernel itself changes a global's pointer to a global.
static void advance(void) {
    gpu_open("globals");
    long *kept;
    gpu_launch("advance", row(1, 1, NULL), NO_ARGS);
    gpu_read(&kept, gpu_global("kept"), sizeof kept);
    CHECK(kept == (long *)gpu_global("table") + 2);
}

static void function_table(void) {
    gpu_open("functions");
    long *data = new_line(1, 1);
    apply("operate", data, 1, row(2, 32, NULL));
    expect_line(data, -1, -1, NULL);
}

#define QUOTED_NOW(name) #name
#define QUOTED(name) QUOTED_NOW(name)

// A launch shaped like Kokkos's: a (1, N, 1) block, and its pointers only in constant memory.
static void functor(void) {
    gpu_open("functor");
    long *out = put_line(gpu_alloc(2 * MIB), 5, 1), *in = put_line(gpu_alloc(2 * MIB), 1, 2);
    Functor functor = {.out = out, .in = in, .factor = 10, .count = COUNT};
    gpu_write(gpu_global("functor_words"), &functor, sizeof functor);
    gpu_launch(QUOTED(FUNCTOR_KERNEL), (GpuShape){{4, 1, 1}, {1, 64, 1}, 0, NULL}, NO_ARGS);
    expect_line(out, 15, 21, NULL);
}

SCENARIOS({"values", values}, {"counter", counter}, {"pointers", pointers}, {"advance", advance},
          {"function-table", function_table}, {"functor", functor})
