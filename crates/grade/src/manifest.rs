//! `grading.toml`: what a course says of its tests besides their code.

use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::de::Error as _;
use serde::{Deserialize, Deserializer};
use skep_policy::PolicyError;
use skep_run::Error;
use skep_text::decode::{self, Encoding};

use crate::files::Files;
use crate::results::Visibility;

/// The manifest's name in a folder of tests or cases.
pub const MANIFEST: &str = "grading.toml";
const VERSION: u32 = 1;
const MAX_BYTES: u64 = 16 << 20;

/// What it says wins over annotations.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct Manifest {
    version: Option<u32>,
    /// The classes that a student owes.
    pub(crate) submit: Vec<String>,
    /// Classes beside the tests that are no part of a solution, whatever their names suggest.
    pub(crate) helpers: Vec<String>,
    /// Names that students do write, though they look like slips in the tests.
    pub(crate) names: Vec<String>,
    /// The folder among the tests that has the reference solution.
    pub(crate) solution: Option<String>,
    /// The fixtures that are meant to be changed.
    pub(crate) writable: Vec<String>,
    #[serde(alias = "tests", alias = "case")]
    pub(crate) test: Vec<Entry>,
    pub(crate) command: Vec<Command>,
    pub(crate) student_tests: Option<StudentTests>,
    /// Where its file is, if the caller read it. Only then may it start programs or raise a limit.
    #[serde(skip)]
    pub(crate) folder: Option<PathBuf>,
    #[serde(skip)]
    is_given: bool,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub(crate) struct Entry {
    #[serde(rename = "match")]
    pub pattern: Option<String>,
    pub tag: Option<String>,
    /// Beside `match`, the title. Without it, version 1 takes it for the pattern.
    name: Option<String>,
    pub title: Option<String>,
    #[serde(deserialize_with = "points")]
    pub points: Option<f64>,
    hidden: Option<bool>,
    pub visibility: Option<Visibility>,
    #[serde(deserialize_with = "duration")]
    pub time: Option<Duration>,
    pub fresh: Option<bool>,
    /// The least number that a parameterised or dynamic test must have.
    pub invocations: Option<usize>,
    pub extra_credit: Option<bool>,
    pub group: Option<String>,
    /// The fixtures that these tests read.
    pub files: Vec<String>,
}

/// A program whose exit code is a part of the mark.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Command {
    pub name: String,
    pub run: Vec<String>,
    #[serde(default, deserialize_with = "points")]
    pub points: Option<f64>,
    #[serde(default)]
    pub hidden: bool,
    #[serde(default, deserialize_with = "duration")]
    pub time: Option<Duration>,
    /// Files and folders beside the manifest, which its work directory starts with.
    #[serde(default)]
    pub files: Vec<String>,
    #[serde(default)]
    pub read: Vec<PathBuf>,
    #[serde(default)]
    pub exec: Vec<PathBuf>,
    /// The exit codes by which it says that it failed itself.
    #[serde(default)]
    pub error_codes: Vec<u8>,
}

/// How a student's own tests are graded.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct StudentTests {
    /// The folder among the tests that has a file or a folder for each faulty solution.
    pub faulty: Option<String>,
    /// The share of the solution's lines that they must cover.
    #[serde(default, deserialize_with = "share")]
    pub lines: Option<f64>,
    #[serde(default, deserialize_with = "share")]
    pub branches: Option<f64>,
}

impl Manifest {
    pub fn read(path: &Path, encoding: Encoding) -> Result<Self, Error> {
        path.metadata().map_err(Error::reading(path))?;
        let text =
            encoding.read(path, MAX_BYTES).map_err(|error| Error::Usage(error.in_file(path)))?;
        let folder = Some(path.parent().unwrap_or(path).into());
        Ok(Self { folder, ..Self::parse(&path.to_string_lossy(), &text)? })
    }

