//! Gathers what the page draws of each tensor: where it changed, and which values it holds.

use std::ops::Range;

use krec_capture::store::{BlobReader, CHUNK_SIZE, Hash, StoreReader};
use krec_capture::{Buffer, Descriptor, Result, Size};
use krec_replay::element::ElementType;
use krec_replay::inspect::{Density, Tensor};
use krec_replay::progress::Progress;

use super::arguments::Decoded;
use super::changes::{Change, Sides, differing, is_sampled, read};
use super::signature;
use super::values::{Values, guess};

const MOST_FIGURES: usize = 24;
const MOST_CELLS: u64 = 512;
const CHUNK: u64 = CHUNK_SIZE as u64;
/// How many chunks a histogram counts: 4 MiB.
const SAMPLE: usize = 64;

/// A tensor that may be drawn.
pub struct Subject<'a> {
    pub buffer: &'a Buffer,
    pub tensor: &'a Tensor,
    pub change: Change,
}

#[derive(Default)]
pub struct Figures {
    pub drawn: Vec<Figure>,
    /// How many tensors are not.
    pub left_out: usize,
}

pub struct Figure {
    pub tensor: Tensor,
    pub buffer_size: Size,
    pub dtype: ElementType,
    /// Where the type is from, in words.
    pub source: &'static str,
    /// The whole elements that are looked at. They include all that changed.
    pub window: Range<u64>,
    pub map: Option<Map>,
    /// Before the launch, and after it if the tensor changed.
    pub values: Vec<Values>,
}

/// The elements of a window, counted in cells.
pub struct Map {
    /// The bytes from the first changed element to the last.
    pub span: Range<u64>,
    pub changed: Density,
    /// Those that changed into NaN or an infinity.
    pub non_finite: Density,
    /// The offset of the element that the capture's symptom names, or else of the first of those.
    pub first_non_finite: Option<u64>,
    /// Whether some chunks were not read. All their elements count as changed.
    pub sampled: bool,
}

impl Figures {
    /// A map reads `most` chunks at most.
    pub fn gather(
        descriptor: &Descriptor,
        arguments: &[Decoded],
        store: &StoreReader,
        mut subjects: Vec<Subject>,
        most: usize,
    ) -> Result<Self> {
        // What lies before a pool's first pointer is not the kernel's business, unless it changed.
        subjects.retain(|Subject { buffer, tensor, change }| {
            change.bytes > 0 || !tensor.arguments.is_empty() || tensor.bytes == (0..buffer.size.0)
        });
        subjects.sort_by_key(|Subject { tensor, change, .. }| {
            let argument = tensor.arguments.first().map_or(usize::MAX, |&first| first);
            (symptom_in(descriptor, tensor).is_none(), change.bytes == 0, argument)
        });
        let left_out = subjects.len().saturating_sub(MOST_FIGURES);
        subjects.truncate(MOST_FIGURES);
        let (progress, mut drawn) = (Progress::steps("drawing", subjects.len() as u64), Vec::new());
        for Subject { buffer, tensor, change } in subjects {
            let mut sides = Sides::open(store, buffer)?;
            // Where an input ends is unknown: far from its pointer, a pool holds other tensors.
            let Range { start, end } = tensor.bytes;
            let first_part = start..end.min(start + SAMPLE as u64 * CHUNK);
            let hull = change.hull();
            let wanted = hull.clone().map_or(first_part, |hull| in_context(hull, tensor));
            let (dtype, source) = match known_type(descriptor, arguments, tensor) {
                Some(known) => known,
                None => guessed_type(&mut sides, tensor, &wanted)?,
            };
            let window = widen(&wanted, &tensor.elements(dtype), dtype);
            let (mut samples, mut map) = (vec![sample(&mut sides.before, &window)?], None);
            if let Some(hull) = hull {
                samples.push(sample(&mut sides.after, &window)?);
                let named = symptom_in(descriptor, tensor).filter(|at| window.contains(at));
                map = Some(Map::of(&mut sides, &window, &hull, dtype, named, most)?);
            }
            let (tensor, values) = (tensor.clone(), Values::of(&samples, dtype));
            drawn.push(Figure {
                tensor,
                buffer_size: buffer.size,
                dtype,
                source,
                window,
                map,
                values,
            });
            progress.advance(1);
        }
        Ok(Self { drawn, left_out })
    }
}

/// The index of the element at `offset`, from the tensor's pointer.
pub fn element_index(tensor: &Tensor, of: ElementType, offset: u64) -> i128 {
    (i128::from(offset) - i128::from(tensor.origin)) / of.size() as i128
}

/// The offset of the first element that the symptom names, if it lies in `tensor`.
fn symptom_in(descriptor: &Descriptor, tensor: &Tensor) -> Option<u64> {
    let found = descriptor.non_finite.filter(|found| found.buffer == tensor.buffer)?;
    Some(found.offset.0).filter(|offset| tensor.bytes.contains(offset))
}

