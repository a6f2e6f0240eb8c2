//! Integer arithmetic on the halves or bytes of a word, without the operands' lane selectors.

use super::{Decoded, Decoder};
use crate::types::*;

pub fn decode(d: &mut Decoder) -> Decoded {
    let (name, bits) = match d.opcode.split_at(d.opcode.len() - 1) {
        (name, "2") => (name, 16),
        (name, "4") => (name, 8),
        _ => return Ok(None),
    };
    let compute: fn(i128, i128) -> i128 = match name {
        "vadd" => |a, b| a + b,
        "vsub" => |a, b| a - b,
        "vavrg" => |a, b| (a + b + (a + b).signum()) / 2,
        "vabsdiff" => |a, b| (a - b).abs(),
        "vmin" => i128::min,
        "vmax" => i128::max,
        _ => return Ok(None),
    };
    let mut part = || d.ty(&[&[U32, S32]]).map(|ty| Type { bits, ..ty });
    let (out, left, right) = (part()?, part()?, part()?);
    let mode = d.any_of(&["sat", "add"]);
    let (saturates, accumulates) = (mode == Some("sat"), mode == Some("add"));
    d.pure(U32, [U32; 3], move |[a, b, c]| {
        let parts = (0..32).step_by(bits as usize).map(|shift| {
            let input = |ty: Type, word: u64| ty.integer(ty.extend(word >> shift));
            let exact = compute(input(left, a), input(right, b));
            let value = if saturates { out.saturate(exact) } else { exact as u64 };
            if accumulates { value } else { (value & out.mask()) << shift }
        });
        parts.fold(if accumulates { c } else { 0 }, u64::wrapping_add)
    })
}
