//! How a reproducer judges the output: by the recording, by tolerances, and by right answers.

use krec_capture::element::ElementType;
use krec_capture::store::CHUNK_SIZE;
use krec_capture::{BufferId, Expected, NonFinite, Size, Tolerance, Unwanted};

use super::Repro;
use crate::prelude::*;

#[apply(on_every_vendor)]
fn an_output_that_is_not_the_recorded_one_differs(lab: &Lab) {
    let recording = lab.record("shapes in-place", "");
    recording.edit(|descriptor| descriptor.buffers[0].epilogue = None);
    let run = Repro::of(lab, &recording, "").run("");
    run.exits(1).shows(&["byte at offset 0 is 7", "recorded: 0"]).shows(&["differs"]);
}

#[apply(on_cuda)]
fn tolerances_are_those_of_replay(lab: &Lab) {
    let recording = lab.record("inexact sum", "");
    for (flags, status) in [
        ("--ignore 1 --dtype f32 --rtol 1e-5", 0),
        ("--ignore 1 --dtype f32 --atol 1e-7", 1),
        ("--dtype f32 --rtol 1e-5", 1),
        ("--ignore 1 --dtype i16 --ulp 100", 0),
    ] {
        recording.replay(&format!("--verify --block 1 --rechecks 0 {flags}"), status);
        Repro::of(lab, &recording, flags).run("--block 1").exits(status);
    }
}

#[apply(on_every_vendor)]
fn a_nan_is_reproduced_among_stale_ones(lab: &Lab) {
    let recording = lab.record("watch nan 3", "KREC_ON=nan:f32");
    let found = recording.only().non_finite.unwrap();
    let run = Repro::of(lab, &recording, "").run("");
    run.exits(0).shows(&[&format!("offset {} became NaN", found.offset.0)]);
    run.shows(&[&format!("no longer finite: {}", found.count)]).shows(&["symptom nan: reproduced"]);
}

#[apply(on_cuda)]
fn a_nan_that_was_there_before_is_not_reproduced(lab: &Lab) {
    let recording = lab.record("watch nan 3", "KREC_ON=nan:f32");
    recording.edit(|descriptor| {
        descriptor.buffers.iter_mut().for_each(|buffer| buffer.prologue = buffer.after().root);
    });
    Repro::of(lab, &recording, "").run("").shows(&["symptom nan: not reproduced"]);
}

/// Memory before and after a launch. Each chunk has the same NaNs and infinities in both halves of
/// words, and its own share of huge halves, on either side of where it is taken for `f32`.
fn halves() -> [Vec<u8>; 2] {
    const WORDS: usize = CHUNK_SIZE / 4;
    let odd_ones = [0x7fff, 0x7e00, 0xfe00, 0x7fc0, 0xffc0, 0x7fc1, 0xffff, 0x7c00, 0xff80];
    let (mut before, mut after) = (Vec::new(), Vec::new());
    // How many words change, and how many of their low and high halves are 0x6000. As bf16, three
    // of the odd ones are huge too.
    let around = (95..=101).flat_map(|huge| [(800, huge, 0), (800, 400, huge)]);
    for (changed, low, high) in around.chain([(WORDS, 4096, 0), (WORDS, 0, 0), (800, 400, 0)]) {
        let half = |at, huge| if at < huge { 0x6000_u32 } else { 0x5fff };
        let mut words: Vec<_> = odd_ones.iter().flat_map(|&it: &u32| [it, it << 16]).collect();
        words.extend((0..changed - words.len()).map(|at| half(at, low) | half(at, high) << 16));
        before.resize(before.len() + changed, 0x3c00_3c00);
        after.extend(words);
        for side in [&mut before, &mut after] {
            side.resize(side.len().next_multiple_of(WORDS), 0x7fff_7000);
        }
    }
    // The last chunk is short.
    [before, after].map(|it| it[..it.len() - 100].iter().flat_map(|it| it.to_le_bytes()).collect())
}

