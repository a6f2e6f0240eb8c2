//! The recording directory: opened at the first capture, kept within its limit, shut on a failure.

use std::path::PathBuf;
use std::sync::OnceLock;
use std::time::Duration;

use krec_capture::{Capture, RecordingWriter, Size};
use krec_settings::Settings;
use parking_lot::Mutex;

use super::backend::Failure;

const LARGEST_DEFAULT_LIMIT: Size = Size::gib(100);

pub struct Output {
    directory: PathBuf,
    chosen_limit: Option<Size>,
    writer: Mutex<Option<(RecordingWriter, Size)>>,
    stopped: OnceLock<String>,
}

impl Output {
    pub fn new(settings: &Settings) -> Self {
        let (writer, stopped) = Default::default();
        Self { directory: settings.dir.clone(), chosen_limit: settings.disk_limit, writer, stopped }
    }

    pub fn check_open(&self) -> Result<(), Failure> {
        self.stopped.get().map_or(Ok(()), |reason| Err(Failure::Disk(reason.clone())))
    }

    /// Runs `work`, which ends by writing a descriptor. If it fails, the data that it stored goes.
    pub fn write<T>(
        &self,
        work: impl FnOnce(&mut RecordingWriter) -> Result<T, Failure>,
    ) -> Result<T, Failure> {
        let mut slot = self.writer.lock();
        let result = slot.take().map_or_else(|| self.open(), Ok).and_then(|opened| {
            let (writer, limit) = slot.insert(opened);
            let used = writer.used();
            writer.store().set_limit(used, *limit);
            work(writer).inspect_err(|_| writer.store().roll_back())
        });
        if let Err(Failure::Disk(reason)) = &result {
            let _ = self.stopped.set(reason.clone());
        }
        result
    }

    /// Writes the final count into a descriptor, at exit.
    pub fn set_occurrences(&self, counts: Vec<(PathBuf, u64)>) -> Result<(), String> {
        // Another thread may be in a long snapshot, or this one if it exits from a signal handler.
        let mut slot =
            self.writer.try_lock_for(Duration::from_secs(2)).ok_or("a capture is under way")?;
        let Some((writer, _)) = &mut *slot else { return Ok(()) };
        let mut update = |(path, occurrences): (PathBuf, u64)| {
            let mut descriptor = Capture::open(&path)?.descriptor;
            descriptor.occurrences = occurrences;
            writer.update(&descriptor).map(drop)
        };
        let failures: Vec<_> = counts.into_iter().filter_map(|count| update(count).err()).collect();
        failures.first().map_or(Ok(()), |error| Err(error.to_string()))
    }

    fn open(&self) -> Result<(RecordingWriter, Size), Failure> {
        let writer = RecordingWriter::create(&self.directory)?;
        let limit = self.chosen_limit.unwrap_or_else(|| {
            let free = rustix::fs::statvfs(&self.directory)
                .map(|fs| fs.f_bavail.saturating_mul(fs.f_frsize));
            // What the directory holds counts as free, so that every process finds the same limit.
            let half = free.map(|free| Size(free / 2 + writer.used().0 / 2));
            half.map_or(LARGEST_DEFAULT_LIMIT, |half| half.min(LARGEST_DEFAULT_LIMIT))
        });
        Ok((writer, limit))
    }
}
