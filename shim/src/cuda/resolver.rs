//! `cuGetProcAddress`, by which NVIDIA's runtime finds every other function, and itself.

use std::ffi::{CStr, c_char, c_int, c_uint, c_void};
use std::sync::Once;

use super::LIBRARY;
use crate::hook::{Call, Status};
use crate::lifecycle::say;

/// Swaps the answer by its address, which leaves it to the driver what a name means at each version
/// and for each stream flag.
pub unsafe fn resolve(
    call: &Call,
    name: *const c_char,
    out: *mut *mut c_void,
    _: c_int,
    _: u64,
) -> Status {
    call.then(|| {
        // SAFETY: the driver has just read the name, and written the answer.
        let (name, answer) = unsafe { (CStr::from_ptr(name), &mut *out) };
        let hook = LIBRARY.swap(*answer);
        // Every version of this call has a hook, so this tells of a driver that answers otherwise.
        if name == c"cuLaunchKernel" && !answer.is_null() && !LIBRARY.is_hook(hook) {
            static WARNING: Once = Once::new();
            WARNING.call_once(|| {
                say("krec: warning: this driver's cuGetProcAddress does not answer with its exports, \
                     so the program's launches will not be seen\n");
            });
        }
        *answer = hook;
    })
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
