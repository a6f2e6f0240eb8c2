//! CUDA's images: PTX text, cubins, and the fatbins that hold both.
//!
//! NVIDIA documents PTX alone. The binary layouts are those that nvcc 13.0 and ptxas 12.9 write,
//! and the tests check them against those tools. An *SM* is a compute capability as one number:
//! 86 for 8.6.

mod cubin;
mod fatbin;
mod ptx;
mod wrapper;

use std::borrow::Cow;

pub use cubin::{cubin_sm, embedded_ptx};
pub use fatbin::{Entry, Reach, entries};
pub use wrapper::{WRAPPER_MAGIC, Wrapper};

use crate::{Contents, Error, Result};

const NOT_AN_IMAGE: Error = Error::WrongFormat { expected: "PTX, a cubin or a fatbin" };

/// The kinds of image that the driver loads.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    /// Text, which the driver compiles.
    Ptx,
    /// Machine code for one architecture, in an ELF file.
    Cubin,
    /// PTX and cubins for several architectures.
    Fatbin,
}

/// The format that `image` starts in, if any.
pub fn format(image: &[u8]) -> Option<Format> {
    if image.starts_with(&fatbin::MAGIC) {
        Some(Format::Fatbin)
    } else if cubin::is_cubin(image) {
        Some(Format::Cubin)
    } else {
        ptx::is_ptx(image).then_some(Format::Ptx)
    }
}

/// The size of an image of which only the start is known. For PTX it includes the NUL.
///
/// `read(offset, length)` gives the image's bytes, and is never asked for one past the end of a
/// sound image. If it gives fewer than `length`, the image counts as cut short.
pub fn extent<'a>(mut read: impl FnMut(usize, usize) -> &'a [u8]) -> Result<usize> {
    // A byte at a time, since text may be shorter than a magic number. None of these has a NUL.
    let mut starts_with =
        |magic: [u8; 4]| magic.iter().enumerate().all(|(at, &byte)| read(at, 1) == [byte]);
    if starts_with(fatbin::MAGIC) {
        fatbin::extent(read(0, fatbin::HEADER_SIZE))
    } else if starts_with(cubin::MAGIC) {
        cubin::extent(read)
    } else {
        ptx::extent(read)
    }
}

/// The cubin or PTX that the driver would use on a device of this SM.
///
/// A bare cubin or PTX is returned as it is, whatever its architecture.
pub fn select(image: &[u8], sm: u32) -> Result<Cow<'_, [u8]>> {
    match format(image).ok_or(NOT_AN_IMAGE)? {
        Format::Fatbin => fatbin::select(image, sm)?.code(),
        Format::Ptx | Format::Cubin => Ok(Cow::Borrowed(image)),
    }
}

/// The kernels and globals of the code that [`select`] chooses.
pub fn read(image: &[u8], sm: u32) -> Result<Contents> {
    let code = select(image, sm)?;
    match format(&code) {
        Some(Format::Cubin) => cubin::read(&code),
        Some(Format::Ptx) => ptx::read(&code, sm),
        _ => Err(fatbin::damaged("an entry holds neither PTX nor a cubin")),
    }
}
