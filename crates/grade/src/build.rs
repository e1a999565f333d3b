//! Sorts files into sources and resources, and compiles as much of them as will compile.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::PathBuf;

use super::Files;
use super::files::has_extension;
use super::source::Outline;
use crate::course::Grading;
use skep_run::{Code, Error, Source};

/// Where build tools and IDEs keep what goes to the root of the class path.
const ROOTS: [&str; 9] = [
    "src/main/java/",
    "src/main/resources/",
    "src/test/java/",
    "src/test/resources/",
    "main/java/",
    "main/resources/",
    "test/java/",
    "test/resources/",
    "src/",
];
/// What editors and tools add to the name of a source that they copy.
const BACKUPS: [&str; 7] = ["~", "#", ".bak", ".orig", ".old", ".rej", ".save"];
/// Each round of compiling drops some files. A real submission's errors take two or three.
const MAX_ROUNDS: usize = 12;
/// Finding the files that serve only tests takes time that grows with the square of their number.
const MAX_UNITS_TO_RELATE: usize = 2000;

pub const OWN_TEST: &str = "a submission's own tests are not run";

/// The files of one author: a submission, the provided code or the tests.
#[derive(Default)]
pub struct Project {
    pub units: Vec<Unit>,
    /// The files that are not sources, by their paths from the project's own folder.
    pub resources: Files,
}

pub struct Unit {
    pub source: Source,
    pub outline: Outline,
    /// Why it cannot be given to javac.
    defect: Option<String>,
}

/// What came of compiling, for each unit in the order given.
pub struct Built {
    pub classes: Vec<Files>,
    /// The errors in the unit, or in one that it depends on.
    pub errors: Vec<Option<String>>,
    /// The errors in the submission's own files.
    pub own_errors: String,
    pub warm: bool,
}

impl Project {
    pub fn new(files: Files) -> Self {
        let mut project = Self::default();
        for (name, bytes) in files {
            if !has_extension(&name, "java") {
                project.resources.push((name, bytes));
            // Tests run on the class path, where a module's declaration has no effect.
            } else if !name.ends_with("module-info.java") && !name.ends_with("package-info.java") {
                project.units.push(Unit::new(name, bytes));
            }
        }
        let root = project.units.iter().map(Unit::project_root).min_by_key(|root| root.len());
        let root = root.unwrap_or_default().to_owned();
        for (name, _) in &mut project.resources {
            *name = name.strip_prefix(&root).unwrap_or(name).into();
        }
        project
    }

    /// Messages name its files as beneath `folder`.
    pub fn of_staff(files: Files, folder: &str) -> Result<Self, Error> {
        let mut project = Self::new(files);
        project
            .units
            .iter_mut()
            .for_each(|unit| unit.source.name = format!("{folder}/{}", unit.source.name));
        match project.units.iter().find_map(|unit| unit.defect.clone()) {
            Some(defect) => Err(Error::Usage(defect)),
            None => Ok(project),
        }
    }

    /// Leaves out a submission's tests, and the files that serve only those.
    pub fn leave_out_own_tests(&mut self, staff: &[&Project], notes: &mut Vec<String>) {
        let (tests, mut rest): (Vec<_>, Vec<_>) = self.units.iter().partition(|u| u.is_own_test());
        let mut spare: HashSet<_> = tests.iter().map(|unit| unit.source.name.clone()).collect();
        let imports_junit = |unit: &Unit| unit.outline.imports.iter().any(|i| i.contains("junit."));
        let has_leftovers = !tests.is_empty() || rest.iter().any(|unit| imports_junit(unit));
        if has_leftovers && self.units.len() <= MAX_UNITS_TO_RELATE {
            let mut users: Vec<_> = staff.iter().flat_map(|project| &project.units).collect();
            while let Some(user) = users.pop() {
                users.extend(rest.extract_if(.., |unit| user.uses(unit) || user.quotes(unit)));
            }
            let mut left_out = tests;
            left_out.extend(rest.extract_if(.., |unit| imports_junit(unit)));
            while let Some(gone) = left_out.pop() {
                spare.insert(gone.source.name.clone());
                left_out.extend(rest.extract_if(.., |unit| unit.uses(gone)));
            }
        }
        self.leave_out(notes, |unit| spare.contains(&unit.source.name).then(|| OWN_TEST.into()));
    }

