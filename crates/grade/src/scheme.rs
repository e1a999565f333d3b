//! Which tests are run, what each is worth, and who may see it.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Deserializer};
use skep_policy::PolicyError;
use wildmatch::WildMatch;

use super::{Files, Test, Visibility};
use skep_run::Error;

/// The manifest's name in a folder of tests or cases.
pub const MANIFEST: &str = "grading.toml";
const VERSION: u32 = 1;

#[derive(Clone, Debug, Default)]
pub struct Selection {
    /// Patterns over names. With none, every test is included.
    pub include: Vec<String>,
    pub exclude: Vec<String>,
    /// A test needs one of these tags, if there are any, and none of those that start with `!`.
    pub tags: Vec<String>,
    /// Run tests that are marked `@Disabled` or `@Ignore`.
    pub run_disabled: bool,
}

/// Points and visibility, which win over those in annotations.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Manifest {
    version: Option<u32>,
    #[serde(default, alias = "tests", alias = "case")]
    test: Vec<Entry>,
    #[serde(skip)]
    is_given: bool,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
struct Entry {
    #[serde(rename = "match", alias = "name")]
    pattern: Option<String>,
    tag: Option<String>,
    #[serde(default, deserialize_with = "points")]
    points: Option<f64>,
    hidden: Option<bool>,
    visibility: Option<Visibility>,
}

pub(super) struct Scheme {
    pub selection: Selection,
    pub manifest: Manifest,
}

impl Manifest {
    pub fn read(path: &Path) -> Result<Self, Error> {
        let text = std::fs::read_to_string(path).map_err(Error::reading(path))?;
        Self::parse(&path.to_string_lossy(), &text)
    }

