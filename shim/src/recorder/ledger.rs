//! What was captured, skipped and not handled, and the report at exit that lists it.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use krec_capture::{Descriptor, Status, count, demangle, printable};
use krec_settings::trail::Event;
use parking_lot::{Mutex, MutexGuard};

use super::backend::Failure;
use super::output::Output;
use super::select::Site;
use crate::lifecycle::leave_trail;

#[derive(Default)]
pub struct Ledger(Mutex<Entries>);

#[derive(Default)]
struct Entries {
    captures: Vec<Captured>,
    /// For each reason, the launches of each kernel that were skipped for it.
    skips: BTreeMap<String, BTreeMap<String, u64>>,
    unhandled: BTreeSet<&'static str>,
    caveats: BTreeSet<&'static str>,
}

struct Captured {
    path: PathBuf,
    site: Arc<Site>,
    status: Status,
    /// What its descriptor says.
    occurrences: u64,
}

fn shown(kernel: &str) -> String {
    printable(&demangle(kernel), 100)
}

impl Ledger {
    pub(super) fn captured(&self, path: PathBuf, descriptor: &Descriptor, site: Arc<Site>) {
        log::info!("captured {} in {}", shown(&site.kernel), path.display());
        leave_trail(&Event::Capture);
        let Descriptor { status, occurrences, .. } = *descriptor;
        self.0.lock().captures.push(Captured { path, site, status, occurrences });
    }

    /// Counts a selected launch that was not captured. Each reason is said once.
    pub(super) fn skip(&self, kernel: &str, failure: &Failure) {
        let (reason, mut entries) = (failure.to_string(), self.0.lock());
        if !entries.skips.contains_key(&reason) {
            let passing = matches!(failure, Failure::Later(_));
            let level = if passing { log::Level::Info } else { log::Level::Warn };
            log::log!(level, "skipped {}: {reason}", shown(kernel));
            leave_trail(&Event::Skip(reason.clone()));
        }
        *entries.skips.entry(reason).or_default().entry(kernel.into()).or_default() += 1;
    }

    /// Warns, once, that the program has made a call that krec does not follow.
    pub(super) fn unhandled(&self, call: &'static str, consequence: &str) {
        if self.0.lock().unhandled.insert(call) {
            log::warn!("{call} is not handled: {consequence}");
        }
    }

    /// Adds a warning to every later capture.
    pub(super) fn add_caveat(&self, caveat: &'static str) {
        self.0.lock().caveats.insert(caveat);
    }

    pub(super) fn caveats(&self) -> Vec<String> {
        self.0.lock().caveats.iter().map(|&caveat| caveat.into()).collect()
    }

    /// The entries, unless this thread was holding them when a signal handler made it exit.
    fn at_exit(&self) -> Option<MutexGuard<'_, Entries>> {
        self.0.try_lock_for(Duration::from_secs(2))
    }

    /// Rewrites the descriptors whose kernels have been launched again since.
    pub(super) fn settle(&self, output: &Output) {
        let Some(mut entries) = self.at_exit() else { return };
        let mut changed = Vec::new();
        for capture in &mut entries.captures {
            let occurrences = capture.site.occurrences();
            if occurrences > capture.occurrences {
                capture.occurrences = occurrences;
                changed.push((capture.path.clone(), occurrences));
            }
        }
        drop(entries);
        if let Err(reason) =
            if changed.is_empty() { Ok(()) } else { output.set_occurrences(changed) }
        {
            log::warn!("some captures count too few occurrences: {reason}");
        }
    }

    /// The report. A process that launched nothing has none.
    pub(super) fn report(&self, directory: &Path, launches: u64) -> String {
        let entries = self.at_exit().filter(|entries| launches > 0 || !entries.skips.is_empty());
        let Some(entries) = entries else { return String::new() };
        let (captures, launches) =
            (entries.captures.len() as u64, count(launches, "launch", "launches"));
        let mut report = match captures {
            0 => format!("krec: no capture from {launches}\n"),
            _ => format!(
                "krec: {} from {launches}, in {}\n",
                count(captures, "capture", "captures"),
                directory.display()
            ),
        };
        for Captured { path, site, status, occurrences } in &entries.captures {
            let file = path.file_name().unwrap_or_default().display();
            let occurrences = count(*occurrences, "occurrence", "occurrences");
            let (kernel, shape) = (shown(&site.kernel), site.shape);
            let _ = writeln!(report, "krec:   {file}: {kernel}, {shape}, {occurrences}, {status}");
        }
        for (reason, kernels) in &entries.skips {
            for (kernel, &launches) in kernels {
                let launches = count(launches, "launch", "launches");
                let _ =
                    writeln!(report, "krec:   skipped {launches} of {}: {reason}", shown(kernel));
            }
        }
        report
    }
}
