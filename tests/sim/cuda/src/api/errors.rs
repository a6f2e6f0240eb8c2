//! The names and descriptions of error codes.

use std::collections::BTreeMap;
use std::ffi::{CString, c_char};
use std::ptr;
use std::sync::LazyLock;

use super::prelude::*;

/// Each code's name and description.
static TEXTS: LazyLock<BTreeMap<u32, [CString; 2]>> = LazyLock::new(|| {
    let texts = |code| {
        let name = format!("{code:?}");
        let words = name.strip_prefix("CUDA_ERROR_").unwrap_or("no error");
        let description = words.to_lowercase().replace('_', " ");
        [name, description].map(|text| CString::new(text).expect("a name holds no NUL"))
    };
    CODES.iter().map(|&code| (code as u32, texts(code))).collect()
});

fn text(code: u32, which: usize, out: Out<*const c_char>) -> Status {
    guarded(|| {
        let texts = TEXTS.get(&code);
        out.set(texts.map_or(ptr::null(), |texts| texts[which].as_ptr()))?;
        require!(texts.is_some(), CUDA_ERROR_INVALID_VALUE, "{code} is no error code");
        Ok(())
    })
}

pub extern "C" fn cuGetErrorName(code: u32, out: Out<*const c_char>) -> Status {
    text(code, 0, out)
}

pub extern "C" fn cuGetErrorString(code: u32, out: Out<*const c_char>) -> Status {
    text(code, 1, out)
}

