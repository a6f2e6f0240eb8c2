// The driver's own memory calls. Answers are printed in a form that no address changes.
#include <string.h>

#include "arrays.h"
#include "driver.h"

static void add_and_check(long *data) {
    add(data, 7, NULL);
    expect_line(data, 7, 1, NULL);
}

static void pitch(void) {
    const size_t widths[] = {1, 511, 512, 513, 5000};
    CUdeviceptr rows = 0, base;
    size_t pitch, size;
    gpu_open("arrays");
    printf("bad element size: %d\n", cuMemAllocPitch(&rows, &pitch, 100, 3, 5));
    for (size_t i = 0; i < LENGTH(widths); i++) {
        if (i) CU(cuMemFree(rows));
        CU(cuMemAllocPitch(&rows, &pitch, widths[i], 3, 8));
        CU(cuMemGetAddressRange(&base, &size, rows + 2 * pitch));
        CHECK(base == rows && rows % 256 == 0);
        printf("width %zu: pitch %zu, size %zu\n", widths[i], pitch, size);
    }
    add_and_check(put_line((long *)rows, 0, 1));
}

static void describe(CUdeviceptr buffer, size_t offset) {
    CUpointer_attribute names[] = {
        CU_POINTER_ATTRIBUTE_CONTEXT,          CU_POINTER_ATTRIBUTE_DEVICE_POINTER,
        CU_POINTER_ATTRIBUTE_RANGE_START_ADDR, CU_POINTER_ATTRIBUTE_RANGE_SIZE,
        CU_POINTER_ATTRIBUTE_MEMORY_TYPE,      CU_POINTER_ATTRIBUTE_IS_MANAGED,
        CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL,   CU_POINTER_ATTRIBUTE_MAPPED,
    };
    CUcontext context;
    CU(cuCtxGetCurrent(&context));
    const size_t origins[LENGTH(names)] = {(size_t)context, buffer, buffer};
    size_t together[LENGTH(names)] = {0}, size;
    void *answers[LENGTH(names)], *host;
    CUdeviceptr base;

    CU(cuMemGetAddressRange(&base, &size, buffer + offset));
    printf("at %zu: base %lld, size %zu;", offset, (long long)(base - buffer), size);
    CU(cuMemGetAddressRange(NULL, NULL, buffer + offset));
    for (size_t i = 0; i < LENGTH(names); i++) answers[i] = &together[i];
    CU(cuPointerGetAttributes(LENGTH(names), names, answers, buffer + offset));
    for (size_t i = 0; i < LENGTH(names); i++) {
        size_t alone = 0;
        CU(cuPointerGetAttribute(&alone, names[i], buffer + offset));
        printf(" %d: %zd and %zd,", names[i], alone - origins[i], together[i] - origins[i]);
    }
    printf(" host: %d\n",
           cuPointerGetAttribute(&host, CU_POINTER_ATTRIBUTE_HOST_POINTER, buffer + offset));
}

static unsigned long long buffer_id(CUdeviceptr address) {
    unsigned long long id;
    CU(cuPointerGetAttribute(&id, CU_POINTER_ATTRIBUTE_BUFFER_ID, address));
    return id;
}

static void queries(void) {
    const size_t sizes[] = {100, BYTES, 3 * MIB + 1};
    CUdeviceptr buffers[LENGTH(sizes)], base;
    size_t size;
    unsigned type;
    gpu_open("arrays");
    for (size_t i = 0; i < LENGTH(sizes); i++) CU(cuMemAlloc(&buffers[i], sizes[i]));
    for (size_t i = 0; i < LENGTH(sizes); i++) {
        CHECK(buffers[i] % 256 == 0);
        describe(buffers[i], 0);
        describe(buffers[i], sizes[i] - 1);
    }
    CHECK(buffer_id(buffers[0]) == buffer_id(buffers[0] + 99));
    CHECK(buffer_id(buffers[0]) != buffer_id(buffers[1]));

    // Its neighbour keeps the memory around it alive.
    CU(cuMemFree(buffers[0]));
    printf("freed: range %d, type %d\n", cuMemGetAddressRange(&base, &size, buffers[0]),
           cuPointerGetAttribute(&type, CU_POINTER_ATTRIBUTE_MEMORY_TYPE, buffers[0]));
    add_and_check(put_line((long *)buffers[1], 0, 1));
}

static void synchronous_operations(void) {
    unsigned on = 1, answer = 0;
    gpu_open("arrays");
    long *data = new_line(0, 1);
    CU(cuPointerSetAttribute(&on, CU_POINTER_ATTRIBUTE_SYNC_MEMOPS, (CUdeviceptr)data));
    CU(cuPointerGetAttribute(&answer, CU_POINTER_ATTRIBUTE_SYNC_MEMOPS, (CUdeviceptr)data));
    CHECK(answer == 1);
    add_and_check(data);
}

