//! Applies the rules to one capture: cuts its memory into spans, and says how each is compared.

use std::collections::HashMap;

use krec_capture::{BufferId, Descriptor, Tolerance};

use super::rules::Rules;
use crate::element::ElementType;
use crate::inspect::{Layout, Tensor};
use crate::{Error, Result};

/// The spans of each buffer and global. They are in order, and cover it.
pub struct Plan(HashMap<BufferId, Vec<Span>>);

/// Bytes of a buffer that are compared in one way.
#[derive(Clone, Debug)]
pub struct Span {
    pub bytes: std::ops::Range<u64>,
    /// Where element 0 is: at the argument's pointer, which may lie before the buffer.
    pub origin: i64,
    /// The first argument that points to `origin`.
    pub argument: Option<usize>,
    pub method: Method,
}

#[derive(Clone, Copy, Debug)]
pub enum Method {
    Bytes,
    Ignore,
    /// The span holds whole elements. Without a tolerance their bits must match.
    Elements(ElementType, Option<Tolerance>),
}

impl Plan {
    /// Fails if a rule names memory that the capture lacks, or gives a tolerance no type.
    pub fn new(rules: &Rules, descriptor: &Descriptor) -> Result<Self> {
        Self::of(rules, &Layout::of(descriptor))
    }

    pub fn of(rules: &Rules, layout: &Layout) -> Result<Self> {
        rules.check()?;
        let tensors = layout.tensors(&rules.dtype)?;
        rules.places().try_for_each(|(flag, place)| layout.require(&tensors, flag, place))?;
        for (flag, place) in rules.tolerances().filter_map(|(flag, place)| Some((flag, place?))) {
            if !tensors.iter().any(|tensor| tensor.is(place) && tensor.dtype.is_some()) {
                return Err(Error::Input(format!(
                    "{flag} names {place}, whose elements have no type; give it one with --dtype"
                )));
            }
        }
        let mut spans = HashMap::<_, Vec<_>>::new();
        for tensor in &tensors {
            spans.entry(tensor.buffer).or_default().extend(tensor.spans(rules));
        }
        Ok(Self(spans))
    }

    pub fn spans(&self, buffer: BufferId) -> &[Span] {
        self.0.get(&buffer).map_or(&[], Vec::as_slice)
    }
}

impl Tensor {
    fn tolerance(&self, rules: &Rules) -> Option<Tolerance> {
        let (rtol, atol) = (self.pick(&rules.rtol), self.pick(&rules.atol));
        let ulp = self.pick(&rules.ulp);
        (rtol.or(atol).is_some() || ulp.is_some()).then(|| Tolerance {
            rtol: rtol.map_or(0.0, |bound| bound.0),
            atol: atol.map_or(0.0, |bound| bound.0),
            ulp: ulp.map_or(0, |steps| steps.0),
        })
    }

    /// Bytes at either end that make no whole element get spans of their own.
    pub(crate) fn spans(&self, rules: &Rules) -> Vec<Span> {
        let (origin, argument) = (self.origin, self.arguments.first().copied());
        let span = |bytes, method| Span { bytes, origin, argument, method };
        let std::ops::Range { start, end } = self.bytes;
        if rules.ignore.iter().any(|place| self.is(place)) {
            return vec![span(start..end, Method::Ignore)];
        }
        let Some(of) = self.dtype else {
            return vec![span(start..end, Method::Bytes)];
        };
        let std::ops::Range { start: first, end: last } = self.elements(of);
        vec![
            span(start..first, Method::Bytes),
            span(first..last, Method::Elements(of, self.tolerance(rules))),
            span(last..end, Method::Bytes),
        ]
    }
}

#[cfg(test)]
mod tests {
    use krec_capture::{Address, Size};

    use super::*;
    use crate::inspect::{Piece, Reference};

    /// The spans of a buffer of 100 bytes: where each starts, and its type or method.
    fn cut(pointers: &[(i64, usize)], dtype: &str) -> Vec<String> {
        let buffer = BufferId(7);
        let pointer = |&(offset, argument)| Reference { argument, at: 0, buffer, offset };
        let layout = Layout {
            pieces: vec![Piece {
                buffer,
                global: None,
                address: Address(0x1000),
                size: Size(100),
                loader_slots: Vec::new(),
            }],
            pointers: pointers.iter().map(pointer).collect(),
            arguments: Some(3),
        };
        let dtype = dtype.split(' ').map(|rule| rule.parse().unwrap()).collect();
        let plan = Plan::of(&Rules { dtype, ..Rules::default() }, &layout).unwrap();
        let spans = plan.spans(buffer).iter().cloned();
        let describe = |span: Span| match span.method {
            Method::Elements(of, _) => format!("{:?} {of}", span.bytes),
            _ => format!("{:?}", span.bytes),
        };
        spans.filter(|span| !span.bytes.is_empty()).map(describe).collect()
    }

    #[test]
    fn a_rule_runs_from_its_pointer_to_the_next_and_aligns_to_it() {
        let spans = cut(&[(50, 0), (6, 1), (100, 2)], "1=f64");
        assert_eq!(spans, ["0..6", "6..46 f64", "46..50", "50..100"]);
    }

    #[test]
    fn a_pointer_before_the_buffer_still_sets_the_alignment() {
        assert_eq!(cut(&[(-12, 0)], "0=f64"), ["0..4", "4..100 f64"]);
    }

    #[test]
    fn the_narrowest_rule_wins_in_any_order_and_the_last_among_equals() {
        let pointers = [(0, 0), (40, 1), (40, 2)];
        assert_eq!(cut(&pointers, "2=u8 1=i8 buffer:7=f16 f32"), ["0..40 f16", "40..100 i8"]);
    }
}
