//! `KREC_ON`: keeping only the launch that misbehaves.

use std::fs;

use krec_capture::element::ElementType;
use krec_capture::{Descriptor, NonFinite, Size, Unwanted};

use crate::prelude::*;

/// Asserts that the launch with this index is the only capture, and that its fault comes again.
#[track_caller]
fn holds_fault(recording: &Recording, launch_index: u64) {
    let descriptor = recording.holds_launches(&[launch_index]).only();
    assert_eq!((descriptor.status, descriptor.symptom), (Status::Faulted, Some(Symptom::Fault)));
    assert!(!is_unjudged(&descriptor) && !is_uncertain(&descriptor), "{:?}", descriptor.warnings);
    assert_eq!(recording.replay("", 4).only().reproduced, Some(true));
}

fn is_unjudged(descriptor: &Descriptor) -> bool {
    descriptor.warnings.iter().any(|warning| warning.contains("not seen to misbehave"))
}

fn is_uncertain(descriptor: &Descriptor) -> bool {
    descriptor.warnings.iter().any(|warning| warning.contains("blame is uncertain"))
}

#[track_caller]
fn holds_nothing(recording: &Recording) {
    let entries: Vec<_> = fs::read_dir(recording.path()).into_iter().flatten().collect();
    assert!(entries.is_empty(), "expected nothing, found {entries:?}: {}", recording.run);
}

/// Runs the command that a watch without memory has printed.
fn follow_advice<'a>(lab: &'a Lab, first: &Recording) -> Recording<'a> {
    let line = first.run.says_once(&["KREC_ON=fault"]).lines_with(&["KREC_ON=fault"])[0];
    let run = Run::of(lab.command("bash").args(["-c", line.trim_start_matches("krec:")]));
    Recording::new(lab, &format!("{}/with-memory", first.name), run)
}

#[apply(on_every_vendor)]
fn the_500th_launch_writes_out_of_bounds_and_is_the_only_capture(lab: &Lab) {
    let recording = lab.record_any("watch fault", "KREC_ON=fault KREC_COUNT=2");
    holds_fault(&recording, 499);
    let path = recording.captures()[0].path.display().to_string();
    recording.run.says(&["scatter_by (launch 499) faulted", "500 launches watched"]);
    recording.run.says(&["krec show", &path]).says(&["krec reduce", &path, "-o bug.krec"]);
}

#[apply(on_every_vendor)]
fn the_500th_launch_makes_a_nan_among_stale_ones_and_is_the_only_capture(lab: &Lab) {
    let recording = lab.record("watch nan", "KREC_ON=nan:f32");
    let descriptor = recording.holds_launches(&[499]).only();
    assert_eq!((descriptor.status, descriptor.symptom), (Status::Complete, Some(Symptom::Nan)));
    let (buffer, out) = first_pointer(&descriptor);
    let (value, dtype, offset) = (Unwanted::Nan, ElementType::F32, Size(out as u64 + 4 * 77));
    assert_eq!(descriptor.non_finite, Some(NonFinite { value, dtype, count: 1, buffer, offset }));
    assert_eq!(recording.verifies("").only().reproduced, Some(true));
    recording.run.says(&["watched 500 launches, and 1 misbehaved"]);
}

#[apply(on_every_vendor)]
fn the_fault_at_node_40_of_a_graph_in_a_spawned_worker_is_found(lab: &Lab) {
    let recording = lab.record_any("watch spawn graph", "KREC_ON=fault");
    if lab.vendor() == Vendor::Hip5 {
        // Its runtime runs them while the stream is being captured, when krec may not wait.
        recording.holds_launches(&[]).run.says(&["warning: skipped scatter_by", "graph"]);
    } else {
        holds_fault(&recording, 39);
    }
}

