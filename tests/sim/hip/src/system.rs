//! The C library's calls by which ROCr reaches the kernel driver. Other files pass through.

use std::collections::BTreeMap;
use std::ffi::{CStr, c_char, c_int, c_ulong, c_void};
use std::{mem, ptr};

use libc::{DIR, FILE, dirent};
use parking_lot::Mutex;

use crate::imports::{self, Replacement};
use crate::node::Node;
use crate::topology::{Device, ROOT, TREE};
use crate::{Errno, Result, kfd, memory, process};

pub fn install() {
    let replacements: [Replacement; 7] = [
        (c"open", open as _),
        (c"ioctl", ioctl as _),
        (c"mmap", mmap as _),
        (c"fopen", fopen as _),
        (c"opendir", opendir as _),
        (c"readdir", readdir as _),
        (c"closedir", closedir as _),
    ];
    // ROCm 5 keeps the layer above the kernel in a library of its own.
    for library in ["libhsa-runtime64.so", "libhsakmt.so"] {
        // SAFETY: the signatures are the C library's. On x86-64 a variadic integer is passed like
        // a named one.
        unsafe { imports::replace(library, &replacements) };
    }
}

/// The value, or else `failure` with `errno` set.
fn or_errno<T>(result: Result<T>, failure: T) -> T {
    result.unwrap_or_else(|Errno(number)| {
        // SAFETY: every thread has an `errno`.
        unsafe { *libc::__errno_location() = number };
        failure
    })
}

/// What follows `prefix` in `path`.
///
/// # Safety
///
/// `path` is a C string that outlives the result.
unsafe fn below<'a>(path: *const c_char, prefix: &str) -> Option<&'a str> {
    // SAFETY: by the contract.
    let path = unsafe { CStr::from_ptr(path) }.to_str().ok()?;
    Some(path.strip_prefix(prefix)?.trim_matches('/'))
}

unsafe extern "C" fn open(path: *const c_char, flags: c_int, mode: c_int) -> c_int {
    // SAFETY: the caller passes a C string.
    let opened = match unsafe { below(path, "/dev/") } {
        Some("kfd") => process::open().and_then(|()| Node::Kfd.open()),
        Some(name) if name.starts_with("dri/renderD") => {
            let minor = name.trim_start_matches("dri/renderD").parse().unwrap_or(0);
            Device::with_render_minor(minor).and_then(|device| Node::Render(device).open())
        }
        // SAFETY: these are the caller's arguments.
        _ => return unsafe { libc::open(path, flags, mode) },
    };
    or_errno(opened, -1)
}

unsafe extern "C" fn ioctl(fd: c_int, request: c_ulong, argument: *mut c_void) -> c_int {
    match Node::of(fd) {
        Some(Node::Kfd) => {
            // SAFETY: the caller passes the structure that the request names.
            or_errno(unsafe { kfd::ioctl(request as u32, argument) }.map(|()| 0), -1)
        }
        // SAFETY: these are the caller's arguments.
        _ => unsafe { libc::ioctl(fd, request, argument) },
    }
}

unsafe extern "C" fn mmap(
    address: *mut c_void,
    size: usize,
    protection: c_int,
    flags: c_int,
    fd: c_int,
    offset: i64,
) -> *mut c_void {
    let Some(node) = Node::of(fd) else {
        // SAFETY: these are the caller's arguments.
        return unsafe { libc::mmap(address, size, protection, flags, fd, offset) };
    };
    // Doorbells, registers and inaccessible views stay plain memory that nothing else sees.
    let flags =
        flags & libc::MAP_FIXED | libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE;
    // SAFETY: the caller gives up whatever lies at a fixed address.
    let view = unsafe { libc::mmap(address, size, protection, flags, -1, 0) };
    if view == libc::MAP_FAILED || node == Node::Kfd || protection == libc::PROT_NONE {
        return view;
    }
    let buffer = memory::space().at_mmap_offset(offset as u64);
    // SAFETY: the view was just mapped, and nobody uses it yet.
    let shown = buffer.and_then(|buffer| unsafe { buffer.show(view, size, protection) });
    if shown.is_err() {
        // SAFETY: likewise.
        unsafe { libc::mprotect(view, size, libc::PROT_NONE) };
    }
    or_errno(shown.map(|()| view), libc::MAP_FAILED)
}

unsafe extern "C" fn fopen(path: *const c_char, mode: *const c_char) -> *mut FILE {
    // SAFETY: the caller passes a C string.
    let Some(name) = (unsafe { below(path, ROOT) }) else {
        // SAFETY: these are the caller's arguments.
        return unsafe { libc::fopen(path, mode) };
    };
    let file = TREE.file(name).map(|text| {
        // SAFETY: the text lives for ever, and the stream only reads it.
        unsafe { libc::fmemopen(text.as_ptr() as *mut _, text.len(), c"r".as_ptr()) }
    });
    or_errno(file.ok_or(Errno(libc::ENOENT)), ptr::null_mut())
}

/// An open folder of the topology.
struct Listing {
    names: Vec<&'static str>,
    entry: dirent,
}

/// By their own addresses, which serve as the `DIR` pointers.
static LISTINGS: Mutex<BTreeMap<usize, Box<Listing>>> = Mutex::new(BTreeMap::new());

unsafe extern "C" fn opendir(path: *const c_char) -> *mut DIR {
    // SAFETY: the caller passes a C string.
    let Some(name) = (unsafe { below(path, ROOT) }) else {
        // SAFETY: this is the caller's argument.
        return unsafe { libc::opendir(path) };
    };
    // SAFETY: a `dirent` holds only integers.
    let listing = Box::new(Listing { names: TREE.list(name), entry: unsafe { mem::zeroed() } });
    let address = ptr::from_ref(&*listing).addr();
    LISTINGS.lock().insert(address, listing);
    ptr::without_provenance_mut(address)
}

unsafe extern "C" fn readdir(folder: *mut DIR) -> *mut dirent {
    let mut listings = LISTINGS.lock();
    let Some(listing) = listings.get_mut(&folder.addr()) else {
        // SAFETY: this is the caller's argument.
        return unsafe { libc::readdir(folder) };
    };
    let Some(name) = listing.names.pop() else { return ptr::null_mut() };
    for (to, from) in listing.entry.d_name.iter_mut().zip(name.bytes().chain([0])) {
        *to = from as c_char;
    }
    &raw mut listing.entry
}

unsafe extern "C" fn closedir(folder: *mut DIR) -> c_int {
    match LISTINGS.lock().remove(&folder.addr()) {
        Some(_) => 0,
        // SAFETY: this is the caller's argument.
        None => unsafe { libc::closedir(folder) },
    }
}
