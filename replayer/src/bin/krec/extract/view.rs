//! An array within a buffer, given by a start, a shape and strides, and read in C's order.

use std::cmp::Reverse;

use krec_capture::store::CHUNK_SIZE;
use krec_capture::{Size, count};
use krec_replay::inspect::{Dims, Source, windows};

use crate::exit::Failure;

/// How much of a strided array is put together in host memory at once.
const TILE: u64 = 64 << 20;

/// Some whole elements.
pub enum Part<'a> {
    Bytes(&'a [u8]),
    /// So many bytes of zeros, which were never read.
    Hole(usize),
}

/// Takes the next part, and says whether to go on.
pub type Sink<'a> = dyn FnMut(Part) -> Result<bool, Failure> + 'a;

/// An array that lies wholly within its source.
pub struct View {
    pub shape: Vec<u64>,
    /// Without a shape, the bytes at the end that make no whole element.
    pub left_over: u64,
    start: u64,
    element: u64,
    /// The outermost first.
    axes: Vec<Axis>,
    tile: u64,
}

#[derive(Clone, Copy)]
struct Axis {
    length: u64,
    /// In bytes.
    step: i64,
}

impl View {
    /// In a source of `size` bytes. Without a shape it runs from `start` to the end.
    pub fn new(
        size: u64,
        start: i128,
        element: usize,
        shape: Option<&Dims>,
        strides: &[i64],
    ) -> Result<Self, String> {
        let outside =
            |what: String| format!("{what}, and there are {}", count(size, "byte", "bytes"));
        let Some(start) = u64::try_from(start).ok().filter(|&start| start <= size) else {
            return Err(
                outside(format!("the first element would lie at byte {start}")) + "; see --offset"
            );
        };
        let (element, room) = (element as u64, size - start);
        let left_over = if shape.is_none() { room % element } else { 0 };
        let shape = match shape {
            None => vec![room / element],
            Some(dims) if strides.is_empty() => dims.within(room / element),
            Some(dims) => dims.given().ok_or("with --strides, no length of --shape may be -1")?,
        };
        if shape.contains(&0) && room > 0 {
            return Err(format!(
                "the {} from its start would not fill one element or row",
                count(room, "byte", "bytes")
            ));
        }
        if !strides.is_empty() && strides.len() != shape.len() {
            return Err(format!(
                "--shape has {} lengths, and --strides {}",
                shape.len(),
                strides.len()
            ));
        }
        // `Dims` keeps the product of the lengths below 2^60, so none of these sums overflows.
        let (mut axes, mut reach) = (Vec::new(), [i128::from(start), i128::from(start + element)]);
        for (index, &length) in shape.iter().enumerate().filter(|(_, length)| **length != 1) {
            let packed = shape[index + 1..].iter().product::<u64>() as i64;
            let step = i128::from(*strides.get(index).unwrap_or(&packed)) * i128::from(element);
            reach[usize::from(step > 0)] += step * i128::from(length.saturating_sub(1));
            axes.push(Axis { length, step: step as i64 });
        }
        let [from, to] = reach;
        if !shape.contains(&0) && (from < 0 || to > size.into()) {
            return Err(outside(format!("the array would span bytes {from} to {}", to - 1)));
        }
        Ok(Self { shape, left_over, start, element, axes, tile: TILE })
    }

    /// The size of its elements, laid end to end.
    pub fn bytes(&self) -> Size {
        Size(self.shape.iter().product::<u64>() * self.element)
    }

    /// Hands `sink` every element, in order, until it has had enough.
    pub fn read(&self, source: &mut Source, sink: &mut Sink) -> Result<(), Failure> {
        if self.bytes() > Size::ZERO {
            self.read_part(source, self.start, &self.axes, sink)?;
        }
        Ok(())
    }

