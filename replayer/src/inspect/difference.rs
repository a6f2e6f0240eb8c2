//! Describes how one span differs between two sides: counts, errors, examples and pictures.

use std::ops::Range;

use krec_capture::{BufferId, Size};
use serde::Serialize;

use super::pairing::{Pair, PairedBy};
use super::picture::{Canvas, Picture};
use crate::Deviation;
use crate::element::{Element, ElementType};
use crate::verify::plan::{Method, Span};

/// The most bytes that a sample without a type shows.
const SAMPLE_BYTES: usize = 8;

/// The differences in one tensor. Without a type, its elements are bytes.
#[derive(Clone, Debug, Serialize)]
pub struct Difference {
    /// The buffer that holds it on the first side.
    pub buffer: BufferId,
    /// Its name, if it is a global.
    pub global: Option<String>,
    /// The arguments that point to it.
    pub arguments: Vec<usize>,
    /// Where it starts in that buffer.
    pub offset: Size,
    /// The buffer that holds it on the second side.
    pub other_buffer: BufferId,
    /// Where it starts in that one.
    pub other_offset: Size,
    /// Why the two were compared.
    pub paired_by: PairedBy,
    /// The type of the elements.
    pub dtype: Option<ElementType>,
    /// The shape in which they are placed and drawn.
    pub shape: Option<Vec<u64>>,
    /// How many were compared.
    pub elements: u64,
    /// How many differ and fail. Samples and pictures are of these.
    pub beyond_tolerance: u64,
    /// How many differ and pass.
    pub within_tolerance: u64,
    /// How many of those that fail lie past the end of the shape.
    pub outside_shape: u64,
    /// From the first that fails to the last.
    pub indices: Option<Range<u64>>,
    /// Over the differing elements that are finite on both sides.
    pub largest: Errors,
    /// How many of the differing elements are NaN.
    pub nan: NotFinite,
    /// How many of them are infinite.
    pub infinite: NotFinite,
    /// The first that fail.
    pub first: Vec<Sample>,
    /// The whole tensor, and then a closer look if they lie in a small part of it.
    pub pictures: Vec<Picture>,
}

/// The largest error by each measure, where it is above 0.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Errors {
    /// The size of the difference.
    pub absolute: Option<Largest<f64>>,
    /// That, as a fraction of the first side's value where it is not zero.
    pub relative: Option<Largest<f64>>,
    /// In steps of the type.
    pub ulp: Option<Largest<u64>>,
}

/// An error, and the first element that has it.
#[derive(Clone, Debug, Serialize)]
pub struct Largest<T> {
    /// The error.
    pub error: T,
    /// The element.
    #[serde(flatten)]
    pub at: Sample,
}

/// A count for each side.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct NotFinite {
    /// On the first.
    pub a: u64,
    /// On the second.
    pub b: u64,
}

/// An element, or a run of bytes, as each side has it. JSON has no NaN, so the values are text.
#[derive(Clone, Debug, Serialize)]
pub struct Sample {
    /// Its place, counted from the argument's pointer or else from the start of the buffer.
    pub index: u64,
    /// Its place in the shape, if it lies in one.
    pub position: Option<Vec<u64>>,
    /// Its value on the first side; bytes are in hexadecimal.
    pub a: String,
    /// Its value on the second.
    pub b: String,
}

/// Makes a [`Difference`] from the windows in which the two sides differ.
pub(super) struct Survey<'a> {
    span: &'a Span,
    samples: usize,
    deviation: Option<Deviation>,
    /// How many elements the shape has.
    volume: u64,
    canvas: Canvas,
    pub found: Difference,
}

impl<'a> Survey<'a> {
    /// `shape` has elements.
    pub fn new(pair: &Pair, span: &'a Span, shape: Option<Vec<u64>>, samples: usize) -> Self {
        let (tensor, all) = (&pair.tensor, indices(span, span.bytes.clone()));
        let dtype = match span.method {
            Method::Elements(of, _) => Some(of),
            Method::Bytes | Method::Ignore => None,
        };
        let volume = shape.as_ref().map_or(all.end, |shape| shape.iter().product());
        let canvas = match shape.as_deref() {
            Some(&[.., width]) => Canvas::new(width, [0..volume / width, 0..width]),
            _ => Canvas::new(all.end, [0..1, all.clone()]),
        };
        let found = Difference {
            buffer: tensor.buffer,
            global: tensor.global.clone(),
            arguments: tensor.arguments.clone(),
            offset: Size(span.bytes.start),
            other_buffer: pair.pieces[1].buffer,
            other_offset: Size(span.bytes.start.wrapping_add_signed(pair.shift)),
            paired_by: pair.by,
            dtype,
            shape,
            elements: all.end - all.start,
            beyond_tolerance: 0,
            within_tolerance: 0,
            outside_shape: 0,
            indices: None,
            largest: Errors::default(),
            nan: NotFinite::default(),
            infinite: NotFinite::default(),
            first: Vec::new(),
            pictures: Vec::new(),
        };
        let deviation = dtype.map(|of| Deviation::new(tensor.buffer, None, span, of));
        Self { span, samples, deviation, volume, canvas, found }
    }

