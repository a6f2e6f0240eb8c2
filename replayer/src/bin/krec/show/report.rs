//! All that `krec show` has to say of a capture. Its strings are not safe to print.

use std::borrow::Cow;
use std::collections::{BTreeMap, HashMap};
use std::path::PathBuf;

use krec_capture::{
    Address, Api, Attribute, Buffer, BufferId, BufferKind, Capture, Descriptor, DeviceInfo,
    Expected, Frame, Handle, NonFinite, Process, Reduction, Shape, Size, Status, Symptom, demangle,
};
use krec_replay::Rule;
use krec_replay::element::ElementType;
use krec_replay::inspect::{Tensor, tensors};
use krec_replay::progress::Progress;
use serde::Serialize;

use super::arguments::{Decoded, decode};
use super::changes::{self, Change, Sides};
use super::figures::{self, Figures};

#[derive(Serialize)]
pub struct Report<'a> {
    #[serde(skip)]
    pub descriptor: &'a Descriptor,
    path: Cow<'a, str>,
    api: Api,
    kernel: &'a str,
    pub demangled: Cow<'a, str>,
    #[serde(flatten)]
    shape: Shape,
    launch_index: u64,
    occurrences: u64,
    status: Status,
    symptom: Option<Symptom>,
    non_finite: Option<NonFinite>,
    warnings: &'a [String],
    pub arguments: Vec<Decoded<'a>>,
    memory_bytes: Size,
    pub buffers: Vec<Memory<'a>>,
    pub globals: Vec<Memory<'a>>,
    pub arrays: Vec<Memory<'a>>,
    handles: &'a [Handle],
    pub image_bytes: Size,
    options: &'a [Attribute],
    attributes: &'a [Attribute],
    setting: BTreeMap<String, String>,
    device: &'a DeviceInfo,
    process: &'a Process,
    call_stack: &'a [Frame],
    note: Option<&'a str>,
    expected: &'a [Expected],
    reduction: Option<&'a Reduction>,
    /// The command that runs the launch again, if it can be.
    pub replay: Option<String>,
    /// Why its data could not be read.
    pub unreadable: Option<String>,
    #[serde(skip)]
    pub tensors: Vec<Tensor>,
    #[serde(skip)]
    pub figures: Figures,
}

/// A buffer, global or array.
#[derive(Serialize)]
pub struct Memory<'a> {
    pub id: BufferId,
    pub kind: BufferKind,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<Cow<'a, str>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub recipe: Option<&'a Attribute>,
    pub address: Address,
    pub size: Size,
    /// The arguments that point to it.
    pub arguments: Vec<usize>,
    /// None if the capture does not know.
    pub changed: Option<Change>,
}

impl<'a> Report<'a> {
    /// What the descriptor alone tells.
    pub fn new(capture: &'a Capture, dtype: &[Rule<ElementType>]) -> krec_replay::Result<Self> {
        let descriptor = &capture.descriptor;
        let mut pointing = HashMap::<_, Vec<_>>::new();
        for (index, argument) in descriptor.arguments.iter().enumerate() {
            for (id, _) in argument.pointers.iter().filter_map(|one| one.target.captured()) {
                let arguments = pointing.entry(id).or_default();
                arguments.extend((arguments.last() != Some(&index)).then_some(index));
            }
        }
        let memory = |&Buffer { id, kind, address, size, .. }: &Buffer, name, recipe| {
            let arguments = pointing.get(&id).cloned().unwrap_or_default();
            Memory { id, kind, name, recipe, address, size, arguments, changed: None }
        };
        let Descriptor { buffers, globals, arrays, image, .. } = descriptor;
        let setting = descriptor.setting().into_iter();
        Ok(Self {
            descriptor,
            path: capture.path.to_string_lossy(),
            api: descriptor.api,
            kernel: &descriptor.kernel,
            demangled: demangle(&descriptor.kernel),
            shape: descriptor.shape,
            launch_index: descriptor.launch_index,
            occurrences: descriptor.occurrences,
            status: descriptor.status,
            symptom: descriptor.symptom,
            non_finite: descriptor.non_finite,
            warnings: &descriptor.warnings,
            arguments: decode(descriptor),
            memory_bytes: descriptor.memory_bytes(),
            buffers: buffers.iter().map(|buffer| memory(buffer, None, None)).collect(),
            globals: (globals.iter())
                .map(|global| memory(&global.buffer, Some(demangle(&global.name)), None))
                .collect(),
            arrays: arrays.iter().map(|it| memory(&it.buffer, None, Some(&it.recipe))).collect(),
            handles: &descriptor.handles,
            image_bytes: image.parts.iter().map(|part| part.size).sum(),
            options: &image.options,
            attributes: &descriptor.attributes,
            setting: setting.map(|(label, value)| (label.to_string(), value)).collect(),
            device: &descriptor.device,
            process: &descriptor.process,
            call_stack: &descriptor.call_stack,
            note: descriptor.note.as_deref(),
            expected: &descriptor.expected,
            reduction: descriptor.reduction.as_ref(),
            replay: replay_command(capture),
            unreadable: None,
            tensors: tensors(descriptor, dtype)?,
            figures: Figures::default(),
        })
    }

