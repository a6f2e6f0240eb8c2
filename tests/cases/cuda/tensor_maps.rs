//! Tensor maps, whose bytes hide the address of their memory.

use krec_capture::{BufferId, Descriptor};

use crate::prelude::*;

/// The buffer behind the launch's first tensor map.
fn tensor(descriptor: &Descriptor) -> BufferId {
    let address = descriptor.handles[0].recipe.address.expect("a tensor map has an address");
    descriptor.buffers.iter().find(|buffer| buffer.range().contains(address)).unwrap().id
}

#[apply(on_cuda)]
fn a_tensor_map_in_a_struct_a_buffer_or_a_constant_follows_its_memory(lab: &Lab) {
    lab.set("SIM_SM=90");
    let recording = lab.record("tensor_maps places", "");
    let descriptors = recording.descriptors::<3>();
    assert_eq!(descriptors.each_ref().map(|it| it.buffers.len()), [1, 2, 1]);
    assert_ne!(tensor(&descriptors[0]), tensor(&descriptors[2]), "the address was replaced");
    for (flags, moved) in [("", 0), ("--relocate --repetitions 2", 1)] {
        let replay = recording.verifies(&format!("--save-output {flags}"));
        let lines = [(10, 3), (20, 1), (30, 1)];
        for ((replayed, descriptor), (first, step)) in
            replay.all.iter().zip(&descriptors).zip(lines)
        {
            replayed.saved_line(tensor(descriptor), 0, first, step);
            assert_eq!((replayed.relocated_pointers.min(1), &replayed.warnings), (moved, &vec![]));
        }
    }
}

#[apply(on_cuda)]
fn each_kind_of_tensor_map_is_encoded_again_as_it_was_and_keeps_a_cleared_bit(lab: &Lab) {
    lab.simulate("SIM_SM=100");
    let recording = lab.record("tensor_maps kinds", "KREC_COUNT=all");
    let descriptors = recording.descriptors::<3>();
    let names = descriptors.each_ref().map(|it| it.handles[0].recipe.name.as_str());
    assert_eq!(names, ["tensor_map.tiled", "tensor_map.im2col", "tensor_map.im2col_wide"]);
    let replay = recording.verifies("--relocate --save-output");
    for (index, (replayed, descriptor)) in replay.all.iter().zip(&descriptors).enumerate() {
        let flags = replayed.saved(pointee(descriptor, 0).id)[1];
        assert_eq!((flags, replayed.relocated_pointers), (i64::from(index > 0) << 21, 2));
    }
}

#[apply(on_cuda)]
fn a_forgotten_tensor_map_is_warned_of_in_its_own_capture_alone(lab: &Lab) {
    lab.simulate("SIM_SM=90");
    let recording = lab.record("tensor_maps forgotten", "");
    let [tiled, plain] = recording.descriptors();
    assert!(tiled.warnings[0].contains("tensor maps"), "{:?}", tiled.warnings);
    assert_eq!((tiled.handles.len(), plain.warnings.len()), (0, 0));
    recording.gives_line("--kernel untextured", 20, 3);
}

#[apply(on_cuda)]
fn a_damaged_handle_is_refused(lab: &Lab) {
    lab.simulate("SIM_SM=90");
    let recording = lab.record("tensor_maps places", "KREC_LAUNCH=0");
    let (path, sound) = (recording.captures().remove(0).path, recording.only());
    type Damage = fn(&mut krec_capture::Handle);
    let damages: [(Damage, i32, &str); 3] = [
        (|handle| handle.places[0].offset.0 += 4096, 2, "handle 0 lies outside"),
        (|handle| handle.recipe.address = Some(krec_capture::Address(16)), 2, "does not hold"),
        (|handle| handle.recipe.values.truncate(7), 3, "is damaged"),
    ];
    for (damage, status, words) in damages {
        let mut descriptor = sound.clone();
        damage(&mut descriptor.handles[0]);
        std::fs::write(&path, serde_json::to_vec(&descriptor).unwrap()).unwrap();
        recording.krec("replay").exits(status).says(&[words]);
    }
}
