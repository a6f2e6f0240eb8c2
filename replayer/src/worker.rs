//! Replay in a child process, and both ends of the talk with it.
//!
//! The child gets its capture as an argument and its options on stdin, and answers with lines of
//! JSON.

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, BufRead, BufReader, BufWriter, Write};
use std::os::fd::AsFd;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;
use std::{env, thread};

use krec_capture::Capture;
use rustix::process::{Resource, Rlimit, Signal, set_parent_process_death_signal, setrlimit};
use serde::{Deserialize, Serialize};

use crate::run::replay_watched;
use crate::{Ending, Error, Options, Outcome, Result};

/// The argument that makes the `krec` command a worker.
pub const WORKER_VERB: &str = "worker";
/// The shim's file name.
pub const SHIM_FILE: &str = "libkrec.so";
/// How long after its own deadline a worker is taken to be stuck in the driver.
const GRACE: Duration = Duration::from_secs(10);

#[derive(Serialize, Deserialize)]
enum Message {
    /// A launch is about to start. The first one comes with the outcome so far.
    Launching {
        first: Option<Box<Outcome>>,
        last_time_ns: Option<u64>,
    },
    Landed,
    Done(Box<Result<Outcome>>),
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
        let failed =
            |error| Error::Machine(format!("cannot run {}: {error}", self.program.display()));
        let mut command = Command::new(&self.program);
        command
            .args([WORKER_VERB, "--"])
            .arg(&capture.path)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped());
        if options.quiet {
            command.stderr(Stdio::null());
        }
        if let Some(preload) = env::var_os("LD_PRELOAD") {
            command.env("LD_PRELOAD", without_shim(&preload));
        }
        let mut child = command.spawn().map_err(failed)?;
        let (input, output) = child.stdin.take().zip(child.stdout.take()).expect("both are piped");
        // A worker that has died before reading this is reported below.
        let _ = serde_json::to_writer(BufWriter::new(input), options);
        let (sender, messages) = mpsc::channel();
        thread::spawn(move || {
            let lines = BufReader::new(output).lines().map_while(io::Result::ok);
            lines
                .filter_map(|line| serde_json::from_str(&line).ok())
                .try_for_each(|message| sender.send(message))
        });

        let (mut so_far, mut running) = (None::<Outcome>, false);
        let end = loop {
            match messages.recv_timeout(if running {
                options.timeout + GRACE
            } else {
                Duration::MAX
            }) {
                Ok(Message::Launching { first, last_time_ns }) => {
                    so_far = first.map(|first| *first).or(so_far);
                    so_far.iter_mut().for_each(|outcome| outcome.times_ns.extend(last_time_ns));
                    running = true;
                }
                Ok(Message::Landed) => running = false,
                Ok(Message::Done(result)) => break Ok(*result),
                Err(silence) => break Err(silence),
            }
        };
        if end.as_ref().is_err_and(|silence| *silence == RecvTimeoutError::Timeout) {
            child.kill().map_err(failed)?;
        }
        let status = child.wait().map_err(failed)?;
        end.unwrap_or_else(|silence| {
            let death = format!("the replay process ended with {status}");
            let Some(mut outcome) = so_far.filter(|_| running) else {
                return Err(Error::Machine(death));
            };
            outcome.ending = match silence {
                RecvTimeoutError::Timeout => Ending::Timeout,
                RecvTimeoutError::Disconnected => Ending::Fault(death),
            };
            Ok(outcome.conclude(&capture.descriptor, options))
        })
    }
}

/// A shim that is preloaded into the worker would record the replay, into the recording perhaps.
fn without_shim(preload: &OsString) -> OsString {
    let libraries = preload.as_bytes().split(|&byte| byte == b':' || byte == b' ');
    let is_shim =
        |path: &&[u8]| path.rsplit(|&byte| byte == b'/').next() == Some(SHIM_FILE.as_bytes());
    OsString::from_vec(libraries.filter(|path| !is_shim(path)).collect::<Vec<_>>().join(&b':'))
}

/// The worker's side: replays the capture at `path` as stdin says, answers, and ends the process.
/// It returns only if it cannot talk to its parent.
pub fn serve(path: &Path) -> io::Result<std::convert::Infallible> {
    // A kernel that never ends must not outlive the command that started it.
    set_parent_process_death_signal(Some(Signal::KILL))?;
    let options: Options = serde_json::from_reader(io::stdin().lock())?;
    if options.quiet {
        // Some drivers abort at a fault.
        setrlimit(Resource::Core, Rlimit { current: Some(0), maximum: Some(0) })?;
    }
    // The driver prints a kernel's output on stdout.
    let mut parent = File::from(io::stdout().as_fd().try_clone_to_owned()?);
    rustix::stdio::dup2_stdout(io::stderr())?;
    let mut send =
        |message: Message| parent.write_all((serde_json::to_string(&message)? + "\n").as_bytes());

    let mut watch = |so_far: Option<&Outcome>| {
        // If the parent has gone, so will this process.
        let _ = send(so_far.map_or(Message::Landed, |outcome| Message::Launching {
            first: outcome.times_ns.is_empty().then(|| Box::new(outcome.clone())),
            last_time_ns: outcome.times_ns.last().copied(),
        }));
    };
    let capture = Capture::open(path).map_err(Error::from);
    let result = capture.and_then(|capture| replay_watched(&capture, &options, &mut watch));
    let hung = result.as_ref().is_ok_and(|outcome| outcome.ending == Ending::Timeout);
    send(Message::Done(Box::new(result)))?;
    if hung {
        // SAFETY: this ends the process, without the driver's exit handler waiting for the kernel.
        unsafe { libc::_exit(0) }
    }
    std::process::exit(0)
}
