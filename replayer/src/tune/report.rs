//! What a sweep found, and how the findings of its shards become one.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::statistics::{Quartiles, ratio};
use super::{Candidate, Shard};
use crate::session::Verdict;
use crate::{Error, Result};

/// What came of one candidate.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Trial {
    /// What was launched.
    #[serde(flatten)]
    pub candidate: Candidate,
    /// Its verdict. Only a trial that is `Ok` has times.
    pub status: Verdict,
    /// Why it is not `Ok`, in words that are not safe to print.
    pub reason: Option<String>,
    /// The median of `times_ns`.
    pub median_ns: Option<u64>,
    /// Their interquartile range.
    pub spread_ns: Option<u64>,
    /// Its median over that of the baseline's launches between its own. This is what compares
    /// trials from different machines or hours.
    pub ratio: Option<f64>,
    /// The device's time for each launch that counted.
    pub times_ns: Vec<u64>,
    /// Whether it was too slow to be given every repetition.
    pub dropped: bool,
    /// The name of the device that ran it.
    pub device: String,
    /// The words for that device's machine.
    pub machine: String,
}

impl Trial {
    pub(super) fn fail(&mut self, status: Verdict, reason: Option<String>) {
        (self.status, self.reason, self.dropped) = (status, reason, false);
        self.times_ns.clear();
        self.summarise(&[]);
    }

    pub(super) fn summarise(&mut self, baseline: &[u64]) {
        let quartiles = Quartiles::of(&self.times_ns);
        self.median_ns = quartiles.map(|it| it.median.round() as u64);
        self.spread_ns = quartiles.map(|it| it.spread().round() as u64);
        self.ratio = ratio(&self.times_ns, baseline);
    }

    /// Orders the fastest first, then those without a ratio, then the failures.
    pub fn by_speed(&self, other: &Self) -> std::cmp::Ordering {
        let ratio = |it: &Self| it.ratio.unwrap_or(f64::INFINITY);
        let rest = |it: &Self| (it.status as u8, it.median_ns);
        ratio(self).total_cmp(&ratio(other)).then(rest(self).cmp(&rest(other)))
    }
}

/// What a sweep concludes. When shards disagree, the later one in this list holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Decision {
    /// Nothing is faster than the recorded launch by more than noise, so that is `best`.
    Tie,
    /// Every machine was lost before the end. There is no `best`.
    Unfinished,
    /// `best` is faster, and verified again.
    Faster,
    /// A launch that did nothing would verify, so a verdict of `Ok` proves nothing. `best` is the
    /// recorded one.
    Unproven,
    /// The recorded launch itself is not `Ok`. There is no `best`.
    Unverified,
}

/// What a sweep of one capture found. `krec tune --json` prints it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Report {
    /// The capture's descriptor.
    pub path: String,
    /// The kernel's name in its image.
    pub kernel: String,
    /// How often the application made this launch.
    pub occurrences: u64,
    /// The file of each image that a trial's `image_index` may name. `None` is the recorded image.
    pub images: Vec<Option<String>>,
    /// The conclusion.
    pub decision: Decision,
    /// The baseline: the first image in its own shape.
    pub recorded: Trial,
    /// What to use.
    pub best: Option<Trial>,
    /// The time that `best` saves, times `occurrences`.
    pub saved_ns: u64,
    /// Each candidate that was judged, the baseline first.
    pub trials: Vec<Trial>,
    /// How many candidates were not reached.
    pub untried: usize,
    /// How many trials came from the journal.
    pub resumed: usize,
    /// The same for all shards of a sweep, and for no other.
    pub sweep: String,
    /// The parts of the sweep that this covers.
    pub shards: Vec<Shard>,
    /// The capture's and the sessions' warnings, and each machine that was lost.
    pub warnings: Vec<String>,
}

impl Report {
    /// Whether a journal has nothing to add by resuming.
    pub fn is_finished(&self) -> bool {
        self.untried == 0 && self.decision != Decision::Unfinished
    }

    /// How many of the sweep's shards it lacks.
    pub fn missing_shards(&self) -> usize {
        self.shards.first().map_or(0, |shard| shard.count.saturating_sub(self.shards.len()))
    }

    /// Makes one report for each sweep among `reports`, in the order of [`rank`](Self::rank).
    pub fn merge(reports: Vec<Self>) -> Result<Vec<Self>> {
        let mut sweeps = BTreeMap::<String, Self>::new();
        for report in reports {
            let is_other = |it: &&Self| it.path == report.path && it.sweep != report.sweep;
            if let Some(other) = sweeps.values().find(is_other) {
                return Err(Error::Input(format!(
                    "the results for {} are of different sweeps; every shard needs the same \
                     capture, lists, images and flags, and devices with the same limits",
                    other.path
                )));
            }
            let merged = match sweeps.remove(&report.sweep) {
                Some(earlier) => earlier.join(report)?,
                None => report,
            };
            sweeps.insert(merged.sweep.clone(), merged);
        }
        let mut all: Vec<_> = sweeps.into_values().collect();
        Self::rank(&mut all);
        Ok(all)
    }

    /// Puts the kernel with the most time to save first.
    pub fn rank(reports: &mut [Self]) {
        reports.sort_by_key(|report| std::cmp::Reverse(report.saved_ns));
    }

    /// The shard with the weightier decision, or the better winner, gives the baseline too.
    fn join(self, other: Self) -> Result<Self> {
        let clashes = |shard: &&Shard| {
            self.shards.iter().any(|it| it.index == shard.index || it.count != shard.count)
        };
        if let Some(Shard { index, count }) = other.shards.iter().find(clashes) {
            return Err(Error::Input(format!(
                "shard {index}/{count} of {} is given twice, or the others are not of {count}",
                other.path
            )));
        }
        let gain = |it: &Self| -it.best.as_ref().and_then(|best| best.ratio).unwrap_or(1.0);
        let leads = (self.decision, gain(&self)) >= (other.decision, gain(&other));
        let (mut all, rest) = if leads { (self, other) } else { (other, self) };
        all.trials.extend(rest.trials.into_iter().skip(1));
        all.untried = all.untried.saturating_add(rest.untried);
        all.resumed = all.resumed.saturating_add(rest.resumed);
        all.shards.extend(rest.shards);
        all.shards.sort_by_key(|shard| shard.index);
        all.warn(rest.warnings);
        Ok(all)
    }

    pub(super) fn warn(&mut self, warnings: impl IntoIterator<Item = String>) {
        for warning in warnings {
            if !self.warnings.contains(&warning) {
                self.warnings.push(warning);
            }
        }
    }
}
