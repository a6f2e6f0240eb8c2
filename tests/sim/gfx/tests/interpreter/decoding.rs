//! The decoder against LLVM's disassembler, and against arbitrary words.

use std::collections::{BTreeMap, BTreeSet};

use krec_sim_gfx::{Cause, Dispatch, mnemonic};

use crate::device::Device;
use crate::toolchain::{assemble, filter, rocm};

/// Each format's fixed bits, the position of its opcode, and how many opcodes it has.
const FORMATS: [(u32, u32, u32); 17] = [
    (0x8000_0000, 23, 96),
    (0xb000_0000, 23, 29),
    (0xbe80_0000, 8, 256),
    (0xbf00_0000, 16, 128),
    (0xbf80_0000, 16, 128),
    (0xc000_0000, 18, 64),
    (0x0000_0100, 25, 62),
    (0x7e00_0100, 9, 256),
    (0x7c00_0100, 17, 256),
    (0xd000_0000, 16, 896),
    (0xd380_4000, 16, 128),
    (0xd800_0000, 17, 256),
    (0xd801_0000, 17, 256),
    (0xdc00_0000, 18, 128),
    (0xdc00_4000, 18, 128),
    (0xdc00_8000, 18, 128),
    (0xe000_0000, 18, 128),
];

fn first_words() -> impl Iterator<Item = u32> {
    FORMATS.into_iter().flat_map(|(bits, at, count)| (0..count).map(move |code| bits | code << at))
}

fn hex(words: &[u32]) -> String {
    let bytes = words.iter().flat_map(|word| word.to_le_bytes());
    bytes.map(|byte| format!("{byte:#04x}")).collect::<Vec<_>>().join(",")
}

#[test]
fn opcodes_have_the_names_that_llvm_gives_them() {
    let Some(mut llvm) = rocm("llvm-mc-15") else { return };
    // One of these second words suits each number of operands.
    let seconds = [0, 0x100, 0x2_0100, 0x402_0100, 0x1800_0100];
    let lines = first_words().flat_map(|word| seconds.map(|second| hex(&[word, second])));
    let input: String = lines.map(|line| line + ",0,0,0x80,0xbf\n").collect();
    llvm.args(["-arch=amdgcn", "-mcpu=gfx90a", "-disassemble", "-show-encoding"]);
    let listing = String::from_utf8(filter(&mut llvm, input.as_bytes())).unwrap();
    let named = listing.lines().filter_map(|line| {
        let name = line.split_whitespace().next()?;
        let name = name.trim_end_matches("_e32").trim_end_matches("_e64");
        Some((&line.split_once("encoding: [")?.1[..19], name))
    });
    let named: BTreeMap<&str, &str> = named.collect();
    let mut agreed = BTreeSet::new();
    for word in first_words() {
        let Some(&theirs) = named.get(&*hex(&[word])) else { continue };
        let unnamed = ["mfma", "_format_"].iter().any(|family| theirs.contains(family));
        assert_eq!(mnemonic(word).as_deref(), (!unnamed).then_some(theirs), "{word:#x}");
        agreed.insert(theirs);
    }
    assert!(agreed.len() > 900, "{}", agreed.len());
}

#[test]
fn arbitrary_operands_run_or_fault_but_never_panic() {
    let mut state = 1u32;
    let mut random = || {
        state = state.wrapping_mul(747796405).wrapping_add(2891336453);
        state ^ state >> 15
    };
    let Some(code) = assemble([".p2align 4; s_nop 0; s_nop 0"]) else { return };
    let mut device = Device::new(&code);
    let launch = device.launch("k0", [64, 1, 1], [64, 1, 1], &[0]);
    let (kernel, mut ran) = (device.address("k0"), 0);
    for word in first_words().filter(|word| mnemonic(*word).is_some()) {
        // Sparse bits make registers that exist, and modifiers that are absent.
        for sparseness in [1, 2, 3, 3, 4, 4, 5, 5] {
            let mut noise = || (0..sparseness).fold(u32::MAX, |bits, _| bits & random());
            let words = u64::from(word | noise() & 0xffff) | u64::from(noise()) << 32;
            device.words(kernel)[2] = words;
            let outcome = Dispatch::new(launch).run(&mut device, 4).map_err(|fault| fault.cause);
            ran += u32::from(!matches!(outcome, Err(Cause::UnknownInstruction { .. })));
        }
    }
    assert!(ran > 2000, "only {ran} were decoded");
}
