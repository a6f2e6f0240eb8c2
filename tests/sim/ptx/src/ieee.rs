//! Correctly rounded floating-point arithmetic on raw bits, in every format and rounding mode.
//!
//! The host computes what it can, which is single and double precision rounded to nearest.

use std::cmp::Ordering;

use rustc_apfloat::ieee::{BFloat, Double, Half, Quad, Single};
use rustc_apfloat::{Float, FloatConvert, Round as Mode};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Format {
    Half,
    Brain,
    Single,
    Double,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Round {
    Nearest,
    Zero,
    Down,
    Up,
}

impl Round {
    fn mode(self) -> Mode {
        match self {
            Self::Nearest => Mode::NearestTiesToEven,
            Self::Zero => Mode::TowardZero,
            Self::Down => Mode::TowardNegative,
            Self::Up => Mode::TowardPositive,
        }
    }

    pub fn to_integral(self, value: f64) -> f64 {
        match self {
            Self::Nearest => value.round_ties_even(),
            Self::Zero => value.trunc(),
            Self::Down => value.floor(),
            Self::Up => value.ceil(),
        }
    }
}

/// The bits of `$result`, in which `$F` is the software type of `$format`.
macro_rules! soft {
    ($format:expr, $F:ident => $result:expr) => {
        match $format {
            Format::Half => soft!(@ Half, $F => $result),
            Format::Brain => soft!(@ BFloat, $F => $result),
            Format::Single => soft!(@ Single, $F => $result),
            Format::Double => soft!(@ Double, $F => $result),
        }
    };
    (@ $type:ty, $F:ident => $result:expr) => {{
        type $F = $type;
        $result.to_bits() as u64
    }};
}

/// Defines a method from its expression on host floats and its name on software floats.
macro_rules! operation {
    ($name:ident($a:ident $(, $rest:ident)*) = $host:expr, $soft:ident) => {
        #[inline]
        pub fn $name(self, $a: u64, $($rest: u64,)* round: Round) -> u64 {
            #[inline(never)]
            fn slowly(format: Format, $a: u64, $($rest: u64,)* mode: Mode) -> u64 {
                soft!(format, F => {
                    F::from_bits($a.into()).$soft($(F::from_bits($rest.into()),)* mode).value
                })
            }
            self.canonical(match (self, round) {
                (Self::Single, Round::Nearest) => {
                    let [$a, $($rest),*] = [$a, $($rest),*].map(|x| f32::from_bits(x as u32));
                    $host.to_bits().into()
                }
                (Self::Double, Round::Nearest) => {
                    let [$a, $($rest),*] = [$a, $($rest),*].map(f64::from_bits);
                    $host.to_bits()
                }
                _ => slowly(self, $a, $($rest,)* round.mode()),
            })
        }
    };
}

impl Format {
    operation!(add(a, b) = a + b, add_r);
    operation!(sub(a, b) = a - b, sub_r);
    operation!(mul(a, b) = a * b, mul_r);
    operation!(div(a, b) = a / b, div_r);
    operation!(fma(a, b, c) = a.mul_add(b, c), mul_add_r);

    pub fn sqrt(self, a: u64, round: Round) -> u64 {
        let value = self.value(a);
        let root = self.round(value.sqrt(), Round::Nearest);
        if round == Round::Nearest {
            return root;
        }
        // Quadruple precision holds the square exactly, so it shows which way the root was rounded.
        let quad = |x: f64| -> Quad { double(x).convert(&mut false).value };
        let square = (quad(self.value(root)) * quad(self.value(root))).value;
        match (square.partial_cmp(&quad(value)), round) {
            (Some(Ordering::Less), Round::Up) => root + 1,
            (Some(Ordering::Greater), Round::Zero | Round::Down) => root - 1,
            _ => root,
        }
    }

    #[inline]
    pub fn sign(self) -> u64 {
        match self {
            Self::Half | Self::Brain => 1 << 15,
            Self::Single => 1 << 31,
            Self::Double => 1 << 63,
        }
    }

    /// Positive infinity, which is also the mask of the exponent.
    #[inline]
    pub fn infinity(self) -> u64 {
        match self {
            Self::Half => 0x7c00,
            Self::Brain => 0x7f80,
            Self::Single => 0x7f80_0000,
            Self::Double => 0x7ff0 << 48,
        }
    }

    pub fn one(self) -> u64 {
        (self.infinity() >> 1) & self.infinity()
    }

    /// The ISA's canonical NaN.
    pub fn nan(self) -> u64 {
        self.sign() - 1
    }

    #[inline]
    pub fn magnitude(self, bits: u64) -> u64 {
        bits & (self.sign() - 1)
    }

    #[inline]
    pub fn is_nan(self, bits: u64) -> bool {
        self.magnitude(bits) > self.infinity()
    }

    /// Only double precision keeps the payload of a NaN (the ISA, "Floating-Point Instructions").
    #[inline]
    fn canonical(self, bits: u64) -> u64 {
        if self != Self::Double && self.is_nan(bits) { self.nan() } else { bits }
    }

    /// Turns a subnormal number into a zero of the same sign, if `ftz`.
    #[inline]
    pub fn flush(self, bits: u64, ftz: bool) -> u64 {
        if ftz && bits & self.infinity() == 0 { bits & self.sign() } else { bits }
    }

    /// The number that `bits` stand for, exactly.
    #[inline]
    pub fn value(self, bits: u64) -> f64 {
        match self {
            Self::Half => {
                let wide: Double = Half::from_bits(bits.into()).convert(&mut false).value;
                f64::from_bits(wide.to_bits() as u64)
            }
            Self::Brain => f32::from_bits((bits as u32) << 16).into(),
            Self::Single => f32::from_bits(bits as u32).into(),
            Self::Double => f64::from_bits(bits),
        }
    }

    pub fn round(self, value: f64, round: Round) -> u64 {
        self.canonical(match (self, round) {
            (Self::Double, _) => value.to_bits(),
            (Self::Single, Round::Nearest) => (value as f32).to_bits().into(),
            _ => soft!(self, F => {
                FloatConvert::<F>::convert_r(double(value), round.mode(), &mut false).value
            }),
        })
    }

    pub fn round_integer(self, value: i128, round: Round) -> u64 {
        match i32::try_from(value) {
            Ok(small) => self.round(small.into(), round),
            Err(_) => soft!(self, F => F::from_i128_r(value, round.mode()).value),
        }
    }
}

fn double(value: f64) -> Double {
    Double::from_bits(value.to_bits().into())
}
