//! Turns a settled tree into results, and shares each method's points among them.

use std::collections::BTreeMap;

use skep_run::Blame;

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
            // How many invocations a stream would have had is not known, so one that broke off earns nothing.
            let failed =
                |node: &Node| node.result.as_ref().is_some_and(|it| it.status != Verdict::Passed);
            let is_cut_short = roots.values().flatten().any(|node| !node.is_test && failed(node));
            for nodes in roots.values() {
                let shares = (roots.len() * nodes.len()) as f64;
                for mut test in nodes.iter().filter_map(|node| node.result.as_deref().cloned()) {
                    (test.max_score, test.extra_credit) =
                        (test.max_score / shares, test.extra_credit / shares);
                    test.group = test.group.or(is_cut_short.then(|| method.test.name.clone()));
                    results.push((Some(at), test));
                }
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
            None => Outcome::error(
                Blame::Caller,
                "no engine of JUnit's found this test\ngive its engine with --lib",
            ),
        };
        test.settle(outcome);
        test
    }
}
