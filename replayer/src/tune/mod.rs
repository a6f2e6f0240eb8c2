//! The search for a faster launch that gives the same answer.
//!
//! A [`Sweep`] verifies each candidate of its [`Space`], and times those that pass between launches
//! of the recorded shape. The fastest few then meet the recorded shape in a final, on fresh
//! launches; one that wins by more than noise is verified again, and is the [`Report`]'s `best`.
//!
//! ```no_run
//! use krec_capture::Capture;
//! use krec_replay::tune::{Extents, Journal, Sweep};
//! use krec_replay::Worker;
//!
//! let capture = Capture::open("krec-out/saxpy-0-3f2a9c01d4e7.json".as_ref())?;
//! let mut sweep = Sweep::new(&capture);
//! sweep.space.blocks = "32..1024*2".parse::<Extents>()?.0;
//! let report = sweep.run(&capture, &[("here", &Worker::new("krec"))], &mut Journal::default())?;
//! if let Some(best) = report.best {
//!     println!("{}: {:?} ns on {}", best.candidate.shape, best.median_ns, best.device);
//! }
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod bench;
mod crew;
mod journal;
mod list;
mod report;
mod space;
pub mod statistics;
#[cfg(test)]
mod tests;

use std::fs::File;
use std::io::Read;
use std::num::NonZeroUsize;
use std::path::Path;
use std::time::Duration;

use krec_capture::Capture;
use krec_capture::store::Hash;

pub use self::journal::Journal;
pub use self::list::{Extents, Sizes};
pub use self::report::{Decision, Report, Trial};
pub use self::space::{Candidate, Shard, Space};
use crate::{Code, Options, Replayer, Result};

/// What to try on a capture, and how.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Sweep {
    /// The rules, right answers, device and timeout, as for a [session](Replayer::session).
    pub options: Options,
    /// The code to try. `None` is the recorded image. The first, in its own shape, is the baseline.
    pub images: Vec<Option<Code>>,
    /// The shapes to try with each.
    pub space: Space,
    /// The part of the candidates to try. Every shard has the baseline.
    pub shard: Shard,
    /// How often to time a candidate that is not dropped.
    pub repetitions: NonZeroUsize,
    /// Whether to empty the device's caches before each launch.
    pub flush: bool,
    /// Whether to cut the timeout to 100 times the baseline's time, though not below 5 seconds,
    /// and to try nothing else if the baseline itself runs out of time.
    pub impatient: bool,
    /// About how long to take. Loading, the baseline and the final are never cut short.
    pub budget: Option<Duration>,
}

impl Sweep {
    /// Proposed shapes of the recorded image, each timed nine times, with no budget.
    pub fn new(capture: &Capture) -> Self {
        Self {
            options: Options::new(capture),
            images: vec![None],
            space: Space::default(),
            shard: Shard::WHOLE,
            repetitions: const { NonZeroUsize::new(9).unwrap() },
            flush: false,
            impatient: true,
            budget: None,
        }
    }

    /// Runs it on `machines`, which have names for the report and share the candidates.
    ///
    /// Trials that `journal` has are not made again, and new ones are added to it. A machine that
    /// fails leaves its unfinished trials to the others. It is an error only if none gets as far as
    /// the baseline's verdict.
    pub fn run(
        &self,
        capture: &Capture,
        machines: &[(&str, &dyn Replayer)],
        journal: &mut Journal,
    ) -> Result<Report> {
        self.space.check(self.images.len())?;
        crew::run(self, capture, machines, journal)
    }

    /// A hash of all that a trial depends on but its device: the contents of the capture, the
    /// images and the right answers, the rules, and the way of timing.
    pub fn key(&self, capture: &Capture) -> Result<String> {
        let mut inputs = Vec::new();
        for image in &self.images {
            inputs.push(match image {
                None => String::new(),
                Some(code) => match code.capture()? {
                    Some(other) => digest(&(other.descriptor, &code.entry)),
                    None => digest(&(contents(&code.file)?, &code.entry)),
                },
            });
        }
        let Options { rules, expect, set, timeout, relocate, .. } = &self.options;
        for answer in expect {
            inputs.push(digest(&(contents(&answer.file)?, &answer.place)));
        }
        let timing = (self.repetitions, self.flush, self.impatient, timeout, relocate);
        Ok(digest(&(env!("CARGO_PKG_VERSION"), &capture.descriptor, inputs, rules, set, timing)))
    }

    /// The report of a sweep that has only its baseline yet.
    fn begin(&self, capture: &Capture, recorded: Trial, sweep: String) -> Report {
        let name = |code: &Code| code.file.to_string_lossy().into();
        Report {
            path: capture.path.to_string_lossy().into(),
            kernel: capture.descriptor.kernel.clone(),
            occurrences: capture.descriptor.occurrences,
            images: self.images.iter().map(|image| image.as_ref().map(name)).collect(),
            decision: Decision::Unfinished,
            recorded,
            best: None,
            saved_ns: 0,
            trials: Vec::new(),
            untried: 0,
            resumed: 0,
            sweep,
            shards: vec![self.shard],
            warnings: Vec::new(),
        }
    }
}

fn digest(value: &impl serde::Serialize) -> String {
    format!("{:?}", Hash::of(&serde_json::to_vec(value).expect("it holds no path and no map")))
}

/// The hash and the length of each mebibyte of a file.
fn contents(path: &Path) -> Result<Vec<(Hash, usize)>> {
    let failed = krec_capture::Error::io("read", path);
    let (file, mut pieces) = (File::open(path).map_err(&failed)?, Vec::new());
    loop {
        let mut piece = Vec::new();
        match (&file).take(1 << 20).read_to_end(&mut piece).map_err(&failed)? {
            0 => return Ok(pieces),
            length => pieces.push((Hash::of(&piece), length)),
        }
    }
}
