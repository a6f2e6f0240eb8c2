//! What on this machine can keep a vendor's driver from its devices.

use std::ffi::CString;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::{env, fs};

use krec_capture::Size;

use super::Vendor;

/// The facts that a remedy is chosen by.
#[derive(Debug, Default)]
pub struct Obstacles {
    has_nodes: bool,
    /// The files in `/dev` that this user may not read and write.
    refused: Vec<PathBuf>,
    /// Each variable that hides devices and is set, with its value.
    masks: Vec<String>,
    address_limit: Option<Size>,
}

impl Obstacles {
    /// Looks for them. It opens no device.
    pub fn of(vendor: &Vendor) -> Self {
        let nodes = (vendor.nodes)();
        let setting = |name| Some(format!("{name}={}", env::var_os(name)?.display()));
        Self {
            has_nodes: !nodes.is_empty(),
            refused: nodes.into_iter().filter(|node| !may_use(node)).collect(),
            masks: vendor.masks.iter().filter_map(setting).collect(),
            address_limit: address_limit(),
        }
    }

    /// Whether the machine shows any sign of such a GPU.
    pub fn has_gpu(&self) -> bool {
        self.has_nodes
    }

    /// What to do about a driver that does not start, or finds no device.
    pub fn remedy(&self, vendor: &Vendor) -> String {
        let mut remedies = Vec::new();
        if let Some(node) = self.refused.first() {
            remedies.push(format!(
                "get the right to read and write {0}: join the group that `ls -l {0}` shows and \
                 log in again, or ask the scheduler for a GPU",
                node.display()
            ));
        }
        let masks = self.masks.iter();
        remedies.extend(masks.map(|mask| format!("unset or correct {mask}, which hides devices")));
        remedies.extend(self.address_limit.map(lift));
        if remedies.is_empty() {
            let advice = &vendor.advice;
            return if self.has_nodes { advice.investigate } else { advice.no_nodes }.into();
        }
        remedies.join("; ")
    }

    /// Whether `ulimit -v` is set.
    pub fn limits_addresses(&self) -> bool {
        self.address_limit.is_some()
    }

    /// What to do about a driver that crashes or hangs.
    pub fn remedy_for_crash(&self, vendor: &Vendor) -> String {
        self.address_limit.map_or(vendor.advice.investigate.into(), lift)
    }

    /// What to do about addresses that the arena cannot have.
    pub fn address_remedy(&self) -> String {
        let other = "try without any sanitizer or other preloaded library, or with a newer driver";
        self.address_limit.map_or(other.into(), lift)
    }
}

fn lift(limit: Size) -> String {
    format!("run `ulimit -v unlimited`: addresses are limited to {limit}, and drivers reserve more")
}

/// The limit that `ulimit -v` sets, if there is one.
fn address_limit() -> Option<Size> {
    let mut limit = libc::rlimit { rlim_cur: libc::RLIM_INFINITY, rlim_max: 0 };
    // SAFETY: the kernel writes one structure.
    unsafe { libc::getrlimit(libc::RLIMIT_AS, &mut limit) };
    (limit.rlim_cur != libc::RLIM_INFINITY).then_some(Size(limit.rlim_cur))
}

fn may_use(node: &Path) -> bool {
    // SAFETY: the path is a C string.
    let is_granted =
        |path: CString| unsafe { libc::access(path.as_ptr(), libc::R_OK | libc::W_OK) } == 0;
    CString::new(node.as_os_str().as_bytes()).is_ok_and(is_granted)
}

/// The files in `folder` whose names start with `prefix`.
pub(crate) fn nodes_in(folder: &str, prefix: &str) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let named = entries.filter(|it| it.file_name().as_bytes().starts_with(prefix.as_bytes()));
    let mut nodes: Vec<_> = named.map(|it| it.path()).filter(|path| !path.is_dir()).collect();
    nodes.sort();
    nodes
}

/// The render nodes of the GPUs that have this PCI vendor id.
pub(crate) fn render_nodes(id: &str) -> Vec<PathBuf> {
    let is_theirs = |node: &PathBuf| {
        let device = Path::new("/sys/class/drm").join(node.file_name().unwrap_or_default());
        fs::read_to_string(device.join("device/vendor")).is_ok_and(|text| text.trim() == id)
    };
    nodes_in("/dev/dri", "renderD").into_iter().filter(is_theirs).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::hip::checkup::VENDOR;

    #[test]
    fn the_remedy_fits_the_obstacle() {
        let with_gpu = || Obstacles { has_nodes: true, ..Obstacles::default() };
        assert_eq!(Obstacles::default().remedy(&VENDOR), VENDOR.advice.no_nodes);
        assert_eq!(with_gpu().remedy(&VENDOR), VENDOR.advice.investigate);
        let refused = Obstacles { refused: vec!["/dev/kfd".into()], ..with_gpu() }.remedy(&VENDOR);
        assert!(refused.contains("ls -l /dev/kfd") && !refused.contains("ulimit"), "{refused}");
    }
}
