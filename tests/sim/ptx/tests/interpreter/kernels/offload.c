// Target regions that between them use most of LLVM's OpenMP device runtime.
#include <stdio.h>

void fill(long *out) {
#pragma omp target teams distribute parallel for thread_limit(128) is_device_ptr(out)
    for (int i = 0; i < 1000; i++) out[i] = 10 + i;
}

long reduce(long sum) {
#pragma omp target teams distribute parallel for reduction(+ : sum) schedule(dynamic)
    for (int i = 0; i < 1000; i++) sum += 10 + i;
    return sum;
}

// The serial part makes this a generic-mode kernel, whose workers wait for a main thread.
void nested(long *out) {
#pragma omp target teams distribute is_device_ptr(out)
    for (int row = 0; row < 3; row++) {
        long base = 1000 * row;
        if (row == 1) printf("row %d\n", row);
#pragma omp parallel
        {
#pragma omp for
            for (int i = 0; i < 100; i++) out[100 * row + i] = i;
#pragma omp for
            for (int i = 0; i < 100; i++) out[100 * row + 99 - i] += base;
        }
    }
}
