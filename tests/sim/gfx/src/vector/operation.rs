//! Turns a function of one lane into a loop over a wave, and reads its operands' types from it.

use half::f16;

use crate::operand::Kind;
use crate::wave::{LANES, Row, join};

/// One operand or result for every lane.
pub(super) struct Values {
    pub low: Row,
    /// The upper words of 64-bit values.
    pub high: Row,
    /// A comparison's result or a carry, as 0 or 1.
    pub flags: [u8; LANES],
}

impl Default for Values {
    fn default() -> Self {
        Self { low: [0; LANES], high: [0; LANES], flags: [0; LANES] }
    }
}

/// The type of one lane's operand or result.
pub(super) trait Lane: Copy + 'static {
    const KIND: Kind;
    /// Whether, as a result, it sets a bit of a lane mask.
    const FLAG: bool = false;
    fn get(values: &Values, lane: usize) -> Self;
    fn put(self, values: &mut Values, lane: usize);
}

macro_rules! lane_types {
    ($($type:ty: $kind:ident, $from:expr, $to:expr;)*) => {$(
        impl Lane for $type {
            const KIND: Kind = Kind::$kind;
            #[inline]
            fn get(values: &Values, lane: usize) -> Self {
                let from: fn(u64) -> Self = $from;
                from(join(values.low[lane], values.high[lane]))
            }
            #[inline]
            fn put(self, values: &mut Values, lane: usize) {
                let to: fn(Self) -> u64 = $to;
                values.low[lane] = to(self) as u32;
                if size_of::<Self>() == 8 {
                    values.high[lane] = (to(self) >> 32) as u32;
                }
            }
        }
    )*};
}

lane_types! {
    (): Absent, |_| (), |()| 0;
    u16: B16, |bits| bits as u16, u64::from;
    i16: B16, |bits| bits as i16, |value| (value as u16).into();
    u32: B32, |bits| bits as u32, u64::from;
    i32: B32, |bits| bits as i32, |value| value as u64;
    u64: B64, |bits| bits, |value| value;
    i64: I64, |bits| bits as i64, |value| value as u64;
    f16: F16, |bits| f16::from_bits(bits as u16), |value| value.to_bits().into();
    f32: F32, |bits| f32::from_bits(bits as u32), |value| value.to_bits().into();
    f64: F64, f64::from_bits, f64::to_bits;
}

impl Lane for bool {
    const KIND: Kind = Kind::Mask;
    const FLAG: bool = true;
    fn get(values: &Values, lane: usize) -> Self {
        values.flags[lane] != 0
    }
    fn put(self, values: &mut Values, lane: usize) {
        values.flags[lane] = self.into();
    }
}

/// A result with a carry.
impl<T: Lane> Lane for (T, bool) {
    const KIND: Kind = T::KIND;
    const FLAG: bool = true;
    fn get(values: &Values, lane: usize) -> Self {
        (T::get(values, lane), bool::get(values, lane))
    }
    fn put(self, values: &mut Values, lane: usize) {
        self.0.put(values, lane);
        self.1.put(values, lane);
    }
}

type Apply = Box<dyn Fn(&[Values; 4], &mut Values) + Send>;

/// What a vector instruction computes, whatever its encoding.
pub(super) struct Operation {
    pub sources: [Kind; 4],
    /// [`Kind::Mask`] for a comparison.
    pub result: Kind,
    pub sets_flag: bool,
    /// It looks at floats as bits, so the floating-point mode does not matter.
    pub bitwise: bool,
    /// It has taken the clamp bit into account.
    pub saturates: bool,
    pub apply: Apply,
}

impl Operation {
    pub fn bitwise(self) -> Self {
        Self { bitwise: true, ..self }
    }

    pub fn saturating(self) -> Self {
        Self { saturates: true, ..self }
    }
}

pub(super) fn op4<A: Lane, B: Lane, C: Lane, D: Lane, R: Lane>(
    function: impl Fn(A, B, C, D) -> R + Send + 'static,
) -> Operation {
    let apply = move |[a, b, c, d]: &[Values; 4], result: &mut Values| {
        for lane in 0..LANES {
            function(A::get(a, lane), B::get(b, lane), C::get(c, lane), D::get(d, lane))
                .put(result, lane);
        }
    };
    Operation {
        sources: [A::KIND, B::KIND, C::KIND, D::KIND],
        result: R::KIND,
        sets_flag: R::FLAG,
        bitwise: false,
        saturates: false,
        apply: Box::new(apply),
    }
}

pub(super) fn op3<A: Lane, B: Lane, C: Lane, R: Lane>(
    function: impl Fn(A, B, C) -> R + Send + 'static,
) -> Operation {
    op4(move |a, b, c, ()| function(a, b, c))
}

pub(super) fn op2<A: Lane, B: Lane, R: Lane>(
    function: impl Fn(A, B) -> R + Send + 'static,
) -> Operation {
    op4(move |a, b, (), ()| function(a, b))
}

pub(super) fn op1<A: Lane, R: Lane>(function: impl Fn(A) -> R + Send + 'static) -> Operation {
    op4(move |a, (), (), ()| function(a))
}
