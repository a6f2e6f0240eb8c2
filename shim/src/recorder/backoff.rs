//! Spaces out attempts at something that keeps failing, and never gives it up.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// The failures in a row that are retried at once.
const TRIES: u64 = 3;

#[derive(Default)]
pub struct Backoff {
    /// How often it has failed since it last worked.
    failures: AtomicU64,
    /// How many chances to let go by.
    rest: AtomicU64,
}

impl Backoff {
    /// Whether to take this chance.
    pub fn is_due(&self) -> bool {
        self.rest.fetch_update(Relaxed, Relaxed, |rest| rest.checked_sub(1)).is_err()
    }

    pub fn fail(&self) {
        let beyond = (self.failures.fetch_add(1, Relaxed) + 1).checked_sub(TRIES);
        self.rest.store(beyond.map_or(0, |beyond| 16 << beyond.min(32)), Relaxed);
    }

    pub fn succeed(&self) {
        self.failures.store(0, Relaxed);
    }
}
