//! Texture objects, which replay does not recreate on HIP.

use crate::prelude::*;

#[apply(on_hip)]
fn a_texture_object_is_named_in_the_capture_that_holds_it_and_in_no_other(lab: &Lab) {
    let recording = lab.record("textures held", "KREC_COUNT=all");
    let [holding, plain] = recording.descriptors().map(|it| it.warnings);
    assert!(holding[0].contains("texture object") && plain.is_empty(), "{holding:?} {plain:?}");
    recording.gives_line("--launch 1", 5, 1);
}
