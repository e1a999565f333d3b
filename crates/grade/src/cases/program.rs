//! Builds a submission in any language of the table.

use std::collections::BTreeMap;

use skep_run::buffers::keep_buffers;
use skep_run::language::{JAVA, JUNIT, Language, Languages, PYTHON_2};
use skep_run::{Error, Job, Options, Project, Target, has_extension};
use skep_text::units::{self, show_size};

use super::content::Content;
use super::java;
use crate::course::{Course, Grading};
use crate::files::Files;
use crate::results::Graded;

/// What a course says of how submissions are built.
#[derive(Clone, Default)]
pub(crate) struct Choice {
    /// It has no files. If it has no language either, the submission's files tell that.
    pub project: Project,
    /// The main class, or the file to start from.
    pub main: Option<String>,
    /// The course's starter files, which also decide the language.
    pub provided: Files,
    /// A contest's languages. With none, all are allowed.
    pub allowed: Vec<String>,
    /// What a contest adds to a submission, by the name of a language or by `default`.
    pub included: BTreeMap<String, Files>,
    pub max_bytes: Option<u64>,
}

/// The texts that a problem package puts in place of each `{{name}}`.
#[derive(Clone, Default)]
pub(crate) struct Constants(pub Vec<(String, String)>);

impl Choice {
    /// Refuses a language that is not there, or in which denials could not be enforced.
    pub(super) fn check(&self, course: &Course) -> Result<(), Error> {
        let Some(name) = self.named_language() else { return Ok(()) };
        let language = course.skep.languages().named(name).map_err(Error::Usage)?;
        if denies_code(course) && !language.is_java() {
            return Err(Error::Usage(format!("code can be denied in Java, but not in {name:?}")));
        }
        Ok(())
    }

    fn named_language(&self) -> Option<&str> {
        Some(self.project.language.as_str()).filter(|name| !name.is_empty())
    }

    fn language<'c>(&self, course: &'c Course, files: &Files) -> Result<&'c Language, Error> {
        let languages = course.skep.languages();
        let has_starter_code = self.provided.iter().any(|(name, _)| is_source(languages, name));
        match self.named_language() {
            Some(name) => languages.named(name).map_err(Error::Usage),
            // Another language would be a way round what is denied.
            None if denies_code(course) => languages.named(JAVA).map_err(Error::Usage),
            None => language_of(languages, if has_starter_code { &self.provided } else { files }),
        }
    }
}

impl Constants {
    pub fn replace(&self, text: &str) -> String {
        let replace = |text: String, (name, value): &(String, String)| {
            text.replace(&format!("{{{{{name}}}}}"), value)
        };
        self.0.iter().fold(text.into(), replace)
    }

    pub fn replace_in(&self, files: &mut Files) {
        for (_, bytes) in files.iter_mut().filter(|_| !self.0.is_empty()) {
            if let Ok(text) = str::from_utf8(bytes) {
                *bytes = self.replace(text).into();
            }
        }
    }
}

/// The job that each case fills in.
pub(super) fn job(
    grading: &Grading,
    mut files: Files,
    choice: &Choice,
    graded: &mut Graded,
) -> Result<Job, Error> {
    let size: u64 = files.iter().map(|(_, bytes)| bytes.len() as u64).sum();
    if let Some(limit) = choice.max_bytes.filter(|&limit| size > limit) {
        return Err(Error::Rejected(format!("a submission is limited to {}", show_size(limit))));
    }
    let language = choice.language(grading.course, &files)?;
    let names = || [&language.name].into_iter().chain(&language.aliases);
    if !choice.allowed.is_empty() && !names().any(|name| choice.allowed.contains(name)) {
        return Err(Error::Rejected(format!(
            "the problem allows only {}",
            choice.allowed.join(", ")
        )));
    }
    let included = names().find_map(|name| choice.included.get(name));
    let included = included.or(choice.included.get("default")).into_iter().flatten();
    // With an entry, the caller has chosen the files, and none is to be left out for it.
    let is_java = [JAVA, JUNIT].contains(&language.name.as_str()) && choice.project.entry.is_none();
    if is_java && choice.included.is_empty() {
        return java::job(grading, files, choice.main.as_deref(), graded);
    }
    if choice.project.entry.is_none() {
        remove_top_folders(&mut files, language);
    }
    let files: BTreeMap<_, _> = files.into_iter().chain(included.cloned()).collect();
    if is_java {
        return java::job(grading, files.into_iter().collect(), choice.main.as_deref(), graded);
    }
    other_job(grading, language, files, choice, graded)
}

