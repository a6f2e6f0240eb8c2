//! Memory that a program maps itself, or shares with another process or device.

use crate::every_memory::warns_of;
use crate::prelude::*;

const PIECE: u64 = 2 * MIB;

#[apply(on_level_zero)]
fn adjoining_mappings_that_may_be_read_are_one_buffer(lab: &Lab) {
    let recording = lab.record("mapped expandable", "KREC_COUNT=all KREC_REPORT=0");
    recording.run.is_quiet();
    assert_eq!(recording.descriptors().map(|it| it.memory_bytes().0), [2 * PIECE, PIECE]);
    recording.gives_lines(&[(7, 1), (17, 1)]);
}

#[apply(on_level_zero)]
fn a_stored_pointer_leads_into_a_mapping_that_replays_in_place(lab: &Lab) {
    let recording = lab.record("mapped stored-pointer", "");
    assert_eq!(recording.only().memory_bytes().0, PIECE + 24);
    assert_eq!(recording.verifies("").only().relocated_pointers, 0);
}

#[apply(on_level_zero)]
fn a_kernel_that_reads_a_peers_buffer_or_mapping_replays_on_one_device(lab: &Lab) {
    lab.simulate("SIM_DEVICES=2");
    let recording = lab.record("mapped peer", "KREC_COUNT=all");
    assert_eq!(recording.descriptors().map(|it| it.device.ordinal), [1, 1]);
    lab.simulate("SIM_DEVICES=1");
    recording.gives_lines(&[(1, 1), (2, 1)]);
}

#[apply(on_level_zero)]
fn both_sides_of_an_ipc_handle_see_the_same_bytes_and_are_captured(lab: &Lab) {
    for recording in lab.record_both_ways("mapped exporter UNCHANGED=1", "") {
        assert_eq!(recording.verifies("").all.len(), 2);
        for descriptor in recording.descriptors::<2>() {
            assert!(warns_of(&descriptor, "another process"), "{descriptor:?}");
        }
    }
}

#[apply(on_level_zero)]
fn a_process_without_the_shim_opens_an_ipc_handle_of_arena_memory(lab: &Lab) {
    let recording = lab.record("mapped exporter -uLD_PRELOAD", "");
    assert_eq!(pointee(&recording.only(), 0).kind, BufferKind::Arena);
    recording.gives_line("", 107, 1);
}

/// The simulator complains of an unmapping that a handle outlives.
#[apply(on_level_zero)]
fn a_free_ends_a_buffers_ipc_handles(lab: &Lab) {
    lab.record("mapped freed", "KREC_REPORT=0").run.is_quiet();
}
