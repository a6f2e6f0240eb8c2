//! The application's streams: waiting for them, and keeping clear of those being captured into graphs.

use std::collections::HashSet;
use std::ffi::{c_int, c_uint, c_void};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::thread;
use std::time::{Duration, Instant};

use krec_device::cuda::Event;
use krec_device::cuda::sys::{CUcontext, CUgraph, CUgraphNode, CUstream};
use krec_device::{Error, ErrorKind, poll};
use parking_lot::Mutex;

use super::contexts::Context;
use super::{Cuda, afterwards, between_captures};
use crate::hook::{Call, Status};
use crate::recorder::backend::Failure;

const LEGACY: CUstream = 1 as CUstream;
const PER_THREAD: CUstream = 2 as CUstream;
const CAPTURING: Failure = Failure::Later("a stream was being captured into a graph");

/// `stream` as a handle that means the same in any call. Null means the thread's own stream in the
/// `_ptsz` and `_ptds` versions of a call, and the legacy stream in the others.
pub fn explicit(call: &Call, stream: CUstream) -> CUstream {
    match stream.is_null() {
        true if call.name.ends_with("_ptsz") || call.name.ends_with("_ptds") => PER_THREAD,
        true => LEGACY,
        false => stream,
    }
}

/// The streams of one context.
#[derive(Default)]
pub struct Streams {
    created: HashSet<usize>,
    /// Work that no live stream may account for: that of destroyed streams, and launches that a
    /// capture gave up waiting for.
    unfinished: Vec<Arc<Event>>,
}

impl Streams {
    pub fn keep(&mut self, event: Event) {
        self.unfinished.retain(|event| !event.is_done().unwrap_or(true));
        self.unfinished.push(Arc::new(event));
    }
}

impl Context {
    /// Waits for all queued work. A context-wide wait could not time out, and would spoil a capture.
    pub fn wait_for_streams(&self, timeout: Duration, held: bool) -> Result<(), Failure> {
        let (start, graphs) = (Instant::now(), &self.cuda.graphs);
        let left = || timeout.saturating_sub(start.elapsed());
        let _entered = self.device.enter()?;
        let marks = graphs.unless_capturing(|| {
            let streams = self.streams.lock();
            // SAFETY: a stream leaves the set before it is destroyed, and none is being captured.
            let mark =
                |&stream: &usize| unsafe { self.device.mark(stream as CUstream) }.map(Arc::new);
            let unfinished = streams.unfinished.iter().cloned().map(Ok);
            streams.created.iter().map(mark).chain(unfinished).collect::<Result<Vec<_>, _>>()
        })??;
        // An error should name the whole wait, and not what was left of it.
        let restate = |error: Error| {
            if error.kind == ErrorKind::Timeout { Error::timeout(timeout) } else { error }
        };
        marks.iter().try_for_each(|mark| mark.wait(left())).map_err(restate)?;

        // The legacy stream waits for every blocking stream, so an event in it covers the default
        // streams of other threads, which have no handle. But later work waits for that event in
        // turn, which would deadlock a kernel that waits for a later one. So it comes last, and if
        // possible only once the stream is idle ("Stream synchronization behavior" in the manual).
        if held {
            // SAFETY: the context is current, and no capture can begin while the application is held.
            poll(left(), || unsafe { self.cuda.driver.is_idle(LEGACY) }).map_err(restate)?;
        }
        // SAFETY: no stream is being captured.
        let mark = graphs.unless_capturing(|| unsafe { self.device.mark(LEGACY) })??;
        Ok(mark.wait(left()).map_err(restate)?)
    }
}

/// The streams of the process that are being captured into graphs.
#[derive(Default)]
pub struct Graphs {
    origins: Mutex<HashSet<Origin>>,
    /// Whether there are any, for launches, which take no lock.
    any: AtomicBool,
}

/// A stream on which a capture began. Each thread has a default stream of its own in each context.
#[derive(PartialEq, Eq, Hash)]
enum Origin {
    Created(usize),
    PerThread { context: usize, thread: thread::ThreadId },
}

impl Graphs {
    pub fn check_none(&self) -> Result<(), Failure> {
        if self.any.load(SeqCst) { Err(CAPTURING) } else { Ok(()) }
    }

    /// Runs `work` if no stream is being captured, and lets no capture begin meanwhile.
    fn unless_capturing<T>(&self, work: impl FnOnce() -> T) -> Result<T, Failure> {
        let origins = self.origins.lock();
        if origins.is_empty() { Ok(work()) } else { Err(CAPTURING) }
    }