    /// `name` serves in messages.
    pub fn parse(name: &str, text: &str) -> Result<Self, Error> {
        let manifest: Self = toml::from_str(text).map_err(|error| {
            Error::Usage(PolicyError::of_toml(name.as_ref(), text, &error).to_string())
        })?;
        let name = name.escape_debug();
        let refuse = |problem: String| Err(Error::Usage(format!("{name}: {problem}")));
        if let Some(version) = manifest.version.filter(|&version| version != VERSION) {
            return refuse(format!("this skep reads version {VERSION}, not {version}"));
        }
        for (number, entry) in (1..).zip(&manifest.test) {
            if entry.pattern.is_none() && entry.tag.is_none() {
                return refuse(format!("[[test]] number {number} needs `match` or `tag`"));
            } else if entry.hidden.is_some() && entry.visibility.is_some() {
                return refuse(format!("[[test]] number {number} has `hidden` and `visibility`"));
            }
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
    /// was given, the outermost of them takes its place.
    pub(super) fn take_from(&mut self, files: &mut Files) -> Result<(), Error> {
        let is_manifest = |(path, _): &mut (String, _)| {
            path.rsplit('/').next().is_some_and(|name| name.eq_ignore_ascii_case(MANIFEST))
        };
        let outermost = files.extract_if(.., is_manifest).min_by_key(|(path, _)| path.len());
        if let Some((path, bytes)) = outermost.filter(|_| !self.is_given) {
            let not_text = |_| Error::Usage(format!("{path:?} is not UTF-8; save it as UTF-8"));
            *self = Self::parse(&path, str::from_utf8(&bytes).map_err(not_text)?)?;
        }
        Ok(())
    }
}

impl Entry {
    fn covers(&self, test: &Test) -> bool {
        self.pattern.as_ref().is_none_or(|pattern| matches(pattern, test))
            && self.tag.as_ref().is_none_or(|tag| test.tags.contains(tag))
    }
}

impl Scheme {
    /// Gives a test method or a case its points and visibility, and says whether it is to run.
    pub fn apply(&self, test: &mut Test) -> bool {
        for entry in &self.manifest.test {
            if entry.covers(test) {
                let hidden = entry
                    .hidden
                    .map(|is| if is { Visibility::Hidden } else { Visibility::Visible });
                test.visibility = entry.visibility.or(hidden).unwrap_or(test.visibility);
                test.max_score = entry.points.unwrap_or(test.max_score);
            }
        }
        let Selection { include, exclude, tags, .. } = &self.selection;
        let has = |tag: &str| test.tags.iter().any(|own| own == tag);
        let mut wanted = tags.iter().filter(|tag| !tag.starts_with('!')).peekable();
        (include.is_empty() || include.iter().any(|pattern| matches(pattern, test)))
            && !exclude.iter().any(|pattern| matches(pattern, test))
            && (wanted.peek().is_none() || wanted.any(|tag| has(tag)))
            && !tags.iter().filter_map(|tag| tag.strip_prefix('!')).any(has)
    }

    pub fn hides_by_tag(&self) -> bool {
        self.manifest.test.iter().any(|entry| {
            let is_hidden = entry.visibility.is_some_and(|it| it != Visibility::Visible);
            entry.tag.is_some() && (is_hidden || entry.hidden == Some(true))
        })
    }

    /// A misspelt entry would show what it was meant to hide. `all` includes those not selected.
    pub fn check<'t>(&self, all: impl Iterator<Item = &'t Test> + Clone) -> Result<(), Error> {
        let unused = |entry: &&Entry| !all.clone().any(|test| entry.covers(test));
        self.manifest.test.iter().find(unused).map_or(Ok(()), |entry| {
            let named = entry.pattern.as_ref().or(entry.tag.as_ref()).map_or("", |name| name);
            Err(Error::Usage(format!("the manifest's entry {named:?} matches no test")))
        })
    }
}

/// Whether the pattern matches some run of the name's parts: a package, a class, `Class.method`.
fn matches(pattern: &str, test: &Test) -> bool {
    let dotted = |name: &str| {
        let name = name.split('(').next().unwrap_or_default().trim();
        name.replace("::", ".").replace(['#', '$', '/'], ".").trim_matches('.').to_owned()
    };
    let (pattern, name) = (dotted(pattern), dotted(&test.name));
    let fits = |before, after| WildMatch::new(&[before, &*pattern, after].concat()).matches(&name);
    let ends = |before| ["", ".*", "[*"].into_iter().any(|after| fits(before, after));
    !pattern.is_empty() && (ends("") || ends("*."))
}

fn points<'de, D: Deserializer<'de>>(from: D) -> Result<Option<f64>, D::Error> {
    match f64::deserialize(from)? {
        points @ 0.0..=1e9 => Ok(Some(points)),
        _ => Err(serde::de::Error::custom("points must be a number from 0 to 1e9")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pattern_matches_whole_parts_of_a_name() {
        let test = Test::new("a.b.SumTest$Big.adds(int)[2]".into(), String::new());
        for pattern in ["a", "SumTest", "Big#adds", "adds()", "*Test", "a.*.add?", "SumTest$Big"] {
            assert!(matches(pattern, &test), "{pattern}");
        }
        for pattern in ["Sum", "add", "SumTest.adds", "int", ""] {
            assert!(!matches(pattern, &test), "{pattern}");
        }
    }

    #[test]
    fn a_bad_manifest_names_its_line() {
        let error = |text| Manifest::parse("m", text).unwrap_err().to_string();
        assert!(error("[[test]]\nmatch = 'a'\nhiden = true").starts_with("m:3: unknown field"));
        assert!(error("[[test]]\nmatch = 'a'\npoints = -1").starts_with("m:3: points"));
        assert!(error("[[test]]\nmatch = “a”").ends_with("this line has curly quotes"));
        assert!(error("[[test]]\npoints = 1").contains("needs `match`"));
        assert!(Manifest::parse("m", "\u{feff}[[test]]\r\nmatch = 'a'\r\npoints = 2\r\n").is_ok());
    }

    #[test]
    fn a_name_of_many_parts_is_matched_at_once() {
        let test = Test::new("a.".repeat(100_000) + "last", String::new());
        assert!(matches("a.last", &test) && !matches("secret*", &test));
    }
}
