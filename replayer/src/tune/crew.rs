//! Shares a sweep's candidates among machines, a thread each, and has one of them hold the final.

use std::collections::{HashMap, VecDeque};
use std::sync::mpsc::{Receiver, Sender, channel};
use std::thread;
use std::time::{Duration, Instant};

use krec_capture::Capture;

use super::bench::{Bench, FINALISTS, Final};
use super::{Candidate, Decision, Journal, Report, Sweep, Trial, digest};
use crate::progress::Progress;
use crate::session::{About, Verdict};
use crate::{Error, Replayer, Result};

/// The first and the largest batch. Each costs one read of all memory.
const BATCH: (usize, usize) = (8, 64);
/// A batch is what an interruption loses, so it takes about this long, unless memory is so large
/// that reading it would then dominate.
const STINT: Duration = Duration::from_secs(3);

enum Job {
    Measure(Vec<Candidate>),
    Decide(Vec<Candidate>),
}

enum News {
    Opened(Box<About>),
    Finished(Trial),
    /// It has no job. `pace` is what a candidate of the last one took.
    Idle {
        baseline: Trial,
        pace: Duration,
        most: usize,
        final_cost: Duration,
    },
    Decided(Final),
    Lost(Error),
}

/// What the sweep knows of one machine.
struct Hand<'a> {
    name: &'a str,
    /// `None` once it is lost.
    jobs: Option<Sender<Job>>,
    about: Option<About>,
    /// If it waits for a job, how long a candidate takes it and how many it wants.
    idle: Option<(Duration, usize)>,
    holds: Vec<Candidate>,
}

struct Crew<'a> {
    sweep: &'a Sweep,
    capture: &'a Capture,
    journal: &'a mut Journal,
    key: String,
    /// Whether a launch that does nothing can be told from the recorded one.
    can_vouch: bool,
    hands: Vec<Hand<'a>>,
    started: Instant,
    final_cost: Duration,
    /// There is one from the first baseline on. Until the end its trials are in `trials`.
    report: Option<Report>,
    /// This shard's candidates, without the baseline.
    candidates: Vec<Candidate>,
    queue: VecDeque<Candidate>,
    trials: HashMap<Candidate, Trial>,
    /// The machine that holds the final, and the candidates that have been in one.
    decider: Option<usize>,
    finalists: Vec<Candidate>,
    losses: Vec<(usize, Error)>,
    progress: Option<Progress>,
}

pub fn run(
    sweep: &Sweep,
    capture: &Capture,
    machines: &[(&str, &dyn Replayer)],
    journal: &mut Journal,
) -> Result<Report> {
    let (started, key) = (Instant::now(), sweep.key(capture)?);
    thread::scope(|scope| {
        let (tell, news) = channel();
        let hands = machines.iter().enumerate().map(|(index, &(name, replayer))| {
            let ((jobs, inbox), tell) = (channel(), tell.clone());
            scope.spawn(move || {
                let tell = |news| drop(tell.send((index, news)));
                let work = || work(sweep, capture, (name, replayer), &inbox, &tell);
                // The others must not wait for ever for a thread that has panicked.
                let ended = std::panic::catch_unwind(std::panic::AssertUnwindSafe(work));
                if let Err(error) = ended.unwrap_or(Err(Error::Machine("it panicked".into()))) {
                    tell(News::Lost(error));
                }
            });
            Hand { name, jobs: Some(jobs), about: None, idle: None, holds: Vec::new() }
        });
        let mut crew = Crew {
            sweep,
            capture,
            journal,
            key,
            can_vouch: true,
            hands: hands.collect(),
            started,
            final_cost: Duration::ZERO,
            report: None,
            candidates: Vec::new(),
            queue: VecDeque::new(),
            trials: HashMap::new(),
            decider: None,
            finalists: Vec::new(),
            losses: Vec::new(),
            progress: None,
        };
        drop(tell);
        for (index, news) in news {
            crew.hear(index, news);
            if crew.assign() {
                // Each thread now ends. One that is still loading, or fails to, is heard first.
                for (hand, (_, replayer)) in crew.hands.iter_mut().zip(machines) {
                    // One in a scheduler's queue may be waiting for the very GPU that another holds.
                    if hand.jobs.take().is_some() && hand.about.is_none() {
                        replayer.stop_waiting();
                    }
                }
            }
        }
        crew.report()
    })
}

