//! Values that only a driver can make, and that replay has it make again.

use serde::{Deserialize, Serialize};

use crate::{Attribute, Buffer, BufferId, Size};

/// A tensor map, or a texture or surface object, that was found in a launch.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Handle {
    /// Its value, as the kernel saw it.
    #[serde(with = "hex")]
    pub bytes: Vec<u8>,
    /// The bits of `bytes` that the program changed after the driver had made it; empty for none.
    #[serde(with = "hex", default, skip_serializing_if = "Vec::is_empty")]
    pub edited: Vec<u8>,
    /// How the vendor's back end makes it. Its address lies in a captured buffer or global.
    pub recipe: Attribute,
    /// The array behind it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub array: Option<BufferId>,
    /// Where its value lay.
    pub places: Vec<HandlePlace>,
}

impl Handle {
    /// Its value, if that is a number, which an ordinary integer may equal.
    pub fn number(&self) -> Option<u64> {
        Some(u64::from_le_bytes(self.bytes[..].try_into().ok()?))
    }
}

/// Where a handle's value lay.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct HandlePlace {
    /// The buffer or global; none for the arguments, laid end to end.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub buffer: Option<BufferId>,
    /// Bytes from its start.
    pub offset: Size,
}

/// Memory in a layout of the driver's own, which a kernel reaches through a handle alone.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Array {
    /// Its contents, row after row with no padding. Its address is 0.
    #[serde(flatten)]
    pub buffer: Buffer,
    /// How the vendor's back end makes it.
    pub recipe: Attribute,
}
