//! Every bound on a flow and on the work of checking it.

use std::time::Instant;

/// The bounds that a caller may tighten.
#[derive(Clone, Copy, Debug)]
pub struct Limits {
    /// States, transitions and assignments, once inheritance and subflows are expanded.
    pub size: usize,
    /// Decision-diagram nodes for one formula. A node takes about 30 bytes.
    pub nodes: usize,
    /// When to give up.
    pub deadline: Option<Instant>,
    /// Formulas checked at once.
    pub threads: usize,
}

impl Default for Limits {
    fn default() -> Self {
        let threads = std::thread::available_parallelism().map_or(1, |n| n.get().min(4));
        Self { size: 20_000_000, nodes: 100_000_000, deadline: None, threads }
    }
}

pub(crate) const FILE_BYTES: u64 = 512 << 20;
/// Files and folders looked at, in the search for a project's flows.
pub(crate) const FOLDER_ENTRIES: usize = 1_000_000;
/// How much of a file is read to tell whether it is a flow or Spring's configuration.
pub(crate) const SNIFFED_BYTES: u64 = 64 << 10;
/// How many folders above a file's own are tried for a flow that it names.
pub(crate) const FOLDERS_ABOVE: usize = 4;
pub(crate) const LOCATION_BYTES: usize = 1024;
pub(crate) const XML_DEPTH: usize = 64;
pub(crate) const XML_ATTRIBUTES: usize = 64;
pub(crate) const NAME_BYTES: usize = 256;
pub(crate) const INHERITANCE_DEPTH: usize = 64;
pub(crate) const EXPRESSION_DEPTH: usize = 32;
pub(crate) const VARIABLES: usize = 4096;
pub(crate) const VIEWS_WITH_BACK: usize = 256;
pub(crate) const FORMULA_BYTES: usize = 16 << 10;
pub(crate) const FORMULA_DEPTH: usize = 100;
pub(crate) const LTL_OPERATORS: u32 = 64;
pub(crate) const DRAWN_STATES: usize = 2000;
pub(crate) const DRAWN_ARROWS: usize = 10_000;
pub(crate) const DRAWN_NESTING: usize = 16;
pub(crate) const DRAWN_POINTS: usize = 200_000;
/// What one step of a counterexample counts for against [`Limits::size`].
pub(crate) const STEP_SIZE: usize = 10;
/// Diagram operations recurse once for each variable.
pub(crate) const STACK_BYTES: usize = 64 << 20;

pub(crate) fn on_time(deadline: Option<Instant>) -> crate::Result<()> {
    match deadline {
        Some(end) if Instant::now() >= end => Err(crate::Error::new("the check ran out of time")),
        _ => Ok(()),
    }
}

/// What is left of [`Limits::size`].
pub(crate) struct Allowance {
    limit: usize,
    spent: usize,
    deadline: Option<Instant>,
}

impl Allowance {
    pub fn new(limits: &Limits) -> Self {
        Self { limit: limits.size, spent: 0, deadline: limits.deadline }
    }

    pub fn spend(&mut self, amount: usize) -> crate::Result<()> {
        on_time(self.deadline)?;
        self.spent = self.spent.saturating_add(amount);
        if self.spent <= self.limit {
            return Ok(());
        }
        Err(crate::Error::new(format!(
            "with its parents and subflows expanded, the flow has more than {} parts",
            self.limit
        )))
    }
}
