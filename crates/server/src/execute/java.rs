//! Java, through the warm path: sources, classes and jars, straight from memory.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Instant;

use skep_class::Outline;
use skep_run::{Code, Error, Job, Part, Source, Target};

use super::{Attempt, Built};
use crate::task::{Compilation, Files};

impl Attempt<'_> {
    pub(super) fn java_job(&mut self) -> Result<Job, Error> {
        let task = self.task;
        let code = self.code()?;
        let main_class = task.main.clone().or_else(|| main_class_of(task.entry.as_deref()?, &code));
        let mut job = self.job(Target::Code(Arc::new(code)));
        (job.main_class, job.require_return) = (main_class, task.require_return);
        job.files = data(&task.files).map(|(path, bytes)| (path.into(), bytes.to_vec())).collect();
        // A JVM has no limit for one file, so the disk is held near it, in steps that keep cells alike.
        if let Some(size) = task.limits.file_size {
            let given =
                job.files.iter().map(|(_, bytes)| bytes.len().next_multiple_of(4096) as u64);
            let limits = &mut job.options.policy.limits;
            limits.disk = Some(limits.disk().min((size + given.sum::<u64>()).next_power_of_two()));
        }
        Ok(job)
    }

    /// The class path: what the sources compile to with the other files beside it, then the jars.
    pub(super) fn code(&mut self) -> Result<Code, Error> {
        let (files, entry) = (&self.task.files, self.task.entry.as_deref());
        let with = |extension| files.iter().filter(move |(path, _)| has_extension(path, extension));
        // A class file is found by the name that it gives itself, wherever it was put.
        let classes = with("class").map(|(path, bytes)| {
            let named = Outline::of(bytes).map(|class| class.name.replace('.', "/") + ".class");
            (named.unwrap_or_else(|| path.clone()), bytes.to_vec())
        });
        let mut loose: Vec<_> = classes.collect();
        let jars = with("jar")
            .map(|(path, bytes)| Part::Jar { name: path.clone(), bytes: bytes.to_vec() });
        let mut code = Code { parts: jars.collect() };

        let sources = sources(files, entry)?;
        if !sources.is_empty() {
            let mut class_path = code.clone();
            class_path.parts.extend((!loose.is_empty()).then(|| Part::Files(loose.clone())));
            let inputs =
                ["java", "class", "jar"].map(|extension| with(extension).collect::<Vec<_>>());
            let compiled =
                self.compile(&(entry, inputs), |this| this.javac(&sources, &class_path))?;
            let fresh: HashSet<_> = compiled.iter().map(|(path, _)| path).collect();
            loose.retain(|(path, _)| !fresh.contains(path));
            loose.splice(..0, compiled);
        }
        // With no class of its own, the job's target is its first jar.
        let place = if loose.is_empty() { code.parts.len() } else { 0 };
        let resource =
            |path: &str| path.strip_prefix("src/main/resources/").unwrap_or(path).to_owned();
        loose.extend(data(files).map(|(path, bytes)| (resource(path), bytes.to_vec())));
        code.parts.insert(place, Part::Files(loose));
        Ok(code)
    }

    fn javac(&self, sources: &[Source], class_path: &Code) -> Result<Built, Error> {
        let (started, limit, control) =
            (Instant::now(), self.compile_time(), self.stop.control.clone());
        let alarm = super::alarm(limit, move || control.kill());
        let compiled =
            self.executor.skep.compile(sources, class_path, &self.options, &self.stop.control);
        alarm.abort();
        self.stop.check()?;
        let took = started.elapsed();
        let timed_out = took >= limit;
        let (messages, files) = match compiled {
            // The alarm may have rung, and would then end the guest.
            _ if timed_out => ("error: the compiler ran out of time\n".into(), None),
            Ok(compiled) => (compiled.messages, Some(compiled.classes)),
            Err(Error::Compile(messages)) => (messages, None),
            Err(error) => return Err(error),
        };
        Ok(Built {
            compilation: Compilation { messages, took, timed_out, was_cached: false },
            files,
        })
    }
}

/// All the sources or, as javac finds them, the entry and those that it leads to by name.
fn sources(files: &Files, entry: Option<&str>) -> Result<Vec<Source>, Error> {
    let is_source = |path: &str| has_extension(path, "java") && stem(path) != "module-info";
    let (mut pending, mut others): (Vec<_>, Vec<_>) = files
        .iter()
        .filter(|(path, _)| is_source(path))
        .partition(|(path, _)| entry.is_none_or(|entry| entry == *path));
    let mut sources = Vec::new();
    while let Some((path, bytes)) = pending.pop() {
        let name = format!("{}.java", &path[..path.len() - ".java".len()]);
        let source = Source::decode(name, bytes, Default::default())?;
        if !others.is_empty() {
            let words: HashSet<_> =
                source.text.split(|c: char| !c.is_alphanumeric() && c != '_' && c != '$').collect();
            pending.extend(others.extract_if(.., |(path, _)| words.contains(stem(path))));
        }
        sources.push(source);
    }
    Ok(sources)
}

/// The class that the entry is named for, if it has a main method.
fn main_class_of(entry: &str, code: &Code) -> Option<String> {
    let Some(Part::Files(files)) = code.parts.first() else { return None };
    let named = files.iter().filter(|(path, _)| stem(path) == stem(entry));
    named
        .filter_map(|(_, bytes)| Outline::of(bytes))
        .find(|class| class.main.is_some())
        .map(|class| class.name)
}

/// The files that are not code. The guest finds them in its work directory and on its class path.
fn data(files: &Files) -> impl Iterator<Item = (&String, &serde_bytes::ByteBuf)> {
    let is_code =
        |path: &str| ["java", "class", "jar"].iter().any(|kind| has_extension(path, kind));
    files.iter().filter(move |(path, _)| !is_code(path))
}

fn has_extension(path: &str, extension: &str) -> bool {
    path.rsplit_once('.').is_some_and(|(_, own)| own.eq_ignore_ascii_case(extension))
}

fn stem(path: &str) -> &str {
    let name = path.rsplit('/').next().unwrap_or(path);
    name.rsplit_once('.').map_or(name, |(stem, _)| stem)
}
