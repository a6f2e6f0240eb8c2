//! A first-fit allocator of addresses.

use std::collections::BTreeMap;
use std::ops::Range;

/// The free parts of a range, as a map from start to end.
pub struct Ranges(BTreeMap<u64, u64>);

impl Ranges {
    pub fn new(range: Range<u64>) -> Self {
        Self([(range.start, range.end)].into())
    }

    /// Takes the lowest range that fits, so a freed address is soon handed out again.
    pub fn take(&mut self, size: u64, align: u64) -> Option<u64> {
        let (start, address, end) = self.0.iter().find_map(|(&start, &end)| {
            let address = start.next_multiple_of(align);
            (end.checked_sub(address)? >= size).then_some((start, address, end))
        })?;
        self.0.remove(&start);
        let rest = [(start, address), (address + size, end)];
        self.0.extend(rest.into_iter().filter(|(start, end)| start < end));
        Some(address)
    }

    /// Returns a range, and tells the size of the free range that it is now part of.
    pub fn give(&mut self, address: u64, size: u64) -> u64 {
        let end = self.0.remove(&(address + size)).unwrap_or(address + size);
        let before = self.0.range(..address).next_back().filter(|&(_, &end)| end == address);
        let start = before.map_or(address, |(&start, _)| start);
        self.0.insert(start, end);
        end - start
    }
}
