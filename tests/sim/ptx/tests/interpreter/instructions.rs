//! Single instructions against the known answers in `instructions.txt`.

use crate::device::{Device, module};
use crate::toolchain::assert_assembles;

/// `name=hex` pairs.
fn assignments(text: &str) -> impl Iterator<Item = (&str, u64)> {
    let pairs = text.split_whitespace().map(|pair| pair.split_once('=').unwrap());
    pairs.map(|(name, value)| (name, u64::from_str_radix(value, 16).unwrap()))
}

fn type_of(register: &str) -> &str {
    match &register[..1] {
        "h" => "b16",
        "r" => "b32",
        "d" => "b64",
        _ => "pred",
    }
}

/// Each case's line, its kernel body, and the words that it leaves after a scratch word.
fn cases() -> impl Iterator<Item = (&'static str, String, Vec<u64>)> {
    let lines = include_str!("instructions.txt").lines();
    lines.filter(|line| !line.is_empty() && !line.starts_with('#')).map(|line| {
        let (inputs, rest) = line.split_once(':').unwrap();
        let (code, outputs) = rest.split_once(" => ").unwrap();
        let mut body = String::new();
        for (name, value) in assignments(inputs) {
            body += &format!("mov.{} {name}, {value:#x};", type_of(name));
        }
        body += &format!("{code}{}", if code.ends_with('}') { "" } else { ";" });
        for ((name, _), offset) in assignments(outputs).zip((8..).step_by(8)) {
            body += &match type_of(name) {
                "pred" => format!("@{name} st.u8 [out+{offset}], 1;"),
                ty => format!("st.{ty} [out+{offset}], {name};"),
            };
        }
        (line, body, assignments(outputs).map(|(_, value)| value).collect())
    })
}

#[test]
fn instructions_give_the_known_answers() {
    let wrong = cases().filter_map(|(line, body, expected)| {
        let words = Device::load(&[module("", &body)]).output("k", 1, 1, 1 + expected.len());
        let words = words.expect(line);
        (words[1..] != expected).then(|| format!("{line}, but it gave {:x?}", &words[1..]))
    });
    assert_eq!(wrong.collect::<Vec<_>>(), [""; 0]);
}

#[test]
fn nvidias_assembler_accepts_every_case() {
    let bodies: Vec<_> = cases().map(|(_, body, _)| body).collect();
    assert_assembles(&module("", &bodies.join("\n")));
}
