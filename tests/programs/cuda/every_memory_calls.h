// Implements the calls of every_memory.h on CUDA.
#pragma once

#include "driver.h"
#include "every_memory.h"

static const CUmemLocation FIRST_DEVICE = {.type = CU_MEM_LOCATION_TYPE_DEVICE, .id = 0};

static char *reserve(size_t bytes) {
    CUdeviceptr range;
    CU(cuMemAddressReserve(&range, bytes, 0, 0, 0));
    return (char *)range;
}

static void unreserve(char *range, size_t bytes) {
    CU(cuMemAddressFree((CUdeviceptr)range, bytes));
}

static void *create_piece(void) {
    CUmemAllocationProp kind = {.type = CU_MEM_ALLOCATION_TYPE_PINNED, .location = FIRST_DEVICE};
    CUmemGenericAllocationHandle piece;
    CU(cuMemCreate(&piece, PIECE, &kind, 0));
    return (void *)piece;
}

static void map_piece(char *at, void *piece) {
    CU(cuMemMap((CUdeviceptr)at, PIECE, 0, (CUmemGenericAllocationHandle)piece, 0));
}

static void grant_piece(char *at) {
    CUmemAccessDesc access = {FIRST_DEVICE, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
    CU(cuMemSetAccess((CUdeviceptr)at, PIECE, &access, 1));
}

static void unmap_piece(char *at) { CU(cuMemUnmap((CUdeviceptr)at, PIECE)); }

static long *register_host(void *memory, size_t bytes) {
    CUdeviceptr address;
    CU(cuMemHostRegister(memory, bytes, CU_MEMHOSTREGISTER_DEVICEMAP));
    CU(cuMemHostGetDevicePointer(&address, memory, 0));
    return (long *)address;
}

static void unregister_host(void *memory) { CU(cuMemHostUnregister(memory)); }

static void *alloc_from_new_pool(size_t bytes, GpuStream stream) {
    CUmemPoolProps kind = {.allocType = CU_MEM_ALLOCATION_TYPE_PINNED, .location = FIRST_DEVICE};
    CUmemoryPool pool;
    CUdeviceptr address;
    CU(cuMemPoolCreate(&pool, &kind));
    CU(cuMemAllocFromPoolAsync(&address, bytes, pool, (CUstream)stream));
    // What is allocated outlives its pool.
    CU(cuMemPoolDestroy(pool));
    return (void *)address;
}

static IpcHandle get_handle(void *buffer) {
    IpcHandle handle;
    CU(cuIpcGetMemHandle((CUipcMemHandle *)&handle, (CUdeviceptr)buffer));
    return handle;
}

static int try_open_handle(void **buffer, IpcHandle handle) {
    CUipcMemHandle theirs;
    memcpy(&theirs, &handle, sizeof theirs);
    return cuIpcOpenMemHandle((CUdeviceptr *)buffer, theirs, CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS);
}

static int try_close_handle(void *buffer) { return cuIpcCloseMemHandle((CUdeviceptr)buffer); }

static size_t size_of_buffer(void *buffer) {
    CUdeviceptr base;
    size_t size;
    CU(cuMemGetAddressRange(&base, &size, (CUdeviceptr)buffer));
    CHECK(base == (CUdeviceptr)buffer);
    return size;
}

static int try_write(void *to, const void *from, size_t bytes) {
    return cuMemcpyHtoD((CUdeviceptr)to, from, bytes);
}

static int try_fill(void *to, size_t bytes) { return cuMemsetD8((CUdeviceptr)to, 0, bytes); }
