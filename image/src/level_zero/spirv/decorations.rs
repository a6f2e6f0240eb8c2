//! What a module's annotations say of each result.

use std::collections::HashMap;

use spirv::{Decoration, LinkageType};

use super::Id;

/// `HostAccessINTEL` as SPV_INTEL_global_variable_decorations numbered it. Its successor,
/// SPV_INTEL_global_variable_host_access, kept the operands.
const OLD_HOST_ACCESS: u32 = 6147;

/// The decorations that matter here. Names are left as words, since few are ever needed.
#[derive(Clone, Copy, Default)]
pub(super) struct Decorated<'a> {
    pub linkage_name: Option<&'a [u32]>,
    pub host_name: Option<&'a [u32]>,
    pub spec_id: Option<u32>,
    pub alignment: Option<u32>,
    pub is_imported: bool,
    pub is_built_in: bool,
    pub is_constant: bool,
    pub is_packed: bool,
}

#[derive(Default)]
pub(super) struct Decorations<'a>(HashMap<Id, Decorated<'a>>);

impl<'a> Decorations<'a> {
    pub(super) fn of(&self, id: Id) -> Decorated<'a> {
        self.0.get(&id).copied().unwrap_or_default()
    }

    pub(super) fn add(&mut self, target: Id, decoration: u32, operands: &'a [u32]) {
        let decoration = match decoration {
            OLD_HOST_ACCESS => Some(Decoration::HostAccessINTEL),
            _ => Decoration::from_u32(decoration),
        };
        let mut new = Decorated::default();
        match (decoration, operands) {
            (Some(Decoration::LinkageAttributes), [name @ .., linkage]) => {
                new.linkage_name = Some(name);
                new.is_imported = *linkage == LinkageType::Import as u32;
            }
            (Some(Decoration::HostAccessINTEL), [_access, name @ ..]) => new.host_name = Some(name),
            (Some(Decoration::SpecId), &[id]) => new.spec_id = Some(id),
            (Some(Decoration::Alignment), &[bytes @ 1..=u32::MAX]) => new.alignment = Some(bytes),
            (Some(Decoration::BuiltIn), _) => new.is_built_in = true,
            (Some(Decoration::Constant), _) => new.is_constant = true,
            (Some(Decoration::CPacked), _) => new.is_packed = true,
            _ => return,
        }
        self.merge(target, new);
    }

    /// Gives each target the decorations of a group.
    pub(super) fn add_group(&mut self, group: Id, targets: &[Id]) {
        let group = self.of(group);
        targets.iter().for_each(|&target| self.merge(target, group));
    }

    fn merge(&mut self, target: Id, new: Decorated<'a>) {
        let old = self.0.entry(target).or_default();
        *old = Decorated {
            linkage_name: new.linkage_name.or(old.linkage_name),
            host_name: new.host_name.or(old.host_name),
            spec_id: new.spec_id.or(old.spec_id),
            alignment: new.alignment.or(old.alignment),
            is_imported: new.is_imported || old.is_imported,
            is_built_in: new.is_built_in || old.is_built_in,
            is_constant: new.is_constant || old.is_constant,
            is_packed: new.is_packed || old.is_packed,
        };
    }
}
