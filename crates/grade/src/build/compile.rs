//! Compiles as much of a submission and its tests as will compile.
//!
//! Where javac finds an error, a method's body is replaced by a stub or a declaration is removed,
//! and the rest is compiled again. So an error fails only the tests that reach it.

use std::collections::{BTreeSet, HashMap, HashSet};

use skep_run::{Code, Error, Remedy, Source};

use super::sift::DOES_NOT_COMPILE;
use crate::files::Files;
use crate::source::edit::{self, Edit};
use crate::source::outline::{Missing, Repair};
use crate::source::unit::{Javac, Unit};

/// javac finds some errors only once others are gone. A real submission's take one or two rounds.
const MAX_ROUNDS: usize = 12;
const MAX_OWN_ERROR_BYTES: usize = 64 << 10;
/// The tester has the real class.
const STUBS: (&str, &str) = (
    "skep/tester/Stubs.java",
    "package skep.tester; public class Stubs { public static native Error reach(int problem); }",
);

#[derive(Clone, Copy, PartialEq)]
pub enum Author {
    Own,
    Provided,
    Test,
}

/// What is to be compiled. The submission and the provided code cannot see the tests.
#[derive(Default)]
pub struct Sources<'s> {
    pub units: Vec<(Author, &'s Unit)>,
    /// The paths of the submission's units that nothing uses. They are left out if they have errors.
    pub spare: HashSet<String>,
    /// Classes that the submission owes and lacks, for which one of the JDK's would stand in.
    pub lacking: Vec<String>,
}

#[derive(Default)]
pub struct Built {
    /// For each unit, in the order given.
    pub classes: Vec<Files>,
    /// By the number that a stub reports.
    pub problems: Vec<Problem>,
    removed: Vec<Removed>,
    /// The errors in the submission's own files.
    pub own_errors: String,
    remedy: Option<Remedy>,
    pub notes: Vec<String>,
    pub is_cold: bool,
}

#[derive(Clone)]
pub struct Problem {
    /// It quotes no line of the course's.
    pub message: String,
    pub author: Author,
    /// Whether every submission would get it.
    pub is_courses: bool,
    pub missing: Option<Missing>,
}

/// A class, or one method of it.
struct Removed {
    class: String,
    signature: Option<String>,
    problem: usize,
}

/// A source as it stands after the rounds so far.
struct Draft {
    /// There is none for one that only stands for an absent class.
    unit: Option<usize>,
    author: Author,
    source: Source,
    /// Why its classes cannot be compiled. Its text then has only their names.
    absence: Option<String>,
}

pub fn build(javac: Javac, sources: &Sources) -> Result<Built, Error> {
    let mut built = Built { classes: vec![Files::new(); sources.units.len()], ..Built::default() };
    let mut drafts = drafts(sources, &mut built);
    for _ in 0..MAX_ROUNDS {
        let mut messages = String::new();
        if drafts.iter().all(|draft| draft.absence.is_none()) {
            match compile(javac, &drafts, &mut built) {
                Ok(()) => return Ok(built),
                // The course's tests may be what failed, or what reached a limit.
                Err(error) => messages = error.into_compile_messages()?,
            }
        }
        if !repair(javac, sources, &mut drafts, &mut built)? {
            return Err(unplaced(javac, drafts, messages));
        }
    }
    Err(Error::Compile(built.own_errors + "error: there are too many errors\n"))
}

impl Problem {
    /// javac's own words, without the line for the student that may come before them.
    pub fn without_advice(&self) -> &str {
        match self.message.split_once('\n') {
            Some((first, rest)) if !first.contains(": error: ") => rest,
            _ => &self.message,
        }
    }
}

impl Built {
    /// The errors in the submission's own files, if it has any.
    pub fn own_error(&self) -> Option<Error> {
        let error = || Error::Compile(self.own_errors.clone()).advised(self.remedy);
        (!self.own_errors.is_empty()).then(error)
    }

    /// The problem for which this method, or a class around it, was removed.
    pub fn removal(&self, class: &str, signature: Option<&str>) -> Option<&Problem> {
        let covers = |it: &&Removed| match (&it.signature, class.strip_prefix(&it.class)) {
            (None, Some(rest)) => rest.is_empty() || rest.starts_with('$'),
            (removed, rest) => rest == Some("") && removed.as_deref() == signature,
        };
        self.removed.iter().find(covers).map(|removed| &self.problems[removed.problem])
    }
}

fn drafts(sources: &Sources, built: &mut Built) -> Vec<Draft> {
    let mut drafts = Vec::new();
    for (at, &(author, unit)) in sources.units.iter().enumerate() {
        let mut source = unit.source.clone();
        if let Some(defect) = &unit.defect {
            built.own_errors += defect;
            built.remedy = built.remedy.or(unit.remedy);
            source.text = empty_classes(&unit.outline.package, unit.simple_names());
        }
        drafts.push(Draft { unit: Some(at), author, source, absence: unit.defect.clone() });
    }
    for class in &sources.lacking {
        let (package, name) = class.rsplit_once('.').unwrap_or(("", class));
        drafts.push(Draft {
            unit: None,
            author: Author::Own,
            source: Source::new(
                format!("skep/{package}/{name}.java"),
                empty_classes(package, [name]),
            ),
            absence: Some(format!("Your submission has no class {class}.\n")),
        });
    }
    drafts
}

