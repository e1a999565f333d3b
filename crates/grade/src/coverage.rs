//! Which lines and branches the tests reached, as JaCoCo counts them.

use std::fmt;

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Coverage {
    pub lines: Counter,
    pub branches: Counter,
    pub files: Vec<FileCoverage>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct FileCoverage {
    /// Beneath the folders of its package.
    pub path: String,
    pub lines: Counter,
    pub branches: Counter,
    pub missed_lines: Vec<u32>,
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Counter {
    pub covered: u32,
    pub total: u32,
}

impl fmt::Display for Coverage {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let [lines, branches] =
            [self.lines, self.branches].map(|it| format!("{} of {}", it.covered, it.total));
        write!(out, "the tests cover {lines} lines and {branches} branches")
    }
}
