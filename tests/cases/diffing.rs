//! `krec diff`.

use std::fs;
use std::path::Path;

use krec_capture::element::ElementType;
use krec_capture::{BufferId, NonFinite, Size, Unwanted};
use serde_json::{Value, json};

use crate::prelude::*;

#[track_caller]
fn diff(lab: &Lab, flags: &str, status: i32) -> Value {
    let found: Value = lab.krec(&format!("diff --json {flags}")).exits(status).is_quiet().json();
    assert_eq!(found["same"], status == 0, "{found:#}");
    found
}

/// These fields of each object in `list`.
fn fields(list: &Value, names: &str) -> Value {
    let row = |object: &Value| names.split(' ').map(|name| object[name].clone()).collect::<Value>();
    list.as_array().expect("a list").iter().map(row).collect()
}

fn saved_folder(lab: &Lab, parent: &str) -> std::path::PathBuf {
    fs::read_dir(lab.path(parent)).unwrap().next().unwrap().unwrap().path()
}

fn edit_listing(folder: &Path, edit: impl FnOnce(&mut Value)) {
    let path = folder.join("output.json");
    let mut listing = serde_json::from_slice(&fs::read(&path).unwrap()).unwrap();
    edit(&mut listing);
    fs::write(path, listing.to_string()).unwrap();
}

#[apply(on_every_vendor)]
fn a_recording_is_compared_with_its_replays_and_they_with_each_other(lab: &Lab) {
    let recording = lab.record("inexact sum", "");
    recording.verifies("--save-output=same");
    let alone =
        recording.replay("--verify --rechecks 0 --block 1 --dtype f32 --save-output=alone", 1);
    assert_eq!(diff(lab, "recording-0 same", 0)["exact"], true);

    let found = diff(lab, "recording-0 alone --dtype f32", 1);
    let (total, verified) = (&found["differences"][0], &alone.only().deviations[0]);
    assert_eq!((&total["arguments"], &total["elements"]), (&json!([0]), &json!(1)));
    assert_eq!(total["largest"]["ulp"]["error"], verified.max_ulp);
    lab.krec("diff recording-0 alone --dtype f32")
        .exits(1)
        .shows(&["element", "recorded", "replayed"]);

    fs::remove_dir_all(recording.path()).unwrap();
    assert_eq!(diff(lab, "same alone --dtype f32", 1)["differences"], found["differences"]);
    let loose = diff(lab, "same alone --ignore 1 --dtype f32 --rtol 1e-5", 0);
    assert!(loose["exact"] == false && loose["ignored_bytes"].as_u64() > Some(0), "{loose:#}");
}

#[apply(on_every_vendor)]
fn two_runs_agree_although_their_memory_holds_other_addresses(lab: &Lab) {
    lab.record("pointers list", "");
    lab.record("pointers list", "KREC_ARENA=off");
    for flags in ["", "--before"] {
        let found = diff(lab, &format!("recording-0 recording-1 {flags}"), 0);
        assert!(found["compared_bytes"].as_u64() >= Some(8 * MIB), "{found:#}");
        assert!(!lab.vendor().has_arena() || found["moved_pointers"].as_u64() >= Some(3));
    }
}

