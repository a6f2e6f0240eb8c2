//! The virtual memory that the application manages itself, as PyTorch's expandable segments do.
//!
//! A vendor's hooks report each step, between captures: [`reserve`](Mappings::reserve),
//! [`map`](Mappings::map), [`set_access`](Mappings::set_access), [`unmap`](Mappings::unmap) and
//! [`unreserve`](Mappings::unreserve). A capture holds only what its device has been given access
//! to. A tensor may span mappings that adjoin, so to a capture each such run is one buffer.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use krec_capture::{Address, BufferId, Range, Size};
use krec_device::arena::Steering;
use parking_lot::Mutex;

use super::buffers::Buffers;
use super::memory::Domain;

pub struct Mappings {
    /// Where ids come from, and where those of unmapped memory go.
    buffers: Arc<Mutex<Buffers>>,
    steering: Option<Mutex<Steering>>,
    tables: Mutex<Tables>,
}

#[derive(Default)]
struct Tables {
    reservations: BTreeMap<Address, Range>,
    pieces: BTreeMap<Address, Piece>,
    /// By handle; those that are private are left out.
    natures: HashMap<u64, Nature>,
}

/// The physical memory behind a mapping.
#[derive(Clone, Copy)]
pub struct Physical {
    /// The driver's handle, which no other memory has while this is mapped.
    pub handle: u64,
    pub offset: Size,
}

/// What physical memory is, as far as that matters to a capture.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Nature {
    Private,
    /// Another process has it too.
    Shared,
    /// It is the host's memory.
    OnHost,
    /// It stands for memory on several devices, and a copy cannot read it.
    Multicast,
}

/// A mapping, or a part of one that has been given an access of its own.
#[derive(Clone)]
pub(super) struct Piece {
    pub id: BufferId,
    pub range: Range,
    pub physical: Physical,
    pub nature: Nature,
    pub users: Vec<Domain>,
}

impl Piece {
    /// Its bytes of the physical memory, with offsets for addresses.
    pub fn physical_range(&self) -> Range {
        Range::new(Address(self.physical.offset.0), self.range.size)
    }
}

impl Mappings {
    pub(super) fn new(buffers: Arc<Mutex<Buffers>>, steers: bool) -> Self {
        Self { buffers, steering: steers.then(Mutex::default), tables: Mutex::default() }
    }

    /// The hint to give the driver where the application gave none, so that a replay can have the
    /// same addresses. If the driver refuses it, make the application's own call.
    pub fn steer(&self, size: Size, alignment: Size) -> Option<Address> {
        self.steering.as_ref()?.lock().hint(size, alignment)
    }

    /// Notes a reservation that the driver has made, steered or not.
    pub fn reserve(&self, range: Range) {
        if range.start != Address(0) {
            self.tables.lock().reservations.insert(range.start, range);
        }
    }

    /// Has `free` free the reservation at `start`, and forgets it if that worked.
    pub fn unreserve(&self, start: Address, free: impl FnOnce() -> bool) {
        // Once it is free, another thread may be given the address.
        let Some(range) = self.tables.lock().reservations.remove(&start) else {
            free();
            return;
        };
        self.unmap(range, || {
            let freed = free();
            if !freed {
                self.reserve(range);
            }
            freed
        });
    }

    /// Says what the memory with this handle is. A handle's value may be used again, so new memory
    /// is reported too.
    pub fn describe(&self, handle: u64, nature: Nature) {
        let mut tables = self.tables.lock();
        match nature {
            Nature::Private => tables.natures.remove(&handle),
            _ => tables.natures.insert(handle, nature),
        };
        let mapped = tables.pieces.values_mut().filter(|piece| piece.physical.handle == handle);
        mapped.for_each(|piece| piece.nature = nature);
    }

    /// Notes that another process may have the memory too, unless more is known of it.
    pub fn share(&self, handle: u64) {
        if !self.tables.lock().natures.contains_key(&handle) {
            self.describe(handle, Nature::Shared);
        }
    }

    /// Notes a new mapping, to which no device has access yet.
    pub fn map(&self, range: Range, physical: Physical) {
        let id = self.buffers.lock().new_id();
        log::trace!("buffer {id}: {range}, mapped by the program");
        let mut tables = self.tables.lock();
        let nature = tables.natures.get(&physical.handle).copied().unwrap_or(Nature::Private);
        tables.take(range);
        tables.pieces.insert(range.start, Piece { id, range, physical, nature, users: Vec::new() });
    }

