//! Fatbins: lists of PTX and cubins, each for one architecture and perhaps compressed.

use std::borrow::Cow;
use std::fmt::{self, Display};

use super::Format;
use crate::bytes::{Fields, before_nul};
use crate::compression::Compression;
use crate::{Error, Result};

pub(super) const MAGIC: [u8; 4] = 0xBA55_ED50_u32.to_le_bytes();
pub(super) const HEADER_SIZE: usize = 16;
const ENTRY_HEADER_SIZE: usize = 64;

const LZ4: u64 = 0x2000;
const ZSTD: u64 = 0x8000;
const ARCHITECTURE_SPECIFIC: u64 = 0x10_0000;
const FAMILY_SPECIFIC: u64 = 0x20_0000;

/// The devices that code is for, besides those of its own SM. The narrowest sorts last.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Reach {
    /// As `sm_90`: a cubin runs on later minor versions, and PTX on every later device.
    Portable,
    /// As `sm_100f`: later minor versions.
    Family,
    /// As `sm_90a`: none.
    Exact,
}

/// One piece of code in a fatbin. It displays as nvcc names its target: `sm_90a`, `compute_80`.
#[derive(Clone, Copy, Debug)]
pub struct Entry<'a> {
    /// PTX or cubin. `None` is code that only a linker takes, such as link-time IR.
    pub format: Option<Format>,
    /// The SM that it was compiled for.
    pub sm: u32,
    /// The other devices that can run it.
    pub reach: Reach,
    payload: &'a [u8],
    compression: Option<Compression>,
    plain_size: usize,
}

impl<'a> Entry<'a> {
    /// The entry at the start of `bytes`, and what follows it.
    fn parse(bytes: &'a [u8]) -> Option<(Self, &'a [u8])> {
        let header_size = bytes.u32_at(4)? as usize;
        if header_size < ENTRY_HEADER_SIZE {
            return None;
        }
        let (padded, rest) = bytes.get(header_size..)?.split_at_checked(bytes.size_at(8)?)?;
        let flags = bytes.u64_at(40)?;
        let compression = match (flags & LZ4, flags & ZSTD) {
            (0, 0) => None,
            (_, 0) => Some(Compression::Lz4),
            _ => Some(Compression::Zstd),
        };
        let entry = Self {
            format: match bytes.u16_at(0)? {
                1 => Some(Format::Ptx),
                2 => Some(Format::Cubin),
                _ => None,
            },
            sm: bytes.u32_at(28)?,
            reach: match (flags & FAMILY_SPECIFIC, flags & ARCHITECTURE_SPECIFIC) {
                (0, 0) => Reach::Portable,
                (_, 0) => Reach::Family,
                _ => Reach::Exact,
            },
            payload: match compression {
                None => padded,
                _ => padded.get(..bytes.u32_at(16)? as usize)?,
            },
            compression,
            plain_size: bytes.size_at(56)?,
        };
        Some((entry, rest))
    }

    /// The code, decompressed now if need be. PTX comes without a NUL.
    pub fn code(&self) -> Result<Cow<'a, [u8]>> {
        let is_text = self.format == Some(Format::Ptx);
        let Some(method) = self.compression else {
            return Ok(if is_text { before_nul(self.payload) } else { self.payload }.into());
        };
        let mut code = self.decompress(method)?;
        if is_text {
            code.truncate(before_nul(&code).len());
        }
        Ok(code.into())
    }

    fn decompress(&self, method: Compression) -> Result<Vec<u8>> {
        let failed = |cause: &dyn Display| damaged(format!("{self} does not decompress: {cause}"));
        method.decompress(self.payload, self.plain_size, failed)
    }

    /// The rules are those of "Binary Compatibility", "PTX Compatibility" and "Feature Set
    /// Compiler Targets" in the CUDA C++ Programming Guide.
    fn runs_on(&self, sm: u32) -> bool {
        match (self.format, self.reach) {
            (None, _) => false,
            (_, Reach::Exact) => self.sm == sm,
            (Some(Format::Ptx), Reach::Portable) => self.sm <= sm,
            _ => self.sm <= sm && self.sm / 10 == sm / 10,
        }
    }
}

impl Display for Entry<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let prefix = match self.format {
            Some(Format::Ptx) => "compute",
            Some(_) => "sm",
            None => "lto",
        };
        let suffix = match self.reach {
            Reach::Portable => "",
            Reach::Family => "f",
            Reach::Exact => "a",
        };
        write!(f, "{prefix}_{}{suffix}", self.sm)
    }
}

/// A fatbin's entries, in order. None is decompressed until its [`Entry::code`] is asked for.
pub fn entries(fatbin: &[u8]) -> Result<Vec<Entry<'_>>> {
    if !fatbin.starts_with(&MAGIC) {
        return Err(Error::WrongFormat { expected: "a fatbin" });
    }
    let (start, end) = body(fatbin)?;
    let cut_short = || damaged(format!("it has {} of its {end} bytes", fatbin.len()));
    let mut rest = fatbin.get(start..end).ok_or_else(cut_short)?;
    let mut entries = Vec::new();
    while !rest.is_empty() {
        let entry;
        (entry, rest) = Entry::parse(rest)
            .ok_or_else(|| damaged(format!("entry {} has impossible sizes", entries.len())))?;
        entries.push(entry);
    }
    Ok(entries)
}

/// The closest cubin that runs on `sm`, or else the closest PTX. Of equals, the first.
pub(super) fn select(fatbin: &[u8], sm: u32) -> Result<Entry<'_>> {
    let entries = entries(fatbin)?;
    let usable = entries.iter().rev().filter(|entry| entry.runs_on(sm));
    let best = usable.max_by_key(|it| (it.format == Some(Format::Cubin), it.sm, it.reach));
    best.copied().ok_or_else(|| Error::NoCode {
        wanted: format!("sm_{sm}"),
        present: entries.iter().map(Entry::to_string).collect(),
    })
}

pub(super) fn extent(header: &[u8]) -> Result<usize> {
    body(header).map(|(_, end)| end)
}

/// Where the entries start and end.
fn body(header: &[u8]) -> Result<(usize, usize)> {
    let bounds = || {
        let start = usize::from(header.u16_at(6)?);
        (start >= HEADER_SIZE).then_some((start, start.checked_add(header.size_at(8)?)?))
    };
    bounds().ok_or_else(|| damaged("its header is cut short or has impossible sizes"))
}

pub(super) fn damaged(problem: impl Display) -> Error {
    Error::damaged("fatbin", problem)
}