const CODES: &[Status] = &[
    Status::CUDA_SUCCESS,
    Status::CUDA_ERROR_INVALID_VALUE,
    Status::CUDA_ERROR_OUT_OF_MEMORY,
    Status::CUDA_ERROR_NOT_INITIALIZED,
    Status::CUDA_ERROR_DEINITIALIZED,
    Status::CUDA_ERROR_PROFILER_DISABLED,
    Status::CUDA_ERROR_PROFILER_NOT_INITIALIZED,
    Status::CUDA_ERROR_PROFILER_ALREADY_STARTED,
    Status::CUDA_ERROR_PROFILER_ALREADY_STOPPED,
    Status::CUDA_ERROR_STUB_LIBRARY,
    Status::CUDA_ERROR_CALL_REQUIRES_NEWER_DRIVER,
    Status::CUDA_ERROR_DEVICE_UNAVAILABLE,
    Status::CUDA_ERROR_NO_DEVICE,
    Status::CUDA_ERROR_INVALID_DEVICE,
    Status::CUDA_ERROR_DEVICE_NOT_LICENSED,
    Status::CUDA_ERROR_INVALID_IMAGE,
    Status::CUDA_ERROR_INVALID_CONTEXT,
    Status::CUDA_ERROR_CONTEXT_ALREADY_CURRENT,
    Status::CUDA_ERROR_MAP_FAILED,
    Status::CUDA_ERROR_UNMAP_FAILED,
    Status::CUDA_ERROR_ARRAY_IS_MAPPED,
    Status::CUDA_ERROR_ALREADY_MAPPED,
    Status::CUDA_ERROR_NO_BINARY_FOR_GPU,
    Status::CUDA_ERROR_ALREADY_ACQUIRED,
    Status::CUDA_ERROR_NOT_MAPPED,
    Status::CUDA_ERROR_NOT_MAPPED_AS_ARRAY,
    Status::CUDA_ERROR_NOT_MAPPED_AS_POINTER,
    Status::CUDA_ERROR_ECC_UNCORRECTABLE,
    Status::CUDA_ERROR_UNSUPPORTED_LIMIT,
    Status::CUDA_ERROR_CONTEXT_ALREADY_IN_USE,
    Status::CUDA_ERROR_PEER_ACCESS_UNSUPPORTED,
    Status::CUDA_ERROR_INVALID_PTX,
    Status::CUDA_ERROR_INVALID_GRAPHICS_CONTEXT,
    Status::CUDA_ERROR_NVLINK_UNCORRECTABLE,
    Status::CUDA_ERROR_JIT_COMPILER_NOT_FOUND,
    Status::CUDA_ERROR_UNSUPPORTED_PTX_VERSION,
    Status::CUDA_ERROR_JIT_COMPILATION_DISABLED,
    Status::CUDA_ERROR_UNSUPPORTED_EXEC_AFFINITY,
    Status::CUDA_ERROR_UNSUPPORTED_DEVSIDE_SYNC,
    Status::CUDA_ERROR_CONTAINED,
    Status::CUDA_ERROR_INVALID_SOURCE,
    Status::CUDA_ERROR_FILE_NOT_FOUND,
    Status::CUDA_ERROR_SHARED_OBJECT_SYMBOL_NOT_FOUND,
    Status::CUDA_ERROR_SHARED_OBJECT_INIT_FAILED,
    Status::CUDA_ERROR_OPERATING_SYSTEM,
    Status::CUDA_ERROR_INVALID_HANDLE,
    Status::CUDA_ERROR_ILLEGAL_STATE,
    Status::CUDA_ERROR_LOSSY_QUERY,
    Status::CUDA_ERROR_NOT_FOUND,
    Status::CUDA_ERROR_NOT_READY,
    Status::CUDA_ERROR_ILLEGAL_ADDRESS,
    Status::CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES,
    Status::CUDA_ERROR_LAUNCH_TIMEOUT,
    Status::CUDA_ERROR_LAUNCH_INCOMPATIBLE_TEXTURING,
    Status::CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED,
    Status::CUDA_ERROR_PEER_ACCESS_NOT_ENABLED,
    Status::CUDA_ERROR_PRIMARY_CONTEXT_ACTIVE,
    Status::CUDA_ERROR_CONTEXT_IS_DESTROYED,
    Status::CUDA_ERROR_ASSERT,
    Status::CUDA_ERROR_TOO_MANY_PEERS,
    Status::CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED,
    Status::CUDA_ERROR_HOST_MEMORY_NOT_REGISTERED,
    Status::CUDA_ERROR_HARDWARE_STACK_ERROR,
    Status::CUDA_ERROR_ILLEGAL_INSTRUCTION,
    Status::CUDA_ERROR_MISALIGNED_ADDRESS,
    Status::CUDA_ERROR_INVALID_ADDRESS_SPACE,
    Status::CUDA_ERROR_INVALID_PC,
    Status::CUDA_ERROR_LAUNCH_FAILED,
    Status::CUDA_ERROR_COOPERATIVE_LAUNCH_TOO_LARGE,
    Status::CUDA_ERROR_TENSOR_MEMORY_LEAK,
    Status::CUDA_ERROR_NOT_PERMITTED,
    Status::CUDA_ERROR_NOT_SUPPORTED,
    Status::CUDA_ERROR_SYSTEM_NOT_READY,
    Status::CUDA_ERROR_SYSTEM_DRIVER_MISMATCH,
    Status::CUDA_ERROR_COMPAT_NOT_SUPPORTED_ON_DEVICE,
    Status::CUDA_ERROR_MPS_CONNECTION_FAILED,
    Status::CUDA_ERROR_MPS_RPC_FAILURE,
    Status::CUDA_ERROR_MPS_SERVER_NOT_READY,
    Status::CUDA_ERROR_MPS_MAX_CLIENTS_REACHED,
    Status::CUDA_ERROR_MPS_MAX_CONNECTIONS_REACHED,
    Status::CUDA_ERROR_MPS_CLIENT_TERMINATED,
    Status::CUDA_ERROR_CDP_NOT_SUPPORTED,
    Status::CUDA_ERROR_CDP_VERSION_MISMATCH,
    Status::CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED,
    Status::CUDA_ERROR_STREAM_CAPTURE_INVALIDATED,
    Status::CUDA_ERROR_STREAM_CAPTURE_MERGE,
    Status::CUDA_ERROR_STREAM_CAPTURE_UNMATCHED,
    Status::CUDA_ERROR_STREAM_CAPTURE_UNJOINED,
    Status::CUDA_ERROR_STREAM_CAPTURE_ISOLATION,
    Status::CUDA_ERROR_STREAM_CAPTURE_IMPLICIT,
    Status::CUDA_ERROR_CAPTURED_EVENT,
    Status::CUDA_ERROR_STREAM_CAPTURE_WRONG_THREAD,
    Status::CUDA_ERROR_TIMEOUT,
    Status::CUDA_ERROR_GRAPH_EXEC_UPDATE_FAILURE,
    Status::CUDA_ERROR_EXTERNAL_DEVICE,
    Status::CUDA_ERROR_INVALID_CLUSTER_SIZE,
    Status::CUDA_ERROR_FUNCTION_NOT_LOADED,
    Status::CUDA_ERROR_INVALID_RESOURCE_TYPE,
    Status::CUDA_ERROR_INVALID_RESOURCE_CONFIGURATION,
    Status::CUDA_ERROR_KEY_ROTATION,
    Status::CUDA_ERROR_UNKNOWN,
];
