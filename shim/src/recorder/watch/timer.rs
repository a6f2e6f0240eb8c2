//! Finds a hang inside the launch call, as under `CUDA_LAUNCH_BLOCKING=1` or on a synchronous list.
//!
//! The launching thread then never gets to its own timed wait. It tells the timer nothing: that
//! wakes when the suspect's time is up, or once in each timeout if there is none.

use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use krec_device::ErrorKind;

use super::Verdict;
use crate::recorder::{Pass, Recorder};

const SHORTEST_SLEEP: Duration = Duration::from_millis(10);

impl Recorder {
    /// Call it before the gate is closed. Starting a thread takes the loader's lock, which a
    /// constructor that is held there may have.
    pub(super) fn start_timer(&'static self, pass: &Pass) {
        if self.watch.has_timer.load(Relaxed) || self.watch.has_timer.swap(true, Relaxed) {
            return;
        }
        let keep_time = || {
            while !self.watch.is_over.load(Relaxed) {
                std::thread::sleep(self.judge_if_overdue().max(SHORTEST_SLEEP));
            }
        };
        if let Err(error) = pass.aside(|| crate::lifecycle::spawn(keep_time)) {
            log::warn!("a hang will not be found if its launch call blocks: {error}");
        }
    }

    /// Returns how long it is until a launch can next be overdue.
    fn judge_if_overdue(&'static self) -> Duration {
        let (timeout, mut slot) = (self.settings.timeout, self.watch.suspect.lock());
        let blocked = slot.as_ref().filter(|_| self.watch.is_launching.load(Relaxed));
        let Some(suspect) = blocked else { return timeout };
        if let Some(left) = timeout.checked_sub(suspect.since.elapsed()) {
            return left;
        }
        let verdict = Verdict::Failed(ErrorKind::Timeout.because("its launch has not returned"));
        self.judge(&mut slot, verdict, None, Vec::new);
        drop(slot);
        self.keep_counts_fresh();
        timeout
    }
}
