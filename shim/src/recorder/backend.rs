//! What a vendor's hooks supply to the recorder.

use std::collections::HashSet;
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use krec_capture::{Address, Argument, Attribute, Frame, Range, Shape};
use krec_device::Device;

use super::image::Image;
use crate::stack::Stack;

/// One of the application's contexts: a device, and the queues that feed it.
pub trait Context: Send + Sync {
    fn device(&self) -> &dyn Device;

    /// Whether its memory is its own, so that it needs an arena of its own. Otherwise all the
    /// contexts of a device share one.
    fn is_separate(&self) -> bool {
        false
    }

    /// Fails with [`Failure::Later`] while krec's own calls could disturb the application, as when
    /// it is capturing a stream into a graph.
    fn check_available(&self) -> Result<(), Failure>;

    /// Waits for the work that is queued. `held` says that the application can queue no more.
    fn drain(&self, timeout: Duration, held: bool) -> Result<(), Failure>;
}

/// Whether two references are to one context.
pub fn same(one: &Arc<dyn Context>, other: &dyn Context) -> bool {
    std::ptr::addr_eq(Arc::as_ptr(one), other)
}

/// A launch that the application is making.
pub trait Launch {
    /// The driver's handle of the kernel. It means one kernel until the hooks say otherwise.
    fn handle(&self) -> usize;

    fn shape(&self) -> Shape;

    /// Whether it is queued already, with the device stopped before it. Another thread's call may
    /// then be waiting for it.
    fn is_paused(&self) -> bool {
        false
    }

    /// The ordinal of its device. This is asked of launches that are not captured, so it is quick.
    fn ordinal(&self) -> Option<u32>;

    /// The kernel's name, and its image if that was seen being loaded.
    fn identify(&self) -> (Arc<str>, Option<Arc<Image>>);

    fn context(&self) -> Result<Arc<dyn Context>, Failure>;

    fn describe(&self) -> Result<Description, Failure>;

    /// The host's calls that led to it, if this is the thread that made them.
    fn call_stack(&self) -> Vec<Frame> {
        Stack::here().frames()
    }

    /// Has `last_words` called if the driver ends the process for a fault, until the result is
    /// dropped.
    fn watch_for_death(&self, _last_words: impl FnOnce() -> LastWords) -> impl Sized {}

    /// Waits for the kernel, once it has been launched.
    fn wait(&self, timeout: Duration) -> krec_device::Result<()>;
}

/// Completes a capture whose kernel has faulted with the given error. Any thread may call it.
pub type LastWords = Box<dyn FnOnce(&str) + Send>;

/// What only the vendor's side can say of a launch.
#[derive(Clone)]
pub struct Description {
    pub image: Arc<Image>,
    /// The values, with no pointers marked yet.
    pub arguments: Vec<Argument>,
    pub attributes: Vec<Attribute>,
    /// The image's globals, and where the loader put them.
    pub globals: Vec<(krec_image::Global, Range)>,
    /// Where those lie that the kernel's code does not refer to. Only a pointer can lead to one.
    pub unused_globals: HashSet<Address>,
    pub warnings: Vec<String>,
}

/// Why a selected launch was not captured.
#[derive(Clone, Debug)]
pub enum Failure {
    /// Not now. The kernel's next launch is tried in this one's place.
    Later(&'static str),
    Device(krec_device::Error),
    /// Nothing more can be written to the directory.
    Disk(String),
    Other(String),
}

impl Failure {
    pub const CAPTURING: Self = Self::Later("a stream was being captured into a graph");
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        use krec_device::ErrorKind::{Fault, Timeout};
        match self {
            Self::Later(reason) => f.write_str(reason),
            Self::Device(error) if error.kind == Timeout => write!(
                f,
                "timed out: {error} (KREC_TIMEOUT); an earlier kernel may be waiting for this one"
            ),
            Self::Device(error) if error.kind == Fault => {
                write!(f, "an earlier kernel faulted with {error}")
            }
            Self::Device(error) => error.fmt(f),
            Self::Disk(reason) => write!(f, "{reason}, so recording has stopped"),
            Self::Other(reason) => f.write_str(reason),
        }
    }
}

impl From<krec_device::Error> for Failure {
    fn from(error: krec_device::Error) -> Self {
        Self::Device(error)
    }
}

impl From<krec_capture::Error> for Failure {
    fn from(error: krec_capture::Error) -> Self {
        Self::Disk(match error {
            krec_capture::Error::DiskLimit(_) => format!("{error} (KREC_DISK_LIMIT)"),
            _ => error.to_string(),
        })
    }
}
