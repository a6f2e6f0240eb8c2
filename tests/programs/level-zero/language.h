// CUDA's words for kernels, on SPIR-V's built-ins, for clang's CUDA mode.
#pragma once

#define __global__ __attribute__((global))
#define __device__ __attribute__((device))
// The host may not write what SPIR-V calls constant.
#define __constant__ __device__
#define __noinline__ __attribute__((noinline))

// llvm-spirv knows these by their mangled names.
__device__ unsigned long __spirv_BuiltInWorkgroupId(int dimension);
__device__ unsigned long __spirv_BuiltInNumWorkgroups(int dimension);
__device__ unsigned long __spirv_BuiltInLocalInvocationId(int dimension);
__device__ unsigned long __spirv_BuiltInWorkgroupSize(int dimension);
__device__ unsigned long __spirv_BuiltInGlobalOffset(int dimension);
__device__ long __spirv_SpecConstant(int id, long fallback);
__device__ short __spirv_SpecConstant(int id, short fallback);
__device__ void __spirv_ControlBarrier(int execution, int memory, int semantics);
__device__ void __spirv_MemoryBarrier(int memory, int semantics);

// Two scopes, and sequential consistency of local and global memory.
enum { CROSS_DEVICE = 0, WORKGROUP = 2, ALL_MEMORY = 0x310 };

struct Dim3 {
    unsigned x, y, z;
};

#define DIM3(query) (Dim3{(unsigned)query(0), (unsigned)query(1), (unsigned)query(2)})
#define blockIdx DIM3(__spirv_BuiltInWorkgroupId)
#define gridDim DIM3(__spirv_BuiltInNumWorkgroups)
#define threadIdx DIM3(__spirv_BuiltInLocalInvocationId)
#define blockDim DIM3(__spirv_BuiltInWorkgroupSize)

#define __syncthreads() __spirv_ControlBarrier(WORKGROUP, WORKGROUP, ALL_MEMORY)
#define __threadfence_system() __spirv_MemoryBarrier(CROSS_DEVICE, ALL_MEMORY)
#define atomicAdd(address, amount) __atomic_fetch_add(address, amount, __ATOMIC_RELAXED)

// Memory of a size that the launch chooses is a parameter.
#define LOCAL __attribute__((address_space(3)))
#define AND_SHARED , LOCAL long *shared
#define DECLARE_SHARED
