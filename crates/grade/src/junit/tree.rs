//! One test class's tree, as its cells describe it, and what each cell is to run of it.
//!
//! Frames come from a cell. They can add nodes, up to a limit, and settle each node once. What a
//! test is worth comes from the plan, never from a cell.

use std::collections::{HashMap, HashSet};

use super::frame;
use super::node::Node;
use super::plan::{Class, Method, State};
use crate::results::Outcome;
use crate::scheme::Scheme;
use crate::source::outline::TestMethod;

const MAX_NODES: usize = 200_000;
/// The ids and names of all nodes.
const MAX_NODE_BYTES: usize = 128 << 20;
/// Of nodes beneath one another, and of those that are running.
const MAX_DEPTH: usize = 256;
/// JUnit 4 reports a class that it cannot run as a test of this name.
const BROKEN_CLASS: &str = "initializationError";

pub struct Tree<'t> {
    scheme: &'t Scheme,
    pub(super) class: &'t str,
    /// Hidden and visible tests never share a cell, or the one could tell the other its inputs.
    pub(super) is_hidden: bool,
    /// Those of the plan, and then any that only a custom runner or another engine knows of.
    pub(super) methods: Vec<Method>,
    planned: usize,
    by_key: HashMap<String, usize>,
    pub(super) nodes: Vec<Node>,
    by_id: HashMap<String, usize>,
    node_bytes: usize,
    pub(super) text_bytes: usize,
    /// How many nodes the first cell described before it ran any.
    pub(super) found: Option<usize>,
    /// For the methods that are left without a node.
    pub(super) leftover: Option<Outcome>,
    pub(super) cell: Cell,
}

/// What is known of the current cell.
#[derive(Default)]
pub(super) struct Cell {
    /// What it must not run, once it has been told.
    pub left_out: Option<HashSet<usize>>,
    /// What it has started and not finished, outermost first.
    pub running: Vec<usize>,
    pub settled: Vec<usize>,
    pub output: Vec<u8>,
}

impl<'t> Tree<'t> {
    /// Runs either the hidden or the visible ones of the methods that are due.
    pub fn new(
        scheme: &'t Scheme,
        class: &'t Class,
        methods: Vec<Method>,
        is_hidden: bool,
    ) -> Self {
        let mut by_key = HashMap::new();
        for (at, method) in methods.iter().enumerate() {
            by_key.insert(method.key(), at);
            // A runner may not know the parameters.
            by_key
                .entry(format!("{}#{}()", method.source.class, method.source.method))
                .or_insert(at);
        }
        let (nodes, by_id, node_bytes, text_bytes, found, leftover, cell) = Default::default();
        let (class, planned) = (&*class.name, methods.len());
        Self {
            scheme,
            class,
            is_hidden,
            methods,
            planned,
            by_key,
            nodes,
            by_id,
            node_bytes,
            text_bytes,
            found,
            leftover,
            cell,
        }
    }

    /// Adds a node, unless an earlier cell has. Returns `None` if there is no room for it.
    pub fn add(&mut self, told: &frame::Node) -> Option<()> {
        if self.by_id.contains_key(told.id) {
            return Some(());
        }
        let (at, parent) = (self.nodes.len(), self.by_id.get(told.parent).copied());
        let above = parent.map(|parent| &self.nodes[parent]);
        let depth = above.map_or(0, |above| above.depth + 1);
        (at < MAX_NODES && depth < MAX_DEPTH && self.node_bytes < MAX_NODE_BYTES).then_some(())?;
        let is_class = told.key.is_empty() && (!told.is_test || told.label == told.class)
            || told.label == BROKEN_CLASS;
        let made_by = above.and_then(|above| above.method);
        let enclosing =
            self.ancestry(parent).map(|it| &self.nodes[it].class).find(|it| !it.is_empty());
        let class = [told.key.split('#').next().unwrap_or_default(), told.class]
            .into_iter()
            .find(|it| !it.is_empty());
        let class = class
            .filter(|_| told.label != BROKEN_CLASS)
            .or(enclosing.map(|it| &**it))
            .unwrap_or(told.class)
            .to_owned();
        let method = made_by.or_else(|| (!is_class).then(|| (self.method_for(told, &class), at)));
        self.node_bytes += 2 * told.id.len() + class.len() + told.label.len() + told.title.len();
        self.by_id.insert(told.id.into(), at);
        self.nodes.push(Node {
            id: told.id.into(),
            parent,
            depth,
            is_test: told.is_test && method.is_some(),
            class: if method.is_none() && !(told.class.is_empty() && told.key.is_empty()) {
                class
            } else {
                String::new()
            },
            label: told.label.replace("()", ""),
            title: (told.title != told.label
                && !told.label.starts_with(&format!("{}[", told.title)))
            .then(|| told.title.into()),
            method,
            ..Node::default()
        });
        parent.into_iter().for_each(|parent| self.nodes[parent].children.push(at));
        Some(())
    }

