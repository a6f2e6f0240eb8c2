//! The same C++ expressions give the same results on the interpreter and on the host.

use std::process::Command;
use std::sync::LazyLock;

use crate::device::Device;
use crate::toolchain::{compile, filter, rocm, source};

const CASES: usize = 1000;
const SEMANTICS: &str = "-fwrapv -ffp-contract=off";

/// Three operands and room for a result: every pair of edge values, then seeded random words.
fn cases() -> Vec<u64> {
    let singles = [1.0, -2.5, 3e38, 1e-38, 1e-42, f32::INFINITY, f32::NAN, -0.0];
    let doubles = [1.0, -0.0, 1.7e308, 3e-308, 5e-320, f64::NEG_INFINITY, f64::NAN];
    let mut edges = vec![0, 1, 63, 0x7fff, 0xffff_ffff, i64::MAX as u64, u64::MAX];
    edges.extend(singles.map(|single| u64::from(single.to_bits())));
    edges.extend(doubles.map(f64::to_bits));
    let mut state = 1u64;
    let mut random = || {
        state = state.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        state ^ state >> 29
    };
    let case = |index: usize| match edges.get(index / edges.len()) {
        Some(&a) => [a, edges[index % edges.len()], edges[random() as usize % edges.len()], 0],
        None => [random(), random(), random(), 0],
    };
    (0..CASES).flat_map(case).collect()
}

/// What the host prints.
static REFERENCE: LazyLock<Option<String>> = LazyLock::new(|| {
    let folder = tempfile::tempdir().unwrap();
    let program = folder.path().join("reference");
    let mut clang = rocm("clang++-15")?;
    clang.args(["-std=c++17", "-Wall", "-Wextra", "-Werror"]).args(SEMANTICS.split(' '));
    filter(clang.arg(source("reference.cpp")).arg("-o").arg(&program), &[]);
    let input: Vec<u8> = cases().into_iter().flat_map(u64::to_le_bytes).collect();
    Some(String::from_utf8(filter(&mut Command::new(program), &input)).unwrap())
});

fn agrees(name: &str, got: u64, expected: u64) -> bool {
    let error = (f64::from_bits(got) / f64::from_bits(expected) - 1.0).abs();
    got == expected
        || name.starts_with("near_") && error < if name.ends_with("64") { 1e-15 } else { 1e-6 }
}

fn check(level: &str, variants: &[(&str, u16)]) {
    let Some(code) = compile("expressions.hip", &format!("{level} {SEMANTICS}")) else { return };
    let (reference, cases) = (REFERENCE.as_ref().unwrap(), cases());
    assert!(reference.lines().count() > 40);
    let mut wrong = Vec::new();
    for line in reference.lines() {
        let (name, expected) = line.split_once(' ').unwrap();
        let expected: Vec<u64> = expected.split(' ').map(|word| word.parse().unwrap()).collect();
        assert_eq!(expected.len(), CASES);
        for (variant, group) in variants {
            let kernel = format!("{name}_{variant}");
            let rows = Device::new(&code).transform(&kernel, CASES as u32, *group, &cases);
            let mut pairs = rows.chunks(4).zip(&expected);
            if let Some((row, expected)) = pairs.find(|(row, want)| !agrees(name, row[3], **want)) {
                wrong.push(format!("{kernel}: {row:x?} should end with {expected:x}"));
            }
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn optimised_expressions_agree_with_the_host_on_both_units() {
    check("-O2", &[("lanes", CASES as u16), ("uniform", 1)]);
}

#[test]
fn unoptimised_expressions_agree_with_the_host() {
    check("-O0", &[("lanes", CASES as u16)]);
}
