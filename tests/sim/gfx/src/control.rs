//! Branches, barriers, traps and the hardware registers.

use crate::Cause;
use crate::decode::{Decoded, Encoding, Step, fallible, lacking, local};
use crate::operand::Scalar;
use crate::wave::{M0, State, VCC, Wave, ones};

// The numbers of hardware registers in `s_getreg` and `s_setreg`.
const MODE: u32 = 1;
const HW_ID: u32 = 4;
const SH_MEM_BASES: u32 = 15;

const MSG_INTERRUPT: u32 = 1;

/// How far a branch goes from the instruction after it.
pub(crate) fn displacement(encoding: &Encoding) -> i64 {
    4 * i64::from(encoding.bits(0, 16) as i16)
}

/// Decodes the SOPP format.
pub(crate) fn program(encoding: &Encoding) -> Decoded<Step> {
    let constant = encoding.bits(0, 16);
    let displacement = displacement(encoding);
    let branch = |taken: fn(&Wave) -> bool| {
        local(move |wave| {
            if taken(wave) {
                wave.pc = wave.pc.wrapping_add_signed(displacement);
            }
        })
    };
    match encoding.name {
        "nop" | "waitcnt" | "sleep" | "wakeup" | "setprio" => local(|_| ()),
        "endpgm" => local(|wave| wave.state = State::Ended),
        "barrier" => local(|wave| wave.state = State::AtBarrier),
        "branch" => branch(|_| true),
        "cbranch_scc0" => branch(|wave| !wave.scc),
        "cbranch_scc1" => branch(|wave| wave.scc),
        "cbranch_vccz" => branch(|wave| wave.pair(VCC) == 0),
        "cbranch_vccnz" => branch(|wave| wave.pair(VCC) != 0),
        "cbranch_execz" => branch(|wave| wave.exec() == 0),
        "cbranch_execnz" => branch(|wave| wave.exec() != 0),
        "set_gpr_idx_off" => local(|wave| wave.indexing = false),
        "set_gpr_idx_mode" => local(move |wave| index_operands(wave, constant)),
        "trap" => fallible(move |_, _| Err(Cause::Trap(constant as u16))),
        "sendmsg" if constant == MSG_INTERRUPT => fallible(|wave, surroundings| {
            let raised = surroundings.bus.memory.interrupt(wave.s[M0]);
            raised.then_some(()).ok_or_else(|| Cause::Unsupported("interrupting the host".into()))
        }),
        _ => lacking(),
    }
}

/// Chooses which operands of vector instructions are displaced: three sources, then the result.
pub(crate) fn index_operands(wave: &mut Wave, operands: u32) {
    wave.s[M0] = wave.s[M0] & !0xf000 | (operands & 15) << 12;
}

/// Sets how many registers they are displaced by.
pub(crate) fn index_by(wave: &mut Wave, index: u64) {
    wave.s[M0] = wave.s[M0] & !0xff | index as u32 & 0xff;
}

/// The register, first bit and mask that `s_getreg` or `s_setreg` names.
fn hardware_field(encoding: &Encoding) -> (u32, u32, u32) {
    (encoding.bits(0, 6), encoding.bits(6, 5), ones(encoding.bits(11, 5) + 1) as u32)
}

pub(crate) fn get_register(encoding: &Encoding, destination: usize) -> Decoded<Step> {
    let (register, first, mask) = hardware_field(encoding);
    let apertures = encoding.target.apertures;
    let fixed = match register {
        MODE => None,
        // Every wave runs in the first slot of the first compute unit.
        HW_ID => Some(0),
        SH_MEM_BASES => Some((apertures.shared >> 48 << 16 | apertures.private >> 48) as u32),
        _ => return Err(format!("cannot read hardware register {register}")),
    };
    local(move |wave| wave.s[destination] = fixed.unwrap_or(wave.mode) >> first & mask)
}

pub(crate) fn set_register(encoding: &Encoding, source: Scalar) -> Decoded<Step> {
    let (register, first, mask) = hardware_field(encoding);
    if register != MODE || mask << first > 0xff {
        return Err("only the rounding and denormal modes can be set".into());
    }
    local(move |wave| {
        wave.mode = wave.mode & !(mask << first) | (source.read(wave) as u32 & mask) << first;
    })
}
