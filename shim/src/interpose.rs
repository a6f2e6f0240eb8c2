//! Interposition: the `dlsym` hook, and the tables of real functions.
//!
//! A program that is linked to a driver finds the shim's exports first. One that looks a function
//! up gets the driver's, and the answer is swapped for the hook *by address*: the driver thus
//! decides which version of a name is meant.
//!
//! Re-entry. `dlsym` is called by allocators before they are ready, and by constructors that hold
//! the loader's lock. So for a name that is not hooked it allocates nothing, and no lock is ever
//! held across a call to the loader: two threads may each fill a table, and one's work is dropped.
//! The shim's own look-ups go to libc's `dlsym` directly, and never come back here.

use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicPtr, Ordering::Relaxed};
use std::{mem, ptr};

use libc::{RTLD_DEFAULT, RTLD_LAZY, RTLD_NEXT, RTLD_NOLOAD};

type Pointer = *mut c_void;
/// `dlsym`, and the address that its caller returns to, which libc's own ignores.
type LookUp = unsafe extern "C" fn(Pointer, *const c_char, Pointer) -> Pointer;

/// Every library that the shim hooks.
static LIBRARIES: [&Library; 4] = [
    &crate::cuda::LIBRARY,
    &crate::hip::LIBRARY,
    &crate::hip::rocr::LIBRARY,
    &crate::level_zero::LIBRARY,
];

/// A function that the shim exports in a driver's place.
pub struct Hook {
    pub name: &'static str,
    /// Null for one that is only swapped in when it is looked up.
    pub ours: *const (),
}

impl Hook {
    fn c_name(&self) -> CString {
        CString::new(self.name).unwrap_or_default()
    }
}

// SAFETY: the pointer is to code.
unsafe impl Sync for Hook {}

/// A vendor's driver, and the hooks on it.
pub struct Library {
    sonames: &'static [&'static CStr],
    families: &'static [&'static [Hook]],
    loaded: OnceLock<Loaded>,
    /// Takes the place of [`swap`](Self::swap) where a vendor can have several drivers at once.
    swap_by_name: Option<fn(&str, Pointer) -> Pointer>,
}

/// A driver that the application has loaded. The shim's reference keeps it so.
pub struct Loaded {
    handle: usize,
    /// The driver's function for each hook; 0 where it has none.
    real: Vec<usize>,
}

impl Loaded {
    /// The library at `path`, if the application has loaded it.
    pub fn at(path: &CStr) -> Option<Self> {
        already_open(path.as_ptr()).map(|handle| Self { handle: handle as usize, real: Vec::new() })
    }

    /// All that comes after the shim in a global search.
    fn next() -> Self {
        Self { handle: RTLD_NEXT as usize, real: Vec::new() }
    }

    /// The driver's own export, or null.
    pub fn find(&self, name: &CStr) -> Pointer {
        // SAFETY: the handle is never closed. A miss must not show in the application's `dlerror`.
        unsafe {
            let found = libc_dlsym(self.handle as Pointer, name.as_ptr());
            if found.is_null() {
                libc::dlerror();
            }
            found
        }
    }
}

