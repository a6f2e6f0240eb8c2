//! Drivers, loaded at run time as tables of functions.

use std::ffi::{CStr, c_char, c_void};
use std::ptr;

use libloading::Library;

use crate::{Error, ErrorKind, Result};

/// Makes the table and a checked method for each signature. An enum is declared as its integer. The
/// table supplies `check(name, status)`, where the status is `None` if the driver lacks the call.
macro_rules! calls {
    (
        $(#[$about:meta])* struct $table:ident;
        $(fn $name:ident($($argument:ident: $type:ty),*);)*
    ) => {
        $(#[$about])*
        #[allow(non_snake_case, reason = "these are the driver's names")]
        pub struct $table {
            $($name: Option<unsafe extern "C" fn($($type),*) -> i32>,)*
        }

        #[allow(non_snake_case, clippy::too_many_arguments, reason = "these are the driver's")]
        impl $table {
            /// Fills the table.
            ///
            /// # Safety
            ///
            /// `find` returns null or the driver's export of that name, which stays loaded.
            pub unsafe fn new(
                mut find: impl FnMut(&std::ffi::CStr) -> *mut std::ffi::c_void,
            ) -> Self {
                Self {
                    $($name: {
                        let name = concat!(stringify!($name), "\0").as_bytes();
                        let name = std::ffi::CStr::from_bytes_with_nul(name).expect("one NUL");
                        let found = find(name);
                        // SAFETY: by the caller's promise it is null or has this signature.
                        unsafe {
                            std::mem::transmute::<
                                *mut std::ffi::c_void,
                                Option<unsafe extern "C" fn($($type),*) -> i32>,
                            >(found)
                        }
                    },)*
                }
            }

            $(
                /// Calls the driver's function of this name.
                ///
                /// # Safety
                ///
                /// The arguments are as the vendor's header requires.
                pub unsafe fn $name(&self, $($argument: $type),*) -> $crate::Result<()> {
                    // SAFETY: the caller vouches for the arguments.
                    let status = self.$name.map(|call| unsafe { call($($argument),*) });
                    self.check(stringify!($name), status)
                }
            )*
        }
    };
}

pub(crate) use calls;

/// Why a library was not loaded.
pub struct Unloaded {
    /// Whether it is installed, and broken.
    pub is_there: bool,
    /// The loader's words.
    pub cause: String,
}

/// Loads the first of `sonames` that is installed, for good.
pub(crate) fn first_installed(
    sonames: &[&CStr],
) -> std::result::Result<&'static Library, Unloaded> {
    let mut failures = Vec::new();
    for soname in sonames.iter().map(|soname| soname.to_string_lossy()) {
        // SAFETY: a driver's initialisers are meant to run in any process.
        match unsafe { Library::new(&*soname) } {
            Ok(library) => return Ok(Box::leak(Box::new(library))),
            Err(error) => {
                let cause = std::error::Error::source(&error).unwrap_or(&error).to_string();
                failures.push(Unloaded { is_there: !cause.starts_with(&*soname), cause });
            }
        }
    }
    // One that is there and cannot be loaded says more than those that are not there.
    Err(failures.swap_remove(failures.iter().position(|it| it.is_there).unwrap_or(0)))
}

/// The same, with a way to find its exports.
pub(crate) fn load(what: &str, sonames: &[&CStr]) -> Result<impl Fn(&CStr) -> *mut c_void + use<>> {
    let library = first_installed(sonames).map_err(|Unloaded { cause, .. }| {
        ErrorKind::Unavailable.because(format!("no {what} is installed here ({cause})"))
    })?;
    // SAFETY: a symbol is only taken as an address.
    let find = move |name: &CStr| unsafe { library.get::<*mut c_void>(name) };
    Ok(move |name: &CStr| find(name).map_or(ptr::null_mut(), |found| *found))
}

/// The error for a driver's `status`, which it calls `name`, if it has a name for it.
///
/// # Safety
///
/// `name` is null or a C string.
pub(crate) unsafe fn refusal(
    call: &str,
    status: i32,
    name: *const c_char,
    kind: ErrorKind,
) -> Error {
    // SAFETY: as the caller promises.
    let name = (!name.is_null()).then(|| unsafe { CStr::from_ptr(name) }.to_string_lossy());
    let name = name.unwrap_or_else(|| format!("error {status}").into());
    // Any call reports a kernel's fault, so naming this one would mislead.
    let message =
        if kind == ErrorKind::Fault { name.into() } else { format!("{call} gave {name}") };
    Error { kind, message, status: Some(status) }
}

/// A name for a driver, which takes no other.
pub(crate) fn c_string(name: &str) -> Result<std::ffi::CString> {
    std::ffi::CString::new(name)
        .map_err(|_| ErrorKind::NotFound.because(format!("no name is {name:?}")))
}

/// The text in a buffer that a driver has filled.
pub(crate) fn text(buffer: &[u8]) -> String {
    CStr::from_bytes_until_nul(buffer).unwrap_or_default().to_string_lossy().into()
}

/// `image` in memory that is aligned for its headers, followed by zeros in case it is text.
pub(crate) fn terminated(image: &[u8]) -> Vec<u64> {
    let (words, rest) = image.as_chunks();
    let mut last = [0; 8];
    last[..rest.len()].copy_from_slice(rest);
    words.iter().copied().chain([last]).map(u64::from_ne_bytes).collect()
}
