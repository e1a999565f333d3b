//! Turns a settled tree into results, and shares each method's points among them.

use std::collections::BTreeMap;

use skep_run::{Blame, Remedy};

use super::node::Node;
use super::plan::{Method, State};
use super::tree::Tree;
use crate::results::{Outcome, Test, Verdict};

impl Tree<'_> {
    /// The results of the methods that were due, each with its place among the methods. The
    /// invocations of one share its points. A class's own failure has no method and no points.
    pub fn results(&self) -> Vec<(Option<usize>, Test)> {
        let mut rows = vec![BTreeMap::<usize, Vec<&Node>>::new(); self.methods.len()];
        let mut results = Vec::new();
        for node in &self.nodes {
            let Some(result) = &node.result else { continue };
            match node.method {
                Some((method, root))
                    if node.children.is_empty() || result.status != Verdict::Passed =>
                {
                    rows[method].entry(root).or_default().push(node)
                }
                None if result.status.is_failure() && !result.name.is_empty() => {
                    results.push((None, (**result).clone()))
                }
                _ => {}
            }
        }
        let classes = std::mem::take(&mut results);
        for (at, roots) in rows.into_iter().enumerate().filter(|&(at, _)| self.is_due(at)) {
            let method = &self.methods[at];
            if roots.is_empty() {
                results.push((Some(at), self.unrun(method)));
            }
            // A stream of invocations that breaks off, or is too short, earns nothing.
            let failed =
                |node: &Node| node.result.as_ref().is_some_and(|it| it.status != Verdict::Passed);
            let is_cut_short = roots.values().flatten().any(|node| !node.is_test && failed(node));
            let made = roots.values().flatten().filter(|node| node.is_test).count();
            // An entry of the manifest may match a whole class, with its plain tests.
            let is_plain =
                roots.values().flatten().all(|node| node.is_test && !node.is_invocation());
            let least = method.invocations.filter(|&least| made < least && !is_plain);
            let mut streams = roots.values().flatten().filter(|node| !node.is_test);
            let has_failed =
                streams.any(|node| node.result.iter().any(|it| it.status.is_failure()));
            let least = least.filter(|_| !roots.is_empty() && !has_failed);
            let part = least.map_or(1.0, |least| made as f64 / least as f64);
            let mut add = |mut test: Test, share: f64| {
                (test.max_score, test.extra_credit) =
                    (test.max_score * share, test.extra_credit * share);
                let earns_nothing = is_cut_short || least.is_some();
                test.group = test.group.or(earns_nothing.then(|| method.test.name.clone()));
                results.push((Some(at), test));
            };
            for nodes in roots.values().filter(|_| part > 0.0) {
                let share = part / (roots.len() * nodes.len()) as f64;
                let tests = nodes.iter().filter_map(|node| node.result.as_deref().cloned());
                tests.for_each(|test| add(test, share));
            }
            if let Some(least) = least {
                let mut rest = method.test.clone();
                let message =
                    format!("the submission gave this test {made} of its {least} invocations");
                rest.settle(Outcome::new(Verdict::Failed, message));
                add(rest, 1.0 - part);
            }
        }
        results.extend(classes);
        results
    }

    /// The result of a method that JUnit said nothing of.
    fn unrun(&self, method: &Method) -> Test {
        let mut test = method.test.clone();
        let is_of_class = |node: &Node| node.class == method.source.class;
        let outcome = match &self.leftover {
            Some(outcome) => outcome.clone(),
            None if self.unplanned().iter().any(|it| it.state != State::Unselected) => {
                (test.max_score, test.extra_credit) = (0.0, 0.0);
                Outcome::new(
                    Verdict::Skipped,
                    "its runner reports it under another name, or not at all",
                )
            }
            None if self.nodes.iter().any(is_of_class) => {
                Outcome::new(Verdict::Skipped, "it made no test")
            }
            None => Outcome::error(Blame::Caller, "no engine of JUnit's found this test")
                .advised(Remedy::GiveLibrary),
        };
        test.settle(outcome);
        test
    }
}