fn other_job(
    grading: &Grading,
    language: &Language,
    mut files: BTreeMap<String, Vec<u8>>,
    choice: &Choice,
    graded: &mut Graded,
) -> Result<Job, Error> {
    let (runner, options) = (&grading.course.skep, &grading.course.options);
    // A program of several files and scripts has no ending of its own.
    if language.source.is_some() && !files.keys().any(|name| language.has_file(name)) {
        let title = language.title();
        return Err(Error::Compile(format!("error: the submission has no source in {title}\n")));
    }
    files.extend(choice.provided.iter().cloned());
    for (name, bytes) in files
        .iter_mut()
        .filter(|(name, _)| language.has_file(name) && is_source(runner.languages(), name))
    {
        match options.encoding.decode(bytes) {
            Ok(text) => *bytes = text.replace("\r\n", "\n").into(),
            // Its compiler knows whether those bytes matter.
            Err(stray) => graded.notes.push(format!("{name}:{}: {stray}", stray.line)),
        }
    }
    let (main_class, main_file) = match language.is_java() {
        true => (choice.main.clone(), None),
        false => (None, choice.main.clone()),
    };
    if let Some(entry) = main_file.as_ref().filter(|entry| !files.contains_key(*entry)) {
        return Err(Error::Rejected(format!("the submission has no file {entry:?}")));
    }
    let (language, entry) = (language.name.clone(), choice.project.entry.clone().or(main_file));
    let project = Project { language, files, entry, ..choice.project.clone() };
    // Its sources have just been decoded.
    let options = &Options { encoding: Default::default(), ..options.clone() };
    let built = grading.cancel.with_control(|control| runner.build(&project, options, control));
    let built = built.map_err(|error| match error {
        // It is for the student to say which file is the program.
        Error::Unmet(problem, _) => Error::Rejected(problem + "; call it main"),
        other => other,
    })?;
    graded.warm &= built.compilation.as_ref().is_none_or(|it| it.warm || it.was_cached);
    let base = Job::new(Target::Program(Default::default()));
    let mut options = options.clone();
    keep_buffers(&mut options.policy);
    let stack_size = stack_size(&options);
    built.job(Job { options, main_class, stack_size, ..base })
}

/// Whether this is a source in some language, and not something compiled.
pub(crate) fn is_source(languages: &Languages, name: &str) -> bool {
    languages.of_file(name).is_some()
        && !["jar", "class"].iter().any(|kind| has_extension(name, kind))
}

pub(super) fn language_of<'l>(
    languages: &'l Languages,
    files: &Files,
) -> Result<&'l Language, Error> {
    let is_in = |name: &str, wanted| languages.of_file(name).is_some_and(|it| it.name == wanted);
    let asks_for_python_2 = |(name, bytes): &(String, Vec<u8>)| {
        let line = bytes.split(|&byte| byte == b'\n').next().unwrap_or_default();
        is_in(name, "python")
            && line.starts_with(b"#!")
            && line.windows(7).any(|it| it == b"python2")
    };
    if files.iter().any(asks_for_python_2) {
        return languages.named(PYTHON_2).map_err(Error::Usage);
    }
    // A shell script beside other sources is there to build or to try them.
    let names = files.iter().map(|(name, _)| name.as_str());
    let has_others = names.clone().any(|name| is_source(languages, name) && !is_in(name, "bash"));
    languages
        .of_files(names.filter(|name| !has_others || !is_in(name, "bash")))
        .map_err(Error::Usage)
}

pub(crate) fn read_all(contents: Vec<(String, Content)>) -> Result<Files, Error> {
    let read = |(name, content)| match content {
        Content::File(path) => Ok((name, std::fs::read(&path).map_err(Error::reading(&path))?)),
        Content::Bytes(bytes) => Ok((name, bytes)),
    };
    contents.into_iter().map(read).collect()
}

/// Moves a project that lies in a folder of its own to the top, where the course's files go.
fn remove_top_folders(files: &mut Files, language: &Language) {
    while let Some((first, _)) = files.iter().find(|(name, _)| language.has_file(name))
        && let Some(folder) = first.split_once('/').map(|(folder, _)| format!("{folder}/"))
        && files.iter().all(|(name, _)| name.starts_with(&folder))
    {
        files.iter_mut().for_each(|(name, _)| drop(name.drain(..folder.len())));
    }
}

fn denies_code(course: &Course) -> bool {
    let policy = &course.options.policy;
    !policy.deny_code.is_empty() || !policy.rules.calls.is_empty()
}

/// `--stack` holds for every language.
fn stack_size(options: &Options) -> Option<u64> {
    let mut options = options.java.jvm_options.iter().rev();
    units::size(options.find_map(|option| option.strip_prefix("-Xss"))?).ok()
}
