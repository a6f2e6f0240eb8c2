//! The descriptor: all that is known of one launch, and the names of its data.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::store::{Blob, Hash};
use crate::{
    Address, Argument, Array, BufferId, DeviceInfo, Dim3, Expected, Frame, Handle, NonFinite,
    Process, Range, Reduction, Size, text,
};

/// The version of the format that this build writes, and the newest that it reads.
pub const FORMAT_VERSION: u32 = 1;

/// One captured launch.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Descriptor {
    /// The [`FORMAT_VERSION`] of its writer.
    pub format: u32,
    /// The version of krec that wrote it.
    pub krec_version: String,
    /// The interface through which the program reached the GPU.
    pub api: Api,
    /// The kernel's name in its image.
    pub kernel: String,
    /// Grid, block and shared memory.
    #[serde(flatten)]
    pub shape: Shape,
    /// How many kernels the process had run before this one.
    pub launch_index: u64,
    /// How often the process launched this kernel in this shape.
    pub occurrences: u64,
    /// Which parts the capture has.
    pub status: Status,
    /// What went wrong in the launch, if anything did.
    pub symptom: Option<Symptom>,
    /// With the symptom `nan`, the elements that showed it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub non_finite: Option<NonFinite>,
    /// What a replay may fail to reproduce, in sentences.
    pub warnings: Vec<String>,
    /// Who launched it.
    pub process: Process,
    /// The host's calls that led to the launch, the innermost first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub call_stack: Vec<Frame>,
    /// Where it ran.
    pub device: DeviceInfo,
    /// The name of the pack that holds its data.
    pub pack: String,
    /// The code.
    pub image: Image,
    /// Settings of the kernel, the launch and the context.
    pub attributes: Vec<Attribute>,
    /// The kernel's arguments, first to last.
    pub arguments: Vec<Argument>,
    /// The captured allocations, by address.
    pub buffers: Vec<Buffer>,
    /// The image's variables.
    pub globals: Vec<Global>,
    /// The tensor maps and the texture and surface objects in its arguments and memory.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub handles: Vec<Handle>,
    /// The arrays behind its handles.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub arrays: Vec<Array>,
    /// The words of whoever packed it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub note: Option<String>,
    /// The right answers that they supplied. They do not overlap.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub expected: Vec<Expected>,
    /// What `krec reduce` took out of it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reduction: Option<Reduction>,
}

impl Descriptor {
    /// The name under which it is written.
    pub fn file_name(&self) -> String {
        format!("{}-{}-{}.json", text::file_stem(&self.kernel), self.launch_index, self.pack)
    }

    /// The text of its file.
    pub(crate) fn to_json(&self) -> Vec<u8> {
        let mut text = serde_json::to_vec_pretty(self).expect("every key is a string");
        text.push(b'\n');
        text
    }

    /// Every captured piece of memory: the buffers, then the globals, then the arrays.
    pub fn memory(&self) -> impl Iterator<Item = &Buffer> {
        let globals = self.globals.iter().map(|global| &global.buffer);
        self.buffers.iter().chain(globals).chain(self.arrays.iter().map(|array| &array.buffer))
    }

    /// Whether `address` lies in a captured buffer or global.
    pub fn holds(&self, address: Address) -> bool {
        self.memory().any(|it| it.kind != BufferKind::Array && it.range().contains(address))
    }

    /// Every blob that it names in its pack.
    pub fn blobs(&self) -> impl Iterator<Item = Blob> {
        let memory = self.memory().flat_map(|buffer| [buffer.before(), buffer.after()]);
        let expected = self.expected.iter().map(|expected| expected.data);
        self.image.parts.iter().copied().chain(memory).chain(expected)
    }

    /// The size of the captured buffers and arrays, before deduplication.
    pub fn memory_bytes(&self) -> Size {
        let arrays = self.arrays.iter().map(|array| &array.buffer);
        let held = self.buffers.iter().chain(arrays).filter(|_| self.status != Status::NoMemory);
        held.map(|buffer| buffer.size).sum()
    }

    /// The buffer, global or array that has this id.
    pub fn buffer(&self, id: BufferId) -> Option<&Buffer> {
        self.memory().find(|buffer| buffer.id == id)
    }

    /// The global that has this id, if it is not an allocation's.
    pub fn global(&self, id: BufferId) -> Option<&Global> {
        self.globals.iter().find(|global| global.buffer.id == id)
    }
}

