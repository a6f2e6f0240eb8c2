//! The devices, and the sysfs tree in which the driver describes them.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use crate::Result;
use crate::config::CONFIG;

pub const ROOT: &str = "/sys/devices/virtual/kfd/kfd/topology";

const FIRST_GPU_ID: u32 = 4242;
const FIRST_RENDER_MINOR: u32 = 128;

// From Linux's `kfd_sysfs.h`.
const HEAP_SYSTEM: u64 = 0;
const HEAP_PUBLIC: u64 = 1;
const HEAP_PRIVATE: u64 = 2;
const LINK_PCIE: u64 = 2;
const LINK_XGMI: u64 = 11;
const DOORBELL_TYPE_2: u64 = 2 << 12;

/// One of the devices that exist.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Device(u32);

impl Device {
    pub fn all() -> impl Iterator<Item = Self> {
        (0..CONFIG.devices as u32).map(Self)
    }

    pub fn with_gpu_id(gpu_id: u32) -> Result<Self> {
        let device = Self::all().find(|device| device.gpu_id() == gpu_id);
        device.ok_or_else(|| refusal!(EINVAL, "no device has the id {gpu_id}"))
    }

    pub fn with_render_minor(minor: u32) -> Result<Self> {
        let device = Self::all().find(|device| FIRST_RENDER_MINOR + device.0 == minor);
        device.ok_or_else(|| refusal!(ENOENT, "there is no render node {minor}"))
    }

    pub fn index(self) -> usize {
        self.0 as usize
    }

    pub fn gpu_id(self) -> u32 {
        FIRST_GPU_ID + self.0
    }

    /// Node 0 is the host.
    fn node(self) -> u64 {
        u64::from(self.0) + 1
    }
}

/// The text of each file, by its path below [`ROOT`].
#[derive(Default)]
pub struct Tree(BTreeMap<String, String>);

pub static TREE: LazyLock<Tree> = LazyLock::new(|| {
    let mut tree = Tree::default();
    tree.0.insert("generation_id".into(), "1\n".into());
    tree.add("system_properties", &[("platform_oem", 0), ("platform_id", 0), ("platform_rev", 0)]);
    tree.add_host();
    Device::all().for_each(|device| tree.add_device(device));
    tree
});

impl Tree {
    pub fn file(&self, path: &str) -> Option<&str> {
        self.0.get(path).map(String::as_str)
    }

    /// The names in a folder.
    pub fn list(&self, folder: &str) -> Vec<&str> {
        let below = self.0.keys().filter_map(|path| path.strip_prefix(folder)?.strip_prefix('/'));
        let mut names: Vec<_> = below.filter_map(|rest| rest.split('/').next()).collect();
        names.dedup();
        names
    }

    fn add(&mut self, path: &str, properties: &[(&str, u64)]) {
        let lines = properties.iter().map(|(name, value)| format!("{name} {value}\n"));
        self.0.entry(path.into()).or_default().extend(lines);
    }

    /// Adds what all nodes have: an id, a bank of memory, and links of some type to other nodes.
    fn add_node(&mut self, node: u64, gpu_id: u32, (heap, size): (u64, u64), links: &[(u64, u64)]) {
        self.0.insert(format!("nodes/{node}/gpu_id"), format!("{gpu_id}\n"));
        self.add(
            &format!("nodes/{node}/properties"),
            &[
                ("mem_banks_count", 1),
                ("io_links_count", links.len() as u64),
                ("p2p_links_count", 0),
            ],
        );
        self.add(
            &format!("nodes/{node}/mem_banks/0/properties"),
            &[("heap_type", heap), ("size_in_bytes", size), ("width", 4096), ("mem_clk_max", 1600)],
        );
        for (index, &(kind, to)) in links.iter().enumerate() {
            let weight = if kind == LINK_XGMI { 15 } else { 20 };
            self.add(
                &format!("nodes/{node}/io_links/{index}/properties"),
                &[
                    ("type", kind),
                    ("node_from", node),
                    ("node_to", to),
                    ("weight", weight),
                    ("flags", 1),
                ],
            );
        }
    }

    fn add_host(&mut self) {
        // The runtime takes a link from the host to mean that it may touch the device's memory.
        let reachable = Device::all().filter(|_| CONFIG.large_bar);
        let links: Vec<_> = reachable.map(|device| (LINK_PCIE, device.node())).collect();
        self.add_node(0, 0, (HEAP_SYSTEM, CONFIG.host_memory.max(32 << 30)), &links);
        self.add("nodes/0/properties", &[("cpu_cores_count", 1), ("simd_count", 0)]);
    }

    fn add_device(&mut self, device: Device) {
        let node = device.node();
        let peers = Device::all().filter(|&peer| peer != device);
        let mut links = vec![(LINK_PCIE, 0)];
        links.extend(peers.map(|peer| (LINK_XGMI, peer.node())));
        let heap = if CONFIG.large_bar { HEAP_PUBLIC } else { HEAP_PRIVATE };
        self.add_node(node, device.gpu_id(), (heap, CONFIG.memory), &links);
        self.add(
            &format!("nodes/{node}/caches/0/properties"),
            &[("level", 1), ("size", 16), ("cache_line_size", 64), ("type", 9)],
        );
        self.add(
            &format!("nodes/{node}/properties"),
            &[
                ("cpu_cores_count", 0),
                ("caches_count", 1),
                ("gfx_target_version", CONFIG.model.target_version),
                ("vendor_id", 0x1002),
                ("device_id", CONFIG.model.pci_device),
                // The PCI bus is the upper byte.
                ("location_id", node << 8),
                ("unique_id", node),
                ("hive_id", u64::from(CONFIG.devices > 1)),
                ("drm_render_minor", u64::from(FIRST_RENDER_MINOR + device.0)),
                ("capability", DOORBELL_TYPE_2),
                ("fw_version", 78),
                ("max_engine_clk_fcompute", 1000),
                ("array_count", 1),
                ("simd_arrays_per_engine", 1),
                ("cu_per_simd_array", 4),
                ("simd_per_cu", 4),
                ("simd_count", 16),
                ("max_waves_per_simd", 8),
                ("wave_front_size", 64),
                ("lds_size_in_kb", 64),
                ("max_slots_scratch_cu", 32),
                ("num_cp_queues", 24),
                ("num_sdma_engines", 2),
                ("num_sdma_queues_per_engine", 8),
                ("num_gws", 64),
            ],
        );
    }
}
