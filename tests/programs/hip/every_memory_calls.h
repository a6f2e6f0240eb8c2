// Implements the calls of every_memory.h on HIP.
#pragma once

#include "every_memory.h"
#include "runtime.h"

static const hipMemLocation FIRST_DEVICE = {.type = hipMemLocationTypeDevice, .id = 0};

static char *reserve(size_t bytes) {
    void *range;
    HIP(hipMemAddressReserve(&range, bytes, 0, NULL, 0));
    return range;
}

static void unreserve(char *range, size_t bytes) { HIP(hipMemAddressFree(range, bytes)); }

static void *create_piece(void) {
    // The order of ROCm 6, which the header of 5.2 does not have.
    struct {
        int type, handle_type;
        hipMemLocation location;
        void *rest[2];
    } kind = {hipMemAllocationTypePinned, 0, FIRST_DEVICE, {NULL}};
    hipMemGenericAllocationHandle_t piece;
    HIP(hipMemCreate(&piece, PIECE, (hipMemAllocationProp *)&kind, 0));
    return piece;
}

static void map_piece(char *at, void *piece) { HIP(hipMemMap(at, PIECE, 0, piece, 0)); }

static void grant_piece(char *at) {
    hipMemAccessDesc access = {FIRST_DEVICE, hipMemAccessFlagsProtReadWrite};
    HIP(hipMemSetAccess(at, PIECE, &access, 1));
}

static void unmap_piece(char *at) {
    HIP(hipDeviceSynchronize());
    HIP(hipMemUnmap(at, PIECE));
}

static long *register_host(void *memory, size_t bytes) {
    void *address;
    HIP(hipHostRegister(memory, bytes, hipHostRegisterMapped));
    HIP(hipHostGetDevicePointer(&address, memory, 0));
    return address;
}

static void unregister_host(void *memory) { HIP(hipHostUnregister(memory)); }

static void *alloc_from_new_pool(size_t bytes, GpuStream stream) {
    hipMemPoolProps kind = {.allocType = hipMemAllocationTypePinned, .location = FIRST_DEVICE};
    hipMemPool_t pool;
    void *address;
    HIP(hipMemPoolCreate(&pool, &kind));
    HIP(hipMallocFromPoolAsync(&address, bytes, pool, (hipStream_t)stream));
    return address;
}

static IpcHandle get_handle(void *buffer) {
    IpcHandle handle;
    HIP(hipIpcGetMemHandle((hipIpcMemHandle_t *)&handle, buffer));
    return handle;
}

static int try_open_handle(void **buffer, IpcHandle handle) {
    hipIpcMemHandle_t theirs;
    memcpy(&theirs, &handle, sizeof theirs);
    return hipIpcOpenMemHandle(buffer, theirs, hipIpcMemLazyEnablePeerAccess);
}

static int try_close_handle(void *buffer) { return hipIpcCloseMemHandle(buffer); }

static size_t size_of_buffer(void *buffer) {
    void *base;
    size_t size;
    HIP(hipMemGetAddressRange(&base, &size, buffer));
    CHECK(base == buffer);
    return size;
}

static int try_write(void *to, const void *from, size_t bytes) {
    return hipMemcpy(to, from, bytes, hipMemcpyHostToDevice);
}

static int try_fill(void *to, size_t bytes) { return hipMemset(to, 0, bytes); }
