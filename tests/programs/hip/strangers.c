// Calls that involve another device, stream or thread than the launch's own.
#include <dlfcn.h>
#include <pthread.h>
#include <unistd.h>

#include "runtime.h"

// Without peer access, device 1 copies and fills device 0's memory.
static void across_devices(void) {
    gpu_open("arrays");
    long *near = new_line(0, 1);
    gpu_select(1);
    long *far = new_line(0, 0);
    HIP(hipMemcpyPeer(far, 1, near, 0, BYTES));
    HIP(hipDeviceSynchronize());
    expect_line(near, 0, 1, NULL);
    gpu_fill(near, 0, BYTES);
    expect_line(near, 0, 0, NULL);
    add(far, 7, NULL);
    expect_line(far, 7, 1, NULL);
}

// The stream that builds the graph may have the handle of one that was destroyed.
static void reused_stream(void) {
    gpu_open("arrays");
    long *data = new_line(0, 1);
    GpuStream bystander = gpu_stream(), gone = gpu_stream(), building = NULL;
    HIP(hipStreamDestroy((hipStream_t)gone));
    for (int attempt = 0; attempt < 8 && building != gone; attempt++) building = gpu_stream();
    gpu_graph_begin(building);
    HIP(hipMemsetAsync(data, 0, BYTES, (hipStream_t)building));
    HIP(hipStreamDestroy((hipStream_t)bystander));
    gpu_graph_launch(gpu_graph_end(building), building);
    add(data, 7, building);
    expect_line(data, 7, 0, building);
}

static void *open_filler(void *unused) {
    if (!dlopen(image_path("filler.so"), RTLD_NOW)) fail("%s", dlerror());
    return unused;
}

// Launches while another thread holds the loader's lock, and is about to fill memory.
static void during_constructor(void) {
    pthread_t thread;
    gpu_open("arrays");
    long *data = new_line(0, 1);
    // The runtime itself uses the loader in its first launch.
    add(data, 3, NULL);
    gpu_wait(NULL);
    CHECK(pthread_create(&thread, NULL, open_filler, NULL) == 0);
    while (access("constructing", F_OK) != 0) usleep(1000);
    add(data, 4, NULL);
    pthread_join(thread, NULL);
    CHECK(unlink("constructing") == 0);
    expect_line(data, 7, 1, NULL);
}

// Allocates while a kernel in the null stream waits for the host.
static void waiting_kernel(void) {
    gpu_open("trouble");
    long *data = new_line(0, 1);
    volatile int *started = gpu_alloc_pinned(2 * sizeof(int)), *gate = started + 1;
    unsigned count = COUNT;
    *started = *gate = 0;
    gpu_launch("stall", row(2, 1, NULL), ARGS(ARG(data), ARG(count), ARG(started), ARG(gate)));
    while (!*started) usleep(1000);
    long *large = gpu_alloc(4 * MIB);
    *gate = 1;
    expect_line(data, 1, 1, NULL);
    expect_line(put_line(large, 5, 1), 5, 1, NULL);
    gpu_free(large);
}

SCENARIOS({"across-devices", across_devices}, {"reused-stream", reused_stream},
          {"during-constructor", during_constructor}, {"waiting-kernel", waiting_kernel})