#[apply(on_cuda)]
fn before_against_after_has_counts_errors_and_elements_without_a_driver(lab: &Lab) {
    // The pointer is odd, so element 16383 lies across two chunks.
    let before = vec![4.0; 40_000];
    let mut after = before.clone();
    (after[7], after[16_383], after[20_000]) = (4_f32.next_up(), 1.0, f32::NAN);
    (after[20_001], after[39_999]) = (f32::INFINITY, 14.0);
    let [before, after] = [before, after].map(|all| [vec![0], floats(all)].concat());
    Staged::new(lab, "it").buffer(3, &before, &after).pointer(3, 1).publish();
    lab.remove_driver();

    let found = diff(lab, "it --dtype f32 --ulp 1 --first 3", 1);
    let counts =
        fields(&found["differences"], "elements beyond_tolerance within_tolerance nan infinite");
    assert_eq!(counts, json!([[40_000, 4, 1, {"a": 0, "b": 1}, {"a": 0, "b": 1}]]));
    let tensor = &found["differences"][0];
    let first = json!([[16_383, "4.0", "1.0"], [20_000, "4.0", "NaN"], [20_001, "4.0", "inf"]]);
    assert_eq!(fields(&tensor["first"], "index a b"), first);
    let largest = json!(["absolute", "relative", "ulp"].map(|by| &tensor["largest"][by]));
    assert_eq!(
        fields(&largest, "error index"),
        json!([[10.0, 39_999], [2.5, 39_999], [1 << 24, 16_383]])
    );
    let strip = format!("{}:.....:{}:", ".".repeat(26), ".".repeat(30));
    assert_eq!(fields(&tensor["pictures"], "lines"), json!([[[strip]]]));

    let text = lab.krec("diff it --dtype f32 --ulp 1");
    text.exits(1)
        .shows(&["argument 0 (buffer 3 + 1), as f32: 5 of 40000 elements differ, 4 beyond"]);
    text.shows(&["absolute error: 1.00e1 at 39999, 4.0 against 14.0"]).shows(&[&strip]);
    text.shows(&["NaN", "0 before, 1 after"]);

    let bytes = &diff(lab, "it", 1)["differences"][0];
    assert_eq!(
        bytes["beyond_tolerance"],
        before.iter().zip(&after).filter(|(a, b)| a != b).count()
    );
    assert_eq!(bytes["first"][0], json!({"index": 28, "position": null, "a": "00", "b": "01"}));
}

#[apply(on_cuda)]
fn a_shape_gives_positions_and_a_picture_of_rows(lab: &Lab) {
    let wrong = |n: usize| n % 6 == 5 || n == 8 || n == 25;
    let after = floats((0..26).map(|n| f32::from(wrong(n))));
    Staged::new(lab, "it").buffer(1, &[0; 104], &after).pointer(1, 0).publish();

    let tensor = &diff(lab, "it --dtype f32 --shape 0=2,-1,6 --first 9", 1)["differences"][0];
    assert_eq!(tensor["pictures"][0]["lines"], json!([".....#", "..#..#", ".....#", ".....#"]));
    let positions =
        json!([[[0, 0, 5]], [[0, 1, 2]], [[0, 1, 5]], [[1, 0, 5]], [[1, 1, 5]], [null]]);
    assert_eq!(
        (fields(&tensor["first"], "position"), &tensor["outside_shape"]),
        (positions, &json!(1))
    );
    lab.krec("diff it --dtype f32 --shape 4x6")
        .shows(&["1 |..#..#|"])
        .shows(&["[1, 2]", "0.0", "1.0"]);

    for (flags, words) in [
        ("--shape 4,6", ["--shape", "--dtype"]),
        ("--dtype f32 --shape 0=9,3", ["too large", "argument 0 has 26 elements"]),
        ("--dtype f32 --shape 1=2,2", ["argument 1", "has 1 argument"]),
        ("--dtype f32 --shape -1,-1", ["--shape", "one may be -1"]),
        ("--rtol 1", ["--rtol", "--dtype"]),
    ] {
        lab.krec(&format!("diff it {flags}")).refuses(2, &words);
    }
}

#[apply(on_cuda)]
fn a_few_elements_in_a_large_pool_get_a_closer_look_in_the_type_that_was_watched(lab: &Lab) {
    let (value, dtype, offset) = (Unwanted::Nan, ElementType::F32, Size::gib(3));
    let watched = NonFinite { value, dtype, count: 1, buffer: BufferId(1), offset };
    Staged::new(lab, "it")
        .sparse(1, 4 << 30, &[], &[(offset.0, &floats([f32::NAN, 0.0, 1.0, 1.0]))])
        .pointer(1, 0)
        .with(|descriptor| descriptor.non_finite = Some(watched))
        .publish();
    let (found, first) = (diff(lab, "it", 1), 3_u64 << 28);
    let whole =
        json!([{"start": 0, "end": 1 << 30}, [format!("{}:{}", ".".repeat(48), ".".repeat(15))]]);
    let closer = json!([{"start": first, "end": first + 4}, ["#.##"]]);
    assert_eq!(
        fields(&found["differences"][0]["pictures"], "columns lines"),
        json!([whole, closer])
    );
}

