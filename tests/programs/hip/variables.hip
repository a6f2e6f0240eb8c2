// Variables of each kind, in a registered image or a loaded one. It is built once for each of the
// kernel files that it can include, so that each is alone in its image.
#include <cstring>
#include <hip/hip_runtime.h>

#include "runtime.h"

// Each scenario's word is `registered` or `loaded`.
static bool loaded;

static long *open_with_line(const char *module) {
    loaded = strcmp(word(0), "loaded") == 0;
    gpu_open(loaded ? module : nullptr);
    return new_line(0, 0);
}

template <typename... Arguments>
static void launch(void (*stub)(Arguments...), const char *name, unsigned blocks, unsigned threads,
                   Arguments... arguments) {
    GpuArgument list[] = {ARG(arguments)..., {nullptr, 0}};
    if (loaded) return gpu_launch(name, row(blocks, threads, nullptr), list);
    stub<<<blocks, threads>>>(arguments...);
    HIP(hipGetLastError());
}

#define LAUNCH(kernel, ...) launch(kernel, #kernel, __VA_ARGS__)

#if defined(IMAGE_mixed)
#include "kernels/mixed.cu"

static void set(const void *symbol, const char *name, long value) {
    if (loaded) return gpu_write(gpu_global(name), &value, sizeof value);
    HIP(hipMemcpyToSymbol(symbol, &value, sizeof value));
}

static void run() {
    long *data = open_with_line("mixed");
    set(&bias, "bias", 2);
    set(&slope, "slope", 3);
    LAUNCH(remember, 1, 1, 40L);
    LAUNCH(combine, 2, 32, data, 0L, unsigned{COUNT});
    expect_line(data, 42, 3, nullptr);
    LAUNCH(count_up, 1, 1);
    gpu_wait(nullptr);
}

#elif defined(IMAGE_private)
#include "kernels/private.cu"

static void run() {
    long *data = open_with_line("private");
    LAUNCH(save, 1, 1, 42L);
    LAUNCH(number_from_saved, 2, 32, data, 3L, unsigned{COUNT});
    expect_line(data, 42, 3, nullptr);
}

#elif defined(IMAGE_managed)
#include "kernels/managed.cu"

// clang 15 crashes when a managed variable's address is one side of a `?:`.
static void *registered_origin() { return &origin; }
static void *registered_visits() { return &visits; }

static void run() {
    long *data = open_with_line("managed");
    *(long *)(loaded ? gpu_global("origin") : registered_origin()) = 42;
    LAUNCH(number_from_origin, 2, 32, data, 3L, unsigned{COUNT});
    expect_line(data, 42, 3, nullptr);
    CHECK(*(long *)(loaded ? gpu_global("visits") : registered_visits()) == 64);
}

#elif defined(IMAGE_table)
#include "kernels/table.cu"

static void run() {
    long *data = open_with_line("table");
    auto slot = (const long **)new_line(0, 0);
    LAUNCH(choose, 1, 1, slot, 2L);
    LAUNCH(number_from_choice, 2, 32, data, slot, unsigned{COUNT});
    expect_line(data, 42, 3, nullptr);
}
#endif

SCENARIOS({"in", run})
