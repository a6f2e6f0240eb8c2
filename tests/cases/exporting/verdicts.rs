//! How a reproducer judges the output: by the recording, by tolerances, and by right answers.

use krec_capture::element::ElementType;
use krec_capture::{Expected, Size, Tolerance};

use super::Repro;
use crate::prelude::*;

#[apply(on_every_vendor)]
fn an_output_that_is_not_the_recorded_one_differs(lab: &Lab) {
    let recording = lab.record("shapes in-place", "");
    recording.edit(|descriptor| descriptor.buffers[0].epilogue = None);
    let run = Repro::of(lab, &recording, "").run("");
    run.exits(1).shows(&["byte at offset 0 is 7", "recorded: 0"]).shows(&["differs"]);
}

#[apply(on_cuda)]
fn tolerances_are_those_of_replay(lab: &Lab) {
    let recording = lab.record("inexact sum", "");
    for (flags, status) in [
        ("--ignore 1 --dtype f32 --rtol 1e-5", 0),
        ("--ignore 1 --dtype f32 --atol 1e-7", 1),
        ("--dtype f32 --rtol 1e-5", 1),
        ("--ignore 1 --dtype i16 --ulp 100", 0),
    ] {
        recording.replay(&format!("--verify --block 1 --rechecks 0 {flags}"), status);
        Repro::of(lab, &recording, flags).run("--block 1").exits(status);
    }
}

#[apply(on_every_vendor)]
fn a_nan_is_reproduced_among_stale_ones(lab: &Lab) {
    let recording = lab.record("watch nan 3", "KREC_ON=nan:f32");
    let found = recording.only().non_finite.unwrap();
    let run = Repro::of(lab, &recording, "").run("");
    run.exits(0).shows(&[&format!("offset {} became NaN", found.offset.0)]);
    run.shows(&[&format!("no longer finite: {}", found.count)]).shows(&["symptom nan: reproduced"]);
}

#[apply(on_cuda)]
fn a_nan_that_was_there_before_is_not_reproduced(lab: &Lab) {
    let recording = lab.record("watch nan 3", "KREC_ON=nan:f32");
    recording.edit(|descriptor| {
        descriptor.buffers.iter_mut().for_each(|buffer| buffer.prologue = buffer.after().root);
    });
    Repro::of(lab, &recording, "").run("").shows(&["symptom nan: not reproduced"]);
}

/// The kernel adds 7 to each element, and the answer says that it should add nothing.
#[apply(on_cuda)]
fn a_right_answer_takes_the_place_of_the_epilogue(lab: &Lab) {
    for settings in ["", "KREC_OUTPUT=0"] {
        let recording = lab.record("shapes in-place", settings);
        for (atol, status, verdict) in [(6.5, 1, "reproduced"), (7.0, 0, "not reproduced")] {
            recording.edit(|descriptor| {
                let buffer = &mut descriptor.buffers[0];
                // With this the epilogue would differ.
                buffer.epilogue = None;
                descriptor.symptom = Some(Symptom::WrongResult);
                descriptor.expected = vec![Expected {
                    buffer: buffer.id,
                    offset: Size::ZERO,
                    argument: Some(0),
                    dtype: ElementType::I64,
                    data: buffer.before(),
                    tolerance: Tolerance { atol, ..Tolerance::default() },
                }];
            });
            let run = Repro::of(lab, &recording, "").run("");
            run.exits(status).shows(&[&format!("symptom wrong-result: {verdict}")]);
        }
    }
}

/// The answer has the first 500 elements, and the epilogue is left to judge the rest.
#[apply(on_cuda)]
fn an_answer_from_a_file_or_a_bundle_covers_only_its_own_elements(lab: &Lab) {
    let mut recording = lab.record("shapes in-place", "");
    for (name, first) in [("right.npy", 7_i64), ("wrong.npy", 0)] {
        let header = "{'descr': '<i8', 'fortran_order': False, 'shape': (500,)}\n";
        let mut file =
            [b"\x93NUMPY\x01\0", &[header.len() as u8, 0][..], header.as_bytes()].concat();
        file.extend((first..first + 500).flat_map(i64::to_le_bytes));
        std::fs::write(lab.path(name), file).unwrap();
    }
    recording.krec("pack --expect 0=wrong.npy -o wrong.krec").exits(0);
    recording.edit(|descriptor| descriptor.buffers[0].epilogue = None);
    let run = Repro::of(lab, &recording, "--expect 0=right.npy").run("");
    run.exits(1).shows(&["i64 at offset 4000 is 507", "recorded"]).shows(&["differ: 500"]);

    recording.name = "wrong.krec".into();
    let run = Repro::of(lab, &recording, "").run("");
    run.exits(1).shows(&["offset 0 is 7", "expected"]).shows(&["wrong-result: reproduced"]);
    Repro::of(lab, &recording, "--atol 7").run("").exits(0);
}
