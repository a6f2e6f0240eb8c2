// A library whose constructor says that it runs, dawdles, and then fills device memory.
#include <fcntl.h>
#include <hip/hip_runtime_api.h>
#include <stdlib.h>
#include <unistd.h>

__attribute__((constructor)) static void fill(void) {
    void *data;
    if (hipMalloc(&data, 64) != hipSuccess || close(creat("constructing", 0600)) != 0) abort();
    usleep(200000);
    if (hipMemset(data, 0, 64) != hipSuccess) abort();
}
