//! A replay's outcome, in words.

use std::time::Duration;

use krec_capture::{BufferId, Capture, Difference, Status, Symptom, count, demangle, printable};
use krec_replay::{
    Cause, Changed, Deviation, Diagnosis, Ending, Mismatch, Options, Outcome, PointedBy,
};

/// A kernel that goes wrong in many buffers has one cause, which the first few show.
const MISMATCHES_SHOWN: usize = 8;

pub fn describe(capture: &Capture, options: &Options, outcome: &Outcome) -> String {
    let descriptor = &capture.descriptor;
    let mut lines = vec![format!("{} on {}", options.shape, outcome.device.name)];
    lines.extend(options.image.iter().map(|code| {
        format!("code: {} from {}", printable(&demangle(&outcome.entry), 200), code.file.display())
    }));
    lines.extend(outcome.changed.iter().map(changed));
    let differences = differences(capture, outcome);
    lines.extend(differences.iter().map(|difference| format!("another {difference}")));
    lines.extend(times(&outcome.times_ns));
    if outcome.relocated_pointers > 0 {
        lines.push(format!(
            "{} relocated",
            count(outcome.relocated_pointers, "pointer", "pointers")
        ));
    }
    if let (Some(symptom), Some(reproduced)) = (descriptor.symptom, outcome.reproduced) {
        let symptom = match (symptom, descriptor.non_finite) {
            (Symptom::Nan, Some(recorded)) => recorded.value.to_string(),
            (Symptom::WrongResult, _) => "wrong result".into(),
            _ => symptom.to_string(),
        };
        let not = if reproduced { "" } else { "not " };
        let found = outcome.non_finite.map(|found| format!(": {found}")).unwrap_or_default();
        lines.push(format!("the recorded {symptom} was {not}reproduced{found}"));
    }
    let wrong = outcome.wrong_answers.as_deref().unwrap_or_default();
    if outcome.wrong_answers.is_some() {
        let not = if wrong.is_empty() { "" } else { "not " };
        lines.push(format!("the output is {not}the right answer"));
        lines.extend(outcome.matches_recording.map(|same| {
            format!("it {} the recording", if same { "matches" } else { "differs from" })
        }));
    }
    if outcome.ending == Ending::Finished && outcome.verified == Some(true) {
        let buffers = count(descriptor.buffers.len() as u64, "buffer", "buffers");
        let globals = count(descriptor.globals.len() as u64, "global", "globals");
        lines.push(match outcome.exact() {
            _ if outcome.wrong_answers.is_some() => "verified".into(),
            Some(true) => format!("verified: no byte differs in {buffers} and {globals}"),
            _ => format!("verified, but not exact: {buffers} and {globals} differ only as allowed"),
        });
    }
    let is_comparable = descriptor.status == Status::Complete && outcome.ending == Ending::Finished;
    if options.image.is_some() && !options.verify && is_comparable {
        lines.push("the output was not compared with the recording; --verify does that".into());
    }
    let others = outcome.mismatches.iter().filter(|one| !wrong.contains(one));
    let all = wrong.iter().map(|one| mismatch(one, "right"));
    let all: Vec<_> = all.chain(others.map(|one| mismatch(one, "recorded"))).collect();
    lines.extend(all.iter().take(MISMATCHES_SHOWN).flatten().cloned());
    if let Some(more @ 1..) = all.len().checked_sub(MISMATCHES_SHOWN) {
        lines.push(format!("and mismatches in {more} more; --json lists them all"));
    }
    lines.extend(outcome.deviations.iter().take(MISMATCHES_SHOWN).flat_map(deviation));
    if let Some(more @ 1..) = outcome.deviations.len().checked_sub(MISMATCHES_SHOWN) {
        lines.push(format!("and elements differ in {more} more; --json lists them all"));
    }
    if let ignored @ 1.. = outcome.ignored_bytes.0 {
        lines.push(format!("{} in ignored memory", count(ignored, "byte differs", "bytes differ")));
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

/// How the place of the replay differs from that of the recording.
pub fn differences(capture: &Capture, outcome: &Outcome) -> Vec<Difference> {
    let [recorded, here] = [capture.descriptor.api, outcome.api].map(|api| api.to_string());
    let api = (recorded != here).then(|| Difference { what: "api".into(), recorded, here });
    api.into_iter().chain(capture.descriptor.differences(&outcome.device)).collect()
}

fn changed(Changed { argument, offset, dtype, recorded, value, .. }: &Changed) -> String {
    let field = offset.map(|offset| format!(" at offset {offset}")).unwrap_or_default();
    format!("argument {argument}{field}: {value} as {dtype}, in the place of {recorded}")
}

/// The lines that follow [`describe`] after a mismatch.
pub fn cause(diagnosis: &Diagnosis) -> String {
    let Diagnosis { launches, matched, .. } = diagnosis;
    let [cause, evidence]: [String; 2] = match diagnosis.cause {
        Cause::NonDeterministic => [
            "the kernel is non-deterministic".into(),
            format!(
                "{launches} launches at the recorded shape differ from one another, and {matched} \
                 verified; for rounding see --dtype and --rtol, and for scratch memory --ignore"
            ),
        ],
        Cause::Shape => [
            "the new shape is at fault".into(),
            format!("all {launches} launches at the recorded shape verified"),
        ],
        Cause::Repeatable => [
            "the replay is repeatable, yet differs from the recording".into(),
            format!(
                "all {launches} launches at the recorded shape are wrong in the same way, so \
                 suspect the capture or this machine: see the warnings, try KREC_MEMORY=all, and \
                 compare the devices and drivers"
            ),
        ],
        Cause::Unknown => [
            "unknown, as a replay at the recorded shape failed".into(),
            printable(diagnosis.error.as_deref().unwrap_or_default(), 4096),
        ],
    };
    format!("  cause: {cause}\n    {evidence}\n")
}

fn place(buffer: BufferId, global: Option<&str>, argument: Option<usize>) -> String {
    let place = global.map_or(format!("buffer {buffer}"), |name| {
        format!("global {} (buffer {buffer})", demangle(name))
    });
    argument.map_or(place.clone(), |argument| format!("argument {argument}, {place}"))
}

fn deviation(deviation: &Deviation) -> Vec<String> {
    let Deviation { dtype, within_tolerance, beyond_tolerance, not_finite, .. } = *deviation;
    let mut lines = vec![format!(
        "{}, as {dtype}: {} within tolerance, and {beyond_tolerance} beyond it",
        place(deviation.buffer, deviation.global.as_deref(), deviation.argument),
        count(within_tolerance, "element differs", "elements differ"),
    )];
    if not_finite < within_tolerance + beyond_tolerance {
        lines.push(format!(
            "  largest error: {:.2e} absolute, {:.2e} relative, {} ulp",
            deviation.max_absolute_error, deviation.max_relative_error, deviation.max_ulp
        ));
    }
    if not_finite > 0 {
        lines.push(format!("  NaN or an infinity in {not_finite} of them"));
    }
    lines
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

/// `reference` is the word for the side that it was compared with.
fn mismatch(mismatch: &Mismatch, reference: &str) -> [String; 4] {
    let Mismatch { buffer, global, pointed_by, offset, bytes, values_offset, .. } = mismatch;
    let PointedBy { argument, argument_offset } = pointed_by;
    let heading = format!(
        "mismatch in {}: {}, the first at offset {}",
        place(*buffer, global.as_deref(), *argument),
        count(bytes.0, "byte differs", "bytes differ"),
        offset.0
    );
    if let Some(element) = &mismatch.element {
        return [
            heading,
            format!("  first wrong element: {}, as {}", element.index, element.dtype),
            format!("  {:9} {}", format!("{reference}:"), element.recorded),
            format!("  replayed: {}", element.replayed),
        ];
    }
    // A capture does not know the type of an element, so the usual sizes are both given.
    let from_pointer = argument_offset.unwrap_or(offset.0 as i64);
    let (narrow, wide) = (from_pointer.div_euclid(4), from_pointer.div_euclid(8));
    let within = (*offset - *values_offset).as_usize();
    [
        heading,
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
