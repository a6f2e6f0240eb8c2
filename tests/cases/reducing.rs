//! `krec reduce`.

use std::fs::{self, File};
use std::io::Read;
use std::os::fd::FromRawFd;
use std::ptr::{null, null_mut};

use krec_capture::{Capture, RecordingWriter};
use serde::Deserialize;

use crate::prelude::*;

/// The index that the programs put out of range.
const FAR: [u8; 4] = 2_000_000_000_u32.to_le_bytes();

#[derive(Debug, Deserialize)]
struct Reduced {
    bytes: u64,
    replays: u32,
    kept: Vec<Kept>,
    kept_pointers: u64,
    kept_bytes: u64,
    dropped: Vec<u64>,
    warnings: Vec<String>,
}

#[derive(Debug, Deserialize)]
struct Kept {
    argument: Option<usize>,
    argument_offset: Option<u64>,
    bytes: u64,
}

impl Reduced {
    /// What is left: the argument, the offset from its pointer, and the size of each run.
    fn runs(&self) -> Vec<(usize, u64, u64)> {
        let run = |it: &Kept| (it.argument.unwrap(), it.argument_offset.unwrap(), it.bytes);
        self.kept.iter().map(run).collect()
    }
}

/// Reduces into `small.krec`, and deletes the recording.
#[track_caller]
fn reduce<'a>(lab: &'a Lab, recording: &Recording, flags: &str) -> (Reduced, Recording<'a>) {
    let run = recording.krec(&format!("reduce --json -o small.krec {flags}"));
    let reduced = run.exits(0).is_quiet().json();
    fs::remove_dir_all(recording.path()).unwrap();
    (reduced, Recording::new(lab, "small.krec", run))
}

/// A copy of the bundle's capture in which every index that is far out of range is 100.
fn corrected<'a>(lab: &'a Lab, bundle: &Recording) -> Recording<'a> {
    let _ = fs::remove_dir_all(lab.path("corrected"));
    let capture = Capture::open(&bundle.path()).unwrap();
    let (store, mut descriptor) = (capture.store().unwrap(), capture.descriptor);
    let mut writer = RecordingWriter::create(&lab.path("corrected")).unwrap();
    descriptor.pack = writer.pack().into();
    for blob in descriptor.blobs() {
        writer.store().put_blob(&store.read_blob(blob).unwrap()).unwrap();
    }
    let mut corrections = 0;
    for buffer in &mut descriptor.buffers {
        let mut bytes = store.read_blob(buffer.before()).unwrap();
        for word in bytes.as_chunks_mut().0.iter_mut().filter(|word| **word == FAR) {
            (*word, corrections) = (100_u32.to_le_bytes(), corrections + 1);
        }
        buffer.prologue = writer.store().put_blob(&bytes).unwrap().root;
    }
    assert_eq!(corrections, 1, "the bad index must be what is left");
    writer.publish(&descriptor).unwrap();
    Recording::new(lab, "corrected", bundle.run.clone())
}

#[track_caller]
fn faults_until_corrected(lab: &Lab, bundle: &Recording) {
    assert_eq!(bundle.replay("", 4).only().reproduced, Some(true));
    assert_eq!(corrected(lab, bundle).replay("", 0).only().reproduced, Some(false));
}

#[apply(on_cuda)]
fn a_pool_is_reduced_to_what_the_kernel_uses(lab: &Lab) {
    let mib = if cfg!(debug_assertions) { 8 } else { 1024 };
    let recording = lab.record_unchecked(&format!("needs pool {mib}"), "");
    let (reduced, bundle) = reduce(lab, &recording, "");
    assert!(reduced.bytes < MIB / 4 && reduced.replays < 200, "{reduced:?}");
    assert!((64 << 10..=80 << 10).contains(&reduced.kept_bytes), "{reduced:?}");
    assert_eq!((reduced.kept.len(), reduced.dropped.len()), (2, 1), "{reduced:?}");
    assert_eq!(reduced.bytes, fs::metadata(bundle.path()).unwrap().len());
    bundle.verifies("--grid 1");
    let [listed] = &bundle.list("")[..] else { panic!("a bundle of one capture") };
    assert_eq!(listed.memory_bytes, mib * MIB);
    assert!(listed.warnings.iter().any(|it| it.contains("argument 1") && it.contains("dropped")));
    let start = bundle.krec("extract --arg 0 --shape 8 -o -");
    assert_eq!(start.exits(0).stdout, "\0".repeat(8), "the pool began with a secret");
    start.says(&["krec reduce kept", "dropped 1 buffer"]);
    bundle.krec("extract --arg 1 -o unused").exits(2).says(&["dropped it"]);
}

