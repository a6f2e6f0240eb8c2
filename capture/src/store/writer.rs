//! Appends chunks to a pack.

mod sweep;

use std::collections::HashMap;
use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use super::{Blob, CHUNK_SIZE, Entry, Hash};
use crate::writer::{create_private, write_at};
use crate::{Error, Result, Size};

/// Writes one pack. Readers see a chunk once it is committed.
pub struct StoreWriter {
    data: Tail,
    index: Tail,
    stored: HashMap<Hash, Stored>,
    rounds: sweep::Rounds,
    uncommitted: Vec<Entry>,
    limit: Size,
    used: Size,
}

struct Stored {
    offset: u64,
    length: u64,
    /// The last round that put it.
    round: u64,
}

/// A file that grows at its end. A failed write is overwritten by the next one.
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
        self.write(bytes, self.length)?;
        self.length += bytes.len() as u64;
        Ok(())
    }

    fn write(&self, bytes: &[u8], offset: u64) -> Result<()> {
        write_at(&self.file, bytes, offset).map_err(Error::io("write", &self.path))
    }

    fn read(&self, bytes: &mut [u8], offset: u64) -> Result<()> {
        self.file.read_exact_at(bytes, offset).map_err(Error::io("read", &self.path))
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
            stored: HashMap::new(),
            rounds: Default::default(),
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
        self.stored.contains_key(&hash)
    }

    /// Stores `chunk`, unless it is zeros or is stored already.
    pub fn put_chunk(&mut self, chunk: &[u8]) -> Result<Hash> {
        debug_assert!(chunk.len() <= CHUNK_SIZE);
        let hash = Hash::of(chunk);
        if let Some(stored) = self.stored.get_mut(&hash) {
            self.rounds.touch(stored);
        } else if hash != Hash::ZEROS {
            self.spend(Size::of(chunk) + Size(Entry::SIZE as u64))?;
            let entry = Entry { hash, offset: self.data.length, length: chunk.len() as u64 };
            self.data.append(chunk)?;
            let stored = Stored { offset: entry.offset, length: entry.length, round: 0 };
            self.rounds.touch(self.stored.entry(hash).or_insert(stored));
            self.uncommitted.push(entry);
        }
        Ok(hash)
    }

    /// Fills `chunk` with the one that was put as `hash`, and has not been dropped since.
    pub fn read_chunk(&self, hash: Hash, chunk: &mut [u8]) -> Result<()> {
        match self.stored.get(&hash) {
            Some(stored) => self.data.read(chunk, stored.offset),
            None if hash == Hash::ZEROS => {
                chunk.fill(0);
                Ok(())
            }
            None => Err(Error::damaged(&self.data.path, format!("it has no chunk {hash:?}"))),
        }
    }

    /// Stores the tree over a blob's chunks, and returns its root.
    pub fn put_tree(&mut self, chunks: Vec<Hash>) -> Result<Hash> {
        super::put_tree(chunks, |node| self.put_chunk(node))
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