/// One machine's thread.
fn work(
    sweep: &Sweep,
    capture: &Capture,
    (name, replayer): (&str, &dyn Replayer),
    jobs: &Receiver<Job>,
    tell: &dyn Fn(News),
) -> Result<()> {
    let session = replayer.session(capture, &sweep.options, &sweep.images)?;
    let started = Instant::now();
    let mut bench = Bench::new(session, sweep, name)?;
    let stint = STINT.max(started.elapsed() * 3);
    let launches = sweep.repetitions.get() as f64;
    let (mut pace, mut most) = (bench.launch_cost.mul_f64(launches + 1.0), BATCH.0);
    tell(News::Opened(bench.about().clone().into()));
    loop {
        most = most.min(stint.div_duration_f64(pace) as usize).max(1);
        let (baseline, final_cost) = (bench.baseline.clone(), bench.final_cost());
        tell(News::Idle { baseline, pace, most, final_cost });
        match jobs.recv() {
            Ok(Job::Measure(batch)) => {
                let started = Instant::now();
                bench.measure(&batch, &|trial| tell(News::Finished(trial)))?;
                (pace, most) = (started.elapsed() / batch.len() as u32, BATCH.1.min(most * 4));
            }
            Ok(Job::Decide(finalists)) => tell(News::Decided(bench.decide(&finalists)?)),
            Err(_) => return Ok(()),
        }
    }
}

