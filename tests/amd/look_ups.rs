//! Every look-up gives what it would without krec, or the hook for that very export.

use std::collections::BTreeSet;
use std::fs;

use krec_tests::{Lab, Vendor, on_hip};
use macro_rules_attribute::apply;

use crate::vendor::{Answer, compile, run_both, same_answers};
use crate::{HIP, exports_of, hooks};

#[apply(on_hip)]
fn every_export_by_dlsym_and_by_the_resolver_is_the_runtimes_or_its_hook(lab: &Lab) {
    let (hooks, theirs) = (hooks(lab), exports_of(lab, HIP));
    let names: BTreeSet<_> =
        hooks.union(&theirs).map(String::as_str).chain(["hipNoSuchCall"]).collect();
    fs::write(lab.path("names"), Vec::from_iter(names).join("\n")).unwrap();
    compile(lab, "amd/programs/walk.c", "-o walk");

    let runs = run_both(lab, "./walk <names");
    let answers = same_answers(&runs);
    for Answer { question, export, hooked } in &answers {
        assert_eq!(*hooked, hooks.contains(*export), "{question} gave {export}");
    }
    let gave =
        |start: &str| answers.iter().find(|it| it.question.starts_with(start)).map(|it| it.export);
    assert_eq!(gave("dlsym hipMalloc"), Some("hipMalloc"));
    // The shim has this hook, and neither runtime has the call.
    assert_eq!(gave("dlsym hipLibraryLoadData"), Some("nothing"));
    if lab.vendor() == Vendor::Hip {
        assert_eq!(gave("resolver hipLaunchKernel 600"), Some("hipLaunchKernel"));
        assert_eq!(
            gave("resolver hipGetDeviceProperties 600"),
            Some("hipGetDevicePropertiesR0600")
        );
    }
}

/// A mistake in such a name would go unnoticed, since no header has it.
#[apply(on_hip)]
fn the_runtime_exports_the_cpp_names_of_the_launch_hooks(lab: &Lab) {
    let (mut mangled, theirs) = (hooks(lab), exports_of(lab, HIP));
    mangled.retain(|hook| hook.starts_with("_Z") && hook.contains("Launch"));
    assert!(!mangled.is_empty() && mangled.is_subset(&theirs), "{mangled:?}");
}
