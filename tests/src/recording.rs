//! A recording directory, with the run that made it.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use krec_capture::{Buffer, BufferId, Capture, Descriptor, Target};
use serde::Deserialize;

use crate::{Lab, Replay, Run};

/// What one run under krec left behind.
pub struct Recording<'a> {
    lab: &'a Lab,
    /// The directory, relative to the lab.
    pub name: String,
    /// The recorded program's run.
    pub run: Run,
}

/// An entry of `krec list --json`. No field but `work_items` may be absent.
#[derive(Debug, Deserialize)]
#[expect(missing_docs, reason = "the fields are the command's own")]
pub struct Listed {
    pub path: PathBuf,
    pub api: String,
    pub kernel: String,
    pub grid: [u32; 3],
    pub block: [u32; 3],
    pub shared_bytes: u32,
    pub work_items: Option<[u32; 3]>,
    pub launch_index: u64,
    pub occurrences: u64,
    pub status: String,
    #[serde(deserialize_with = "Option::deserialize")]
    pub symptom: Option<String>,
    pub memory_bytes: u64,
    pub warnings: Vec<String>,
    pub host: String,
    pub pid: u32,
    pub rank: u32,
    pub device: u32,
}

impl<'a> Recording<'a> {
    /// The directory `name` in `lab`, which `run` recorded into.
    pub fn new(lab: &'a Lab, name: &str, run: Run) -> Self {
        Self { lab, name: name.into(), run }
    }

    /// Asserts that the program printed and ended as it did in `bare`, a run without krec.
    #[track_caller]
    pub fn behaves_as(self, bare: &Run) -> Self {
        let run = &self.run;
        assert!(
            (run.status, &run.stdout) == (bare.status, &bare.stdout),
            "the program behaves differently under krec\n\nWITHOUT: {bare}\nWITH: {run}"
        );
        self
    }

    /// The directory's full path.
    pub fn path(&self) -> PathBuf {
        self.lab.path(&self.name)
    }

    /// Every capture in launch order; none if the directory was never made.
    pub fn captures(&self) -> Vec<Capture> {
        let entries = fs::read_dir(self.path()).into_iter().flatten();
        let mut captures: Vec<_> = entries
            .map(|entry| entry.expect("the directory is readable").path())
            .filter(|path| path.extension().is_some_and(|extension| extension == "json"))
            .map(|path| Capture::open(&path).unwrap_or_else(|error| panic!("{error}")))
            .collect();
        captures.sort_by_key(|capture| capture.descriptor.launch_index);
        captures
    }

    /// The descriptors, of which there must be `N`.
    #[track_caller]
    pub fn descriptors<const N: usize>(&self) -> [Descriptor; N] {
        let all: Vec<_> = self.captures().into_iter().map(|capture| capture.descriptor).collect();
        assert!(all.len() == N, "expected {N} captures, found {}: {}", all.len(), self.run);
        all.try_into().expect("the length was checked")
    }

    /// The one descriptor.
    #[track_caller]
    pub fn only(&self) -> Descriptor {
        let [descriptor] = self.descriptors();
        descriptor
    }

    /// Changes the one descriptor, on disk.
    #[track_caller]
    pub fn edit(&self, change: impl FnOnce(&mut Descriptor)) {
        let mut descriptor = self.only();
        change(&mut descriptor);
        let json = serde_json::to_vec(&descriptor).expect("a descriptor is JSON");
        fs::write(&self.captures()[0].path, json).expect("the descriptor is writable");
    }

    /// Asserts which launches were captured.
    #[track_caller]
    pub fn holds_launches(&self, expected: &[u64]) -> &Self {
        let captures = self.captures();
        let found: Vec<_> = captures.iter().map(|one| one.descriptor.launch_index).collect();
        assert!(found == expected, "expected launches {expected:?}, found {found:?}: {}", self.run);
        self
    }

    /// The bytes in all of the directory's files.
    pub fn disk_bytes(&self) -> usize {
        files_in(&self.path()).values().map(Vec::len).sum()
    }

    /// Runs `krec list --json`, which must succeed.
    #[track_caller]
    pub fn list(&self, flags: &str) -> Vec<Listed> {
        self.krec(&format!("list --json {flags}")).exits(0).json()
    }

    /// Runs a verb of `krec`, with its flags, on the directory.
    pub fn krec(&self, verb: &str) -> Run {
        self.lab.krec(&format!("{verb} {}", self.name))
    }

    /// Runs `krec replay --json`, which must exit with `status`.
    #[track_caller]
    pub fn replay(&self, flags: &str, status: i32) -> Replay {
        Replay::new(self.lab, self.krec(&format!("replay {flags} --json")), status)
    }

    /// Asserts that every capture that `flags` select verifies, and that there is one.
    #[track_caller]
    pub fn verifies(&self, flags: &str) -> Replay {
        let replay = self.replay(&format!("--verify {flags}"), 0);
        let verified = replay.all.iter().all(|one| one.verified == Some(true));
        assert!(verified && !replay.all.is_empty(), "expected all to verify: {}", replay.run);
        replay
    }

    /// Asserts that the one capture that `flags` select verifies, and leaves `first + step * i` in
    /// the array that its first pointer points to. Verifying alone would also pass a capture whose
    /// two snapshots are wrong in the same way.
    #[track_caller]
    pub fn gives_line(&self, flags: &str, first: i64, step: i64) -> Replay {
        let replay = self.verifies(&format!("--save-output {flags}"));
        replay.only().gave_line(first, step);
        replay
    }

    /// As [`gives_line`](Self::gives_line) for every capture, with a first element and a step each.
    #[track_caller]
    pub fn gives_lines(&self, lines: &[(i64, i64)]) {
        let replay = self.verifies("--save-output");
        assert!(replay.all.len() == lines.len(), "expected {} captures: {}", lines.len(), self.run);
        for (replayed, &(first, step)) in replay.all.iter().zip(lines) {
            replayed.gave_line(first, step);
        }
    }
}

/// What the one pointer in an argument points to.
#[track_caller]
pub fn pointer_in(descriptor: &Descriptor, argument: usize) -> Target {
    match descriptor.arguments[argument].pointers[..] {
        [pointer] => pointer.target,
        ref others => panic!("expected one pointer in argument {argument}, found {others:?}"),
    }
}

/// The buffer and offset of the first pointer in the arguments that belongs to captured memory.
#[track_caller]
pub fn first_pointer(descriptor: &Descriptor) -> (BufferId, i64) {
    let mut pointers = descriptor.arguments.iter().flat_map(|argument| &argument.pointers);
    pointers.find_map(|pointer| pointer.target.captured()).expect("an argument points to a buffer")
}

/// The captured buffer that an argument's pointer belongs to.
#[track_caller]
pub fn pointee(descriptor: &Descriptor, argument: usize) -> &Buffer {
    let (id, _) = pointer_in(descriptor, argument).captured().expect("its buffer was captured");
    descriptor.memory().find(|buffer| buffer.id == id).expect("the descriptor lists the buffer")
}

/// Every file under `folder`, with its contents.
pub fn files_in(folder: &Path) -> BTreeMap<PathBuf, Vec<u8>> {
    let mut files = BTreeMap::new();
    for entry in fs::read_dir(folder).expect("the folder exists") {
        let path = entry.expect("the folder is readable").path();
        if path.is_dir() {
            files.extend(files_in(&path));
        } else {
            files.insert(path.clone(), fs::read(path).expect("the file is readable"));
        }
    }
    files
}
