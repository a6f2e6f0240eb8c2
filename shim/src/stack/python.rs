//! Python's own frames, in place of those of its interpreter.
//!
//! A hook may not hold the GIL or wait for it, and CPython's own dump for signal handlers is not
//! exported by 3.10, or from 3.13 on. So the frames are read as a debugger reads them. They do not
//! change while their thread is in a hook, and the kernel does the reading, so an interpreter that
//! is not laid out as expected costs the frames and no more.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::ffi::{CStr, c_char, c_int};
use std::fs::File;
use std::iter::successors;
use std::mem::transmute;
use std::os::unix::fs::FileExt;
use std::sync::{Arc, OnceLock};

use krec_capture::{Address, Frame};

use super::DEPTH;
use crate::objects::{self, Symbols};

/// Offsets in one minor version, whose releases all keep them: those of `cpython/pystate.h`,
/// `cpython/code.h`, `cpython/unicodeobject.h`, and the header of its frames.
struct Layout {
    version: &'static str,
    /// The pointers that lead from a thread's state to its innermost frame.
    innermost: &'static [u64],
    /// In a frame: its caller, its code, and its place in that.
    frame: [u64; 3],
    /// In code: the file's name, which the function's follows.
    file: u64,
    /// In code: the instructions, if a frame's place is a pointer to one and not a number.
    instructions: Option<u64>,
    /// In a string: the characters, if they are ASCII and if they are not.
    characters: [u64; 2],
}

const LAYOUTS: [Layout; 5] = [
    Layout {
        version: "3.10.",
        innermost: &[24],
        frame: [24, 32, 96],
        file: 104,
        instructions: None,
        characters: [48, 72],
    },
    Layout {
        version: "3.11.",
        innermost: &[56, 8],
        frame: [48, 32, 56],
        file: 112,
        instructions: Some(184),
        characters: [48, 72],
    },
    Layout {
        version: "3.12.",
        innermost: &[56, 0],
        frame: [8, 0, 56],
        file: 112,
        instructions: Some(192),
        characters: [40, 56],
    },
    Layout {
        version: "3.13.",
        innermost: &[72],
        frame: [8, 0, 56],
        file: 112,
        instructions: Some(200),
        characters: [40, 56],
    },
    Layout {
        version: "3.14.",
        innermost: &[72],
        frame: [8, 0, 56],
        file: 112,
        instructions: Some(208),
        characters: [40, 56],
    },
];
/// In any object: its type, and its length if it has one. In a type: its name.
const TYPE: u64 = 8;
const LENGTH: u64 = 16;
const TYPE_NAME: u64 = 24;
/// In a string: the bits that say how it is stored.
const STATE: u64 = 32;
const LONGEST_NAME: u64 = 4096;
/// Memory is read in aligned blocks, since a system call for each field is slow. One lies in a page.
const BLOCK: usize = 1024;

/// Puts this thread's Python frames where the innermost of the interpreter's is, and drops those.
pub fn add_to(frames: &mut Vec<Arc<Frame>>) {
    let is_interpreters = |frame: &Arc<Frame>| {
        let file = frame.object.rsplit('/').next().unwrap_or_default();
        frame.line.is_none() && (file.starts_with("python") || file.starts_with("libpython3"))
    };
    let Some(first) = frames.iter().position(is_interpreters) else { return };
    let python = Interpreter::find().map(|it| it.frames()).unwrap_or_default();
    if !python.is_empty() {
        frames.splice(first..first, python.into_iter().map(Arc::new));
        frames.retain(|frame| !is_interpreters(frame));
    }
}

/// Text that starts with the major and minor version, each followed by a dot.
fn version(python: &Symbols) -> Option<String> {
    if let Some(constant) = python.variable("Py_Version") {
        // SAFETY: from 3.11 on, this is an `unsigned long`.
        let [.., major, minor, _, _] = unsafe { *(constant as *const u64) }.to_be_bytes();
        return Some(format!("{major}.{minor}."));
    }
    // This rewrites a static buffer, which a thread that imports a module may be reading.
    let ask = python.export("Py_GetVersion")?.address;
    // SAFETY: that is its signature in CPython's headers.
    let text =
        unsafe { CStr::from_ptr(transmute::<usize, extern "C" fn() -> *const c_char>(ask)()) };
    Some(text.to_string_lossy().into())
}

struct Interpreter {
    memory: File,
    /// What has been read of it, by address.
    blocks: RefCell<BTreeMap<u64, Vec<u8>>>,
    layout: &'static Layout,
    /// This thread's state.
    thread: u64,
    /// `PyCode_Addr2Line`, which only reads. `faulthandler` calls it without the GIL too.
    line_at: unsafe extern "C" fn(u64, c_int) -> c_int,
}