fn known_type(
    descriptor: &Descriptor,
    arguments: &[Decoded],
    tensor: &Tensor,
) -> Option<(ElementType, &'static str)> {
    let watched = symptom_in(descriptor, tensor).and(descriptor.non_finite).map(|it| it.dtype);
    let mut declared = tensor.arguments.iter().filter_map(|&it| arguments[it].declared.as_deref());
    // A kernel may take its floats as integers.
    let declared = declared.find_map(signature::pointee);
    let declared = declared.filter(|of| watched.is_none() || !of.is_integer());
    let mut answers = descriptor.expected.iter().filter(|answer| answer.buffer == tensor.buffer);
    let answer = answers.find(|answer| tensor.bytes.contains(&answer.offset.0));
    let sources = [
        (tensor.dtype, "from --dtype"),
        (answer.map(|answer| answer.dtype), "from the sender's answer"),
        (declared, "from the signature"),
        (watched, "as watched"),
    ];
    sources.into_iter().find_map(|(dtype, source)| Some((dtype?, source)))
}

fn guessed_type(
    sides: &mut Sides,
    tensor: &Tensor,
    wanted: &Range<u64>,
) -> Result<(ElementType, &'static str)> {
    let window = widen(wanted, &tensor.elements(ElementType::U64), ElementType::U64);
    let hashes = sides.after.hashes();
    let has_data = |part: &Range<u64>| hashes[(part.start / CHUNK) as usize] != Hash::ZEROS;
    let Range { start, end } = tensor.bytes;
    let part = parts(&window).find(has_data).or(parts(&window).next());
    let [before, after] = sides.read(&part.unwrap_or(start..end.min(start + 8)))?;
    Ok(match guess(&after).or_else(|| guess(&before)) {
        Some(dtype) => (dtype, "a guess"),
        None => (ElementType::U8, "type unknown"),
    })
}

/// A few changed elements say little without their neighbours.
fn in_context(hull: Range<u64>, tensor: &Tensor) -> Range<u64> {
    const CONTEXT: u64 = 4096;
    let Range { start, end } = tensor.bytes;
    if hull.end - hull.start >= CONTEXT {
        return hull;
    }
    let from = hull.start - (hull.start - start) % CONTEXT;
    from..end.min(from + (hull.end - from).next_multiple_of(CONTEXT))
}

/// The whole ones among `elements` that `bytes` touch.
fn widen(bytes: &Range<u64>, elements: &Range<u64>, of: ElementType) -> Range<u64> {
    let (size, first) = (of.size() as u64, elements.start);
    let [start, end] = [bytes.start, bytes.end].map(|at| at.clamp(first, elements.end) - first);
    first + start / size * size..first + end.next_multiple_of(size)
}

fn parts(window: &Range<u64>) -> impl Iterator<Item = Range<u64>> {
    window.clone().step_by(CHUNK_SIZE).map(|start| start..window.end.min(start + CHUNK))
}

fn sample(blob: &mut BlobReader, window: &Range<u64>) -> Result<Vec<u8>> {
    let (total, mut bytes) = ((window.end - window.start).div_ceil(CHUNK) as usize, Vec::new());
    for (_, part) in parts(window).enumerate().filter(|(at, _)| is_sampled(*at, total, SAMPLE)) {
        bytes.extend(read(blob, &part)?);
    }
    Ok(bytes)
}

impl Map {
    fn of(
        sides: &mut Sides,
        window: &Range<u64>,
        hull: &Range<u64>,
        of: ElementType,
        first_non_finite: Option<u64>,
        most: usize,
    ) -> Result<Self> {
        let index = |offset: u64| (offset - window.start) / of.size() as u64;
        // With a power of two in each cell, the rows of a matrix line up.
        let cell = index(window.end).div_ceil(MOST_CELLS).next_power_of_two();
        let cells = index(window.end).div_ceil(cell);
        let blank = Density::new(cells * cell, cells as usize);
        let mut map = Self {
            span: widen(hull, window, of),
            changed: blank.clone(),
            non_finite: blank,
            first_non_finite,
            sampled: false,
        };
        let (chunks, mut done) = (sides.changed_chunks(window), window.start);
        for (number, chunk) in chunks.iter().enumerate() {
            // An element may lie in two chunks.
            let part = widen(&(done.max(chunk.start)..chunk.end), window, of);
            done = part.end;
            if !is_sampled(number, chunks.len(), most) {
                map.changed.mark(index(part.start)..index(part.end));
                map.sampled = true;
                continue;
            }
            let data = sides.read(&part)?;
            for at in differing(&data, of.size()) {
                let offset = part.start + at as u64;
                let element = index(offset)..index(offset) + 1;
                if !of.is_integer() && !of.read(&data[1][at..]).value.is_finite() {
                    map.non_finite.mark(element.clone());
                    map.first_non_finite.get_or_insert(offset);
                }
                map.changed.mark(element);
            }
        }
        Ok(map)
    }
}
