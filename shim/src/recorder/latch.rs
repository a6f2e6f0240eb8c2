//! The lock that keeps the gate closed, and that gives way if the thread that holds it is stuck.
//!
//! A profiler is called back from within krec's own calls to the driver. If it then waits for a
//! thread of its own that is held at the gate, neither would ever go on. A capture may rightly take
//! minutes, but it uses the processor all the while, since krec waits by polling. So a holder that
//! has used none for a whole timeout is taken to be stuck.

use std::sync::atomic::{AtomicBool, AtomicI32, Ordering::SeqCst};
use std::time::Duration;

use parking_lot::{Mutex, MutexGuard};

/// A busy machine can keep a thread from running for some time.
const LEAST_PATIENCE: Duration = Duration::from_secs(1);

pub struct Latch {
    lock: Mutex<()>,
    patience: Duration,
    /// The holder's clock of processor time.
    clock: AtomicI32,
    forced: AtomicBool,
}

pub struct Held<'a> {
    latch: &'a Latch,
    _guard: MutexGuard<'a, ()>,
}

impl Latch {
    pub fn new(timeout: Duration) -> Self {
        let patience = timeout.max(LEAST_PATIENCE);
        Self { lock: Mutex::new(()), patience, clock: 0.into(), forced: false.into() }
    }

    /// Waits for as long as it takes.
    pub fn hold(&self) -> Held<'_> {
        self.held(self.lock.lock())
    }

    /// `None` if the holder is stuck. From then until it lets go, no thread waits here.
    pub fn hold_unless_stuck(&self) -> Option<Held<'_>> {
        while !self.is_forced() {
            let before = self.progress();
            if let Some(guard) = self.lock.try_lock_for(self.patience) {
                return Some(self.held(guard));
            }
            if self.progress() == before {
                self.forced.store(true, SeqCst);
            }
        }
        let guard = self.lock.try_lock();
        if guard.is_none() {
            // It may have a new holder, who must learn of this too.
            self.forced.store(true, SeqCst);
        }
        guard.map(|guard| self.held(guard))
    }

    /// Whether other threads have stopped waiting for the present holder.
    pub fn is_forced(&self) -> bool {
        self.forced.load(SeqCst)
    }

    fn held<'a>(&'a self, guard: MutexGuard<'a, ()>) -> Held<'a> {
        let mut clock = 0;
        // SAFETY: this thread is alive, and one integer is written.
        unsafe { libc::pthread_getcpuclockid(libc::pthread_self(), &mut clock) };
        self.clock.store(clock, SeqCst);
        Held { latch: self, _guard: guard }
    }

    fn progress(&self) -> (libc::clockid_t, i64, i64) {
        let (clock, mut time) = (self.clock.load(SeqCst), libc::timespec { tv_sec: 0, tv_nsec: 0 });
        // SAFETY: one time is written, or none for a thread that has ended.
        unsafe { libc::clock_gettime(clock, &mut time) };
        (clock, time.tv_sec, time.tv_nsec)
    }
}

impl Drop for Held<'_> {
    fn drop(&mut self) {
        self.latch.forced.store(false, SeqCst);
    }
}

#[cfg(test)]
mod tests {
    use std::thread;

    use super::*;

    #[test]
    fn it_gives_way_while_its_holder_waits_for_the_waiter_and_not_afterwards() {
        let latch = Latch { patience: Duration::from_millis(10), ..Latch::new(Duration::ZERO) };
        let held = latch.hold();
        let got = thread::scope(|scope| scope.spawn(|| latch.hold_unless_stuck().is_some()).join());
        assert!(!got.unwrap() && latch.is_forced());
        drop(held);
        assert!(!latch.is_forced() && latch.hold_unless_stuck().is_some());
    }
}
