//! Reads a problem package.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use skep_run::Error;

use super::examples::{self, Example};
use super::metadata::{Metadata, Version};
use super::{current, legacy, yaml};
use crate::cases::folder::files_in;
use crate::cases::program::read_all;
use crate::cases::{Case, Comparison, Content, KattisFlags};
use crate::files::{Files, file_name};
use crate::results::Graded;

pub struct Problem {
    /// The package's own submissions that are passed over, and why.
    pub notes: Vec<String>,
    pub(super) metadata: Metadata,
    pub(super) cases: Vec<Case>,
    pub(super) groups: Groups,
    pub(super) validator: Option<PathBuf>,
    pub(super) grader: Option<PathBuf>,
    /// What is added to a submission, by its language.
    pub(super) included: BTreeMap<String, Files>,
    pub(super) examples: Vec<Example>,
}

pub(super) enum Groups {
    Legacy(Box<legacy::Group>),
    Current(current::Groups),
}

impl Problem {
    pub fn read(folder: &Path) -> Result<Self, Error> {
        let metadata = Metadata::read(&folder.join("problem.yaml"))?;
        let (data, submissions) = (folder.join("data"), folder.join("submissions"));
        let static_validator = folder.join("static_validator");
        if static_validator.exists() {
            return Err(yaml::invalid(&static_validator, "skep runs no static validator"));
        }
        let is_legacy = is_legacy(&metadata, &data, &submissions)?;
        let (mut cases, mut notes) = (Vec::new(), Vec::new());
        let groups = match is_legacy {
            true => Groups::Legacy(legacy::Group::read(&data, &metadata, &mut cases)?.into()),
            false => Groups::Current(current::Groups::read(&data, &metadata, &mut cases)?),
        };
        let validator = validator(folder, &metadata)?;
        for case in cases.iter_mut().filter(|_| validator.is_none()) {
            let flags = KattisFlags::parse(case.validator_args.iter().map(String::as_str));
            let flags = flags.map_err(|problem| yaml::invalid(&data.join(&case.name), problem))?;
            case.comparison = Some(Comparison::Kattis(flags));
        }
        let grader = match &groups {
            Groups::Legacy(top) if top.needs_grader() => {
                Some(only_program(&folder.join("graders"))?)
            }
            _ => None,
        };
        let mut included = BTreeMap::new();
        for language in yaml::entries(&folder.join("include"), "")?.iter().filter(|it| it.is_dir())
        {
            let mut files = read_all(files_in(language)?)?;
            metadata.constants.replace_in(&mut files);
            included.insert(file_name(language), files);
        }
        let examples = examples::read(&submissions, &metadata, is_legacy, &mut notes)?;
        Ok(Self { notes, metadata, cases, groups, validator, grader, included, examples })
    }

    /// The package's own submissions.
    pub fn submissions(&self) -> Vec<PathBuf> {
        self.examples.iter().map(|example| example.path.clone()).collect()
    }

    /// How the result of one of [`submissions`](Self::submissions) differs from what the package
    /// expects of it.
    pub fn unmet(&self, graded: &Graded) -> Vec<String> {
        let best = self.max_score().filter(|_| !self.metadata.lower_is_better);
        self.example(&graded.path).map(|example| example.unmet(graded, best)).unwrap_or_default()
    }

    pub(super) fn example(&self, path: &str) -> Option<&Example> {
        self.examples.iter().find(|example| example.path == Path::new(path))
    }

    pub(super) fn max_score(&self) -> Option<f64> {
        match &self.groups {
            _ if !self.metadata.is_scoring => Some(1.0),
            Groups::Legacy(top) => top.max_score(&self.metadata),
            Groups::Current(groups) => groups.max_score(),
        }
    }
}

/// Whether the groups and the submissions are described in the legacy way.
fn is_legacy(metadata: &Metadata, data: &Path, submissions: &Path) -> Result<bool, Error> {
    let mut files = files_in(data)?.into_iter();
    let found = files.find(|(name, _)| name.ends_with(current::SETTINGS)).map(|(_, file)| file);
    let found = found
        .or(Some(submissions.join(examples::SETTINGS)).filter(|it| it.exists()).map(Content::File));
    match (metadata.version, found) {
        (Version::Legacy, Some(Content::File(path))) => {
            Err(yaml::invalid(&path, "this needs a problem_format_version in problem.yaml"))
        }
        (version, found) => Ok(version != Version::Current && found.is_none()),
    }
}

fn validator(folder: &Path, metadata: &Metadata) -> Result<Option<PathBuf>, Error> {
    let (one, several) = (folder.join("output_validator"), folder.join("output_validators"));
    let has_any = |folder| yaml::entries(folder, "").map(|entries| !entries.is_empty());
    let is_needed = metadata.has_custom_validator || metadata.is_interactive || metadata.passes > 1;
    if metadata.version == Version::Legacy && !is_needed && (has_any(&one)? || has_any(&several)?) {
        let problem = "the package has a validator, but `validation` is not `custom`";
        return Err(yaml::invalid(&folder.join("problem.yaml"), problem));
    }
    match &yaml::entries(&one, "")?[..] {
        [] if is_needed || has_any(&several)? => only_program(&several).map(Some),
        [] => Ok(None),
        [only] => Ok(Some(only.clone())),
        _ => Ok(Some(one)),
    }
}

fn only_program(folder: &Path) -> Result<PathBuf, Error> {
    match &yaml::entries(folder, "")?[..] {
        [only] => Ok(only.clone()),
        all => Err(yaml::invalid(folder, format!("it must hold one program, not {}", all.len()))),
    }
}
