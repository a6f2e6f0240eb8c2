//! Verifies and times candidates on one device, beside that device's own baseline.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash};
use std::time::{Duration, Instant};

use super::statistics::{Quartiles, beats, is_hopeless};
use super::{Candidate, Sweep, Trial};
use crate::session::{About, Attempt, Session, Tried, Verdict};
use crate::{Error, Result};

/// Launches of the baseline that do not count, to raise the clocks after a pause.
const WARM_UP: usize = 2;
/// Rounds after which a hopeless candidate is dropped.
const FIRST_ROUNDS: usize = 3;
/// The least rounds of a final. [`beats`] says what they are worth.
const FINAL_ROUNDS: usize = 21;
/// How many candidates meet the baseline in a final.
pub const FINALISTS: usize = 3;
/// How often a winner is verified again, since a race shows only now and then.
const RECHECKS: usize = 3;
/// An impatient sweep gives a launch this many times the baseline's time, but no less than this.
const PATIENCE: (u32, Duration) = (100, Duration::from_secs(5));
/// A first launch that is this many times the baseline's and this long is not merely cold.
const CRAWL: (f64, f64) = (20.0, 10e6);

pub struct Bench<'a> {
    session: Box<dyn Session + 'a>,
    sweep: &'a Sweep,
    pub baseline: Trial,
    /// Whether the baseline writes beside its buffers, so that others may too.
    strays: bool,
    timeout: Option<Duration>,
    /// The least ratio of any trial that had every repetition.
    leader: f64,
    rounds: u64,
    /// About how long one launch of the baseline takes, with the restoring of its memory.
    pub launch_cost: Duration,
}

/// What fresh launches of the baseline and the finalists gave.
pub struct Final {
    pub baseline: Trial,
    pub finalists: Vec<Trial>,
    pub winner: Option<Candidate>,
}

/// A number that is always the same for `key`, and looks random.
pub fn scramble(key: impl Hash) -> u64 {
    BuildHasherDefault::<DefaultHasher>::default().hash_one(key)
}

impl<'a> Bench<'a> {
    /// Verifies and times the baseline.
    pub fn new(session: Box<dyn Session + 'a>, sweep: &'a Sweep, machine: &str) -> Result<Self> {
        let About { device, kernels, .. } = session.about();
        let first = kernels.first().ok_or(Error::Machine("it has loaded no kernel".into()))?;
        let baseline = Trial {
            candidate: Candidate { image: 0, shape: first.shape },
            status: Verdict::Ok,
            reason: None,
            median_ns: None,
            spread_ns: None,
            ratio: None,
            times_ns: Vec::new(),
            dropped: false,
            device: device.name.clone(),
            machine: machine.into(),
        };
        let mut bench = Self {
            session,
            sweep,
            baseline,
            strays: true,
            timeout: None,
            leader: 1.0,
            rounds: 0,
            launch_cost: Duration::ZERO,
        };
        let tried = bench.run(&[bench.baseline.candidate], true)?.remove(0);
        bench.baseline = bench.judge(bench.baseline.candidate, &tried);
        bench.strays = tried.only_stray;
        let started = Instant::now();
        let mut alone = [bench.fresh(bench.baseline.candidate)];
        if bench.baseline.status == Verdict::Ok {
            bench.time(&mut alone, FIRST_ROUNDS)?;
            bench.keep_baseline(alone[0].clone());
        }
        bench.launch_cost = started.elapsed() / (WARM_UP + FIRST_ROUNDS) as u32;
        let time = bench.baseline.median_ns.or(tried.time_ns).filter(|_| sweep.impatient);
        bench.timeout = time.map(|time| {
            (Duration::from_nanos(time) * PATIENCE.0).max(PATIENCE.1).min(sweep.options.timeout)
        });
        Ok(bench)
    }

    pub fn about(&self) -> &About {
        self.session.about()
    }

    /// About how long [`decide`](Self::decide) takes.
    pub fn final_cost(&self) -> Duration {
        self.launch_cost.mul_f64((FINALISTS + 1) as f64 * self.final_rounds() as f64)
    }

    fn final_rounds(&self) -> usize {
        FINAL_ROUNDS.max(self.sweep.repetitions.get())
    }

