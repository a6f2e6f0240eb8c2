//! The worker's end: does what its parent asks, and says how each launch stands.

use std::fs::File;
use std::io::{self, Write};
use std::os::fd::AsFd;
use std::path::Path;

use krec_capture::Capture;
use rustix::process::{Resource, Rlimit, Signal, set_parent_process_death_signal, setrlimit};

use super::{Message, Request};
use crate::run::replay_watched;
use crate::session::stage::{self, Batch, Stage};
use crate::{Ending, Options, Outcome, Result};

/// The worker's side: replays the capture at `path` as stdin says, answers, and ends the process.
/// It returns only if it cannot talk to its parent.
pub fn serve(path: &Path) -> io::Result<std::convert::Infallible> {
    // A kernel that never ends must not outlive the command that started it.
    set_parent_process_death_signal(Some(Signal::KILL))?;
    let (options, images) = match next_request()? {
        Some(Request::Replay(options)) => (options, None),
        Some(Request::Session(options, images)) => (options, Some(images)),
        _ => return Err(io::Error::other("it was asked nothing")),
    };
    if options.quiet {
        // Some drivers abort at a fault.
        setrlimit(Resource::Core, Rlimit { current: Some(0), maximum: Some(0) })?;
    }
    // The driver prints a kernel's output on stdout.
    let mut parent = File::from(io::stdout().as_fd().try_clone_to_owned()?);
    rustix::stdio::dup2_stdout(io::stderr())?;
    // If the parent has gone, so will this process.
    let mut send = |message: Message| {
        let _ =
            serde_json::to_string(&message).map(|line| parent.write_all((line + "\n").as_bytes()));
    };

    let is_running = Capture::open(path).map_err(Into::into).and_then(|capture| match &images {
        None => replay(&capture, &options, &mut send),
        Some(images) => stage::with(&capture, &options, images, |about, stage| {
            send(Message::Opened(Box::new(about)));
            run_batches(stage, &mut send)
        })?,
    });
    if is_running.map_err(|error| send(Message::Failed(error))) == Ok(true) {
        // SAFETY: this ends the process, without the driver's exit handler waiting for the kernel.
        unsafe { libc::_exit(0) }
    }
    std::process::exit(0)
}

fn next_request() -> io::Result<Option<Request>> {
    Ok(io::stdin()
        .lines()
        .next()
        .transpose()?
        .map(|line| serde_json::from_str(&line))
        .transpose()?)
}

/// Both of these say whether a kernel may still be running.
fn replay(capture: &Capture, options: &Options, send: &mut dyn FnMut(Message)) -> Result<bool> {
    let outcome = replay_watched(capture, options, &mut |so_far: Option<&Outcome>| {
        send(so_far.map_or(Message::Landed, |outcome| Message::Launching {
            first: outcome.times_ns.is_empty().then(|| Box::new(outcome.clone())),
            last_time_ns: outcome.times_ns.last().copied(),
        }));
    })?;
    let hung = outcome.ending == Ending::Timeout;
    send(Message::Done(Box::new(outcome)));
    Ok(hung)
}

fn run_batches(stage: &mut Stage, send: &mut dyn FnMut(Message)) -> Result<bool> {
    while let Ok(Some(Request::Run(attempts))) = next_request() {
        match stage
            .run(&attempts, &mut |index| send(index.map_or(Message::Landed, Message::Attempting)))?
        {
            Batch::Done { tried, strayed } => send(Message::Batch { tried, strayed }),
            Batch::Lost(tried) => {
                send(Message::Lost(tried));
                return Ok(true);
            }
        }
    }
    Ok(false)
}
