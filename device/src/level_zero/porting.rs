//! Level Zero's part in [`porting`](crate::porting): build recipes, and local arguments.

use krec_capture::Attribute;

use super::abi::{ZE_MODULE_FORMAT_IL_SPIRV, ZE_MODULE_FORMAT_NATIVE};
use super::kernel::{HANDLES, LOCAL, NULL};
use super::{Recipe, Settings};
use crate::porting::Special;

/// Without it Intel's compiler leaves a module's variables out of the table that names them.
const NAME_GLOBALS: &str = "-ze-take-global-address";
/// Host, device and shared memory, as `ze_kernel_indirect_access_flag_t`.
const ALL_MEMORY: u32 = 0b111;

/// SPIR-V gets the recorded flags, and those of the recorded constants that it has.
pub fn options(image: &[u8], recorded: &[Attribute]) -> Vec<Attribute> {
    if !krec_image::level_zero::is_spirv(image) {
        return Recipe::options(&[Recipe { format: ZE_MODULE_FORMAT_NATIVE, ..Recipe::default() }]);
    }
    let module = krec_image::level_zero::read(image).unwrap_or_default();
    let first = Recipe::from_options(recorded).into_iter().flatten().next();
    let Recipe { mut flags, mut constants, .. } = first.unwrap_or_default();
    constants.retain(|constant| module.constant_sizes.contains_key(&constant.id));
    if !module.contents.globals.is_empty() && !flags.contains(NAME_GLOBALS) {
        flags = format!("{flags} {NAME_GLOBALS}").trim_start().into();
    }
    Recipe::options(&[Recipe { module: 0, format: ZE_MODULE_FORMAT_IL_SPIRV, flags, constants }])
}

pub fn special(attributes: &[Attribute]) -> Special {
    let listed = |names: &[&str]| {
        let lists = attributes.iter().filter(|it| names.contains(&&*it.name));
        lists.flat_map(|it| &it.values).map(|&index| index as usize).collect()
    };
    Special { local: listed(&[LOCAL]), opaque: listed(&[NULL, HANDLES]) }
}

pub fn declare_local(local: &[usize], attributes: &mut Vec<Attribute>) {
    attributes.retain(|it| ![LOCAL, NULL, HANDLES].contains(&&*it.name));
    let local = local.iter().map(|&index| index as u32).collect();
    attributes.extend(Settings { local, ..Settings::default() }.attributes());
}

/// Other vendors' kernels follow pointers in memory without having said so.
pub fn reach_everything() -> Vec<Attribute> {
    Settings { indirect_access: ALL_MEMORY, ..Settings::default() }.attributes()
}
