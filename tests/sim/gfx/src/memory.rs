//! Device memory: what the driver provides, and how the interpreter reaches it.

use std::fmt;
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering::SeqCst};

use crate::Cause;
use crate::wave::{LANES, Row, lanes};

/// What a kernel does with memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    /// A load.
    Read,
    /// A store or an atomic operation.
    Write,
    /// An instruction fetch.
    Execute,
}

impl fmt::Display for Access {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self {
            Self::Read => "read",
            Self::Write => "write",
            Self::Execute => "execute",
        })
    }
}

/// A range of device addresses that is contiguous in the host's address space too.
#[derive(Clone, Copy, Debug)]
pub struct Region {
    /// The first device address.
    pub start: u64,
    /// The length in bytes.
    pub len: u64,
    /// Where the host sees `start`.
    pub host: *mut u8,
}

/// The device's page table. The interpreter does the loads, stores and host atomics itself.
///
/// # Safety
///
/// A returned region must stay readable, and for [`Access::Write`] writable, until the call of
/// [`Dispatch::run`](crate::Dispatch::run) that asked for it returns. No Rust reference may point
/// into it meanwhile. `host` and `start` must be equal modulo 8.
pub unsafe trait Memory {
    /// The region that holds `address`, if it allows `access`. Larger regions are faster, since
    /// they are remembered for the rest of the run. An access may straddle adjacent regions.
    fn region(&mut self, address: u64, access: Access) -> Option<Region>;

    /// Raises the event that a kernel names in `s_sendmsg(MSG_INTERRUPT)`, as it does to wake the
    /// host for `printf`. Returns false if the driver cannot, which is a fault.
    fn interrupt(&mut self, _event: u32) -> bool {
        false
    }
}

impl Region {
    const EMPTY: Self = Self { start: 0, len: 0, host: std::ptr::null_mut() };

    /// How many bytes the region has from `address` on.
    fn room(&self, address: u64) -> u64 {
        self.len.saturating_sub(address.wrapping_sub(self.start))
    }

    fn pointer(&self, address: u64) -> *mut u8 {
        self.host.wrapping_add(address.wrapping_sub(self.start) as usize)
    }
}

/// The driver's memory for the length of one run, with the regions that were used last.
pub(crate) struct Bus<'a> {
    pub memory: &'a mut dyn Memory,
    recent: [[Region; 4]; 3],
}

impl<'a> Bus<'a> {
    pub fn new(memory: &'a mut dyn Memory) -> Self {
        Self { memory, recent: [[Region::EMPTY; 4]; 3] }
    }

    fn region(&mut self, address: u64, access: Access) -> Result<Region, Cause> {
        let recent = &mut self.recent[access as usize];
        if let Some(region) = recent.iter().find(|region| region.room(address) > 0) {
            return Ok(*region);
        }
        let region = self.memory.region(address, access).filter(|region| region.room(address) > 0);
        let region = region.ok_or(Cause::BadAddress { address, access })?;
        recent.rotate_right(1);
        recent[0] = region;
        Ok(region)
    }

    /// Visits `len` bytes as pieces that each lie in one region: the host's pointer, and which
    /// of the bytes are there.
    fn pieces(
        &mut self,
        address: u64,
        len: usize,
        access: Access,
        mut visit: impl FnMut(*mut u8, std::ops::Range<usize>),
    ) -> Result<(), Cause> {
        let mut done = 0;
        while done < len {
            let address = address.wrapping_add(done as u64);
            let region = self.region(address, access)?;
            let count = region.room(address).min((len - done) as u64) as usize;
            visit(region.pointer(address), done..done + count);
            done += count;
        }
        Ok(())
    }

    pub fn read(&mut self, address: u64, bytes: &mut [u8], access: Access) -> Result<(), Cause> {
        self.pieces(address, bytes.len(), access, |host, part| {
            let part = &mut bytes[part];
            // SAFETY: the piece lies in a region, which `Memory` promises to be readable.
            unsafe { host.copy_to_nonoverlapping(part.as_mut_ptr(), part.len()) }
        })
    }

    pub fn word(&mut self, address: u64, access: Access) -> Result<u32, Cause> {
        let mut bytes = [0; 4];
        self.read(address, &mut bytes, access)?;
        Ok(u32::from_le_bytes(bytes))
    }

