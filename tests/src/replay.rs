//! What `krec replay --json` said.

use std::fs;
use std::path::PathBuf;

use krec_capture::{BufferId, Capture, Status};
use serde::Deserialize;

use crate::{Lab, Run, first_pointer};

/// The length of the programs' arrays: `COUNT` in `tests/programs/program.h`.
const COUNT: i64 = 1000;

/// One run of `krec replay --json`.
pub struct Replay {
    /// The process.
    pub run: Run,
    /// An entry for each capture.
    pub all: Vec<Replayed>,
}

/// An entry of `krec replay --json`. A field that may be null may still not be absent.
#[derive(Debug, Deserialize)]
#[expect(missing_docs, reason = "the fields are the command's own")]
pub struct Replayed {
    pub path: PathBuf,
    pub grid: [u32; 3],
    pub block: [u32; 3],
    #[serde(deserialize_with = "Option::deserialize")]
    pub verified: Option<bool>,
    #[serde(deserialize_with = "Option::deserialize")]
    pub reproduced: Option<bool>,
    pub times_ns: Vec<u64>,
    #[serde(deserialize_with = "Option::deserialize")]
    pub output: Option<PathBuf>,
    pub mismatches: Vec<Mismatch>,
    pub status: String,
    pub error: Option<String>,
    pub relocated_pointers: u64,
    pub warnings: Vec<String>,
    #[serde(deserialize_with = "Option::deserialize")]
    pub exact: Option<bool>,
    pub deviations: Vec<Deviation>,
    pub ignored_bytes: u64,
    #[serde(deserialize_with = "Option::deserialize")]
    pub diagnosis: Option<Diagnosis>,
}

/// How far the elements behind one pointer are from the recording.
#[derive(Debug, Deserialize)]
pub struct Deviation {
    pub argument: Option<usize>,
    pub within_tolerance: u64,
    pub beyond_tolerance: u64,
    pub max_absolute_error: f64,
    pub max_ulp: u64,
}

/// What is to blame for a mismatch.
#[derive(Debug, Deserialize)]
pub struct Diagnosis {
    cause: String,
    launches: u32,
    matched: u32,
}

/// One buffer whose contents differ from the recording.
#[derive(Debug, Deserialize)]
#[expect(missing_docs, reason = "the fields are the command's own")]
pub struct Mismatch {
    pub buffer: BufferId,
    pub offset: u64,
    pub bytes: u64,
    pub argument: Option<usize>,
    pub global: Option<String>,
    pub recorded: serde_json::Value,
    pub replayed: serde_json::Value,
}

impl Replay {
    #[track_caller]
    pub(crate) fn new(lab: &Lab, run: Run, status: i32) -> Self {
        let mut all: Vec<Replayed> = run.exits(status).json();
        for one in &mut all {
            one.path = lab.path(&one.path);
            one.output = one.output.take().map(|output| lab.path(output));
        }
        Self { run, all }
    }

    /// The one entry.
    #[track_caller]
    pub fn only(&self) -> &Replayed {
        assert!(self.all.len() == 1, "expected one capture to be replayed: {}", self.run);
        &self.all[0]
    }
}

impl Replayed {
    /// The one mismatch.
    #[track_caller]
    pub fn mismatch(&self) -> &Mismatch {
        assert!(self.verified == Some(false) && self.mismatches.len() == 1, "{self:#?}");
        &self.mismatches[0]
    }

    /// The cause of the mismatch, the launches at the recorded shape, and how many of them verified.
    #[track_caller]
    pub fn cause(&self) -> (&str, u32, u32) {
        let diagnosis = self.diagnosis.as_ref().unwrap_or_else(|| panic!("{self:#?}"));
        (&diagnosis.cause, diagnosis.launches, diagnosis.matched)
    }

    /// A buffer in the saved output, as 64-bit integers.
    #[track_caller]
    pub fn saved(&self, buffer: BufferId) -> Vec<i64> {
        let folder = self.output.as_ref().expect("the output was saved");
        let path = folder.join(format!("buffer-{}.bin", buffer.0));
        let bytes = fs::read(&path).unwrap_or_else(|error| panic!("{}: {error}", path.display()));
        bytes.as_chunks().0.iter().copied().map(i64::from_le_bytes).collect()
    }

    /// Asserts that the array to which the first pointer points was saved as `first + step * i`.
    #[track_caller]
    pub fn gave_line(&self, first: i64, step: i64) {
        let descriptor = Capture::open(&self.path).expect("it was replayed").descriptor;
        assert_eq!(descriptor.status, Status::Complete);
        let (buffer, offset) = first_pointer(&descriptor);
        self.saved_line(buffer, offset.max(0), first, step);
    }

    /// Asserts that the array `offset` bytes into a saved buffer is `first + step * i`.
    #[track_caller]
    pub fn saved_line(&self, buffer: BufferId, offset: i64, first: i64, step: i64) {
        let saved = self.saved(buffer);
        for index in 0..COUNT {
            let at = usize::try_from(offset / 8 + index).expect("the array lies in its buffer");
            assert_eq!(saved[at], first + step * index, "element {index} of buffer {buffer:?}");
        }
    }
}