    /// Gives `finished` a trial for each of `candidates`, as soon as that is known.
    pub fn measure(&mut self, candidates: &[Candidate], finished: &dyn Fn(Trial)) -> Result<()> {
        let tried = self.run(candidates, true)?;
        let crawl = self.baseline.median_ns.map(|time| CRAWL.1.max(time as f64 * CRAWL.0));
        let mut field =
            vec![Trial { status: self.baseline.status, ..self.fresh(self.baseline.candidate) }];
        for (&candidate, tried) in candidates.iter().zip(&tried) {
            let mut trial = self.judge(candidate, tried);
            let crawled = tried.time_ns.filter(|&time| crawl.is_some_and(|it| time as f64 > it));
            match (trial.status, crawled) {
                (Verdict::Ok, None) => field.push(trial),
                (Verdict::Ok, Some(time)) => {
                    (trial.times_ns, trial.dropped) = (vec![time], true);
                    trial.summarise(&self.baseline.times_ns);
                    finished(trial);
                }
                _ => finished(trial),
            }
        }
        if field.len() == 1 {
            return Ok(());
        }
        let repetitions = self.sweep.repetitions.get();
        self.time(&mut field, repetitions.min(FIRST_ROUNDS))?;
        if repetitions > FIRST_ROUNDS {
            let median = |trial: &Trial| Some(Quartiles::of(&trial.times_ns)?.median);
            let earlier = median(&field[0]).map(|baseline| baseline * self.leader);
            let leader = field.iter().filter_map(median).chain(earlier).fold(f64::MAX, f64::min);
            for mut trial in field.extract_if(1.., |it| is_hopeless(&it.times_ns, leader)) {
                trial.dropped = true;
                finished(trial);
            }
            self.time(&mut field, repetitions - FIRST_ROUNDS)?;
        }
        self.leader = field.iter().filter_map(|trial| trial.ratio).fold(self.leader, f64::min);
        self.keep_baseline(field.remove(0));
        field.into_iter().for_each(finished);
        Ok(())
    }

    /// The fastest of many noisy candidates looks faster than it is, so none of the times that made
    /// them `finalists` counts here.
    pub fn decide(&mut self, finalists: &[Candidate]) -> Result<Final> {
        let all = [&self.baseline.candidate].into_iter().chain(finalists);
        let mut field: Vec<_> = all.map(|&candidate| self.fresh(candidate)).collect();
        self.time(&mut field, self.final_rounds())?;
        let baseline = field.remove(0);
        field.sort_by(Trial::by_speed);
        let wins = |trial: &Trial| beats(&trial.times_ns, &baseline.times_ns);
        for trial in field.iter_mut().filter(|it| wins(it)) {
            // Each is a batch of its own, as a later launch could hide a stray write.
            for _ in 0..RECHECKS {
                let tried = self.run(&[trial.candidate], true)?.remove(0);
                let Trial { status, reason, .. } = self.judge(trial.candidate, &tried);
                if status != Verdict::Ok {
                    trial
                        .fail(status, reason.map(|it| format!("when it was verified again, {it}")));
                    break;
                }
            }
            if trial.status == Verdict::Ok {
                break;
            }
        }
        let winner = field.iter().find(|it| wins(it)).map(|it| it.candidate);
        Ok(Final { baseline, finalists: field, winner })
    }

    /// Adds `rounds` launches to each trial of `field` that is `Ok`, in a new order each round, so
    /// that drift falls on all alike. The baseline is the first of `field`.
    fn time(&mut self, field: &mut [Trial], rounds: usize) -> Result<()> {
        let mut running: Vec<_> =
            (0..field.len()).filter(|&at| field[at].status == Verdict::Ok).collect();
        let mut order = running.first().map_or(Vec::new(), |&first| vec![first; WARM_UP]);
        for _ in 0..rounds {
            self.rounds += 1;
            running.sort_by_cached_key(|&at| scramble((self.rounds, at)));
            order.extend(&running);
        }
        let candidates: Vec<_> = order.iter().map(|&at| field[at].candidate).collect();
        for (turn, tried) in self.run(&candidates, false)?.into_iter().enumerate() {
            let trial = &mut field[order[turn]];
            match (trial.status, tried.verdict) {
                (Verdict::Ok, Verdict::Ok) => {
                    trial.times_ns.extend(tried.time_ns.filter(|_| turn >= WARM_UP));
                }
                (Verdict::Ok, failure) => trial.fail(failure, tried.reason),
                _ => {}
            }
        }
        let baseline = field[0].times_ns.clone();
        field.iter_mut().for_each(|trial| trial.summarise(&baseline));
        Ok(())
    }

    /// A baseline that has failed once stays failed, with its reason.
    fn keep_baseline(&mut self, latest: Trial) {
        if self.baseline.status == Verdict::Ok {
            self.baseline = latest;
        }
    }

    fn run(&mut self, candidates: &[Candidate], verify: bool) -> Result<Vec<Tried>> {
        let (flush, timeout) = (self.sweep.flush, self.timeout);
        let attempt =
            |&Candidate { image, shape }| Attempt { image, shape, verify, flush, timeout };
        let attempts: Vec<_> = candidates.iter().map(attempt).collect();
        let tried = if attempts.is_empty() { Vec::new() } else { self.session.run(&attempts)? };
        (tried.len() == attempts.len())
            .then_some(tried)
            .ok_or(Error::Machine("it did not answer for each launch".into()))
    }

    fn fresh(&self, candidate: Candidate) -> Trial {
        let mut trial = Trial { candidate, ..self.baseline.clone() };
        trial.fail(Verdict::Ok, None);
        trial
    }

    fn judge(&self, candidate: Candidate, tried: &Tried) -> Trial {
        let mut trial = self.fresh(candidate);
        if !(tried.only_stray && self.strays) {
            trial.fail(tried.verdict, tried.reason.clone());
        }
        trial
    }
}
