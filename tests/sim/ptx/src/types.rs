//! PTX's fundamental types. A value of any of them travels in the low bits of a `u64`.

use crate::ieee::{Format, Round};
use crate::syntax::Literal;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    Predicate,
    Bits,
    Unsigned,
    Signed,
    /// One number of this format, or two if the type is twice as wide.
    Float(Format),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Type {
    pub kind: Kind,
    pub bits: u32,
}

macro_rules! types {
    ($($constant:ident $name:literal $kind:expr, $bits:literal;)*) => {
        $(pub const $constant: Type = Type { kind: $kind, bits: $bits };)*

        impl Type {
            pub fn named(name: &str) -> Option<Self> {
                match name {
                    $($name => Some($constant),)*
                    _ => None,
                }
            }
        }
    };
}

types! {
    PRED "pred" Kind::Predicate, 1;
    B8 "b8" Kind::Bits, 8;
    B16 "b16" Kind::Bits, 16;
    B32 "b32" Kind::Bits, 32;
    B64 "b64" Kind::Bits, 64;
    U8 "u8" Kind::Unsigned, 8;
    U16 "u16" Kind::Unsigned, 16;
    U32 "u32" Kind::Unsigned, 32;
    U64 "u64" Kind::Unsigned, 64;
    S8 "s8" Kind::Signed, 8;
    S16 "s16" Kind::Signed, 16;
    S32 "s32" Kind::Signed, 32;
    S64 "s64" Kind::Signed, 64;
    F16 "f16" Kind::Float(Format::Half), 16;
    F16X2 "f16x2" Kind::Float(Format::Half), 32;
    BF16 "bf16" Kind::Float(Format::Brain), 16;
    BF16X2 "bf16x2" Kind::Float(Format::Brain), 32;
    F32 "f32" Kind::Float(Format::Single), 32;
    F64 "f64" Kind::Float(Format::Double), 64;
}

pub const BITS: &[Type] = &[B16, B32, B64];
pub const INTEGERS: &[Type] = &[U16, U32, U64, S16, S32, S64];
pub const BYTES: &[Type] = &[U8, S8];
pub const FLOATS: &[Type] = &[F32, F64];
pub const HALVES: &[Type] = &[F16, F16X2, BF16, BF16X2];

impl Type {
    pub fn bytes(self) -> usize {
        self.bits.div_ceil(8) as usize
    }

    pub fn is_signed(self) -> bool {
        self.kind == Kind::Signed
    }

    pub fn format(self) -> Option<Format> {
        match self.kind {
            Kind::Float(format) => Some(format),
            _ => None,
        }
    }

    pub fn is_packed(self) -> bool {
        self == F16X2 || self == BF16X2
    }

    pub fn mask(self) -> u64 {
        u64::MAX >> (64 - self.bits)
    }

    /// Replaces the bits above this type's with its sign, or with zeros.
    #[inline]
    pub fn extend(self, value: u64) -> u64 {
        let spare = 64 - self.bits;
        let top = value << spare;
        if self.is_signed() { (top as i64 >> spare) as u64 } else { top >> spare }
    }

    /// The integer that an [extended](Self::extend) value stands for.
    #[inline]
    pub fn integer(self, value: u64) -> i128 {
        if self.is_signed() { (value as i64).into() } else { value.into() }
    }

    /// The nearest value of this integer type.
    pub fn saturate(self, value: i128) -> u64 {
        let max = i128::from(self.mask() >> u32::from(self.is_signed()));
        value.clamp(if self.is_signed() { -max - 1 } else { 0 }, max) as u64
    }

    /// The bits of `literal` as this type, if it can be one.
    pub fn encode(self, literal: Literal) -> Option<u64> {
        let converted = |from: Format, bits| {
            let to = self.format().filter(|_| FLOATS.contains(&self))?;
            Some(to.round(from.value(bits), Round::Nearest))
        };
        match literal {
            Literal::Integer(value) if self == PRED => Some((value != 0).into()),
            Literal::Integer(value) => self.format().is_none().then_some(value),
            Literal::Single(bits) if self.bits == 32 => Some(bits.into()),
            Literal::Single(bits) => converted(Format::Single, bits.into()),
            Literal::Double(bits) if self.bits == 64 => Some(bits),
            Literal::Double(bits) => converted(Format::Double, bits),
        }
    }
}
