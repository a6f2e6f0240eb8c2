//! `--in-process`: a replay with no worker, for tools that watch one process.

use std::io;
use std::os::fd::AsFd;

use krec_capture::Capture;
use krec_replay::{Error, Options, Outcome};
use rustix::stdio::dup2_stdout;

use crate::exit::Exit;

/// The driver prints a kernel's output on stdout. It goes to stderr, as it does from a worker.
pub fn replay(capture: &Capture, options: &Options) -> Result<Outcome, Error> {
    let failed = |error: io::Error| Error::Machine(format!("cannot redirect stdout: {error}"));
    let stdout = io::stdout().as_fd().try_clone_to_owned().map_err(failed)?;
    dup2_stdout(io::stderr()).map_err(|error| failed(error.into()))?;
    let result = krec_replay::replay(capture, options);
    // SAFETY: with a null stream this flushes all of C's.
    unsafe { libc::fflush(std::ptr::null_mut()) };
    dup2_stdout(stdout).map_err(|error| failed(error.into()))?;
    result
}

/// Ends the process while its kernel still runs.
pub fn abandon(exit: Exit) -> ! {
    // SAFETY: this skips the driver's exit handler, which would wait for the kernel.
    unsafe { libc::_exit(exit as i32) }
}