#[apply(on_every_vendor)]
fn a_pass_without_memory_names_the_launch_and_the_command_that_captures_it(lab: &Lab) {
    let settings = "KREC_ON=fault KREC_MEMORY=none";
    let program =
        if lab.vendor() == Vendor::Hip5 { "watch spawn fault 40" } else { "watch spawn graph" };
    let first = lab.record_any(program, settings);
    let descriptor = first.holds_launches(&[39]).only();
    assert_eq!((descriptor.status, descriptor.symptom), (Status::NoMemory, Some(Symptom::Fault)));
    let indices = format!("buffer {} (512 bytes) at offset 0", pointee(&descriptor, 2).id);
    first.run.says(&["scatter_by (launch 39) faulted"]).says(&["argument 2", &indices]);
    first.run.says(&["argument 3: 128"]).says(&["KREC_LAUNCH=39", program]);
    assert_eq!(first.list("")[0].status, "no-memory");
    first.krec("replay").refuses(2, &["KREC_MEMORY=none"]);

    let second = follow_advice(lab, &first);
    second.run.says(&["1 launch watched"]);
    holds_fault(&second, 39);
}

#[apply(on_cuda)]
fn the_printed_command_repeats_that_of_krec_record_with_its_rank_and_settings(lab: &Lab) {
    lab.set("RANK=3 WORLD_SIZE=4");
    let name = "it's a $dir";
    let mut command = lab.krec_command("record --on fault --memory none --arena on -o");
    command.args([name, "--", "sh", "-c", r#"cd / && "$@"; exit"#, "\x1b[2J"]);
    let run = Run::of(command.args(lab.program("watch spawn fault 3")));
    run.says(&["KREC_RANK=3", "KREC_ARENA=on", "krec record -- sh -c"]);
    assert!(!run.stderr.contains('\x1b'), "{run}");
    let descriptor = follow_advice(lab, &Recording::new(lab, name, run)).only();
    assert_eq!((descriptor.status, descriptor.launch_index), (Status::Faulted, 2));
    assert_eq!(pointee(&descriptor, 0).kind, BufferKind::Arena);
}

#[apply(on_cuda)]
fn a_pass_without_memory_copies_and_writes_nothing_for_launches_that_behave(lab: &Lab) {
    lab.keep_statistics();
    let recording = lab.record("watch steps 200", "KREC_ON=fault KREC_MEMORY=none");
    assert!(!recording.path().exists());
    assert_eq!(lab.statistic("bytes_to_host"), 8);
    recording.run.says(&["watched 200 launches, and none misbehaved"]);
}

#[apply(on_level_zero)]
fn a_driver_that_aborts_the_process_leaves_the_capture(lab: &Lab) {
    lab.simulate("SIM_FAULT=abort");
    let first = lab.record_any("watch fault 3", "KREC_ON=fault KREC_MEMORY=none");
    assert_eq!((first.run.status.code(), first.only().symptom), (None, Some(Symptom::Fault)));
    holds_fault(&follow_advice(lab, &first), 2);
}

#[apply(on_every_vendor)]
fn a_launch_that_hangs_is_kept_with_memory_or_without(lab: &Lab) {
    let settings = "KREC_ON=fault KREC_TIMEOUT=2 KREC_MEMORY=none";
    let first = lab.record_unchecked("watch hang 3", settings);
    let listed = first.holds_launches(&[2]).only();
    assert_eq!((listed.status, listed.symptom), (Status::NoMemory, Some(Symptom::Hang)));
    first.run.exits(0).says(&["await (launch 2) hung"]);

    let second = follow_advice(lab, &first);
    let captured = second.holds_launches(&[2]).only();
    assert_eq!((captured.status, captured.symptom), (Status::NoEpilogue, Some(Symptom::Hang)));
    assert_eq!(second.replay("--timeout 0.5", 4).only().reproduced, Some(true));
}

#[apply(on_every_vendor)]
fn a_watch_for_nans_keeps_a_fault_too(lab: &Lab) {
    holds_fault(&lab.record_any("watch fault-among-others", "KREC_ON=nan:f16"), 3);
}

#[apply(on_every_vendor)]
fn the_fault_of_a_launch_that_is_not_watched_is_blamed_on_no_other(lab: &Lab) {
    for memory in ["reachable", "none"] {
        let settings = format!("KREC_ON=fault KREC_KERNEL=step KREC_MEMORY={memory}");
        let recording = lab.record_any("watch fault-among-others", &settings);
        recording.holds_launches(&[]);
        if lab.vendor().survives_faults() {
            recording.run.says(&["watched 3 launches, and none misbehaved"]);
            recording.run.says(&["skipped", "an earlier kernel faulted"]);
        }
    }
}

#[apply(on_cuda)]
fn each_type_and_value_is_found_in_its_own_launch(lab: &Lab) {
    // Narrow types come first, since a part of a wide NaN or infinity may read as one of theirs.
    let program = "watch bits ffffffffffffffff 7c007c00 7e00 7f80 7fc0 ff800000 7fc00000 \
                   fff0000000000000 7ff8000000000000";
    for (on, launch_index, count, byte) in [
        ("inf:f16", 1, 2, 0),
        ("nan:f16", 2, 1, 0),
        ("inf:bf16", 3, 1, 0),
        ("nan:bf16", 4, 1, 0),
        ("inf:f32", 5, 1, 0),
        ("nan:f32", 6, 1, 0),
        ("inf:f64", 7, 1, 0),
        ("nan:f64", 8, 1, 0),
        ("inf:bf16 KREC_SKIP=4", 5, 1, 2),
    ] {
        let recording = lab.record(program, &format!("KREC_ON={on}"));
        let descriptor = recording.holds_launches(&[launch_index]).only();
        let found = descriptor.non_finite.unwrap();
        let offset = Size(MIB / 16 + 8 * launch_index + byte);
        assert_eq!((found.count, found.offset), (count, offset), "{on}");
        assert_eq!(descriptor.symptom, Some(Symptom::Nan));
    }
}

#[apply(on_every_vendor)]
fn a_run_in_which_nothing_misbehaves_leaves_nothing(lab: &Lab) {
    // Its infinities were there before.
    let [preloaded, by_command] = lab.record_both_ways("watch nan 3", "KREC_ON=inf:f32");
    for recording in [&preloaded, &by_command] {
        recording.run.says(&["watched 6 launches, and none misbehaved"]);
        holds_nothing(recording);
    }
    by_command.run.says(&["nothing was captured: no watched launch misbehaved"]);
}

#[apply(on_cuda)]
fn krec_record_clears_up_after_a_process_that_skips_its_exit_handlers(lab: &Lab) {
    let [preloaded, by_command] = lab.record_both_ways("watch vanish", "KREC_ON=fault");
    assert!(preloaded.holds_launches(&[]).disk_bytes() > 0);
    holds_nothing(&by_command);
}

#[apply(on_cuda)]
fn an_exit_during_a_launch_leaves_no_capture_and_a_kill_leaves_its_prologue(lab: &Lab) {
    let exited = lab.record_unchecked("watch interrupted", "KREC_ON=fault");
    exited.run.exits(0).says(&["none misbehaved"]);
    holds_nothing(&exited);

    let killed = lab.record_any("watch interrupted kill", "KREC_ON=fault").only();
    assert_eq!((killed.status, killed.symptom), (Status::NoEpilogue, None));
    assert!(is_unjudged(&killed));
}

#[apply(on_every_vendor)]
fn a_long_run_stays_within_a_small_disk_limit_and_ends_with_little_but_its_capture(lab: &Lab) {
    // Its launches have 2.4 MB of different states.
    let recording = lab.record_any("watch steps 300 1 fault", "KREC_ON=fault KREC_DISK_LIMIT=256K");
    holds_fault(&recording, 300);
    recording.run.says(&["301 launches watched"]);
    let alone = lab.record_any("watch steps 300 1 fault", "KREC_KERNEL=scatter_by");
    assert!(recording.disk_bytes() < alone.disk_bytes() * 5 / 4);
}

#[apply(on_cuda)]
fn memory_that_does_not_change_is_written_once_and_the_pack_does_not_grow(lab: &Lab) {
    // No file may reach 8 MiB, of which 1500 states of 8000 bytes would fill 11.
    let mut command = lab.command("bash");
    command.args(["-c", r#"ulimit -f 8192 && exec "$@""#, "bash"]);
    command.args(lab.program("watch steps 1500 256")).env("LD_PRELOAD", lab.shim());
    let run = Run::of(command.env("KREC_ON", "fault"));
    run.exits(0).says(&["watched 1500 launches"]);
    assert!(run.note("written") < 1500 * 32 * 1024, "{run}");
}

#[apply(on_cuda)]
fn a_launch_that_is_too_large_for_the_disk_limit_is_reported_and_the_watch_goes_on(lab: &Lab) {
    let recording = lab.record_any("watch steps 30 4096 fault", "KREC_ON=fault KREC_DISK_LIMIT=1M");
    recording.run.says_once(&["warning: skipped step", "KREC_DISK_LIMIT"]);
    recording.run.says(&["skipped 26 launches of step", "earlier launches could not be saved"]);
    recording.run.says(&["watched 31 launches"]);
    holds_fault(&recording, 30);
}

#[apply(on_every_vendor)]
fn a_launch_of_which_nothing_can_be_saved_is_still_named(lab: &Lab) {
    // The first is one that krec tries to save, and the other comes while it has stopped trying.
    for launches in [2, 50] {
        let program = format!("watch fault {launches}");
        let recording = lab.record_any(&program, "KREC_ON=fault KREC_DISK_LIMIT=2K");
        let (run, index) = (&recording.holds_launches(&[]).run, launches - 1);
        run.says(&[&format!("(launch {index}) faulted ({launches} launches watched)")]);
        run.says(&["could not be written", "KREC_DISK_LIMIT"]);
        run.says(&[&format!("KREC_LAUNCH={index}"), &program]);
    }
    let mut record = lab.krec_command("record --on fault --disk-limit 2K --");
    Run::of(record.args(lab.program("watch fault 2")))
        .says(&["nothing was captured", "1) faulted"]);
}

#[apply(on_cuda)]
fn a_launch_whose_memory_cannot_be_saved_is_listed_without_it(lab: &Lab) {
    let recording = lab
        .record_unchecked("watch hang 2 4096", "KREC_ON=fault KREC_DISK_LIMIT=1M KREC_TIMEOUT=2");
    let descriptor = recording.holds_launches(&[1]).only();
    assert_eq!((descriptor.status, descriptor.symptom), (Status::NoMemory, Some(Symptom::Hang)));
    assert!(descriptor.warnings.iter().any(|warning| warning.contains("KREC_DISK_LIMIT")));
    recording.run.says(&["await (launch 1) hung"]).says(&["KREC_LAUNCH=1"]);
}

#[apply(on_cuda)]
fn a_process_that_is_killed_as_the_launch_is_named_leaves_its_symptom(lab: &Lab) {
    for (program, on, symptom) in [
        ("watch nan 3", "nan:f32", Symptom::Nan),
        ("watch fault 3", "fault", Symptom::Fault),
        ("watch hang 3", "fault KREC_TIMEOUT=2", Symptom::Hang),
    ] {
        let recording = lab.record_unchecked(program, &format!("KREC_ON={on} KILL_AT=watched"));
        let descriptor = recording.holds_launches(&[2]).only();
        assert_eq!((recording.run.status.code(), descriptor.symptom), (None, Some(symptom)));
        assert_eq!(descriptor.non_finite.is_some(), symptom == Symptom::Nan);
        assert!(!is_unjudged(&descriptor), "{:?}", descriptor.warnings);
    }
}

#[apply(on_cuda)]
fn the_pack_is_final_by_the_time_that_the_advice_is_given(lab: &Lab) {
    let [killed, whole] = ["KREC_ON=fault KILL_AT=bug.krec", "KREC_ON=fault"]
        .map(|settings| lab.record_unchecked("watch steps 50 1 fault", settings));
    assert_eq!(killed.run.status.code(), None);
    assert!(killed.disk_bytes() < whole.disk_bytes() * 5 / 4);
    holds_fault(&killed, 50);
}

#[apply(on_cuda)]
fn a_hang_or_a_fault_inside_a_blocking_launch_call_is_kept(lab: &Lab) {
    for (memory, status) in [("reachable", Status::NoEpilogue), ("none", Status::NoMemory)] {
        let settings = format!(
            "CUDA_LAUNCH_BLOCKING=1 KREC_ON=fault KREC_MEMORY={memory} KREC_TIMEOUT=1 KILL_AT=show"
        );
        let recording = lab.record_unchecked("watch hang 3", &settings);
        let descriptor = recording.holds_launches(&[2]).only();
        assert_eq!((descriptor.status, descriptor.symptom), (status, Some(Symptom::Hang)));
        recording.run.says(&["await (launch 2) hung"]);
        // A launch that returned would have been judged by its own thread, with its call stack.
        assert_eq!(descriptor.call_stack.is_empty(), status == Status::NoMemory);
    }
    holds_fault(&lab.record_any("watch fault 3", "CUDA_LAUNCH_BLOCKING=1 KREC_ON=fault"), 2);
}

#[apply(on_level_zero)]
fn an_abort_is_blamed_with_a_doubt_while_another_context_may_be_busy(lab: &Lab) {
    lab.simulate("SIM_DEVICES=2 SIM_FAULT=abort");
    let recording = lab
        .record_unchecked("watch fault-next-door", "KREC_ON=fault KREC_DEVICE=0 KREC_TIMEOUT=10");
    recording.run.says(&["await (launch 2) may have faulted"]).says(&["blame is uncertain"]);
    assert!(is_uncertain(&recording.only()));
}

#[apply(on_level_zero)]
fn the_launches_of_a_regular_list_are_watched_each_time_that_it_runs(lab: &Lab) {
    for settings in ["KREC_ON=nan:f32", "KREC_ON=fault KREC_MEMORY=none"] {
        let recording = lab.record("lists twice", settings);
        recording.run.says(&["watched 4 launches, and none misbehaved"]);
        assert!(recording.run.lines_with(&["skipped"]).is_empty(), "{}", recording.run);
        holds_nothing(&recording);
    }
}

#[apply(on_cuda)]
fn krec_max_keeps_several_and_filters_narrow_the_watch(lab: &Lab) {
    let program = "watch bits 7fc00001 1 7fc00002 2 3 7fc00003 7fc00004";
    let several = lab.record(program, "KREC_ON=nan:f32 KREC_MAX=3");
    several.holds_launches(&[0, 2, 5]).verifies("");
    lab.record(program, "KREC_ON=nan:f32 KREC_LAUNCH=3-6").holds_launches(&[5]);
    lab.record(program, "KREC_ON=nan:f32 KREC_START=profiler").holds_launches(&[]);
}

#[apply(on_cuda)]
fn every_rank_is_watched_unless_some_are_named(lab: &Lab) {
    lab.set("RANK=3 WORLD_SIZE=4");
    assert_eq!(lab.record_any("watch fault 2", "KREC_ON=fault").only().process.rank, 3);
    lab.record_any("watch fault 2", "KREC_ON=fault KREC_RANK=0").holds_launches(&[]);
}

#[apply(on_cuda)]
fn settings_that_contradict_a_watch_are_refused(lab: &Lab) {
    for (flags, culprit) in [
        ("--on fault --last 2", "KREC_LAST"),
        ("--on nan:f32 --memory none", "KREC_MEMORY=none"),
        ("--on inf:f16 --output 0", "KREC_OUTPUT=0"),
        ("--on nan", "nan:TYPE"),
    ] {
        lab.krec(&format!("record {flags} -- true")).refuses(2, &["KREC_ON", culprit]);
    }
    let preloaded = lab.record("watch nan 1", "KREC_ON=nan:f32 KREC_MEMORY=none");
    preloaded.holds_launches(&[]).run.says(&["KREC_MEMORY=none", "nothing is recorded"]);
    holds_fault(&lab.record_any("watch fault 2", "KREC_ON=fault KREC_OUTPUT=0"), 1);
}
