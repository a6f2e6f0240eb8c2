//! Executable graphs: making, updating and launching them.

use std::collections::BTreeMap;

use super::{Action, Graph, Graphs, Node};
use crate::context::Context;
use crate::driver::Locked;
use crate::error::{Result, error, require};
use crate::handle::Id;
use crate::stream::{Held, Point, Role, Stream, Work};

pub struct Executable {
    pub graph: Plan,
    /// The end of its latest launch, since launches of one graph never overlap.
    pub latest: Option<Point>,
}

/// A graph as it was instantiated.
#[derive(Clone)]
pub struct Plan {
    pub context: Id<Context>,
    /// In the order of the graph's nodes.
    steps: Vec<Step>,
    /// Their indices, each after its dependencies.
    order: Vec<usize>,
    objects: Vec<Held>,
}

#[derive(Clone)]
pub struct Step {
    node: Id<Node>,
    after: Vec<usize>,
    pub action: Action,
    pub child: Option<Plan>,
    pub enabled: bool,
}

/// Why an update is refused, as a `CUgraphExecUpdateResult`.
#[derive(Clone, Copy, Debug)]
pub enum Mismatch {
    Topology = 2,
    NodeType = 3,
    Unsupported = 6,
    Function = 7,
}

impl Graphs {
    pub fn plan(&mut self, graph: Id<Graph>, context: Id<Context>) -> Result<Plan> {
        let Graph { nodes, objects, .. } = self.graph(graph)?;
        let (nodes, objects) = (nodes.clone(), objects.clone());
        let index: BTreeMap<_, _> = nodes.iter().copied().zip(0..).collect();
        let mut steps = Vec::new();
        for node in nodes {
            let Node { action, after, .. } = &self.nodes[node];
            let (action, after) = (action.clone(), after.iter().map(|it| index[it]).collect());
            let child = match action {
                Action::Child(child) => Some(self.plan(child, context)?),
                _ => None,
            };
            steps.push(Step { node, after, action, child, enabled: true });
        }
        // Of the nodes that are ready the latest goes first, so that a missing edge shows.
        let (mut order, mut done) = (Vec::new(), vec![false; steps.len()]);
        while order.len() < steps.len() {
            let is_ready = |&at: &usize| !done[at] && steps[at].after.iter().all(|&it| done[it]);
            let next = (0..steps.len()).rfind(is_ready);
            let next = next.ok_or_else(|| error!(CUDA_ERROR_INVALID_VALUE, "there is a cycle"))?;
            done[next] = true;
            order.push(next);
        }
        Ok(Plan { context, steps, order, objects })
    }
}

impl Plan {
    /// The step of a node, which may be in a child graph.
    pub fn step(&mut self, node: Id<Node>) -> Option<&mut Step> {
        self.steps.iter_mut().find_map(|step| match step.node == node {
            true => Some(step),
            false => step.child.as_mut()?.step(node),
        })
    }

    fn is_chain(&self) -> bool {
        self.order.windows(2).all(|pair| self.steps[pair[1]].after.contains(&pair[0]))
    }

    fn exits(&self) -> Vec<usize> {
        let is_exit = |at: &usize| self.steps.iter().all(|step| !step.after.contains(at));
        (0..self.steps.len()).filter(is_exit).collect()
    }

    /// This plan with the parameters of `new`. Nodes are paired from the exits back, by the order
    /// of their edges.
    pub fn updated(&self, new: &Self) -> std::result::Result<Self, Mismatch> {
        let (exits, new_exits) = (self.exits(), new.exits());
        if (self.steps.len(), exits.len()) != (new.steps.len(), new_exits.len()) {
            return Err(Mismatch::Topology);
        }
        let mut plan = Self { objects: new.objects.clone(), ..self.clone() };
        let mut open = Vec::from_iter(exits.into_iter().zip(new_exits));
        let (mut forth, mut back) = (BTreeMap::new(), BTreeMap::new());
        while let Some((at, new_at)) = open.pop() {
            let (step, new) = (&mut plan.steps[at], &new.steps[new_at]);
            match (forth.insert(at, new_at), back.insert(new_at, at)) {
                (None, None) if step.after.len() == new.after.len() => {}
                paired if paired == (Some(new_at), Some(at)) => continue,
                _ => return Err(Mismatch::Topology),
            }
            match (&step.action, &new.action) {
                (old, new) if old.kind() != new.kind() => return Err(Mismatch::NodeType),
                (Action::Allocate(_), _) => return Err(Mismatch::Unsupported),
                (Action::Kernel(old), Action::Kernel(new)) if old.context != new.context => {
                    return Err(Mismatch::Function);
                }
                _ => step.action = new.action.clone(),
            }
            if let (Some(child), Some(new)) = (&mut step.child, &new.child) {
                *child = child.updated(new)?;
            }
            open.extend(step.after.iter().copied().zip(new.after.iter().copied()));
        }
        Ok(plan)
    }
}

impl Locked {
    /// Queues a graph, or just its upload, behind its earlier launches.
    pub fn launch_graph(&mut self, id: Id<Executable>, stream: Id<Stream>, runs: bool) -> Result {
        let Executable { graph, latest } = self.executables.get(id)?;
        let (plan, latest) = (graph.clone(), *latest);
        let same = plan.context == self.streams[stream].context;
        require!(same, CUDA_ERROR_INVALID_VALUE, "the graph belongs to another context");
        self.require_uncaptured(stream)?;
        self.enqueue(stream, Work::Nothing, latest)?;
        if runs {
            self.run_plan(&plan, stream)?;
        }
        let end = self.tail(stream);
        self.executables.get_mut(id)?.latest = Some(end);
        Ok(())
    }

    /// Gives each branch a stream of its own, and makes `stream` wait for all of them.
    fn run_plan(&mut self, plan: &Plan, stream: Id<Stream>) -> Result {
        let (start, mut ends) = (self.tail(stream), BTreeMap::<usize, Point>::new());
        // The stream that each branch has, by its last node so far.
        let mut branches = BTreeMap::new();
        for &at in &plan.order {
            let Step { after, action, child, enabled, .. } = &plan.steps[at];
            let branch = match after.iter().find_map(|other| branches.remove(other)) {
                Some(branch) => branch,
                None if plan.is_chain() => stream,
                None => self.streams.insert(Stream::new(plan.context, Role::NonBlocking, 0)),
            };
            for point in after.iter().map(|other| ends[other]).chain([start]) {
                if point.stream != branch {
                    self.enqueue(branch, Work::Nothing, Some(point))?;
                }
            }
            match action {
                _ if !enabled => {}
                Action::Kernel(kernel) => _ = self.enqueue(branch, kernel.work.clone(), None)?,
                Action::Work(work) | Action::Allocate(work) => {
                    self.enqueue(branch, work.clone(), None)?;
                }
                Action::Child(_) => {
                    self.run_plan(child.as_ref().expect("it is a child"), branch)?
                }
                &Action::Record(event) => self.record_event(event, branch)?,
                &Action::Wait(event) => self.wait_event(branch, event)?,
            }
            ends.insert(at, self.tail(branch));
            branches.insert(at, branch);
        }
        for branch in branches.into_values().filter(|&branch| branch != stream) {
            let end = self.tail(branch);
            self.enqueue(stream, Work::Nothing, Some(end))?;
            self.destroy_stream(branch)?;
        }
        self.enqueue(stream, Work::Hold { _held: plan.objects.clone() }, None).map(drop)
    }
}
