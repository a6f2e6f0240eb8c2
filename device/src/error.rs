//! What can go wrong on a device, in terms that every vendor shares.

/// The result of a call to a device.
pub type Result<T> = std::result::Result<T, Error>;

/// A failed call to a device.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    /// What the caller can make of it.
    pub kind: ErrorKind,
    /// What failed, for the user.
    pub message: String,
    /// The driver's own status, if it was the driver that refused.
    pub status: Option<i32>,
}

impl Error {
    pub(crate) fn unknown_attribute(name: &str) -> Self {
        let message = format!("this krec does not know the attribute {name:?}: upgrade it");
        ErrorKind::Unavailable.because(message)
    }

    pub(crate) fn bad_attribute(name: &str) -> Self {
        ErrorKind::BadImage.because(format!("the attribute {name:?} has the wrong values"))
    }

    /// With what the driver's compiler had to say, if anything.
    pub(crate) fn with_log(self, log: &str) -> Self {
        match log {
            "" => self,
            log => {
                Self { message: format!("{self}: {}", krec_capture::printable(log, 1000)), ..self }
            }
        }
    }

    /// The error of a wait that gave up after `waited`.
    pub fn timeout(waited: std::time::Duration) -> Self {
        ErrorKind::Timeout.because(format!("the device was still busy after {waited:?}"))
    }
}

/// The failures that callers tell apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ErrorKind {
    /// There is no such driver, device or feature here.
    Unavailable,
    /// The device has too little memory.
    OutOfMemory,
    /// The addresses asked for cannot be had.
    AddressTaken,
    /// The image has no code for this device.
    WrongArchitecture,
    /// The image cannot be read.
    BadImage,
    /// The image has no kernel or global of that name.
    NotFound,
    /// The driver does not accept the call's values, such as a launch's shape.
    Refused,
    /// A kernel faulted.
    Fault,
    /// The device did not finish in time.
    Timeout,
    /// The process is exiting, and the driver has shut down.
    ShutDown,
    /// Anything else.
    Other,
}

impl ErrorKind {
    /// An error of this kind that krec found by itself.
    pub fn because(self, message: impl Into<String>) -> Error {
        Error { kind: self, message: message.into(), status: None }
    }
}

impl From<krec_image::Error> for Error {
    fn from(error: krec_image::Error) -> Self {
        let kind = match error {
            krec_image::Error::NoCode { .. } => ErrorKind::WrongArchitecture,
            _ => ErrorKind::BadImage,
        };
        kind.because(error.to_string())
    }
}
