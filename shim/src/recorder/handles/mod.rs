//! The handles that the application has made: values that mean something to its driver alone.
//!
//! The hooks note each here. A capture's [`Search`] finds those that its launch holds.

mod arrays;
mod search;
mod strays;

use std::sync::{Arc, Weak};
use std::{mem, ptr};

pub use arrays::{Array, Arrays};
use krec_capture::Attribute;
use parking_lot::Mutex;
use rustc_hash::FxHashMap;
pub use search::Search;

use super::backend::Context;

/// The bytes of a tensor map.
pub type MapBytes = [u8; 128];

/// No call ends a tensor map, so the latest are kept: this many at least, and twice that at most.
const MAPS_KEPT: usize = 1 << 14;

/// What is known of a tensor map.
#[derive(Clone)]
pub struct Map {
    pub recipe: Arc<Attribute>,
    /// The index of a bit that the program has changed since the driver encoded it.
    pub edited_bit: Option<usize>,
}

/// What a number can be the handle of. The two may count apart.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Kind {
    Texture,
    Surface,
}

impl Kind {
    fn name(self) -> &'static str {
        match self {
            Self::Texture => "texture object",
            Self::Surface => "surface object",
        }
    }
}

/// A texture or surface object.
#[derive(Clone)]
pub struct Object {
    pub context: Weak<dyn Context>,
    /// How to make it again, or what it is that stands in the way: "is over a sparse array".
    pub recipe: Result<Attribute, &'static str>,
    pub array: Option<Arc<dyn Array>>,
}

/// What shows that a kernel may use one of the texture or surface references of its image.
#[derive(Clone, Copy)]
pub enum References {
    /// Its instructions.
    InCode,
    /// Only that the image has globals, as each reference is one.
    InGlobals,
}

#[derive(Default)]
pub struct Handles {
    /// Set once the application has set up a reference.
    references: Mutex<Option<References>>,
    maps: Mutex<Maps>,
    /// By the address of the context, the number and the kind.
    objects: Mutex<FxHashMap<(usize, u64, Kind), Object>>,
}

#[derive(Default)]
struct Maps {
    newer: FxHashMap<MapBytes, Map>,
    older: FxHashMap<MapBytes, Map>,
    has_forgotten: bool,
}

impl Handles {
    /// Notes a tensor map. `describe` runs only if it has not been seen lately.
    pub fn add_map(&self, bytes: &MapBytes, describe: impl FnOnce() -> Map) -> Map {
        let maps = &mut *self.maps.lock();
        if let Some(known) = maps.newer.get(bytes) {
            return known.clone();
        }
        let map = maps.older.remove(bytes).unwrap_or_else(describe);
        if maps.newer.len() == MAPS_KEPT {
            maps.has_forgotten |= !maps.older.is_empty();
            maps.older = mem::take(&mut maps.newer);
        }
        maps.newer.insert(*bytes, map.clone());
        map
    }

    pub fn map(&self, bytes: &MapBytes) -> Option<Map> {
        let maps = self.maps.lock();
        maps.newer.get(bytes).or_else(|| maps.older.get(bytes)).cloned()
    }

    pub fn add_references(&self, references: References) {
        *self.references.lock() = Some(references);
    }

    pub fn add_object(&self, kind: Kind, number: u64, object: Object) {
        // The entry's weak reference keeps any later context from this address.
        self.objects.lock().insert((object.context.as_ptr().addr(), number, kind), object);
    }

    pub fn remove_object(&self, context: &dyn Context, kind: Kind, number: u64) {
        self.objects.lock().remove(&(ptr::from_ref(context).addr(), number, kind));
    }

    /// Forgets the objects over an array that is being destroyed.
    pub fn remove_objects_over(&self, array: &dyn Array) {
        let is_it = |other: &Arc<dyn Array>| ptr::addr_eq(Arc::as_ptr(other), array);
        self.objects.lock().retain(|_, object| !object.array.as_ref().is_some_and(is_it));
    }

    /// The objects of a context, by rising number.
    fn objects_of(&self, context: &dyn Context) -> Vec<(u64, Kind, Object)> {
        let (mut all, wanted) = (self.objects.lock(), ptr::from_ref(context).addr());
        all.retain(|_, object| object.context.strong_count() > 0);
        let own = all.iter().filter(|((context, ..), _)| *context == wanted);
        let mut own: Vec<_> =
            own.map(|(&(_, number, kind), it)| (number, kind, it.clone())).collect();
        own.sort_by_key(|&(number, kind, _)| (number, kind));
        own
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_oldest_tensor_maps_are_forgotten_unless_they_are_encoded_again() {
        let bytes = |index: usize| std::array::from_fn(|at| index.to_le_bytes()[at % 8]);
        let (handles, recipe) = (Handles::default(), Arc::new(Attribute::new("map", 0)));
        let add = |index| {
            handles.add_map(&bytes(index), || Map { recipe: recipe.clone(), edited_bit: None })
        };
        for index in 1..3 * MAPS_KEPT {
            add(index);
            add(0);
            // Map 0 has a place in each half.
            assert_eq!(handles.maps.lock().has_forgotten, index >= 2 * MAPS_KEPT - 1);
        }
        let known = [0, 1, 2 * MAPS_KEPT].map(|index| handles.map(&bytes(index)).is_some());
        assert_eq!(known, [true, false, true]);
        assert!(handles.maps.lock().has_forgotten);
        assert!(Arc::strong_count(&recipe) <= 2 * MAPS_KEPT + 1);
    }
}
