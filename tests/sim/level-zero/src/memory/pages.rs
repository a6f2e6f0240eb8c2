//! The host's pages, as the driver maps, moves and fills them.

use std::ffi::c_int;
use std::fs::File;
use std::hash::{BuildHasher, RandomState};
use std::io::Write;
use std::ops::Range;
use std::os::fd::{AsRawFd, FromRawFd};
use std::ptr;
use std::sync::LazyLock;

use libc::{MAP_ANONYMOUS, MAP_FAILED, MAP_NORESERVE, MAP_PRIVATE, PROT_NONE};

use crate::error::{Result, refusal};

pub const PAGE: usize = 4096;
pub const READ_WRITE: c_int = libc::PROT_READ | libc::PROT_WRITE;
const PRIVATE: c_int = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE;

/// Far from the host's heap, libraries and stacks, so that a kernel's stray access hits nothing.
const AREA: Range<usize> = 0x6000_0000_0000..0x7000_0000_0000;
const GAP: usize = 64 << 10;

/// New memory is junk up to here. Beyond, only one page in each MiB and the last one are.
const DENSE_JUNK: usize = 4 << 20;

fn random() -> usize {
    RandomState::new().hash_one(0) as usize
}

/// A range of addresses that the driver has mapped, and unmaps on drop.
pub struct Pages(Range<usize>);

impl Pages {
    /// Inaccessible pages at exactly this address, if they are free.
    pub fn at(start: usize, size: usize) -> Option<Self> {
        Self::map(start, size, PRIVATE | libc::MAP_FIXED_NOREPLACE)
    }

    /// Pages that can be mapped at several addresses.
    pub fn shared(size: usize) -> Option<Self> {
        Self::map(0, size, libc::MAP_SHARED | MAP_ANONYMOUS | MAP_NORESERVE)
    }

    fn map(start: usize, size: usize, flags: c_int) -> Option<Self> {
        let size = size.checked_next_multiple_of(PAGE)?;
        // SAFETY: the flags replace no mapping.
        let got = unsafe { libc::mmap(start as _, size, PROT_NONE, flags, -1, 0) };
        (got != MAP_FAILED).then(|| Self(got as usize..got as usize + size))
    }

    pub fn start(&self) -> usize {
        self.0.start
    }

    /// Gives new pages their junk, and then their protection.
    pub fn spoil(&self, protection: c_int) {
        static JUNK: LazyLock<Vec<u8>> = LazyLock::new(|| {
            let words = (0..PAGE / 8).map(|_| random() | 0x0101_0101_0101_0101);
            words.flat_map(usize::to_ne_bytes).collect()
        });
        let Range { start, end } = self.0;
        let dense = start..end.min(start + DENSE_JUNK);
        protect(&self.0, READ_WRITE);
        // SAFETY: the pages are writable, and nobody else knows of them yet.
        unsafe {
            libc::madvise(start as _, end - start, libc::MADV_NOHUGEPAGE);
            libc::madvise(start as _, dense.len(), libc::MADV_POPULATE_WRITE);
            fill(&dense, &JUNK);
            for page in (dense.end..end).step_by(1 << 20).chain([end - PAGE]) {
                fill(&(page..page + PAGE), &JUNK);
            }
        }
        protect(&self.0, protection);
    }
}

impl Drop for Pages {
    fn drop(&mut self) {
        // SAFETY: the driver has no reference into device memory.
        unsafe { libc::munmap(self.0.start as _, self.0.len()) };
    }
}

/// Hands out addresses that differ from run to run, with a gap after each range.
#[derive(Default)]
pub struct Area {
    next: usize,
}

impl Area {
    pub fn take(&mut self, size: usize, alignment: usize) -> Result<Pages> {
        for _ in 0..16 {
            if !AREA.contains(&self.next) {
                self.next = AREA.start + random() % AREA.len();
            }
            let start = self.next.next_multiple_of(alignment);
            self.next = 0;
            if let Some(pages) = Pages::at(start, size) {
                self.next = pages.0.end + GAP;
                return Ok(pages);
            }
        }
        Err(refusal!(OutOfHostMemory, "the host has no room for {size} bytes"))
    }
}

