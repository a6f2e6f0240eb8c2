//! What a wrong kernel gets, at load or while it runs.

use krec_sim_ptx::FaultKind::*;
use krec_sim_ptx::{Grid, Launch, Program};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use crate::device::{Device, module};

const DECLARATIONS: &str = ".const .u32 c = 1; .shared .u32 s[2]; .extern .func missing(); \
    .func endless() { call endless; } .extern .func free(.param .b64 a);";

#[test]
fn a_fault_says_what_happened_and_where() {
    let cases = [
        ("ld.global.u32 r, [out+8];", IllegalAddress, "4-byte read at global"),
        ("st.u8 [0], 1;", IllegalAddress, "1-byte write at global address 0x0"),
        ("ld.v2.u16 {h, h1}, [out+2];", MisalignedAddress, "misaligned 4-byte read"),
        ("st.shared.u32 [s+2], 1;", MisalignedAddress, "write at shared"),
        ("st.shared.u32 [s+8], 1;", IllegalAddress, "write at shared"),
        ("ld.shared.u32 r, [s+-4];", IllegalAddress, "read at shared"),
        ("cvta.shared.u64 d, s; ld.global.u32 r, [d];", IllegalAddress, "read at global"),
        (".local .u32 l; ld.u32 r, [l+4];", IllegalAddress, "read at local"),
        (".local .u32 l; red.add.u32 [l], 1;", IllegalAddress, "atomic outside"),
        ("ld.param.u32 r, [first+8];", IllegalAddress, "read at param"),
        ("st.param.u32 [first], 1;", IllegalAddress, "write at param"),
        ("cvta.const.u64 d, c; st.u32 [d], 2;", IllegalAddress, "write at global"),
        ("ld.const.u32 r, [out];", IllegalAddress, "read at const"),
        ("ld.u32 r, [d];", MisalignedAddress, "0xdbdbdbdbdbdbdbdb"),
        ("call endless;", IllegalAddress, "stack overflow"),
        ("t: .callprototype _ (); call out, t;", IllegalAddress, "no function is at"),
        ("t: .callprototype _ (); mov.u64 d, endless; call d, (r), t;", IllegalUse, "prototype"),
        ("add.u64 d, out, 1; call free, (d);", IllegalAddress, "malloc did not return"),
        ("t: .branchtargets a; brx.idx 1, t; a:", IllegalUse, "index 1 is out of range"),
        ("cp.async.ca.shared.global [s], [out], 4, 5;", IllegalUse, "told to read 5"),
        ("cp.async.ca.shared.global [s], [out+2], 4, 1;", MisalignedAddress, "read at global"),
        ("cp.async.ca.shared.global [s+8], [out], 4;", IllegalAddress, "write at shared"),
        ("ldmatrix.sync.aligned.m8n8.x1.b16 {r}, [out];", IllegalAddress, "not shared memory"),
        (
            "setp.eq.u32 p, %laneid, 9; @p exit; movmatrix.sync.aligned.m8n8.trans.b16 r, r;",
            IllegalUse,
            "deadlock waiting for all 32 lanes",
        ),
        ("trap;", Trap, "trap"),
        ("bar.sync 16;", IllegalUse, "no barrier 16"),
        ("bar.sync 0, 48;", IllegalUse, "not whole warps"),
        ("bar.sync 1, 96;", IllegalUse, "deadlock waiting for barrier 1"),
        ("bar.sync %warpid;", IllegalUse, "deadlock waiting for barrier 0"),
        ("bar.arrive 0, 96; bar.sync 0, 96;", IllegalUse, "arrives twice"),
        ("mad.lo.u32 r, %warpid, 32, 64; bar.sync 0, r;", IllegalUse, "different counts"),
        ("bar.warp.sync 1;", IllegalUse, "lane 1 is not in its own member mask"),
        ("setp.eq.u32 p, %laneid, 0; @p bar.warp.sync 3; bar.sync 0;", IllegalUse, "for lanes"),
    ];
    for (body, kind, text) in cases {
        let fault = Device::load(&[module(DECLARATIONS, body)]).output("k", 1, 64, 1).unwrap_err();
        assert_eq!(fault.kind, kind, "{body}: {fault}");
        assert!(fault.message.contains(text), "{body}: {fault}");
    }
}

