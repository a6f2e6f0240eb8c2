//! Finds the least data with which a launch behaves the same: the same writes, fault or NaN.

mod data;
mod failure;
mod runner;
mod search;
mod trial;
mod write;

use std::path::Path;

use krec_capture::{Argument, BufferId, Capture, Descriptor, Reduction, Size, Status, Symptom};

use self::data::Data;
use self::runner::Runner;
use self::search::{Steps, Subject, search};
pub use self::trial::Extent;
use self::trial::joined;
pub(crate) use self::trial::{Prologue, Trial};
use crate::report::{Draft, sign};
use crate::{Ending, Error, Options, Outcome, Place, Result, Rules, Worker, inspect};

/// The most replays that go into dropping buffers.
const DROPS: u32 = 12;
/// The most that a reduction takes beside those of its search.
const OTHERS: u32 = failure::CHECKS + 8;

/// How to reduce.
#[derive(Clone, Debug)]
pub struct Request {
    /// The most replays that the search may take. Checking its result takes up to 32 more.
    pub replays: u32,
    /// The sender's words, in the place of any earlier note.
    pub note: Option<String>,
    /// Whether to leave out the host's name and the call stack.
    pub anonymous: bool,
}

/// What came of a reduction.
#[derive(Clone, Debug)]
pub struct Reduced {
    /// The data that is left of the prologue, in order.
    pub kept: Vec<Extent>,
    /// How often the kernel was replayed.
    pub replays: u32,
    /// Whether the search ran out of replays.
    pub cut_short: bool,
}

impl Worker {
    /// Writes a bundle with the least of `capture` that behaves the same when it is replayed with
    /// `options`. `Ok(Err(_))` says why the capture has no behaviour that can be kept here.
    pub fn reduce(
        &self,
        capture: &Capture,
        options: &Options,
        request: &Request,
        output: &Path,
    ) -> Result<std::result::Result<Reduced, String>> {
        let (descriptor, store) = (&capture.descriptor, capture.store()?);
        let same_writes = check_reducible(descriptor)?;
        let options = &Options { quiet: true, ..options.clone() };
        let mut draft = Draft::new(output, &[&capture.path])?;
        let mut data = Data::new(descriptor, &store);
        let mut tensors = Vec::new();
        for tensor in inspect::tensors(descriptor, &[])? {
            tensors.extend(data.trim(Extent { buffer: tensor.buffer, bytes: tensor.bytes })?);
        }
        let whole: Vec<_> = tensors.iter().map(|(extent, _)| extent.clone()).collect();
        let base = Trial { kept: data.always_kept(), same_writes, ..Trial::default() };
        let mut runner = Runner::new(self, capture, options, data, base, request.replays + OTHERS);

        let first = runner.run(Trial { thorough: true, ..runner.trial(&whole) }, |_| ())?;
        if let Some(why) = why_not_shown(descriptor, &first) {
            return Ok(Err(why));
        }
        runner.ending = first.ending;
        let mut warnings = Vec::new();
        let (trial, cut_short) = match runner.keeps_failure() {
            true => keep_failure(&mut runner, &tensors, request.replays, &mut warnings)?,
            false => keep_output(&mut runner, &tensors, request.replays)?,
        };
        let scratch = draft.scratch()?;
        let saves = descriptor.status == Status::Complete;
        let last = runner.run(Trial { thorough: true, ..trial.clone() }, |options| {
            options.save_output = saves.then(|| scratch.path().into());
        })?;
        if !runner.shows(&last) {
            return Ok(Err(UNSTEADY.into()));
        }

        let mut reduced =
            write::write(&mut draft.bundle, &store, descriptor, &trial, last.output.as_deref())?;
        let (mut kept, mut kept_bytes) = (Vec::new(), 0);
        for buffer in descriptor.memory().map(|buffer| buffer.id) {
            for bytes in joined(&trial.kept, buffer) {
                let trimmed = runner.data.trim(Extent { buffer, bytes })?;
                kept.extend(trimmed.inspect(|(_, weight)| kept_bytes += weight).map(|it| it.0));
            }
        }
        let original_bytes = Size(tensors.iter().map(|(_, weight)| weight).sum());
        let earlier = descriptor.reduction.clone();
        reduced.reduction = Some(Reduction {
            dropped: earlier
                .iter()
                .flat_map(|it| &it.dropped)
                .chain(&trial.dropped)
                .copied()
                .collect(),
            kept_bytes: Size(kept_bytes),
            original_bytes: earlier.map_or(original_bytes, |earlier| earlier.original_bytes),
        });
        warnings.extend(warn_of_losses(descriptor, &trial.dropped));
        warnings.retain(|warning| !descriptor.warnings.contains(warning));
        reduced.warnings.extend(warnings);
        sign(&mut reduced, request.note.as_deref(), request.anonymous);
        let file = draft.finish(&[reduced])?;

        // What is sent is the file, so that is what is tried last.
        let options = Options { verify: same_writes, ..options.clone() };
        if !behaves_as_written(self, &Capture::open(file.path())?, options)? {
            return Ok(Err(UNSTEADY.into()));
        }
        file.publish()?;
        Ok(Ok(Reduced { kept, replays: runner.replays + 1, cut_short }))
    }
}

