//! The ways in which a call reaches the driver. Each launch must be seen once.

use std::os::unix::fs::symlink;
use std::path::PathBuf;

use crate::prelude::*;

/// The soname of Intel's driver.
const DRIVER: &str = "libze_intel_gpu.so.1";

/// `program` numbers an array in the arena from 10.
#[track_caller]
fn is_seen_once<'a>(lab: &'a Lab, program: &str) -> Recording<'a> {
    let recording = lab.record(program, "KREC_COUNT=all");
    let descriptor = recording.holds_launches(&[0]).only();
    assert_eq!((descriptor.occurrences, pointee(&descriptor, 0).kind), (1, BufferKind::Arena));
    recording.gives_line("", 10, 1);
    recording
}

/// Launches are seen on an immediate list, on a regular one, and through `dlsym`.
#[track_caller]
fn all_are_seen(lab: &Lab) {
    is_seen_once(lab, "shapes number 8");
    is_seen_once(lab, "routes dlsym libze_loader.so.1");
    let recording = lab.record("lists together", "KREC_COUNT=all");
    recording.holds_launches(&[0, 1]).gives_lines(&[(1, 1), (11, 1)]);
}

/// Lets a program find the simulated driver under Intel's name.
fn name_the_driver(lab: &Lab) {
    lab.needs_simulator();
    let driver = PathBuf::from(lab.variable("ZE_ENABLE_ALT_DRIVERS").unwrap());
    symlink(&driver, lab.path(DRIVER)).unwrap();
    // It looks for its compiler beside the name that it was loaded by.
    symlink(driver.with_file_name("opencl"), lab.path("opencl")).unwrap();
    lab.search_first(&lab.path(""));
}

#[apply(on_level_zero)]
fn linked_and_looked_up_calls_are_seen_with_the_validation_layer_and_without(lab: &Lab) {
    all_are_seen(lab);
    lab.set("ZE_ENABLE_VALIDATION_LAYER=0");
    all_are_seen(lab);
}

#[apply(on_level_zero)]
fn calls_are_seen_when_the_loader_intercepts(lab: &Lab) {
    lab.set("ZE_ENABLE_LOADER_INTERCEPT=1");
    all_are_seen(lab);
}

#[apply(on_level_zero)]
fn calls_are_seen_under_an_old_loader(lab: &Lab) {
    if krec_test_tools::tool("ze-old").is_some() {
        lab.simulate_anew("SIM_LOADER=old");
        lab.record("routes probe", "").run.shows(&["zeInitDrivers: missing, missing"]);
        all_are_seen(lab);
    }
}

#[apply(on_level_zero)]
fn calls_are_seen_on_a_driver_with_shorter_tables(lab: &Lab) {
    lab.simulate("SIM_API_VERSION=1.5");
    all_are_seen(lab);
}

#[apply(on_level_zero)]
fn calls_are_seen_on_a_driver_with_longer_tables(lab: &Lab) {
    lab.simulate("SIM_API_VERSION=1.99");
    all_are_seen(lab);
}

#[apply(on_level_zero)]
fn launches_on_each_of_two_drivers_are_seen(lab: &Lab) {
    lab.simulate_anew("SIM_DRIVERS=2");
    for (program, second) in [("routes two-drivers", 30), ("sycl each-driver", 20)] {
        let recording = lab.record(program, "KREC_COUNT=all");
        let kinds = recording.descriptors().map(|one| pointee(&one, 0).kind);
        assert_eq!(kinds, [BufferKind::Arena; 2]);
        recording.holds_launches(&[0, 1]).gives_lines(&[(10, 1), (second, 1)]);
    }
}

#[apply(on_level_zero)]
fn a_program_that_uses_the_drivers_own_exports_is_seen(lab: &Lab) {
    name_the_driver(lab);
    for program in [&format!("routes dlsym {DRIVER}"), "direct number 8"] {
        assert_eq!(is_seen_once(lab, program).run.calls.len(), 0, "the loader took part");
    }
}

#[apply(on_level_zero)]
fn a_short_table_is_patched_and_what_follows_it_is_left_alone(lab: &Lab) {
    name_the_driver(lab);
    is_seen_once(lab, &format!("routes short-table {DRIVER}"));
}

#[apply(on_level_zero)]
fn a_launch_through_an_extension_address_is_seen(lab: &Lab) {
    // Intel's driver gives out no such address for the plain launch.
    lab.needs_simulator();
    is_seen_once(lab, "routes resolver").run.shows(&["resolved zeCommandListAppendLaunchKernel"]);
}

#[apply(on_level_zero)]
fn a_call_that_the_loader_lacks_is_not_found(lab: &Lab) {
    let run = lab.record("routes probe", "").run;
    run.shows(&["zeNoSuchCall: missing, missing"]).shows(&["AppendLaunchKernel: found, found"]);
}

#[apply(on_level_zero)]
fn a_process_that_uses_cuda_too_records_both(lab: &Lab) {
    lab.add_simulator(Vendor::Cuda);
    let recording = lab.record("vendors both", "KREC_COUNT=all");
    let apis = recording.holds_launches(&[0, 1, 2]).list("").into_iter().map(|one| one.api);
    assert_eq!(Vec::from_iter(apis), ["cuda", "level-zero", "cuda"]);
    let kinds = recording.descriptors().map(|one| pointee(&one, 0).kind);
    assert_eq!(kinds, [BufferKind::Arena; 3]);
    recording.gives_lines(&[(20, 2), (7, 1), (40, 2)]);
}
