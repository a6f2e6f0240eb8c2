//! Floating-point arithmetic in single, double and half precision.
//!
//! An `.approx` instruction gives the rounded true value, which is within the ISA's error bounds
//! but may differ from a GPU's in the last bits. A multiply and an add are never fused.

use super::{Decoded, Decoder};
use crate::ieee::{Format, Round};
use crate::types::*;

/// What an instruction does to its inputs and its result, around the arithmetic itself.
#[derive(Clone, Copy)]
pub struct Style {
    pub ty: Type,
    pub format: Format,
    pub ftz: bool,
    pub sat: bool,
    pub relu: bool,
}

impl Style {
    pub fn plain(ty: Type) -> Result<Self, String> {
        let format = ty.format().ok_or("it needs a floating-point type")?;
        Ok(Self { ty, format, ftz: false, sat: false, relu: false })
    }

    /// Applies `.ftz`, `.sat` and `.relu` to one result.
    #[inline]
    pub fn finish(self, bits: u64) -> u64 {
        let (format, bits) = (self.format, self.format.flush(bits, self.ftz));
        if !self.sat && !self.relu {
            bits
        } else if format.is_nan(bits) {
            if self.sat { 0 } else { format.nan() }
        } else if bits & format.sign() != 0 {
            0
        } else if self.sat {
            bits.min(format.one())
        } else {
            bits
        }
    }

    /// Computes one result, or one for each half of a packed type.
    #[inline]
    pub fn apply<const N: usize>(
        self,
        inputs: [u64; N],
        compute: impl Fn(Format, [u64; N]) -> u64,
    ) -> u64 {
        let one = |inputs: [u64; N]| {
            self.finish(compute(self.format, inputs.map(|x| self.format.flush(x, self.ftz))))
        };
        if self.ty.is_packed() {
            one(inputs.map(|x| x & 0xffff)) | (one(inputs.map(|x| x >> 16)) << 16)
        } else {
            one(inputs)
        }
    }

    fn emit<const N: usize>(
        self,
        d: &mut Decoder,
        compute: impl Fn(Format, [u64; N]) -> u64 + Send + Sync + 'static,
    ) -> Decoded {
        d.pure(self.ty, [self.ty; N], move |inputs| self.apply(inputs, &compute))
    }
}

pub fn decode(d: &mut Decoder) -> Decoded {
    if !d.has_float_type() {
        return Ok(None);
    }
    let opcode = d.opcode;
    match opcode {
        "add" => basic(d, |format, [a, b], round| format.add(a, b, round)),
        "sub" => basic(d, |format, [a, b], round| format.sub(a, b, round)),
        "mul" => basic(d, |format, [a, b], round| format.mul(a, b, round)),
        "fma" | "mad" => basic(d, |format, [a, b, c], round| format.fma(a, b, c, round)),
        "abs" => style(d, &[FLOATS, HALVES])?.emit(d, |format, [a]| format.magnitude(a)),
        "neg" => style(d, &[FLOATS, HALVES])?.emit(d, |format, [a]| a ^ format.sign()),
        "copysign" => Style::plain(d.ty(&[FLOATS])?)?
            .emit(d, |format, [a, b]| (a & format.sign()) | format.magnitude(b)),
        "min" | "max" => extremum(d),
        "div" if d.flag("approx") => style(d, &[&[F32]])?.emit(d, |format, [a, b]| {
            // The ISA defines it as a * (1/b), where the reciprocal of a huge number is zero.
            match format.value(b).abs() > 2f64.powi(126) {
                true => format.mul(a, b & format.sign(), Round::Nearest),
                false => format.div(a, b, Round::Nearest),
            }
        }),
        "div" => {
            let round = if d.flag("full") { Round::Nearest } else { rounding(d)? };
            style(d, &[FLOATS])?.emit(d, move |format, [a, b]| format.div(a, b, round))
        }
        "rcp" if d.flag("approx") => approximate(d, &[FLOATS], f64::recip),
        "rcp" => {
            let round = rounding(d)?;
            style(d, &[FLOATS])?.emit(d, move |format, [a]| format.div(format.one(), a, round))
        }
        "sqrt" if d.flag("approx") => approximate(d, &[&[F32]], f64::sqrt),
        "sqrt" => {
            let round = rounding(d)?;
            style(d, &[FLOATS])?.emit(d, move |format, [a]| format.sqrt(a, round))
        }
        "rsqrt" if d.flag("approx") => approximate(d, &[FLOATS], |x| x.sqrt().recip()),
        "sin" if d.flag("approx") => approximate(d, &[&[F32]], f64::sin),
        "cos" if d.flag("approx") => approximate(d, &[&[F32]], f64::cos),
        "lg2" if d.flag("approx") => approximate(d, &[&[F32]], f64::log2),
        "ex2" if d.flag("approx") => approximate(d, &[&[F32], HALVES], f64::exp2),
        "tanh" if d.flag("approx") => approximate(d, &[&[F32], HALVES], f64::tanh),
        "testp" => classify(d),
        _ => Ok(None),
    }
}

