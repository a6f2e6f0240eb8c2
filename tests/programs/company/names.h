// Each vendor's library, and the calls by which its gpu.c allocates and launches.
#pragma once

#if defined(FOR_cuda)
#define DRIVER "libcuda.so.1"
#define ALLOCATE cuMemAlloc_v2
#define LAUNCH cuLaunchKernel
#elif defined(FOR_hip)
#define DRIVER "libamdhip64.so.5"
#define ALLOCATE hipMalloc
#define LAUNCH hipModuleLaunchKernel
#else
#define DRIVER "libze_loader.so.1"
#define ALLOCATE zeMemAllocDevice
#define LAUNCH zeCommandListAppendLaunchKernel
#endif

#define AS_TEXT(name) #name
#define QUOTED(name) AS_TEXT(name)
