//! Runs `krec` again, for a limited time, with a temporary folder that goes however the doctor ends.

use std::ffi::c_int;
use std::fs::{self, File};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus, Stdio};
use std::sync::atomic::{AtomicI32, Ordering::Relaxed};
use std::time::{Duration, Instant};
use std::{env, io, thread};

use krec_device::checkup::Vendor;
use krec_replay::progress::Progress;
use rustix::process::{Pid, Resource, Rlimit, Signal};
use tempfile::TempDir;

const ENDING_SIGNALS: [c_int; 3] = [libc::SIGHUP, libc::SIGINT, libc::SIGTERM];

/// The signal that has asked the doctor to end, or 0.
static INTERRUPTION: AtomicI32 = AtomicI32::new(0);

pub struct Children<'a> {
    folder: TempDir,
    /// It is dropped after the folder.
    _signals: Deferred,
    pub timeout: Duration,
    progress: &'a Progress,
}

/// While it lives, a signal that would end the process is only noted.
struct Deferred([libc::sighandler_t; 3]);

impl Deferred {
    fn start() -> Self {
        extern "C" fn note(signal: c_int) {
            INTERRUPTION.store(signal, Relaxed);
        }
        // SAFETY: the handler only stores a number.
        Self(ENDING_SIGNALS.map(|signal| unsafe {
            let before = libc::signal(signal, note as *const () as usize);
            if before == libc::SIG_IGN {
                libc::signal(signal, before);
            }
            before
        }))
    }
}

impl Drop for Deferred {
    fn drop(&mut self) {
        // SAFETY: these are the actions from before. Raising 0 sends nothing.
        unsafe {
            for (signal, before) in ENDING_SIGNALS.into_iter().zip(self.0) {
                libc::signal(signal, before);
            }
            libc::raise(INTERRUPTION.load(Relaxed));
        }
    }
}

impl<'a> Children<'a> {
    pub fn new(timeout: Duration, progress: &'a Progress) -> io::Result<Self> {
        let _signals = Deferred::start();
        let folder = tempfile::Builder::new().prefix("krec-doctor-").tempdir()?;
        Ok(Self { folder, _signals, timeout, progress })
    }

    /// Where the children for `vendor` keep their files.
    pub fn folder(&self, vendor: &Vendor) -> PathBuf {
        self.folder.path().join(vendor.api.to_string())
    }

    /// The arguments of a child of the doctor's own, in the `role` that a hidden flag gives it.
    pub fn as_doctor(&self, command: &mut Command, vendor: &Vendor, role: &str) {
        let (api, timeout) = (vendor.api.to_string(), self.timeout.as_secs_f64().to_string());
        command.args(["doctor", "--api", &api, "--timeout", &timeout, role]);
        command.arg(self.folder(vendor));
    }

    /// Runs `krec` as `set_up` says. Gives its stdout, or how it failed with its last words.
    pub fn run(
        &self,
        vendor: &Vendor,
        set_up: impl FnOnce(&mut Command),
    ) -> Result<Vec<u8>, String> {
        let folder = self.folder(vendor);
        let ended = self.command(vendor, &folder).and_then(|mut command| {
            set_up(&mut command);
            self.wait(command)
        });
        let how = match ended.map_err(|error| format!("cannot run krec: {error}"))? {
            Some(status) if status.success() => {
                return fs::read(folder.join("stdout")).map_err(|error| error.to_string());
            }
            Some(status) => format!("the process ended with {status}"),
            None => format!("the process hung, and was killed after {:?}", self.timeout),
        };
        Err(how + &self.last_words(vendor))
    }

    /// The end of the last child's stderr, to follow a sentence.
    pub fn last_words(&self, vendor: &Vendor) -> String {
        let bytes = fs::read(self.folder(vendor).join("stderr")).unwrap_or_default();
        let text = String::from_utf8_lossy(&bytes);
        let lines: Vec<_> = text.lines().map(str::trim).filter(|line| !line.is_empty()).collect();
        match &lines[lines.len().saturating_sub(4)..] {
            [] => String::new(),
            last => format!("; it said: {}", last.join(" / ")),
        }
    }

    fn command(&self, vendor: &Vendor, folder: &Path) -> io::Result<Command> {
        fs::create_dir_all(folder)?;
        let mut command = Command::new(env::current_exe()?);
        // They would select other launches, or send captures elsewhere.
        let names = env::vars_os().map(|(name, _)| name);
        for name in names.filter(|name| name.as_encoded_bytes().starts_with(b"KREC_")) {
            command.env_remove(name);
        }
        command.envs([vendor.no_cache]).env("TMPDIR", folder);
        // A shim that the user preloads into everything is to keep out of the probe.
        command.env("KREC_RANK", u32::MAX.to_string());
        // Files, as a pipe would stay open in whatever a driver has started.
        let [stdout, stderr] = ["stdout", "stderr"].map(|name| File::create(folder.join(name)));
        command.stdin(Stdio::null()).stdout(stdout?).stderr(stderr?).process_group(0);
        // SAFETY: the child makes only system calls before its exec.
        unsafe {
            command.pre_exec(|| {
                let nothing = Rlimit { current: Some(0), maximum: Some(0) };
                rustix::process::setrlimit(Resource::Core, nothing)?;
                Ok(rustix::process::set_parent_process_death_signal(Some(Signal::KILL))?)
            })
        };
        Ok(command)
    }

    /// The status, or `None` if the child had to be killed.
    fn wait(&self, mut command: Command) -> io::Result<Option<ExitStatus>> {
        let (mut child, started) = (command.spawn()?, Instant::now());
        let mut poll = |is_over: &dyn Fn() -> bool| loop {
            match child.try_wait() {
                Ok(None) if !is_over() => thread::sleep(Duration::from_millis(5)),
                ended => break ended.map(|status| (status, Pid::from_child(&child))),
            }
            self.progress.advance(0);
        };
        let (status, group) =
            poll(&|| started.elapsed() > self.timeout || INTERRUPTION.load(Relaxed) != 0)?;
        if status.is_none() {
            rustix::process::kill_process_group(group, Signal::KILL)?;
            // One that is stuck in the kernel's driver may never die.
            let killed = Instant::now();
            poll(&|| killed.elapsed() > Duration::from_secs(2))?;
        }
        Ok(status)
    }
}
