//! The rules for naming variables that SPIR-V and zebin share.

use std::collections::HashMap;

/// How the names start that clang gives to string literals, and to `__func__` and its kin.
const LITERALS: [&str; 4] = [".str", "__func__.", "__FUNCTION__.", "__PRETTY_FUNCTION__."];

pub(super) fn is_literal(name: &str) -> bool {
    LITERALS.iter().any(|start| name.starts_with(start))
}

/// Tells apart private variables of one name, by how often each name was asked for.
#[derive(Default)]
pub(super) struct Distinct(HashMap<String, usize>);

impl Distinct {
    /// `name` the first time, and then `name#2` and so on.
    pub(super) fn name(&mut self, name: String) -> String {
        let count = *self.0.entry(name.clone()).and_modify(|count| *count += 1).or_insert(1);
        if count > 1 { format!("{name}#{count}") } else { name }
    }
}
