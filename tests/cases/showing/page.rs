//! The page of `krec show --html`, as Chromium renders it.

use super::browser::Browser;
use super::samples::{self, MARKED_UP};
use crate::prelude::*;

const COLOUR: &str = "getComputedStyle(e).backgroundColor";
const AREA: &str = "e.getBoundingClientRect().width * e.getBoundingClientRect().height";
const FITS: &str =
    "[...document.querySelectorAll('html, .table')].every(e => e.scrollWidth <= e.clientWidth)";

fn text(browser: &mut Browser, selector: &str) -> Vec<String> {
    browser.each(selector, r"e.innerText.replace(/\s+/g, ' ')")
}

#[track_caller]
fn holds(text: &str, parts: &[&str]) {
    parts.iter().for_each(|part| assert!(text.contains(part), "expected {part:?} in {text:?}"));
}

#[apply(on_cuda)]
fn the_map_and_the_histograms_show_what_the_kernel_did(lab: &Lab) {
    lab.needs_simulator();
    let Some(mut browser) = Browser::start() else { return };
    samples::pool(lab);
    lab.krec("show pool --html pool.html").exits(0);
    browser.open(&lab.path("pool.html"));

    holds(&text(&mut browser, ".symptom")[0], &["element 25000 of argument 0"]);
    let figures = text(&mut browser, "figure");
    assert_eq!(figures.len(), 3);
    holds(&figures[0], &["argument 0", "f32 from the signature", "16384 elements changed"]);
    holds(&figures[0], &["3 became NaN or infinite, the first at [25000]"]);
    holds(&figures[1], &["argument 1", "Unchanged", "8192 elements"]);
    holds(&figures[2], &["argument 2", "i32 a guess", "min -1 max 10", "The first 4.0 MiB"]);
    holds(&text(&mut browser, ".before")[0], &["NaN 1 "]);
    holds(&text(&mut browser, ".after")[0], &["NaN 4 ", "min 0.0 max 4.4"]);

    let mut pages = Vec::new();
    for (width, scheme) in [(1200, "light"), (360, "dark")] {
        browser.look(width, scheme);
        assert!(browser.eval::<bool>(FITS), "it scrolls sideways at {width} pixels");
        pages.extend(browser.each::<String>("body", COLOUR));

        // A cell is 64 elements, and has the colour that the legend gives its state.
        let [all, _, none, nan, _] = &browser.each::<String>(".legend i", COLOUR)[..] else {
            panic!("the legend has five colours");
        };
        assert!(all != none && all != nan && nan != none);
        let colour = |cell| match cell {
            128..384 => none.clone(),
            390 => nan.clone(),
            _ => all.clone(),
        };
        assert_eq!(
            browser.each::<String>(".map i", COLOUR),
            (0..512).map(colour).collect::<Vec<_>>()
        );
        let ringed = browser.each::<bool>(".map i", "getComputedStyle(e).outlineStyle != 'none'");
        assert_eq!(ringed.iter().position(|&is| is), Some(25_000 / 64));
        assert!(browser.each::<f64>(".map i, rect", AREA).iter().all(|&area| area > 4.0));

        let place = "(e.getBoundingClientRect().x - e.parentNode.getBoundingClientRect().x) \
                     / e.parentNode.getBoundingClientRect().width";
        assert!((browser.each::<f64>(".whole rect", place)[0] - 40.0 / 70.0).abs() < 0.01);
    }
    assert_ne!(pages[0], pages[1]);
    let bars = browser.each::<usize>(".histogram", "e.children.length");
    assert!(bars[..3].iter().all(|&bars| bars > 20) && bars[3] == 11, "{bars:?}");
    holds(&text(&mut browser, ".after")[0], &["zeros not drawn", "zeros 16383"]);
    let counted = browser.each::<u64>(".after rect", "+e.textContent");
    assert_eq!(counted.iter().sum::<u64>(), 32_768 - 4 - 16_383);

    lab.krec("show pool --html pool.html --dtype 1=bf16").exits(0);
    browser.open(&lab.path("pool.html"));
    holds(&text(&mut browser, "figure")[1], &["bf16 from --dtype", "16384 elements"]);

    let recording = lab.record("shapes in-place", "");
    recording.krec("show --html added.html").exits(0);
    browser.open(&lab.path("added.html"));
    let parts = ["i64 a guess", "1000 elements changed", "min 0 max 999", "min 7 max 1006"];
    holds(&text(&mut browser, "figure")[0], &parts);

    let watched = lab.record("watch nan", "KREC_ON=nan:f32");
    watched.krec("show --html nan.html").exits(0);
    browser.open(&lab.path("nan.html"));
    let made = format!("{} became NaN", watched.only().non_finite.unwrap().count);
    holds(&text(&mut browser, "figure")[0], &["f32 as watched", &made]);
    // The whole of a small tensor is drawn, a cell for each element.
    let cells = browser.each::<String>("figure:first-child .map i", "e.className");
    assert_eq!((cells.len(), cells[77].as_str()), (128, "nan first"));
}

#[apply(on_cuda)]
fn markup_stays_text_in_the_page(lab: &Lab) {
    lab.needs_simulator();
    let Some(mut browser) = Browser::start() else { return };
    let folder = samples::marked_up(lab);
    Run::of(lab.krec_command("show --html page.html").arg(folder)).exits(0);
    browser.open(&lab.path("page.html"));

    let page = browser.eval::<String>("document.body.innerText");
    for name in MARKED_UP.iter().filter(|&&name| name != "path") {
        holds(&page, &[&format!("{name}EVIL</title></code><img src=x onerror=\"window.ran=1\">")]);
    }
    holds(&page, &["pathEVIL<title><code><img src=x", "</script>'\"&amp; `"]);
    holds(&browser.eval::<String>("document.title"), &["kernelEVIL"]);
    assert!(!page.contains(|c| c != '\n' && c != '\t' && krec_capture::is_obeyed(c)));
    assert_eq!(browser.each::<String>("img, script, a, [onerror]", "e.outerHTML"), [""; 0]);
    browser.look(360, "light");
    assert!(browser.eval::<bool>(FITS));

    // Even a script that did get in would not run.
    let script = "Object.assign(document.createElement('script'), {text: 'window.ran = 1'})";
    assert!(browser.eval::<bool>(&format!("document.body.append({script}), !window.ran")));
}
