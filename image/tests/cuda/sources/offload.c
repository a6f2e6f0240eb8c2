// An OpenMP target region with a variable on the device.

#pragma omp declare target
long steps[3] = {1, 2, 3};
#pragma omp end declare target

int main(void) {
    long values[1000];
#pragma omp target teams distribute parallel for thread_limit(128) map(from : values)
    for (int i = 0; i < 1000; i++) values[i] = steps[i % 3];
    return values[0] != 1;
}
