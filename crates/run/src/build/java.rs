//! Java, through the warm path: sources, classes and jars, straight from memory.

use std::collections::HashSet;
use std::time::Instant;

use skep_class::Outline;
use skep_text::decode::Encoding;

use super::built::{Built, Program};
use crate::cache::Output;
use crate::compile::{Compiled, Failure};
use crate::project::{Compilation, has_extension, stem};
use crate::{Code, Control, Error, Options, Part, Project, Runner, Source};

/// The class path is what the sources compile to, with the other files beside it, then the jars.
pub fn build(
    runner: &Runner,
    project: &Project,
    options: &Options,
    control: &Control,
) -> Result<Built, Error> {
    let (files, entry) = (&project.files, project.entry.as_deref());
    let with = |extension| files.iter().filter(move |(path, _)| is_code(path, extension));
    // A class file is found by the name that it gives itself, wherever it was put.
    let classes = with("class").map(|(path, bytes)| {
        let named = Outline::of(bytes).map(|class| class.name.replace('.', "/") + ".class");
        (named.unwrap_or_else(|| path.clone()), bytes.clone())
    });
    let mut loose: Vec<_> = classes.collect();
    let mut jars: Vec<_> = with("jar").collect();
    jars.sort_by_key(|(path, _)| Some(path.as_str()) != entry);
    let jars = jars
        .into_iter()
        .map(|(name, bytes)| Part::Jar { name: name.clone(), bytes: bytes.clone() });
    let mut code = Code { parts: jars.collect() };

    let mut compilation = None;
    if with("java").any(|(path, _)| is_source(path)) {
        let mut class_path = code.clone();
        class_path.parts.extend((!loose.is_empty()).then(|| Part::Files(loose.clone())));
        let inputs = ["java", "class", "jar"].map(|kind| with(kind).collect::<Vec<_>>());
        let output =
            runner.build_once(options, &(entry, project.only_reachable, inputs), || {
                compile(runner, project, &class_path, options, control)
            })?;
        compilation = Some(output.compilation);
        let Some(compiled) = output.files else {
            return Ok(Built { compilation, program: None, files: Vec::new() });
        };
        let fresh: HashSet<_> = compiled.iter().map(|(path, _)| path).collect();
        loose.retain(|(path, _)| !fresh.contains(path));
        loose.splice(..0, compiled);
    }
    let declared = |entry: &str| {
        main_class_declared_in(files.get(entry).filter(|_| is_source(entry))?, &loose)
    };
    let main_class =
        entry.and_then(|entry| main_class_of(entry, &loose).or_else(|| declared(entry)));
    // The first part is the job's target.
    let starts_from_jar =
        loose.is_empty() || entry.is_some_and(|entry| has_extension(entry, "jar"));
    let place = if starts_from_jar { code.parts.len() } else { 0 };

    // The guest finds the other files in its work directory and on its class path.
    let is_data = |path: &str| !["java", "class", "jar"].iter().any(|it| is_code(path, it));
    let data = files.iter().filter(|(path, _)| is_data(path));
    let data: Vec<_> = data.map(|(path, bytes)| (path.clone(), bytes.clone())).collect();
    let resource = |path: &str| path.strip_prefix("src/main/resources/").unwrap_or(path).to_owned();
    let resources = data.iter().filter(|(path, _)| !path.starts_with('/'));
    loose.extend(resources.map(|(path, bytes)| (resource(path), bytes.clone())));
    code.parts.insert(place, Part::Files(loose));
    let program = Some(Program::Java { code: code.into(), main_class, runtime: None });
    Ok(Built { compilation, program, files: data })
}

fn compile(
    runner: &Runner,
    project: &Project,
    class_path: &Code,
    options: &Options,
    control: &Control,
) -> Result<Output, Error> {
    let (sources, started) = (sources(project, options.source_encoding()?)?, Instant::now());
    output(runner.try_compiling(&[sources.iter().collect()], class_path, options, control), started)
}

/// Errors in the sources are a compiler's output too. Any other failure is not.
pub fn output(compiled: Result<Compiled, Failure>, started: Instant) -> Result<Output, Error> {
    let timed_out = matches!(compiled, Err(Failure::OutOfTime(_)));
    let took = started.elapsed();
    let compiled = compiled.map_err(Error::from);
    let remedy = compiled.as_ref().err().and_then(Error::remedy);
    let (messages, warm, files) = match compiled {
        Ok(compiled) => (compiled.messages, compiled.warm, Some(compiled.classes)),
        Err(error) => (error.into_compile_messages()?, false, None),
    };
    Ok(Output {
        compilation: Compilation { messages, took, timed_out, was_cached: false, warm, remedy },
        files,
    })
}

/// All the sources or, as javac finds them, the entry and those that it leads to by name.
fn sources(project: &Project, encoding: Encoding) -> Result<Vec<Source>, Error> {
    let start = project.entry.as_ref().filter(|entry| project.only_reachable && is_source(entry));
    let all = project.files.iter().filter(|(path, _)| is_source(path));
    let (mut pending, mut others): (Vec<_>, Vec<_>) =
        all.rev().partition(|(path, _)| start.is_none_or(|start| start == *path));
    let mut sources = Vec::new();
    while let Some((path, bytes)) = pending.pop() {
        let name = format!("{}.java", &path[..path.len() - ".java".len()]);
        let source = Source::decode(name, bytes, encoding)?;
        if !others.is_empty() {
            let is_gap = |c: char| !c.is_alphanumeric() && c != '_' && c != '$';
            let words: HashSet<_> = source.text.split(is_gap).collect();
            pending.extend(others.extract_if(.., |(path, _)| words.contains(stem(path))));
        }
        sources.push(source);
    }
    Ok(sources)
}

/// A file for the cell's `/tmp` is only ever data.
fn is_code(path: &str, extension: &str) -> bool {
    has_extension(path, extension) && !path.starts_with('/')
}

/// The guest runs on the class path, where a module's declaration has no effect.
fn is_source(path: &str) -> bool {
    is_code(path, "java") && stem(path) != "module-info"
}

/// The class that the entry is named for, if it has a main method.
fn main_class_of(entry: &str, classes: &[(String, Vec<u8>)]) -> Option<String> {
    let named = classes.iter().filter(|(path, _)| stem(path) == stem(entry));
    let mains = named.filter_map(|(_, bytes)| Outline::of(bytes)).filter(|it| it.main.is_some());
    // Of several packages that have such a class, the entry's folder tells which.
    let is_here = |class: &Outline| entry.contains(&format!("{}.", class.name.replace('.', "/")));
    mains.max_by_key(|class| (is_here(class), class.name.len())).map(|class| class.name)
}

/// The one class with a main method that a source declares, whatever its file is called.
fn main_class_declared_in(source: &[u8], classes: &[(String, Vec<u8>)]) -> Option<String> {
    let text = String::from_utf8_lossy(source);
    let words = text.split(|c: char| !c.is_alphanumeric() && c != '_' && c != '$');
    let words: Vec<_> = words.filter(|word| !word.is_empty()).collect();
    let is_declared = |class: &Outline| {
        let simple = class.name.rsplit(['.', '$']).next();
        let kinds = ["class", "enum", "record", "interface"];
        words.windows(2).any(|pair| kinds.contains(&pair[0]) && Some(pair[1]) == simple)
    };
    let outlines = classes.iter().filter_map(|(_, bytes)| Outline::of(bytes));
    let mut mains = outlines.filter(|class| class.main.is_some() && is_declared(class));
    mains.next().filter(|_| mains.next().is_none()).map(|class| class.name)
}
