//! Writes the image, and memory as the rows of extents that `c/data.c` reads.

use std::collections::HashMap;
use std::fs;
use std::io::{BufWriter, Write};

use krec_capture::store::{Blob, CHUNK_SIZE, Hash, StoreReader};
use krec_capture::{Descriptor, Expected, Size, Status};

use super::Folder;
use crate::Result;
use crate::progress::Progress;

/// An extent is made of blocks of this size, in each of which something differs.
const BLOCK: usize = 256;
/// An extent's region, size, offset and source.
const HEADER: u64 = 24;

/// A file that has been written, and how the reproducer knows it.
pub struct File {
    pub name: String,
    pub size: u64,
    pub crc32: u32,
}

pub struct Files {
    pub images: Vec<File>,
    pub before: File,
    pub after: Option<File>,
    pub expected: Option<File>,
}

pub fn write(
    folder: &Folder,
    descriptor: &Descriptor,
    store: &StoreReader,
    parts: &[Vec<u8>],
    answers: &[Expected],
) -> Result<Files> {
    let mut images = Vec::new();
    for (index, part) in parts.iter().enumerate() {
        let name = if index == 0 { "image.bin".into() } else { format!("image-{index}.bin") };
        folder.write(&name, part)?;
        images.push(File { name, size: part.len() as u64, crc32: crc32fast::hash(part) });
    }
    let from_zeros = |blob: Blob| [Blob { root: Hash::ZEROS, ..blob }, blob];
    let [mut before, mut after, mut expected] = [const { Vec::new() }; 3];
    for (region, buffer) in (0..).zip(descriptor.memory()) {
        before.push(Change { region, offset: 0, blobs: from_zeros(buffer.before()) });
        after.push(Change { region, offset: 0, blobs: [buffer.before(), buffer.after()] });
        expected.extend(answers.iter().filter(|it| it.buffer == buffer.id).map(|it| Change {
            region,
            offset: it.offset.0,
            blobs: from_zeros(it.data),
        }));
    }
    expected.sort_by_key(|change| (change.region, change.offset));
    let write = |name, changes: &[Change]| write_changes(folder, name, store, changes);
    let is_complete = descriptor.status == Status::Complete;
    Ok(Files {
        images,
        before: write("before.bin", &before)?,
        after: is_complete.then(|| write("after.bin", &after)).transpose()?,
        expected: (!answers.is_empty()).then(|| write("expected.bin", &expected)).transpose()?,
    })
}

/// What the reproducer has at a place in a region, and what a file is to make of it.
struct Change {
    region: u32,
    offset: u64,
    blobs: [Blob; 2],
}

fn write_changes(
    folder: &Folder,
    name: &str,
    store: &StoreReader,
    changes: &[Change],
) -> Result<File> {
    let failed = |error| folder.failed(name, error);
    let mut file =
        Extents::new(BufWriter::new(fs::File::create(folder.path(name)).map_err(failed)?));
    let total: Size = changes.iter().map(|change| change.blobs[1].size).sum();
    let progress = Progress::bytes("exporting", total);
    for &Change { region, offset, blobs: [old, new] } in changes {
        let (mut old, mut new) = (store.open_blob(old)?, store.open_blob(new)?);
        for (index, at) in (0..new.size().0).step_by(CHUNK_SIZE).enumerate() {
            progress.advance((new.size().0 - at).min(CHUNK_SIZE as u64));
            if old.hashes()[index] != new.hashes()[index] {
                file.add(region, offset + at, old.chunk(index)?, new.chunk(index)?)
                    .map_err(failed)?;
            }
        }
    }
    file.out.flush().map_err(failed)?;
    Ok(File { name: name.into(), size: file.size, crc32: file.crc32.finalize() })
}

struct Extents<W> {
    out: W,
    size: u64,
    crc32: crc32fast::Hasher,
    /// Where each whole chunk lies, so that a pool with one value in it is stored once.
    whole: HashMap<Hash, u64>,
}

impl<W: Write> Extents<W> {
    fn new(out: W) -> Self {
        Self { out, size: 0, crc32: crc32fast::Hasher::new(), whole: HashMap::new() }
    }

    /// Adds the parts of the chunk `new` that are not as in `old`.
    fn add(&mut self, region: u32, offset: u64, old: &[u8], new: &[u8]) -> std::io::Result<()> {
        let blocks = old.chunks(BLOCK).zip(new.chunks(BLOCK));
        let differs: Vec<_> = blocks.map(|(old, new)| old != new).collect();
        let mut start = 0;
        for run in differs.chunk_by(PartialEq::eq) {
            let bytes = &new[start..new.len().min(start + run.len() * BLOCK)];
            if run[0] {
                let next = self.size + HEADER;
                let source = match bytes.len() {
                    CHUNK_SIZE => *self.whole.entry(Hash::of(bytes)).or_insert(next),
                    _ => next,
                };
                self.put(&[region, bytes.len() as u32].map(u32::to_le_bytes).concat())?;
                self.put(&[offset + start as u64, source].map(u64::to_le_bytes).concat())?;
                self.put(if source == next { bytes } else { &[] })?;
            }
            start += bytes.len();
        }
        Ok(())
    }

    fn put(&mut self, bytes: &[u8]) -> std::io::Result<()> {
        self.crc32.update(bytes);
        self.size += bytes.len() as u64;
        self.out.write_all(bytes)
    }
}
