//! Verification: compares the memory after a replay with the epilogue.

pub mod plan;
pub mod rules;
pub mod symptoms;
pub mod tally;

use std::hash::Hasher;

use krec_capture::store::{CHUNK_SIZE, Hash, StoreReader};
use krec_capture::{Argument, BufferId, Descriptor, Expected, Size, Status};

pub use self::plan::Plan;
use self::tally::Tally;
use crate::answers::Answer;
use crate::memory::{Memory, Region, Runs};
use crate::placement::{Gap, POISON, Placement};
use crate::{Deviation, Mismatch, Outcome, PointedBy, Result};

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

/// What a comparison of one launch's output found.
#[derive(Default)]
pub struct Findings {
    pub mismatches: Vec<Mismatch>,
    deviations: Vec<Deviation>,
    ignored_bytes: Size,
    /// A hash of what is wrong, if anything is.
    digest: Option<u64>,
}

impl Findings {
    fn add(&mut self, more: Self) {
        self.mismatches.extend(more.mismatches);
        self.deviations.extend(more.deviations);
        self.ignored_bytes += more.ignored_bytes;
        self.digest = self.digest.into_iter().chain(more.digest).reduce(|one, two| one ^ two);
    }

    /// The first launch with a mismatch is the one described; until then each figure is the
    /// greatest so far.
    fn add_to(self, outcome: &mut Outcome) {
        outcome.digests.push(self.digest);
        if !outcome.mismatches.is_empty() {
            return;
        }
        if !self.mismatches.is_empty() {
            (outcome.deviations, outcome.ignored_bytes) = (Vec::new(), Size::ZERO);
            outcome.mismatches = self.mismatches;
        }
        outcome.ignored_bytes = outcome.ignored_bytes.max(self.ignored_bytes);
        for new in self.deviations {
            let mut known = outcome.deviations.iter_mut();
            match known.find(|old| (old.buffer, old.offset) == (new.buffer, new.offset)) {
                Some(old) => old.widen(&new),
                None => outcome.deviations.push(new),
            }
        }
    }
}

/// Compares the memory after a launch with the right answers, and adds what it finds to `outcome`.
/// With a plan it verifies too: against those answers, and elsewhere against any epilogue.
pub fn compare(
    memory: &Memory,
    descriptor: &Descriptor,
    answers: &[Answer],
    plan: Option<&Plan>,
    outcome: &mut Outcome,
) -> Result<()> {
    let mut findings = compare_answers(memory, descriptor, answers)?;
    if !answers.is_empty() && outcome.wrong_answers.as_ref().is_none_or(Vec::is_empty) {
        outcome.wrong_answers = Some(findings.mismatches.clone());
    }
    let Some(plan) = plan else { return Ok(()) };
    for region in memory.regions.iter().filter(|_| descriptor.status == Status::Complete) {
        let compare = |answered: &_| {
            compare_region(memory, descriptor, region, &region.whole(), plan, answered)
        };
        let whole = compare(&[])?;
        *outcome.matches_recording.get_or_insert(true) &= whole.mismatches.is_empty();
        findings.add(match &answered(answers, region)[..] {
            [] => whole,
            answered => compare(answered)?,
        });
    }
    findings.add_to(outcome);
    Ok(())
}

/// Verifies the right answers, and the chunks that `runs` gives of each region. Without an epilogue
/// there are only the answers.
pub fn mismatches_within(
    memory: &Memory,
    descriptor: &Descriptor,
    answers: &[Answer],
    plan: &Plan,
    runs: &dyn Fn(&Region) -> Runs,
) -> Result<Vec<Mismatch>> {
    let mut findings = compare_answers(memory, descriptor, answers)?;
    for region in memory.regions.iter().filter(|_| descriptor.status == Status::Complete) {
        if let runs @ [_, ..] = &runs(region)[..] {
            findings.add(compare_region(
                memory,
                descriptor,
                region,
                runs,
                plan,
                &answered(answers, region),
            )?);
        }
    }
    Ok(findings.mismatches)
}

fn compare_answers(
    memory: &Memory,
    descriptor: &Descriptor,
    answers: &[Answer],
) -> Result<Findings> {
    let mut findings = Findings::default();
    for answer in answers {
        let region = memory.region(answer.expected.buffer);
        let read = |offset, bytes: &mut [u8]| memory.read_at(region, offset, bytes);
        findings.add(symptoms::compare_answer(answer, descriptor, memory.store, read)?);
    }
    Ok(findings)
}

fn answered(answers: &[Answer], region: &Region) -> Vec<std::ops::Range<u64>> {
    let here = answers.iter().map(|it| &it.expected).filter(|it| it.buffer == region.buffer.id);
    here.map(Expected::bytes).collect()
}

/// Compares some chunks of a region with its epilogue, but for the bytes that are `answered`.
fn compare_region(
    memory: &Memory,
    descriptor: &Descriptor,
    region: &Region,
    runs: &[std::ops::Range<usize>],
    plan: &Plan,
    answered: &[std::ops::Range<u64>],
) -> Result<Findings> {
    let buffer = region.buffer;
    let mut tally = Tally::new(buffer.id, region.global, plan.spans(buffer.id));
    let mut epilogue = memory.store.open_blob(buffer.after())?;
    let back = memory.relocation.reversed();
    memory.read_part(region, runs, |offset, replayed| {
        tally.skip_to(offset);
        let index = offset.as_usize() / CHUNK_SIZE;
        if Hash::of(replayed) == epilogue.hashes()[index] {
            tally.add(replayed, replayed);
            return Ok(());
        }
        let recorded = epilogue.chunk(index)?;
        memory.relocation.undo(&back, buffer.address + offset, recorded, replayed);
        for part in answered.iter().map(|bytes| within(bytes, offset, recorded.len())) {
            replayed[part.clone()].copy_from_slice(&recorded[part]);
        }
        tally.add(recorded, replayed);
        Ok(())
    })?;
    let placed = |found: Mismatch| Mismatch {
        pointed_by: pointed_by(&descriptor.arguments, found.buffer, found.offset),
        ..found
    };
    Ok(Findings {
        digest: tally.mismatch.as_ref().map(|_| tally.wrong.finish()),
        mismatches: tally.mismatch.map(placed).into_iter().collect(),
        deviations: tally.deviations,
        ignored_bytes: tally.ignored_bytes,
    })
}

/// The part of `bytes` that lies in a chunk at `offset`, counted from the chunk's start.
pub fn within(bytes: &std::ops::Range<u64>, offset: Size, length: usize) -> std::ops::Range<usize> {
    let place = |at: u64| at.saturating_sub(offset.0).min(length as u64) as usize;
    place(bytes.start)..place(bytes.end)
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
    let mut bytes = Vec::new();
    for Gap { range, below, above } in placement.gaps(descriptor) {
        for piece in range.pieces(Size::mib(4)) {
            bytes.resize(piece.size.as_usize(), 0);
            memory.device.read(piece.start, &mut bytes)?;
            let Some(at) = bytes.iter().position(|&byte| byte != POISON) else { continue };
            let at = piece.start + Size(at as u64);
            let place = match (below, above) {
                (Some(id), _) => {
                    format!("{} bytes past the end of buffer {id}", (at - range.start).0)
                }
                (None, Some(id)) => format!("{} bytes before buffer {id}", (range.end() - at).0),
                (None, None) => format!("at {at}"),
            };
            return Ok(Some(format!(
                "the kernel wrote outside the captured buffers, first {place}"
            )));
        }
    }
    Ok(None)
}
