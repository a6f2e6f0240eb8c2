//! Trials as an SVG heat map: a row for each grid and a column for each block.

use std::collections::{BTreeMap, BTreeSet};

use krec_capture::{Dim3, printable};
use krec_replay::session::Verdict;
use krec_replay::tune::{Report, Trial};

use super::text;

const CELL: [usize; 2] = [68, 24];
const MARGIN: usize = 16;
/// The room for the names of rows.
const LABELS: usize = 104;
const LINE: usize = 20;
/// A little more than a character of the font takes.
const CHARACTER: f64 = 7.3;
/// The colours of twice the recorded speed, of that speed, and of a quarter of it. Blue and orange
/// can be told apart by most who are colour-blind.
const COLOURS: [[f64; 3]; 3] = [[84.0, 160.0, 220.0], [247.0, 247.0, 240.0], [240.0, 140.0, 60.0]];
const FAILED: &str = "#555";

/// A drawing that grows downwards.
struct Canvas {
    body: String,
    width: usize,
    y: usize,
}

pub fn render(reports: &[Report]) -> String {
    let mut canvas = Canvas { body: String::new(), width: 0, y: MARGIN };
    for report in reports {
        canvas.line(&text::title(report), "bold");
        canvas.line(&text::devices(report), "normal");
        canvas.line(&text::conclusion(report), "normal");
        let mut panels = BTreeMap::<_, Vec<_>>::new();
        // Proposed shapes have shared memory in step with their blocks, and fit in one panel.
        let spot = |it: &Trial| {
            (it.candidate.image, it.candidate.shape.grid.0, it.candidate.shape.block.0)
        };
        let overlap =
            report.trials.iter().map(spot).collect::<BTreeSet<_>>().len() < report.trials.len();
        for trial in &report.trials {
            let shared = overlap.then_some(trial.candidate.shape.shared_bytes);
            panels.entry((trial.candidate.image, shared)).or_default().push(trial);
        }
        for ((_, shared), trials) in &panels {
            if panels.len() > 1 {
                let image = text::image(report, trials[0]).unwrap_or("the recorded image");
                let shared = shared.map(|bytes| format!(", {bytes} shared bytes"));
                canvas.y += LINE / 2;
                canvas.line(&format!("{image}{}", shared.unwrap_or_default()), "bold");
            }
            canvas.panel(report, trials);
        }
        canvas.y += LINE;
    }
    canvas.legend();
    let Canvas { body, width, y } = canvas;
    let (width, height) = (width + MARGIN, y + MARGIN);
    format!(
        "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"{width}\" height=\"{height}\" \
         viewBox=\"0 0 {width} {height}\" font-family=\"monospace\" font-size=\"12\">\n\
         <rect width=\"100%\" height=\"100%\" fill=\"#fff\"/>\n{body}</svg>\n"
    )
}

/// For an element's content.
fn safe(words: &str) -> String {
    // XML has no way to write these two.
    crate::show::html::escape(&printable(words, 300).replace(['\u{fffe}', '\u{ffff}'], "?"))
}

fn colour(ratio: f64) -> String {
    let [fast, same, slow] = COLOURS;
    let (end, part) = if ratio < 1.0 { (fast, -ratio.log2()) } else { (slow, ratio.log2() / 2.0) };
    let mix = |it: usize| (same[it] + (end[it] - same[it]) * part.min(1.0)) as u8;
    format!("#{:02x}{:02x}{:02x}", mix(0), mix(1), mix(2))
}

impl Canvas {
    fn text(&mut self, [x, y]: [usize; 2], attributes: &str, words: &str) {
        self.body +=
            &format!("<text x=\"{x}\" y=\"{}\" {attributes}>{}</text>\n", y + 16, safe(words));
    }

