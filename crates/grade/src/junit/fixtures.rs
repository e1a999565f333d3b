//! The files that tests read: where each is in a cell, and which are for hidden tests alone.

use std::collections::HashSet;

use skep_run::{Error, has_extension};
use skep_text::glob;

use crate::files::Files;
use crate::source::project::{self, Project};

/// They may hold the course's sources or its solution.
const ARCHIVES: [&str; 9] = ["zip", "jar", "war", "tar", "gz", "tgz", "7z", "rar", "class"];
const SECRET: [&str; 3] = ["secret", "hidden", "private"];
// How closely a string names a file: whole, or without its extension.
const EXACT: u8 = 3;
const STEM: u8 = 2;

#[derive(Default)]
pub struct Fixtures(Vec<Fixture>);

struct Fixture {
    /// As it was given.
    path: String,
    on_class_path: String,
    /// Its paths in the work directory.
    places: Vec<String>,
    bytes: Vec<u8>,
    is_provided: bool,
    is_writable: bool,
    audience: Audience,
}

#[derive(Clone, Copy, PartialEq)]
enum Audience {
    All,
    Hidden,
    /// Only hidden tests seem to name it.
    LikelyHidden,
    /// Code that both kinds of test share puts its name together.
    Unsure,
}

/// The strings in some tests' code, as paths.
pub struct Literals {
    paths: HashSet<String>,
    steps: HashSet<String>,
}

/// What a cell gets.
#[derive(Default)]
pub struct Laid {
    /// The tests' resources, and the provided ones.
    pub class_path: [Files; 2],
    pub work: Files,
    /// The paths in `work` that must stay as they are.
    pub protected: Vec<String>,
}

impl Literals {
    pub fn new<'l>(literals: impl Iterator<Item = &'l str>) -> Self {
        let path = |text: &str| {
            let steps = text.trim_start_matches("classpath:").split(['/', '\\']);
            steps.filter(|step| !matches!(*step, "" | ".")).collect::<Vec<_>>().join("/")
        };
        // A `@CsvSource` has several in one.
        let pieces =
            literals.flat_map(|text| text.split([',', '\n', '|']).map(str::trim).chain([text]));
        let paths: HashSet<_> = pieces.map(path).collect();
        Self {
            steps: paths.iter().flat_map(|path| path.split('/')).map(String::from).collect(),
            paths,
        }
    }

    pub fn has(&self, wanted: impl Fn(&str) -> bool) -> bool {
        self.paths.iter().any(|path| wanted(path))
    }

    /// How closely they name a file: by its name, then by its folders, then by its extension.
    fn closeness(&self, path: &str) -> (u8, usize, bool) {
        let (folders, name) = path.rsplit_once('/').unwrap_or(("", path));
        let (stem, extension) = name.rsplit_once('.').unwrap_or((name, ""));
        let whole = format!("/{path}");
        let ends = |text: &str| whole.ends_with(&format!("/{text}")) || text.ends_with(&whole);
        let begins = |step: &String| {
            let start = step.split(['%', '{', '*']).next().unwrap_or_default();
            start.len() > 1 && name.starts_with(start) && start != name
        };
        let by_name = if self.steps.contains(name) && self.has(ends) {
            EXACT
        } else if self.steps.contains(stem) {
            STEM
        } else {
            u8::from(self.steps.iter().any(begins))
        };
        let by_folders = folders
            .split('/')
            .filter(|step| !step.is_empty() && self.steps.contains(*step))
            .count();
        (
            by_name,
            by_folders,
            [".", "*."].iter().any(|start| self.steps.contains(&format!("{start}{extension}"))),
        )
    }
}

