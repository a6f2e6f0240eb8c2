//! A comparison, in words and pictures.

use krec_capture::{BufferId, Size, count, demangle, printable};
use krec_replay::inspect::{
    Comparison, Difference, Errors, NotFinite, PairedBy, Picture, Sample, Side, Unpaired,
};

/// How many differences, and how much memory without a partner, are spelled out.
const SHOWN: usize = 12;

pub fn describe(sides: [&Side; 2], found: &Comparison) -> String {
    let words = sides.map(super::memory);
    let names = match words {
        ["before", "after"] => words,
        ["after", "replayed"] => ["recorded", "replayed"],
        ["replayed", "after"] => ["replayed", "recorded"],
        _ => ["A", "B"],
    };
    let mut lines = heading(sides, names);
    // What fails comes first, as only so many are shown.
    let mut differences: Vec<_> = found.differences.iter().collect();
    differences.sort_by_key(|it| (it.beyond_tolerance == 0, it.arguments.is_empty()));
    for one in differences.iter().take(SHOWN) {
        lines.push(String::new());
        lines.extend(difference(one, names));
    }
    lines.push(String::new());
    lines.extend(more(differences.len(), "differences"));
    let mut unpaired: Vec<_> = found.unpaired.iter().collect();
    unpaired.sort_by_key(|it| it.written != Some(true));
    lines.extend(unpaired.iter().take(SHOWN).map(|one| without_partner(one, names)));
    lines.extend(more(unpaired.len(), "memory without a partner"));
    lines.extend(summary(found));
    lines.iter().map(|line| printable(line, 4096) + "\n").collect()
}

fn heading(sides: [&Side; 2], names: [&str; 2]) -> Vec<String> {
    let kernels = sides.map(|side| printable(&demangle(side.launch().0), 100));
    if names == ["before", "after"] {
        return vec![format!(
            "{}, before against after ({})",
            kernels[0],
            sides[0].path().display()
        )];
    }
    let mut lines = kernels.to_vec();
    lines.dedup();
    lines = vec![lines.join(" against ")];
    for (side, name) in sides.into_iter().zip(names) {
        let (_, shape, device) = side.launch();
        let when = if super::memory(side) == "before" { ", before the launch" } else { "" };
        lines.push(format!("  {name}: {}{when}", side.path().display()));
        lines.push(format!("    {shape} on {}, driver {}", device.name, device.driver_version));
    }
    lines
}

fn more(total: usize, what: &str) -> Option<String> {
    (total > SHOWN).then(|| format!("and {what} in {} more; --json lists them all", total - SHOWN))
}

fn summary(found: &Comparison) -> Vec<String> {
    let mut lines = Vec::new();
    if !found.differing_arguments.is_empty() {
        lines.push(format!(
            "the launches got different values in {}",
            arguments(&found.differing_arguments)
        ));
    }
    if let moved @ 1.. = found.moved_pointers {
        let pointers = count(moved, "pointer differs", "pointers differ");
        lines.push(format!("{pointers} only because memory moved"));
    }
    if let ignored @ 1.. = found.ignored_bytes.0 {
        lines.push(format!("{} in ignored memory", count(ignored, "byte differs", "bytes differ")));
    }
    let any = |is: fn(&Difference) -> bool| found.differences.iter().any(is);
    if any(|it| !it.pictures.is_empty()) {
        lines.push("in a picture, . is none, : up to half, + more, and # all".into());
    }
    if any(|it| it.dtype.is_none()) && !any(|it| it.dtype.is_some()) {
        lines.push("to compare numbers, give their type, such as --dtype f32".into());
    }
    let failing = found.differences.iter().filter(|it| it.beyond_tolerance > 0).count() as u64;
    let compared = found.compared_bytes;
    lines.push(match failing {
        _ if found.exact() => format!("the same: no byte differs in the {compared} compared"),
        _ if found.same() => {
            format!("the same, but not exact: the {compared} compared differ only as allowed")
        }
        0 => "different: a launch wrote memory that the other side lacks".into(),
        _ => format!(
            "different: in {} of the {compared} compared",
            count(failing, "tensor", "tensors")
        ),
    });
    lines
}

fn list<T: ToString>(items: &[T]) -> String {
    items.iter().map(T::to_string).collect::<Vec<_>>().join(", ")
}

fn arguments(indices: &[usize]) -> String {
    format!("argument{} {}", if indices.len() == 1 { "" } else { "s" }, list(indices))
}

fn within(buffer: BufferId, offset: Size) -> String {
    format!("buffer {buffer}")
        + &if offset.0 > 0 { format!(" + {}", offset.0) } else { String::new() }
}

