//! A result code with the reason for it.

use std::fmt::Display;
use std::io::{self, Write};

/// The values of `ze_result_t` that this driver returns.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u32)]
pub enum Status {
    Success = 0,
    NotReady = 1,
    DeviceLost = 0x7000_0001,
    OutOfHostMemory = 0x7000_0002,
    OutOfDeviceMemory = 0x7000_0003,
    ModuleBuildFailure = 0x7000_0004,
    ModuleLinkFailure = 0x7000_0005,
    DependencyUnavailable = 0x7002_0000,
    Uninitialized = 0x7800_0001,
    UnsupportedVersion = 0x7800_0002,
    UnsupportedFeature = 0x7800_0003,
    InvalidArgument = 0x7800_0004,
    InvalidNullHandle = 0x7800_0005,
    HandleObjectInUse = 0x7800_0006,
    InvalidNullPointer = 0x7800_0007,
    InvalidSize = 0x7800_0008,
    UnsupportedSize = 0x7800_0009,
    UnsupportedAlignment = 0x7800_000a,
    InvalidSynchronizationObject = 0x7800_000b,
    InvalidEnumeration = 0x7800_000c,
    InvalidNativeBinary = 0x7800_000f,
    InvalidGlobalName = 0x7800_0010,
    InvalidKernelName = 0x7800_0011,
    InvalidGroupSizeDimension = 0x7800_0013,
    InvalidKernelArgumentIndex = 0x7800_0015,
    InvalidKernelArgumentSize = 0x7800_0016,
    InvalidModuleUnlinked = 0x7800_0018,
    InvalidCommandListType = 0x7800_0019,
    OverlappingRegions = 0x7800_001a,
    AddressNotFound = 0x7800_0021,
    QueryTrue = 0x7800_0022,
    QueryFalse = 0x7800_0023,
    GraphCaptureUnsupported = 0x7800_0025,
    CommandListNotCapturing = 0x7800_0028,
    Unknown = 0x7fff_fffe,
}

/// Why a call did not succeed.
#[derive(Clone, Debug)]
pub struct Error {
    pub status: Status,
    pub reason: String,
    /// Whether a real driver might have let it pass, so that the reason is always logged.
    pub complaint: bool,
}

pub type Result<T = ()> = std::result::Result<T, Error>;

/// An [`Error`] that a correct program may meet.
macro_rules! refusal {
    ($status:ident, $($reason:tt)+) => {
        $crate::error::Error {
            status: $crate::error::Status::$status,
            reason: format!($($reason)+),
            complaint: false,
        }
    };
}

/// An [`Error`] for a violated precondition, or for something that the simulator lacks.
macro_rules! complaint {
    ($($error:tt)+) => {
        $crate::error::Error { complaint: true, ..$crate::error::refusal!($($error)+) }
    };
}

/// Returns a [`refusal`] unless a condition holds.
macro_rules! accept {
    ($condition:expr, $($error:tt)+) => {
        if !$condition {
            return Err($crate::error::refusal!($($error)+));
        }
    };
}

/// Returns a [`complaint`] unless a precondition holds.
macro_rules! require {
    ($condition:expr, $($error:tt)+) => {
        if !$condition {
            return Err($crate::error::complaint!($($error)+));
        }
    };
}
pub(crate) use {accept, complaint, refusal, require};

/// Writes one line to stderr.
pub fn log(message: impl Display) {
    let line = format!("level-zero simulator: {message}").trim_end().replace('\n', " | ") + "\n";
    // A closed stderr is no reason to fail a call.
    let _ = io::stderr().write_all(line.as_bytes());
}
