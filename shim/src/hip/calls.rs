//! The list of intercepted HIP calls, for runtimes 5 to 7. One that a runtime lacks is never
//! reached.

use std::ffi::{c_char, c_int, c_uint, c_void};
use std::ptr::null_mut;

use krec_device::hip::Rocm;
use krec_device::hip::abi::*;
use krec_device::streams::Stream;

use super::{Handle, LIBRARY, code, devices, launch, memory, registry};
use crate::hook::hooks;
use crate::streamed::{self, Values, graphs, held, start, streams, unhandled};

hooks! {
    vendor Rocm, library LIBRARY, missing hipErrorNotFound;

    typed {
        [hipGetProcAddress](
            name: *const c_char, out: Values, version: c_int, flags: u64, why: *mut c_uint
        ) => streamed::resolve{out};
        [hipGetDriverEntryPoint, hipGetDriverEntryPoint_spt](
            name: *const c_char, out: Values, flags: u64, why: *mut c_uint
        ) => streamed::resolve{out};

        [hipLaunchKernel, hipLaunchKernel_spt](
            stub: Handle, grid: dim3, block: dim3, parameters: Values, shared_bytes: usize,
            stream: Stream
        ) => launch::by_stub;
        [hipExtLaunchKernel](
            stub: Handle, grid: dim3, block: dim3, parameters: Values, shared_bytes: usize,
            stream: Stream, start: Handle, stop: Handle, flags: c_int
        ) => launch::by_stub{stub, grid, block, parameters, shared_bytes, stream};
        [hipLaunchCooperativeKernel, hipLaunchCooperativeKernel_spt](
            stub: Handle, grid: dim3, block: dim3, parameters: Values, shared_bytes: c_uint,
            stream: Stream
        ) => launch::cooperative_by_stub;
        [hipLaunchKernelExC](config: *const hipLaunchConfig_t, stub: Handle, parameters: Values)
            => launch::configured_by_stub;
        [hipDrvLaunchKernelEx](
            config: *const HIP_LAUNCH_CONFIG, function: Handle, parameters: Values, extra: Values
        ) => launch::configured;
        [hipConfigureCall](grid: dim3, block: dim3, shared_bytes: usize, stream: Stream)
            => launch::begin;
        [hipSetupArgument](value: *const c_void, size: usize, offset: usize)
            => launch::add_argument;
        [hipLaunchByPtr](stub: Handle) => launch::finish;
        [hipModuleLaunchKernel](
            function: Handle, grid_x: c_uint, grid_y: c_uint, grid_z: c_uint,
            block_x: c_uint, block_y: c_uint, block_z: c_uint, shared_bytes: c_uint,
            stream: Stream, parameters: Values, extra: Values
        ) => launch::in_blocks{
            function, [[grid_x, grid_y, grid_z], [block_x, block_y, block_z]], shared_bytes, stream,
            [parameters, extra]
        };
        [hipModuleLaunchCooperativeKernel](
            function: Handle, grid_x: c_uint, grid_y: c_uint, grid_z: c_uint,
            block_x: c_uint, block_y: c_uint, block_z: c_uint, shared_bytes: c_uint,
            stream: Stream, parameters: Values
        ) => launch::in_blocks{
            function, [[grid_x, grid_y, grid_z], [block_x, block_y, block_z]], shared_bytes, stream,
            [parameters, null_mut()]
        };
        [
            hipExtModuleLaunchKernel,
            _Z24hipExtModuleLaunchKernelP18ihipModuleSymbol_tjjjjjjmP12ihipStream_tPPvS4_P11ihipEvent_tS6_j
        ](
            function: Handle, grid_x: c_uint, grid_y: c_uint, grid_z: c_uint,
            block_x: c_uint, block_y: c_uint, block_z: c_uint, shared_bytes: usize,
            stream: Stream, parameters: Values, extra: Values, start: Handle, stop: Handle,
            flags: c_uint
        ) => launch::in_work_items{
            function, [[grid_x, grid_y, grid_z], [block_x, block_y, block_z]], shared_bytes, stream,
            [parameters, extra]
        };
        [
            hipHccModuleLaunchKernel,
            _Z24hipHccModuleLaunchKernelP18ihipModuleSymbol_tjjjjjjmP12ihipStream_tPPvS4_P11ihipEvent_tS6_
        ](
            function: Handle, grid_x: c_uint, grid_y: c_uint, grid_z: c_uint,
            block_x: c_uint, block_y: c_uint, block_z: c_uint, shared_bytes: usize,
            stream: Stream, parameters: Values, extra: Values, start: Handle, stop: Handle
        ) => launch::in_work_items{
            function, [[grid_x, grid_y, grid_z], [block_x, block_y, block_z]], shared_bytes, stream,
            [parameters, extra]
        };

        [hipModuleLoad](module: *mut Handle, path: *const c_char) => code::from_file;
        [hipModuleLoadData, hipModuleLoadFatBinary](module: *mut Handle, image: Handle)
            => code::from_memory;
        [hipModuleLoadDataEx](
            module: *mut Handle, image: Handle, count: c_uint, options: *const c_uint,
            values: Values
        ) => code::from_memory{module, image};
        [hipLibraryLoadData](
            library: *mut Handle, image: Handle, jit_options: Handle, jit_values: Values,
            jit_count: c_uint, options: Handle, values: Values, count: c_uint
        ) => code::from_memory{library, image};
        [hipLibraryLoadFromFile](
            library: *mut Handle, path: *const c_char, jit_options: Handle, jit_values: Values,
            jit_count: c_uint, options: Handle, values: Values, count: c_uint
        ) => code::from_file{library, path};
        [hipModuleUnload, hipLibraryUnload](owner: Handle) => code::unload;
        [hipModuleGetFunction, hipLibraryGetKernel](
            function: *mut Handle, owner: Handle, name: *const c_char
        ) => code::function_named;
        [hipGetFuncBySymbol](function: *mut Handle, stub: Handle) => code::function_of;
        [hipModuleGetGlobal](
            address: *mut u64, size: *mut usize, module: Handle, name: *const c_char
        ) => code::global_of_module{module, name};
        [hipGetSymbolAddress](address: *mut u64, symbol: Handle) => code::global_of_symbol;

        [hipMalloc](address: *mut u64, size: usize) => streamed::memory::allocate;
        [hipExtMallocWithFlags](address: *mut u64, size: usize, flags: c_uint)
            => streamed::memory::allocate_special{address, size};
        [hipMallocPitch](address: *mut u64, pitch: *mut usize, width: usize, height: usize)
            => memory::allocate_pitched{address, pitch, height};
        [hipMemAllocPitch](
            address: *mut u64, pitch: *mut usize, width: usize, height: usize, element: c_uint
        ) => memory::allocate_pitched{address, pitch, height};
        [hipMalloc3D](pitched: *mut hipPitchedPtr, extent: hipExtent) => memory::allocate_3d;
        [hipMallocManaged](address: *mut u64, size: usize, flags: c_uint)
            => streamed::memory::allocate_managed{address, size};
        [hipMallocHost, hipMemAllocHost](address: *mut u64, size: usize)
            => streamed::memory::allocate_pinned;
        [hipHostMalloc, hipHostAlloc, hipExtHostAlloc](
            address: *mut u64, size: usize, flags: c_uint
        ) => streamed::memory::allocate_pinned{address, size};
        [hipMallocAsync](address: *mut u64, size: usize, stream: Stream)
            => streamed::memory::allocate_in_stream;
        [hipMallocFromPoolAsync](address: *mut u64, size: usize, pool: Handle, stream: Stream)
            => streamed::memory::allocate_in_stream{address, size, stream};
        // The runtime frees any kind of memory by any of these.
        [hipFree, hipHostFree, hipFreeHost](address: u64) => streamed::memory::free;
        [hipFreeAsync](address: u64, stream: Stream) => streamed::memory::free{address};

        [hipMemGetAddressRange](base: *mut u64, size: *mut usize, address: u64)
            => memory::address_range;
        [hipMemPtrGetInfo](address: u64, size: *mut usize) => memory::size_of;
        [hipPointerGetAttributes](attributes: *mut c_void, address: u64) => memory::describe;
        [hipPointerGetAttribute](value: *mut c_void, attribute: c_uint, address: u64)
            => memory::get_attribute;
        [hipDrvPointerGetAttributes](
            count: c_uint, attributes: *const c_uint, values: Values, address: u64
        ) => memory::get_attributes;
        [hipMemRetainAllocationHandle](handle: *mut Handle, address: u64)
            => streamed::memory::retain_handle{address};
        [hipIpcGetMemHandle](handle: *mut c_void, address: u64)
            => streamed::memory::export{address};

        [hipStreamCreate](stream: *mut Stream) => streams::create;
        [hipStreamCreateWithFlags](stream: *mut Stream, flags: c_uint) => streams::create{stream};
        [hipStreamCreateWithPriority](stream: *mut Stream, flags: c_uint, priority: c_int)
            => streams::create{stream};
        [hipExtStreamCreateWithCUMask](stream: *mut Stream, words: c_uint, mask: *const u32)
            => streams::create{stream};
        [hipStreamDestroy](stream: Stream) => streams::destroy;
        [hipStreamBeginCapture, hipStreamBeginCapture_spt](stream: Stream, mode: c_uint)
            => graphs::begin_capture{stream};
        [hipStreamBeginCaptureToGraph](
            stream: Stream, graph: Handle, nodes: *const Handle, edges: *const c_void, count: usize,
            mode: c_uint
        ) => graphs::begin_capture{stream};
        [hipStreamEndCapture, hipStreamEndCapture_spt](stream: Stream, graph: *mut Handle)
            => graphs::end_capture{stream};

        [hipDeviceEnablePeerAccess](peer: c_int, flags: c_uint)
            => devices::enable_peer_access{peer};
    }

    opaque {
        // HIP starts at whichever call comes first, which is usually one of these.
        [hipInit, hipGetDeviceCount] => start;
        [hipSetDevice] => devices::select;
        [hipDeviceReset] => devices::reset;

        // Work that changes device memory waits for a capture to end.
        [
            hipDrvMemcpy2DUnaligned, hipDrvMemcpy3D, hipDrvMemcpy3DAsync, hipMemcpy, hipMemcpy2D,
            hipMemcpy2DArrayToArray, hipMemcpy2DAsync, hipMemcpy2DAsync_spt, hipMemcpy2DFromArray,
            hipMemcpy2DFromArrayAsync, hipMemcpy2DFromArrayAsync_spt, hipMemcpy2DFromArray_spt,
            hipMemcpy2DToArray, hipMemcpy2DToArrayAsync, hipMemcpy2DToArrayAsync_spt,
            hipMemcpy2DToArray_spt, hipMemcpy2D_spt, hipMemcpy3D, hipMemcpy3DAsync,
            hipMemcpy3DAsync_spt, hipMemcpy3DBatchAsync, hipMemcpy3DPeer, hipMemcpy3DPeerAsync,
            hipMemcpy3D_spt, hipMemcpyAsync, hipMemcpyAsync_spt, hipMemcpyAtoA, hipMemcpyAtoD,
            hipMemcpyAtoH, hipMemcpyAtoHAsync, hipMemcpyBatchAsync, hipMemcpyDtoA, hipMemcpyDtoD,
            hipMemcpyDtoDAsync, hipMemcpyDtoH, hipMemcpyDtoHAsync, hipMemcpyFromArray,
            hipMemcpyFromArray_spt, hipMemcpyFromSymbol, hipMemcpyFromSymbolAsync,
            hipMemcpyFromSymbolAsync_spt, hipMemcpyFromSymbol_spt, hipMemcpyHtoA,
            hipMemcpyHtoAAsync, hipMemcpyHtoD, hipMemcpyHtoDAsync, hipMemcpyParam2D,
            hipMemcpyParam2DAsync, hipMemcpyPeer, hipMemcpyPeerAsync, hipMemcpyToArray,
            hipMemcpyToSymbol, hipMemcpyToSymbolAsync, hipMemcpyToSymbolAsync_spt,
            hipMemcpyToSymbol_spt, hipMemcpyWithStream, hipMemcpy_spt
        ] => held;
        [
            hipMemset, hipMemset2D, hipMemset2DAsync, hipMemset2DAsync_spt, hipMemset2D_spt,
            hipMemset3D, hipMemset3DAsync, hipMemset3DAsync_spt, hipMemset3D_spt, hipMemsetAsync,
            hipMemsetAsync_spt, hipMemsetD16, hipMemsetD16Async, hipMemsetD2D16,
            hipMemsetD2D16Async, hipMemsetD2D32, hipMemsetD2D32Async, hipMemsetD2D8,
            hipMemsetD2D8Async, hipMemsetD32, hipMemsetD32Async, hipMemsetD8, hipMemsetD8Async,
            hipMemset_spt
        ] => held;
        [
            hipHostUnregister, hipIpcCloseMemHandle, hipMemUnmap, hipStreamBatchMemOp,
            hipStreamWriteValue32, hipStreamWriteValue64
        ] => held;

        // What krec does not follow. docs/hip.md has the same list.
        [hipGraphLaunch, hipGraphLaunch_spt] => unhandled::graph_launch;
        [
            hipExtLaunchMultiKernelMultiDevice, hipLaunchCooperativeKernelMultiDevice,
            hipModuleLaunchCooperativeKernelMultiDevice
        ] => unhandled::old_launch;
        [
            hipDrvGraphAddMemFreeNode, hipExternalMemoryGetMappedBuffer, hipGraphAddMemAllocNode,
            hipGraphAddMemFreeNode, hipGraphicsResourceGetMappedPointer, hipHostRegister,
            hipIpcOpenMemHandle, hipMemMap, hipMemPoolImportPointer
        ] => unhandled::memory;
        [
            hipArray3DCreate, hipArrayCreate, hipBindTexture, hipBindTexture2D,
            hipBindTextureToArray, hipBindTextureToMipmappedArray, hipCreateSurfaceObject,
            hipCreateTextureObject, hipMalloc3DArray, hipMallocArray, hipMallocMipmappedArray,
            hipMemMapArrayAsync, hipMipmappedArrayCreate, hipModuleGetTexRef, hipTexObjectCreate,
            hipExternalMemoryGetMappedMipmappedArray,
            _Z22hipCreateSurfaceObjectPP13__hip_surfacePK15hipResourceDesc
        ] => unhandled::texture;
    }

    watched {
        [__hipRegisterFatBinary](wrapper: Handle) -> Handle => registry::add_binary{wrapper};
        [__hipRegisterFunction](
            binary: Handle, stub: Handle, function: *const c_char, name: *const c_char,
            threads: c_uint,
            thread: Handle, block: Handle, block_size: Handle, grid_size: Handle, wave_size: Handle
        ) -> () => registry::add_symbol{binary, stub, name, 0};
        [__hipRegisterVar](
            binary: Handle, host: Handle, host_name: *const c_char, name: *const c_char,
            external: c_int,
            size: usize, constant: c_int, global: c_int
        ) -> () => registry::add_symbol{binary, host, name, size};
        [__hipUnregisterFatBinary](binary: Handle) -> () => registry::remove_binary{binary};
    }
}
