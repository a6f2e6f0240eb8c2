//! A graph's nodes and edges, with its child graphs', in the order that numbers its kernels.
//!
//! The order follows edges back from the nodes that nothing depends on, and puts each node after
//! its dependencies. `cuGraphExecUpdate` pairs nodes by the same walk, so an update keeps it.

use std::collections::{HashMap, HashSet};
use std::ops::Range;

use krec_capture::Shape;
use krec_device::graphs::{Graph, GraphCalls, KernelNode, Kind, Node};
use krec_device::{ErrorKind, Result};

use super::{GraphVendor, answer};
use crate::streamed::State;

#[derive(Default)]
pub struct Outline {
    /// A child graph's nodes follow the node that holds it.
    pub items: Vec<Item>,
    /// The index of each node of the graph that was instantiated, by which updates name it.
    index: HashMap<Node, usize>,
    pub is_device_updatable: bool,
}

pub struct Item {
    /// The application's handle. The node may be gone.
    pub node: Node,
    pub kind: Kind,
    /// Its dependencies within its own graph.
    pub after: Vec<usize>,
    /// The node that holds its graph.
    pub parent: Option<usize>,
    /// The index that follows it and the nodes that it holds.
    pub end: usize,
    /// Its place in the driver's list of its graph's nodes.
    listed: usize,
    pub kernel: Option<Kernel>,
    pub enabled: bool,
}

/// What it takes to count a kernel node.
#[derive(Clone, Copy)]
pub struct Kernel {
    pub function: usize,
    pub shape: Shape,
    /// The key of its context, if the stream does not decide that.
    pub context: Option<usize>,
}

impl Kernel {
    pub fn of<V: GraphVendor>(state: &State<V>, node: &KernelNode) -> Self {
        // The driver may name a library's kernel by a function that the application never saw.
        let by_function = node.kernel == 0 || state.functions.entry(node.function).is_some();
        let function = if by_function { node.function } else { node.kernel };
        Self { function, shape: node.shape, context: V::context_of_node(state, node) }
    }
}

impl Outline {
    /// # Safety
    ///
    /// The graph is alive.
    pub unsafe fn read<V: GraphVendor>(state: &State<V>, graph: Graph) -> Result<Self> {
        let mut outline = Self::default();
        // SAFETY: as the caller promises.
        unsafe { outline.append(state, graph, None) }.map(|()| outline)
    }

    unsafe fn append<V: GraphVendor>(
        &mut self,
        state: &State<V>,
        graph: Graph,
        parent: Option<usize>,
    ) -> Result<()> {
        let calls = V::graph_calls();
        // SAFETY: the graph is alive.
        let nodes = unsafe { calls.nodes(graph) }?;
        let places: HashMap<_, _> = nodes.iter().copied().zip(0..).collect();
        let place = |node| {
            places.get(&node).copied().ok_or_else(|| ErrorKind::Other.because("an edge is loose"))
        };
        // SAFETY: so are its nodes.
        let edges = |&node| unsafe { calls.dependencies(node) }?.into_iter().map(place).collect();
        let edges = nodes.iter().map(edges).collect::<Result<Vec<Vec<_>>>>()?;
        for listed in order(&edges) {
            let (node, at) = (nodes[listed], self.items.len());
            // SAFETY: the node is alive.
            let kind = unsafe { calls.kind(node) }?;
            let after = edges[listed].iter().map(|&other| self.index[&nodes[other]]).collect();
            let (kernel, enabled) = (None, true);
            self.items.push(Item { node, kind, after, parent, end: 0, listed, kernel, enabled });
            self.index.insert(node, at);
            // SAFETY: the node is alive, and of the kind that each call takes.
            unsafe {
                if kind == Kind::Kernel {
                    self.items[at].kernel = Some(Kernel::of(state, &calls.kernel(node)?));
                    self.is_device_updatable |= calls.is_device_updatable(node);
                } else if kind == Kind::Child {
                    self.append(state, answer(|out| calls.child(node, out))?, Some(at))?;
                }
            }
            self.items[at].end = self.items.len();
        }
        Ok(())
    }

