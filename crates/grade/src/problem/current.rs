//! Groups as the current format has them: `sample`, and `secret` with one level of groups.

use std::ops::Range;
use std::path::Path;

use serde::Deserialize;
use serde::de::IgnoredAny;
use skep_run::Error;

use super::legacy;
use super::metadata::Metadata;
use super::scoreboard::{Code, JudgeError, Judged, Scoreboard, first_failure};
use super::yaml::{self, Words};
use crate::cases::folder::files_in;
use crate::cases::{Case, Score};
use crate::files::file_name;

pub const SETTINGS: &str = "test_group.yaml";

pub struct Groups {
    sample: Range<usize>,
    secret: Group,
    /// Those in `secret`, which then has no case of its own.
    parts: Vec<Group>,
}

struct Group {
    name: String,
    cases: Range<usize>,
    /// `None` if it has no bound.
    max_score: Option<f64>,
    aggregation: Aggregation,
    require_pass: Vec<String>,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "kebab-case")]
enum Aggregation {
    PassFail,
    Sum,
    Min,
}

/// A group's file, or one case's.
#[derive(Clone, Default, Deserialize)]
#[serde(deny_unknown_fields)]
struct Settings {
    max_score: Option<String>,
    score_aggregation: Option<Aggregation>,
    require_pass: Option<Words>,
    args: Option<Vec<String>>,
    output_validator_args: Option<Vec<String>>,
    #[serde(rename = "input_validator_args")]
    _input_validator_args: Option<IgnoredAny>,
    #[serde(rename = "input_visualizer_args")]
    _input_visualizer_args: Option<IgnoredAny>,
    #[serde(rename = "output_visualizer_args")]
    _output_visualizer_args: Option<IgnoredAny>,
    #[serde(rename = "full_feedback")]
    _full_feedback: Option<bool>,
    #[serde(rename = "hint")]
    _hint: Option<IgnoredAny>,
    #[serde(rename = "description")]
    _description: Option<IgnoredAny>,
}

struct Reader<'r> {
    data: &'r Path,
    metadata: &'r Metadata,
    cases: &'r mut Vec<Case>,
}

impl Groups {
    /// Reads `data`, and adds its cases to `cases`.
    pub fn read(data: &Path, metadata: &Metadata, cases: &mut Vec<Case>) -> Result<Self, Error> {
        let (mut reader, top) = (Reader { data, metadata, cases }, Settings::default());
        let (sample, _) = reader.group("sample", &top)?;
        let (mut secret, settings) = reader.group("secret", &top)?;
        let (mut parts, mut earlier) = (Vec::<Group>::new(), vec![sample.name]);
        let has_own_cases = !secret.cases.is_empty();
        for folder in yaml::entries(&data.join("secret"), "")? {
            if folder.join(SETTINGS).is_file() {
                parts.push(reader.group(&format!("secret/{}", file_name(&folder)), &settings)?.0);
            }
        }
        secret.cases.end = reader.cases.len();
        for group in [&secret].into_iter().chain(&parts) {
            let is_part = group.name != secret.name;
            let needs_bound =
                group.aggregation == Aggregation::PassFail || is_part && secret.max_score.is_some();
            let problem = match group.require_pass.iter().find(|name| !earlier.contains(name)) {
                Some(name) => format!("it requires {name:?}, which is no earlier group"),
                None if group.cases.is_empty() => "the group has no case".into(),
                None if is_part && has_own_cases => "secret has cases beside its groups".into(),
                None if metadata.is_scoring && needs_bound && group.max_score.is_none() => {
                    "the group needs a max_score".into()
                }
                None => {
                    earlier.extend(is_part.then(|| group.name.clone()));
                    continue;
                }
            };
            return Err(yaml::invalid(&data.join(&group.name).join(SETTINGS), problem));
        }
        Ok(Self { sample: sample.cases, secret, parts })
    }

    pub fn max_score(&self) -> Option<f64> {
        self.secret.max_score
    }

    /// With `runs_all`, a failure spares no case, as the check of a package's own submissions needs.
    pub fn judge(
        &self,
        is_scoring: bool,
        runs_all: bool,
        board: &mut Scoreboard,
    ) -> Result<Judged, JudgeError> {
        if !is_scoring {
            let results = board.run(0..self.secret.cases.end, !runs_all)?;
            if results.iter().any(|(_, score)| score.is_some()) {
                return Err(JudgeError::new(
                    "the validator wrote a score where none is due".into(),
                ));
            }
            return Ok(Judged { code: first_failure(results.iter().map(|it| it.0)), score: 0.0 });
        }
        let sample = first_failure(board.run(self.sample.clone(), false)?.iter().map(|it| it.0));
        let mut passed = Vec::from_iter((sample == Code::Accepted).then_some("sample"));
        let groups =
            if self.parts.is_empty() { std::slice::from_ref(&self.secret) } else { &self.parts };
        let (mut codes, mut scores) = (Vec::new(), Vec::new());
        for group in groups {
            let mut required = self.secret.require_pass.iter().chain(&group.require_pass);
            if required.all(|name| passed.contains(&name.as_str())) {
                let Judged { code, score } = group.judge(runs_all, board)?;
                board.add_group(&group.name, code.to_string(), Some(score), group.max_score);
                passed.extend((code == Code::Accepted).then_some(group.name.as_str()));
                codes.push(code);
                scores.push(score);
            } else {
                board.add_group(&group.name, "not-run".into(), Some(0.0), group.max_score);
                scores.push(0.0);
            }
        }
        let has_passed = groups.iter().all(|group| passed.contains(&group.name.as_str()));
        let score = match self.parts.is_empty() {
            true => scores[0],
            false => self.secret.aggregate(has_passed, scores)?,
        };
        // The format gives a score in place of a verdict. With none, the first failure says why.
        let failure = first_failure(codes.into_iter().chain([sample]));
        Ok(Judged { code: if has_passed || score > 0.0 { Code::Accepted } else { failure }, score })
    }
}

