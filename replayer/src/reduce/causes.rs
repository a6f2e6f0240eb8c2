//! Keeps a reduction from making a fault, a hang or a NaN of its own, and taking it for the recorded
//! one. A driver does not say where a kernel faulted, so this rests on launches that must end well.

use super::runner::Runner;
use super::trial::{Extent, joined};
use crate::Result;
use crate::element::ElementType;

/// The most replays that [`last_sound_step`] takes.
pub const CHECKS: u32 = 24;

/// What takes the place of data.
pub enum Filler {
    Zeros,
    /// Something else, in words.
    Other(&'static str),
    /// Zeros, though the symptom shows with whatever was tried.
    None,
}

/// Finds something to put in the place of all data with which the launch ends well, and sets the
/// runner's base to it. An index that counts from 1 is out of range as a zero, and 0/0 is NaN.
pub fn choose_filler(runner: &mut Runner, tensors: &[Extent]) -> Result<Filler> {
    if runner.runs_cleanly(&[])? {
        return Ok(Filler::Zeros);
    }
    let types = match runner.data.descriptor.non_finite {
        Some(found) => vec![found.dtype],
        None => vec![ElementType::U32, ElementType::U64],
    };
    for dtype in types {
        let one = dtype.nearest(ElementType::U8.read(&[1])).expect("every type has a 1");
        let ones = std::array::from_fn(|at| one[at % dtype.size()]);
        runner.base.fillers = tensors.iter().map(|tensor| (tensor.clone(), ones)).collect();
        if runner.runs_cleanly(&[])? {
            return Ok(Filler::Other("ones"));
        }
    }
    // Most of a tensor's own elements are sound. The samples count as data that is kept.
    let always_kept = runner.base.kept.len();
    for fraction in [2, 8] {
        runner.base.fillers.clear();
        for tensor in tensors {
            let (place, sample) = runner.data.sample(tensor, fraction)?;
            runner.base.kept.push(place);
            runner.base.fillers.push((tensor.clone(), sample));
        }
        if runner.runs_cleanly(&[])? {
            return Ok(Filler::Other("copies of 8 bytes of each tensor"));
        }
        runner.base.kept.truncate(always_kept);
    }
    runner.base.fillers.clear();
    Ok(Filler::None)
}

/// The last of `steps` whose data is shown to cause the recorded failure. The first is all of it.
pub fn last_sound_step(
    runner: &mut Runner,
    tensors: &[Extent],
    steps: &[Vec<Extent>],
) -> Result<usize> {
    let limit = runner.replays + CHECKS;
    super::search::last_that_passes(steps, |kept| is_sound(runner, tensors, kept, limit))
}

/// Whether the launch ends well without what is `kept` of any one tensor: both when all other data
/// is there, which shows that to be a cause of the recorded failure, and when only the rest of
/// `kept` is, which shows that this makes none by itself.
fn is_sound(runner: &mut Runner, tensors: &[Extent], kept: &[Extent], limit: u32) -> Result<bool> {
    for tensor in tensors {
        let is_own =
            |it: &&Extent| it.buffer == tensor.buffer && tensor.bytes.contains(&it.bytes.start);
        let (own, rest): (Vec<_>, Vec<_>) = kept.iter().cloned().partition(|it| is_own(&it));
        if own.is_empty() {
            continue;
        }
        let others = tensors.iter().filter(|other| *other != tensor).cloned();
        let all_else: Vec<_> = others.chain(gaps(tensor, &own)).collect();
        let ends_well = runner.replays + 2 <= limit
            && runner.runs_cleanly(&all_else)?
            && (rest.is_empty() || runner.runs_cleanly(&rest)?);
        if !ends_well {
            return Ok(false);
        }
    }
    Ok(true)
}

/// `tensor` without its `parts`.
fn gaps(tensor: &Extent, parts: &[Extent]) -> Vec<Extent> {
    let parts = joined(parts, tensor.buffer);
    let starts = [tensor.bytes.start].into_iter().chain(parts.iter().map(|part| part.end));
    let ends = parts.iter().map(|part| part.start).chain([tensor.bytes.end]);
    let gaps = starts.zip(ends).filter(|(start, end)| start < end);
    gaps.map(|(start, end)| Extent { buffer: tensor.buffer, bytes: start..end }).collect()
}
