//! Spring Web Flow's elements, in their 1.0 and 2.x spellings.

use std::sync::Arc;

use rustc_hash::FxHashSet;

use super::schema::FlowSchema;
use super::xml::{self, Element};
use super::{Action, Flow, History, Kind, State, Transition, Trigger, extension, is_computed};
use crate::http::Binding;
use crate::{Result, SourceLine};

/// Elements that have no bearing on the order of states.
const IGNORED: &[&str] = &[
    "attribute",
    "bean-import",
    "binder",
    "exception-handler",
    "import",
    "output",
    "output-mapper",
    "persistence-context",
    "render",
    "secured",
];

pub fn parse(id: &str, file: &Arc<str>, text: &str) -> Result<Flow> {
    let mut flow = empty(id.to_owned(), SourceLine { file: file.clone(), line: 1 });
    let root = xml::parse(file, text, &FlowSchema, |child| flow_child(&mut flow, &child))?;
    finish(flow, &root)
}

fn empty(id: String, place: SourceLine) -> Flow {
    Flow {
        id,
        place,
        legacy: false,
        is_abstract: false,
        parents: Vec::new(),
        start: None,
        states: Vec::new(),
        globals: Vec::new(),
        inputs: Vec::new(),
        on_start: Vec::new(),
        on_end: Vec::new(),
        inline: Vec::new(),
        properties: Vec::new(),
        back: None,
        site: Default::default(),
        specs: Default::default(),
    }
}

fn finish(mut flow: Flow, root: &Element) -> Result<Flow> {
    root.allow_only("skep:", &["skep:back"])?;
    flow.place = root.place.clone();
    flow.is_abstract = root.flag("abstract")?.unwrap_or(false);
    flow.back =
        root.get("skep:back").map(str::parse).transpose().map_err(|e| root.place.error(e))?;
    let parents = root.get("parent").unwrap_or_default().split(',').map(str::trim);
    flow.parents = parents.filter(|id| !id.is_empty()).map(str::to_owned).collect();
    if let Some(start) = root.get("start-state") {
        flow.start = Some((start.to_owned(), root.place.clone()));
    }
    let mut ids = FxHashSet::default();
    if let Some(twin) = flow.states.iter().find(|state| !ids.insert(&state.id)) {
        return Err(twin.place.error(format!("a second state has the id `{}`", twin.id)));
    }
    Ok(flow)
}

fn flow_child(flow: &mut Flow, element: &Element) -> Result<()> {
    match element.name.as_str() {
        "view-state" => flow.states.push(state(Kind::View, element)?),
        "action-state" => flow.states.push(state(Kind::Action, element)?),
        "decision-state" => flow.states.push(state(Kind::Decision, element)?),
        "subflow-state" => flow.states.push(state(Kind::Subflow, element)?),
        "end-state" => flow.states.push(state(Kind::End, element)?),
        "start-state" => {
            flow.legacy = true;
            flow.start = Some((element.identifier("idref")?, element.place.clone()));
        }
        "global-transitions" => {
            for child in &element.children {
                match child.name.as_str() {
                    "transition" => flow.globals.push(transition(child)?),
                    _ => unexpected(child)?,
                }
            }
        }
        "on-start" | "start-actions" => actions(element, &mut flow.on_start)?,
        "on-end" | "end-actions" => actions(element, &mut flow.on_end)?,
        "var" | "input" | "input-mapper" => flow.inputs.extend(mapped(element)),
        "inline-flow" => {
            let root = element.children.iter().find(|child| child.name == "flow");
            let root = root.ok_or_else(|| element.error("needs a <flow>"))?;
            let mut inline = empty(element.identifier("id")?, root.place.clone());
            root.children.iter().try_for_each(|child| flow_child(&mut inline, child))?;
            flow.inline.push(finish(inline, root)?);
        }
        name if name.starts_with("skep:") => extension::declaration(flow, element)?,
        _ => unexpected(element)?,
    }
    Ok(())
}

fn state(kind: Kind, element: &Element) -> Result<State> {
    element.allow_only("skep:", &[])?;
    let mut state = State {
        id: element.identifier("id")?,
        kind,
        place: element.place.clone(),
        parent: element.get("parent").map(str::to_owned),
        subflow: element.get("subflow").or(element.get("flow")).map(str::to_owned),
        validates: element.get("model").is_some(),
        has_handler_bean: element.children.iter().any(|child| child.name == "exception-handler"),
        on_entry: Vec::new(),
        on_render: Vec::new(),
        actions: Vec::new(),
        on_exit: Vec::new(),
        transitions: Vec::new(),
        pages: Vec::new(),
    };
    for child in &element.children {
        match (child.name.as_str(), kind) {
            ("transition", Kind::End) => return Err(child.error("cannot leave an end state")),
            ("transition", _) => state.transitions.push(transition(child)?),
            ("if", Kind::Decision) => branches(child, &mut state.transitions)?,
            ("on-entry" | "entry-actions", _) => actions(child, &mut state.on_entry)?,
            ("on-render" | "render-actions", _) => actions(child, &mut state.on_render)?,
            ("on-exit" | "exit-actions", _) => actions(child, &mut state.on_exit)?,
            ("skep:set", _) => state.on_entry.push(extension::set(child)?),
            ("skep:page", Kind::View | Kind::End) => state.pages.push(extension::page(child)?),
            ("var", Kind::View) => {
                state.on_entry.push(unknown(format!("viewScope.{}", child.require("name")?)));
            }
            ("input", Kind::Subflow) => {}
            ("output", Kind::Subflow) => state.actions.extend(mapped(child)),
            ("attribute-mapper", Kind::Subflow) => {
                let outputs = child.children.iter().filter(|part| part.name == "output-mapper");
                state.actions.extend(outputs.flat_map(mapped));
            }
            (_, Kind::Action) => state.actions.extend(action(child)?),
            _ => unexpected(child)?,
        }
    }
    Ok(state)
}

