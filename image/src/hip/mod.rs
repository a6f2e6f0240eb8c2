//! HIP's images: code objects, and the bundles that hold one for each architecture.
//!
//! LLVM documents both, in "User Guide for AMDGPU Backend" and "Clang Offload Bundler". A *target*
//! is a processor with its features, as `gfx90a:sramecc+:xnack-`.

mod bundle;
mod code_object;
mod compressed;
mod target;
mod wrapper;

use std::borrow::Cow;

pub use wrapper::Wrapper;

use crate::{Contents, Error, Result};

const NOT_AN_IMAGE: Error =
    Error::WrongFormat { expected: "an AMD GPU code object or an offload bundle" };

/// Whether `bytes` start as a bundle or a code object does.
pub fn is_image(bytes: &[u8]) -> bool {
    bytes.starts_with(bundle::MAGIC)
        || bytes.starts_with(compressed::MAGIC)
        || code_object::is_code_object(bytes)
}

/// The size of an image of which only the start is known.
///
/// `read(offset, length)` gives the image's bytes, and is never asked for one past the end of a
/// sound image. If it gives fewer than `length`, the image counts as cut short.
pub fn extent<'a>(mut read: impl FnMut(usize, usize) -> &'a [u8]) -> Result<usize> {
    // A byte at a time, since a program may pass something shorter than a magic number.
    let mut starts_with =
        |magic: &[u8]| magic.iter().enumerate().all(|(at, &byte)| read(at, 1) == [byte]);
    if starts_with(bundle::MAGIC) {
        bundle::extent(read)
    } else if starts_with(compressed::MAGIC) {
        compressed::extent(read)
    } else if starts_with(&object::elf::ELFMAG) {
        code_object::extent(read)
    } else {
        Err(NOT_AN_IMAGE)
    }
}

/// The code object that the runtime would load for a device of this target.
///
/// A bare code object whose metadata names no target is returned as it is.
pub fn select<'a>(image: &'a [u8], target: &str) -> Result<Cow<'a, [u8]>> {
    if image.starts_with(bundle::MAGIC) {
        bundle::select(image, target).map(Cow::Borrowed)
    } else if image.starts_with(compressed::MAGIC) {
        Ok(bundle::select(&compressed::unpack(image)?, target)?.to_vec().into())
    } else if code_object::is_code_object(image) {
        match code_object::target(image)? {
            Some(id) => target::choose(&[(target::within(&id), image)], target).map(Cow::Borrowed),
            None => Ok(image.into()),
        }
    } else {
        Err(NOT_AN_IMAGE)
    }
}

/// The kernels and globals of a bare code object, such as [`select`] gives.
pub fn read(code_object: &[u8]) -> Result<Contents> {
    code_object::read(code_object)
}
