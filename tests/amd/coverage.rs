//! No call that launches, allocates, frees or loads code is forgotten: the manual lists each.

use std::collections::BTreeSet;

use krec_tests::{Lab, Run, on_hip};
use macro_rules_attribute::apply;
use regex::Regex;

use crate::vendor::{compile, listed_under, run_both, warned_of};
use crate::{HIP, exports_of, family, headers, hooks, unmangled};

const PREFIX: &str = "hip";

fn unhandled() -> BTreeSet<String> {
    listed_under(PREFIX, "Calls that are not handled")
}

/// Of `names`, calls those that the runtime has, and returns them with both runs.
fn call_with_zeros(lab: &Lab, names: &BTreeSet<String>) -> (Vec<String>, [Run; 2]) {
    lab.simulate("SIM_DEVICES=0");
    let names = Vec::from_iter(exports_of(lab, HIP).intersection(names).cloned());
    compile(lab, "vendor/call.c", "-o call");
    let [bare, shimmed] = run_both(lab, &format!("./call {HIP} {}", names.join(" ")));
    assert_eq!(bare.stdout.lines().count(), 2 * names.len());
    assert_eq!(bare.stdout, shimmed.stdout);
    (names, [bare, shimmed])
}

#[apply(on_hip)]
fn every_call_that_launches_allocates_frees_or_loads_is_hooked_or_listed(lab: &Lab) {
    let Some([.., newest]) = headers::read(lab) else { return };
    let (hooks, unhandled) = (hooks(lab), unhandled());
    let handled = listed_under(PREFIX, "Calls that are handled");
    let needless = listed_under(PREFIX, "Calls that need no hook");
    let concerns = Regex::new(concat!(
        "Launch|[Aa]lloc|Free|Load|Unload|Link|Map|Unmap|Memcpy[^N]*$|Memset[^N]*$|HostRegister|",
        "__hip(R|Unr)egister|IpcOpenMem|Import.*(Memory|Pointer|Shareable)|",
        "(Mem|Pool|Array|3D|Object)(Create|Destroy|Release)|Create\\w+Object",
    ))
    .unwrap();
    // These only ask about memory, or belong to something that is none.
    let unrelated = Regex::new(
        "[GS]etParams|Granularity|Properties|UserObject|LinkType|TexRefGet|^hsa_|^hiprtc",
    )
    .unwrap();

    // The newest header stands for the runtime that is not at hand.
    let calls = exports_of(lab, HIP).into_iter().chain(newest.header.calls.into_keys());
    let calls: BTreeSet<_> =
        calls.filter(|it| concerns.is_match(it) && !unrelated.is_match(it)).collect();
    assert!(calls.len() > 150, "{calls:?}");
    let is_copy = |call: &str| call.contains("Memcpy") || call.contains("Memset");
    let accounted_for = |call: &String| match hooks.contains(call) {
        true => {
            unhandled.contains(unmangled(call)) || handled.contains(family(call)) || is_copy(call)
        }
        false => needless.contains(family(call)),
    };
    let forgotten: Vec<_> = calls.iter().filter(|call| !accounted_for(call)).collect();
    assert!(forgotten.is_empty(), "the manual does not account for {forgotten:?}");

    let unhooked: Vec<_> = handled.union(&unhandled).filter(|it| !hooks.contains(*it)).collect();
    assert!(unhooked.is_empty(), "the manual lists {unhooked:?}, which have no hook");
}

#[apply(on_hip)]
fn each_unhandled_call_warns_once_and_gets_the_runtimes_answer(lab: &Lab) {
    let (names, [_, shimmed]) = call_with_zeros(lab, &unhandled());
    assert!(names.len() > 5, "{names:?}");
    assert_eq!(warned_of(&shimmed), names);
}

#[apply(on_hip)]
fn no_other_hook_warns_or_changes_the_runtimes_refusal(lab: &Lab) {
    let (mut others, unhandled) = (hooks(lab), unhandled());
    // Registration has no status to refuse with, and trusts its caller.
    others.retain(|hook| !unhandled.contains(unmangled(hook)) && !hook.starts_with("__hip"));
    let (names, [bare, shimmed]) = call_with_zeros(lab, &others);
    assert!(names.len() > 80, "{names:?}");
    assert_eq!(bare.stderr, shimmed.stderr);
}
