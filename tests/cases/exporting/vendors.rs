//! Reproducers of what only one vendor has.

use super::Repro;
use crate::prelude::*;

/// The reproducer of each of these launches passes, when its memory has to move.
#[track_caller]
fn passes(lab: &Lab, program: &str, launches: &[u64]) {
    let recording = lab.record(program, "KREC_COUNT=all");
    for launch in launches {
        Repro::of(lab, &recording, &format!("--launch {launch}")).run("--relocate").exits(0);
    }
}

#[apply(on_cuda)]
fn tensor_maps_are_encoded_again(lab: &Lab) {
    lab.set("SIM_SM=90");
    passes(lab, "tensor_maps places", &[0, 1]);
}

#[apply(on_cuda)]
fn arrays_textures_and_surfaces_are_made_again(lab: &Lab) {
    passes(lab, "textures surface", &[0, 1]);
}

#[apply(on_cuda)]
fn function_and_launch_attributes_are_set(lab: &Lab) {
    passes(lab, "launches large-shared function", &[0]);
    let repro = Repro::of(lab, &lab.record("launches launch-attributes", ""), "");
    repro.run("").exits(0);
    // Only a cooperative launch needs all of its blocks on the device at once.
    repro.run("--grid 20000 --block 1").refuses(3, &["COOPERATIVE_LAUNCH_TOO_LARGE"]);
}

#[apply(on_hip6)]
fn partial_blocks_and_static_variables_are_as_recorded(lab: &Lab) {
    passes(lab, "launches work-items 650", &[0]);
    passes(lab, "variables-table in registered", &[1]);
}

#[apply(on_level_zero)]
fn modules_are_built_as_recorded(lab: &Lab) {
    for scenario in ["specialized", "several-images", "linked"] {
        passes(lab, &format!("loading {scenario}"), &[0]);
    }
}

#[apply(on_level_zero)]
fn local_arguments_and_a_global_offset_are_set(lab: &Lab) {
    passes(lab, "launches calls immediate cooperative", &[0]);
    passes(lab, "launches global-offset immediate", &[0]);
}
