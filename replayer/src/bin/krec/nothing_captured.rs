//! Says why `krec record` captured nothing.

use std::collections::BTreeSet;

use krec_capture::{count, demangle, printable};
use krec_settings::trail::Event;
use krec_settings::{Numbers, Settings, Start};

const NAMES_SHOWN: usize = 5;

/// The lines to print; none if a launch was captured after all.
pub fn explain(events: &[Event], settings: &Settings) -> Vec<String> {
    let (mut kernels, mut skips) = (BTreeSet::new(), BTreeSet::new());
    let mut lost = None;
    for event in events {
        match event {
            Event::Capture => return Vec::new(),
            Event::Kernel(name) => drop(kernels.insert(name.as_str())),
            Event::Skip(reason) => drop(skips.insert(reason.as_str())),
            Event::GpuCall | Event::OtherRank | Event::Unsupported => {}
            Event::Lost(finding) => lost = lost.or(Some(finding)),
            Event::Watched | Event::Pack(..) => {}
        }
    }
    let skips = Vec::from_iter(skips).join("; ");
    let reason = if let Some(finding) = lost {
        format!("{finding}, but its capture could not be written")
    } else if events.contains(&Event::Watched) {
        let others = if skips.is_empty() { "" } else { ", but some were skipped: " };
        format!("no watched launch misbehaved{others}{skips}")
    } else if !skips.is_empty() {
        format!("every selected launch was skipped: {skips}")
    } else if !kernels.is_empty() {
        return none_selected(kernels.into_iter().collect(), settings);
    } else if events.contains(&Event::Unsupported) {
        "the program used the GPU in a way that krec does not record".into()
    } else if events.contains(&Event::GpuCall) {
        "the program called the GPU driver, but no kernel launch was seen".into()
    } else if events.contains(&Event::OtherRank) {
        "the GPU was used only by ranks that KREC_RANK leaves out".into()
    } else {
        "no GPU call was seen; the program made none, or ran where LD_PRELOAD does not reach \
         (statically linked, setuid, in a container or on another machine)"
            .into()
    };
    vec![format!("nothing was captured: {reason}")]
}

fn none_selected(mut kernels: Vec<&str>, settings: &Settings) -> Vec<String> {
    let named = kernels.iter().any(|kernel| settings.selects(kernel));
    let filters = [
        ("KREC_KERNEL", !named && settings.kernel.is_some()),
        ("KREC_EXCLUDE", !named && settings.exclude.is_some()),
        ("KREC_SKIP", named && settings.skip > 0),
        ("KREC_LAUNCH", named && settings.launch.is_some()),
        ("KREC_MAX", named && settings.max == Some(0)),
        ("KREC_START", named && settings.start != Start::Now),
        ("KREC_DEVICE", named && settings.device != Numbers::All),
    ];
    let to_blame: Vec<_> = filters.iter().filter(|(_, set)| *set).map(|(name, _)| *name).collect();
    let seen = count(kernels.len() as u64, "kernel", "kernels");
    let mut lines = vec![match &to_blame[..] {
        [] => format!(
            "nothing was captured: launches of {seen} were seen, \
             and the driver ran none that was selected"
        ),
        _ => format!(
            "nothing was captured: launches of {seen} were seen and none was selected; check {}",
            to_blame.join(" and ")
        ),
    }];
    if let Some(pattern) = &settings.kernel {
        kernels.sort_by_cached_key(|kernel| {
            (!settings.selects(kernel), distance(pattern.as_str(), kernel))
        });
    }
    lines
        .push(if settings.kernel.is_some() { "the nearest names:" } else { "their names:" }.into());
    lines.extend(
        kernels
            .iter()
            .take(NAMES_SHOWN)
            .map(|kernel| format!("  {}", printable(&demangle(kernel), 200))),
    );
    if kernels.len() > NAMES_SHOWN {
        lines.push(format!(
            "  and {} more; KREC_MEMORY=none lists every launch cheaply",
            kernels.len() - NAMES_SHOWN
        ));
    }
    lines
}

/// How far the closest identifier of the kernel's name is from the words of the pattern, in
/// permille.
fn distance(pattern: &str, kernel: &str) -> u32 {
    let words = |text: &str| {
        let words =
            text.split(|c: char| !c.is_alphanumeric() && c != '_').filter(|word| !word.is_empty());
        words.map(str::to_lowercase).collect::<Vec<_>>()
    };
    let (wanted, mut identifiers) = (words(pattern), words(&demangle(kernel)));
    // A pattern is searched for, so it may be meant for one part of a long identifier.
    let parts: Vec<_> =
        identifiers.iter().flat_map(|word| word.split('_')).map(String::from).collect();
    identifiers.extend(parts);
    let closest = |word: &String| {
        let likeness =
            identifiers.iter().map(|other| strsim::normalized_damerau_levenshtein(word, other));
        ((1.0 - likeness.fold(0.0, f64::max)) * 1000.0) as u32
    };
    wanted.iter().map(closest).sum()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_misspelt_pattern_brings_the_kernel_that_was_meant_to_the_top() {
        let settings =
            Settings { kernel: krec_settings::pattern("^sfotmax").ok(), ..Settings::default() };
        let names =
            ["_Z3addPf", "attention", "fill", "gemm", "layer_norm", "triton_fused_softmax_0"];
        let lines = explain(&names.map(|name| Event::Kernel(name.into())), &settings);
        assert!(lines[0].ends_with("check KREC_KERNEL"), "{lines:?}");
        assert_eq!(lines[2], "  triton_fused_softmax_0");
    }
}
