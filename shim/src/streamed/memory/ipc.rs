//! Memory that is shared with another process by IPC handle.
//!
//! Drivers make handles only for their own allocations, so krec makes those of arena memory, and
//! opens them in any process that it is loaded in, recorded or not.

use std::error::Error;
use std::ffi::c_uint;
use std::os::fd::AsFd;
use std::sync::{LazyLock, Once};
use std::time::Duration;

use krec_capture::{Address, Api, Range, Size};
use krec_device::arena::Steering;
use krec_device::{Sharing, VirtualMemory};
use parking_lot::Mutex;

use super::MemoryCalls;
use super::post::{self, IpcHandle, Ticket};
use crate::hook::{Call, Status};
use crate::recorder::{Buffer, Lifetime, Place};
use crate::streamed::{State, Vendor, between_captures, recording, status_of};

/// Both vendors' answer to a handle in the process that made it, and to no context at all.
const INVALID_CONTEXT: Status = 201;
/// Both vendors' flag, which they require.
const LAZY_PEER_ACCESS: c_uint = 1;

/// Another process's arena buffer, as one context has it open.
struct Opened {
    ticket: Ticket,
    context: (Api, usize),
    mapping: Range,
    times: u64,
}

impl Opened {
    fn buffer(&self) -> Range {
        Range::new(self.mapping.start + Size(self.ticket.buffer.start.0), self.ticket.buffer.size)
    }
}

static OPENED: Mutex<Vec<Opened>> = Mutex::new(Vec::new());

/// Closes what a context that is ending has open, as its end does with the driver's handles.
pub fn close_all<V: MemoryCalls>(key: usize, close: impl Fn(Range)) {
    let ended: Vec<_> = OPENED.lock().extract_if(.., |it| it.context == (V::API, key)).collect();
    ended.into_iter().for_each(|opened| close(opened.mapping));
}

/// The buffer of another process's arena that holds `address`.
pub fn opened_at(address: u64) -> Option<Range> {
    OPENED.lock().iter().map(Opened::buffer).find(|buffer| buffer.contains(Address(address)))
}

pub unsafe fn export<V: MemoryCalls>(call: &Call<V>, out: *mut IpcHandle, address: u64) -> Status {
    recording(call, |state| {
        let (memory, address) = (&state.recorder.memory, Address(address));
        match memory.locate(address) {
            Place::Driver => call.then(|| memory.mark_shared(address)),
            Place::Arena(buffer) if !out.is_null() => match state.ticket(&buffer, address) {
                Ok(ticket) => {
                    static SAID: Once = Once::new();
                    SAID.call_once(|| {
                        log::warn!(
                            "a handle from {} opens only in a process that has libkrec.so too; if \
                             the other one has not, set KREC_ARENA=off",
                            call.name
                        )
                    });
                    // SAFETY: `out` is where the application wants the handle.
                    unsafe { out.write(ticket.to_handle()) };
                    0
                }
                Err(error) => {
                    log::warn!("arena memory cannot be shared ({error}); set KREC_ARENA=off");
                    state.driver.refuse_address()
                }
            },
            Place::Arena(_) | Place::Vacant => state.driver.refuse_address(),
        }
    })
}

impl<V: MemoryCalls> State<V> {
    fn ticket(&'static self, buffer: &Buffer, address: Address) -> Result<Ticket, Box<dyn Error>> {
        let key = self.key_of(&*buffer.context).ok_or("its context has ended")?;
        // SAFETY: a context with a key is alive.
        let owner = unsafe { self.context(key) }?;
        let mapping = buffer.range.widen_to(owner.device.granule().ok_or("it is not mapped")?);
        let export = match buffer.export.clone() {
            Some(export) => export,
            None => self
                .recorder
                .memory
                .keep_export(buffer, post::offer(owner.device.export(mapping)?)?),
        };
        let pointer = if V::FREES_INTERIOR { address } else { buffer.range.start };
        Ok(Ticket::new(&export, mapping, buffer.range, pointer))
    }
}

/// For a call by which the driver gives an address to memory of another process's.
pub unsafe fn import<V: Vendor>(call: &Call<V>, out: *mut u64, lifetime: Lifetime) -> Status {
    between_captures(call, |state| {
        call.then(|| {
            if let Some(context) = state.current() {
                // SAFETY: the driver has just written there.
                state.recorder.memory.track_imported(Address(unsafe { *out }), context, lifetime);
            }
        })
    })
}

