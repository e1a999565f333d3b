//! Groups as the legacy format has them: a tree of folders, each with a `testdata.yaml`.

use std::ops::Range;
use std::path::Path;

use serde::Deserialize;
use serde::de::IgnoredAny;
use skep_run::{Error, Input};

use super::metadata::Metadata;
use super::scoreboard::{Code, JudgeError, Judged, Scoreboard, first_failure};
use super::yaml;
use crate::cases::helper::Helper;
use crate::cases::{Case, Content, Score};
use crate::course::Grading;
use crate::files::file_name;

pub const SETTINGS: &str = "testdata.yaml";
const GRADER_FLAGS: &str = "worst_error no_errors first_error always_accept sum avg min max \
    ignore_sample accept_if_any_accepted";

pub struct Group {
    /// Its path from `data`.
    name: String,
    settings: Settings,
    /// The least and the most that it may score.
    range: (f64, f64),
    items: Vec<Item>,
}

enum Item {
    /// Cases that follow each other, which can run at the same time.
    Cases(Range<usize>),
    Group(Group),
}

/// A key that a group lacks is its parent's.
#[derive(Clone, Default, Deserialize)]
#[serde(deny_unknown_fields)]
struct Settings {
    on_reject: Option<OnReject>,
    grading: Option<Grader>,
    grader_flags: Option<String>,
    output_validator_flags: Option<String>,
    accept_score: Option<f64>,
    reject_score: Option<f64>,
    range: Option<String>,
    #[serde(rename = "input_validator_flags")]
    _input_validator_flags: Option<IgnoredAny>,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
enum OnReject {
    Break,
    Continue,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Grader {
    Default,
    Custom,
}

/// What judging needs besides the groups.
pub struct Judging<'j> {
    pub grading: &'j Grading<'j>,
    pub metadata: &'j Metadata,
    /// The package's own grader.
    pub grader: Option<&'j Helper>,
}

impl Group {
    /// Reads `data`, and adds its cases to `cases`.
    pub fn read(data: &Path, metadata: &Metadata, cases: &mut Vec<Case>) -> Result<Self, Error> {
        Self::read_beneath(data, "", &Settings::default(), metadata, cases)
    }

    fn read_beneath(
        folder: &Path,
        prefix: &str,
        parent: &Settings,
        metadata: &Metadata,
        cases: &mut Vec<Case>,
    ) -> Result<Self, Error> {
        let path = folder.join(SETTINGS);
        let settings = yaml::read::<Settings>(&path, &metadata.constants)?.or(parent.clone());
        let range = settings.check().map_err(|problem| yaml::invalid(&path, problem))?;
        let own_flags = settings.output_validator_flags.iter().flat_map(|it| it.split_whitespace());
        let flags: Vec<_> =
            metadata.validator_flags.iter().cloned().chain(own_flags.map(String::from)).collect();
        let mut items = Vec::new();
        for path in yaml::entries(folder, prefix)? {
            let name = format!("{prefix}{}", file_name(&path));
            if path.is_dir() && (!prefix.is_empty() || name == "sample" || name == "secret") {
                let group = Self::read_beneath(&path, &(name + "/"), &settings, metadata, cases)?;
                items.extend((!group.items.is_empty()).then_some(Item::Group(group)));
            } else if let Some(name) = name.strip_suffix(".ans") {
                cases.push(Case { validator_args: flags.clone(), ..case(name, &path)? });
                match items.last_mut() {
                    Some(Item::Cases(run)) => run.end += 1,
                    _ => items.push(Item::Cases(cases.len() - 1..cases.len())),
                }
            } else if let Some(name) = name.strip_suffix(".in") {
                case(name, &path)?;
            }
        }
        Ok(Self { name: prefix.trim_end_matches('/').into(), settings, range, items })
    }

    pub fn needs_grader(&self) -> bool {
        self.settings.grading == Some(Grader::Custom)
            || self.items.iter().any(|item| matches!(item, Item::Group(it) if it.needs_grader()))
    }

    /// The top of its range, or else what it gives if every case is accepted, if that is known.
    pub fn max_score(&self, metadata: &Metadata) -> Option<f64> {
        if self.range.1.is_finite() {
            return Some(self.range.1);
        } else if metadata.has_custom_scores || self.settings.grading == Some(Grader::Custom) {
            return None;
        }
        let mut scores = Vec::new();
        for item in &self.items {
            match item {
                Item::Cases(run) => scores.extend(run.clone().map(|_| self.accept_score())),
                Item::Group(group) => scores.push(group.max_score(metadata)?),
            }
        }
        let all = scores.into_iter().map(|score| Judged { code: Code::Accepted, score });
        Some(self.default_grader(&all.collect::<Vec<_>>()).score)
    }

    pub fn judge(&self, judging: &Judging, board: &mut Scoreboard) -> Result<Judged, JudgeError> {
        let (metadata, mut all) = (judging.metadata, Vec::<Judged>::new());
        let stops = self.settings.on_reject != Some(OnReject::Continue);
        for item in &self.items {
            if stops && all.last().is_some_and(|last| last.code != Code::Accepted) {
                break;
            }
            match item {
                Item::Group(group) => all.push(group.judge(judging, board)?),
                Item::Cases(run) => {
                    for (code, score) in board.run(run.clone(), stops)? {
                        all.push(Judged { code, score: self.score(code, score, metadata)? });
                    }
                }
            }
        }
        let judged = match judging.grader.filter(|_| self.settings.grading == Some(Grader::Custom))
        {
            Some(grader) => self.custom_grader(judging.grading, grader, &all)?,
            None => self.default_grader(&all),
        };
        let (name, (least, most)) = (&self.name, self.range);
        if metadata.is_scoring && !(least - 1e-6..=most + 1e-6).contains(&judged.score) {
            let problem = format!("the score {} of data/{name} is outside its range", judged.score);
            return Err(JudgeError::new(problem));
        }
        if !name.is_empty() {
            let score = metadata.is_scoring.then_some(judged.score);
            let max_score = score.and_then(|_| self.max_score(metadata));
            board.add_group(name, judged.code.to_string(), score, max_score);
        }
        Ok(judged)
    }

