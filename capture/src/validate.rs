//! Checks that a descriptor agrees with itself, so that its readers need not.

use std::collections::HashSet;

use crate::{Argument, Buffer, BufferKind, Descriptor, Handle, Size, Tolerance, Unwanted};

/// No device has a larger allocation, and the chunk list of this one still fits in memory.
const LARGEST_BUFFER: Size = Size::gib(1024);
const LARGEST_IMAGE: Size = Size::gib(4);
/// CUDA allows 32 KiB of arguments, and the other vendors less.
const LARGEST_ARGUMENTS: usize = 1 << 20;
/// Addresses have 57 bits at most. Intel's GPUs use the upper half of them too, sign-extended.
const NO_ADDRESSES: std::ops::Range<u64> = 1 << 57..0xff << 56;

macro_rules! require {
    ($condition:expr, $($problem:tt)*) => {
        if !$condition {
            return Err(format!($($problem)*));
        }
    };
}

/// Returns the first contradiction in `descriptor`.
pub(crate) fn validate(descriptor: &Descriptor) -> Result<(), String> {
    let Descriptor { pack, image, shape, kernel, .. } = descriptor;
    let plain = |c: char| c.is_ascii_alphanumeric() || c == '-';
    require!(!pack.is_empty() && pack.chars().all(plain), "{pack:?} is not the name of a pack");
    require!(!kernel.is_empty() && !kernel.contains('\0'), "{kernel:?} is not a kernel's name");
    require!(shape.grid.volume() > 0 && shape.block.volume() > 0, "its launch has no threads");
    require!(!image.parts.is_empty(), "it names no image");
    for part in &image.parts {
        require!(part.size <= LARGEST_IMAGE, "its image claims {}", part.size);
    }
    check_memory(descriptor)?;
    check_arguments(descriptor)?;
    check_handles(descriptor)?;
    check_report(descriptor)
}

fn check_memory(descriptor: &Descriptor) -> Result<(), String> {
    let mut ids = HashSet::new();
    for Buffer { id, address, size, .. } in descriptor.memory() {
        require!(ids.insert(id), "two buffers have the id {id}");
        require!((Size(1)..=LARGEST_BUFFER).contains(size), "buffer {id} claims {size}");
        let fits = address.0.checked_add(size.0 + 1).is_some();
        require!(fits && !NO_ADDRESSES.contains(&address.0), "buffer {id} lies at {address}");
    }
    for [low, high] in descriptor.buffers.windows(2).filter_map(<[Buffer]>::first_chunk) {
        let apart = low.range().end() <= high.address;
        require!(apart, "buffers {} and {} overlap or are out of order", low.id, high.id);
    }
    for global in &descriptor.globals {
        let inside = |slot: &Size| slot.0.saturating_add(8) <= global.buffer.size.0;
        let name = &global.name;
        require!(!name.contains('\0'), "{name:?} is not a global's name");
        require!(global.loader_slots.iter().all(inside), "a loader slot lies outside {name:?}");
    }
    Ok(())
}

fn check_arguments(descriptor: &Descriptor) -> Result<(), String> {
    let mut end = 0;
    for (index, argument) in descriptor.arguments.iter().enumerate() {
        require!(argument.offset >= end, "argument {index} overlaps the one before it");
        end = argument.offset.saturating_add(argument.bytes.len());
        require!(end <= LARGEST_ARGUMENTS, "argument {index} ends at byte {end}");
    }
    for (index, argument) in descriptor.arguments.iter().enumerate() {
        for pointer in &argument.pointers {
            let inside =
                pointer.at < argument.bytes.len() && argument.offset + pointer.at + 8 <= end;
            require!(inside, "a pointer lies outside argument {index}");
            if let Some((id, _)) = pointer.target.captured() {
                let held = descriptor.memory().any(|buffer| buffer.id == id);
                require!(held, "argument {index} points into buffer {id}, which it does not hold");
            }
        }
    }
    Ok(())
}

fn check_handles(descriptor: &Descriptor) -> Result<(), String> {
    let is_array = |id| descriptor.arrays.iter().any(|array| array.buffer.id == id);
    for Buffer { id, kind, .. } in descriptor.memory() {
        require!(is_array(*id) == (*kind == BufferKind::Array), "buffer {id} cannot be {kind}");
    }
    let in_arguments = Size::of(&Argument::lay_out(&descriptor.arguments));
    for (index, handle) in descriptor.handles.iter().enumerate() {
        let Handle { bytes, edited, recipe, array, places } = handle;
        require!([0, bytes.len()].contains(&edited.len()), "handle {index} has two sizes");
        let held =
            array.is_none_or(is_array) && recipe.address.is_none_or(|it| descriptor.holds(it));
        require!(held, "handle {index} is over memory that it does not hold");
        for place in places {
            let room = place.buffer.map_or(Some(in_arguments), |id| {
                descriptor.memory().find(|it| it.id == id && !is_array(id)).map(|it| it.size)
            });
            let end = Size(place.offset.0.saturating_add(bytes.len() as u64));
            require!(room.is_some_and(|room| end <= room), "handle {index} lies outside its place");
        }
    }
    Ok(())
}

fn check_report(descriptor: &Descriptor) -> Result<(), String> {
    let size_of = |id| descriptor.buffer(id).map_or(0, |buffer| buffer.size.0);
    if let Some(found) = descriptor.non_finite {
        let (value, dtype) = (found.value, found.dtype);
        require!(Unwanted::TYPES.contains(&dtype), "it looks for {value} in {dtype}");
        let inside = found.offset.0.saturating_add(dtype.size() as u64) <= size_of(found.buffer);
        require!(inside, "its {value} lies outside buffer {}", found.buffer);
    }
    for (index, one) in descriptor.expected.iter().enumerate() {
        let (bytes, Tolerance { rtol, atol, .. }) = (one.bytes(), one.tolerance);
        let whole = !bytes.is_empty() && one.data.size.0.is_multiple_of(one.dtype.size() as u64);
        require!(whole, "right answer {index} is not made of whole elements");
        require!(bytes.end <= size_of(one.buffer), "right answer {index} lies outside its buffer");
        require!(rtol >= 0.0 && atol >= 0.0, "right answer {index} has a negative tolerance");
        let overlaps = descriptor.expected[..index].iter().any(|earlier| one.overlaps(earlier));
        require!(!overlaps, "right answer {index} overlaps another");
    }
    Ok(())
}
