//! Which memory a capture holds, and how pointers into it survive a move.

use crate::prelude::*;

#[apply(on_every_vendor)]
fn a_linked_list_is_followed_and_a_bystander_is_left_out(lab: &Lab) {
    let recording = lab.record("pointers list", "");
    assert_eq!(recording.list("")[0].memory_bytes, 4 * 2 * MIB);
    let moved = if lab.vendor().has_arena() { 0 } else { 4 };
    assert_eq!(recording.verifies("").only().relocated_pointers, moved);
}

#[apply(on_every_vendor)]
fn a_linked_list_verifies_when_every_buffer_moves(lab: &Lab) {
    let recording = lab.record("pointers list", "");
    // The argument, and three links.
    assert_eq!(recording.verifies("--relocate").only().relocated_pointers, 4);
    recording.krec("replay --verify --relocate").exits(0).shows(&["4", "relocated"]);
}

#[apply(on_every_vendor)]
fn a_mismatch_after_a_move_names_relocation_as_a_possible_cause(lab: &Lab) {
    let recording = lab.record("shapes unstrided", "");
    recording.krec("replay --verify --relocate --grid 4").exits(1).shows(&["relocated", "cause"]);
}

#[apply(on_every_vendor)]
fn memory_all_adds_the_bystander(lab: &Lab) {
    for recording in lab.record_both_ways("pointers list", "KREC_MEMORY=all") {
        assert_eq!(recording.list("")[0].memory_bytes, 5 * 2 * MIB);
    }
}

#[apply(on_every_vendor)]
fn a_pointer_inside_a_struct_is_found_at_any_offset(lab: &Lab) {
    for (program, at) in [("pointers struct", 8), ("pointers packed-struct", 1)] {
        let recording = lab.record(program, "");
        let descriptor = recording.only();
        let found: Vec<_> = descriptor.arguments[0].pointers.iter().map(|one| one.at).collect();
        assert_eq!(found, [at]);
        recording.gives_line("", 3, 1);
        recording.gives_line("--relocate", 3, 1);
    }
}

#[apply(on_every_vendor)]
fn a_kernel_with_helpers_gets_all_of_a_320_byte_parameter(lab: &Lab) {
    let recording = lab.record("pointers wide", "");
    let descriptor = recording.only();
    assert_eq!(descriptor.kernel, "number_from_terms");
    let layout: Vec<_> =
        descriptor.arguments.iter().map(|one| (one.offset, one.bytes.len())).collect();
    assert_eq!(layout, [(0, 320), (320, 4)]);
    recording.gives_line("", (0..39).map(|term| (1000 + term) * (term + 1)).sum(), 1);
}

/// The kernel adds 5 to the last buffer, through a pointer that lies before it.
fn section_replays(lab: &Lab, program: &str) {
    let recording = lab.record(program, "");
    let section = recording.only().buffers.iter().map(|buffer| buffer.id).max().unwrap();
    for flags in ["--save-output", "--save-output --relocate"] {
        recording.verifies(flags).only().saved_line(section, 0, 5, 1);
    }
}

#[apply(on_every_vendor)]
fn a_pointer_before_every_buffer_replays(lab: &Lab) {
    section_replays(lab, "pointers first-section");
}

#[apply(on_every_vendor)]
fn a_pointer_before_its_buffer_and_inside_a_neighbour_replays(lab: &Lab) {
    section_replays(lab, "pointers section-after-neighbour");
}

#[apply(on_every_vendor)]
fn a_pointer_in_the_gap_before_its_buffer_replays(lab: &Lab) {
    section_replays(lab, "pointers section-after-gap");
}

#[apply(on_every_driver)]
fn an_openmp_array_section_replays(lab: &Lab) {
    let recording = lab.record("openmp section", "");
    let descriptor = recording.only();
    assert_eq!(descriptor.status, Status::Complete);
    let (buffer, pointer) = first_pointer(&descriptor);
    let padding = if lab.vendor().pads_array_sections() { BYTES.cast_signed() } else { 0 };
    for flags in ["--save-output", "--save-output --relocate --num-teams 2"] {
        recording.verifies(flags).only().saved_line(buffer, pointer.max(0) + padding, 10, 1);
    }
}
