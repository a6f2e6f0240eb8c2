//! The arrays behind a launch's texture and surface objects, copied into the store.

use std::sync::Arc;

use krec_capture::store::{CHUNK_SIZE, Hash, StoreWriter};
use krec_capture::{Address, Attribute, Buffer, BufferId, BufferKind, Descriptor, Size};

use crate::recorder::backend::Failure;

/// One of the application's arrays. It is read only while the application is held.
pub trait Array: Send + Sync {
    /// Tells it from every other array that the process has had.
    fn serial(&self) -> u64;

    fn recipe(&self) -> Attribute;

    /// Hands `visit` its contents in order, row after row with no padding.
    fn read(&self, visit: &mut dyn FnMut(&[u8])) -> krec_device::Result<()>;
}

/// The arrays of one capture, in the order of its descriptor.
#[derive(Default)]
pub struct Arrays(Vec<Arc<dyn Array>>);

impl Arrays {
    /// Adds an array's prologue to the capture, unless it is there.
    pub(super) fn add(
        &mut self,
        store: &mut StoreWriter,
        descriptor: &mut Descriptor,
        id: BufferId,
        array: &Arc<dyn Array>,
    ) -> Result<(), Failure> {
        if descriptor.arrays.iter().all(|known| known.buffer.id != id) {
            let ((prologue, size), kind) = (save(store, &**array)?, BufferKind::Array);
            let buffer = Buffer { id, kind, address: Address(0), size, prologue, epilogue: None };
            descriptor.arrays.push(krec_capture::Array { buffer, recipe: array.recipe() });
            self.0.push(array.clone());
        }
        Ok(())
    }

    /// Fills in what has changed in the descriptor's arrays.
    pub fn epilogue(
        &self,
        store: &mut StoreWriter,
        descriptor: &mut Descriptor,
    ) -> Result<(), Failure> {
        for (array, saved) in self.0.iter().zip(&mut descriptor.arrays) {
            let (after, _) = save(store, &**array)?;
            saved.buffer.epilogue = (after != saved.buffer.prologue).then_some(after);
        }
        Ok(())
    }
}

fn save(store: &mut StoreWriter, array: &dyn Array) -> Result<(Hash, Size), Failure> {
    let (mut pending, mut chunks, mut size) = (Vec::new(), Vec::new(), Size::ZERO);
    array.read(&mut |rows| {
        size += Size::of(rows);
        pending.extend_from_slice(rows);
        chunks.extend(pending.chunks_exact(CHUNK_SIZE).map(|chunk| store.put_chunk(chunk)));
        pending.drain(..pending.len() - pending.len() % CHUNK_SIZE);
    })?;
    if !pending.is_empty() {
        chunks.push(store.put_chunk(&pending));
    }
    Ok((store.put_tree(chunks.into_iter().collect::<Result<_, _>>()?)?, size))
}
