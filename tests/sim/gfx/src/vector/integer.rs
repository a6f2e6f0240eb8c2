//! Integer and bit operations, and the comparisons.

use std::cmp::Ordering;

use half::f16;

use super::operation::{Lane, Operation, op1, op2, op3, op4};
use crate::opcodes::RELATIONS;
use crate::wave::{field, join, ones, sign_extend};

/// An integer type whose arithmetic fits in `i64`.
trait Integer: Lane + Ord + Into<i64> {
    fn wrap(value: i64) -> Self;
    fn saturate(value: i64) -> Self;
}

macro_rules! integers {
    ($($type:ty),*) => {$(
        impl Integer for $type {
            fn wrap(value: i64) -> Self {
                value as Self
            }
            fn saturate(value: i64) -> Self {
                value.clamp(Self::MIN.into(), Self::MAX.into()) as Self
            }
        }
    )*};
}

integers!(u16, i16, u32, i32);

/// An operation that wraps, or saturates if the clamp bit is set.
fn clamped<T: Integer>(
    clamp: bool,
    function: impl Fn(i64, i64) -> i64 + Send + 'static,
) -> Operation {
    if clamp {
        op2(move |a: T, b: T| T::saturate(function(a.into(), b.into()))).saturating()
    } else {
        op2(move |a: T, b: T| T::wrap(function(a.into(), b.into())))
    }
}

fn of_type<T: Integer>(stem: &str, clamp: bool) -> Option<Operation> {
    let shift = |count: T| count.into() & (T::KIND.bits() as i64 - 1);
    Some(match stem {
        "add" => clamped::<T>(clamp, i64::wrapping_add),
        "sub" => clamped::<T>(clamp, i64::wrapping_sub),
        "subrev" => clamped::<T>(clamp, |a, b| b.wrapping_sub(a)),
        "mul_lo" => op2(|a: T, b: T| T::wrap(a.into().wrapping_mul(b.into()))),
        "mul_hi" => op2(|a: T, b: T| T::wrap(a.into().wrapping_mul(b.into()) >> 32)),
        "mad" | "mad_legacy" => {
            op3(|a: T, b: T, c: T| T::wrap(a.into().wrapping_mul(b.into()).wrapping_add(c.into())))
        }
        "min" => op2(T::min),
        "max" => op2(T::max),
        "min3" => op3(|a: T, b: T, c: T| a.min(b).min(c)),
        "max3" => op3(|a: T, b: T, c: T| a.max(b).max(c)),
        "med3" => op3(|a: T, b: T, c: T| a.min(b).max(a.max(b).min(c))),
        "lshlrev" => op2(move |count: T, a: T| T::wrap(a.into() << shift(count))),
        "lshrrev" | "ashrrev" => op2(move |count: T, a: T| T::wrap(a.into() >> shift(count))),
        _ => return None,
    })
}

fn add(a: u32, b: u32, carry: bool) -> (u32, bool) {
    let (sum, first) = a.overflowing_add(b);
    let (sum, second) = sum.overflowing_add(carry.into());
    (sum, first | second)
}

fn subtract(a: u32, b: u32, borrow: bool) -> (u32, bool) {
    let (difference, carry) = add(a, !b, !borrow);
    (difference, !carry)
}

fn unsigned_24(a: u32, b: u32) -> u64 {
    u64::from(a & 0xff_ffff).wrapping_mul((b & 0xff_ffff).into())
}

fn signed_24(a: u32, b: u32) -> u64 {
    sign_extend(a.into(), 24).wrapping_mul(sign_extend(b.into(), 24)) as u64
}

/// `count`, or -1 if there was no bit to find.
fn found(count: u32) -> u32 {
    if count == 32 { u32::MAX } else { count }
}

fn permute(high: u32, low: u32, selectors: u32) -> u32 {
    let bytes = join(low, high).to_le_bytes();
    u32::from_le_bytes(selectors.to_le_bytes().map(|selector| match usize::from(selector) {
        byte @ 0..8 => bytes[byte],
        sign @ 8..12 => (bytes[2 * (sign - 8) + 1] as i8 >> 7) as u8,
        12 => 0,
        _ => 0xff,
    }))
}

