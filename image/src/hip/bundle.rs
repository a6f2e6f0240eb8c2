//! Offload bundles: a table of targets, each with the place of its code object.

use std::fmt::Display;
use std::ops::Range;

use super::{code_object, target};
use crate::bytes::Fields;
use crate::{Error, Result};

pub(super) const MAGIC: &[u8] = b"__CLANG_OFFLOAD_BUNDLE__";
/// The offset, the size and the length of the id that follows.
const ENTRY_HEADER_SIZE: usize = 24;
/// Far over what compilers write. They keep a damaged table from leading far into memory.
const MOST_ENTRIES: usize = 4096;
const LONGEST_ID: usize = 1024;

struct Table<'a> {
    /// The ids and places of the entries that have bytes. The host's has none.
    entries: Vec<(&'a str, Range<usize>)>,
    end: usize,
}

impl<'a> Table<'a> {
    fn read(read: impl FnMut(usize, usize) -> &'a [u8]) -> Result<Self> {
        Self::parse(read).ok_or_else(|| damaged("its table is cut short or impossible"))
    }

    fn parse(mut read: impl FnMut(usize, usize) -> &'a [u8]) -> Option<Self> {
        let count = read(MAGIC.len(), 8).size_at(0).filter(|&count| count <= MOST_ENTRIES)?;
        let mut table = Self { entries: Vec::new(), end: MAGIC.len() + 8 };
        for _ in 0..count {
            let header = read(table.end, ENTRY_HEADER_SIZE);
            let (offset, size) = (header.size_at(0)?, header.size_at(8)?);
            let id_length = header.size_at(16).filter(|&length| length <= LONGEST_ID)?;
            let id = read(table.end + ENTRY_HEADER_SIZE, id_length).get(..id_length)?;
            table.end += ENTRY_HEADER_SIZE + id_length;
            if size > 0 {
                table.entries.push((str::from_utf8(id).ok()?, offset..offset.checked_add(size)?));
            }
        }
        Some(table)
    }
}

pub(super) fn extent<'a>(read: impl FnMut(usize, usize) -> &'a [u8]) -> Result<usize> {
    let table = Table::read(read)?;
    Ok(table.entries.iter().map(|(_, place)| place.end).fold(table.end, usize::max))
}

pub(super) fn select<'a>(bundle: &'a [u8], device: &str) -> Result<&'a [u8]> {
    if !bundle.starts_with(MAGIC) {
        return Err(damaged("what was compressed is not a bundle"));
    }
    let table = Table::read(|offset, length| bundle.part(offset, length).unwrap_or_default())?;
    let mut offered = Vec::new();
    for (id, place) in table.entries.into_iter().filter(|(id, _)| !id.starts_with("host-")) {
        let cut_short =
            || damaged(format!("{id} ends after the last of its {} bytes", bundle.len()));
        offered.push((target::within(id), bundle.get(place).ok_or_else(cut_short)?));
    }
    let code = target::choose(&offered, device)?;
    if !code_object::is_code_object(code) {
        return Err(damaged(format!("its entry for {device} is not a code object")));
    }
    Ok(code)
}

fn damaged(problem: impl Display) -> Error {
    Error::damaged("offload bundle", problem)
}
