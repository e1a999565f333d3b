//! The flow registries that a file of Spring's XML configuration declares.

use std::sync::Arc;

use super::xml::{self, Element, Name, Vocabulary};
use crate::limits::LOCATION_BYTES;
use crate::{Result, SourceLine};

/// A `<flow-registry>`, the `<registry>` of 1.0, or a factory bean that makes one.
#[derive(Default)]
pub struct DeclaredRegistry {
    /// The bean's id.
    pub name: Option<String>,
    /// The bean that it asks for the ids that it lacks.
    pub parent: Option<String>,
    pub locations: Vec<Location>,
}

/// A file, or a pattern for files.
pub struct Location {
    pub id: Option<String>,
    pub base: Option<String>,
    pub path: String,
    pub place: SourceLine,
}

/// Whether a file of configuration is worth reading.
pub fn may_declare_registry(text: &str) -> bool {
    ["flow-registry", ":registry", "FlowRegistryFactoryBean", "FlowDefinitionRegistryFactoryBean"]
        .iter()
        .any(|word| text.contains(word))
}

pub fn parse(file: &Arc<str>, text: &str) -> Result<Vec<DeclaredRegistry>> {
    let mut beans = Vec::new();
    xml::parse(file, text, &AnyNames, |child| {
        flatten(child, &mut beans);
        Ok(())
    })?;
    let registries = beans.iter().filter_map(|bean| {
        let class = bean.get("class").unwrap_or_default();
        let is_factory = class.ends_with("FlowRegistryFactoryBean")
            || class.ends_with("FlowDefinitionRegistryFactoryBean");
        match bean.name.as_str() {
            "flow-registry" | "registry" => Some(from_tag(bean)),
            _ => is_factory.then(|| from_factory(bean, &beans)),
        }
    });
    let registries: Vec<_> = registries.collect();
    for Location { base, path, place, .. } in registries.iter().flat_map(|it| &it.locations) {
        if path.len() + base.as_ref().map_or(0, String::len) > LOCATION_BYTES {
            return Err(place.error(format!("a flow's location is over {LOCATION_BYTES} bytes")));
        }
    }
    Ok(registries)
}

/// Lifts beans out of `<beans profile="…">`.
fn flatten(element: Element, beans: &mut Vec<Element>) {
    match element.name.as_str() {
        "beans" => element.children.into_iter().for_each(|child| flatten(child, beans)),
        _ => beans.push(element),
    }
}

fn from_tag(tag: &Element) -> DeclaredRegistry {
    let locations = tag.children.iter().filter_map(|child| {
        let path = match child.name.as_str() {
            "flow-location" | "location" => child.get("path"),
            "flow-location-pattern" => child.get("value"),
            _ => None,
        };
        Some(location(child.get("id"), tag.get("base-path"), path?, child))
    });
    DeclaredRegistry {
        name: tag.get("id").map(str::to_owned),
        parent: tag.get("parent").map(str::to_owned),
        locations: locations.collect(),
    }
}

/// 1.0 lists `flowLocations`, or maps ids to paths in `flowDefinitions`. Shibboleth maps ids to
/// paths in `flowLocations`, and patterns to their base paths in `flowLocationPatterns`.
fn from_factory(bean: &Element, beans: &[Element]) -> DeclaredRegistry {
    let base = property(bean, "basePath");
    // A path that says where it starts is not under the base path.
    let base_of = |path: &str| base.filter(|_| !path.contains([':', '{']));
    let mut locations = Vec::new();
    for name in ["flowLocations", "flowDefinitions"] {
        let items = items(bean, name, beans);
        let single = property(bean, name).filter(|text| items.is_empty() && text.contains(".xml"));
        locations.extend(single.map(|path| location(None, base_of(path), path, bean)));
        for item in items {
            locations
                .extend(value(item).map(|it| location(item.get("key"), base_of(it), it, item)));
        }
    }
    for item in items(bean, "flowLocationPatterns", beans) {
        let (pattern, base) = match item.get("key") {
            Some(pattern) => (Some(pattern), value(item).or(base)),
            None => (value(item), base),
        };
        locations.extend(pattern.map(|pattern| location(None, base, pattern, item)));
    }
    let parent = property(bean, "parent").map(str::to_owned);
    DeclaredRegistry { name: bean.get("id").map(str::to_owned), parent, locations }
}

/// The text of a property, or the bean that it refers to.
fn property<'a>(bean: &'a Element, name: &str) -> Option<&'a str> {
    let short = bean.get(&format!("p:{name}")).or_else(|| bean.get(&format!("p:{name}-ref")));
    short.or_else(|| property_element(bean, name).and_then(|it| it.get("ref").or(value(it))))
}

fn property_element<'a>(bean: &'a Element, name: &str) -> Option<&'a Element> {
    bean.children.iter().find(|child| child.name == "property" && child.get("name") == Some(name))
}

/// The entries of the list or the map that a property holds or refers to. Of the beans that an
/// expression quotes, it is the first that this file defines.
fn items<'a>(bean: &'a Element, name: &str, beans: &'a [Element]) -> Vec<&'a Element> {
    let names = property(bean, name).into_iter().flat_map(|text| text.split(['\'', '{', '}']));
    let referred = names.filter_map(|name| beans.iter().find(|bean| bean.get("id") == Some(name)));
    let mut pending = Vec::from_iter(referred.chain(property_element(bean, name)).next());
    let mut items = Vec::new();
    while let Some(element) = pending.pop() {
        match element.name.as_str() {
            "entry" | "prop" | "value" => items.push(element),
            _ => pending.extend(element.children.iter().rev()),
        }
    }
    items
}

fn value(element: &Element) -> Option<&str> {
    let inner = element.children.iter().find(|child| child.name == "value").unwrap_or(element);
    element.get("value").or(Some(inner.text.trim()).filter(|text| !text.is_empty()))
}

fn location(id: Option<&str>, base: Option<&str>, path: &str, at: &Element) -> Location {
    let (id, base) = (id.map(str::to_owned), base.map(str::to_owned));
    Location { id, base, path: path.to_owned(), place: at.place.clone() }
}

/// Local names, except that a property given as an attribute begins with `p:`.
struct AnyNames;

impl Vocabulary for AnyNames {
    fn element(&self, name: Name, _: Option<&str>) -> std::result::Result<String, String> {
        Ok(name.local.to_owned())
    }

    fn attribute(&self, name: Name, _: &str) -> std::result::Result<Option<String>, String> {
        let is_property = name.namespace.is_some_and(|uri| uri.ends_with(b"/schema/p"));
        Ok(Some(format!("{}{}", if is_property { "p:" } else { "" }, name.local)))
    }

    fn has_text(&self, _: &str) -> bool {
        true
    }
}
