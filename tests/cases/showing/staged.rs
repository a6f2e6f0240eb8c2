//! Captures that are written without a program, to hold what no small program gives.

use std::collections::BTreeMap;
use std::path::Path;

use krec_capture::store::{CHUNK_SIZE, Hash};
use krec_capture::{
    Address, Argument, Buffer, BufferId, Capture, Descriptor, Pointer, RecordingWriter, Size,
};
use serde_json::json;

use crate::prelude::*;

pub const GIB: u64 = 1 << 30;

/// Bytes at offsets, in memory that is otherwise zeros.
pub type Contents<'a> = &'a [(u64, &'a [u8])];

pub struct Staged {
    writer: RecordingWriter,
    pub descriptor: Descriptor,
}

impl Staged {
    /// A complete capture with no arguments or memory, in the lab's folder `name`.
    pub fn new(lab: &Lab, name: &str, kernel: &str) -> Self {
        // Elsewhere the tests may have come without their fixtures.
        lab.needs_simulator();
        let fixture = Path::new(env!("CARGO_MANIFEST_DIR")).join("fixtures");
        let is_cuda = |path: &&std::path::PathBuf| {
            path.extension().is_some_and(|it| it == "json")
                && path.iter().any(|it| it == "cuda-simulated")
        };
        let path = files_in(&fixture).keys().find(is_cuda).unwrap().clone();
        let mut descriptor = Capture::open(&path).unwrap().descriptor;
        let mut writer = RecordingWriter::create(&lab.path(name)).unwrap();
        descriptor.image.parts = vec![writer.store().put_blob(b"no code").unwrap()];
        (descriptor.kernel, descriptor.pack) = (kernel.into(), writer.pack().into());
        (descriptor.arguments, descriptor.buffers, descriptor.globals) = Default::default();
        Self { writer, descriptor }
    }

    /// Adds a buffer that holds `before`, over which the launch puts `written`.
    pub fn buffer(&mut self, size: u64, before: Contents, written: Contents) -> BufferId {
        let id = BufferId(self.descriptor.buffers.len() as u64 + 1);
        let prologue = self.blob(size, before);
        let epilogue = (!written.is_empty()).then(|| self.blob(size, &[before, written].concat()));
        let (kind, address) = (BufferKind::Arena, Address(0x3b00_0000_0000 + id.0 * 128 * GIB));
        self.descriptor.buffers.push(Buffer {
            id,
            kind,
            address,
            size: Size(size),
            prologue,
            epilogue,
        });
        id
    }

    fn blob(&mut self, size: u64, contents: Contents) -> Hash {
        let (size, mut chunks) = (size as usize, BTreeMap::<_, Vec<_>>::new());
        for &(offset, bytes) in contents {
            for (at, &byte) in (offset as usize..).zip(bytes) {
                chunks.entry(at / CHUNK_SIZE).or_default().push((at % CHUNK_SIZE, byte));
            }
        }
        let mut hashes = vec![Hash::ZEROS; size.div_ceil(CHUNK_SIZE)];
        for (index, bytes) in chunks {
            let mut chunk = vec![0; CHUNK_SIZE.min(size - index * CHUNK_SIZE)];
            bytes.into_iter().for_each(|(at, byte)| chunk[at] = byte);
            hashes[index] = self.writer.store().put_chunk(&chunk).unwrap();
        }
        self.writer.store().put_tree(hashes).unwrap()
    }

    pub fn argument(&mut self, bytes: &[u8], pointers: &[Pointer]) {
        let arguments = &mut self.descriptor.arguments;
        let offset = Argument::lay_out(arguments).len().next_multiple_of(8);
        arguments.push(Argument { offset, bytes: bytes.into(), pointers: pointers.into() });
    }

    pub fn pointer(&mut self, buffer: BufferId, offset: u64) {
        let address = self.descriptor.buffer(buffer).unwrap().address.0 + offset;
        let target = Target::Inside { buffer, offset: offset as i64 };
        self.argument(&address.to_le_bytes(), &[Pointer { at: 0, target }]);
    }

    pub fn publish(mut self) {
        self.writer.publish(&self.descriptor).unwrap();
    }
}

pub fn from_json<T: serde::de::DeserializeOwned>(value: serde_json::Value) -> T {
    serde_json::from_value(value).unwrap()
}

/// `pool`: three tensors in 70 GiB. Of its output's 32,768 floats the kernel writes the first and
/// last quarter, and makes elements 25,000 to 25,002 NaN. One stale NaN lies between them.
pub fn pool(lab: &Lab) {
    const OUT: u64 = 40 * GIB;
    let floats = |each: &dyn Fn(f32) -> f32| -> Vec<u8> {
        (0..8192).flat_map(|index| each(index as f32).to_le_bytes()).collect()
    };
    let noise = |at: f32| (at * 1.7).sin() + (at * 2.9).sin() + (at * 0.31).sin();
    let (input, output) = (floats(&noise), floats(&|at| (noise(at) / 2.0).exp()));
    let indices: Vec<_> = (0..1000_i32).flat_map(|at| (at % 12 - 1).to_le_bytes()).collect();
    let nans = f32::NAN.to_le_bytes().repeat(3);

    let mut staged = Staged::new(lab, "pool", "_ZN4demo7softmaxIfLi128EEEvPT_PKS1_Pvif");
    let pool = staged.buffer(
        70 * GIB,
        &[(GIB, &input), (GIB + 32768, &indices), (OUT, &input), (OUT + 4 * 10_000, &nans[..4])],
        &[(OUT, &output), (OUT + 4 * 24_576, &output), (OUT + 4 * 25_000, &nans)],
    );
    for offset in [OUT, GIB, GIB + 32768] {
        staged.pointer(pool, offset);
    }
    staged.argument(&8192_i32.to_le_bytes(), &[]);
    staged.argument(&0.125_f32.to_le_bytes(), &[]);
    staged.descriptor.symptom = Some(Symptom::Nan);
    staged.descriptor.non_finite = from_json(
        json!({"value": "nan", "dtype": "f32", "count": 3, "buffer": pool, "offset": OUT + 4 * 25_000}),
    );
    staged.publish();
}

/// Markup and escapes of every kind, between two words by which they are found again.
pub const MARKUP: &str = "EVIL</title></code><img src=x onerror=\"window.ran=1\">\
    <script>window.ran=1</script>'\"&amp; ` ``` \\| | [a](b) @all #1 \x1b[2J\u{9b}\u{202e}\n```\n# h\rLIVE";
/// The strings of [`marked_up`] that hold it, each with its name in front.
pub const MARKED_UP: [&str; 12] = [
    "kernel",
    "note",
    "warning",
    "host",
    "device",
    "driver",
    "option",
    "attribute",
    "global",
    "object",
    "function",
    "path",
];

/// A capture with [`MARKUP`] in every string. Returns its folder.
pub fn marked_up(lab: &Lab) -> String {
    let text = |name: &str| format!("{name}{MARKUP}");
    let folder = text("path").replace('/', "");
    let mut staged = Staged::new(lab, &folder, &text("kernel"));
    let id = staged.buffer(64, &[], &[(0, &[1; 8])]);
    staged.pointer(id, 0);
    let descriptor = &mut staged.descriptor;
    let buffer = Buffer { kind: BufferKind::Global, ..descriptor.buffers.remove(0) };
    descriptor.globals =
        vec![krec_capture::Global { name: text("global"), buffer, loader_slots: vec![] }];
    (descriptor.note, descriptor.warnings) = (Some(text("note")), vec![text("warning")]);
    descriptor.process.host = text("host");
    (descriptor.device.name, descriptor.device.driver_version) = (text("device"), text("driver"));
    descriptor.image.options =
        from_json(json!([{"name": "part", "values": [], "text": text("option")}]));
    descriptor.attributes = from_json(json!([{"name": text("attribute"), "values": [1]}]));
    descriptor.call_stack = from_json(
        json!([{"object": text("object"), "address": "0x10", "function": text("function")}]),
    );
    staged.publish();
    folder
}