#[apply(on_cuda)]
fn memory_is_paired_by_argument_and_name_wherever_it_lies(lab: &Lab) {
    let template = lab.record("inexact draw", "").only();
    let (x, y) = (floats((0..20_000).map(|n| n as f32)), floats([1.0, 2.0]));
    let state = |code: u64, pointer: u64| [code, pointer].map(u64::to_le_bytes).concat();
    // One run cut both tensors from a pool, and the other has them in two buffers.
    let (pool, ours) = ([&y[..], &x].concat(), state(0x40, Staged::address(1) + 12));
    let mut pooled = Staged::like(lab, "pooled", &template);
    pooled
        .buffer(1, &vec![0; pool.len()], &pool)
        .buffer(2, &ours, &ours)
        .named("state", &[Size(0)]);
    pooled.pointer(1, 8).pointer(1, 0).argument(&[1], &[]).publish();
    let apart = |name, x: &[u8], points_to, extra: &[u8]| {
        let (mut staged, theirs) = (Staged::like(lab, name, &template), state(0x90, points_to));
        staged.buffer(4, &theirs, &theirs).named("state", &[Size(0)]);
        staged.buffer(5, &vec![0; x.len()], x).buffer(6, &[0; 12], &[&y, extra].concat());
        staged.pointer(5, 0).pointer(6, 0).argument(&[2], &[]).publish();
    };

    apart("same", &x, Staged::address(5) + 4, &[0; 4]);
    let found = diff(lab, "pooled same", 0);
    assert_eq!((&found["moved_pointers"], &found["differing_arguments"]), (&json!(2), &json!([2])));
    let unpaired = fields(&found["unpaired"], "side buffer offset bytes written");
    assert_eq!(unpaired, json!([["b", 6, 8, 4, false]]));
    lab.krec("diff pooled same").shows(&["no partner: 4 B of argument 1 (buffer 6 + 8) in B"]);

    apart("longer", &x, Staged::address(5) + 4, &[9; 4]);
    lab.krec("diff pooled longer").exits(1).shows(&["no partner", "which its launch wrote"]);
    diff(lab, "pooled longer --ignore 1", 0);

    let mut wrong = x.clone();
    wrong[4 * 19_000..][..4].fill(0);
    apart("wrong", &wrong, Staged::address(5) + 8, &[0; 4]);
    let found = diff(lab, "pooled wrong --dtype 0=f32", 1);
    let places = fields(&found["differences"], "buffer offset other_buffer other_offset paired_by");
    assert_eq!(places, json!([[1, 8, 5, 0, "argument"], [2, 0, 4, 0, "name"]]));
    assert_eq!(
        fields(&found["differences"][0]["first"], "index a b"),
        json!([[19_000, "19000.0", "0.0"]])
    );
    assert_eq!(
        fields(&diff(lab, "pooled wrong --before", 1)["differences"], "global"),
        json!([["state"]])
    );
}

