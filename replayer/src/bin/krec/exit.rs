//! How the command ends: its exit statuses, its errors, and what it prints.

use std::fmt::Display;
use std::io::{self, Write};

use krec_capture::{is_obeyed, printable};

pub const HELP: &str = "\
Exit status:
  0  done, and verified if asked
  1  outputs differ
  2  bad usage, or a damaged or unreadable capture
  3  cannot run here: no driver, another architecture, too little memory, a refused launch shape
  4  the kernel faulted or ran out of time";

/// An exit status. Over several captures the command gives the highest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Exit {
    Done = 0,
    Differs = 1,
    Usage = 2,
    CannotRun = 3,
    KernelFailed = 4,
    /// From `krec record`, as from a shell: the program cannot be run, or is not there.
    NotExecutable = 126,
    NotFound = 127,
}

/// An error, as one sentence and a status.
pub struct Failure {
    pub exit: Exit,
    pub message: String,
}

impl Failure {
    pub fn usage(message: impl Display) -> Self {
        Self { exit: Exit::Usage, message: message.to_string() }
    }

    pub fn report(self) -> Exit {
        say(self.message);
        self.exit
    }
}

impl From<krec_capture::Error> for Failure {
    fn from(error: krec_capture::Error) -> Self {
        Self::usage(error)
    }
}

impl From<krec_replay::Error> for Failure {
    fn from(error: krec_replay::Error) -> Self {
        let is_input = matches!(error, krec_replay::Error::Input(_));
        let exit = if is_input { Exit::Usage } else { Exit::CannotRun };
        Self { exit, message: error.to_string() }
    }
}

/// Writes one line to stderr. It may quote a capture, so it is made safe for a terminal.
pub fn say(message: impl Display) {
    let line = format!("krec: {}\n", printable(&message.to_string(), 4096));
    // With stderr closed there is no one to tell.
    let _ = io::stderr().write_all(line.as_bytes());
}

/// Writes to stdout. A reader that has seen enough, as `head` does, is no error.
pub fn print(text: impl AsRef<[u8]>) -> Result<(), Failure> {
    match io::stdout().write_all(text.as_ref()).and_then(|()| io::stdout().flush()) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            Err(Failure::usage(format!("cannot write to stdout: {error}")))
        }
        _ => Ok(()),
    }
}

/// Writes lines to stdout. They may quote a capture, so they are made safe for a terminal.
pub fn print_lines(lines: impl IntoIterator<Item = String>) -> Result<(), Failure> {
    print(lines.into_iter().map(|line| printable(&line, 4096) + "\n").collect::<String>())
}

/// JSON may hold some characters as they are that a terminal would obey. Those are escaped too.
pub fn print_json(value: &impl serde::Serialize) -> Result<(), Failure> {
    let mut text = String::new();
    for c in serde_json::to_string_pretty(value).map_err(Failure::usage)?.chars() {
        match c != '\n' && is_obeyed(c) {
            true => text += &format!("\\u{:04x}", u32::from(c)),
            false => text.push(c),
        }
    }
    print(text + "\n")
}
