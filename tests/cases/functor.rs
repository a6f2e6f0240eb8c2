//! A launch shaped like those of Kokkos.

use crate::prelude::*;

#[apply(on_every_vendor)]
fn a_launch_with_a_tall_block_a_long_name_and_pointers_in_constant_memory_verifies(lab: &Lab) {
    let recording = lab.record("globals functor", "KREC_KERNEL=launch<Parameter,");
    let (descriptor, listed) = (recording.only(), recording.list("").remove(0));
    assert!(descriptor.kernel.len() > 10 << 10 && descriptor.arguments.is_empty());
    assert_eq!((listed.block, listed.memory_bytes), ([1, 64, 1], 4 * MIB));
    assert!(listed.warnings.is_empty(), "{:?}", listed.warnings);
    let out = descriptor.buffers.iter().find(|buffer| buffer.epilogue.is_some()).unwrap().id;
    for flags in ["", "--relocate --grid 3 --block 1,32"] {
        recording.verifies(&format!("--save-output {flags}")).only().saved_line(out, 0, 15, 21);
    }
}
