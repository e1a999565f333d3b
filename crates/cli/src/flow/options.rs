//! The options that all commands on flows share.

use skep_flow::{Back, Options, Project, Registry, Result, Specs};
use std::path::PathBuf;

#[derive(clap::Args)]
pub(super) struct Flows {
    /// Spring Web Flow definitions
    #[arg(value_name = "FILE", required_unless_present = "named")]
    pub(super) files: Vec<PathBuf>,
    /// Give a file the id by which other flows call it or inherit from it
    #[arg(long = "flow", value_name = "ID=FILE", value_parser = named_file)]
    pub(super) named: Vec<(String, PathBuf)>,
    /// What the browser's back button may do [default: the flow's skep:back, else deny]
    #[arg(long, value_name = "deny|allow")]
    pub(super) back: Option<Back>,
    /// How many recursive subflow calls to follow
    #[arg(long, value_name = "N", default_value_t = Options::RECURSION)]
    pub(super) recursion: usize,
}

#[derive(clap::Args)]
pub(super) struct Formulas {
    /// A CTL formula, such as 'AG EF state = done'
    #[arg(long = "spec", value_name = "CTL")]
    pub(super) ctl: Vec<String>,
    /// An LTL formula, such as 'G (event = pay -> O event = login)'
    #[arg(long, value_name = "LTL")]
    pub(super) ltl: Vec<String>,
    /// Count only runs on which this condition holds infinitely often
    #[arg(long, alias = "fairness", value_name = "CONDITION")]
    pub(super) fair: Vec<String>,
}

impl Flows {
    pub(super) fn load(&self) -> Result<Project> {
        let mut registry = Registry::default();
        for (id, path) in &self.named {
            registry.name_file(id, path)?;
        }
        let named = self.named.iter().map(|(_, path)| path).filter(|_| self.files.is_empty());
        self.files.iter().chain(named).try_for_each(|path| registry.add_file(path))?;
        Project::new(
            registry,
            Options { back: self.back, recursion: self.recursion, ..Options::default() },
        )
    }
}

pub(super) fn named_file(text: &str) -> std::result::Result<(String, PathBuf), &'static str> {
    text.split_once('=').map(|(id, path)| (id.to_owned(), path.into())).ok_or("expected ID=FILE")
}

impl From<Formulas> for Specs {
    fn from(Formulas { ctl, ltl, fair }: Formulas) -> Self {
        Specs { ctl, ltl, fair }
    }
}
