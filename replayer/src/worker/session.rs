//! A session in a worker, which is started again whenever a launch costs it the device.

use std::time::Duration;

use krec_capture::Capture;

use super::link::{Link, Silence};
use super::{GRACE, Message, Request, Worker};
use crate::session::stage::timed_out;
use crate::session::{About, Attempt, Session, Tried, Verdict};
use crate::{Code, Error, Options, Result};

pub struct InWorker<'a> {
    worker: &'a Worker,
    capture: &'a Capture,
    opening: Request,
    timeout: Duration,
    about: About,
    link: Option<Link>,
}

/// How a worker's batch ended.
enum Ended {
    Done {
        tried: Vec<Tried>,
        strayed: bool,
    },
    LostAt(usize, Tried),
    /// Something else ended the worker, as a lack of host memory may.
    Killed(String),
}

impl<'a> InWorker<'a> {
    pub fn open(
        worker: &'a Worker,
        capture: &'a Capture,
        options: &Options,
        images: &[Option<Code>],
    ) -> Result<Self> {
        // The driver would speak of every fault, and the kernel print at every launch.
        let (timeout, options) = (options.timeout, Options { quiet: true, ..options.clone() });
        let opening = Request::Session(Box::new(options), images.into());
        let (link, about) = start(worker, capture, &opening)?;
        Ok(Self { worker, capture, opening, timeout, about, link: Some(link) })
    }

    fn batch(&mut self, attempts: &[Attempt]) -> Result<Ended> {
        let restart = || start(self.worker, self.capture, &self.opening).map(|(link, _)| link);
        let mut link = self.link.take().map_or_else(restart, Ok)?;
        link.send(&Request::Run(attempts.into()));
        let (mut last, mut running) = (0, false);
        loop {
            let timeout = attempts.get(last).and_then(|it| it.timeout).unwrap_or(self.timeout);
            let lost = match link.receive(running.then(|| timeout + GRACE)) {
                Ok(Message::Attempting(index)) => {
                    (last, running) = (index, true);
                    continue;
                }
                Ok(Message::Landed) => {
                    running = false;
                    continue;
                }
                Ok(Message::Batch { tried, strayed }) => {
                    self.link = Some(link);
                    return Ok(Ended::Done { tried, strayed });
                }
                Ok(Message::Lost(tried)) => tried,
                Err(Silence::Stuck) => timed_out(timeout),
                Err(Silence::Died(death)) if running => Tried::failed(Verdict::Fault, death),
                Err(Silence::Killed(death)) => return Ok(Ended::Killed(death)),
                other => return Err(unexpected(other)),
            };
            return Ok(Ended::LostAt(last, lost));
        }
    }

    /// Adds a verdict for each of `attempts` to `all`, and says whether they left memory as it was.
    fn run_into(&mut self, mut attempts: &[Attempt], all: &mut Vec<Tried>) -> Result<bool> {
        let (mut is_clean, mut was_killed) = (true, false);
        while !attempts.is_empty() {
            match self.batch(attempts)? {
                Ended::Done { tried, strayed } => {
                    all.extend(tried);
                    return Ok(is_clean && !strayed);
                }
                Ended::Killed(death) if was_killed => return Err(Error::Machine(death)),
                Ended::Killed(_) => was_killed = true,
                // The verdicts before it had yet to be confirmed. If one of those launches wrote
                // somewhere new, that may be the cause, so this one is tried again.
                Ended::LostAt(index, lost) => {
                    let is_own = self.run_into(&attempts[..index], all)?;
                    all.extend(is_own.then_some(lost));
                    attempts = &attempts[index + usize::from(is_own)..];
                    is_clean &= is_own;
                }
            }
        }
        Ok(is_clean)
    }
}

impl Session for InWorker<'_> {
    fn about(&self) -> &About {
        &self.about
    }

    fn run(&mut self, attempts: &[Attempt]) -> Result<Vec<Tried>> {
        let mut all = Vec::new();
        self.run_into(attempts, &mut all).map(|_| all)
    }
}

fn start(worker: &Worker, capture: &Capture, opening: &Request) -> Result<(Link, About)> {
    let mut link = Link::start(&worker.program, &capture.path, true)?;
    link.send(opening);
    match link.receive(None) {
        Ok(Message::Opened(about)) => Ok((link, *about)),
        other => Err(unexpected(other)),
    }
}

fn unexpected(heard: std::result::Result<Message, Silence>) -> Error {
    match heard {
        Ok(Message::Failed(error)) => error,
        Err(Silence::Died(death) | Silence::Killed(death)) => Error::Machine(death),
        _ => Error::Machine("the replay process is of another version of krec".into()),
    }
}
