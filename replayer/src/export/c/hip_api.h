// The part of AMD's hip_runtime_api.h, hsa.h and hsa_ven_amd_loader.h that the reproducer uses.
// Those headers, from ROCm 6.1 on, can take this file's place.
#pragma once

#include <stddef.h>
#include <stdint.h>

typedef unsigned hipError_t, hsa_status_t;
typedef void *hipModule_t, *hipFunction_t, *hipStream_t, *hipEvent_t,
    *hipMemGenericAllocationHandle_t;
typedef struct {
    uint64_t handle;
} hsa_agent_t, hsa_executable_t, hsa_executable_symbol_t, hsa_loaded_code_object_t;

enum {
    hipErrorIllegalAddress = 700,
    hipErrorAssert = 710,
    hipMemcpyHostToDevice = 1,
    hipMemcpyDeviceToHost = 2,
    hipMemAllocationTypePinned = 1,
    hipMemLocationTypeDevice = 1,
    hipMemAccessFlagsProtReadWrite = 3,
    hipLimitStackSize = 0,
    HIP_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK = 0,
    HSA_STATUS_SUCCESS = 0,
    HSA_EXTENSION_AMD_LOADER = 0x201,
    HSA_VEN_AMD_LOADER_LOADED_CODE_OBJECT_INFO_AGENT = 3,
    HSA_VEN_AMD_LOADER_LOADED_CODE_OBJECT_INFO_LOAD_DELTA = 8,
};

typedef struct {
    unsigned type;
    int id;
} hipMemLocation;
typedef struct {
    hipMemLocation location;
    unsigned flags;
} hipMemAccessDesc;
typedef struct {
    unsigned type, requestedHandleType;
    hipMemLocation location;
    void *win32HandleMetaData;
    unsigned char allocFlags[4];
} hipMemAllocationProp;

typedef struct {
    void *unused[3];
    hsa_status_t (*hsa_ven_amd_loader_executable_iterate_loaded_code_objects)(
        hsa_executable_t, hsa_status_t (*)(hsa_executable_t, hsa_loaded_code_object_t, void *),
        void *);
    hsa_status_t (*hsa_ven_amd_loader_loaded_code_object_get_info)(hsa_loaded_code_object_t,
                                                                   unsigned, void *);
    void *unused_too;
    hsa_status_t (*hsa_ven_amd_loader_iterate_executables)(hsa_status_t (*)(hsa_executable_t,
                                                                            void *),
                                                           void *);
} hsa_ven_amd_loader_1_03_pfn_t;

const char *hipGetErrorName(hipError_t);
hipError_t hipRuntimeGetVersion(int *);
hipError_t hipGetDeviceCount(int *);
hipError_t hipSetDevice(int);
hipError_t hipDeviceGetName(char *, int, int);
hipError_t hipDeviceGetLimit(size_t *, unsigned);
hipError_t hipDeviceSetLimit(unsigned, size_t);
hipError_t hipDeviceSynchronize(void);

hipError_t hipMalloc(void **, size_t);
hipError_t hipMemsetD8(void *, unsigned char, size_t);
hipError_t hipMemcpy(void *, const void *, size_t, unsigned);
hipError_t hipMemAddressReserve(void **, size_t, size_t, void *, unsigned long long);
hipError_t hipMemAddressFree(void *, size_t);
hipError_t hipMemCreate(hipMemGenericAllocationHandle_t *, size_t, const hipMemAllocationProp *,
                        unsigned long long);
hipError_t hipMemMap(void *, size_t, size_t, hipMemGenericAllocationHandle_t, unsigned long long);
hipError_t hipMemSetAccess(void *, size_t, const hipMemAccessDesc *, size_t);

hipError_t hipModuleLoadData(hipModule_t *, const void *);
hipError_t hipModuleGetFunction(hipFunction_t *, hipModule_t, const char *);
hipError_t hipFuncGetAttribute(int *, unsigned, hipFunction_t);
hipError_t hipModuleLaunchKernel(hipFunction_t, unsigned, unsigned, unsigned, unsigned, unsigned,
                                 unsigned, unsigned, hipStream_t, void **, void **);
hipError_t hipModuleLaunchCooperativeKernel(hipFunction_t, unsigned, unsigned, unsigned, unsigned,
                                            unsigned, unsigned, unsigned, hipStream_t, void **);

hsa_status_t hsa_system_get_major_extension_table(uint16_t, uint16_t, size_t, void *);
hsa_status_t hsa_executable_get_symbol_by_name(hsa_executable_t, const char *, const hsa_agent_t *,
                                               hsa_executable_symbol_t *);
hsa_status_t hsa_memory_copy(void *, const void *, size_t);