#[test]
fn a_fault_names_its_thread_and_stays() {
    let body = "setp.eq.u32 p, %tid.y, 2; setp.eq.and.u32 p, %ctaid.z, 1, p;\n@p trap;";
    let mut device = Device::load(&[module("", body)]);
    let launch = Launch { grid: [1, 1, 2], block: [1, 3, 1], ..device.launch("k", 1, 1, &[0]) };
    let mut grid = Grid::new(device.instance.clone(), launch).unwrap();
    let fault = grid.run(&mut device.memory, 1000).unwrap_err();
    assert_eq!(
        fault.message,
        "trap, in kernel k, block [0, 0, 1], thread [0, 2, 0], at PTX line 6"
    );
    assert_eq!(grid.run(&mut device.memory, 1000), Err(fault));
}

#[test]
fn registers_and_on_chip_memory_start_as_junk() {
    let body = ".local .u32 l; ld.local.u32 r1, [l]; ld.shared.u32 r2, [s];
        st.u32 [out], r; st.u32 [out+8], r1; st.u32 [out+16], r2;";
    let words = Device::load(&[module(DECLARATIONS, body)]).output("k", 1, 1, 3).unwrap();
    assert!(!words.contains(&0), "{words:x?}");
}

#[test]
fn bad_ptx_is_refused_with_its_line() {
    let cases = [
        ("frobnicate.b32 r, r;", "frobnicate.b32: unknown instruction"),
        ("add.quick.u32 r, r, r;", "add.quick.u32: unknown modifier .quick"),
        ("add.b32 r, r, r;", "add.b32: a type is missing or not supported"),
        ("fma.f32 r, r, r, r;", "fma.f32: it needs a rounding mode"),
        ("add.u32 r, r;", "add.u32: too few operands"),
        ("not.b32 r, r, r;", "not.b32: too many operands"),
        ("add.u32 r, d, 1;", "add.u32: d is not a 32-bit register"),
        ("mov.u32 r4, 1;", "mov.u32: r4 is not declared"),
        ("mov.u32 r, c;", "mov.u32: the address of c does not fit in 32 bits"),
        ("ld.global.u32 r, [s];", "ld.global.u32: s is in another state space"),
        ("st.const.u32 [c], 1;", "st.const.u32: constant memory is read-only"),
        (
            "cp.async.cg.shared.global [s], [d], 8;",
            "cp.async.cg.shared.global: it cannot copy 8 bytes",
        ),
        (
            "mma.m16n8k4.row.col.f32.f16.f16.f32;",
            "mma.m16n8k4.row.col.f32.f16.f16.f32: these types and this shape are not supported together",
        ),
        ("mov.u64 d, s[1];", "only an array index of 0 is supported"),
        ("bra nowhere;", "bra: nowhere is not declared"),
        ("call missing;", "call: unresolved symbol missing"),
        ("call endless, (r);", "call: its arguments or results do not match the function's"),
        (".texref t;", "expected a known directive, found `.texref`"),
        ("mov.u32 r, 09;", "expected a valid number, found `09`"),
        ("a: a:", "a is declared twice"),
    ];
    for (body, text) in cases {
        let error = Program::link(&[&module(DECLARATIONS, body)]).unwrap_err();
        assert_eq!(error.to_string(), format!("PTX line 5: {text}"));
    }
}

#[test]
fn a_launch_that_the_kernel_forbids_is_refused() {
    let with = |limit: &str| Device::load(&[module("", "").replacen(") {", limit, 1)]);
    let cases = [
        (with(") .maxntid 8, 2 {"), 1, 17, &[0][..], "between 1 and 16 threads"),
        (with(") .reqntid 8 {"), 1, 4, &[0], "requires [8, 1, 1]"),
        (with(") {"), 0, 1, &[0], "is empty"),
        (with(") {"), 1, 1, &[], "8 bytes of parameters, not 0"),
    ];
    for (device, blocks, threads, arguments, text) in cases {
        let launch = device.launch("k", blocks, threads, arguments);
        let error = Grid::new(device.instance, launch).err().expect(text);
        assert!(error.to_string().contains(text), "{error}");
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::with_cases(1000)
    })]

    #[test]
    fn damaged_ptx_loads_or_names_a_line(
        at: prop::sample::Index,
        removed in 0..8usize,
        inserted in "[-{}()\\[\\]<>.,;:@!|\"/*0-9a-fxé ]{0,3}",
    ) {
        let body = "a: ld.v2.u32 {r, r1}, [s+0]; @!p bra a; mov.b64 d, {r, r1}; call free, (d);";
        let mut text = module(&format!("{DECLARATIONS} .global .u64 g[][2] = {{{{c, 1}}}};"), body);
        let at = at.index(text.len() - removed);
        text.replace_range(at..at + removed, &inserted);
        if let Err(error) = Program::link(&[&text]) {
            prop_assert!(error.to_string().starts_with("PTX line "), "{error}");
        }
    }
}