/// Adds to `sum` a term for each pair of `width`-bit elements.
fn accumulate(width: u32, signed: bool, term: fn(i64, i64) -> i64) -> Operation {
    op3(move |a: u32, b: u32, sum: u32| {
        let element = |word, index| {
            let bits = u64::from(field(word, index * width, width));
            if signed { sign_extend(bits, width) } else { bits as i64 }
        };
        let terms = (0..32 / width).map(|index| term(element(a, index), element(b, index)));
        sum.wrapping_add(terms.sum::<i64>() as u32)
    })
}

pub(super) fn operation(name: &str, clamp: bool) -> Option<Operation> {
    let dot = |width, signed| accumulate(width, signed, |a, b| a * b);
    let distance = |width| accumulate(width, false, |a, b| (a - b).abs());
    Some(match name {
        "mov_b32" => op1(|a: u32| a),
        // Its operands are floats only so that they can be negated.
        "cndmask_b32" => op3(|a: f32, b: f32, mask: bool| if mask { b } else { a }).bitwise(),
        "not_b32" => op1(|a: u32| !a),
        "and_b32" => op2(|a: u32, b: u32| a & b),
        "or_b32" => op2(|a: u32, b: u32| a | b),
        "xor_b32" => op2(|a: u32, b: u32| a ^ b),
        "xnor_b32" => op2(|a: u32, b: u32| !(a ^ b)),
        "or3_b32" => op3(|a: u32, b: u32, c: u32| a | b | c),
        "and_or_b32" => op3(|a: u32, b: u32, c: u32| a & b | c),
        "lshl_or_b32" => op3(|a: u32, b: u32, c: u32| a.wrapping_shl(b) | c),
        "lshl_add_u32" => op3(|a: u32, b: u32, c: u32| a.wrapping_shl(b).wrapping_add(c)),
        "add_lshl_u32" => op3(|a: u32, b: u32, c: u32| a.wrapping_add(b).wrapping_shl(c)),
        "add3_u32" => op3(|a: u32, b: u32, c: u32| a.wrapping_add(b).wrapping_add(c)),
        "xad_u32" => op3(|a: u32, b: u32, c: u32| (a ^ b).wrapping_add(c)),
        "add_co_u32" => op2(|a, b| add(a, b, false)),
        "sub_co_u32" => op2(|a, b| subtract(a, b, false)),
        "subrev_co_u32" => op2(|a, b| subtract(b, a, false)),
        "addc_co_u32" => op3(add),
        "subb_co_u32" => op3(subtract),
        "subbrev_co_u32" => op3(|a, b, borrow| subtract(b, a, borrow)),
        "mul_u32_u24" => op2(|a, b| unsigned_24(a, b) as u32),
        "mul_i32_i24" => op2(|a, b| signed_24(a, b) as u32),
        "mul_hi_u32_u24" => op2(|a, b| (unsigned_24(a, b) >> 32) as u32),
        "mul_hi_i32_i24" => op2(|a, b| (signed_24(a, b) >> 32) as u32),
        "mad_u32_u24" => op3(|a, b, c: u32| c.wrapping_add(unsigned_24(a, b) as u32)),
        "mad_i32_i24" => op3(|a, b, c: u32| c.wrapping_add(signed_24(a, b) as u32)),
        "mad_u32_u16" => op3(|a: u16, b: u16, c: u32| c.wrapping_add(u32::from(a) * u32::from(b))),
        "mad_i32_i16" => op3(|a: i16, b: i16, c: i32| c.wrapping_add(i32::from(a) * i32::from(b))),
        "mad_u64_u32" => {
            op3(|a: u32, b: u32, c: u64| c.overflowing_add(u64::from(a) * u64::from(b)))
        }
        "mad_i64_i32" => op3(|a: i32, b: i32, c: i64| {
            let sum = i128::from(i64::from(a) * i64::from(b)) + i128::from(c);
            (sum as i64, sum < 0)
        }),
        "lshlrev_b64" => op2(|count: u32, a: u64| a.wrapping_shl(count)),
        "lshrrev_b64" => op2(|count: u32, a: u64| a.wrapping_shr(count)),
        "ashrrev_i64" => op2(|count: u32, a: i64| a.wrapping_shr(count)),
        "bfe_u32" => op3(|a, first: u32, width: u32| field(a, first & 31, width & 31)),
        "bfe_i32" => op3(|a: i32, first: u32, width: u32| {
            sign_extend(a.wrapping_shr(first) as u64, width & 31) as i32
        }),
        "bfi_b32" => op3(|mask: u32, a: u32, b: u32| mask & a | !mask & b),
        "bfm_b32" => op2(|width: u32, first: u32| (ones(width & 31) as u32).wrapping_shl(first)),
        "bfrev_b32" => op1(u32::reverse_bits),
        "bcnt_u32_b32" => op2(|a: u32, b: u32| a.count_ones().wrapping_add(b)),
        "ffbh_u32" => op1(|a: u32| found(a.leading_zeros())),
        "ffbh_i32" => op1(|a: i32| found((a ^ a >> 31).leading_zeros())),
        "ffbl_b32" => op1(|a: u32| found(a.trailing_zeros())),
        "alignbit_b32" => op3(|a, b, bits: u32| (join(b, a) >> (bits & 31)) as u32),
        "alignbyte_b32" => op3(|a, b, bytes: u32| (join(b, a) >> (8 * (bytes & 3))) as u32),
        "perm_b32" => op3(permute),
        // The last operand is the lane's own number.
        "mbcnt_lo_u32_b32" => op4(|mask: u32, sum: u32, (), lane: u32| {
            sum.wrapping_add((mask & ones(lane) as u32).count_ones())
        }),
        "mbcnt_hi_u32_b32" => op4(|mask: u32, sum: u32, (), lane: u32| {
            sum.wrapping_add((mask & (ones(lane) >> 32) as u32).count_ones())
        }),
        "cvt_pk_u16_u32" => op2(|a: u32, b: u32| a.min(0xffff) | b.min(0xffff) << 16),
        "cvt_pk_i16_i32" => op2(|a: i32, b: i32| {
            let narrow = |value: i32| u32::from(i16::saturate(value.into()) as u16);
            narrow(a) | narrow(b) << 16
        }),
        "sad_u8" => distance(8),
        "sad_u16" => distance(16),
        "sad_u32" => distance(32),
        "dot2_i32_i16" | "dot2c_i32_i16" => dot(16, true),
        "dot4_i32_i8" | "dot4c_i32_i8" => dot(8, true),
        "dot8_i32_i4" | "dot8c_i32_i4" => dot(4, true),
        "dot2_u32_u16" => dot(16, false),
        "dot4_u32_u8" => dot(8, false),
        "dot8_u32_u4" => dot(4, false),
        _ => match name.rsplit_once('_')? {
            (stem, "u32" | "b32") => of_type::<u32>(stem, clamp)?,
            (stem, "i32") => of_type::<i32>(stem, clamp)?,
            (stem, "u16" | "b16") => of_type::<u16>(stem, clamp)?,
            (stem, "i16") => of_type::<i16>(stem, clamp)?,
            _ => return None,
        },
    })
}

