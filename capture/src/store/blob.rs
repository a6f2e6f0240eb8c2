//! Reads blobs of any size, a chunk at a time.

use super::{Blob, CHUNK_SIZE, Hash, StoreReader};
use crate::{Result, Size};

/// Reads any part of one blob. It remembers the chunk that it read last.
pub struct BlobReader<'a> {
    store: &'a StoreReader,
    size: Size,
    hashes: Vec<Hash>,
    held: Option<Hash>,
    chunk: Vec<u8>,
}

impl StoreReader {
    /// Opens `blob`, by reading its tree.
    pub fn open_blob(&self, blob: Blob) -> Result<BlobReader<'_>> {
        let hashes = self.chunks(blob)?;
        Ok(BlobReader { store: self, size: blob.size, hashes, held: None, chunk: Vec::new() })
    }

    /// Hands `visit` each chunk in which two blobs of one size differ: its offset, and both sides.
    pub fn differences(
        &self,
        [one, other]: [Blob; 2],
        mut visit: impl FnMut(Size, &[u8], &[u8]),
    ) -> Result<()> {
        if one == other {
            return Ok(());
        }
        let (mut one, mut other) = (self.open_blob(one)?, self.open_blob(other)?);
        for index in 0..one.hashes.len().min(other.hashes.len()) {
            if one.hashes[index] != other.hashes[index] {
                visit(Size((index * CHUNK_SIZE) as u64), one.chunk(index)?, other.chunk(index)?);
            }
        }
        Ok(())
    }
}

impl BlobReader<'_> {
    /// The blob's size.
    pub fn size(&self) -> Size {
        self.size
    }

    /// The hashes of its chunks, in order.
    pub fn hashes(&self) -> &[Hash] {
        &self.hashes
    }

    /// The chunk that starts at `index * CHUNK_SIZE`.
    ///
    /// # Panics
    ///
    /// If the blob has no such chunk.
    pub fn chunk(&mut self, index: usize) -> Result<&[u8]> {
        let hash = self.hashes[index];
        let length = CHUNK_SIZE.min(self.size.as_usize() - index * CHUNK_SIZE);
        if self.held != Some(hash) || self.chunk.len() != length {
            self.held = None;
            self.chunk.resize(length, 0);
            self.store.read_chunk(hash, &mut self.chunk)?;
            self.held = Some(hash);
        }
        Ok(&self.chunk)
    }

    /// Fills `bytes` from `offset` on.
    ///
    /// # Panics
    ///
    /// If they go past the blob's end.
    pub fn read_at(&mut self, offset: Size, mut bytes: &mut [u8]) -> Result<()> {
        assert!(offset + Size::of(bytes) <= self.size, "a read goes past the end of its blob");
        let mut at = offset.as_usize();
        while !bytes.is_empty() {
            let rest = &self.chunk(at / CHUNK_SIZE)?[at % CHUNK_SIZE..];
            let (now, later) = bytes.split_at_mut(rest.len().min(bytes.len()));
            now.copy_from_slice(&rest[..now.len()]);
            (at, bytes) = (at + now.len(), later);
        }
        Ok(())
    }
}
