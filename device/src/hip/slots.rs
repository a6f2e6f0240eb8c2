//! Virtual memory on HIP, slot by slot.
//!
//! Up to ROCm 6.3 a reservation is pinned host memory (`fmm.c` in ROCr), so the arena's terabyte
//! cannot be one. It is held by an inaccessible host mapping instead, and each mapping on the
//! device has a reservation of its own, which takes that one's place. This also keeps clear of what
//! goes wrong with several mappings in one reservation: fills across them on 6.3, unequal sizes on
//! 7.2.

use std::collections::BTreeMap;
use std::ffi::{c_int, c_void};
use std::os::fd::{AsRawFd, BorrowedFd, FromRawFd, OwnedFd};
use std::ptr;
use std::sync::OnceLock;

use krec_capture::{Address, Range, Size};
use parking_lot::Mutex;

use super::abi::*;
use super::{Gpu, Rocm};
use crate::streams::{self, StreamDevice};
use crate::{ErrorKind, Result, Sharing, VirtualMemory};

/// Before it, the calls are missing, or copies miss what kernels have written.
const FIRST_VERSION: (c_int, c_int) = (6, 3);
/// This version crashes at exit if anything is still mapped.
const MUST_UNMAP: (c_int, c_int) = (6, 4);
/// From this version on, an imported descriptor is passed itself, and not by a pointer to it
/// (ROCm/rocm-systems, pull request 759).
const IMPORTS_BY_VALUE: (c_int, c_int) = (7, 1);
/// Where a reservation is host memory, a larger allocation is a pool that the host may not have room
/// for.
const LARGEST_PINNED: Size = Size::gib(1);
/// The runtime maps in pages, but packs small allocations into blocks of this size. With the same,
/// a kernel that reads a little past its buffer is as harmless in the arena as outside it.
const GRANULE: Size = Size::mib(2);

/// The handle of the memory in each slot.
static SLOTS: Mutex<BTreeMap<Range, usize>> = Mutex::new(BTreeMap::new());

/// Holds `range` with a host mapping, and says whether it was free.
fn hold(range: Range) -> bool {
    let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE;
    let (wanted, size) = (range.start.0 as *mut c_void, range.size.as_usize());
    // SAFETY: a hint replaces nothing, and a mapping that is made elsewhere is krec's to undo.
    unsafe {
        let got = libc::mmap(wanted, size, libc::PROT_NONE, flags, -1, 0);
        if got != wanted && got != libc::MAP_FAILED {
            libc::munmap(got, size);
        }
        got == wanted
    }
}

/// Gives up a range that [`hold`] has held.
fn let_go(range: Range) {
    // SAFETY: only krec's placeholder lies there.
    unsafe { libc::munmap(range.start.0 as *mut c_void, range.size.as_usize()) };
}

