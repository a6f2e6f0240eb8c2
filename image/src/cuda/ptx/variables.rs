//! PTX variables: their types, sizes and initialisers ("Variables" in the PTX ISA).

use super::tokens::Token::{self, Directive, Mark, Name, Number};
use super::tokens::Tokens;
use crate::{Global, Relocation, Result};

/// What the directives before a variable's or a parameter's name say.
pub(super) struct Type {
    pub align: u64,
    scalar_size: u64,
    lanes: u64,
}

impl Type {
    pub fn read(tokens: &mut Tokens) -> Result<Self> {
        let (mut align, mut scalar_size, mut lanes) = (1, None, 1);
        let mut is_pointer = false;
        while let Some(Directive(word)) = tokens.peek() {
            tokens.next();
            match word {
                // After `.ptr` it is the alignment of what is pointed at.
                ".align" if is_pointer => _ = tokens.count()?,
                ".align" => align = tokens.count()?,
                ".ptr" => is_pointer = true,
                ".attribute" => {
                    tokens.expect_mark(b'(')?;
                    tokens.skip_group(b'(', b')')?;
                }
                ".v2" => lanes = 2,
                ".v4" => lanes = 4,
                // Handles that the driver binds, with no bytes of their own.
                ".texref" | ".samplerref" | ".surfref" => scalar_size = Some(0),
                ".b8" | ".u8" | ".s8" => scalar_size = Some(1),
                ".b16" | ".u16" | ".s16" | ".f16" => scalar_size = Some(2),
                ".b32" | ".u32" | ".s32" | ".f32" | ".f16x2" => scalar_size = Some(4),
                ".b64" | ".u64" | ".s64" | ".f64" => scalar_size = Some(8),
                ".b128" => scalar_size = Some(16),
                _ => {}
            }
        }
        let scalar_size = scalar_size.ok_or_else(|| tokens.lacks("a type"))?;
        Ok(Self { align: align.max(scalar_size * lanes), scalar_size, lanes })
    }

    /// The size of an array of this type, unless it overflows.
    pub fn size(&self, dimensions: &[u64]) -> Option<u64> {
        dimensions.iter().copied().try_fold(self.scalar_size * self.lanes, u64::checked_mul)
    }
}

/// The sizes in brackets after a name. One that is left to the initialiser is 0.
pub(super) fn dimensions(tokens: &mut Tokens) -> Result<Vec<u64>> {
    let mut dimensions = Vec::new();
    while tokens.take_mark(b'[') {
        dimensions.push(if tokens.peek() == Some(Mark(b']')) { 0 } else { tokens.count()? });
        tokens.expect_mark(b']')?;
    }
    Ok(dimensions)
}

/// Reads one statement's variables, from after its state space to its semicolon.
pub(super) fn read(tokens: &mut Tokens, globals: &mut Vec<Global>) -> Result<()> {
    let kind = Type::read(tokens)?;
    loop {
        let name = tokens.name()?.into();
        let mut dimensions = dimensions(tokens)?;
        let mut relocations = Vec::new();
        if tokens.take_mark(b'=') {
            let length = initialiser(tokens, kind.scalar_size, &mut relocations)?;
            if let Some(first @ 0) = dimensions.first_mut() {
                *first = length;
            }
        }
        let size = kind.size(&dimensions).ok_or_else(|| tokens.lacks("a possible size"))?;
        if kind.scalar_size > 0 {
            if relocations.last().is_some_and(|last| last.offset + 8 > size) {
                return Err(tokens.lacks(format!("an initialiser that fits in {name}")));
            }
            globals.push(Global { name, size, link_address: None, relocations });
        }
        if !tokens.take_mark(b',') {
            return tokens.expect_mark(b';');
        }
    }
}

/// Adds the addresses in an initialiser to `found`, and returns the length of its outermost list.
///
/// ptxas lays the values end to end, even where an inner list is shorter than its dimension.
fn initialiser(tokens: &mut Tokens, scalar_size: u64, found: &mut Vec<Relocation>) -> Result<u64> {
    let (mut depth, mut length, mut offset) = (0_usize, 1, 0);
    let mut value = Vec::new();
    loop {
        let token = tokens.peek().ok_or_else(|| tokens.lacks("the end of an initialiser"))?;
        if matches!(token, Mark(b',' | b'}' | b';')) && !value.is_empty() {
            if let Some((target, addend)) = address(&value, scalar_size) {
                let addend = addend.ok_or_else(|| tokens.lacks("a whole number as an offset"))?;
                found.push(Relocation { offset, target: target.into(), addend });
            }
            value.clear();
            offset += scalar_size;
        }
        match token {
            Mark(b',' | b'}' | b';') if depth == 0 => return Ok(length),
            Mark(b'{') => depth += 1,
            Mark(b'}') => depth -= 1,
            Mark(b',') => length += u64::from(depth == 1),
            _ => value.push(token),
        }
        tokens.next();
    }
}

/// The name and the offset in a value that starts an eight-byte address: `x`, `generic(x)+8`, or
/// `0xFF(generic(x)+8)`, the first byte of an unaligned one.
fn address<'a>(value: &[Token<'a>], scalar_size: u64) -> Option<(&'a str, Option<i64>)> {
    let expression = match value {
        [mask @ Number(_), Mark(b'('), inner @ .., Mark(b')')] if mask.integer()? == 0xFF => inner,
        _ if scalar_size == 8 => value,
        _ => return None,
    };
    let (name, offset) = match expression {
        [Name("WARP_SZ"), ..] => return None,
        [Name("generic"), Mark(b'('), Name(name), Mark(b')'), offset @ ..]
        | [Name(name), offset @ ..] => (name, offset),
        _ => return None,
    };
    let addend = match offset {
        [] => Some(0),
        [Mark(b'+'), number] => number.integer(),
        [Mark(b'-'), number] | [Mark(b'+'), Mark(b'-'), number] => {
            number.integer().map(u64::wrapping_neg)
        }
        _ => None,
    };
    Some((name, addend.map(u64::cast_signed)))
}
