// Each kind of variable that a cubin can hold, and a kernel that keeps a stream busy.

__device__ int initialised[4] = {1, 2, 3, 4};
__device__ int zeroed;
__device__ int unused;
static __device__ int file_private = 5;
__constant__ int constant[2] = {6, 7};
__device__ int *pointer = &initialised[1];
__device__ const char *text = "a string literal";

extern "C" __global__ void use_variables(int at) {
    static int function_private;
    zeroed = *pointer + file_private++ + constant[at] + text[at] + function_private++;
}

// The count of reads bounds it, so that a host that never sets the flag cannot hang the device.
extern "C" __global__ void wait_for_flag(const volatile unsigned *flag, unsigned reads) {
    while (reads-- && !*flag) {
    }
}