    /// Notes whether the kernels of `user` may now read what is mapped in `range`.
    pub fn set_access(&self, range: Range, user: Domain, readable: bool) {
        let mut tables = self.tables.lock();
        for mut piece in tables.take(range) {
            piece.users.retain(|&known| known != user);
            piece.users.extend(readable.then_some(user));
            tables.pieces.insert(piece.range.start, piece);
        }
    }

    /// Has `unmap` unmap `range`, and forgets what lay there if that worked.
    pub fn unmap(&self, range: Range, unmap: impl FnOnce() -> bool) {
        // Once it is unmapped, another thread may map there.
        let pieces = self.tables.lock().take(range);
        if unmap() {
            let mut buffers = self.buffers.lock();
            pieces.iter().for_each(|piece| buffers.note_freed(piece.id, piece.range));
        } else {
            let pieces = pieces.into_iter().map(|piece| (piece.range.start, piece));
            self.tables.lock().pieces.extend(pieces);
        }
    }

    /// Notes that `user` can read whatever `other` can.
    pub fn admit(&self, user: Domain, other: Domain) {
        let mut tables = self.tables.lock();
        let readable = tables.pieces.values_mut().filter(|piece| piece.users.contains(&other));
        readable.for_each(|piece| piece.users.push(user));
    }

    /// Notes that `user` can no longer read any mapping.
    pub fn forget_user(&self, user: Domain) {
        let mut tables = self.tables.lock();
        tables.pieces.values_mut().for_each(|piece| piece.users.retain(|&known| known != user));
    }

    /// The reservations, and each mapping that lies in none that was seen.
    pub(super) fn ranges(&self) -> Vec<Range> {
        let tables = self.tables.lock();
        let is_reserved = |range: &Range| {
            let below = tables.reservations.range(..=range.start).next_back();
            below.is_some_and(|(_, reservation)| reservation.contains(range.start))
        };
        let strays = tables.pieces.values().map(|piece| piece.range).filter(|it| !is_reserved(it));
        tables.reservations.values().copied().chain(strays).collect()
    }

    /// What `user` can read, by address.
    pub(super) fn readable_by(&self, user: Domain) -> Vec<Piece> {
        let is_readable = |it: &&Piece| it.users.contains(&user) && it.nature != Nature::Multicast;
        self.tables.lock().pieces.values().filter(is_readable).cloned().collect()
    }
}

impl Tables {
    /// Removes and returns exactly what is mapped in `range`, which a driver may yet refuse.
    fn take(&mut self, range: Range) -> Vec<Piece> {
        let end = Address(range.start.0.saturating_add(range.size.0));
        self.split_at(range.start);
        self.split_at(end);
        let starts: Vec<_> = self.pieces.range(range.start..end).map(|(&at, _)| at).collect();
        starts.iter().filter_map(|start| self.pieces.remove(start)).collect()
    }

    fn split_at(&mut self, at: Address) {
        let Some((_, low)) = self.pieces.range_mut(..at).next_back() else { return };
        if low.range.contains(at) {
            let mut high = Piece { range: Range::between(at, low.range.end()), ..low.clone() };
            low.range = Range::between(low.range.start, at);
            high.physical.offset += low.range.size;
            self.pieces.insert(at, high);
        }
    }
}

#[cfg(test)]
mod tests {
    use krec_capture::Api;

    use super::*;

    fn range(start: u64, end: u64) -> Range {
        Range::between(Address(start << 21), Address(end << 21))
    }

    #[test]
    fn only_what_is_mapped_and_granted_is_readable() {
        let (mappings, user) = (Mappings::new(Arc::default(), false), Domain::device(Api::Cuda, 0));
        let readable = || Vec::from_iter(mappings.readable_by(user).iter().map(|it| it.range));
        mappings.map(range(1, 5), Physical { handle: 1, offset: Size::ZERO });
        mappings.set_access(range(1, 5), Domain::device(Api::Cuda, 1), true);
        assert_eq!(readable(), []);
        mappings.set_access(range(1, 4), user, true);
        mappings.unmap(range(2, 3), || true);
        mappings.unmap(range(1, 2), || false);
        assert_eq!(readable(), [range(1, 2), range(3, 4)]);
        assert_eq!(mappings.readable_by(user)[1].physical.offset, Size::mib(4));
        mappings.describe(1, Nature::Multicast);
        mappings.share(1);
        assert_eq!(readable(), []);
    }
}
