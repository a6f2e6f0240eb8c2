//! Floating-point operations and conversions.
//!
//! Most are computed in `f64`. For the basic operations on narrower types, that has enough spare
//! bits that rounding twice gives the same result as rounding once.

use std::f64::consts::TAU;

use half::f16;

use super::operation::{Lane, Operation, op1, op2, op3, op4};

pub(super) trait Float: Lane + Into<f64> {
    /// The number of bits in the fraction.
    const FRACTION: i32;
    /// The exponent of the largest finite number.
    const MAX_EXPONENT: i32;
    fn round(value: f64) -> Self;
    fn bits(self) -> u64;
    fn fused(self, factor: Self, addend: Self) -> Self;

    fn is_denormal(value: f64) -> bool {
        value != 0.0 && value.abs() < power_of_two(1 - Self::MAX_EXPONENT)
    }
}

impl Float for f16 {
    const FRACTION: i32 = 10;
    const MAX_EXPONENT: i32 = 15;
    fn round(value: f64) -> Self {
        // An inexact `f32` is made odd, so that it cannot be mistaken for a tie.
        let near = value as f32;
        let toward_zero = near.to_bits() - u32::from(f64::from(near).abs() > value.abs());
        Self::from_f32(f32::from_bits(toward_zero | u32::from(f64::from(near) != value)))
    }
    fn bits(self) -> u64 {
        self.to_bits().into()
    }
    fn fused(self, factor: Self, addend: Self) -> Self {
        Float::round(self.to_f64() * factor.to_f64() + addend.to_f64())
    }
}

macro_rules! native_floats {
    ($($type:ty),*) => {$(
        impl Float for $type {
            const FRACTION: i32 = Self::MANTISSA_DIGITS as i32 - 1;
            const MAX_EXPONENT: i32 = Self::MAX_EXP - 1;
            fn round(value: f64) -> Self {
                value as Self
            }
            fn bits(self) -> u64 {
                self.to_bits().into()
            }
            fn fused(self, factor: Self, addend: Self) -> Self {
                self.mul_add(factor, addend)
            }
        }
    )*};
}

native_floats!(f32, f64);

/// For exponents of normal numbers.
fn power_of_two(exponent: i32) -> f64 {
    f64::from_bits(((exponent + 1023) as u64) << 52)
}

/// A fraction from 0.5 up to 1 and an exponent; or the value and 0, if it is 0 or not finite.
fn split(value: f64) -> (f64, i32) {
    if value == 0.0 || !value.is_finite() {
        return (value, 0);
    }
    let boost = if value.is_subnormal() { 64 } else { 0 };
    let bits = (value * power_of_two(boost)).to_bits();
    (f64::from_bits(bits & !(0x7ff << 52) | 1022 << 52), (bits >> 52 & 0x7ff) as i32 - 1022 - boost)
}

/// `value` times two to the `exponent`, rounded once.
fn scale(value: f64, exponent: i32) -> f64 {
    let (fraction, own) = split(value);
    let total = own.saturating_add(exponent).clamp(-1200, 1200);
    fraction * power_of_two(total / 2) * power_of_two(total - total / 2)
}

/// The smaller operand, where -0 is below 0 and a NaN loses.
fn minimum(a: f64, b: f64) -> f64 {
    if a < b || b.is_nan() || (a == b && a.is_sign_negative()) { a } else { b }
}

fn maximum(a: f64, b: f64) -> f64 {
    -minimum(-a, -b)
}

fn median(a: f64, b: f64, c: f64) -> f64 {
    if a.is_nan() || b.is_nan() || c.is_nan() {
        minimum(minimum(a, b), c)
    } else {
        maximum(minimum(a, b), minimum(maximum(a, b), c))
    }
}

/// The bit for `value` in the mask of `v_cmp_class`.
fn class<T: Float>(value: T) -> u32 {
    let wide: f64 = value.into();
    let magnitude = match wide.abs() {
        _ if wide.is_nan() => return 1 << (value.bits() >> (T::FRACTION - 1) & 1),
        0.0 => 0,
        _ if T::is_denormal(wide) => 1,
        f64::INFINITY => 3,
        _ => 2,
    };
    1 << if wide.is_sign_negative() { 5 - magnitude } else { 6 + magnitude }
}

/// How far `v_div_scale` moves an exponent, and the gap between two that it takes for huge.
fn division_limits<T: Float>() -> (i32, i32) {
    if T::KIND.bits() == 64 { (128, 768) } else { (64, 96) }
}

