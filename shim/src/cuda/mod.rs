//! The CUDA hooks. [`calls`] lists them, and each of the other files handles one family.
//!
//! A handler is `unsafe` because it takes the application's arguments to its call, which are as
//! cuda.h requires if the driver accepts them. Unless a comment names another source, what is said
//! here of the driver is from the reference text in that header.

mod calls;
mod code;
mod contexts;
mod copies;
mod functions;
mod launch;
mod memory;
mod pointers;
mod resolver;
mod streams;
mod unhandled;

use std::sync::OnceLock;

use contexts::Contexts;
use functions::Functions;
use krec_device::cuda::{self, Driver, status};
use streams::Graphs;

use crate::hook::{Call, Status};
use crate::interpose::Library;
use crate::lifecycle;
use crate::recorder::Recorder;

pub static LIBRARY: Library = Library::new(cuda::LIBRARY, calls::HOOKS);

/// What the hooks know of the application's use of CUDA.
struct Cuda {
    recorder: &'static Recorder,
    driver: Driver,
    contexts: Contexts,
    functions: Functions,
    graphs: Graphs,
}

impl Cuda {
    /// `None` if this process is not being recorded.
    fn get() -> Option<&'static Self> {
        static CUDA: OnceLock<Cuda> = OnceLock::new();
        let recorder = lifecycle::recorder()?;
        CUDA.get().or_else(|| {
            let loaded = LIBRARY.loaded()?;
            // SAFETY: these are the driver's own exports, and the shim keeps it loaded.
            let driver = unsafe { Driver::new(|name| loaded.find(name)) };
            let (contexts, functions, graphs) = Default::default();
            Some(CUDA.get_or_init(|| Self { recorder, driver, contexts, functions, graphs }))
        })
    }
}

/// Runs `handler` if the process is being recorded, and otherwise just makes the call.
fn recording(call: &Call, handler: impl FnOnce(&'static Cuda) -> Status) -> Status {
    Cuda::get().map_or_else(|| call.forward(), handler)
}

/// Makes the call, then runs `after` if it succeeded and the process is being recorded.
fn afterwards(call: &Call, after: impl FnOnce(&'static Cuda)) -> Status {
    recording(call, |cuda| call.then(|| after(cuda)))
}

/// As [`recording`], but not while another thread captures a launch.
fn between_captures(call: &Call, handler: impl FnOnce(&'static Cuda) -> Status) -> Status {
    recording(call, |cuda| cuda.recorder.between_captures(|| handler(cuda)))
}

/// Makes the call, but not while another thread captures a launch.
fn held(call: &Call) -> Status {
    between_captures(call, |_| call.forward())
}

/// The code that the driver gave to one of krec's calls.
fn status_of(result: krec_device::Result<()>) -> Status {
    result.map_or_else(|error| error.status.unwrap_or(status::INVALID_VALUE), |()| status::SUCCESS)
}

/// `count` values at `start`, which may be null when there are none.
unsafe fn array<'a, T>(start: *const T, count: u32) -> &'a [T] {
    // SAFETY: the caller passes an array of the application's, and its length.
    if start.is_null() { &[] } else { unsafe { std::slice::from_raw_parts(start, count as usize) } }
}
