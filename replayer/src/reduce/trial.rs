//! One trial of a reduction: what it leaves of the prologue, and whether the launch still behaves.

use std::ops::Range;

use krec_capture::store::{BlobReader, CHUNK_SIZE, Hash, StoreReader};
use krec_capture::{Buffer, BufferId, Descriptor, Size, Target};
use serde::{Deserialize, Serialize};

use crate::Result;
use crate::memory::{Memory, Region};
use crate::placement::Placement;
use crate::verify::tally::Tally;
use crate::verify::{Plan, find_stray_write, within};

/// The unit in which data is kept, and in which a launch counts as having written.
pub const WORD: usize = 4;
/// Stands in for data that the launch turned into zeros. Over zeros that write would not show.
const MARKER: [u8; WORD] = [0xcd; WORD];

/// Some bytes of a buffer.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Extent {
    /// The buffer, global or array.
    pub buffer: BufferId,
    /// Where in it they lie.
    pub bytes: Range<u64>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Trial {
    /// The data that stays. All other becomes zeros, or what the fields below say.
    pub kept: Vec<Extent>,
    /// Where a word that was not zero becomes a part of these eight bytes.
    pub fillers: Vec<(Extent, [u8; 8])>,
    /// The buffers that are not there at all.
    pub dropped: Vec<BufferId>,
    /// Whether the writes must stay the same, and not just the symptom.
    pub same_writes: bool,
    /// Whether to read back the memory that the recorded launch left alone too.
    pub thorough: bool,
}

/// Reads a buffer's prologue as a trial leaves it, or whole if there is none.
pub struct Prologue<'a> {
    before: BlobReader<'a>,
    edits: Option<Edits<'a>>,
}

struct Edits<'a> {
    /// In order, and apart.
    kept: Vec<Range<u64>>,
    fillers: Vec<(Range<u64>, [u8; 8])>,
    /// The epilogue, if cleared words get markers.
    after: Option<BlobReader<'a>>,
}

impl<'a> Prologue<'a> {
    pub fn open(store: &'a StoreReader, buffer: &Buffer, trial: Option<&Trial>) -> Result<Self> {
        let before = store.open_blob(buffer.before())?;
        let Some(trial) = trial else { return Ok(Self { before, edits: None }) };
        let fillers = trial.fillers.iter().filter(|(extent, _)| extent.buffer == buffer.id);
        let after = trial.same_writes.then(|| store.open_blob(buffer.after())).transpose()?;
        let edits = Edits {
            kept: joined(&trial.kept, buffer.id),
            fillers: fillers.map(|(extent, filler)| (extent.bytes.clone(), *filler)).collect(),
            after,
        };
        Ok(Self { before, edits: Some(edits) })
    }

    /// For each chunk, whether it is known to be zeros without being read.
    pub fn are_zeros(&self) -> Vec<bool> {
        (0..self.before.hashes().len()).map(|index| self.is_zeros(index)).collect()
    }

    fn is_zeros(&self, index: usize) -> bool {
        let (hash, bytes) = (self.before.hashes()[index], chunk_bytes(index));
        hash == Hash::ZEROS
            || self.edits.as_ref().is_some_and(|Edits { kept, fillers, after }| {
                overlapping(kept, &bytes).is_empty()
                    && fillers.iter().all(|(it, _)| it.end <= bytes.start || bytes.end <= it.start)
                    && after.as_ref().is_none_or(|after| after.hashes()[index] == hash)
            })
    }

    /// Fills `chunk`, which has the length of the one at `index`.
    pub fn read(&mut self, index: usize, chunk: &mut [u8]) -> Result<()> {
        if self.is_zeros(index) {
            chunk.fill(0);
            return Ok(());
        }
        let before = self.before.chunk(index)?;
        let Some(Edits { kept, fillers, after }) = &mut self.edits else {
            chunk.copy_from_slice(before);
            return Ok(());
        };
        let (bytes, length) = (chunk_bytes(index), chunk.len());
        let here = |range| within(range, Size(bytes.start), length);
        let kept = overlapping(kept, &bytes);
        if kept.first().is_none_or(|first| here(first).len() < length) {
            chunk.fill(0);
            let is_zero = |word: &[u8]| word.iter().all(|&byte| byte == 0);
            for (range, filler) in fillers.iter() {
                let is_data = |at: &usize| {
                    !is_zero(&before[at - at % WORD..length.min(at - at % WORD + WORD)])
                };
                here(range).filter(is_data).for_each(|at| chunk[at] = filler[at % 8]);
            }
            if let Some(after) = after {
                let words = before.chunks(WORD).zip(after.chunk(index)?.chunks(WORD));
                for ((then, now), word) in words.zip(chunk.chunks_mut(WORD)) {
                    if is_zero(now) && !is_zero(then) {
                        word.copy_from_slice(&MARKER[..word.len()]);
                    }
                }
            }
        }
        kept.iter().map(here).for_each(|part| chunk[part.clone()].copy_from_slice(&before[part]));
        Ok(())
    }
}