#[apply(on_every_vendor)]
fn a_write_of_zeros_stays_a_write_without_the_data_that_it_cleared(lab: &Lab) {
    let (reduced, bundle) = reduce(lab, &lab.record("needs clear", "KREC_MEMORY=all"), "");
    assert_eq!(reduced.runs(), [(1, 56, 4)]);
    bundle.gives_line("", 0, 0);
    bundle.krec("diff").exits(1);
}

#[apply(on_every_vendor)]
fn a_reduced_fault_is_its_bad_index_and_runs_cleanly_once_that_is_corrected(lab: &Lab) {
    let recording = lab.record_unchecked("watch fault 2", "KREC_ON=fault");
    let buffers = recording.only().buffers.iter().map(|it| it.range()).collect::<Vec<_>>();
    let (reduced, bundle) = reduce(lab, &recording, "");
    assert_eq!(reduced.runs(), [(2, 77 * 4, 4)]);
    let left = Capture::open(&bundle.path()).unwrap().descriptor.buffers;
    assert_eq!(left.iter().map(|it| it.range()).collect::<Vec<_>>(), buffers);
    faults_until_corrected(lab, &bundle);
}

#[apply(on_cuda)]
fn a_fault_is_not_made_of_zeroed_indices_or_pointers(lab: &Lab) {
    let (reduced, bundle) = reduce(lab, &lab.record_any("needs base 1", ""), "");
    assert_eq!((reduced.runs(), reduced.kept_pointers), (vec![(1, 41 * 4, 4)], 2));
    assert!(reduced.warnings.iter().any(|it| it.contains("became ones")), "{reduced:?}");
    faults_until_corrected(lab, &bundle);
    // No zero of a tensor shows through.
    let values = bundle.krec("extract --buffer 2 -o -");
    assert_eq!(values.exits(0).stdout, "\x01\0\0\0".repeat(2000));

    let (reduced, bundle) = reduce(lab, &lab.record_any("needs base 100", ""), "");
    assert!(reduced.warnings.iter().any(|it| it.contains("8 bytes of each")), "{reduced:?}");
    assert!((36..=52).contains(&reduced.kept_bytes), "its samples count too: {reduced:?}");
    faults_until_corrected(lab, &bundle);
}

#[apply(on_cuda)]
fn a_fault_is_not_made_of_one_tensor_without_another(lab: &Lab) {
    let (reduced, bundle) = reduce(lab, &lab.record_any("needs bases", ""), "");
    assert!(reduced.warnings.iter().any(|it| it.contains("more was kept")), "{reduced:?}");
    faults_until_corrected(lab, &bundle);
}

#[apply(on_cuda)]
fn a_nan_is_not_made_of_zeros(lab: &Lab) {
    let (reduced, _) = reduce(lab, &lab.record("needs divide", "KREC_ON=nan:f32"), "");
    assert_eq!(reduced.runs(), [(2, 5 * 4, 4)]);
}

#[apply(on_cuda)]
fn a_fault_is_not_made_of_data_that_is_only_partly_zeroed(lab: &Lab) {
    let (reduced, bundle) = reduce(lab, &lab.record_any("needs rows", ""), "");
    assert!(reduced.runs().iter().all(|&(argument, ..)| argument != 2), "{reduced:?}");
    faults_until_corrected(lab, &bundle);
}

