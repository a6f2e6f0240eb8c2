//! The MUBUF format, which reaches memory through a buffer resource.

use std::array;

use super::SCRATCH_BASE;
use super::place::Place;
use super::transfer::Transfer;
use crate::Cause;
use crate::decode::{Decoded, Encoding, Step, fallible, local, refuse};
use crate::operand::{Kind, scalar_registers};
use crate::wave::{LANES, Row, field, lanes, ones};

/// In a resource's second word.
const SWIZZLE: u32 = 1 << 31;
/// In a resource's fourth word.
const ADD_LANE: u32 = 1 << 23;
const INDEX_STRIDE_64: u32 = 3 << 21;
const DATA_FORMAT: u32 = 15 << 15;

/// The private segment buffer, which interleaves the words of 64 lanes.
pub(crate) const SCRATCH_RESOURCE: [u32; 4] = [
    SCRATCH_BASE as u32,
    (SCRATCH_BASE >> 32) as u32 | SWIZZLE,
    u32::MAX,
    ADD_LANE | INDEX_STRIDE_64,
];

/// Where each lane's view of scratch starts, for a resource that has been moved to `base`.
fn frame(resource: [u32; 4], base: u64) -> Result<u32, Cause> {
    let moved = base.wrapping_sub(SCRATCH_BASE);
    if resource[1] >> 16 != SWIZZLE >> 16 || resource[2..] != SCRATCH_RESOURCE[2..] {
        Err(Cause::Unsupported(format!("the swizzled buffer resource {resource:08x?}")))
    } else if moved >> 32 != 0 || !moved.is_multiple_of(4 * LANES as u64) {
        Err(Cause::Unsupported(format!("a scratch frame {moved:#x} bytes into the wave's")))
    } else {
        Ok(moved as u32 / LANES as u32)
    }
}

pub(crate) fn buffer(encoding: &Encoding) -> Decoded<Step> {
    if matches!(encoding.name, "wbl2" | "invl2" | "wbinvl1" | "wbinvl1_vol") {
        // The host's caches are coherent, and the fence orders this thread's accesses for it.
        return local(|_| std::sync::atomic::fence(std::sync::atomic::Ordering::SeqCst));
    }
    refuse(encoding.bit(16), "lds")?;
    refuse(encoding.bit(13), "idxen")?;
    let constant = encoding.bits(0, 12);
    let vector = encoding.bit(12).then(|| encoding.vector(encoding.bits(32, 8), 1)).transpose()?;
    let data = encoding.bits(40, 8);
    let transfer = Transfer::decode(encoding, data, data, encoding.bit(14))?;
    let first = scalar_registers(4 * encoding.bits(48, 5), 4)?;
    let scalar = encoding.scalar(encoding.bits(56, 8), Kind::B32)?;
    fallible(move |wave, surroundings| {
        let resource: [u32; 4] = array::from_fn(|word| wave.s[first + word]);
        let skipped = scalar.read(wave);
        let base = (wave.pair(first) & ones(48)) + skipped;
        let offsets: Row =
            vector.map_or([constant; LANES], |row| wave.v[row].map(|at| at.wrapping_add(constant)));
        if resource[1] & SWIZZLE != 0 {
            let frame = frame(resource, base)?;
            return transfer.run(wave, surroundings, |lane, byte| {
                Ok(Place::Scratch(frame.wrapping_add(offsets[lane]).wrapping_add(byte)))
            });
        }
        let is_raw = field(resource[1], 16, 14) == 0 && resource[3] & ADD_LANE == 0;
        if !is_raw || resource[3] & DATA_FORMAT == 0 {
            return Err(Cause::Unsupported(format!("the buffer resource {resource:08x?}")));
        }
        let len = u64::from(resource[2]).saturating_sub(skipped);
        let fits = |lane: usize, end: u32| u64::from(offsets[lane]) + u64::from(end) <= len;
        let addresses = offsets.map(|offset| base + u64::from(offset));
        if lanes(wave.exec()).all(|lane| fits(lane, transfer.size()))
            && transfer.run_in_one_region(wave, surroundings.bus, &addresses)
        {
            return Ok(());
        }
        // Each word of a load or store is checked by itself, and an atomic operation as a whole.
        let is_atomic = matches!(transfer, Transfer::Atomic { .. });
        let unit = if is_atomic { transfer.size() } else { transfer.size().min(4) };
        transfer.run(wave, surroundings, |lane, byte| {
            let address = addresses[lane] + u64::from(byte);
            Ok(if fits(lane, byte + unit) { Place::Device(address) } else { Place::OutOfRange })
        })
    })
}
