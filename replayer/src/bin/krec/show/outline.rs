//! Puts a report into words, in sections that no output format has shaped yet.
//!
//! A capture's own strings are made printable here, and kept apart from krec's words so that each
//! format can quote them.

use krec_capture::{
    Attribute, Descriptor, Expected, Handle, Size, Status, Symptom, Tolerance, count, printable,
};

use super::arguments::memory_name;
use super::changes::Change;
use super::figures::element_index;
use super::report::{Memory, Report};

const MOST_ROWS: usize = 40;
const CELL_LIMIT: usize = 300;
const LINE_LIMIT: usize = 4096;

pub struct Outline {
    /// The kernel's name, short enough for a heading. It is the capture's text.
    pub title: String,
    /// What went wrong, in krec's words.
    pub symptom: Option<String>,
    pub sections: Vec<Section>,
}

pub struct Section {
    pub title: &'static str,
    pub blocks: Vec<Block>,
}

pub enum Block {
    /// krec's words.
    Sentence(String),
    /// Labels and values.
    Fields(Vec<(String, Cell)>),
    Table(Vec<&'static str>, Vec<Vec<Cell>>),
    /// Lines of the capture's text: code, or what someone wrote.
    Code(Vec<String>),
    Prose(Vec<String>),
}

pub enum Cell {
    /// krec's words, and numbers.
    Words(String),
    /// It may hold the capture's text.
    Quoted(String),
}

impl Cell {
    pub fn text(&self) -> &str {
        let (Self::Words(text) | Self::Quoted(text)) = self;
        text
    }
}

fn words(text: impl ToString) -> Cell {
    Cell::Words(text.to_string())
}

fn quoted(text: &str) -> Cell {
    Cell::Quoted(printable(text, CELL_LIMIT))
}

impl Outline {
    pub fn of(report: &Report) -> Self {
        let descriptor = report.descriptor;
        let note = descriptor.note.iter().flat_map(|note| note.lines());
        let warnings = descriptor.warnings.iter().chain(&report.unreadable);
        let frames = descriptor.call_stack.iter().enumerate();
        let frames = frames.map(|(depth, frame)| printable(&format!("{depth:>2} {frame}"), 400));
        let sections = [
            ("Launch", launch(report)),
            ("Sender's note", lines(Block::Prose, note.map(|line| line.replace('\t', "    ")))),
            ("Warnings", lines(Block::Prose, warnings.cloned())),
            ("Arguments", arguments(report)),
            ("Buffers", memory(&report.buffers, None)),
            ("Globals", memory(&report.globals, Some("name"))),
            ("Arrays", memory(&report.arrays, Some("made as"))),
            ("Handles", handles(descriptor)),
            ("Right answers from the sender", expected(descriptor)),
            (
                "Reduction",
                descriptor.reduction.iter().map(|it| Block::Sentence(format!("{it}."))).collect(),
            ),
            ("Setting", setting(report)),
            (
                "JIT and build options",
                lines(Block::Code, descriptor.image.options.iter().map(attribute)),
            ),
            ("Attributes", lines(Block::Code, descriptor.attributes.iter().map(attribute))),
            ("Call stack", lines(Block::Code, frames)),
            ("To replay", replay(report)),
        ];
        let sections = sections.into_iter().filter(|(_, blocks)| !blocks.is_empty());
        Self {
            title: title(&report.demangled),
            symptom: symptom(report),
            sections: sections.map(|(title, blocks)| Section { title, blocks }).collect(),
        }
    }
}

/// The name without its parameters, and without its template arguments if they are long.
fn title(demangled: &str) -> String {
    const LIMIT: usize = 80;
    let name = demangled.trim_start_matches("void ").replace("(anonymous namespace)::", "");
    let before = |mark| name.split(mark).next().filter(|head| !head.is_empty()).unwrap_or(&name);
    let fits = before('(').chars().count() <= LIMIT && before('(').ends_with('>');
    match before('<').len() < before('(').len() && !fits {
        true => printable(&format!("{}<…>", before('<')), LIMIT),
        false => printable(before('('), LIMIT),
    }
}

fn symptom(Report { descriptor, tensors, .. }: &Report) -> Option<String> {
    Some(match (descriptor.symptom?, descriptor.non_finite) {
        (Symptom::Fault, _) => "fault: the device reported an error in this launch".into(),
        (Symptom::Hang, _) => "hang: the kernel was still running when its time ran out".into(),
        (Symptom::Nan, Some(found)) => {
            let mut tensors = tensors.iter().filter(|tensor| tensor.buffer == found.buffer);
            let tensor = tensors.find(|tensor| tensor.bytes.contains(&found.offset.0));
            let element = tensor.and_then(|tensor| {
                let index = element_index(tensor, found.dtype, found.offset.0);
                Some(format!(" (element {index} of argument {})", tensor.arguments.first()?))
            });
            format!("nan: {found}{}", element.unwrap_or_default())
        }
        (Symptom::Nan, None) => "nan: the kernel made a value that is not finite".into(),
        (Symptom::WrongResult, _) => "wrong-result: the output is not the sender's answer".into(),
    })
}

fn launch(report: &Report) -> Vec<Block> {
    let descriptor @ Descriptor { kernel, status, process, .. } = report.descriptor;
    let holds = match status {
        Status::Complete => "memory from before and after the launch",
        Status::NoEpilogue | Status::Faulted => "memory from before the launch only",
        Status::NoMemory => "the arguments, and no memory",
    };
    let times = count(descriptor.occurrences, "time", "times");
    let mut fields = vec![("kernel", Cell::Quoted(printable(&report.demangled, 600)))];
    fields.extend((report.demangled != *kernel).then(|| ("mangled", quoted(kernel))));
    fields.extend([
        ("shape", words(descriptor.shape)),
        ("launch", words(format!("index {}; seen {times} in this shape", descriptor.launch_index))),
        ("status", words(format!("{status}: {holds}"))),
        ("process", quoted(&format!("{} on {}, rank {}", process.pid, process.host, process.rank))),
    ]);
    vec![Block::Fields(fields.into_iter().map(|(label, cell)| (label.into(), cell)).collect())]
}

fn setting(report: &Report) -> Vec<Block> {
    let rows = report.descriptor.setting().into_iter();
    let mut fields: Vec<_> =
        rows.map(|(label, value)| (label.to_string(), quoted(&value))).collect();
    fields.push(("image".into(), words(report.image_bytes)));
    if report.descriptor.image.options.is_empty() {
        fields.push(("JIT options".into(), words("none")));
    }
    vec![Block::Fields(fields)]
}

fn arguments(report: &Report) -> Vec<Block> {
    let rows = report.arguments.iter().map(|argument| {
        let declared = argument.declared.as_ref().map(|name| Cell::Quoted(printable(name, 40)));
        let (index, size) = (words(argument.index), words(argument.raw.bytes.len()));
        let changed = argument.changed_bytes.filter(|&bytes| bytes > 0);
        let changed = changed.map_or(String::new(), |bytes| Size(bytes).to_string());
        vec![index, declared.unwrap_or(words("")), size, words(changed), quoted(&argument.value)]
    });
    table(&["arg", "type", "bytes", "changed", "value"], rows, 2 * MOST_ROWS)
}

/// Of too many, those that changed come first, and then those that an argument points to.
fn memory(all: &[Memory], named: Option<&'static str>) -> Vec<Block> {
    let mut sorted: Vec<_> = all.iter().collect();
    if sorted.len() > MOST_ROWS {
        let is_same = |one: &Memory| one.changed.as_ref().is_none_or(|change| change.bytes == 0);
        sorted.sort_by_key(|one| (is_same(one), one.arguments.is_empty()));
    }
    let rows = sorted.iter().map(|one| {
        let name = one.name.as_deref().map(|name| printable(name, 60));
        let name = name.or(one.recipe.map(attribute));
        vec![
            words(one.id),
            name.map_or(words(one.kind), |name| quoted(&name)),
            words(if one.recipe.is_some() { String::new() } else { one.address.to_string() }),
            words(one.size),
            words(list(&one.arguments)),
            words(one.changed.as_ref().map_or(String::new(), change)),
        ]
    });
    table(&["id", named.unwrap_or("kind"), "address", "size", "args", "changed"], rows, MOST_ROWS)
}

fn change(Change { bytes, estimated, ranges }: &Change) -> String {
    let ranges = ranges.iter().map(|range| format!("{}..{}", range.start, range.end));
    let ranges = ranges.collect::<Vec<_>>().join(", ");
    match (bytes, estimated) {
        (0, _) => "nothing".into(),
        (_, true) => format!("about {} (from a sample), within {ranges}", Size(*bytes)),
        (_, false) => format!("{}, within {ranges}", count(*bytes, "byte", "bytes")),
    }
}

fn handles(descriptor: &Descriptor) -> Vec<Block> {
    let row = |(index, handle): (usize, &Handle)| {
        let places = handle.places.iter().map(|place| match place.buffer {
            Some(id) => format!("buffer {id} + {}", place.offset.0),
            None => format!("arguments + {}", place.offset.0),
        });
        vec![
            words(index),
            words(handle.array.map_or(String::new(), |id| id.to_string())),
            words(list(&places.collect::<Vec<_>>())),
            quoted(&attribute(&handle.recipe)),
        ]
    };
    let rows = descriptor.handles.iter().enumerate().map(row);
    table(&["handle", "array", "found at", "made as"], rows, MOST_ROWS)
}

fn expected(descriptor: &Descriptor) -> Vec<Block> {
    let row = |Expected { buffer, offset, argument, dtype, data, tolerance }: &Expected| {
        let Tolerance { rtol, atol, ulp } = tolerance;
        vec![
            words(list(argument.as_slice())),
            quoted(&format!("{} + {}", memory_name(descriptor, *buffer), offset.0)),
            words(format!("{} {dtype}", data.size.0 / dtype.size() as u64)),
            words(format!("rtol {rtol:?}, atol {atol:?}, ulp {ulp}")),
        ]
    };
    table(
        &["arg", "place", "elements", "tolerance"],
        descriptor.expected.iter().map(row),
        MOST_ROWS,
    )
}

fn replay(report: &Report) -> Vec<Block> {
    const NO_MEMORY: &str =
        "Without its memory the launch cannot be replayed. Record it again with the memory.";
    match &report.replay {
        Some(command) => lines(Block::Code, [command.clone()].into_iter()),
        None => vec![Block::Sentence(NO_MEMORY.into())],
    }
}

fn attribute(Attribute { name, values, address, text }: &Attribute) -> String {
    let values = values.iter().map(i64::to_string).chain(address.map(String::from));
    let values: Vec<_> = values.chain(text.clone().filter(|text| !text.is_empty())).collect();
    if values.is_empty() { name.clone() } else { format!("{name}: {}", values.join(", ")) }
}

/// The first few of `items`.
pub fn list(items: &[impl ToString]) -> String {
    const SHOWN: usize = 6;
    let shown = items.iter().take(SHOWN).map(ToString::to_string);
    shown.chain((items.len() > SHOWN).then(|| "…".into())).collect::<Vec<_>>().join(", ")
}

/// A column that is empty all the way down is left out.
fn table(
    heading: &[&'static str],
    rows: impl ExactSizeIterator<Item = Vec<Cell>>,
    most: usize,
) -> Vec<Block> {
    let (more, rows) = (rows.len().saturating_sub(most), rows.take(most).collect::<Vec<_>>());
    let used = |column: usize| rows.iter().any(|row| !row[column].text().is_empty());
    let used: Vec<_> = (0..heading.len()).map(used).collect();
    fn kept<T>(row: Vec<T>, used: &[bool]) -> Vec<T> {
        row.into_iter().zip(used).filter_map(|(cell, used)| used.then_some(cell)).collect()
    }
    let rows: Vec<_> = rows.into_iter().map(|row| kept(row, &used)).collect();
    let table = (!rows.is_empty()).then(|| Block::Table(kept(heading.into(), &used), rows));
    table.into_iter().chain(rest(more)).collect()
}

fn lines(block: fn(Vec<String>) -> Block, mut all: impl Iterator<Item = String>) -> Vec<Block> {
    let shown = all.by_ref().take(2 * MOST_ROWS).map(|line| printable(&line, LINE_LIMIT));
    let shown: Vec<_> = shown.collect();
    (!shown.is_empty()).then(|| block(shown)).into_iter().chain(rest(all.count())).collect()
}

fn rest(more: usize) -> Option<Block> {
    (more > 0).then(|| Block::Sentence(format!("And {more} more, which --json lists.")))
}