    fn accept_score(&self) -> f64 {
        self.settings.accept_score.unwrap_or(1.0)
    }

    fn score(
        &self,
        code: Code,
        given: Option<Score>,
        metadata: &Metadata,
    ) -> Result<f64, JudgeError> {
        let may_give = metadata.has_custom_scores || metadata.scores_are_optional();
        match (code == Code::Accepted, given) {
            (true, Some(Score::Points(points))) if may_give => Ok(points),
            (true, None) if !metadata.has_custom_scores => Ok(self.accept_score()),
            (true, None) => Err(JudgeError::new("the validator wrote no score.txt".into())),
            (false, None) => Ok(self.settings.reject_score.unwrap_or(0.0)),
            (_, Some(_)) => {
                Err(JudgeError::new("the validator wrote a score where none is due".into()))
            }
        }
    }

    fn flags(&self) -> impl DoubleEndedIterator<Item = &str> {
        self.settings.grader_flags.as_deref().unwrap_or_default().split_whitespace()
    }

    fn default_grader(&self, mut all: &[Judged]) -> Judged {
        let last_of = |wanted: &[&str]| self.flags().rfind(|flag| wanted.contains(flag));
        // Every group inherits this flag, but it has a meaning only at the top.
        if self.name.is_empty() && last_of(&["ignore_sample"]).is_some() {
            all = &all[all.len().saturating_sub(1)..];
        }
        let (mut codes, scores) = (all.iter().map(|it| it.code), all.iter().map(|it| it.score));
        let code = match last_of(&["worst_error", "no_errors", "first_error", "always_accept"]) {
            _ if last_of(&["accept_if_any_accepted"]).is_some()
                && codes.clone().any(|code| code == Code::Accepted) =>
            {
                Code::Accepted
            }
            Some("always_accept") => Code::Accepted,
            Some("first_error") => first_failure(&mut codes),
            _ => codes.max().unwrap_or(Code::Accepted),
        };
        let score = match last_of(&["sum", "avg", "min", "max"]) {
            Some("min") => scores.reduce(f64::min),
            Some("max") => scores.reduce(f64::max),
            Some("avg") => scores.reduce(|a, b| a + b).map(|sum| sum / all.len() as f64),
            _ => scores.reduce(|a, b| a + b),
        };
        Judged { code, score: score.unwrap_or_default() }
    }

    fn custom_grader(
        &self,
        grading: &Grading,
        grader: &Helper,
        all: &[Judged],
    ) -> Result<Judged, JudgeError> {
        let input: String = all.iter().map(|it| format!("{} {}\n", it.code, it.score)).collect();
        let (job, mut output) = (grader.job(self.flags()), Vec::new());
        let ran = grader.run(grading, job, Input::Bytes(input.as_bytes()), &mut output);
        ran.check("the grader", &[0]).map_err(|mut outcome| {
            outcome.message.extend(ran.last_words().iter().map(|line| format!("\n{line}")));
            JudgeError::Other(outcome)
        })?;
        let output = String::from_utf8_lossy(&output);
        if let [code, score] = Vec::from_iter(output.split_whitespace().take(3))[..]
            && let Some(code) = Code::named(code).filter(|code| *code < Code::CompileError)
            && let Some(score) = score.parse().ok().filter(|score: &f64| score.is_finite())
        {
            return Ok(Judged { code, score });
        }
        let start: String = output.chars().take(100).collect();
        Err(JudgeError::new(format!("the grader gave no verdict and score, but {start:?}")))
    }
}

impl Settings {
    fn or(self, parent: Self) -> Self {
        Self {
            on_reject: self.on_reject.or(parent.on_reject),
            grading: self.grading.or(parent.grading),
            grader_flags: self.grader_flags.or(parent.grader_flags),
            output_validator_flags: self.output_validator_flags.or(parent.output_validator_flags),
            accept_score: self.accept_score.or(parent.accept_score),
            reject_score: self.reject_score.or(parent.reject_score),
            range: self.range.or(parent.range),
            _input_validator_flags: None,
        }
    }

    /// Gives the range.
    fn check(&self) -> Result<(f64, f64), String> {
        let mut flags = self.grader_flags.iter().flat_map(|flags| flags.split_whitespace());
        if self.grading != Some(Grader::Custom)
            && let Some(flag) = flags.find(|flag| !GRADER_FLAGS.split(' ').any(|it| it == *flag))
        {
            return Err(format!("the default grader has no flag {flag:?}"));
        }
        let range = self.range.as_deref().unwrap_or("-inf inf").split_whitespace();
        match range.map(str::parse).collect::<Vec<_>>()[..] {
            [Ok(least), Ok(most)] if least <= most => Ok((least, most)),
            _ => Err("`range` must be two numbers, the smaller first".into()),
        }
    }
}

/// The case that `file` belongs to, which must have an input and an answer.
pub fn case(name: &str, file: &Path) -> Result<Case, Error> {
    let [input, answer] = ["in", "ans"].map(|extension| file.with_extension(extension));
    if let Some(missing) = [&input, &answer].into_iter().find(|path| !path.is_file()) {
        return Err(Error::Usage(format!("{file:?} has no {:?} beside it", file_name(missing))));
    }
    let (input, expected) = (Content::File(input), Some(Content::File(answer)));
    Ok(Case { name: name.into(), input, expected, ..Case::default() })
}
