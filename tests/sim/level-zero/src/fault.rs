//! Turns a signal on an engine's thread into a lost device.
//!
//! Kernels and copies are ordinary code on that thread. The handlers are installed only while such
//! code runs, and pass on the signals of all other threads.

use std::cell::Cell;
use std::ffi::{c_int, c_void};
use std::hint::black_box;
use std::mem::{self, MaybeUninit};
use std::sync::atomic::{AtomicI32, AtomicUsize, Ordering::SeqCst};
use std::{ptr, thread};

use libc::{sigaction, siginfo_t};
use parking_lot::Mutex;

use crate::command::Command;
use crate::engine::EngineId;
use crate::process::lock;
use crate::program::local;

pub const SIGNALS: [c_int; 5] =
    [libc::SIGSEGV, libc::SIGBUS, libc::SIGILL, libc::SIGFPE, libc::SIGTRAP];

/// For each signal, the handler and the flags that the application has.
static DISPLACED: [(AtomicUsize, AtomicI32); SIGNALS.len()] =
    [const { (AtomicUsize::new(0), AtomicI32::new(0)) }; SIGNALS.len()];

struct Installation {
    engines: usize,
    displaced: [Option<sigaction>; SIGNALS.len()],
}

static INSTALLATION: Mutex<Installation> =
    Mutex::new(Installation { engines: 0, displaced: [None; SIGNALS.len()] });

thread_local! {
    static RUNNING: Cell<Option<(EngineId, *const Command)>> = const { Cell::new(None) };
}

/// Gives an engine a second stack, since a kernel may have ruined the first.
pub fn prepare_thread() {
    const BYTES: usize = 256 << 10;
    let stack = Box::leak(Box::<[u8]>::new_uninit_slice(BYTES));
    let stack = libc::stack_t { ss_sp: stack.as_mut_ptr().cast(), ss_flags: 0, ss_size: BYTES };
    // SAFETY: the memory is never freed.
    unsafe { libc::sigaltstack(&stack, ptr::null_mut()) };
}

/// Runs the work of `command`. After a fault this never returns.
pub fn guard<T>(engine: EngineId, command: &Command, work: impl FnOnce() -> T) -> T {
    INSTALLATION.lock().enter();
    RUNNING.set(Some((engine, command)));
    let result = cushioned(work);
    RUNNING.set(None);
    INSTALLATION.lock().leave();
    result
}

/// A kernel's own arrays lie on the stack. This keeps an overrun away from what the handler needs.
#[inline(never)]
fn cushioned<T>(work: impl FnOnce() -> T) -> T {
    let cushion = MaybeUninit::<[u8; 128 << 10]>::uninit();
    let result = work();
    black_box(&cushion);
    result
}

/// Sets the action of a signal, if one is given, and gives the one before.
fn swap(signal: c_int, new: Option<&sigaction>) -> sigaction {
    let mut old = MaybeUninit::zeroed();
    // SAFETY: each action is either `handle` or one that the process had.
    unsafe {
        sigaction(signal, new.map_or(ptr::null(), ptr::from_ref), old.as_mut_ptr());
        old.assume_init()
    }
}

impl Installation {
    fn enter(&mut self) {
        self.engines += 1;
        for (index, signal) in SIGNALS.into_iter().enumerate() {
            self.displaced[index].get_or_insert_with(|| {
                let theirs = swap(signal, None);
                DISPLACED[index].0.store(theirs.sa_sigaction, SeqCst);
                DISPLACED[index].1.store(theirs.sa_flags, SeqCst);
                let sa_flags =
                    libc::SA_SIGINFO | libc::SA_ONSTACK | theirs.sa_flags & libc::SA_NODEFER;
                let ours =
                    sigaction { sa_sigaction: handle as *const () as usize, sa_flags, ..theirs };
                swap(signal, Some(&ours))
            });
        }
    }

    fn leave(&mut self) {
        self.engines -= 1;
        for (displaced, signal) in self.displaced.iter_mut().zip(SIGNALS) {
            // A handler that came later, such as a second driver's, passes signals on to this one.
            if self.engines == 0 && swap(signal, None).sa_sigaction == handle as *const () as usize
            {
                swap(signal, displaced.take().as_ref());
            }
        }
    }
}

extern "C" fn handle(signal: c_int, info: &mut siginfo_t, context: *mut c_void) {
    let was_sent = info.si_code <= 0;
    let Some((engine, command)) = RUNNING.get().filter(|_| !was_sent) else {
        return pass_on(signal, info, context);
    };
    // SAFETY: `guard` still borrows the command, and these signals come with an address.
    let (command, address) = unsafe { (&*command, info.si_addr() as usize) };
    // The thread was in a kernel or a copy, so it holds neither this lock nor the allocator's.
    let mut driver = lock();
    let what = match signal {
        libc::SIGSEGV if local::is_overrun(address) => "overran a local-memory argument".into(),
        libc::SIGSEGV | libc::SIGBUS => match driver.memory.open_on_touch(engine, command, address)
        {
            Ok(()) => return,
            Err(why) => format!("touched {address:#x}, which {why}"),
        },
        _ => format!("trapped with signal {signal}"),
    };
    let names: Vec<_> = command.launches().iter().map(|launch| &*launch.function.name).collect();
    let who = if names.is_empty() {
        "a transfer".into()
    } else {
        format!("kernel {}", names.join(" or "))
    };
    driver.lose(engine, &format!("{who} {what}"));
    drop(driver);
    INSTALLATION.lock().leave();
    // There is no way out through the frames of the OpenCL runtime.
    loop {
        thread::park();
    }
}

fn pass_on(signal: c_int, info: &mut siginfo_t, context: *mut c_void) {
    let Some(index) = SIGNALS.iter().position(|&known| known == signal) else { return };
    let (handler, flags) = (DISPLACED[index].0.load(SeqCst), DISPLACED[index].1.load(SeqCst));
    if flags & libc::SA_RESETHAND != 0 {
        DISPLACED[index].0.store(libc::SIG_DFL, SeqCst);
    }
    // SAFETY: the application installed this handler with these flags.
    unsafe {
        match handler {
            libc::SIG_IGN if info.si_code <= 0 => {}
            libc::SIG_DFL | libc::SIG_IGN => {
                libc::signal(signal, libc::SIG_DFL);
                libc::raise(signal);
            }
            _ if flags & libc::SA_SIGINFO != 0 => {
                type Detailed = extern "C" fn(c_int, *mut siginfo_t, *mut c_void);
                mem::transmute::<usize, Detailed>(handler)(signal, info, context);
            }
            _ => mem::transmute::<usize, extern "C" fn(c_int)>(handler)(signal),
        }
    }
}
