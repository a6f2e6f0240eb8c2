//! What a watch tells the user to do once it has found a launch.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::{env, fs};

use krec_capture::{Argument, Descriptor, Status, Target, printable};
use krec_settings::{Job, Settings, VARIABLES, shell};

use crate::recorder::Selected;

/// The lines that follow a finding.
pub fn next_steps(descriptor: &Descriptor, selected: &Selected, settings: &Settings) -> String {
    let path = shell::quote(settings.dir.join(descriptor.file_name()));
    if descriptor.status != Status::NoMemory {
        return format!(
            "krec: it is captured. To look at it, and to make a small file to send:\n\
             krec:   krec show {path}\n\
             krec:   krec reduce {path} -o bug.krec\n"
        );
    }
    let mut text = format!("krec:   {}\n", descriptor.shape);
    for (index, argument) in descriptor.arguments.iter().enumerate() {
        text += &format!("krec:   argument {index}: {}\n", describe(argument, descriptor));
    }
    text += &format!("krec: it is listed, without memory:\nkrec:   krec show {path}\n");
    text + &rerun(selected, settings)
}

fn describe(argument: &Argument, descriptor: &Descriptor) -> String {
    let place = |id, offset: i64| {
        let name = match descriptor.global(id) {
            Some(global) => printable(&global.name, 100),
            None => format!("buffer {id}"),
        };
        let size =
            descriptor.buffer(id).map_or("freed".into(), |it| format!("{} bytes", it.size.0));
        format!("{name} ({size}) at offset {offset}")
    };
    let target = |target| match target {
        Target::Inside { buffer, offset }
        | Target::Outside { buffer, offset }
        | Target::Freed { buffer, offset } => place(buffer, offset),
        Target::Unknown => "no known buffer".into(),
    };
    let Argument { bytes, pointers, .. } = argument;
    let value = match bytes.len() {
        ..=8 => {
            let value = bytes.iter().rev().fold(0, |value, &byte| value << 8 | u64::from(byte));
            if pointers.is_empty() {
                format!("{value} ({value:#x})")
            } else {
                format!("{value:#x}")
            }
        }
        size => format!("{size} bytes"),
    };
    pointers.iter().fold(value, |text, pointer| match bytes.len() {
        ..=8 => format!("{text}, {}", target(pointer.target)),
        _ => format!("{text}; byte {}: {}", pointer.at, target(pointer.target)),
    })
}

/// The command that watches this launch alone, with its memory.
pub fn rerun(selected: &Selected, settings: &Settings) -> String {
    let job = Job::current();
    let mut variables: Vec<(_, OsString)> = vec![
        ("KREC_ON", "fault".into()),
        ("KREC_MEMORY", "reachable".into()),
        ("KREC_KERNEL", shell::only(&selected.site.kernel).into()),
        ("KREC_LAUNCH", selected.launch_index.to_string().into()),
        ("KREC_DIR", settings.dir.join("with-memory").into()),
    ];
    variables.extend(job.has_peers.then(|| ("KREC_RANK", job.rank.to_string().into())));
    for name in VARIABLES.iter().map(|variable| variable.name) {
        let is_new = variables.iter().all(|(set, _)| *set != name);
        variables.extend(env::var_os(name).filter(|_| is_new).map(|value| (name, value)));
    }
    let command = env::var(shell::VARIABLE).map(|line| printable(&line, usize::MAX));
    let command = command.unwrap_or_else(|_| {
        variables.extend(env::var_os("LD_PRELOAD").map(|value| ("LD_PRELOAD", value)));
        first_watched_command()
    });
    let variables: String =
        variables.iter().map(|(name, value)| format!("{name}={} ", shell::quote(value))).collect();
    let launcher = if job.has_peers { ", under the same launcher if it needs one" } else { "" };
    format!(
        "krec: to capture it with its memory, run this{launcher}. Leave out KREC_LAUNCH if the order of \
         launches varies.\n\
         krec:   {variables}{command}\n"
    )
}

/// The command of this process, or of its furthest ancestor that was started under a watch too. A
/// worker's own is of no use without its parent.
fn first_watched_command() -> String {
    let list = |pid: u32, file| fs::read(format!("/proc/{pid}/{file}")).unwrap_or_default();
    let watched_parent = |&pid: &u32| {
        let status = String::from_utf8_lossy(&list(pid, "status")).into_owned();
        let parent =
            status.lines().find_map(|line| line.strip_prefix("PPid:")?.trim().parse().ok())?;
        let environment = list(parent, "environ");
        let has = |name: &str| {
            environment.split(|&byte| byte == 0).any(|it| it.starts_with(name.as_bytes()))
        };
        (has("KREC_ON=") && has("LD_PRELOAD=")).then_some(parent)
    };
    let first = std::iter::successors(Some(std::process::id()), watched_parent).last();
    let words = first.map(|pid| list(pid, "cmdline")).unwrap_or_default();
    let words = words.strip_suffix(&[0]).unwrap_or(&words);
    shell::line(words.split(|&byte| byte == 0).map(OsStr::from_bytes))
}
