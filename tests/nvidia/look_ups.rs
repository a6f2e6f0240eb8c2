//! Every look-up gives what it would without krec, or the hook for that very export.

use std::collections::BTreeSet;
use std::fs;

use krec_tests::{Lab, on_cuda};
use macro_rules_attribute::apply;

use crate::header::{self, family};
use crate::vendor::{Answer, compile, exports, same_answers};
use crate::{DRIVERS, driver_folder, run_both};

#[apply(on_cuda)]
fn every_entry_point_at_every_version_and_flag_is_the_drivers_or_its_hook(lab: &Lab) {
    let Some(header) = header::read(lab) else { return };
    let hooks = crate::hooks(lab);
    let exported =
        header.calls.keys().chain(&hooks).map(String::as_str).filter(|name| *name != "dlsym");
    let names: BTreeSet<_> =
        exported.flat_map(|name| [name, family(name)]).chain(["cuNoSuchCall"]).collect();
    fs::write(lab.path("names"), Vec::from_iter(names).join("\n")).unwrap();
    // The last is newer than either driver.
    let versions: Vec<_> =
        header::versions(&header).iter().chain(&[13020, 99000]).map(u32::to_string).collect();
    compile(lab, "nvidia/programs/walk.c", "-o walk");

    for version in DRIVERS {
        let Some(driver) = driver_folder(version) else { return };
        let runs = run_both(lab, &driver, &format!("./walk {} <names", versions.join(" ")));
        let answers = same_answers(&runs);
        for Answer { question, export, hooked } in &answers {
            assert_ne!(*export, "unexported", "{question}");
            assert_eq!(*hooked, hooks.contains(*export), "{question} gave {export}");
        }
        let resolved = |export: &str| {
            answers
                .iter()
                .any(|answer| answer.export == export && answer.question.starts_with("v2 "))
        };
        for export in
            ["cuLaunchKernelEx_ptsz", "cuMemAlloc", "cuMemAlloc_v2", "cuCtxCreate_v4", "nothing"]
        {
            assert!(resolved(export), "the walk never reached {export} on {version}");
        }
    }
}

#[apply(on_cuda)]
fn dlsym_answers_in_every_scope_as_it_does_without_the_shim(lab: &Lab) {
    let Some(driver) = driver_folder(DRIVERS[1]) else { return };
    let layer = |number, name: &str, more: &str| {
        let flags = format!(
            "-shared -fPIC -DLAYER={number} -DLOOK_UP=look_up_from_{name} -o lib{name}.so {more}"
        );
        compile(lab, "nvidia/programs/layer.c", &flags);
    };
    std::os::unix::fs::symlink(driver.join("libcuda.so.1"), lab.path("libcuda.so")).unwrap();
    layer(1, "first", "");
    layer(2, "second", "");
    layer(3, "plugin", "-L. -Wl,--no-as-needed -lcuda");
    compile(lab, "nvidia/programs/scopes.c", "-o scopes -L. -Wl,--no-as-needed -lfirst -lsecond");

    // Hooked; hooked, but newer than this driver; not hooked; nobody's; libc's; the layers'.
    let names =
        "cuLaunchKernel cuMemcpyBatchAsync_v2 cuCtxSynchronize cuNoSuchCall cuserid cu_layer";
    assert!(crate::hooks(lab).contains("cuMemcpyBatchAsync_v2"));
    let runs = run_both(lab, &driver, &format!("./scopes {names}"));
    let answers = same_answers(&runs);
    let answer =
        |start: &str| answers.iter().find(|answer| answer.question.starts_with(start)).unwrap();

    assert!(answer("absent:library next cu_layer").question.ends_with("layer-2"));
    assert_eq!(answer("absent:program default cuLaunchKernel").export, "nothing");
    assert_eq!(answer("global:program driver cuMemcpyBatchAsync_v2").export, "nothing");
    for scope in [
        "local:plugin default",
        "local:program plugin",
        "global:program default",
        "global:program next",
        "global:program program",
        "global:program driver",
    ] {
        assert!(answer(&format!("{scope} cuLaunchKernel no-error")).hooked, "{scope}");
    }
}

#[apply(on_cuda)]
fn the_shim_exports_only_dlsym_and_names_of_the_drivers(lab: &Lab) {
    let Some(driver) = driver_folder(DRIVERS[0]) else { return };
    let (hooks, theirs) = (crate::hooks(lab), exports(&driver.join("libcuda.so.1")));
    assert_eq!(Vec::from_iter(hooks.difference(&theirs)), ["dlsym"]);
}
