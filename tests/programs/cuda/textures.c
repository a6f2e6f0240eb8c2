// Launches that use texture and surface objects.
#include "arrays.h"
#include "driver.h"
#include "kernels/handles.h"

enum { ROW_BYTES = COLUMNS * sizeof(int), PITCH = 512 };

#define INT32 CU_AD_FORMAT_SIGNED_INT32

static const CUDA_TEXTURE_DESC PLAIN = {.flags = CU_TRSF_READ_AS_INTEGER};
static const CUDA_TEXTURE_DESC REPEATING = {.flags = CU_TRSF_READ_AS_INTEGER |
                                                     CU_TRSF_NORMALIZED_COORDINATES};

// Copies the line `first + i` to where `copy` says, in `slices`.
static void write_line(CUDA_MEMCPY3D copy, int first, unsigned slices) {
    int values[COUNT];
    for (int i = 0; i < COUNT; i++) values[i] = first + i;
    copy.srcMemoryType = CU_MEMORYTYPE_HOST;
    copy.srcHost = values;
    copy.srcPitch = copy.WidthInBytes = ROW_BYTES;
    copy.srcHeight = copy.dstHeight = copy.Height = ROWS / slices;
    copy.Depth = slices;
    CU(cuMemcpy3D(&copy));
    gpu_wait(NULL);
}

// Memory that shares its granule with no other, and so is not captured along with any.
static CUdeviceptr lone_memory(int first, size_t pitch) {
    CUdeviceptr memory = (CUdeviceptr)gpu_alloc(2 * MIB);
    CUDA_MEMCPY3D to = {.dstMemoryType = CU_MEMORYTYPE_DEVICE, .dstDevice = memory};
    to.dstPitch = pitch;
    write_line(to, first, 1);
    return memory;
}

static CUDA_RESOURCE_DESC filled(CUarray array, int first, unsigned slices) {
    CUDA_MEMCPY3D to = {.dstMemoryType = CU_MEMORYTYPE_ARRAY, .dstArray = array};
    write_line(to, first, slices);
    return (CUDA_RESOURCE_DESC){CU_RESOURCE_TYPE_ARRAY, .res.array = {array}};
}

static CUtexObject new_texture(CUDA_RESOURCE_DESC resource, const CUDA_TEXTURE_DESC *sampling) {
    CUtexObject texture;
    CU(cuTexObjectCreate(&texture, &resource, sampling, NULL));
    return texture;
}

static CUtexObject linear_texture(int first) {
    CUDA_RESOURCE_DESC resource = {
        CU_RESOURCE_TYPE_LINEAR,
        .res.linear = {lone_memory(first, ROW_BYTES), INT32, 1, ROWS * ROW_BYTES}};
    return new_texture(resource, &PLAIN);
}

static void sample(CUtexObject texture, int first) {
    long *out = put_line(gpu_alloc(2 * MIB), 0, 0);
    Sampled from = {-1, texture};
    gpu_launch("sample", row(2, 32, NULL), ARGS(ARG(out), ARG(from)));
    expect_line(out, first, 1, NULL);
}

static void sample_volume(CUtexObject texture, int first) {
    long *out = put_line(gpu_alloc(2 * MIB), 0, 0);
    CUtexObject *stored = gpu_alloc(2 * MIB);
    gpu_write(stored, &texture, sizeof texture);
    gpu_launch("sample_volume", row(2, 32, NULL), ARGS(ARG(out), ARG(stored)));
    expect_line(out, first, 1, NULL);
}

static const CUDA_ARRAY3D_DESCRIPTOR VOLUME = {COLUMNS, ROWS / 2, 2, INT32, 1, 0};

static void kinds(void) {
    gpu_open("handles");
    long *out = put_line(gpu_alloc(2 * MIB), 0, 0), amount = 1000;
    CUtexObject linear = linear_texture(100);
    gpu_launch("fetch", row(2, 32, NULL), ARGS(ARG(out), ARG(linear), ARG(amount)));
    expect_line(out, 1100, 1, NULL);

    CUDA_RESOURCE_DESC pitched = {
        CU_RESOURCE_TYPE_PITCH2D,
        .res.pitch2D = {lone_memory(200, PITCH), INT32, 1, COLUMNS, ROWS, PITCH}};
    sample(new_texture(pitched, &PLAIN), 200);

    // This one is read in two pieces, and has another line in the second.
    CUarray array;
    CU(cuArrayCreate(&array, &(CUDA_ARRAY_DESCRIPTOR){2000, 600, INT32, 1}));
    CUDA_MEMCPY3D far = {.dstMemoryType = CU_MEMORYTYPE_ARRAY, .dstArray = array, .dstY = 590};
    write_line(far, 900, 1);
    sample(new_texture(filled(array, 300, 1), &PLAIN), 300);
    CU(cuArrayDestroy(array));

    CU(cuArray3DCreate(&array, &VOLUME));
    sample_volume(new_texture(filled(array, 400, 2), &REPEATING), 400);
}

static void surface(void) {
    gpu_open("handles");
    CUarray array;
    CUsurfObject surface;
    int amount = 4;
    CUDA_ARRAY3D_DESCRIPTOR shape = {COLUMNS, ROWS, 0, INT32, 1, CUDA_ARRAY3D_SURFACE_LDST};
    CU(cuArray3DCreate(&array, &shape));
    CUDA_RESOURCE_DESC resource = filled(array, 500, 1);
    CU(cuSurfObjectCreate(&surface, &resource));
    gpu_launch("raise", row(2, 32, NULL), ARGS(ARG(surface), ARG(amount)));
    sample(new_texture(resource, &PLAIN), 508);
}

// An argument and the data hold integers that equal handles, one of them a destroyed object's.
static void lookalikes(void) {
    gpu_open("handles");
    CUtexObject destroyed = linear_texture(0), unused = linear_texture(0);
    linear_texture(0);
    CUtexObject used = linear_texture(100);
    CU(cuTexObjectDestroy(destroyed));
    long *out = put_line(gpu_alloc(2 * MIB), 0, 1), amount = (long)unused;
    gpu_launch("fetch", row(2, 32, NULL), ARGS(ARG(out), ARG(used), ARG(amount)));
    gpu_launch("untextured", row(2, 32, NULL), ARGS(ARG(out), ARG(amount)));
    expect_line(out, 100 + 2 * amount, 2, NULL);
}

static void mipmapped(void) {
    gpu_open("handles");
    CUmipmappedArray mipmap;
    CUarray level;
    CU(cuMipmappedArrayCreate(&mipmap, &VOLUME, 2));
    CU(cuMipmappedArrayGetLevel(&level, mipmap, 0));
    CUDA_RESOURCE_DESC whole = {CU_RESOURCE_TYPE_MIPMAPPED_ARRAY, .res.mipmap = {mipmap}};
    CUtexObject of_level = new_texture(filled(level, 600, 2), &REPEATING);
    sample_volume(new_texture(whole, &REPEATING), 600);
    sample_volume(of_level, 600);
    long *out = put_line(gpu_alloc(2 * MIB), 0, 0), amount = 1000;
    CUtexObject linear = linear_texture(100);
    gpu_launch("fetch", row(2, 32, NULL), ARGS(ARG(out), ARG(linear), ARG(amount)));
    expect_line(out, 1100, 1, NULL);
}

SCENARIOS({"kinds", kinds}, {"surface", surface}, {"lookalikes", lookalikes},
          {"mipmapped", mipmapped})
