// An OpenMP program that offloads a reduction over a mapped array and a global.
#include <omp.h>
#include <stdio.h>

#pragma omp declare target
int bias;
#pragma omp end declare target

int main(void) {
    int data[1000], total = 0, on_host = 1;
    for (int i = 0; i < 1000; i++) data[i] = i;
    bias = 2;
#pragma omp target update to(bias)
#pragma omp target teams distribute parallel for map(to : data) map(on_host) reduction(+ : total)
    for (int i = 0; i < 1000; i++) {
        total += data[i] + bias;
        if (i == 0) on_host = omp_is_initial_device();
    }
    printf("%d %d\n", total, on_host);
}
