//! Whole sweeps on made-up machines, whose verdicts and times are known.

use std::collections::HashMap;
use std::io::Write;
use std::sync::{Barrier, Mutex};

use krec_capture::{Dim3, Shape};

use super::bench::scramble;
use super::*;
use crate::session::{About, Attempt, Limits, Loaded, Session, Tried, Verdict};
use crate::{Error, Outcome};

/// The recorded grid.
const RECORDED: u32 = 1;

/// What a launch on a grid does, given how many there were on it before.
type Kernel<'a> = &'a (dyn Fn(u32, u64, &Attempt) -> Result<Tried> + Sync);

struct Fake<'a> {
    device: &'a str,
    kernel: Kernel<'a>,
    launches: Mutex<Vec<Attempt>>,
}

struct Open<'a>(&'a Fake<'a>, About, HashMap<u32, u64>);

impl<'a> Fake<'a> {
    fn new(kernel: Kernel<'a>) -> Self {
        Self { device: "Made-up", kernel, launches: Mutex::default() }
    }

    /// The grids of the launches that were verified, or of those that were timed.
    fn grids(&self, verify: bool) -> Vec<u32> {
        let launches = self.launches.lock().unwrap();
        launches.iter().filter(|it| it.verify == verify).map(|it| it.shape.grid.0[0]).collect()
    }
}

impl Replayer for Fake<'_> {
    fn replay(&self, _: &Capture, _: &Options) -> Result<Outcome> {
        unreachable!("a sweep uses sessions")
    }

    fn session<'a>(
        &'a self,
        capture: &'a Capture,
        _: &Options,
        _: &[Option<Code>],
    ) -> Result<Box<dyn Session + 'a>> {
        let mut device = capture.descriptor.device.clone();
        device.name = self.device.into();
        let kernels = vec![loaded(capture.descriptor.shape)];
        let passes_unlaunched = capture.descriptor.memory().all(|it| it.epilogue.is_none());
        let about = About { device, kernels, passes_unlaunched, warnings: Vec::new() };
        Ok(Box::new(Open(self, about, HashMap::new())))
    }
}

impl Session for Open<'_> {
    fn about(&self) -> &About {
        &self.1
    }

    fn run(&mut self, attempts: &[Attempt]) -> Result<Vec<Tried>> {
        self.0.launches.lock().unwrap().extend(attempts);
        let launch = |attempt: &Attempt| {
            let grid = attempt.shape.grid.0[0];
            let before = self.2.entry(grid).and_modify(|it| *it += 1).or_default();
            (self.0.kernel)(grid, *before, attempt)
        };
        attempts.iter().map(launch).collect()
    }
}

pub fn loaded(shape: Shape) -> Loaded {
    let (grid, block) = (Dim3([1 << 30, 65535, 65535]), Dim3([1024, 1024, 64]));
    let limits = Limits { grid, block, threads: 1024, shared_bytes: 48 << 10 };
    Loaded { name: "kernel".into(), shape, limits, required_block: None }
}

fn takes(time_ns: u64) -> Result<Tried> {
    Ok(Tried { verdict: Verdict::Ok, time_ns: Some(time_ns), reason: None, only_stray: false })
}

fn wrong(only_stray: bool, attempt: &Attempt) -> Result<Tried> {
    let failed = Tried::failed(Verdict::Mismatch, "it is wrong".into());
    if attempt.verify { Ok(Tried { only_stray, time_ns: Some(10), ..failed }) } else { takes(10) }
}

fn lost() -> Result<Tried> {
    Err(Error::Machine("it is gone".into()))
}

/// A capture that ran ten times, and a sweep of the grids up to `last`.
fn job(last: u32) -> (Capture, Sweep) {
    let fixture = "../tests/fixtures/format-1/cuda-simulated/follow_globals-0-68f901b51399.json";
    let mut capture = Capture::open(&Path::new(env!("CARGO_MANIFEST_DIR")).join(fixture)).unwrap();
    capture.descriptor.shape = Shape::new(Dim3([RECORDED, 1, 1]), Dim3([32, 1, 1]), 0);
    capture.descriptor.occurrences = 10;
    let mut sweep = Sweep::new(&capture);
    sweep.space.grids = (1..=last).map(|x| Dim3([x, 1, 1])).collect();
    (capture, sweep)
}

fn on(fake: &Fake, (capture, sweep): &(Capture, Sweep), journal: &mut Journal) -> Report {
    sweep.run(capture, &[("here", fake)], journal).unwrap()
}

fn sweep(last: u32, kernel: Kernel) -> Report {
    on(&Fake::new(kernel), &job(last), &mut Journal::default())
}

fn outcome(report: &Report) -> (Decision, Option<u32>) {
    (report.decision, report.best.as_ref().map(|best| best.candidate.shape.grid.0[0]))
}