/// The comparison `relation`, such as `nlt`, of a type such as `f32`.
pub(super) fn comparison(relation: &str, of: &str) -> Option<Operation> {
    fn holds<T: Lane + PartialOrd>([less, equal, greater, unordered]: [bool; 4]) -> Operation {
        op2(move |a: T, b: T| match a.partial_cmp(&b) {
            Some(Ordering::Less) => less,
            Some(Ordering::Equal) => equal,
            Some(Ordering::Greater) => greater,
            None => unordered,
        })
    }
    let relation = match relation {
        "ne" => "lg",
        "t" => "tru",
        other => other,
    };
    let bits = RELATIONS.split(' ').position(|name| name == relation)?;
    let outcomes = [1, 2, 4, 8].map(|bit| bits & bit != 0);
    Some(match of {
        "u16" => holds::<u16>(outcomes),
        "i16" => holds::<i16>(outcomes),
        "u32" => holds::<u32>(outcomes),
        "i32" => holds::<i32>(outcomes),
        "u64" => holds::<u64>(outcomes),
        "i64" => holds::<i64>(outcomes),
        "f16" => holds::<f16>(outcomes),
        "f32" => holds::<f32>(outcomes),
        "f64" => holds::<f64>(outcomes),
        _ => return None,
    })
}
