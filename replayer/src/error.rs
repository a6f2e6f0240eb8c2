//! Why a replay could not be attempted.

use serde::{Deserialize, Serialize};

/// The result of a replay, or of a step towards one.
pub type Result<T> = std::result::Result<T, Error>;

/// Why a replay could not be attempted. What a kernel does once launched is an
/// [`Outcome`](crate::Outcome).
#[derive(Clone, Debug, thiserror::Error, Serialize, Deserialize)]
pub enum Error {
    /// The capture is damaged or unreadable, or cannot serve what was asked of it.
    #[error("{0}")]
    Input(String),
    /// This machine cannot run it: no driver, another architecture, too little memory.
    #[error("{0}")]
    Machine(String),
    /// The device refuses the launch's shape.
    #[error("{0}")]
    Shape(String),
}

impl From<krec_capture::Error> for Error {
    fn from(error: krec_capture::Error) -> Self {
        Self::Input(error.to_string())
    }
}

impl From<krec_device::Error> for Error {
    fn from(error: krec_device::Error) -> Self {
        Self::Machine(error.message)
    }
}