    /// The resources, by their paths on the class path.
    pub fn class_path(&self) -> impl Iterator<Item = (String, Vec<u8>)> {
        self.resources.iter().map(|(name, bytes)| {
            let path = ROOTS.iter().find_map(|root| name.strip_prefix(root));
            (path.unwrap_or(name).into(), bytes.clone())
        })
    }

    /// Leaves out the units for which `reason` gives one.
    pub fn leave_out(
        &mut self,
        notes: &mut Vec<String>,
        mut reason: impl FnMut(&Unit) -> Option<String>,
    ) {
        self.units.retain(|unit| {
            let note = reason(unit).map(|why| format!("left out {:?}: {why}", unit.source.name));
            let is_kept = note.is_none();
            notes.extend(note);
            is_kept
        });
    }

    /// Leaves out a submission's copies of the staff's files, and its spare copies of its own.
    pub fn defer_to(&mut self, staff: &[&Project], notes: &mut Vec<String>) {
        let staff = || staff.iter().flat_map(|project| &project.units);
        let theirs: HashSet<_> = staff().flat_map(Unit::class_names).collect();
        self.leave_out(notes, |unit| {
            let name = unit.class_names().find(|name| theirs.contains(name))?;
            Some(format!("the course has its own {name}"))
        });
        self.units.sort_by_cached_key(|unit| {
            (unit.proper_name().is_some(), unit.project_root().len(), unit.source.name.len())
        });
        let mut first = HashMap::new();
        self.leave_out(notes, |unit| {
            // Files that merely share a helper class are in error, and javac will say so.
            let main = unit.outline.top_level().min_by_key(|class| !class.is_public)?;
            let name = unit.outline.qualified(&main.name);
            let first = first.entry(name.clone()).or_insert(unit.source.name.clone());
            (*first != unit.source.name).then(|| format!("{first:?} declares {name} too"))
        });
        // A class's author is told by its source's name.
        let mut names: HashSet<_> = staff().map(|unit| unit.source.name.clone()).collect();
        let mut folders = (1..).map(|number| format!("submission-{number}/"));
        for unit in &mut self.units {
            let name = unit.proper_name().unwrap_or(unit.source.name.clone());
            let mut spellings =
                [String::new()].into_iter().chain(&mut folders).map(|folder| folder + &name);
            unit.source.name =
                spellings.find(|name| names.insert(name.clone())).unwrap_or_default();
        }
    }
}

impl Unit {
    pub fn new(name: String, bytes: Vec<u8>) -> Self {
        let outline = Outline::of(&String::from_utf8_lossy(&bytes));
        match Source::decode(name.clone(), &bytes, Default::default()) {
            Ok(source) => Self { source, outline, defect: None },
            Err(error) => {
                let defect = error.to_string().lines().next().map(|line| format!("{line}\n"));
                Self { source: Source::new(name, ""), outline, defect }
            }
        }
    }

    pub fn class_names(&self) -> impl Iterator<Item = String> {
        self.outline.top_level().map(|class| self.outline.qualified(&class.name))
    }

    /// Whether its code may mean a class of `other`. It errs on the side of yes.
    pub fn uses(&self, other: &Unit) -> bool {
        let names = other.outline.top_level().map(|class| &*class.name);
        let stem = other.outline.classes.is_empty().then(|| other.stem());
        // An import of that very name hides a class of the same package.
        let is_hidden = |name: &str| {
            other.outline.package == self.outline.package
                && self
                    .outline
                    .import_of(name)
                    .is_some_and(|it| it != other.outline.qualified(name))
        };
        self.outline.sees(&other.outline.package)
            && names.chain(stem).any(|name| self.outline.words.contains(name) && !is_hidden(name))
    }

    /// Whether it may find a class of `other` by reflection.
    pub fn quotes(&self, other: &Unit) -> bool {
        other.outline.top_level().any(|class| self.outline.quoted.contains(&class.name))
    }

    pub fn is_own_test(&self) -> bool {
        self.outline.words.contains("junit") && self.outline.has_tests()
            || is_in(&self.source.name, "src/test")
    }

    pub fn stem(&self) -> &str {
        self.split().1
    }

