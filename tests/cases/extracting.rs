//! `krec extract`.

use std::fs::{self, File};
use std::os::fd::FromRawFd;
use std::os::unix::fs::{FileExt, MetadataExt, symlink};
use std::process::Stdio;

use krec_capture::element::ElementType;
use krec_capture::{BufferId, Pointer};
use krec_test_tools::tool;
use serde_json::{Value, json};

use crate::prelude::*;

#[track_caller]
fn extract(lab: &Lab, flags: &str) -> Vec<u8> {
    lab.krec(&format!("extract {flags} -o extracted")).exits(0);
    fs::read(lab.path("extracted")).unwrap()
}

fn names_in(lab: &Lab, folder: &str) -> Vec<String> {
    let entries = fs::read_dir(lab.path(folder)).unwrap();
    let mut names: Vec<_> =
        entries.map(|it| it.unwrap().file_name().into_string().unwrap()).collect();
    names.sort();
    names
}

/// A capture named `it`, with arguments of every kind.
fn various(lab: &Lab) {
    let pointer = |at, target| [Pointer { at, target }];
    let (buffer, offset) = (BufferId(2), 1);
    Staged::new(lab, "it")
        .image(&[b"first", b"second"])
        .buffer(1, b"abcdefgh", b"abcdefgX")
        .buffer(2, b"ijkl", b"Xjkl")
        .buffer(3, b"mn", b"op")
        .named("_ZN4demo5tableE", &[])
        .pointer(1, 2)
        .argument(&floats([1.5]), &[])
        .argument(b"sizepointer.", &pointer(4, Target::Inside { buffer, offset }))
        .pointer(1, -4)
        .argument(b"dangling", &pointer(0, Target::Freed { buffer: BufferId(9), offset }))
        .publish();
}

#[apply(on_cuda)]
fn a_recorded_argument_is_what_the_program_passed_and_got(lab: &Lab) {
    lab.record("inexact sum", "");
    lab.remove_driver();
    assert_eq!(extract(lab, "recording-0 --arg 2"), floats((1..=1000).map(|n| 1.0 / n as f32)));
    assert_eq!(extract(lab, "recording-0 --arg 3"), 1000_u32.to_le_bytes());
    assert_eq!(extract(lab, "recording-0 --arg 0 --shape 4"), [0; 4]);
    let total = extract(lab, "recording-0 --arg 0 --shape 4 --after");
    assert!((7.485..7.486).contains(&f32::from_le_bytes(total[..].try_into().unwrap())));
    assert_eq!(extract(lab, "recording-0 --global last_total --after"), total);
}

#[apply(on_cuda)]
fn each_way_to_name_data_gives_its_bytes(lab: &Lab) {
    various(lab);
    for (flags, expected) in [
        ("--arg 0", "cdefgh"),
        ("--arg 0 --after --offset -1", "bcdefgX"),
        ("--arg 0 --dtype u16 --raw --shape 2 --strides -1", "cdab"),
        ("--arg 2", "sizepointer."),
        ("--arg 3 --offset 4 --shape -1,3", "abcdef"),
        ("--buffer 2 --after", "Xjkl"),
        ("--buffer 2 --offset 4", ""),
        ("--global demo::table", "mn"),
        ("--image", "first"),
        ("--image --part 1", "second"),
    ] {
        assert_eq!(extract(lab, &format!("it {flags}")), expected.as_bytes(), "{flags}");
        assert_eq!(lab.krec(&format!("extract it {flags} -o -")).exits(0).stdout, expected);
    }
    assert_eq!(fs::metadata(lab.path("extracted")).unwrap().mode() & 0o777, 0o600);
    lab.krec("extract it --arg 2 -o extracted").says(&["byte 4", "--buffer 2 --offset 1"]);
    lab.krec("extract it --image -o extracted").says(&["2 parts", "--part"]);
    lab.krec("extract it --arg 0 --dtype f32 -o extracted").says(&["left out the last 2 bytes"]);
}

