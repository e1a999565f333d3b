//! The names that a flow may use: those of Spring's schemas for 1.0 and 2.x, and skep's own.
//!
//! Any other is an error, because a misspelt name would otherwise change the flow unseen.

use super::xml::{Name, Vocabulary};
use crate::NAMESPACE;
use crate::error::did_you_mean;

pub const SPRING: &str = "http://www.springframework.org/schema/webflow";
const W3C: &[u8] = b"http://www.w3.org/";

/// Names in skep's namespace begin with `skep:`, whatever prefix the file chose. The reader
/// of the element that has them checks those.
pub struct FlowSchema;

impl Vocabulary for FlowSchema {
    fn element(&self, name: Name, parent: Option<&str>) -> Result<String, String> {
        let local = name.local;
        let Some(parent) = parent else {
            return match qualified(name) {
                _ if local != "flow" => {
                    Err("not a Spring Web Flow definition: the root is not <flow>".to_owned())
                }
                Ok(name) if name == "flow" => Ok(name),
                _ => Err(format!("<flow> is in another namespace than {SPRING}")),
            };
        };
        let name = qualified(name)?;
        let fits = match children(parent) {
            Some(children) => children.contains(&name.as_str()),
            None => !parent.starts_with("skep:"),
        };
        if fits { Ok(name) } else { Err(format!("<{name}> does not belong in <{parent}>")) }
    }

    fn attribute(&self, name: Name, element: &str) -> Result<Option<String>, String> {
        // `xsi:schemaLocation`, `xml:lang` and their kin.
        if name.namespace.is_some_and(|uri| uri.starts_with(W3C)) {
            return Ok(None);
        }
        let name = qualified(name)?;
        match attributes(element) {
            Some(known) if !known.contains(&name.as_str()) && !is_annotation(&name, element) => {
                let hint = did_you_mean(&name, known.iter().map(|&known| (known, known)));
                Err(format!("<{element}> has no attribute `{name}`{hint}"))
            }
            _ => Ok(Some(name)),
        }
    }

    fn has_text(&self, element: &str) -> bool {
        element == "value"
    }
}

fn qualified(Name { namespace, local }: Name) -> Result<String, String> {
    match namespace {
        None => Ok(local.to_owned()),
        Some(uri) if uri == SPRING.as_bytes() => Ok(local.to_owned()),
        Some(uri) if uri == NAMESPACE.as_bytes() => Ok(format!("skep:{local}")),
        Some(_) => Err(format!("unknown namespace for `{local}`; skep's is {NAMESPACE}")),
    }
}

fn is_annotation(attribute: &str, element: &str) -> bool {
    attribute.starts_with("skep:")
        && (matches!(element, "flow" | "transition" | "if") || element.ends_with("-state"))
}

/// `None` for skep's elements, and for unknown ones, which the reader refuses.
fn attributes(element: &str) -> Option<&'static [&'static str]> {
    Some(match element {
        "transition" => {
            &["on", "to", "on-exception", "bind", "validate", "validation-hints", "history"]
        }
        "view-state" => &["id", "parent", "view", "redirect", "popup", "model", "validation-hints"],
        "set" => &["name", "value", "type", "attribute", "scope"],
        "if" => &["test", "then", "else"],
        "action-state" | "decision-state" => &["id", "parent"],
        "subflow-state" => &["id", "parent", "subflow", "subflow-attribute-mapper", "flow"],
        "end-state" => &["id", "parent", "view", "commit"],
        "evaluate" => &["expression", "result", "result-type"],
        "flow" => &["start-state", "abstract", "parent"],
        "input" | "output" => &["name", "value", "type", "required"],
        "attribute" => &["name", "type", "value"],
        "var" => &["name", "class", "scope", "bean"],
        "render" => &["fragments"],
        "secured" => &["attributes", "match"],
        "binding" => &["property", "converter", "required"],
        "exception-handler" | "attribute-mapper" => &["bean"],
        "bean-import" | "import" => &["resource"],
        "start-state" => &["idref"],
        "inline-flow" => &["id"],
        "action" | "bean-action" => &["bean", "name", "method"],
        "evaluate-action" => &["expression", "name"],
        "argument" => &["expression", "parameter-type"],
        "method-result" | "evaluation-result" => &["name", "scope"],
        "input-attribute" | "output-attribute" => &["name", "scope", "required"],
        "mapping" => &["source", "target", "target-collection", "from", "to", "required"],
        "global-transitions"
        | "persistence-context"
        | "binder"
        | "value"
        | "method-arguments"
        | "input-mapper"
        | "output-mapper" => &[],
        _ if is_action_list(element) => &[],
        _ => return None,
    })
}

/// `None` where the reader goes through the children, and refuses those that it does not know.
fn children(element: &str) -> Option<&'static [&'static str]> {
    Some(match element {
        "flow" | "transition" | "if" | "global-transitions" | "view-state" | "action-state"
        | "decision-state" | "subflow-state" | "end-state" => return None,
        "evaluate" | "render" | "set" | "action" => &["attribute"],
        "attribute" => &["value"],
        "binder" => &["binding"],
        "inline-flow" => &["flow"],
        "bean-action" => &["attribute", "method-arguments", "method-result"],
        "method-arguments" => &["argument"],
        "evaluate-action" => &["attribute", "evaluation-result"],
        "attribute-mapper" => &["input-mapper", "output-mapper"],
        "input-mapper" => &["input-attribute", "mapping"],
        "output-mapper" => &["output-attribute", "mapping"],
        _ if is_action_list(element) || attributes(element).is_none() => return None,
        _ => &[],
    })
}

fn is_action_list(element: &str) -> bool {
    element.starts_with("on-") || element.ends_with("-actions")
}
