//! Runs a program as if it were this process: it gets our signals, and we end as it does.

use std::io;
use std::mem::MaybeUninit;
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
    let mut child = command.spawn()?;
    loop {
        if let Some(status) = child.try_wait()? {
            return Ok(status);
        }
        let mut info = MaybeUninit::uninit();
        // SAFETY: `info` is filled when a signal is returned, and the child has not been reaped.
        unsafe {
            let signal = libc::sigwaitinfo(&watched, info.as_mut_ptr());
            // What the terminal sends has reached the child already. Codes up to 0 are a process's.
            if signal > 0 && info.assume_init().si_code <= 0 {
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
