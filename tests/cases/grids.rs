//! A kernel with a stride loop, recorded from real programs and replayed at other sizes.

use crate::prelude::*;

pub const FEW_TEAMS: &[(u32, u32)] = &[(1, 1), (2, 32), (32, 64)];
pub const MANY_TEAMS: &[(u32, u32)] = &[(256, 1), (256, 32), (256, 64)];

/// `program` numbers 1000 integers from 10, and must replay as recorded and at each of `shapes`.
pub fn numbers_at(lab: &Lab, program: &str, shapes: &[(u32, u32)]) {
    let recording = lab.record(program, "KREC_ARENA_SIZE=512MiB");
    assert_eq!(recording.run.stdout, "sum 509500\n");
    let descriptor = recording.only();
    // cudarc's allocations are stream-ordered, and the arena passes those through.
    let kind = if program.starts_with("cudarc") { BufferKind::Device } else { lab.plain_memory() };
    assert!(descriptor.buffers.iter().all(|buffer| buffer.kind == kind), "{descriptor:?}");
    assert_eq!(descriptor.warnings, [""; 0]);
    recording.gives_line("", 10, 1);
    for &(teams, threads) in shapes {
        // Without the flag, the recorded number of teams must hold.
        let mut flags = format!("--num-threads {threads}");
        if shapes != MANY_TEAMS {
            flags += &format!(" --num-teams {teams}");
        }
        let replay = recording.gives_line(&flags, 10, 1);
        assert_eq!((replay.only().grid, replay.only().block), ([teams, 1, 1], [threads, 1, 1]));
    }
}

#[apply(on_every_vendor)]
fn a_driver_program_replays_at_other_sizes(lab: &Lab) {
    numbers_at(lab, "shapes number 8", FEW_TEAMS);
}

#[apply(on_every_vendor)]
fn a_driver_program_with_256_blocks_replays_at_other_block_sizes(lab: &Lab) {
    numbers_at(lab, "shapes number 256", MANY_TEAMS);
}

#[apply(on_every_driver)]
fn an_openmp_program_replays_at_other_sizes(lab: &Lab) {
    numbers_at(lab, "openmp number", FEW_TEAMS);
}

#[apply(on_every_driver)]
fn an_openmp_program_with_256_teams_replays_at_other_block_sizes(lab: &Lab) {
    numbers_at(lab, "openmp 256-teams", MANY_TEAMS);
}

#[apply(on_every_vendor)]
fn the_kernel_sees_the_shape_that_the_flags_give(lab: &Lab) {
    let recording = lab.record("shapes report-shape", "");
    let buffer = pointee(&recording.only(), 0).id;
    for (flags, expected) in [
        ("", [2, 3, 4, 5, 6, 7]),
        ("--grid 3", [3, 1, 1, 5, 6, 7]),
        ("--grid 1,2 --block 4,3,2", [1, 2, 1, 4, 3, 2]),
        ("--num-teams 1 --num-threads 2", [1, 3, 4, 2, 6, 7]),
    ] {
        let replay = recording.replay(&format!("--save-output {flags}"), 0);
        let replayed = replay.only();
        assert_eq!([replayed.grid, replayed.block].concat(), expected, "{flags}");
        assert_eq!(replayed.saved(buffer)[..6], expected.map(i64::from), "{flags}");
    }
}

#[apply(on_every_vendor)]
fn a_three_dimensional_launch_with_shared_memory_verifies(lab: &Lab) {
    let recording = lab.record("shapes three-dimensions", "");
    let listed = &recording.list("")[0];
    assert_eq!((listed.grid, listed.block, listed.shared_bytes), ([2, 3, 4], [4, 3, 2], 192));
    recording.verifies("");
    recording.verifies("--shared 4096");
    recording.verifies("--grid 4,3,2 --block 2,3,4");
    recording.replay("--verify --block 4,3,1", 1);
}

#[apply(on_every_vendor)]
fn too_little_shared_memory_reaches_the_kernel(lab: &Lab) {
    // Hardware rounds shared memory up, and may let a small overrun pass.
    lab.needs_simulator();
    lab.record("shapes three-dimensions", "").replay("--shared 8", 4);
}
