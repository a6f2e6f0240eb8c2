//! What timings say, as pure functions of nanoseconds.
//!
//! Timings have a long tail of disturbed launches, so these use ranks and never a mean.

/// A gain below this fraction is a tie however steady it is: another day moves times as much.
const LEAST_GAIN: f64 = 0.02;
/// A candidate whose best launch takes this many times the leader's median cannot catch up.
const HOPELESS: f64 = 1.5;

/// The middle half of some timings.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Quartiles {
    /// A quarter of the launches were faster.
    pub lower: f64,
    /// Half were.
    pub median: f64,
    /// Three quarters were.
    pub upper: f64,
}

impl Quartiles {
    /// Interpolated between neighbours, as NumPy's are. `None` if there are no times.
    pub fn of(times: &[u64]) -> Option<Self> {
        let mut sorted = times.to_vec();
        sorted.sort_unstable();
        let last = sorted.len().checked_sub(1)? as f64;
        let at = |fraction: f64| {
            let rank = last * fraction;
            let [below, above] = [rank.floor(), rank.ceil()].map(|it| sorted[it as usize] as f64);
            below + (above - below) * rank.fract()
        };
        Some(Self { lower: at(0.25), median: at(0.5), upper: at(0.75) })
    }

    /// The interquartile range.
    pub fn spread(self) -> f64 {
        self.upper - self.lower
    }
}

/// Whether `times` are faster than `baseline` by more than noise: the middle halves of the two do
/// not meet, and the medians are at least 2% apart.
///
/// With 21 launches a side, equal kernels pass in under one comparison of 200.
pub fn beats(times: &[u64], baseline: &[u64]) -> bool {
    Quartiles::of(times).zip(Quartiles::of(baseline)).is_some_and(|(new, old)| {
        new.upper < old.lower && new.median <= old.median * (1.0 - LEAST_GAIN)
    })
}

/// Whether more launches of a candidate would be wasted, when the fastest median is `leader`.
pub fn is_hopeless(times: &[u64], leader: f64) -> bool {
    times.iter().min().is_some_and(|&least| least as f64 > leader * HOPELESS)
}

/// The median of `times` over that of `baseline`, if both have one and the latter is not zero.
pub fn ratio(times: &[u64], baseline: &[u64]) -> Option<f64> {
    Some(Quartiles::of(times)?.median / Quartiles::of(baseline)?.median).filter(|it| it.is_finite())
}

#[cfg(test)]
mod tests {
    use super::super::bench::scramble;
    use super::*;

    #[test]
    fn quartiles_have_known_values_and_ignore_an_outlier() {
        let of = |times: &[u64]| Quartiles::of(times).map(|it| [it.lower, it.median, it.upper]);
        assert_eq!(of(&[]), None);
        assert_eq!(of(&[7]), Some([7.0; 3]));
        assert_eq!(of(&[40, 10, 30, 20]), Some([17.5, 25.0, 32.5]));
        assert_eq!(of(&[3, 1_000_000, 1, 4, 2]), Some([2.0, 3.0, 4.0]));
        assert_eq!(Quartiles::of(&[40, 10, 30, 20]).unwrap().spread(), 15.0);
        assert_eq!(ratio(&[1, 2, 3], &[8]), Some(0.25));
        assert_eq!(ratio(&[1], &[0]), None);
    }

    #[test]
    fn a_win_is_beyond_the_noise_and_not_tiny() {
        assert!(beats(&[89, 90, 90, 91, 5000], &[99, 100, 100, 101, 102]));
        assert!(!beats(&[70, 80, 90, 100, 110], &[80, 90, 100, 110, 120]));
        assert!(beats(&[980; 5], &[1000; 5]));
        assert!(!beats(&[990; 5], &[1000; 5]));
        assert!(!beats(&[0; 5], &[0; 5]) && !beats(&[], &[1]) && !beats(&[2], &[1]));
    }

    #[test]
    fn equal_kernels_seldom_beat_each_other_and_a_faster_one_does() {
        let noisy = |seed: u64, least: u64| -> Vec<_> {
            (0..21).map(|launch| least + scramble((seed, launch)) % 400).collect()
        };
        let wins = |least| {
            (0..4000).filter(|it| beats(&noisy(2 * it, least), &noisy(2 * it + 1, 1000))).count()
        };
        assert!(wins(1000) < 20, "{}", wins(1000));
        assert!(wins(650) > 3900, "{}", wins(650));
    }

    #[test]
    fn one_good_launch_keeps_a_candidate_in() {
        assert!(is_hopeless(&[151, 160, 170], 100.0));
        assert!(!is_hopeless(&[900, 150, 900], 100.0) && !is_hopeless(&[], 100.0));
    }
}
