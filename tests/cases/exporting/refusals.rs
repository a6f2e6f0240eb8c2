//! What `krec export` refuses, and that it then leaves nothing behind.

use std::fs;

use krec_capture::{Attribute, Descriptor};

use crate::prelude::*;

#[apply(on_cuda)]
fn only_a_new_or_empty_folder_is_written(lab: &Lab) {
    let recording = lab.record("shapes in-place", "");
    fs::create_dir(lab.path("empty")).unwrap();
    for folder in ["empty", "new/below/"] {
        recording.krec(&format!("export -o {folder}")).exits(0).shows(&[folder]);
        assert!(lab.path(folder).join("Makefile").is_file());
    }
    let before = files_in(&lab.path(""));
    assert!(!before.keys().any(|path| path.to_string_lossy().contains("krec-export")));
    recording.krec("export -o empty").refuses(2, &["empty is not empty"]);
    recording.krec("export -o empty/Makefile").refuses(2, &["cannot write empty/Makefile"]);
    assert_eq!(files_in(&lab.path("")), before);
}

#[apply(on_cuda)]
fn a_capture_that_a_reproducer_cannot_run_is_refused_by_name(lab: &Lab) {
    let listed = lab.record("shapes in-place", "KREC_MEMORY=none");
    let recording = lab.record("shapes in-place", "");
    let (original, entries) = (recording.only(), || fs::read_dir(lab.path("")).unwrap().count());
    let before = entries();
    listed.krec("export -o out").refuses(2, &["KREC_MEMORY=none"]);
    recording.krec("export -o out --rtol 1e-5").refuses(2, &["--dtype"]);
    let refused = |words: &str, change: fn(&mut Descriptor)| {
        recording.edit(|descriptor| {
            *descriptor = original.clone();
            change(descriptor);
        });
        recording.krec("export -o out").refuses(2, &[words]);
        assert_eq!(entries(), before, "{words}");
    };
    refused("launch.novel", |it| it.attributes.push(Attribute::new("launch.novel", 1)));
    refused("jit.novel", |it| it.image.options.push(Attribute::new("jit.novel", 1)));
    refused("samplers", |it| it.attributes.push(Attribute::new("arguments.handles", 1)));
    refused("no kernel absent", |it| it.kernel = "absent".into());
    refused("its arguments have", |it| it.arguments.truncate(2));
    // This is found only after some files have been written.
    refused("damaged", |it| it.buffers[0].epilogue = Some(it.image.parts[0].root));
}
