//! The ELF container that came before zebin (`elf/ocl_elf.h` in Intel's compute-runtime).
//!
//! It holds machine code described by patch tokens, which is not read, or SPIR-V, or both.

use object::LittleEndian as LE;
use object::elf::ELFMAG;
use object::read::elf::{FileHeader, SectionHeader};

use crate::bytes::Fields;
use crate::elf::Header;

/// From `ET_OPENCL_SOURCE` to `ET_OPENCL_DEBUG`.
const FILE_TYPES: std::ops::RangeInclusive<u16> = 0xff01..=0xff05;
const SHT_OPENCL_SPIRV: u32 = 0xff00_0009;

pub(super) fn is_opencl_elf(image: &[u8]) -> bool {
    image.starts_with(&ELFMAG) && image.u16_at(16).is_some_and(|it| FILE_TYPES.contains(&it))
}

/// The SPIR-V in `image`, if that is a sound container with some.
pub(super) fn spirv(image: &[u8]) -> Option<&[u8]> {
    let header = Header::parse(image).ok().filter(|_| is_opencl_elf(image))?;
    let mut sections = header.section_headers(LE, image).ok()?.iter();
    sections.find(|section| section.sh_type(LE).0 == SHT_OPENCL_SPIRV)?.data(LE, image).ok()
}