/// Defines an enum whose variants have the same word in JSON and in messages.
macro_rules! words {
    ($(#[$doc:meta])* $name:ident { $($(#[$about:meta])* $variant:ident = $word:literal,)* }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
        pub enum $name {
            $($(#[$about])* #[serde(rename = $word)] $variant,)*
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
                f.pad(match self { $(Self::$variant => $word,)* })
            }
        }
    };
}

words! {
    /// A vendor's programming interface.
    Api {
        /// NVIDIA's.
        Cuda = "cuda",
        /// AMD's.
        Hip = "hip",
        /// Intel's.
        LevelZero = "level-zero",
    }
}

words! {
    /// Which parts a capture has.
    Status {
        /// Memory from before and after the launch.
        Complete = "complete",
        /// Memory from before the launch only.
        NoEpilogue = "no-epilogue",
        /// No memory: the launch can be listed and not replayed.
        NoMemory = "no-memory",
        /// Memory from before a launch that faulted.
        Faulted = "faulted",
    }
}

words! {
    /// How a launch misbehaved.
    Symptom {
        /// The device reported a fault.
        Fault = "fault",
        /// The kernel was still running when the time allowed ran out.
        Hang = "hang",
        /// The kernel turned an element into NaN, or into an infinity if that was watched for.
        Nan = "nan",
        /// Its output is not the right answer that the capture's sender supplied.
        WrongResult = "wrong-result",
    }
}

words! {
    /// Where a buffer's memory came from.
    BufferKind {
        /// Device memory that krec's arena served.
        Arena = "arena",
        /// Device memory that the driver served.
        Device = "device",
        /// Memory that moves between the host and the device.
        Managed = "managed",
        /// Host memory that the device can reach.
        Pinned = "pinned",
        /// A variable of the image.
        Global = "global",
        /// An array, which has no address.
        Array = "array",
    }
}

/// How many threads a launch has, and how they are grouped.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Shape {
    /// Blocks in the grid.
    pub grid: Dim3,
    /// Threads in a block.
    pub block: Dim3,
    /// Dynamic shared memory for each block.
    pub shared_bytes: u32,
    /// The threads in each dimension, if the last blocks of the grid are only partly filled.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub work_items: Option<Dim3>,
}

impl Shape {
    /// A grid of whole blocks.
    pub fn new(grid: Dim3, block: Dim3, shared_bytes: u32) -> Self {
        Self { grid, block, shared_bytes, work_items: None }
    }

    /// The grid that covers `work_items`. No dimension of it has blocks if the block has no
    /// threads.
    pub fn covering(work_items: Dim3, block: Dim3, shared_bytes: u32) -> Self {
        let each = |of: fn(u32, u32) -> u32| {
            std::array::from_fn(
                |i| if block.0[i] == 0 { 0 } else { of(work_items.0[i], block.0[i]) },
            )
        };
        let work_items = (each(|items, threads| items % threads) != [0; 3]).then_some(work_items);
        Self { grid: Dim3(each(u32::div_ceil)), block, shared_bytes, work_items }
    }

    /// [`work_items`](Self::work_items), unless the grid or block has been changed not to fit them.
    pub fn partial_work_items(self) -> Option<Dim3> {
        self.work_items
            .filter(|&items| Self::covering(items, self.block, self.shared_bytes) == self)
    }
}

impl fmt::Display for Shape {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "grid {}, block {}", self.grid, self.block)?;
        if let Some(work_items) = self.partial_work_items() {
            write!(f, ", {work_items} work-items")?;
        }
        match self.shared_bytes {
            0 => Ok(()),
            bytes => write!(f, ", {bytes} shared bytes"),
        }
    }
}

/// The program image that holds the kernel.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Image {
    /// The image as the application loaded it, then any that the driver may link in its place.
    pub parts: Vec<Blob>,
    /// The options with which the application loaded it.
    pub options: Vec<Attribute>,
}

/// A setting that only one vendor's back end understands. The core carries it unread.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Attribute {
    /// What it sets, such as `launch.cluster_dimension`.
    pub name: String,
    /// Its numbers.
    pub values: Vec<i64>,
    /// A device address that belongs to it. Replay relocates it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub address: Option<Address>,
    /// Text that belongs to it, such as a compiler's flags.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub text: Option<String>,
}

impl Attribute {
    /// An attribute that is one number.
    pub fn new(name: &str, value: i64) -> Self {
        Self::with_values(name, [value])
    }

    /// An attribute that is a list of numbers.
    pub fn with_values(name: &str, values: impl IntoIterator<Item = i64>) -> Self {
        Self { name: name.into(), values: values.into_iter().collect(), address: None, text: None }
    }
}

/// A captured piece of memory.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Buffer {
    /// Its identity in the process.
    pub id: BufferId,
    /// Where its memory came from.
    pub kind: BufferKind,
    /// Where it lay.
    pub address: Address,
    /// The size that the application asked for.
    pub size: Size,
    /// Its contents before the launch.
    pub prologue: Hash,
    /// Its contents after the launch, if they changed and the capture is complete.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub epilogue: Option<Hash>,
}

impl Buffer {
    /// The addresses that it covered.
    pub fn range(&self) -> Range {
        Range::new(self.address, self.size)
    }

    /// Its contents before the launch.
    pub fn before(&self) -> Blob {
        Blob { size: self.size, root: self.prologue }
    }

    /// Its contents after the launch. Only a complete capture knows them.
    pub fn after(&self) -> Blob {
        Blob { size: self.size, root: self.epilogue.unwrap_or(self.prologue) }
    }
}

/// A variable of the image. The loader chooses its address, so replay finds it by name.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Global {
    /// Its name in the image.
    pub name: String,
    /// Its place and contents.
    #[serde(flatten)]
    pub buffer: Buffer,
    /// Offsets of the 8-byte addresses that the loader wrote and the program left alone.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub loader_slots: Vec<Size>,
}