/// Scales `value`, which is the numerator or the denominator, so that the steps of a division meet
/// neither denormals nor overflow. The flag says that the quotient is scaled too.
fn scale_for_division<T: Float>(value: T, denominator: T, numerator: T) -> (T, bool) {
    let (value, denominator, numerator) = (value.into(), denominator.into(), numerator.into());
    let (step, huge) = division_limits::<T>();
    let only = |operand: f64, step| if value == operand { step } else { 0 };
    let (top, gap) = (split(numerator).1, split(numerator).1 - split(denominator).1);
    let tiny_quotient = (numerator / denominator).abs() < power_of_two(1 - T::MAX_EXPONENT);
    let (exponent, flag) = match (T::is_denormal(1.0 / denominator), tiny_quotient) {
        _ if numerator == 0.0 || denominator == 0.0 => return (T::round(f64::NAN), false),
        _ if gap >= huge => (only(denominator, step), true),
        _ if T::is_denormal(denominator) => (step, false),
        (true, true) => (only(denominator, -step), true),
        (true, false) => (-step, false),
        (false, true) => (only(numerator, step), true),
        _ if top + T::MAX_EXPONENT - 1 <= T::FRACTION + 1 => (step, false),
        _ => (0, false),
    };
    (T::round(scale(value, exponent)), flag)
}

/// The last step of a division, which undoes the scaling. A denormal `f64` is rounded twice.
fn finish_division<T: Float>(a: T, b: T, quotient: T, scaled: bool) -> T {
    if !scaled {
        return a.fused(b, quotient);
    }
    let (step, quotient) = (division_limits::<T>().0, quotient.into());
    let exponent = if quotient.abs() >= 1.0 { step } else { -step };
    T::round(scale(a.into().mul_add(b.into(), quotient), exponent))
}

/// Replaces the quotient where the steps that computed it do not apply.
fn fix_division(quotient: f64, denominator: f64, numerator: f64) -> f64 {
    let ordinary = |value: f64| value.is_finite() && value != 0.0;
    let exact = numerator / denominator;
    let computed = ordinary(denominator) && ordinary(numerator) && quotient.is_finite();
    if computed { quotient.copysign(exact) } else { exact }
}

/// The multiply-add that rounds twice. In `f32` it never keeps denormals.
fn unfused<T: Float>(a: T, b: T, c: T) -> T {
    let flush = |value: T| match value.into() {
        wide if T::KIND.bits() == 32 && T::is_denormal(wide) => 0f64.copysign(wide),
        wide => wide,
    };
    T::round(flush(T::round(flush(T::round(flush(a) * flush(b))) + flush(c))))
}

fn of_type<T: Float>(stem: &str) -> Option<Operation> {
    let unary = |function: fn(f64) -> f64| op1(move |a: T| T::round(function(a.into())));
    let binary = |function: fn(f64, f64) -> f64| {
        op2(move |a: T, b: T| T::round(function(a.into(), b.into())))
    };
    let ternary = |function: fn(f64, f64, f64) -> f64| {
        op3(move |a: T, b: T, c: T| T::round(function(a.into(), b.into(), c.into())))
    };
    Some(match stem {
        "add" => op2(|a: T, b: T| T::round(a.into() + b.into())),
        "sub" => op2(|a: T, b: T| T::round(a.into() - b.into())),
        "mul" => op2(|a: T, b: T| T::round(a.into() * b.into())),
        "subrev" => binary(|a, b| b - a),
        "mul_legacy" => binary(|a, b| if a == 0.0 || b == 0.0 { 0.0 } else { a * b }),
        "fma" | "fmac" | "fma_legacy" => op3(T::fused),
        "mad" | "mac" | "madak" | "madmk" => op3(unfused::<T>),
        "min" => binary(minimum),
        "max" => binary(maximum),
        "min3" => ternary(|a, b, c| minimum(minimum(a, b), c)),
        "max3" => ternary(|a, b, c| maximum(maximum(a, b), c)),
        "med3" => ternary(median),
        "trunc" => unary(f64::trunc),
        "ceil" => unary(f64::ceil),
        "floor" => unary(f64::floor),
        "rndne" => unary(f64::round_ties_even),
        "fract" => op1(|a: T| {
            let (a, below_one) = (a.into(), 1.0 - power_of_two(-T::FRACTION - 1));
            T::round((a - a.floor()).clamp(0.0, below_one))
        }),
        "rcp" | "rcp_iflag" => unary(f64::recip),
        "sqrt" => unary(f64::sqrt),
        "rsq" => unary(|a| a.sqrt().recip()),
        "exp" => unary(f64::exp2),
        "log" => unary(f64::log2),
        "sin" => unary(|turns| (turns.fract() * TAU).sin()),
        "cos" => unary(|turns| (turns.fract() * TAU).cos()),
        "frexp_mant" => unary(|a| split(a).0),
        "frexp_exp_i32" => op1(|a: T| split(a.into()).1),
        "ldexp" => op2(|a: T, exponent: i32| T::round(scale(a.into(), exponent))),
        "div_scale" => op3(scale_for_division::<T>),
        "div_fmas" => op4(finish_division::<T>),
        "div_fixup" | "div_fixup_legacy" => ternary(fix_division),
        "class" => op2(|a: T, classes: u32| class(a) & classes != 0).bitwise(),
        _ => return None,
    })
}

