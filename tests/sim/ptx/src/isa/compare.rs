//! Comparison and selection: `setp`, `set`, `selp` and `slct`.

use std::cmp::Ordering;

use super::{Decoded, Decoder, action};
use crate::code::Source;
use crate::ieee::Format;
use crate::thread::Machine;
use crate::types::*;

// A relation is the set of outcomes for which it holds.
const LESS: u8 = 1;
const EQUAL: u8 = 2;
const GREATER: u8 = 4;
const UNORDERED: u8 = 8;

const RELATIONS: &[(&str, u8)] = &[
    ("eq", EQUAL),
    ("ne", LESS | GREATER),
    ("lt", LESS),
    ("le", LESS | EQUAL),
    ("gt", GREATER),
    ("ge", GREATER | EQUAL),
];
const UNSIGNED_RELATIONS: &[(&str, u8)] =
    &[("lo", LESS), ("ls", LESS | EQUAL), ("hi", GREATER), ("hs", GREATER | EQUAL)];
const FLOAT_RELATIONS: &[(&str, u8)] = &[
    ("equ", UNORDERED | EQUAL),
    ("neu", UNORDERED | LESS | GREATER),
    ("ltu", UNORDERED | LESS),
    ("leu", UNORDERED | LESS | EQUAL),
    ("gtu", UNORDERED | GREATER),
    ("geu", UNORDERED | GREATER | EQUAL),
    ("num", LESS | EQUAL | GREATER),
    ("nan", UNORDERED),
];

pub fn decode(d: &mut Decoder) -> Decoded {
    match d.opcode {
        "setp" => {
            let ((p, q), comparison) = (d.destination_pair(PRED)?, Comparison::decode(d)?);
            action(move |m| {
                let [first, second] = comparison.evaluate(m);
                m.set(p, first.into());
                m.set(q, second.into());
            })
        }
        "set" => {
            let out = d.ty(&[&[U16, S16, U32, S32, F32], HALVES])?;
            let (result, comparison) = (d.destination(out)?, Comparison::decode(d)?);
            let packed = comparison.ty.is_packed();
            let truth = out.format().map_or(if packed { 0xffff } else { !0 }, Format::one);
            action(move |m| {
                let [low, high] = comparison.evaluate(m).map(|holds| u64::from(holds) * truth);
                m.set(result, if packed { low | (high << 16) } else { low });
            })
        }
        "selp" => {
            let ty = d.ty(&[BITS, INTEGERS, FLOATS])?;
            d.pure(ty, [ty, ty, PRED], |[a, b, c]| if c != 0 { a } else { b })
        }
        "slct" => {
            let (ty, selector) = (d.ty(&[BITS, INTEGERS, FLOATS])?, d.ty(&[&[S32, F32]])?);
            let ftz = selector == F32 && d.flag("ftz");
            d.pure(ty, [ty, ty, selector], move |[a, b, c]| {
                if outcome(selector, ftz, c, 0) & (GREATER | EQUAL) != 0 { a } else { b }
            })
        }
        _ => Ok(None),
    }
}

#[inline]
fn outcome(ty: Type, ftz: bool, a: u64, b: u64) -> u8 {
    let order = match ty.format() {
        Some(f) => f.value(f.flush(a, ftz)).partial_cmp(&f.value(f.flush(b, ftz))),
        None => Some(ty.integer(a).cmp(&ty.integer(b))),
    };
    match order {
        Some(Ordering::Less) => LESS,
        Some(Ordering::Equal) => EQUAL,
        Some(Ordering::Greater) => GREATER,
        None => UNORDERED,
    }
}

type Connective = fn(bool, bool) -> bool;

struct Comparison {
    ty: Type,
    ftz: bool,
    relation: u8,
    operands: [Source; 2],
    combined: Option<(Connective, Source)>,
}

impl Comparison {
    fn decode(d: &mut Decoder) -> Result<Self, String> {
        let ty = d.ty(&[BITS, INTEGERS, FLOATS, HALVES])?;
        let (common, own) = match ty.kind {
            Kind::Float(_) => (RELATIONS, FLOAT_RELATIONS),
            Kind::Unsigned => (RELATIONS, UNSIGNED_RELATIONS),
            Kind::Signed => (RELATIONS, &[][..]),
            Kind::Bits | Kind::Predicate => (&RELATIONS[..2], &[][..]),
        };
        let relation = d.option(own).map_or_else(|| d.choice(common), Ok)?;
        let (ftz, operands) = (ty.format().is_some() && d.flag("ftz"), d.sources([ty; 2])?);
        let connectives: [(_, Connective); 3] =
            [("and", |a, b| a & b), ("or", |a, b| a | b), ("xor", |a, b| a ^ b)];
        let combined = match d.option(&connectives) {
            Some(connective) => Some((connective, d.source(PRED)?)),
            None => None,
        };
        Ok(Self { ty, ftz, relation, operands, combined })
    }

    /// The result and its complement or, for a packed type, the results of the two halves.
    #[inline]
    fn evaluate(&self, machine: &Machine) -> [bool; 2] {
        let [a, b] = self.operands.each_ref().map(|source| self.ty.extend(machine.get(source)));
        let holds = |a, b| outcome(self.ty, self.ftz, a, b) & self.relation != 0;
        let results = if self.ty.is_packed() {
            [holds(a & 0xffff, b & 0xffff), holds(a >> 16, b >> 16)]
        } else {
            let result = holds(a, b);
            [result, !result]
        };
        match &self.combined {
            Some((connective, other)) => results.map(|r| connective(r, machine.holds(other))),
            None => results,
        }
    }
}
