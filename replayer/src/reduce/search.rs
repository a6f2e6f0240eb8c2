//! The search for the least data that will do: it halves what is left, the largest part first.

use super::trial::{Extent, WORD};
use crate::Result;

/// A small part stays whole once both of its halves were needed this many times in a row.
const DENSE_AFTER: u32 = 3;
const SMALL: u64 = 16 << 10;

/// What a search asks of the data and of the device.
pub trait Subject {
    /// `extent` without the zeros at its ends, and about how much data it has. `None` if all of it
    /// is zeros.
    fn trim(&mut self, extent: Extent) -> Result<Option<(Extent, u64)>>;

    /// Whether the launch behaves the same with only this data.
    fn behaves(&mut self, kept: &[Extent]) -> Result<bool>;
}

/// What was kept after each step that succeeded. Each lies within the one before it.
pub struct Steps {
    /// The first is all the data.
    pub kept: Vec<Vec<Extent>>,
    /// The last step that took out whole tensors.
    pub tensors_at: usize,
    /// Whether the trials ran out.
    pub cut_short: bool,
}

/// Data that cannot all go.
#[derive(Clone)]
struct Part {
    extents: Vec<(Extent, u64)>,
    streak: u32,
}

impl Part {
    fn weight(&self) -> u64 {
        self.extents.iter().map(|(_, weight)| weight).sum()
    }

    /// Which part to split next, if any: tensors from each other first.
    fn urgency(&self) -> Option<(bool, u64)> {
        let [(only, weight)] = &self.extents[..] else { return Some((true, self.weight())) };
        let is_dense = self.streak >= DENSE_AFTER && *weight <= SMALL;
        (middle(only).is_some() && !is_dense).then(|| (false, weight >> self.streak.min(32)))
    }

    fn halves(self, subject: &mut impl Subject) -> Result<Vec<Self>> {
        let (total, mut extents) = (self.weight(), self.extents);
        if let [(only, _)] = &extents[..] {
            let (buffer, middle) = (only.buffer, middle(only).expect("it was urgent"));
            let mut halves = Vec::new();
            for bytes in [only.bytes.start..middle, middle..only.bytes.end] {
                let half = subject.trim(Extent { buffer, bytes })?;
                halves
                    .extend(half.map(|half| Self { extents: vec![half], streak: self.streak + 1 }));
            }
            return Ok(halves);
        }
        extents.sort_by_key(|&(_, weight)| std::cmp::Reverse(weight));
        let mut so_far = 0;
        let in_first_half = |(_, weight): &&(Extent, u64)| {
            so_far += weight;
            2 * so_far <= total
        };
        let first = extents.iter().take_while(in_first_half).count().clamp(1, extents.len() - 1);
        let second = extents.split_off(first);
        Ok([extents, second].map(|extents| Self { extents, streak: 0 }).into())
    }
}

/// The roundest offset in the middle half of `extent`, so that no element is cut in two before it
/// is all that is left.
fn middle(extent: &Extent) -> Option<u64> {
    let (start, end) = (extent.bytes.start, extent.bytes.end);
    let (low, high) = (start + ((end - start) / 4).max(1), end - ((end - start) / 4).max(1));
    let units = (WORD.ilog2()..=41).rev().map(|bits| 1_u64 << bits);
    units.map(|unit| low.next_multiple_of(unit)).find(|&offset| offset <= high)
}