fn statuses(report: &Report) -> Vec<Verdict> {
    report.trials.iter().map(|trial| trial.status).collect()
}

#[test]
fn the_fastest_right_shape_wins_and_slow_ones_are_dropped() {
    let fake = Fake::new(&|grid, before, attempt| match grid {
        _ if before == 0 && grid < 4 => takes(90_000),
        2 => takes(800),
        3 => takes(900),
        4 => wrong(false, attempt),
        5 => takes(4000),
        6 => takes(1_000_000_000),
        _ => takes(1000),
    });
    let report = on(&fake, &job(6), &mut Journal::default());
    assert_eq!(outcome(&report), (Decision::Faster, Some(2)));
    assert_eq!((report.best.unwrap().ratio, report.saved_ns), (Some(0.8), 2000));
    let seen = report.trials.iter().map(|it| (it.median_ns, it.times_ns.len(), it.dropped));
    let finalists = [1000, 800, 900].map(|time| (Some(time), 21, false));
    let others = [(None, 0, false), (Some(4000), 3, true), (Some(1_000_000_000), 1, true)];
    assert_eq!(seen.collect::<Vec<_>>(), [finalists, others].concat());
    assert!(!fake.grids(false).contains(&4));
    let timeout = fake.launches.lock().unwrap().last().unwrap().timeout;
    assert_eq!(timeout, Some(Duration::from_secs(5)));
}

#[test]
fn the_luckiest_of_many_equal_shapes_is_a_tie() {
    let report = sweep(300, &|grid, before, _| takes(1000 + scramble((grid, before)) % 500));
    assert_eq!(outcome(&report), (Decision::Tie, Some(RECORDED)));
    assert_eq!((report.best, report.saved_ns), (Some(report.recorded), 0));
    // This one is fast for as long as the sweep lasts, and not in the final.
    let report = sweep(2, &|grid, before, _| takes(if grid == 2 && before < 10 { 1 } else { 99 }));
    assert_eq!(outcome(&report), (Decision::Tie, Some(RECORDED)));
}

#[test]
fn a_device_that_keeps_speeding_up_favours_no_shape() {
    let clock = Mutex::new(1e9);
    let kernel = |_, _, _: &Attempt| {
        let mut time = clock.lock().unwrap();
        *time *= 0.995;
        takes(*time as u64)
    };
    assert_eq!(outcome(&sweep(40, &kernel)), (Decision::Tie, Some(RECORDED)));
}

#[test]
fn winners_that_fail_when_verified_again_give_way() {
    let report = sweep(5, &|grid, before, attempt| match grid {
        2..=4 if before > 0 => wrong(false, attempt),
        2..=4 => takes(10),
        5 => takes(12),
        _ => takes(1000),
    });
    assert_eq!(outcome(&report), (Decision::Faster, Some(5)));
    assert_eq!(statuses(&report)[1..4], [Verdict::Mismatch; 3]);
}

#[test]
fn a_stray_write_is_allowed_only_if_the_recorded_shape_makes_one() {
    let report =
        sweep(2, &|grid, _, attempt| if grid == 2 { wrong(true, attempt) } else { takes(99) });
    assert_eq!(statuses(&report), [Verdict::Ok, Verdict::Mismatch]);
    let report = sweep(3, &|grid, _, attempt| wrong(grid < 3, attempt));
    assert_eq!(statuses(&report), [Verdict::Ok, Verdict::Ok, Verdict::Mismatch]);
}

#[test]
fn nothing_is_recommended_when_the_recorded_shape_is_wrong() {
    let report =
        sweep(2, &|grid, _, attempt| if grid == 2 { takes(1) } else { wrong(false, attempt) });
    assert_eq!(outcome(&report), (Decision::Unverified, None));
    assert_eq!(statuses(&report), [Verdict::Mismatch, Verdict::Ok]);
    let report = sweep(9, &|_, _, _| Ok(Tried::failed(Verdict::Timeout, "it hangs".into())));
    assert_eq!((outcome(&report), report.untried), ((Decision::Unverified, None), 8));
}

#[test]
fn a_launch_that_changed_nothing_keeps_its_shape_however_slow() {
    let mut job = job(2);
    let descriptor = &mut job.0.descriptor;
    descriptor.buffers.iter_mut().for_each(|buffer| buffer.epilogue = None);
    descriptor.globals.iter_mut().for_each(|global| global.buffer.epilogue = None);
    let fake = Fake::new(&|grid, _, _| takes(if grid == 2 { 1 } else { 1000 }));
    let report = on(&fake, &job, &mut Journal::default());
    assert_eq!(outcome(&report), (Decision::Unproven, Some(RECORDED)));
}

