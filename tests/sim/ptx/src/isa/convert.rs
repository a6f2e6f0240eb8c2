//! Conversions between numeric types: `cvt`.

use super::float::{Style, rounding};
use super::operand::Fit;
use super::{Decoded, Decoder, action};
use crate::ieee::{Format, Round};
use crate::types::*;

const INTEGRAL_ROUNDINGS: &[(&str, Round)] =
    &[("rni", Round::Nearest), ("rzi", Round::Zero), ("rmi", Round::Down), ("rpi", Round::Up)];

pub fn decode(d: &mut Decoder) -> Decoded {
    if d.opcode != "cvt" {
        return Ok(None);
    }
    if d.flag("tf32") {
        return tensor_float(d);
    }
    let to = d.ty(&[BYTES, INTEGERS, FLOATS, HALVES])?;
    let from = d.ty(&[BYTES, INTEGERS, FLOATS, &[F16, BF16]])?;
    let (sat, ftz) = (d.flag("sat"), (to == F32 || from == F32) && d.flag("ftz"));
    // `.ftz` concerns single precision only.
    let (flush_input, flush_result) = (ftz && from == F32, ftz && to == F32);
    match (to.format(), from.format()) {
        (None, None) if sat => emit(d, to, from, move |a| to.saturate(from.integer(a))),
        (None, None) => emit(d, to, from, |a| a),
        (None, Some(format)) => {
            let round = d.choice(INTEGRAL_ROUNDINGS)?;
            // The ISA's description of `cvt` gives these two results for a NaN.
            let nan = if from == F64 || to.bits == 64 { 1 << (to.bits - 1) } else { 0 };
            emit(d, to, from, move |a| match format.value(format.flush(a, flush_input)) {
                value if value.is_nan() => nan,
                value => to.saturate(round.to_integral(value) as i128),
            })
        }
        (Some(format), None) if !to.is_packed() => {
            let (style, round) = (Style { sat, ..Style::plain(to)? }, rounding(d)?);
            emit(d, to, from, move |a| style.finish(format.round_integer(from.integer(a), round)))
        }
        (Some(target), Some(source)) if !to.is_packed() || from == F32 => {
            let style = Style { sat, ftz: flush_result, relu: d.flag("relu"), ..Style::plain(to)? };
            let finite = d.flag("satfinite");
            let integral = if to == from { d.option(INTEGRAL_ROUNDINGS) } else { None };
            let narrows = to.is_packed() || to.bits < from.bits;
            let round = if narrows { rounding(d)? } else { d.rounding().unwrap_or(Round::Nearest) };
            let convert = move |a| {
                let value = source.value(source.flush(a, flush_input));
                let bits = target.round(integral.map_or(value, |r| r.to_integral(value)), round);
                style
                    .finish(bits - u64::from(finite && target.magnitude(bits) == target.infinity()))
            };
            if to.is_packed() {
                d.pure(to, [from; 2], move |[high, low]| (convert(high) << 16) | convert(low))
            } else {
                emit(d, to, from, convert)
            }
        }
        _ => Err("only .f32 converts to a packed type".into()),
    }
}

fn emit(
    d: &mut Decoder,
    to: Type,
    from: Type,
    convert: impl Fn(u64) -> u64 + Send + Sync + 'static,
) -> Decoded {
    let (result, input) = (d.operand()?, d.operand()?);
    let result = d.written(result, to, Fit::OrWider)?;
    let input = d.read(input, from, Fit::OrWider)?;
    action(move |m| m.set(result, to.extend(convert(from.extend(m.get(&input))))))
}

/// Rounds to ten bits of fraction, with ties away from zero.
fn tensor_float(d: &mut Decoder) -> Decoded {
    d.one_of(&["rna"])?;
    let (ty, format) = (d.ty(&[&[F32]])?, Format::Single);
    d.pure(B32, [ty], move |[a]| if format.is_nan(a) { format.nan() } else { a + 0x1000 } & !0x1fff)
}
