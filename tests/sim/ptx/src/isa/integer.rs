//! Integer arithmetic, with and without carry.

use super::{Decoded, Decoder, action};
use crate::types::*;

const WORDS: &[Type] = &[U32, S32];

pub fn decode(d: &mut Decoder) -> Decoded {
    let opcode = d.opcode;
    match opcode {
        "addc" | "subc" | "madc" => {
            let sets_carry = d.flag("cc");
            extended(d, true, sets_carry)
        }
        "add" | "sub" | "mad" if d.flag("cc") => extended(d, false, true),
        "add" | "sub" if d.flag("sat") => {
            let (ty, sign) = (d.ty(&[&[S32]])?, if d.opcode == "add" { 1 } else { -1 });
            d.pure(ty, [ty; 2], move |[a, b]| ty.saturate(ty.integer(a) + sign * ty.integer(b)))
        }
        "add" => binary(d, |_, a, b| a.wrapping_add(b)),
        "sub" => binary(d, |_, a, b| a.wrapping_sub(b)),
        "min" => binary(d, |ty, a, b| ty.integer(a).min(ty.integer(b)) as u64),
        "max" => binary(d, |ty, a, b| ty.integer(a).max(ty.integer(b)) as u64),
        // The ISA leaves the result of a division by zero unspecified, and does not trap.
        "div" => {
            binary(d, |ty, a, b| ty.integer(a).checked_div(ty.integer(b)).unwrap_or(-1) as u64)
        }
        "rem" => {
            binary(d, |ty, a, b| ty.integer(a).checked_rem(ty.integer(b)).unwrap_or(-1) as u64)
        }
        "neg" | "abs" => {
            let (ty, always) = (d.ty(&[&[S16, S32, S64]])?, d.opcode == "neg");
            d.pure(ty, [ty], move |[a]| if always || (a as i64) < 0 { a.wrapping_neg() } else { a })
        }
        "sad" => {
            let ty = d.ty(&[INTEGERS])?;
            let distance = move |a, b| ty.integer(a).abs_diff(ty.integer(b)) as u64;
            d.pure(ty, [ty; 3], move |[a, b, c]| c.wrapping_add(distance(a, b)))
        }
        "mul" | "mad" => match d.one_of(&["lo", "hi", "wide"])? {
            "hi" => {
                let ty = d.ty(&[INTEGERS])?;
                multiply(d, ty, ty, true, move |a, b| high_product(ty, a, b))
            }
            "lo" => {
                let ty = d.ty(&[INTEGERS])?;
                multiply(d, ty, ty, false, u64::wrapping_mul)
            }
            _ => {
                let ty = d.ty(&[WORDS, &[U16, S16]])?;
                multiply(d, Type { bits: 2 * ty.bits, ..ty }, ty, false, u64::wrapping_mul)
            }
        },
        "mul24" | "mad24" => {
            let (shift, ty) = (d.choice(&[("lo", 0), ("hi", 16)])?, d.ty(&[WORDS])?);
            let narrow = Type { bits: 24, ..ty };
            multiply(d, ty, ty, shift != 0, move |a, b| {
                ty.extend(narrow.extend(a).wrapping_mul(narrow.extend(b)) >> shift)
            })
        }
        "dp4a" => dot_product(d, 8, 0),
        "dp2a" => {
            let skipped = d.choice(&[("lo", 0), ("hi", 16)])?;
            dot_product(d, 16, skipped)
        }
        _ => Ok(None),
    }
}

fn binary(
    d: &mut Decoder,
    compute: impl Fn(Type, u64, u64) -> u64 + Send + Sync + 'static,
) -> Decoded {
    let ty = d.ty(&[INTEGERS])?;
    d.pure(ty, [ty; 2], move |[a, b]| compute(ty, a, b))
}

fn high_product(ty: Type, a: u64, b: u64) -> u64 {
    (ty.integer(a).wrapping_mul(ty.integer(b)) >> ty.bits) as u64
}

/// A product, to which the `mad` forms add a third operand.
fn multiply(
    d: &mut Decoder,
    out: Type,
    ty: Type,
    may_saturate: bool,
    product: impl Fn(u64, u64) -> u64 + Send + Sync + 'static,
) -> Decoded {
    if d.opcode.starts_with("mul") {
        d.pure(out, [ty; 2], move |[a, b]| product(a, b))
    } else if may_saturate && ty == S32 && d.flag("sat") {
        d.pure(ty, [ty; 3], move |[a, b, c]| ty.saturate(ty.integer(product(a, b)) + ty.integer(c)))
    } else {
        d.pure(out, [ty, ty, out], move |[a, b, c]| product(a, b).wrapping_add(c))
    }
}

/// Multiplies the `bits`-bit parts of the first operand by bytes of the second, and accumulates.
fn dot_product(d: &mut Decoder, bits: u32, skipped: u32) -> Decoded {
    let (left, right) = (Type { bits, ..d.ty(&[WORDS])? }, Type { bits: 8, ..d.ty(&[WORDS])? });
    d.pure(U32, [U32; 3], move |[a, b, c]| {
        let term =
            |i| left.extend(a >> (i * bits)).wrapping_mul(right.extend(b >> (skipped + 8 * i)));
        (0..32 / bits).map(term).fold(c, u64::wrapping_add)
    })
}

/// The instructions that read or write the carry flag.
///
/// A subtraction adds the complement, so it leaves the flag set when it does not borrow. The ISA
/// does not say so, but nvcc's 128-bit division follows `subc.cc` with `addc` and depends on it.
fn extended(d: &mut Decoder, uses_carry: bool, sets_carry: bool) -> Decoded {
    let ty = d.ty(&[WORDS, &[U64, S64]])?;
    let (result, [a, b]) = (d.destination(ty)?, d.sources([ty; 2])?);
    let subtracts = d.opcode.starts_with("sub");
    let addend = match d.opcode.starts_with("mad") {
        true => Some((d.one_of(&["lo", "hi"])? == "hi", d.source(ty)?)),
        false => None,
    };
    action(move |m| {
        let (a, b) = (ty.extend(m.get(&a)), ty.extend(m.get(&b)));
        let (left, right) = match &addend {
            None => (a, if subtracts { !b } else { b }),
            Some((true, c)) => (high_product(ty, a, b), m.get(c)),
            Some((false, c)) => (a.wrapping_mul(b), m.get(c)),
        };
        let carry = if uses_carry { m.thread.carry } else { subtracts };
        let total =
            u128::from(left & ty.mask()) + u128::from(right & ty.mask()) + u128::from(carry);
        if sets_carry {
            m.thread.carry = total >> ty.bits != 0;
        }
        m.set(result, total as u64);
    })
}
