//! Trials as the rows of a CSV file.

use krec_capture::printable;
use krec_replay::tune::Report;

use super::text;

const HEADING: &str = "kernel,path,image,grid_x,grid_y,grid_z,block_x,block_y,block_z,shared_bytes,\
                       status,median_ns,spread_ns,ratio,repetitions,dropped,recorded,best,device,\
                       machine,reason\n";

pub fn render(reports: &[Report]) -> String {
    let mut csv = String::from(HEADING);
    for report in reports {
        for trial in &report.trials {
            let shape = trial.candidate.shape;
            let image = text::image(report, trial).unwrap_or_default();
            let mut row = Vec::from([&report.kernel, &report.path, image].map(field));
            let numbers = shape.grid.0.into_iter().chain(shape.block.0).chain([shape.shared_bytes]);
            row.extend(numbers.map(|number| number.to_string()));
            row.push(text::status(trial).into());
            let times = [trial.median_ns, trial.spread_ns];
            row.extend(times.map(|time| time.map_or(String::new(), |it| it.to_string())));
            row.push(trial.ratio.map_or(String::new(), |ratio| format!("{ratio:.4}")));
            row.push(trial.times_ns.len().to_string());
            let flags = [trial.dropped].into_iter().chain(text::roles(report, trial));
            row.extend(flags.map(|flag| flag.to_string()));
            let reason = trial.reason.as_deref().unwrap_or_default();
            row.extend([&trial.device, &trial.machine, reason].map(field));
            csv += &(row.join(",") + "\n");
        }
    }
    csv
}

/// Text from a capture must not end its field, nor be a formula to a spreadsheet.
fn field(text: &str) -> String {
    let guard = if text.trim_start().starts_with(['=', '+', '-', '@']) { "'" } else { "" };
    let text = format!("{guard}{}", printable(text, 4096));
    if text.contains([',', '"']) { format!("\"{}\"", text.replace('"', "\"\"")) } else { text }
}