/// Searches within `tensors`, with which the launch behaves and without which it does not, in at
/// most `trials`.
pub fn search(subject: &mut impl Subject, tensors: &[Extent], mut trials: u32) -> Result<Steps> {
    let all = |parts: &mut dyn Iterator<Item = &Part>| -> Vec<Extent> {
        parts.flat_map(|part| &part.extents).map(|(extent, _)| extent.clone()).collect()
    };
    let trimmed = tensors.iter().filter_map(|tensor| subject.trim(tensor.clone()).transpose());
    let mut parts = vec![Part { extents: trimmed.collect::<Result<_>>()?, streak: 0 }];
    parts.retain(|part| !part.extents.is_empty());
    let (mut kept, mut tensors_at) = (vec![all(&mut parts.iter())], 0);
    loop {
        let urgent = parts.iter().enumerate().filter_map(|(at, part)| Some((part.urgency()?, at)));
        let Some(((of_tensors, _), at)) = urgent.max() else {
            return Ok(Steps { kept, tensors_at, cut_short: false });
        };
        if trials < 2 {
            return Ok(Steps { kept, tensors_at, cut_short: true });
        }
        let mut halves = parts.swap_remove(at).halves(subject)?;
        let mut enough = (halves.len() == 1).then_some(0);
        for half in (0..halves.len()).rev() {
            if enough.is_none() {
                trials -= 1;
                let without_other = all(&mut parts.iter().chain([&halves[half]]));
                enough = subject.behaves(&without_other)?.then_some(half);
            }
        }
        let Some(enough) = enough else {
            parts.extend(halves);
            continue;
        };
        parts.push(Part { streak: 0, ..halves.swap_remove(enough) });
        if of_tensors {
            tensors_at = kept.len();
        }
        kept.push(all(&mut parts.iter()));
    }
}

/// The index of the last of `steps` that `passes`, if all before that do. The first is taken to.
pub fn last_that_passes(
    steps: &[Vec<Extent>],
    mut passes: impl FnMut(&[Extent]) -> Result<bool>,
) -> Result<usize> {
    let (mut good, mut bad, mut next) = (0, steps.len(), steps.len() - 1);
    while next > good {
        *(if passes(&steps[next])? { &mut good } else { &mut bad }) = next;
        next = good.midpoint(bad);
    }
    Ok(good)
}

#[cfg(test)]
mod tests {
    use std::ops::Range;

    use krec_capture::BufferId;

    use super::super::trial::joined;
    use super::*;

    /// Behaves while some bytes of buffer 0 are kept.
    struct Needs(Vec<Range<u64>>, u32);

    impl Subject for Needs {
        fn trim(&mut self, extent: Extent) -> Result<Option<(Extent, u64)>> {
            Ok(Some((extent.clone(), extent.bytes.end - extent.bytes.start)))
        }

        fn behaves(&mut self, kept: &[Extent]) -> Result<bool> {
            self.1 += 1;
            let kept = joined(kept, BufferId(0));
            let is_kept =
                |it: &Range<u64>| kept.iter().any(|k| k.start <= it.start && it.end <= k.end);
            Ok(self.0.iter().all(is_kept))
        }
    }

    /// The bytes that are left of `sizes` buffers, and the trials that it took.
    fn reduce(sizes: &[u64], needed: &[Range<u64>], trials: u32) -> (u64, u32, bool) {
        let mut subject = Needs(needed.into(), 0);
        let tensor = |(id, &size)| Extent { buffer: BufferId(id), bytes: 0..size };
        let steps = search(&mut subject, &(0..).zip(sizes).map(tensor).collect::<Vec<_>>(), trials)
            .unwrap();
        let (taken, last) = (subject.1, steps.kept.last().unwrap());
        assert!(steps.kept.iter().all(|kept| subject.behaves(kept).unwrap()));
        (last.iter().map(|it| it.bytes.end - it.bytes.start).sum(), taken, steps.cut_short)
    }

    #[test]
    fn one_word_is_found_among_a_thousand_buffers() {
        let (left, trials, _) = reduce(&[1 << 30; 1000], &[777_776..777_780, 0..4], 150);
        assert!(left == 8 && trials < 110, "{left} bytes after {trials} trials");
    }

    #[test]
    fn a_run_is_found_wherever_it_lies_in_a_pool() {
        for seed in 0..200_u64 {
            let start = (seed.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 35) & !3;
            let run = start..start + 65_536;
            let (left, trials, _) = reduce(&[1 << 30], std::slice::from_ref(&run), 150);
            assert!(left <= 80 << 10 && trials <= 150, "{left} bytes after {trials}, at {start}");
        }
    }

    #[test]
    fn the_search_stops_at_its_limit_and_says_so() {
        let scattered: Vec<_> = (0..500).map(|at| at << 20..(at << 20) + 4).collect();
        let (_, trials, cut_short) = reduce(&[1 << 30], &scattered, 20);
        assert!(cut_short && (19..=20).contains(&trials));
    }
}