    /// Takes the whole elements at `offset`, as each side has them.
    pub fn add(&mut self, offset: u64, [a, b]: &[Vec<u8>; 2]) {
        let (method, mut at) = (self.span.method, 0);
        while let Some(bytes) = method.next_difference(a, b, at) {
            at = bytes.end;
            let indices = indices(self.span, offset + bytes.start as u64..offset + at as u64);
            let sides = [a, b].map(|side| &side[bytes.clone()]);
            if self.passes(indices.start, sides) {
                self.found.within_tolerance += 1;
                continue;
            }
            let found = &mut self.found;
            found.beyond_tolerance += indices.end - indices.start;
            found.outside_shape += u64::from(indices.start >= self.volume);
            found.indices.get_or_insert(indices.clone()).end = indices.end;
            if found.first.len() < self.samples {
                let values = sides.map(|bytes| match found.dtype {
                    Some(of) => of.read(bytes).to_string(),
                    None => hex::encode(&bytes[..bytes.len().min(SAMPLE_BYTES)]),
                });
                found.first.push(sample(indices.start, found.shape.as_deref(), values));
            }
            self.canvas.mark(indices);
        }
    }

    /// Judges an element whose bits differ, as verification does, and keeps its errors.
    fn passes(&mut self, index: u64, sides: [&[u8]; 2]) -> bool {
        let (Method::Elements(of, tolerance), Some(so_far)) =
            (self.span.method, &mut self.deviation)
        else {
            return false;
        };
        let [a, b] = sides.map(|bytes| of.read(bytes));
        let passes = so_far.add(a, b, tolerance);
        let Difference { largest, nan, infinite, shape, .. } = &mut self.found;
        let here = || sample(index, shape.as_deref(), [a, b].map(|one| one.to_string()));
        raise(&mut largest.absolute, so_far.max_absolute_error, here);
        raise(&mut largest.relative, so_far.max_relative_error, here);
        raise(&mut largest.ulp, so_far.max_ulp, here);
        nan.count([a, b], f64::is_nan);
        infinite.count([a, b], f64::is_infinite);
        passes
    }

    /// Keeps the picture. If a closer one is worth drawing, returns a survey to draw it.
    pub fn finish(self) -> (Difference, Option<Self>) {
        let closer = self.canvas.closer().map(|canvas| Self {
            canvas,
            deviation: self.deviation,
            found: self.found.clone(),
            ..self
        });
        (Difference { pictures: self.canvas.finish().into_iter().collect(), ..self.found }, closer)
    }
}

impl NotFinite {
    fn count(&mut self, [a, b]: [Element; 2], is: fn(f64) -> bool) {
        self.a += u64::from(is(a.value));
        self.b += u64::from(is(b.value));
    }
}

/// The indices of the elements that `bytes` of a span hold.
pub(super) fn indices(span: &Span, bytes: Range<u64>) -> Range<u64> {
    let index = |offset: u64| offset.wrapping_sub(span.origin as u64) / span.method.size() as u64;
    index(bytes.start)..index(bytes.end)
}

fn raise<T: PartialOrd + Default + Copy>(
    largest: &mut Option<Largest<T>>,
    error: T,
    at: impl Fn() -> Sample,
) {
    if error > largest.as_ref().map_or(T::default(), |largest| largest.error) {
        *largest = Some(Largest { error, at: at() });
    }
}

fn sample(index: u64, shape: Option<&[u64]>, [a, b]: [String; 2]) -> Sample {
    let position = shape.and_then(|shape| {
        let (mut position, mut rest) = (shape.to_vec(), index);
        for place in position.iter_mut().rev() {
            (*place, rest) = (rest % *place, rest / *place);
        }
        (rest == 0).then_some(position)
    });
    Sample { index, position, a, b }
}
