//! Device memory, and the state spaces that a thread addresses.

/// The device may not access this address in this way.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct BadAddress;

/// The device's global memory, which also holds `.global` and `.const` variables.
///
/// Accesses are at most 32 bytes long and aligned to their length. Addresses from 2^56 up are the
/// interpreter's own. An atomic is a read and then a write, so whoever runs grids on several host
/// threads must run one slice at a time.
pub trait Memory {
    /// Fills `bytes` from `address`.
    fn read(&mut self, address: u64, bytes: &mut [u8]) -> Result<(), BadAddress>;
    /// Stores `bytes` at `address`.
    fn write(&mut self, address: u64, bytes: &[u8]) -> Result<(), BadAddress>;
}