impl Group {
    fn judge(&self, runs_all: bool, board: &mut Scoreboard) -> Result<Judged, JudgeError> {
        let results =
            board.run(self.cases.clone(), !runs_all && self.aggregation != Aggregation::Sum)?;
        let shares = if self.aggregation == Aggregation::Sum { self.cases.len() } else { 1 };
        let most = self.max_score.map(|max_score| max_score / shares as f64);
        let score = |&(code, given): &(Code, Option<Score>)| match (code, given, most) {
            (Code::Accepted, None, Some(most)) => Some(most),
            (Code::Accepted, None, None) => None,
            (_, None, _) => Some(0.0),
            _ if code != Code::Accepted || self.aggregation == Aggregation::PassFail => None,
            (_, Some(Score::Multiplier(share)), most) => Some(share * most?),
            (_, Some(Score::Points(points)), most) => {
                (points >= 0.0 && most.is_none_or(|most| points <= most + 1e-9)).then_some(points)
            }
        };
        let scores = results.iter().map(score).collect::<Option<_>>().ok_or_else(|| {
            let name = &self.name;
            JudgeError::new(format!(
                "the validator's score is missing, or does not fit data/{name}"
            ))
        })?;
        let code = first_failure(results.iter().map(|(code, _)| *code));
        Ok(Judged { code, score: self.aggregate(code == Code::Accepted, scores)? })
    }

    fn aggregate(&self, has_passed: bool, scores: Vec<f64>) -> Result<f64, JudgeError> {
        let score = match self.aggregation {
            Aggregation::PassFail => self.max_score.filter(|_| has_passed),
            Aggregation::Sum => scores.into_iter().reduce(|a, b| a + b),
            Aggregation::Min => scores.into_iter().reduce(f64::min),
        };
        let score = (score.unwrap_or_default() * 1e6).round() / 1e6;
        if self.max_score.is_some_and(|max_score| score > max_score) {
            let name = &self.name;
            return Err(JudgeError::new(format!(
                "the score {score} of data/{name} is above its maximum"
            )));
        }
        Ok(score)
    }
}

impl Reader<'_> {
    fn group(&mut self, name: &str, parent: &Settings) -> Result<(Group, Settings), Error> {
        let (path, is_secret) = (self.data.join(name).join(SETTINGS), name == "secret");
        let settings = self.settings(&path, parent)?;
        let max_score = match settings.max_score.as_deref() {
            None => is_secret.then_some(100.0),
            Some("unbounded") => None,
            Some(text) => Some(f64::from(text.parse::<u32>().map_err(|_| {
                yaml::invalid(&path, "`max_score` must be a whole number, or `unbounded`")
            })?)),
        };
        let first = self.cases.len();
        self.add_cases(name, &settings)?;
        self.cases[first..].sort_by(|a, b| a.name.cmp(&b.name));
        let default = if is_secret { Aggregation::Sum } else { Aggregation::PassFail };
        let group = Group {
            name: name.into(),
            cases: first..self.cases.len(),
            max_score,
            aggregation: settings.score_aggregation.unwrap_or(default),
            require_pass: settings.require_pass.clone().map(Words::into_vec).unwrap_or_default(),
        };
        Ok((group, settings))
    }

    fn add_cases(&mut self, folder: &str, group: &Settings) -> Result<(), Error> {
        for path in yaml::entries(&self.data.join(folder), folder)? {
            let name = format!("{folder}/{}", file_name(&path));
            let is_group = path.join(SETTINGS).is_file();
            if name.ends_with(legacy::SETTINGS) || is_group && folder != "secret" {
                let problem =
                    format!("only data/secret and its folders have settings, in {SETTINGS}");
                return Err(yaml::invalid(&path, problem));
            } else if path.is_dir() && !is_group && !name.ends_with(".files") {
                self.add_cases(&name, group)?;
            } else if let Some(name) = name.strip_suffix(".in") {
                let own = self.settings(&path.with_extension("yaml"), group)?;
                let files = Some(path.with_extension("files")).filter(|folder| folder.is_dir());
                self.cases.push(Case {
                    args: own.args.unwrap_or_default(),
                    validator_args: own.output_validator_args.unwrap_or_default(),
                    files: files.map_or(Ok(Vec::new()), |folder| files_in(&folder))?,
                    ..legacy::case(name, &path)?
                });
            } else if let Some(name) = name.strip_suffix(".ans") {
                legacy::case(name, &path)?;
            }
        }
        Ok(())
    }

    /// Only the arguments are inherited.
    fn settings(&self, path: &Path, parent: &Settings) -> Result<Settings, Error> {
        let mut own: Settings = yaml::read(path, &self.metadata.constants)?;
        own.args = own.args.or(parent.args.clone());
        own.output_validator_args =
            own.output_validator_args.or(parent.output_validator_args.clone());
        Ok(own)
    }
}
