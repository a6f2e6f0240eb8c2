//! Fits the recorded arguments to the parameters of another kernel, or says why they do not fit.

use krec_capture::{Argument, Descriptor, count};
use krec_device::porting::Special;
use krec_image::Parameter;

/// As for a capture's own arguments.
const LARGEST: usize = 1 << 20;

/// The arguments of `recorded`, where `parameters` lie. Shared memory that is a parameter on one
/// side need not be one on the other; `other` is a launch of the new kernel, which has its sizes.
pub fn lay_out(
    recorded: &Descriptor,
    parameters: &[Parameter],
    new: &Special,
    other: Option<&Descriptor>,
) -> Result<Vec<Argument>, String> {
    let old = Special::of_launch(&recorded.attributes);
    if let Some(index) = old.opaque.first().or(new.opaque.first()) {
        return Err(format!("parameter {index} is an image, a sampler or of an unknown kind"));
    }
    let mut local = local_sizes(recorded, &old, new, other)?.into_iter();
    let values = recorded.arguments.iter().enumerate();
    let mut values = values.filter(|(index, _)| !old.local.contains(index));
    let (mut arguments, mut end, mut has_moved) = (Vec::new(), 0, false);
    for (index, &Parameter { offset, size }) in parameters.iter().enumerate() {
        let has = format!("parameter {index} has {}", bytes(size));
        let argument = match new.local.contains(&index).then(|| local.next()).flatten() {
            Some(size) => Argument { offset, bytes: size, pointers: Vec::new() },
            None => {
                let ends = || format!("{has}, and the recorded launch has no argument for it");
                values.next().ok_or_else(ends)?.1.clone()
            }
        };
        if argument.bytes.len() != size {
            return Err(format!("{has}, and the recorded argument has {}", argument.bytes.len()));
        } else if offset < end || offset.saturating_add(size) > LARGEST {
            return Err(format!("parameter {index} lies at the impossible offset {offset}"));
        }
        (end, has_moved) = (offset + size, has_moved || argument.offset != offset);
        arguments.push(Argument { offset, ..argument });
    }
    if let Some((index, extra)) = values.next() {
        let size = bytes(extra.bytes.len());
        return Err(format!("it has no parameter {index}, for a recorded argument of {size}"));
    }
    let mut places = recorded.handles.iter().flat_map(|handle| &handle.places);
    if has_moved && places.any(|place| place.buffer.is_none()) {
        return Err("its parameters lie at other offsets, and the arguments hold handles".into());
    }
    for Argument { bytes, pointers, .. } in arguments.iter_mut().filter(|_| has_moved) {
        // One that ran on into the next argument was two numbers that looked like an address.
        pointers.retain(|pointer| pointer.at + 8 <= bytes.len());
    }
    Ok(arguments)
}

/// The value of each new parameter that is shared memory. A launch scales them to its own total.
fn local_sizes(
    recorded: &Descriptor,
    old: &Special,
    new: &Special,
    other: Option<&Descriptor>,
) -> Result<Vec<Vec<u8>>, String> {
    let sizes_in = |launch: &Descriptor| {
        let local = Special::of_launch(&launch.attributes).local.into_iter();
        let sizes = local.map(|index| Some(launch.arguments.get(index)?.bytes.clone()));
        sizes.collect::<Option<Vec<_>>>().filter(|sizes| sizes.len() == new.local.len())
    };
    let whole = u64::from(recorded.shape.shared_bytes.max(1)).to_le_bytes().to_vec();
    let as_one = (old.local.len().max(new.local.len()) == 1).then(|| vec![whole]);
    other.and_then(sizes_in).or_else(|| sizes_in(recorded)).or(as_one).ok_or_else(|| {
        let (old, new) = (old.local.len(), count(new.local.len() as u64, "is", "are"));
        format!("of its parameters {new} shared memory, and of the recorded arguments {old}")
    })
}

fn bytes(size: usize) -> String {
    count(size as u64, "byte", "bytes")
}