    pub fn find(&self, node: Node) -> Result<usize> {
        let unknown = || ErrorKind::NotFound.because("the node is not known");
        self.index.get(&node).copied().ok_or_else(unknown)
    }

    pub fn has(&self, kind: Kind) -> bool {
        self.items.iter().any(|item| item.kind == kind)
    }

    /// The kernels that a launch runs, with their indices.
    pub fn kernels(&self) -> impl Iterator<Item = (usize, &Kernel)> {
        let enabled = self.items.iter().enumerate().filter(|(_, item)| item.enabled);
        enabled.filter_map(|(at, item)| Some((at, item.kernel.as_ref()?)))
    }

    /// Gives the nodes in `range` the kernels of `new`, which must have the same nodes and edges.
    pub fn adopt(&mut self, range: Range<usize>, new: &Self, as_listed: bool) -> Result<()> {
        let (start, old) = (range.start, &mut self.items[range]);
        let same = |(old, new): (&Item, &Item)| {
            (old.kind, old.end) == (new.kind, start + new.end)
                && old.after.iter().copied().eq(new.after.iter().map(|at| start + at))
                && (!as_listed || old.listed == new.listed)
        };
        if old.len() != new.items.len() || !old.iter().zip(&new.items).all(same) {
            return Err(ErrorKind::Other.because("the new graph has other nodes or edges"));
        }
        old.iter_mut().zip(&new.items).for_each(|(old, new)| old.kernel = new.kernel);
        Ok(())
    }

    /// The nodes in `range` that hold no others.
    pub fn leaves(&self, range: Range<usize>) -> impl Iterator<Item = usize> {
        range.filter(|&at| self.items[at].end == at + 1)
    }

    /// The leaves that a node waits for, whichever graph they are in.
    pub fn awaited(&self, mut at: usize) -> impl Iterator<Item = usize> {
        while let Some(parent) = self.items[at].parent.filter(|_| self.items[at].after.is_empty()) {
            at = parent;
        }
        self.items[at].after.iter().flat_map(|&other| self.leaves(other..self.items[other].end))
    }

    /// Whether no two nodes can run at once.
    pub fn is_chain(&self) -> bool {
        let leaves = || self.leaves(0..self.items.len());
        leaves().zip(leaves().skip(1)).all(|(one, next)| self.awaited(next).any(|at| at == one))
    }
}

/// The nodes whose dependencies are `edges`, in order. A chain may be too long for recursion.
fn order(edges: &[Vec<usize>]) -> Vec<usize> {
    let awaited: HashSet<_> = edges.iter().flatten().collect();
    let (mut order, mut seen) = (Vec::new(), vec![false; edges.len()]);
    for last in (0..edges.len()).filter(|node| !awaited.contains(node)) {
        let mut path = vec![(last, edges[last].iter())];
        while let Some((node, dependencies)) = path.last_mut() {
            match dependencies.find(|&&other| !seen[other]) {
                Some(&other) => {
                    seen[other] = true;
                    path.push((other, edges[other].iter()));
                }
                None => {
                    order.push(*node);
                    path.pop();
                }
            }
        }
    }
    order
}

#[cfg(test)]
mod tests {
    use super::order;

    #[test]
    fn each_node_comes_once_and_after_its_dependencies_in_the_order_of_the_edges() {
        assert_eq!(order(&[vec![3, 1], vec![2], vec![], vec![2], vec![]]), [2, 3, 1, 0, 4]);
    }

    #[test]
    fn a_long_chain_does_not_exhaust_the_stack() {
        let edges = Vec::from_iter((0..200_000usize).map(|at| Vec::from_iter(at.checked_sub(1))));
        assert!(order(&edges).into_iter().eq(0..200_000));
    }
}