static void no_context(void) {
    CUdeviceptr address;
    printf("before cuInit: %d\n", cuMemAlloc(&address, BYTES));
    CU(cuInit(0));
    printf("without a context: %d\n", cuMemAlloc(&address, BYTES));
    gpu_open("arrays");
    printf("nowhere to answer: %d\n", cuMemAlloc(NULL, BYTES));
    add_and_check(new_line(0, 1));
}

// Loads, allocates and launches in the current context, and frees nothing.
static void use_and_leak(void) {
    CUmodule module;
    CUfunction function;
    CU(cuModuleLoad(&module, device_image_path("arrays.sm_%d.cubin")));
    CU(cuModuleGetFunction(&function, module, "add"));
    long *data = put_line(gpu_alloc(4 * MIB), 0, 1), amount = 7;
    unsigned count = COUNT;
    CU(cuLaunchKernel(function, 2, 1, 1, 32, 1, 1, 0, NULL, (void *[]){&data, &amount, &count},
                      NULL));
    expect_line(data, 7, 1, NULL);
    gpu_stream();
}

// context-end (reset | release | destroy): three contexts in turn, each ended with memory in it.
static void context_end(void) {
    CUdevice device;
    CUcontext context;
    CU(cuInit(0));
    CU(cuDeviceGet(&device, 0));
    for (int round = 0; round < 3; round++) {
        if (strcmp(word(0), "destroy") == 0) {
            CU(cuCtxCreate(&context, NULL, 0, device));
            use_and_leak();
            CU(cuCtxDestroy(context));
        } else {
            CU(cuDevicePrimaryCtxRetain(&context, device));
            CU(cuCtxSetCurrent(context));
            use_and_leak();
            CU(strcmp(word(0), "reset") == 0 ? cuDevicePrimaryCtxReset(device)
                                             : cuDevicePrimaryCtxRelease(device));
        }
    }
}

// Device 0 reads buffers of device 1: one from before access was enabled, and one from after.
static void peer(void) {
    CUcontext owner;
    gpu_open("arrays");
    gpu_select(1);
    CU(cuCtxGetCurrent(&owner));
    long *early = new_line(1, 1);
    gpu_select(0);
    CU(cuCtxEnablePeerAccess(owner, 0));
    gpu_select(1);
    long *late = put_line(gpu_alloc(4 * MIB), 2, 1);
    gpu_select(0);
    long *data = new_line(0, 0);
    copy(data, early, NULL);
    expect_line(data, 1, 1, NULL);
    copy(data, late, NULL);
    expect_line(data, 2, 1, NULL);
}

// The program maps two granules of its own, and launches on the first.
static void own_mapping(void) {
    CUmemAllocationProp kind = {.type = CU_MEM_ALLOCATION_TYPE_PINNED,
                                .location = {.type = CU_MEM_LOCATION_TYPE_DEVICE, .id = 0}};
    CUmemAccessDesc access = {kind.location, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
    CUdeviceptr range;
    size_t granule;
    gpu_open("arrays");
    CU(cuMemGetAllocationGranularity(&granule, &kind, CU_MEM_ALLOC_GRANULARITY_MINIMUM));
    CU(cuMemAddressReserve(&range, 2 * granule, 0, 0, 0));
    for (size_t i = 0; i < 2; i++) {
        CUmemGenericAllocationHandle memory;
        CU(cuMemCreate(&memory, granule, &kind, 0));
        CU(cuMemMap(range + i * granule, granule, 0, memory, 0));
    }
    CU(cuMemSetAccess(range, 2 * granule, &access, 1));
    add_and_check(put_line((long *)range, 0, 1));
}

// In the default capture mode, the driver forbids cuMemAlloc and many calls that a recorder makes.
static void strict_graph(void) {
    CUgraph graph;
    CUdeviceptr address;
    gpu_open("arrays");
    long *data = new_line(0, 1);
    GpuStream stream = gpu_stream();
    CU(cuStreamBeginCapture((CUstream)stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    add(data, 7, stream);
    gpu_graph_launch(gpu_graph_end(stream), stream);
    expect_line(data, 7, 1, stream);

    CU(cuStreamBeginCapture((CUstream)stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    printf("allocation: %d\n", cuMemAlloc(&address, BYTES));
    printf("end of capture: %d\n", cuStreamEndCapture((CUstream)stream, &graph));
}

SCENARIOS({"pitch", pitch}, {"queries", queries},
          {"synchronous-operations", synchronous_operations}, {"no-context", no_context},
          {"context-end", context_end}, {"peer", peer}, {"own-mapping", own_mapping},
          {"strict-graph", strict_graph})
