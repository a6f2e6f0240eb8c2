//! The functions of a host program or library, from the symbol tables in its file.

use std::fs::File;
use std::path::Path;

use object::elf::{SHT_DYNSYM, SHT_SYMTAB, STT_FUNC, Sym64};
use object::read::elf::{FileHeader, Sym};
use object::{LittleEndian as LE, ReadCache};

use crate::elf::Header;

/// Shows `visit` each function that the file defines, with a way to read its name. Exported ones
/// come first. Only the tables are read, as a library may have gigabytes.
fn each_function(
    path: &Path,
    mut visit: impl FnMut(&Sym64<LE>, &dyn Fn() -> Option<String>),
) -> Option<()> {
    let data = &ReadCache::new(File::open(path).ok()?);
    let sections = Header::parse(data).ok()?.sections(LE, data).ok()?;
    for kind in [SHT_DYNSYM, SHT_SYMTAB] {
        let table = sections.symbols(LE, data, kind).ok()?;
        for symbol in table.iter().filter(|it| it.st_type() == STT_FUNC && !it.is_undefined(LE)) {
            let name = || table.symbol_name(LE, symbol).ok().filter(|name| !name.is_empty());
            visit(symbol, &|| name().map(|name| String::from_utf8_lossy(name).into()));
        }
    }
    Some(())
}

/// The function that holds each of the file's `addresses`. One that no symbol spans has no name,
/// however near another lies.
pub fn functions_at(path: &Path, addresses: &[u64]) -> Vec<Option<String>> {
    let mut names = vec![None; addresses.len()];
    each_function(path, |symbol, name| {
        let (start, size) = (symbol.st_value(LE), symbol.st_size(LE));
        for (address, found) in addresses.iter().zip(&mut names) {
            if found.is_none() && address.wrapping_sub(start) < size {
                *found = name();
            }
        }
    });
    names
}
