//! The driver's status codes, and what each means to the neutral core.

use std::ffi::c_int;

use super::sys::CUresult::{self, *};
use crate::ErrorKind;

/// A `CUresult`, as an integer because a newer driver returns values that the enum lacks.
pub type Status = c_int;

/// The call worked.
pub const SUCCESS: Status = CUDA_SUCCESS as Status;

/// An argument is out of range.
pub const INVALID_VALUE: Status = CUDA_ERROR_INVALID_VALUE as Status;

/// The driver lacks the call.
pub const NOT_SUPPORTED: Status = CUDA_ERROR_NOT_SUPPORTED as Status;

/// The errors that a kernel causes, after which the process can make no further call.
const FAULTS: &[CUresult] = &[
    CUDA_ERROR_ILLEGAL_ADDRESS,
    CUDA_ERROR_LAUNCH_TIMEOUT,
    CUDA_ERROR_ASSERT,
    CUDA_ERROR_HARDWARE_STACK_ERROR,
    CUDA_ERROR_ILLEGAL_INSTRUCTION,
    CUDA_ERROR_MISALIGNED_ADDRESS,
    CUDA_ERROR_INVALID_ADDRESS_SPACE,
    CUDA_ERROR_INVALID_PC,
    CUDA_ERROR_LAUNCH_FAILED,
    CUDA_ERROR_TENSOR_MEMORY_LEAK,
    CUDA_ERROR_CONTAINED,
];

const REFUSALS: &[CUresult] = &[
    CUDA_ERROR_INVALID_VALUE,
    CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES,
    CUDA_ERROR_COOPERATIVE_LAUNCH_TOO_LARGE,
    CUDA_ERROR_INVALID_CLUSTER_SIZE,
];

pub(super) fn kind(status: Status) -> ErrorKind {
    let kinds: [(&[CUresult], ErrorKind); 8] = [
        (&[CUDA_ERROR_DEINITIALIZED], ErrorKind::ShutDown),
        (FAULTS, ErrorKind::Fault),
        (REFUSALS, ErrorKind::Refused),
        (&[CUDA_ERROR_OUT_OF_MEMORY], ErrorKind::OutOfMemory),
        (&[CUDA_ERROR_NOT_SUPPORTED], ErrorKind::Unavailable),
        (&[CUDA_ERROR_NOT_FOUND], ErrorKind::NotFound),
        (&[CUDA_ERROR_NO_BINARY_FOR_GPU], ErrorKind::WrongArchitecture),
        (&[CUDA_ERROR_INVALID_IMAGE, CUDA_ERROR_INVALID_PTX], ErrorKind::BadImage),
    ];
    let has = |codes: &[CUresult]| codes.iter().any(|&code| code as Status == status);
    kinds.into_iter().find(|(codes, _)| has(codes)).map_or(ErrorKind::Other, |(_, kind)| kind)
}
