//! A package's own submissions, and what their folders and `submissions.yaml` expect of them.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde_json::{Map, Value, json};
use skep_run::Error;
use skep_text::glob::matches_path;

use super::metadata::Metadata;
use super::scoreboard::Code;
use super::yaml;
use crate::files::file_name;
use crate::results::{Graded, Test};

pub const SETTINGS: &str = "submissions.yaml";

pub struct Example {
    pub path: PathBuf,
    pub language: Option<String>,
    pub entry: Option<String>,
    /// Its folder, if that names one verdict for the whole, as in the legacy format.
    folder: Option<String>,
    requirements: Vec<Requirement>,
}

/// What is expected of the cases that `cases` matches, or of all.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Requirement {
    #[serde(skip)]
    cases: Option<String>,
    permitted: Option<Vec<Code>>,
    required: Option<Vec<Code>>,
    score: Option<ScoreRange>,
    message: Option<String>,
    use_for_time_limit: Option<Value>,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(untagged)]
enum ScoreRange {
    Exactly(f64),
    Between(f64, f64),
}

/// The submissions in `folder`, but for those of which nothing is expected. `notes` name these.
pub fn read(
    folder: &Path,
    metadata: &Metadata,
    is_legacy: bool,
    notes: &mut Vec<String>,
) -> Result<Vec<Example>, Error> {
    let path = folder.join(SETTINGS);
    let mut patterns: BTreeMap<String, Map<String, Value>> =
        yaml::read(&path, &metadata.constants)?;
    for (name, defaults) in default_folders().into_iter().filter(|_| !is_legacy) {
        let own = patterns.entry(name.into()).or_default();
        for (key, value) in defaults.as_object().into_iter().flatten() {
            own.entry(key).or_insert(value.clone());
        }
    }
    let mut examples = Vec::new();
    for kind in yaml::entries(folder, "")?.into_iter().filter(|path| path.is_dir()) {
        let kind_name = file_name(&kind);
        for submission in yaml::entries(&kind, "")? {
            let name = format!("{kind_name}/{}", file_name(&submission));
            let mut example = Example {
                path: submission,
                language: None,
                entry: None,
                folder: legacy_verdicts(&kind_name)
                    .filter(|_| is_legacy)
                    .map(|_| kind_name.clone()),
                requirements: Vec::new(),
            };
            for (_, keys) in patterns.iter().filter(|(pattern, _)| covers(pattern, &name)) {
                example.add(keys.clone()).map_err(|error| yaml::invalid(&path, error))?;
            }
            if example.folder.is_some() || !example.requirements.is_empty() {
                examples.push(example);
            } else {
                notes.push(format!(
                    "passed over submissions/{name}: nothing says what it should get"
                ));
            }
        }
    }
    Ok(examples)
}

impl Example {
    fn add(&mut self, mut keys: Map<String, Value>) -> serde_json::Result<()> {
        let mut text = |key| keys.remove(key).map(serde_json::from_value).transpose();
        self.language = text("language")?.or(self.language.take());
        self.entry = text("entrypoint")?.or(self.entry.take());
        keys.retain(|key, _| key != "authors" && key != "model_solution");
        // Any other key that leads to a map names some of the cases.
        let (parts, own): (Map<_, _>, _) = keys.into_iter().partition(|(_, it)| it.is_object());
        self.requirements.push(serde_json::from_value(Value::Object(own))?);
        for (cases, keys) in parts {
            self.requirements
                .push(Requirement { cases: Some(cases), ..serde_json::from_value(keys)? });
        }
        Ok(())
    }

    /// Whether the time limit must leave room for its run of this case, or of any.
    pub fn bounds_time(&self, case: Option<&str>) -> bool {
        let bounds = |it: &Requirement| match &it.use_for_time_limit {
            Some(Value::Bool(false)) => false,
            Some(Value::String(bound)) => bound == "lower",
            _ => it.permitted.as_ref().is_some_and(|codes| !codes.contains(&Code::TimeLimit)),
        };
        self.folder.as_deref() == Some("accepted")
            || self
                .requirements
                .iter()
                .any(|it| bounds(it) && case.is_none_or(|case| it.covers(case)))
    }

