//! What the page asks, and the answers.

use std::time::{Duration, Instant};

use serde_json::{Value, json};
use skep_flow::{Error, Limits, Open, Options, Project, Registry, Result, Specs};

const FILES: usize = 500;
const FORMULAS: usize = 50;
const OPEN_SUBFLOWS: usize = 200;
const TIME: Duration = Duration::from_secs(5);
/// With these, one check stays within a few hundred megabytes.
const SIZE: usize = 500_000;
const NODES: usize = 4_000_000;
/// The file that an error in [`Query::formulas`] names.
const FORMULAS_FILE: &str = "formulas";

#[derive(serde::Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Query {
    files: Vec<File>,
    /// The id or the file of the flow that the formulas and the drawing are about.
    flow: Option<String>,
    /// As a file for `--specs` has them.
    #[serde(default)]
    formulas: String,
    #[serde(default)]
    ctl: Vec<String>,
    #[serde(default)]
    ltl: Vec<String>,
    #[serde(default)]
    fair: Vec<String>,
    back: Option<String>,
    /// The subflow states that are drawn open.
    #[serde(default)]
    open: Vec<String>,
}

#[derive(serde::Deserialize)]
struct File {
    name: String,
    text: String,
}

pub fn check(query: Query) -> Result<Value> {
    let mut registry = query.registry()?;
    query.flow.iter().for_each(|flow| registry.choose(flow));
    let project = query.project(registry, Instant::now() + TIME)?;
    let Query { formulas, ctl, ltl, fair, open, .. } = query;
    let mut specs = Specs { ctl, ltl, fair, ..Specs::default() };
    specs.read(FORMULAS_FILE, &formulas)?;
    if specs.list()?.len() > FORMULAS {
        return Err(Error::new(format!("give {FORMULAS} formulas at most")));
    }
    Ok(with_drawing(json!(project.check(&specs)?), &project, open))
}

/// If the query names none of the flows, it draws the first root.
pub fn draw(query: Query) -> Result<Value> {
    let deadline = Instant::now() + TIME;
    let whole = query.project(query.registry()?, deadline)?;
    let (flows, wanted) = (whole.flows(), query.flow.as_deref());
    let named = flows.iter().find(|flow| Some(&*flow.file) == wanted);
    let named = named.or_else(|| flows.iter().find(|flow| Some(&*flow.id) == wanted));
    let flow = named.or_else(|| flows.iter().find(|flow| flow.root)).or(flows.first());
    let file = flow.map(|flow| &*flow.file);
    let mut registry = query.registry()?;
    file.iter().for_each(|file| registry.choose_only(file));
    let project = query.project(registry, deadline)?;
    Ok(with_drawing(json!({"flows": flows, "flow": file}), &project, query.open))
}

impl Query {
    fn registry(&self) -> Result<Registry> {
        if !(1..=FILES).contains(&self.files.len()) || self.open.len() > OPEN_SUBFLOWS {
            return Err(Error::new(format!(
                "give 1 to {FILES} files, and open {OPEN_SUBFLOWS} subflows at most"
            )));
        }
        let mut registry = Registry::default();
        self.files.iter().try_for_each(|file| registry.add_text(&file.name, &file.text))?;
        Ok(registry)
    }

    fn project(&self, registry: Registry, deadline: Instant) -> Result<Project> {
        let limits = Limits { size: SIZE, nodes: NODES, deadline: Some(deadline), threads: 1 };
        let back = self.back.as_deref().map(str::parse).transpose().map_err(Error::new)?;
        Project::new(registry, Options { back, limits, ..Options::default() })
    }
}

fn with_drawing(mut answer: Value, project: &Project, open: Vec<String>) -> Value {
    match project.draw_with(&Open::States(open)) {
        Ok(svg) => answer["svg"] = svg.into(),
        Err(error) => answer["svg_error"] = error.to_string().into(),
    }
    answer
}
