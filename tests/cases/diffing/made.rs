//! Captures whose memory a case chooses, made from a recorded descriptor.

use krec_capture::store::{CHUNK_SIZE, Hash};
use krec_capture::{
    Address, Argument, Buffer, BufferId, Descriptor, Global, Pointer, RecordingWriter, Size,
};

use crate::prelude::*;

/// A descriptor with no memory and no arguments, for [`Made::new`].
pub fn template(lab: &Lab) -> Descriptor {
    let recorded = lab.record("inexact draw", "").only();
    Descriptor { arguments: Vec::new(), buffers: Vec::new(), globals: Vec::new(), ..recorded }
}

pub fn floats(values: impl IntoIterator<Item = f32>) -> Vec<u8> {
    values.into_iter().flat_map(f32::to_le_bytes).collect()
}

/// Where a buffer lies: each id has its own address.
pub fn address(id: u64) -> u64 {
    (0x7000 + id) << 32
}

/// A capture in the making, alone in its directory.
pub struct Made {
    pub descriptor: Descriptor,
    writer: RecordingWriter,
}

impl Made {
    pub fn new(lab: &Lab, name: &str, template: &Descriptor) -> Self {
        let writer = RecordingWriter::create(&lab.path(name)).unwrap();
        let descriptor = Descriptor { pack: writer.pack().into(), ..template.clone() };
        let mut made = Self { descriptor, writer };
        made.image(&[b"code"]);
        made
    }

    pub fn image(&mut self, parts: &[&[u8]]) -> &mut Self {
        let parts = parts.iter().map(|part| self.writer.store().put_blob(part).unwrap());
        self.descriptor.image.parts = parts.collect();
        self
    }

    /// Ids must rise from one call to the next.
    pub fn buffer(&mut self, id: u64, before: &[u8], after: &[u8]) -> &mut Self {
        assert_eq!(before.len(), after.len());
        let roots = [before, after].map(|it| self.writer.store().put_blob(it).unwrap().root);
        self.add(id, Size::of(before), roots)
    }

    /// A buffer of zeros, in which the launch wrote `bytes` at the start of one chunk.
    pub fn pool(&mut self, id: u64, size: Size, chunk: usize, bytes: &[u8]) -> &mut Self {
        let (mut hashes, mut written) =
            (vec![Hash::ZEROS; size.as_usize() / CHUNK_SIZE], bytes.to_vec());
        written.resize(CHUNK_SIZE, 0);
        hashes[chunk] = self.writer.store().put_chunk(&written).unwrap();
        let after = self.writer.store().put_tree(hashes).unwrap();
        self.add(id, size, [Hash::ZEROS, after])
    }

    fn add(&mut self, id: u64, size: Size, [prologue, after]: [Hash; 2]) -> &mut Self {
        self.descriptor.buffers.push(Buffer {
            id: BufferId(id),
            kind: BufferKind::Device,
            address: Address(address(id)),
            size,
            prologue,
            epilogue: (after != prologue).then_some(after),
        });
        self
    }

    /// Turns the last buffer into a global.
    pub fn named(&mut self, name: &str, loader_slots: &[Size]) -> &mut Self {
        let buffer = Buffer { kind: BufferKind::Global, ..self.descriptor.buffers.pop().unwrap() };
        let global = Global { name: name.into(), buffer, loader_slots: loader_slots.into() };
        self.descriptor.globals.push(global);
        self
    }

    pub fn argument(&mut self, bytes: &[u8], pointers: &[Pointer]) -> &mut Self {
        let offset = Argument::lay_out(&self.descriptor.arguments).len();
        let argument = Argument { offset, bytes: bytes.into(), pointers: pointers.into() };
        self.descriptor.arguments.push(argument);
        self
    }

    pub fn pointer(&mut self, id: u64, offset: i64) -> &mut Self {
        let buffer = BufferId(id);
        let target = match offset {
            0.. => Target::Inside { buffer, offset },
            _ => Target::Outside { buffer, offset },
        };
        let value = address(id).wrapping_add_signed(offset);
        self.argument(&value.to_le_bytes(), &[Pointer { at: 0, target }])
    }

    pub fn with(&mut self, change: impl FnOnce(&mut Descriptor)) -> &mut Self {
        change(&mut self.descriptor);
        self
    }

    pub fn publish(&mut self) {
        self.writer.publish(&self.descriptor).unwrap();
    }
}
