//! Draws the page's figures. Shapes stretch to the page's width, so their labels are HTML.

use krec_capture::{Descriptor, Size, Status, count, printable};
use krec_replay::element::{Element, ElementType};

use super::arguments::memory_name;
use super::figures::{Figure, Figures, Map, element_index};
use super::html::escape;
use super::outline::list;
use super::report::Report;
use super::values::Values;

const COLUMNS: usize = 64;

pub fn section(report: &Report) -> String {
    let Figures { drawn, left_out } = &report.figures;
    if drawn.is_empty() {
        return String::new();
    }
    let mut html = String::from(
        "<section><h2>Memory</h2>\n<p class=\"quiet\">Buffers are cut at the arguments’ pointers. \
         A capture does not know types: <code>--dtype ARG=TYPE</code> corrects one.</p>\n\
         <div class=\"figures\">\n",
    );
    html.extend(drawn.iter().map(|one| figure(report.descriptor, one)));
    html += "</div>\n";
    if *left_out > 0 {
        html += &format!("<p>And {left_out} more that are not drawn.</p>\n");
    }
    html + "</section>\n"
}

fn figure(descriptor: &Descriptor, figure: &Figure) -> String {
    let Figure { tensor, dtype, source, window, .. } = figure;
    let mut place = printable(&memory_name(descriptor, tensor.buffer), 80);
    if tensor.bytes.start > 0 {
        place += &format!(" + {}", tensor.bytes.start);
    }
    let place = escape(&place);
    let name = match &tensor.arguments[..] {
        [] => format!("<b>{place}</b>"),
        [one] => format!("<b>argument {one}</b> <code>{place}</code>"),
        several => format!("<b>arguments {}</b> <code>{place}</code>", list(several)),
    };
    let elements = (window.end - window.start) / dtype.size() as u64;
    let (class, body) = match &figure.map {
        Some(map) => ("written", writes(figure, map, elements)),
        None => {
            let state = match descriptor.status {
                Status::Complete => "Unchanged.",
                _ => "Before the launch.",
            };
            let (seen, all) = (window.end - window.start, tensor.bytes.end - tensor.bytes.start);
            let part = match all - seen >= dtype.size() as u64 * 2 {
                true => format!(" The first {} of {} are counted.", Size(seen), Size(all)),
                false => String::new(),
            };
            ("kept", format!("<p class=\"quiet\">{state}{part}</p>\n"))
        }
    };
    let labels = if figure.map.is_some() { &["before", "after"][..] } else { &["values"] };
    let sides = labels.iter().zip(&figure.values);
    let sides: String = sides.map(|(label, it)| histogram(label, it, *dtype, elements)).collect();
    format!(
        "<figure class=\"{class}\"><figcaption><span>{name}</span>\
         <span class=\"type\"><b>{dtype}</b> {source}</span></figcaption>\n\
         {body}<div class=\"sides\">{sides}</div></figure>\n"
    )
}

fn index(figure: &Figure, offset: u64) -> i128 {
    element_index(&figure.tensor, figure.dtype, offset)
}

fn writes(figure: &Figure, map: &Map, elements: u64) -> String {
    let Figure { window, buffer_size, .. } = figure;
    if map.span.is_empty() {
        return "<p>Only bytes that make no whole element changed.</p>\n".into();
    }
    let (first, last) = (index(figure, map.span.start), index(figure, map.span.end) - 1);
    let span =
        if first == last { format!("at [{first}]") } else { format!("from [{first}] to [{last}]") };
    let changed = count(map.changed.cells().map(|cell| cell.1).sum(), "element", "elements");
    let non_finite: u64 = map.non_finite.cells().map(|cell| cell.1).sum();
    let [most, least] = if map.sampled { ["At most ", "At least "] } else { [""; 2] };
    let mut html = format!("<p>{most}{changed} changed, {span}.");
    if let Some(at) = map.first_non_finite.map(|offset| index(figure, offset)) {
        let known = if non_finite == 0 { "Some".into() } else { format!("{least}{non_finite}") };
        html +=
            &format!(" <b class=\"bad\">{known} became NaN or infinite, the first at [{at}].</b>");
    }
    if map.sampled {
        html += " Only a sample was read: a changed chunk outside it is drawn as all changed.";
    }
    html += "</p>\n";
    if window.end - window.start < buffer_size.0 / 10 * 9 {
        // However small the window is, it shows.
        let share = |bytes: u64| 1000.0 * bytes as f64 / buffer_size.0 as f64;
        let width = share(window.end - window.start).max(5.0);
        html += &format!(
            "<div class=\"row\"><span>buffer</span>{}</div>\n<div class=\"row\"><span></span>\
             <p class=\"quiet\">The map is zoomed to {} of the buffer’s {buffer_size}.</p></div>\n",
            svg(
                "whole",
                [1000, 1],
                "where the map lies in the buffer",
                &format!(
                    r#"<rect x="{:.1}" width="{width:.1}" height="1"/>"#,
                    share(window.start).min(1000.0 - width)
                )
            ),
            Size(window.end - window.start),
        );
    }
    html + &grid(figure, map, elements)
}

