//! One test class's tree, as its cells describe it, and what has become of each node.
//!
//! Frames come from a cell. They can add nodes, up to a limit, and settle each node once.

use std::collections::HashMap;

use crate::results::Outcome;
use crate::scheme::Scheme;
use crate::{Test, Verdict, Visibility};
use skep_run::{Denial, Status};

const MAX_NODES: usize = 200_000;
/// The ids, names and tags of all nodes, with what each repeats of its parent's.
const MAX_NODE_BYTES: usize = 128 << 20;
/// Of nodes beneath one another, and of those that are running.
const MAX_DEPTH: usize = 256;
/// Past this, results keep their verdicts and lose their texts.
const MAX_TEXT_BYTES: usize = 64 << 20;

pub struct Tree<'t> {
    scheme: &'t Scheme,
    /// The top-level class. Tests of other classes, as in a suite, are run in those classes' cells.
    class: &'t str,
    nodes: Vec<Node>,
    by_id: HashMap<String, usize>,
    /// For each name, the class node beneath which it was first seen.
    by_name: HashMap<String, usize>,
    node_bytes: usize,
    text_bytes: usize,
    pub is_planned: bool,
    /// Whether the current cell has had its plan, and with it a fresh budget.
    has_begun: bool,
    /// Hidden and visible tests never share a cell, or the one could tell the other its inputs.
    is_hidden_cell: bool,
    /// What the current cell has started and not finished, outermost first.
    running: Vec<usize>,
    /// What it has settled.
    settled: Vec<usize>,
    output: Vec<u8>,
}

struct Node {
    id: String,
    parent: Option<usize>,
    depth: usize,
    children: Vec<usize>,
    is_test: bool,
    /// The node of the test method, which is this one or above it. Classes and engines have none.
    method: Option<usize>,
    /// Methods that have the same key share their points.
    key: String,
    is_selected: bool,
    is_settled: bool,
    test: Test,
}

impl<'t> Tree<'t> {
    pub fn new(scheme: &'t Scheme, class: &'t str) -> Self {
        let (nodes, by_id, by_name, running, settled, output) = Default::default();
        let (node_bytes, text_bytes, is_planned, has_begun, is_hidden_cell) = Default::default();
        Self {
            scheme,
            class,
            nodes,
            by_id,
            by_name,
            node_bytes,
            text_bytes,
            is_planned,
            has_begun,
            is_hidden_cell,
            running,
            settled,
            output,
        }
    }

    /// Adds a node, unless an earlier cell has. Returns `None` for a frame that makes no sense.
    pub fn add(&mut self, is_test: bool, fields: &[&str]) -> Option<()> {
        let [id, parent, class, method, parameters, label, title, tags, graded @ ..] = fields
        else {
            return None;
        };
        if self.by_id.contains_key(*id) {
            return Some(());
        }
        let (at, parent) = (self.nodes.len(), self.by_id.get(*parent).copied());
        let above = parent.map(|parent| &self.nodes[parent]);
        let depth = above.map_or(0, |above| above.depth + 1);
        (at < MAX_NODES && depth < MAX_DEPTH && self.node_bytes < MAX_NODE_BYTES).then_some(())?;
        let made_by = above.and_then(|above| above.method);
        let inherited = above.filter(|_| class.is_empty() || made_by.is_some());
        let class = inherited.map_or(*class, |above| &above.test.class).to_owned();
        let is_method = is_test || made_by.is_some() || !method.is_empty();
        let name =
            if is_method { format!("{class}.{}", label.replace("()", "")) } else { class.clone() };
        let key = if method.is_empty() {
            name.clone()
        } else {
            format!("{class}.{method}({parameters})")
        };
        let mut test = Test::new(name, class);
        test.tags = tags.split_whitespace().map(String::from).collect();
        test.title = (title != label).then(|| (*title).into());
        let is_selected = match made_by.map(|method| &self.nodes[method]) {
            Some(method) => {
                let Test { visibility, max_score, .. } = method.test;
                (test.visibility, test.max_score) = (visibility, max_score);
                test.number.clone_from(&method.test.number);
                above.is_some_and(|above| above.is_selected && !above.is_settled)
            }
            None if is_method => {
                super::annotate(&mut test, graded.try_into().ok()?);
                self.scheme.apply(&mut test) && !self.is_planned && self.is_first(&test, parent)
            }
            None => false,
        };
        let method = made_by.or(is_method.then_some(at));
        let (id, children) = (String::from(*id), Vec::new());
        let texts = [&id, &key, &test.name, &test.class].into_iter().chain(&test.tags);
        let texts = texts.chain(&test.title).chain(&test.number);
        self.node_bytes += texts.map(|text| size_of::<String>() + text.len()).sum::<usize>();
        self.by_id.insert(id.clone(), at);
        self.nodes.push(Node {
            id,
            parent,
            depth,
            children,
            is_test,
            method,
            key,
            is_selected,
            is_settled: false,
            test,
        });
        parent.into_iter().for_each(|parent| self.nodes[parent].children.push(at));
        Some(())
    }