#[apply(on_cuda)]
fn a_reproducer_counts_16_bit_nans_and_infinities_as_krec_does(lab: &Lab) {
    let recorded = lab.record("shapes in-place", "").captures().remove(0);
    let image = recorded.store().unwrap().read_blob(recorded.descriptor.image.parts[0]).unwrap();
    let [before, after] = halves();
    for dtype in [ElementType::F16, ElementType::Bf16] {
        for value in [Unwanted::Nan, Unwanted::Inf] {
            let chunks = before.chunks(CHUNK_SIZE).zip(after.chunks(CHUNK_SIZE));
            let counts: Vec<_> = chunks.map(|(a, b)| value.made(dtype, a, b).count()).collect();
            assert_eq!(counts[14..], [counts[14], 2 * counts[14], counts[14]], "f32 hides half");
            let count = counts.iter().sum::<usize>() as u64;
            let found = NonFinite { value, dtype, count, buffer: BufferId(1), offset: Size::ZERO };
            let name = format!("{value}-{dtype}");
            Staged::like(lab, &name, &recorded.descriptor)
                .kernel("copy")
                .image(&[&image])
                .buffer(1, &before, &after)
                .buffer(2, &after, &after)
                .pointer(1, 0)
                .pointer(2, 0)
                .argument(&(after.len() as u32 / 8).to_le_bytes(), &[])
                .with(|it| (it.symptom, it.non_finite) = (Some(Symptom::Nan), Some(found)))
                .publish();
            let staged = Recording::new(lab, &name, lab.krec(&format!("list {name}")));
            let run = Repro::of(lab, &staged, "").run("");
            let counted = format!("no longer finite: {count}");
            assert!(
                run.exits(0).stdout.lines().any(|it| it.ends_with(&counted)),
                "{counted}: {run}"
            );
        }
    }
}

#[apply(on_cuda)]
fn a_kernel_that_writes_f32_makes_no_bf16_nan_until_it_makes_a_real_one(lab: &Lab) {
    let recording = lab.record("watch nan 50", "KREC_ON=nan:bf16");
    recording.holds_launches(&[49]);
    Repro::of(lab, &recording, "").run("").exits(0).shows(&["symptom nan: reproduced"]);
}

/// The kernel adds 7 to each element, and the answer says that it should add nothing.
#[apply(on_cuda)]
fn a_right_answer_takes_the_place_of_the_epilogue(lab: &Lab) {
    for settings in ["", "KREC_OUTPUT=0"] {
        let recording = lab.record("shapes in-place", settings);
        for (atol, status, verdict) in [(6.5, 1, "reproduced"), (7.0, 0, "not reproduced")] {
            recording.edit(|descriptor| {
                let buffer = &mut descriptor.buffers[0];
                // With this the epilogue would differ.
                buffer.epilogue = None;
                descriptor.symptom = Some(Symptom::WrongResult);
                descriptor.expected = vec![Expected {
                    buffer: buffer.id,
                    offset: Size::ZERO,
                    argument: Some(0),
                    dtype: ElementType::I64,
                    data: buffer.before(),
                    tolerance: Tolerance { atol, ..Tolerance::default() },
                }];
            });
            let run = Repro::of(lab, &recording, "").run("");
            run.exits(status).shows(&[&format!("symptom wrong-result: {verdict}")]);
        }
    }
}

/// The answer has the first 500 elements, and the epilogue is left to judge the rest.
#[apply(on_cuda)]
fn an_answer_from_a_file_or_a_bundle_covers_only_its_own_elements(lab: &Lab) {
    let mut recording = lab.record("shapes in-place", "");
    for (name, first) in [("right.npy", 7_i64), ("wrong.npy", 0)] {
        let header = "{'descr': '<i8', 'fortran_order': False, 'shape': (500,)}\n";
        let mut file =
            [b"\x93NUMPY\x01\0", &[header.len() as u8, 0][..], header.as_bytes()].concat();
        file.extend((first..first + 500).flat_map(i64::to_le_bytes));
        std::fs::write(lab.path(name), file).unwrap();
    }
    recording.krec("pack --expect 0=wrong.npy -o wrong.krec").exits(0);
    recording.edit(|descriptor| descriptor.buffers[0].epilogue = None);
    let run = Repro::of(lab, &recording, "--expect 0=right.npy").run("");
    run.exits(1).shows(&["i64 at offset 4000 is 507", "recorded"]).shows(&["differ: 500"]);

    recording.name = "wrong.krec".into();
    let run = Repro::of(lab, &recording, "").run("");
    run.exits(1).shows(&["offset 0 is 7", "expected"]).shows(&["wrong-result: reproduced"]);
    Repro::of(lab, &recording, "--atol 7").run("").exits(0);
}
