//! Typed handles, and the objects behind them.

use std::any::{Any, TypeId};
use std::collections::{HashMap, HashSet, VecDeque};
use std::marker::PhantomData;

use crate::error::{Error, Result, complaint};
use crate::tables::handle_header;

pub trait Object: Any + Send {
    const NAME: &str;
    /// How many destroyed handles of this type stay invalid before one is given out again.
    const QUARANTINE: usize = 1024;
}

/// The address of a `ze_handle_t`.
#[repr(transparent)]
pub struct Handle<T>(usize, PhantomData<fn() -> T>);

impl<T> Handle<T> {
    pub const NULL: Self = Self(0, PhantomData);

    pub fn optional(self) -> Option<Self> {
        (self.0 != 0).then_some(self)
    }
}

impl<T> Clone for Handle<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Handle<T> {}

impl<T> PartialEq for Handle<T> {
    fn eq(&self, other: &Self) -> bool {
        self.0 == other.0
    }
}

/// Names an object or an allocation. Unlike its handle or address, this is never used again.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
#[repr(transparent)]
pub struct Id(pub u64);

#[derive(Default)]
pub struct Objects {
    by_handle: HashMap<usize, (Id, Box<dyn Any + Send>)>,
    alive: HashSet<Id>,
    destroyed: HashMap<TypeId, VecDeque<usize>>,
    last_id: u64,
}

impl Objects {
    pub fn new_id(&mut self) -> Id {
        self.last_id += 1;
        self.alive.insert(Id(self.last_id));
        Id(self.last_id)
    }

    pub fn retire(&mut self, id: Id) {
        self.alive.remove(&id);
    }

    pub fn is_alive(&self, id: Id) -> bool {
        self.alive.contains(&id)
    }

    pub fn add<T: Object>(&mut self, object: T) -> Handle<T> {
        let destroyed = self.destroyed.entry(TypeId::of::<T>()).or_default();
        let reused = (destroyed.len() > T::QUARANTINE).then(|| destroyed.pop_front()).flatten();
        // Never freed, since the loader reads the header of a stale handle too.
        let address = reused.unwrap_or_else(|| Box::into_raw(Box::new(handle_header())) as usize);
        let id = self.new_id();
        self.by_handle.insert(address, (id, Box::new(object)));
        Handle(address, PhantomData)
    }

    pub fn get<T: Object>(&self, handle: Handle<T>) -> Result<&T> {
        let object = self.by_handle.get(&handle.0).and_then(|entry| entry.1.downcast_ref());
        object.ok_or_else(|| invalid(handle))
    }

    pub fn get_mut<T: Object>(&mut self, handle: Handle<T>) -> Result<&mut T> {
        let object = self.by_handle.get_mut(&handle.0).and_then(|entry| entry.1.downcast_mut());
        object.ok_or_else(|| invalid(handle))
    }

    pub fn id<T: Object>(&self, handle: Handle<T>) -> Result<Id> {
        self.get(handle)?;
        Ok(self.by_handle[&handle.0].0)
    }

    pub fn remove<T: Object>(&mut self, handle: Handle<T>) -> Result {
        let id = self.id(handle)?;
        self.retire(id);
        self.by_handle.remove(&handle.0);
        self.destroyed.entry(TypeId::of::<T>()).or_default().push_back(handle.0);
        Ok(())
    }

    pub fn all<T: Object>(&self) -> impl Iterator<Item = (Handle<T>, &T)> {
        self.by_handle.iter().filter_map(|(&address, (_, object))| {
            Some((Handle(address, PhantomData), object.downcast_ref()?))
        })
    }
}

fn invalid<T: Object>(handle: Handle<T>) -> Error {
    match handle.0 {
        0 => complaint!(InvalidNullHandle, "the {} is null", T::NAME),
        address => complaint!(InvalidArgument, "{address:#x} is no live {}", T::NAME),
    }
}