    /// Adds what changed, and with `draw` the figures.
    pub fn read_memory(&mut self, capture: &Capture, draw: bool) -> krec_capture::Result<()> {
        let (descriptor, is_complete) = (self.descriptor, self.status == Status::Complete);
        if self.status == Status::NoMemory {
            return Ok(());
        }
        let store = capture.store()?;
        if !(is_complete || draw) {
            return Ok(());
        }
        // Each piece of memory has at least one tensor, and they are in its order.
        let pieces = || descriptor.memory().zip(self.tensors.chunk_by(|a, b| a.buffer == b.buffer));
        let has_changed = |buffer: &Buffer| is_complete && buffer.before() != buffer.after();

        let mut wanted = Vec::new();
        for (buffer, tensors) in pieces().filter(|(buffer, _)| has_changed(buffer)) {
            let sides = Sides::open(&store, buffer)?;
            wanted.extend(tensors.iter().map(|tensor| sides.changed_chunks(&tensor.bytes).len()));
        }
        let most = changes::share(wanted.clone());
        let total = wanted.iter().map(|&chunks| chunks.min(most) as u64).sum();
        let progress = Progress::steps("comparing", total);

        let mut subjects = Vec::new();
        let entries = self.buffers.iter_mut().chain(&mut self.globals).chain(&mut self.arrays);
        for ((buffer, tensors), entry) in pieces().zip(entries) {
            let mut sides = has_changed(buffer).then(|| Sides::open(&store, buffer)).transpose()?;
            let mut whole = Change::default();
            for tensor in tensors {
                let change = match &mut sides {
                    Some(sides) => {
                        Change::find(sides, &tensor.bytes, most, || progress.advance(1))?
                    }
                    None => Change::default(),
                };
                whole.append(&change);
                for &index in tensor.arguments.iter().filter(|_| is_complete) {
                    *self.arguments[index].changed_bytes.get_or_insert(0) += change.bytes;
                }
                subjects.push(figures::Subject { buffer, tensor, change });
            }
            entry.changed = is_complete.then_some(whole);
        }
        drop(progress);
        if draw {
            self.figures = Figures::gather(descriptor, &self.arguments, &store, subjects, most)?;
        }
        Ok(())
    }
}

fn replay_command(Capture { path, descriptor }: &Capture) -> Option<String> {
    let can_verify = match descriptor.status {
        Status::NoMemory => return None,
        status => status == Status::Complete || !descriptor.expected.is_empty(),
    };
    let command = format!("krec replay{} ", if can_verify { " --verify" } else { "" });
    let Some(bundle) = path.parent().filter(|parent| parent.is_file()) else {
        return Some(command + &shell_word(&path.to_string_lossy()));
    };
    // Whoever gets a bundle has it in a folder of their own.
    let mut name = PathBuf::from(bundle.file_name().unwrap_or_default());
    if krec_capture::find(bundle).is_ok_and(|all| all.len() > 1) {
        name.extend(path.file_name());
    }
    Some(command + &shell_word(&name.to_string_lossy()))
}

fn shell_word(path: &str) -> String {
    let path = if path.starts_with('-') { format!("./{path}") } else { path.into() };
    match path.chars().all(|c| c.is_ascii_alphanumeric() || "/._-+".contains(c)) {
        true => path,
        false => format!("'{}'", path.replace('\'', r"'\''")),
    }
}
