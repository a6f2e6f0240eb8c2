//! Elements as NumPy's `.npy` files hold them.

use std::borrow::Cow;

use krec_replay::element::ElementType;
use npyz::{DType, WriteOptions, WriterBuilder};

/// Whether NumPy lacks the type. A float32 holds every value of those.
fn is_widened(of: ElementType) -> bool {
    use ElementType::{F16, F32, F64};
    !of.is_integer() && !matches!(of, F16 | F32 | F64)
}

/// How many bytes of the file each byte of an element becomes.
pub fn growth(of: ElementType) -> usize {
    if is_widened(of) { size_of::<f32>() / of.size() } else { 1 }
}

/// What comes before the elements, which follow in C's order.
pub fn header(of: ElementType, shape: &[u64]) -> Vec<u8> {
    let code = match of {
        ElementType::Bool => "|b1".into(),
        _ if is_widened(of) => "<f4".into(),
        // The other names start with NumPy's letter for their kind.
        _ => format!("{}{}{}", if of.size() == 1 { '|' } else { '<' }, &of.name()[..1], of.size()),
    };
    let dtype = DType::Plain(code.parse().expect("each is a type of NumPy's"));
    let options = WriteOptions::new_header_only().dtype(dtype).shape(shape);
    options.writer(Vec::new()).write_header_only().expect("memory can be written")
}

/// Whole elements, as the file holds them.
pub fn convert(of: ElementType, bytes: &[u8]) -> Cow<'_, [u8]> {
    match of {
        // NumPy miscounts a true that is not 1.
        ElementType::Bool => bytes.iter().map(|&byte| u8::from(byte != 0)).collect(),
        // It is a float32's upper half, so even a NaN keeps its bits.
        ElementType::Bf16 => bytes.chunks(2).flat_map(|it| [0, 0, it[0], it[1]]).collect(),
        _ if is_widened(of) => {
            let table: [f32; 256] = std::array::from_fn(|bits| of.read(&[bits as u8]).value as f32);
            bytes.iter().flat_map(|&bits| table[usize::from(bits)].to_le_bytes()).collect()
        }
        _ => bytes.into(),
    }
}

pub fn describe(of: ElementType, shape: &[u64]) -> String {
    let widened = if is_widened(of) { ", widened to f32" } else { "" };
    format!("a NumPy array of {of} {shape:?}{widened}")
}
