//! Runs a program as if it were this process: it gets our signals, and we end as it does.

use std::io::{self, Read, Write};
use std::mem::MaybeUninit;
use std::os::unix::net::UnixStream;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{self, Command, ExitStatus};

use libc::{SIG_BLOCK, SIG_DFL, SIG_SETMASK, SIG_UNBLOCK, SIGCHLD, c_int, sigset_t};
use rustix::process::{Resource, Rlimit, Signal, set_parent_process_death_signal, setrlimit};

/// Job control stops and continues the whole process group, this process with it.
const NOT_FORWARDED: [c_int; 4] = [libc::SIGTSTP, libc::SIGTTIN, libc::SIGTTOU, libc::SIGCONT];

fn signal_set(signals: impl Iterator<Item = c_int>) -> sigset_t {
    let mut set = MaybeUninit::uninit();
    // SAFETY: the first call initialises the set. The second refuses numbers that libc keeps.
    unsafe {
        libc::sigemptyset(set.as_mut_ptr());
        for signal in signals {
            libc::sigaddset(set.as_mut_ptr(), signal);
        }
        set.assume_init()
    }
}

/// A second child, which only collects signals. One that reaches it too was sent to the whole
/// process group, and so has reached the program already. Linux signals a group's newest members
/// first.
struct Witness(UnixStream);

impl Witness {
    /// The signals to watch for are blocked.
    fn start() -> io::Result<Self> {
        let (ours, mut theirs) = UnixStream::pair()?;
        // SAFETY: this process has one thread, and the child never returns from here.
        unsafe {
            match libc::fork() {
                -1 => return Err(io::Error::last_os_error()),
                0 => drop(ours),
                _ => return Ok(Self(ours)),
            }
            // Whoever reads the program's output must not have to wait for this process.
            (0..3).for_each(|standard| _ = libc::close(standard));
            let (mut asked, at_once) = ([0], libc::timespec { tv_sec: 0, tv_nsec: 0 });
            while theirs.read_exact(&mut asked).is_ok() {
                let wanted = signal_set(asked.into_iter().map(c_int::from));
                let got = libc::sigtimedwait(&wanted, std::ptr::null_mut(), &at_once) > 0;
                let _ = theirs.write_all(&[got.into()]);
            }
            libc::_exit(0)
        }
    }

    fn also_got(&mut self, signal: c_int) -> bool {
        let mut got = [0];
        self.0.write_all(&[signal as u8]).and_then(|()| self.0.read_exact(&mut got)).is_ok()
            && got == [1]
    }
}

pub fn run(mut command: Command) -> io::Result<ExitStatus> {
    let watched =
        signal_set((1..=libc::SIGRTMAX()).filter(|signal| !NOT_FORWARDED.contains(signal)));
    let mut mask = signal_set([].into_iter());
    // SAFETY: this process has one thread, and the child makes only system calls before its exec.
    unsafe {
        libc::sigprocmask(SIG_BLOCK, &watched, &mut mask);
        // Were it ignored, there would be no status to wait for.
        let on_child = libc::signal(SIGCHLD, SIG_DFL);
        command.pre_exec(move || {
            libc::signal(SIGCHLD, on_child);
            libc::sigprocmask(SIG_SETMASK, &mask, std::ptr::null_mut());
            // The one signal that cannot be forwarded.
            Ok(set_parent_process_death_signal(Some(Signal::KILL))?)
        });
    }
    // It must be there by the time that the program can be signalled.
    let mut witness = Witness::start().ok();
    let mut child = command.spawn()?;
    loop {
        if let Some(status) = child.try_wait()? {
            return Ok(status);
        }
        let mut info = MaybeUninit::uninit();
        // SAFETY: `info` is filled when a signal is returned, and the child has not been reaped.
        unsafe {
            let signal = libc::sigwaitinfo(&watched, info.as_mut_ptr());
            let group_had_it =
                signal > 0 && witness.as_mut().is_some_and(|witness| witness.also_got(signal));
            // Codes up to 0 are a process's. The others are the kernel's, about this process.
            if signal > 0 && !group_had_it && info.assume_init().si_code <= 0 {
                libc::kill(child.id() as libc::pid_t, signal);
            }
        }
    }
}

pub fn end_as(status: ExitStatus) -> ! {
    if let Some(signal) = status.signal() {
        // A core of ours would overwrite the program's.
        let _ = setrlimit(Resource::Core, Rlimit { current: Some(0), maximum: Some(0) });
        // SAFETY: these only end the process.
        unsafe {
            libc::signal(signal, SIG_DFL);
            libc::sigprocmask(SIG_UNBLOCK, &signal_set([signal].into_iter()), std::ptr::null_mut());
            libc::raise(signal);
        }
    }
    process::exit(status.code().or(status.signal().map(|signal| 128 + signal)).unwrap_or(1))
}
