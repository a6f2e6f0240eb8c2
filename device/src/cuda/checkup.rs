//! CUDA, as `krec doctor` sees it.

use std::path::PathBuf;

use krec_capture::Api;

use crate::checkup::self_test::KERNEL;
use crate::checkup::{Advice, Vendor, nodes_in};

pub(crate) const VENDOR: Vendor = Vendor {
    api: Api::Cuda,
    sonames: || super::SONAMES.into(),
    driver_below: None,
    count: || super::start().map(|(_, count)| count),
    open: |ordinal, timeout| crate::open(Api::Cuda, ordinal, timeout),
    image: |_, _| Ok(ptx().into()),
    options: Vec::new,
    nodes,
    masks: &["CUDA_VISIBLE_DEVICES"],
    no_cache: ("CUDA_CACHE_DISABLE", "1"),
    advice: Advice {
        install: "install NVIDIA's driver, or put the folder of its libcuda.so.1 on \
                  LD_LIBRARY_PATH; start a container with --gpus all",
        no_nodes: "load NVIDIA's kernel module, as /dev has no NVIDIA GPU; start a container \
                   with --gpus all",
        investigate: "see what nvidia-smi says; reboot if the driver has been upgraded, and keep \
                      the toolkit's stubs folder off LD_LIBRARY_PATH",
        virtual_memory: "use a driver for CUDA 10.2 or later, on a GPU that is not a vGPU \
                         without unified memory",
        compiler: "reinstall NVIDIA's driver",
    },
};

/// A GPU's own node ends in its number. The others, such as `nvidiactl`, can be there without one.
fn nodes() -> Vec<PathBuf> {
    let all = nodes_in("/dev", "nvidia");
    let is_gpu = |node: &PathBuf| node.to_string_lossy().ends_with(|c: char| c.is_ascii_digit());
    if all.iter().any(is_gpu) { all } else { Vec::new() }
}

/// A driver compiles PTX for any device that is no older than its target.
fn ptx() -> String {
    format!(
        ".version 6.0
.target sm_50
.address_size 64

.visible .entry {KERNEL}(.param .u64 data)
{{
    .reg .u32 %block, %threads, %thread, %index, %value;
    .reg .u64 %start, %offset, %element;

    mov.u32 %block, %ctaid.x;
    mov.u32 %threads, %ntid.x;
    mov.u32 %thread, %tid.x;
    mad.lo.u32 %index, %block, %threads, %thread;
    ld.param.u64 %start, [data];
    mul.wide.u32 %offset, %index, 4;
    add.u64 %element, %start, %offset;
    ld.u32 %value, [%element];
    mad.lo.u32 %value, %value, 3, %index;
    st.u32 [%element], %value;
    ret;
}}
"
    )
}
