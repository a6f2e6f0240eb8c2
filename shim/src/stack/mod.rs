//! The application's calls that have led to a launch.
//!
//! This runs while the gate holds other threads, one of which may be in a constructor. So nothing
//! here takes the loader's lock: no `dladdr`, no `dlsym`, and not glibc's `backtrace`, whose first
//! call loads the unwinder that the shim is linked to anyway.

mod names;
mod python;

use std::ffi::{c_int, c_void};
use std::sync::Arc;

use krec_capture::Frame;

/// The outer frames of a deeper stack are left out.
const DEPTH: usize = 256;

/// A thread's calls, innermost first. Stacks share their frames, so many can be kept.
#[derive(Default)]
pub struct Stack(Vec<Arc<Frame>>);

impl Stack {
    /// This thread's, without krec's own calls.
    pub fn here() -> Self {
        let mut frames = names::frames(&calls());
        python::add_to(&mut frames);
        Self(frames)
    }

    pub fn frames(&self) -> Vec<Frame> {
        self.0.iter().map(|frame| Frame::clone(frame)).collect()
    }
}

type Visitor = extern "C" fn(context: *mut c_void, data: &mut Vec<usize>) -> c_int;

// From libgcc's unwind.h.
unsafe extern "C" {
    #[allow(improper_ctypes, reason = "the list is only handed back to the visitor")]
    fn _Unwind_Backtrace(visit: Visitor, data: &mut Vec<usize>) -> c_int;
    fn _Unwind_GetIPInfo(context: *mut c_void, is_interrupted: &mut c_int) -> usize;
}

/// An address within each call that this thread is in.
fn calls() -> Vec<usize> {
    extern "C" fn visit(context: *mut c_void, calls: &mut Vec<usize>) -> c_int {
        let mut is_interrupted = 0;
        // SAFETY: the unwinder has given the context.
        let next = unsafe { _Unwind_GetIPInfo(context, &mut is_interrupted) };
        // The address to return to may be the next line's, or the next function's.
        calls.extend(next.checked_sub(usize::from(is_interrupted == 0)));
        (calls.len() == DEPTH).into()
    }
    let mut calls = Vec::with_capacity(DEPTH);
    // SAFETY: the visitor gets its list, and ends the walk by returning other than 0.
    unsafe { _Unwind_Backtrace(visit, &mut calls) };
    calls
}
