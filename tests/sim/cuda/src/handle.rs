//! Typed handles that differ from run to run, and the tables that check them.

use std::any::type_name;
use std::cmp::Ordering;
use std::collections::BTreeMap;
use std::fmt;
use std::hash::{BuildHasher, RandomState};
use std::marker::PhantomData;
use std::ops::{Index, IndexMut};
use std::sync::LazyLock;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use crate::error::{Error, Result, error};

/// A number that differs at each call and in each process.
pub fn random() -> u64 {
    RandomState::new().hash_one(0)
}

/// A value that looks like a heap pointer, and that no other handle of any type has had.
pub fn unique() -> u64 {
    static NEXT: LazyLock<AtomicU64> =
        LazyLock::new(|| AtomicU64::new(0x1100_0000_0000 + ((random() % (1 << 28)) << 12)));
    NEXT.fetch_add(0x10, Relaxed)
}

/// The handle of a `T`, as it crosses the API.
#[repr(transparent)]
pub struct Id<T>(pub u64, PhantomData<fn() -> T>);

impl<T> Id<T> {
    pub const NULL: Self = Self::new(0);

    pub const fn new(value: u64) -> Self {
        Self(value, PhantomData)
    }
}

// Derives would demand the same traits of `T`.
impl<T> Copy for Id<T> {}
impl<T> Clone for Id<T> {
    fn clone(&self) -> Self {
        *self
    }
}
impl<T> Eq for Id<T> {}
impl<T> PartialEq for Id<T> {
    fn eq(&self, other: &Self) -> bool {
        self.0 == other.0
    }
}
impl<T> Ord for Id<T> {
    fn cmp(&self, other: &Self) -> Ordering {
        self.0.cmp(&other.0)
    }
}
impl<T> PartialOrd for Id<T> {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

/// The live objects of one type. `get` checks a caller's handle; indexing trusts the driver's own.
pub struct Table<T, const RECYCLE: bool = false> {
    objects: BTreeMap<Id<T>, T>,
    retired: Vec<Id<T>>,
}

/// A table that hands out a destroyed object's handle again, as a driver that uses `malloc` may.
/// That exposes a cache that is keyed by handle and outlives the object.
pub type Recycling<T> = Table<T, true>;

impl<T, const RECYCLE: bool> Default for Table<T, RECYCLE> {
    fn default() -> Self {
        Self { objects: BTreeMap::new(), retired: Vec::new() }
    }
}

impl<T, const RECYCLE: bool> Table<T, RECYCLE> {
    pub fn insert(&mut self, object: T) -> Id<T> {
        let id = self.retired.pop().unwrap_or_else(|| Id::new(unique()));
        self.objects.insert(id, object);
        id
    }

    pub fn find(&self, id: Id<T>) -> Option<&T> {
        self.objects.get(&id)
    }

    pub fn get(&self, id: Id<T>) -> Result<&T> {
        self.find(id).ok_or_else(|| invalid(id))
    }

    pub fn get_mut(&mut self, id: Id<T>) -> Result<&mut T> {
        self.objects.get_mut(&id).ok_or_else(|| invalid(id))
    }

    pub fn remove(&mut self, id: Id<T>) -> Result<T> {
        let object = self.objects.remove(&id).ok_or_else(|| invalid(id))?;
        if RECYCLE {
            self.retired.push(id);
        }
        Ok(object)
    }

    /// Removes the objects that are `doomed`.
    pub fn remove_where(&mut self, doomed: impl Fn(&T) -> bool) -> Vec<T> {
        self.ids_where(doomed).into_iter().filter_map(|id| self.remove(id).ok()).collect()
    }

    pub fn ids_where(&self, wanted: impl Fn(&T) -> bool) -> Vec<Id<T>> {
        self.iter().filter(|(_, object)| wanted(object)).map(|(id, _)| id).collect()
    }

    pub fn iter(&self) -> impl Iterator<Item = (Id<T>, &T)> {
        self.objects.iter().map(|(&id, object)| (id, object))
    }

    pub fn values_mut(&mut self) -> impl Iterator<Item = &mut T> {
        self.objects.values_mut()
    }
}

fn invalid<T>(id: Id<T>) -> Error {
    let kind = type_name::<T>().rsplit("::").next().unwrap_or_default();
    error!(CUDA_ERROR_INVALID_HANDLE, "{id} is not the handle of a live {kind}")
}

impl<T> fmt::Display for Id<T> {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{:#x}", self.0)
    }
}

impl<T, const RECYCLE: bool> Index<Id<T>> for Table<T, RECYCLE> {
    type Output = T;

    fn index(&self, id: Id<T>) -> &T {
        self.get(id).expect("the driver's own handles are live")
    }
}

impl<T, const RECYCLE: bool> IndexMut<Id<T>> for Table<T, RECYCLE> {
    fn index_mut(&mut self, id: Id<T>) -> &mut T {
        self.get_mut(id).expect("the driver's own handles are live")
    }
}