impl Fixtures {
    /// `folder` is the name of the course's own, and `literals` are in all its code.
    pub fn new(
        projects: [&Project; 2],
        folder: Option<&str>,
        literals: &Literals,
        writable: &[String],
    ) -> Result<Self, Error> {
        let mut fixtures = Vec::new();
        for (project, is_provided) in projects.into_iter().zip([false, true]) {
            for (path, bytes) in &project.resources {
                let name = path.rsplit('/').next().unwrap_or(path);
                let is_copy =
                    name.contains(".java") || ARCHIVES.iter().any(|it| has_extension(name, it));
                let (by_name, by_folders, _) =
                    if is_copy { literals.closeness(path) } else { (EXACT, 0, false) };
                let is_resource = path.contains("resources/") && !name.contains(".java");
                if !is_provided
                    && by_name < EXACT
                    && (by_folders == 0 || name.contains(".java"))
                    && !is_resource
                {
                    continue;
                }
                let on_class_path = project.on_class_path(path).to_owned();
                let mut others = vec![path.clone(), on_class_path.clone()];
                others.extend(
                    folder.filter(|_| !is_provided).map(|folder| format!("{folder}/{path}")),
                );
                others.push(format!(
                    "src/{}/resources/{on_class_path}",
                    if is_provided { "main" } else { "test" }
                ));
                fixtures.push(Fixture {
                    places: places(project.relative(path), others, literals),
                    is_writable: writable.iter().any(|pattern| covers(pattern, path)),
                    path: path.clone(),
                    on_class_path,
                    bytes: bytes.clone(),
                    is_provided,
                    audience: Audience::All,
                });
            }
        }
        let fixtures = Self(fixtures);
        fixtures.check(writable).map(|()| fixtures)
    }

    /// Sets apart the fixtures of the hidden tests. `listed` are the manifest's patterns, each with
    /// whether a visible test has it.
    pub fn divide(&mut self, visible: &Literals, hidden: &Literals, listed: &[(&String, bool)]) {
        let folder = |path: &str| path.rsplit_once('/').map_or("", |(folder, _)| folder).to_owned();
        let open: Vec<_> = self.0.iter().map(|it| visible.closeness(&it.path)).collect();
        let named = self.0.iter().zip(&open).filter(|(_, open)| open.0 >= STEM);
        let named: HashSet<_> = named.map(|(fixture, _)| folder(&fixture.path)).collect();
        for (fixture, open) in self.0.iter_mut().zip(open).filter(|(it, _)| !it.is_provided) {
            let (shut, lower) = (hidden.closeness(&fixture.path), fixture.path.to_lowercase());
            let listings = listed.iter().filter(|(pattern, _)| covers(pattern, &fixture.path));
            let is_secret = |step: &str| {
                SECRET.iter().any(|word| step.contains(word))
                    && !visible.steps.iter().any(|it| it.to_lowercase() == step)
            };
            let (folders, name) = lower.rsplit_once('/').unwrap_or(("", &lower));
            fixture.audience = match listings.map(|&(_, is_visible)| is_visible).max() {
                Some(true) => Audience::All,
                Some(false) => Audience::Hidden,
                None if folders.split('/').any(is_secret) => Audience::Hidden,
                None if is_secret(name) && open.0 < STEM => Audience::LikelyHidden,
                None if shut == (0, 0, false) || open > shut || open == shut && open.0 >= STEM => {
                    Audience::All
                }
                None if open.0 == EXACT && open.1 >= shut.1 => Audience::All,
                None if open < shut || named.contains(&folder(&fixture.path)) => {
                    Audience::LikelyHidden
                }
                None => Audience::Unsure,
            };
        }
    }

