//! Verification: compares the memory after a replay with the epilogue.

pub mod plan;
pub mod rules;
pub mod tally;

use std::hash::Hasher;

use krec_capture::store::{CHUNK_SIZE, Hash, StoreReader};
use krec_capture::{Address, Argument, BufferId, Descriptor, Range, Size};

pub use self::plan::Plan;
use self::tally::Tally;
use crate::memory::{Memory, Region};
use crate::placement::{POISON, Placement};
use crate::{Mismatch, Outcome, PointedBy, Result};

/// Reads what only the epilogue holds. A replay that matches needs just its hashes, and so would
/// not notice that it is damaged.
pub fn check_epilogue(store: &StoreReader, descriptor: &Descriptor) -> Result<()> {
    let mut chunk = vec![0; CHUNK_SIZE];
    for buffer in descriptor.memory().filter(|buffer| buffer.epilogue.is_some()) {
        let both = store.chunks(buffer.before())?.into_iter().zip(store.chunks(buffer.after())?);
        for ((before, after), piece) in both.zip(buffer.range().pieces(Size::of(&chunk))) {
            if before != after {
                store.read_chunk(after, &mut chunk[..piece.size.as_usize()])?;
            }
        }
    }
    Ok(())
}

/// Compares the memory after a launch, and adds what it finds to `outcome`. The first launch with
/// a mismatch is the one described; until then each figure is the greatest so far.
pub fn compare(
    memory: &Memory,
    descriptor: &Descriptor,
    plan: &Plan,
    outcome: &mut Outcome,
) -> Result<()> {
    let (mut mismatches, mut deviations) = (Vec::new(), Vec::new());
    let (mut ignored_bytes, mut digest) = (Size::ZERO, None);
    for region in &memory.regions {
        let tally = compare_region(memory, region, plan)?;
        if let Some(found) = tally.mismatch {
            let pointed_by = pointed_by(&descriptor.arguments, found.buffer, found.offset);
            mismatches.push(Mismatch { pointed_by, ..found });
            digest = Some(digest.unwrap_or(0) ^ tally.wrong.finish());
        }
        deviations.extend(tally.deviations);
        ignored_bytes += tally.ignored_bytes;
    }
    outcome.digests.push(digest);
    if !outcome.mismatches.is_empty() {
        return Ok(());
    }
    if !mismatches.is_empty() {
        (outcome.deviations, outcome.ignored_bytes) = (Vec::new(), Size::ZERO);
        outcome.mismatches = mismatches;
    }
    outcome.ignored_bytes = outcome.ignored_bytes.max(ignored_bytes);
    for new in deviations {
        let mut known = outcome.deviations.iter_mut();
        match known.find(|old| (old.buffer, old.offset) == (new.buffer, new.offset)) {
            Some(old) => old.widen(&new),
            None => outcome.deviations.push(new),
        }
    }
    Ok(())
}

fn compare_region<'a>(memory: &Memory, region: &Region<'a>, plan: &'a Plan) -> Result<Tally<'a>> {
    let (buffer, mut recorded, mut back) = (region.buffer, Vec::new(), None);
    let mut tally = Tally::new(buffer.id, region.global, plan.spans(buffer.id));
    let hashes = memory.store.chunks(buffer.after())?;
    memory.read(region, |offset, replayed| {
        let hash = hashes[offset.as_usize() / CHUNK_SIZE];
        if Hash::of(replayed) == hash {
            tally.add(replayed, replayed);
            return Ok(());
        }
        recorded.resize(replayed.len(), 0);
        memory.store.read_chunk(hash, &mut recorded)?;
        for (at, then) in (buffer.address + offset).words(&recorded) {
            let Some(now) = Address::read(replayed, at).filter(|&now| now != then) else {
                continue;
            };
            if memory.relocation.explains(then, now) {
                then.write(replayed, at);
            } else if now.is_plausible() {
                // A wrong pointer must look the same in every replay, wherever memory has moved.
                let then_meant =
                    back.get_or_insert_with(|| memory.relocation.reversed()).apply(now);
                if then_meant != then {
                    then_meant.write(replayed, at);
                }
            }
        }
        tally.add(&recorded, replayed);
        Ok(())
    })?;
    Ok(tally)
}

/// Of the arguments that point to the buffer, the one that is closest below `offset`.
fn pointed_by(arguments: &[Argument], id: BufferId, offset: Size) -> PointedBy {
    let distances = Argument::pointers(arguments).into_iter().filter_map(|pointer| {
        let (_, start) = pointer.target.captured().filter(|&(buffer, _)| buffer == id)?;
        Some((pointer.argument, (offset.0 as i64).saturating_sub(start)))
    });
    let closest = distances.min_by_key(|&(_, distance)| (distance < 0, distance.unsigned_abs()));
    let (argument, argument_offset) = closest.unzip();
    PointedBy { argument, argument_offset }
}

/// Looks for writes to the poison around the buffers, and describes the first.
pub fn find_stray_write(
    memory: &Memory,
    descriptor: &Descriptor,
    placement: &Placement,
) -> Result<Option<String>> {
    let (mut buffers, mut bytes) = (descriptor.buffers.iter().peekable(), Vec::new());
    for &(backed, start) in placement.backed() {
        let (mut from, mut below) = (backed.start, None);
        loop {
            let above = buffers.next_if(|buffer| backed.contains(buffer.address));
            let around = Range::between(from, above.map_or(backed.end(), |buffer| buffer.address));
            for piece in around.pieces(Size::mib(4)) {
                bytes.resize(piece.size.as_usize(), 0);
                memory.device.read(start + (piece.start - backed.start), &mut bytes)?;
                let Some(at) = bytes.iter().position(|&byte| byte != POISON) else { continue };
                let at = piece.start + Size(at as u64);
                let place = match (below, above) {
                    (Some(id), _) => format!("{} bytes past the end of buffer {id}", (at - from).0),
                    (None, Some(above)) => {
                        format!("{} bytes before buffer {}", (above.address - at).0, above.id)
                    }
                    (None, None) => format!("at {at}"),
                };
                return Ok(Some(format!(
                    "the kernel wrote outside the captured buffers, first {place}"
                )));
            }
            let Some(above) = above else { break };
            (from, below) = (above.range().end(), Some(above.id));
        }
    }
    Ok(None)
}
