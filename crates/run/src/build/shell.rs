//! The languages of the table: a shell command in one cell to compile, and in another to run.

use std::time::Instant;

use skep_policy::{Limits, Policy};

use super::built::{Built, Program, Script};
use crate::cache::Output;
use crate::language::Language;
use crate::project::{Compilation, stem};
use crate::{
    Control, Error, Io, Job, Options, Project, Remedy, Runner, Status, Target, collect, report,
};

/// The limit is on CPU time, which load does not change. This bounds a compiler that waits.
const WALL_PER_CPU: u32 = 3;
const COMPILER_OUTPUT: u64 = 1 << 20;
/// A compiler whose command names this file is given it.
const FLUSH: (&str, &str) = ("/tmp/skep-flush.c", include_str!("flush.c"));

pub fn build(
    runner: &Runner,
    language: &Language,
    project: &Project,
    options: &Options,
    control: &Control,
) -> Result<Built, Error> {
    let program = Some(Program::Shell(script(language, &language.run, project)?.into()));
    let Some(command) = &language.compile else {
        let files = project.files.clone().into_iter().collect();
        return Ok(Built { compilation: None, program, files });
    };
    let compiler = script(language, command, project)?;
    let Output { compilation, files } = runner
        .build_once(options, project, || compile(runner, &compiler, project, options, control))?;
    let program = program.filter(|_| files.is_some());
    // Only its work directory comes out of the compiler's cell.
    let in_tmp = project.files.iter().filter(|(path, _)| path.starts_with('/'));
    let mut files = files.unwrap_or_default();
    files.extend(in_tmp.map(|(path, bytes)| (path.clone(), bytes.clone())));
    Ok(Built { compilation: Some(compilation), program, files })
}

/// A compiler has none of the policy's grants, and limits of its own.
fn compile(
    runner: &Runner,
    compiler: &Script,
    project: &Project,
    options: &Options,
    control: &Control,
) -> Result<Output, Error> {
    let time = options.policy.limits.compile_time();
    let limits = Limits {
        cpu: Some(time),
        time: Some(time.saturating_mul(WALL_PER_CPU)),
        memory: Some(options.policy.limits.compile_memory()),
        output: Some(COMPILER_OUTPUT),
        ..Limits::default()
    };
    let policy = Policy { limits, deny: options.policy.deny.clone(), ..Policy::default() };
    let flush = compiler.command.contains(FLUSH.0).then(|| (FLUSH.0.into(), FLUSH.1.into()));
    let job = compiler.job(Job {
        args: project.compiler_options.iter().map(Into::into).collect(),
        options: Options { policy, ..options.clone() },
        files: project
            .files
            .iter()
            .map(|(path, bytes)| (path.into(), bytes.clone()))
            .chain(flush)
            .collect(),
        keep_work: true,
        control: Some(control.clone()),
        ..Job::new(Target::Program("/bin/sh".into()))
    });
    let (started, mut output, mut errors) = (Instant::now(), Vec::new(), Vec::new());
    let finished = runner.run(&job, Io { merge: true, ..Io::new(&mut output, &mut errors) });
    let report = finished.report;
    let mut messages = skep_text::terminal::lines(&String::from_utf8_lossy(&output)).into_owned();
    let files = match (report.status, finished.work) {
        (Status::Ok, Some(work)) => match collect::everything(&work) {
            Ok(files) => Some(files),
            Err(error) => {
                messages += &format!("cannot keep the compiled files: {error}\n");
                if !collect::is_guests_fault(&error) {
                    return Err(Error::Failed(messages));
                }
                None
            }
        },
        (Status::Error | Status::Rejected, _) => {
            return Err(Error::Failed(report.message.unwrap_or_default()));
        }
        // The shell's codes for a program that it cannot start. Without a source, it is the job's own.
        (Status::Exit, _)
            if matches!(report.exit_code, Some(126 | 127))
                && compiler.language.source.is_some() =>
        {
            return Err(Error::Failed(format!(
                "cannot start the compiler: {}",
                messages.trim_end()
            )));
        }
        (Status::Signal, _) => return Err(Error::Interrupted(report.signal.unwrap_or_default())),
        _ => {
            let reached = report.limit.map(|limit| report::describe(limit, &limits));
            messages.extend(reached.map(|what| format!("the compiler reached its {what}\n")));
            None
        }
    };
    let (took, timed_out) =
        (started.elapsed(), matches!(report.status, Status::TimeLimit | Status::CpuLimit));
    let remedy = timed_out.then_some(Remedy::RaiseCompileTime);
    let compilation =
        Compilation { messages, took, timed_out, was_cached: false, warm: report.warm, remedy };
    Ok(Output { compilation, files })
}

/// Gives a command its `$SOURCE` and `{sources}`.
fn script(language: &Language, command: &str, project: &Project) -> Result<Script, Error> {
    let own: Vec<_> = project
        .files
        .keys()
        .filter(|path| language.has_file(path) && !path.starts_with('/'))
        .collect();
    let named = |is_it: &dyn Fn(&str) -> bool| own.iter().copied().find(|path| is_it(path));
    let entry = (project.entry.as_ref())
        .or_else(|| named(&|path| Some(path) == language.source.as_deref()))
        .or_else(|| named(&|path| ["main", "__main__"].contains(&&*stem(path).to_lowercase())))
        .or_else(|| named(&|_| own.len() == 1));
    if entry.is_none() && ["$SOURCE", "${SOURCE%"].iter().any(|name| command.contains(name)) {
        return Err(match own.len() {
            0 => Error::NotFound(format!("there is no file of {}", language.title())),
            _ => {
                let names: Vec<_> = own.iter().take(10).map(|path| format!("{path:?}")).collect();
                let problem = format!("any of these may be the program: {}", names.join(", "));
                Error::Unmet(problem, Remedy::ChooseEntry)
            }
        });
    }
    // A name that begins with a dash, or with `@`, would be taken for an option.
    let as_path = |name: &String| match name.starts_with(['-', '@', '+']) {
        true => format!("./{name}"),
        false => name.clone(),
    };
    let sources = match entry {
        Some(entry) if project.only_reachable => vec![entry],
        _ => own,
    };
    let quoted =
        sources.into_iter().map(|name| format!("'{}'", as_path(name).replace('\'', r"'\''")));
    Ok(Script {
        language: language.clone(),
        command: command.replace("{sources}", &quoted.collect::<Vec<_>>().join(" ")),
        source: entry.map(as_path).unwrap_or_default(),
    })
}
