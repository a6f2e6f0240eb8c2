//! Each kind of image, through each call that loads one.

use crate::prelude::*;

const PTX: &str = "arrays.ptx";
const CUBIN: &str = "arrays.sm_%d.cubin";
const FATBIN: &str = "arrays.fatbin";
const COMPRESSED: [&str; 3] = ["arrays.zstd.fatbin", "arrays.lz4.fatbin", "arrays.ptx.fatbin"];

#[track_caller]
fn replays(lab: &Lab, scenario: &str) {
    lab.record(&format!("loading {scenario}"), "").gives_line("", 10, 1);
}

fn replays_each(lab: &Lab, scenario: &str, images: &[&str]) {
    for image in images {
        replays(lab, &format!("{scenario} {image}"));
    }
}

#[apply(on_cuda)]
fn a_module_from_a_file_that_is_then_deleted_replays(lab: &Lab) {
    replays_each(lab, "module-file", &[PTX, CUBIN, FATBIN]);
}

#[apply(on_cuda)]
fn a_module_from_memory_that_is_then_overwritten_replays(lab: &Lab) {
    replays_each(lab, "module-data", &[PTX, CUBIN, FATBIN]);
    replays_each(lab, "module-data-ex", &[PTX, CUBIN]);
    replays_each(lab, "module-fatbinary", &[FATBIN]);
}

#[apply(on_cuda)]
fn a_compressed_fatbin_replays(lab: &Lab) {
    replays_each(lab, "module-data", &COMPRESSED);
}

#[apply(on_cuda)]
fn a_module_from_a_file_mapping_replays(lab: &Lab) {
    replays(lab, &format!("mapping {FATBIN} keep"));
}

#[apply(on_cuda)]
fn a_module_from_a_file_mapping_that_is_then_unmapped_replays(lab: &Lab) {
    replays(lab, &format!("mapping {CUBIN} unmap"));
}

#[apply(on_cuda)]
fn a_library_from_memory_or_a_file_replays(lab: &Lab) {
    replays_each(lab, "library-data", &[PTX, CUBIN, FATBIN]);
    replays_each(lab, "library-file", &[PTX, CUBIN]);
    replays_each(lab, "library-preserved", &[FATBIN]);
}

#[apply(on_cuda)]
fn a_function_or_module_taken_from_a_library_replays(lab: &Lab) {
    replays_each(lab, "library-function", &[FATBIN]);
    replays_each(lab, "library-module", &[FATBIN]);
}

#[apply(on_cuda)]
fn a_librarys_globals_are_restored(lab: &Lab) {
    lab.record("loading library-global", "").gives_line("", 10, 9);
}

#[apply(on_cuda)]
fn the_runtimes_plain_wrapper_replays(lab: &Lab) {
    replays(lab, "wrapper-1");
}

#[apply(on_cuda)]
fn the_runtimes_wrapper_for_relocatable_code_replays(lab: &Lab) {
    replays(lab, "wrapper-2");
}

#[apply(on_cuda)]
fn the_linkers_output_replays(lab: &Lab) {
    replays(lab, "linker");
}

#[apply(on_cuda)]
fn a_kernel_loaded_after_an_unload_is_not_mistaken_for_its_namesake(lab: &Lab) {
    for scenario in ["loading reload-module", "loading reload-library"] {
        let recording = lab.record(scenario, "");
        assert_eq!(recording.descriptors().map(|one| one.occurrences), [1, 1]);
        recording.gives_line("--launch 0", 10, 1);
        recording.gives_line("--launch 1", 10, 2);
    }
}

#[apply(on_cuda)]
fn one_image_loaded_twice_holds_one_kernel(lab: &Lab) {
    assert_eq!(lab.record("loading same-image-twice", "").only().occurrences, 2);
}

#[apply(on_cuda)]
fn code_addresses_that_move_keep_the_loaders_values(lab: &Lab) {
    // In a cubin without relocatable code they are offsets, which never move.
    for image in ["functions.ptx", "functions.linked.fatbin"] {
        let recording = lab.record(&format!("loading function-table {image}"), "");
        let globals = recording.only().globals;
        let table = globals.iter().find(|global| global.name == "operations").unwrap();
        assert_eq!(table.loader_slots.iter().map(|slot| slot.0).collect::<Vec<_>>(), [0, 8]);
        recording.gives_line("", -1, -1);
        recording.gives_line("--relocate", -1, -1);
    }
}

#[apply(on_cuda)]
fn a_bad_image_gets_the_drivers_answer(lab: &Lab) {
    replays(lab, "junk");
}

#[apply(on_cuda)]
fn an_older_driver_takes_the_parameter_layout_from_the_image(lab: &Lab) {
    // cuFuncGetParamInfo and cuFuncLoad came with 12.4.
    lab.simulate("SIM_API_VERSION=12020");
    replays_each(lab, "module-data", &[PTX, CUBIN, FATBIN]);
    replays_each(lab, "module-data", &COMPRESSED);
    replays_each(lab, "library-data", &[CUBIN]);
    lab.record("pointers wide", "").verifies("");
}
