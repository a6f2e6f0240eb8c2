//! Modules, and the programs that Intel's OpenCL runtime for the CPU makes of them.

mod cache;
mod image;
mod linkage;
pub mod local;
mod opencl;
mod runner;
mod runtime;
mod words;

use std::ops::Range;
use std::sync::Arc;

use parking_lot::Mutex;

use crate::driver::Place;
use crate::error::{Result, Status, accept, complaint, log, refusal, require};
use crate::handle::Object;
pub use image::{Image, Source};
use opencl::Program;
pub use runner::{Function, Runner};

#[derive(Clone)]
pub struct Module {
    pub place: Place,
    pub code: Arc<Code>,
}

impl Object for Module {
    const NAME: &str = "module";
    const QUARANTINE: usize = 0;
}

/// A module's images and what has become of them. It is used without the driver's lock, since
/// building takes long.
pub struct Code {
    pub images: Vec<Image>,
    stage: Mutex<Stage>,
}

enum Stage {
    /// It imports what it does not define.
    Unlinked,
    /// It is in the cache, and OpenCL need not start until it is used.
    Cached(Vec<u8>),
    Built(Arc<Program>),
    /// The application has a kernel of it, or the address of a variable.
    Used(Arc<Program>),
}

fn build(images: &[&Image]) -> Result<Stage> {
    let entry = cache::Entry::new(images);
    if let Some(binary) = entry.as_ref().and_then(cache::Entry::read) {
        return Ok(Stage::Cached(binary));
    }
    let program = Program::build(images)?;
    if let Some(entry) = entry {
        // A cache that cannot be written costs only time.
        _ = entry.write(&program.binary()?);
    }
    Ok(Stage::Built(Arc::new(program)))
}

impl Stage {
    /// Marks the program as used, and gives it.
    fn program(&mut self) -> Result<Arc<Program>> {
        let program = match self {
            Self::Unlinked => {
                return Err(refusal!(InvalidModuleUnlinked, "the module has imports"));
            }
            Self::Cached(binary) => Arc::new(Program::load(binary)?),
            Self::Built(program) | Self::Used(program) => program.clone(),
        };
        *self = Self::Used(program.clone());
        Ok(program)
    }
}

impl Code {
    pub fn new(images: Vec<Image>) -> Result<Self> {
        let all: Vec<_> = images.iter().collect();
        let stage = match build(&all) {
            // Only the compiler knows which imports are its own built-in functions.
            Err(error) if error.status == Status::ModuleBuildFailure => {
                if linkage::unresolved(&all).is_empty() {
                    log(format_args!("OpenCL cannot build a module: {}", error.reason));
                    return Err(error);
                }
                Stage::Unlinked
            }
            stage => stage?,
        };
        Ok(Self { images, stage: Mutex::new(stage) })
    }

    pub fn has_imports(&self) -> bool {
        matches!(*self.stage.lock(), Stage::Unlinked)
    }

    pub fn function(&self, name: &str) -> Result<Function> {
        accept!(!self.has_imports(), InvalidModuleUnlinked, "the module has imports");
        let mut images = self.images.iter().map(|image| &image.declared);
        let found = images
            .find_map(|image| Some((image.contents.kernel(name)?, image.signatures.get(name)?)));
        let (kernel, signature) =
            found.ok_or_else(|| refusal!(InvalidKernelName, "{name} is unknown"))?;
        Function::new(self.stage.lock().program()?, kernel, signature)
    }

    /// Finds a variable as `ModuleImp::getGlobalPointer` of Intel's driver does.
    pub fn variable(&self, name: &str) -> Result<Range<usize>> {
        let by_host_name = self.images.iter().find_map(|image| image.linkage.host_names.get(name));
        let exported = self.images.iter().any(|image| image.exports_variables);
        accept!(
            by_host_name.is_some() || exported,
            UnsupportedFeature,
            "{name} needs a module that is built with -ze-take-global-address"
        );
        let program = self.stage.lock().program()?;
        let found = by_host_name.and_then(|linkage_name| program.variable(linkage_name));
        found
            .or_else(|| program.variable(name))
            .ok_or_else(|| refusal!(InvalidGlobalName, "{name} is unknown"))
    }

    /// Builds each module that has imports into one program with those that it takes them from.
    pub fn link(modules: &[Arc<Self>]) -> Result {
        while let Some(importer) = modules.iter().find(|module| module.has_imports()) {
            let mut group = vec![importer];
            let images = loop {
                let images: Vec<_> = group.iter().flat_map(|module| &module.images).collect();
                let missing = linkage::unresolved(&images);
                let provides = |image: &Image| {
                    missing.iter().any(|name| image.linkage.exports.contains(*name))
                };
                match modules.iter().find(|module| module.images.iter().any(provides)) {
                    Some(provider) => group.push(provider),
                    None => break images,
                }
            };
            let failed = |error: crate::error::Error| match error.status {
                Status::ModuleBuildFailure => refusal!(ModuleLinkFailure, "{}", error.reason),
                _ => complaint!(ModuleLinkFailure, "{}", error.reason),
            };
            let program = build(&images).and_then(|mut stage| stage.program()).map_err(failed)?;
            let is_used = |module: &Self| matches!(*module.stage.lock(), Stage::Used(_));
            let has_variables = |image: &Image| !image.declared.contents.globals.is_empty();
            let splits =
                |module: &&Arc<Self>| is_used(module) && module.images.iter().any(has_variables);
            require!(
                !group.iter().any(splits),
                UnsupportedFeature,
                "a module with variables can be linked only once, and before its first use"
            );
            for module in group.into_iter().filter(|module| !is_used(module)) {
                *module.stage.lock() = Stage::Used(program.clone());
            }
        }
        Ok(())
    }
}
