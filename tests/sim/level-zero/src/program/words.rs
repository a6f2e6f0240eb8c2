//! SPIR-V as a sequence of instructions.

use std::iter;

use spirv::Op;

pub const HEADER_WORDS: usize = 5;

pub fn words(image: &[u8]) -> Vec<u32> {
    image.as_chunks().0.iter().map(|&word| u32::from_le_bytes(word)).collect()
}

/// The operation and all the words of each instruction. The operands start at index 1.
pub fn instructions(words: &[u32]) -> impl Iterator<Item = (Option<Op>, &[u32])> {
    let mut rest = words.get(HEADER_WORDS..).unwrap_or_default();
    iter::from_fn(move || {
        let first = *rest.first().filter(|&first| first >> 16 > 0)?;
        Some((Op::from_u32(first & 0xffff), rest.split_off(..first as usize >> 16)?))
    })
}

pub fn instruction(op: Op, operands: &[u32]) -> Vec<u32> {
    [&[(operands.len() as u32 + 1) << 16 | op as u32], operands].concat()
}

/// The string at the start of some operands.
pub fn text(words: &[u32]) -> String {
    let bytes = words.iter().flat_map(|word| word.to_le_bytes()).take_while(|&byte| byte != 0);
    String::from_utf8_lossy(&Vec::from_iter(bytes)).into_owned()
}

pub fn literal(text: &str) -> Vec<u32> {
    words(&[text.as_bytes(), &[0; 4]].concat())
}
