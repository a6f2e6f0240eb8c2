//! `KREC_ON`: runs each selected launch alone, and keeps it only if it misbehaves.
//!
//! Queued work finishes before a launch starts, so a fault that shows before its end is its own.

mod advice;

use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::time::{Duration, Instant};

use krec_capture::store::StoreWriter;
use krec_capture::{BufferKind, Descriptor, Frame, NonFinite, Symptom, count};
use krec_device::ErrorKind;
use krec_settings::On;
use krec_settings::trail::Event;
use parking_lot::Mutex;

use super::Recorder;
use super::backend::{Failure, Launch};
use super::backoff::Backoff;
use super::capture::{Begun, Scene, has_run};
use super::gate::Pass;
use super::ledger::{PATIENCE, shown};
use super::select::{Selected, Site};
use super::snapshot::{self, Snapshot};
use super::survey::{Globals, Survey};
use crate::lifecycle::{leave_trail, say};

/// What a capture says until its launch has been judged.
const UNJUDGED: &str = "the process ended while this launch was being watched; the launch was not \
                        seen to misbehave";
/// How long the exit waits for a launch: the program may have seen its fault first.
const GRACE: Duration = Duration::from_millis(200);

#[derive(Default)]
pub struct Watch {
    /// The launch that is running. It is judged by whoever takes it, under this lock: its own
    /// thread, one in which the driver aborts, or one that exits.
    suspect: Mutex<Option<Suspect>>,
    is_over: AtomicBool,
    watched: AtomicU64,
    findings: Mutex<Vec<String>>,
    /// Waits for earlier work that ran out of time. A kernel that never ends fails all of them.
    timeouts: Backoff,
}

struct Suspect {
    selected: Selected,
    scene: Scene,
    /// Its capture, if memory is saved. Otherwise nothing has been written.
    descriptor: Option<Descriptor>,
    since: Instant,
}

enum Verdict {
    Behaved,
    /// It faulted, or ran out of time.
    Failed(krec_device::Error),
    Made(NonFinite),
    /// The driver did not run it.
    Refused,
    Unknown(Failure),
}

impl Watch {
    pub fn note_failure(&self, site: &Site, failure: &Failure) {
        match failure {
            Failure::Later(_) => {}
            Failure::Device(error) if error.kind == ErrorKind::Timeout => self.timeouts.fail(),
            _ => site.failures.fail(),
        }
    }
}

impl Recorder {
    /// Fails if the last waits for queued work have all timed out, and it is too soon for another.
    pub fn check_patience(&self) -> Result<(), Failure> {
        let failure = Failure::Later("the waits before earlier launches kept timing out");
        self.watch.timeouts.is_due().then_some(()).ok_or(failure)
    }

    /// As [`capture`](Self::capture).
    pub(super) fn watch(
        &'static self,
        pass: &Pass,
        selected: Selected,
        launch: &impl Launch,
        make: impl FnOnce() -> bool,
    ) -> bool {
        let begun = self.check_patience().and_then(|()| {
            if !selected.site.failures.is_due() {
                return Err(Failure::Later("its earlier launches kept being skipped"));
            }
            let Some((scene, closed)) = self.pause(pass, &selected, launch)? else {
                return Ok(None);
            };
            self.watch.timeouts.succeed();
            Ok(self.suspect(&selected, scene, launch)?.map(|snapshot| (snapshot, closed)))
        });
        let (mut snapshot, closed) = match begun {
            Ok(Some(begun)) => begun,
            Ok(None) => return make(),
            Err(failure) => {
                // The driver refuses a launch after a fault, of which the report should still tell.
                let is_fault =
                    matches!(&failure, Failure::Device(it) if it.kind == ErrorKind::Fault);
                let accepted = make();
                if accepted || is_fault {
                    self.skip(&selected, &failure);
                }
                return accepted;
            }
        };

        let death = launch.watch_for_death(|| {
            Box::new(move |error| {
                let verdict = Verdict::Failed(ErrorKind::Fault.because(error));
                self.judge(verdict, None, Vec::new);
            })
        });
        let accepted = make();
        let ended = launch.wait(self.settings.timeout);
        // After a fault, an abort must wait for the capture. After none, it is not this launch's.
        let death = ended.is_err().then_some(death);
        let ran = has_run(accepted, &ended);
        let verdict = match ended {
            _ if !ran => Verdict::Refused,
            Ok(()) => self.examine(&mut snapshot),
            Err(error) if matches!(error.kind, ErrorKind::Fault | ErrorKind::Timeout) => {
                Verdict::Failed(error)
            }
            Err(error) => {
                Verdict::Unknown(Failure::Other(format!("its end was not seen: {error}")))
            }
        };
        let is_kept = self.judge(verdict, Some(snapshot), || launch.call_stack());
        drop((death, closed));
        if is_kept {
            self.keep_counts_fresh();
        }
        ran
    }