fn pack(low: f16, high: f16) -> u32 {
    u32::from(low.to_bits()) | u32::from(high.to_bits()) << 16
}

fn half_toward_zero(value: f32) -> f16 {
    let near = f16::from_f32(value);
    f16::from_bits(near.to_bits() - u16::from(near.to_f32().abs() > value.abs()))
}

pub(super) fn operation(name: &str) -> Option<Operation> {
    let byte = |index: usize| op1(move |a: u32| f32::from(a.to_le_bytes()[index]));
    // Like the hardware, `as` saturates and turns NaN into 0.
    Some(match name {
        "cvt_f32_i32" => op1(|a: i32| a as f32),
        "cvt_f32_u32" => op1(|a: u32| a as f32),
        "cvt_f64_i32" => op1(|a: i32| f64::from(a)),
        "cvt_f64_u32" => op1(|a: u32| f64::from(a)),
        "cvt_i32_f32" => op1(|a: f32| a as i32),
        "cvt_u32_f32" => op1(|a: f32| a as u32),
        "cvt_i32_f64" => op1(|a: f64| a as i32),
        "cvt_u32_f64" => op1(|a: f64| a as u32),
        "cvt_flr_i32_f32" => op1(|a: f32| a.floor() as i32),
        "cvt_rpi_i32_f32" => op1(|a: f32| (f64::from(a) + 0.5).floor() as i32),
        "cvt_f32_f64" => op1(|a: f64| a as f32),
        "cvt_f64_f32" => op1(|a: f32| f64::from(a)),
        "cvt_f16_f32" => op1(f16::from_f32),
        "cvt_f32_f16" => op1(f16::to_f32),
        "cvt_f16_u16" => op1(|a: u16| f16::from_f32(a.into())),
        "cvt_f16_i16" => op1(|a: i16| f16::from_f32(a.into())),
        "cvt_u16_f16" => op1(|a: f16| a.to_f32() as u16),
        "cvt_i16_f16" => op1(|a: f16| a.to_f32() as i16),
        "cvt_f32_ubyte0" => byte(0),
        "cvt_f32_ubyte1" => byte(1),
        "cvt_f32_ubyte2" => byte(2),
        "cvt_f32_ubyte3" => byte(3),
        "cvt_pkrtz_f16_f32" => op2(|a, b| pack(half_toward_zero(a), half_toward_zero(b))),
        "pack_b32_f16" => op2(pack),
        "frexp_exp_i16_f16" => op1(|a: f16| split(a.into()).1 as i16),
        "ldexp_f16" => op2(|a: f16, by: i16| <f16 as Float>::round(scale(a.into(), by.into()))),
        "fma_mix_f32" => op3(f32::mul_add),
        "fma_mixlo_f16" | "fma_mixhi_f16" => op3(|a: f32, b, c| f16::from_f32(a.mul_add(b, c))),
        "dot2_f32_f16" | "dot2c_f32_f16" => op3(|a: u32, b: u32, sum: f32| {
            let half = |word: u32, first: u32| f16::from_bits((word >> first) as u16).to_f64();
            (half(a, 0) * half(b, 0) + half(a, 16) * half(b, 16) + f64::from(sum)) as f32
        }),
        _ => match name.rsplit_once('_')? {
            (stem, "f16") => of_type::<f16>(stem)?,
            (stem, "f32") => of_type::<f32>(stem)?,
            (stem, "f64") => of_type::<f64>(stem)?,
            _ => return None,
        },
    })
}