impl Library {
    pub const fn new(
        sonames: &'static [&'static CStr],
        families: &'static [&'static [Hook]],
    ) -> Self {
        Self { sonames, families, loaded: OnceLock::new(), swap_by_name: None }
    }

    /// A library whose look-ups are answered by `swap`, from the name and what was found.
    pub const fn swapped_by(
        sonames: &'static [&'static CStr],
        families: &'static [&'static [Hook]],
        swap: fn(&str, Pointer) -> Pointer,
    ) -> Self {
        Self { sonames, families, loaded: OnceLock::new(), swap_by_name: Some(swap) }
    }

    /// What a program that is linked to `name` would call without the shim. If that is not in the
    /// global scope, it came with a plugin: as this library, or else as any that has the name.
    pub fn behind(&self, name: &CStr) -> Option<Pointer> {
        let found = |library: &Loaded| {
            Some(library.find(name)).filter(|&it| !it.is_null() && !self.is_hook(it))
        };
        let in_file = |path: &CString| {
            let library = Loaded::at(path)?;
            found(&library).or_else(|| {
                // SAFETY: this gives up the reference that was just taken.
                unsafe { libc::dlclose(library.handle as Pointer) };
                None
            })
        };
        (found(&Loaded::next()).or_else(|| found(self.loaded()?)))
            .or_else(|| crate::objects::paths().iter().find_map(in_file))
    }

    /// The driver, once the application has loaded it. The shim never does.
    pub fn loaded(&self) -> Option<&Loaded> {
        self.loaded.get().or_else(|| {
            let handle = self.find_handle()? as usize;
            let mut loaded = Loaded { handle, real: Vec::new() };

            loaded.real = self.hooks().map(|hook| loaded.find(&hook.c_name()) as usize).collect();
            Some(self.loaded.get_or_init(|| loaded))
        })
    }

    fn find_handle(&self) -> Option<Pointer> {
        self.sonames.iter().find_map(|soname| already_open(soname.as_ptr())).or_else(|| {
            let name = self.sonames[0].to_str().ok()?.split('.').next()?;
            already_open(crate::objects::path_of(name)?.as_ptr())
        })
    }

    /// The driver's function for a family's hook. If some other library stands in for the
    /// driver, its function is found at every call, and nothing is recorded.
    pub fn real(&self, family: &[Hook], index: usize) -> Option<*const ()> {
        let earlier = self.families.iter().take_while(|other| other[0].ours != family[0].ours);
        let real = match self.loaded() {
            Some(loaded) => {
                loaded.real[earlier.map(|it| it.len()).sum::<usize>() + index] as Pointer
            }
            None => Loaded::next().find(&family[index].c_name()),
        };
        (!real.is_null()).then_some(real.cast_const().cast())
    }

    fn hooks(&self) -> impl Iterator<Item = &'static Hook> {
        self.families.iter().copied().flatten()
    }

    pub fn is_hook(&self, function: Pointer) -> bool {
        self.hooks().any(|hook| hook.ours as Pointer == function)
    }

    /// The hook for `function` if it is one of the driver's that has one, or else `function`.
    /// This makes no call to the loader.
    pub fn swap(&self, function: Pointer) -> Pointer {
        let real = self.loaded.get().filter(|_| !function.is_null()).map(|loaded| &loaded.real);
        let index = real.and_then(|real| real.iter().position(|&real| real == function as usize));
        index
            .and_then(|index| self.hooks().nth(index))
            .map_or(function, |hook| hook.ours as Pointer)
    }
}

fn already_open(file: *const c_char) -> Option<Pointer> {
    // SAFETY: callers pass a C string, and with this flag no library is loaded.
    let handle = unsafe { libc::dlopen(file, RTLD_LAZY | RTLD_NOLOAD) };
    if handle.is_null() {
        // SAFETY: this clears the error, which the application must not see.
        unsafe { libc::dlerror() };
    }
    (!handle.is_null()).then_some(handle)
}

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

/// libc's `dlsym`, with `RTLD_NEXT` meaning the libraries after the shim.
unsafe fn libc_dlsym(handle: Pointer, name: *const c_char) -> Pointer {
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
    let Some((_, hook)) = hook else { return libc_look_up() };
    if handle != RTLD_DEFAULT && handle != RTLD_NEXT {
        return look_up_in;
    }
    // A global search that finds the shim's export is right as long as the driver's lies behind it.
    // SAFETY: as above.
    let behind = hook.ours.is_null() || !unsafe { libc_dlsym(RTLD_NEXT, name) }.is_null();
    if behind || (handle == RTLD_NEXT && !is_loaded_before_shim(caller)) {
        libc_look_up()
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
unsafe extern "C" fn look_up_in(handle: Pointer, name: *const c_char, _: Pointer) -> Pointer {
    // SAFETY: the arguments are the application's to `dlsym`.
    unsafe {
        let Some((library, hook)) = hook_named(CStr::from_ptr(name)) else {
            return libc_dlsym(handle, name);
        };
        // The shim's own calls come first, as `dlerror` must describe the caller's.
        if library.swap_by_name.is_none() {
            library.loaded();
        }
        let mut found = libc_dlsym(handle, name);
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
        // SAFETY: `name` is the application's to `dlsym`. This fails, and sets `dlerror`.
        return unsafe { libc_dlsym(RTLD_NEXT, name) };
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
