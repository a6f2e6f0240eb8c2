//! The `dlsym` hook.
//!
//! Re-entry. `dlsym` is called by allocators before they are ready, and by constructors that hold
//! the loader's lock. So for a name that is not hooked it allocates nothing, and no lock is ever
//! held across a call to the loader: two threads may each fill a table, and one's work is dropped.
//! The shim's own look-ups go to libc's `dlsym` directly, and never come back here.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::sync::atomic::{AtomicPtr, Ordering::Relaxed};
use std::{mem, ptr};

use libc::{RTLD_DEFAULT, RTLD_NEXT};

use super::{Hook, LIBRARIES, Library, Pointer, already_open};

/// `dlsym`, and the address that its caller returns to, which libc's own ignores.
type LookUp = unsafe extern "C" fn(Pointer, *const c_char, Pointer) -> Pointer;

fn libc_look_up() -> LookUp {
    static REAL: AtomicPtr<c_void> = AtomicPtr::new(ptr::null_mut());
    if REAL.load(Relaxed).is_null() {
        // SAFETY: both are C strings. The plain look-up would find the hook again.
        let real = unsafe { libc::dlvsym(RTLD_NEXT, c"dlsym".as_ptr(), c"GLIBC_2.2.5".as_ptr()) };
        REAL.store(real, Relaxed);
    }
    // SAFETY: every glibc for x86-64 has that symbol, and a third argument in a register is unread.
    unsafe { mem::transmute::<Pointer, LookUp>(REAL.load(Relaxed)) }
}

/// The `dlsym` that a caller would get without the shim: that of a later preload, or else libc's.
fn next_look_up() -> LookUp {
    static NEXT: AtomicPtr<c_void> = AtomicPtr::new(ptr::null_mut());
    if NEXT.load(Relaxed).is_null() {
        // SAFETY: it is a C string.
        NEXT.store(unsafe { libc_dlsym(RTLD_NEXT, c"dlsym".as_ptr()) }, Relaxed);
    }
    // SAFETY: it is null or a `dlsym`, which does not read a third argument.
    unsafe { mem::transmute::<Pointer, Option<LookUp>>(NEXT.load(Relaxed)) }
        .unwrap_or_else(libc_look_up)
}

/// libc's `dlsym`, with `RTLD_NEXT` meaning the libraries after the shim.
pub unsafe fn libc_dlsym(handle: Pointer, name: *const c_char) -> Pointer {
    // SAFETY: the caller passes what `dlsym` takes. As a tail call it would have another caller.
    std::hint::black_box(unsafe { libc_look_up()(handle, name, ptr::null_mut()) })
}

/// glibc works out what `RTLD_NEXT` and `RTLD_DEFAULT` mean from the return address (`do_sym` in
/// elf/dl-sym.c). Jumping to it, not calling it, leaves the caller's on top of the stack.
#[unsafe(naked)]
#[unsafe(no_mangle)]
unsafe extern "C" fn dlsym(_handle: Pointer, _name: *const c_char) -> Pointer {
    std::arch::naked_asm!(
        "mov rdx, [rsp]",
        // Three pushes also leave the stack aligned for the call.
        "push rdi",
        "push rsi",
        "push rdx",
        "call {route}",
        "pop rdx",
        "pop rsi",
        "pop rdi",
        "jmp rax",
        route = sym route,
    )
}

/// Chooses the function that answers a look-up.
unsafe extern "C" fn route(handle: Pointer, name: *const c_char, caller: Pointer) -> LookUp {
    // SAFETY: `dlsym` takes a C string.
    let hook = (!name.is_null()).then(|| hook_named(unsafe { CStr::from_ptr(name) })).flatten();
    let Some((_, hook)) = hook else { return next_look_up() };
    if handle != RTLD_DEFAULT && handle != RTLD_NEXT {
        return look_up_in;
    }
    // A global search that finds the shim's export is right as long as the driver's lies behind it.
    // SAFETY: as above.
    let behind = hook.ours.is_null() || !unsafe { libc_dlsym(RTLD_NEXT, name) }.is_null();
    if behind || (handle == RTLD_NEXT && !is_loaded_before_shim(caller)) {
        next_look_up()
    } else {
        look_up_past_shim
    }
}

fn hook_named(name: &CStr) -> Option<(&'static Library, &'static Hook)> {
    LIBRARIES.iter().find_map(|&library| {
        let hook = library.hooks().find(|hook| hook.name.as_bytes() == name.to_bytes())?;
        Some((library, hook))
    })
}

/// A look-up of a hooked name in a real handle, which is the same for every caller.
unsafe extern "C" fn look_up_in(handle: Pointer, name: *const c_char, caller: Pointer) -> Pointer {
    // SAFETY: the arguments are the application's to `dlsym`.
    unsafe {
        let Some((library, hook)) = hook_named(CStr::from_ptr(name)) else {
            return next_look_up()(handle, name, caller);
        };
        // The shim's own calls come first, as `dlerror` must describe the caller's.
        if library.swap_by_name.is_none() {
            library.loaded();
        }
        let mut found = next_look_up()(handle, name, caller);
        if !found.is_null() && found == hook.ours as Pointer {
            // The handle is the whole program's. What lies behind the shim there may be nothing.
            found = libc_dlsym(RTLD_NEXT, name);
        }
        match library.swap_by_name {
            Some(swap) if !found.is_null() => swap(hook.name, found),
            _ => library.swap(found),
        }
    }
}

/// A global look-up of a hooked name that only the shim has globally. Without the shim it would
/// fail, or go on to the libraries that the caller was loaded with.
unsafe extern "C" fn look_up_past_shim(
    handle: Pointer,
    name: *const c_char,
    caller: Pointer,
) -> Pointer {
    let file = link_map(caller).filter(|_| handle == RTLD_DEFAULT).map(|map| map.name);
    let Some(own) = file.and_then(already_open) else {
        // SAFETY: these are the application's arguments to `dlsym`. A later preload may have an
        // answer of its own. Otherwise the last look-up fails, and sets `dlerror`.
        return unsafe {
            let found = next_look_up()(handle, name, caller);
            let is_ours = LIBRARIES.iter().any(|library| library.is_hook(found));
            if is_ours { libc_dlsym(RTLD_NEXT, name) } else { found }
        };
    };
    // SAFETY: the caller is running, so its library outlasts the reference that is given up here.
    unsafe {
        libc::dlclose(own);
        look_up_in(own, name, caller)
    }
}

/// The public start of glibc's `struct link_map`.
#[repr(C)]
struct LinkMap {
    base: usize,
    name: *const c_char,
    dynamic: Pointer,
    next: *const LinkMap,
    previous: *const LinkMap,
}

fn link_map(code: Pointer) -> Option<&'static LinkMap> {
    const RTLD_DL_LINKMAP: c_int = 2;
    let (mut info, mut map) = (mem::MaybeUninit::uninit(), ptr::null_mut());
    // SAFETY: the loader fills both, and the map lasts while its library's code is running.
    unsafe {
        let found = libc::dladdr1(code, info.as_mut_ptr(), &mut map, RTLD_DL_LINKMAP);
        (found != 0).then(|| map.cast::<LinkMap>().as_ref()).flatten()
    }
}

fn is_loaded_before_shim(code: Pointer) -> bool {
    // SAFETY: what was loaded before the shim is never unloaded.
    let previous = |map: &&LinkMap| unsafe { map.previous.as_ref() };
    let mut earlier = std::iter::successors(link_map(route as Pointer), previous).skip(1);
    link_map(code).is_some_and(|caller| earlier.any(|map| ptr::eq(map, caller)))
}
