//! Lets the recorder write down a fault before a driver aborts the process for it.
//!
//! When a kernel faults, a thread of ROCm's calls `abort` (`VMFaultHandler` in ROCr's runtime.cpp,
//! `callbackQueue` in clr's rocdevice.cpp), and so does the thread that notices it in Intel's driver
//! (`Drm::checkResetStatus`). While a captured kernel runs, `SIGABRT` is caught, and that thread
//! completes the capture: the launching one may be stuck in the driver. Then the abort goes on, to
//! the application's own handler if it has one.

use std::ffi::c_int;
use std::time::Duration;
use std::{mem, panic, ptr};

use libc::{SIGABRT, sigaction};
use parking_lot::Mutex;

use crate::objects::is_called_from;
use crate::recorder::backend::LastWords;

static WATCHING: Mutex<Option<Watching>> = Mutex::new(None);

struct Watching {
    /// The application's action, while ours is in its place.
    theirs: sigaction,
    driver: &'static str,
    libraries: &'static [&'static str],
    last_words: LastWords,
}

/// The first backtrace loads the unwinder, which must not be left to a signal handler.
pub fn prepare() {
    is_called_from(&[]);
}

/// While it lives, an abort by the driver is caught. There is one capture at a time, and so one
/// watch.
pub struct Watch(());

impl Watch {
    /// `driver` is what the user calls `libraries`.
    pub fn start(
        driver: &'static str,
        libraries: &'static [&'static str],
        last_words: LastWords,
    ) -> Self {
        let mut watching = WATCHING.lock();
        // SAFETY: zeros are an empty mask and no flags, and the handler has the plain signature.
        unsafe {
            let (mut ours, mut theirs): (sigaction, sigaction) = mem::zeroed();
            ours.sa_sigaction = on_abort as *const () as usize;
            libc::sigaction(SIGABRT, &ours, &mut theirs);
            *watching = Some(Watching { theirs, driver, libraries, last_words });
        }
        Self(())
    }
}

impl Drop for Watch {
    fn drop(&mut self) {
        if let Some(Watching { theirs, .. }) = WATCHING.lock().take() {
            restore(&theirs);
        }
    }
}

/// Puts the application's action back, unless it has set another meanwhile.
fn restore(theirs: &sigaction) {
    // SAFETY: both actions are whole.
    unsafe {
        let mut replaced: sigaction = mem::zeroed();
        libc::sigaction(SIGABRT, theirs, &mut replaced);
        if replaced.sa_sigaction != on_abort as *const () as usize {
            libc::sigaction(SIGABRT, &replaced, ptr::null_mut());
        }
    }
}

extern "C" fn on_abort(_: c_int) {
    let mut watching = WATCHING.try_lock_for(Duration::from_secs(5));
    match watching.as_mut().and_then(|watching| watching.take()) {
        Some(Watching { theirs, driver, libraries, last_words }) => {
            // A signal handler may not allocate or write files in general. The driver's call of
            // `abort` is an ordinary one, made with none of the locks that those need.
            if is_called_from(libraries) {
                let speak =
                    || last_words(&format!("an error for which {driver} aborts the process"));
                let _ = panic::catch_unwind(panic::AssertUnwindSafe(speak));
            }
            restore(&theirs);
        }
        // SAFETY: zeros are the default action. It is set only if ours is still in place.
        None => restore(&unsafe { mem::zeroed() }),
    }
    // SAFETY: the signal is blocked here, and so arrives when this returns.
    unsafe { libc::raise(SIGABRT) };
}
