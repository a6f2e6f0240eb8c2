//! After a mismatch, replays at the recorded shape to learn what is to blame.

use std::collections::HashSet;
use std::num::NonZeroU32;

use krec_capture::Capture;
use serde::{Deserialize, Serialize};

use crate::{Ending, Options, Outcome, Replayer, Worker};

/// The launches in each further replay. The first in a process is timed unlike the later ones.
const LAUNCHES: NonZeroU32 = NonZeroU32::new(2).unwrap();

/// What launches at the recorded shape showed about a mismatch.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Diagnosis {
    /// What is to blame.
    pub cause: Cause,
    /// The launches at the recorded shape that it rests on.
    pub launches: u32,
    /// How many of them verified.
    pub matched: u32,
    /// Why the cause is unknown.
    pub error: Option<String>,
}

/// What is to blame for a mismatch.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Cause {
    /// The kernel: at the recorded shape, its output varies from one launch to another.
    NonDeterministic,
    /// The new shape: the recorded one verifies every time.
    Shape,
    /// The capture or the machine: the recorded shape gives the same wrong output every time.
    Repeatable,
    /// A replay at the recorded shape did not finish.
    Unknown,
}

impl Worker {
    /// Explains `outcome`, which came of `options`, by at most `replays` more at the recorded
    /// shape. Each has a process of its own, since what varies may be fixed within one.
    ///
    /// `None` if `outcome` has no mismatch, if it has a wrong answer, if other code or scalars were
    /// run, or if `replays` is 0.
    pub fn diagnose(
        &self,
        capture: &Capture,
        options: &Options,
        outcome: &Outcome,
        replays: u32,
    ) -> Option<Diagnosis> {
        (self as &dyn Replayer).diagnose(capture, options, outcome, replays)
    }
}

impl dyn Replayer + '_ {
    /// As [`Worker::diagnose`].
    pub fn diagnose(
        &self,
        capture: &Capture,
        options: &Options,
        outcome: &Outcome,
        replays: u32,
    ) -> Option<Diagnosis> {
        let is_wrong = outcome.wrong_answers.iter().flatten().next().is_some();
        let finished = outcome.ending == Ending::Finished;
        let is_changed = options.image.is_some() || !options.set.is_empty();
        if outcome.mismatches.is_empty() || is_wrong || is_changed || !finished || replays == 0 {
            return None;
        }
        let shape = capture.descriptor.shape;
        let again = Options { shape, repetitions: LAUNCHES, save_output: None, ..options.clone() };
        let mut seen = if options.shape == shape { outcome.digests.clone() } else { Vec::new() };
        let varies = |seen: &[Option<u64>]| seen.iter().collect::<HashSet<_>>().len() > 1;
        let mut error = None;
        for _ in 0..replays {
            if varies(&seen) || error.is_some() {
                break;
            }
            match self.replay(capture, &again).map(|outcome| (outcome.ending, outcome.digests)) {
                Ok((Ending::Finished, digests)) => seen.extend(digests),
                Ok((Ending::Fault(fault), _)) => error = Some(format!("it faulted: {fault}")),
                Ok((Ending::Timeout, _)) => error = Some("it ran out of time".into()),
                Err(failure) => error = Some(failure.to_string()),
            }
        }
        let matched = seen.iter().filter(|digest| digest.is_none()).count() as u32;
        let cause = match () {
            () if error.is_some() => Cause::Unknown,
            () if varies(&seen) => Cause::NonDeterministic,
            () if matched > 0 => Cause::Shape,
            () => Cause::Repeatable,
        };
        Some(Diagnosis { cause, launches: seen.len() as u32, matched, error })
    }
}
