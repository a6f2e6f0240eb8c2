//! Runs a child process under a time limit, and makes assertions about how it ended.

use std::collections::BTreeSet;
use std::fmt;
use std::fs::File;
use std::io::{Read, Seek};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::thread;
use std::time::{Duration, Instant};

use serde::de::DeserializeOwned;

use crate::validation::{self, Log};

/// Longer than any wait of krec's own, so that only a hang reaches it.
const LIMIT: Duration = Duration::from_secs(90);

/// A child in its own process group. Dropping it kills the group, if the child still runs.
pub struct Running {
    command: String,
    child: Child,
    outputs: [File; 2],
    log: Log,
    deadline: Instant,
}

impl Running {
    /// Starts `command`.
    pub fn start(command: &mut Command) -> Self {
        Self::start_with_limit(command, LIMIT)
    }

    pub(crate) fn start_with_limit(command: &mut Command, limit: Duration) -> Self {
        let outputs = [(); 2].map(|()| tempfile::tempfile().expect("a temporary file"));
        let [stdout, stderr] = outputs.each_ref().map(|file| file.try_clone().expect("a handle"));
        command.stdin(Stdio::null()).stdout(stdout).stderr(stderr).process_group(0);
        let words = [command.get_program()].into_iter().chain(command.get_args());
        let line = words.map(|word| word.to_string_lossy()).collect::<Vec<_>>().join(" ");
        let log = Log::of(command);
        let child = command.spawn().unwrap_or_else(|error| panic!("cannot run `{line}`: {error}"));
        Self { command: line, child, outputs, log, deadline: Instant::now() + limit }
    }

    /// Waits until `ready` holds, and sends `signal` to the child alone.
    pub fn signal_when(&mut self, signal: i32, ready: impl Fn() -> bool) {
        self.send_when(signal, self.pid(), ready);
    }

    /// The same, to the child's whole process group.
    pub fn signal_group_when(&mut self, signal: i32, ready: impl Fn() -> bool) {
        self.send_when(signal, -self.pid(), ready);
    }

    fn send_when(&mut self, signal: i32, target: i32, ready: impl Fn() -> bool) {
        self.poll(|running| (ready() || running.status().is_some()).then_some(()));
        assert!(self.status().is_none(), "`{}` ended too early", self.command);
        send(signal, target);
    }

    /// Waits for the child to end. Nothing may have panicked, or broken a rule of the API.
    pub fn finish(self) -> Run {
        let (run, complaints) = self.finish_with_complaints();
        assert!(complaints.is_empty(), "a rule was broken: {complaints:#?}\n{run}");
        run
    }

    /// As [`finish`](Self::finish), but returns the complaints about broken rules.
    pub fn finish_with_complaints(mut self) -> (Run, Vec<String>) {
        let status = self.poll(Self::status);
        let [stdout, stderr] = self.outputs.each_ref().map(text_of);
        let log = self.log.read();
        let (command, calls) = (self.command.clone(), validation::calls(&log));
        let run = Run { command, pid: self.child.id(), status, stdout, stderr, calls };
        assert!(!run.stderr.contains("panicked at"), "something panicked: {run}");
        let complaints = validation::complaints(&log, &run.stderr);
        (run, complaints)
    }

    fn pid(&self) -> i32 {
        self.child.id().try_into().expect("a process id fits")
    }

    fn status(&mut self) -> Option<ExitStatus> {
        self.child.try_wait().expect("the child is ours")
    }

    fn poll<T>(&mut self, mut answer: impl FnMut(&mut Self) -> Option<T>) -> T {
        loop {
            if let Some(answer) = answer(self) {
                return answer;
            }
            if Instant::now() > self.deadline {
                panic!("`{}` hung, having said:\n{}", self.command, text_of(&self.outputs[1]));
            }
            thread::sleep(Duration::from_millis(2));
        }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        if self.status().is_none() {
            send(libc::SIGKILL, -self.pid());
            self.child.wait().expect("the child is ours");
        }
    }
}

