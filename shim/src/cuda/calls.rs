//! The list of intercepted CUDA calls. Each version of a call is an export of its own.

use std::ffi::{c_char, c_int, c_uint, c_void};
use std::ptr::null_mut;

use krec_device::cuda::Driver;
use krec_device::cuda::attributes::LaunchConfig;
use krec_device::cuda::sys::*;
use krec_device::streams::Stream;

use super::{LIBRARY, code, contexts, copies, launch, memory, pointers, resolver};
use crate::hook::{Status, hooks};
use crate::streamed::{self, Values, graphs, held, start, streams, unhandled};

hooks! {
    vendor Driver, library LIBRARY, missing CUresult::CUDA_ERROR_NOT_FOUND as Status;

    typed {
        [cuGetProcAddress](name: *const c_char, out: Values, version: c_int, flags: u64)
            => resolver::resolve{name, out};
        [cuGetProcAddress_v2](
            name: *const c_char, out: Values, version: c_int, flags: u64, why: *mut c_uint
        ) => resolver::resolve{name, out};

        [cuLaunchKernel, cuLaunchKernel_ptsz](
            function: CUfunction, grid_x: c_uint, grid_y: c_uint, grid_z: c_uint,
            block_x: c_uint, block_y: c_uint, block_z: c_uint, shared_bytes: c_uint,
            stream: Stream, parameters: Values, extra: Values
        ) => launch::plain{
            function, [[grid_x, grid_y, grid_z], [block_x, block_y, block_z]], shared_bytes, stream,
            [parameters, extra]
        };
        [cuLaunchCooperativeKernel, cuLaunchCooperativeKernel_ptsz](
            function: CUfunction, grid_x: c_uint, grid_y: c_uint, grid_z: c_uint,
            block_x: c_uint, block_y: c_uint, block_z: c_uint, shared_bytes: c_uint,
            stream: Stream, parameters: Values
        ) => launch::plain{
            function, [[grid_x, grid_y, grid_z], [block_x, block_y, block_z]], shared_bytes, stream,
            [parameters, null_mut()]
        };
        [cuLaunchKernelEx, cuLaunchKernelEx_ptsz](
            config: *const LaunchConfig, function: CUfunction, parameters: Values, extra: Values
        ) => launch::configured;

        [cuModuleLoad](module: *mut CUmodule, path: *const c_char) => code::module_from_file;
        [cuModuleLoadData, cuModuleLoadFatBinary](module: *mut CUmodule, image: *const c_void)
            => code::module_from_memory;
        [cuModuleLoadDataEx](
            module: *mut CUmodule, image: *const c_void,
            count: c_uint, options: *const c_uint, values: Values
        ) => code::module_with_options;
        [cuLibraryLoadData](
            library: *mut CUlibrary, image: *const c_void,
            jit_options: *const c_uint, jit_values: Values, jit_count: c_uint,
            options: *const c_uint, values: Values, count: c_uint
        ) => code::library_from_memory;
        [cuLibraryLoadFromFile](
            library: *mut CUlibrary, path: *const c_char,
            jit_options: *const c_uint, jit_values: Values, jit_count: c_uint,
            options: *const c_uint, values: Values, count: c_uint
        ) => code::library_from_file{library, path, jit_options, jit_values, jit_count};
        [cuModuleUnload, cuLibraryUnload](owner: *mut c_void) => streamed::code::unload;
        [cuLibraryGetModule](module: *mut CUmodule, library: CUlibrary) => code::module_of_library;
        [cuModuleGetFunction](function: *mut CUfunction, module: CUmodule, name: *const c_char)
            => code::function_of_module;
        [cuLibraryGetKernel](kernel: *mut CUkernel, library: CUlibrary, name: *const c_char)
            => code::kernel_of_library;
        [cuModuleGetGlobal_v2, cuLibraryGetGlobal](
            address: *mut CUdeviceptr, size: *mut usize, owner: *mut c_void, name: *const c_char
        ) => code::global{owner, name};
        [cuKernelGetFunction](function: *mut CUfunction, kernel: CUkernel)
            => code::function_of_kernel;

        [cuMemAlloc_v2](address: *mut CUdeviceptr, size: usize) => streamed::memory::allocate;
        [cuMemAllocPitch_v2](
            address: *mut CUdeviceptr, pitch: *mut usize, width: usize, height: usize,
            element: c_uint
        ) => memory::allocate_pitched;
        [cuMemAllocManaged](address: *mut CUdeviceptr, size: usize, flags: c_uint)
            => streamed::memory::allocate_managed{address, size};
        [cuMemAllocHost_v2](address: *mut CUdeviceptr, size: usize)
            => streamed::memory::allocate_pinned;
        [cuMemHostAlloc](address: *mut CUdeviceptr, size: usize, flags: c_uint)
            => streamed::memory::allocate_pinned{address, size};
        [cuMemAllocAsync, cuMemAllocAsync_ptsz](
            address: *mut CUdeviceptr, size: usize, stream: Stream
        ) => streamed::memory::allocate_in_stream;
        [cuMemAllocFromPoolAsync, cuMemAllocFromPoolAsync_ptsz](
            address: *mut CUdeviceptr, size: usize, pool: CUmemoryPool, stream: Stream
        ) => streamed::memory::allocate_in_stream{address, size, stream};
        [cuMemFree_v2](address: CUdeviceptr) => streamed::memory::free;
        [cuMemFreeHost](address: CUdeviceptr) => streamed::memory::free_pinned;
        [cuMemFreeAsync, cuMemFreeAsync_ptsz](address: CUdeviceptr, stream: Stream)
            => streamed::memory::free{address};

        [cuMemcpy, cuMemcpy_ptds, cuMemcpyDtoD_v2, cuMemcpyDtoD_v2_ptds](
            to: CUdeviceptr, from: CUdeviceptr, size: usize
        ) => copies::linear{to, from, size, Stream::NULL};
        [cuMemcpyAsync, cuMemcpyAsync_ptsz, cuMemcpyDtoDAsync_v2, cuMemcpyDtoDAsync_v2_ptsz](
            to: CUdeviceptr, from: CUdeviceptr, size: usize, stream: Stream
        ) => copies::linear;

        [cuMemRetainAllocationHandle](handle: *mut u64, address: CUdeviceptr)
            => streamed::memory::retain_handle{address};
        [cuMemGetAddressRange_v2](base: *mut CUdeviceptr, size: *mut usize, address: CUdeviceptr)
            => pointers::address_range;
        [cuPointerGetAttribute](value: *mut c_void, attribute: c_uint, address: CUdeviceptr)
            => pointers::get_attribute;
        [cuPointerGetAttributes](
            count: c_uint, attributes: *const c_uint, values: Values, address: CUdeviceptr
        ) => pointers::get_attributes;
        [cuPointerSetAttribute](value: *const c_void, attribute: c_uint, address: CUdeviceptr)
            => pointers::set_attribute;
        [cuIpcGetMemHandle](handle: *mut c_void, address: CUdeviceptr)
            => streamed::memory::export{address};

        [cuStreamCreate](stream: *mut Stream, flags: c_uint) => streams::create{stream};
        [cuStreamCreateWithPriority](stream: *mut Stream, flags: c_uint, priority: c_int)
            => streams::create{stream};
        [cuStreamDestroy, cuStreamDestroy_v2](stream: Stream) => streams::destroy;
        [cuStreamBeginCapture, cuStreamBeginCapture_ptsz](stream: Stream) => graphs::begin_capture;
        [cuStreamBeginCapture_v2, cuStreamBeginCapture_v2_ptsz](stream: Stream, mode: c_uint)
            => graphs::begin_capture{stream};
        [cuStreamBeginCaptureToGraph, cuStreamBeginCaptureToGraph_ptsz](
            stream: Stream, graph: CUgraph, nodes: *const CUgraphNode, edges: *const c_void,
            count: usize, mode: c_uint
        ) => graphs::begin_capture{stream};
        [cuStreamEndCapture, cuStreamEndCapture_ptsz](stream: Stream, graph: *mut CUgraph)
            => graphs::end_capture{stream};

        [cuCtxEnablePeerAccess](peer: CUcontext, flags: c_uint)
            => contexts::enable_peer_access{peer};
        [cuCtxDestroy, cuCtxDestroy_v2](context: CUcontext) => contexts::destroy;
        [cuDevicePrimaryCtxReset, cuDevicePrimaryCtxReset_v2](device: CUdevice)
            => contexts::reset_primary;
        [cuDevicePrimaryCtxRelease, cuDevicePrimaryCtxRelease_v2](device: CUdevice)
            => contexts::release_primary;
    }

    opaque {
        [cuInit] => start;

        // Work that changes device memory waits for a capture to end.
        [
            cuMemcpy2D, cuMemcpy2DAsync, cuMemcpy2DAsync_v2, cuMemcpy2DAsync_v2_ptsz,
            cuMemcpy2DUnaligned, cuMemcpy2DUnaligned_v2, cuMemcpy2DUnaligned_v2_ptds, cuMemcpy2D_v2,
            cuMemcpy2D_v2_ptds, cuMemcpy3D, cuMemcpy3DAsync, cuMemcpy3DAsync_v2,
            cuMemcpy3DAsync_v2_ptsz, cuMemcpy3DBatchAsync, cuMemcpy3DBatchAsync_ptsz,
            cuMemcpy3DBatchAsync_v2, cuMemcpy3DBatchAsync_v2_ptsz, cuMemcpy3DPeer,
            cuMemcpy3DPeerAsync, cuMemcpy3DPeerAsync_ptsz, cuMemcpy3DPeer_ptds,
            cuMemcpy3DWithAttributesAsync, cuMemcpy3DWithAttributesAsync_ptsz, cuMemcpy3D_v2,
            cuMemcpy3D_v2_ptds, cuMemcpyAtoA, cuMemcpyAtoA_v2, cuMemcpyAtoA_v2_ptds, cuMemcpyAtoD,
            cuMemcpyAtoD_v2, cuMemcpyAtoD_v2_ptds, cuMemcpyAtoH, cuMemcpyAtoHAsync,
            cuMemcpyAtoHAsync_v2, cuMemcpyAtoHAsync_v2_ptsz, cuMemcpyAtoH_v2, cuMemcpyAtoH_v2_ptds,
            cuMemcpyBatchAsync, cuMemcpyBatchAsync_ptsz, cuMemcpyBatchAsync_v2,
            cuMemcpyBatchAsync_v2_ptsz, cuMemcpyDtoA, cuMemcpyDtoA_v2, cuMemcpyDtoA_v2_ptds,
            cuMemcpyDtoD, cuMemcpyDtoDAsync, cuMemcpyDtoH, cuMemcpyDtoHAsync, cuMemcpyDtoHAsync_v2,
            cuMemcpyDtoHAsync_v2_ptsz, cuMemcpyDtoH_v2, cuMemcpyDtoH_v2_ptds, cuMemcpyHtoA,
            cuMemcpyHtoAAsync, cuMemcpyHtoAAsync_v2, cuMemcpyHtoAAsync_v2_ptsz, cuMemcpyHtoA_v2,
            cuMemcpyHtoA_v2_ptds, cuMemcpyHtoD, cuMemcpyHtoDAsync, cuMemcpyHtoDAsync_v2,
            cuMemcpyHtoDAsync_v2_ptsz, cuMemcpyHtoD_v2, cuMemcpyHtoD_v2_ptds, cuMemcpyPeer,
            cuMemcpyPeerAsync, cuMemcpyPeerAsync_ptsz, cuMemcpyPeer_ptds,
            cuMemcpyWithAttributesAsync, cuMemcpyWithAttributesAsync_ptsz
        ] => held;
        [
            cuMemsetD16, cuMemsetD16Async, cuMemsetD16Async_ptsz, cuMemsetD16_v2,
            cuMemsetD16_v2_ptds, cuMemsetD2D16, cuMemsetD2D16Async, cuMemsetD2D16Async_ptsz,
            cuMemsetD2D16_v2, cuMemsetD2D16_v2_ptds, cuMemsetD2D32, cuMemsetD2D32Async,
            cuMemsetD2D32Async_ptsz, cuMemsetD2D32_v2, cuMemsetD2D32_v2_ptds, cuMemsetD2D8,
            cuMemsetD2D8Async, cuMemsetD2D8Async_ptsz, cuMemsetD2D8_v2, cuMemsetD2D8_v2_ptds,
            cuMemsetD32, cuMemsetD32Async, cuMemsetD32Async_ptsz, cuMemsetD32_v2,
            cuMemsetD32_v2_ptds, cuMemsetD8, cuMemsetD8Async, cuMemsetD8Async_ptsz, cuMemsetD8_v2,
            cuMemsetD8_v2_ptds
        ] => held;
        [
            cuIpcCloseMemHandle, cuMemBatchDecompressAsync, cuMemBatchDecompressAsync_ptsz,
            cuMemDiscardAndPrefetchBatchAsync, cuMemDiscardAndPrefetchBatchAsync_ptsz,
            cuMemDiscardBatchAsync, cuMemDiscardBatchAsync_ptsz, cuMemHostUnregister, cuMemUnmap,
            cuStreamBatchMemOp, cuStreamBatchMemOp_ptsz, cuStreamBatchMemOp_v2,
            cuStreamBatchMemOp_v2_ptsz, cuStreamWriteValue32, cuStreamWriteValue32_ptsz,
            cuStreamWriteValue32_v2, cuStreamWriteValue32_v2_ptsz, cuStreamWriteValue64,
            cuStreamWriteValue64_ptsz, cuStreamWriteValue64_v2, cuStreamWriteValue64_v2_ptsz
        ] => held;

        // What krec does not follow. docs/cuda.md has the same list.
        [cuGraphLaunch, cuGraphLaunch_ptsz] => unhandled::graph_launch;
        [
            cuLaunch, cuLaunchCooperativeKernelMultiDevice, cuLaunchGrid, cuLaunchGridAsync
        ] => unhandled::old_launch;
        [cuMemAlloc, cuMemAllocHost, cuMemAllocPitch, cuMemFree] => unhandled::memory;
        [
            cuExternalMemoryGetMappedBuffer, cuGLMapBufferObject, cuGLMapBufferObjectAsync,
            cuGLMapBufferObjectAsync_v2, cuGLMapBufferObjectAsync_v2_ptsz, cuGLMapBufferObject_v2,
            cuGLMapBufferObject_v2_ptds, cuGraphAddMemAllocNode, cuGraphAddMemFreeNode,
            cuGraphicsResourceGetMappedPointer, cuGraphicsResourceGetMappedPointer_v2,
            cuIpcOpenMemHandle, cuIpcOpenMemHandle_v2, cuMemHostRegister, cuMemHostRegister_v2,
            cuMemMap, cuMemPoolImportPointer, cuMulticastBindAddr, cuMulticastBindAddr_v2,
            cuMulticastBindMem, cuMulticastBindMem_v2
        ] => unhandled::memory;
        [
            cuArray3DCreate, cuArray3DCreate_v2, cuArrayCreate, cuArrayCreate_v2,
            cuExternalMemoryGetMappedMipmappedArray, cuMemMapArrayAsync, cuMemMapArrayAsync_ptsz,
            cuMipmappedArrayCreate, cuModuleGetSurfRef, cuModuleGetTexRef, cuSurfObjectCreate,
            cuTexObjectCreate
        ] => unhandled::texture;
        [
            cuTensorMapEncodeIm2col, cuTensorMapEncodeIm2colWide, cuTensorMapEncodeTiled
        ] => unhandled::tensor_map;
        [cuCtxDetach, cuGreenCtxCreate] => unhandled::context;
    }

    watched {}
}
