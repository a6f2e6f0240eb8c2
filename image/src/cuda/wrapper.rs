//! The record in which NVIDIA's runtime hands a fatbin to the driver.

use crate::bytes::Fields;

/// The first four bytes of a wrapper, as a little-endian number.
pub const WRAPPER_MAGIC: u32 = 0x4662_43B1;

/// `__fatBinC_Wrapper_t` of `fatbinary_section.h`. Its addresses are in the application's memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Wrapper {
    /// 1 for one source file's code, 2 for the result of a device link.
    pub version: u32,
    /// The address of the fatbin.
    pub fatbin: u64,
    /// In version 2, the address of a NULL-ended list of the fatbins that were linked. Else 0.
    /// The program fills the list as it starts, so it is not in the executable's file.
    pub prelinked: u64,
}

impl Wrapper {
    /// Reads a wrapper of version 1 or 2.
    pub fn parse(bytes: &[u8; 24]) -> Option<Self> {
        let version = bytes.u32_at(4)?;
        let prelinked = match (bytes.u32_at(0)?, version) {
            // In version 1 the same field may point at a file's name.
            (WRAPPER_MAGIC, 1) => 0,
            (WRAPPER_MAGIC, 2) => bytes.u64_at(16)?,
            _ => return None,
        };
        Some(Self { version, fatbin: bytes.u64_at(8)?, prelinked })
    }
}
