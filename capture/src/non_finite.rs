//! Finds the elements that a launch turned into NaN or an infinity.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::element::ElementType;
use crate::{BufferId, Size};

/// A kind of value that a kernel should not make.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Unwanted {
    /// Not a number.
    Nan,
    /// An infinity of either sign.
    Inf,
}

/// The elements that a launch turned into an unwanted value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct NonFinite {
    /// What they became.
    pub value: Unwanted,
    /// The type as which memory was read.
    pub dtype: ElementType,
    /// How many there are, in all buffers and globals.
    pub count: u64,
    /// The buffer or global that holds the first.
    pub buffer: BufferId,
    /// Where in it the first lies.
    pub offset: Size,
}

impl Unwanted {
    /// The types that can be watched.
    pub const TYPES: [ElementType; 4] =
        [ElementType::F16, ElementType::Bf16, ElementType::F32, ElementType::F64];

    /// The offset of each element that differs from `before` and is this value in `after`. Both
    /// start at an element. A type that is not among [`TYPES`](Self::TYPES) has none.
    ///
    /// A small negative integer reads as a negative NaN with a payload, so those do not count:
    /// arithmetic gives a positive NaN, or the negative one that has none.
    pub fn made<'a>(
        self,
        dtype: ElementType,
        before: &'a [u8],
        after: &'a [u8],
    ) -> impl Iterator<Item = usize> + 'a {
        let (size, infinity) = match dtype {
            ElementType::F16 => (2, 0x7c00),
            ElementType::Bf16 => (2, 0x7f80),
            ElementType::F32 => (4, 0x7f80_0000),
            ElementType::F64 => (8, 0x7ff0_0000_0000_0000),
            _ => (usize::MAX, 0_u64),
        };
        let is_it = move |bytes: &[u8]| {
            let bits = bytes.iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte));
            let sign = 1 << (8 * size - 1);
            let quiet = infinity | infinity >> 1;
            match self {
                Self::Inf => bits & !sign == infinity,
                Self::Nan if bits & sign == 0 => bits > infinity,
                Self::Nan => bits == sign | quiet,
            }
        };
        let pairs = before.chunks_exact(size).zip(after.chunks_exact(size)).enumerate();
        pairs
            .filter(move |(_, (then, now))| is_it(now) && then != now)
            .map(move |(at, _)| at * size)
    }
}

impl fmt::Display for Unwanted {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(match self {
            Self::Nan => "NaN",
            Self::Inf => "infinity",
        })
    }
}

impl fmt::Display for NonFinite {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Self { value, dtype, count, buffer, offset } = self;
        let elements = if *count == 1 { "element" } else { "elements" };
        write!(
            f,
            "{count} {dtype} {elements} became {value}, the first at byte {} of buffer {buffer}",
            offset.0
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn made(value: Unwanted, dtype: ElementType, before: &[u32], after: &[u32]) -> Vec<usize> {
        let bytes =
            |words: &[u32]| words.iter().flat_map(|it| it.to_le_bytes()).collect::<Vec<_>>();
        value.made(dtype, &bytes(before), &bytes(after)).collect()
    }

    #[test]
    fn only_an_element_that_changed_counts() {
        let (nan, inf) = (f32::NAN.to_bits(), f32::NEG_INFINITY.to_bits());
        let (before, after) = ([nan, inf, 0, 0, nan], [nan, inf, nan, inf, 0x7fff_ffff]);
        assert_eq!(made(Unwanted::Nan, ElementType::F32, &before, &after), [8, 16]);
        assert_eq!(made(Unwanted::Inf, ElementType::F32, &before, &after), [12]);
    }

    #[test]
    fn a_negative_index_is_no_nan_of_any_type() {
        for dtype in Unwanted::TYPES {
            let indices = [-1, -1, -2, -1, -50, -1].map(i32::cast_unsigned);
            assert_eq!(made(Unwanted::Nan, dtype, &[0; 6], &indices), [0; 0], "{dtype}");
        }
    }

    #[test]
    fn the_nan_of_each_vendor_is_found_in_each_type() {
        use ElementType::*;
        for (dtype, words, found) in [
            (F16, [0x7e00_7fff, 0x7c00_fe00], &[0, 2, 4][..]),
            (Bf16, [0x7fc0_7fff, 0x7e00_ffc0], &[0, 2, 4]),
            (F32, [0xffc0_0000, 0x7fc0_0000], &[0, 4]),
            (F64, [0, 0xfff8_0000], &[0]),
            (U8, [0x7f7f_7f7f, 0x7fff_ffff], &[]),
        ] {
            assert_eq!(made(Unwanted::Nan, dtype, &[0; 2], &words), found, "{dtype}");
        }
    }
}
