//! The signatures, constants, structures and table slots that krec declares are the headers'.

use krec_device::level_zero::tables::TABLES;
use krec_tests::{Lab, on_level_zero};
use macro_rules_attribute::apply;
use regex::Regex;

use crate::types::{constants_in, fields_in, is_passed_as, same_layout, types_in};
use crate::vendor::header::is_forwarded;
use crate::vendor::source;
use crate::{header, hooks};

const ABI: &str = "device/src/level_zero/abi.rs";
const CALLS: &str = "device/src/level_zero/calls.rs";
const HOOKS: &str = "shim/src/level_zero/calls.rs";

/// The names and argument types of the calls in a list.
fn signatures(list: &str) -> Vec<(&str, Vec<&str>)> {
    let call = Regex::new(r"(?:fn (ze\w+)|\[([\w\s,]+)\])\(([^()]*)\)").unwrap();
    let each = call.captures_iter(list).flat_map(|found| {
        let names = found.get(1).or(found.get(2)).unwrap().as_str().split(',');
        let types = types_in(found.get(3).unwrap().as_str());
        names.map(move |name| (name.trim(), types.clone()))
    });
    each.collect()
}

fn about(name: &str, conditions: Vec<String>) -> impl Iterator<Item = (String, String)> {
    (0..).map(move |index| format!("{name}, condition {index}")).zip(conditions)
}

#[apply(on_level_zero)]
fn every_signature_has_the_headers_arguments(lab: &Lab) {
    let Some(header) = header(lab) else { return };
    let (calls, list) = (source(CALLS), source(HOOKS));
    // Intel's extensions are in no header of the specification.
    let (list, _) = list.split_once("extensions {").unwrap();
    let (plain, commands) = list.split_once("commands {").unwrap();
    let mut hooked = signatures(commands);
    hooked.iter_mut().for_each(|(_, types)| types.extend(["Handle", "u32", "*const Handle"]));
    hooked.extend(signatures(plain));
    assert_eq!(hooked.len(), hooks(lab).len());
    let made = signatures(&calls);
    assert_eq!(made.len(), calls.matches("    fn ze").count());

    let mut conditions = Vec::new();
    for (name, ours) in hooked.iter().chain(&made) {
        let theirs = &header.calls[*name];
        assert_eq!(ours.len(), theirs.len(), "{name}");
        let each = ours.iter().zip(theirs).map(|(ours, theirs)| is_passed_as(ours, theirs));
        conditions.extend(about(name, each.chain([is_forwarded(theirs)]).collect()));
    }
    header.hold(lab, &conditions);
}

#[apply(on_level_zero)]
fn every_constant_has_the_headers_value(lab: &Lab) {
    let Some(header) = header(lab) else { return };
    let source = source(ABI);
    let constants = constants_in(&source);
    assert_eq!(constants.len(), source.matches("pub const ZE_").count());
    let each = constants.into_iter().map(|(name, condition)| (name.into(), condition));
    header.hold(lab, &each.collect::<Vec<_>>());
}

#[apply(on_level_zero)]
fn every_structure_has_the_headers_size_and_offsets(lab: &Lab) {
    let Some(header) = header(lab) else { return };
    let source = source(ABI);
    let structure = Regex::new(r"(?:struct (ze_\w+)|(ze_\w+) =\s+ZE_\w+) \{([^}]*)\}").unwrap();
    let mut conditions = Vec::new();
    for found in structure.captures_iter(&source) {
        let mut fields = fields_in(found.get(3).unwrap().as_str());
        if found.get(2).is_some() {
            fields.splice(..0, [("stype", "u32"), ("pNext", "*const c_void")]);
        }
        let name = found.get(1).or(found.get(2)).unwrap().as_str();
        conditions.extend(about(name, same_layout(name, "1", &fields)));
    }
    let declared = source.matches("struct ze_").count() + source.matches("_t =").count();
    assert_eq!(structure.find_iter(&source).count(), declared);
    header.hold(lab, &conditions);
}

#[apply(on_level_zero)]
fn every_slot_is_where_the_headers_table_has_that_call(lab: &Lab) {
    let Some(header) = header(lab) else { return };
    let mut conditions = Vec::new();
    for table in TABLES {
        let theirs = format!("__typeof__(*({})0)", header.calls[table.getter][1]);
        let title = table.getter.trim_start_matches("zeGet").trim_end_matches("ProcAddrTable");
        let prefix = format!("ze{}", title.trim_end_matches("Exp").trim_end_matches("Global"));
        let place = format!("offsetof(ze_dditable_driver_t, {title}) == 8 + 8 * {}", table.place);
        conditions.push((title.into(), place));
        for (call, slot) in table.slots {
            let member = format!("pfn{}", call.strip_prefix(&prefix).unwrap());
            let place = format!("offsetof({theirs}, {member}) == {slot} * sizeof(void *)");
            let kind = format!(
                "__builtin_types_compatible_p(__typeof__((({theirs} *)0)->{member}), __typeof__(&{call}))"
            );
            conditions.extend(about(call, vec![place, kind]));
        }
    }
    header.hold(lab, &conditions);
}

#[apply(on_level_zero)]
fn every_call_has_a_slot_and_every_hooks_table_is_patched(lab: &Lab) {
    let table_of = |call: &str| {
        let found = TABLES.iter().find(|table| table.slots.iter().any(|(name, _)| *name == call));
        found.unwrap_or_else(|| panic!("{call} has no slot")).getter
    };
    let list = source(HOOKS);
    for hook in hooks(lab) {
        assert!(list.contains(table_of(&hook)), "the table of {hook} is not patched");
    }
    for (call, _) in signatures(&source(CALLS)) {
        table_of(call);
    }
}
