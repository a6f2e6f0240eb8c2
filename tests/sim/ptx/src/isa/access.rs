//! Loads and stores, with the cache hints that go with them.

use super::operand::Fit;
use super::{Decoded, Decoder, action, fallible};
use crate::memory::Region;
use crate::thread::JUNK;
use crate::types::*;

const MAX_BYTES: usize = 32;
const L2_EVICTIONS: &[&str] =
    &["L2::evict_normal", "L2::evict_first", "L2::evict_last", "L2::evict_unchanged"];

pub fn decode(d: &mut Decoder) -> Decoded {
    match d.opcode {
        "ld" | "ldu" => load(d),
        "st" => store(d),
        "prefetch" | "prefetchu" => {
            let region = d.region();
            d.one_of(&["L1", "L2", "L2::evict_last", "L2::evict_normal"])?;
            d.address(region)?;
            action(|_| {})
        }
        "createpolicy" => {
            d.one_of(&["fractional"])?;
            d.one_of(L2_EVICTIONS)?;
            d.any_of(L2_EVICTIONS);
            let ty = d.ty(&[&[B64]])?;
            // A policy is opaque, and there is no cache for it to steer.
            if d.operands.len() == 1 {
                d.pure(ty, [], |[]| JUNK)
            } else {
                d.pure(ty, [F32], |_| JUNK)
            }
        }
        _ => Ok(None),
    }
}

/// Uses the operand that `.L2::cache_hint` adds.
pub fn cache_policy(d: &mut Decoder) -> Result<(), String> {
    if d.flag("L2::cache_hint") {
        d.source(B64)?;
    }
    Ok(())
}

/// The modifiers that loads and stores share: the space, the element type and the element count.
fn shape(d: &mut Decoder) -> Result<(Region, Type, usize), String> {
    d.any_of(&[
        "L1::evict_normal",
        "L1::evict_unchanged",
        "L1::evict_first",
        "L1::evict_last",
        "L1::no_allocate",
    ]);
    let count = d.option(&[("v2", 2), ("v4", 4)]).unwrap_or(1);
    Ok((d.region(), d.ty(&[&[B8], BYTES, BITS, INTEGERS, FLOATS])?, count))
}

fn load(d: &mut Decoder) -> Decoded {
    d.ordering(&["weak", "volatile", "relaxed", "acquire"]);
    d.any_of(&["ca", "cg", "cs", "lu", "cv"]);
    d.any_of(&["L2::64B", "L2::128B", "L2::256B"]);
    let (region, ty, count) = shape(d)?;
    if region == Region::Global {
        d.flag("nc");
    }
    let registers = d.elements(count)?.iter().map(|element| d.written(element, ty, Fit::OrWider));
    let registers = registers.collect::<Result<Vec<_>, _>>()?;
    let (address, size) = (d.address(region)?, ty.bytes());
    cache_policy(d)?;
    fallible(move |m| {
        // The spare word lets every element be taken as eight bytes.
        let mut bytes = [0; MAX_BYTES + 8];
        m.read(region, address.get(m), &mut bytes[..count * size])?;
        for (index, register) in registers.iter().enumerate() {
            let word = bytes[index * size..].first_chunk().expect("there is a spare word");
            m.set(*register, ty.extend(u64::from_le_bytes(*word)));
        }
        Ok(())
    })
}

fn store(d: &mut Decoder) -> Decoded {
    d.ordering(&["weak", "volatile", "relaxed", "release"]);
    d.any_of(&["wb", "cg", "cs", "wt"]);
    let (region, ty, count) = shape(d)?;
    if region == Region::Const {
        return Err("constant memory is read-only".into());
    }
    let (address, size) = (d.address(region)?, ty.bytes());
    let values = d.elements(count)?.iter().map(|element| d.read(element, ty, Fit::OrWider));
    let values = values.collect::<Result<Vec<_>, _>>()?;
    cache_policy(d)?;
    fallible(move |m| {
        let mut bytes = [0; MAX_BYTES + 8];
        for (index, value) in values.iter().enumerate() {
            bytes[index * size..][..8].copy_from_slice(&m.get(value).to_le_bytes());
        }
        m.write(region, address.get(m), &bytes[..count * size])
    })
}
