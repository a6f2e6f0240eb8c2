//! The calls that create and destroy arrays, and the texture and surface objects over them.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, OnceLock, Weak};

use krec_capture::Attribute;
use krec_device::ErrorKind;
use krec_device::cuda::Driver;
use krec_device::cuda::handles::textures::{Resource, Sampling, View};
use krec_device::cuda::handles::{self, HandleCalls};
use parking_lot::Mutex;

use super::{Call, Cuda, LIBRARY};
use crate::hook::Status;
use crate::recorder::handles::{self as recorded, Kind, Object};
use crate::streamed::{Context, afterwards, between_captures};

/// The arrays that krec saw being created and can copy. Any other may end without a hook, as a
/// level of a mipmapped array does, and so is never read.
static ARRAYS: Mutex<BTreeMap<u64, Arc<Array>>> = Mutex::new(BTreeMap::new());

struct Array {
    serial: u64,
    context: Weak<Context<Driver>>,
    array: handles::Array,
}

impl recorded::Array for Array {
    fn serial(&self) -> u64 {
        self.serial
    }

    fn recipe(&self) -> Attribute {
        self.array.shape().recipe()
    }

    fn read(&self, visit: &mut dyn FnMut(&[u8])) -> krec_device::Result<()> {
        let ended = || ErrorKind::Other.because("the context of an array has ended");
        self.array.read(&self.context.upgrade().ok_or_else(ended)?.device, visit)
    }
}

fn calls() -> Option<&'static HandleCalls> {
    static CALLS: OnceLock<HandleCalls> = OnceLock::new();
    CALLS.get().or_else(|| {
        let driver = LIBRARY.loaded()?;
        // SAFETY: these are the driver's own exports, and the shim keeps it loaded.
        let calls = unsafe { HandleCalls::new(|name| driver.find(name)) };
        Some(CALLS.get_or_init(|| calls))
    })
}

pub unsafe fn create_array(call: &Call, out: *mut u64) -> Status {
    static CREATED: AtomicU64 = AtomicU64::new(0);
    afterwards(call, |cuda| {
        // SAFETY: the driver has just written the handle, and its end is hooked.
        let (handle, array) =
            unsafe { (*out, calls().and_then(|it| handles::Array::find(it, *out))) };
        if let Some((context, array)) = cuda.current().zip(array) {
            let (serial, context) = (CREATED.fetch_add(1, Relaxed), Arc::downgrade(&context));
            ARRAYS.lock().insert(handle, Arc::new(Array { serial, context, array }));
        }
    })
}

pub unsafe fn destroy_array(call: &Call, handle: u64) -> Status {
    between_captures(call, |cuda| {
        // First, since another thread may be given the same handle as soon as it is free.
        let array = ARRAYS.lock().remove(&handle);
        array.inspect(|array| cuda.recorder.handles.remove_objects_over(&**array));
        call.forward()
    })
}

pub unsafe fn create_texture(
    call: &Call,
    out: *mut u64,
    resource: *const Resource,
    sampling: *const Sampling,
    view: *const View,
) -> Status {
    // SAFETY: the driver has just read the descriptions and written the handle.
    afterwards(call, |cuda| unsafe {
        let recipe = sampling.as_ref().and_then(|it| (*resource).texture(it, view.as_ref()));
        add(cuda, Kind::Texture, *out, &*resource, recipe);
    })
}

pub unsafe fn create_surface(call: &Call, out: *mut u64, resource: *const Resource) -> Status {
    // SAFETY: the driver has just read the description and written the handle.
    afterwards(call, |cuda| unsafe {
        add(cuda, Kind::Surface, *out, &*resource, (*resource).surface());
    })
}

fn add(cuda: &'static Cuda, kind: Kind, number: u64, over: &Resource, recipe: Option<Attribute>) {
    let Some(context) = cuda.current() else { return };
    let context = Arc::downgrade(&context);
    let array = over.array().and_then(|handle| ARRAYS.lock().get(&handle).cloned());
    let array = array.filter(|array| array.context.ptr_eq(&context));
    let recipe = match recipe {
        None => Err("is over a mipmapped array"),
        Some(_) if over.array().is_some() && array.is_none() => {
            Err("is over an array that is sparse, compressed, imported or part of another")
        }
        Some(recipe) => Ok(recipe),
    };
    let object = Object { context, recipe, array: array.map(|array| array as _) };
    cuda.recorder.handles.add_object(kind, number, object);
}
