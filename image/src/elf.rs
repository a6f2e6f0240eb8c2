//! What cubins and code objects have in common as 64-bit little-endian ELF files.

use object::LittleEndian as LE;
use object::elf::{ELFMAG, FileHeader64, SectionHeader64, Sym64};
use object::read::elf::SymbolTable;

use crate::bytes::Fields;

pub(crate) const HEADER_SIZE: usize = 64;
const SECTION_HEADER_SIZE: usize = 64;

pub(crate) type Header = FileHeader64<LE>;
pub(crate) type Section = SectionHeader64<LE>;

/// Whether `bytes` start as an ELF file with this `e_machine`.
pub(crate) fn is_for(machine: u16, bytes: &[u8]) -> bool {
    bytes.starts_with(&ELFMAG) && bytes.u16_at(18) == Some(machine)
}

pub(crate) fn symbol_name<'a>(
    symbols: &SymbolTable<'a, Header>,
    symbol: &Sym64<LE>,
) -> Result<&'a str, &'static str> {
    let name =
        symbols.symbol_name(LE, symbol).map_err(|_| "a symbol's name lies outside its table")?;
    str::from_utf8(name).map_err(|_| "a symbol's name is not UTF-8")
}

/// An ELF file does not state its size: it ends with its last table or section.
///
/// `without_data` lists the types of section that have a size and no bytes in the file.
pub(crate) fn extent<'a>(
    header: &[u8],
    read: impl FnMut(usize, usize) -> &'a [u8],
    without_data: &[u32],
) -> Result<usize, &'static str> {
    end_of_contents(header, read, without_data).ok_or("its headers are cut short or impossible")
}

fn end_of_contents<'a>(
    header: &[u8],
    mut read: impl FnMut(usize, usize) -> &'a [u8],
    without_data: &[u32],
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
        if offset >= tables_end && !without_data.contains(&section.u32_at(4)?) {
            end = end.max(offset.checked_add(section.size_at(32)?)?);
        }
    }
    Some(end)
}
