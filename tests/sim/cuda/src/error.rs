//! An error code with the reason for it.

use std::fmt::Display;
use std::io::{self, Write};

pub use cudarc::driver::sys::CUresult as Status;

/// Why a call failed.
#[derive(Clone, Debug)]
pub struct Error {
    pub status: Status,
    pub reason: String,
    /// Whether hardware might have succeeded, so that the reason is always logged.
    pub loud: bool,
}

pub type Result<T = ()> = std::result::Result<T, Error>;

impl Error {
    pub fn loud(self) -> Self {
        Self { loud: true, ..self }
    }
}

/// An [`Error`] from a status and a formatted reason.
macro_rules! error {
    ($status:ident, $($reason:tt)+) => {
        $crate::error::Error {
            status: $crate::error::Status::$status,
            reason: format!($($reason)+),
            loud: false,
        }
    };
}

/// Returns an [`Error`] unless a precondition holds.
macro_rules! require {
    ($condition:expr, $($error:tt)+) => {
        if !$condition {
            return Err($crate::error::error!($($error)+));
        }
    };
}
pub(crate) use {error, require};

/// Writes one line to stderr.
pub fn log(message: impl Display) {
    // A closed stderr is no reason to fail a call.
    let _ = io::stderr().write_all(format!("simulated CUDA: {message}\n").as_bytes());
}