    fn line(&mut self, words: &str, weight: &str) {
        self.text([MARGIN, self.y], &format!("font-weight=\"{weight}\""), words);
        let length = printable(words, 300).chars().count() as f64 * CHARACTER;
        (self.width, self.y) = (self.width.max(MARGIN + length as usize), self.y + LINE);
    }

    fn cell(
        &mut self,
        [x, y]: [usize; 2],
        fill: &str,
        words: &str,
        [is_recorded, is_best]: [bool; 2],
    ) {
        let outline = match (is_best, is_recorded) {
            (true, _) => " stroke=\"#000\" stroke-width=\"2\"",
            (_, true) => " stroke=\"#000\" stroke-width=\"2\" stroke-dasharray=\"4 3\"",
            _ => "",
        };
        let [width, height] = CELL.map(|side| side - 2);
        self.body += &format!(
            "<rect x=\"{}\" y=\"{}\" width=\"{width}\" height=\"{height}\" fill=\"{fill}\"{outline}/>",
            x + 1,
            y + 1
        );
        let ink = if fill == FAILED { "#fff" } else { "#000" };
        self.text([x + CELL[0] / 2, y], &format!("text-anchor=\"middle\" fill=\"{ink}\""), words);
        self.width = self.width.max(x + CELL[0]);
    }

    fn panel(&mut self, report: &Report, trials: &[&Trial]) {
        let order = |extent: Dim3| (extent.volume(), extent.0);
        let axis = |of: fn(&Trial) -> Dim3| {
            Vec::from_iter(trials.iter().map(|it| order(of(it))).collect::<BTreeSet<_>>())
        };
        let grids = axis(|trial| trial.candidate.shape.grid);
        let blocks = axis(|trial| trial.candidate.shape.block);
        let (left, top) = (MARGIN + LABELS, self.y + CELL[1]);
        let at = |column: usize, row: usize| [left + column * CELL[0], top + row * CELL[1]];
        let (before, middle) = ("text-anchor=\"end\"", "text-anchor=\"middle\"");
        self.text([left - 8, self.y], before, "grid \\ block");
        for (column, &(_, block)) in blocks.iter().enumerate() {
            self.text([at(column, 0)[0] + CELL[0] / 2, self.y], middle, &Dim3(block).to_string());
        }
        for (row, &(_, grid)) in grids.iter().enumerate() {
            self.text([left - 8, at(0, row)[1]], before, &Dim3(grid).to_string());
        }
        for trial in trials {
            let shape = trial.candidate.shape;
            let column = blocks.partition_point(|&block| block < order(shape.block));
            let row = grids.partition_point(|&grid| grid < order(shape.grid));
            let words = trial.median_ns.map_or(text::status(trial).into(), text::time);
            let fill = match trial.status {
                Verdict::Ok => colour(trial.ratio.unwrap_or(1.0)),
                _ => FAILED.into(),
            };
            let detail = trial.reason.clone().unwrap_or(format!("{words} on {}", trial.device));
            let title = safe(&format!("{}: {detail}", text::launch(report, trial)));
            self.body += &format!("<g><title>{title}</title>");
            self.cell(at(column, row), &fill, &words, text::roles(report, trial));
            self.body += "</g>\n";
        }
        self.y = at(0, grids.len())[1];
    }

    fn legend(&mut self) {
        self.line(
            "A cell has the median time. Its colour is the ratio to the recorded shape's:",
            "normal",
        );
        let ratios = [0.5, 0.7, 1.0, 2.0, 4.0].map(|it| (colour(it), format!("{it}×"), [false; 2]));
        let others = [
            (FAILED.into(), "not ok".into(), [false; 2]),
            (colour(1.0), "recorded".into(), [true, false]),
            (colour(1.0), "best".into(), [false, true]),
        ];
        for (column, (fill, words, roles)) in ratios.into_iter().chain(others).enumerate() {
            self.cell([MARGIN + column * (CELL[0] + 4), self.y + 4], &fill, &words, roles);
        }
        self.y += CELL[1] + 4;
    }
}
