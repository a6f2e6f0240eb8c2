//! HIP, as `krec doctor` sees it.

use std::path::PathBuf;
use std::time::Duration;

use krec_capture::Api;

use super::hiprtc;
use crate::Result;
use crate::checkup::self_test::KERNEL;
use crate::checkup::{Advice, Vendor, nodes_in, render_nodes};
use crate::streams::StreamDevice;

pub(crate) const VENDOR: Vendor = Vendor {
    api: Api::Hip,
    sonames: super::sonames_to_load,
    driver_below: None,
    count: || super::start().map(|(_, count)| count),
    open: |ordinal, timeout| crate::open(Api::Hip, ordinal, timeout),
    image,
    options: Vec::new,
    nodes,
    masks: &[
        "HIP_VISIBLE_DEVICES",
        "ROCR_VISIBLE_DEVICES",
        "CUDA_VISIBLE_DEVICES",
        "GPU_DEVICE_ORDINAL",
    ],
    no_cache: ("AMD_COMGR_CACHE", "0"),
    advice: Advice {
        install: "install ROCm's HIP runtime, or put the folder of its libamdhip64.so, often \
                  /opt/rocm/lib, on LD_LIBRARY_PATH",
        no_nodes: "load the amdgpu kernel module, as there is no /dev/kfd; start a container with \
                   --device /dev/kfd --device /dev/dri",
        investigate: "see what rocminfo says, and whether this ROCm supports the GPU; a container \
                      needs both /dev/kfd and /dev/dri",
        virtual_memory: "use ROCm 6.3 or later",
        compiler: "install hipRTC and comgr of the same ROCm as the runtime; only this self-test \
                   needs them",
    },
};

fn nodes() -> Vec<PathBuf> {
    [nodes_in("/dev", "kfd"), render_nodes("0x1002")].concat()
}

/// AMD has no portable code, so the kernel is compiled for the device at hand.
fn image(ordinal: u32, timeout: Duration) -> Result<Vec<u8>> {
    let _entered = super::open(ordinal, timeout)?.enter()?;
    hiprtc::compile(&format!(
        r#"extern "C" __global__ void {KERNEL}(unsigned *data) {{
    unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
    data[i] = 3 * data[i] + i;
}}"#
    ))
}
