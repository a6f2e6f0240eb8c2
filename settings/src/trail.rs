//! The trail: a file in which recorded processes tell `krec record` what they saw.
//!
//! Each event is one appended line, so the trail of a process that was killed is still whole.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::Path;

/// The variable through which `krec record` names the file. It is no setting for users.
pub const VARIABLE: &str = "KREC_TRAIL";

/// Something that a process saw.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Event {
    /// It called a GPU API.
    GpuCall,
    /// It called a GPU API, and `KREC_RANK` leaves its rank out.
    OtherRank,
    /// It used a GPU in a way that is not recorded, and has said so.
    Unsupported,
    /// It launched the kernel with this name.
    Kernel(String),
    /// It selected a launch and could not capture it, for this reason.
    Skip(String),
    /// It captured a launch.
    Capture,
    /// It watched a launch to its end.
    Watched,
    /// A watched launch misbehaved, as these words say, and its capture could not be written.
    Lost(String),
    /// With this process id, it began to keep the memory of watched launches in this pack.
    Pack(u32, String),
}

/// Adds `event` to the trail at `path`.
pub fn append(path: &Path, event: &Event) -> io::Result<()> {
    let (word, text) = match event {
        Event::Pack(pid, pack) => ("pack", &*format!("{pid} {pack}")),
        Event::Watched => ("watched", ""),
        Event::Lost(finding) => ("lost", finding.as_str()),
        Event::GpuCall => ("gpu", ""),
        Event::OtherRank => ("rank", ""),
        Event::Unsupported => ("unsupported", ""),
        Event::Kernel(name) => ("kernel", name.as_str()),
        Event::Skip(reason) => ("skip", reason.as_str()),
        Event::Capture => ("capture", ""),
    };
    let line = format!("{word} {}\n", text.replace('\n', " "));
    File::options().append(true).open(path)?.write_all(line.as_bytes())
}

/// The events of the trail at `path`.
pub fn read(path: &Path) -> io::Result<Vec<Event>> {
    let parse = |line: &str| match line.split_once(' ')? {
        ("gpu", _) => Some(Event::GpuCall),
        ("rank", _) => Some(Event::OtherRank),
        ("unsupported", _) => Some(Event::Unsupported),
        ("kernel", name) => Some(Event::Kernel(name.into())),
        ("skip", reason) => Some(Event::Skip(reason.into())),
        ("capture", _) => Some(Event::Capture),
        ("watched", _) => Some(Event::Watched),
        ("lost", finding) => Some(Event::Lost(finding.into())),
        ("pack", text) => text
            .split_once(' ')
            .and_then(|(pid, pack)| Some(Event::Pack(pid.parse().ok()?, pack.into()))),
        _ => None,
    };
    Ok(String::from_utf8_lossy(&fs::read(path)?).lines().filter_map(parse).collect())
}
