//! Finds what a launch changed in a tensor, reading a bounded part of it.

use std::ops::Range;

use krec_capture::store::{BlobReader, CHUNK_SIZE, StoreReader};
use krec_capture::{Buffer, Result, Size};
use serde::Serialize;

const CHUNK: u64 = CHUNK_SIZE as u64;
/// How many changed chunks are read in all: 256 MiB.
const BUDGET: usize = 4096;
const MOST_RANGES: usize = 4;
/// A changed element may keep some of its bytes, so a smaller gap does not end a range.
const LEAST_GAP: u64 = 8;

/// A buffer before and after the launch.
pub struct Sides<'a> {
    pub before: BlobReader<'a>,
    pub after: BlobReader<'a>,
}

impl<'a> Sides<'a> {
    pub fn open(store: &'a StoreReader, buffer: &Buffer) -> Result<Self> {
        let [before, after] = [buffer.before(), buffer.after()].map(|blob| store.open_blob(blob));
        Ok(Self { before: before?, after: after? })
    }

    /// The parts of `bytes` that lie in changed chunks. Their hashes tell, so nothing is read.
    pub fn changed_chunks(&self, bytes: &Range<u64>) -> Vec<Range<u64>> {
        let (before, after) = (self.before.hashes(), self.after.hashes());
        (bytes.start / CHUNK..bytes.end.div_ceil(CHUNK))
            .filter(|&index| before[index as usize] != after[index as usize])
            .map(|index| bytes.start.max(index * CHUNK)..bytes.end.min((index + 1) * CHUNK))
            .collect()
    }

    pub fn read(&mut self, bytes: &Range<u64>) -> Result<[Vec<u8>; 2]> {
        Ok([read(&mut self.before, bytes)?, read(&mut self.after, bytes)?])
    }
}

pub fn read(blob: &mut BlobReader, bytes: &Range<u64>) -> Result<Vec<u8>> {
    let mut data = vec![0; (bytes.end - bytes.start) as usize];
    blob.read_at(Size(bytes.start), &mut data)?;
    Ok(data)
}

/// How many chunks each tensor may read, given how many each has: the small ones are read whole.
pub fn share(mut wanted: Vec<usize>) -> usize {
    wanted.sort_unstable();
    let mut left = BUDGET;
    for (served, &chunks) in wanted.iter().enumerate() {
        let each = left / (wanted.len() - served);
        if chunks > each {
            return each.max(2);
        }
        left -= chunks;
    }
    BUDGET
}

/// Whether item `index` of `total` is among `most` that are evenly spread, both ends included.
pub fn is_sampled(index: usize, total: usize, most: usize) -> bool {
    let step = |index: usize| index * (most - 1) / (total - 1);
    total <= most || index == 0 || step(index) != step(index - 1)
}

/// The offsets of the `size`-byte elements that differ.
pub fn differing<'a>(
    [before, after]: &'a [Vec<u8>; 2],
    size: usize,
) -> impl Iterator<Item = usize> + 'a {
    const BLOCK: usize = 256;
    let differs = move |at: usize, length: usize| {
        let end = before.len().min(at + length);
        before[at..end] != after[at..end]
    };
    let blocks = (0..before.len()).step_by(BLOCK).filter(move |&at| differs(at, BLOCK));
    let elements = blocks.flat_map(move |at| (at..before.len().min(at + BLOCK)).step_by(size));
    elements.filter(move |&at| match size {
        1 => before[at] != after[at],
        _ => differs(at, size),
    })
}

/// What a launch changed. A kernel that writes the value that was there changes nothing.
#[derive(Clone, Default, Serialize)]
pub struct Change {
    /// How many bytes differ.
    pub bytes: u64,
    /// Whether `bytes` was scaled up from a sample.
    pub estimated: bool,
    /// A few ranges that cover them all. Offsets count from the buffer's start.
    pub ranges: Vec<Range<u64>>,
}

impl Change {
    /// Reads at most `most` of the changed chunks of `bytes`, and tells `done` of each.
    pub fn find(
        sides: &mut Sides,
        bytes: &Range<u64>,
        most: usize,
        done: impl Fn(),
    ) -> Result<Self> {
        let (mut change, chunks) = (Self::default(), sides.changed_chunks(bytes));
        let (mut seen, mut unseen) = (0, 0);
        for (index, chunk) in chunks.iter().enumerate() {
            if !is_sampled(index, chunks.len(), most) {
                unseen += chunk.end - chunk.start;
                change.cover(chunk.clone());
                continue;
            }
            seen += chunk.end - chunk.start;
            for at in differing(&sides.read(chunk)?, 1).map(|at| chunk.start + at as u64) {
                change.bytes += 1;
                change.cover(at..at + 1);
            }
            done();
        }
        if unseen > 0 {
            let scaled = change.bytes as f64 * unseen as f64 / seen as f64;
            change.bytes += (scaled as u64).max(unseen.div_ceil(CHUNK));
            change.estimated = true;
        }
        Ok(change)
    }

    /// Takes in a change that lies after this one.
    pub fn append(&mut self, later: &Self) {
        self.bytes += later.bytes;
        self.estimated |= later.estimated;
        later.ranges.iter().for_each(|range| self.cover(range.clone()));
    }

    /// From the first changed byte to the last.
    pub fn hull(&self) -> Option<Range<u64>> {
        Some(self.ranges.first()?.start..self.ranges.last()?.end)
    }

    /// When the ranges become too many, the two that are nearest become one.
    fn cover(&mut self, bytes: Range<u64>) {
        let ranges = &mut self.ranges;
        match ranges.last_mut() {
            Some(last) if bytes.start - last.end < LEAST_GAP => last.end = bytes.end,
            _ => ranges.push(bytes),
        }
        if ranges.len() > MOST_RANGES {
            let gap = |&index: &usize| ranges[index].start - ranges[index - 1].end;
            let nearest = (1..ranges.len()).min_by_key(gap).expect("there are several");
            ranges[nearest - 1].end = ranges.remove(nearest).end;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_widest_gaps_survive() {
        let mut change = Change::default();
        for start in [0, 4, 100, 1000, 1020, 5000, 9000] {
            change.cover(start..start + 1);
        }
        assert_eq!(change.ranges, [0..101, 1000..1021, 5000..5001, 9000..9001]);
    }

    #[test]
    fn a_sample_has_its_size_and_both_ends() {
        for (total, most) in [(1, 2), (3, 2), (10, 10), (11, 10), (100_003, 64)] {
            let taken: Vec<_> = (0..total).filter(|&one| is_sampled(one, total, most)).collect();
            assert_eq!(
                (taken.len(), taken[0], taken.last()),
                (total.min(most), 0, Some(&(total - 1)))
            );
        }
    }

    #[test]
    fn large_tensors_share_what_the_small_ones_leave() {
        assert_eq!(share(vec![1 << 20, 96, 0, 1 << 18]), (BUDGET - 96) / 2);
        assert!(share(vec![BUDGET - 1, 1]) >= BUDGET - 1);
    }
}
