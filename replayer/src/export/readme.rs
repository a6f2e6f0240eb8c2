//! Writes a reproducer's README.
//!
//! A capture's text goes into indented blocks alone, a line at a time, where Markdown acts on nothing.

use krec_capture::{Descriptor, Status, demangle, printable};

use crate::Rules;

pub fn text(descriptor: &Descriptor, rules: &Rules, has_answers: bool) -> String {
    let Descriptor { kernel, shape, symptom, non_finite, note, warnings, .. } = descriptor;
    let mut facts = vec![("kernel", demangle(kernel).into()), ("shape", shape.to_string())];
    facts.extend(symptom.map(|symptom| ("symptom", symptom.to_string())));
    facts.extend(non_finite.map(|found| ("seen", found.to_string())));
    facts.extend(descriptor.reduction.as_ref().map(|it| ("memory", it.to_string())));
    facts.push(("compared with", reference(descriptor, has_answers).into()));
    if !rules.ignore.is_empty() || rules.tolerances().next().is_some() {
        facts.push((
            "allowing for",
            "tolerances or ignored memory: see the spans in launch.c".into(),
        ));
    }
    facts.extend(descriptor.setting());

    let mut text = String::from(
        "# A reproducer of one GPU kernel launch\n\n\
         It runs one launch that krec recorded from a program, on the memory in this folder, and\n\
         checks the output. It needs a C compiler and the vendor's driver, on Linux x86-64.\n\n    \
         make\n    ./repro\n",
    );
    let facts = facts.iter().map(|(label, value)| format!("{label:14} {value}"));
    text += &section("The launch", facts);
    text += &section("The sender's note", note.iter().flat_map(|it| it.lines()).map(String::from));
    text += &section("Warnings", warnings.iter().cloned());
    text +=
        &section("Where it was launched", descriptor.call_stack.iter().map(|it| it.to_string()));
    text + "\n" + include_str!("c/README.md")
}

fn reference(descriptor: &Descriptor, has_answers: bool) -> &'static str {
    match (descriptor.status == Status::Complete, has_answers) {
        (true, false) => "the recorded output",
        (true, true) => "the sender's right answers, and elsewhere the recorded output",
        (false, true) => "the sender's right answers",
        (false, false) => "nothing: no output was recorded",
    }
}

/// A heading and its lines, unless there are none.
fn section(heading: &str, lines: impl Iterator<Item = String>) -> String {
    let lines: String = lines.map(|line| format!("    {}\n", printable(&line, 1 << 16))).collect();
    if lines.is_empty() { lines } else { format!("\n## {heading}\n\n{lines}") }
}
