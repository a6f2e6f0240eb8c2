//! The engines: threads that each run their jobs in order.

use std::collections::{BTreeMap, VecDeque};
use std::panic::{self, AssertUnwindSafe};
use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

use parking_lot::{Condvar, MutexGuard};

use crate::command::{Command, Work};
use crate::driver::{Driver, Locked};
use crate::error::{Result, complaint, log, require};
use crate::event::{Goal, now};
use crate::fault;
use crate::handle::Id;
use crate::list::{Queue, Submission};
use crate::process::{lock, without_signals};
use crate::program::Runner;

/// How long work is held back, so that a caller who forgets to wait sees no result.
const DELAY: Duration = Duration::from_micros(200);
/// A kernel keeps the private and declared local memory of a whole group on the stack.
const STACK_BYTES: usize = 64 << 20;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct EngineId {
    pub device: usize,
    pub ordinal: u32,
    pub index: u32,
}

/// One execution of a command.
pub struct Job {
    /// Jobs are numbered from 1, in the order of their submission.
    pub number: u64,
    pub device: usize,
    pub command: Arc<Command>,
    goals: Vec<Goal>,
    not_before: Instant,
    /// Its context, its queue, and the list or graph that holds it.
    owners: [Option<Id>; 3],
}

impl Job {
    pub fn uses(&self, id: Id) -> bool {
        self.owners.contains(&Some(id)) || self.command.uses.contains(&id)
    }
}

#[derive(Default)]
struct Engine {
    /// The first one stays here while it runs.
    jobs: VecDeque<Job>,
    bell: Arc<Condvar>,
}

#[derive(Default)]
pub struct Engines {
    started: BTreeMap<EngineId, Engine>,
    pub last_job: u64,
}

impl Engines {
    pub fn has_finished(&self, engine: EngineId, job: u64) -> bool {
        self.first(engine).is_none_or(|first| first.number > job)
    }

    fn first(&self, engine: EngineId) -> Option<&Job> {
        self.started.get(&engine)?.jobs.front()
    }

    pub fn wake(&self) {
        for engine in self.started.values().filter(|engine| !engine.jobs.is_empty()) {
            engine.bell.notify_one();
        }
    }

    fn start(&mut self, id: EngineId) -> Result {
        if self.started.contains_key(&id) {
            return Ok(());
        }
        let engine = Engine::default();
        let bell = engine.bell.clone();
        let builder = thread::Builder::new().name("ze-sim-engine".into()).stack_size(STACK_BYTES);
        without_signals(|| builder.spawn(move || serve(id, &bell)))
            .map_err(|cause| complaint!(OutOfHostMemory, "cannot start an engine: {cause}"))?;
        self.started.insert(id, engine);
        Ok(())
    }
}

impl Driver {
    /// The jobs that are queued or running. Those of a lost device will never run.
    pub fn pending(&self) -> impl Iterator<Item = &Job> {
        let engines = self.engines.started.iter().filter(|(id, _)| !self.lost[id.device]);
        engines.flat_map(|(_, engine)| &engine.jobs)
    }

    pub fn submit(&mut self, queue: &mut Queue, owner: Id, commands: Vec<Submission>) -> Result {
        let (context, device) = (self.objects.id(queue.place.context)?, queue.place.device);
        let mut used = commands.iter().flat_map(|(command, _)| &command.uses);
        let intact = used.all(|&id| self.objects.is_alive(id));
        require!(intact, InvalidArgument, "a command's kernel, event or memory no longer exists");
        self.engines.start(queue.engine)?;
        let not_before = Instant::now() + if queue.synchronous { Duration::ZERO } else { DELAY };
        for (command, holder) in commands {
            let goals = command.waits.iter().map(|signal| signal.goal()).collect();
            command.signal.iter().for_each(|signal| signal.submit(device));
            self.engines.last_job += 1;
            queue.last_job = self.engines.last_job;
            let owners = [Some(context), Some(owner), holder];
            let job = Job { number: queue.last_job, device, command, goals, not_before, owners };
            self.engines.started.entry(queue.engine).or_default().jobs.push_back(job);
        }
        self.engines.wake();
        Ok(())
    }

    pub fn lose(&mut self, engine: EngineId, reason: &str) {
        log(format_args!("fault: device {} is lost: {reason}", engine.device));
        self.lost[engine.device] = true;
        self.memory.close(engine);
        self.free_deferred();
        self.wake();
    }
}

fn serve(id: EngineId, bell: &Condvar) {
    fault::prepare_thread();
    let mut runner = Runner::default();
    let mut driver = lock();
    while !driver.lost[id.device] {
        match driver.engines.first(id).filter(|job| job.goals.iter().all(Goal::is_reached)) {
            None => bell.wait(&mut driver),
            Some(&Job { not_before, .. }) if Instant::now() < not_before => {
                bell.wait_until(&mut driver, not_before);
            }
            Some(job) => {
                let command = job.command.clone();
                run(&mut driver, id, &command, &mut runner);
            }
        }
    }
}

fn run(driver: &mut Locked, id: EngineId, command: &Command, runner: &mut Runner) {
    let start = now();
    match &command.work {
        // These keep the lock, so a list is seen to end together with its last piece of work.
        Work::Nothing => {}
        Work::Reset(signal) => signal.reset(),
        work => {
            driver.memory.open_for(id, command);
            // SAFETY: this is an engine under guard.
            let guarded = || fault::guard(id, command, || unsafe { work.run(runner) });
            let result =
                MutexGuard::unlocked(driver, || panic::catch_unwind(AssertUnwindSafe(guarded)));
            driver.memory.close(id);
            let panicked = |_| Err(complaint!(Unknown, "the simulator panicked"));
            if let Err(error) = result.unwrap_or_else(panicked) {
                log(format_args!("complaint: {}", error.reason));
                driver.lose(id, "a command could not be run");
            }
        }
    }
    if driver.lost[id.device] {
        return;
    }
    command.signal.iter().for_each(|signal| signal.set([start, now()]));
    driver.engines.started.entry(id).or_default().jobs.pop_front();
    driver.free_deferred();
    driver.wake();
}
