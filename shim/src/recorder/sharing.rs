//! Memory that someone else can reach: a peer device, the host, or another process.

use std::os::fd::OwnedFd;
use std::sync::Arc;

use krec_capture::{Address, BufferKind, Range, Size};

use super::backend::{Context, same};
use super::buffers::{Buffer, Lifetime};
use super::memory::{Allocations, Domain};

/// That the kernels of `user` may reach the memory of `owner`.
pub(super) struct Peering {
    owner: Arc<dyn Context>,
    user: Arc<dyn Context>,
}

/// An arena buffer's memory, on offer to other processes until the buffer is freed.
pub struct Export {
    /// Where they ask for it.
    pub office: u64,
    /// What they ask for.
    pub secret: u64,
    pub memory: OwnedFd,
}

impl Allocations {
    /// Lets `user` reach the arena of `owner`'s device, as it now may that context's other memory.
    pub fn share(&self, owner: Arc<dyn Context>, user: Arc<dyn Context>) {
        let ordinal = user.device().info().ordinal;
        if let Some(served) = self.arena(&*owner)
            && let Err(error) = served.lock().arena.share(owner.device(), ordinal)
        {
            log::warn!("device {ordinal} cannot reach the arena ({error}); set KREC_ARENA=off");
        }
        let mut peerings = self.peerings.lock();
        if !peerings.iter().any(|it| same(&it.owner, &*owner) && same(&it.user, &*user)) {
            peerings.push(Peering { owner, user });
        }
    }

    /// Undoes [`share`](Self::share). The arena stays open while other contexts of the same two
    /// devices are peers.
    pub fn unshare(&self, owner: &dyn Context, user: &dyn Context) {
        self.end_peerings(|it| same(&it.owner, owner) && same(&it.user, user), |_| true);
    }

    /// Ends the peerings of a context that is gone, and so must not be called.
    pub(super) fn forget_peer(&self, context: &dyn Context) {
        let has_ended = |it: &Peering| same(&it.owner, context) || same(&it.user, context);
        self.end_peerings(has_ended, |owner| !same(owner, context));
    }

    fn end_peerings(
        &self,
        has_ended: impl Fn(&Peering) -> bool,
        is_alive: impl Fn(&Arc<dyn Context>) -> bool,
    ) {
        let devices = |it: &Peering| (Domain::of(&*it.owner), Domain::of(&*it.user));
        let mut peerings = self.peerings.lock();
        let mut ended: Vec<_> = peerings.extract_if(.., |it| has_ended(it)).collect();
        ended.retain(|it| !peerings.iter().any(|other| devices(other) == devices(it)));
        drop(peerings);
        for Peering { owner, user } in ended {
            let Some(served) = self.existing_arena(&*owner) else { continue };
            let (arena, ordinal) = (&mut served.lock().arena, user.device().info().ordinal);
            if !is_alive(&owner) {
                arena.stop_sharing(ordinal);
            } else if let Err(error) = arena.unshare(owner.device(), ordinal) {
                log::info!("device {ordinal} keeps its access to the arena: {error}");
            }
        }
    }

    /// The contexts on other devices whose work may change the memory of `context`'s device.
    pub(super) fn peers_of(&self, context: &dyn Context) -> Vec<Arc<dyn Context>> {
        let peerings = self.peerings.lock();
        let to_here = peerings.iter().filter(|it| Domain::of(&*it.owner) == Domain::of(context));
        to_here.map(|it| it.user.clone()).collect()
    }

    /// Notes host memory that the driver has pinned, and that kernels find at `on_device`.
    pub fn track_pinned(&self, range: Range, on_device: Address, context: Arc<dyn Context>) {
        if range.size == Size::ZERO {
            return;
        }
        let (mut buffers, other) = (self.buffers(), Range::new(on_device, range.size));
        let mut add = |range, twin| {
            buffers.add(BufferKind::Pinned, range, context.clone(), Lifetime::Context).twin = twin;
        };
        if other.overlaps(range) {
            add(range, None);
        } else {
            add(other, Some(range.start));
            add(range, Some(other.start));
        }
    }

    /// Notes memory of another process's that has been opened at `address`. Opening it again
    /// changes nothing. The driver is asked how far it reaches.
    pub fn track_imported(&self, address: Address, context: Arc<dyn Context>, lifetime: Lifetime) {
        if let Some((range, _)) = context.device().allocation_at(address) {
            self.track_shared(range, context, lifetime);
        }
    }

    /// The same, where its range is known.
    pub fn track_shared(&self, range: Range, context: Arc<dyn Context>, lifetime: Lifetime) {
        let mut buffers = self.buffers();
        if buffers.containing(range.start).is_none_or(|known| known.range != range || !known.shared)
        {
            buffers.add(BufferKind::Device, range, context, lifetime).shared = true;
        }
    }

    /// Has `close` close imported memory. Drivers count how often it was opened, so it is forgotten
    /// only if the driver has forgotten it too.
    pub fn untrack_imported(&self, address: Address, close: impl FnOnce() -> bool) {
        let context = self.buffer_at(address).map(|buffer| buffer.context);
        let is_gone = || context.is_none_or(|it| it.device().allocation_at(address).is_none());
        self.untrack(address, || close() && is_gone());
    }

    /// Notes that another process may now write to the buffer that holds `address`.
    pub fn mark_shared(&self, address: Address) {
        if let Some(buffer) = self.buffers().containing(address) {
            buffer.shared = true;
        }
    }

    /// Keeps `export` with its buffer, unless another thread was first, and returns the one to use.
    pub fn keep_export(&self, of: &Buffer, export: Arc<Export>) -> Arc<Export> {
        let mut buffers = self.buffers();
        let Some(buffer) = buffers.containing(of.range.start).filter(|it| it.id == of.id) else {
            return export;
        };
        buffer.shared = true;
        buffer.export.get_or_insert(export).clone()
    }
}
