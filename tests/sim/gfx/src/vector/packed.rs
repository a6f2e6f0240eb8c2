//! The VOP3P format: two operations at once, or one on operands of mixed precision.

use super::execute::{Instruction, Part};
use super::{V0, long_fields, source};
use crate::decode::{Decoded, Encoding, Format, Step, fallible, refuse};
use crate::operand::Kind;

// Where each of the three sources has its modifier bits.
const OP_SEL: [u32; 3] = [11, 12, 13];
const OP_SEL_HI: [u32; 3] = [59, 60, 14];
const NEG: [u32; 3] = [61, 62, 63];
const NEG_HI: [u32; 3] = [8, 9, 10];

/// The field that names the upper word of the 64-bit operand `code`.
fn upper_word(code: u32) -> u32 {
    const ZERO: u32 = 128;
    const MINUS_ONE: u32 = 193;
    match code {
        0..ZERO | V0.. => code + 1,
        MINUS_ONE..=208 => MINUS_ONE,
        _ => ZERO,
    }
}

/// The instruction that computes one half of the result.
fn half(encoding: &Encoding, high: bool) -> Decoded<Instruction> {
    let name = encoding.name.trim_start_matches("pk_");
    let upper = if high { OP_SEL_HI } else { OP_SEL }.map(|bit| encoding.bit(bit));
    let of_words = name.ends_with("32");
    let mut fields = long_fields(encoding);
    if of_words {
        fields.result += u32::from(high);
        let mut upper = upper;
        if name == "mov_b32" && high {
            // Each half of this move has a source to itself.
            (fields.sources[0], upper[0]) = (fields.sources[1], encoding.bit(OP_SEL[1]));
        }
        for (code, _) in fields.sources.iter_mut().zip(upper).filter(|(_, upper)| *upper) {
            *code = upper_word(*code);
        }
    }
    let mut instruction = Instruction::new(encoding, name, fields)?;
    for (position, source) in instruction.sources[..3].iter_mut().enumerate() {
        source.neg = encoding.bit(if high { NEG_HI } else { NEG }[position]);
        source.part = (!of_words).then(|| Part::half(upper[position]));
    }
    if !of_words {
        instruction.write_part(Some(Part::half(high)), true);
    }
    instruction.check()?;
    Ok(instruction)
}

/// Decodes the `v_pk_` instructions.
pub(super) fn halves(encoding: &Encoding) -> Decoded<Step> {
    refuse(encoding.format != Format::Vop3p, "this encoding")?;
    let both = [half(encoding, false)?, half(encoding, true)?];
    fallible(move |wave, surroundings| Instruction::run_both(&both, wave, surroundings.workspace))
}

/// Decodes `v_fma_mix` and the dot products.
pub(super) fn mixed(encoding: &Encoding) -> Decoded<Instruction> {
    let name = encoding.name;
    let mut instruction = Instruction::new(encoding, name, long_fields(encoding))?;
    let set = |bits: [u32; 3]| bits.map(|bit| encoding.bit(bit));
    if name.starts_with("dot") {
        let plain =
            [OP_SEL, NEG, NEG_HI].map(set) == [[false; 3]; 3] && set(OP_SEL_HI) == [true; 3];
        refuse(!plain, "op_sel or neg")?;
        return Ok(instruction);
    }
    for (position, code) in long_fields(encoding).sources.into_iter().enumerate() {
        let operand = &mut instruction.sources[position];
        // Here `op_sel_hi` marks an `f16`, and `neg_hi` means `abs`.
        if set(OP_SEL_HI)[position] {
            *operand = source(encoding, code, Kind::F16)?;
            (operand.part, operand.widen) = (Some(Part::half(set(OP_SEL)[position])), true);
        }
        (operand.neg, operand.abs) = (set(NEG)[position], set(NEG_HI)[position]);
    }
    if name != "fma_mix_f32" {
        instruction.write_part(Some(Part::half(name == "fma_mixhi_f16")), true);
    }
    Ok(instruction)
}
