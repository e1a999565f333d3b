//! Gives the nodes of a tree their results, as its cells report them or end.

use std::collections::HashSet;

use skep_run::{Blame, Denial, Report};

use super::node::Node;
use super::tree::Tree;
use crate::results::{Outcome, Test, Verdict, Visibility};

/// Past this, results keep their verdicts and lose their texts.
const MAX_TEXT_BYTES: usize = 64 << 20;
const MAX_OUTPUT_BYTES: usize = 16 << 10;

impl Tree<'_> {
    pub fn print(&mut self, bytes: &[u8]) {
        let output = &mut self.cell.output;
        output.extend(&bytes[..bytes.len().min(MAX_OUTPUT_BYTES - output.len())]);
    }

    /// Returns whether the node was running.
    pub fn finish(&mut self, id: &str, outcome: &Outcome, trace: &str, wall_ms: f64) -> bool {
        let Some(at) = self.open(id) else { return false };
        let was_running = self.cell.running.pop_if(|last| *last == at).is_some();
        self.settle(at, outcome, trace, wall_ms);
        was_running
    }

    /// The cell ended by `outcome`, which goes to whatever was running.
    pub fn interrupt(&mut self, outcome: &Outcome, wall_ms: f64) {
        let has_progress = !self.cell.settled.is_empty();
        match self.cell.running.last().copied() {
            _ if outcome.verdict() == Verdict::ERROR => self.abandon(outcome),
            Some(at) if self.nodes[at].is_test => self.settle(at, outcome, "", wall_ms),
            // It may be the doing of the test before, so what is left gets a fresh cell first.
            Some(at) if has_progress && (self.is_unit(at) || at >= self.found.unwrap_or(0)) => {}
            Some(at) if has_progress && !self.units_beneath(at).is_empty() => {}
            Some(at) => self.settle(at, outcome, "", wall_ms),
            None if has_progress => {}
            None => self.abandon(outcome),
        }
    }

    /// Settles all that is left.
    pub fn abandon(&mut self, outcome: &Outcome) {
        self.leftover = Some(outcome.clone());
        self.cell.left_out = Some(HashSet::new());
        for at in 0..self.found.unwrap_or(0) {
            if self.is_pending(at) {
                self.settle(at, outcome, "", 0.0);
            }
        }
    }

    /// Gives this outcome to the tests that have failed in the current cell.
    pub fn revoke_failures(&mut self, outcome: &Outcome) {
        for &at in &self.cell.settled {
            let failed =
                self.nodes[at].result.iter_mut().filter(|test| test.status == Verdict::Failed);
            failed.for_each(|test| test.settle(outcome.clone()));
        }
    }

    /// Ends a cell, and returns whether another is needed. Each settles something, so they end.
    pub fn end_cell(&mut self, report: &Report) -> bool {
        if self.cell.settled.is_empty() && self.leftover.is_none() && self.has_pending() {
            self.abandon(&Outcome::error(
                Blame::Caller,
                "JUnit found this test, and did not run it",
            ));
        }
        let settled = std::mem::take(&mut self.cell).settled;
        // The cell's processor time is divided among its tests by how long each took.
        let weight = |node: &Node| {
            node.result
                .as_ref()
                .filter(|_| node.children.is_empty())
                .map_or(0.0, |it| it.wall_ms + 1e-3)
        };
        let total: f64 = settled.iter().map(|&at| weight(&self.nodes[at])).sum();
        for at in settled {
            let share = weight(&self.nodes[at]) / total.max(1e-3);
            let Some(test) = &mut self.nodes[at].result else { continue };
            test.cpu_ms = (report.cpu_ms * share * 1e3).round() / 1e3;
            test.peak_memory_bytes = report.peak_memory_bytes;
            if (test.status.is_failure() || share == 1.0) && self.text_bytes < MAX_TEXT_BYTES {
                test.denials = report.denials.iter().take(10).cloned().collect();
                // Its grant repeats its target.
                let size = |denial: &Denial| size_of::<Denial>() + 2 * denial.target.len();
                self.text_bytes += test.denials.iter().map(size).sum::<usize>();
            }
        }
        self.leftover.is_none() && self.has_pending()
    }

    fn settle(&mut self, at: usize, outcome: &Outcome, trace: &str, wall_ms: f64) {
        let (node, passed) = (&self.nodes[at], outcome.verdict() == Verdict::Passed);
        if node.method.is_some() {
            let made_none = !node.is_test && node.children.is_empty() && passed;
            let skipped = Outcome::new(Verdict::Skipped, "it made no test");
            return self.record(at, if made_none { &skipped } else { outcome }, trace, wall_ms);
        }
        let is_static = self.found.is_some_and(|found| at < found) && !self.is_unit(at);
        let mut has_taker = false;
        if !passed && is_static {
            // A class passes its failure on to the tests that it kept from running.
            for unit in self.units_beneath(at) {
                has_taker = true;
                self.settle(unit, outcome, trace, 0.0);
            }
        } else if !passed {
            // The methods of a class template have no nodes until they run, so they are given some.
            let is_invocation =
                node.id.rsplit('[').next().is_some_and(|it| it.contains("invocation"));
            let beneath = self.descendants(at);
            let begun: HashSet<_> = beneath
                .iter()
                .filter(|&&it| self.nodes[it].result.is_some())
                .filter_map(|&it| self.nodes[it].method)
                .map(|(method, _)| method)
                .collect();
            for method in
                self.methods_of(at).into_iter().filter(|it| !is_invocation || !begun.contains(it))
            {
                let (stand_in, parent) = (self.nodes.len(), Some(at));
                let is_test = !begun.contains(&method);
                self.nodes.push(Node {
                    parent,
                    is_test,
                    method: Some((method, stand_in)),
                    ..Node::default()
                });
                self.record(stand_in, outcome, trace, 0.0);
                has_taker = true;
            }
        }
        let is_own_failure = outcome.verdict().is_failure() && !has_taker;
        if self.nodes[at].result.is_none() && (is_own_failure || !is_static) {
            self.record(at, outcome, trace, wall_ms);
            self.nodes[at]
                .result
                .iter_mut()
                .filter(|_| !is_own_failure)
                .for_each(|it| it.name.clear());
        }
    }

    fn record(&mut self, at: usize, outcome: &Outcome, trace: &str, wall_ms: f64) {
        let (node, has_room) = (&self.nodes[at], self.text_bytes < MAX_TEXT_BYTES);
        let method = node.method.map(|(method, _)| &self.methods[method]);
        let mut test =
            method.map_or_else(|| self.class_failure(node), |method| method.test.clone());
        if method.is_some() && !node.label.is_empty() {
            test.name = format!("{}.{}", test.class, node.label);
            let is_invocation = test.name.ends_with(']');
            test.title = match (test.title.take(), node.title.clone()) {
                (Some(title), Some(own)) if is_invocation && title != own => {
                    Some(format!("{title} {own}"))
                }
                (title, own) => title.or(own),
            };
        }
        test.settle(outcome.clone());
        test.wall_ms = wall_ms;
        let output = std::mem::take(&mut self.cell.output);
        if has_room {
            test.trace = Some(trace.to_owned()).filter(|trace| !trace.is_empty());
            test.output = String::from_utf8_lossy(&output).into_owned();
            if method.is_some_and(|method| method.suppresses_output) {
                test.diagnosis = Some(std::mem::take(&mut test.output)).filter(|it| !it.is_empty());
            }
            if let Some(most) = method.and_then(|method| method.max_output) {
                test.output = test.output.chars().take(most).collect();
            }
            self.text_bytes += test.size();
        } else {
            test.message = None;
        }
        self.nodes[at].result = Some(test.into());
        self.cell.settled.push(at);
    }

    fn class_failure(&self, node: &Node) -> Test {
        let class = if node.class.is_empty() { self.class } else { &node.class };
        let visibility = if self.is_hidden { Visibility::Hidden } else { Visibility::Visible };
        Test { visibility, max_score: 0.0, ..Test::new(class.into(), class.into()) }
    }
}
