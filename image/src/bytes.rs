//! Reads little-endian fields without trusting their offsets.

/// Bytes that may be shorter than their format says. Each method gives `None` past the end.
pub(crate) trait Fields {
    fn part(&self, offset: usize, length: usize) -> Option<&[u8]>;

    fn array_at<const N: usize>(&self, offset: usize) -> Option<[u8; N]> {
        self.part(offset, N)?.try_into().ok()
    }

    fn u16_at(&self, offset: usize) -> Option<u16> {
        self.array_at(offset).map(u16::from_le_bytes)
    }

    fn u32_at(&self, offset: usize) -> Option<u32> {
        self.array_at(offset).map(u32::from_le_bytes)
    }

    fn u64_at(&self, offset: usize) -> Option<u64> {
        self.array_at(offset).map(u64::from_le_bytes)
    }

    /// A 64-bit size or offset.
    fn size_at(&self, offset: usize) -> Option<usize> {
        self.u64_at(offset)?.try_into().ok()
    }
}

impl Fields for [u8] {
    fn part(&self, offset: usize, length: usize) -> Option<&[u8]> {
        self.get(offset..)?.get(..length)
    }
}

/// `bytes` up to the first NUL, or all of them.
pub(crate) fn before_nul(bytes: &[u8]) -> &[u8] {
    std::ffi::CStr::from_bytes_until_nul(bytes).map_or(bytes, std::ffi::CStr::to_bytes)
}
