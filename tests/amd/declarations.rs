//! The signatures, constants and structures that krec declares are those of AMD's headers.

use krec_tests::{Lab, on_hip6};
use macro_rules_attribute::apply;
use regex::Regex;

use crate::headers::{self, Release};
use crate::types::{constants_in, fields_in, is_passed_as, same_layout, types_in};
use crate::vendor::header::is_forwarded;
use crate::vendor::source;
use crate::{hooks, unmangled};

const ABI: &str = "device/src/hip/abi.rs";

/// Checks each named item in every release for which `conditions` has any. One must.
fn hold<T>(
    lab: &Lab,
    items: &[(&str, T)],
    conditions: impl Fn(&Release, &str, &T) -> Option<Vec<String>>,
) {
    let Some(releases) = headers::read(lab) else { return };
    let mut unchecked: Vec<_> = items.iter().map(|(name, _)| *name).collect();
    for release in &releases {
        let mut all = Vec::new();
        for (name, item) in items {
            let Some(conditions) = conditions(release, name, item) else { continue };
            unchecked.retain(|it| it != name);
            let about = |index| format!("{name} in ROCm {}, condition {index}", release.version);
            all.extend((0..).map(about).zip(conditions));
        }
        release.header.hold(lab, &all);
    }
    assert!(unchecked.is_empty(), "no header declares {unchecked:?}");
}

#[apply(on_hip6)]
fn every_spelt_out_signature_has_the_headers_arguments(lab: &Lab) {
    let call = r"(?:fn ((?:hip|hsa_|_Z)\w+)|\[([\w\s,]+)\])\(([^()$]*)\)";
    let member = r#"(hsa_\w+)():\s+Option<unsafe extern "C" fn\(([^()]*)\)"#;
    let files = [
        ("shim/src/hip/calls", call, 65),
        ("device/src/hip/runtime.rs", call, 45),
        ("device/src/hip/graphs.rs", call, 30),
        ("device/src/hip/hsa.rs", call, 5),
        ("device/src/hip/hiprtc.rs", call, 7),
        (ABI, member, 3),
    ]
    .map(|(file, pattern, at_least)| (source(file), pattern, at_least));
    let mut signatures = Vec::new();
    for (source, pattern, at_least) in &files {
        let before = signatures.len();
        for found in Regex::new(pattern).unwrap().captures_iter(source) {
            let names = found.get(1).or(found.get(2)).unwrap().as_str().split(',');
            let ours = types_in(found.get(3).unwrap().as_str());
            signatures.extend(names.map(|name| (unmangled(name.trim()), ours.clone())));
        }
        assert!(signatures.len() - before >= *at_least, "too few were found: {signatures:?}");
    }
    hold(lab, &signatures, |release, name, ours| {
        let theirs = release.header.calls.get(name)?;
        assert_eq!(ours.len(), theirs.len(), "{name} in ROCm {}", release.version);
        Some(ours.iter().zip(theirs).map(|(ours, theirs)| is_passed_as(ours, theirs)).collect())
    });
}

#[apply(on_hip6)]
fn every_hook_takes_no_more_than_an_opaque_one_forwards(lab: &Lab) {
    let hooks = hooks(lab);
    let names: Vec<_> = hooks.iter().map(|hook| (unmangled(hook), ())).collect();
    assert!(names.len() > 150);
    hold(lab, &names, |release, name, ()| {
        Some(vec![is_forwarded(release.header.calls.get(name)?)])
    });
}

#[apply(on_hip6)]
fn every_constant_has_the_headers_value(lab: &Lab) {
    let source = source(ABI);
    let constants = constants_in(&source);
    assert_eq!(constants.len(), source.matches("pub const ").count());
    hold(lab, &constants, |release, name, condition| {
        release.has(name).then(|| vec![condition.clone()])
    });
}

#[apply(on_hip6)]
fn every_structure_has_the_headers_size_and_offsets(lab: &Lab) {
    let source = source(ABI);
    let structure =
        Regex::new(r"#\[repr\(C(?:, align\((\d+)\))?\)\][^{]*struct (\w+) \{([^}]*)\}").unwrap();
    let structures: Vec<_> = (structure.captures_iter(&source))
        .map(|it| {
            let part = |index| it.get(index).map(|it| it.as_str());
            (part(2).unwrap(), (part(1).unwrap_or("1"), fields_in(part(3).unwrap())))
        })
        .collect();
    assert_eq!(structures.len(), source.matches("pub struct ").count());
    hold(lab, &structures, |release, name, (alignment, fields)| {
        // It was laid out otherwise before ROCm 6, where krec does not use it.
        if !release.has(name) || (name, release.version) == ("hipMemAllocationProp", "5.2") {
            return None;
        }
        Some(same_layout(name, alignment, fields))
    });
}
