//! The self-test: `krec record` and `krec replay --verify` of a kernel that has run without them.

use std::path::{Path, PathBuf};
use std::{env, fs};

use krec_capture::{BufferId, Capture, Status};
use krec_device::checkup::{Vendor, self_test};
use serde::Deserialize;

use super::children::Children;
use super::finding::Finding;
use super::probe::ORDINAL;

const RECORD: &str = "record";
pub const REPLAY: &str = "replay";
const REPORT: &str = "report a bug in krec, with the output of `krec doctor --json`";

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

/// `arena` is what the user's `KREC_ARENA` says.
pub fn run(vendor: &Vendor, children: &Children, arena: Option<bool>) -> Vec<Finding> {
    let (capture, buffer) = match record(vendor, children, arena) {
        Ok(recorded) => recorded,
        Err(error) => {
            let remedy = format!(
                "make sure that the shim is of the same build as krec, and try without other \
                 preloaded libraries or with KREC_ARENA=off; else {REPORT}"
            );
            return vec![Finding::failed(RECORD, error).remedy(remedy)];
        }
    };
    let replayed = match replay(vendor, children, &capture, buffer) {
        Ok(()) => Finding::ok(REPLAY, "it verifies, and has the right values"),
        Err(error) => Finding::failed(REPLAY, error).remedy(REPORT),
    };
    vec![Finding::ok(RECORD, "the launch is captured, and its results are unchanged"), replayed]
}

/// Gives the capture, and the buffer of its argument.
fn record(
    vendor: &Vendor,
    children: &Children,
    arena: Option<bool>,
) -> Result<(PathBuf, BufferId)> {
    let (recording, krec) = (children.folder(vendor).join("recording"), env::current_exe()?);
    children.run(vendor, |command| {
        command.env("KREC_RANK", "all").env("KREC_DIR", &recording).env("KREC_REPORT", "1");
        command.envs(arena.map(|is_on| ("KREC_ARENA", if is_on { "on" } else { "off" })));
        children.as_doctor(command.args(["record", "--"]).arg(krec), vendor, "--launch");
    })?;
    let problem = |what: &str| format!("{what}{}", children.last_words(vendor));
    let paths = krec_capture::find(&recording).unwrap_or_default();
    let path = paths.into_iter().next().ok_or_else(|| problem("nothing was captured"))?;
    let descriptor = Capture::open(&path)?.descriptor;
    if descriptor.kernel != self_test::KERNEL || descriptor.status != Status::Complete {
        return Err(problem(&format!("the capture is {}", descriptor.status)).into());
    }
    let mut pointers = descriptor.arguments.iter().flat_map(|argument| &argument.pointers);
    let pointee = pointers.find_map(|pointer| pointer.target.captured());
    Ok((path, pointee.ok_or_else(|| problem("the kernel's buffer was not captured"))?.0))
}

fn replay(vendor: &Vendor, children: &Children, capture: &Path, buffer: BufferId) -> Result<()> {
    #[derive(Deserialize)]
    struct Replayed {
        verified: Option<bool>,
    }
    let folder = children.folder(vendor);
    let (ordinal, outputs) = (fs::read_to_string(folder.join(ORDINAL))?, folder.join("outputs"));
    let ended = children.run(vendor, |command| {
        command.args(["replay", "--verify", "--rechecks=0", "--json", "--device-id", &ordinal]);
        let save = ["--save-output".as_ref(), outputs.as_os_str()].join("=".as_ref());
        command.arg(save).arg(capture);
    });
    // Verifying alone would pass a capture whose two snapshots are wrong in the same way. And a
    // wrong value says more than the status of a mismatch.
    let saved = fs::read_dir(&outputs).ok().and_then(|mut entries| entries.next()?.ok());
    let data = saved.and_then(|it| fs::read(it.path().join(format!("buffer-{buffer}.bin"))).ok());
    let values = data.as_deref().map(self_test::check).transpose()?;
    match serde_json::from_slice::<[Replayed; 1]>(&ended?)? {
        [Replayed { verified: Some(true) }] => Ok(values.ok_or("its output was not saved")?),
        _ => Err("its output was not verified".into()),
    }
}