    /// Its folder, with a final slash, and its file's stem.
    fn split(&self) -> (&str, &str) {
        let name = &self.source.name;
        let (folder, file) = name.split_at(name.rfind('/').map_or(0, |slash| slash + 1));
        (folder, file.rsplit_once('.').map_or(file, |(stem, _)| stem))
    }

    /// The name that javac requires, if a learning platform or a browser has changed it.
    fn proper_name(&self) -> Option<String> {
        let (folder, stem) = self.split();
        let public = self.outline.top_level().find(|class| class.is_public);
        let name = format!("{folder}{}.java", public.map_or(stem, |class| &class.name));
        (name != self.source.name).then_some(name)
    }

    fn project_root(&self) -> &str {
        let package = format!("{}/", self.outline.package.replace('.', "/"));
        let folder = self.split().0;
        let folder = folder.strip_suffix(&package).filter(|_| package != "/").unwrap_or(folder);
        let above =
            |root: &&str| folder.strip_suffix(root).filter(|a| a.is_empty() || a.ends_with('/'));
        ROOTS.iter().find_map(above).unwrap_or(folder)
    }
}

/// Drops what would give a course's sources away, or pass in a submission's stead: copies of
/// sources, and of a whole Maven or Gradle project the reference solution and what was built.
pub fn keep_only_tests(files: &mut Files) {
    files.retain(|(name, _)| !BACKUPS.iter().any(|end| name.ends_with(&format!(".java{end}"))));
    if !files.iter().any(|(name, _)| has_extension(name, "java") && is_in(name, "src/test")) {
        return;
    }
    let above_src = |name: &String| Some(name[..format!("/{name}").find("/src/")?].to_owned());
    let modules: HashSet<_> = files.iter().filter_map(|(name, _)| above_src(name)).collect();
    let is_built = |name: &str| {
        let mut starts = ["target/", "build/"].into_iter().flat_map(|it| name.match_indices(it));
        starts.any(|(at, _)| modules.contains(&name[..at]))
    };
    let is_solution = |name: &str| is_in(name, "src/main") && !is_in(name, "src/test");
    files.retain(|(name, _)| !is_solution(name) && !is_built(name));
}

fn is_in(path: &str, folder: &str) -> bool {
    format!("/{path}").contains(&format!("/{folder}/"))
}

/// Of files with one path, keeps the last.
pub fn last_of_each(files: impl Iterator<Item = (String, Vec<u8>)>) -> Files {
    files.collect::<BTreeMap<_, _>>().into_iter().collect()
}

/// What a cell's work directory starts with. A later project's file replaces an earlier one's.
pub fn work_files(projects: &[&Project]) -> Vec<(PathBuf, Vec<u8>)> {
    let files = last_of_each(projects.iter().flat_map(|project| project.resources.iter().cloned()));
    files.into_iter().map(|(name, bytes)| (name.into(), bytes)).collect()
}

/// Compiles the submission with the provided code, and then the tests, which those cannot see.
/// A file with errors is dropped with all that depends on it, and the rest is compiled again.
pub fn build(grading: &Grading, own: &[Unit], tests: &[Unit]) -> Result<Built, Error> {
    let course = grading.course;
    let units: Vec<_> = own.iter().chain(&course.provided.units).chain(tests).collect();
    let first_test = units.len() - tests.len();
    let index: HashMap<_, _> =
        (0..).zip(&units).map(|(at, unit)| (&*unit.source.name, at)).collect();
    let (classes, errors) = (vec![Files::new(); units.len()], vec![None; units.len()]);
    let mut built = Built { classes, errors, own_errors: String::new(), warm: true };
    let defects = (0..).zip(&units).filter_map(|(at, unit)| Some((at, unit.defect.clone()?)));
    let mut found: Vec<(usize, String)> = defects.collect();
    // javac stops at 100 errors, so each of the course's files may take a round of its own.
    let mut own_rounds = 0;
    for _ in 0..=units.len() {
        own_rounds += usize::from(found.iter().any(|(at, _)| *at < own.len()));
        if own_rounds == MAX_ROUNDS {
            break;
        }
        built
            .own_errors
            .extend(found.iter().filter(|(at, _)| *at < own.len()).map(|(_, text)| &**text));
        built.blame(&units, first_test, found);
        let sound = |at: &usize| built.errors[*at].is_none();
        let stages = [0..first_test, first_test..units.len()]
            .map(|stage| stage.filter(sound).map(|at| &units[at].source).collect::<Vec<_>>());
        let has_work =
            if tests.is_empty() { built.own_errors.is_empty() } else { !stages[1].is_empty() };
        if !has_work {
            return Ok(built);
        }
        let compiled = grading.cancel.with_control(|control| {
            course.skep.compile_in_stages(&stages, &Code::default(), &course.options, control)
        });
        match compiled {
            Ok(compiled) => {
                for (class, origin) in compiled.classes.into_iter().zip(compiled.origins) {
                    let at =
                        index.get(&*origin).ok_or(Error::Failed("the compiler failed".into()))?;
                    built.classes[*at].push(class);
                }
                built.warm = compiled.warm;
                return Ok(built);
            }
            Err(Error::Compile(messages)) => {
                found = errors_by_unit(&messages, &index, own.len());
                if found.is_empty() {
                    return Err(Error::Compile(without_quotes(&messages)));
                }
            }
            Err(error) => return Err(error),
        }
    }
    Err(Error::Compile(built.own_errors + "error: too many files have errors\n"))
}

