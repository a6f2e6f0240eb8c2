//! Says why a device has refused a launch's shape.

use krec_capture::{Dim3, Shape};
use krec_device::Limits;
use krec_image::Kernel;

/// The first limit that `shape` breaks, if it breaks one that is known.
pub fn explain(shape: Shape, limits: Limits, kernel: Option<&Kernel>) -> Option<String> {
    let exceeds =
        |asked: Dim3, most: Dim3| asked.0.iter().zip(most.0).any(|(&asked, most)| asked > most);
    let required = kernel.and_then(|kernel| kernel.required_block).map(Dim3);
    Some(if let Some(required) = required.filter(|&required| required != shape.block) {
        format!("the kernel was compiled for a block of exactly {required}")
    } else if shape.block.volume() > limits.threads.into() {
        format!("a block of this kernel has at most {} threads", limits.threads)
    } else if exceeds(shape.block, limits.block) {
        format!("a block is at most {:#}", limits.block)
    } else if exceeds(shape.grid, limits.grid) {
        format!("a grid is at most {:#}", limits.grid)
    } else if shape.shared_bytes > limits.shared_bytes {
        format!(
            "this kernel can have at most {} bytes of dynamic shared memory",
            limits.shared_bytes
        )
    } else {
        return None;
    })
}
