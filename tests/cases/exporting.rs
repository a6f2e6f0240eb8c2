//! `krec export`, and the reproducers that it writes.

mod declarations;
mod refusals;
mod vendors;
mod verdicts;

use std::fs;
use std::path::PathBuf;

use crate::prelude::*;

/// An exported folder.
struct Repro<'a> {
    lab: &'a Lab,
    folder: PathBuf,
}

impl<'a> Repro<'a> {
    /// Exports the capture that `flags` select, where no simulated driver can be found.
    #[track_caller]
    fn export(lab: &'a Lab, recording: &Recording, flags: &str) -> Self {
        let names = (0..).map(|number| lab.path(format!("repro {number}")));
        let folder = names.into_iter().find(|name| !name.exists()).unwrap();
        let mut export = lab.krec_command(&format!("export {} {flags} -o", recording.name));
        Run::of(export.arg(&folder).env_clear()).exits(0);
        Self { lab, folder }
    }

    /// Exports it and builds it, without the optimisation that takes most of the time.
    #[track_caller]
    fn of(lab: &'a Lab, recording: &Recording, flags: &str) -> Self {
        Self::export(lab, recording, flags).make(&["CFLAGS=-Wall -Wextra"])
    }

    #[track_caller]
    fn make(self, settings: &[&str]) -> Self {
        self.lab.needs_program("make");
        self.lab.needs_program("cc");
        let mut make = self.lab.command("make");
        Run::of(make.arg("-C").arg(&self.folder).args(settings)).exits(0).is_quiet();
        self
    }

    /// Runs it from another directory.
    fn run(&self, flags: &str) -> Run {
        Run::of(self.lab.command(self.folder.join("repro")).args(flags.split_whitespace()))
    }

    fn read(&self, name: &str) -> Vec<u8> {
        fs::read(self.folder.join(name)).unwrap()
    }
}

#[apply(on_every_vendor)]
fn a_reproducer_of_a_linked_list_needs_only_make_and_the_driver(lab: &Lab) {
    let recording = lab.record("pointers list", "");
    let repro = Repro::export(lab, &recording, "");
    fs::remove_dir_all(recording.path()).unwrap();
    let repro = repro.make(&[]);
    repro.run("").exits(0).shows(&["verified"]);
    repro.run("--relocate --in-process").exits(0).shows(&["pointers changed"]);
    repro.run("--block 1024,1024").exits(3).says(&["refuses the launch"]);
    repro.run("--device 99").exits(3).says(&["device 99"]);
    lab.remove_driver();
    repro.run("").refuses(3, &[lab.vendor().library()]);
}

#[apply(on_every_vendor)]
fn globals_and_the_pointers_in_them_are_restored(lab: &Lab) {
    for program in ["globals pointers", "globals function-table"] {
        let repro = Repro::of(lab, &lab.record(program, ""), "");
        repro.run("--relocate").exits(0);
    }
}

#[apply(on_every_vendor)]
fn a_fault_is_reproduced(lab: &Lab) {
    let repro = Repro::of(lab, &lab.record_any("trouble fault", ""), "");
    repro.run("").exits(4).says(&["faulted"]).shows(&["symptom fault: reproduced"]);
    let mended = repro.run("--block 1");
    mended.exits(2).says(&["nothing to verify"]).shows(&["symptom fault: not reproduced"]);
}

#[apply(on_every_vendor)]
fn a_hang_is_reproduced(lab: &Lab) {
    let repro = Repro::of(lab, &lab.record("trouble endless", "KREC_TIMEOUT=0.5"), "");
    repro.run("--timeout 0.3").exits(4).says(&["0.3 s"]).shows(&["symptom hang: reproduced"]);
}

#[apply(on_cuda)]
fn zeros_and_unchanged_memory_take_no_room(lab: &Lab) {
    let repro = Repro::of(lab, &lab.record("contents zeros", ""), "");
    for name in ["before.bin", "after.bin"] {
        assert!((BYTES..BYTES + 1024).contains(&(repro.read(name).len() as u64)), "{name}");
    }
    repro.run("").exits(0);
}

#[apply(on_cuda)]
fn two_buffers_with_the_same_contents_are_stored_once(lab: &Lab) {
    let recording = lab.record("contents same-noise", "KREC_LAUNCH=4 KREC_MEMORY=all");
    assert_eq!(recording.only().memory_bytes().0, 4 * MIB);
    let repro = Repro::of(lab, &recording, "");
    assert!((repro.read("before.bin").len() as u64) < 5 * MIB / 2);
    repro.run("").exits(0);
}

#[apply(on_cuda)]
fn a_damaged_or_missing_file_or_a_bad_flag_is_named(lab: &Lab) {
    let repro = Repro::of(lab, &lab.record("shapes in-place", ""), "");
    for name in ["image.bin", "before.bin", "after.bin"] {
        let (path, good) = (repro.folder.join(name), repro.read(name));
        let mut flipped = good.clone();
        flipped[good.len() / 2] ^= 1;
        for bad in [&flipped, &good[1..], &[&good[..], &[0]].concat()] {
            fs::write(&path, bad).unwrap();
            repro.run("").refuses(2, &[name, "damaged"]);
        }
        fs::remove_file(&path).unwrap();
        repro.run("").refuses(2, &[name]);
        fs::write(&path, good).unwrap();
    }
    for flags in ["--grid 0", "--block 1,2,3,4", "--grid 2,", "--device -1", "--timeout 0", "x"] {
        repro.run(flags).exits(2).says(&[]);
    }
    repro.run("").exits(0);
}

#[apply(on_cuda)]
fn text_from_a_capture_stays_text(lab: &Lab) {
    const TEXT: &str = "\"*/ ??/ %n\\\n#error $(shell touch made) <b>`\x1b[2J\u{9b}\u{202e}\\";
    let recording = lab.record("globals values", "");
    recording.edit(|descriptor| {
        descriptor.device.name = TEXT.into();
        descriptor.warnings.push(TEXT.into());
        descriptor.note = Some(TEXT.into());
        descriptor.globals[0].name = TEXT.into();
    });
    let repro = Repro::export(lab, &recording, "").make(&["CFLAGS=-Wall -Wextra -trigraphs"]);
    let run = repro.run("");
    let shown = "\"*/ ??/ %n\\?#error $(shell touch made) <b>`?[2J";
    run.exits(3).says(&["lacks global", shown]).shows(&["warning: ", shown]);
    let readme = String::from_utf8(repro.read("README.md")).unwrap();
    let quoting: Vec<_> = readme.lines().filter(|line| line.contains("<b>")).collect();
    assert!(quoting.len() == 3 && quoting.iter().all(|it| it.starts_with("    ")), "{readme}");
    let source = String::from_utf8(repro.read("launch.c")).unwrap();
    for text in [&run.stdout, &run.stderr, &readme, &source] {
        assert!(!text.chars().any(|c| c != '\n' && krec_capture::is_obeyed(c)), "{text:?}");
    }

    // A kernel's name is checked against the image, unless only the driver can read that.
    recording.edit(|descriptor| {
        descriptor.kernel = TEXT.into();
        descriptor.image.parts[0] = descriptor.buffers[0].after();
    });
    Repro::of(lab, &recording, "").run("").exits(3).shows(&["kernel: ", shown]);
    assert!(!files_in(&lab.path("")).keys().any(|path| path.ends_with("made")));
}
