//! The `ar` archives that `ocloc` makes for several devices.
//!
//! One holds a binary for each device, members that only pad, and often SPIR-V for any other
//! device (`device_binary_format_ar.cpp` in Intel's compute-runtime). All come from one source, so
//! any of them tells what the kernels take.

use object::read::archive::ArchiveFile;

use super::{Module, opencl_elf, spirv, zebin};
use crate::{Error, Result};

pub(super) fn is_archive(image: &[u8]) -> bool {
    image.starts_with(&object::archive::MAGIC)
}

pub(super) fn read(image: &[u8]) -> Result<Module> {
    let damaged = |problem| Error::damaged("archive", problem);
    let mut portable = None;
    for member in ArchiveFile::parse(image).map_err(damaged)?.members() {
        let member = member.and_then(|member| member.data(image)).map_err(damaged)?;
        if zebin::is_zebin(member) {
            return zebin::read(member);
        }
        // `ocloc` wraps the SPIR-V in an ELF file, together with its build options.
        let unwrapped = opencl_elf::spirv(member).unwrap_or(member);
        portable = portable.or(Some(unwrapped).filter(|bytes| spirv::is_spirv(bytes)));
    }
    let what = "an archive with neither a zebin nor SPIR-V in it".into();
    spirv::read(portable.ok_or(Error::Unsupported { what })?)
}
