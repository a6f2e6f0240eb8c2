//! The signatures that krec declares are those of `cuda.h`.

use std::fmt::Write;
use std::fs;

use krec_tests::{Lab, Run, on_cuda};
use macro_rules_attribute::apply;
use regex::Regex;

use crate::header::{Header, INCLUDE};
use crate::in_repository;

/// Where an argument of one of our types goes, as a C condition on the header's type `theirs`.
fn same_class(ours: &str, theirs: &str) -> String {
    // GCC's classes: 1 for integers and enums, 5 for pointers.
    let class = format!("__builtin_classify_type(({theirs}){{0}})");
    let size = match ours.trim() {
        "u8" => 1,
        "c_int" | "c_uint" | "CUdevice" | "Status" => 4,
        _ => 8,
    };
    format!("sizeof({theirs}) == {size} && ({class} == 1 || {class} == 5)")
}

/// Has the C compiler check each of `conditions`, under the name of its call.
fn hold(lab: &Lab, header: &Header, conditions: &[(String, String)]) {
    let mut source = INCLUDE.to_owned();
    for (call, condition) in conditions {
        writeln!(source, "_Static_assert({condition}, \"{call}\");").unwrap();
    }
    fs::write(lab.path("check.c"), source).unwrap();
    Run::of(lab.command("cc").args(["-fsyntax-only", "check.c", "-I"]).arg(&header.folder))
        .exits(0);
}

#[apply(on_cuda)]
fn every_spelt_out_signature_has_the_headers_arguments(lab: &Lab) {
    let Some(header) = Header::read(lab) else { return };
    let signature = Regex::new(r"(?:fn (cu\w+)|\[(cu[\w\s,]+)\])\(([^()$]*)\)").unwrap();
    for (file, at_least) in [("shim/src/cuda/calls.rs", 55), ("device/src/cuda/driver.rs", 55)] {
        let source = fs::read_to_string(in_repository(file)).unwrap();
        let (mut conditions, mut checked) = (Vec::new(), 0);
        for found in signature.captures_iter(&source) {
            let ours: Vec<_> =
                found[3].split(',').filter_map(|argument| argument.split_once(':')).collect();
            for call in found.get(1).or(found.get(2)).unwrap().as_str().split(',').map(str::trim) {
                let theirs =
                    header.calls.get(call).unwrap_or_else(|| panic!("cuda.h has no {call}"));
                assert_eq!(ours.len(), theirs.len(), "{call}");
                let each =
                    ours.iter().zip(theirs).map(|((_, ours), theirs)| same_class(ours, theirs));
                conditions.extend(each.map(|condition| (call.to_owned(), condition)));
                checked += 1;
            }
        }
        assert!(checked >= at_least, "only {checked} signatures were found in {file}");
        hold(lab, &header, &conditions);
    }
}

#[apply(on_cuda)]
fn every_hook_takes_no_more_than_an_opaque_one_forwards(lab: &Lab) {
    const REGISTERS: usize = 6;
    const STACK_WORDS: usize = 10;
    let Some(header) = Header::read(lab) else { return };
    let mut conditions = Vec::new();
    for hook in crate::hooks(lab) {
        let Some(types) = header.calls.get(&hook) else { continue };
        assert!(!types.iter().any(|it| matches!(it.trim(), "float" | "double")), "{hook}");
        // A struct of over two words goes on the stack, even while there are registers left.
        let words = |limit: &str| {
            let each = types
                .iter()
                .map(|it| format!("(sizeof({it}) {limit} 16) * ((sizeof({it}) + 7) / 8)"));
            each.collect::<Vec<_>>().join(" + ")
        };
        let (small, large) = (words("<="), words(">"));
        conditions.push((
            hook,
            format!(
                "({small} > {REGISTERS} ? {small} - {REGISTERS} : 0) + {large} <= {STACK_WORDS}"
            ),
        ));
    }
    assert!(conditions.len() > 200);
    hold(lab, &header, &conditions);
}