#[test]
fn machines_of_different_speeds_compare_by_ratio_and_take_over_from_one_that_dies() {
    // Neither finishes its first batch before the other has one.
    let (meeting, verified) = (Barrier::new(2), Mutex::new([0; 2]));
    let kernel = |machine: usize, grid, attempt: &Attempt| {
        let mut counts = verified.lock().unwrap();
        let is_candidate = attempt.verify && grid != RECORDED;
        counts[machine] += u32::from(is_candidate);
        let count = counts[machine];
        drop(counts);
        if is_candidate && [1, 9].contains(&count) {
            meeting.wait();
        }
        match (machine, count) {
            (0, 9..) => lost(),
            _ => takes([1, 10][machine] * if grid == 200 { 500 } else { 1000 }),
        }
    };
    let (fast, slow) =
        (|grid, _, it: &_| kernel(0, grid, it), |grid, _, it: &_| kernel(1, grid, it));
    let (capture, sweep) = job(200);
    let machines: [(_, &dyn Replayer); 2] =
        [("fast", &Fake::new(&fast)), ("slow", &Fake::new(&slow))];
    let report = sweep.run(&capture, &machines, &mut Journal::default()).unwrap();
    assert_eq!(outcome(&report), (Decision::Faster, Some(200)));
    assert_eq!((report.trials.len(), report.saved_ns), (200, 50_000));
    assert_eq!(report.trials.iter().filter(|trial| trial.machine == "fast").count(), 8);
    assert_eq!(report.warnings, ["lost fast: it is gone"]);
}

#[test]
fn a_journal_resumes_only_the_same_unfinished_sweep_on_the_same_device() {
    let folder = tempfile::tempdir().unwrap();
    let (path, job) = (folder.path().join("journal"), job(20));
    let journal = || Journal::open(&path).unwrap();
    let dying = Fake::new(&|grid, _, _| if grid == 10 { lost() } else { takes(1000) });
    let report = on(&dying, &job, &mut journal());
    assert_eq!((outcome(&report), report.untried), ((Decision::Unfinished, None), 11));
    File::options().append(true).open(&path).unwrap().write_all(b"{\"key\":\"\xff").unwrap();

    let steady = || Fake::new(&|grid, _, _| takes(if grid == 3 { 500 } else { 1000 }));
    let fake = steady();
    assert_eq!(on(&fake, &job, &mut journal()).resumed, 8);
    assert_eq!(fake.grids(true), [RECORDED].into_iter().chain(10..=20).collect::<Vec<_>>());
    assert_eq!(on(&steady(), &job, &mut journal()).resumed, 19);

    assert_eq!(on(&Fake { device: "Another", ..steady() }, &job, &mut journal()).resumed, 0);
    let changes: [fn(&mut (Capture, Sweep)); 3] = [
        |job| job.0.descriptor.arguments[0].bytes[0] ^= 1,
        |job| job.1.options.rules.dtype.push("f32".parse().unwrap()),
        |job| job.1.flush = true,
    ];
    for change in changes {
        let mut other = job.clone();
        change(&mut other);
        assert_eq!(on(&steady(), &other, &mut journal()).resumed, 0);
    }
    journal().finish(&job.1.key(&job.0).unwrap()).unwrap();
    let mut held = journal();
    assert_eq!(on(&steady(), &job, &mut held).resumed, 0);
    assert!(Journal::open(&path).is_err_and(|error| error.to_string().contains("another sweep")));
}

#[test]
fn shards_merge_into_the_best_of_all_and_kernels_rank_by_what_they_save() {
    let fake = Fake::new(&|grid, _, _| takes([0, 1000, 900, 700, 1000, 800, 1000][grid as usize]));
    let shard = |index, count, last| {
        let mut job = job(last);
        job.1.shard = Shard { index, count };
        on(&fake, &job, &mut Journal::default())
    };
    let mut frequent = job(2);
    (frequent.0.path, frequent.0.descriptor.occurrences) = ("frequent".into(), 31);
    let frequent = on(&fake, &frequent, &mut Journal::default());
    let all = vec![shard(0, 3, 6), shard(1, 3, 6), frequent, shard(2, 3, 6)];
    let [first, merged] = &Report::merge(all).unwrap()[..] else { panic!("two sweeps") };
    assert_eq!((&*first.path, first.saved_ns, merged.saved_ns), ("frequent", 3100, 3000));
    assert_eq!(outcome(merged), (Decision::Faster, Some(3)));
    assert_eq!((merged.trials.len(), merged.missing_shards()), (6, 0));
    for other in [shard(0, 3, 6), shard(1, 2, 6), shard(1, 3, 5)] {
        assert!(Report::merge(vec![shard(0, 3, 6), other]).is_err());
    }
}