fn transition(element: &Element) -> Result<Transition> {
    element.allow_only("skep:", &["skep:if"])?;
    let on = match (element.get("on-exception"), element.get("on")) {
        (Some(_), _) => Trigger::Exception(element.identifier("on-exception")?),
        (None, None | Some("*")) => Trigger::Any,
        (None, Some(test)) if is_computed(test) => Trigger::Test(test.to_owned()),
        (None, Some(_)) => Trigger::Event(element.identifier("on")?),
    };
    let mut transition = branch(on, element.get("to"), element);
    transition.binds = element.flag("bind")?;
    transition.condition = element.get("skep:if").map(str::to_owned);
    transition.history = match element.get("history").map(str::to_ascii_lowercase).as_deref() {
        None => None,
        Some("preserve") => Some(History::Preserve),
        Some("discard") => Some(History::Discard),
        Some("invalidate") => Some(History::Invalidate),
        Some(_) => return Err(element.error("needs preserve, discard or invalidate for `history`")),
    };
    let mut binding = Binding::default();
    for child in &element.children {
        match child.name.as_str() {
            "skep:request" => binding.requests.push(extension::request(child)?),
            "skep:response" => binding.responses.push(extension::response(child)?),
            _ => transition.actions.extend(action(child)?),
        }
    }
    transition.binding = (binding != Binding::default()).then(|| Arc::new(binding));
    Ok(transition)
}

fn branches(element: &Element, transitions: &mut Vec<Transition>) -> Result<()> {
    element.allow_only("skep:", &[])?;
    let test = Trigger::Test(element.require("test")?.to_owned());
    let mut then = branch(test, Some(element.require("then")?), element);
    let mut binding = Binding::default();
    for child in &element.children {
        match child.name.as_str() {
            "skep:response" => binding.responses.push(extension::response(child)?),
            _ => unexpected(child)?,
        }
    }
    then.binding = (!binding.responses.is_empty()).then(|| Arc::new(binding));
    transitions.push(then);
    transitions.extend(element.get("else").map(|to| branch(Trigger::Any, Some(to), element)));
    Ok(())
}

fn branch(on: Trigger, to: Option<&str>, element: &Element) -> Transition {
    Transition {
        on,
        to: to.map(str::to_owned),
        place: element.place.clone(),
        actions: Vec::new(),
        history: None,
        binds: None,
        condition: None,
        binding: None,
        inherited: false,
    }
}

fn actions(element: &Element, list: &mut Vec<Action>) -> Result<()> {
    for child in &element.children {
        list.extend(action(child)?);
    }
    Ok(())
}

fn action(element: &Element) -> Result<Option<Action>> {
    Ok(Some(match element.name.as_str() {
        "skep:set" => extension::set(element)?,
        "set" => Action::Set {
            target: match element.get("attribute") {
                Some(name) => scoped(element, name, "request"),
                None => element.require("name")?.to_owned(),
            },
            value: element.get("value").map(str::to_owned),
        },
        "evaluate" | "evaluate-action" | "action" | "bean-action" => {
            let mut children = element.children.iter();
            let legacy_result = children
                .find(|child| child.name.ends_with("-result"))
                .and_then(|result| Some(scoped(result, result.get("name")?, "request")));
            let names = |child: &Element| child.get("name") == Some("name");
            Action::Evaluate {
                expression: element.get("expression").unwrap_or_default().to_owned(),
                result: element.get("result").map(str::to_owned).or(legacy_result),
                named: element.get("name").is_some() || element.children.iter().any(names),
            }
        }
        _ => return unexpected(element).map(|()| None),
    }))
}

/// The variables that a declaration or a mapping fills.
fn mapped(element: &Element) -> Vec<Action> {
    if element.name.ends_with("-mapper") {
        return element.children.iter().flat_map(mapped).collect();
    }
    let target = match element.name.as_str() {
        "mapping" => element.get("target"),
        "input" | "output" => element.get("value"),
        _ => None,
    };
    let by_name = || element.get("name").map(|name| scoped(element, name, "flow"));
    target.map(str::to_owned).or_else(by_name).map(unknown).into_iter().collect()
}

fn scoped(element: &Element, name: &str, default: &str) -> String {
    let scope = element.get("scope").filter(|&scope| scope != "default").unwrap_or(default);
    format!("{scope}Scope.{name}")
}

fn unknown(target: String) -> Action {
    Action::Set { target, value: None }
}

fn unexpected(element: &Element) -> Result<()> {
    if IGNORED.contains(&element.name.as_str()) {
        return Ok(());
    }
    Err(element.error("does not belong here"))
}
