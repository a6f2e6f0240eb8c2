//! Lets the recorder write down a fault before ROCm aborts the process for it.
//!
//! When a kernel faults, a thread of the runtime's calls `abort` (`VMFaultHandler` in ROCr's
//! runtime.cpp, `callbackQueue` in clr's rocdevice.cpp). While a captured kernel runs, `SIGABRT` is
//! caught, and that thread completes the capture: the launching one may be stuck in the runtime.
//! Then the abort goes on, to the application's own handler if it has one.

use std::ffi::c_int;
use std::time::Duration;
use std::{mem, panic, ptr};

use libc::{SIGABRT, sigaction};
use parking_lot::Mutex;

use crate::objects::is_called_from;
use crate::recorder::backend::LastWords;

/// The application's action, while ours is in its place, and what to do first.
static WATCHING: Mutex<Option<(sigaction, LastWords)>> = Mutex::new(None);

/// While it lives, an abort by the runtime is caught. There is one capture at a time, and so one
/// watch.
pub struct Watch(());

impl Watch {
    pub fn start(last_words: LastWords) -> Self {
        let mut watching = WATCHING.lock();
        // SAFETY: zeros are an empty mask and no flags, and the handler has the plain signature.
        unsafe {
            let (mut ours, mut theirs): (sigaction, sigaction) = mem::zeroed();
            ours.sa_sigaction = on_abort as *const () as usize;
            libc::sigaction(SIGABRT, &ours, &mut theirs);
            *watching = Some((theirs, last_words));
        }
        Self(())
    }
}

impl Drop for Watch {
    fn drop(&mut self) {
        if let Some((theirs, _)) = WATCHING.lock().take() {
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
        Some((theirs, last_words)) => {
            // A signal handler may not allocate or write files in general. The runtime's call of
            // `abort` is an ordinary one, made with none of the locks that those need.
            if is_called_from(&["libhsa-runtime64", "libamdhip64"]) {
                let speak = || last_words("an error for which ROCm aborts the process");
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
