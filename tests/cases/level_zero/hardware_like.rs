//! Captures as only Intel's own driver would give them, made by editing one from the simulator.

use krec_capture::{Address, Attribute};

use crate::prelude::*;

#[apply(on_level_zero)]
fn a_buffer_at_the_top_of_the_addresses_is_relocated(lab: &Lab) {
    let recording = lab.record("shapes in-place", "KREC_ARENA=off");
    for address in [0xff00_ffff_ffe0_0000, 0xffff_8001_0001_0000, 0xffff_ffff_fffe_0000] {
        recording.edit(|descriptor| {
            descriptor.buffers[0].address = Address(address);
            descriptor.arguments[0].bytes = address.to_le_bytes().into();
        });
        assert_eq!(recording.gives_line("", 7, 1).only().relocated_pointers, 1);
    }
}

#[apply(on_level_zero)]
fn a_kernel_that_takes_an_image_cannot_run(lab: &Lab) {
    let recording = lab.record("shapes in-place", "");
    recording.edit(|it| it.attributes.push(Attribute::new("arguments.handles", 1)));
    recording.krec("replay").refuses(3, &["argument 1", "image"]);
}