impl Interpreter {
    fn find() -> Option<Self> {
        const THIS_THREAD: &str = "PyGILState_GetThisThreadState";
        // SAFETY: the interpreter has a call on this thread's stack, so it stays loaded.
        let python = unsafe { objects::find(|object| object.export(THIS_THREAD).is_some()) }?;
        let address = |name| python.export(name).map(|export| export.address);
        // SAFETY: these are the signatures in CPython's headers, and none of them needs the GIL.
        unsafe {
            static LAYOUT: OnceLock<Option<&Layout>> = OnceLock::new();
            let layout = LAYOUT.get_or_init(|| {
                let version = version(&python)?;
                LAYOUTS.iter().find(|layout| version.starts_with(layout.version))
            });
            Some(Self {
                layout: (*layout)?,
                memory: File::open("/proc/self/mem").ok()?,
                blocks: RefCell::default(),
                thread: transmute::<usize, extern "C" fn() -> u64>(address(THIS_THREAD)?)(),
                line_at: transmute::<usize, unsafe extern "C" fn(u64, c_int) -> c_int>(address(
                    "PyCode_Addr2Line",
                )?),
            })
        }
    }

    fn fill(&self, mut bytes: &mut [u8], mut at: u64) -> Option<()> {
        let mut blocks = self.blocks.borrow_mut();
        while !bytes.is_empty() {
            let skipped = at as usize % BLOCK;
            let block = match blocks.entry(at - skipped as u64) {
                Entry::Occupied(known) => known.into_mut(),
                Entry::Vacant(new) => {
                    let mut block = vec![0; BLOCK];
                    self.memory.read_exact_at(&mut block, *new.key()).ok()?;
                    new.insert(block)
                }
            };
            let (part, rest) = bytes.split_at_mut(bytes.len().min(BLOCK - skipped));
            part.copy_from_slice(&block[skipped..][..part.len()]);
            (bytes, at) = (rest, at.checked_add(part.len() as u64)?);
        }
        Some(())
    }

    fn read<const N: usize>(&self, object: u64, offset: u64) -> Option<[u8; N]> {
        let mut bytes = [0; N];
        self.fill(&mut bytes, object.checked_add(offset)?).map(|()| bytes)
    }

    fn word(&self, object: u64, offset: u64) -> Option<u64> {
        self.read(object, offset).map(u64::from_ne_bytes)
    }

    /// Whether the name of its type is `name`. A build without the GIL keeps the type elsewhere.
    fn is_a<const N: usize>(&self, object: u64, name: &[u8; N]) -> bool {
        let found = || self.read(self.word(self.word(object, TYPE)?, TYPE_NAME)?, 0);
        found().as_ref() == Some(name)
    }

    fn frames(&self) -> Vec<Frame> {
        let Layout { innermost, frame: [caller, ..], .. } = *self.layout;
        let innermost = innermost.iter().try_fold(self.thread, |at, &offset| self.word(at, offset));
        let frames = successors(innermost, |&frame| self.word(frame, caller).filter(|&it| it != 0));
        frames.take(DEPTH).filter_map(|frame| self.describe(frame)).collect()
    }

    /// Gives none for a frame that the interpreter has added for itself, with no code or no line.
    fn describe(&self, frame: u64) -> Option<Frame> {
        let Layout { frame: [_, code, place], file, instructions, .. } = *self.layout;
        // From 3.14 on, the pointer's low bits are tags.
        let code =
            self.word(frame, code).map(|it| it & !3).filter(|&it| self.is_a(it, b"code\0"))?;
        let (object, function) = (self.text(code, file)?, self.text(code, file + 8));
        let offset = match instructions {
            None => u64::from(u32::from_ne_bytes(self.read(frame, place)?)) * 2,
            Some(start) => {
                let offset = self.word(frame, place)?.checked_sub(code + start)?;
                (offset / 2 < self.word(code, LENGTH)?).then_some(offset)?
            }
        };
        // SAFETY: it is code that this thread is running, and the offset lies in it.
        let line = unsafe { (self.line_at)(code, offset.try_into().ok()?) };
        let line = u32::try_from(line).ok().filter(|&line| line > 0)?;
        Some(Frame { object, address: Address(0), function, line: Some(line) })
    }

    /// The string that a field of `object` points to.
    fn text(&self, object: u64, field: u64) -> Option<String> {
        let string = self.word(object, field).filter(|&it| self.is_a(it, b"str\0"))?;
        let [state] = self.read(string, STATE)?;
        let (width, is_compact, is_ascii) = (state >> 2 & 7, state & 32 != 0, state & 64 != 0);
        (is_compact && [1, 2, 4].contains(&width)).then_some(())?;
        let length = self.word(string, LENGTH)?.min(LONGEST_NAME) as usize;
        let mut bytes = vec![0; length * usize::from(width)];
        let start = string + self.layout.characters[usize::from(!is_ascii)];
        self.fill(&mut bytes, start)?;
        let number = |unit: &[u8]| unit.iter().rfold(0, |all, &byte| all << 8 | u32::from(byte));
        let character = |unit| char::from_u32(number(unit)).unwrap_or(char::REPLACEMENT_CHARACTER);
        Some(bytes.chunks(width.into()).map(character).collect())
    }
}