fn grid(figure: &Figure, map: &Map, elements: u64) -> String {
    let (first, each) = (index(figure, figure.window.start), map.changed.cell_size());
    let marked = map.first_non_finite.map(|at| (index(figure, at) - first) as u64);
    let cells: Vec<_> = map.changed.cells().zip(map.non_finite.cells()).collect();
    let mut html = String::from("<div class=\"map\">\n");
    for row in cells.chunks(COLUMNS) {
        let start = first + i128::from(row[0].0.0.start);
        html += &format!("<div class=\"row\"><span>{start}</span><div class=\"cells\">");
        for ((cell, changed), (_, non_finite)) in row {
            let held = cell.end.min(elements) - cell.start;
            let class = match *changed {
                _ if marked.is_some_and(|at| cell.contains(&at)) => "nan first",
                _ if *non_finite > 0 => "nan",
                0 => "none",
                some if some < held => "some",
                _ => "all",
            };
            let start = first + i128::from(cell.start);
            html += &format!(
                r#"<i class="{class}" title="[{start}]: {changed} of {held} changed"></i>"#
            );
        }
        html += "</div></div>\n";
    }
    let mut keys = vec![("all", "all changed"), ("some", "some"), ("none", "none")];
    if marked.is_some() {
        keys.extend([("nan", "became NaN or infinite"), ("nan first", "the first")]);
    }
    let key = |(class, words)| format!("<span><i class=\"{class}\"></i>{words}</span>");
    let (keys, each) =
        (keys.into_iter().map(key).collect::<String>(), count(each, "element", "elements"));
    html + &format!("</div>\n<p class=\"legend\"><span>A cell is {each}:</span>{keys}</p>\n")
}

fn histogram(label: &str, values: &Values, of: ElementType, elements: u64) -> String {
    let Values { count: counted, zeros, nans, infinities, extremes, axis, bins, without_zeros } =
        values;
    let tallest = bins.iter().max().map_or(1.0, |&most| most as f64);
    let bar = |(bin, &number): (usize, &u64)| {
        // One outlier among millions must still show.
        let height = (100.0 * number as f64 / tallest).max(3.0);
        format!(
            r#"<rect x="{bin}.07" y="{:.1}" width="0.86" height="{height:.1}"><title>{number}</title></rect>"#,
            100.0 - height
        )
    };
    let bars: String =
        bins.iter().enumerate().filter(|(_, number)| **number > 0).map(bar).collect();
    let bars = svg("histogram", [bins.len().max(1), 100], "a histogram of the values", &bars);
    let ticks = match axis.map(|ends| ends.map(|end| short(end, of))) {
        None => "<span>no finite value</span>".into(),
        Some([low, high]) if low == high => format!("<span>{low}</span>"),
        Some([low, high]) => format!("<span>{low}</span><span>{high}</span>"),
    };
    let fact = |name, value: String| format!("<span>{name} <b>{value}</b></span> ");
    let mut facts = String::new();
    if let Some([least, greatest]) = extremes {
        facts += &(fact("min", least.to_string()) + &fact("max", greatest.to_string()));
    }
    facts += &fact("zeros", zeros.to_string());
    for (name, number) in [("NaN", nans), ("inf", infinities)].iter().filter(|_| !of.is_integer()) {
        let class = if **number > 0 { " class=\"bad\"" } else { "" };
        facts += &format!("<span{class}>{name} <b>{number}</b></span> ");
    }
    let counted = match *counted < elements {
        true => format!("a sample of {counted} in {elements}"),
        false => count(elements, "element", "elements"),
    };
    let hidden = if *without_zeros { ", zeros not drawn" } else { "" };
    format!(
        "<div class=\"{label}\"><h3>{label} <span>{counted}{hidden}</span></h3>{bars}\
         <div class=\"axis\">{ticks}</div><p class=\"facts\">{facts}</p></div>\n"
    )
}

fn svg(class: &str, [width, height]: [usize; 2], about: &str, shapes: &str) -> String {
    format!(
        "<svg class=\"{class}\" viewBox=\"0 0 {width} {height}\" preserveAspectRatio=\"none\" \
         role=\"img\" aria-label=\"{about}\">{shapes}</svg>"
    )
}

/// A float to four digits.
fn short(element: Element, of: ElementType) -> String {
    let rounded = format!("{:.3e}", element.value).parse::<f64>().ok().filter(|it| it.is_finite());
    rounded.filter(|_| !of.is_integer()).map_or(element.to_string(), |value| format!("{value:?}"))
}
