//! Python's own frames, in place of those of its interpreter.
//!
//! They come from the dump that `faulthandler` makes in a signal handler, which takes no lock,
//! allocates nothing and needs no GIL (CPython's `pycore_traceback.h`). This thread's frames do not
//! change while it is in a hook.

use std::ffi::{c_int, c_void};
use std::fs::File;
use std::io::{Read, Seek};
use std::mem::transmute;
use std::os::fd::AsRawFd;
use std::sync::Arc;

use krec_capture::{Address, Frame};
use rustix::fs::{MemfdFlags, memfd_create};

use crate::objects;

/// Puts this thread's Python frames where the innermost of the interpreter's is, and drops those.
pub fn add_to(frames: &mut Vec<Arc<Frame>>) {
    let is_interpreters = |frame: &Arc<Frame>| {
        let file = frame.object.rsplit('/').next().unwrap_or_default();
        frame.line.is_none() && (file.starts_with("python") || file.starts_with("libpython3"))
    };
    let Some(first) = frames.iter().position(is_interpreters) else { return };
    let python: Vec<_> = dump().unwrap_or_default().lines().filter_map(parse).collect();
    if !python.is_empty() {
        frames.splice(first..first, python.into_iter().map(Arc::new));
        frames.retain(|frame| !is_interpreters(frame));
    }
}

fn dump() -> Option<String> {
    const THIS_THREAD: &str = "PyGILState_GetThisThreadState";
    // SAFETY: the interpreter has a call on this thread's stack, so it stays loaded.
    let python = unsafe { objects::find(|object| object.export(THIS_THREAD).is_some()) }?;
    let address = |name| python.export(name).map(|export| export.address);
    let dump = address("_Py_DumpTraceback")?;
    let mut file = File::from(memfd_create(c"krec", MemfdFlags::CLOEXEC).ok()?);
    // SAFETY: these are the signatures in CPython's headers, and none of them needs the GIL.
    unsafe {
        let is_running = transmute::<usize, extern "C" fn() -> c_int>(address("Py_IsInitialized")?);
        let this_thread = transmute::<usize, extern "C" fn() -> *mut c_void>(address(THIS_THREAD)?);
        // An interpreter that is ending frees the frames of its other threads.
        let thread = (is_running() != 0).then(|| this_thread()).filter(|it| !it.is_null())?;
        transmute::<usize, extern "C" fn(c_int, *mut c_void)>(dump)(file.as_raw_fd(), thread);
    }
    let mut text = String::new();
    file.rewind().and_then(|()| file.read_to_string(&mut text)).ok().map(|_| text)
}

/// Reads `  File "train.py", line 7 in step`.
fn parse(line: &str) -> Option<Frame> {
    let (file, rest) = line.strip_prefix("  File \"")?.rsplit_once("\", line ")?;
    let (line, function) = rest.split_once(" in ")?;
    Some(Frame {
        object: unescape(file),
        address: Address(0),
        function: Some(unescape(function)),
        line: Some(line.parse().unwrap_or(0)),
    })
}

/// The dump is ASCII, with `\xe9`, `\u4e2d` or `\U0001f600` for any other character.
fn unescape(text: &str) -> String {
    let decode = |piece: &str| {
        let digits = [2, 4, 8]["xuU".find(piece.chars().next()?)?];
        let character = char::from_u32(u32::from_str_radix(piece.get(1..=digits)?, 16).ok()?)?;
        Some(format!("{character}{}", &piece[1 + digits..]))
    };
    let mut pieces = text.split('\\');
    let start = pieces.next().unwrap_or_default().to_owned();
    pieces.fold(start, |all, piece| all + &decode(piece).unwrap_or_else(|| format!("\\{piece}")))
}
