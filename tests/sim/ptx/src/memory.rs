//! Device memory, and the state spaces that a thread addresses.

use crate::error::Raised;
use crate::thread::Machine;
use crate::{FaultKind, Tensor, Texels};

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

    /// A kernel's `malloc`: an address aligned to 16, or zero when the heap is full.
    ///
    /// `None` says that the device has no heap, and makes the kernel fault.
    fn allocate(&mut self, _size: u64) -> Option<u64> {
        None
    }

    /// A kernel's `free` of an address other than zero.
    fn free(&mut self, _address: u64) -> Result<(), BadAddress> {
        Err(BadAddress)
    }

    /// What a texture or surface object is over.
    fn texels(&mut self, _handle: u64) -> Option<Texels> {
        None
    }

    /// What a tensor map describes.
    fn tensor(&mut self, _map: &[u8; 128]) -> Option<Tensor> {
        None
    }
}

/// The address of the first byte of shared and of local memory. It is not zero, so null faults.
pub(crate) const FIRST_ADDRESS: u64 = 1 << 20;
/// Shared memory that the system reserves in each block from sm_80 on, apart from the kernel's own.
pub(crate) const RESERVED_SHARED: u64 = FIRST_ADDRESS / 2;
pub(crate) const RESERVED_SHARED_BYTES: usize = 1024;
pub(crate) const MAX_LOCAL_BYTES: usize = 512 << 10;
/// The `.param` address of a kernel's parameters. Other `.param` addresses are local ones.
pub(crate) const KERNEL_PARAMETERS: u64 = 1 << 30;
/// The global address of the memory in which cooperative groups keep their grid-wide barrier.
pub(crate) const WORKSPACE: u64 = 4 << WINDOW_SHIFT;
const WINDOW_SHIFT: u32 = 56;

/// The state space that an instruction addresses.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Region {
    Generic,
    Global,
    Const,
    Shared,
    Local,
    Param,
}

impl Region {
    /// What is added to an address in this space to make it generic.
    pub fn window(self) -> u64 {
        match self {
            Self::Generic | Self::Global | Self::Const => 0,
            Self::Shared => 1 << WINDOW_SHIFT,
            Self::Local => 2 << WINDOW_SHIFT,
            Self::Param => 3 << WINDOW_SHIFT,
        }
    }

    /// The space in which `address` really lies, and the address there.
    #[inline]
    pub fn resolve(self, address: u64) -> (Self, u64) {
        match self {
            Self::Generic => [Self::Shared, Self::Local, Self::Param]
                .into_iter()
                .find(|region| region.window() >> WINDOW_SHIFT == address >> WINDOW_SHIFT)
                .map_or((Self::Global, address), |region| (region, address - region.window())),
            Self::Param if address < KERNEL_PARAMETERS => (Self::Local, address),
            _ => (self, address),
        }
    }

    /// The shared address for `address` in this space, which must lie in shared memory.
    pub fn shared(self, address: u64) -> Result<u64, Raised> {
        match self.resolve(address) {
            (Self::Shared, address) => Ok(address),
            _ => Err(FaultKind::IllegalAddress.raise(format!("{address:#x} is not shared memory"))),
        }
    }

    #[cold]
    fn fault(self, kind: FaultKind, access: &str, address: u64, size: usize) -> Raised {
        let space = format!("{self:?}").to_lowercase();
        let problem = if kind == FaultKind::MisalignedAddress { "misaligned" } else { "illegal" };
        kind.raise(format!("{problem} {size}-byte {access} at {space} address {address:#x}"))
    }

    pub fn check_alignment(self, access: &str, address: u64, size: usize) -> Result<(), Raised> {
        if address & (size as u64 - 1) == 0 {
            return Ok(());
        }
        Err(self.fault(FaultKind::MisalignedAddress, access, address, size))
    }
}

impl Machine<'_> {
    /// Fills `bytes`, whose length is a power of two.
    #[inline]
    pub fn read(&mut self, region: Region, address: u64, bytes: &mut [u8]) -> Result<(), Raised> {
        let ((region, address), size) = (region.resolve(address), bytes.len());
        region.check_alignment("read", address, size)?;
        let done = if address >> WINDOW_SHIFT != 0 || region.window() != 0 {
            self.own_bytes(region, address, size).map(|own| bytes.copy_from_slice(own))
        } else if region == Region::Const && !self.grid.instance.is_constant(address, size) {
            Err(BadAddress)
        } else {
            self.memory.read(address, bytes)
        };
        done.map_err(|_| region.fault(FaultKind::IllegalAddress, "read", address, size))
    }

    /// Stores `bytes`, whose length is a power of two.
    #[inline]
    pub fn write(&mut self, region: Region, address: u64, bytes: &[u8]) -> Result<(), Raised> {
        let ((region, address), size) = (region.resolve(address), bytes.len());
        region.check_alignment("write", address, size)?;
        let done = if region == Region::Param
            || region == Region::Global && self.grid.instance.is_constant(address, 1)
        {
            Err(BadAddress)
        } else if address >> WINDOW_SHIFT != 0 || region.window() != 0 {
            self.own_bytes(region, address, size).map(|own| own.copy_from_slice(bytes))
        } else {
            self.memory.write(address, bytes)
        };
        done.map_err(|_| region.fault(FaultKind::IllegalAddress, "write", address, size))
    }

    /// Reads a little-endian number of at most eight bytes.
    pub fn load(&mut self, region: Region, address: u64, size: usize) -> Result<u64, Raised> {
        let mut bytes = [0; 8];
        self.read(region, address, &mut bytes[..size])?;
        Ok(u64::from_le_bytes(bytes))
    }

    /// Memory that the interpreter holds itself.
    #[inline]
    fn own_bytes(
        &mut self,
        region: Region,
        address: u64,
        size: usize,
    ) -> Result<&mut [u8], BadAddress> {
        let (bytes, first) = match region {
            Region::Shared if address < FIRST_ADDRESS => (&mut *self.reserved, RESERVED_SHARED),
            Region::Shared => (&mut *self.shared, FIRST_ADDRESS),
            Region::Local => (&mut self.thread.local[..], FIRST_ADDRESS),
            Region::Param => (&mut self.grid.launch.parameters[..], KERNEL_PARAMETERS),
            Region::Generic | Region::Global => (&mut self.grid.workspace[..], WORKSPACE),
            Region::Const => return Err(BadAddress),
        };
        let rest = bytes.get_mut(address.wrapping_sub(first) as usize..);
        rest.and_then(|rest| rest.get_mut(..size)).ok_or(BadAddress)
    }
}
