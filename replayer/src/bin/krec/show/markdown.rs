//! An outline, for GitHub or GitLab. A capture's text appears only as code, where neither makes
//! links, mentions or HTML of it.

use super::outline::{Block, Cell, Outline};

pub fn render(outline: &Outline) -> String {
    let mut parts = vec![format!("## Kernel {}", span(&outline.title))];
    parts.extend(outline.symptom.iter().map(|symptom| format!("**Symptom** {symptom}")));
    for section in &outline.sections {
        parts.push(format!("### {}", section.title));
        parts.extend(section.blocks.iter().map(block));
    }
    parts.join("\n\n") + "\n"
}

fn block(block: &Block) -> String {
    let lines: Vec<_> = match block {
        Block::Sentence(sentence) => return sentence.clone(),
        Block::Code(lines) | Block::Prose(lines) => return fence(lines),
        Block::Fields(fields) => {
            fields.iter().map(|(label, value)| format!("- {label}: {}", cell(value))).collect()
        }
        Block::Table(heading, rows) => {
            let head = [heading.join(" | "), vec!["---"; heading.len()].join(" | ")];
            // Parsers disagree on whether a bar after a backslash ends a cell, so none is written.
            let cells = |row: &Vec<_>| {
                row.iter().map(|one| cell(one).replace('|', "¦")).collect::<Vec<_>>().join(" | ")
            };
            head.into_iter().chain(rows.iter().map(cells)).map(|row| format!("| {row} |")).collect()
        }
    };
    lines.join("\n")
}

fn cell(cell: &Cell) -> String {
    match cell {
        Cell::Quoted(text) if !text.trim().is_empty() => span(text),
        _ => cell.text().into(),
    }
}

/// With no backtick in it, no parser can take the span to end early.
fn span(text: &str) -> String {
    format!("`{}`", text.replace('`', "'"))
}

/// No line can close the fence, as none has three backticks in a row.
fn fence(lines: &[String]) -> String {
    format!("```text\n{}\n```", lines.join("\n").replace("```", "'''"))
}
