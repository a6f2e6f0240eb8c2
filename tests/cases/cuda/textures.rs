//! Texture and surface objects, and the arrays behind them.

use crate::prelude::*;

const KINDS: [(i64, i64); 4] = [(1100, 1), (200, 1), (300, 1), (400, 1)];

#[apply(on_cuda)]
fn textures_over_linear_pitched_and_array_memory_are_recreated(lab: &Lab) {
    let recording = lab.record("textures kinds", "KREC_COUNT=all");
    let descriptors = recording.descriptors::<4>();
    assert_eq!(descriptors.each_ref().map(|it| it.arrays.len()), [0, 0, 1, 1]);
    recording.gives_lines(&KINDS);
    let moved = recording.verifies("--relocate --save-output");
    let large = moved.all[2].saved(descriptors[2].arrays[0].buffer.id);
    assert_eq!([large[0], large[590 * 1000]], [301 << 32 | 300, 901 << 32 | 900]);
    assert!(moved.all.iter().all(|it| it.warnings.is_empty()), "{}", moved.run);
}

#[apply(on_cuda)]
fn an_object_that_gets_another_number_is_put_in_its_place_with_a_warning(lab: &Lab) {
    lab.needs_simulator();
    let recording = lab.record("textures kinds", "KREC_COUNT=all");
    lab.simulate("SIM_FIRST_OBJECT=50");
    let replay = recording.verifies("--save-output --repetitions 2");
    for (replayed, (first, step)) in replay.all.iter().zip(KINDS) {
        replayed.gave_line(first, step);
        assert!(replayed.warnings[0].contains("another number"), "{replayed:?}");
    }
}

#[apply(on_cuda)]
fn a_surface_is_restored_for_each_repetition_and_compared_after_it(lab: &Lab) {
    let recording = lab.record("textures surface", "");
    let [raised, sampled] = recording.descriptors();
    let array = &raised.arrays[0].buffer;
    assert_eq!((array.size.0, &raised.warnings), (4000, &vec![]));
    assert_eq!(
        (array.id, array.after()),
        (sampled.arrays[0].buffer.id, sampled.arrays[0].buffer.before())
    );

    let replay = recording.verifies("--kernel raise --repetitions 3 --save-output");
    let pairs: Vec<_> = (508..1508).step_by(2).map(|low: i64| (low + 1) << 32 | low).collect();
    assert_eq!(replay.only().saved(array.id), pairs);
    recording.gives_line("--kernel sample", 508, 1);

    let other = recording.replay("--kernel raise --verify --grid 1", 1);
    assert_eq!((other.only().mismatch().buffer, other.only().mismatch().offset), (array.id, 0));
}

#[apply(on_cuda)]
fn an_integer_that_equals_a_handle_keeps_its_value(lab: &Lab) {
    lab.needs_simulator();
    let recording = lab.record("textures lookalikes", "");
    let [textured, plain] = recording.descriptors();
    let numbers: Vec<_> = textured.handles.iter().flat_map(|handle| handle.number()).collect();
    assert_eq!(numbers, [2, 3, 4]);
    assert_eq!((plain.handles.len(), plain.buffers.len(), plain.warnings.len()), (0, 1, 0));
    recording.gives_lines(&[(102, 2), (104, 2)]);
}

#[apply(on_cuda)]
fn an_object_that_cannot_be_recreated_is_named_in_its_own_captures_alone(lab: &Lab) {
    let recording = lab.record("textures mipmapped", "KREC_COUNT=all");
    let [whole, level, linear] = recording.descriptors().map(|it| it.warnings);
    assert!(whole.len() == 1 && whole[0].contains("mipmapped"), "{whole:?}");
    assert!(level.len() == 1 && level[0].contains("part of another"), "{level:?}");
    assert!(linear.is_empty(), "{linear:?}");
    recording.gives_line("--kernel fetch", 1100, 1);
}
