//! Says how each byte of a buffer is compared, when right answers take the epilogue's place in parts.

use std::ops::Range;

use krec_capture::{BufferId, Descriptor, Expected, Status, Tolerance};

use crate::answers::Answer;
use crate::element::ElementType;
use crate::verify::plan::{Method, Plan};

/// A `Span` of `c/repro.h`.
pub struct Span {
    pub bytes: Range<u64>,
    pub dtype: Option<ElementType>,
    pub tolerance: Option<Tolerance>,
    pub expected: bool,
}

/// The spans of a buffer, in order. Bytes that nothing is compared with have none.
pub fn of(descriptor: &Descriptor, plan: &Plan, answers: &[Answer], id: BufferId) -> Vec<Span> {
    let mut answers: Vec<_> =
        answers.iter().map(|it| &it.expected).filter(|it| it.buffer == id).collect();
    answers.sort_by_key(|answer| answer.offset);
    let answered = |answer: &&Expected| Span {
        bytes: answer.bytes(),
        dtype: Some(answer.dtype),
        tolerance: Some(answer.tolerance),
        expected: true,
    };
    let mut spans: Vec<_> = answers.iter().map(answered).collect();
    for span in plan.spans(id).iter().filter(|_| descriptor.status == Status::Complete) {
        let (dtype, tolerance) = match span.method {
            Method::Ignore => continue,
            Method::Bytes => (None, None),
            Method::Elements(of, tolerance) => (Some(of), tolerance),
        };
        let starts = [0].into_iter().chain(answers.iter().map(|answer| answer.bytes().end));
        let ends = answers.iter().map(|answer| answer.offset.0).chain([u64::MAX]);
        let left = starts.zip(ends).map(|(a, b)| a.max(span.bytes.start)..b.min(span.bytes.end));
        for Range { start, end } in left.filter(|left| !left.is_empty()) {
            // What an answer leaves of an element is compared as bytes.
            let size = dtype.map_or(1, ElementType::size) as u64;
            let first =
                end.min(span.bytes.start + (start - span.bytes.start).next_multiple_of(size));
            let last = end - (end - first) % size;
            let plain = |bytes| Span { bytes, dtype: None, tolerance: None, expected: false };
            let whole = Span { dtype, tolerance, ..plain(first..last) };
            spans.extend([plain(start..first), whole, plain(last..end)]);
        }
    }
    spans.retain(|span| !span.bytes.is_empty());
    spans.sort_by_key(|span| span.bytes.start);
    spans
}
