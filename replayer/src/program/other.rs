//! Turns a capture's descriptor into that of the same launch on other code.

use std::collections::HashSet;

use krec_capture::{Api, Attribute, Descriptor, demangle};
use krec_device::porting::{self, Special};
use krec_device::{Device, ErrorKind, Kernel};

use super::code::{Code, borrowed_shape, readable};
use super::{Program, layout, read_parts, slices};
use crate::{Error, Result};

/// Other code, read.
pub struct Other {
    code: Code,
    pub api: Api,
    parts: Vec<Vec<u8>>,
    /// Its own launch, if it comes from a capture.
    launch: Option<Descriptor>,
}

/// What is still needed of the recorded code once other code has taken its place.
pub struct Replaced {
    pub code: Code,
    /// The names of the new image's globals that are neither in the old one nor in the capture.
    pub added: Vec<String>,
    kernel: String,
    /// None if it is another vendor's.
    parts: Vec<Vec<u8>>,
    options: Vec<Attribute>,
}

impl Replaced {
    pub fn load<'a>(&self, device: &'a dyn Device) -> Option<Box<dyn Kernel + 'a>> {
        let load = || device.load(&slices(&self.parts), &self.options, &self.kernel).ok();
        (!self.parts.is_empty()).then(load).flatten()
    }
}

impl Other {
    pub fn read(code: &Code, recorded: &Descriptor) -> Result<Self> {
        let (api, parts, launch) = match code.capture()? {
            Some(other) => {
                let parts = read_parts(&other.descriptor, &other.store()?)?;
                (other.descriptor.api, parts, Some(other.descriptor))
            }
            None => code.read().map(|(api, image)| (api, vec![image], None))?,
        };
        if api != recorded.api && !(recorded.handles.is_empty() && recorded.arrays.is_empty()) {
            return Err(Error::Input(format!(
                "it holds textures, surfaces or tensor maps of {}, which cannot be made on {api}",
                recorded.api
            )));
        }
        Ok(Self { code: code.clone(), api, parts, launch })
    }

    pub fn fit(
        self,
        mut descriptor: Descriptor,
        mut old_parts: Vec<Vec<u8>>,
        device: &dyn Device,
    ) -> Result<Program> {
        let Self { code, api, parts, launch } = self;
        let (shown, from, mut warnings) = (code.file.display(), descriptor.api, Vec::new());
        let contents = device.inspect(&slices(&parts)).map_err(|error| match error.kind {
            ErrorKind::WrongArchitecture => Error::Machine(format!("{shown}: {error}")),
            _ => Error::Input(format!("cannot read the kernels of {shown}: {error}")),
        })?;
        let declared = code.choose(&contents, &launch.as_ref().unwrap_or(&descriptor).kernel)?;
        let special = Special::of_kernel(api, &slices(&parts), &declared.name);
        let laid_out =
            layout::lay_out(&descriptor, &declared.parameters, &special, launch.as_ref());
        descriptor.arguments = laid_out.map_err(|reason| {
            let name = readable(&declared.name);
            Error::Input(format!(
                "{name} in {shown} does not take the recorded arguments: {reason}"
            ))
        })?;
        warnings.extend(other_types(&descriptor.kernel, &declared.name));

        let (mut attributes, lost) = porting::attributes(&descriptor.attributes, from, api);
        if !lost.is_empty() {
            let lost = lost.join(", ");
            warnings.push(format!("{api} has no {lost}; the kernel may give another result"));
        }
        let old_options = std::mem::take(&mut descriptor.image.options);
        let inherited = if api == from { &old_options[..] } else { &[] };
        descriptor.image.options = match &launch {
            Some(other) => {
                attributes = porting::borrowed_attributes(&other.attributes, &attributes);
                descriptor.shape = borrowed_shape(descriptor.shape, other);
                other.image.options.clone()
            }
            None => porting::options(api, &parts[0], inherited),
        };
        special.declare(&mut attributes);
        if api != from {
            old_parts.clear();
            if descriptor.shape.partial_work_items().is_some() {
                warnings.push(format!("{api} runs whole blocks, and the last were partly filled"));
            }
        }

        let old = device.inspect(&slices(&old_parts)).unwrap_or_default().globals;
        let known =
            old.iter().map(|it| &it.name).chain(descriptor.globals.iter().map(|it| &it.name));
        let known: HashSet<_> = known.collect();
        let added = contents.globals.iter().map(|it| &it.name).filter(|it| !known.contains(it));
        let replaced = Replaced {
            added: added.cloned().collect(),
            kernel: std::mem::replace(&mut descriptor.kernel, declared.name.clone()),
            parts: old_parts,
            options: old_options,
            code,
        };
        Ok(Program {
            descriptor: Descriptor { api, attributes, ..descriptor },
            parts,
            declared: Some(declared.clone()),
            warnings,
            changed: Vec::new(),
            replaced: Some(replaced),
        })
    }
}

/// A warning if the two names tell of different parameters, which may yet have the same sizes.
fn other_types(old: &str, new: &str) -> Option<String> {
    let parameters = |name| {
        let (whole, mut depth) = (demangle(name), 0);
        let start = whole.strip_suffix(')')?.rfind(|c| {
            depth += i32::from(c == ')') - i32::from(c == '(');
            depth < 0
        })?;
        Some(readable(&whole[start..]))
    };
    let (old, new) = (parameters(old)?, parameters(new)?);
    (old != new).then(|| format!("the recorded kernel takes {old}, and this one {new}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn parameters_of_the_same_sizes_and_other_types_are_noticed() {
        let warning = other_types("_Z1fif", "_Z1gfi").unwrap();
        assert_eq!(warning, "the recorded kernel takes (int, float), and this one (float, int)");
        assert_eq!([other_types("_Z1fif", "_Z1gif"), other_types("_Z1fif", "f")], [None, None]);
    }
}
