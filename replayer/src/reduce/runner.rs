//! Runs the trials of a reduction, each in a worker, and says whether the behaviour stayed.

use std::time::{Duration, Instant};

use krec_capture::{Capture, Size, Symptom};

use super::data::Data;
use super::search::Subject;
use super::trial::{Behaviour, Extent, Trial};
use crate::progress::Progress;
use crate::{Ending, Options, Outcome, Result, Worker};

/// How many trials of a fault may be run again because they seemed to hang.
const RETRIES: u32 = 4;

pub struct Runner<'a> {
    worker: &'a Worker,
    capture: &'a Capture,
    options: Options,
    pub data: Data<'a>,
    /// What every trial starts from.
    pub base: Trial,
    /// How a launch must end, once the whole capture has shown it.
    ending: Ending,
    pub replays: u32,
    retries: u32,
    progress: Progress,
}

impl<'a> Runner<'a> {
    pub fn new(
        worker: &'a Worker,
        capture: &'a Capture,
        options: &Options,
        data: Data<'a>,
        base: Trial,
        most: u32,
    ) -> Self {
        let (ending, progress) = (Ending::Finished, Progress::steps("reducing", most.into()));
        Self {
            worker,
            capture,
            options: options.clone(),
            data,
            base,
            ending,
            replays: 0,
            retries: 0,
            progress,
        }
    }

    /// Replays with all the data, and learns how later launches must end, and how soon.
    pub fn calibrate(&mut self, tensors: &[Extent]) -> Result<Outcome> {
        let start = Instant::now();
        let outcome = self.run(Trial { thorough: true, ..self.trial(tensors) }, |_| ())?;
        self.ending = outcome.ending.clone();
        // A loop may never end once its data is gone.
        let plenty = 10 * start.elapsed() + Duration::from_secs(2);
        self.options.timeout = self.options.timeout.min(plenty);
        Ok(outcome)
    }

    /// The base, with `kept` too.
    pub fn trial(&self, kept: &[Extent]) -> Trial {
        Trial { kept: [&self.base.kept, kept].concat(), ..self.base.clone() }
    }

    pub fn run(&mut self, trial: Trial, edit: impl FnOnce(&mut Options)) -> Result<Outcome> {
        let mut options = Options { trial: Some(trial), ..self.options.clone() };
        edit(&mut options);
        self.replays += 1;
        let mut outcome = self.worker.replay(self.capture, &options);
        // ROCm 5.2 now and then fails to tell of a fault, and the wait runs out.
        let wants_fault = self.capture.descriptor.symptom == Some(Symptom::Fault);
        let hung = outcome.as_ref().is_ok_and(|outcome| outcome.ending == Ending::Timeout);
        if wants_fault && hung && self.retries < RETRIES {
            (self.replays, self.retries) = (self.replays + 1, self.retries + 1);
            outcome = self.worker.replay(self.capture, &options);
        }
        self.progress.advance(1);
        outcome
    }

    /// Whether `outcome` shows the behaviour that is to stay.
    pub fn shows(&self, outcome: &Outcome) -> bool {
        outcome.ending == self.ending
            && (self.ending != Ending::Finished || outcome.behaviour == Behaviour::Same)
    }

    /// Whether the launch ends well, and makes no NaN that is looked for, with only this data.
    pub fn runs_cleanly(&mut self, kept: &[Extent]) -> Result<bool> {
        let outcome = self.run(self.trial(kept), |_| ())?;
        Ok(outcome.ending == Ending::Finished && outcome.behaviour == Behaviour::Unlike)
    }

    /// Whether the behaviour is a launch that does not end well.
    pub fn keeps_failure(&self) -> bool {
        matches!(self.capture.descriptor.symptom, Some(Symptom::Fault | Symptom::Hang))
    }
}

impl Subject for Runner<'_> {
    fn trim(&mut self, extent: Extent) -> Result<Option<(Extent, u64)>> {
        let size = extent.bytes.end - extent.bytes.start;
        // Beside a filler, zeros are data too.
        if self.base.fillers.is_empty() { self.data.trim(extent) } else { Ok(Some((extent, size))) }
    }

    fn behaves(&mut self, kept: &[Extent]) -> Result<bool> {
        let outcome = self.run(self.trial(kept), |_| ())?;
        let shows = self.shows(&outcome);
        if shows {
            let left: u64 = kept.iter().map(|it| it.bytes.end - it.bytes.start).sum();
            self.progress.say(format!("replays, {} left", Size(left)));
        }
        Ok(shows)
    }
}
