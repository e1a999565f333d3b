//! `skep test`.

mod args;
mod sinks;

use std::io;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::Arc;

pub use args::{Args, Comparing, cores};
use sinks::Sinks;
use skep_grade::{
    self as grade, CaseFolder, Grader, HandIn, Manifest, Problem, Selection, Settings, Submission,
};
use skep_run::{Error, Project};

use crate::options;
use crate::terminal::say;

pub fn main(args: Args) -> ExitCode {
    if args.convert_7z {
        return grade::convert_7z(io::stdin(), io::BufWriter::new(io::stdout()), io::stderr())
            .into();
    }
    grade(args).inspect_err(|error| say(error)).unwrap_or(2).into()
}

fn grade(args: Args) -> Result<u8, Error> {
    let suite = [&args.tests, &args.cases, &args.problem].into_iter().flatten().next();
    let suite = suite.map_or(Path::new(""), PathBuf::as_path);
    let manifest = args.manifest.clone().or_else(|| Manifest::file_in(suite));
    let manifest = manifest.filter(|_| args.problem.is_none());
    let own = [
        &args.provided,
        &args.solution,
        &manifest,
        &args.judging.checker,
        &args.judging.interactor,
    ];
    let own = own.into_iter().flatten().chain(args.results.paths());
    let own: Vec<_> = own.map(PathBuf::as_path).chain([suite]).collect();
    let problem = args.problem.as_deref().map(Problem::read).transpose()?.map(Arc::new);
    // With no other submission, a problem's own are held to what it expects of them.
    let checked = problem.clone().filter(|_| args.submissions.is_empty() && args.each.is_none());
    let hand_ins = match &checked {
        Some(problem) => own_submissions(problem)?,
        None => hand_ins(&args.submissions, args.each.as_deref(), &own, problem.is_some())?,
    };
    let is_many = args.each.is_some() || hand_ins.len() > 1 || checked.is_some();
    sinks::check(&args.results, &hand_ins, &own)?;

    let args::Selecting { include, exclude, tag: tags, run_disabled } = args.selection;
    let read =
        |path: &Option<PathBuf>| path.as_deref().map_or(Ok(Vec::new()), Submission::read_files);
    let language = args.judging.language.clone().unwrap_or_default();
    let options = args.options.resolve()?;
    let settings = Settings {
        provided: read(&args.provided)?,
        solution: read(&args.solution)?,
        tests_folder: args.tests.clone(),
        coverage: args.coverage,
        tests_are_program: false,
        selection: Selection { include, exclude, tags, run_disabled },
        manifest: manifest
            .as_deref()
            .map(|path| Manifest::read(path, options.encoding))
            .transpose()?
            .unwrap_or_default(),
        total_time: args.total_time.unwrap_or(grade::DEFAULT_TOTAL_TIME),
        jobs: args.jobs.map_or_else(cores, usize::from),
        main_class: args.judging.main.clone(),
        project: Project { language, ..Project::default() },
        fail_fast: args.judging.fail_fast,
        binary: args.judging.binary,
        options,
    };
    check_language(&settings)?;
    let (skep, mut notes) = (options::skep(), Vec::new());
    let grader = match (problem, &args.tests) {
        (Some(problem), _) => Grader::problem(&skep, problem, settings, &mut notes),
        (None, Some(tests)) => Grader::junit(&skep, Submission::read_files(tests)?, settings),
        (None, None) => {
            let folder = CaseFolder::read(suite, settings.options.encoding)?;
            notes.extend(folder.note(&own).filter(|_| !args.results.student_view));
            if [suite, &suite.join("..")].iter().any(|it| it.join("problem.yaml").is_file()) {
                notes.push("--cases reads no YAML; judge a problem package with --problem".into());
            }
            Grader::cases(&skep, folder.cases, args.judging.resolve()?, settings)
        }
    };
    notes.iter().for_each(say);
    let mut grader = grader?;
    let mut sinks = Sinks::open(&args.results, is_many, checked)?;
    own.into_iter().chain(args.each.as_deref()).for_each(|path| grader.hide(path));
    sinks.show_progress(&mut grader, hand_ins.len());
    let graded = grader.grade_each(&hand_ins, |graded| sinks.add(graded));
    graded
        .and_then(|()| sinks.finish())
        .map_err(|error| Error::Failed(format!("cannot write the results: {error}")))
}

/// In a contest, each file is a submission by itself.
fn hand_ins(
    named: &[PathBuf],
    each: Option<&Path>,
    own: &[&Path],
    is_contest: bool,
) -> Result<Vec<HandIn>, Error> {
    let (mut found, mut notes) = (Vec::new(), Vec::new());
    for paths in named.chunks(if is_contest { 1 } else { named.len().max(1) }) {
        found.extend(HandIn::named(paths)?);
    }
    if let Some(folder) = each {
        found.extend(HandIn::all_in(folder, own, &mut notes)?);
    }
    notes.iter().for_each(say);
    Ok(found)
}

fn own_submissions(problem: &Problem) -> Result<Vec<HandIn>, Error> {
    problem.notes.iter().for_each(say);
    match problem.submissions() {
        paths if paths.is_empty() => {
            Err(Error::Usage("the problem has no submission of its own; name one".into()))
        }
        paths => Ok(paths.chunks(1).map(HandIn::of).collect()),
    }
}

/// Java's options would do nothing if no submission can be in Java. `--stack` is for all.
fn check_language(settings: &Settings) -> Result<(), Error> {
    let (java, name) = (&settings.options.java, &settings.project.language);
    let has_options = java.home.is_some()
        || !java.libs.is_empty()
        || !java.javac_options.is_empty()
        || java.jvm_options.iter().any(|option| !option.starts_with("-Xss"));
    if has_options && options::skep().languages().named(name).is_ok_and(|it| !it.is_java()) {
        return Err(Error::Usage(format!("Java's options do not go with --language {name}")));
    }
    Ok(())
}