impl Built {
    fn blame(&mut self, units: &[&Unit], first_test: usize, mut broken: Vec<(usize, String)>) {
        /// A test's message need not repeat all of the submission's.
        const MAX_BYTES: usize = 4 << 10;
        for (at, text) in &mut broken {
            text.truncate((0..=MAX_BYTES).rfind(|&end| text.is_char_boundary(end)).unwrap_or(0));
            self.errors[*at] = Some(text.clone());
        }
        while let Some((at, text)) = broken.pop() {
            for user in (if at < first_test { 0 } else { first_test })..units.len() {
                if self.errors[user].is_none() && units[user].uses(units[at]) {
                    self.errors[user] = Some(text.clone());
                    broken.push((user, text.clone()));
                }
            }
        }
    }
}

/// Divides javac's errors among the units. Only the first `own` have their lines quoted.
pub fn errors_by_unit(
    messages: &str,
    index: &HashMap<&str, usize>,
    own: usize,
) -> Vec<(usize, String)> {
    let (mut errors, mut current) = (BTreeMap::<_, String>::new(), None);
    let lines: Vec<_> = messages.split_inclusive('\n').collect();
    for (number, line) in lines.iter().enumerate() {
        let unit_before = |label| {
            let place = line.match_indices(label).map(|(at, _)| &line[..at]);
            place.filter_map(|place| index.get(place.rsplit_once(':')?.0)).next().copied()
        };
        let is_quote = lines.get(number + 1).is_some_and(|next| is_caret(next));
        if let Some(unit) = unit_before(": error: ") {
            current = Some(unit);
        } else if unit_before(": warning: ").is_some()
            || !is_quote && !line.starts_with([' ', '\t', '^'])
        {
            current = None;
        }
        if let Some(unit) = current {
            errors.entry(unit).or_default().push_str(line);
        }
    }
    let shown = |(unit, text): (usize, String)| {
        (unit, if unit < own { text } else { without_quotes(&text) })
    };
    errors.into_iter().map(shown).collect()
}

/// javac quotes a line of source, and puts a caret beneath it.
fn without_quotes(messages: &str) -> String {
    let mut kept = Vec::new();
    for line in messages.split_inclusive('\n') {
        if is_caret(line) { kept.truncate(kept.len().saturating_sub(1)) } else { kept.push(line) }
    }
    // Messages that were cut short may end in a quote.
    kept.pop_if(|last| !last.ends_with('\n') || !last.contains(':'));
    kept.concat()
}

fn is_caret(line: &str) -> bool {
    line.trim() == "^"
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn many_files_of_one_name_get_short_names_of_their_own() {
        let mut project = Project::new(vec![("A.java".into(), Vec::new()); 1000]);
        project.defer_to(&[], &mut Vec::new());
        let names: HashSet<_> = project.units.iter().map(|unit| &unit.source.name).collect();
        assert_eq!(names.len(), 1000);
        assert!(names.iter().all(|name| name.len() < 30 && name.ends_with("A.java")));
    }
}
