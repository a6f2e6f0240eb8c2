//! What a new bundle discloses, as `pack` and `reduce` say it.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use krec_capture::{Capture, Size, count, printable};
use krec_replay::report::Disclosure;
use serde::Serialize;

use crate::exit::Failure;

/// A bundle that has just been written, as `--json` prints it.
#[derive(Serialize)]
pub struct Written {
    path: String,
    bytes: Size,
    #[serde(rename = "captures", serialize_with = "paths")]
    pub captures: Vec<Capture>,
    discloses: Disclosure,
}

fn paths<S: serde::Serializer>(captures: &[Capture], to: S) -> Result<S::Ok, S::Error> {
    to.collect_seq(captures.iter().map(|capture| capture.path.to_string_lossy()))
}

impl Written {
    /// Reads the file back, so that what is said is what it holds.
    pub fn read(path: &Path) -> Result<Self, Failure> {
        let captures = krec_capture::open_all(path)?.into_iter().collect::<Result<Vec<_>, _>>()?;
        let file = fs::metadata(path).map_err(krec_capture::Error::io("read", path))?;
        let (path, discloses) = (path.to_string_lossy().into(), Disclosure::of(&captures)?);
        Ok(Self { path, bytes: Size(file.len()), captures, discloses })
    }

    pub fn heading(&self) -> String {
        let captures = count(self.captures.len() as u64, "capture", "captures");
        format!("wrote {}: {captures}, {}", self.path, self.bytes)
    }

    /// `data` says what it holds of device memory, if the caller knows better.
    pub fn disclosure(&self, data: Option<String>) -> Vec<String> {
        let it = &self.discloses;
        let data = data.unwrap_or_else(|| match it.bytes_before + it.bytes_after {
            Size::ZERO => "no device memory but zeros".into(),
            _ => format!(
                "{} of device memory from before the launch, and {} from after it; krec reduce \
                 keeps only what the kernel needs",
                it.bytes_before, it.bytes_after
            ),
        });
        let images = count(it.images, "whole program image", "whole program images");
        let rows = [
            (
                "code",
                Some(format!(
                    "{images}, {}, with any other kernel, source text or debug information in them",
                    it.image_bytes
                )),
            ),
            ("kernels", some(&it.kernels)),
            ("build flags", some(&it.build_flags)),
            ("data", Some(data)),
            ("arguments", (it.arguments > 0).then(|| count(it.arguments, "value", "values"))),
            ("globals", some(&it.globals)),
            ("answers", (it.answer_bytes > Size::ZERO).then(|| it.answer_bytes.to_string())),
            ("host", some(&it.hosts).map(|hosts| hosts + ", with the process's id and start time")),
            ("device", some(&it.devices).map(|devices| devices + ", with the driver's version")),
            ("call stack", some(&it.files).map(|files| files + "; --anonymous leaves it out")),
            ("note", some(&it.notes)),
        ];
        let lines =
            rows.into_iter().filter_map(|(label, text)| Some(format!("  {label:12}{}", text?)));
        ["it discloses:".into()].into_iter().chain(lines).collect()
    }
}

/// The first few of `names`.
fn some(names: &BTreeSet<String>) -> Option<String> {
    const SHOWN: usize = 4;
    let shown: Vec<_> = names.iter().take(SHOWN).map(|name| printable(name, 70)).collect();
    match names.len() {
        0 => None,
        1..=SHOWN => Some(shown.join(", ")),
        all => Some(format!("{} and {} more", shown.join(", "), all - SHOWN)),
    }
}
