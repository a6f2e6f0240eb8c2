//! `krec show`.

mod browser;
mod page;
mod samples;

use std::fs;

use krec_capture::{BufferId, Pointer, is_obeyed};
use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};
use serde_json::{Value, json};

use self::samples::{GIB, MARKED_UP, MARKUP, from_json};
use crate::prelude::*;

fn values(report: &Value) -> Vec<&str> {
    let arguments = report["arguments"].as_array().unwrap();
    arguments.iter().map(|argument| argument["value"].as_str().unwrap()).collect()
}

#[apply(on_every_vendor)]
fn a_launch_is_explained_without_a_driver(lab: &Lab) {
    let recording = lab.record("shapes in-place", "");
    let (descriptor, files) = (recording.only(), files_in(&recording.path()));
    let id = pointee(&descriptor, 0).id;
    lab.remove_driver();

    let run = recording.krec("show");
    run.exits(0).is_quiet().shows(&["kernel", "add"]).shows(&["status", "complete"]);
    run.shows(&["shape", &descriptor.shape.to_string()]).shows(&["krec replay --verify"]);
    run.shows(&[&format!("buffer {id} + 0")]).shows(&["7 as i64"]).shows(&["1000 as i32"]);
    for (label, value) in descriptor.setting() {
        run.shows(&[label, &value]);
    }
    // Each low byte changes, and the next where adding 7 carries.
    let bytes = 1000 + (0..1000).filter(|element| element % 256 >= 249).count();
    run.shows(&[&format!("{bytes} bytes, within 0..7993")]);
    let report: Value = recording.krec("show --json --html page.html").exits(0).json();
    let changed =
        json!({"bytes": bytes, "estimated": false, "ranges": [{"start": 0, "end": 7993}]});
    assert_eq!((&report["buffers"][0]["changed"], &report["kernel"]), (&changed, &json!("add")));
    assert_eq!(report["arguments"][0]["changed_bytes"], bytes);
    recording.krec("show --markdown").exits(0).shows(&["## Kernel `add`"]);
    assert!(files == files_in(&recording.path()));
}

#[apply(on_cuda)]
fn every_status_is_explained_and_claims_no_change_that_it_cannot_know(lab: &Lab) {
    for (program, settings, status, words) in [
        ("shapes in-place", "KREC_MEMORY=none", "no-memory", "cannot be replayed"),
        ("shapes in-place", "KREC_OUTPUT=0", "no-epilogue", "krec replay recording"),
        ("trouble fault", "", "faulted", "symptom fault"),
    ] {
        let recording = lab.record_any(program, settings);
        let run = recording.krec("show");
        run.exits(0).shows(&["status", status]).shows(&[words]);
        assert!(!run.stdout.contains("CHANGED"), "{run}");
        recording.only().warnings.iter().for_each(|warning| _ = run.shows(&[warning]));
        recording.krec(&format!("show --html {status}.html")).exits(0);
        let page = fs::read_to_string(lab.path(format!("{status}.html"))).unwrap();
        assert_eq!(page.contains("<figure"), status != "no-memory");
    }
}

#[apply(on_cuda)]
fn arguments_are_read_by_the_signature_where_it_fits(lab: &Lab) {
    let mut staged = Staged::new(lab, "typed");
    staged.kernel("_Z1fPfS_S_S_fjbdi4Pair");
    staged.sparse(1, 64, &[], &[]);
    let buffer = BufferId(1);
    let address = 0x7f00_0000_1000_u64.to_le_bytes();
    for target in [
        Target::Outside { buffer, offset: -16 },
        Target::Freed { buffer: BufferId(9), offset: 8 },
        Target::Unknown,
    ] {
        staged.argument(&address, &[Pointer { at: 0, target }]);
    }
    let (half, minus) = (0.5_f32.to_le_bytes(), (-2_i32).to_le_bytes());
    for bytes in [&[0; 8][..], &half, &minus, &[1], &0.1_f64.to_le_bytes(), &[0, 0x3c]] {
        staged.argument(bytes, &[]);
    }
    let inside = Pointer { at: 8, target: Target::Inside { buffer, offset: 4 } };
    staged.argument(&[&minus[..], &half, &address].concat(), &[inside]);
    staged.publish();
    assert_eq!(
        values(&lab.krec("show typed --json").exits(0).json()),
        [
            "buffer 1 - 16 (outside it)",
            "buffer 9 + 8 (FREED)",
            "0x7f0000001000 (in no known buffer)",
            "null",
            "0.5",
            "4294967294",
            "true",
            "0.1",
            "15360 as i16, 1.0 as f16",
            "{@0: -2, @4: 0.5, @8: buffer 1 + 4}",
        ]
    );
}

