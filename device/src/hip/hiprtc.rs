//! AMD's compiler library, hipRTC.

use std::ffi::{CStr, CString, c_char, c_int};
use std::os::unix::ffi::OsStrExt;
use std::ptr;

use super::runtime::Handle;
use crate::table::{self, c_string, calls, refusal, text};
use crate::{ErrorKind, Result, host};

calls! {
    /// hipRTC's functions.
    struct Hiprtc;

    fn hiprtcCreateProgram(
        program: *mut Handle, source: *const c_char, name: *const c_char,
        count: c_int, headers: *const *const c_char, names: *const *const c_char);
    fn hiprtcCompileProgram(program: Handle, count: c_int, options: *const *const c_char);
    fn hiprtcGetProgramLogSize(program: Handle, size: *mut usize);
    fn hiprtcGetProgramLog(program: Handle, log: *mut c_char);
    fn hiprtcGetCodeSize(program: Handle, size: *mut usize);
    fn hiprtcGetCode(program: Handle, code: *mut c_char);
    fn hiprtcDestroyProgram(program: *mut Handle);
}

impl Hiprtc {
    /// That of the loaded runtime's own ROCm. Up to 5.2 it is in the runtime's library.
    fn load() -> Result<Self> {
        let runtime = host::library("libamdhip64").unwrap_or_default();
        let major = host::version_in(&runtime).and_then(|version| version.split('.').next());
        let soname =
            format!("libhiprtc.so{}", major.map(|it| format!(".{it}")).unwrap_or_default());
        let places = [runtime.with_file_name(&soname), soname.into(), runtime.clone()];
        let places = places.map(|it| CString::new(it.as_os_str().as_bytes()).unwrap_or_default());
        let places: Vec<&CStr> = places.iter().map(|place| &**place).collect();
        // SAFETY: these are the library's exports, and it is never unloaded.
        table::load("hipRTC", &places).map(|find| unsafe { Self::new(find) })
    }

    fn check(&self, call: &str, status: Option<c_int>) -> Result<()> {
        match status {
            Some(0) => Ok(()),
            // SAFETY: the name is null.
            Some(status) => Err(unsafe { refusal(call, status, ptr::null(), ErrorKind::Other) }),
            None => Err(ErrorKind::Unavailable.because("hipRTC is not installed with the runtime")),
        }
    }
}

/// Asks for the size of a program's code or log, and then for that, with a NUL to spare.
fn fetch(
    size: impl FnOnce(*mut usize) -> Result<()>,
    get: impl FnOnce(*mut c_char) -> Result<()>,
) -> Result<Vec<u8>> {
    let mut length = 0;
    size(&mut length)?;
    let mut bytes = vec![0; length + 1];
    get(bytes.as_mut_ptr().cast()).map(|()| bytes)
}

/// A code object for this thread's device.
pub fn compile(source: &str) -> Result<Vec<u8>> {
    let (rtc, source, mut program) = (Hiprtc::load()?, c_string(source)?, ptr::null_mut());
    let (name, none) = (c"self_test.hip".as_ptr(), ptr::null());
    // SAFETY: the program lives until the last call, and each buffer has the size that was given.
    unsafe {
        rtc.hiprtcCreateProgram(&mut program, source.as_ptr(), name, 0, none, none)?;
        let compiled = rtc.hiprtcCompileProgram(program, 0, none).map_err(|error| {
            let log = fetch(
                |size| rtc.hiprtcGetProgramLogSize(program, size),
                |log| rtc.hiprtcGetProgramLog(program, log),
            );
            error.kind.because(format!("{error}: {}", text(&log.unwrap_or_default()).trim()))
        });
        let code = compiled.and_then(|()| {
            fetch(|size| rtc.hiprtcGetCodeSize(program, size), |to| rtc.hiprtcGetCode(program, to))
        });
        rtc.hiprtcDestroyProgram(&mut program).and(code)
    }
}
