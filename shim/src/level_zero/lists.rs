//! Regular command lists, which hold launches until they are executed, and commands other than
//! launches on lists of either kind.

use std::sync::Arc;

use krec_device::level_zero::abi::*;
use parking_lot::Mutex;

use super::contexts::Context;
use super::launch::Frozen;
use super::pause::Pause;
use super::thunks::Events;
use super::{Call, State, helper, queues};
use crate::hook::Status;
use crate::recorder::gaps::Gap;

pub struct List {
    pub context: Arc<Context>,
    /// Why it may not be given pauses.
    pub unpausable: Option<&'static str>,
    pub contents: Mutex<Contents>,
}

#[derive(Clone, Default)]
pub struct Contents {
    /// Each launch, with its pause if it could be selected when it was appended.
    pub launches: Vec<(Arc<Frozen>, Option<Arc<Pause>>)>,
    /// Every pause that its commands refer to.
    pub pauses: Vec<Arc<Pause>>,
    pub has_waits: bool,
}

pub unsafe fn create(
    state: &'static State,
    call: &Call,
    context: Handle,
    device: Handle,
    desc: *const ze_command_list_desc_t,
    out: *mut Handle,
) -> Status {
    // SAFETY: the driver has just accepted all these, and written the handle.
    call.then(|| unsafe {
        // A pause would take the command id that was meant for the launch, or be shared by clones.
        let unpausable = if ze_mutable_command_list_exp_desc_t::find((*desc).pNext).is_some() {
            Some("it is in a mutable command list")
        } else {
            let is_cloneable = (*desc).flags & ZE_COMMAND_LIST_FLAG_EXP_CLONEABLE != 0;
            is_cloneable.then_some("it is in a cloneable command list")
        };
        if let Some(context) = state.context(context, device) {
            state.lists.add(*out, List { context, unpausable, contents: Mutex::default() });
        }
    })
}

pub unsafe fn clone(state: &State, call: &Call, handle: Handle, out: *mut Handle) -> Status {
    call.then(|| {
        let Some(list) = state.lists.get(handle) else { return };
        let (context, contents) = (list.context.clone(), list.contents.lock().clone().into());
        // SAFETY: the driver has just written there.
        state.lists.add(unsafe { *out }, List { context, contents, ..*list });
    })
}

/// Makes the call, which empties `list`, and then destroys the events that it referred to.
fn empty(list: &List, call: &Call) -> Status {
    let contents = std::mem::take(&mut *list.contents.lock());
    helper::withdraw_each(&contents.pauses);
    call.forward()
}

pub unsafe fn reset(state: &State, call: &Call, handle: Handle) -> Status {
    state.lists.get(handle).map_or_else(|| call.forward(), |list| empty(&list, call))
}

pub unsafe fn destroy(state: &State, call: &Call, handle: Handle) -> Status {
    state.capturing.take(handle);
    match state.lists.take(handle) {
        Some(list) => empty(&list, call),
        // SAFETY: the handle is the application's.
        None => unsafe { queues::destroy(state, call, handle) },
    }
}

fn note_work(state: &State, handle: Handle, has_waits: bool) {
    if let Some(queue) = state.queues.get(handle) {
        queue.note_work(has_waits);
    } else if let Some(list) = state.lists.get(handle).filter(|_| has_waits) {
        list.contents.lock().has_waits = true;
    }
}

/// Appends a command, but not while another thread captures a launch.
pub unsafe fn append(state: &State, call: &Call, handle: Handle, has_waits: bool) -> Status {
    state.recorder.with_pass(|pass| {
        note_work(state, handle, has_waits);
        let Some(queue) = state.queues.get(handle) else { return call.forward() };
        // What it waits for may be a launch that cannot be captured until this thread is aside.
        pass.aside_if(has_waits && queue.is_synchronous, || queue.call(|| call.forward()))
    })
}

pub unsafe fn command(state: &State, call: &Call, events: &Events, handle: Handle) -> Status {
    // SAFETY: the handle is the application's.
    unsafe { append(state, call, handle, !events.waits.is_empty()) }
}

pub unsafe fn unhandled(state: &State, call: &Call, handle: Handle, gap: Gap) -> Status {
    note_work(state, handle, true);
    state.recorder.unhandled(call, gap)
}
