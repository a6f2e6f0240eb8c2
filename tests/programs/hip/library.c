// Registers thousands of kernels as a large library does. Their code cannot be read until one of
// them is about to be launched, so whatever parses it earlier crashes.
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "runtime.h"

// What hipcc's generated constructors call (clang's CGCUDANV.cpp). No header declares them.
void **__hipRegisterFatBinary(const void *wrapper);
void __hipRegisterFunction(void **binary, const void *stub, char *function, const char *name,
                           unsigned thread_limit, void *, void *, void *, void *, int *);

enum { KERNELS = 7000, LAUNCHED = 4321 };
// Only their addresses matter.
static char stubs[KERNELS];

static void many_kernels(void) {
    static struct {
        unsigned magic, version;
        const void *bundle, *unused;
    } wrapper = {0x48495046, 1, NULL, NULL};
    size_t size, page = (size_t)getpagesize();
    char *bytes = read_file(image_path("stepped.bundle"), &size);
    char *bundle = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(bundle != MAP_FAILED);
    wrapper.bundle = memcpy(bundle, bytes, size);
    CHECK(mprotect(bundle, size, PROT_NONE) == 0);

    void **binary = __hipRegisterFatBinary(&wrapper);
    for (int i = 0; i < KERNELS; i++) {
        char *name = "number";
        if (i != LAUNCHED) CHECK(asprintf(&name, "kernel_%d", i) > 0);
        __hipRegisterFunction(binary, &stubs[i], name, name, -1u, NULL, NULL, NULL, NULL, NULL);
    }

    // The runtime reads the bundle's table of contents, in its first page, when it starts.
    CHECK(mprotect(bundle, page, PROT_READ) == 0);
    gpu_open("arrays");
    long *data = new_line(0, 1), first = 10;
    unsigned count = COUNT;
    add(data, 7, NULL);
    expect_line(data, 7, 1, NULL);

    CHECK(mprotect(bundle, size, PROT_READ) == 0);
    HIP(hipLaunchKernel(&stubs[LAUNCHED], (dim3){2, 1, 1}, (dim3){32, 1, 1},
                        (void *[]){&data, &first, &count}, 0, NULL));
    expect_line(data, 10, 2, NULL);
}

SCENARIOS({"many-kernels", many_kernels})
