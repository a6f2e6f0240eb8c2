//! An outline and its figures, as one page that needs no network and has no script.

use super::drawing;
use super::outline::{Block, Cell, Outline};
use super::report::Report;

/// How every page starts, by which an earlier one is known.
pub const START: &str = "<!DOCTYPE html>\n<!-- Written by krec show. -->\n";
const POLICY: &str =
    "default-src 'none'; style-src 'unsafe-inline'; base-uri 'none'; form-action 'none'";
const STYLE: &str = include_str!("page.css");

pub fn page(outline: &Outline, report: &Report) -> String {
    let (title, descriptor) = (escape(&outline.title), report.descriptor);
    let (api, launch) = (descriptor.api, descriptor.launch_index);
    let mut page = format!(
        r#"{START}<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="{POLICY}">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{title} · krec</title>
<style>
{STYLE}</style>
</head>
<body>
<header><p class="quiet">krec capture · {api} · launch {launch}</p><h1>{title}</h1>
"#
    );
    if let Some(symptom) = &outline.symptom {
        let (kind, what) = symptom.split_once(": ").unwrap_or(("", symptom));
        page += &format!("<p class=\"symptom\"><b>{kind}</b> {}</p>\n", escape(what));
    }
    page += "</header>\n<main>\n";
    let mut figures = Some(drawing::section(report));
    for section in &outline.sections {
        // The figures follow the arguments, after which they are named.
        if matches!(section.title, "Buffers" | "Globals" | "Arrays" | "Setting") {
            page.extend(figures.take());
        }
        let class = if section.title == "Warnings" { " class=\"warnings\"" } else { "" };
        page += &format!("<section{class}><h2>{}</h2>\n", escape(section.title));
        page.extend(section.blocks.iter().map(block));
        page += "</section>\n";
    }
    page + "</main>\n</body>\n</html>\n"
}

fn block(block: &Block) -> String {
    match block {
        Block::Sentence(sentence) => format!("<p>{}</p>\n", escape(sentence)),
        Block::Code(lines) => format!("<pre>{}</pre>\n", each("code", lines)),
        Block::Prose(lines) => format!("<blockquote>{}</blockquote>\n", each("p", lines)),
        Block::Fields(fields) => {
            let field = |(label, value): &(String, Cell)| {
                format!("<dt>{}</dt><dd>{}</dd>\n", escape(label), cell(value))
            };
            format!("<dl>{}</dl>\n", fields.iter().map(field).collect::<String>())
        }
        Block::Table(heading, rows) => {
            // A narrow window shows each row as a list, with the headings for labels.
            let labelled = |(label, one): (&&str, &Cell)| {
                format!("<td data-label=\"{label}\">{}</td>", cell(one))
            };
            let row = |row: &Vec<Cell>| {
                let cells: String = heading.iter().zip(row).map(labelled).collect();
                format!("<tr>{cells}</tr>\n")
            };
            let (heading, rows) = (each("th", heading), rows.iter().map(row).collect::<String>());
            format!("<div class=\"table\"><table><tr>{heading}</tr>\n{rows}</table></div>\n")
        }
    }
}

fn cell(cell: &Cell) -> String {
    match cell {
        Cell::Words(text) => escape(text),
        Cell::Quoted(text) => each("code", &[text]),
    }
}

fn each(tag: &str, texts: &[impl AsRef<str>]) -> String {
    texts.iter().map(|text| format!("<{tag}>{}</{tag}>", escape(text.as_ref()))).collect()
}

/// For an element's content, or a quoted attribute.
pub fn escape(text: &str) -> String {
    let text = text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
    text.replace('"', "&quot;").replace('\'', "&#39;")
}
