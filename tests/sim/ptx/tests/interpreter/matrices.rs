//! `mma`, `ldmatrix` and `movmatrix`, against the ISA's tables of fragments and a plain product.

use std::array::from_fn;

use crate::device::{Device, module};
use crate::toolchain::assert_assembles;

/// The words of input that each lane has, and of output after them.
const WORDS: usize = 16;
const REGISTERS: &str = ".reg .b32 r32_<16>; .reg .b64 r64_<16>;
    cvt.u64.u32 d, %laneid; mad.lo.u64 out, d, 256, out;";

/// A shape and types; the first row and column of each of A's registers, as its table gives them;
/// and the first row of each of B's.
type Form = (&'static str, &'static [(usize, usize)], &'static [usize]);

const ONE: &[(usize, usize)] = &[(0, 0)];
const TWO: &[(usize, usize)] = &[(0, 0), (8, 0)];
const FORMS: &[Form] = &[
    ("m16n8k8.f16.f16.f16.f16", TWO, &[0]),
    ("m16n8k8.f32.f16.f16.f32", TWO, &[0]),
    ("m16n8k8.f32.bf16.bf16.f32", TWO, &[0]),
    ("m16n8k16.f16.f16.f16.f16", &[(0, 0), (8, 0), (0, 8), (8, 8)], &[0, 8]),
    ("m16n8k16.f32.f16.f16.f32", &[(0, 0), (8, 0), (0, 8), (8, 8)], &[0, 8]),
    ("m16n8k16.f32.bf16.bf16.f32", &[(0, 0), (8, 0), (0, 8), (8, 8)], &[0, 8]),
    ("m16n8k4.f32.tf32.tf32.f32", TWO, &[0]),
    ("m16n8k8.f32.tf32.tf32.f32", &[(0, 0), (8, 0), (0, 4), (8, 4)], &[0, 4]),
    ("m8n8k4.f64.f64.f64.f64", ONE, &[0]),
    ("m8n8k16.s32.s8.u8.s32", ONE, &[0]),
    ("m16n8k16.s32.u8.s8.s32", TWO, &[0]),
    ("m16n8k32.s32.s8.s8.s32", &[(0, 0), (8, 0), (0, 16), (8, 16)], &[0, 16]),
    ("m8n8k32.s32.s4.u4.s32", ONE, &[0]),
    ("m16n8k32.s32.u4.s4.s32", TWO, &[0]),
    ("m16n8k64.s32.s4.s4.s32", &[(0, 0), (8, 0), (0, 32), (8, 32)], &[0, 32]),
    ("m8n8k128.s32.b1.b1.s32.xor.popc", ONE, &[0]),
    ("m16n8k128.s32.b1.b1.s32.and.popc", TWO, &[0]),
    ("m16n8k256.s32.b1.b1.s32.xor.popc", &[(0, 0), (8, 0), (0, 128), (8, 128)], &[0, 128]),
];

fn width(ty: &str) -> usize {
    ty.trim_start_matches(char::is_alphabetic).parse().unwrap()
}

/// An arbitrary element, small enough for every sum to be exact.
fn element(ty: &str, matrix: usize, row: usize, column: usize) -> i64 {
    let mixed = ((matrix << 20 | row << 10 | column) as u64).pow(2).wrapping_mul(0x9e37_79b9_7f4a);
    let bits = (mixed >> 33) as i64 & ((1 << width(ty).min(8)) - 1);
    match ty {
        "b1" | "u4" | "u8" => bits,
        "s4" | "s8" => bits - (1 << (width(ty) - 1)),
        _ => bits % 9 - 4,
    }
}

fn encode(ty: &str, value: i64) -> u64 {
    let single = u64::from((value as f32).to_bits());
    match ty {
        "f64" => (value as f64).to_bits(),
        "f32" => single,
        // The low bits must be ignored.
        "tf32" => single | 0x1fff,
        "bf16" => single >> 16,
        "f16" if value == 0 => 0,
        "f16" => (single >> 31 << 15) | (((single & 0x7fff_ffff) >> 13) - (112 << 10)),
        _ => value as u64 & ((1 << width(ty)) - 1),
    }
}

/// Consecutive elements as registers.
fn registers(ty: &str, values: impl Iterator<Item = i64>) -> Vec<u64> {
    let bits: Vec<_> = values.map(|value| encode(ty, value)).collect();
    let join = |run: &[u64]| run.iter().zip(0..).map(|(bits, at)| bits << (at * width(ty))).sum();
    bits.chunks((32 / width(ty)).max(1)).map(join).collect()
}

/// Code that loads each lane's words into registers, runs `instruction` and stores `results`.
fn body(bits: usize, instruction: &str, results: usize) -> String {
    let load = |at| format!("ld.b{bits} r{bits}_{at}, [out+{}];", 8 * at);
    let store = |at| format!("st.b{bits} [out+{}], r{bits}_{at};", 8 * (WORDS + at));
    let (loads, stores): (String, String) =
        ((0..WORDS).map(load).collect(), (0..results).map(store).collect());
    format!("{{ {REGISTERS} {loads} {instruction}; {stores} }}")
}

fn list(bits: usize, first: usize, count: usize) -> String {
    let names: Vec<_> = (first..first + count).map(|at| format!("r{bits}_{at}")).collect();
    format!("{{{}}}", names.join(", "))
}

/// Runs one warp, and asserts each lane's results.
fn check(body: &str, inputs: &[Vec<u64>; 32], expected: &[Vec<u64>; 32], what: &str) {
    let words = inputs.iter().flat_map(|own| own.iter().chain(&[0; 2 * WORDS]).take(2 * WORDS));
    let mut device = Device::load(&[module("", body)]);
    let out = device.memory.add(words.flat_map(|word| word.to_le_bytes()).collect());
    device.run(device.launch("k", 1, 32, &[out])).unwrap();
    for (lane, words) in device.words(out).chunks(2 * WORDS).enumerate() {
        assert_eq!(words[WORDS..][..expected[lane].len()], expected[lane], "{what}, lane {lane}");
    }
}

fn product_body(form: &str, [c, a, b]: [usize; 3]) -> String {
    let (shape, types) = form.split_once('.').unwrap();
    let bits = if types.contains("f64") { 64 } else { 32 };
    let operands = [(0, c), (c, a), (c + a, b), (0, c)].map(|(at, count)| list(bits, at, count));
    body(bits, &format!("mma.sync.aligned.{shape}.row.col.{types} {}", operands.join(", ")), c)
}

#[test]
fn every_shape_and_type_of_mma_gives_the_product() {
    let mut bodies = Vec::new();
    for &(form, of_a, of_b) in FORMS {
        let names: Vec<_> = form.split('.').collect();
        let (k, c, a, b) = (names[0].split('k').nth(1).unwrap(), names[1], names[2], names[3]);
        let (k, run): (usize, _) = (k.parse().unwrap(), (32 / width(a)).max(1));
        let term = |x: i64, y| if form.contains("xor") { x ^ y } else { x * y };
        let dot = |row, column| -> i64 {
            (0..k).map(|at| term(element(a, 1, row, at), element(b, 2, at, column))).sum()
        };
        let sums = |lane: usize, times: i64| {
            let places = (0..if form.starts_with("m16") { 4 } else { 2 })
                .map(|i| (lane / 4 + if i < 2 { 0 } else { 8 }, lane % 4 * 2 + (i & 1)));
            registers(c, places.map(|(row, at)| element(c, 3, row, at) + times * dot(row, at)))
        };
        let inputs = from_fn(|lane| {
            let (group, own) = (lane / 4, lane % 4 * run..(lane % 4 + 1) * run);
            let left = of_a.iter().flat_map(|(row, column)| {
                own.clone().map(move |at| element(a, 1, row + group, column + at))
            });
            let right = of_b
                .iter()
                .flat_map(|row| own.clone().map(move |at| element(b, 2, row + at, group)));
            [sums(lane, 0), registers(a, left), registers(b, right)].concat()
        });
        let body = product_body(form, [sums(0, 0).len(), of_a.len(), of_b.len()]);
        check(&body, &inputs, &from_fn(|lane| sums(lane, 1)), form);
        bodies.push(body);
    }
    assert_assembles(&module("", &bodies.concat()));
}

#[test]
fn mma_wraps_saturates_and_rounds_as_it_is_told() {
    let (most, one, tiny) = (0x7fff_ffff, 1f64.to_bits(), 1e-30f64.to_bits());
    let cases = [
        ("m8n8k16.s32.s8.s8.s32", [most, most, 1, 1], most + 4),
        ("m8n8k16.satfinite.s32.s8.s8.s32", [most, most, 1, 1], most),
        ("m8n8k4.f64.f64.f64.f64", [one, one, tiny, tiny], one),
        // Each of the four steps rounds up.
        ("m8n8k4.rp.f64.f64.f64.f64", [one, one, tiny, tiny], one + 4),
    ];
    for (form, inputs, sum) in cases {
        let body = product_body(form, [2, 1, 1]);
        check(&body, &from_fn(|_| inputs.into()), &from_fn(|_| vec![sum; 2]), form);
    }
}

/// A lane's register of a matrix whose elements are their own row and column, in hexadecimal.
fn numbered(first_row: usize, lane: usize, transposed: bool) -> u64 {
    let (row, column) = (lane / 4, lane % 4 * 2);
    let (low, step) = if transposed { (column * 16 + row, 16) } else { (row * 16 + column, 1) };
    ((first_row * 16 + low) * 0x1_0001 + (step << 16)) as u64
}

#[test]
fn ldmatrix_hands_out_the_rows_that_the_lanes_name() {
    let mut bodies = Vec::new();
    // Lanes keep their rows in reverse order. Those that name no row give a bad address.
    let rows = from_fn(|row| (0..4).map(|pair| numbered(row, pair, false)).collect());
    for (count, turn, space) in
        [(1, "", ".shared"), (2, ".trans", ""), (4, "", ""), (4, ".trans", ".shared")]
    {
        let code = format!(
            ".shared .align 16 .b8 s[512]; cvt.u64.u32 d, %laneid; {} d1, s;
            mad.lo.s64 d1, d, -16, d1; st{space}.v4.b32 [d1+496], {}; bar.warp.sync -1;
            setp.ge.u64 p, d, {}; @p mov.u64 d1, 1;
            ldmatrix.sync.aligned.m8n8.x{count}{turn}{space}.b16 {}, [d1+496]",
            if space.is_empty() { "cvta.shared.u64" } else { "mov.u64" },
            list(32, 0, 4),
            8 * count,
            list(32, 0, count),
        );
        let own = |lane| (0..count).map(|at| numbered(8 * at, lane, !turn.is_empty())).collect();
        bodies.push(body(32, &code, count));
        check(&body(32, &code, count), &rows, &from_fn(own), &code);
    }
    assert_assembles(&module("", &bodies.concat()));
}

#[test]
fn movmatrix_transposes() {
    let body = body(32, "movmatrix.sync.aligned.m8n8.trans.b16 r32_0, r32_0", 1);
    let [plain, turned] = [false, true].map(|it| from_fn(|lane| vec![numbered(0, lane, it)]));
    check(&body, &plain, &turned, "movmatrix");
    assert_assembles(&module("", &body));
}
