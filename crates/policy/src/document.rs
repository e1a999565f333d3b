//! A policy as its TOML file spells it: paths not yet resolved, `dir/*` not yet expanded.

use std::fmt::{self, Display};
use std::time::Duration;

use serde::Deserialize;
use serde::de::Deserializer;
use toml_writer::{ToTomlValue, TomlStringBuilder};

use crate::Limits;
use crate::net::{Listen, NetGrant};
use crate::rule::tables::{EventTable, LogTable, LookupTable, MonitorTable, Placed, RuleTable};
use crate::values::{Scalar, count, duration, list, size};
use skep_text::units;

/// The version of the file format that this program reads and writes.
pub const VERSION: u32 = 1;

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Document {
    /// Checked against [`VERSION`] when read.
    #[serde(deserialize_with = "version")]
    pub version: (),
    pub grants: GrantTable,
    pub deny: DenyTable,
    #[serde(with = "LimitTable")]
    pub limits: Limits,
    pub rule: Vec<Placed<RuleTable>>,
    pub event: Vec<Placed<EventTable>>,
    pub table: Vec<Placed<LookupTable>>,
    pub log: Vec<Placed<LogTable>>,
    pub monitor: MonitorTable,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "a table of grants")]
pub struct GrantTable {
    #[serde(deserialize_with = "list")]
    pub read: Vec<String>,
    #[serde(deserialize_with = "list")]
    pub write: Vec<String>,
    #[serde(deserialize_with = "list")]
    pub list: Vec<String>,
    #[serde(deserialize_with = "list")]
    pub exec: Vec<String>,
    #[serde(deserialize_with = "list")]
    pub native: Vec<String>,
    #[serde(deserialize_with = "list")]
    pub net: Vec<NetGrant>,
    #[serde(deserialize_with = "list")]
    pub listen: Vec<Listen>,
    #[serde(deserialize_with = "list")]
    pub env: Vec<String>,
    #[serde(deserialize_with = "list")]
    pub code: Vec<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "a table such as [deny] read = [\"secrets\"]")]
pub struct DenyTable {
    #[serde(deserialize_with = "list")]
    pub read: Vec<String>,
    #[serde(deserialize_with = "list")]
    pub write: Vec<String>,
    #[serde(deserialize_with = "list")]
    pub net: Vec<NetGrant>,
    #[serde(deserialize_with = "list")]
    pub code: Vec<String>,
}

#[derive(Deserialize)]
#[serde(remote = "Limits", deny_unknown_fields, expecting = "a table of limits")]
struct LimitTable {
    #[serde(default, deserialize_with = "duration")]
    time: Option<Duration>,
    #[serde(default, deserialize_with = "duration")]
    cpu: Option<Duration>,
    #[serde(default, deserialize_with = "size")]
    memory: Option<u64>,
    #[serde(default, deserialize_with = "size")]
    disk: Option<u64>,
    #[serde(default, deserialize_with = "size")]
    output: Option<u64>,
    #[serde(default, deserialize_with = "count")]
    threads: Option<u32>,
    #[serde(default, deserialize_with = "size")]
    bandwidth: Option<u64>,
    #[serde(default, rename = "compile-time", deserialize_with = "duration")]
    compile_time: Option<Duration>,
    #[serde(default, rename = "compile-memory", deserialize_with = "size")]
    compile_memory: Option<u64>,
}

/// Writes the TOML file, leaving out what is empty.
impl Display for Document {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { grants, deny, limits, .. } = self;
        let size = |size: Option<u64>| size.map(|size| quote(&units::show_size(size)));
        let duration = |time: Option<Duration>| time.map(|time| quote(&units::show_duration(time)));
        writeln!(f, "version = {VERSION}")?;
        write_table(
            f,
            "grants",
            &[
                ("read", array(&grants.read)),
                ("write", array(&grants.write)),
                ("list", array(&grants.list)),
                ("exec", array(&grants.exec)),
                ("native", array(&grants.native)),
                ("net", array(&grants.net)),
                ("listen", array(&grants.listen)),
                ("env", array(&grants.env)),
                ("code", array(&grants.code)),
            ],
        )?;
        write_table(
            f,
            "deny",
            &[
                ("read", array(&deny.read)),
                ("write", array(&deny.write)),
                ("net", array(&deny.net)),
                ("code", array(&deny.code)),
            ],
        )?;
        write_table(
            f,
            "limits",
            &[
                ("time", duration(limits.time)),
                ("cpu", duration(limits.cpu)),
                ("memory", size(limits.memory)),
                ("disk", size(limits.disk)),
                ("output", size(limits.output)),
                ("threads", limits.threads.map(|threads| threads.to_string())),
                ("bandwidth", size(limits.bandwidth)),
                ("compile-time", duration(limits.compile_time)),
                ("compile-memory", size(limits.compile_memory)),
            ],
        )
    }
}

fn write_table(
    f: &mut fmt::Formatter<'_>,
    name: &str,
    entries: &[(&str, Option<String>)],
) -> fmt::Result {
    if entries.iter().any(|(_, value)| value.is_some()) {
        writeln!(f, "\n[{name}]")?;
    }
    entries
        .iter()
        .filter_map(|(key, value)| Some((key, value.as_ref()?)))
        .try_for_each(|(key, value)| writeln!(f, "{key} = {value}"))
}

fn array(items: &[impl Display]) -> Option<String> {
    let items: Vec<_> = items.iter().map(|item| quote(&item.to_string())).collect();
    match items.join(", ") {
        _ if items.is_empty() => None,
        line if items.len() == 1 || line.len() <= 60 => Some(format!("[{line}]")),
        _ => Some(format!("[\n    {},\n]", items.join(",\n    "))),
    }
}

fn quote(text: &str) -> String {
    TomlStringBuilder::new(text).as_basic().to_toml_value()
}

fn version<'de, D: Deserializer<'de>>(input: D) -> Result<(), D::Error> {
    input.deserialize_any(Scalar(|text: &str| match text.parse() {
        Ok(VERSION) => Ok(()),
        _ => Err(format!("this skep reads policies of version {VERSION}, not {text:?}")),
    }))
}