fn chunk_bytes(index: usize) -> Range<u64> {
    (index * CHUNK_SIZE) as u64..((index + 1) * CHUNK_SIZE) as u64
}

fn overlapping<'a>(ranges: &'a [Range<u64>], bytes: &Range<u64>) -> &'a [Range<u64>] {
    let rest = &ranges[ranges.partition_point(|range| range.end <= bytes.start)..];
    &rest[..rest.partition_point(|range| range.start < bytes.end)]
}

/// The bytes that `extents` cover in one buffer, in order, with neighbours joined.
pub fn joined(extents: &[Extent], buffer: BufferId) -> Vec<Range<u64>> {
    let own = extents.iter().filter(|extent| extent.buffer == buffer);
    let mut ranges: Vec<_> = own.map(|extent| extent.bytes.clone()).collect();
    ranges.sort_by_key(|range| range.start);
    ranges.dedup_by(|next, last| {
        let touches = next.start <= last.end;
        last.end = if touches { last.end.max(next.end) } else { last.end };
        touches
    });
    ranges
}

impl Trial {
    /// `descriptor` without the dropped buffers. A pointer to one then belongs to no buffer.
    pub fn drop_buffers(&self, descriptor: &Descriptor) -> Descriptor {
        let mut descriptor = descriptor.clone();
        descriptor.buffers.retain(|buffer| !self.dropped.contains(&buffer.id));
        for pointer in descriptor.arguments.iter_mut().flat_map(|argument| &mut argument.pointers) {
            if pointer.target.captured().is_some_and(|(id, _)| self.dropped.contains(&id)) {
                pointer.target = Target::Unknown;
            }
        }
        descriptor
    }

    /// Whether a launch that finished has made the same writes, or NaNs in just the same places.
    pub fn judge(
        &self,
        memory: &Memory,
        descriptor: &Descriptor,
        placement: &Placement,
        plan: &Plan,
    ) -> Result<bool> {
        if !self.same_writes && descriptor.non_finite.is_none() {
            return Ok(false);
        }
        for region in &memory.regions {
            if !self.judge_region(memory, descriptor, region, plan)? {
                return Ok(false);
            }
        }
        // A dropped buffer may have left poison in its place.
        Ok(self.dropped.is_empty() || find_stray_write(memory, descriptor, placement)?.is_none())
    }

    fn judge_region(
        &self,
        memory: &Memory,
        descriptor: &Descriptor,
        region: &Region,
        plan: &Plan,
    ) -> Result<bool> {
        let (buffer, store, back) = (region.buffer, memory.store, memory.relocation.reversed());
        let [mut before, mut after] =
            [store.open_blob(buffer.before())?, store.open_blob(buffer.after())?];
        let mut prologue = Prologue::open(store, buffer, Some(self))?;
        let mut tally = Tally::new(buffer.id, region.global, plan.spans(buffer.id));
        let (mut given, mut output) = (vec![0; CHUNK_SIZE], vec![0; CHUNK_SIZE]);
        for index in 0..before.hashes().len() {
            let offset = Size(chunk_bytes(index).start);
            let length = CHUNK_SIZE.min((buffer.size - offset).as_usize());
            let (given, output) = (&mut given[..length], &mut output[..length]);
            let was_written = before.hashes()[index] != after.hashes()[index];
            let looks = was_written || self.thorough;
            if looks {
                memory.read_at(region, offset, output)?;
                prologue.read(index, given)?;
            }
            if !was_written && (!looks || output == given) {
                tally.add(output, output);
                continue;
            }
            let (before, after) = (before.chunk(index)?, after.chunk(index)?);
            memory.relocation.undo(&back, buffer.address + offset, after, output);
            if let Some(found) = descriptor.non_finite.filter(|_| !self.same_writes) {
                let made = |before, after| found.value.made(found.dtype, before, after);
                if !made(given, output).eq(made(before, after)) {
                    return Ok(false);
                }
                continue;
            }
            // A word that did not change may have been left alone, or written with its old value.
            let recorded = before.chunks(WORD).zip(after.chunks(WORD));
            for ((then, now), (given, output)) in
                recorded.zip(given.chunks(WORD).zip(output.chunks_mut(WORD)))
            {
                if then == now && given == output {
                    output.copy_from_slice(now);
                }
            }
            tally.add(after, output);
            if tally.mismatch.is_some() {
                return Ok(false);
            }
        }
        Ok(true)
    }
}
