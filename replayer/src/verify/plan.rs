//! Applies the rules to one capture: cuts its memory into spans, and says how each is compared.

use std::collections::{BTreeSet, HashMap};

use krec_capture::{Argument, Buffer, BufferId, Descriptor, Tolerance, count, demangle, printable};

use super::rules::{Place, Rule, Rules};
use crate::element::ElementType;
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

/// The memory from one pointer to the next, and all the names that it has.
struct Tensor {
    bytes: std::ops::Range<u64>,
    origin: i64,
    buffer: BufferId,
    arguments: Vec<usize>,
    global_names: Vec<String>,
}

impl Plan {
    /// Fails if a rule names memory that the capture lacks, or gives a tolerance no type.
    pub fn new(rules: &Rules, descriptor: &Descriptor) -> Result<Self> {
        rules.check()?;
        let mut pointers = HashMap::<_, Vec<_>>::new();
        for pointer in Argument::pointers(&descriptor.arguments) {
            if let Some((buffer, offset)) = pointer.target.captured() {
                pointers.entry(buffer).or_default().push((offset, pointer.argument));
            }
        }
        let cut = |buffer: &Buffer, name| {
            tensors(buffer, name, pointers.get(&buffer.id).map_or(&[], Vec::as_slice))
        };
        let names: HashMap<_, _> =
            descriptor.globals.iter().map(|one| (one.buffer.id, &*one.name)).collect();
        let tensors = descriptor.memory().flat_map(|it| cut(it, names.get(&it.id).copied()));
        let tensors: Vec<_> = tensors.collect();

        for (flag, place) in rules.places() {
            if !tensors.iter().any(|tensor| tensor.is(place)) {
                let reason = why_absent(place, descriptor);
                return Err(Error::Input(format!("{flag} names {place}, but {reason}")));
            }
        }
        for (flag, place) in rules.tolerances().filter_map(|(flag, place)| Some((flag, place?))) {
            if !tensors.iter().any(|tensor| tensor.is(place) && tensor.pick(&rules.dtype).is_some())
            {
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

/// Cuts `buffer` at `pointers`, which are offsets, each with its argument.
fn tensors(buffer: &Buffer, global: Option<&str>, pointers: &[(i64, usize)]) -> Vec<Tensor> {
    let mut origins: BTreeSet<_> = pointers.iter().map(|&(offset, _)| offset).collect();
    if origins.first().is_none_or(|&first| first > 0) {
        origins.insert(0);
    }
    let within = |offset: i64| (offset.max(0) as u64).min(buffer.size.0);
    let ends = origins.iter().skip(1).map(|&next| within(next)).chain([buffer.size.0]);
    let tensor = |(&origin, end)| Tensor {
        bytes: within(origin)..end,
        origin,
        buffer: buffer.id,
        arguments: pointers.iter().filter(|one| one.0 == origin).map(|one| one.1).collect(),
        global_names: global.map_or(Vec::new(), |name| vec![name.into(), demangle(name).into()]),
    };
    origins.iter().zip(ends).map(tensor).filter(|tensor| !tensor.bytes.is_empty()).collect()
}

impl Tensor {
    fn is(&self, place: &Place) -> bool {
        match place {
            Place::Argument(index) => self.arguments.contains(index),
            Place::Buffer(id) => self.buffer == *id,
            Place::Global(name) => self.global_names.contains(name),
        }
    }

    /// The value of the narrowest rule that applies, and of the last among equals.
    fn pick<T: Copy>(&self, rules: &[Rule<T>]) -> Option<T> {
        let applying = rules.iter().filter(|rule| rule.place.as_ref().is_none_or(|p| self.is(p)));
        let narrowness = |rule: &&Rule<T>| match rule.place {
            None => 0,
            Some(Place::Buffer(_) | Place::Global(_)) => 1,
            Some(Place::Argument(_)) => 2,
        };
        applying.max_by_key(narrowness).map(|rule| rule.value)
    }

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
    fn spans(&self, rules: &Rules) -> Vec<Span> {
        let (origin, argument) = (self.origin, self.arguments.first().copied());
        let span = |bytes, method| Span { bytes, origin, argument, method };
        let std::ops::Range { start, end } = self.bytes;
        if rules.ignore.iter().any(|place| self.is(place)) {
            return vec![span(start..end, Method::Ignore)];
        }
        let Some(of) = self.pick(&rules.dtype) else {
            return vec![span(start..end, Method::Bytes)];
        };
        let size = of.size() as u64;
        let first = end.min(start + (origin - start as i64).rem_euclid(size as i64) as u64);
        let last = end - (end - first) % size;
        vec![
            span(start..first, Method::Bytes),
            span(first..last, Method::Elements(of, self.tolerance(rules))),
            span(last..end, Method::Bytes),
        ]
    }
}

fn why_absent(place: &Place, descriptor: &Descriptor) -> String {
    let list = |what: &str, mut names: Vec<String>| {
        const SHOWN: usize = 12;
        names.dedup();
        if names.len() > SHOWN {
            names.splice(SHOWN.., ["…".into()]);
        }
        format!("{what}: {}", if names.is_empty() { "none".into() } else { names.join(", ") })
    };
    match *place {
        Place::Argument(index) => {
            let pointers = Argument::pointers(&descriptor.arguments);
            let pointing = pointers.iter().filter_map(|p| Some((p.argument, p.target.captured()?)));
            let total = descriptor.arguments.len();
            match pointing.clone().find(|&(argument, _)| argument == index) {
                Some((_, (buffer, _))) => format!(
                    "no byte of buffer {buffer} lies between its pointer and the next; \
                     name buffer:{buffer}"
                ),
                None if index >= total => format!(
                    "the kernel has {}, counted from 0",
                    count(total as u64, "argument", "arguments")
                ),
                None => list(
                    "it points to no captured memory; the arguments that do",
                    pointing.map(|(argument, _)| argument.to_string()).collect(),
                ),
            }
        }
        Place::Buffer(_) => list(
            "the capture has no such buffer; it has",
            descriptor.memory().map(|buffer| buffer.id.to_string()).collect(),
        ),
        Place::Global(_) => list(
            "the capture has no such global; it has",
            descriptor.globals.iter().map(|one| printable(&demangle(&one.name), 60)).collect(),
        ),
    }
}

#[cfg(test)]
mod tests {
    use krec_capture::store::Hash;
    use krec_capture::{Address, BufferKind, Size};

    use super::*;

    /// The spans of a buffer of 100 bytes: where each starts, and its type or method.
    fn cut(pointers: &[(i64, usize)], dtype: &str) -> Vec<String> {
        let buffer = Buffer {
            id: BufferId(7),
            kind: BufferKind::Arena,
            address: Address(0x1000),
            size: Size(100),
            prologue: Hash::ZEROS,
            epilogue: None,
        };
        let dtype = dtype.split(' ').map(|rule| rule.parse().unwrap()).collect();
        let rules = Rules { dtype, ..Rules::default() };
        let spans = tensors(&buffer, None, pointers).into_iter().flat_map(|one| one.spans(&rules));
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
