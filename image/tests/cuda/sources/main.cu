// The second half of a program: it uses what sample.cu defines.

#include <cstdio>
#include <cstdlib>

extern __device__ int table[8];
extern "C" __device__ int twice(int x);

extern "C" __global__ void caller(int *out) { *out = twice(table[0]); }

// Prints the NULL-ended list at the address given. A wrapper's list is filled as the program starts.
int main(int, char **arguments) {
    for (auto *item = (unsigned long *)atol(arguments[1]); *item; item++) printf("%lu\n", *item);
}