/// `location`, after the names that lead to it.
fn named(indices: &[usize], global: Option<&str>, location: String) -> String {
    let mut names = Vec::from_iter((!indices.is_empty()).then(|| arguments(indices)));
    names.extend(global.map(|name| format!("global {}", printable(&demangle(name), 100))));
    if names.is_empty() { location } else { format!("{} ({location})", list(&names)) }
}

fn without_partner(one: &Unpaired, names: [&str; 2]) -> String {
    format!(
        "no partner: {} of {} in {}{}",
        one.bytes,
        named(&one.arguments, one.global.as_deref(), within(one.buffer, one.offset)),
        names[usize::from(one.side == 'b')],
        if one.written == Some(true) { ", which its launch wrote" } else { "" }
    )
}

fn difference(it: &Difference, [a, b]: [&str; 2]) -> Vec<String> {
    let mut location = within(it.buffer, it.offset);
    if (it.buffer, it.offset) != (it.other_buffer, it.other_offset) {
        location += &format!(" against {}", within(it.other_buffer, it.other_offset));
    }
    let mut heading = named(&it.arguments, it.global.as_deref(), location);
    heading.extend(it.dtype.map(|dtype| format!(", as {dtype}")));
    heading.extend(it.shape.as_ref().map(|shape| format!(" [{}]", list(shape))));
    let unit = if it.dtype.is_some() { "element" } else { "byte" };
    let total = count(it.elements, unit, &format!("{unit}s"));
    let differing = it.beyond_tolerance + it.within_tolerance;
    heading += &format!(": {differing} of {total} differ{}", if differing == 1 { "s" } else { "" });
    match (it.beyond_tolerance, it.within_tolerance) {
        (_, 0) => {}
        (0, _) => heading += ", within tolerance",
        (beyond, _) => heading += &format!(", {beyond} beyond tolerance"),
    }

    let mut lines = Vec::new();
    if it.paired_by == PairedBy::Size {
        lines.push("no argument points to these buffers, so they were paired by their size".into());
    }
    lines.extend(largest(&it.largest));
    for (what, counts) in [("NaN", it.nan), ("infinite", it.infinite)] {
        if counts != NotFinite::default() {
            lines.push(format!("{what} among them: {} {a}, {} {b}", counts.a, counts.b));
        }
    }
    if it.outside_shape > 0 {
        lines.push(format!("past the end of the shape: {}", it.outside_shape));
    }
    lines.extend(table(&it.first, [unit, a, b]));
    for (index, one) in it.pictures.iter().enumerate() {
        lines.extend(picture(one, if index == 0 { "where" } else { "closer" }, it, unit));
    }
    [heading].into_iter().chain(lines.iter().map(|line| format!("  {line}"))).collect()
}

fn place(sample: &Sample) -> String {
    sample.position.as_ref().map_or(sample.index.to_string(), |at| format!("[{}]", list(at)))
}

fn largest(Errors { absolute, relative, ulp }: &Errors) -> Vec<String> {
    let errors = [
        absolute.as_ref().map(|it| (format!("absolute error: {:.2e}", it.error), &it.at)),
        relative.as_ref().map(|it| (format!("relative error: {:.2e}", it.error), &it.at)),
        ulp.as_ref().map(|it| (format!("error in ulp: {}", it.error), &it.at)),
    ];
    let line = |(error, at): (String, &Sample)| {
        format!("largest {error} at {}, {} against {}", place(at), at.a, at.b)
    };
    errors.into_iter().flatten().map(line).collect()
}

fn table(samples: &[Sample], titles: [&str; 3]) -> Vec<String> {
    let titles = (!samples.is_empty()).then(|| titles.map(String::from));
    let cells = samples.iter().map(|it| [place(it), it.a.clone(), it.b.clone()]);
    let rows: Vec<_> = titles.into_iter().chain(cells).collect();
    let [first, second] = [0, 1].map(|i| rows.iter().map(|row| row[i].len()).max().unwrap_or(0));
    rows.iter().map(|[at, a, b]| format!("{at:>first$}  {a:second$}  {b}")).collect()
}

fn picture(picture: &Picture, title: &str, of: &Difference, unit: &str) -> Vec<String> {
    let Picture { rows, columns, rows_per_line, columns_per_character, lines } = picture;
    let across =
        format!("{} to {}, {columns_per_character} to a character", columns.start, columns.end - 1);
    if of.shape.as_ref().is_none_or(|shape| shape.len() == 1) {
        return vec![format!("{title}: {unit}s {across}"), format!("  |{}|", lines.concat())];
    }
    let (first, last) = (rows.start, rows.end - 1);
    let title =
        format!("{title}: rows {first} to {last}, {rows_per_line} to a line; columns {across}");
    let width = last.to_string().len() + 2;
    let labels = rows.clone().step_by(*rows_per_line as usize);
    let lines = labels.zip(lines).map(|(row, line)| format!("{row:>width$} |{line}|"));
    [title].into_iter().chain(lines).collect()
}
