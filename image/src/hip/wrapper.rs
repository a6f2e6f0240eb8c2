//! The record in which a program hands a bundle to `__hipRegisterFatBinary`.

use crate::bytes::Fields;
use crate::{Error, Result};

/// "HIPF", as clang writes it (`HIPFatMagic` in its `CGCUDANV.cpp`).
const MAGIC: u32 = 0x4849_5046;
/// "HIPK": the code was moved out of the program into an archive.
const KPACK_MAGIC: u32 = 0x4B50_4948;

/// What a wrapper says. Its address is in the application's memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Wrapper {
    /// The address of the bundle.
    pub bundle: u64,
}

impl Wrapper {
    /// Reads the start of a wrapper. `None` if the bytes are something else.
    pub fn parse(bytes: &[u8; 16]) -> Result<Option<Self>> {
        let what = match (bytes.u32_at(0), bytes.u32_at(4)) {
            (Some(MAGIC), Some(1)) => return Ok(bytes.u64_at(8).map(|bundle| Self { bundle })),
            (Some(MAGIC), Some(version)) => format!("in a wrapper of version {version}"),
            (Some(KPACK_MAGIC), _) => "in a separate kpack archive".into(),
            _ => return Ok(None),
        };
        Err(Error::Unsupported { what })
    }
}
