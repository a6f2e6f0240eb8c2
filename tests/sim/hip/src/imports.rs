//! Points the imports of a loaded library at other functions.
//!
//! Preloading would do as much, but for every library of every process, and only until somebody
//! replaces `LD_PRELOAD`.

use std::ffi::{CStr, c_int, c_void};
use std::{process, slice};

use libc::{Elf64_Phdr, Elf64_Rela, Elf64_Sym, dl_phdr_info};
use object::elf;

use crate::memory::PAGE;

/// The name of an import, and the function that takes its place.
pub type Replacement = (&'static CStr, *const ());

/// Applies `replacements` to each loaded library whose file name starts with `prefix`.
///
/// # Safety
///
/// Each replacement has the signature of its import. The libraries are relocated, and not running.
pub unsafe fn replace(prefix: &str, replacements: &[Replacement]) {
    unsafe extern "C" fn collect(info: *mut dl_phdr_info, _: usize, all: *mut c_void) -> c_int {
        // SAFETY: the loader passes a valid description, and the vector from below.
        unsafe { (*all.cast::<Vec<dl_phdr_info>>()).push(*info) };
        0
    }
    let mut libraries = Vec::<dl_phdr_info>::new();
    // SAFETY: `collect` expects this vector.
    unsafe { libc::dl_iterate_phdr(Some(collect), (&raw mut libraries).cast()) };
    for library in libraries {
        // SAFETY: the loader's names are C strings.
        let path = unsafe { CStr::from_ptr(library.dlpi_name) }.to_string_lossy();
        if path.rsplit('/').next().is_some_and(|name| name.starts_with(prefix)) {
            // SAFETY: the program headers stay mapped with their library.
            let segments =
                unsafe { slice::from_raw_parts(library.dlpi_phdr, library.dlpi_phnum.into()) };
            Library { base: library.dlpi_addr, segments }.replace(replacements);
        }
    }
}

/// A library that the loader has relocated.
struct Library<'a> {
    base: u64,
    segments: &'a [Elf64_Phdr],
}

impl Library<'_> {
    fn segment(&self, kind: u32) -> Option<(u64, u64)> {
        let segment = self.segments.iter().find(|segment| segment.p_type == kind)?;
        Some((self.base + segment.p_vaddr, segment.p_memsz))
    }

    /// A value of the dynamic section, in which glibc has made the addresses absolute.
    fn dynamic(&self, tag: elf::DynamicTag) -> Option<u64> {
        let (start, size) = self.segment(libc::PT_DYNAMIC)?;
        // SAFETY: the segment is mapped, and holds pairs of a tag and a value.
        let entries =
            unsafe { slice::from_raw_parts(start as *const (i64, u64), size as usize / 16) };
        entries.iter().find(|entry| entry.0 == tag.0).map(|entry| entry.1)
    }

    /// The name and the slot of each import.
    fn imports(&self) -> impl Iterator<Item = (&CStr, u64)> {
        let tables = [(elf::DT_JMPREL, elf::DT_PLTRELSZ), (elf::DT_RELA, elf::DT_RELASZ)];
        let relocations = tables.into_iter().filter_map(|(start, size)| {
            let count = self.dynamic(size)? as usize / size_of::<Elf64_Rela>();
            // SAFETY: the loader has read the same table.
            Some(unsafe { slice::from_raw_parts(self.dynamic(start)? as *const Elf64_Rela, count) })
        });
        let (symbols, names) = (self.dynamic(elf::DT_SYMTAB), self.dynamic(elf::DT_STRTAB));
        let kinds = [elf::R_X86_64_JUMP_SLOT.0, elf::R_X86_64_GLOB_DAT.0];
        let slots =
            relocations.flatten().filter(move |entry| kinds.contains(&(entry.r_info as u32)));
        slots.filter_map(move |entry| {
            // SAFETY: the loader has followed the same indices.
            let name = unsafe {
                let symbol = &*(symbols? as *const Elf64_Sym).add((entry.r_info >> 32) as usize);
                CStr::from_ptr((names? + u64::from(symbol.st_name)) as *const _)
            };
            Some((name, self.base + entry.r_offset))
        })
    }

    /// Sets the protection of the pages that the loader makes read-only after relocation.
    fn protect(&self, protection: c_int) {
        let Some((start, size)) = self.segment(libc::PT_GNU_RELRO) else { return };
        let (first, end) = (start / PAGE * PAGE, (start + size) / PAGE * PAGE);
        // SAFETY: the pages stay readable.
        if unsafe { libc::mprotect(first as *mut _, (end - first) as usize, protection) } != 0 {
            say!("cannot attach to the runtime: {}", std::io::Error::last_os_error());
            process::abort();
        }
    }

    fn replace(&self, replacements: &[Replacement]) {
        self.protect(libc::PROT_READ | libc::PROT_WRITE);
        for (name, slot) in self.imports() {
            if let Some(&(_, function)) = replacements.iter().find(|entry| entry.0 == name) {
                // SAFETY: the slot is writable now, and `replace`'s caller vouches for the
                // function.
                unsafe { *(slot as *mut *const ()) = function };
            }
        }
        self.protect(libc::PROT_READ);
    }
}
