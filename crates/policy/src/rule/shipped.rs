//! The mappings that ship with skep, and their rules. Each is a policy file in `logs/`.

use std::sync::LazyLock;

use serde::Deserialize;

use super::tables::{LogTable, RuleTable};

pub const FORMATS: [&str; 6] = ["nginx", "apache", "sshd", "sshd-journal", "auditd", "kubernetes"];

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Shipped {
    log: Vec<LogTable>,
    rule: Vec<RuleTable>,
}

static SHIPPED: LazyLock<[Shipped; 4]> = LazyLock::new(|| {
    let files = [
        include_str!("logs/web.toml"),
        include_str!("logs/sshd.toml"),
        include_str!("logs/auditd.toml"),
        include_str!("logs/kubernetes.toml"),
    ];
    files.map(|text| toml::from_str(text).expect("a test loads each"))
});

/// The table, with all that it takes from the mapping that it uses.
pub(super) fn completed(table: LogTable) -> Result<LogTable, String> {
    let Some(name) = &table.r#use else { return Ok(table) };
    let base = SHIPPED.iter().flat_map(|file| &file.log).find(|log| is_called(&log.name, name));
    let unknown =
        || format!("there is no format called {name:?}; there are {}", FORMATS.join(", "));
    let base = completed(base.ok_or_else(unknown)?.clone())?;
    Ok(table.over(base))
}

pub(super) fn rule(name: &str) -> Option<RuleTable> {
    SHIPPED.iter().flat_map(|file| &file.rule).find(|rule| is_called(&rule.name, name)).cloned()
}

pub(super) fn rule_names() -> Vec<&'static str> {
    SHIPPED.iter().flat_map(|file| &file.rule).filter_map(|rule| rule.name.as_deref()).collect()
}

/// The rules that go with any of these mappings.
pub(super) fn rules_of<'a>(formats: impl Iterator<Item = &'a str> + Clone) -> Vec<RuleTable> {
    let is_used = |log: &LogTable| formats.clone().any(|name| is_called(&log.name, name));
    let files = SHIPPED.iter().filter(|file| file.log.iter().any(is_used));
    files.flat_map(|file| file.rule.clone()).collect()
}

fn is_called(own: &Option<String>, name: &str) -> bool {
    own.as_ref().is_some_and(|own| own.eq_ignore_ascii_case(name))
}
