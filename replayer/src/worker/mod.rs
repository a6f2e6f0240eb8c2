//! Replay in a child process, so that a fault or a hang costs one attempt.
//!
//! The child gets its capture as an argument and its requests on stdin, and answers on stdout.

mod child;
mod link;
mod session;

use std::path::PathBuf;
use std::time::Duration;

use krec_capture::Capture;
use serde::{Deserialize, Serialize};

pub use self::child::serve;
use self::link::{Link, Silence};
use self::session::InWorker;
use crate::session::{About, Attempt, Session, Tried};
use crate::{Code, Ending, Error, Options, Outcome, Replayer, Result};

/// The argument that makes the `krec` command a worker.
pub const WORKER_VERB: &str = "worker";
/// The shim's file name.
pub const SHIM_FILE: &str = "libkrec.so";
/// How long after its own deadline a worker is taken to be stuck in the driver.
const GRACE: Duration = Duration::from_secs(10);

#[derive(Serialize, Deserialize)]
enum Request {
    Replay(Box<Options>),
    Session(Box<Options>, Vec<Option<Code>>),
    /// Any number of these follow `Session`.
    Run(Vec<Attempt>),
}

#[derive(Serialize, Deserialize)]
enum Message {
    /// A replay's launch is about to start. The first one comes with the outcome so far.
    Launching {
        first: Option<Box<Outcome>>,
        last_time_ns: Option<u64>,
    },
    /// So is the attempt with this index.
    Attempting(usize),
    Landed,
    Done(Box<Outcome>),
    Opened(Box<About>),
    Batch {
        tried: Vec<Tried>,
        strayed: bool,
    },
    /// The last attempt has cost the device.
    Lost(Tried),
    Failed(Error),
}

/// A program that replays on behalf of this one.
pub struct Worker {
    program: PathBuf,
}

impl Worker {
    /// `program` is the `krec` command of this version, or any that calls [`serve`] when it is
    /// given [`WORKER_VERB`] and a path.
    pub fn new(program: impl Into<PathBuf>) -> Self {
        Self { program: program.into() }
    }

    /// As [`replay`](crate::replay), in a new process. What the kernel prints goes to stderr.
    pub fn replay(&self, capture: &Capture, options: &Options) -> Result<Outcome> {
        let mut link = Link::start(&self.program, &capture.path, options.quiet)?;
        link.send(&Request::Replay(Box::new(options.clone())));
        let (mut so_far, mut running) = (None::<Outcome>, false);
        loop {
            match link.receive(running.then(|| options.timeout + GRACE)) {
                Ok(Message::Launching { first, last_time_ns }) => {
                    so_far = first.map(|first| *first).or(so_far);
                    so_far.iter_mut().for_each(|outcome| outcome.times_ns.extend(last_time_ns));
                    running = true;
                }
                Ok(Message::Done(outcome)) => return Ok(*outcome),
                Ok(Message::Failed(error)) => return Err(error),
                Ok(_) => running = false,
                Err(silence) => {
                    let ending = match silence {
                        Silence::Stuck => Ending::Timeout,
                        Silence::Died(death) | Silence::Killed(death) if running => {
                            Ending::Fault(death)
                        }
                        Silence::Died(death) | Silence::Killed(death) => {
                            return Err(Error::Machine(death));
                        }
                    };
                    let outcome = so_far.expect("a launch was announced");
                    return Ok(Outcome { ending, ..outcome }.conclude(&capture.descriptor, options));
                }
            }
        }
    }
}

impl Replayer for Worker {
    fn replay(&self, capture: &Capture, options: &Options) -> Result<Outcome> {
        self.replay(capture, options)
    }

    fn session<'a>(
        &'a self,
        capture: &'a Capture,
        options: &Options,
        images: &[Option<Code>],
    ) -> Result<Box<dyn Session + 'a>> {
        Ok(Box::new(InWorker::open(self, capture, options, images)?))
    }
}
