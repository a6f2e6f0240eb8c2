//! Runs the trials of a reduction, each in a worker, and says whether the behaviour stayed.

use krec_capture::{Capture, Size, Symptom};

use super::data::Data;
use super::search::Subject;
use super::trial::{Extent, Trial};
use crate::progress::Progress;
use crate::{Ending, Options, Outcome, Result, Worker};

pub struct Runner<'a> {
    worker: &'a Worker,
    capture: &'a Capture,
    options: &'a Options,
    pub data: Data<'a>,
    /// What every trial starts from.
    pub base: Trial,
    /// How a launch must end, once the whole capture has shown it.
    pub ending: Ending,
    pub replays: u32,
    progress: Progress,
}

impl<'a> Runner<'a> {
    pub fn new(
        worker: &'a Worker,
        capture: &'a Capture,
        options: &'a Options,
        data: Data<'a>,
        base: Trial,
        most: u32,
    ) -> Self {
        let (ending, progress) = (Ending::Finished, Progress::steps("reducing", most.into()));
        Self { worker, capture, options, data, base, ending, replays: 0, progress }
    }

    /// The base, with `kept` too.
    pub fn trial(&self, kept: &[Extent]) -> Trial {
        Trial { kept: [&self.base.kept, kept].concat(), ..self.base.clone() }
    }

    pub fn run(&mut self, trial: Trial, edit: impl FnOnce(&mut Options)) -> Result<Outcome> {
        let mut options = Options { trial: Some(trial), ..self.options.clone() };
        edit(&mut options);
        self.replays += 1;
        let outcome = self.worker.replay(self.capture, &options);
        self.progress.advance(1);
        outcome
    }

    /// Whether `outcome` shows the behaviour that is to stay.
    pub fn shows(&self, outcome: &Outcome) -> bool {
        outcome.ending == self.ending && (self.ending != Ending::Finished || outcome.behaved)
    }

    /// Whether the launch ends well with only this data.
    pub fn runs_cleanly(&mut self, kept: &[Extent]) -> Result<bool> {
        Ok(self.run(self.trial(kept), |_| ())?.ending == Ending::Finished)
    }

    /// Whether the behaviour is a launch that does not end well.
    pub fn keeps_failure(&self) -> bool {
        matches!(self.capture.descriptor.symptom, Some(Symptom::Fault | Symptom::Hang))
    }
}

impl Subject for Runner<'_> {
    fn trim(&mut self, extent: Extent) -> Result<Option<(Extent, u64)>> {
        self.data.trim(extent)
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