fn empty_classes<'n>(package: &str, names: impl IntoIterator<Item = &'n str>) -> String {
    let is_valid = !package.is_empty() && !package.contains('<');
    let heading = if is_valid { format!("package {package};") } else { String::new() };
    let names = BTreeSet::from_iter(names);
    names.into_iter().fold(heading, |text, name| text + &format!(" public class {name} {{}}"))
}

fn compile(javac: Javac, drafts: &[Draft], built: &mut Built) -> Result<(), Error> {
    let stubs = Source::new(STUBS.0, STUBS.1);
    let mut stages =
        vec![Vec::from_iter((!built.problems.is_empty()).then_some(&stubs)), Vec::new()];
    for draft in drafts {
        stages[usize::from(draft.author == Author::Test)].push(&draft.source);
    }
    stages.retain(|stage| !stage.is_empty());
    if stages.is_empty() {
        return Ok(());
    }
    let compiled = javac.cancel.with_control(|control| {
        javac.skep.compile_in_stages(&stages, &Code::default(), javac.options, control)
    })?;
    let units: HashMap<_, _> = drafts.iter().map(|it| (&*it.source.name, it.unit)).collect();
    for (class, origin) in compiled.classes.into_iter().zip(compiled.origins) {
        if let Some(&Some(unit)) = units.get(&*origin) {
            built.classes[unit].push(class);
        }
    }
    built.is_cold |= !compiled.warm;
    Ok(())
}

/// Edits the drafts, and returns whether that changed anything.
fn repair(
    javac: Javac,
    sources: &Sources,
    drafts: &mut Vec<Draft>,
    built: &mut Built,
) -> Result<bool, Error> {
    let letter = |draft: &Draft| match draft.author {
        _ if draft.absence.is_some() => 'a',
        Author::Own => 'o',
        Author::Provided => 'p',
        Author::Test => 't',
    };
    let stubs = Source::new(STUBS.0, STUBS.1);
    let question = ["repair".into(), drafts.iter().map(letter).chain(['p']).collect()];
    let texts: Vec<_> = drafts.iter().map(|draft| &draft.source).chain([&stubs]).collect();
    let (repair, warm): (Repair, _) = javac.ask(&question, &texts)?;
    built.is_cold |= !warm;
    let malformed = || Error::Failed("the compiler's answer is malformed".into());

    let (first, count) = (built.problems.len(), repair.problems.len());
    let mut left_out = BTreeSet::new();
    for problem in repair.problems {
        let draft = drafts.get(problem.unit).ok_or_else(malformed)?;
        let (author, is_own) = (draft.author, letter(draft) == 'o');
        let message = problem.message.or(draft.absence.clone()).unwrap_or_default();
        let unit = draft.unit.map(|unit| sources.units[unit].1).filter(|_| is_own);
        match unit {
            Some(unit) if sources.spare.contains(&unit.path) => {
                let note = format!("left out {:?}: {DOES_NOT_COMPILE}", unit.path);
                built.notes.extend(left_out.insert(problem.unit).then_some(note));
            }
            Some(_) if built.own_errors.len() < MAX_OWN_ERROR_BYTES => built.own_errors += &message,
            _ => {}
        }
        built.problems.push(Problem {
            message: shortened(message),
            author,
            is_courses: problem.is_courses,
            missing: problem.missing,
        });
    }
    let mut edits = vec![Vec::new(); drafts.len()];
    for patch in repair.edits {
        let problem =
            (patch.problem < count).then_some(first + patch.problem).ok_or_else(malformed)?;
        let text = patch.text.replace('#', &problem.to_string());
        edits.get_mut(patch.unit).ok_or_else(malformed)?.push(Edit {
            start: patch.start,
            end: patch.end,
            text,
        });
        let signature = patch.signature;
        built.removed.extend(patch.class.map(|class| Removed { class, signature, problem }));
    }
    let (mut is_changed, mut at) = (false, 0);
    drafts.retain_mut(|draft| {
        let is_kept = draft.absence.is_none() && !left_out.contains(&at);
        is_changed |= !is_kept || !edits[at].is_empty();
        draft.source.text = edit::apply(&draft.source.text, std::mem::take(&mut edits[at]));
        at += 1;
        is_kept
    });
    Ok(is_changed)
}

/// For an error that shows only as classes are written, such as a method that is too large.
/// javac's messages are the student's to see only if they arise without the tests.
fn unplaced(javac: Javac, mut drafts: Vec<Draft>, messages: String) -> Error {
    let classes =
        vec![Files::new(); drafts.iter().filter_map(|it| it.unit).max().map_or(0, |at| at + 1)];
    drafts.retain(|draft| draft.author != Author::Test);
    let stub =
        Problem { message: String::new(), author: Author::Own, is_courses: false, missing: None };
    let mut built = Built { classes, problems: vec![stub], ..Built::default() };
    compile(javac, &drafts, &mut built).err().unwrap_or_else(|| {
        let first = messages.lines().next().unwrap_or_default();
        Error::Usage(format!("the course's tests do not compile: {first}"))
    })
}

/// A test's message need not repeat all of the submission's.
fn shortened(mut message: String) -> String {
    const MAX_BYTES: usize = 4 << 10;
    message.truncate((0..=MAX_BYTES).rfind(|&end| message.is_char_boundary(end)).unwrap_or(0));
    message
}
