//! Reads a launch's arguments from the application's memory.

use std::{ptr, slice};

use krec_capture::Argument;
use krec_image::Parameter;

use super::Values;
use crate::recorder::backend::Failure;

/// The buffer that `extra` names, and the size that it gives. It is a list of keys and values, and
/// both vendors have the same two keys. Any other ends it.
///
/// # Safety
///
/// `extra` is null or such a list.
pub unsafe fn in_extra(extra: Values) -> Option<(*const u8, Option<usize>)> {
    const BUFFER_POINTER: usize = 1;
    const BUFFER_SIZE: usize = 2;
    let (mut pair, mut buffer, mut size) = (ptr::NonNull::new(extra)?, ptr::null_mut(), None);
    // SAFETY: as the caller promises.
    unsafe {
        loop {
            match pair.read().addr() {
                BUFFER_POINTER => buffer = pair.add(1).read(),
                BUFFER_SIZE => size = pair.add(1).read().cast::<usize>().as_ref().copied(),
                _ => return (!buffer.is_null()).then_some((buffer.cast_const().cast(), size)),
            }
            pair = pair.add(2);
        }
    }
}

/// The values: from `packed`, where they are laid end to end, or else from a pointer to each.
///
/// # Safety
///
/// Without `packed`, `pointers` is null or has an entry for each parameter.
pub unsafe fn read(
    layout: &[Parameter],
    packed: Option<&[u8]>,
    pointers: Values,
) -> Result<Vec<Argument>, Failure> {
    let argument = |(index, &Parameter { offset, size }): (usize, &Parameter)| {
        let mut bytes = match packed {
            Some(packed) => packed.iter().skip(offset).take(size).copied().collect(),
            None if pointers.is_null() => return None,
            // SAFETY: the driver reads the same bytes.
            None => unsafe {
                let value = ptr::NonNull::new(*pointers.add(index))?;
                slice::from_raw_parts(value.as_ptr().cast::<u8>(), size).to_vec()
            },
        };
        bytes.resize(size, 0);
        Some(Argument { offset, bytes, pointers: Vec::new() })
    };
    let arguments = layout.iter().enumerate().map(argument).collect::<Option<_>>();
    arguments.ok_or_else(|| Failure::Other("it was launched without its arguments".into()))
}