    /// Makes the launch the suspect, with its prologue on disk. `None` if the process is exiting.
    fn suspect(
        &self,
        selected: &Selected,
        scene: Scene,
        launch: &impl Launch,
    ) -> Result<Option<Snapshot>, Failure> {
        let mut suspect = self.watch.suspect.lock();
        if self.watch.is_over.load(SeqCst) {
            return Ok(None);
        }
        let (mut descriptor, mut snapshot) = (None, Snapshot::new(scene.context.clone()));
        if self.saves_memory() {
            let mark = |descriptor: &mut Descriptor| descriptor.warnings.push(UNJUDGED.into());
            let save = || self.before(selected, &scene, launch.call_stack(), mark);
            // What is left of earlier launches may be taking the room.
            let begun = save().or_else(|failure| match failure {
                Failure::Other(_) => {
                    self.output.with_store(StoreWriter::trim).transpose()?;
                    save()
                }
                failure => Err(failure),
            })?;
            (descriptor, snapshot) = (Some(begun.descriptor), begun.snapshot);
        }
        *suspect =
            Some(Suspect { selected: selected.clone(), scene, descriptor, since: Instant::now() });
        Ok(Some(snapshot))
    }

    /// Looks at what a launch that has ended wrote.
    fn examine(&self, snapshot: &mut Snapshot) -> Verdict {
        let On::Value(value, dtype) = self.settings.on else { return Verdict::Behaved };
        let buffers: Vec<_> = {
            let suspect = self.watch.suspect.lock();
            let descriptor = suspect.iter().flat_map(|suspect| &suspect.descriptor);
            let memory = descriptor.flat_map(Descriptor::memory);
            memory.filter(|it| it.kind != BufferKind::Array).cloned().collect()
        };
        let found = self.output.with_store(|store| snapshot.find(store, &buffers, (value, dtype)));
        match found.unwrap_or(Ok(None)) {
            Ok(found) => found.map_or(Verdict::Behaved, Verdict::Made),
            Err(failure) => Verdict::Unknown(failure),
        }
    }

    /// Keeps or drops the suspect, unless another thread has, and says whether this kept it.
    fn judge(
        &self,
        verdict: Verdict,
        snapshot: Option<Snapshot>,
        call_stack: impl FnOnce() -> Vec<Frame>,
    ) -> bool {
        let mut slot = self.watch.suspect.lock();
        let Some(suspect) = slot.take() else { return false };
        match &verdict {
            Verdict::Refused => {}
            Verdict::Unknown(failure) => self.skip(&suspect.selected, failure),
            _ => {
                suspect.selected.site.failures.succeed();
                if self.watch.watched.fetch_add(1, Relaxed) == 0 {
                    leave_trail(&Event::Watched);
                }
            }
        }
        let snapshot = snapshot.unwrap_or_else(|| Snapshot::new(suspect.scene.context.clone()));
        let (ended, made) = match verdict {
            Verdict::Failed(error) => (Err(error), None),
            Verdict::Made(made) => (Ok(()), Some(made)),
            _ => {
                let acquit = |descriptor| self.output.acquit(&descriptor, snapshot.surveyed);
                if let Some(Err(error)) = suspect.descriptor.map(acquit) {
                    log::warn!("a launch that behaved could not be dropped: {error}");
                }
                return false;
            }
        };
        self.convict(suspect, snapshot, (ended, made), call_stack);
        true
    }

