//! What a program's constructors register with the runtime: fat binaries, kernels and variables.
//!
//! This happens before `main`, for thousands of kernels, and in programs that never use the GPU. So
//! it keeps only pointers, reads no image, and does not start the recorder.

use std::collections::HashMap;
use std::ffi::c_char;
use std::sync::LazyLock;

use parking_lot::RwLock;

use super::code::in_memory;
use super::{Handle, Hip};
use crate::recorder::image::Part;
use crate::streamed::functions::{Entry, Owner, name};

static REGISTRY: LazyLock<RwLock<Registry>> = LazyLock::new(RwLock::default);

/// Everything is kept by address, and lasts until its fat binary is unregistered.
#[derive(Default)]
struct Registry {
    binaries: HashMap<usize, Binary>,
    /// By the address of a kernel's stub or of a variable's shadow on the host.
    symbols: HashMap<usize, Symbol>,
}

struct Binary {
    wrapper: usize,
    symbols: Vec<usize>,
}

#[derive(Clone, Copy)]
struct Symbol {
    binary: usize,
    name: usize,
    size: usize,
}

pub unsafe fn add_binary(binary: Handle, wrapper: Handle) {
    let new = Binary { wrapper: wrapper.addr(), symbols: Vec::new() };
    REGISTRY.write().binaries.entry(binary.addr()).or_insert(new);
}

/// Adds a kernel, whose size is 0, or a variable.
pub unsafe fn add_symbol((): (), binary: Handle, host: Handle, name: *const c_char, size: usize) {
    let Registry { binaries, symbols } = &mut *REGISTRY.write();
    // Each file that uses a template registers the one stub, and the runtime keeps the first.
    if let Some(known) =
        binaries.get_mut(&binary.addr()).filter(|_| !symbols.contains_key(&host.addr()))
    {
        known.symbols.push(host.addr());
        symbols.insert(host.addr(), Symbol { binary: binary.addr(), name: name.addr(), size });
    }
}

pub unsafe fn remove_binary((): (), binary: Handle) {
    let mut registry = REGISTRY.write();
    for symbol in registry.binaries.remove(&binary.addr()).map(|it| it.symbols).unwrap_or_default()
    {
        registry.symbols.remove(&symbol);
    }
    drop(registry);
    if let Some(hip) = Hip::if_started() {
        hip.unload(binary.addr(), || true);
    }
}

impl Hip {
    /// The kernel or variable that `host` stands for, and a variable's size. Its fat binary becomes
    /// known as an owner now.
    pub(super) fn registered(&self, host: Handle) -> Option<(Entry, usize)> {
        let registry = REGISTRY.read();
        let Symbol { binary, name: text, size } = *registry.symbols.get(&host.addr())?;
        let wrapper = registry.binaries.get(&binary)?.wrapper;
        // SAFETY: the name and the image lie in the program, until it unregisters them.
        unsafe {
            let image = || in_memory(wrapper as Handle, |bytes| Part::Preserved(bytes));
            self.functions.add_owner_once(binary, || Owner::new(image(), Vec::new()));
            Some((Entry { name: name(text as *const c_char), owner: binary, context: None }, size))
        }
    }
}

/// Whether `owner` is a registered fat binary, and not a module.
pub fn is_registered(owner: usize) -> bool {
    REGISTRY.read().binaries.contains_key(&owner)
}
