//! One allocation of the driver, and the host memory that stores it.

use std::ffi::{c_int, c_void};
use std::hash::{BuildHasher, RandomState};
use std::ops::Range;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::{ptr, slice};

use parking_lot::Mutex;

use super::pool::{Charge, Pool};
use super::{PAGE, Rights, Segment};
use crate::Result;
use crate::abi::{Allocate, EXECUTABLE, GTT, PUBLIC, USERPTR, VRAM, WRITABLE};
use crate::config::CONFIG;
use crate::topology::Device;

/// Device memory gets its junk in pieces of this size, when a device first touches them.
const CHUNK: u64 = 64 << 10;

/// The host's accesses go unnoticed, so device memory that it sees gets this much junk at once.
const VISIBLE_JUNK: u64 = 16 << 20;

static NEXT_ID: AtomicU32 = AtomicU32::new(1);

pub struct Buffer {
    pub id: u32,
    /// Where it is to be mapped, or 0 if it waits for an address from virtual memory management.
    pub address: u64,
    pub size: u64,
    pub rights: Rights,
    /// What other processes can import it by.
    pub segment: Option<Segment>,
    storage: Storage,
    /// A bit for each chunk that is still to get its junk.
    fresh: Mutex<Vec<u64>>,
    _charge: Option<Charge>,
}

enum Storage {
    /// The application's own pages.
    Pinned(u64),
    /// Pages that the host can map too.
    Shared(Pages),
    Hidden(Pages),
}

/// Anonymous memory, which costs nothing until it is touched.
struct Pages {
    start: u64,
    size: usize,
}

impl Pages {
    fn new(size: u64, sharing: c_int) -> Result<Self> {
        let (size, flags) = (size as usize, sharing | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE);
        // SAFETY: the kernel chooses a free range.
        let start = unsafe {
            libc::mmap(ptr::null_mut(), size, libc::PROT_READ | libc::PROT_WRITE, flags, -1, 0)
        };
        require!(start != libc::MAP_FAILED, ENOMEM, "the host cannot store {size} bytes");
        Ok(Self::own(start as u64, size))
    }

    /// Takes over a range that has just been mapped.
    fn own(start: u64, size: usize) -> Self {
        for advice in [libc::MADV_DONTDUMP, libc::MADV_DONTFORK] {
            // SAFETY: the range is ours, and no forked child gets as far as using it.
            unsafe { libc::madvise(start as *mut _, size, advice) };
        }
        Self { start, size }
    }
}

impl Drop for Pages {
    fn drop(&mut self) {
        // SAFETY: the range is ours, and no page table refers to it any more.
        unsafe { libc::munmap(self.start as *mut _, self.size) };
    }
}

impl Buffer {
    pub fn new(wanted: &Allocate) -> Result<Self> {
        let has = |flag| wanted.flags & flag != 0;
        let device = Device::with_gpu_id(wanted.gpu_id)?;
        let size = wanted.size.checked_next_multiple_of(PAGE).unwrap_or(0);
        require!(size > 0, EINVAL, "a buffer cannot have {} bytes", wanted.size);
        let hidden = has(VRAM) && !has(PUBLIC);
        require!(hidden || !has(VRAM) || CONFIG.large_bar, EINVAL, "the BAR is small");

        // Linux's `amdgpu_amdkfd_reserve_mem_limit` charges user pointers like its own host pages.
        let pool = if has(VRAM) {
            Some(Pool::Device(device))
        } else {
            has(GTT | USERPTR).then_some(Pool::Host)
        };
        let charge = pool.map(|pool| pool.charge(size)).transpose()?;
        let shareable =
            (hidden && wanted.address == 0).then(|| Segment::create(size, wanted.gpu_id));
        let shareable = shareable.flatten();
        let storage = if let Some((_, start)) = shareable {
            Storage::Hidden(Pages::own(start, size as usize))
        } else if has(USERPTR) {
            let host = wanted.mmap_offset;
            // SAFETY: this changes nothing, and fails if a page of the range is not mapped.
            let mapped = unsafe { libc::msync(host as *mut _, size as usize, libc::MS_ASYNC) } == 0;
            require!(mapped, EFAULT, "cannot pin {size} bytes at {host:#x}");
            Storage::Pinned(host)
        } else if hidden {
            Storage::Hidden(Pages::new(size, libc::MAP_PRIVATE)?)
        } else {
            Storage::Shared(Pages::new(size, libc::MAP_SHARED)?)
        };
        let words = if has(VRAM) { size.div_ceil(CHUNK * 64) } else { 0 };
        Ok(Self {
            id: NEXT_ID.fetch_add(1, Relaxed),
            address: wanted.address,
            size,
            rights: Rights { read: true, write: has(WRITABLE), execute: has(EXECUTABLE) },
            segment: shareable.map(|(segment, _)| segment),
            storage,
            fresh: Mutex::new(vec![u64::MAX; words as usize]),
            _charge: charge,
        })
    }

