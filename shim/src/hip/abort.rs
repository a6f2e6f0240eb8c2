//! Turns ROCm's abort into a fault that the recorder can write down first.
//!
//! When a kernel faults, a thread of the runtime's calls `abort` (`VMFaultHandler` in ROCr's runtime.cpp,
//! `callbackQueue` in clr's rocdevice.cpp). While a captured kernel runs, that thread is held until the
//! capture says what happened. Then the abort goes on, to the application's own handler if it has one.

use std::ffi::c_int;
use std::mem;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicU32};
use std::time::Duration;

use libc::{SIGABRT, sigaction};
use parking_lot::Mutex;

use crate::interpose::is_called_from;

/// The longest that an abort is held, in steps of a millisecond.
const PATIENCE: u32 = 5000;

static WATCHES: AtomicU32 = AtomicU32::new(0);
static ABORTED: AtomicBool = AtomicBool::new(false);
/// The application's action, while ours is in its place. It is locked only for a system call.
static THEIRS: Mutex<Option<sigaction>> = Mutex::new(None);

/// While it lives, an abort by the runtime is held.
pub struct Watch(());

impl Watch {
    pub fn start() -> Self {
        let mut theirs = THEIRS.lock();
        WATCHES.fetch_add(1, SeqCst);
        if theirs.is_none() {
            // The first backtrace loads the unwinder, which a signal handler must not.
            is_called_from(&[]);
            // SAFETY: zeros are an empty mask and no flags, and the handler has the plain signature.
            unsafe {
                let (mut ours, mut old): (sigaction, sigaction) = mem::zeroed();
                ours.sa_sigaction = on_abort as *const () as usize;
                libc::sigaction(SIGABRT, &ours, &mut old);
                *theirs = Some(old);
            }
        }
        Self(())
    }

    pub fn has_aborted(&self) -> bool {
        ABORTED.load(SeqCst)
    }
}

impl Drop for Watch {
    fn drop(&mut self) {
        let mut theirs = THEIRS.lock();
        if WATCHES.fetch_sub(1, SeqCst) == 1 {
            restore(&mut theirs);
        }
        drop(theirs);
        // The process is about to end. Going on, the application might exit first, as if all were well.
        if self.has_aborted() {
            std::thread::sleep(Duration::from_millis(PATIENCE.into()));
            ABORTED.store(false, SeqCst);
        }
    }
}

/// Puts the application's action back, unless it has set another meanwhile.
fn restore(theirs: &mut Option<sigaction>) {
    let Some(theirs) = theirs.take() else { return };
    // SAFETY: both actions are whole.
    unsafe {
        let mut replaced: sigaction = mem::zeroed();
        libc::sigaction(SIGABRT, &theirs, &mut replaced);
        if replaced.sa_sigaction != on_abort as *const () as usize {
            libc::sigaction(SIGABRT, &replaced, std::ptr::null_mut());
        }
    }
}

extern "C" fn on_abort(_: c_int) {
    if is_called_from(&["libhsa-runtime64", "libamdhip64"]) {
        ABORTED.store(true, SeqCst);
        for _ in (0..PATIENCE).take_while(|_| WATCHES.load(SeqCst) > 0) {
            std::thread::sleep(Duration::from_millis(1));
        }
    }
    // SAFETY: the signal is blocked here, and so arrives when this returns.
    unsafe {
        match THEIRS.try_lock_for(Duration::from_secs(1)) {
            Some(mut theirs) => restore(&mut theirs),
            None => _ = libc::signal(SIGABRT, libc::SIG_DFL),
        }
        libc::raise(SIGABRT);
    }
}
