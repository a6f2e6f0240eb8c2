// Device code that another file calls, so that a program built with -rdc=true needs the linker.

__device__ unsigned bias = 7;

__device__ __noinline__ unsigned biased_square(unsigned x) { return x * x + bias; }