impl Crew<'_> {
    fn hear(&mut self, index: usize, news: News) {
        match news {
            News::Opened(about) => {
                self.can_vouch &= !about.passes_unlaunched;
                self.hands[index].about = Some(*about);
            }
            News::Finished(trial) => {
                self.hands[index].holds.retain(|&held| held != trial.candidate);
                self.progress.iter().for_each(|progress| progress.advance(1));
                self.keep(index, trial);
            }
            News::Idle { baseline, pace, most, final_cost } => {
                self.hands[index].idle = Some((pace, most));
                self.final_cost = self.final_cost.max(final_cost);
                self.join(index, baseline);
            }
            News::Decided(Final { baseline, finalists, winner }) => {
                let has_failure = finalists.iter().any(|it| it.status != Verdict::Ok);
                self.finalists.extend(finalists.iter().map(|it| it.candidate));
                finalists.into_iter().for_each(|trial| self.keep(index, trial));
                self.decider = None;
                let best = winner.map(|winner| self.trials[&winner].clone());
                let Some(report) = self.report.as_mut() else { return };
                if report.recorded.status == Verdict::Ok {
                    report.recorded = baseline;
                }
                // A wrong launch is often a fast one, and may have kept a right one out of the final.
                if best.is_some() || !has_failure {
                    report.decision = if best.is_some() { Decision::Faster } else { Decision::Tie };
                    report.best = best;
                }
            }
            News::Lost(error) => {
                let hand = &mut self.hands[index];
                (hand.jobs, hand.idle) = (None, None);
                hand.holds.drain(..).rev().for_each(|held| self.queue.push_front(held));
                self.decider.take_if(|decider| *decider == index);
                self.losses.push((index, error));
            }
        }
    }

    fn keep(&mut self, index: usize, trial: Trial) {
        if let (Some(about), Some(report)) = (&self.hands[index].about, &mut self.report) {
            // A full disk costs the power to resume, and not the sweep.
            let failed = self.journal.add(&self.key, &about.device, &trial).err();
            report.warn(failed.map(|error| error.to_string()));
        }
        self.trials.insert(trial.candidate, trial);
    }

    /// Takes in a machine's baseline, and what the journal has from its kind of device. The first
    /// machine's limits settle the candidates.
    fn join(&mut self, index: usize, baseline: Trial) {
        let Some(about) = &self.hands[index].about else { return };
        let report = self.report.get_or_insert_with(|| {
            let all = self.sweep.space.candidates(&about.kernels);
            let mine = all[1..].iter().enumerate().filter(|(at, _)| self.sweep.shard.takes(*at));
            self.candidates = mine.map(|(_, &candidate)| candidate).collect();
            self.queue = self.candidates.iter().copied().collect();
            self.progress = Some(Progress::steps("tuning", self.queue.len() as u64));
            self.sweep.begin(self.capture, baseline.clone(), digest(&(&self.key, &all)))
        });
        report.warn(about.warnings.iter().cloned());
        let is_newer = self.finalists.is_empty() && report.recorded.machine == baseline.machine;
        if report.recorded.status == Verdict::Ok && (is_newer || baseline.status != Verdict::Ok) {
            report.recorded = baseline;
        }
        // One that was timed beside a failed baseline could never reach a final.
        let is_usable = |trial: &Trial| trial.status != Verdict::Ok || trial.ratio.is_some();
        let kept = self.journal.take(&self.key, &about.device).into_iter().filter(is_usable);
        let mut kept: HashMap<_, _> = kept.map(|trial| (trial.candidate, trial)).collect();
        let before = self.queue.len();
        self.queue
            .retain(|it| kept.remove(it).map(|trial| self.trials.insert(*it, trial)).is_none());
        report.resumed += before - self.queue.len();
        self.progress.iter().for_each(|it| it.advance((before - self.queue.len()) as u64));
    }

    /// Gives each idle machine a job if there is one, and says whether the sweep is over.
    fn assign(&mut self) -> bool {
        let Some(report) = &mut self.report else { return false };
        if report.decision != Decision::Unfinished {
            return true;
        }
        // With no time to go by, each candidate could cost the whole timeout.
        if self.sweep.impatient && report.recorded.status == Verdict::Timeout {
            report.decision = Decision::Unverified;
            return true;
        }
        // The final comes out of the budget too, but takes at most half of it from the sweep.
        let left = self.sweep.budget.map_or(Duration::MAX, |budget| {
            (budget - self.final_cost.min(budget / 2)).saturating_sub(self.started.elapsed())
        });
        let living = self.hands.iter().filter(|hand| hand.jobs.is_some()).count();
        for hand in &mut self.hands {
            let (Some((pace, most)), Some(jobs)) = (hand.idle, &hand.jobs) else { continue };
            let affordable = left.div_duration_f64(pace).ceil() as usize;
            let size = most.min(affordable).min(self.queue.len().div_ceil(living));
            if size > 0 {
                (hand.holds, hand.idle) = (self.queue.drain(..size).collect(), None);
                // If the thread is gone, its news is on the way.
                let _ = jobs.send(Job::Measure(hand.holds.clone()));
            }
        }
        let is_busy = self.decider.is_some() || self.hands.iter().any(|it| !it.holds.is_empty());
        let idle = self.hands.iter().position(|hand| hand.idle.is_some());
        let Some(index) = idle.filter(|_| !is_busy) else { return false };

        let is_hopeful = |it: &&Trial| {
            it.ratio.is_some_and(|ratio| ratio < 1.0) && !self.finalists.contains(&it.candidate)
        };
        let trials = self.candidates.iter().filter_map(|candidate| self.trials.get(candidate));
        let mut hopeful: Vec<_> = trials.filter(is_hopeful).collect();
        hopeful.sort_by(|one, other| one.by_speed(other));
        if hopeful.is_empty() || report.recorded.status != Verdict::Ok || !self.can_vouch {
            report.decision = Decision::Tie;
            return true;
        }
        let finalists = hopeful.iter().take(FINALISTS).map(|it| it.candidate).collect();
        self.progress.iter().for_each(|it| it.say("shapes; timing the fastest again".into()));
        (self.decider, self.hands[index].idle) = (Some(index), None);
        let _ = self.hands[index].jobs.as_ref().map(|jobs| jobs.send(Job::Decide(finalists)));
        false
    }

    fn report(mut self) -> Result<Report> {
        self.losses.sort_by_key(|&(index, _)| index);
        let lost =
            |(index, error): &(usize, Error)| format!("{}: {error}", self.hands[*index].name);
        let Some(mut report) = self.report else {
            return Err(match &self.losses[..] {
                [] => Error::Input("a sweep needs a machine".into()),
                [(_, only)] | [(_, only @ Error::Input(_)), ..] => only.clone(),
                all => Error::Machine(all.iter().map(lost).collect::<Vec<_>>().join("; ")),
            });
        };
        report.warn(self.losses.iter().map(|loss| format!("lost {}", lost(loss))));
        let trials = self.candidates.iter().filter_map(|candidate| self.trials.remove(candidate));
        report.trials = [report.recorded.clone()].into_iter().chain(trials).collect();
        report.untried = self.candidates.len() + 1 - report.trials.len();
        let recorded = Some(report.recorded.clone());
        (report.decision, report.best) = match report.decision {
            Decision::Unfinished => (Decision::Unfinished, None),
            _ if report.recorded.status != Verdict::Ok => (Decision::Unverified, None),
            _ if !self.can_vouch => (Decision::Unproven, recorded),
            Decision::Faster => (Decision::Faster, report.best),
            _ => (Decision::Tie, recorded),
        };
        let times = report.recorded.median_ns.zip(report.best.as_ref().and_then(|it| it.median_ns));
        let saved = times.map_or(0, |(recorded, best)| recorded.saturating_sub(best));
        report.saved_ns = saved.saturating_mul(report.occurrences);
        Ok(report)
    }
}