    /// Begins a cell, and returns the ids of what it must not run. A cell begins only once.
    pub fn plan(&mut self) -> Option<Vec<&str>> {
        if std::mem::replace(&mut self.has_begun, true) {
            return None;
        }
        self.is_planned = true;
        self.is_hidden_cell =
            !(0..self.nodes.len()).any(|at| self.is_pending(at) && !self.is_hidden(at));
        let is_left_out = |&at: &usize| match self.nodes[at].method {
            Some(method) if method == at => !self.is_due(at),
            Some(method) => self.is_due(method) && self.nodes[at].is_settled,
            None => false,
        };
        Some((0..self.nodes.len()).filter(is_left_out).map(|at| &*self.nodes[at].id).collect())
    }

    /// Returns whether it is a node that is to run, and so gets time of its own.
    pub fn start(&mut self, id: &str) -> bool {
        let has_room = self.running.len() < MAX_DEPTH;
        let is_new = |&at: &usize| has_room && self.is_open(at) && !self.running.contains(&at);
        let started = self.by_id.get(id).copied().filter(is_new);
        self.running.extend(started);
        started.is_some()
    }

    pub fn print(&mut self, bytes: &[u8]) {
        const MAX_OUTPUT_BYTES: usize = 16 << 10;
        self.output.extend(&bytes[..bytes.len().min(MAX_OUTPUT_BYTES - self.output.len())]);
    }

    /// Returns whether the node was running.
    pub fn finish(&mut self, fields: &[&str]) -> Option<bool> {
        let [id, verdict, message, trace, nanoseconds] = fields else { return None };
        let verdict = match *verdict {
            "passed" => Verdict::Passed,
            "skipped" => Verdict::Skipped,
            _ => Verdict::Failed,
        };
        let Some(at) = self.by_id.get(*id).copied().filter(|&at| self.is_open(at)) else {
            return Some(false);
        };
        let was_running = self.running.pop_if(|last| *last == at).is_some();
        let test = &mut self.nodes[at].test;
        test.wall_ms = (nanoseconds.parse::<u64>().ok()? / 1000) as f64 / 1000.0;
        self.settle(at, verdict, message, trace);
        Some(was_running)
    }

    /// The cell ended by `verdict`, which goes to whatever was running.
    pub fn interrupt(&mut self, verdict: Verdict, message: &str, wall_ms: f64) {
        match self.running.last().copied() {
            Some(at) if self.nodes[at].is_test => {
                self.nodes[at].test.wall_ms = wall_ms;
                self.settle(at, verdict, message, "");
            }
            // It may be the doing of the test before, so what is left gets a fresh cell first.
            Some(at) if !self.settled.is_empty() && !self.due_beneath(at).is_empty() => {}
            Some(at) if !self.settled.is_empty() && self.nodes[at].method.is_some() => {}
            Some(at) => self.settle(at, verdict, message, ""),
            None if self.settled.is_empty() => self.abandon(verdict, message),
            None => {}
        }
    }

    /// Settles all that is left.
    pub fn abandon(&mut self, verdict: Verdict, message: &str) {
        for at in 0..self.nodes.len() {
            if self.is_pending(at) {
                self.settle_one(at, verdict, message, "");
            }
        }
    }

    /// Ends a cell, and returns whether another is needed. Each settles something, so they end.
    pub fn end_cell(&mut self, denials: &[Denial]) -> bool {
        if self.settled.is_empty() {
            self.abandon(Verdict::Ended(Status::Error), "JUnit did not run this test");
        }
        for at in self.settled.drain(..) {
            let test = &mut self.nodes[at].test;
            if test.status.is_failure() && self.text_bytes < MAX_TEXT_BYTES {
                test.denials = denials.iter().take(10).cloned().collect();
                // Its grant repeats its target.
                let size = |denial: &Denial| size_of::<Denial>() + 2 * denial.target.len();
                self.text_bytes += test.denials.iter().map(size).sum::<usize>();
            }
        }
        (self.running, self.output, self.has_begun) = Default::default();
        (0..self.nodes.len()).any(|at| self.is_pending(at))
    }

