//! The functions that the driver provides (PTX Writer's Guide to Interoperability, "System Calls").

use crate::error::Raised;
use crate::memory::Region;
use crate::thread::Machine;
use crate::{FaultKind, printf};

#[derive(Clone, Copy)]
pub struct Builtin {
    /// The size of each parameter.
    pub parameters: &'static [usize],
    pub results: &'static [usize],
    pub run: fn(&mut Machine, &[u64]) -> Result<u64, Raised>,
}

impl Builtin {
    pub fn named(name: &str) -> Option<Self> {
        match name {
            "vprintf" => Some(Self { parameters: &[8, 8], results: &[4], run: vprintf }),
            "__assertfail" => Some(Self { parameters: &[8, 8, 4, 8, 8], results: &[], run: fail }),
            "malloc" => Some(Self { parameters: &[8], results: &[8], run: malloc }),
            "free" => Some(Self { parameters: &[8], results: &[], run: free }),
            _ => None,
        }
    }
}

fn malloc(machine: &mut Machine, arguments: &[u64]) -> Result<u64, Raised> {
    let address = machine.memory.allocate(arguments[0]);
    address.ok_or_else(|| FaultKind::IllegalUse.raise("malloc on a device without a heap"))
}

fn free(machine: &mut Machine, arguments: &[u64]) -> Result<u64, Raised> {
    let address = arguments[0];
    if address != 0 && machine.memory.free(address).is_err() {
        let message = format!("free of {address:#x}, which malloc did not return");
        return Err(FaultKind::IllegalAddress.raise(message));
    }
    Ok(0)
}

/// The string at a generic address, up to its NUL or to `limit` bytes.
fn string(machine: &mut Machine, address: u64, limit: usize) -> Result<Vec<u8>, Raised> {
    let mut text = Vec::new();
    while text.len() < limit {
        match machine.load(Region::Generic, address.wrapping_add(text.len() as u64), 1)? {
            0 => break,
            byte => text.push(byte as u8),
        }
    }
    Ok(text)
}

/// A buffer in which each argument is aligned to its size.
struct Buffer<'m, 'a> {
    machine: &'m mut Machine<'a>,
    address: u64,
    offset: u64,
    taken: u64,
}

impl printf::Arguments for Buffer<'_, '_> {
    fn next(&mut self, size: usize) -> Result<u64, Raised> {
        let offset = self.offset.next_multiple_of(size as u64);
        self.offset = offset + size as u64;
        self.taken += 1;
        self.machine.load(Region::Generic, self.address.wrapping_add(offset), size)
    }

    fn string(&mut self, address: u64, limit: usize) -> Result<Vec<u8>, Raised> {
        string(self.machine, address, limit)
    }
}

/// Returns the number of arguments, or -1 without a format (CUDA Programming Guide, "printf").
fn vprintf(machine: &mut Machine, arguments: &[u64]) -> Result<u64, Raised> {
    if arguments[0] == 0 {
        return Ok(!0);
    }
    let format = string(machine, arguments[0], usize::MAX)?;
    let mut buffer = Buffer { machine, address: arguments[1], offset: 0, taken: 0 };
    let text = printf::format(&format, &mut buffer)?;
    buffer.machine.grid.output.extend(text);
    Ok(buffer.taken)
}

fn fail(machine: &mut Machine, arguments: &[u64]) -> Result<u64, Raised> {
    let mut text = |index: usize| {
        let bytes = string(machine, arguments[index], usize::MAX);
        bytes.map(|bytes| String::from_utf8_lossy(&bytes).into_owned())
    };
    let (condition, file, line, function) = (text(0)?, text(1)?, arguments[2] as u32, text(3)?);
    Err(FaultKind::Assert
        .raise(format!("{file}:{line}: {function}: assertion `{condition}` failed")))
}
