// A kernel for each thing that code can use beside its arguments, directly or in a function.
#include <cassert>
#include <cstdio>

#define KERNEL extern "C" __global__ void

__device__ __noinline__ float sample(cudaTextureObject_t it) { return tex2D<float>(it, 1, 2); }
__device__ __noinline__ void *take(long bytes) { return malloc(bytes); }
__device__ __noinline__ long twice(long value) { return 2 * value; }

KERNEL plain(long *data) {
    printf("%ld\n", twice(*data));
    assert(atomicAdd((int *)data, 1));
}
KERNEL fetches(float *out, cudaTextureObject_t *it) { *out = tex1Dfetch<float>(*it, 1); }
KERNEL samples(float *out, cudaTextureObject_t it) { *out = sample(it); }
KERNEL writes(cudaSurfaceObject_t it) { surf2Dwrite(1, it, 4, 1); }
KERNEL allocates(void **out) { *out = take(8); }
KERNEL frees(void *memory) { free(memory); }
KERNEL points(long *data, long (*operation)(long)) { *data = operation(*data); }
KERNEL names(void **out) { *out = (void *)twice; }

#if __CUDA_ARCH__ >= 900
KERNEL stores(void *map, int at) {
    asm volatile("cp.async.bulk.tensor.1d.global.shared::cta.bulk_group [%0, {%1}], [%1];"
                 :
                 : "l"(map), "r"(at));
}
#endif
