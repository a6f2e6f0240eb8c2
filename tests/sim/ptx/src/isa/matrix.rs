//! Matrices that are spread over a warp's registers: `mma`, `ldmatrix` and `movmatrix`.
//!
//! The ISA's tables of fragments follow one rule. A register holds a tile of eight rows, of which
//! each takes four lanes; the tiles are numbered down the matrix first, and then across.
//!
//! The ISA leaves the order and the rounding of a sum open below double precision. Here it is
//! rounded once, so its last bits may differ from a GPU's.

use super::collective::{self, Lanes};
use super::operand::Fit;
use super::{Decoded, Decoder};
use crate::code::{Register, Source};
use crate::ieee::{Format, Round};
use crate::memory::Region;
use crate::types::{B32, B64, S32, Type};

/// The columns of every product, and the rows of a tile.
const N: usize = 8;

#[derive(Clone, Copy, PartialEq)]
enum Element {
    Float(Format),
    /// Single precision whose low 13 bits are ignored.
    Tensor,
    Signed(usize),
    Unsigned(usize),
}

const F16: Element = Element::Float(Format::Half);
const BF16: Element = Element::Float(Format::Brain);
const F32: Element = Element::Float(Format::Single);
const F64: Element = Element::Float(Format::Double);
const INT: Element = Element::Signed(32);
const BIT: Element = Element::Unsigned(1);

const ELEMENTS: &[(&str, Element)] = &[
    ("f16", F16),
    ("bf16", BF16),
    ("tf32", Element::Tensor),
    ("f32", F32),
    ("f64", F64),
    ("s32", INT),
    ("s8", Element::Signed(8)),
    ("u8", Element::Unsigned(8)),
    ("s4", Element::Signed(4)),
    ("u4", Element::Unsigned(4)),
    ("b1", BIT),
];

/// M and K.
const SHAPES: &[(&str, (usize, usize))] = &[
    ("m8n8k4", (8, 4)),
    ("m8n8k16", (8, 16)),
    ("m8n8k32", (8, 32)),
    ("m8n8k128", (8, 128)),
    ("m16n8k4", (16, 4)),
    ("m16n8k8", (16, 8)),
    ("m16n8k16", (16, 16)),
    ("m16n8k32", (16, 32)),
    ("m16n8k64", (16, 64)),
    ("m16n8k128", (16, 128)),
    ("m16n8k256", (16, 256)),
];

impl Element {
    fn bits(self) -> usize {
        match self {
            F64 => 64,
            F16 | BF16 => 16,
            Self::Float(_) | Self::Tensor => 32,
            Self::Signed(bits) | Self::Unsigned(bits) => bits,
        }
    }

    fn register(self) -> Type {
        if self == F64 { B64 } else { B32 }
    }

    fn per_register(self) -> usize {
        self.register().bits as usize / self.bits()
    }

    fn is_integer(self) -> bool {
        matches!(self, Self::Signed(_) | Self::Unsigned(_))
    }

    /// The number in the low bits of `word`, exactly.
    fn value(self, word: u64) -> f64 {
        let spare = 64 - self.bits();
        let bits = word << spare >> spare;
        match self {
            Self::Float(format) => format.value(bits),
            Self::Tensor => Format::Single.value(bits & !0x1fff),
            Self::Signed(_) => ((bits << spare) as i64 >> spare) as f64,
            Self::Unsigned(_) => bits as f64,
        }
    }
}

/// One operand. B is held transposed, so that it has `N` rows.
#[derive(Clone, Copy)]
struct Fragment {
    element: Element,
    rows: usize,
    columns: usize,
    /// How many neighbours in a row one lane holds.
    run: usize,
}

impl Fragment {
    fn factor(element: Element, rows: usize, columns: usize) -> Self {
        Self { element, rows, columns, run: element.per_register() }
    }

    fn registers(self) -> usize {
        self.rows * self.columns / 32 / self.element.per_register()
    }

    /// The lane, the register and the first bit of each element, row by row.
    fn places(self) -> impl Iterator<Item = (usize, usize, usize)> {
        (0..self.rows * self.columns).map(move |at| {
            let (row, column) = (at / self.columns, at % self.columns);
            let tile = column / (4 * self.run) * (self.rows / N) + row / N;
            let (index, per) = (tile * self.run + column % self.run, self.element.per_register());
            (row % N * 4 + column / self.run % 4, index / per, index % per * self.element.bits())
        })
    }

    /// The matrix, row by row, from the inputs that start at `first` in each lane.
    fn unpack(self, lanes: &Lanes, first: usize) -> Vec<f64> {
        let word =
            |(lane, register, bit): (usize, usize, usize)| lanes[lane][first + register] >> bit;
        self.places().map(|place| self.element.value(word(place))).collect()
    }

    fn pack(self, elements: impl Iterator<Item = u64>) -> Lanes {
        let mut lanes: Lanes = std::array::from_fn(|_| vec![0; self.registers()]);
        for ((lane, register, bit), element) in self.places().zip(elements) {
            lanes[lane][register] |= element << bit;
        }
        lanes
    }
}

