//! What a kernel's code can do that its arguments do not show, found through the functions it calls.

use std::collections::{HashMap, HashSet};
use std::hash::Hash;
use std::ops::BitOr;

/// What a kernel, or a function that it may call, has instructions for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Uses {
    /// `malloc` or `free`.
    pub heap: bool,
    /// Calls through a pointer.
    pub function_pointers: bool,
    /// Textures or surfaces. Only CUDA's images say.
    pub textures: bool,
    /// Copies that go by a tensor map.
    pub tensor_maps: bool,
}

impl BitOr for Uses {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self {
            heap: self.heap || other.heap,
            function_pointers: self.function_pointers || other.function_pointers,
            textures: self.textures || other.textures,
            tensor_maps: self.tensor_maps || other.tensor_maps,
        }
    }
}

/// An image's functions, each known by a `K`.
pub(crate) struct CallGraph<K> {
    own: HashMap<K, Uses>,
    callees: HashMap<K, Vec<K>>,
    /// Those that a call through a pointer can reach.
    pub pointed_to: Vec<K>,
}

impl<K: Copy + Eq + Hash> CallGraph<K> {
    pub fn new() -> Self {
        Self { own: HashMap::new(), callees: HashMap::new(), pointed_to: Vec::new() }
    }

    /// What the function's own instructions use.
    pub fn own(&mut self, function: K) -> &mut Uses {
        self.own.entry(function).or_default()
    }

    pub fn add_call(&mut self, caller: K, callee: K) {
        self.callees.entry(caller).or_default().push(callee);
    }

    pub fn uses(&self, kernel: K) -> Uses {
        let (mut uses, mut seen, mut left) = (Uses::default(), HashSet::new(), vec![kernel]);
        while let Some(function) = left.pop() {
            if !seen.insert(function) {
                continue;
            }
            let own = self.own.get(&function).copied().unwrap_or_default();
            if own.function_pointers && !uses.function_pointers {
                left.extend(&self.pointed_to);
            }
            left.extend(self.callees.get(&function).into_iter().flatten());
            uses = uses | own;
        }
        uses
    }
}
