//! Cubins: ELF files with machine code for one architecture.

mod globals;
mod kernels;

use std::fmt::Display;

use object::elf::{ELFMAG, FileHeader64, SectionHeader64, Sym64};
use object::read::elf::{FileHeader, SectionHeader, SectionTable, SymbolTable};
use object::{LittleEndian as LE, elf};

use crate::bytes::Fields;
use crate::{Contents, Error, Result};

pub(super) const MAGIC: [u8; 4] = ELFMAG;
const HEADER_SIZE: usize = 64;
const SECTION_HEADER_SIZE: usize = 64;
const EM_CUDA: u16 = 190;
const NOT_A_CUBIN: Error = Error::WrongFormat { expected: "a cubin" };

/// The types of section that have a size and no bytes in the file: `SHT_NOBITS`, and those that
/// stand for global, local, shared and reserved shared memory before a cubin is linked.
const WITHOUT_DATA: [u32; 5] = [8, 0x7000_0007, 0x7000_0009, 0x7000_000A, 0x7000_0015];

type Header = FileHeader64<LE>;
type Section = SectionHeader64<LE>;

struct Cubin<'a> {
    bytes: &'a [u8],
    sections: SectionTable<'a, Header>,
    symbols: SymbolTable<'a, Header>,
}

impl<'a> Cubin<'a> {
    fn parse(bytes: &'a [u8]) -> Result<Self> {
        let sections = header(bytes)?.sections(LE, bytes).map_err(damaged)?;
        let symbols = sections.symbols(LE, bytes, elf::SHT_SYMTAB).map_err(damaged)?;
        Ok(Self { bytes, sections, symbols })
    }

    fn section_name(&self, section: &Section) -> Result<&'a [u8]> {
        self.sections.section_name(LE, section).map_err(damaged)
    }

    fn data(&self, section: &Section) -> Result<&'a [u8]> {
        section.data(LE, self.bytes).map_err(damaged)
    }

    fn symbol_name(&self, symbol: &Sym64<LE>) -> Result<&'a str> {
        let name = self.symbols.symbol_name(LE, symbol).map_err(damaged)?;
        str::from_utf8(name).map_err(|_| damaged("a symbol's name is not UTF-8"))
    }

    /// The sections whose names start with `prefix`, each with the rest of its name.
    fn sections_named(&self, prefix: &str) -> Result<Vec<(&'a [u8], &'a Section)>> {
        let mut found = Vec::new();
        for section in self.sections.iter() {
            let rest = self.section_name(section)?.strip_prefix(prefix.as_bytes());
            found.extend(rest.map(|rest| (rest, section)));
        }
        Ok(found)
    }
}

pub(super) fn is_cubin(bytes: &[u8]) -> bool {
    bytes.starts_with(&MAGIC) && bytes.u16_at(18) == Some(EM_CUDA)
}

fn header(bytes: &[u8]) -> Result<&Header> {
    if !is_cubin(bytes) {
        return Err(NOT_A_CUBIN);
    }
    Header::parse(bytes).map_err(damaged)
}

/// The SM that a cubin was compiled for.
pub fn cubin_sm(cubin: &[u8]) -> Result<u32> {
    let [first, second, ..] = header(cubin)?.e_flags(LE).0.to_le_bytes();
    // LLVM's `ELF.h` has the two masks, as `EF_CUDA_SM` and `EF_CUDA_SM_MASK`.
    Ok(if header(cubin)?.e_ident.abi_version < 8 { first } else { second }.into())
}

/// The PTX that a cubin with line information was compiled from: one text for each section, of
/// which a linked cubin has several. Empty without line information.
pub fn embedded_ptx(cubin: &[u8]) -> Result<Vec<String>> {
    let cubin = Cubin::parse(cubin)?;
    let text = |(_, section)| Ok(String::from_utf8_lossy(cubin.data(section)?).replace('\0', "\n"));
    cubin.sections_named(".nv_debug_ptx_txt")?.into_iter().map(text).collect()
}

pub(super) fn read(bytes: &[u8]) -> Result<Contents> {
    let cubin = Cubin::parse(bytes)?;
    Ok(Contents { kernels: kernels::read(&cubin)?, globals: globals::read(&cubin)? })
}

/// An ELF file does not state its size: it ends with its last table or section.
pub(super) fn extent<'a>(mut read: impl FnMut(usize, usize) -> &'a [u8]) -> Result<usize> {
    let header = read(0, HEADER_SIZE);
    if !is_cubin(header) {
        return Err(super::NOT_AN_IMAGE);
    }
    end_of_contents(header, read).ok_or_else(|| damaged("its headers are cut short or impossible"))
}

fn end_of_contents<'a>(
    header: &[u8],
    mut read: impl FnMut(usize, usize) -> &'a [u8],
) -> Option<usize> {
    let segments_size = usize::from(header.u16_at(54)?) * usize::from(header.u16_at(56)?);
    let segments_end = header.size_at(32)?.checked_add(segments_size)?;

    let start = header.size_at(40)?;
    let count = match header.u16_at(60)? {
        // From 65280 sections on, the count is in the first of them (System V ABI, "Sections").
        0 if start != 0 => read(start, SECTION_HEADER_SIZE).size_at(32)?,
        count => count.into(),
    };
    let size = count.checked_mul(SECTION_HEADER_SIZE)?;
    let tables_end = start.checked_add(size)?.max(segments_end).max(HEADER_SIZE);

    let mut end = tables_end;
    for section in read(start, size).get(..size)?.chunks_exact(SECTION_HEADER_SIZE) {
        let offset = section.size_at(24)?;
        // Data cannot overlap a table, so a section that starts earlier adds nothing. That also
        // keeps an unknown type without data from stretching the image.
        if offset >= tables_end && !WITHOUT_DATA.contains(&section.u32_at(4)?) {
            end = end.max(offset.checked_add(section.size_at(32)?)?);
        }
    }
    Some(end)
}

fn damaged(problem: impl Display) -> Error {
    Error::damaged("cubin", problem)
}