    fn change<T>(&self, change: impl FnOnce(&mut HashSet<Origin>) -> T) -> T {
        let mut origins = self.origins.lock();
        // Set first: another thread may launch into the stream as soon as its capture begins.
        self.any.store(true, SeqCst);
        let result = change(&mut origins);
        self.any.store(!origins.is_empty(), SeqCst);
        result
    }

    /// Drops the streams of a context that is gone. It has taken its events with it.
    pub fn forget_context(&self, handle: CUcontext, streams: &Mutex<Streams>) {
        let Streams { created, unfinished } = std::mem::take(&mut *streams.lock());
        std::mem::forget(unfinished);
        self.change(|origins| {
            origins.retain(|origin| match origin {
                Origin::Created(stream) => !created.contains(stream),
                Origin::PerThread { context, .. } => *context != handle.addr(),
            })
        });
    }
}

impl Cuda {
    /// Whether work that is put on `stream` goes into a graph. It may have joined another's capture.
    pub(super) fn is_capturing(&self, stream: CUstream) -> bool {
        let mut state = 0;
        self.graphs.check_none().is_err()
            // SAFETY: the application passes this stream to the driver too.
            && unsafe { self.driver.cuStreamIsCapturing(stream, &mut state) }.is_ok()
            && state != 0
    }
}

pub unsafe fn create(call: &Call, stream: *mut CUstream, _flags: c_uint) -> Status {
    afterwards(call, |cuda| {
        if let Some(context) = cuda.current() {
            // SAFETY: the driver has just written there.
            context.streams.lock().created.insert(unsafe { *stream }.addr());
        }
    })
}

pub unsafe fn create_with_priority(
    call: &Call,
    stream: *mut CUstream,
    flags: c_uint,
    _: c_int,
) -> Status {
    // SAFETY: the shared arguments mean the same.
    unsafe { create(call, stream, flags) }
}

/// A stream that is destroyed finishes its work all the same, so an event stays behind in it.
pub unsafe fn destroy(call: &Call, stream: CUstream) -> Status {
    between_captures(call, |cuda| {
        let mut origins = cuda.graphs.origins.lock();
        for context in cuda.all_contexts() {
            let mut streams = context.streams.lock();
            if streams.created.remove(&stream.addr()) && !cuda.is_capturing(stream) {
                let _entered = context.device.enter();
                // SAFETY: the stream is still alive, and is not being captured.
                if let Ok(mark) = unsafe { context.device.mark(stream) } {
                    streams.keep(mark);
                }
            }
        }
        if origins.remove(&Origin::Created(stream.addr())) {
            cuda.graphs.any.store(!origins.is_empty(), SeqCst);
        }
        drop(origins);
        call.forward()
    })
}

/// Makes a call that begins or ends a capture. One that fails may have ended it or not.
fn change(call: &Call, stream: CUstream, begins: bool) -> Status {
    between_captures(call, |cuda| {
        let stream = explicit(call, stream);
        let origin = match stream {
            PER_THREAD => Origin::PerThread {
                context: cuda.current_handle().addr(),
                thread: thread::current().id(),
            },
            _ => Origin::Created(stream.addr()),
        };
        cuda.graphs.change(|origins| match call.forward() {
            0 if begins => origins.insert(origin),
            _ => !cuda.is_capturing(stream) && origins.remove(&origin),
        });
        call.forward()
    })
}

pub unsafe fn begin_capture(call: &Call, stream: CUstream) -> Status {
    change(call, stream, true)
}

pub unsafe fn begin_capture_in_mode(call: &Call, stream: CUstream, _mode: c_uint) -> Status {
    change(call, stream, true)
}

pub unsafe fn begin_capture_to_graph(
    call: &Call,
    stream: CUstream,
    _: CUgraph,
    _nodes: *const CUgraphNode,
    _edges: *const c_void,
    _count: usize,
    _mode: c_uint,
) -> Status {
    change(call, stream, true)
}

pub unsafe fn end_capture(call: &Call, stream: CUstream, _: *mut CUgraph) -> Status {
    /// The application does not expect this call to wait. What is not reclaimed now will be later.
    const BRIEFLY: Duration = Duration::from_millis(10);
    change(call, stream, false);
    between_captures(call, |cuda| {
        for context in cuda.all_contexts() {
            let _ = cuda.recorder.memory.reclaim(&(context as _), BRIEFLY);
        }
        call.forward()
    })
}
