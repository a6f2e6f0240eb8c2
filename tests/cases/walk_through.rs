//! Runs the commands of docs/bug-reports.md, and looks for the output that it shows.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use regex::Regex;

use crate::prelude::*;

const PAGE: &str = include_str!("../../docs/bug-reports.md");

/// Each command, with the lines that follow it.
fn commands() -> Vec<(&'static str, Vec<&'static str>)> {
    let blocks = PAGE.split("```console\n").skip(1).filter_map(|rest| rest.split("```").next());
    let mut commands = Vec::new();
    for line in blocks.flat_map(str::lines) {
        match line.strip_prefix("$ ") {
            Some(command) => commands.push((command, Vec::new())),
            None => commands.last_mut().expect("a block starts with a command").1.push(line),
        }
    }
    commands
}

#[apply(on_cuda)]
fn each_command_prints_what_the_page_shows(lab: &Lab) {
    lab.needs_simulator();
    for (name, program) in [("app", "watch fault"), ("train", "watch nan")] {
        let [path, scenario] = &lab.program(program)[..] else { panic!("two words") };
        fs::write(lab.path(name), format!("#!/bin/sh\nexec {path:?} {scenario:?}\n")).unwrap();
        fs::set_permissions(lab.path(name), fs::Permissions::from_mode(0o700)).unwrap();
    }
    assert!(commands().len() > 10);
    for (command, shown) in commands() {
        let mut shell = lab.command("sh");
        shell.args(["-c", &format!("PATH=$0:$PATH; exec 2>&1; {command}")]);
        let run = Run::of(shell.arg(lab.shim().parent().unwrap()));
        let mut printed = run.stdout.lines();
        for line in shown.iter().filter(|line| **line != "…") {
            let pattern = Regex::new(&format!("^{}$", regex::escape(line).replace('…', ".*")));
            let pattern = pattern.unwrap();
            assert!(printed.any(|it| pattern.is_match(it)), "expected {line:?} next: {run}");
        }
    }
}
