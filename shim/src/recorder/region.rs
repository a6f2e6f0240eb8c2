//! The part of the program's run in which launches are selected.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use krec_settings::Start;

pub struct Region {
    start: Start,
    is_profiling: AtomicBool,
}

impl Region {
    pub fn new(start: Start) -> Self {
        Self { start, is_profiling: false.into() }
    }

    /// Notes the program's call to start or stop its vendor's profiler.
    pub fn set_profiling(&self, is_profiling: bool) {
        self.is_profiling.store(is_profiling, Relaxed);
    }

    /// A file is looked for each time, since a program may make it just before a launch.
    pub fn is_open(&self) -> bool {
        match &self.start {
            Start::Now => true,
            Start::Profiler => self.is_profiling.load(Relaxed),
            Start::File(path) => path.exists(),
        }
    }
}
