//! The file to which a sweep adds each finished trial, so that it can resume.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use krec_capture::DeviceInfo;
use rustix::fs::{FlockOperation, flock};
use serde::{Deserialize, Serialize};

use super::Trial;
use crate::{Error, Result};

const HEADING: &str = "{\"krec_tune_journal\":1}\n";

/// A line of JSON for each finished trial of any number of sweeps. The default one keeps nothing.
#[derive(Default)]
pub struct Journal {
    file: Option<(File, PathBuf)>,
    /// By the sweep's key, then by the device.
    kept: HashMap<String, HashMap<String, Vec<Trial>>>,
    /// Whether the file has a trial that a later run could use.
    has_trials: bool,
}

#[derive(Serialize, Deserialize)]
#[serde(untagged)]
enum Line {
    Trial { key: String, on: String, trial: Box<Trial> },
    Finished { finished: String },
}

/// Devices with the same words here are taken to give the same verdicts and ratios.
fn kind(device: &DeviceInfo) -> String {
    let DeviceInfo { name, architecture, driver_version, driver_release, .. } = device;
    let release = driver_release.as_deref().unwrap_or_default();
    format!("{name} {architecture} {driver_version} {release}").trim_end().into()
}

impl Journal {
    /// Opens or makes the journal at `path`. A file that is something else, or that another
    /// process has open as its journal, is refused and left as it is.
    pub fn open(path: &Path) -> Result<Self> {
        let refuse = |why: String| {
            Error::Input(format!("cannot use {} as the journal: {why}", path.display()))
        };
        let (file, kept) = Self::read(path).map_err(|error| refuse(error.to_string()))?;
        let mut journal = Self { file: Some((file, path.into())), ..Self::default() };
        for line in kept {
            match line {
                Line::Trial { key, on, trial } => {
                    journal.kept.entry(key).or_default().entry(on).or_default().push(*trial);
                }
                Line::Finished { finished } => drop(journal.kept.remove(&finished)),
            }
        }
        journal.has_trials = !journal.kept.is_empty();
        Ok(journal)
    }

    fn read(path: &Path) -> io::Result<(File, Vec<Line>)> {
        let mut file =
            File::options().read(true).append(true).create(true).mode(0o600).open(path)?;
        if !file.metadata()?.is_file() {
            return Err(io::Error::other("it is not a plain file"));
        }
        // Any other error is a file system without locks, where a journal is still of use.
        if flock(&file, FlockOperation::NonBlockingLockExclusive) == Err(rustix::io::Errno::AGAIN) {
            return Err(io::Error::other("another sweep is using it"));
        }
        let mut start = Vec::new();
        (&file).take(HEADING.len() as u64).read_to_end(&mut start)?;
        if start.is_empty() {
            return file.write_all(HEADING.as_bytes()).map(|()| (file, Vec::new()));
        }
        if start != HEADING.as_bytes() {
            return Err(io::Error::other("it holds something else; name another file"));
        }
        let mut lines = Vec::new();
        for line in BufReader::new(&file).split(b'\n') {
            lines.extend(serde_json::from_slice::<Line>(&line?).ok());
        }
        // If the last line is torn, the next must not join it.
        file.write_all(b"\n").map(|()| (file, lines))
    }

    /// Its file, unless it keeps nothing.
    pub fn path(&self) -> Option<&Path> {
        self.file.as_ref().map(|(_, path)| &**path)
    }

    /// Whether it had no trial when it was opened, and has been given none.
    pub fn is_empty(&self) -> bool {
        !self.has_trials
    }

    /// Forgets the trials of the sweep with this [key](super::Sweep::key), so that it is measured
    /// afresh next time.
    pub fn finish(&mut self, key: &str) -> Result<()> {
        self.kept.remove(key);
        self.append(&Line::Finished { finished: key.into() })
    }

    /// Takes out what earlier runs found on a device like this one, the latest last.
    pub(super) fn take(&mut self, key: &str, device: &DeviceInfo) -> Vec<Trial> {
        self.kept.get_mut(key).and_then(|devices| devices.remove(&kind(device))).unwrap_or_default()
    }

    pub(super) fn add(&mut self, key: &str, device: &DeviceInfo, trial: &Trial) -> Result<()> {
        self.has_trials = true;
        self.append(&Line::Trial { key: key.into(), on: kind(device), trial: trial.clone().into() })
    }

    fn append(&mut self, line: &Line) -> Result<()> {
        let Some((file, path)) = &mut self.file else { return Ok(()) };
        let text = serde_json::to_string(line).expect("every key is a string") + "\n";
        Ok(file.write_all(text.as_bytes()).map_err(krec_capture::Error::io("write", path))?)
    }
}
