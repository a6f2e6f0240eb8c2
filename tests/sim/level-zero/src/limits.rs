//! What the device offers.

pub const MAX_DEVICES: usize = 16;

/// The minor version of the specification that the driver implements.
pub const API_MINOR: u32 = 17;
/// The minor version at which every table gains slots that no header knows.
pub const FUTURE_MINOR: u32 = 99;

pub const MAX_GROUP_SIZE: u32 = 1024;
pub const MAX_LOCAL_BYTES: usize = 64 << 10;
pub const MAX_COOPERATIVE_GROUPS: u32 = 32;
pub const MAX_FILL_PATTERN: usize = 128;
pub const SUB_GROUP_SIZE: u32 = 16;

/// How many engines each queue group has. Only the first group runs kernels.
pub const ENGINES: [u32; 3] = [4, 1, 2];
