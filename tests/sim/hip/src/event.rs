//! Events, on which the host sleeps. They behave as in Linux's `kfd_events.c`.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex};

use crate::abi::{CreateEvent, EventData, MemoryException};
use crate::{Result, queue};

const SIGNAL: u32 = 0;
const DEBUG: u32 = 5;
const MEMORY: u32 = 8;
const SIGNAL_LIMIT: u32 = 4096;

/// Without ages, one of two waiters can take the other's wake-up, and ROCr 5.2 then hangs in
/// `hsa_queue_destroy`. Such waits end early, after which ROCr looks at its signals and waits
/// again.
const LONGEST_AGELESS_WAIT_MS: u32 = 50;

struct Event {
    kind: u32,
    auto_reset: bool,
    signalled: bool,
    /// One more than the times that it was set.
    age: u64,
    waiters: usize,
    exception: Option<MemoryException>,
}

impl Event {
    fn set(&mut self) {
        self.signalled = !self.auto_reset || self.waiters == 0;
        self.age += 1;
        CHANGED.notify_all();
    }
}

pub enum Waited {
    Complete = 0,
    Timeout = 1,
}

type Events = BTreeMap<u32, Event>;

static EVENTS: Mutex<Events> = Mutex::new(BTreeMap::new());
static CHANGED: Condvar = Condvar::new();

fn find(events: &mut Events, id: u32) -> Result<&mut Event> {
    events.get_mut(&id).ok_or_else(|| refusal!(EINVAL, "there is no event {id}"))
}

pub fn create(wanted: &mut CreateEvent) -> Result {
    let mut events = EVENTS.lock();
    let has_slot = matches!(wanted.kind, SIGNAL | DEBUG);
    let mut ids = if has_slot { 1..SIGNAL_LIMIT } else { SIGNAL_LIMIT..u32::MAX };
    let id = ids.find(|id| !events.contains_key(id));
    let id = id.ok_or_else(|| refusal!(ENOSPC, "all signal events are in use"))?;
    let (kind, auto_reset) = (wanted.kind, wanted.auto_reset != 0);
    events.insert(
        id,
        Event { kind, auto_reset, signalled: false, age: 1, waiters: 0, exception: None },
    );
    (wanted.id, wanted.trigger_data) = (id, id);
    if has_slot {
        // With an offset of 0, ROCr gives the signal no mailbox, and nothing would wake its waiter.
        (wanted.slot, wanted.page_offset) = (id, 2 << 62);
    }
    Ok(())
}

pub fn destroy(id: u32) -> Result {
    let mut events = EVENTS.lock();
    find(&mut events, id)?;
    events.remove(&id);
    CHANGED.notify_all();
    Ok(())
}

pub fn set(id: u32) -> Result {
    find(&mut EVENTS.lock(), id).map(Event::set)
}

/// Sets an event for a device. An interrupt for one that is gone is dropped.
pub fn interrupt(id: u32) {
    if let Some(event) = EVENTS.lock().get_mut(&id) {
        event.set();
    }
}

pub fn reset(id: u32) -> Result {
    find(&mut EVENTS.lock(), id).map(|event| event.signalled = false)
}

/// Tells the runtime of a bad access.
pub fn report(exception: MemoryException) {
    for event in EVENTS.lock().values_mut().filter(|event| event.kind == MEMORY) {
        event.exception = Some(exception);
        event.set();
    }
}

/// Counts a waiter in, and returns an age that the event has only as long as it has not fired.
fn enter(event: &mut Event, entry: &EventData) -> u64 {
    let signalled = event.signalled;
    event.signalled &= !event.auto_reset;
    event.waiters += 1;
    match last_age(event, entry) {
        _ if signalled => 0,
        Some(age) => age,
        None => event.age,
    }
}

/// From interface 1.14 on a waiter may say what it last saw, so that several can share an event.
fn last_age(event: &Event, entry: &EventData) -> Option<u64> {
    // SAFETY: any eight bytes are a number.
    Some(unsafe { entry.payload.age }).filter(|&age| age != 0 && event.kind == SIGNAL)
}

pub fn wait(entries: &mut [EventData], for_all: bool, timeout_ms: u32) -> Result<Waited> {
    let mut events = EVENTS.lock();
    entries.iter().try_for_each(|entry| find(&mut events, entry.id).map(drop))?;
    let ages = entries.iter().map(|entry| Ok(enter(find(&mut events, entry.id)?, entry)));
    let ages = ages.collect::<Result<Vec<_>>>()?;
    queue::wake();

    let has_age = |entry: &EventData| last_age(&events[&entry.id], entry).is_some();
    let most = if entries.iter().any(has_age) { u32::MAX } else { LONGEST_AGELESS_WAIT_MS };
    let deadline = Instant::now() + Duration::from_millis(timeout_ms.min(most).into());
    let needed = if for_all { entries.len() } else { 1 };
    let outcome = loop {
        let fired = entries
            .iter()
            .zip(&ages)
            .map(|(entry, &age)| Some(usize::from(events.get(&entry.id)?.age != age)));
        match fired.sum::<Option<usize>>() {
            None => break Err(refusal!(EIO, "an event was destroyed during a wait for it")),
            Some(fired) if fired >= needed => break Ok(Waited::Complete),
            Some(_) if Instant::now() >= deadline => break Ok(Waited::Timeout),
            Some(_) => CHANGED.wait_until(&mut events, deadline),
        };
    };

    for (entry, age) in entries.iter_mut().zip(ages) {
        let Some(event) = events.get_mut(&entry.id) else { continue };
        event.waiters = event.waiters.saturating_sub(1);
        if event.age != age && matches!(outcome, Ok(Waited::Complete)) {
            if let Some(exception) = event.exception {
                entry.payload.exception = exception;
            } else if last_age(event, entry).is_some() {
                entry.payload.age = event.age;
            }
        }
    }
    outcome
}
