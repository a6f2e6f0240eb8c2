//! Long jobs: marked regions, the last launches, many processes, and being killed.

use std::os::unix::process::ExitStatusExt;
use std::process::Command;

use crate::prelude::*;

#[apply(on_every_vendor)]
fn start_at_a_file_selects_only_while_it_exists(lab: &Lab) {
    for recording in lab.record_both_ways("jobs marked", "KREC_START=file:now KREC_COUNT=all") {
        recording.holds_launches(&[1, 2, 4]);
    }
    // Launches outside the region are numbered and counted, and are not among those passed over.
    let recording = lab.record("jobs marked", "KREC_START=file:now KREC_SKIP=1");
    assert_eq!(recording.holds_launches(&[2]).only().occurrences, 5);
    recording.gives_line("", 3, 1);
}

fn selects_between(lab: &Lab, start: &str, stop: &str) {
    let program = format!("profiled region {start} {stop}");
    let recording = lab.record(&program, "KREC_START=profiler KREC_COUNT=all");
    recording.holds_launches(&[1, 2, 4]).gives_line("--launch 4", 5, 1);
}

#[apply(on_cuda)]
fn start_at_the_profiler_selects_between_its_calls(lab: &Lab) {
    selects_between(lab, "cuProfilerStart", "cuProfilerStop");
}

#[apply(on_hip)]
fn start_at_hips_profiler_selects_between_its_calls(lab: &Lab) {
    selects_between(lab, "hipProfilerStart", "hipProfilerStop");
}

#[apply(on_cuda)]
fn record_names_a_region_that_never_began(lab: &Lab) {
    let mut record = lab.krec_command("record --start profiler --");
    Run::of(record.args(lab.program("shapes in-place"))).exits(0).says(&["check KREC_START"]);
}

/// `sequence mixed` launches `number`, `add` four times, `scale`, and `add`.
#[apply(on_every_vendor)]
fn last_keeps_each_kernels_last_launches_whatever_their_shape(lab: &Lab) {
    for recording in lab.record_both_ways("sequence mixed", "KREC_LAST=3") {
        recording.holds_launches(&[0, 3, 4, 5, 6]).run.says(&["5 captures from 7 launches"]);
    }
    let limited = lab.record("sequence mixed", "KREC_LAST=1 KREC_MAX=2");
    limited.holds_launches(&[0, 6]).gives_line("--launch 6", 25, 2);
}

#[apply(on_every_arena)]
fn last_gives_back_the_space_of_earlier_launches(lab: &Lab) {
    // 48 MiB pass through it.
    let recording = lab.record("jobs long-run", "KREC_LAST=2 KREC_DISK_LIMIT=20M");
    recording.holds_launches(&[0, 23, 24]).gives_lines(&[(5, 1), (23, 1), (24, 1)]);
    assert_eq!(files_in(&recording.path()).len(), 3 + 2);
    assert_eq!(recording.list("")[2].occurrences, 24);
}

#[apply(on_every_arena)]
fn occurrences_are_on_disk_before_a_kill(lab: &Lab) {
    let mut command = lab.program_command("jobs until-killed");
    let mut running = Running::start(command.env("LD_PRELOAD", lab.shim()));
    let is_counted = || {
        let paths = krec_capture::find(&lab.path("krec-out")).unwrap_or_default();
        let mut captures = paths.iter().flat_map(|path| krec_capture::Capture::open(path));
        captures.any(|capture| capture.descriptor.occurrences == 7)
    };
    running.signal_when(libc::SIGKILL, is_counted);
    let recording = Recording::new(lab, "krec-out", running.finish());
    assert_eq!(recording.run.status.signal(), Some(libc::SIGKILL));
    assert_eq!(recording.only().occurrences, 7);
    recording.gives_line("", 1, 1);
}

#[apply(on_every_vendor)]
fn forked_spawned_and_execed_processes_each_record_their_own_launches(lab: &Lab) {
    let recording = lab.record("jobs family", "");
    recording.gives_lines(&[(1, 1), (2, 1), (3, 1), (4, 1), (5, 1)]);
    // The parent became another program before it could report, and its idle child must not.
    assert_eq!(recording.run.lines_with(&["capture from 1 launch"]).len(), 4, "{}", recording.run);
}

/// Open MPI's launcher, set to start four ranks.
fn mpirun(lab: &Lab) -> Option<Command> {
    lab.needs_simulator();
    let mut command = lab.command(krec_test_tools::tool("mpi")?.join("bin/mpirun"));
    command.args(["--allow-run-as-root", "--oversubscribe", "--bind-to", "none", "-n", "4"]);
    Some(command)
}

fn words_of(command: &Command) -> impl Iterator<Item = &std::ffi::OsStr> {
    [command.get_program()].into_iter().chain(command.get_args())
}

#[apply(on_every_arena)]
fn four_ranks_record_into_one_directory_whoever_starts_whom(lab: &Lab) {
    let (Some(mut outer), Some(inner)) = (mpirun(lab), mpirun(lab)) else { return };
    outer.args(words_of(&lab.krec_command("record --rank all -o inside --")));
    let mut record = lab.krec_command("record --rank all -o outside --");
    record.args(words_of(&inner));
    for (mut command, name) in [(outer, "inside"), (record, "outside")] {
        let run = Run::of(command.args(lab.program("jobs rank")));
        let recording = Recording::new(lab, name, run);
        recording.run.exits(0);
        for rank in 0..4 {
            recording.gives_line(&format!("--rank {rank}"), 1 + rank, 1);
        }
        // A descriptor for each capture, and a pack with its index for each process.
        assert_eq!(files_in(&recording.path()).len(), 4 * 3);
    }
}

#[apply(on_cuda)]
fn a_rank_that_is_left_out_says_nothing_under_its_own_record(lab: &Lab) {
    let mut record = lab.krec_command("record --");
    record.envs([("RANK", "1"), ("WORLD_SIZE", "2")]).args(lab.program("shapes in-place"));
    Run::of(&mut record).exits(0).is_quiet();
}
