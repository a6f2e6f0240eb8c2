//! Symbols across modules, initial values, and what a program says of itself.

use krec_sim_ptx::{Parameter, Program, Space, Visibility, target_of};

use crate::device::{Device, HEADER, module, words};

#[test]
fn strong_symbols_override_weak_ones_and_private_ones_stay_apart() {
    let user = module(
        ".global .u32 own = 1; .weak .global .u32 either = 2; .extern .global .u32 theirs; \
         .extern .func (.reg .b32 x) get();",
        "ld.global.u32 r, [own]; st.u32 [out], r; ld.global.u32 r, [either]; st.u32 [out+8], r;
         ld.global.u32 r, [theirs]; st.u32 [out+16], r; call (r), get; st.u32 [out+24], r;",
    );
    let library = format!(
        "{HEADER} .global .u32 own = 10; .visible .global .u32 either = 20, theirs = 30;
         .visible .func (.reg .b32 x) get() {{ ld.global.u32 x, [own]; ret; }}"
    );
    for sources in [[&user, &library], [&library, &user]] {
        assert_eq!(Device::load(&sources).output("k", 1, 1, 4).unwrap(), [1, 20, 30, 10]);
    }
    let error = Program::link(&[&library, &library]).unwrap_err();
    assert_eq!(error.to_string(), "PTX line 4: either is already defined, on line 4");
}

#[test]
fn initial_values_are_padded_and_relocated() {
    let device = Device::load(&[format!(
        "{HEADER} .const .u16 rows[2][2] = {{{{1}}, {{-1, 3}}}};
         .global .u64 pointers[] = {{generic(rows)+2, 7, pointers}};
         .global .u8 packed[8] = {{9, 0xff(rows+5), 0xff0000000000(generic(rows))}};"
    )]);
    let [rows, pointers, _] = *device.instance.addresses() else { panic!("three variables") };
    let value = |index| words(&device.instance.initial_bytes(index));
    assert_eq!(value(0), [0x0003_ffff_0000_0001]);
    assert_eq!(value(1), [rows + 2, 7, pointers]);
    assert_eq!(value(2), [0x0509 | ((rows >> 40) << 16)]);
}

#[test]
fn a_program_describes_its_variables_and_kernels() {
    let source = format!(
        "{HEADER} .visible .global .attribute(.managed) .align 16 .b8 m[20];
         .shared .u64 near[4], far[8], unused[100]; .extern .shared .b8 dynamic[];
         .func f() {{ st.shared.u8 [far], 0; st.shared.u8 [dynamic], 0; }}
         .entry k(.param .u8 a, .param .align 16 .b8 b[20], .param .u64 .ptr .global .align 1 c)
         .maxntid 64, 2 {{ .local .b8 l[12]; st.shared.u8 [near], 0; call f; }}"
    );
    let newer = HEADER.replace("sm_80", "sm_90a, debug");
    let program = Program::link(&[&source, &newer]).unwrap();
    assert_eq!((program.target(), target_of(&source)), (90, Ok(80)));
    let ([m], [k]) = (program.variables(), program.kernels()) else { panic!("{program:?}") };
    assert_eq!((m.space, m.size, m.align), (Space::Global, 20, 16));
    assert_eq!((m.visibility, m.managed), (Visibility::Visible, true));
    let layout = [(0, 1), (16, 20), (40, 8)].map(|(offset, size)| Parameter { offset, size });
    assert_eq!((&k.parameters[..], k.parameter_bytes), (&layout[..], 48));
    assert_eq!((k.max_threads, k.required_threads), (Some([64, 2, 1]), None));
    assert_eq!((k.static_shared_bytes, k.local_bytes), (96, 12));
}