/// Sets the protection of those of the driver's pages that the range touches.
pub fn protect(range: &Range<usize>, protection: c_int) {
    let start = range.start / PAGE * PAGE;
    // SAFETY: the driver has no reference into device memory.
    let status = unsafe { libc::mprotect(start as _, range.end - start, protection) };
    assert!(status == 0, "mprotect of {range:x?}: {}", std::io::Error::last_os_error());
}

/// Makes a range of the driver's empty and inaccessible, without giving up its addresses.
pub fn clear(range: &Range<usize>) {
    // SAFETY: the driver has no reference into device memory.
    unsafe {
        libc::mmap(range.start as _, range.len(), PROT_NONE, PRIVATE | libc::MAP_FIXED, -1, 0)
    };
}

/// Moves the contents of the driver's private pages to others of the driver's, and leaves both
/// ranges mapped.
pub fn relocate(from: usize, to: usize, size: usize) {
    let flags = libc::MREMAP_MAYMOVE | libc::MREMAP_FIXED | libc::MREMAP_DONTUNMAP;
    // SAFETY: the driver has no reference into device memory.
    if unsafe { libc::mremap(from as _, size, size, flags, to) } == MAP_FAILED {
        // One call cannot cross the seams that earlier moves have left.
        assert!(size > PAGE, "mremap of {from:#x}: {}", std::io::Error::last_os_error());
        let half = (size / 2).next_multiple_of(PAGE);
        relocate(from, to, half);
        relocate(from + half, to + half, size - half);
    }
}

/// Shows shared pages at a second range of the driver's.
pub fn alias(from: usize, to: usize, size: usize) {
    // SAFETY: the driver has no reference into device memory.
    let got =
        unsafe { libc::mremap(from as _, 0, size, libc::MREMAP_MAYMOVE | libc::MREMAP_FIXED, to) };
    assert!(got != MAP_FAILED, "mremap of {from:#x}: {}", std::io::Error::last_os_error());
}

/// Puts a new file, with their contents, in the place of inaccessible pages of the driver's.
pub fn move_to_file(range: &Range<usize>) -> File {
    protect(range, libc::PROT_READ);
    // SAFETY: the descriptor is new, the pages can be read, and no command is using them.
    let (mut file, contents) = unsafe {
        let descriptor = libc::memfd_create(c"ze-sim-ipc".as_ptr(), libc::MFD_CLOEXEC);
        assert!(descriptor >= 0, "memfd_create: {}", std::io::Error::last_os_error());
        let contents = std::slice::from_raw_parts(range.start as *const u8, range.len());
        (File::from_raw_fd(descriptor), contents)
    };
    file.write_all(contents).expect("the host has room for shared memory");
    map_file(range, &file);
    file
}

/// Shows a file, inaccessible, at a range of the driver's.
pub fn map_file(range: &Range<usize>, file: &File) {
    let (flags, descriptor) = (libc::MAP_SHARED | libc::MAP_FIXED, file.as_raw_fd());
    // SAFETY: the driver has no reference into device memory.
    let got = unsafe { libc::mmap(range.start as _, range.len(), PROT_NONE, flags, descriptor, 0) };
    assert!(got != MAP_FAILED, "mmap of {range:x?}: {}", std::io::Error::last_os_error());
}

/// Repeats a pattern over a range.
///
/// # Safety
///
/// The range may be written.
pub unsafe fn fill(range: &Range<usize>, pattern: &[u8]) {
    let block = pattern.repeat(range.len().min(PAGE).div_ceil(pattern.len()).max(1));
    for start in range.clone().step_by(block.len()) {
        // SAFETY: see above.
        unsafe { ptr::copy(block.as_ptr(), start as _, block.len().min(range.end - start)) };
    }
}

/// Zeroes a range of device memory, which then costs the host next to nothing.
///
/// # Safety
///
/// The range may be written, and lies in private pages.
pub unsafe fn zero(range: &Range<usize>) {
    let (first, last) = (range.start.next_multiple_of(PAGE), range.end / PAGE * PAGE);
    // SAFETY: see above.
    unsafe {
        if last < first + DENSE_JUNK {
            return fill(range, &[0]);
        }
        // These writes make a mapping that is gone or read-only fault.
        for start in (first..last).step_by(2 << 20) {
            (start as *mut u8).write_volatile(0);
        }
        fill(&(range.start..first), &[0]);
        libc::madvise(first as _, last - first, libc::MADV_DONTNEED);
        fill(&(last..range.end), &[0]);
    }
}
