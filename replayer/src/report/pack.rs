//! Puts captures into a bundle, with what their sender adds.

use std::path::Path;

use krec_capture::store::StoreReader;
use krec_capture::{BundleWriter, Capture, Descriptor, Status, Symptom};

use super::{Draft, Stores};
use crate::progress::Progress;
use crate::verify::symptoms::compare_answer;
use crate::{Error, Expectation, Result, Rules, answers};

/// What the sender adds to every capture, or takes out of it.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Additions {
    /// Their words, in the place of any earlier note.
    pub note: Option<String>,
    /// Right answers.
    pub expect: Vec<Expectation>,
    /// The types and tolerances of the answers.
    pub rules: Rules,
    /// Whether to leave out the host's name and the call stack.
    pub anonymous: bool,
}

/// Writes the bundle `output`. After an error there is no new file.
pub fn pack(captures: &[Capture], additions: &Additions, output: &Path) -> Result<()> {
    let paths: Vec<_> = captures.iter().map(|capture| &*capture.path).collect();
    let (mut draft, mut stores) = (Draft::new(output, &paths)?, Stores::default());
    let blobs = captures.iter().flat_map(|capture| capture.descriptor.blobs());
    let progress = Progress::bytes("packing", blobs.map(|blob| blob.size).sum());
    let mut descriptors = Vec::new();
    for capture in captures {
        let added = stores.open(capture).and_then(|(store, _)| {
            add(&mut draft.bundle, store, capture.descriptor.clone(), additions, &progress)
        });
        let named = |error| Error::Input(format!("{}: {error}", capture.path.display()));
        descriptors.push(added.map_err(named)?);
    }
    draft.finish(&descriptors)?.publish()
}

fn add(
    bundle: &mut BundleWriter,
    store: &StoreReader,
    mut descriptor: Descriptor,
    Additions { note, expect, rules, anonymous }: &Additions,
    progress: &Progress,
) -> Result<Descriptor> {
    if descriptor.status == Status::NoMemory && !expect.is_empty() {
        return Err(Error::Input("it has no memory for a right answer to belong to".into()));
    }
    let answers = answers::gather(&descriptor, expect, rules)?;
    descriptor.expected.clear();
    // Without an epilogue, the sender's word is taken for it.
    let mut is_wrong = descriptor.status != Status::Complete && !answers.is_empty();
    let mut expected = Vec::new();
    for answer in &answers {
        let (mut one, mut elements) = (answer.expected.clone(), answer.open(store)?);
        one.data = bundle.put(one.data.size, |offset, chunk| elements.read(offset, chunk))?;
        let buffer = descriptor.buffer(one.buffer).expect("the answer lies in it");
        let mut output = store.open_blob(buffer.after())?;
        let read = |offset, bytes: &mut [u8]| Ok(output.read_at(offset, bytes)?);
        is_wrong |= !compare_answer(answer, &descriptor, store, read)?.mismatches.is_empty();
        expected.push(one);
    }
    for blob in descriptor.blobs() {
        bundle.copy(store, blob, |bytes| progress.advance(bytes))?;
    }
    descriptor.expected = expected;
    let symptom = descriptor.symptom.filter(|&symptom| symptom != Symptom::WrongResult);
    descriptor.symptom = symptom.or(is_wrong.then_some(Symptom::WrongResult));
    sign(&mut descriptor, note.as_deref(), *anonymous);
    Ok(descriptor)
}

/// Sets the note, which an empty one takes out, and perhaps hides where the capture was made.
pub fn sign(descriptor: &mut Descriptor, note: Option<&str>, anonymous: bool) {
    if let Some(note) = note {
        descriptor.note = Some(note.to_owned()).filter(|note| !note.is_empty());
    }
    if anonymous {
        descriptor.process.host = "anonymous".into();
        descriptor.call_stack.clear();
    }
}
