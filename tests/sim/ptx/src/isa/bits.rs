//! Logic, shifts and operations on bit fields.

use super::{Decoded, Decoder};
use crate::types::*;

const WIDE_BITS: &[Type] = &[B32, B64];
const WIDE_INTEGERS: &[Type] = &[U32, U64, S32, S64];

pub fn decode(d: &mut Decoder) -> Decoded {
    match d.opcode {
        "and" => logic(d, |[a, b]| a & b),
        "or" => logic(d, |[a, b]| a | b),
        "xor" => logic(d, |[a, b]| a ^ b),
        "not" => logic(d, |[a]| !a),
        "cnot" => logic(d, |[a]| (a == 0).into()),
        "lop3" => {
            let ty = d.ty(&[&[B32]])?;
            d.pure(ty, [ty; 4], |[a, b, c, table]| {
                let pick = |value: u64, set: u64| if set != 0 { value } else { !value };
                let rows = (0..8).filter(|row| (table >> row) & 1 != 0);
                rows.fold(0, |all, row| {
                    all | pick(a, row & 4) & pick(b, row & 2) & pick(c, row & 1)
                })
            })
        }
        "shl" => {
            let ty = d.ty(&[BITS])?;
            d.pure(ty, [ty, U32], |[a, count]| a.unbounded_shl(count as u32))
        }
        "shr" => {
            let ty = d.ty(&[BITS, INTEGERS])?;
            d.pure(ty, [ty, U32], move |[a, count]| (ty.integer(a) >> count.min(64)) as u64)
        }
        "shf" => {
            let (left, limit) = (d.one_of(&["l", "r"])? == "l", count_limit(d)?);
            let ty = d.ty(&[&[B32]])?;
            d.pure(ty, [ty; 3], move |[low, high, count]| {
                ((high << 32) | low) >> if left { 32 - limit(count) } else { limit(count) }
            })
        }
        "popc" | "clz" => {
            let (ty, ones) = (d.ty(&[WIDE_BITS])?, d.opcode == "popc");
            d.pure(U32, [ty], move |[a]| {
                if ones { a.count_ones() } else { a.leading_zeros() + ty.bits - 64 }.into()
            })
        }
        "brev" => {
            let ty = d.ty(&[WIDE_BITS])?;
            d.pure(ty, [ty], move |[a]| a.reverse_bits() >> (64 - ty.bits))
        }
        "bfind" => {
            let (as_shift, ty) = (d.flag("shiftamt"), d.ty(&[WIDE_INTEGERS])?);
            d.pure(U32, [ty], move |[a]| {
                let position = if ty.integer(a) < 0 { !a } else { a }.checked_ilog2();
                position.map_or(!0, |at| if as_shift { ty.bits - 1 - at } else { at }.into())
            })
        }
        "bfe" => {
            let ty = d.ty(&[WIDE_INTEGERS])?;
            d.pure(ty, [ty, U32, U32], move |[a, start, length]| {
                let shifted = (ty.integer(a) >> (start & 0xff).min(64)) as u64;
                match (length & 0xff).min(64) as u32 {
                    0 => 0,
                    bits => Type { bits, ..ty }.extend(shifted),
                }
            })
        }
        "bfi" => {
            let ty = d.ty(&[WIDE_BITS])?;
            d.pure(ty, [ty, ty, U32, U32], |[a, b, start, length]| {
                let mask = field(start & 0xff, length & 0xff);
                (b & !mask) | (a.unbounded_shl(start as u32 & 0xff) & mask)
            })
        }
        "bmsk" => {
            let (limit, ty) = (count_limit(d)?, d.ty(&[&[B32]])?);
            d.pure(ty, [ty; 2], move |[start, length]| field(limit(start), limit(length)))
        }
        "szext" => {
            let (limit, ty) = (count_limit(d)?, d.ty(&[&[U32, S32]])?);
            d.pure(ty, [ty, U32], move |[a, bits]| match limit(bits) as u32 {
                0 => 0,
                bits => Type { bits, ..ty }.extend(a),
            })
        }
        "fns" => {
            let ty = d.ty(&[&[B32]])?;
            d.pure(ty, [ty, U32, S32], |[mask, base, nth]| nth_set_bit(mask, base, nth as i64))
        }
        "prmt" => permute(d),
        _ => Ok(None),
    }
}

fn logic<const N: usize>(
    d: &mut Decoder,
    compute: impl Fn([u64; N]) -> u64 + Send + Sync + 'static,
) -> Decoded {
    let ty = d.ty(&[&[PRED], BITS])?;
    d.pure(ty, [ty; N], compute)
}

/// What `.clamp` or `.wrap` does to a number of bits.
fn count_limit(d: &mut Decoder) -> Result<fn(u64) -> u64, String> {
    d.choice::<fn(u64) -> u64>(&[("clamp", |count| count.min(32)), ("wrap", |count| count & 31)])
}

fn field(start: u64, length: u64) -> u64 {
    (!u64::MAX.unbounded_shl(length as u32)).unbounded_shl(start as u32)
}

fn nth_set_bit(mask: u64, base: u64, nth: i64) -> u64 {
    let set = (0..32).filter(|bit| (mask >> bit) & 1 != 0);
    match nth {
        0 => set.into_iter().find(|bit| *bit == base),
        1.. => set.filter(|bit| *bit >= base).nth(nth as usize - 1),
        _ => set.rev().filter(|bit| *bit <= base).nth(-nth as usize - 1),
    }
    .unwrap_or(!0)
}

fn permute(d: &mut Decoder) -> Decoded {
    // Each mode is four selectors of the plain form, of which the operand's low bits pick one.
    let mode = d.option(&[
        ("f4e", [0x3210, 0x4321, 0x5432, 0x6543]),
        ("b4e", [0x5670, 0x6701, 0x7012, 0x0123]),
        ("rc8", [0x0000, 0x1111, 0x2222, 0x3333]),
        ("ecl", [0x3210, 0x3211, 0x3222, 0x3333]),
        ("ecr", [0x0000, 0x1110, 0x2210, 0x3210]),
        ("rc16", [0x1010, 0x3232, 0x1010, 0x3232]),
    ]);
    let ty = d.ty(&[&[B32]])?;
    d.pure(ty, [ty; 3], move |[a, b, c]| {
        let selectors = mode.map_or(c, |rows| rows[c as usize & 3]);
        let bytes = ((b << 32) | a).to_le_bytes();
        let picked = [0, 4, 8, 12].map(|shift| {
            let selector = (selectors >> shift) as usize;
            let byte = bytes[selector & 7];
            if selector & 8 == 0 { byte } else { (byte as i8 >> 7) as u8 }
        });
        u32::from_le_bytes(picked).into()
    })
}
