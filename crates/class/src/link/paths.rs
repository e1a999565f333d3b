//! The shortest call path to each part of the graph.

use std::collections::VecDeque;

use super::graph::{Edge, Graph, Node};
use super::{Linker, Site};
use crate::error::{CodeLocation, Error};
use crate::namespace::{Class, ClassId, Namespace};

/// How near something is to an entry point. The nearer sorts first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Nearness {
    /// After this many calls.
    Reached(u32),
    /// Only by way of code that catches a failure to link.
    Guarded(u32),
    Unreached,
}

impl Nearness {
    /// How many calls away it is, guarded or not.
    pub fn calls(self) -> u32 {
        match self {
            Nearness::Reached(calls) | Nearness::Guarded(calls) => calls,
            Nearness::Unreached => u32::MAX,
        }
    }
}

pub struct Paths<'n, 'a> {
    namespace: &'n Namespace<'a>,
    graph: Graph,
    /// For each node, how near it is and the last edge of the way there.
    best: Vec<(Nearness, Option<Edge>)>,
}

impl<'n, 'a> Paths<'n, 'a> {
    pub fn new(linker: &Linker<'n, 'a>, entries: &[Node]) -> Self {
        let (mut graph, roots) = Graph::build(linker, entries);
        let mut first_edge = vec![0; graph.nodes.len() + 1];
        graph.edges.iter().for_each(|edge| first_edge[edge.from as usize + 1] += 1);
        (1..first_edge.len()).for_each(|node| first_edge[node] += first_edge[node - 1]);
        let (room, mut free) = (vec![Edge::default(); graph.edges.len()], first_edge.clone());
        for edge in std::mem::replace(&mut graph.edges, room) {
            graph.edges[free[edge.from as usize]] = edge;
            free[edge.from as usize] += 1;
        }

        let mut best = vec![(Nearness::Unreached, None); graph.nodes.len()];
        let is_call =
            Vec::from_iter(graph.nodes.iter().map(|node| matches!(node, Node::Method(..))));
        for (past_guards, nearness) in
            [(false, Nearness::Reached as fn(u32) -> _), (true, Nearness::Guarded)]
        {
            let mut done = vec![false; graph.nodes.len()];
            // Of the edges that end in a method, the first to be queued is the first to be taken.
            let mut queued = done.clone();
            let mut queue: VecDeque<_> = (0..roots).map(|root| (root, 0, None)).collect();
            while let Some((node, calls, edge)) = queue.pop_front() {
                let node = node as usize;
                if std::mem::replace(&mut done[node], true) {
                    continue;
                }
                if best[node].0 == Nearness::Unreached {
                    best[node] = (nearness(calls), edge);
                }
                for &edge in &graph.edges[first_edge[node]..first_edge[node + 1]] {
                    let to = edge.to as usize;
                    if done[to] || edge.guarded && !past_guards {
                        continue;
                    }
                    if !is_call[to] {
                        queue.push_front((edge.to, calls, Some(edge)));
                    } else if !std::mem::replace(&mut queued[to], true) {
                        queue.push_back((edge.to, calls + 1, Some(edge)));
                    }
                }
            }
            if !graph.edges.iter().any(|edge| edge.guarded) {
                break;
            }
        }
        Paths { namespace: linker.namespace, graph, best }
    }

    /// The classes that are used.
    pub fn classes(&self) -> impl Iterator<Item = ClassId> {
        self.graph.nodes.iter().filter_map(|node| match *node {
            Node::Class(id) | Node::Method(id, _) => Some(id),
            _ => None,
        })
    }

    /// The virtual calls that fail, each with the class of object that it fails on.
    pub fn failures(&self) -> &[(Node, ClassId, Error)] {
        &self.graph.failures
    }

    pub fn nearness(&self, node: Node) -> Nearness {
        self.graph
            .numbers
            .get(&node)
            .map_or(Nearness::Unreached, |&number| self.best[number as usize].0)
    }

    /// The calls that lead to a node, outermost first, without the node itself.
    pub fn to(&self, node: Node) -> Vec<CodeLocation> {
        let last_edge = |number: u32| self.best[number as usize].1;
        let first = self.graph.numbers.get(&node).and_then(|&number| last_edge(number));
        let place = |edge: Edge| match self.graph.nodes[edge.from as usize] {
            Node::Method(id, position) => {
                let class = self.namespace.parsed(id).ok()?;
                Some(
                    class
                        .file
                        .place(Some(&class.method_at(position)), edge.offset.map(usize::from)),
                )
            }
            _ => None,
        };
        let mut path: Vec<_> =
            std::iter::successors(first, |edge| last_edge(edge.from)).filter_map(place).collect();
        path.reverse();
        path
    }

    /// The calls that lead to a site, and then the site.
    pub fn to_site(&self, class: Class, site: Site) -> Vec<CodeLocation> {
        [self.to(site.node(class)), vec![site.place(class)]].concat()
    }
}

impl Site {
    pub fn node(self, class: Class) -> Node {
        self.method.map_or(Node::Class(class.id), |position| Node::Method(class.id, position))
    }

    pub fn place(self, class: Class) -> CodeLocation {
        let method = self.method.map(|position| class.method_at(position).member);
        class.file.place(method, self.offset.map(usize::from))
    }
}
