//! The ways in which a program finds the driver. The neutral programs link against it.

use crate::grids::{FEW_TEAMS, MANY_TEAMS, numbers_at};
use crate::prelude::*;

#[apply(on_cuda)]
fn a_program_that_uses_dlsym_is_seen(lab: &Lab) {
    numbers_at(lab, "routes dlsym", &[]);
}

#[apply(on_cuda)]
fn a_program_that_uses_either_resolver_is_seen(lab: &Lab) {
    numbers_at(lab, "routes resolver", &[]);
    numbers_at(lab, "routes old-resolver", &[]);
}

#[apply(on_cuda)]
fn a_program_that_resolves_per_thread_stream_calls_is_seen(lab: &Lab) {
    numbers_at(lab, "routes per-thread-resolver", &[]);
}

#[apply(on_cuda)]
fn a_program_that_asks_the_resolver_for_either_resolver_is_seen(lab: &Lab) {
    numbers_at(lab, "routes resolved-resolver", &[]);
    numbers_at(lab, "routes resolved-old-resolver", &[]);
}

#[apply(on_cuda)]
fn a_cudarc_program_replays_at_other_sizes(lab: &Lab) {
    numbers_at(lab, "cudarc 8", FEW_TEAMS);
}

#[apply(on_cuda)]
fn a_cudarc_program_with_256_blocks_replays_at_other_block_sizes(lab: &Lab) {
    numbers_at(lab, "cudarc 256", MANY_TEAMS);
}

#[apply(on_cuda)]
fn a_program_without_a_driver_fails_as_it_would_without_krec(lab: &Lab) {
    lab.remove_driver();
    let recording = lab.record_any("routes dlsym", "");
    assert_eq!(recording.run.exits(99).stderr, lab.bare("routes dlsym").stderr);
}