#[apply(on_cuda)]
fn numpy_loads_every_type_and_view_with_the_right_values(lab: &Lab) {
    let Some(python) = tool("triton").map(|tool| tool.join("bin/python")) else { return };
    // Every pattern of 8 and of 16 bits, then a chunk of zeros, and then some more.
    let mut raw: Vec<_> = (0..=u16::MAX).flat_map(u16::to_le_bytes).collect();
    raw.extend([0; 1 << 17].into_iter().chain(1..=99));
    fs::write(lab.path("raw"), &raw).unwrap();
    Staged::new(lab, "it").buffer(1, &raw, &raw).pointer(1, 0).publish();

    let views = [
        "f64:3",
        "f32:8:5,7,3",
        "i16:0:300,200:1,300",
        "bf16:131070:64,3:-1000,-1",
        "u64:65531:2,4,3:0,9,2",
        "f8e4m3:40:6,1,5:1,99999999,1",
        "bool:9:1",
    ];
    let whole = ElementType::ALL.iter().map(|of| format!("{of}:0"));
    let mut check = lab.command(python);
    check
        .arg(concat!(env!("CARGO_MANIFEST_DIR"), "/programs/frameworks/check_arrays.py"))
        .arg("raw");
    for (index, case) in whole.chain(views.map(String::from)).enumerate() {
        let flags =
            ["--dtype", "--offset", "--shape", "--strides"].into_iter().zip(case.split(':'));
        let mut command = lab.krec_command(&format!("extract it --arg 0 -o {index}.npy"));
        Run::of(command.args(flags.flat_map(<[_; 2]>::from))).exits(0);
        check.arg(format!("{index}.npy:{case}"));
    }
    lab.krec("extract it --all --dtype f16 -o all").exits(0);
    let arrays = ElementType::ALL.len() + views.len() + 1;
    Run::of(check.arg("all/arg-0-before.npy:f16:0")).exits(0).shows(&[&format!("{arrays} arrays")]);
}

#[apply(on_cuda)]
fn all_writes_every_argument_and_what_changed_with_a_listing(lab: &Lab) {
    various(lab);
    lab.krec("extract it --all --image --dtype 1=f32 -o all").exits(0);
    let expected = [
        ("arg-0-before.bin", &b"cdefgh"[..]),
        ("arg-0-after.bin", b"cdefgX"),
        ("arg-1.npy", &extract(lab, "it --arg 1 --dtype f32")),
        ("arg-2.bin", b"sizepointer."),
        ("arg-2-at-4-before.bin", b"jkl"),
        ("arg-3-before.bin", b"abcdefgh"),
        ("arg-3-after.bin", b"abcdefgX"),
        ("arg-4.bin", b"dangling"),
        ("image-0.bin", b"first"),
        ("image-1.bin", b"second"),
    ];
    let read = |name: &str| fs::read(lab.path("all").join(name)).unwrap();
    let listing: Value = serde_json::from_slice(&read("listing.json")).unwrap();
    for (index, (name, bytes)) in expected.into_iter().enumerate() {
        assert_eq!((&listing["files"][index]["file"], &read(name)[..]), (&json!(name), bytes));
    }
    assert_eq!(
        listing["files"][4]["pointer"],
        json!({"at": 4, "kind": "inside", "buffer": 2, "offset": 1})
    );
    assert_eq!(names_in(lab, "all").len(), expected.len() + 1);
    assert_eq!(fs::metadata(lab.path("all")).unwrap().mode() & 0o777, 0o700);

    lab.krec("extract it --all -o all").refuses(2, &["all is not empty"]);
    fs::create_dir(lab.path("empty")).unwrap();
    lab.krec("extract it --all --image --dtype 1=f32 -o empty").exits(0);
    assert_eq!(names_in(lab, "empty"), names_in(lab, "all"));
}