    /// Another process's buffer, which that one is charged for and gives its junk.
    pub fn import(segment: Segment, address: u64) -> Result<Self> {
        let pages = Pages::own(segment.attach()?, segment.size as usize);
        Ok(Self {
            id: NEXT_ID.fetch_add(1, Relaxed),
            address,
            size: segment.size,
            rights: Rights { read: true, write: true, execute: false },
            segment: Some(segment),
            storage: Storage::Hidden(pages),
            fresh: Mutex::default(),
            _charge: None,
        })
    }

    pub fn mmap_offset(&self) -> u64 {
        u64::from(self.id) << 32
    }

    /// Where the simulator sees the byte at `offset`.
    pub fn host(&self, offset: u64) -> *mut u8 {
        let (Storage::Pinned(start)
        | Storage::Shared(Pages { start, .. })
        | Storage::Hidden(Pages { start, .. })) = self.storage;
        (start + offset) as *mut u8
    }

    /// Makes the byte at `offset` ready for use, and returns a range around it that is ready too.
    pub fn touch(&self, offset: u64) -> Range<u64> {
        let chunk = offset / CHUNK;
        let (mut fresh, bit) = (self.fresh.lock(), chunk % 64);
        let Some(word) = fresh.get_mut(chunk as usize / 64) else { return 0..self.size };
        if *word >> bit & 1 == 1 {
            *word &= !(1 << bit);
            let size = CHUNK.min(self.size - chunk * CHUNK) as usize;
            // Junk has no zero byte, and is no address.
            let junk = RandomState::new().hash_one(chunk) | 0x8080_8080_8080_8080;
            // SAFETY: the chunk lies in our pages, and nobody has been told of it yet.
            unsafe { slice::from_raw_parts_mut(self.host(chunk * CHUNK).cast(), size / 8) }
                .fill(junk);
        }
        let from_here = u64::from((*word >> bit).trailing_zeros()).min(64 - bit);
        let up_to_here = u64::from((*word << (63 - bit)).leading_zeros()).min(bit + 1);
        (chunk + 1 - up_to_here) * CHUNK..self.size.min((chunk + from_here) * CHUNK)
    }

    /// Lets the host see the first `size` bytes at `view`.
    ///
    /// # Safety
    ///
    /// Whatever is mapped there may be replaced.
    pub unsafe fn show(&self, view: *mut c_void, size: usize, protection: c_int) -> Result {
        let Storage::Shared(pages) = &self.storage else {
            return Err(refusal!(EPERM, "the host cannot map buffer {}", self.id));
        };
        require!(size <= pages.size, EINVAL, "buffer {} has fewer than {size} bytes", self.id);
        for offset in (0..self.size.min(VISIBLE_JUNK)).step_by(CHUNK as usize) {
            self.touch(offset);
        }
        self.fresh.lock().clear();
        let flags = libc::MREMAP_MAYMOVE | libc::MREMAP_FIXED;
        // SAFETY: by the contract. An old size of 0 makes a second mapping of shared pages.
        let shown = unsafe {
            libc::mremap(pages.start as *mut _, 0, size, flags, view) == view
                && libc::mprotect(view, size, protection) == 0
                && libc::madvise(view, size, libc::MADV_DOFORK) == 0
        };
        require!(shown, ENOMEM, "the host cannot map {size} bytes");
        Ok(())
    }
}
