//! Kotlin. Once its sources are classes, the rest is a Java project with one more library.

use std::time::Instant;

use super::built::{Built, Program};
use super::java;
use crate::cache::Output;
use crate::compile::kotlin;
use crate::project::{has_extension, stem};
use crate::{Code, Control, Error, Options, Part, Project, Runner, Source};

pub fn build(
    runner: &Runner,
    project: &Project,
    options: &Options,
    control: &Control,
) -> Result<Built, Error> {
    let library = kotlin::find()?.library();
    let Output { mut compilation, files } =
        runner.build_once(options, &(&library, project), || {
            compile(runner, project, options, control)
        })?;
    let Some(compiled) = files else {
        return Ok(Built { compilation: Some(compilation), program: None, files: Vec::new() });
    };
    let mut rest = Project { only_reachable: false, ..project.clone() };
    rest.files.retain(|path, _| !has_extension(path, "kt"));
    rest.files.extend(compiled.into_iter().filter(|(path, _)| has_extension(path, "class")));
    // The functions of `main.kt` are in the class `MainKt`.
    let entry = project.entry.as_deref().unwrap_or("Main.kt");
    let own_class = format!("{}Kt", stem(entry));
    let mut classes = rest.files.keys().filter(|path| has_extension(path, "class"));
    let own_class = classes.find(|path| stem(path).eq_ignore_ascii_case(&own_class)).cloned();
    rest.entry = own_class.filter(|_| has_extension(entry, "kt")).or(rest.entry);

    let mut with_library = options.clone();
    with_library.java.libs.insert(0, library.clone());
    let mut built = java::build(runner, &rest, &with_library, control)?;
    if let Some(Program::Java { runtime, .. }) = &mut built.program {
        *runtime = Some(library);
    }
    if let Some(of_java) = &built.compilation {
        compilation.messages += &of_java.messages;
        compilation.took += of_java.took;
        (compilation.timed_out, compilation.remedy) = (of_java.timed_out, of_java.remedy);
        compilation.warm &= of_java.warm;
    }
    Ok(Built { compilation: Some(compilation), ..built })
}

/// The compiler reads the project's Java sources too, and leaves them to javac.
fn compile(
    runner: &Runner,
    project: &Project,
    options: &Options,
    control: &Control,
) -> Result<Output, Error> {
    let (encoding, started) = (options.source_encoding()?, Instant::now());
    let (mut sources, mut class_path, mut classes) = (Vec::new(), Code::default(), Vec::new());
    for (path, bytes) in project.files.iter().filter(|(path, _)| !path.starts_with('/')) {
        if let Some(ending) = ["kt", "java"].into_iter().find(|it| has_extension(path, it)) {
            let name = format!("{}{ending}", &path[..path.len() - ending.len()]);
            sources.push(Source::decode(name, bytes, encoding)?);
        } else if has_extension(path, "jar") {
            class_path.parts.push(Part::Jar { name: path.clone(), bytes: bytes.clone() });
        } else if has_extension(path, "class") {
            classes.push((path.clone(), bytes.clone()));
        }
    }
    if !sources.iter().any(|source| has_extension(&source.name, "kt")) {
        return Err(Error::NotFound("there is no file of Kotlin".into()));
    }
    class_path.parts.extend((!classes.is_empty()).then_some(Part::Files(classes)));
    let words = &project.compiler_options;
    java::output(runner.compile_kotlin(&sources, words, &class_path, options, control), started)
}