    /// Begins a cell, and returns what it must not run. A cell begins only once.
    pub fn plan(&mut self) -> Option<Vec<String>> {
        if self.cell.left_out.is_some() {
            return None;
        }
        let found = *self.found.get_or_insert(self.nodes.len());
        let pending: Vec<_> = (0..found).filter(|&at| self.is_pending(at)).collect();
        let is_fresh =
            |&at: &usize| self.methods_of(at).iter().any(|&it| self.methods[it].is_fresh);
        let alone = pending.first().filter(|first| is_fresh(first));
        let chosen: HashSet<_> =
            pending.iter().filter(|at| alone.map_or(!is_fresh(at), |it| it == *at)).collect();
        let is_left_out = |&at: &usize| match at < found {
            true => self.is_unit(at) && !chosen.contains(&at),
            false => {
                self.nodes[at].result.is_some()
                    || self.nodes[at].parent.is_none_or(|it| it < found && !self.is_unit(it))
            }
        };
        let left_out: HashSet<_> = (0..self.nodes.len()).filter(is_left_out).collect();
        let mut words: Vec<_> = left_out.iter().map(|&at| self.nodes[at].id.clone()).collect();
        let others = (0..self.planned)
            .filter(|&at| !self.is_due(at) && self.methods[at].source.passed_over.is_none());
        words.extend(others.map(|at| self.methods[at].key()));
        words.extend(alone.map(|_| "fresh".into()));
        words.extend(left_out.iter().any(|&at| at >= found).then(|| "resumed".into()));
        self.cell.left_out = Some(left_out);
        Some(words)
    }

    pub fn has_begun(&self) -> bool {
        self.cell.left_out.is_some()
    }

    /// If it is a node that is to run, and so gets time of its own, returns its method, if any.
    pub fn start(&mut self, id: &str) -> Option<Option<&Method>> {
        let running = &self.cell.running;
        let at = self.open(id).filter(|at| running.len() < MAX_DEPTH && !running.contains(at))?;
        self.cell.running.push(at);
        Some(self.nodes[at].method.map(|(method, _)| &self.methods[method]))
    }

    /// The methods that were not in the plan.
    pub fn unplanned(&self) -> &[Method] {
        &self.methods[self.planned..]
    }

    fn method_for(&mut self, told: &frame::Node, class: &str) -> usize {
        let name = told.key.split('(').next().unwrap_or_default();
        let key =
            if told.key.is_empty() { format!("{class}#{}", told.label) } else { told.key.into() };
        if let Some(&at) = self.by_key.get(&key).or(self.by_key.get(&format!("{name}()"))) {
            return at;
        }
        let source = TestMethod {
            class: class.into(),
            shown_class: class.into(),
            signature: key.split_once('#').unwrap_or_default().1.into(),
            tags: told.tags.split_whitespace().map(String::from).collect(),
            ..TestMethod::default()
        };
        let mut method = Method::new(source, self.scheme);
        // A suite repeats the tests of other classes, which have cells of their own.
        if !class.is_empty() && !is_within(class, self.class) {
            method.state = State::Unselected;
        }
        self.node_bytes += 4 * (key.len() + told.tags.len());
        self.by_key.insert(key, self.methods.len());
        self.methods.push(method);
        self.methods.len() - 1
    }

