//! The queues of all devices, and the thread that serves them in turn.

mod packet;
mod ring;
mod signal;

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};
use std::thread::{self, Thread};
use std::time::{Duration, Instant};
use std::{mem, panic, process, ptr};

use parking_lot::{Condvar, FairMutex, Mutex};

use crate::Result;
use crate::abi::{CreateQueue, UpdateQueue};
use crate::topology::Device;
use ring::{Ring, Step};

const COMPUTE_AQL: u32 = 2;

/// As many as a process's doorbell pages hold.
const MAX_QUEUES: u32 = 1024;

/// Ringing a doorbell is a plain store, so the thread must look for work: often after it has had
/// some, and then ever more rarely.
const SHORTEST_NAP: Duration = Duration::from_micros(100);
const LONGEST_NAP: Duration = Duration::from_millis(4);

static QUEUES: Mutex<BTreeMap<u32, Arc<FairMutex<Ring>>>> = Mutex::new(BTreeMap::new());
static SERVER: OnceLock<Option<Thread>> = OnceLock::new();
static WOKEN: AtomicBool = AtomicBool::new(false);

pub fn create(wanted: &mut CreateQueue) -> Result {
    if wanted.kind != COMPUTE_AQL {
        say!("only AQL queues are simulated; set HSA_ENABLE_SDMA=0");
        return Err(refusal!(EINVAL, "a queue of type {}", wanted.kind));
    }
    let ring = Ring::new(Device::with_gpu_id(wanted.gpu_id)?, wanted)?;
    require!(SERVER.get_or_init(start).is_some(), ENOMEM, "the device's thread did not start");
    let mut queues = QUEUES.lock();
    let id = (0..MAX_QUEUES).find(|id| !queues.contains_key(id));
    wanted.id = id.ok_or_else(|| refusal!(ENOMEM, "all queues are in use"))?;
    wanted.doorbell_offset = u64::from(wanted.id) * 8;
    queues.insert(wanted.id, Arc::new(FairMutex::new(ring)));
    Ok(())
}

fn set_active(id: u32, active: bool) -> Result {
    let ring = QUEUES.lock().get(&id).cloned();
    ring.ok_or_else(|| refusal!(EINVAL, "there is no queue {id}"))?.lock().active = active;
    Ok(())
}

/// A share of 0% suspends a queue.
pub fn update(wanted: &UpdateQueue) -> Result {
    set_active(wanted.id, wanted.percentage & 0xff != 0)
}

/// Drops whatever the queue still holds, even a running kernel.
pub fn destroy(id: u32) -> Result {
    set_active(id, false)?;
    QUEUES.lock().remove(&id);
    Ok(())
}

/// Makes the thread look for work now, because the host is about to wait.
pub fn wake() {
    if let Some(Some(server)) = SERVER.get() {
        WOKEN.store(true, Relaxed);
        server.unpark();
    }
}

/// Starts the thread with all signals blocked: those of the process are not for a device.
fn start() -> Option<Thread> {
    // SAFETY: a signal set is plain bits, and the mask is this thread's own.
    let before = unsafe {
        let (mut all, mut before) = (mem::zeroed(), mem::zeroed());
        libc::sigfillset(&mut all);
        libc::pthread_sigmask(libc::SIG_SETMASK, &all, &mut before);
        before
    };
    let server = thread::Builder::new().name("simulated-gpu".into()).spawn(|| {
        // Without the thread, the host would wait for ever.
        if panic::catch_unwind(serve).is_err() {
            process::abort();
        }
    });
    // SAFETY: this puts the mask back.
    unsafe { libc::pthread_sigmask(libc::SIG_SETMASK, &before, ptr::null_mut()) };
    server.ok().map(|server| server.thread().clone())
}

/// Runs until a memory fault, which stops all queues of the process as Linux's
/// `kfd_dqm_evict_pasid` does.
fn serve() {
    // A thread's first wait for a lock registers a destructor, and so takes the loader's lock. That
    // is got over with now: later, a library's constructor may hold it and be waiting for the
    // device.
    Condvar::new().wait_for(&mut Mutex::new(()).lock(), Duration::ZERO);
    let mut last_work = Instant::now();
    loop {
        let rings: Vec<_> = QUEUES.lock().values().cloned().collect();
        let mut nap = (last_work.elapsed() / 32).clamp(SHORTEST_NAP, LONGEST_NAP);
        for ring in rings {
            match ring.lock().step() {
                Step::Worked => nap = Duration::ZERO,
                Step::Held(time) => nap = nap.min(time),
                Step::Idle => {}
                Step::MemoryFault => return,
            }
        }
        if nap.is_zero() || WOKEN.swap(false, Relaxed) {
            last_work = Instant::now();
        }
        if !nap.is_zero() {
            thread::park_timeout(nap);
        }
    }
}