    pub fn write(&mut self, address: u64, bytes: &[u8]) -> Result<(), Cause> {
        self.pieces(address, bytes.len(), Access::Write, |host, part| {
            let part = &bytes[part];
            // SAFETY: the piece lies in a region that was asked for as writable.
            unsafe { host.copy_from_nonoverlapping(part.as_ptr(), part.len()) }
        })
    }

    /// Atomically replaces the 4 or 8 bytes at `address`, and returns their old value.
    pub fn update(
        &mut self,
        address: u64,
        len: usize,
        new: impl Fn(u64) -> u64,
    ) -> Result<u64, Cause> {
        let region = self.region(address, Access::Write)?;
        let host = region.pointer(address);
        if host.addr() % len != 0 || region.room(address) < len as u64 {
            return Err(Cause::Misaligned(address));
        }
        let (Ok(old) | Err(old)) = if len == 8 {
            // SAFETY: these 8 bytes are aligned, and lie in a writable region.
            let cell = unsafe { AtomicU64::from_ptr(host.cast()) };
            cell.fetch_update(SeqCst, SeqCst, |old| Some(new(old)))
        } else {
            // SAFETY: likewise for these 4 bytes.
            let cell = unsafe { AtomicU32::from_ptr(host.cast()) };
            let old = cell.fetch_update(SeqCst, SeqCst, |old| Some(new(old.into()) as u32));
            old.map(u64::from).map_err(u64::from)
        };
        Ok(old)
    }

    /// Visits the host's pointer to each of the `count` units that every active lane has at its
    /// address: the unit's index, the lane and the pointer. Returns false, having visited nothing,
    /// unless one region holds them all.
    fn units<T>(
        &mut self,
        (at, active): (&Addresses, u64),
        count: usize,
        access: Access,
        mut visit: impl FnMut(usize, usize, *mut T),
    ) -> bool {
        let Some(&first) = at.get(active.trailing_zeros() as usize) else { return false };
        let Ok(region) = self.region(first, access) else { return false };
        let len = (count * size_of::<T>()) as u64;
        // Without an early exit, this compiles to vector instructions.
        let gaps = at.windows(2).fold(0, |gaps, pair| gaps | pair[1].wrapping_sub(pair[0]) ^ len);
        if active == u64::MAX && gaps == 0 && region.room(first) >= LANES as u64 * len {
            let host = region.pointer(first).cast::<T>();
            for index in 0..count {
                (0..LANES)
                    .for_each(|lane| visit(index, lane, host.wrapping_add(lane * count + index)));
            }
        } else if lanes(active).all(|lane| region.room(at[lane]) >= len) {
            for lane in lanes(active) {
                let host = region.pointer(at[lane]).cast::<T>();
                (0..count).for_each(|index| visit(index, lane, host.wrapping_add(index)));
            }
        } else {
            return false;
        }
        true
    }

    /// Loads a `T` into each row for a whole wave. Returns false, having done nothing, unless
    /// one region holds it all.
    pub fn gather<T: Unit>(&mut self, at: &Addresses, active: u64, rows: &mut [Row]) -> bool {
        self.units((at, active), rows.len(), Access::Read, |index, lane, host: *mut T| {
            // SAFETY: the unit lies in a region, and any bytes make a `Unit`.
            rows[index][lane] = unsafe { host.read_unaligned() }.into();
        })
    }

    /// The store that corresponds to [`Self::gather`].
    pub fn scatter<T: Unit>(&mut self, at: &Addresses, active: u64, rows: &[Row]) -> bool {
        self.units((at, active), rows.len(), Access::Write, |index, lane, host: *mut T| {
            // SAFETY: the unit lies in a region that was asked for as writable.
            unsafe { host.write_unaligned(T::truncate(rows[index][lane])) }
        })
    }
}

/// An address for each lane.
pub(crate) type Addresses = [u64; LANES];

/// The unsigned integers that move between memory and a register.
pub(crate) trait Unit: Into<u32> {
    fn truncate(value: u32) -> Self;
}

macro_rules! units {
    ($($unit:ty),*) => {$(
        impl Unit for $unit {
            fn truncate(value: u32) -> Self {
                value as Self
            }
        }
    )*};
}

units!(u8, u16, u32);