    /// The results, and every test method, selected or not.
    pub fn results(self) -> (Vec<Test>, Vec<Test>) {
        let is_result = |node: &&Node| match (node.is_settled, node.method) {
            (false, _) => false,
            (true, Some(_)) if node.children.is_empty() => true,
            (true, _) => node.test.status.is_failure() || node.is_test,
        };
        let mut results: Vec<_> = self.nodes.iter().filter(is_result).collect();
        results.sort_by_key(|node| node.method.unwrap_or(usize::MAX));
        let key = |node: &Node| node.method.map(|method| &self.nodes[method].key);
        let mut shares = HashMap::<_, f64>::new();
        results.iter().for_each(|node| *shares.entry(key(node)).or_default() += 1.0);
        let result = |node: &Node| {
            let mut test = node.test.clone();
            test.max_score = key(node).map_or(0.0, |_| test.max_score / shares[&key(node)]);
            test
        };
        let methods = (0..).zip(&self.nodes).filter(|(at, node)| node.method == Some(*at));
        (
            results.into_iter().map(result).collect(),
            methods.map(|(_, node)| node.test.clone()).collect(),
        )
    }

    fn settle(&mut self, at: usize, verdict: Verdict, message: &str, trace: &str) {
        let (node, due) = (&self.nodes[at], self.due_beneath(at));
        if node.method.is_some() {
            let made_none = !node.is_test && node.children.is_empty() && verdict == Verdict::Passed;
            return match made_none {
                true => self.settle_one(at, Verdict::Skipped, "it made no test", ""),
                false => self.settle_one(at, verdict, message, trace),
            };
        }
        // A class passes its failure on to the tests that it kept from running, or else keeps it.
        if verdict != Verdict::Passed {
            due.iter().for_each(|&method| self.settle_one(method, verdict, message, trace));
        }
        if verdict.is_failure() && due.is_empty() && !self.nodes[at].is_settled {
            let test = &mut self.nodes[at].test;
            test.visibility =
                if self.is_hidden_cell { Visibility::Hidden } else { Visibility::Visible };
            test.name = if test.name.is_empty() { self.class.into() } else { test.name.clone() };
            self.settle_one(at, verdict, message, trace);
        }
    }

    fn settle_one(&mut self, at: usize, verdict: Verdict, message: &str, trace: &str) {
        let has_room = self.text_bytes < MAX_TEXT_BYTES;
        let kept = |text: &str| (has_room && !text.is_empty()).then(|| text.to_owned());
        let node = &mut self.nodes[at];
        node.test.settle(Outcome::new(verdict, kept(message).unwrap_or_default()));
        node.test.trace = kept(trace);
        node.test.output = kept(&String::from_utf8_lossy(&self.output)).unwrap_or_default();
        node.is_settled = true;
        self.output.clear();
        self.text_bytes += if has_room { node.test.size() } else { 0 };
        self.settled.push(at);
    }

    /// Counts each test once, though a runner such as `Enclosed` repeats those of other classes.
    fn is_first(&mut self, test: &Test, parent: Option<usize>) -> bool {
        let ancestors: Vec<_> =
            std::iter::successors(parent, |&at| self.nodes[at].parent).collect();
        let beneath_engine = ancestors.iter().rev().nth(1).copied().unwrap_or_default();
        let is_own = |name: &str| {
            name.strip_prefix(self.class)
                .is_some_and(|rest| rest.is_empty() || rest.starts_with('$'))
        };
        // JUnit 4 reports a class that it cannot run as a test of one of its own classes.
        (is_own(&test.class)
            || test.class.starts_with("org.junit.")
            || test.class.starts_with("junit."))
            && *self.by_name.entry(test.name.clone()).or_insert(beneath_engine) == beneath_engine
    }

    fn due_beneath(&self, at: usize) -> Vec<usize> {
        let (mut due, mut open) = (Vec::new(), vec![at]);
        while let Some(next) = open.pop() {
            match self.nodes[next].method {
                Some(_) => due.extend((next != at && self.is_due(next)).then_some(next)),
                None => open.extend(&self.nodes[next].children),
            }
        }
        due
    }

    /// Whether it is a test method that has yet to get its result.
    fn is_pending(&self, at: usize) -> bool {
        let node = &self.nodes[at];
        node.method == Some(at) && node.is_selected && !node.is_settled
    }

    /// Whether it is pending, and for the current cell.
    fn is_due(&self, at: usize) -> bool {
        self.is_pending(at) && self.is_hidden(at) == self.is_hidden_cell
    }

    /// Whether the current cell may speak of it.
    fn is_open(&self, at: usize) -> bool {
        let node = &self.nodes[at];
        self.is_planned
            && node
                .method
                .is_none_or(|method| self.is_due(method) && node.is_selected && !node.is_settled)
    }

    fn is_hidden(&self, at: usize) -> bool {
        self.nodes[at].test.visibility != Visibility::Visible
    }
}
