//! A progress bar on stderr, for an operation that turns out to be long. Only a terminal gets one.

use std::cell::Cell;
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};
use krec_capture::Size;

/// What is over sooner than this shows nothing.
const QUIET: Duration = Duration::from_millis(200);

/// The bar of one operation. Dropping it clears the line.
pub struct Progress {
    bar: ProgressBar,
    hidden_since: Cell<Option<Instant>>,
}

impl Progress {
    /// For `doing` something to `total` bytes.
    pub fn bytes(doing: &'static str, total: Size) -> Self {
        Self::new(doing, total.0, "{prefix} {wide_bar} {bytes} of {total_bytes}, {eta} left")
    }

    /// For at most `total` steps, with words that [`say`](Self::say) gives.
    pub fn steps(doing: &'static str, total: u64) -> Self {
        Self::new(doing, total, "{prefix} {wide_bar} {pos} of at most {len} {msg}")
    }

    fn new(doing: &'static str, total: u64, template: &str) -> Self {
        let style = ProgressStyle::with_template(template).expect("both templates are valid");
        let bar = ProgressBar::with_draw_target(Some(total), ProgressDrawTarget::hidden());
        Self {
            bar: bar.with_style(style).with_prefix(doing),
            hidden_since: Some(Instant::now()).into(),
        }
    }

    /// Counts more bytes or steps as done.
    pub fn advance(&self, by: u64) {
        if self.hidden_since.get().is_some_and(|since| since.elapsed() >= QUIET) {
            self.hidden_since.set(None);
            self.bar.set_draw_target(ProgressDrawTarget::stderr());
        }
        self.bar.inc(by);
    }

    /// Sets the words beside a bar of steps.
    pub fn say(&self, words: String) {
        self.bar.set_message(words);
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        self.bar.finish_and_clear();
    }
}
