//! Keeps a reduction from making a fault or a hang of its own, and taking it for the recorded one.
//!
//! A driver does not say where a kernel faulted, so this rests on launches that must end well.

use super::runner::Runner;
use super::trial::{Extent, joined};
use crate::Result;

/// The most replays that [`last_sound_step`] takes.
pub const CHECKS: u32 = 24;

/// Finds something to put in the place of data with which the launch ends well, and sets the
/// runner's base to it. Returns its description, or `None` if the launch fails with each.
pub fn choose_filler(runner: &mut Runner, tensors: &[Extent]) -> Result<Option<&'static str>> {
    // An index that counts from 1, or from some base, is out of range as a zero.
    let ones = tensors.iter().map(|tensor| (tensor.clone(), [1, 0, 0, 0, 1, 0, 0, 0])).collect();
    let first = |tensor: &Extent| Ok((tensor.clone(), runner.data.first_bytes(tensor)?));
    let firsts = tensors.iter().map(first).collect::<Result<_>>()?;
    let choices = [
        ("zeros", Vec::new()),
        ("ones", ones),
        ("copies of the first 8 bytes of each tensor", firsts),
    ];
    for (name, fillers) in choices {
        runner.base.fillers = fillers;
        if runner.runs_cleanly(&[])? {
            return Ok(Some(name));
        }
    }
    runner.base.fillers.clear();
    Ok(None)
}

/// The last of `steps` whose data is shown to cause the recorded failure; failing that, the first.
pub fn last_sound_step(
    runner: &mut Runner,
    tensors: &[Extent],
    steps: &[Vec<Extent>],
) -> Result<usize> {
    let limit = runner.replays + CHECKS;
    let (mut sound, mut unsound) = (0, steps.len());
    let mut next = steps.len() - 1;
    while next > sound {
        match is_sound(runner, tensors, &steps[next], limit)? {
            true => sound = next,
            false => unsound = next,
        }
        next = sound.midpoint(unsound);
    }
    Ok(sound)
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
