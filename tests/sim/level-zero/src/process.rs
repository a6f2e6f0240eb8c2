//! The driver's life in a process, and the ways in which a call enters it.

use std::ffi::{CStr, OsStr};
use std::mem::MaybeUninit;
use std::os::unix::ffi::OsStrExt;
use std::panic::{self, AssertUnwindSafe};
use std::path::{Path, PathBuf};
use std::ptr;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{LazyLock, Once};

use parking_lot::Mutex;

use crate::abi::Out;
use crate::config::CONFIG;
use crate::driver::{Driver, Locked};
use crate::entry::CURRENT;
use crate::error::{Result, Status, accept, complaint, log, require};
use crate::stats;

static DRIVER: LazyLock<Mutex<Driver>> = LazyLock::new(|| Mutex::new(Driver::new()));
static STARTED: Once = Once::new();
static FORKED: AtomicBool = AtomicBool::new(false);

/// Starts the driver, if this is the first time.
pub fn start() -> Result {
    let problems = CONFIG.problems.join("; ");
    require!(problems.is_empty(), Uninitialized, "{problems}");
    accept!(CONFIG.devices > 0, Uninitialized, "SIM_DEVICES is 0");
    STARTED.call_once(|| {
        LazyLock::force(&stats::STATS);
        // SAFETY: the handler takes no arguments, and this library is never unloaded.
        unsafe { libc::pthread_atfork(None, None, Some(in_child)) };
    });
    running()
}

extern "C" fn in_child() {
    FORKED.store(true, Relaxed);
}

/// A destructor runs after the exit handlers, which may still launch kernels.
#[used]
#[unsafe(link_section = ".fini_array")]
static AT_EXIT: extern "C" fn() = at_exit;

extern "C" fn at_exit() {
    if running().is_ok() {
        stats::write();
    }
}

fn running() -> Result {
    accept!(STARTED.is_completed(), Uninitialized, "zeInit has not succeeded");
    accept!(!FORKED.load(Relaxed), Uninitialized, "the process forked after zeInit");
    Ok(())
}

/// The file of this copy of the driver.
pub fn library() -> PathBuf {
    let mut info = MaybeUninit::uninit();
    // SAFETY: the address lies in this library, so `dladdr` fills in its name.
    let name = unsafe {
        libc::dladdr((&raw const FORKED).cast(), info.as_mut_ptr());
        CStr::from_ptr(info.assume_init().dli_fname)
    };
    // The application may have opened it by a link in another folder.
    let path = Path::new(OsStr::from_bytes(name.to_bytes()));
    path.canonicalize().unwrap_or_else(|_| path.into())
}

/// Runs `body` so that the threads which it starts never get the application's signals.
pub fn without_signals<T>(body: impl FnOnce() -> T) -> T {
    let [mut all, mut before] = [MaybeUninit::uninit(); 2];
    // SAFETY: each set is written before it is read.
    unsafe {
        libc::sigfillset(all.as_mut_ptr());
        for signal in crate::fault::SIGNALS {
            libc::sigdelset(all.as_mut_ptr(), signal);
        }
        libc::pthread_sigmask(libc::SIG_SETMASK, all.as_ptr(), before.as_mut_ptr());
    }
    let result = body();
    // SAFETY: the call above has filled `before`.
    unsafe { libc::pthread_sigmask(libc::SIG_SETMASK, before.as_ptr(), ptr::null_mut()) };
    result
}

pub fn lock() -> Locked {
    DRIVER.lock()
}

/// Runs a call that needs no `zeInit`, and turns its failure or panic into a status.
pub fn guarded(body: impl FnOnce() -> Result) -> Status {
    let result = panic::catch_unwind(AssertUnwindSafe(body));
    let panicked = |_| Err(complaint!(Unknown, "the simulator panicked"));
    let Err(error) = result.unwrap_or_else(panicked) else { return Status::Success };
    let (call, status, reason) = (CURRENT.get(), error.status, error.reason);
    let is_answer = matches!(status, Status::NotReady | Status::QueryTrue | Status::QueryFalse);
    if error.complaint {
        log(format_args!("complaint: {call}: {status:?}: {reason}"));
    } else if CONFIG.trace && !is_answer {
        log(format_args!("{call}: {status:?}: {reason}"));
    }
    if status == Status::DeviceLost && CONFIG.abort_on_fault {
        std::process::abort();
    }
    status
}

/// Runs an ordinary call.
pub fn call(body: impl FnOnce(&mut Locked) -> Result) -> Status {
    guarded(|| {
        running()?;
        body(&mut lock())
    })
}

/// Runs an ordinary call that has one result.
pub fn answer<T>(out: Out<T>, body: impl FnOnce(&mut Locked) -> Result<T>) -> Status {
    call(|driver| {
        require!(!out.is_null(), InvalidNullPointer, "the result has nowhere to go");
        out.set(body(driver)?)
    })
}
