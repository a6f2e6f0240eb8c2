//! Where some bytes of a buffer lie, counted in equal cells so that they can be drawn.

use std::ops::Range;

/// How many bytes are marked in each cell of a buffer.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Density {
    size: u64,
    cell_size: u64,
    marked: Vec<u64>,
    /// How often each byte can be marked.
    layers: u64,
}

impl Density {
    /// No mark in `size` bytes, which are cut into at most `cells`.
    pub fn new(size: u64, cells: usize) -> Self {
        Self::layered(size, cells, 1)
    }

    /// For rows of `size` that are drawn as one line, so that each place takes a mark from each.
    pub(crate) fn layered(size: u64, cells: usize, layers: u64) -> Self {
        let cell_size = size.div_ceil(cells.max(1) as u64).max(1);
        Self { size, cell_size, marked: vec![0; size.div_ceil(cell_size) as usize], layers }
    }

    /// The bytes in every cell but the last.
    pub fn cell_size(&self) -> u64 {
        self.cell_size
    }

    /// Marks `bytes`, which have no mark yet.
    pub fn mark(&mut self, bytes: Range<u64>) {
        let (mut from, end) = (bytes.start, bytes.end.min(self.size));
        while from < end {
            let cell = from / self.cell_size;
            let to = end.min((cell + 1) * self.cell_size);
            self.marked[cell as usize] += to - from;
            from = to;
        }
    }

    /// Each cell's bytes, and how many of them are marked.
    pub fn cells(&self) -> impl Iterator<Item = (Range<u64>, u64)> {
        let starts = (0..).step_by(self.cell_size as usize);
        let cell = |(start, &marked)| (start..self.size.min(start + self.cell_size), marked);
        starts.zip(&self.marked).map(cell)
    }

    /// A character for each cell: `.` with no mark, `#` with all, and `:` or `+` with up to half
    /// or more.
    pub fn strip(&self) -> String {
        let shade =
            |(bytes, marked): (Range<u64>, u64)| match (bytes.end - bytes.start) * self.layers {
                _ if marked == 0 => '.',
                size if marked == size => '#',
                size if 2 * marked <= size => ':',
                _ => '+',
            };
        self.cells().map(shade).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_run_is_shared_among_its_cells_and_one_byte_shows() {
        let mut density = Density::new(47, 5);
        density.mark(3..4);
        density.mark(24..99);
        assert_eq!(density.strip(), ":.+##");
        assert_eq!(density.cells().last(), Some((40..47, 7)));
    }
}
