//! What every place to replay in has in common: a child process, this one, or another machine.

use krec_capture::Capture;

use crate::session::Session;
use crate::{Code, Options, Outcome, Result};

/// Somewhere to replay.
pub trait Replayer: Sync {
    /// Runs `capture` once, with memory of its own. A fault or a hang is an outcome, not an error.
    fn replay(&self, capture: &Capture, options: &Options) -> Result<Outcome>;

    /// Loads the capture's memory, and each of `images`, for many launches. `None` is the recorded
    /// image. They are all for one vendor. The shape, image and repetitions of `options` are not
    /// used, and nothing is saved.
    fn session<'a>(
        &'a self,
        capture: &'a Capture,
        options: &Options,
        images: &[Option<Code>],
    ) -> Result<Box<dyn Session + 'a>>;

    /// Makes a request fail, on another thread, if it is still waiting to be given a machine.
    fn stop_waiting(&self) {}
}
