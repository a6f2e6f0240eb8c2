//! Splits a module into words, instructions and strings ("Physical Layout" in the specification).

use spirv::{MAGIC_NUMBER, Op};

use super::damaged;
use crate::Result;
use crate::bytes::Fields;

const HEADER_WORDS: usize = 5;

pub(in crate::level_zero) fn is_spirv(image: &[u8]) -> bool {
    image.u32_at(0).is_some_and(|magic| magic == MAGIC_NUMBER || magic.swap_bytes() == MAGIC_NUMBER)
}

/// The words after the header. The magic number tells their byte order.
pub(super) fn words(image: &[u8]) -> Result<Vec<u32>> {
    let (words, rest) = image.as_chunks();
    let whole = rest.iter().all(|&byte| byte == 0);
    let words = words.get(HEADER_WORDS..).filter(|_| whole);
    let words = words.ok_or_else(|| damaged("it is cut short"))?.iter().copied();
    Ok(if image.u32_at(0) == Some(MAGIC_NUMBER) {
        words.map(u32::from_le_bytes).collect()
    } else {
        words.map(u32::from_be_bytes).collect()
    })
}

/// An instruction. `op` is `None` for one that Khronos has not published.
#[derive(Clone, Copy)]
pub(super) struct Instruction<'a> {
    pub op: Option<Op>,
    pub operands: &'a [u32],
}

/// Takes the first instruction off `words`, or gives `None` at their end.
pub(super) fn next<'a>(words: &mut &'a [u32]) -> Result<Option<Instruction<'a>>> {
    let Some(&first) = words.first() else { return Ok(None) };
    // A container may pad the module that it holds.
    if first == 0 && words.iter().all(|&word| word == 0) {
        return Ok(None);
    }
    let Some(([_, operands @ ..], rest)) = words.split_at_checked(first as usize >> 16) else {
        return Err(damaged("an instruction is empty or runs past the end"));
    };
    *words = rest;
    Ok(Some(Instruction { op: Op::from_u32(first & 0xffff), operands }))
}

/// The literal string at the start of `words`.
pub(super) fn string(words: &[u32]) -> Result<String> {
    let bytes = words.iter().flat_map(|word| word.to_le_bytes()).take_while(|&byte| byte != 0);
    let bytes: Vec<_> = bytes.collect();
    if bytes.len() == words.len() * 4 {
        return Err(damaged("a name has no end"));
    }
    String::from_utf8(bytes).map_err(|_| damaged("a name is not UTF-8"))
}
