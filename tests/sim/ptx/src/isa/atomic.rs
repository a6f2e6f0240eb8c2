//! Atomic operations and fences.

use super::access::cache_policy;
use super::float::Style;
use super::{Decoded, Decoder, action, fallible};
use crate::FaultKind;
use crate::code::{Register, Source};
use crate::ieee::Round;
use crate::memory::Region;
use crate::types::*;

/// The new value, from the old one and the operands.
type Update = fn(Type, u64, [u64; 2]) -> u64;

pub fn decode(d: &mut Decoder) -> Decoded {
    match d.opcode {
        "atom" | "red" => atomic(d),
        // One thread runs at a time, so every access is already ordered.
        "membar" => {
            d.one_of(&["cta", "gl", "sys"])?;
            action(|_| {})
        }
        "fence" => {
            d.any_of(&["sc", "acq_rel", "acquire", "release"]);
            d.one_of(&["cta", "gpu", "sys"])?;
            action(|_| {})
        }
        _ => Ok(None),
    }
}

fn atomic(d: &mut Decoder) -> Decoded {
    const WIDE: &[Type] = &[B32, B64];
    const NUMBERS: &[Type] = &[U32, S32, U64, S64];
    d.ordering(&["relaxed", "acquire", "release", "acq_rel"]);
    let region = d.region();
    let names = ["add", "min", "max", "inc", "dec", "and", "or", "xor", "exch", "cas"];
    let name = d.one_of(if d.opcode == "atom" { &names } else { &names[..8] })?;
    let (allowed, update): (&[&[Type]], Update) = match name {
        "add" if d.flag("noftz") => (&[HALVES], |_, old, [b, _]| old.wrapping_add(b)),
        "add" => (&[NUMBERS, FLOATS], |_, old, [b, _]| old.wrapping_add(b)),
        "min" => (&[NUMBERS], |ty, old, [b, _]| ty.integer(old).min(ty.integer(b)) as u64),
        "max" => (&[NUMBERS], |ty, old, [b, _]| ty.integer(old).max(ty.integer(b)) as u64),
        "inc" => (&[&[U32]], |_, old, [b, _]| if old >= b { 0 } else { old + 1 }),
        "dec" => (&[&[U32]], |_, old, [b, _]| if old == 0 || old > b { b } else { old - 1 }),
        "and" => (&[WIDE], |_, old, [b, _]| old & b),
        "or" => (&[WIDE], |_, old, [b, _]| old | b),
        "xor" => (&[WIDE], |_, old, [b, _]| old ^ b),
        "exch" => (&[WIDE], |_, _, [b, _]| b),
        _ => (&[BITS], |_, old, [b, c]| if old == b { c } else { old }),
    };
    let ty = d.ty(allowed)?;
    let float = Style::plain(ty).ok();
    let result = if d.opcode == "atom" { d.destination(ty)? } else { Register::SINK };
    let (address, b) = (d.address(region)?, d.source(ty)?);
    let c = if name == "cas" { d.source(ty)? } else { Source::Constant(0) };
    cache_policy(d)?;
    fallible(move |m| {
        let (region, address) = region.resolve(address.get(m));
        if !matches!(region, Region::Global | Region::Shared) {
            return Err(FaultKind::IllegalAddress.raise("atomic outside global and shared memory"));
        }
        let old = ty.extend(m.load(region, address, ty.bytes())?);
        let operands = [&b, &c].map(|source| ty.extend(m.get(source)));
        let new = match float {
            // The ISA: `atom.add.f32` flushes subnormal numbers in global memory only.
            Some(style) => Style { ftz: ty == F32 && region == Region::Global, ..style }
                .apply([old, operands[0]], |format, [a, b]| format.add(a, b, Round::Nearest)),
            None => update(ty, old, operands),
        };
        m.write(region, address, &new.to_le_bytes()[..ty.bytes()])?;
        m.set(result, old);
        Ok(())
    })
}