const UNSTEADY: &str = "the kernel does not behave the same in every replay, so what seemed to be \
    enough was not; if it only rounds differently, give a tolerance with --dtype and --rtol";

/// Fails if the capture shows nothing that could be kept. Otherwise says whether that is its writes.
fn check_reducible(descriptor: &Descriptor) -> Result<bool> {
    let refuse = |why: &str| Err(Error::Input(format!("it cannot be reduced: {why}")));
    match (descriptor.status, descriptor.symptom) {
        (Status::NoMemory, _) => refuse("it was recorded with KREC_MEMORY=none, and has no data"),
        (_, Some(Symptom::Fault | Symptom::Hang)) => Ok(false),
        (Status::Complete, _) if descriptor.non_finite.is_some() => Ok(false),
        (Status::Complete, _) if descriptor.memory().all(|it| it.epilogue.is_none()) => refuse(
            "the launch changed no byte, so it would behave the same with any data; capture a \
             launch that writes something new (KREC_SKIP, KREC_LAUNCH)",
        ),
        (Status::Complete, _) => Ok(true),
        _ => refuse("it has neither a symptom nor an epilogue; record it with KREC_OUTPUT=1"),
    }
}

fn why_not_shown(descriptor: &Descriptor, outcome: &Outcome) -> Option<String> {
    let what = match (descriptor.symptom, &outcome.ending) {
        (Some(Symptom::Fault), Ending::Fault(_)) | (Some(Symptom::Hang), Ending::Timeout) => None,
        (Some(Symptom::Fault), _) => Some("does not fault".into()),
        (Some(Symptom::Hang), _) => Some("does not hang".into()),
        (_, Ending::Fault(fault)) => Some(format!("faults ({fault})")),
        (_, Ending::Timeout) => Some("runs out of time (--timeout)".into()),
        _ if outcome.behaved => None,
        _ => Some(descriptor.non_finite.map_or(
            "does not give the recorded output; if it only rounds differently, give a tolerance \
             with --dtype and --rtol"
                .into(),
            |found| format!("does not make {} in the recorded places", found.value),
        )),
    };
    what.map(|what| format!("there is nothing to keep: with all its data, the replay {what}"))
}

