//! A kernel node of a graph that is being launched, as the recorder's neutral [`Launch`].

use std::cell::OnceCell;
use std::sync::Arc;
use std::time::Duration;

use krec_capture::Shape;
use krec_device::graphs::{GraphCalls, KernelNode, Node};
use krec_device::streams::{Stream, StreamDevice};
use krec_device::{Device, Error};

use super::GraphVendor;
use super::outline::Kernel;
use crate::hook::Call;
use crate::recorder::backend::{self, Description, Failure, LastWords, Launch};
use crate::recorder::image::Image;
use crate::streamed::{Context, State};

/// The application's call to launch a graph.
pub struct Request<'a, V: GraphVendor> {
    pub state: &'static State<V>,
    pub call: &'a Call<'a, V>,
    pub stream: Stream,
    context: OnceCell<krec_device::Result<Arc<Context<V>>>>,
}

impl<'a, V: GraphVendor> Request<'a, V> {
    pub fn new(state: &'static State<V>, call: &'a Call<'a, V>, stream: Stream) -> Self {
        Self { state, call, stream: state.explicit(call, stream), context: OnceCell::new() }
    }

    /// The context of the stream.
    pub fn context(&self) -> krec_device::Result<Arc<Context<V>>> {
        self.context.get_or_init(|| V::context_of_stream(self.state, self.stream)).clone()
    }
}

pub struct NodeLaunch<'a, V: GraphVendor> {
    request: &'a Request<'a, V>,
    kernel: &'a Kernel,
    /// The replica's node, if there is a replica.
    node: Result<Node, &'static str>,
    /// Why a wait for the kernel failed.
    pub trouble: OnceCell<Error>,
}

impl<'a, V: GraphVendor> NodeLaunch<'a, V> {
    pub fn new(
        request: &'a Request<'a, V>,
        kernel: &'a Kernel,
        node: Result<Node, &'static str>,
    ) -> Self {
        Self { request, kernel, node, trouble: OnceCell::new() }
    }

    fn own_context(&self) -> krec_device::Result<Arc<Context<V>>> {
        // SAFETY: the driver has named that context, and the graph cannot run without it.
        let named = |key| unsafe { self.request.state.context(key) };
        self.kernel.context.map_or_else(|| self.request.context(), named)
    }
}

impl<V: GraphVendor> Launch for NodeLaunch<'_, V> {
    fn handle(&self) -> usize {
        self.kernel.function
    }

    fn shape(&self) -> Shape {
        self.kernel.shape
    }

    fn ordinal(&self) -> Option<u32> {
        Some(self.own_context().ok()?.device.info().ordinal)
    }

    fn identify(&self) -> (Arc<str>, Option<Arc<Image>>) {
        let state = self.request.state;
        state.identify(V::entry(state, self.kernel.function))
    }

    fn context(&self) -> Result<Arc<dyn backend::Context>, Failure> {
        self.request.state.graphs.check_none()?;
        Ok(self.own_context()?)
    }

    fn describe(&self) -> Result<Description, Failure> {
        let &Request { state, call, stream, .. } = self.request;
        let (node, context) = (self.node.map_err(Failure::Later)?, self.own_context()?);
        let _entered = context.device.enter()?;
        // SAFETY: the node is the replica's, which is locked.
        unsafe {
            let function = self.kernel.function;
            let kernel = KernelNode { function, ..V::graph_calls().kernel(node)? };
            V::describe(state, (call, stream), context, node, kernel)
        }
    }

    fn watch_for_death(&self, last_words: impl FnOnce() -> LastWords) -> impl Sized {
        V::watch_for_death(last_words)
    }

    fn wait(&self, timeout: Duration) -> krec_device::Result<()> {
        // SAFETY: the application's call has the stream, and no capture can have begun since.
        unsafe { self.request.context()?.wait_for(self.request.stream, timeout) }
            .inspect_err(|error| _ = self.trouble.set(error.clone()))
    }
}
