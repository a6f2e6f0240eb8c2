//! What a kernel's parameters are, and where they lie when laid end to end.

use crate::Parameter;

/// What Level Zero needs to know of a kernel beyond [`Kernel`](crate::Kernel).
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Signature {
    /// The kind of each parameter, first to last.
    pub kinds: Vec<ParameterKind>,
    /// The writable globals that the kernel can reach through calls and initialisers of its image,
    /// in the module's order. Where the image does not tell, these are all the writable ones.
    pub variables: Vec<String>,
    /// The same of those that no kernel can write.
    pub constants: Vec<String>,
}

/// What `zeKernelSetArgumentValue` takes for a parameter.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum ParameterKind {
    /// The bytes of a scalar, a vector or a struct.
    Value,
    /// An address in global or constant memory.
    Pointer,
    /// No value, and the size of the local memory to allot.
    Local,
    /// The handle of an image or a sampler.
    Handle,
}

/// A type's size and alignment in bytes. The alignment is never zero.
#[derive(Clone, Copy)]
pub(super) struct Layout {
    pub size: u64,
    pub align: u64,
}

impl Layout {
    /// That of every parameter that is not a value.
    pub(super) const POINTER: Self = Self { size: 8, align: 8 };
    pub(super) const EMPTY: Self = Self { size: 0, align: 1 };

    /// Adds a member as C does, and gives its offset, or `None` on overflow.
    pub(super) fn append(&mut self, member: Self) -> Option<u64> {
        let offset = self.size.checked_next_multiple_of(member.align)?;
        self.size = offset.checked_add(member.size)?;
        self.align = self.align.max(member.align);
        Some(offset)
    }
}

/// Far more than any device takes, and little enough that a caller may allocate it.
const PARAMETERS_LIMIT: u64 = 1 << 20;

/// Lays parameters end to end, or gives `None` if no device could take them.
pub(super) fn lay_out(layouts: impl IntoIterator<Item = Layout>) -> Option<Vec<Parameter>> {
    let mut whole = Layout::EMPTY;
    let place = |layout: Layout| {
        let offset = whole.append(layout).filter(|_| whole.size <= PARAMETERS_LIMIT)?;
        Some(Parameter { offset: offset as usize, size: layout.size as usize })
    };
    layouts.into_iter().map(place).collect()
}
