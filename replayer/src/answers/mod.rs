//! The right answers for a launch: those that its capture holds, and those in the user's files.

mod npy;

use std::path::PathBuf;
use std::str::FromStr;

use krec_capture::store::{Blob, BlobReader, Hash, StoreReader};
use krec_capture::{Descriptor, Expected, Size, Tolerance};
use serde::{Deserialize, Serialize};

use self::npy::{Npy, refusal};
use crate::inspect::{Layout, Tensor};
use crate::{Place, Result, Rule, Rules};

/// A NumPy file that holds the right answer for some memory. Its text is `PLACE=FILE`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Expectation {
    /// Where the first element belongs.
    pub place: Place,
    /// The file.
    pub file: PathBuf,
}

impl FromStr for Expectation {
    type Err = String;

    fn from_str(text: &str) -> std::result::Result<Self, String> {
        let both = text.split_once('=').filter(|(_, file)| !file.is_empty());
        let (place, file) = both.ok_or("expected ARG=FILE.npy, such as 0=right.npy")?;
        Ok(Self { place: place.parse()?, file: file.into() })
    }
}

pub struct Answer {
    /// For one in a file, `data` has a size and no root.
    pub expected: Expected,
    file: Option<Npy>,
}

/// Reads an answer's elements.
pub enum Elements<'a> {
    Stored(BlobReader<'a>),
    File(&'a Npy, &'a Expected),
}

/// The answers that are `given`, then those of the capture that they leave alone. The rules'
/// tolerances win over stored ones, and memory that they ignore has no answer.
pub fn gather(
    descriptor: &Descriptor,
    given: &[Expectation],
    rules: &Rules,
) -> Result<Vec<Answer>> {
    let layout = Layout::of(descriptor);
    let (tensors, mut answers) = (layout.tensors(&rules.dtype)?, Vec::<Answer>::new());
    for expectation in given {
        layout.require(&tensors, "--expect", &expectation.place)?;
        let answer = from_file(descriptor, &tensors, expectation, rules)?;
        if answers.iter().any(|earlier| earlier.expected.overlaps(&answer.expected)) {
            return Err(refusal(&expectation.file, &"it overlaps another that was given"));
        }
        answers.push(answer);
    }
    for stored in &descriptor.expected {
        if !answers.iter().any(|given| given.expected.overlaps(stored)) {
            answers.push(Answer { expected: stored.clone(), file: None });
        }
    }
    answers.retain_mut(|Answer { expected, .. }| {
        let holds =
            |it: &&Tensor| it.buffer == expected.buffer && it.bytes.contains(&expected.offset.0);
        let Some(tensor) = tensors.iter().find(holds) else { return true };
        let Tolerance { rtol, atol, ulp } = expected.tolerance;
        expected.tolerance = Tolerance {
            rtol: tensor.pick(&rules.rtol).map_or(rtol, |bound| bound.0),
            atol: tensor.pick(&rules.atol).map_or(atol, |bound| bound.0),
            ulp: tensor.pick(&rules.ulp).map_or(ulp, |steps| steps.0),
        };
        !rules.ignore.iter().any(|place| tensor.is(place))
    });
    Ok(answers)
}

/// `rules`, in which memory that has an answer has its type, so that a tolerance needs no other.
pub fn typed(rules: &Rules, answers: &[Answer]) -> Rules {
    let of = |Answer { expected, .. }: &Answer| Rule {
        place: Some(expected.argument.map_or(Place::Buffer(expected.buffer), Place::Argument)),
        value: expected.dtype,
    };
    Rules { dtype: answers.iter().map(of).chain(rules.dtype.clone()).collect(), ..rules.clone() }
}

fn from_file(
    descriptor: &Descriptor,
    tensors: &[Tensor],
    Expectation { place, file: path }: &Expectation,
    rules: &Rules,
) -> Result<Answer> {
    let named: Vec<_> = tensors.iter().filter(|tensor| tensor.is(place)).collect();
    let argument = if let Place::Argument(index) = *place { Some(index) } else { None };
    if argument.is_some() && named.len() > 1 {
        let why = format!("{place} holds {} pointers; name a buffer, as buffer:ID", named.len());
        return Err(refusal(path, &why));
    }
    let (tensor, file) = (named[0], Npy::open(path)?);
    // A type for all memory is meant for the floats, and leaves an array of indices as it is.
    let placed: Vec<_> = rules.dtype.iter().filter(|rule| rule.place.is_some()).cloned().collect();
    let is_float = file.dtype.is_some_and(|own| !own.is_integer());
    let general =
        tensor.dtype.filter(|all| file.dtype.is_none() || (is_float && !all.is_integer()));
    let dtype = (tensor.pick(&placed).or(general).or(file.dtype))
        .ok_or_else(|| refusal(path, &"NumPy does not name its type; give it with --dtype"))?;
    file.check_type(dtype)?;

    let (offset, size) = (Size(tensor.bytes.start), Size(file.count * dtype.size() as u64));
    let room = descriptor.buffer(tensor.buffer).map_or(Size::ZERO, |buffer| buffer.size - offset);
    if size > room {
        let why = format!(
            "its {} elements take {} bytes as {dtype}, and {place} has {}; if the device holds \
             another type, name it with --dtype",
            file.count, size.0, room.0
        );
        return Err(refusal(path, &why));
    }
    let (data, tolerance) = (Blob { size, root: Hash::ZEROS }, Tolerance::default());
    let expected = Expected { buffer: tensor.buffer, offset, argument, dtype, data, tolerance };
    Ok(Answer { expected, file: Some(file) })
}

impl Answer {
    pub fn open<'a>(&'a self, store: &'a StoreReader) -> Result<Elements<'a>> {
        Ok(match &self.file {
            Some(file) => Elements::File(file, &self.expected),
            None => Elements::Stored(store.open_blob(self.expected.data)?),
        })
    }
}

impl Elements<'_> {
    /// Fills `bytes` from `offset` on. Both are whole elements.
    pub fn read(&mut self, offset: Size, bytes: &mut [u8]) -> Result<()> {
        match self {
            Self::Stored(blob) => Ok(blob.read_at(offset, bytes)?),
            Self::File(file, expected) => file.read(expected.dtype, offset, bytes),
        }
    }
}
