//! krec's own copy of a graph, which the driver makes and so has every parameter and attribute.

use std::collections::HashMap;

use krec_device::graphs::{Graph, GraphCalls, Kind, Node};
use krec_device::{ErrorKind, Result};

use super::answer;
use super::outline::Outline;

pub struct Replica {
    calls: &'static dyn GraphCalls,
    pub graph: Graph,
    /// Where each item of the outline is.
    pub places: Vec<Place>,
}

/// A node, and the graph or child graph that it is in.
#[derive(Clone, Copy)]
pub struct Place {
    pub graph: Graph,
    pub node: Node,
}

impl Replica {
    /// Copies `original`, of which `nodes` are the outline's items.
    ///
    /// # Safety
    ///
    /// The graph is alive.
    pub unsafe fn new(
        calls: &'static dyn GraphCalls,
        original: Graph,
        nodes: impl Iterator<Item = Node>,
    ) -> Result<Self> {
        // SAFETY: as the caller promises.
        unsafe {
            let graph = answer(|out| calls.copy(out, original))?;
            let mut replica = Self { calls, graph, places: Vec::new() };
            replica.places = locate(calls, original, graph, nodes)?;
            Ok(replica)
        }
    }

    pub fn copy(&self) -> Result<Self> {
        // SAFETY: the graph is this replica's.
        unsafe { Self::new(self.calls, self.graph, self.places.iter().map(|place| place.node)) }
    }

    /// Puts a copy of `child`, whose outline is `new`, in place of the child graph at `at`. No call
    /// sets a child node's graph, so the node is made again.
    ///
    /// # Safety
    ///
    /// `child` is alive.
    pub unsafe fn replace_child(
        &mut self,
        (outline, at): (&Outline, usize),
        child: Graph,
        new: &Outline,
    ) -> Result<()> {
        let (calls, Place { graph, node: old }) = (self.calls, self.places[at]);
        let after = Vec::from_iter(outline.items[at].after.iter().map(|&it| self.places[it].node));
        // SAFETY: as the caller promises, and the other handles are this replica's.
        unsafe {
            let node =
                answer(|out| calls.add_child(out, graph, after.as_ptr(), after.len(), child))?;
            for (item, place) in outline.items.iter().zip(&self.places) {
                if item.after.contains(&at) {
                    calls.add_dependency(graph, node, place.node)?;
                }
            }
            calls.destroy_node(graph, old)?;
            let inner = answer(|out| calls.child(node, out))?;
            let places = locate(calls, child, inner, new.items.iter().map(|item| item.node))?;
            self.places[at].node = node;
            self.places[at + 1..outline.items[at].end].copy_from_slice(&places);
        }
        Ok(())
    }
}

impl Drop for Replica {
    fn drop(&mut self) {
        // SAFETY: the graph is this replica's.
        let _ = unsafe { self.calls.destroy(self.graph) };
    }
}

/// Where the `wanted` nodes of `original` and of its child graphs are in `copy`.
unsafe fn locate(
    calls: &dyn GraphCalls,
    original: Graph,
    copy: Graph,
    wanted: impl Iterator<Item = Node>,
) -> Result<Vec<Place>> {
    let (mut places, mut graphs) = (HashMap::new(), vec![(original, copy)]);
    while let Some((original, graph)) = graphs.pop() {
        // SAFETY: both graphs are alive, and so are their nodes.
        unsafe {
            let (nodes, listed) = (calls.nodes(original)?, calls.nodes(graph)?);
            for (&node, &listed) in nodes.iter().zip(&listed) {
                let twin = match answer(|out| calls.find_in_copy(out, node, graph)) {
                    // cuda.h promises an answer only for the clone itself. Of child graphs it says
                    // that the order of their nodes pairs them.
                    Err(_) if graph != copy && calls.kind(node)? == calls.kind(listed)? => listed,
                    found => found?,
                };
                places.insert(node, Place { graph, node: twin });
                if calls.kind(node)? == Kind::Child {
                    let child = |node| answer(|out| calls.child(node, out));
                    graphs.push((child(node)?, child(twin)?));
                }
            }
        }
    }
    let missing = || ErrorKind::NotFound.because("a node is not in the copy");
    wanted.map(|node| places.get(&node).copied().ok_or_else(missing)).collect()
}
