// Launches that reach their memory through tensor maps alone.
#include <stdlib.h>

#include "arrays.h"
#include "driver.h"
#include "kernels/handles.h"

static const GpuShape TILES = {{(COLUMNS + TILE - 1) / TILE, ROWS, 1}, {1, 1, 1}, 0, NULL};

static void open_hopper(void) {
    int major;
    gpu_open("handles");
    CU(cuDeviceGetAttribute(&major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, 0));
    if (major < 9) exit(UNSUPPORTED);
}

// An array that shares its granule with no other, and so is not captured along with one.
static long *lone_line(void) { return put_line(gpu_alloc(2 * MIB), 0, 0); }

static void encode(CUtensorMap *map, long *data) {
    CU(cuTensorMapEncodeTiled(map, CU_TENSOR_MAP_DATA_TYPE_INT64, 2, data,
                              (cuuint64_t[]){COLUMNS, ROWS}, (cuuint64_t[]){COLUMNS * sizeof *data},
                              (cuuint32_t[]){TILE, 1}, (cuuint32_t[]){1, 1}, 0, 0, 0, 0));
}

// As Triton and CUTLASS do to the map of a small tensor.
static void clear_bit(CUtensorMap *map) { map->opaque[1] &= ~(1ull << 21); }

static void places(void) {
    open_hopper();
    long *data = lone_line(), *other = lone_line(), first = 20;
    TiledLine line = {.first = 10, .step = 3};
    encode(&line.map, data);
    gpu_launch("tiles_by_value", TILES, ARGS(ARG(line)));
    expect_line(data, 10, 3, NULL);

    // This one lies across two of the pieces in which memory is read.
    char *stored = (char *)gpu_alloc(5 * MIB) + 4 * MIB - 64;
    gpu_write(stored, &line.map, sizeof line.map);
    gpu_launch("tiles_by_pointer", TILES, ARGS(ARG(stored), ARG(first)));
    expect_line(data, 20, 1, NULL);

    first = 30;
    clear_bit(&line.map);
    CU(cuTensorMapReplaceAddress(&line.map, other));
    gpu_write(gpu_global("constant_map"), &line.map, sizeof line.map);
    gpu_launch("tiles_by_constant", TILES, ARGS(ARG(first)));
    expect_line(other, 30, 1, NULL);
}

static void copy_map(CUtensorMap *map) {
    long *out = new_line(0, 0);
    gpu_launch("copy_map", row(1, 1, NULL), ARGS(ARG(out), ARG(*map)));
    gpu_wait(NULL);
}

static void kinds(void) {
    open_hopper();
    CUtensorMap map;
    const cuuint64_t sizes[] = {32, 6, 5, 2}, strides[] = {64, 384, 1920};
    const cuuint32_t steps[] = {1, 2, 1, 1};
    encode(&map, lone_line());
    clear_bit(&map);
    copy_map(&map);
    CU(cuTensorMapEncodeIm2col(&map, CU_TENSOR_MAP_DATA_TYPE_FLOAT16, 4, lone_line(), sizes,
                               strides, (int[]){-1, -2}, (int[]){0, 1}, 16, 8, steps, 0, 2, 3, 1));
    copy_map(&map);
    CU(cuTensorMapEncodeIm2colWide(&map, CU_TENSOR_MAP_DATA_TYPE_FLOAT16, 4, lone_line(), sizes,
                                   strides, -1, 2, 16, 8, steps, 0, 1, 3, 2, 0));
    copy_map(&map);
}

// Encodes many other maps, and then uses the first one.
static void forgotten(void) {
    open_hopper();
    long *data = lone_line();
    TiledLine line = {.first = 10, .step = 3};
    CUtensorMap other;
    encode(&line.map, data);
    for (int i = 1; i < 20000; i++) encode(&other, data + 2 * i);
    gpu_launch("tiles_by_value", TILES, ARGS(ARG(line)));
    expect_line(data, 10, 3, NULL);
    gpu_launch("untextured", row(2, 32, NULL), ARGS(ARG(data), ARG(line.first)));
    expect_line(data, 20, 3, NULL);
}

SCENARIOS({"places", places}, {"kinds", kinds}, {"forgotten", forgotten})
