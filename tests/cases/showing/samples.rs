//! Staged captures that several cases show.

use krec_capture::Buffer;
use serde_json::json;

use crate::prelude::*;

pub const GIB: u64 = 1 << 30;

pub fn from_json<T: serde::de::DeserializeOwned>(value: serde_json::Value) -> T {
    serde_json::from_value(value).unwrap()
}

/// `pool`: three tensors in 70 GiB. Of its output's 32,768 floats the kernel writes the first and
/// last quarter, and makes elements 25,000 to 25,002 NaN. One stale NaN lies between them.
pub fn pool(lab: &Lab) {
    const OUT: u64 = 40 * GIB;
    let floats = |each: &dyn Fn(f32) -> f32| floats((0..8192).map(|index| each(index as f32)));
    let noise = |at: f32| (at * 1.7).sin() + (at * 2.9).sin() + (at * 0.31).sin();
    let (input, output) = (floats(&noise), floats(&|at| (noise(at) / 2.0).exp()));
    let indices: Vec<_> = (0..1000_i32).flat_map(|at| (at % 12 - 1).to_le_bytes()).collect();
    let nans = f32::NAN.to_le_bytes().repeat(3);

    let mut staged = Staged::new(lab, "pool");
    staged.kernel("_ZN4demo7softmaxIfLi128EEEvPT_PKS1_Pvif");
    staged.sparse(
        1,
        70 * GIB,
        &[(GIB, &input), (GIB + 32768, &indices), (OUT, &input), (OUT + 4 * 10_000, &nans[..4])],
        &[(OUT, &output), (OUT + 4 * 24_576, &output), (OUT + 4 * 25_000, &nans)],
    );
    for offset in [OUT, GIB, GIB + 32768] {
        staged.pointer(1, offset as i64);
    }
    staged.argument(&8192_i32.to_le_bytes(), &[]);
    staged.argument(&0.125_f32.to_le_bytes(), &[]);
    staged.descriptor.symptom = Some(Symptom::Nan);
    staged.descriptor.non_finite = from_json(
        json!({"value": "nan", "dtype": "f32", "count": 3, "buffer": 1, "offset": OUT + 4 * 25_000}),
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
    let mut staged = Staged::new(lab, &folder);
    staged.kernel(&text("kernel"));
    staged.sparse(1, 64, &[], &[(0, &[1; 8])]).pointer(1, 0);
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