#[apply(on_cuda)]
fn a_fault_that_needs_no_data_keeps_none_and_says_so(lab: &Lab) {
    let (reduced, bundle) = reduce(lab, &lab.record_any("trouble fault", ""), "");
    assert!(reduced.kept.is_empty() && reduced.warnings.iter().any(|it| it.contains("any data")));
    assert_eq!(bundle.replay("", 4).only().reproduced, Some(true));
}

#[apply(on_every_vendor)]
fn a_reduced_nan_is_the_one_input_that_makes_it(lab: &Lab) {
    let recording = lab.record("watch nan 2", "KREC_ON=nan:f32");
    let recorded = recording.only().non_finite;
    let (reduced, bundle) = reduce(lab, &recording, "--note hello --anonymous");
    assert_eq!(reduced.runs(), [(1, 77 * 4, 4)]);
    assert_eq!(bundle.verifies("").only().reproduced, Some(true));
    let left = Capture::open(&bundle.path()).unwrap().descriptor;
    assert_eq!((left.non_finite, left.note.as_deref()), (recorded, Some("hello")));
    assert!(left.call_stack.is_empty() && left.process.host == "anonymous");
}

#[apply(on_cuda)]
fn pointers_and_globals_that_the_kernel_follows_survive(lab: &Lab) {
    for (program, flags) in
        [("pointers list", "--replays 20"), ("globals values", ""), ("globals function-table", "")]
    {
        let recording = lab.record(program, "KREC_MAX=1");
        reduce(lab, &recording, flags).1.verifies("--relocate");
    }
}

#[apply(on_cuda)]
fn a_capture_with_nothing_to_keep_is_refused_and_leaves_no_file(lab: &Lab) {
    let refused = |recording: Recording, flags: &str, status, words: &[&str]| {
        recording.krec(&format!("reduce -o small.krec {flags}")).refuses(status, words);
    };
    refused(lab.record("needs clear", "KREC_MEMORY=none"), "", 2, &["KREC_MEMORY=none"]);
    refused(lab.record("needs clear", "KREC_OUTPUT=0"), "", 2, &["KREC_OUTPUT=1"]);
    refused(lab.record("shapes changes-nothing", ""), "", 2, &["changed no byte", "KREC_SKIP"]);
    let faulted = lab.record_any("needs rows", "");
    let (_, bundle) = reduce(lab, &faulted, "");
    let corrected = corrected(lab, &bundle);
    fs::remove_file(bundle.path()).unwrap();
    refused(corrected, "", 1, &["nothing to keep", "does not fault"]);
    let recording = lab.record("needs clear", "");
    lab.remove_driver();
    refused(recording, "", 3, &["libcuda"]);
    let is_left = |name: &str| name.starts_with("small") || name.ends_with(".partial");
    let names = fs::read_dir(lab.path("")).unwrap().map(|it| it.unwrap().file_name());
    assert_eq!(names.filter(|name| is_left(&name.to_string_lossy())).count(), 0);
}

#[apply(on_cuda)]
fn a_hang_is_reduced_too_with_progress_on_a_terminal(lab: &Lab) {
    let recording = lab.record("trouble endless", "KREC_TIMEOUT=0.3");
    let (mut screen, mut terminal) = (-1, -1);
    // SAFETY: both descriptors are new, and are owned from here on.
    let [mut screen, terminal] = unsafe {
        assert_eq!(libc::openpty(&mut screen, &mut terminal, null_mut(), null(), null()), 0);
        [screen, terminal].map(|descriptor| File::from_raw_fd(descriptor))
    };
    let mut reduce =
        lab.krec_command(&format!("reduce --timeout 0.3 -o small.krec {}", recording.name));
    let printed = reduce.env("TERM", "xterm").stderr(terminal).output().unwrap();
    assert!(String::from_utf8_lossy(&printed.stdout).contains("the same hang"), "{printed:?}");
    let mut shown = [0; 1024];
    let length = screen.read(&mut shown).unwrap();
    let shown = String::from_utf8_lossy(&shown[..length]);
    assert!(shown.contains("reducing") && shown.contains("1 of at most"), "{shown:?}");
}
