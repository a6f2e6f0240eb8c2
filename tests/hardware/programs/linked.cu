// A kernel that needs functions.cu. Linking the two gives a version 2 wrapper.

__device__ unsigned biased_square(unsigned x);

extern "C" __global__ void squares(unsigned *out) {
    unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
    out[i] = biased_square(i);
}
