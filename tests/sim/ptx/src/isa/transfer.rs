//! Asynchronous copies from global to shared memory: `cp.async`.
//!
//! A copy may land at any time until its thread waits for it. So its destination holds junk from
//! the start, and gets the data only at that wait.

use std::collections::VecDeque;

use super::access::cache_policy;
use super::operand::Fit;
use super::{Decoded, Decoder, action, fallible};
use crate::FaultKind;
use crate::code::Source;
use crate::error::Raised;
use crate::memory::Region;
use crate::thread::{JUNK, Machine};
use crate::types::{PRED, U32};

const MAX_BYTES: usize = 16;

struct Pending {
    /// How many groups its thread had committed before it.
    group: u64,
    destination: u64,
    bytes: [u8; MAX_BYTES],
    size: usize,
}

/// The copies for which one thread has not waited, oldest first.
#[derive(Default)]
pub struct Copies {
    pending: VecDeque<Pending>,
    committed: u64,
}

pub fn decode(d: &mut Decoder) -> Decoded {
    if d.opcode != "cp" || !d.flag("async") {
        return Ok(None);
    }
    match d.one_of(&["ca", "cg", "commit_group", "wait_group", "wait_all"])? {
        "commit_group" => action(|m| m.thread.copies.committed += 1),
        "wait_group" => {
            let spared = constant(d)?;
            fallible(move |m| finish(m, spared))
        }
        "wait_all" => fallible(|m| {
            m.thread.copies.committed += 1;
            finish(m, 0)
        }),
        "ca" => start(d, &[4, 8, 16]),
        _ => start(d, &[16]),
    }
}

fn constant(d: &mut Decoder) -> Result<u64, String> {
    match d.source(U32)? {
        Source::Constant(value) => Ok(value),
        _ => Err("an operand must be a constant".into()),
    }
}

fn start(d: &mut Decoder, sizes: &[usize]) -> Decoded {
    if (d.region(), d.region()) != (Region::Shared, Region::Global) {
        return Err("it needs .shared.global".into());
    }
    d.any_of(&["L2::64B", "L2::128B", "L2::256B"]);
    let (to, from) = (d.address(Region::Shared)?, d.address(Region::Global)?);
    let size = constant(d)? as usize;
    if !sizes.contains(&size) {
        return Err(format!("it cannot copy {size} bytes"));
    }
    // The optional operand is how many bytes to read, or a predicate that says to read none.
    let (mut wanted, mut ignored) = (Source::Constant(size as u64), Source::Constant(0));
    if d.operands.len() > usize::from(d.has("L2::cache_hint")) {
        let operand = d.operand()?;
        match d.read(operand, U32, Fit::Exact) {
            Ok(count) => wanted = count,
            Err(_) => ignored = d.read(operand, PRED, Fit::Exact)?,
        }
    }
    cache_policy(d)?;
    fallible(move |m| {
        let wanted = if m.holds(&ignored) { 0 } else { m.get(&wanted) as u32 as usize };
        if wanted > size {
            let message = format!("a copy of {size} bytes is told to read {wanted}");
            return Err(FaultKind::IllegalUse.raise(message));
        }
        let (destination, source, mut bytes) = (to.get(m), from.get(m), [0; MAX_BYTES]);
        if wanted == size {
            m.read(Region::Global, source, &mut bytes[..size])?;
        } else if wanted > 0 {
            Region::Global.check_alignment("read", source, size)?;
            for (byte, address) in bytes[..wanted].chunks_mut(1).zip(source..) {
                m.read(Region::Global, address, byte)?;
            }
        }
        m.write(Region::Shared, destination, &[JUNK as u8; MAX_BYTES][..size])?;
        let Copies { pending, committed } = &mut m.thread.copies;
        pending.push_back(Pending { group: *committed, destination, bytes, size });
        Ok(())
    })
}

/// Lands the copies of all committed groups but the newest `spared`.
fn finish(m: &mut Machine, spared: u64) -> Result<(), Raised> {
    let done = m.thread.copies.committed.saturating_sub(spared);
    while m.thread.copies.pending.front().is_some_and(|copy| copy.group < done) {
        let copy = m.thread.copies.pending.pop_front().expect("there is a first");
        m.write(Region::Shared, copy.destination, &copy.bytes[..copy.size])?;
    }
    Ok(())
}
