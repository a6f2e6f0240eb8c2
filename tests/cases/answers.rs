//! Right answers: `--expect` of `krec pack` and of `krec replay`.

use std::fs;

use serde_json::Value;

use crate::bundles::pack;
use crate::prelude::*;

/// Writes a NumPy file by the format's specification.
fn save(lab: &Lab, name: &str, descr: &str, shape: &str, data: impl IntoIterator<Item = u8>) {
    let order = if name.contains("fortran") { "True" } else { "False" };
    let header = format!("{{'descr': '{descr}', 'fortran_order': {order}, 'shape': ({shape}), }}");
    let mut bytes =
        [&b"\x93NUMPY\x01\x00\x76\x00"[..], format!("{header:117}\n").as_bytes()].concat();
    bytes.extend(data);
    fs::write(lab.path(name), bytes).unwrap();
}

/// `needs clear` leaves 1000 zeros in argument 0. This answer has `last` for the last of them.
fn save_integers(lab: &Lab, name: &str, last: i64) {
    save(
        lab,
        name,
        "<i8",
        "10, 100",
        [0; 999].into_iter().chain([last]).flat_map(i64::to_le_bytes),
    );
}

#[track_caller]
fn replayed(recording: &Recording, flags: &str, status: i32) -> Value {
    let [one] = recording.krec(&format!("replay --json {flags}")).exits(status).json();
    one
}

fn verdicts(replayed: &Value) -> [Option<bool>; 3] {
    ["verified", "matches_recording", "reproduced"].map(|key| replayed[key].as_bool())
}

#[apply(on_cuda)]
fn a_packed_answer_makes_a_wrong_result_that_replay_reproduces(lab: &Lab) {
    save_integers(lab, "right.npy", 9);
    let bundle = pack(lab, &lab.record("needs clear", ""), "bug.krec", "--expect 0=right.npy");
    bundle.run.shows(&["right answer for argument 0", "1000", "i64"]);
    fs::remove_file(lab.path("right.npy")).unwrap();
    assert_eq!(bundle.list("")[0].symptom.as_deref(), Some("wrong-result"));
    assert_eq!(verdicts(&replayed(&bundle, "", 0)), [None, None, Some(true)]);
    let verified = replayed(&bundle, "--verify", 1);
    assert_eq!(verdicts(&verified), [Some(false), Some(true), Some(true)]);
    let mismatch = &verified["mismatches"][0];
    assert!(mismatch["offset"] == 7992 && mismatch["element"]["index"] == 999, "{verified}");
    assert_eq!(
        verdicts(&replayed(&bundle, "--verify --atol 9", 0)),
        [Some(true), Some(true), Some(false)]
    );
    let said = bundle.krec("replay --verify");
    said.exits(1).shows(&["wrong result was reproduced"]).shows(&["right:", "9"]);
    bundle.krec("reduce -o small.krec").exits(0).shows(&["right answer is that of the whole data"]);
    lab.krec("replay --verify small.krec").exits(1).shows(&["wrong result was reproduced"]);
}

#[apply(on_cuda)]
fn an_output_that_is_the_answer_verifies_though_the_recording_differs(lab: &Lab) {
    let recording = lab.record("needs clear", "");
    recording.krec("extract --arg 0 --dtype i64 -o before.npy").exits(0);
    recording.krec("extract --arg 0 --dtype i64 --after -o after.npy").exits(0);
    let packed = recording.krec("pack --expect 0=after.npy -o bug.krec");
    packed.exits(0).says(&["shows no wrong result"]);
    // As if a faulty driver had recorded it, on which the kernel did nothing.
    let mut capture = recording.captures().remove(0);
    capture.descriptor.buffers.iter_mut().for_each(|buffer| buffer.epilogue = None);
    fs::write(&capture.path, serde_json::to_vec(&capture.descriptor).unwrap()).unwrap();
    let bundle = pack(lab, &recording, "bug.krec", "--expect 0=after.npy");
    assert_eq!(verdicts(&replayed(&bundle, "--verify", 0)), [Some(true), Some(false), Some(false)]);
    replayed(&bundle, "--expect 0=before.npy", 1);
}

#[apply(on_cuda)]
fn an_answer_is_rounded_to_the_devices_type_and_keeps_its_tolerance(lab: &Lab) {
    let recording = lab.record("inexact sum", "KREC_OUTPUT=0");
    let sum: f64 = (1..=1000).map(|n| 1.0 / f64::from(n)).sum();
    save(lab, "sum.npy", "<f8", "", (sum * 1.0001).to_le_bytes());
    let flags = "--expect 0=sum.npy --dtype f32";
    replayed(&recording, &format!("{flags} --rtol 1e-5"), 1);
    let bundle = pack(lab, &recording, "bug.krec", &format!("{flags} --rtol 1e-3"));
    assert_eq!(verdicts(&replayed(&bundle, "--verify", 0)), [Some(true), None, Some(false)]);
    replayed(&bundle, "--verify --rtol 1e-5", 1);
}

#[apply(on_cuda)]
fn a_file_that_cannot_be_the_answer_is_refused_with_the_reason(lab: &Lab) {
    let recording = lab.record("needs clear", "");
    save_integers(lab, "right.npy", 300);
    save(lab, "long.npy", "<i8", "1001,", [0; 8008]);
    save(lab, "short.npy", "<i8", "1000,", [0; 80]);
    save(lab, "fortran.npy", "<i8", "2, 2", [0; 32]);
    save(lab, "big.npy", ">i8", "1,", [0; 8]);
    save(lab, "complex.npy", "<c8", "1,", [0; 8]);
    save(lab, "opaque.npy", "|V2", "1,", [0; 2]);
    fs::write(lab.path("text.npy"), "1, 2, 3, 4, 5").unwrap();
    for (flags, words) in [
        ("0=long.npy", "take 8008 bytes"),
        ("0=short.npy", "ends after 10 of 1000"),
        ("0=fortran.npy", "Fortran"),
        ("0=big.npy", "big-endian"),
        ("0=complex.npy", "no type for"),
        ("0=opaque.npy", "--dtype"),
        ("0=opaque.npy --dtype f32", "are no f32"),
        ("0=text.npy", "not a NumPy"),
        ("0=absent.npy", "cannot read absent.npy"),
        ("0=right.npy --dtype 0=i8", "element 999 is 300"),
        ("0=right.npy --expect 0=right.npy", "overlaps"),
        ("2=right.npy", "points to no captured memory"),
        ("right.npy", "ARG=FILE.npy"),
    ] {
        recording.krec(&format!("pack -o bug.krec --expect {flags}")).refuses(2, &[words]);
        recording.krec(&format!("replay --expect {flags}")).refuses(2, &[words]);
    }
    assert!(!lab.path("bug.krec").exists());
}