#[apply(on_cuda)]
fn bad_input_is_named_and_changes_no_file(lab: &Lab) {
    various(lab);
    let mut faulted = Staged::new(lab, "faulted");
    faulted.buffer(1, &[1], &[1]).with(|it| it.status = Status::Faulted).publish();
    fs::write(lab.path("mine.npy"), "mine").unwrap();
    symlink(lab.path("it").join(&names_in(lab, "it")[0]), lab.path("link")).unwrap();
    let pack = format!("it --arg 0 -o it/packs/{}", names_in(lab, "it/packs")[1]);
    let files = files_in(&lab.path(""));
    let huge = "--shape 2,2 --strides 9223372036854775807,-9223372036854775808";
    for (flags, words) in [
        ("it --arg 5", ["argument 5", "has 5 arguments"]),
        ("it --arg 4", ["buffer 9", "freed"]),
        ("it --arg 3", ["byte -4", "--offset"]),
        ("it --buffer 7", ["no such buffer", "1, 2, 3"]),
        ("it --global table", ["no such global", "demo::table"]),
        ("it --arg 0 --shape 4", ["bytes 2 to 9", "there are 8"]),
        ("it --arg 0 --shape 3 --strides -1", ["bytes -2 to 3", "there are 8"]),
        ("it --arg 0 --shape -1,4", ["6 bytes", "row"]),
        ("it --arg 0 --shape 2,2 --strides 1", ["2 lengths", "--strides 1"]),
        ("it --arg 0 --shape -1 --strides 1", ["--strides", "-1"]),
        ("it --arg 0 --shape 4294967296,4294967296", ["--shape", "more elements"]),
        (&format!("it --arg 0 {huge}"), ["would span", "there are 8"]),
        ("it --arg 0 --offset 9223372036854775807", ["would lie", "there are 8"]),
        ("it --arg 0 --raw", ["mine.npy", "raw bytes"]),
        ("it --arg 0 --buffer 1", ["--arg", "--buffer"]),
        ("it --all", ["mine.npy", "Not a directory"]),
        ("it", ["required", "--arg"]),
        ("faulted --buffer 1 --after", ["no epilogue", "faulted"]),
    ] {
        lab.krec(&format!("extract {flags} --dtype u16 -o mine.npy")).refuses(2, &words);
    }
    for (flags, words) in [
        ("it --arg 0 -o mine.npy", ["mine.npy", "--dtype"]),
        ("it --arg 0 -o nowhere/x", ["cannot write nowhere/x", ""]),
        ("it --arg 0 -o it", ["cannot write it", "directory"]),
        ("it --image --part 2 -o x", ["2 parts", "from 0"]),
        ("it --all --dtype 5=u8 -o x", ["argument 5", "has 5 arguments"]),
        ("it --arg 0 -o link", ["link", "would change a capture"]),
        ("link --arg 0 -o it/new.json", ["new.json", "its recording"]),
        (&pack, [".pack", "would change a capture"]),
    ] {
        lab.krec(&format!("extract {flags}")).refuses(2, &words);
    }
    assert!(files_in(&lab.path("")) == files, "a file has changed");
}

#[apply(on_cuda)]
fn damage_that_shows_late_leaves_no_part_of_a_file(lab: &Lab) {
    let bytes = floats((0..40_000).map(|n| n as f32));
    Staged::new(lab, "it").buffer(1, &bytes, &bytes).pointer(1, 0).publish();
    let pack = lab.path("it/packs").join(&names_in(lab, "it/packs")[1]);
    File::options().write(true).open(pack).unwrap().write_all_at(b"damage", 150_000).unwrap();
    fs::write(lab.path("mine"), "mine").unwrap();
    let names = names_in(lab, "");
    lab.krec("extract it --arg 0 -o mine").refuses(2, &["damaged"]);
    lab.krec("extract it --all -o all").refuses(2, &["damaged"]);
    assert_eq!((names_in(lab, ""), fs::read(lab.path("mine")).unwrap()), (names, b"mine".into()));
}

#[apply(on_cuda)]
fn zeros_stay_holes_and_a_stream_ends_with_its_reader_and_spares_a_terminal(lab: &Lab) {
    Staged::new(lab, "it").sparse(1, 4 << 30, &[], &[(2 << 30, b"here")]).publish();
    lab.krec("extract it --buffer 1 --after -o pool").exits(0);
    let (file, mut bytes) = (File::open(lab.path("pool")).unwrap(), [0; 4]);
    file.read_exact_at(&mut bytes, 2 << 30).unwrap();
    let found = file.metadata().unwrap();
    assert_eq!((&bytes, found.len(), found.blocks() * 512 < MIB), (b"here", 4 << 30, true));

    let to = |stdout: Stdio| {
        lab.krec_command("extract it --buffer 1 -o -").stdout(stdout).output().unwrap()
    };
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    assert!(to(writer.into()).status.success());
    // SAFETY: the call touches no memory, and the descriptor that it returns is ours alone.
    let terminal = unsafe {
        let descriptor =
            libc::posix_openpt(libc::O_RDWR | libc::O_NOCTTY | libc::O_CLOEXEC | libc::O_NONBLOCK);
        assert!(descriptor >= 0, "no terminal can be had");
        File::from_raw_fd(descriptor)
    };
    let refused = to(terminal.into());
    assert!(
        refused.status.code() == Some(2)
            && String::from_utf8_lossy(&refused.stderr).contains("garble")
    );
}

#[apply(on_cuda)]
fn a_fault_that_was_listed_without_memory_gives_only_its_arguments(lab: &Lab) {
    let recording = lab.record_any("watch fault 2", "KREC_ON=fault KREC_MEMORY=none");
    recording.krec("extract --all --dtype f32 -o all").exits(0);
    assert_eq!(
        names_in(lab, "all"),
        ["arg-0.bin", "arg-1.bin", "arg-2.bin", "arg-3.bin", "listing.json"]
    );
}
