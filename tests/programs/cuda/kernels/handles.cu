// Kernels that reach memory through tensor maps, textures and surfaces.
#include "handles.h"
#include "kernels/kernel.h"

#if __CUDA_ARCH__ >= 900
// Block (x, y) stores its tile of the line `first + step * i`. It has one thread.
__device__ void store_tile(const CUtensorMap *map, long first, long step) {
    __shared__ __align__(128) long tile[TILE];
    unsigned x = blockIdx.x * TILE, y = blockIdx.y;
    for (int i = 0; i < TILE; i++) tile[i] = first + step * (y * COLUMNS + x + i);
    asm volatile("fence.proxy.async;\n"
                 "cp.async.bulk.tensor.2d.global.shared::cta.bulk_group [%0, {%1, %2}], [%3];\n"
                 "cp.async.bulk.commit_group;\n"
                 "cp.async.bulk.wait_group 0;" ::"l"(map),
                 "r"(x), "r"(y), "r"((unsigned)__cvta_generic_to_shared(tile))
                 : "memory");
}

__constant__ CUtensorMap constant_map;

KERNEL tiles_by_value(const __grid_constant__ TiledLine line) {
    store_tile(&line.map, line.first, line.step);
}

KERNEL tiles_by_pointer(const CUtensorMap *map, long first) { store_tile(map, first, 1); }

KERNEL tiles_by_constant(long first) { store_tile(&constant_map, first, 1); }
#endif

// Copies all of a map but the words in which the simulated device keeps its address and checksum.
KERNEL copy_map(long *out, const __grid_constant__ CUtensorMap map) {
    for (int i = 1; i < 15; i++) out[i] = map.opaque[i];
}

#define FOR_EACH_ELEMENT(i) FOR_EACH(i, ROWS * COLUMNS)

KERNEL fetch(long *out, CUtexObject texture, long amount) {
    FOR_EACH_ELEMENT(i) out[i] += tex1Dfetch<int>(texture, i) + amount;
}

KERNEL sample(long *out, Sampled from) {
    FOR_EACH_ELEMENT(i) out[i] = tex2D<int>(from.texture, i % COLUMNS, i / COLUMNS);
}

// The texture has two slices and normalized coordinates, and must repeat along x.
KERNEL sample_volume(long *out, const CUtexObject *texture) {
    FOR_EACH_ELEMENT(i) {
        float x = (i % COLUMNS + 0.5f) / COLUMNS;
        float y = (i / COLUMNS % (ROWS / 2) + 0.5f) / (ROWS / 2);
        out[i] = tex3D<int>(*texture, 1 + x, y, i < ROWS * COLUMNS / 2 ? 0.25f : 0.75f);
    }
}

// Adds `amount` for each block of the grid.
KERNEL raise(CUsurfObject surface, int amount) {
    FOR_EACH_ELEMENT(i) {
        int x = i % COLUMNS * sizeof(int), y = i / COLUMNS;
        surf2Dwrite(surf2Dread<int>(surface, x, y) + amount * (int)gridDim.x, surface, x, y);
    }
}

KERNEL untextured(long *out, long amount) { FOR_EACH_ELEMENT(i) out[i] += amount; }
