// One of each thing that an image can declare. It includes nothing, so that it compiles quickly.

struct Padded { char tag; double value; };
struct Big { char bytes[5000]; };
struct __attribute__((packed)) Unaligned { char tag; int *pointer; };

__device__ int table[8] = {1, 2, 3};
__device__ int *inside = &table[2];
__device__ char untouched[1 << 20];
static __device__ float hidden;
__constant__ float weights[4] = {1, 2, 3, 4};
__constant__ int *from_constant = &table[1];
__device__ const float *to_constant = weights;
__device__ Unaligned unaligned = {1, &table[3]};

extern "C" __device__ __noinline__ int twice(int x) { return 2 * x; }
__device__ int (*operation)(int) = twice;

extern "C" __global__ void __launch_bounds__(128) mixed(char c, Padded p, int *out, short s) {
    __shared__ int staged[4];
    staged[c] = s;
    __syncthreads();
    hidden += p.value;
    *out = operation(*inside) + *from_constant + *to_constant + *unaligned.pointer + hidden +
           untouched[s] + staged[1];
}

extern "C" __global__ void big(int at, Big b, int *out) { *out = b.bytes[at]; }

extern "C" __global__ void empty() {}