fn style(d: &mut Decoder, allowed: &[&[Type]]) -> Result<Style, String> {
    let style = Style::plain(d.ty(allowed)?)?;
    Ok(Style { ftz: style.ty != F64 && d.flag("ftz"), ..style })
}

pub fn rounding(d: &mut Decoder) -> Result<Round, String> {
    d.rounding().ok_or_else(|| "it needs a rounding mode".into())
}

fn basic<const N: usize>(
    d: &mut Decoder,
    compute: impl Fn(Format, [u64; N], Round) -> u64 + Send + Sync + 'static,
) -> Decoded {
    let mut style = style(d, &[FLOATS, HALVES])?;
    let fused = N == 3;
    style.sat = style.ty != F64 && d.flag("sat");
    style.relu = fused && HALVES.contains(&style.ty) && d.flag("relu");
    let round = if fused { rounding(d)? } else { d.rounding().unwrap_or(Round::Nearest) };
    style.emit(d, move |format, inputs| compute(format, inputs, round))
}

fn extremum(d: &mut Decoder) -> Decoded {
    let (wants_less, keeps_nan) = (d.opcode == "min", d.flag("NaN"));
    style(d, &[FLOATS, HALVES])?.emit(d, move |format, [a, b]| {
        match (format.is_nan(a), format.is_nan(b)) {
            // The ISA orders -0 before +0, as `total_cmp` does.
            (false, false) if format.value(a).total_cmp(&format.value(b)).is_lt() == wants_less => {
                a
            }
            (false, false) => b,
            (false, true) if !keeps_nan => a,
            (true, false) if !keeps_nan => b,
            _ => format.nan(),
        }
    })
}

fn approximate(d: &mut Decoder, allowed: &[&[Type]], function: fn(f64) -> f64) -> Decoded {
    let style = Style { ftz: d.flag("ftz"), ..Style::plain(d.ty(allowed)?)? };
    // `rcp.approx.ftz.f64` and `rsqrt.approx.ftz.f64` see and produce only the upper word.
    let kept = if style.ty == F64 && style.ftz { !0 << 32 } else { !0 };
    style.emit(d, move |format, [a]| {
        format.round(function(format.value(a & kept)), Round::Nearest) & kept
    })
}

fn classify(d: &mut Decoder) -> Decoded {
    let class = d.choice::<fn(Format, u64) -> bool>(&[
        ("finite", |format, size| size < format.infinity()),
        ("infinite", |format, size| size == format.infinity()),
        ("number", |format, size| !format.is_nan(size)),
        ("notanumber", |format, size| format.is_nan(size)),
        // The ISA counts zero as normal.
        ("normal", |format, size| size < format.infinity() && format.flush(size, true) == size),
        ("subnormal", |format, size| format.flush(size, true) != size),
    ])?;
    let Style { ty, format, .. } = Style::plain(d.ty(&[FLOATS])?)?;
    d.pure(PRED, [ty], move |[a]| class(format, format.magnitude(a)).into())
}
