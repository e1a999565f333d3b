//! `problem.yaml`, in one form for every version of the format.

use std::collections::BTreeMap;
use std::path::Path;
use std::time::Duration;

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::Value;
use skep_run::Error;

use super::yaml::{self, Words};
use crate::cases::program::Constants;

pub struct Metadata {
    pub version: Version,
    pub is_scoring: bool,
    pub is_interactive: bool,
    /// How often the validator may have a submission run on one case.
    pub passes: u32,
    /// In the legacy format, a validator is used only if this says so.
    pub has_custom_validator: bool,
    /// In the legacy format: the validator gives each score.
    pub has_custom_scores: bool,
    pub lower_is_better: bool,
    pub validator_flags: Vec<String>,
    pub limits: Limits,
    /// With none, all are allowed.
    pub languages: Vec<String>,
    pub constants: Constants,
}

#[derive(Clone, Copy, Default, PartialEq, Deserialize)]
pub enum Version {
    #[default]
    #[serde(rename = "legacy", alias = "legacy-icpc")]
    Legacy,
    /// Its packages describe their groups in either way.
    #[serde(rename = "2023-07-draft", alias = "2023-07")]
    Draft,
    #[serde(rename = "2025-09", alias = "2025-09-draft")]
    Current,
}

/// Times are in seconds, `code` is in KiB, and the other sizes are in MiB.
#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Limits {
    time_limit: Option<f64>,
    time_resolution: Option<f64>,
    time_multiplier: Option<f64>,
    #[serde(default)]
    time_multipliers: Multipliers,
    pub memory: Option<u32>,
    pub output: Option<u32>,
    pub code: Option<u32>,
    pub compilation_time: Option<u32>,
    pub compilation_memory: Option<u32>,
    pub validation_time: Option<u32>,
    pub validation_memory: Option<u32>,
    validation_passes: Option<u32>,
    // These two are promises to the problem's author, which change no verdict.
    #[serde(rename = "validation_output")]
    _validation_output: Option<u32>,
    #[serde(rename = "time_safety_margin")]
    _time_safety_margin: Option<f64>,
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
struct Multipliers {
    ac_to_time_limit: Option<f64>,
    #[serde(rename = "time_limit_to_tle")]
    _time_limit_to_tle: Option<f64>,
}

#[derive(Default, Deserialize)]
struct File {
    #[serde(default)]
    problem_format_version: Version,
    #[serde(rename = "type")]
    kinds: Option<Words>,
    validation: Option<String>,
    validator_flags: Option<String>,
    #[serde(alias = "scoring")]
    grading: Option<Objective>,
    limits: Option<Limits>,
    languages: Option<Words>,
    constants: Option<BTreeMap<String, Value>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Objective {
    objective: Option<String>,
    #[serde(rename = "show_test_data_groups")]
    _show_test_data_groups: Option<bool>,
}

/// The keys of [`File`], and those that have no bearing on judging.
const KEYS: &str = "problem_format_version type validation validator_flags grading scoring limits \
    languages constants name uuid version author credits source source_url license rights_owner \
    embargo_until keywords allow_file_writing";

impl Metadata {
    pub fn read(path: &Path) -> Result<Self, Error> {
        path.metadata().map_err(Error::reading(path))?;
        let invalid = |problem: String| Err(yaml::invalid(path, problem));
        let keys: BTreeMap<String, IgnoredAny> = yaml::read(path, &Constants::default())?;
        if let Some(key) = keys.keys().find(|key| !KEYS.split(' ').any(|known| known == *key)) {
            return invalid(format!("unknown key {key:?}"));
        }
        let file: File = yaml::read(path, &Constants::default())?;
        let words = |text: Option<String>| {
            Vec::from_iter(text.unwrap_or_default().split_whitespace().map(String::from))
        };
        let mut kinds = words(file.kinds.map(|kinds| kinds.into_vec().join(" ")));
        kinds.extend(words(file.validation));
        let known = "pass-fail scoring interactive multi-pass default custom score";
        if let Some(kind) = kinds.iter().find(|kind| !known.split(' ').any(|it| it == *kind)) {
            return invalid(format!("skep does not judge problems of the type {kind:?}"));
        }
        let is = |kind: &str| kinds.iter().any(|own| own == kind);
        let mut limits = file.limits.unwrap_or_default();
        let multiplier = limits.time_multipliers.ac_to_time_limit.or(limits.time_multiplier);
        let is_legacy = file.problem_format_version == Version::Legacy;
        limits.time_multiplier = multiplier.or(Some(if is_legacy { 5.0 } else { 2.0 }));
        let times = [limits.time_limit, limits.time_resolution, limits.time_multiplier];
        if times.iter().flatten().any(|time| !(1e-3..=1e5).contains(time)) {
            return invalid("a time or a multiplier must be from 0.001 to 100000".into());
        }
        let mut languages = words(file.languages.map(|names| names.into_vec().join(" ")));
        languages.retain(|name| name != "all");
        Ok(Self {
            version: file.problem_format_version,
            is_scoring: is("scoring"),
            is_interactive: is("interactive"),
            passes: if is("multi-pass") { limits.validation_passes.unwrap_or(2).max(2) } else { 1 },
            has_custom_validator: is("custom"),
            has_custom_scores: is("score"),
            lower_is_better: file.grading.is_some_and(|it| it.objective.as_deref() == Some("min")),
            validator_flags: words(file.validator_flags),
            limits,
            languages,
            constants: constants(file.constants.unwrap_or_default()),
        })
    }

    /// Whether the validator may give a score, and need not.
    pub fn scores_are_optional(&self) -> bool {
        self.is_scoring && self.version != Version::Legacy
    }
}

impl Limits {
    pub fn time_limit(&self) -> Option<Duration> {
        self.time_limit.map(Duration::from_secs_f64)
    }

    /// The limit that follows from the slowest run of a solution that must be in time.
    pub fn time_limit_for(&self, slowest: Duration) -> Duration {
        let resolution = self.time_resolution.unwrap_or(1.0);
        let least = slowest.as_secs_f64() * self.time_multiplier.unwrap_or(1.0);
        Duration::from_secs_f64((least / resolution).ceil().max(1.0) * resolution)
    }
}

/// A constant is a value, or a map with the key `value` and other spellings of it.
fn constants(values: BTreeMap<String, Value>) -> Constants {
    let text = |value: &Value| value.as_str().map_or_else(|| value.to_string(), String::from);
    let mut all = Vec::new();
    for (name, value) in values {
        let variants = match value {
            Value::Object(variants) => variants,
            value => [("value".into(), value)].into_iter().collect(),
        };
        all.extend(variants.get("value").map(|value| (name.clone(), text(value))));
        all.extend(variants.iter().map(|(key, value)| (format!("{name}.{key}"), text(value))));
    }
    Constants(all)
}