    /// The node of this id, if the current cell may speak of it.
    pub(super) fn open(&self, id: &str) -> Option<usize> {
        let (at, left_out) = (*self.by_id.get(id)?, self.cell.left_out.as_ref()?);
        let node = &self.nodes[at];
        let is_open =
            node.method.is_none_or(|(method, _)| self.is_due(method) && node.result.is_none())
                && !self.ancestry(Some(at)).any(|it| left_out.contains(&it));
        is_open.then_some(at)
    }

    /// Whether it is one of the pieces that a cell can be told to run or to leave out: a method that
    /// was found before any ran, or a class in which none was, such as a class template.
    pub(super) fn is_unit(&self, at: usize) -> bool {
        let (node, found) = (&self.nodes[at], self.found.unwrap_or(0));
        let is_leaf = node.children.first().is_none_or(|&child| child >= found);
        at < found && node.method.map_or(is_leaf && !node.class.is_empty(), |(_, root)| root == at)
    }

    pub(super) fn is_pending(&self, at: usize) -> bool {
        let is_broken = self.nodes[at].label == BROKEN_CLASS && !self.is_hidden;
        self.is_unit(at)
            && self.nodes[at].result.is_none()
            && (is_broken || !self.methods_of(at).is_empty())
    }

    pub(super) fn has_pending(&self) -> bool {
        (0..self.found.unwrap_or(0)).any(|at| self.is_pending(at))
    }

    /// The methods that are due, and that a node is or would make.
    pub(super) fn methods_of(&self, at: usize) -> Vec<usize> {
        let node = &self.nodes[at];
        let is_inside = |&it: &usize| is_within(&self.methods[it].source.class, &node.class);
        let all = node
            .method
            .map_or_else(|| (0..self.planned).filter(is_inside).collect(), |(it, _)| vec![it]);
        all.into_iter().filter(|&method| self.is_due(method)).collect()
    }

    /// Those that the current cell has yet to run.
    pub(super) fn units_beneath(&self, at: usize) -> Vec<usize> {
        let is_chosen =
            |it: &usize| self.cell.left_out.as_ref().is_none_or(|out| !out.contains(it));
        self.descendants(at)
            .into_iter()
            .filter(|it| self.is_pending(*it) && is_chosen(it))
            .collect()
    }

    pub(super) fn descendants(&self, at: usize) -> Vec<usize> {
        let (mut all, mut next) = (self.nodes[at].children.clone(), 0);
        while let Some(&node) = all.get(next) {
            all.extend(&self.nodes[node].children);
            next += 1;
        }
        all
    }

    fn ancestry(&self, from: Option<usize>) -> impl Iterator<Item = usize> {
        std::iter::successors(from, |&at| self.nodes[at].parent)
    }

    pub(super) fn is_due(&self, method: usize) -> bool {
        self.methods[method].state == State::Due
            && self.methods[method].is_hidden() == self.is_hidden
    }
}

fn is_within(class: &str, outer: &str) -> bool {
    class.strip_prefix(outer).is_some_and(|rest| rest.is_empty() || rest.starts_with('$'))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// How many of these nodes, each an id and its parent's, there is room for.
    fn added(title: &str, nodes: impl Iterator<Item = (usize, usize)>) -> usize {
        let scheme = Scheme::default();
        let class = Class { unit: 0, name: "A".into(), selected: Vec::new(), methods: Vec::new() };
        let mut tree = Tree::new(&scheme, &class, Vec::new(), false);
        let add = |&(id, parent): &(usize, usize)| {
            let (id, parent) = (&*id.to_string(), &*parent.to_string());
            let node = frame::Node {
                is_test: false,
                id,
                parent,
                class: "A",
                key: "",
                label: "",
                title,
                tags: "",
            };
            tree.add(&node).is_some()
        };
        nodes.take_while(add).count()
    }

    #[test]
    fn frames_make_no_large_or_deep_tree() {
        assert_eq!(added("", (0..1000).map(|id| (id, 0))), 1000);
        assert!(added(&"A".repeat(400_000), (0..1000).map(|id| (id, 0))) < 400);
        assert_eq!(added("", (1..1000).map(|id| (id, id - 1))), 256);
    }
}
