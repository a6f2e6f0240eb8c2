//! No call that appends, allocates, frees or builds is forgotten: the manual lists each.

use krec_tests::{Lab, on_level_zero};
use macro_rules_attribute::apply;
use regex::Regex;

use crate::vendor::listed_under;
use crate::{header, hooks};

const PREFIX: &str = "ze";

#[apply(on_level_zero)]
fn every_call_that_appends_allocates_frees_or_builds_is_hooked_or_listed(lab: &Lab) {
    let Some(header) = header(lab) else { return };
    let (hooks, mut listed) = (hooks(lab), listed_under(PREFIX, "Calls that are handled"));
    listed.extend(listed_under(PREFIX, "Calls that are not handled"));
    let needless = listed_under(PREFIX, "Calls that need no hook");
    let concerns = Regex::new(concat!(
        "Append|Execute|Mutable|Clone|Capture|MemAlloc|Free|Map$|Unmap|OpenIpc|KernelSet|",
        "(Module|Kernel|Image|Sampler|Context|CommandQueue|CommandList)(Create|Destroy|DynamicLink)",
    ))
    .unwrap();
    let calls: Vec<_> = header.calls.keys().filter(|call| concerns.is_match(call)).collect();
    assert!(calls.len() > 70, "{calls:?}");
    // One row stands for every command that is only held.
    let is_held = |call: &str| call.starts_with("zeCommandListAppend") && !call.contains("Launch");
    let accounted_for = |call: &str| match hooks.contains(call) {
        true => listed.contains(call) || is_held(call),
        false => needless.contains(call),
    };
    let forgotten: Vec<_> = calls.iter().filter(|call| !accounted_for(call)).collect();
    assert!(forgotten.is_empty(), "the manual does not account for {forgotten:?}");

    let is_unhooked = |call: &&String| header.calls.contains_key(*call) && !hooks.contains(*call);
    let unhooked: Vec<_> = listed.iter().filter(is_unhooked).collect();
    assert!(unhooked.is_empty(), "the manual lists {unhooked:?}, which have no hook");
}
