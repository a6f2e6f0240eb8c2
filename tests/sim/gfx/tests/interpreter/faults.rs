//! What a kernel must not do stops it, with the cause and the place.

use krec_sim_gfx::{Access, Cause, Dispatch, Fault, Launch};

use crate::device::Device;
use crate::toolchain::assemble;

/// The fault of `body`, run by 2 groups of 2 waves on a buffer of 1,000 bytes; then the addresses
/// of that buffer and of the kernel.
fn fault_of(body: &str) -> Option<(Fault, u64, u64)> {
    let code = assemble([body])?;
    let mut device = Device::new(&code);
    let buffer = device.allocate(&[0; 125]);
    let mut dispatch = Dispatch::new(device.launch("k0", [256, 1, 1], [128, 1, 1], &[buffer]));
    let fault = dispatch.run(&mut device, 1000).expect_err(body);
    assert_eq!(dispatch.run(&mut device, 1000), Err(fault.clone()), "a fault is final");
    Some((fault, buffer, device.address("k0")))
}

#[test]
fn an_overrun_names_its_address_instruction_group_and_wave() {
    let body = "v_lshl_add_u32 v0, s8, 7, v0; v_lshlrev_b32 v0, 2, v0
        global_store_dword v0, v0, s[4:5] offset:2";
    let Some((fault, buffer, kernel)) = fault_of(body) else { return };
    let cause = Cause::BadAddress { address: buffer + 1000, access: Access::Write };
    assert_eq!(fault, Fault { cause, pc: kernel + 20, group: [1, 0, 0], wave: 1 });
}

#[test]
fn each_misdeed_has_its_own_message() {
    let cases = [
        ("s_trap 2", "trapped with code 2"),
        ("global_load_dword v1, v[2:3], off", "cannot read address 0xdbdbdbdbdbdbdbdb"),
        ("s_load_dword s9, s[4:5], 1000", "cannot read address"),
        ("s_getpc_b64 s[4:5]; global_store_byte v0, v0, s[4:5]", "cannot write address"),
        ("s_setpc_b64 s[4:5]", "cannot execute address"),
        ("global_atomic_add v0, v0, s[4:5]", "misaligned atomic"),
        ("ds_read_u8 v1, v0 offset:1", "offset 0x40 is outside the group's 64 bytes of LDS"),
        ("buffer_store_dword v0, off, s[0:3], 0 offset:16", "0x10 is outside the work-item's 16"),
        ("scratch_load_dword v1, v0, off", "without FLAT_SCRATCH"),
        ("v_mov_b32 v16, 0", "v16 is beyond the kernel's 16 registers"),
        ("v_accvgpr_write_b32 a8, 0", "a8 is beyond the kernel's 8 registers"),
        ("s_mov_b32 s0, ttmp0", "operand 108"),
        ("v_cubeid_f32 v0, v0, v0, v0", "v_cubeid_f32: the interpreter lacks it"),
        ("v_mfma_f32_4x4x1f32 a[0:3], v0, v1, a[0:3]", "no such opcode"),
        (".long 0xffffffff", "unknown instruction ffffffff"),
        ("v_add_f32 v0, v0, v0 mul:2", "an output multiplier"),
        ("v_mad_u32_u24 v0, v0, v0, v0 clamp", "with clamp"),
        ("buffer_load_dword v0, v0, s[0:3], 0 idxen", "with idxen"),
        ("s_setreg_imm32_b32 hwreg(HW_REG_MODE, 0, 2), 1; v_add_f32 v0, v0, v0", "mode 0xf1"),
    ];
    for (body, message) in cases {
        let Some((fault, ..)) = fault_of(body) else { return };
        assert!(fault.to_string().contains(message), "{body}: {fault}");
    }
}

#[test]
fn an_invalid_packet_is_refused() {
    let Some(code) = assemble([""]) else { return };
    let mut device = Device::new(&code);
    let good = device.launch("k0", [1; 3], [1; 3], &[0]);
    assert_eq!(device.finish(good), Ok(()));
    for (launch, message) in [
        (Launch { grid_size: [1, 0, 1], ..good }, "a grid of [1, 0, 1]"),
        (Launch { workgroup_size: [33, 32, 1], ..good }, "a group of [33, 32, 1]"),
        (Launch { group_segment_size: 63, ..good }, "63 bytes of LDS"),
        (Launch { group_segment_size: 65540, ..good }, "65540 bytes of LDS"),
        (Launch { private_segment_size: 0, ..good }, "0 bytes of scratch"),
        (Launch { kernel_object: good.kernarg_address, ..good }, "an entry point"),
        (Launch { kernel_object: 0, ..good }, "cannot read address 0x0"),
    ] {
        let fault = device.finish(launch).unwrap_err();
        assert!(fault.to_string().contains(message), "{fault}");
    }
}
