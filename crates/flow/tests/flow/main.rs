//! Tests of the library through its public interface.

mod corpus;
mod data;
mod defects;
mod drawing;
mod formulas;
mod handlers;
mod naive;
mod projects;
mod random;
mod semantics;

use skep_flow::report::Report;
use skep_flow::{Options, Project, Registry, Result, Specs};

/// Each flow is its id, the attributes of its root, and its body, which begins on line 2.
fn project(flows: &[(&str, &str, &str)], options: Options) -> Result<Project> {
    let mut registry = Registry::default();
    for (id, attributes, body) in flows {
        let text = format!("<flow xmlns:skep='urn:skep:flow:1' {attributes}>\n{body}</flow>");
        registry.add_text(&format!("{id}.xml"), &text)?;
    }
    Project::new(registry, options)
}

fn check(flows: &[(&str, &str, &str)], specs: Specs) -> Result<Report> {
    project(flows, Options::default())?.check(&specs)
}

fn ctl(formula: &str) -> Specs {
    Specs { ctl: vec![formula.to_owned()], ..Specs::default() }
}

fn ltl(formula: &str) -> Specs {
    Specs { ltl: vec![formula.to_owned()], ..Specs::default() }
}
