// The function that caller.cu lacks.
extern "C" __device__ long element(long first, unsigned index) { return first + index; }
