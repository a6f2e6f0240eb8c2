// One launch over plain arrays, in several shapes.
#include <stdlib.h>

#include "arrays.h"

static void number_with(const char *kernel, unsigned blocks) {
    gpu_open("arrays");
    long *data = new_line(20, 0);
    note("data", data);
    apply(kernel, data, 10, row(blocks, 128, NULL));
    expect_line(data, 10, 1, NULL);
    gpu_free(data);
}

// number BLOCKS
static void number(void) { number_with("number", (unsigned)atoi(word(0))); }

static void unstrided(void) { number_with("number_unstrided", 8); }

static void in_place(void) {
    gpu_open("arrays");
    long *data = new_line(0, 1);
    add(data, 7, NULL);
    expect_line(data, 7, 1, NULL);
}

static void three_dimensions(void) {
    enum { TILE = 4 * 3 * 2, TILES = 2 * 3 * 4 };
    gpu_open("arrays");
    long *data = new_line(0, 1), values[TILE * TILES];
    GpuShape shape = {{2, 3, 4}, {4, 3, 2}, TILE * sizeof(long), NULL};
    gpu_launch("reverse_tiles", shape, ARGS(ARG(data)));
    gpu_read(values, data, sizeof values);
    for (int i = 0; i < TILE * TILES; i++)
        CHECK(values[i] == i / TILE * TILE + TILE - 1 - i % TILE);
}

static void report_shape(void) {
    gpu_open("arrays");
    long *data = new_line(0, 0), shape[6];
    gpu_launch("report_shape", (GpuShape){{2, 3, 4}, {5, 6, 7}, 0, NULL}, ARGS(ARG(data)));
    gpu_read(shape, data, sizeof shape);
    for (int i = 0; i < 6; i++) CHECK(shape[i] == i + 2);
}

static void no_memory(void) {
    gpu_open("arrays");
    gpu_launch("idle", row(1, 32, NULL), NO_ARGS);
    gpu_wait(NULL);
}

static void changes_nothing(void) {
    gpu_open("arrays");
    long *data = new_line(10, 1);
    apply("number", data, 10, row(2, 32, NULL));
    expect_line(data, 10, 1, NULL);
}

// A launch that the device refuses, then one that it accepts.
static void refused(void) {
    gpu_open("arrays");
    int error = gpu_try_launch("idle", row(1, 4096, NULL), NO_ARGS);
    CHECK(error != 0);
    printf("error %d\n", error);
    long *data = new_line(0, 1);
    add(data, 7, NULL);
    expect_line(data, 7, 1, NULL);
}

static void no_launch(void) {
    gpu_open("arrays");
    expect_line(new_line(0, 1), 0, 1, NULL);
}

SCENARIOS({"number", number}, {"unstrided", unstrided}, {"in-place", in_place},
          {"three-dimensions", three_dimensions}, {"report-shape", report_shape},
          {"no-memory", no_memory}, {"changes-nothing", changes_nothing}, {"refused", refused},
          {"no-launch", no_launch})