    /// `name` serves in messages.
    pub fn parse(name: &str, text: &str) -> Result<Self, Error> {
        let mut manifest: Self = toml::from_str(text).map_err(|error| {
            Error::Usage(PolicyError::of_toml(name.as_ref(), text, &error).to_string())
        })?;
        let name = name.escape_debug();
        let refuse = |problem: String| Err(Error::Usage(format!("{name}: {problem}")));
        if let Some(version) = manifest.version.filter(|&version| version != VERSION) {
            return refuse(format!("this skep reads version {VERSION}, not {version}"));
        }
        for (number, entry) in (1..).zip(&mut manifest.test) {
            match (entry.name.take(), &entry.pattern) {
                (Some(_), Some(_)) if entry.title.is_some() => {
                    return refuse(format!("[[test]] number {number} has `name` and `title`"));
                }
                (Some(name), Some(_)) => entry.title = Some(name),
                (Some(name), None) => entry.pattern = Some(name),
                (None, _) => {}
            }
            if entry.pattern.is_none() && entry.tag.is_none() {
                return refuse(format!("[[test]] number {number} needs `match` or `tag`"));
            } else if entry.hidden.is_some() && entry.visibility.is_some() {
                return refuse(format!("[[test]] number {number} has `hidden` and `visibility`"));
            }
            let hidden =
                entry.hidden.map(|is| if is { Visibility::Hidden } else { Visibility::Visible });
            entry.visibility = entry.visibility.or(hidden);
        }
        if let Some(command) = manifest.command.iter().find(|command| command.run.is_empty()) {
            return refuse(format!("the command {:?} has nothing in `run`", command.name));
        }
        Ok(Self { is_given: true, ..manifest })
    }

    /// The manifest's file directly in a folder, whatever the case of its name.
    pub fn file_in(folder: &Path) -> Option<PathBuf> {
        let entries = folder.read_dir().ok()?.flatten();
        let named = entries.filter(|entry| entry.file_name().eq_ignore_ascii_case(MANIFEST));
        named.map(|entry| entry.path()).max()
    }

    /// Takes every manifest out of the tests' files, so that none reaches a cell. Unless this one
    /// was given, the outermost of them takes its place, and its folder is returned.
    pub(crate) fn take_from(
        &mut self,
        files: &mut Files,
        encoding: Encoding,
    ) -> Result<String, Error> {
        let is_manifest = |(path, _): &mut (String, _)| {
            path.rsplit('/').next().is_some_and(|name| name.eq_ignore_ascii_case(MANIFEST))
        };
        let outermost = files.extract_if(.., is_manifest).min_by_key(|(path, _)| path.len());
        let Some((path, bytes)) = outermost.filter(|_| !self.is_given) else {
            return Ok(String::new());
        };
        let text = encoding.decode(&bytes);
        let text = text.map_err(|stray| {
            Error::Usage(decode::ReadError::Stray(stray).in_file(path.as_ref()))
        })?;
        *self = Self::parse(&path, &text)?;
        Ok(path[..path.len() - MANIFEST.len()].into())
    }
}

fn points<'de, D: Deserializer<'de>>(from: D) -> Result<Option<f64>, D::Error> {
    match f64::deserialize(from)? {
        points @ 0.0..=1e9 => Ok(Some(points)),
        _ => Err(D::Error::custom("points must be a number from 0 to 1e9")),
    }
}

fn share<'de, D: Deserializer<'de>>(from: D) -> Result<Option<f64>, D::Error> {
    match f64::deserialize(from)? {
        share @ 0.0..=1.0 => Ok(Some(share)),
        _ => Err(D::Error::custom("a share must be a number from 0 to 1, such as 0.8")),
    }
}

fn duration<'de, D: Deserializer<'de>>(from: D) -> Result<Option<Duration>, D::Error> {
    const LONGEST: Duration = Duration::from_secs(24 * 3600);
    match skep_text::units::duration(&String::deserialize(from)?).map_err(D::Error::custom)? {
        time if time.is_zero() || time > LONGEST => {
            Err(D::Error::custom("a time must be above 0, and at most 24h"))
        }
        time => Ok(Some(time)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_bad_manifest_names_its_line() {
        let error = |text| Manifest::parse("m", text).unwrap_err().to_string();
        assert!(error("[[test]]\nmatch = 'a'\nhiden = true").starts_with("m:3: unknown field"));
        assert!(error("[[test]]\nmatch = 'a'\npoints = -1").starts_with("m:3: points"));
        assert!(error("[[test]]\nmatch = 'a'\ntime = '0s'").starts_with("m:3: a time"));
        assert!(error("[[test]]\nmatch = “a”").ends_with("this line has curly quotes"));
        assert!(error("[[test]]\npoints = 1").contains("needs `match`"));
        assert!(Manifest::parse("m", "\u{feff}[[test]]\r\nmatch = 'a'\r\npoints = 2\r\n").is_ok());
    }

    #[test]
    fn a_name_is_the_pattern_unless_there_is_one() {
        let manifest =
            Manifest::parse("m", "[[test]]\nname = 'a'\n[[test]]\nmatch = 'a'\nname = 'b'");
        let entries = manifest.unwrap().test;
        let found = entries.iter().map(|entry| (entry.pattern.as_deref(), entry.title.as_deref()));
        assert!(found.eq([(Some("a"), None), (Some("a"), Some("b"))]));
    }
}
