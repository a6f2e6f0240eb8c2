//! Random sequences of calls, right and wrong, on several threads and streams.

use crate::prelude::*;

/// The program checks its own arrays, and prints each status. Which launches are captured depends
/// on how the threads interleave, so it also prints the result of every addition.
fn hold_for(lab: &Lab, seed: u32) {
    let recording =
        lab.record(&format!("random calls {seed}"), &format!("KREC_SKIP={}", seed % 4 * 5));
    let replay = recording.verifies("--save-output");
    let captures = recording.captures();
    assert!(captures.len() >= 3, "seed {seed}: {}", recording.run);
    for (capture, replayed) in captures.iter().zip(&replay.all) {
        let descriptor = &capture.descriptor;
        let (buffer, offset) = first_pointer(descriptor);
        let first = replayed.saved(buffer)[offset as usize / 8];
        replayed.gave_line(first, 1);
        if descriptor.kernel == "add" {
            let amount = i64::from_le_bytes(descriptor.arguments[1].bytes[..].try_into().unwrap());
            let line = format!("add {amount} {first}");
            assert!(recording.run.stdout.lines().any(|it| it == line), "seed {seed}: no `{line}`");
        }
    }
}

/// `RANDOM_SEEDS=N` tries that many.
#[apply(on_every_vendor)]
fn random_calls_give_the_same_results_and_errors_and_every_capture_verifies(lab: &Lab) {
    let usual = if lab.vendor() == Vendor::Cuda { 6 } else { 1 };
    let seeds = std::env::var("RANDOM_SEEDS").map_or(usual, |count| count.parse().unwrap());
    (1..=seeds).for_each(|seed| hold_for(lab, seed));
}
