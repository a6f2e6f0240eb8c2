//! `cuGetProcAddress`, by which NVIDIA's runtime finds every other function, and itself.

use std::ffi::{c_char, c_int, c_uint, c_void};

use super::LIBRARY;
use crate::hook::{Call, Status};

/// Swaps the answer by its address, which leaves it to the driver what a name means at each version
/// and for each stream flag.
pub unsafe fn resolve(
    call: &Call,
    _: *const c_char,
    out: *mut *mut c_void,
    _: c_int,
    _: u64,
) -> Status {
    // SAFETY: the driver has just written there.
    call.then(|| unsafe { *out = LIBRARY.swap(*out) })
}

pub unsafe fn resolve_v2(
    call: &Call,
    name: *const c_char,
    out: *mut *mut c_void,
    version: c_int,
    flags: u64,
    _why: *mut c_uint,
) -> Status {
    // SAFETY: the shared arguments mean the same in both versions.
    unsafe { resolve(call, name, out, version, flags) }
}