/// The least data that gives the same fault or hang. Every buffer stays, and every pointer.
fn keep_failure(
    runner: &mut Runner,
    tensors: &[(Extent, u64)],
    replays: u32,
    warnings: &mut Vec<String>,
) -> Result<(Trial, bool)> {
    let mut pointers = Vec::<Extent>::new();
    runner.data.pointers(None, |place, _| match pointers.last_mut() {
        Some(last) if (last.buffer, last.bytes.end) == (place.buffer, place.bytes.start) => {
            last.bytes.end = place.bytes.end;
        }
        _ => pointers.push(place),
    })?;
    runner.base.kept.extend(pointers);
    let whole: Vec<_> = tensors.iter().map(|(extent, _)| extent.clone()).collect();
    match failure::choose_filler(runner, &whole)? {
        Some("zeros") => {}
        Some(filler) => warnings.push(format!(
            "with zeros the kernel fails by itself, so the data that was taken out became {filler}"
        )),
        None if runner.behaves(&[])? => {
            warnings.push(
                "the kernel failed with any data that was tried in the place of its own, so none \
                 was kept but pointers; look at its arguments and its shape"
                    .into(),
            );
            return Ok((runner.trial(&[]), false));
        }
        None => {
            warnings.push("the kernel fails otherwise with any other data, so all was kept".into());
            return Ok((runner.trial(&whole), false));
        }
    }
    let Steps { kept, cut_short } = search(runner, tensors.into(), replays)?;
    let sound = failure::last_sound_step(runner, &whole, &kept)?;
    if sound + 1 < kept.len() {
        warnings.push(
            "less data fails too, but was not shown to be the cause of the recorded failure, which \
             may have several; so more was kept"
                .into(),
        );
    }
    Ok((runner.trial(&kept[sound]), cut_short))
}

/// The least data, and the fewest buffers, that give the same writes or the same NaNs.
fn keep_output(
    runner: &mut Runner,
    tensors: &[(Extent, u64)],
    replays: u32,
) -> Result<(Trial, bool)> {
    let limit = runner.replays + replays;
    let (kept, cut_short) = loop {
        let left = limit.saturating_sub(runner.replays);
        let mut steps = match runner.behaves(&[])? {
            true => Steps { kept: vec![Vec::new()], cut_short: false },
            false => search(runner, tensors.into(), left)?,
        };
        let kept = steps.kept.pop().expect("there is a first step");
        // A write to where the recorded launch made none is rare, and slow to look for.
        if std::mem::replace(&mut runner.base.thorough, true) || runner.behaves(&kept)? {
            break (kept, steps.cut_short);
        }
    };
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
    Ok((runner.trial(&kept), cut_short))
}

/// What a reader of the reduced capture must know that it has lost.
fn warn_of_losses(descriptor: &Descriptor, dropped: &[BufferId]) -> Vec<String> {
    let pointers = Argument::pointers(&descriptor.arguments).into_iter();
    let dangling = pointers.filter_map(|pointer| {
        let (buffer, _) = pointer.target.captured().filter(|(id, _)| dropped.contains(id))?;
        Some(format!(
            "argument {} points into buffer {buffer}, which was dropped: in the recorded shape the \
             kernel does not touch it",
            pointer.argument
        ))
    });
    let stale = (!descriptor.expected.is_empty()).then(|| {
        "its right answer is that of the whole data; input that this kernel ignores is gone, even \
         if a correct one would read it"
            .into()
    });
    dangling.chain(stale).collect()
}

fn behaves_as_written(worker: &Worker, capture: &Capture, mut options: Options) -> Result<bool> {
    // A rule may name memory that was dropped.
    let tensors = inspect::tensors(&capture.descriptor, &[])?;
    let is_held = |place: &Place| tensors.iter().any(|tensor| tensor.is(place));
    let Rules { dtype, rtol, atol, ulp, ignore } = &mut options.rules;
    dtype.retain(|rule| rule.place.as_ref().is_none_or(is_held));
    rtol.retain(|rule| rule.place.as_ref().is_none_or(is_held));
    atol.retain(|rule| rule.place.as_ref().is_none_or(is_held));
    ulp.retain(|rule| rule.place.as_ref().is_none_or(is_held));
    ignore.retain(is_held);
    let outcome = worker.replay(capture, &options)?;
    Ok(outcome.reproduced != Some(false)
        && outcome.matches_recording != Some(false)
        && (outcome.ending == Ending::Finished || outcome.reproduced == Some(true)))
}