    /// How its result differs from what is expected. `best` is the score that none can beat.
    pub fn unmet(&self, graded: &Graded, best: Option<f64>) -> Vec<String> {
        let code = graded.verdict.as_deref().and_then(Code::named).unwrap_or(Code::JudgeError);
        let Some(folder) = &self.folder else {
            if code == Code::CompileError {
                return vec!["it should compile".into()];
            }
            return self.requirements.iter().filter_map(|it| it.check(graded).err()).collect();
        };
        let wanted = legacy_verdicts(folder).unwrap_or_default();
        if !wanted.contains(&code) {
            vec![format!("it should get {}", any_of(wanted))]
        } else if folder == "partially_accepted" && graded.score == best {
            vec!["it should not get the best score".into()]
        } else {
            Vec::new()
        }
    }
}

impl Requirement {
    fn covers(&self, case: &str) -> bool {
        self.cases.as_ref().is_none_or(|pattern| covers(pattern, case))
    }

    fn check(&self, graded: &Graded) -> Result<(), String> {
        let tests: Vec<&Test> = graded.tests.iter().filter(|it| self.covers(&it.name)).collect();
        // These lists know no verdict for too much output.
        let code = |test: &Test| match Code::of(test.status)? {
            Code::OutputLimit => Some(Code::RunTimeError),
            code => Some(code),
        };
        let among = self.cases.as_ref().map(|cases| format!(" of {cases}")).unwrap_or_default();
        if tests.is_empty() {
            return Err(format!("there is no case{among}"));
        }
        if let Some(permitted) = &self.permitted
            && let Some(test) =
                tests.iter().find(|it| code(it).is_some_and(|it| !permitted.contains(&it)))
        {
            return Err(format!("{} should get {}", test.name, any_of(permitted)));
        }
        if let Some(required) = &self.required
            && !tests.iter().filter_map(|test| code(test)).any(|code| required.contains(&code))
        {
            return Err(format!("some case{among} should get {}", any_of(required)));
        }
        if let Some(message) = self.message.as_deref().filter(|message| !message.is_empty())
            && !tests.iter().flat_map(|test| &test.diagnosis).any(|said| said.contains(message))
        {
            return Err(format!("the validator should say {message:?} on some case{among}"));
        }
        let (least, most) = match self.score {
            Some(ScoreRange::Exactly(score)) => (score, score),
            Some(ScoreRange::Between(least, most)) => (least, most),
            None => return Ok(()),
        };
        let scores: Vec<_> = match self.cases.as_deref().filter(|cases| *cases != "secret") {
            Some(cases) => {
                let groups = graded.groups.iter().filter(|it| matches_path(cases, &it.name));
                groups.filter_map(|group| group.score).collect()
            }
            None => graded.score.into_iter().collect(),
        };
        if scores.is_empty() || scores.iter().any(|it| !(least - 1e-6..=most + 1e-6).contains(it)) {
            return Err(format!("the score{among} should be from {least} to {most}"));
        }
        Ok(())
    }
}

/// Whether the pattern matches the path, or a folder above it.
fn covers(pattern: &str, path: &str) -> bool {
    let folders = path.match_indices('/').map(|(at, _)| &path[..at]);
    folders.chain([path]).any(|path| matches_path(pattern.trim_end_matches('/'), path))
}

fn any_of(codes: &[Code]) -> String {
    Vec::from_iter(codes.iter().map(Code::to_string)).join(" or ")
}

fn legacy_verdicts(folder: &str) -> Option<&'static [Code]> {
    Some(match folder {
        "accepted" | "partially_accepted" => &[Code::Accepted],
        "wrong_answer" => &[Code::WrongAnswer],
        "time_limit_exceeded" => &[Code::TimeLimit],
        "run_time_error" => &[Code::RunTimeError],
        "brute_force" => &[Code::TimeLimit, Code::RunTimeError],
        "rejected" => &[Code::WrongAnswer, Code::OutputLimit, Code::TimeLimit, Code::RunTimeError],
        _ => return None,
    })
}

fn default_folders() -> [(&'static str, Value); 6] {
    let only = |code: &str| json!({"permitted": ["AC", code], "required": [code]});
    [
        ("accepted", json!({"permitted": ["AC"]})),
        ("rejected", json!({"required": ["RTE", "TLE", "WA"]})),
        ("wrong_answer", only("WA")),
        ("time_limit_exceeded", only("TLE")),
        ("run_time_error", only("RTE")),
        ("brute_force", json!({"permitted": ["AC", "RTE", "TLE"], "required": ["RTE", "TLE"]})),
    ]
}
