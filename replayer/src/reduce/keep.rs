//! The steps by which each kind of behaviour is kept.

use super::causes::{self, Filler};
use super::runner::Runner;
use super::search::{Steps, Subject, last_that_passes, search};
use super::trial::{Extent, Trial};
use crate::Result;

/// The most replays that go into dropping buffers.
const DROPS: u32 = 12;

/// What is to be kept of a capture.
pub struct Found {
    pub trial: Trial,
    /// Whether the search ran out of replays.
    pub cut_short: bool,
    pub warnings: Vec<String>,
}

/// Chooses a filler, and says whether the symptom goes away with it.
fn prepare(runner: &mut Runner, tensors: &[Extent], warnings: &mut Vec<String>) -> Result<bool> {
    let filler = causes::choose_filler(runner, tensors)?;
    warnings.extend(match filler {
        Filler::Zeros => None,
        Filler::Other(words) => Some(format!(
            "with zeros the kernel goes wrong by itself, so the data that was taken out became {words}"
        )),
        Filler::None => Some(
            "the kernel went wrong with any data that was tried in the place of its own, so the \
             cause seems to lie in its arguments, its pointers or its shape; if not, it may be gone"
                .into(),
        ),
    });
    Ok(!matches!(filler, Filler::None))
}

/// The least data that gives the same fault or hang. Every buffer stays, and every pointer.
pub fn failure(runner: &mut Runner, tensors: &[Extent], replays: u32) -> Result<Found> {
    let mut warnings = Vec::new();
    runner.base.pointers = runner.data.find_pointers()?;
    if !prepare(runner, tensors, &mut warnings)? {
        let kept = if runner.behaves(&[])? { &[] } else { tensors };
        return Ok(Found { trial: runner.trial(kept), cut_short: false, warnings });
    }
    let Steps { kept, tensors_at, cut_short } = search(runner, tensors, replays)?;
    // A step with a tensor that the failure does not need can never be shown to be sound.
    let steps = [&kept[..1], &kept[tensors_at..]].concat();
    let sound = causes::last_sound_step(runner, tensors, &steps)?;
    if steps[sound] != steps[steps.len() - 1] {
        warnings.push(
            "less data fails too, but was not shown to be the cause of the recorded failure, which \
             may have several; so more was kept"
                .into(),
        );
    }
    Ok(Found { trial: runner.trial(&steps[sound]), cut_short, warnings })
}

/// The least data, and the fewest buffers, that give the same writes or the same NaNs.
pub fn output(runner: &mut Runner, tensors: &[Extent], replays: u32) -> Result<Found> {
    let mut warnings = Vec::new();
    if !runner.base.same_writes {
        prepare(runner, tensors, &mut warnings)?;
    }
    let (mut steps, cut_short) = match runner.behaves(&[])? {
        true => (vec![tensors.into(), Vec::new()], false),
        false => search(runner, tensors, replays).map(|steps| (steps.kept, steps.cut_short))?,
    };
    // A write to where the recorded launch made none is rare, and slow to look for.
    runner.base.thorough = true;
    let kept = steps.swap_remove(last_that_passes(&steps, |kept| runner.behaves(kept))?);
    runner.base.thorough = false;

    let mut groups = vec![runner.data.droppable(&runner.trial(&kept))?];
    for _ in 0..DROPS {
        let Some(mut group) = groups.pop().filter(|group| !group.is_empty()) else { break };
        let before = runner.base.dropped.len();
        runner.base.dropped.extend(&group);
        if !runner.behaves(&kept)? {
            runner.base.dropped.truncate(before);
            if group.len() > 1 {
                groups.extend([group.split_off(group.len() / 2), group]);
            }
        }
    }
    Ok(Found { trial: runner.trial(&kept), cut_short, warnings })
}
