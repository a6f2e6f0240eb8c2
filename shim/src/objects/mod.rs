//! Which loaded program or library an address belongs to.
//!
//! Unlike `dladdr`, `dl_iterate_phdr` does not wait for a library's constructors, one of which may
//! be waiting for a capture to end.

mod symbols;

use std::ffi::{CStr, CString, c_int, c_void};
use std::{ptr, slice};

use libc::dl_phdr_info;
pub use symbols::Symbols;

/// A loaded program or library.
#[derive(Clone, PartialEq, Eq)]
pub struct Object {
    base: u64,
    pub path: CString,
}

impl Object {
    /// The name of its file up to the first dot, such as `libze_intel_gpu`.
    pub fn name(&self) -> String {
        let path = self.path.to_string_lossy();
        path.rsplit('/').next().and_then(|file| file.split('.').next()).unwrap_or_default().into()
    }

    /// Whether it is one of the libraries `names`.
    pub fn is_any_of(&self, names: &[&str]) -> bool {
        names.iter().any(|name| is_library(&self.path, name))
    }
}

/// Whether `wanted` says so of any object, given its path and its segments. This allocates nothing.
fn any_object(mut wanted: &mut dyn FnMut(&CStr, &dl_phdr_info) -> bool) -> bool {
    unsafe extern "C" fn visit(info: *mut dl_phdr_info, _: usize, wanted: *mut c_void) -> c_int {
        // SAFETY: the loader passes a description of one object, and the closure from below.
        unsafe {
            let wanted = &mut *wanted.cast::<&mut dyn FnMut(&CStr, &dl_phdr_info) -> bool>();
            wanted(CStr::from_ptr((*info).dlpi_name), &*info).into()
        }
    }
    // SAFETY: `visit` is given the type that it expects.
    unsafe { libc::dl_iterate_phdr(Some(visit), (&raw mut wanted).cast()) != 0 }
}

/// Shows `visit` each object, in the order of loading. It must not call the loader, or keep one.
pub fn each(mut visit: impl FnMut(&Symbols)) {
    any_object(&mut |_, info| {
        // SAFETY: the loader unloads nothing meanwhile.
        visit(&unsafe { Symbols::new(info) });
        false
    });
}

/// The first object that is `wanted`. This allocates nothing.
///
/// # Safety
///
/// It stays loaded while the result is used.
pub unsafe fn find(wanted: impl Fn(&Symbols) -> bool) -> Option<Symbols> {
    let mut found = None;
    each(|object| found = found.or_else(|| wanted(object).then_some(*object)));
    found
}

/// Every object.
///
/// # Safety
///
/// They stay loaded while the result is used.
pub unsafe fn all() -> Vec<Symbols> {
    let mut all = Vec::new();
    each(|object| all.push(*object));
    all
}

/// One of the counts that the loader gives with every object.
fn count(which: fn(&dl_phdr_info) -> u64) -> u64 {
    let mut count = 0;
    any_object(&mut |_, info| {
        count = which(info);
        true
    });
    count
}

/// How many objects have ever been loaded.
pub fn loads() -> u64 {
    count(|info| info.dlpi_adds)
}

/// How many have ever been unloaded.
pub fn unloads() -> u64 {
    count(|info| info.dlpi_subs)
}

fn holds_read_only(info: &dl_phdr_info, address: usize, size: usize) -> bool {
    // SAFETY: the loader has described this object, and it is still loaded.
    let segments = unsafe { slice::from_raw_parts(info.dlpi_phdr, info.dlpi_phnum.into()) };
    let mut read_only =
        segments.iter().filter(|it| it.p_type == libc::PT_LOAD && it.p_flags & libc::PF_W == 0);
    read_only.any(|segment| {
        let offset = (address as u64).wrapping_sub(info.dlpi_addr.wrapping_add(segment.p_vaddr));
        offset.saturating_add(size as u64) <= segment.p_memsz
    })
}

/// Whether the file is that library, of any version, or a copy that a Python wheel has renamed.
fn is_library(path: &CStr, name: &str) -> bool {
    let file = path.to_bytes().rsplit(|&byte| byte == b'/').next().unwrap_or_default();
    matches!(file.strip_prefix(name.as_bytes()), Some([b'.' | b'-', ..]))
}

/// The program or library whose read-only segment holds `bytes`.
pub fn read_only_owner(bytes: *const [u8]) -> Option<Object> {
    let mut found = None;
    any_object(&mut |path, info| {
        let holds = holds_read_only(info, bytes.addr(), bytes.len());
        found = holds.then(|| Object { base: info.dlpi_addr, path: path.into() });
        holds
    });
    found
}

/// The path of the loaded library `name`, such as `libamdhip64`.
pub fn path_of(name: &str) -> Option<CString> {
    let mut found = None;
    any_object(&mut |path, _| {
        found = is_library(path, name).then(|| path.into());
        found.is_some()
    });
    found
}

/// The path of each loaded library.
pub fn paths() -> Vec<CString> {
    let mut paths = Vec::new();
    any_object(&mut |path, _| {
        paths.extend((!path.is_empty()).then(|| path.into()));
        false
    });
    paths
}

/// Whether a function on this thread's stack lies in one of the libraries `names`.
pub fn is_called_from(names: &[&str]) -> bool {
    let mut frames = [ptr::null_mut(); 32];
    // SAFETY: there is room for that many.
    let count = unsafe { libc::backtrace(frames.as_mut_ptr(), frames.len() as c_int) };
    any_object(&mut |path, info| {
        names.iter().any(|name| is_library(path, name))
            && frames[..count as usize].iter().any(|frame| holds_read_only(info, frame.addr(), 1))
    })
}
