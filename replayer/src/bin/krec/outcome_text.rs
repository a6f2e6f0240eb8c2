//! A replay's outcome, in words.

use std::time::Duration;

use krec_capture::{Capture, count, demangle, printable};
use krec_replay::{Ending, Mismatch, Options, Outcome, PointedBy};

/// A kernel that goes wrong in many buffers has one cause, which the first few show.
const MISMATCHES_SHOWN: usize = 8;

pub fn describe(capture: &Capture, options: &Options, outcome: &Outcome) -> String {
    let descriptor = &capture.descriptor;
    let mut lines = vec![format!("{} on {}", options.shape, outcome.device.name)];
    lines.extend(times(&outcome.times_ns));
    if outcome.relocated_pointers > 0 {
        lines.push(format!(
            "{} relocated",
            count(outcome.relocated_pointers, "pointer", "pointers")
        ));
    }
    if let (Some(symptom), Some(reproduced)) = (descriptor.symptom, outcome.reproduced) {
        lines.push(format!(
            "the recorded {symptom} was {}reproduced",
            if reproduced { "" } else { "not " }
        ));
    }
    if outcome.ending == Ending::Finished && outcome.verified == Some(true) {
        let buffers = count(descriptor.buffers.len() as u64, "buffer", "buffers");
        let globals = count(descriptor.globals.len() as u64, "global", "globals");
        lines.push(format!("verified: no byte differs in {buffers} and {globals}"));
    }
    lines.extend(outcome.mismatches.iter().take(MISMATCHES_SHOWN).flat_map(mismatch));
    if let Some(more @ 1..) = outcome.mismatches.len().checked_sub(MISMATCHES_SHOWN) {
        lines.push(format!("and mismatches in {more} more; --json lists them all"));
    }
    lines.extend(
        outcome.output.iter().map(|folder| format!("output saved in {}", folder.display())),
    );
    lines.extend(outcome.warnings.iter().map(|warning| format!("warning: {warning}")));

    let kernel = printable(&demangle(&descriptor.kernel), 100);
    let heading =
        format!("{kernel} (launch {}, {})", descriptor.launch_index, capture.path.display());
    let lines = lines.iter().map(|line| format!("  {line}"));
    [heading].into_iter().chain(lines).map(|line| printable(&line, 4096) + "\n").collect()
}

fn times(times_ns: &[u64]) -> Option<String> {
    let mut sorted: Vec<_> = times_ns.iter().map(|&time| Duration::from_nanos(time)).collect();
    sorted.sort();
    Some(match sorted[..] {
        [] => return None,
        [only] => format!("time: {only:.1?}"),
        [least, .., most] => {
            let median = (sorted[(sorted.len() - 1) / 2] + sorted[sorted.len() / 2]) / 2;
            format!("time: median {median:.1?} of {}, from {least:.1?} to {most:.1?}", sorted.len())
        }
    })
}

fn mismatch(mismatch: &Mismatch) -> [String; 4] {
    let Mismatch { buffer, global, pointed_by, offset, bytes, values_offset, .. } = mismatch;
    let PointedBy { argument, argument_offset } = pointed_by;
    let mut place = global.as_ref().map_or(format!("buffer {buffer}"), |name| {
        format!("global {} (buffer {buffer})", demangle(name))
    });
    if let Some(argument) = argument {
        place = format!("argument {argument}, {place}");
    }
    // A capture does not know the type of an element, so the usual sizes are both given.
    let from_pointer = argument_offset.unwrap_or(offset.0 as i64);
    let (narrow, wide) = (from_pointer.div_euclid(4), from_pointer.div_euclid(8));
    let within = (*offset - *values_offset).as_usize();
    [
        format!(
            "mismatch in {place}: {}, the first at offset {}",
            count(bytes.0, "byte differs", "bytes differ"),
            offset.0
        ),
        format!("  first wrong element: {narrow} if they have 4 bytes, {wide} if they have 8"),
        format!("  recorded: {}", values(&mismatch.recorded, within)),
        format!("  replayed: {}", values(&mismatch.replayed, within)),
    ]
}

/// `bytes` in hexadecimal, then the element that holds the byte at `within`, read in each usual
/// type.
fn values(bytes: &[u8], within: usize) -> String {
    let mut text = bytes.chunks(4).map(hex::encode).collect::<Vec<_>>().join(" ");
    if let Some(&narrow) = bytes[within - within % 4..].first_chunk() {
        text +=
            &format!("  i32 {}, f32 {:?}", i32::from_le_bytes(narrow), f32::from_le_bytes(narrow));
    }
    if let Some(&wide) = bytes.first_chunk() {
        text += &format!(", i64 {}, f64 {:?}", i64::from_le_bytes(wide), f64::from_le_bytes(wide));
    }
    text
}
