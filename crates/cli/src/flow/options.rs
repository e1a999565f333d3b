//! The options that all commands on flows share.

use skep_flow::{Back, Error, Options, Project, Registry, Result, Specs};
use std::path::PathBuf;

const FORMULA_FILE_BYTES: u64 = 16 << 20;

#[derive(clap::Args)]
pub(super) struct Flows {
    /// A project's folder, or files of Spring Web Flow
    #[arg(value_name = "PATH", required_unless_present = "named")]
    pub(super) files: Vec<PathBuf>,
    /// Take this flow alone; the others serve as its parents and subflows
    #[arg(long, value_name = "ID|FILE")]
    pub(super) only: Option<String>,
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
    /// A file of formulas, written as in SMV: SPEC …, LTLSPEC …, FAIRNESS …
    #[arg(long = "specs", value_name = "FILE", value_parser = formula_file)]
    pub(super) formula_files: Vec<Specs>,
}

impl Flows {
    pub(super) fn load(&self) -> Result<Project> {
        let mut registry = Registry::default();
        for (id, path) in &self.named {
            registry.name_file(id, path)?;
        }
        let named = self.named.iter().map(|(_, path)| path).filter(|_| self.files.is_empty());
        self.files.iter().chain(named).try_for_each(|path| registry.add_file(path))?;
        self.only.iter().for_each(|name| registry.choose_only(name));
        Project::new(
            registry,
            Options { back: self.back, recursion: self.recursion, ..Options::default() },
        )
    }
}

pub(super) fn named_file(text: &str) -> std::result::Result<(String, PathBuf), &'static str> {
    text.split_once('=').map(|(id, path)| (id.to_owned(), path.into())).ok_or("expected ID=FILE")
}

fn formula_file(name: &str) -> Result<Specs> {
    let text = skep_text::decode::read(name.as_ref(), FORMULA_FILE_BYTES);
    let mut specs = Specs::default();
    specs.read(name, &text.map_err(|error| Error::new(error.to_string()))?)?;
    if specs.stated.is_empty() {
        return Err(Error::new("it holds no formula"));
    }
    Ok(specs)
}

impl From<Formulas> for Specs {
    fn from(Formulas { ctl, ltl, fair, formula_files }: Formulas) -> Self {
        let stated = formula_files.into_iter().flat_map(|file| file.stated).collect();
        Specs { ctl, ltl, fair, stated }
    }
}
