//! The vendor-neutral recorder. A vendor's hooks reach it through the traits of [`backend`].
//!
//! One launch passes the [`gate`], and [`select`] decides on it. If it is selected, [`capture`]
//! takes the steps before and after it: [`reach`] chooses among the buffers that [`memory`] tracks,
//! [`snapshot`] stores them, and the [`ledger`] notes the result for the report.

pub mod backend;
mod buffers;
mod capture;
mod gate;
pub mod image;
mod ledger;
mod memory;
mod output;
mod reach;
mod select;
mod snapshot;
mod survey;

use backend::{Failure, Launch};
pub use buffers::{Buffer, Lifetime};
use gate::Gate;
use krec_capture::Process;
use krec_settings::{Job, Settings};
use ledger::Ledger;
use memory::Allocations;
pub use memory::Place;
use output::Output;
use select::{Decision, Selector};

use crate::hook::{Call, Status};

/// The state of one process's recording.
pub struct Recorder {
    settings: Settings,
    process: Process,
    gate: Gate,
    selector: Selector,
    output: Output,
    /// The application's allocations, and the arenas that serve them.
    pub memory: Allocations,
    /// What there is to report.
    pub ledger: Ledger,
}

impl Recorder {
    pub fn new(settings: Settings, job: Job) -> Self {
        let since_1970 = std::time::UNIX_EPOCH.elapsed().unwrap_or_default();
        let process = Process {
            host: rustix::system::uname().nodename().to_string_lossy().into(),
            pid: std::process::id(),
            rank: job.rank,
            started_ms: since_1970.as_millis() as u64,
        };
        Self {
            process,
            gate: Gate::default(),
            selector: Selector::new(settings.clone()),
            output: Output::new(&settings),
            memory: Allocations::new(settings.clone(), job),
            ledger: Ledger::default(),
            settings,
        }
    }

    /// How long krec may wait for the device.
    pub fn timeout(&self) -> std::time::Duration {
        self.settings.timeout
    }

    /// Runs `work`, which changes device memory or what a capture relies on, but not during one.
    pub fn between_captures<T>(&self, work: impl FnOnce() -> T) -> T {
        self.gate.enter(|_| work())
    }

    /// Says that a function handle may now mean another kernel than it did.
    pub fn forget_functions(&self) {
        self.selector.forget_handles();
    }

    /// Makes the application's launch, and captures it if it is selected, pausing in this call.
    pub fn launch<V>(&'static self, launch: &impl Launch, call: &Call<V>) -> Status {
        self.gate.enter(|pass| {
            if launch.goes_into_graph() {
                let reason = "it was added to a graph, and graph launches are not captured";
                return call.then(|| {
                    if let Some(name) = self.selector.name_if_selected(launch) {
                        self.ledger.skip(&name, &Failure::Later(reason));
                    }
                });
            }
            self.selector.count(launch, |decision| match decision {
                Decision::Pass => call.forward() == 0,
                Decision::Capture(selected) => self.capture(pass, selected, launch, call),
            });
            call.forward()
        })
    }

    /// Brings each capture's occurrences up to date, and prints the report.
    pub fn finish(&self) {
        self.ledger.settle(&self.output);
        if self.settings.report {
            crate::lifecycle::say(
                &self.ledger.report(&self.settings.dir, self.selector.launches()),
            );
        }
    }
}