#[apply(on_cuda)]
fn what_the_sender_added_is_shown(lab: &Lab) {
    let mut staged = Staged::new(lab, "sent");
    staged.kernel("f");
    staged.sparse(1, 64, &[], &[]).pointer(1, 16);
    staged.argument(&[7, 0, 0, 0, 0, 0, 0, 0], &[]);
    let descriptor = &mut staged.descriptor;
    let data = json!({"size": 48, "root": descriptor.buffers[0].prologue});
    descriptor.expected = from_json(json!([{
        "buffer": 1, "offset": 16, "argument": 0, "dtype": "f16", "data": data,
        "tolerance": {"rtol": 0.01, "atol": 0, "ulp": 0},
    }]));
    descriptor.reduction =
        from_json(json!({"dropped": [4, 5], "kept_bytes": 12, "original_bytes": 2048}));
    descriptor.handles = from_json(json!([{
        "bytes": "0700000000000000", "recipe": {"name": "texture", "values": [2, 32]},
        "places": [{"offset": 8}],
    }]));
    descriptor.call_stack =
        from_json(json!([{"object": "/bin/app", "address": "0x10", "function": "_Z4stepv"}]));
    descriptor.note = Some("Wrong since Tuesday.\nOnly with f16.".into());
    staged.publish();
    let run = lab.krec("show sent");
    run.exits(0).shows(&["buffer 1 + 16", "24 f16", "rtol 0.01"]).shows(&["step()", "/bin/app"]);
    run.shows(&["kept 12 B of 2.0 KiB", "2 buffers (4, 5)"]).shows(&["handle 0: 7"]);
    run.shows(&["arguments + 8", "texture: 2, 32"]);
    assert!(run.stdout.contains("  Wrong since Tuesday.\n  Only with f16.\n"), "{run}");
}

#[apply(on_cuda)]
fn a_huge_capture_gives_a_short_report_that_says_what_it_sampled(lab: &Lab) {
    let name = "x".repeat(4096);
    let mut staged = Staged::new(lab, "huge");
    staged.kernel(&format!("_Z4wideI4096{name}EvT_"));
    staged.argument(&[1; 4096], &[]);
    for id in 1..=1000 {
        staged.sparse(id, 16, &[], &[]);
    }
    let writes: Vec<_> = (0..70 * GIB).step_by(8 << 20).map(|at| (at, &[1_u8; 2][..])).collect();
    staged.sparse(1001, 70 * GIB, &[], &writes);
    staged.publish();

    let run = lab.krec("show huge --html huge.html --dtype f64 --markdown");
    run.exits(0).shows(&["`wide<…>`"]).shows(&["And 961 more"]);
    // 8,960 writes of two bytes.
    run.shows(&["1001", "70.0 GiB", "about 17.5 KiB (from a sample)"]);
    assert!(run.stdout.len() < 8000, "{run}");
    let page = fs::read_to_string(lab.path("huge.html")).unwrap();
    assert!(page.len() < 200_000 && page.contains("Only a sample was read"));
    assert!(page.contains("a sample of") && page.contains("And 977 more"));
}

#[apply(on_cuda)]
fn markup_stays_text_in_the_terminal_in_json_and_in_markdown(lab: &Lab) {
    let folder = samples::marked_up(lab);
    let [text, json, markdown] = ["show", "show --json", "show --markdown"].map(|verb| {
        let run = Run::of(lab.krec_command(verb).arg(&folder));
        assert!(!run.exits(0).stdout.contains(|c| c != '\n' && is_obeyed(c)), "{run}");
        run
    });
    assert_eq!(json.json::<Value>()["kernel"], format!("kernel{MARKUP}"));

    let (mut code, mut rest, mut fenced) = (String::new(), String::new(), false);
    for event in Parser::new_ext(&markdown.stdout, Options::all()) {
        match event {
            Event::Start(Tag::CodeBlock(_)) | Event::End(TagEnd::CodeBlock) => fenced = !fenced,
            Event::Code(text) => code += &text,
            Event::Text(text) => *(if fenced { &mut code } else { &mut rest }) += &text,
            Event::Start(Tag::Link { .. } | Tag::Image { .. })
            | Event::Html(_)
            | Event::InlineHtml(_) => {
                panic!("{event:?} in {markdown}")
            }
            _ => {}
        }
    }
    assert!(!["EVIL", "LIVE", "@", "#", "`", "|"].iter().any(|it| rest.contains(it)), "{rest}");
    for start in MARKED_UP.map(|name| format!("{name}EVIL")) {
        text.shows(&[&start]);
        assert!(code.contains(&start), "no {start} in {markdown}");
    }
}

#[apply(on_cuda)]
fn mistakes_are_named_and_cost_no_file(lab: &Lab) {
    let recording = lab.record("shapes in-place", "");
    let (descriptor, files) = (&recording.captures()[0].path, files_in(&recording.path()));
    let onto = format!("show --html {}", descriptor.display());
    recording.krec(&onto).refuses(2, &["not a page that krec wrote"]);
    recording.krec("show --html absent/page.html").refuses(2, &["absent/page.html"]);
    recording.krec("show --html page.html --dtype 1=f32").refuses(2, &["argument 1"]);
    recording.krec("show --json --markdown").refuses(2, &["--json", "--markdown"]);
    assert!(files == files_in(&recording.path()) && !lab.path("page.html").exists());

    fs::copy(descriptor, lab.path("alone.json")).unwrap();
    lab.krec("show alone.json").refuses(2, &[".pack"]).shows(&["1000 as i32"]);
}
