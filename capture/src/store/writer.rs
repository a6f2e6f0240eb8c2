//! Appends chunks to a pack.

use std::collections::HashSet;
use std::fs::File;

use std::path::{Path, PathBuf};

use super::{Blob, CHUNK_SIZE, Entry, FAN_OUT, Hash};
use crate::writer::{create_private, write_at};
use crate::{Error, Result, Size};

/// Writes one pack. Readers see a chunk once it is committed.
pub struct StoreWriter {
    data: Tail,
    index: Tail,
    stored: HashSet<Hash>,
    uncommitted: Vec<Entry>,
    limit: Size,
    used: Size,
}

/// A file that only grows. A failed write is overwritten by the next one.
struct Tail {
    file: File,
    path: PathBuf,
    length: u64,
}

impl Tail {
    fn create(path: PathBuf) -> Result<Self> {
        let file = create_private(&path).map_err(Error::io("create", &path))?;
        Ok(Self { file, path, length: 0 })
    }

    fn append(&mut self, bytes: &[u8]) -> Result<()> {
        write_at(&self.file, bytes, self.length).map_err(Error::io("write", &self.path))?;
        self.length += bytes.len() as u64;
        Ok(())
    }

    fn cut(&mut self, length: u64) {
        self.length = length;
        // This only gives space back: no descriptor names what lies past `length`.
        let _ = self.file.set_len(length);
    }
}

impl StoreWriter {
    pub(crate) fn create(directory: &Path, pack: &str) -> Result<Self> {
        let [data, index] = super::files(directory, pack);
        Ok(Self {
            data: Tail::create(data)?,
            index: Tail::create(index)?,
            stored: HashSet::new(),
            uncommitted: Vec::new(),
            limit: Size(u64::MAX),
            used: Size::ZERO,
        })
    }

    /// Makes writes fail once they would take the directory from `used` past `limit`.
    pub fn set_limit(&mut self, used: Size, limit: Size) {
        (self.used, self.limit) = (used, limit);
    }

    pub(crate) fn spend(&mut self, size: Size) -> Result<()> {
        if self.used + size > self.limit {
            return Err(Error::DiskLimit(self.limit));
        }
        self.used += size;
        Ok(())
    }

    /// The bytes in the pack.
    pub fn size(&self) -> Size {
        Size(self.data.length)
    }

    pub(crate) fn has(&self, hash: Hash) -> bool {
        self.stored.contains(&hash)
    }

    /// Stores `chunk`, unless it is zeros or is stored already.
    pub fn put_chunk(&mut self, chunk: &[u8]) -> Result<Hash> {
        debug_assert!(chunk.len() <= CHUNK_SIZE);
        let hash = Hash::of(chunk);
        if hash != Hash::ZEROS && !self.stored.contains(&hash) {
            self.spend(Size::of(chunk) + Size(Entry::SIZE as u64))?;
            let entry = Entry { hash, offset: self.data.length, length: chunk.len() as u64 };
            self.data.append(chunk)?;
            self.stored.insert(hash);
            self.uncommitted.push(entry);
        }
        Ok(hash)
    }

    /// Stores the tree over a blob's chunks, and returns its root.
    pub fn put_tree(&mut self, mut level: Vec<Hash>) -> Result<Hash> {
        while level.len() > 1 {
            let node = |hashes: &[Hash]| hashes.iter().flat_map(|hash| hash.0).collect::<Vec<_>>();
            let parents = level.chunks(FAN_OUT).map(|hashes| self.put_chunk(&node(hashes)));
            level = parents.collect::<Result<_>>()?;
        }
        Ok(level.pop().unwrap_or(Hash::ZEROS))
    }

    /// Stores data that is in host memory whole.
    pub fn put_blob(&mut self, bytes: &[u8]) -> Result<Blob> {
        let chunks = bytes.chunks(CHUNK_SIZE).map(|chunk| self.put_chunk(chunk));
        let chunks = chunks.collect::<Result<_>>()?;
        Ok(Blob { size: Size::of(bytes), root: self.put_tree(chunks)? })
    }

    pub(crate) fn commit(&mut self) -> Result<()> {
        let records: Vec<u8> = self.uncommitted.iter().flat_map(|entry| entry.to_bytes()).collect();
        self.index.append(&records)?;
        self.uncommitted.clear();
        Ok(())
    }

    /// Drops the chunks that were stored since a descriptor was last written.
    pub fn roll_back(&mut self) {
        self.data.cut(self.uncommitted.first().map_or(self.data.length, |entry| entry.offset));
        self.index.cut(self.index.length);
        for entry in self.uncommitted.drain(..) {
            self.stored.remove(&entry.hash);
        }
    }
}
