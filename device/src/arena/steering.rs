//! Fixed addresses for the reservations that an application makes itself.

use krec_capture::{Address, Size};

use super::{FIRST_PLAN, GAP, LEAD_IN};

/// Reservations belong to no device, so they have one stretch of their own, just below the plans.
const START: Address = Address(0x2b00_0000_0000 + LEAD_IN.0);
/// No driver has a larger granule.
const LEAST_ALIGNMENT: Size = Size::mib(2);

/// Chooses the hints. It goes round its addresses, so that freed ones rest for as long as they can.
/// One that is still taken when its turn comes again does no harm: the driver then chooses.
pub struct Steering {
    next: Address,
}

impl Default for Steering {
    fn default() -> Self {
        Self { next: START }
    }
}

impl Steering {
    /// Where to ask for `size` bytes. `None` if they would not fit, or `alignment` is not valid.
    pub fn hint(&mut self, size: Size, alignment: Size) -> Option<Address> {
        if alignment != Size::ZERO && !alignment.0.is_power_of_two() {
            return None;
        }
        let starts = [self.next, START].map(|at| at.align_up(alignment.max(LEAST_ALIGNMENT)));
        let fits = |start: &Address| *start < FIRST_PLAN && size <= FIRST_PLAN - *start;
        let start = starts.into_iter().find(fits)?;
        self.next = start + size + GAP;
        Some(start)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn hints_are_aligned_lie_apart_and_go_round() {
        let mut steering = Steering::default();
        assert_eq!(steering.hint(Size(4096), Size::ZERO), Some(START));
        assert_eq!(steering.hint(Size::mib(2), Size(4096)), Some(START + Size::mib(66)));
        let large = Size::gib(9 * 1024);
        assert_eq!(steering.hint(large, Size::gib(1)), Some(START + Size::mib(512)));
        assert_eq!(steering.hint(large, Size::ZERO), Some(START));
        assert_eq!(steering.hint(Size(u64::MAX), Size::ZERO), None);
        assert_eq!(steering.hint(Size(4096), Size(3)), None);
    }
}
