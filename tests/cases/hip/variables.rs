//! Variables of each kind, in an image that is registered and in one that is loaded.

use crate::prelude::*;

/// Records `variables-<image>`, registered and loaded. The kernel named must leave `42 + 3 * i`,
/// and its capture must hold `variables`.
fn each_way<'a>(lab: &'a Lab, image: &str, kernel: &str, variables: &[&str]) -> [Recording<'a>; 2] {
    ["registered", "loaded"].map(|way| {
        let recording = lab.record(&format!("variables-{image} in {way}"), "");
        let replay = recording.verifies("--save-output --repetitions 2");
        let mut captures = recording.captures().into_iter().zip(&replay.all);
        let (capture, replayed) =
            captures.find(|(one, _)| one.descriptor.kernel == kernel).unwrap();
        replayed.gave_line(42, 3);
        let globals = &capture.descriptor.globals;
        for variable in variables {
            assert!(globals.iter().any(|one| one.name.contains(variable)), "{way}: {globals:?}");
        }
        recording
    })
}

#[apply(on_hip)]
fn device_constant_and_static_variables_are_restored(lab: &Lab) {
    for recording in each_way(lab, "mixed", "combine", &["bias", "slope", "remembered"]) {
        let replay = recording.replay("--verify --kernel count_up --grid 2", 1);
        let named = replay.only().mismatch().global.as_ref();
        assert!(named.is_some_and(|name| name.contains("remembered")), "{}", replay.run);
    }
}

#[apply(on_hip)]
fn a_static_variable_is_restored_in_an_image_with_no_public_one(lab: &Lab) {
    each_way(lab, "private", "number_from_saved", &["saved"]);
}

#[apply(on_hip)]
fn managed_variables_are_restored_and_verified(lab: &Lab) {
    for recording in each_way(lab, "managed", "number_from_origin", &["origin", "visits"]) {
        // The array is the same on any grid, and the count of threads is not.
        assert_eq!(recording.replay("--verify --grid 1", 1).only().mismatch().bytes, 1);
    }
}

#[apply(on_hip)]
fn a_stored_pointer_to_a_static_constant_table_is_relocated(lab: &Lab) {
    each_way(lab, "table", "number_from_choice", &["table"]);
}
