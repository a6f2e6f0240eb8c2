//! The names that a SPIR-V image imports and exports.

use std::collections::{HashMap, HashSet};

use spirv::{Decoration, LinkageType, Op};

use super::Image;
use super::words::{instructions, text};

const LINKAGE: u32 = Decoration::LinkageAttributes as u32;
const HOST_ACCESS: u32 = Decoration::HostAccessINTEL as u32;
/// The same decoration, as SPV_INTEL_global_variable_decorations numbers it.
const OLD_HOST_ACCESS: u32 = 6147;

#[derive(Default)]
pub struct Linkage {
    pub imports: HashSet<String>,
    pub exports: HashSet<String>,
    /// The linkage name of each variable that has a name for the host, by the latter.
    pub host_names: HashMap<String, String>,
}

impl Linkage {
    pub fn read(image: &[u32]) -> Self {
        let (mut linkage, mut names, mut host_names) =
            (Self::default(), HashMap::new(), Vec::new());
        for (_, words) in instructions(image).filter(|&(op, _)| op == Some(Op::Decorate)) {
            match &words[1..] {
                [target, LINKAGE, name @ .., kind] => {
                    let imported = *kind == LinkageType::Import as u32;
                    let set = if imported { &mut linkage.imports } else { &mut linkage.exports };
                    set.insert(text(name));
                    names.insert(target, text(name));
                }
                [target, HOST_ACCESS | OLD_HOST_ACCESS, _access, name @ ..] => {
                    host_names.push((target, text(name)));
                }
                _ => {}
            }
        }
        for (target, name) in host_names {
            linkage.host_names.insert(name.clone(), names.remove(target).unwrap_or(name));
        }
        linkage
    }
}

/// What the images import and none of them exports, apart from SPIR-V's built-ins.
pub fn unresolved<'a>(images: &[&'a Image]) -> Vec<&'a str> {
    let is_exported = |name: &str| images.iter().any(|image| image.linkage.exports.contains(name));
    let imports = images.iter().flat_map(|image| &image.linkage.imports).map(String::as_str);
    imports.filter(|name| !name.contains("__spirv_") && !is_exported(name)).collect()
}
