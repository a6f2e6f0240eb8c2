//! Turns the address of a call into a file, an address in it and a function, once for each.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use krec_capture::{Address, Frame};
use krec_device::host;
use parking_lot::Mutex;

use crate::objects;

static KNOWN: Mutex<Known> = Mutex::new(Known { unloads: 0, frames: BTreeMap::new() });

struct Known {
    /// Once a library has gone, another may have its addresses.
    unloads: u64,
    /// None for a call of krec's own.
    frames: BTreeMap<usize, Option<Arc<Frame>>>,
}

/// The frames of `calls`, which are on this thread's stack.
pub fn frames(calls: &[usize]) -> Vec<Arc<Frame>> {
    // The loader is not asked under the lock: a thread that it is calling back may launch too.
    let unloads = objects::unloads();
    let look_up = |new: Vec<_>| {
        let mut known = KNOWN.lock();
        if known.unloads != unloads {
            *known = Known { unloads, frames: BTreeMap::new() };
        }
        known.frames.extend(new);
        calls.iter().map(|call| known.frames.get(call).cloned()).collect::<Vec<_>>()
    };
    let mut found = look_up(Vec::new());
    let unknown = calls.iter().zip(&found).filter(|(_, frame)| frame.is_none());
    let unknown: Vec<_> = unknown.map(|(&call, _)| call).collect();
    if !unknown.is_empty() {
        let new = resolve(&unknown);
        found = look_up(new).into_iter().zip(found).map(|(new, old)| new.or(old)).collect();
    }
    found.into_iter().flatten().flatten().collect()
}

fn resolve(calls: &[usize]) -> Vec<(usize, Option<Arc<Frame>>)> {
    let (mappings, mut resolved) = (host::mappings(), Vec::new());
    let mut by_file = BTreeMap::<(PathBuf, usize), Vec<u64>>::new();
    for &call in calls {
        // SAFETY: an object with a call on this thread's stack stays loaded.
        let object = unsafe { objects::find(|object| object.holds(call)) };
        if object.is_some_and(|object| object.holds(resolve as *const () as usize)) {
            resolved.push((call, None));
            continue;
        }
        // The loader's own path may be relative to a directory that the program has left.
        let mapping = mappings.iter().find(|mapping| mapping.addresses.contains(&call));
        let file = match (object, mapping) {
            (Some(object), Some(mapping)) => (mapping.path.clone(), object.base()),
            // Code that was compiled at run time keeps the address that it has here.
            _ => (PathBuf::new(), 0),
        };
        let address = call.wrapping_sub(file.1) as u64;
        by_file.entry(file).or_default().push(address);
    }
    for ((path, base), addresses) in by_file {
        let functions = krec_image::host::functions_at(&path, &addresses);
        for (address, function) in addresses.into_iter().zip(functions) {
            let object = path.to_string_lossy().into();
            let frame = Frame { object, address: Address(address), function, line: None };
            resolved.push((base.wrapping_add(address as usize), Some(Arc::new(frame))));
        }
    }
    resolved
}