fn send(signal: i32, target: i32) {
    // SAFETY: `kill` touches no memory. Callers name a child that has not been waited for, so its
    // id is still its own.
    unsafe { libc::kill(target, signal) };
}

fn text_of(mut file: &File) -> String {
    let mut bytes = Vec::new();
    file.rewind().and_then(|()| file.read_to_end(&mut bytes)).expect("the output is readable");
    String::from_utf8_lossy(&bytes).into_owned()
}

/// A process that has ended.
#[derive(Clone)]
pub struct Run {
    command: String,
    /// Its process id.
    pub pid: u32,
    /// How it ended.
    pub status: ExitStatus,
    /// What it wrote to stdout.
    pub stdout: String,
    /// What it wrote to stderr.
    pub stderr: String,
    /// The Level Zero calls that the validation layer saw from it and its children.
    pub calls: BTreeSet<String>,
}

impl Run {
    /// Runs `command` to its end.
    pub fn of(command: &mut Command) -> Self {
        Running::start(command).finish()
    }

    /// Asserts the exit status.
    #[track_caller]
    pub fn exits(&self, status: i32) -> &Self {
        assert!(self.status.code() == Some(status), "expected exit status {status}: {self}");
        self
    }

    /// The lines on stderr that hold all of `words`, without the test program's own notes.
    pub fn lines_with(&self, words: &[&str]) -> Vec<&str> {
        let lines = self.stderr.lines().filter(|line| !line.starts_with(NOTE));
        lines.filter(|line| holds(line, words)).collect()
    }

    /// Asserts that some line on stderr holds all of `words`.
    #[track_caller]
    pub fn says(&self, words: &[&str]) -> &Self {
        assert!(!self.lines_with(words).is_empty(), "expected a line with {words:?}: {self}");
        self
    }

    /// Asserts that exactly one line on stderr holds all of `words`.
    #[track_caller]
    pub fn says_once(&self, words: &[&str]) -> &Self {
        assert!(self.lines_with(words).len() == 1, "expected one line with {words:?}: {self}");
        self
    }

    /// Asserts that some line on stdout or stderr holds all of `words`.
    #[track_caller]
    pub fn shows(&self, words: &[&str]) -> &Self {
        let mut lines = self.stdout.lines().chain(self.stderr.lines());
        assert!(lines.any(|line| holds(line, words)), "expected a line with {words:?}: {self}");
        self
    }

    /// Asserts that stderr is empty.
    #[track_caller]
    pub fn is_quiet(&self) -> &Self {
        assert!(self.lines_with(&[]).is_empty(), "expected nothing on stderr: {self}");
        self
    }

    /// Asserts the exit status, and that stderr is one line that holds all of `words`.
    #[track_caller]
    pub fn refuses(&self, status: i32, words: &[&str]) -> &Self {
        self.exits(status).says(words).says_once(&[])
    }

    /// The value that the test program gave to `note` under this name.
    #[track_caller]
    pub fn note(&self, name: &str) -> u64 {
        let prefix = format!("{NOTE}{name}=");
        let value = self.stderr.lines().find_map(|line| line.strip_prefix(&prefix)?.parse().ok());
        value.unwrap_or_else(|| panic!("expected a note named {name}: {self}"))
    }

    /// Stdout, which must be JSON alone.
    #[track_caller]
    pub fn json<T: DeserializeOwned>(&self) -> T {
        serde_json::from_str(&self.stdout)
            .unwrap_or_else(|error| panic!("bad JSON, {error}: {self}"))
    }
}

/// How the lines of `note` in `tests/programs/program.c` start.
pub(crate) const NOTE: &str = "program note ";

fn holds(line: &str, words: &[&str]) -> bool {
    words.iter().all(|word| line.contains(word))
}

impl fmt::Display for Run {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Self { command, status, stdout, stderr, .. } = self;
        write!(f, "`{command}` ended with {status}\n-- stdout\n{stdout}-- stderr\n{stderr}")
    }
}
