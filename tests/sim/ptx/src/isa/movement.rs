//! Moves between registers, and conversions of addresses: `mov`, `cvta` and `isspacep`.

use super::operand::Fit;
use super::{Decoded, Decoder, action};
use crate::memory::Region;
use crate::syntax::Operand;
use crate::types::*;

pub fn decode(d: &mut Decoder) -> Decoded {
    match d.opcode {
        "mov" => mov(d),
        "cvta" => {
            let (to_space, window, ty) = (d.flag("to"), space(d)?.window(), d.ty(&[&[U64]])?);
            let shift = if to_space { window.wrapping_neg() } else { window };
            d.pure(ty, [ty], move |[address]| address.wrapping_add(shift))
        }
        "isspacep" => {
            let (wanted, result, address) = (space(d)?, d.destination(PRED)?, d.source(U64)?);
            action(move |m| {
                let found = match Region::Generic.resolve(m.get(&address)) {
                    (Region::Global, at) if m.grid.instance.is_constant(at, 1) => Region::Const,
                    (region, _) => region,
                };
                // The ISA puts the window of kernel parameters inside the global one.
                let inside = found == wanted || (found, wanted) == (Region::Param, Region::Global);
                m.set(result, inside.into());
            })
        }
        _ => Ok(None),
    }
}

fn space(d: &mut Decoder) -> Result<Region, String> {
    Some(d.region()).filter(|r| *r != Region::Generic).ok_or_else(|| "it needs a space".into())
}

fn mov(d: &mut Decoder) -> Decoded {
    let ty = d.ty(&[&[PRED], BITS, INTEGERS, FLOATS])?;
    let part = |count: usize| {
        let bits = ty.bits / count as u32;
        let valid = ty.kind == Kind::Bits && matches!(count, 2 | 4) && bits >= 8;
        valid.then_some(Type { bits, ..ty }).ok_or("the vector does not fit the type")
    };
    match d.operands {
        [Operand::Vector(parts), _] if parts.len() > 1 => {
            let part = part(parts.len())?;
            let parts = d.elements(parts.len())?.iter().map(|p| d.written(p, part, Fit::Exact));
            let (parts, whole) = (parts.collect::<Result<Vec<_>, _>>()?, d.source(ty)?);
            action(move |m| {
                let whole = m.get(&whole);
                for (register, index) in parts.iter().zip(0..) {
                    m.set(*register, whole >> (index * part.bits));
                }
            })
        }
        [_, Operand::Vector(parts)] if parts.len() > 1 => {
            let (part, whole) = (part(parts.len())?, d.destination(ty)?);
            let parts = d.elements(parts.len())?.iter().map(|p| d.read(p, part, Fit::Exact));
            let parts = parts.collect::<Result<Vec<_>, _>>()?;
            action(move |m| {
                let join = |high, source| (high << part.bits) | part.extend(m.get(source));
                m.set(whole, parts.iter().rev().fold(0u64, join));
            })
        }
        _ => d.pure(ty, [ty], |[a]| a),
    }
}
