//! Texture and surface objects: their end, and those that krec can only warn of.

use std::sync::Arc;

use super::{Vendor, afterwards, between_captures, recording};
use crate::hook::{Call, Status};
use crate::recorder::gaps;
use crate::recorder::handles::{Kind, Object, References};

/// Notes an object of HIP's, so that a launch which holds it gets a warning. Its handle is the
/// address of the hardware's descriptors, in memory of the runtime's own (`hip_texture.cpp`).
pub unsafe fn create_opaque<V: Vendor>(call: &Call<V>, kind: Kind, out: *mut u64) -> Status {
    afterwards(call, |state| {
        let Some(context) = state.current() else { return };
        let (context, recipe) = (Arc::downgrade(&context), Err("is one of HIP's"));
        // SAFETY: the runtime has just written the handle.
        let number = unsafe { *out };
        state.recorder.handles.add_object(kind, number, Object { context, recipe, array: None });
    })
}

pub unsafe fn destroy<V: Vendor>(call: &Call<V>, kind: Kind, number: u64) -> Status {
    between_captures(call, |state| {
        // First, since another thread may be given the same number as soon as it is free.
        if let Some(context) = state.current() {
            state.recorder.handles.remove_object(&*context, kind, number);
        }
        call.forward()
    })
}

/// A call that sets up a texture or surface reference, which krec does not follow.
pub fn reference<V: Vendor>(call: &Call<V>, references: References) -> Status {
    recording(call, |state| {
        state.recorder.unhandled(call, gaps::TEXTURE_REFERENCE);
        call.then(|| state.recorder.handles.add_references(references))
    })
}
