//! Each kind of image, whether registered or loaded, and the device that it is for.

use std::fs;

use crate::prelude::*;

/// `image` replays from a file that is deleted, and from memory that is overwritten. Each capture
/// holds the device's code object and nothing else.
#[track_caller]
fn replays_from_each_call(lab: &Lab, image: &str) {
    let recording = lab.record(&format!("loading each-call {image}"), "KREC_COUNT=all");
    recording.gives_lines(&[(10, 1); 3]);
    for descriptor in recording.descriptors::<3>() {
        let target = descriptor.device.architecture.split(':').next().unwrap();
        let file = &lab.program(&format!("images/arrays.{target}.hsaco"))[0];
        let sizes: Vec<_> = descriptor.image.parts.iter().map(|part| part.size.0).collect();
        assert_eq!(sizes, [fs::metadata(file).unwrap().len()]);
    }
}

#[apply(on_hip)]
fn a_bare_code_object_replays(lab: &Lab) {
    replays_from_each_call(lab, "arrays.%s.hsaco");
}

#[apply(on_hip)]
fn a_bundle_of_several_architectures_leaves_only_the_devices_code_object(lab: &Lab) {
    replays_from_each_call(lab, "arrays.bundle");
}

#[apply(on_hip6)]
fn a_compressed_bundle_replays(lab: &Lab) {
    replays_from_each_call(lab, "arrays.compressed");
}

#[apply(on_hip)]
fn the_output_of_hiprtc_replays(lab: &Lab) {
    lab.record("loading compiled", "").gives_line("", 10, 3);
}

#[apply(on_hip)]
fn a_kernel_loaded_after_an_unload_is_not_mistaken_for_its_namesake(lab: &Lab) {
    lab.record("loading reload", "").gives_lines(&[(10, 1), (10, 2)]);
}

#[apply(on_hip)]
fn a_bad_image_gets_the_runtimes_answer(lab: &Lab) {
    lab.record("loading junk", "").gives_line("", 10, 1);
}

#[apply(on_hip)]
fn namesakes_in_two_translation_units_are_two_kernels(lab: &Lab) {
    let recording = lab.record("units both", "");
    let [first, second] = recording.descriptors();
    assert_eq!(first.kernel, second.kernel);
    recording.gives_lines(&[(10, 1), (10, 2)]);
}

#[apply(on_hip)]
fn kernels_of_libraries_that_are_opened_locally_and_closed_replay(lab: &Lab) {
    let recording = lab.record("plugins in-turn", "");
    assert_eq!(recording.descriptors().map(|one| one.occurrences), [2, 1]);
    recording.gives_lines(&[(10, 1), (10, 2)]);
}

#[apply(on_hip)]
fn thousands_of_registered_kernels_are_not_read_before_one_is_launched(lab: &Lab) {
    lab.record("library many-kernels", "").gives_lines(&[(7, 1), (10, 2)]);
}

#[apply(on_hip)]
fn a_capture_for_another_architecture_cannot_run_and_names_both(lab: &Lab) {
    let recording = lab.record("shapes in-place", "");
    lab.simulate("SIM_GFX=gfx908");
    recording.krec("replay --verify").refuses(3, &["gfx90a", "gfx908"]);
}