    fn read_part(
        &self,
        source: &mut Source,
        start: u64,
        mut axes: &[Axis],
        sink: &mut Sink,
    ) -> Result<bool, Failure> {
        // Elements that lie end to end are read as one run.
        let mut run = self.element;
        while let Some((last, outer)) = axes.split_last().filter(|it| it.0.step == run as i64) {
            (run, axes) = (run * last.length, outer);
        }
        let Some((&Axis { length, step }, inner)) = axes.split_first() else {
            return self.stream(source, start, run, sink);
        };
        let slice = inner.iter().map(|axis| axis.length).product::<u64>() * run;
        let at_once = self.tile / slice;
        for first in (0..length).step_by(at_once.max(1) as usize) {
            let start = start.wrapping_add_signed(first as i64 * step);
            let go_on = if at_once == 0 {
                let run = Axis { length: run / self.element, step: self.element as i64 };
                self.read_part(source, start, &[inner, &[run]].concat(), sink)?
            } else {
                let outer = Axis { length: at_once.min(length - first), step };
                let tile = gather(source, start, &[&[outer], inner].concat(), run)?;
                tile.chunks(CHUNK_SIZE).try_fold(true, |go_on, part| {
                    Ok::<_, Failure>(go_on && sink(Part::Bytes(part))?)
                })?
            };
            if !go_on {
                return Ok(false);
            }
        }
        Ok(true)
    }

    fn stream(
        &self,
        source: &mut Source,
        start: u64,
        size: u64,
        sink: &mut Sink,
    ) -> Result<bool, Failure> {
        let mut bytes = Vec::new();
        for window in windows(start..start + size, self.element as usize) {
            bytes.resize((window.end - window.start) as usize, 0);
            let part = if source.is_hole(window.clone()) {
                Part::Hole(bytes.len())
            } else {
                source.read_at(window.start, &mut bytes)?;
                Part::Bytes(&bytes)
            };
            if !sink(part)? {
                return Ok(false);
            }
        }
        Ok(true)
    }
}

/// The runs that `axes` lead to, in C's order. They are read in the order of their addresses, as a
/// transposed matrix would otherwise cost a chunk for each element.
fn gather(source: &mut Source, start: u64, axes: &[Axis], run: u64) -> Result<Vec<u8>, Failure> {
    let (mut walk, mut size) = (Vec::new(), run as usize);
    for &axis in axes.iter().rev() {
        walk.push((axis, size));
        size *= axis.length as usize;
    }
    walk.sort_by_key(|(axis, _)| Reverse(axis.step.unsigned_abs()));
    let mut tile = vec![0; size];
    fill(source, start, &walk, &mut tile, run as usize)?;
    Ok(tile)
}

/// `walk` has each axis with its step in `tile`.
fn fill(
    source: &mut Source,
    start: u64,
    walk: &[(Axis, usize)],
    tile: &mut [u8],
    run: usize,
) -> Result<(), Failure> {
    let Some((&(Axis { length, step }, in_tile), inner)) = walk.split_first() else {
        return Ok(source.read_at(start, &mut tile[..run])?);
    };
    (0..length).try_for_each(|index| {
        let start = start.wrapping_add_signed(index as i64 * step);
        fill(source, start, inner, &mut tile[index as usize * in_tile..], run)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_size_of_a_tile_changes_nothing() {
        let bytes: Vec<u8> = (0..=255).collect();
        for strides in [[20, 5, 1], [1, 3, 12], [-30, 0, 1], [7, -1, 2], [0, 0, 0], [25, 6, 1]] {
            let at = |n: i64| {
                120 + 2 * (n / 20 * strides[0] + n / 5 % 4 * strides[1] + n % 5 * strides[2])
            };
            let expected: Vec<_> = (0..60).flat_map(|n| [at(n) as u8, at(n) as u8 + 1]).collect();
            for tile in [2, 6, 10, 30, 40, 90, TILE] {
                let view = View::new(300, 120, 2, Some(&"3,4,5".parse().unwrap()), &strides);
                let (view, mut read) = (View { tile, ..view.unwrap() }, Vec::<u8>::new());
                let sink = &mut |part: Part| {
                    let Part::Bytes(part) = part else { panic!("host memory has no hole") };
                    read.extend(part);
                    Ok(true)
                };
                let twice = [&bytes[..], &bytes].concat();
                assert!(view.read(&mut Source::bytes(&twice), sink).is_ok());
                assert_eq!(read, expected, "strides {strides:?}, tile {tile}");
            }
        }
    }
}
