//! No call that launches, allocates, frees or loads code is forgotten: the manual lists each.

use std::collections::BTreeSet;

use krec_tests::{Lab, on_cuda};
use macro_rules_attribute::apply;
use regex::Regex;

use crate::header::{self, family};
use crate::vendor::{compile, exports, listed_under, warned_of};
use crate::{DRIVERS, driver_folder, run_both};

const PREFIX: &str = "cu";

/// An unhandled call is listed by its export's exact name, as its other versions may be handled.
fn unhandled() -> BTreeSet<String> {
    listed_under(PREFIX, "Calls that are not handled")
}

#[apply(on_cuda)]
fn every_call_that_launches_allocates_frees_or_loads_is_hooked_or_listed(lab: &Lab) {
    let (Some(header), Some(driver)) = (header::read(lab), driver_folder(DRIVERS[0])) else {
        return;
    };
    let (hooks, unhandled) = (crate::hooks(lab), unhandled());
    let (handled, needless) = (
        listed_under(PREFIX, "Calls that are handled"),
        listed_under(PREFIX, "Calls that need no hook"),
    );
    let concerns = Regex::new(concat!(
        "Launch|Alloc|Free|Load|Unload|Link|Map|Unmap|Memcpy[^N]*$|Memset[^N]*$|",
        "HostRegister|IpcOpenMem|Multicast|Import.*(Memory|Pointer|Shareable)|",
        "(Mem|Pool|Array|3D|Object)(Create|Destroy|Release)",
    ))
    .unwrap();
    // These only ask about memory, or belong to something that is none.
    let unrelated = Regex::new(
        "GetParams|Granularity|Properties|LoadingMode|IsLoaded|UserObject|MapFlags|^cudbg",
    )
    .unwrap();

    // The driver is newer than the header, so its own exports are walked too.
    let calls = header.calls.into_keys().chain(exports(&driver.join("libcuda.so.1")));
    let calls: BTreeSet<_> =
        calls.filter(|call| concerns.is_match(call) && !unrelated.is_match(call)).collect();
    assert!(calls.len() > 200, "{calls:?}");
    let is_copy = |call: &str| call.starts_with("cuMemcpy") || call.starts_with("cuMemset");
    let accounted_for = |call: &String| match hooks.contains(call) {
        true => unhandled.contains(call) || handled.contains(family(call)) || is_copy(call),
        false => needless.contains(family(call)),
    };
    let forgotten: Vec<_> = calls.iter().filter(|call| !accounted_for(call)).collect();
    assert!(forgotten.is_empty(), "the manual does not account for {forgotten:?}");

    let hooked_families: BTreeSet<_> = hooks.iter().map(|hook| family(hook)).collect();
    assert!(handled.iter().all(|call| hooked_families.contains(call.as_str())), "{handled:?}");
}

#[apply(on_cuda)]
fn each_unhandled_call_warns_once_and_gets_the_drivers_answer(lab: &Lab) {
    let Some(driver) = driver_folder(DRIVERS[0]) else { return };
    let unhandled = Vec::from_iter(unhandled());
    compile(lab, "vendor/call.c", "-o call");
    let [bare, shimmed] =
        run_both(lab, &driver, &format!("./call libcuda.so.1 {}", unhandled.join(" ")));
    assert_eq!(bare.stdout, shimmed.stdout);
    assert_eq!(warned_of(&shimmed), unhandled);
}

#[apply(on_cuda)]
fn no_other_hook_warns_or_changes_the_drivers_refusal(lab: &Lab) {
    let Some(driver) = driver_folder(DRIVERS[0]) else { return };
    // The driver's resolvers and 3D peer copies crash on zeros, with or without the shim.
    let left_out = Regex::new("^(dlsym|cuInit|cuGetProcAddress|cuMemcpy3DPeer)").unwrap();
    let others = crate::hooks(lab).into_iter().filter(|hook| !left_out.is_match(hook));
    let unhandled = unhandled();
    let others: Vec<_> = others.filter(|hook| !unhandled.contains(hook)).collect();
    compile(lab, "vendor/call.c", "-o call");
    let [bare, shimmed] =
        run_both(lab, &driver, &format!("./call libcuda.so.1 {}", others.join(" ")));
    assert_eq!(bare.stdout.lines().count(), 2 * others.len());
    assert_eq!((bare.stdout, shimmed.stderr.as_str()), (shimmed.stdout, ""));
}