pub fn decode(d: &mut Decoder) -> Decoded {
    match d.opcode {
        "mma" => multiply(d),
        "ldmatrix" => load(d),
        "movmatrix" => {
            for modifier in ["m8n8", "trans", "b16"] {
                d.one_of(&[modifier])?;
            }
            let (result, input) = (d.destination(B32)?, d.source(B32)?);
            collective::emit(
                d,
                vec![result],
                move |m| Ok(vec![m.get(&input)]),
                |lanes| {
                    let half = |row: usize, at: usize| lanes[row * 4 + at / 2][0] >> (at % 2 * 16);
                    std::array::from_fn(|lane| vec![pair(lane, true, half)])
                },
            )
        }
        _ => Ok(None),
    }
}

fn results(d: &mut Decoder, count: usize, ty: Type) -> Result<Vec<Register>, String> {
    d.elements(count)?.iter().map(|element| d.written(element, ty, Fit::Exact)).collect()
}

/// Whether sm_80 has this product. Half precision's `m8n8k4`, which is four products, is left out.
fn exists([d, a, b, c]: [Element; 4], m: usize, k: usize) -> bool {
    let row_bits = k * a.bits();
    let is_usual = m == 16 && matches!(row_bits, 128 | 256);
    d == c
        && match a {
            F16 => a == b && is_usual && matches!(c, F16 | F32),
            BF16 | Element::Tensor => a == b && is_usual && c == F32,
            F64 => a == b && (m, k) == (8, 4) && c == F64,
            Element::Float(_) | INT => false,
            _ => {
                let is_alike = b.is_integer() && a.bits() == b.bits();
                is_alike && c == INT && (is_usual || (m, row_bits) == (8, 128))
            }
        }
}

fn multiply(d: &mut Decoder) -> Decoded {
    let (m, k) = d.choice(SHAPES)?;
    if [d.any_of(&["row", "col"]), d.any_of(&["row", "col"])] != [Some("row"), Some("col")] {
        return Err("it needs .row.col".into());
    }
    let mut element = || d.choice(ELEMENTS);
    let elements @ [_, left, right, total] = [element()?, element()?, element()?, element()?];
    if !exists(elements, m, k) {
        return Err("these types and this shape are not supported together".into());
    }
    let round = if total == F64 { d.rounding() } else { None }.unwrap_or(Round::Nearest);
    let saturates = total == INT && left != BIT && d.flag("satfinite");
    let is_xor = left == BIT && (d.one_of(&["xor", "and"])?, d.one_of(&["popc"])?).0 == "xor";
    let (a, b) = (Fragment::factor(left, m, k), Fragment::factor(right, N, k));
    let c = Fragment { element: total, rows: m, columns: N, run: 2 };

    let results = results(d, c.registers(), total.register())?;
    let mut inputs: Vec<Source> = Vec::new();
    for fragment in [a, b, c] {
        for operand in d.elements(fragment.registers())? {
            inputs.push(d.read(operand, fragment.element.register(), Fit::Exact)?);
        }
    }
    let dot = move |row: &[f64], column: &[f64], start: f64| {
        let pairs = row.iter().zip(column);
        if total == F64 {
            let fma = |sum, (x, y): (&f64, &f64)| {
                Format::Double.fma(x.to_bits(), y.to_bits(), sum, round)
            };
            return pairs.fold(start.to_bits(), fma);
        }
        let sum = pairs.fold(start, |sum, (x, y)| sum + if is_xor { (x - y).abs() } else { x * y });
        match total {
            Element::Float(format) => format.round(sum, round),
            _ if saturates => S32.saturate(sum as i128) & S32.mask(),
            _ => sum as i64 as u64 & S32.mask(),
        }
    };
    collective::emit(
        d,
        results,
        move |machine| Ok(inputs.iter().map(|input| machine.get(input)).collect()),
        move |lanes| {
            let (rows, columns) = (a.unpack(lanes, 0), b.unpack(lanes, a.registers()));
            let starts = c.unpack(lanes, a.registers() + b.registers());
            c.pack(starts.iter().enumerate().map(|(at, start)| {
                dot(&rows[at / N * k..][..k], &columns[at % N * k..][..k], *start)
            }))
        },
    )
}

/// A lane's two neighbours in an 8 by 8 matrix of 16-bit elements, or in its transpose.
fn pair(lane: usize, transposed: bool, element: impl Fn(usize, usize) -> u64) -> u64 {
    let [low, high] = [0, 1].map(|next| {
        let (row, column) = (lane / 4, lane % 4 * 2 + next);
        0xffff & if transposed { element(column, row) } else { element(row, column) }
    });
    low | (high << 16)
}

/// Each of the first eight lanes per matrix gives the address of one row.
fn load(d: &mut Decoder) -> Decoded {
    d.one_of(&["m8n8"])?;
    d.one_of(&["b16"])?;
    let (count, transposed) = (d.choice(&[("x1", 1), ("x2", 2), ("x4", 4)])?, d.flag("trans"));
    let (region, results) = (d.region(), results(d, count, B32)?);
    let address = d.address(region)?;
    collective::emit(
        d,
        results,
        move |m| {
            let mut row = [0; 16];
            if (m.thread.lane() as usize) < count * N {
                m.read(Region::Shared, region.shared(address.get(m))?, &mut row)?;
            }
            Ok(row.as_chunks().0.iter().map(|half| u16::from_le_bytes(*half).into()).collect())
        },
        move |rows| {
            std::array::from_fn(|lane| {
                let of =
                    |matrix: usize| pair(lane, transposed, |row, at| rows[matrix * N + row][at]);
                (0..count).map(of).collect()
            })
        },
    )
}
