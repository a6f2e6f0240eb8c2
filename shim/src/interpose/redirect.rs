//! Makes a driver's own symbols lead to the hooks.
//!
//! Exports and the `dlsym` hook reach only those who search the global scope from its start. A
//! library opened with `RTLD_DEEPBIND` does not, nor does another tool that asks for `RTLD_NEXT` or
//! has libc's `dlsym`. All of them end in the driver's symbol table, so the addresses are changed
//! there, and in the import slots that the loader has filled already. No code is patched.
//!
//! That must happen once the driver is mapped, and before any constructor can call it. The `_init`
//! of every library calls `__gmon_start__` if something defines it (glibc's crti.S), after
//! relocation and before the library's constructors. So the shim defines it, and leaves `dlopen`
//! alone, with all that it makes of its caller.

use std::collections::BTreeMap;
use std::ffi::c_void;
use std::panic;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use parking_lot::Mutex;

use super::{Hook, LIBRARIES, Library};
use crate::objects::{self, Symbols};

/// The driver's function for each hook that its symbol now leads to. Pages are changed only under
/// this lock, which is never held across a call to the loader.
static ORIGINALS: Mutex<BTreeMap<usize, usize>> = Mutex::new(BTreeMap::new());

/// The driver's function that `found` has replaced, or else `found`.
pub fn original(found: *mut c_void) -> *mut c_void {
    ORIGINALS.lock().get(&found.addr()).map_or(found, |&real| real as *mut c_void)
}

#[unsafe(naked)]
#[unsafe(no_mangle)]
unsafe extern "C" fn __gmon_start__() {
    std::arch::naked_asm!("mov rdi, [rsp]", "jmp {}", sym starting)
}

/// The library that holds `caller` is about to run its constructors. The program has not started,
/// or this thread holds the loader's lock, so every object is relocated and none goes away.
extern "C" fn starting(caller: usize) {
    static LOADS_SEEN: AtomicU64 = AtomicU64::new(0);
    let loads = objects::loads();
    let has_news = LOADS_SEEN.swap(loads, Relaxed) != loads;
    // A driver that this misses is redirected at its first hooked call.
    let _ = panic::catch_unwind(|| {
        for library in LIBRARIES {
            let changed = match library.swap_by_name {
                Some(swap) => {
                    // Choosing a hook opens the driver, which must not start it out of turn.
                    let is_driver = |it: &Symbols| it.holds(caller) && library.is_offered_by(it);
                    let hook = |hook: &Hook, real| swap(hook.name, real as *mut c_void).addr();
                    // SAFETY: as above.
                    unsafe { objects::find(is_driver) }.map(|it| change(library, &it, hook))
                }
                None if has_news && library.loaded.get().is_none() => {
                    // SAFETY: as above.
                    unsafe { objects::find(|it| library.is_named_by(it)) }
                        .map(|it| change(library, &it, |hook, _| hook.inner().addr()))
                }
                None => None,
            };
            if let Some(Changed { hooks, .. }) = changed.filter(|it| !it.hooks.is_empty()) {
                rebind(&hooks);
            }
        }
    });
}

/// What [`change`] did.
pub struct Changed {
    /// The hook that has taken the place of each function.
    pub hooks: BTreeMap<usize, usize>,
    /// Whether the system refused to let a symbol be written.
    pub refused: bool,
}

/// Points each symbol of `driver` that has a hook at it, unless it has been done.
pub fn change(
    library: &Library,
    driver: &Symbols,
    hook_for: impl Fn(&Hook, usize) -> usize,
) -> Changed {
    let mut changed = Changed { hooks: BTreeMap::new(), refused: false };
    let own = |hook: &'static Hook| {
        let export = driver.export(hook.name).filter(|export| driver.holds(export.address))?;
        Some((hook_for(hook, export.address), export))
    };
    for (hook, export) in library.hooks().filter_map(own).filter(|(hook, it)| *hook != it.address) {
        let mut originals = ORIGINALS.lock();
        originals.insert(hook, export.address);
        // SAFETY: a hook does what its function does, the driver is relocated, and the lock is held.
        changed.refused |= unsafe { export.value.set(hook) }.is_err();
        changed.hooks.insert(export.address, hook);
    }
    changed
}

/// Libraries that came with the driver were bound to it before its symbols changed.
fn rebind(hooks: &BTreeMap<usize, usize>) {
    let (Some(&lowest), Some(&highest)) = (hooks.keys().next(), hooks.keys().next_back()) else {
        return;
    };
    // SAFETY: see `starting`.
    let others = unsafe { objects::all() }.into_iter().filter(|it| !it.holds(lowest));
    let slots = others.flat_map(|it| it.import_slots());
    for slot in slots.filter(|slot| (lowest..=highest).contains(&slot.get())) {
        if let Some(&hook) = hooks.get(&slot.get()) {
            let _alone = ORIGINALS.lock();
            // SAFETY: as in `change`. A slot that cannot be written is named by `bypass`.
            let _ = unsafe { slot.set(hook) };
        }
    }
}
