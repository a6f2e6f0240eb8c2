//! An outline, for a terminal.

use super::outline::{Block, Outline};

pub fn render(outline: &Outline) -> String {
    let mut text = format!("{}\n", outline.title);
    text.extend(outline.symptom.iter().map(|symptom| format!("  symptom {symptom}\n")));
    for section in &outline.sections {
        text += &format!("\n{}\n", section.title);
        for line in section.blocks.iter().flat_map(lines) {
            text += format!("  {line}").trim_end();
            text.push('\n');
        }
    }
    text
}

fn lines(block: &Block) -> Vec<String> {
    match block {
        Block::Sentence(sentence) => vec![sentence.clone()],
        Block::Code(lines) | Block::Prose(lines) => lines.clone(),
        Block::Fields(fields) => {
            aligned(fields.iter().map(|(label, cell)| vec![label, cell.text()]).collect())
        }
        Block::Table(heading, rows) => {
            let heading: Vec<_> = heading.iter().map(|word| word.to_uppercase()).collect();
            let rows = rows.iter().map(|row| row.iter().map(|cell| cell.text()).collect());
            aligned(
                [heading.iter().map(String::as_str).collect()].into_iter().chain(rows).collect(),
            )
        }
    }
}

fn aligned(rows: Vec<Vec<&str>>) -> Vec<String> {
    let width = |column: usize| rows.iter().map(|row| row[column].chars().count()).max();
    let widths: Vec<_> = (0..rows.first().map_or(0, Vec::len)).filter_map(width).collect();
    let line = |row: &Vec<&str>| {
        row.iter().zip(&widths).map(|(cell, &width)| format!("{cell:width$}  ")).collect()
    };
    rows.iter().map(line).collect()
}