    fn convict(
        &self,
        Suspect { selected, scene, descriptor, .. }: Suspect,
        snapshot: Snapshot,
        (ended, made): (krec_device::Result<()>, Option<NonFinite>),
        call_stack: impl FnOnce() -> Vec<Frame>,
    ) {
        let deed = match (&ended, made) {
            (_, Some(made)) => format!("misbehaved: {made}"),
            (Err(error), _) if error.kind == ErrorKind::Timeout => "hung".into(),
            _ => "faulted".into(),
        };
        let finding = format!("{} {deed}", name(&selected));
        let watched = count(self.watch.watched.load(Relaxed), "launch", "launches");
        say(&format!("krec: {finding} ({watched} watched)\n"));
        self.watch.findings.lock().push(finding);

        let outline = |descriptor: &mut Descriptor| {
            let globals = Globals::of(&scene.description);
            let survey =
                Survey::of_known(&*scene.context, &self.memory, &globals, &descriptor.arguments);
            snapshot::outline(descriptor, survey, &globals);
        };
        let write = || Ok(self.before(&selected, &scene, call_stack(), outline)?.descriptor);
        let mut descriptor = match descriptor.map_or_else(write, Ok::<_, Failure>) {
            Ok(descriptor) => descriptor,
            Err(failure) => {
                self.selector.spend(&selected.site, true);
                log::warn!("its capture could not be written: {failure}");
                return say(&advice::rerun(&selected, &self.settings));
            }
        };
        if made.is_some() {
            // This makes room for the epilogue.
            self.keep_round();
        }
        descriptor.warnings.retain(|warning| warning != UNJUDGED);
        (descriptor.symptom, descriptor.non_finite) = (made.map(|_| Symptom::Nan), made);
        let descriptor =
            self.after(Begun { descriptor, snapshot, site: selected.site.clone() }, ended);
        say(&advice::next_steps(&descriptor, &selected, &self.settings));
        self.keep_round();
    }

    fn keep_round(&self) {
        if let Some(Err(error)) = self.output.with_store(StoreWriter::keep_round) {
            log::warn!("its pack also holds the memory of launches that behaved: {error}");
        }
    }

    /// Stops watching, leaves on disk only what was found, and returns the lines for the report.
    pub(super) fn end_watch(&self) -> String {
        let Watch { suspect, is_over, watched, findings, .. } = &self.watch;
        is_over.store(true, SeqCst);
        let _ = krec_device::poll(GRACE, || Ok(suspect.try_lock().is_some_and(|it| it.is_none())));
        let mut lines = Vec::new();
        // This thread has the lock itself, if a signal handler has made it exit.
        if let Some(mut suspect) = suspect.try_lock_for(PATIENCE) {
            if let Some(Suspect { selected, descriptor, since, .. }) = suspect.take() {
                lines.push(format!(
                    "{} had run for {:.1?} at the exit, and is not kept: a hang takes KREC_TIMEOUT",
                    name(&selected),
                    since.elapsed()
                ));
                // Not through the writer, which its own thread may be holding.
                let path = descriptor.map(|it| self.settings.dir.join(it.file_name()));
                if let Some(Err(error)) = path.map(std::fs::remove_file) {
                    log::warn!("its capture could not be removed: {error}");
                }
            }
            if let Err(error) = self.output.tidy() {
                log::warn!("the memory of launches that behaved is left behind: {error}");
            }
        }
        let findings = findings.try_lock_for(PATIENCE).map(|it| it.clone()).unwrap_or_default();
        let mut report = format!(
            "krec: watched {}, and {} misbehaved\n",
            count(watched.load(Relaxed), "launch", "launches"),
            if findings.is_empty() { "none".into() } else { findings.len().to_string() }
        );
        report.extend(findings.iter().chain(&lines).map(|line| format!("krec:   {line}\n")));
        report
    }
}

fn name(selected: &Selected) -> String {
    format!("{} (launch {})", shown(&selected.site.kernel), selected.launch_index)
}
