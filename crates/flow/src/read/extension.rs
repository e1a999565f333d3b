//! The elements of skep's own namespace.

use std::collections::BTreeSet;

use super::xml::Element;
use super::{Action, Flow, Property};
use crate::Result;
use crate::formula::Logic;
use crate::http::{self, Field, Placeholder, RequestPattern, ResponsePattern};

/// An element directly under `<flow>`.
pub fn declaration(flow: &mut Flow, element: &Element) -> Result<()> {
    let only = |name| element.allow_only("", &[name]).and(element.require(name).map(str::to_owned));
    match element.name.as_str() {
        "skep:property" => flow.properties.push(property(element)?),
        "skep:page" => flow.site.pages.push(page(element)?),
        "skep:pass" => flow.site.pass.push(pass(element)?),
        "skep:client-cookie" => flow.site.client_cookies.push(only("name")?),
        "skep:ctl" => flow.specs.state(Logic::Ctl, &only("formula")?, &element.place)?,
        "skep:ltl" => flow.specs.state(Logic::Ltl, &only("formula")?, &element.place)?,
        "skep:fair" => flow.specs.state(Logic::Plain, &only("formula")?, &element.place)?,
        _ => return Err(element.error("does not belong here")),
    }
    Ok(())
}

pub fn set(element: &Element) -> Result<Action> {
    element.allow_only("", &["property", "value", "if"])?;
    Ok(Action::Property {
        name: element.identifier("property")?,
        value: element.require("value")?.to_owned(),
        condition: element.get("if").map(str::to_owned),
        place: element.place.clone(),
    })
}

pub fn page(element: &Element) -> Result<RequestPattern> {
    element.allow_only("", &["path", "params"])?;
    request(element)
}

pub fn request(element: &Element) -> Result<RequestPattern> {
    element.allow_only("", &["method", "path", "params", "json", "bind"])?;
    let path = element.require("path")?;
    if !path.starts_with('/') || path.contains(['?', '#']) {
        return Err(
            element.error("needs a `path` that starts with / and has no query; use `params`")
        );
    }
    let pattern = RequestPattern {
        methods: words(element.get("method").unwrap_or("GET")).map(str::to_uppercase).collect(),
        path: path.to_owned(),
        params: fields(element, "params"),
        json: fields(element, "json"),
        binds: binds(element),
        place: element.place.clone(),
    };
    check_placeholders(element, &Vec::from_iter(pattern.parts()), &pattern.binds)?;
    if path.split('/').filter_map(Placeholder::parse).any(|placeholder| placeholder.is_list) {
        return Err(element.error("cannot have a list in its `path`"));
    }
    Ok(pattern)
}

pub fn response(element: &Element) -> Result<ResponsePattern> {
    element.allow_only("", &["status", "location", "header", "cookie", "json", "token", "bind"])?;
    let statuses = words(element.get("status").unwrap_or_default()).map(statuses);
    let statuses = statuses.collect::<Option<_>>();
    let pattern = ResponsePattern {
        statuses: statuses.ok_or_else(|| element.error("needs a `status` such as 303 or 2xx"))?,
        location: element.get("location").map(str::to_owned),
        header: element.get("header").map(|header| pair(header, ':')),
        cookie: element.get("cookie").map(str::to_owned),
        json: fields(element, "json"),
        token: element.get("token").map(str::to_owned),
        binds: binds(element),
        place: element.place.clone(),
    };
    let is_blank = |name| element.get(name).is_none_or(|value| value.trim().is_empty());
    if pattern.statuses.is_empty()
        && pattern.json.is_empty()
        && ["location", "header", "cookie", "token"].into_iter().all(is_blank)
    {
        return Err(
            element.error("needs a `status`, `location`, `header`, `cookie`, `json` or `token`")
        );
    }
    check_placeholders(element, &Vec::from_iter(pattern.parts()), &pattern.binds)?;
    Ok(pattern)
}

fn pass(element: &Element) -> Result<RequestPattern> {
    element.allow_only("", &["method", "path"])?;
    let pattern = request(element)?;
    if pattern.needs().next().is_some() {
        return Err(element.error("is outside the flow and its values; write * for any segment"));
    }
    Ok(pattern)
}

fn fields(element: &Element, attribute: &str) -> Vec<Field> {
    let written = element.get(attribute).unwrap_or_default().split('&');
    written.filter(|field| !field.trim().is_empty()).map(|field| pair(field, '=')).collect()
}

fn binds(element: &Element) -> Vec<String> {
    let names = words(element.get("bind").unwrap_or_default()).map(str::to_owned);
    Vec::from_iter(BTreeSet::from_iter(names))
}

/// A brace that was meant as a placeholder must not be taken for text.
fn check_placeholders(element: &Element, parts: &[&str], binds: &[String]) -> Result<()> {
    let is_sound = |part: &str| match Placeholder::parse(part) {
        Some(placeholder) => crate::model::is_identifier(placeholder.name),
        None => !part.contains(['{', '}']),
    };
    if let Some(part) = parts.iter().find(|part| !is_sound(part)) {
        return Err(element.error(&format!(
            "has `{part}`, but {{NAME}} is a whole segment or value, of letters, digits and _"
        )));
    }
    let is_used = |name: &str| http::names(parts.iter().copied()).any(|used| used == name);
    match binds.iter().find(|name| !is_used(name)) {
        Some(name) => Err(element.error(&format!("binds `{name}`, but has no {{{name}}}"))),
        None => Ok(()),
    }
}

fn property(element: &Element) -> Result<Property> {
    element.allow_only("", &["name", "initial"])?;
    let name = element.identifier("name")?;
    if !crate::model::is_identifier(&name) {
        return Err(element.error("needs a `name` of letters, digits and _"));
    }
    let initial = element.flag("initial")?.unwrap_or(false);
    Ok(Property { name, initial, place: element.place.clone() })
}

fn statuses(word: &str) -> Option<(u16, u16)> {
    let (low, span) = match word.to_ascii_lowercase().strip_suffix("xx") {
        Some(class) => (u16::from(class.parse::<u8>().ok()?) * 100, 99),
        None => (word.parse().ok()?, 0),
    };
    (100..600).contains(&low).then(|| (low, low + span))
}

fn words(list: &str) -> impl Iterator<Item = &str> {
    list.split([' ', ',']).filter(|word| !word.is_empty())
}

fn pair(text: &str, separator: char) -> (String, Option<String>) {
    match text.split_once(separator) {
        Some((name, value)) => (name.trim().to_owned(), Some(value.trim().to_owned())),
        None => (text.trim().to_owned(), None),
    }
}