#[apply(on_cuda)]
fn what_cannot_be_compared_is_refused_with_its_cause(lab: &Lab) {
    let template = lab.record("inexact draw", "").only();
    let make = |name, change: fn(&mut krec_capture::Descriptor)| {
        Staged::like(lab, name, &template)
            .buffer(1, &[1], &[1])
            .pointer(1, 0)
            .with(change)
            .publish();
    };
    make("it", |_| {});
    make("other", |descriptor| descriptor.kernel = "\x1b[2Jother".into());
    make("faulted", |descriptor| descriptor.status = Status::Faulted);
    make("listed", |descriptor| descriptor.status = Status::NoMemory);
    Staged::like(lab, "apart", &template).buffer(1, &[1; 2], &[1; 2]).argument(&[0], &[]).publish();
    for (flags, words) in [
        ("it other", ["unrelated", "?[2Jother; --any-kernel"]),
        ("it apart", ["unrelated", "share no"]),
        ("faulted", ["no epilogue", "faulted"]),
        ("it faulted", ["no epilogue", "faulted"]),
        ("it listed --before", ["no memory", "KREC_MEMORY"]),
        ("it --before", ["required", "<B>"]),
        ("it nowhere", ["cannot read", "nowhere"]),
        ("it other --kernel draw", ["no capture in other", "--kernel"]),
    ] {
        lab.krec(&format!("diff {flags}")).refuses(2, &words);
    }
    diff(lab, "it faulted --before", 0);
    lab.krec("diff it").exits(0).shows(&["no byte differs"]);
    lab.krec("diff it other --any-kernel").exits(0).shows(&["draw against ?[2Jother"]);
}

#[apply(on_cuda)]
fn a_pointer_far_outside_its_buffer_breaks_nothing(lab: &Lab) {
    let template = lab.record("inexact draw", "").only();
    for (name, offset) in [("low", i64::MIN), ("high", i64::MAX), ("near", -6)] {
        Staged::like(lab, name, &template).buffer(1, &[0; 9], &[1; 9]).pointer(1, offset).publish();
        diff(lab, &format!("{name} --dtype u8 --shape -1,3"), 1);
        diff(lab, &format!("{name} --dtype f32"), 1);
        diff(lab, &format!("{name} {name}"), 0);
    }
    lab.krec("diff low near").refuses(2, &["unrelated"]);
    diff(lab, "low high", 0);
}

#[apply(on_cuda)]
fn a_saved_output_finds_its_capture_and_may_be_old_but_not_damaged(lab: &Lab) {
    let recording = lab.record("inexact sum", "");
    recording.replay("--block 1 --save-output=out", 0);
    let name = recording.name.clone();
    let mut second = Staged::new(lab, &name);
    second.with(|descriptor| descriptor.launch_index = 7).publish();
    let expected = diff(lab, "out recording-0 --dtype 0=f32", 1)["differences"].clone();
    lab.krec("diff out").refuses(2, &["saved output", "name a capture"]);
    lab.krec("diff out recording-0 --before").refuses(2, &["--before needs two captures"]);
    lab.krec("diff out out --launch 7").refuses(2, &["no saved output in out matches"]);

    let folder = saved_folder(lab, "out");
    edit_listing(&folder, |listing| {
        let old = ["capture", "kernel", "grid", "block", "shared_bytes", "device", "files"];
        listing.as_object_mut().unwrap().retain(|key, _| old.contains(&key.as_str()));
    });
    assert_eq!(diff(lab, "out recording-0 --dtype 0=f32", 1)["differences"], expected);
    diff(lab, &format!("out {}/output.json", folder.display()), 0);
    lab.krec("diff out out --dtype 0=f32").refuses(2, &["lists no arguments", "buffer:ID"]);

    let id = &expected[0]["buffer"];
    fs::write(folder.join(format!("buffer-{id}.bin")), "short").unwrap();
    lab.krec("diff recording-0 out").refuses(2, &[&format!("buffer-{id}.bin is damaged")]);
    edit_listing(&folder, |listing| listing["files"][0]["file"] = "../elsewhere".into());
    lab.krec("diff recording-0 out").refuses(2, &["output.json is damaged", "../elsewhere"]);

    recording.replay("--launch 0 --save-output=two", 0);
    recording.replay("--launch 0 --save-output=two", 0);
    lab.krec("diff recording-0 two").exits(2).says(&["two has 2 saved outputs"]);
}
