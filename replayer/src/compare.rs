//! Verification: compares the memory after a replay with the epilogue, byte for byte.

use krec_capture::store::{CHUNK_SIZE, Hash, StoreReader};
use krec_capture::{Address, Argument, BufferId, Descriptor, Range, Size};

use crate::memory::{Memory, Region};
use crate::placement::{POISON, Placement};
use crate::{Mismatch, PointedBy, Result};

/// How many bytes of each side a mismatch shows.
const SHOWN: usize = 16;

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

/// A mismatch for each buffer and global that differs.
pub fn compare(memory: &Memory, descriptor: &Descriptor) -> Result<Vec<Mismatch>> {
    let each = memory.regions.iter().map(|region| compare_region(memory, region, descriptor));
    each.filter_map(Result::transpose).collect()
}

fn compare_region(
    memory: &Memory,
    region: &Region,
    descriptor: &Descriptor,
) -> Result<Option<Mismatch>> {
    let (buffer, mut found, mut recorded) = (region.buffer, None, Vec::new());
    let hashes = memory.store.chunks(buffer.after())?;
    memory.read(region, |offset, replayed| {
        let hash = hashes[offset.as_usize() / CHUNK_SIZE];
        if Hash::of(replayed) == hash {
            return Ok(());
        }
        recorded.resize(replayed.len(), 0);
        memory.store.read_chunk(hash, &mut recorded)?;
        for (at, then) in (buffer.address + offset).words(&recorded) {
            let now = Address::read(replayed, at).filter(|&now| now != then);
            if now.is_some_and(|now| memory.relocation.explains(then, now)) {
                then.write(replayed, at);
            }
        }
        let mut differing = (0..replayed.len()).filter(|&at| recorded[at] != replayed[at]);
        let Some(first) = differing.next() else { return Ok(()) };
        let mismatch = found.get_or_insert_with(|| {
            let shown = first - first % 8..replayed.len().min(first - first % 8 + SHOWN);
            let first = offset + Size(first as u64);
            Mismatch {
                buffer: buffer.id,
                global: region.global.map(String::from),
                pointed_by: pointed_by(&descriptor.arguments, buffer.id, first),
                offset: first,
                bytes: Size::ZERO,
                values_offset: offset + Size(shown.start as u64),
                recorded: recorded[shown.clone()].into(),
                replayed: replayed[shown].into(),
            }
        });
        mismatch.bytes += Size(1 + differing.count() as u64);
        Ok(())
    })?;
    Ok(found)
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