/// Runs `work` between captures, or at once in a process that is not recorded.
fn in_any_process<V: MemoryCalls>(
    call: &Call<V>,
    work: impl FnOnce(&'static V, Option<&'static State<V>>) -> Status,
) -> Status {
    let status = match (State::<V>::get(), V::LIBRARY.loaded()) {
        (Some(state), _) => state.recorder.between_captures(|| work(&state.driver, Some(state))),
        (None, Some(driver)) => work(V::unrecorded().get_or_init(|| V::new(driver)), None),
        (None, None) => return call.forward(),
    };
    call.forward_as(|| status)
}

pub unsafe fn open<V: MemoryCalls>(
    call: &Call<V>,
    out: *mut u64,
    handle: IpcHandle,
    flags: c_uint,
) -> Status {
    let is_valid = !out.is_null() && flags & !LAZY_PEER_ACCESS == 0;
    let Some(ticket) = Ticket::from_handle(&handle).filter(|_| is_valid) else {
        // SAFETY: these are the application's arguments.
        return unsafe { import(call, out, Lifetime::Context) };
    };
    in_any_process(call, |driver, state| {
        let Some(key) = driver.current().filter(|_| !ticket.is_own()) else {
            return INVALID_CONTEXT;
        };
        let (context, mut all) = ((V::API, key), OPENED.lock());
        let known =
            all.iter().position(|it| it.context == context && it.ticket.is_for_same(&ticket));
        let opened = match known {
            Some(index) => &mut all[index],
            None => match map(driver, key, &ticket, state) {
                Ok(mapping) => {
                    all.push(Opened { ticket, context, mapping, times: 0 });
                    all.last_mut().expect("one was just added")
                }
                Err(error) => {
                    log::warn!(
                        "an IPC handle of arena memory cannot be opened ({error}); if its memory \
                         is still allocated, set KREC_ARENA=off in the process that made it"
                    );
                    return driver.refuse_address();
                }
            },
        };
        opened.times += 1;
        if let Some((state, context)) = state.and_then(|state| Some((state, state.current()?))) {
            state.recorder.memory.track_shared(opened.buffer(), context, Lifetime::Context);
        }
        // SAFETY: `out` is where the application wants the address.
        unsafe { *out = (opened.buffer().start + ticket.offset).0 };
        0
    })
}

fn map<V: MemoryCalls>(
    driver: &'static V,
    key: usize,
    ticket: &Ticket,
    state: Option<&State<V>>,
) -> Result<Range, Box<dyn Error>> {
    // ROCm 6.3 needs freed addresses to rest, whether the process is recorded or not.
    static STEERING: LazyLock<Mutex<Steering>> = LazyLock::new(Mutex::default);
    let hint = state.and_then(|it| it.recorder.memory.mappings.steer(ticket.mapping, Size::ZERO));
    let hint = hint.or_else(|| STEERING.lock().hint(ticket.mapping, Size::ZERO));
    // SAFETY: the driver has just named the context.
    let device = unsafe { driver.open(key, Duration::MAX) }?;
    let memory = ticket.redeem()?;
    Ok(device.import(memory.as_fd(), ticket.mapping, hint.unwrap_or(Address(0)))?)
}

pub unsafe fn close<V: MemoryCalls>(call: &Call<V>, address: u64) -> Status {
    let Some(buffer) = opened_at(address) else {
        return between_captures(call, |state| {
            state.recorder.memory.untrack_imported(Address(address), || call.forward() == 0);
            call.forward()
        });
    };
    in_any_process(call, |driver, state| {
        let Some(key) = driver.current() else { return INVALID_CONTEXT };
        let mut all = OPENED.lock();
        let is_named =
            |it: &Opened| it.buffer() == buffer && (V::FREES_INTERIOR || buffer.start.0 == address);
        let Some(index) = all.iter().position(is_named) else { return driver.refuse_address() };
        all[index].times -= 1;
        if all[index].times > 0 {
            return 0;
        }
        let mapping = all.swap_remove(index).mapping;
        drop(all);
        if let Some(state) = state {
            state.recorder.memory.untrack(buffer.start, || true);
        }
        // SAFETY: the driver has just named the context.
        let device = unsafe { driver.open(key, Duration::MAX) };
        status_of(device.and_then(|device| device.close(mapping)))
    })
}

/// Answers a question about the range of an allocation, if that is another process's arena buffer.
/// The driver knows only its mapping.
///
/// # Safety
///
/// Each pointer is null, or where the application wants that answer.
pub unsafe fn amend_range(address: u64, base: *mut u64, size: *mut usize) {
    if let Some(buffer) = opened_at(address) {
        // SAFETY: as the caller promises.
        let (base, size) = unsafe { (base.as_mut(), size.as_mut()) };
        base.into_iter().for_each(|base| *base = buffer.start.0);
        size.into_iter().for_each(|size| *size = buffer.size.as_usize());
    }
}
