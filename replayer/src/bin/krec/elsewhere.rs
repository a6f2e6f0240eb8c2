//! The flags that say on which machines to replay.

use krec_replay::{Replayer, Worker};

use crate::exit::Failure;

#[derive(clap::Args)]
pub struct Elsewhere {}

/// Words for a place, and what replays there.
pub type Machine = (String, Box<dyn Replayer>);

impl Elsewhere {
    /// Each place that was named, or else this machine.
    pub fn all(&self) -> Result<Vec<Machine>, Failure> {
        // This name lasts even if the file is replaced meanwhile.
        Ok(vec![("this machine".into(), Box::new(Worker::new("/proc/self/exe")))])
    }

    /// For a command that has no use for more than one.
    pub fn one(&self) -> Result<Box<dyn Replayer>, Failure> {
        Ok(self.all()?.remove(0).1)
    }
}
