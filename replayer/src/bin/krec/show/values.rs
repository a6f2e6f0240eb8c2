//! What a run of elements holds: its extremes, a histogram, and a guess at its type.

use krec_capture::Address;
use krec_replay::element::Element;
use krec_replay::element::ElementType::{self, *};

const BINS: usize = 48;

#[derive(Default)]
pub struct Values {
    pub count: u64,
    pub zeros: u64,
    pub nans: u64,
    pub infinities: u64,
    /// The least and the greatest of the finite ones.
    pub extremes: Option<[Element; 2]>,
    /// The ends of the histogram's axis.
    pub axis: Option<[Element; 2]>,
    pub bins: Vec<u64>,
    /// Whether the bins leave out the zeros, which are so many that they would dwarf the rest.
    pub without_zeros: bool,
}

impl Values {
    /// Each of `sides` summed up. They share an axis, unless that would crush one of them.
    pub fn of(sides: &[Vec<u8>], of: ElementType) -> Vec<Self> {
        let mut all: Vec<_> = sides.iter().map(|bytes| Self::counted(bytes, of)).collect();
        let shared = all.iter().filter_map(|one| one.extremes).reduce(widest);
        let fits =
            |own| width(own) == 0.0 || shared.is_some_and(|it| width(it) / 8.0 <= width(own));
        let share = all.iter().filter_map(|one| one.extremes).all(fits);
        for (values, bytes) in all.iter_mut().zip(sides) {
            values.axis = values.extremes.and(if share { shared } else { values.extremes });
            values.fill_bins(bytes, of);
        }
        all
    }

    fn counted(bytes: &[u8], of: ElementType) -> Self {
        let mut values = Self::default();
        for element in bytes.chunks_exact(of.size()).map(|bytes| of.read(bytes)) {
            values.count += 1;
            values.zeros += u64::from(element.value == 0.0);
            values.nans += u64::from(element.value.is_nan());
            values.infinities += u64::from(element.value.is_infinite());
            if element.value.is_finite() {
                let own = [element; 2];
                values.extremes = Some(values.extremes.map_or(own, |so_far| widest(so_far, own)));
            }
        }
        values
    }

    fn fill_bins(&mut self, bytes: &[u8], of: ElementType) {
        let Some(axis @ [low, _]) = self.axis else { return };
        // A few integers get a bin each, so that no bin is empty for want of an integer in it.
        let integers = 2.0 * width(axis) + 1.0;
        let bins =
            if of.is_integer() && integers > 1.0 { BINS.min(integers as usize) } else { BINS };
        self.bins = vec![0; bins];
        let finite = self.count - self.nans - self.infinities;
        let without_zeros = self.zeros < finite && 3 * self.zeros > finite && bins > 2;
        self.without_zeros = without_zeros;
        let values = bytes.chunks_exact(of.size()).map(|bytes| of.read(bytes).value);
        for value in values.filter(|&value| value.is_finite() && !(without_zeros && value == 0.0)) {
            let place = match width(axis) {
                0.0 => 0.5,
                width => (value / 2.0 - low.value / 2.0) / width,
            };
            self.bins[((place * bins as f64) as usize).min(bins - 1)] += 1;
        }
    }
}

/// Half of it, as the whole may be too large for a float.
fn width([low, high]: [Element; 2]) -> f64 {
    high.value / 2.0 - low.value / 2.0
}

fn widest([low, high]: [Element; 2], [other_low, other_high]: [Element; 2]) -> [Element; 2] {
    [
        if other_low.value < low.value { other_low } else { low },
        if other_high.value > high.value { other_high } else { high },
    ]
}

/// The first type as which nearly all of `bytes` are everyday numbers.
pub fn guess(bytes: &[u8]) -> Option<ElementType> {
    let fits = |&of: &ElementType| {
        let is_everyday = |value: f64| match of {
            I64 => value.abs() < 2e9,
            U64 => Address(value as u64).is_plausible(),
            I32 => value.abs() < 1e8,
            Bf16 => (1e-7..1e6).contains(&value.abs()),
            F16 => (1e-3..256.0).contains(&value.abs()),
            _ => (1e-12..1e12).contains(&value.abs()),
        };
        let (mut telling, mut everyday) = ([0, 0], 0);
        for (index, value) in bytes.chunks_exact(of.size()).map(|it| of.read(it).value).enumerate()
        {
            if value != 0.0 && value.is_finite() {
                telling[index % 2] += 1;
                everyday += u32::from(is_everyday(value));
            }
        }
        // A round number of a wider float has zeros in its lower half.
        let is_halves = matches!(of, Bf16 | F16 | F32) && 4 * telling[0] < telling[1];
        everyday > 0 && 10 * everyday >= 9 * (telling[0] + telling[1]) && !is_halves
    };
    [I64, I32, Bf16, F16, F32, F64, U64].into_iter().find(fits)
}

#[cfg(test)]
mod tests {
    use half::{bf16, f16};

    use super::*;

    fn bytes<const N: usize>(each: impl Fn(f64) -> [u8; N]) -> Vec<u8> {
        (0..1000).flat_map(|index| each(f64::from(index))).collect()
    }

    #[test]
    fn everyday_data_is_recognised() {
        let wave = |index: f64| 3.0 * index.sin();
        for (data, of) in [
            (bytes(|i| (i as i64 - 5).to_le_bytes()), I64),
            (bytes(|i| (i as i32 - 5).to_le_bytes()), I32),
            (bytes(|i| (0x7f00_1234_0000 + 256 * i as u64).to_le_bytes()), U64),
            (bytes(|i| bf16::from_f64(wave(i)).to_le_bytes()), Bf16),
            (bytes(|i| f16::from_f64(wave(i) / 3.0).to_le_bytes()), F16),
            (bytes(|i| (wave(i) as f32).to_le_bytes()), F32),
            (bytes(|_| 1_f32.to_le_bytes()), F32),
            (bytes(|i| wave(i).to_le_bytes()), F64),
            (bytes(|i| i.to_le_bytes()), F64),
        ] {
            assert_eq!(guess(&data), Some(of));
        }
        assert_eq!(guess(&[0; 64]), None);
    }

    #[test]
    fn the_widest_axis_overflows_nothing() {
        let data = [f64::MIN, 0.0, f64::MAX, f64::NAN, f64::INFINITY].map(f64::to_le_bytes);
        let values = &Values::of(&[data.concat()], F64)[0];
        assert_eq!((values.count, values.zeros, values.nans, values.infinities), (5, 1, 1, 1));
        assert_eq!([0, BINS / 2, BINS - 1].map(|bin| values.bins[bin]), [1; 3]);
    }
}
