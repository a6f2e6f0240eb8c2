//! Reads a buffer's prologue as a trial leaves it.

use std::ops::Range;

use krec_capture::store::{BlobReader, CHUNK_SIZE, Hash, StoreReader};
use krec_capture::{Address, Buffer, Size};

use super::trial::{Pointers, Trial, WORD, joined};
use crate::Result;
use crate::verify::within;

/// Stands in for data that the launch turned into zeros. Over zeros that write would not show.
const MARKER: [u8; WORD] = [0xcd; WORD];

pub struct Prologue<'a> {
    before: BlobReader<'a>,
    edits: Option<Edits<'a>>,
}

/// Each list of ranges is in order, and they lie apart.
struct Edits<'a> {
    address: Address,
    kept: Vec<Range<u64>>,
    fillers: Vec<(Range<u64>, [u8; 8])>,
    pointers: &'a Pointers,
    with_pointers: Vec<Range<u64>>,
    /// The epilogue, if cleared words get markers.
    after: Option<BlobReader<'a>>,
}

impl<'a> Prologue<'a> {
    /// Without a trial it is whole.
    pub fn open(store: &'a StoreReader, buffer: &Buffer, trial: Option<&'a Trial>) -> Result<Self> {
        let before = store.open_blob(buffer.before())?;
        let Some(trial) = trial else { return Ok(Self { before, edits: None }) };
        let fillers = trial.fillers.iter().filter(|(extent, _)| extent.buffer == buffer.id);
        let edits = Edits {
            address: buffer.address,
            kept: joined(&trial.kept, buffer.id),
            fillers: fillers.map(|(extent, filler)| (extent.bytes.clone(), *filler)).collect(),
            pointers: &trial.pointers,
            with_pointers: joined(&trial.pointers.chunks, buffer.id),
            after: trial.same_writes.then(|| store.open_blob(buffer.after())).transpose()?,
        };
        Ok(Self { before, edits: Some(edits) })
    }

    /// Whether the chunk at `index` is known to be zeros without being read.
    pub fn is_zeros(&self, index: usize) -> bool {
        let (hash, bytes) = (self.before.hashes()[index], chunk_bytes(index));
        let Some(edits) = &self.edits else { return hash == Hash::ZEROS };
        edits.fillers.iter().all(|(it, _)| it.end <= bytes.start || bytes.end <= it.start)
            && (hash == Hash::ZEROS || !edits.needs(index, hash))
    }

    /// Fills `chunk`, which has the length of the one at `index`.
    pub fn read(&mut self, index: usize, chunk: &mut [u8]) -> Result<()> {
        let hash = self.before.hashes()[index];
        let Some(edits) = &mut self.edits else {
            chunk.copy_from_slice(self.before.chunk(index)?);
            return Ok(());
        };
        let (bytes, length) = (chunk_bytes(index), chunk.len());
        let here = |range: &Range<u64>| within(range, Size(bytes.start), length);
        chunk.fill(0);
        for (range, filler) in &edits.fillers {
            here(range).for_each(|at| chunk[at] = filler[at % 8]);
        }
        if !edits.needs(index, hash) {
            return Ok(());
        }
        let (before, kept) = (self.before.chunk(index)?, overlapping(&edits.kept, &bytes));
        let is_whole = kept.first().is_some_and(|first| here(first).len() == length);
        if let (Some(after), false) = (&mut edits.after, is_whole) {
            let is_zero = |word: &[u8]| word.iter().all(|&byte| byte == 0);
            let words = before.chunks(WORD).zip(after.chunk(index)?.chunks(WORD));
            for ((then, now), word) in words.zip(chunk.chunks_mut(WORD)) {
                if is_zero(now) && !is_zero(then) {
                    word.copy_from_slice(&MARKER[..word.len()]);
                }
            }
        }
        if !overlapping(&edits.with_pointers, &bytes).is_empty() {
            let words = (edits.address + Size(bytes.start)).words(before);
            words
                .filter(|&(_, it)| edits.pointers.covers(it))
                .for_each(|(at, it)| it.write(chunk, at));
        }
        kept.iter().map(here).for_each(|part| chunk[part.clone()].copy_from_slice(&before[part]));
        Ok(())
    }
}

impl Edits<'_> {
    /// Whether anything depends on the recorded chunk at `index`, which has this hash.
    fn needs(&self, index: usize, hash: Hash) -> bool {
        let touches = |ranges| !overlapping(ranges, &chunk_bytes(index)).is_empty();
        touches(&self.kept)
            || touches(&self.with_pointers)
            || self.after.as_ref().is_some_and(|after| after.hashes()[index] != hash)
    }
}

pub fn chunk_bytes(index: usize) -> Range<u64> {
    (index * CHUNK_SIZE) as u64..((index + 1) * CHUNK_SIZE) as u64
}

fn overlapping<'a>(ranges: &'a [Range<u64>], bytes: &Range<u64>) -> &'a [Range<u64>] {
    let rest = &ranges[ranges.partition_point(|range| range.end <= bytes.start)..];
    &rest[..rest.partition_point(|range| range.start < bytes.end)]
}