fn location(ordinal: u32) -> hipMemLocation {
    hipMemLocation { r#type: hipMemLocationTypeDevice, id: ordinal as c_int }
}

impl Rocm {
    /// Puts a reservation of the runtime's in the place of a held range.
    fn reserve_slot(&self, range: Range) -> Result<()> {
        let (size, mut got) = (range.size.as_usize(), 0);
        let_go(range);
        // SAFETY: the runtime writes one address, and a reservation made elsewhere is krec's to
        // undo.
        let reserved = unsafe {
            match self.hipMemAddressReserve(&mut got, size, 0, range.start.0, 0) {
                Ok(()) if got == range.start.0 => return Ok(()),
                // The address is only a hint: the call succeeds elsewhere when it is taken.
                Ok(()) => self.hipMemAddressFree(got, size),
                failed => failed,
            }
        };
        hold(range);
        reserved.and(Err(
            ErrorKind::AddressTaken.because(format!("the runtime will not reserve {range}"))
        ))
    }

    fn free_slot(&self, range: Range) -> Result<()> {
        // SAFETY: the runtime checks that this is one of its reservations.
        unsafe { self.hipMemAddressFree(range.start.0, range.size.as_usize()) }?;
        hold(range);
        Ok(())
    }

    /// Leaves only the reservation, and says whether anything was mapped there.
    fn empty_slot(&self, range: Range) -> Result<bool> {
        let Some(memory) = SLOTS.lock().remove(&range) else { return Ok(false) };
        // SAFETY: krec mapped this memory there.
        unsafe {
            self.hipMemUnmap(range.start.0, range.size.as_usize())?;
            self.hipMemRelease(memory as *mut c_void)?;
        }
        Ok(true)
    }

    fn unmap_slot(&self, range: Range) -> Result<()> {
        if self.empty_slot(range)? { self.free_slot(range) } else { Ok(()) }
    }

    /// Handlers run in reverse order, so this one comes before the runtime's own.
    fn unmap_at_exit(&'static self) {
        static OWNER: OnceLock<(&Rocm, u32)> = OnceLock::new();
        extern "C" fn unmap_all() {
            let owner = OWNER.get().filter(|(_, pid)| *pid == std::process::id());
            let slots: Vec<_> =
                SLOTS.try_lock().iter().flat_map(|slots| slots.keys().copied()).collect();
            if let Some((rocm, _)) = owner {
                slots.into_iter().for_each(|slot| drop(rocm.unmap_slot(slot)));
            }
        }
        if OWNER.set((self, std::process::id())).is_ok() {
            // SAFETY: the handler stays loaded, and does not unwind.
            unsafe { libc::atexit(unmap_all) };
        }
    }
}

impl Gpu {
    fn note_slot(&self, range: Range, memory: *mut c_void) {
        SLOTS.lock().insert(range, memory.addr());
        if self.version == MUST_UNMAP {
            self.rocm.unmap_at_exit();
        }
    }
}

impl VirtualMemory for Gpu {
    fn granule(&self) -> Option<Size> {
        (self.version >= FIRST_VERSION).then_some(GRANULE)
    }

    fn largest_mapping(&self) -> Option<Size> {
        (self.version == FIRST_VERSION).then_some(LARGEST_PINNED)
    }

    /// The runtime maps by a command in the null stream (`hipMemMap` in clr's hip_vm.cpp).
    fn mapping_waits(&self) -> bool {
        true
    }

    /// 6.3.3 keeps its record of a freed reservation while any command refers to it. Mapping there
    /// again meanwhile crashes it.
    fn forgets_slowly(&self) -> bool {
        true
    }

    fn reserve(&self, range: Range) -> Result<()> {
        let _entered = self.enter()?;
        if !hold(range) {
            return Err(
                ErrorKind::AddressTaken.because(format!("the process already uses {range}"))
            );
        }
        // One slot is tried now, so that a runtime that will not give these addresses is known
        // early.
        let trial = Range::new(range.start, GRANULE);
        let tried = self.rocm.reserve_slot(trial).and_then(|()| self.rocm.free_slot(trial));
        tried.map_err(|error| {
            let_go(range);
            match error.kind {
                // This is also the answer when the kernel's driver is too old.
                ErrorKind::OutOfMemory => {
                    ErrorKind::Unavailable.because("the driver has no virtual memory")
                }
                _ => error,
            }
        })
    }

    fn unreserve(&self, range: Range) -> Result<()> {
        let_go(range);
        Ok(())
    }

    fn map(&self, range: Range, fill: u8) -> Result<()> {
        let (_entered, rocm, size) = (self.enter()?, self.rocm, range.size.as_usize());
        let properties = hipMemAllocationProp {
            r#type: hipMemAllocationTypePinned,
            requestedHandleType: hipMemHandleTypePosixFileDescriptor,
            location: location(crate::Device::info(self).ordinal),
            win32HandleMetaData: ptr::null_mut(),
            allocFlags: [0; 4],
        };
        let mut memory = ptr::null_mut();
        // SAFETY: the runtime reads the properties, writes one handle and checks the range.
        unsafe {
            rocm.hipMemCreate(&mut memory, size, &properties, 0)?;
            let map = || {
                rocm.hipMemMap(range.start.0, size, 0, memory, 0)
                    .inspect_err(|_| drop(rocm.free_slot(range)))
            };
            rocm.reserve_slot(range)
                .and_then(|()| map())
                .inspect_err(|_| drop(rocm.hipMemRelease(memory)))?;
        }
        self.note_slot(range, memory);
        streams::finish_mapping(self, range, fill)
    }

    fn unmap(&self, range: Range) -> Result<()> {
        let _entered = self.enter()?;
        // The work is done, but its commands hold on to the slot until something waits in this way,
        // as the runtime's own free does.
        // SAFETY: it takes no arguments.
        unsafe { self.rocm.hipDeviceSynchronize() }?;
        self.rocm.unmap_slot(range)
    }

    fn share(&self, range: Range, peer: u32) -> Result<()> {
        let _entered = self.enter()?;
        let access =
            hipMemAccessDesc { location: location(peer), flags: hipMemAccessFlagsProtReadWrite };
        // SAFETY: the runtime reads one description, and checks the range.
        unsafe { self.rocm.hipMemSetAccess(range.start.0, range.size.as_usize(), &access, 1) }
    }
}

impl Sharing for Gpu {
    fn export(&self, mapping: Range) -> Result<OwnedFd> {
        let (_entered, mut fd, slots) = (self.enter()?, -1, SLOTS.lock());
        let unknown = || ErrorKind::NotFound.because(format!("{mapping} is not a slot"));
        let memory = *slots.get(&mapping).ok_or_else(unknown)? as *mut c_void;
        let (out, kind) = ((&raw mut fd).cast(), hipMemHandleTypePosixFileDescriptor);
        // SAFETY: the handle is alive, and the runtime writes a descriptor for the caller to close.
        unsafe {
            self.rocm.hipMemExportToShareableHandle(out, memory, kind, 0)?;
            Ok(OwnedFd::from_raw_fd(fd))
        }
    }

    fn import(&self, memory: BorrowedFd, size: Size, hint: Address) -> Result<Range> {
        if self.granule().is_none() {
            return Err(ErrorKind::Unavailable.because("the runtime has no virtual memory"));
        }
        let (_entered, rocm, bytes) = (self.enter()?, self.rocm, size.as_usize());
        let (mut fd, mut handle, mut start) = (memory.as_raw_fd(), ptr::null_mut(), 0);
        let shared = match self.version >= IMPORTS_BY_VALUE {
            true => fd as usize as *mut c_void,
            false => (&raw mut fd).cast(),
        };
        // SAFETY: the runtime writes one handle and one address, and gets the descriptor in its way.
        unsafe {
            let kind = hipMemHandleTypePosixFileDescriptor;
            rocm.hipMemImportFromShareableHandle(&mut handle, shared, kind)?;
            let mapped =
                rocm.hipMemAddressReserve(&mut start, bytes, 0, hint.0, 0).and_then(|()| {
                    let mapped = rocm.hipMemMap(start, bytes, 0, handle, 0);
                    mapped.inspect_err(|_| drop(rocm.hipMemAddressFree(start, bytes)))
                });
            mapped.inspect_err(|_| drop(rocm.hipMemRelease(handle)))?;
        }
        let range = Range::new(Address(start), size);
        self.note_slot(range, handle);
        let opened = self.share(range, crate::Device::info(self).ordinal);
        opened.inspect_err(|_| drop(self.close(range))).map(|()| range)
    }

    fn close(&self, mapping: Range) -> Result<()> {
        let _entered = self.enter()?;
        // SAFETY: the reservation is krec's, and no command holds on to it after the wait.
        unsafe {
            self.rocm.hipDeviceSynchronize()?;
            self.rocm.empty_slot(mapping)?;
            self.rocm.hipMemAddressFree(mapping.start.0, mapping.size.as_usize())
        }
    }
}
