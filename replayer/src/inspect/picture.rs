//! Draws where marked elements lie in a row or a matrix, as lines of text.

use std::ops::Range;

use serde::Serialize;

use super::Density;

const COLUMNS: usize = 64;
const LINES: u64 = 32;
/// Marks that span no more than one part in this many get a closer look.
const ZOOM: u64 = 4;

/// A part of a matrix, or of a single row, in the characters of [`Density::strip`].
#[derive(Clone, Debug, Serialize)]
pub struct Picture {
    /// The rows that it shows.
    pub rows: Range<u64>,
    /// The columns that it shows. Without a shape, these are the indices.
    pub columns: Range<u64>,
    /// How many rows make a line.
    pub rows_per_line: u64,
    /// How many columns make a character.
    pub columns_per_character: u64,
    /// From the first row to the last.
    pub lines: Vec<String>,
}

/// A picture in the making.
pub(super) struct Canvas {
    /// The elements in a row of the whole matrix.
    width: u64,
    rows: Range<u64>,
    columns: Range<u64>,
    rows_per_line: u64,
    lines: Vec<Density>,
    /// The rows and columns that enclose all marks.
    marked: Option<[Range<u64>; 2]>,
}

fn length(range: &Range<u64>) -> u64 {
    range.end - range.start
}

impl Canvas {
    /// For these rows and columns, of which there are some, of a matrix whose rows have `width`.
    pub fn new(width: u64, [rows, columns]: [Range<u64>; 2]) -> Self {
        let rows_per_line = length(&rows).div_ceil(LINES);
        let line = |first: u64| {
            Density::layered(length(&columns), COLUMNS, rows_per_line.min(rows.end - first))
        };
        let lines = rows.clone().step_by(rows_per_line as usize).map(line).collect();
        Self { width, rows, columns, rows_per_line, lines, marked: None }
    }

    /// Marks the elements with these indices, as far as it shows them.
    pub fn mark(&mut self, indices: Range<u64>) {
        let first = self.rows.start.max(indices.start / self.width);
        for row in first..self.rows.end.min(indices.end.div_ceil(self.width)) {
            let from = indices.start.saturating_sub(row * self.width).max(self.columns.start);
            let to = (indices.end - row * self.width).min(self.columns.end);
            if from < to {
                let line = &mut self.lines[((row - self.rows.start) / self.rows_per_line) as usize];
                line.mark(from - self.columns.start..to - self.columns.start);
                let [rows, columns] = self.marked.get_or_insert([row..row + 1, from..to]);
                *rows = rows.start.min(row)..rows.end.max(row + 1);
                *columns = columns.start.min(from)..columns.end.max(to);
            }
        }
    }

    /// An empty canvas for just the marked part, if that would show much more.
    pub fn closer(&self) -> Option<Self> {
        let [rows, columns] = self.marked.clone()?;
        let gains =
            |part, whole, cells| length(whole) > cells && length(part) <= length(whole) / ZOOM;
        (gains(&rows, &self.rows, LINES) || gains(&columns, &self.columns, COLUMNS as u64))
            .then(|| Self::new(self.width, [rows, columns]))
    }

    /// `None` if nothing is marked.
    pub fn finish(self) -> Option<Picture> {
        self.marked.map(|_| Picture {
            rows: self.rows,
            columns: self.columns,
            rows_per_line: self.rows_per_line,
            columns_per_character: self.lines[0].cell_size(),
            lines: self.lines.iter().map(Density::strip).collect(),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_run_wraps_round_the_rows_and_ends_with_the_matrix() {
        let mut canvas = Canvas::new(4, [0..3, 0..4]);
        canvas.mark(3..6);
        canvas.mark(11..99);
        assert!(canvas.closer().is_none());
        assert_eq!(canvas.finish().unwrap().lines, ["...#", "##..", "...#"]);
    }

    #[test]
    fn a_cell_is_full_only_if_all_its_rows_are_and_the_last_line_may_have_fewer() {
        let mut canvas = Canvas::new(2, [0..33, 0..2]);
        canvas.mark(0..3);
        canvas.mark(64..65);
        let lines = canvas.finish().unwrap().lines;
        assert_eq!((lines.len(), &*lines[0], &*lines[16]), (17, "#:", "#."));
    }
}
