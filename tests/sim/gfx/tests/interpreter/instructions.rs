//! Instructions and modifiers that compiled kernels seldom have, against results worked by hand.

use crate::device::Device;
use crate::toolchain::assemble;

#[test]
fn instructions_give_the_results_that_the_manual_defines() {
    let lines = include_str!("instructions.txt").lines();
    let lines = lines.filter(|line| !line.is_empty() && !line.starts_with('#'));
    let cases = Vec::from_iter(lines.map(|line| line.split_once(" => ").expect(line)));
    let store = "s_mov_b64 exec, -1; v_lshlrev_b32 v0, 3, v0; global_store_dword v0, v1, s[4:5]";
    let setup = "v_mov_b32 v1, 0x77; v_mov_b32 v2, 0x8899aabb; v_mov_b32 v3, 0x11223344";
    let bodies = Vec::from_iter(cases.iter().map(|(body, _)| format!("{setup}; {body}; {store}")));
    let Some(code) = assemble(bodies.iter().map(String::as_str)) else { return };
    let mut wrong = Vec::new();
    for (index, (body, expected)) in cases.into_iter().enumerate() {
        let lanes = Device::new(&code).transform(&format!("k{index}"), 64, 64, &[5; 64]);
        for expected in expected.split(' ') {
            let (lane, value) = expected.split_once(':').unwrap_or(("0", expected));
            let got = lanes[lane.parse::<usize>().unwrap()];
            if got != u64::from_str_radix(value, 16).unwrap() {
                wrong.push(format!("{body}: lane {lane} has {got:x}, not {value}"));
            }
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}
