//! Flows, their formulas, and the requests that a guard judges by them.

use std::sync::LazyLock;

use skep_flow::{Limits, Open, Options, Project, Registry, Result, Specs};
use skep_guard::{Guard, Settings};

use super::text;

const SHOP: &str = include_str!("../../../examples/shop/shop.xml");
/// With an event and a parameter, which the shop does not have.
const WIZARD: &str = r#"<flow xmlns:skep="urn:skep:flow:1" skep:back="allow">
    <skep:page path="/app/*"/> <skep:client-cookie name="theme"/>
    <view-state id="one"><transition on="next" to="two"/></view-state>
    <view-state id="two"><transition on="done" to="end">
        <skep:request method="POST" path="/do" params="step=last"/>
        <skep:response status="3xx" location="/end?ok=1" cookie="id"/>
    </transition></view-state>
    <end-state id="end"/>
</flow>"#;

/// With values and JSON, for a guard that knows clients by their tokens.
const API: &str = r#"<flow xmlns:skep="urn:skep:flow:1"><skep:pass path="/**" method="*"/>
    <view-state id="one"><transition on="ask" to="two">
        <skep:request method="POST" path="/ask" params="n={id...}" bind="id"/>
        <skep:response json="ok=true" token="token"/>
    </transition></view-state>
    <view-state id="two"><skep:page path="/item/{id}"/><transition on="do" to="one">
        <skep:request method="DELETE" path="/do" json="item.id={id...}"/>
        <skep:response status="200"/>
    </transition></view-state>
</flow>"#;

/// Reads a flow, and does with it all that `skep flow` can.
pub fn xml(input: &[u8]) {
    let Ok(project) = project(&text(input)) else { return };
    let specs = Specs::default();
    _ = (
        project.check(&specs).map(|report| report.sarif(".".as_ref())),
        project.smv(&specs),
        project.draw_with(&Open::All),
    );
    _ = project.into_model().and_then(|model| Guard::new(model, Settings::default()));
}

/// Spring's configuration, in a project with a flow and its subflow.
pub fn registry(input: &[u8]) {
    let files = [
        ("app/WEB-INF/beans.xml", &*text(input)),
        ("app/WEB-INF/flows/main.xml", "<flow><subflow-state id='s' subflow='pay'/></flow>"),
        ("app/WEB-INF/flows/pay/flow.xml", "<flow><end-state id='paid'/></flow>"),
    ];
    _ = project_of(&files).and_then(|project| project.check(&Specs::default()));
}

pub fn formula(input: &[u8]) {
    static PROJECT: LazyLock<Project> = LazyLock::new(|| {
        let without_formulas = SHOP.lines().filter(|line| !line.contains("formula="));
        project(&String::from_iter(without_formulas)).expect("valid")
    });
    let formulas = vec![text(input).into_owned()];
    let mut file = Specs::default();
    _ = file.read("specs.smv", &formulas[0]);
    for specs in [
        file,
        Specs { ctl: formulas.clone(), ..Specs::default() },
        Specs { ltl: formulas.clone(), ..Specs::default() },
        Specs { ltl: vec!["F state = pay".into()], fair: formulas, ..Specs::default() },
    ] {
        _ = (PROJECT.check(&specs), PROJECT.smv(&specs));
    }
}

pub fn guard(input: &[u8]) {
    static GUARDS: LazyLock<[Guard; 4]> = LazyLock::new(|| {
        let keys = [(SHOP, "guard"), (SHOP, "cookie:SID"), (WIZARD, "guard"), (API, "bearer")];
        keys.map(|(flow, key)| {
            let model = project(flow).and_then(Project::into_model).expect("valid");
            let session = key.parse().expect("valid");
            let settings = Settings { session, max_sessions: 100, ..Settings::default() };
            Guard::new(model, settings).expect("valid")
        })
    });
    GUARDS.iter().for_each(|guard| skep_guard::fuzz::visit(guard, text(input).split('\x1e')));
}

fn project(xml: &str) -> Result<Project> {
    project_of(&[("flow.xml", xml)])
}

/// The limits are low, so that work which they do not bound shows as slowness.
fn project_of(files: &[(&str, &str)]) -> Result<Project> {
    let limits = Limits { size: 50_000, nodes: 100_000, deadline: None, threads: 1 };
    let mut registry = Registry::default();
    files.iter().try_for_each(|(name, text)| registry.add_text(name, text))?;
    Project::new(registry, Options { limits, ..Options::default() })
}