    /// A misspelt pattern would show what it was meant to hide.
    pub fn check<'p>(&self, patterns: impl IntoIterator<Item = &'p String>) -> Result<(), Error> {
        match patterns
            .into_iter()
            .find(|pattern| !self.0.iter().any(|it| covers(pattern, &it.path)))
        {
            Some(pattern) => Err(Error::Usage(format!(
                "the manifest's {pattern:?} matches no file of the tests"
            ))),
            None => Ok(()),
        }
    }

    /// A file that a visible test can read, and that may be a hidden test's.
    pub fn unsure(&self) -> Option<&str> {
        self.0.iter().find(|it| it.audience == Audience::Unsure).map(|it| &*it.path)
    }

    /// A file that was kept from the visible tests by a guess, and that this failure is about.
    pub fn missed_in(&self, message: &str) -> Option<&str> {
        let withheld = self.0.iter().filter(|it| it.audience == Audience::LikelyHidden);
        let mut words = message.split_whitespace().map(|word| word.trim_matches(['[', ']', '"']));
        let is_absent = ["NoSuchFile", "FileNotFound", "Classpath resource"]
            .iter()
            .any(|it| message.contains(it));
        let named = |word: &str| {
            withheld.clone().find(|it| {
                it.places
                    .iter()
                    .chain([&it.on_class_path])
                    .any(|place| format!("/{word}").ends_with(&format!("/{place}")))
            })
        };
        words.find_map(named).filter(|_| is_absent).map(|it| &*it.path)
    }

    /// `own` are a submission's files, and `sources` its sources. The course's take their places.
    pub fn lay(&self, is_hidden: bool, own: &Files, sources: &Files) -> Laid {
        let mut laid = Laid::default();
        let mut protected: HashSet<_> = sources.iter().map(|(path, _)| path).collect();
        let mut work: Files = own.iter().chain(sources).cloned().collect();
        let is_given =
            |it: &&Fixture| is_hidden || matches!(it.audience, Audience::All | Audience::Unsure);
        for fixture in self.0.iter().rev().filter(is_given) {
            let with_bytes = |path: &String| (path.clone(), fixture.bytes.clone());
            laid.class_path[usize::from(fixture.is_provided)]
                .push(with_bytes(&fixture.on_class_path));
            work.extend(fixture.places.iter().map(with_bytes));
            protected.extend(fixture.places.iter().filter(|_| !fixture.is_writable));
        }
        laid.work = project::merge(work);
        laid.protected = laid
            .work
            .iter()
            .map(|(path, _)| path)
            .filter(|it| protected.contains(it))
            .cloned()
            .collect();
        laid
    }

    pub fn size(&self) -> usize {
        self.0.iter().map(|it| it.places.len() * (it.bytes.len() + 4096)).sum()
    }
}

/// A submission's sources in the work directory, if the tests seem to read them.
pub fn sources(own: &Project, literals: &Literals) -> Files {
    if !literals.has(|text| {
        text.contains(".java") || text.split('/').any(|step| matches!(step, "src" | "java"))
    }) {
        return Files::new();
    }
    let mut files = Files::new();
    for unit in &own.units {
        let proper = unit.proper_path();
        let file = proper.rsplit('/').next().unwrap_or_default();
        let in_package = format!("{}/{file}", unit.outline.package.replace('.', "/"));
        let others = ["", "src/", "src/main/java/"]
            .map(|root| format!("{root}{}", in_package.trim_start_matches('/')));
        let others = [&others[..], &[unit.path.clone(), file.into()]].concat();
        let bytes = unit.source.text.as_bytes();
        files.extend(
            places(own.relative(&unit.path), others, literals)
                .into_iter()
                .map(|path| (path, bytes.into())),
        );
    }
    files
}

/// A file's usual path, and those of the others that a test seems to ask for.
fn places(usual: &str, others: Vec<String>, literals: &Literals) -> Vec<String> {
    let mut places = vec![usual.to_owned()];
    for other in others {
        let leads_to = |path: &str, text: &str| {
            path.strip_prefix(text)
                .is_some_and(|rest| rest.is_empty() || text.contains('/') || rest.starts_with('/'))
        };
        let is_asked = |text: &str| {
            !text.is_empty()
                && leads_to(&other, text)
                && !places.iter().any(|it| leads_to(it, text))
        };
        if literals.has(is_asked) {
            places.push(other);
        }
    }
    places
}

/// Whether a manifest's pattern names this file or a folder above it, from any folder on.
fn covers(pattern: &str, path: &str) -> bool {
    let pattern = pattern.replace('\\', "/");
    let pattern = pattern.trim_start_matches("./").trim_end_matches('/');
    let fits = |before, after| {
        glob::matches(format!("{before}{pattern}{after}").as_bytes(), path.as_bytes())
    };
    ["", "*/"].into_iter().any(|before| fits(before, "") || fits(before, "/*"))
}
