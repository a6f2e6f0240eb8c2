//! Writes the image, and memory as the rows of extents that `c/data.c` reads.

use std::collections::HashMap;
use std::fs;
use std::io::{BufWriter, Write};

use krec_capture::store::{Blob, CHUNK_SIZE, Hash, StoreReader};
use krec_capture::{Buffer, Descriptor, Size, Status};

use super::Folder;
use crate::Result;
use crate::answers::Answer;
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
    answers: &[Answer],
) -> Result<Files> {
    let mut images = Vec::new();
    for (index, part) in parts.iter().enumerate() {
        let name = if index == 0 { "image.bin".into() } else { format!("image-{index}.bin") };
        folder.write(&name, part)?;
        images.push(File { name, size: part.len() as u64, crc32: crc32fast::hash(part) });
    }
    let memory = |name, blobs: fn(&Buffer) -> [Blob; 2]| {
        let progress = Progress::bytes("exporting", descriptor.memory().map(|it| it.size).sum());
        let mut file = Extents::create(folder, name)?;
        for (region, buffer) in (0..).zip(descriptor.memory()) {
            file.add_changes(region, store, blobs(buffer), &progress)?;
        }
        file.finish()
    };
    let before =
        memory("before.bin", |it| [Blob { root: Hash::ZEROS, ..it.before() }, it.before()])?;
    let after = (descriptor.status == Status::Complete)
        .then(|| memory("after.bin", |it| [it.before(), it.after()]));
    let expected = (!answers.is_empty()).then(|| write_answers(folder, descriptor, store, answers));
    Ok(Files { images, before, after: after.transpose()?, expected: expected.transpose()? })
}

fn write_answers(
    folder: &Folder,
    descriptor: &Descriptor,
    store: &StoreReader,
    answers: &[Answer],
) -> Result<File> {
    let mut answers = Vec::from_iter(answers);
    answers.sort_by_key(|answer| answer.expected.offset);
    let progress =
        Progress::bytes("exporting", answers.iter().map(|it| it.expected.data.size).sum());
    let mut file = Extents::create(folder, "expected.bin")?;
    let (zeros, mut chunk) = (vec![0; CHUNK_SIZE], vec![0; CHUNK_SIZE]);
    for (region, buffer) in (0..).zip(descriptor.memory()) {
        for answer in answers.iter().filter(|answer| answer.expected.buffer == buffer.id) {
            let (mut elements, bytes) = (answer.open(store)?, answer.expected.bytes());
            for at in bytes.clone().step_by(CHUNK_SIZE) {
                let size = CHUNK_SIZE.min((bytes.end - at) as usize);
                elements.read(Size(at - bytes.start), &mut chunk[..size])?;
                file.add(region, at, &zeros[..size], &chunk[..size])?;
                progress.advance(size as u64);
            }
        }
    }
    file.finish()
}

/// A data file that is being written, in order of region and offset.
struct Extents<'a> {
    folder: &'a Folder<'a>,
    name: &'a str,
    out: BufWriter<fs::File>,
    size: u64,
    crc32: crc32fast::Hasher,
    /// Where each whole chunk lies, so that a pool with one value in it is stored once.
    whole: HashMap<Hash, u64>,
}

impl<'a> Extents<'a> {
    fn create(folder: &'a Folder, name: &'a str) -> Result<Self> {
        let file =
            fs::File::create(folder.path(name)).map_err(|error| folder.failed(name, error))?;
        let (size, crc32, whole) = Default::default();
        Ok(Self { folder, name, out: BufWriter::new(file), size, crc32, whole })
    }

    fn finish(mut self) -> Result<File> {
        self.out.flush().map_err(|error| self.folder.failed(self.name, error))?;
        Ok(File { name: self.name.into(), size: self.size, crc32: self.crc32.finalize() })
    }

    /// Adds what makes a region's `old` contents its `new` ones.
    fn add_changes(
        &mut self,
        region: u32,
        store: &StoreReader,
        [old, new]: [Blob; 2],
        progress: &Progress,
    ) -> Result<()> {
        let (mut old, mut new) = (store.open_blob(old)?, store.open_blob(new)?);
        for (index, at) in (0..new.size().0).step_by(CHUNK_SIZE).enumerate() {
            if old.hashes()[index] != new.hashes()[index] {
                self.add(region, at, old.chunk(index)?, new.chunk(index)?)?;
            }
            progress.advance((new.size().0 - at).min(CHUNK_SIZE as u64));
        }
        Ok(())
    }

    /// Adds the parts of the chunk `new` that are not as in `old`.
    fn add(&mut self, region: u32, offset: u64, old: &[u8], new: &[u8]) -> Result<()> {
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

    fn put(&mut self, bytes: &[u8]) -> Result<()> {
        self.crc32.update(bytes);
        self.size += bytes.len() as u64;
        self.out.write_all(bytes).map_err(|error| self.folder.failed(self.name, error))
    }
}
