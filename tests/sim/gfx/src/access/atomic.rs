//! What atomic operations compute.

use half::f16;

use crate::decode::{Decoded, lacking};

/// The new value, from the old one and two operands. Narrow values are zero-extended.
pub(super) type Update = fn(u64, u64, u64) -> u64;

fn doubles(old: u64, data: u64, combine: fn(f64, f64) -> f64) -> u64 {
    combine(f64::from_bits(old), f64::from_bits(data)).to_bits()
}

fn singles(old: u64, data: u64, combine: fn(f32, f32) -> f32) -> u64 {
    combine(f32::from_bits(old as u32), f32::from_bits(data as u32)).to_bits().into()
}

fn add_halves(old: u64, data: u64) -> u64 {
    let half = |bits: u64, shift: u32| f16::from_bits((bits >> shift) as u16);
    let sum = |shift| u64::from((half(old, shift) + half(data, shift)).to_bits()) << shift;
    sum(0) | sum(16)
}

/// The operation `stem` on a type such as `u32`, and how many operands it has.
pub(super) fn operation(stem: &str, of: &str) -> Decoded<(Update, usize)> {
    let update: Update = match (stem, of) {
        ("cmpswap", _) => {
            return Ok((|old, new, expected| if old == expected { new } else { old }, 2));
        }
        ("cmpst", "b32" | "b64") => {
            return Ok((|old, expected, new| if old == expected { new } else { old }, 2));
        }
        ("mskor", _) => return Ok((|old, mask, bits| old & !mask | bits, 2)),
        ("swap" | "wrxchg", _) => |_, data, _| data,
        ("add", "f32") => |old, data, _| singles(old, data, |a, b| a + b),
        ("min", "f32") => |old, data, _| singles(old, data, f32::min),
        ("max", "f32") => |old, data, _| singles(old, data, f32::max),
        ("add", "f64") => |old, data, _| doubles(old, data, |a, b| a + b),
        ("min", "f64") => |old, data, _| doubles(old, data, f64::min),
        ("max", "f64") => |old, data, _| doubles(old, data, f64::max),
        ("pk_add", "f16") => |old, data, _| add_halves(old, data),
        ("add", _) => |old, data, _| old.wrapping_add(data),
        ("sub", _) => |old, data, _| old.wrapping_sub(data),
        ("rsub", _) => |old, data, _| data.wrapping_sub(old),
        ("min", "i32") | ("smin", "b32") => |old, data, _| (old as i32).min(data as i32) as u64,
        ("max", "i32") | ("smax", "b32") => |old, data, _| (old as i32).max(data as i32) as u64,
        ("min", "i64") | ("smin", "b64") => |old, data, _| (old as i64).min(data as i64) as u64,
        ("max", "i64") | ("smax", "b64") => |old, data, _| (old as i64).max(data as i64) as u64,
        ("min" | "umin", _) => |old, data, _| old.min(data),
        ("max" | "umax", _) => |old, data, _| old.max(data),
        ("and", _) => |old, data, _| old & data,
        ("or", _) => |old, data, _| old | data,
        ("xor", _) => |old, data, _| old ^ data,
        ("inc", _) => |old, limit, _| if old >= limit { 0 } else { old + 1 },
        ("dec", _) => |old, limit, _| if old == 0 || old > limit { limit } else { old - 1 },
        _ => return lacking(),
    };
    Ok((update, 1))
}
