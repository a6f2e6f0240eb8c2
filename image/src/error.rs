//! Why an image cannot be read.

use std::fmt::Display;

/// The result of reading an image.
pub type Result<T> = std::result::Result<T, Error>;

/// Why an image cannot be read.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// The bytes are in none of the formats that the call takes.
    #[error("the image is not {expected}")]
    WrongFormat {
        /// The formats that it takes.
        expected: &'static str,
    },
    /// The image starts as its format does, and then breaks that format's rules.
    #[error("the {format} image is damaged: {problem}")]
    Damaged {
        /// The format's name.
        format: &'static str,
        /// The rule that is broken.
        problem: String,
    },
    /// The image is of a kind or a version that cannot be read.
    #[error("the image is {what}, which is not supported")]
    Unsupported {
        /// The kind or the version.
        what: String,
    },
    /// The image is sound, and holds nothing that this device can run.
    #[error("the image has no code for {wanted}; it has {}", list(present))]
    NoCode {
        /// The device's architecture.
        wanted: String,
        /// The architectures that the image has code for.
        present: Vec<String>,
    },
    /// Compressed code claims a size that no compiler produces.
    #[error("the image's compressed code claims {size} bytes, over the limit of {limit}")]
    TooLarge {
        /// The size that it claims.
        size: usize,
        /// The most bytes that are decompressed.
        limit: usize,
    },
}

impl Error {
    pub(crate) fn damaged(format: &'static str, problem: impl Display) -> Self {
        Self::Damaged { format, problem: problem.to_string() }
    }
}

fn list(architectures: &[String]) -> String {
    if architectures.is_empty() { "none at all".into() } else { architectures.join(", ") }
}
