// One of each kind of kernel and variable that the reader tells apart.
#include <hip/hip_runtime.h>

struct Pair {
    char tag;
    double *values;
};

__device__ int counter = 7;
__device__ double zeroed[100];
__constant__ float weights[4];
// The host's copy of `links` names this one, so it is exported and gets an absolute relocation.
static __device__ int shadowed[3];
static __device__ int hidden[3];
static __device__ const int primes[] = {2, 3, 5, 7, 11, 13, 17, 19};

__device__ __noinline__ int twice(int x) { return 2 * x; }

struct Links {
    long padding;
    double *inside;
    int *preemptible;
    int (*function)(int);
};
__device__ Links links = {1, &zeroed[5], &shadowed[1], twice};
__device__ const char *text = "literal";

extern "C" __global__ void empty() {}

extern "C" __global__ void __launch_bounds__(128) mixed(char c, Pair pair, short s, int *out) {
    __shared__ int tile[64];
    tile[threadIdx.x] = primes[s] + hidden[c]++ + gridDim.x;
    __syncthreads();
    *out = tile[c] + counter + weights[s] + pair.values[0];
}

template <typename T> __global__ void fill(T *out, T value) { out[blockDim.x] = value; }
template __global__ void fill(float *, float);
