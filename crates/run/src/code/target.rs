//! Reads a target from disk: a source file, a jar, or a folder.

use std::cell::RefCell;
use std::fs::File;
use std::path::Path;

use super::{Loader, Part, Source, tree};
use crate::{Error, Project, Remedy};

/// What a target holds that is not yet code.
#[derive(Default)]
pub struct Loaded {
    pub sources: Vec<Source>,
    /// The other files of a source folder, which join the compiled classes.
    pub resources: Vec<(String, Vec<u8>)>,
}

/// Reads the target that the user calls `name`. What is already compiled goes into `loader`.
pub fn load(name: &Path, path: &Path, loader: &mut Loader) -> Result<Loaded, Error> {
    let (mut loaded, encoding) = (Loaded::default(), loader.options.source_encoding()?);
    let text = |path: &Path| path.to_string_lossy().into_owned();
    if !path.metadata().map_err(Error::reading(name))?.is_dir() {
        if has_extension(path, "jar") || has_extension(path, "war") {
            return loader.add_jar(path, None).map(|()| loaded);
        }
        let bytes =
            File::open(path).and_then(|file| loader.read(file)).map_err(Error::reading(name))?;
        if has_extension(path, "java") {
            loaded.sources.push(Source::decode(
                text(&name.with_extension("java")),
                &bytes,
                encoding,
            )?);
        } else if let Some(class) = skep_class::Outline::of(&bytes) {
            let files = with_nested(path, &class.name.replace('.', "/"), bytes, loader)?;
            loader.parts.push(Part::Files(files));
        } else if skep_class::Jar::new(&bytes[..]).is_ok() {
            loader.add_jar(path, None)?;
        } else {
            let problem =
                format!("{name:?} is not a source of a known language, a class, a jar or a folder");
            return Err(Error::Unmet(problem, Remedy::UseExec));
        }
        return Ok(loaded);
    }
    let maven = ["src/main/java", "src/main/resources"];
    let roots = if path.join(maven[0]).is_dir() { &maven[..] } else { &[""] };
    let real = path.canonicalize().map_err(Error::reading(name))?;
    for root in roots
        .iter()
        .filter(|root| real.join(root).canonicalize().is_ok_and(|root| root.starts_with(&real)))
    {
        for (file, bytes) in loader.read_folder(&path.join(root), is_content)? {
            if !file.ends_with(".java") {
                loaded.resources.push((file, bytes));
            // The guest runs on the class path, where a module's declaration has no effect.
            } else if !file.ends_with("module-info.java") {
                loaded.sources.push(Source::decode(
                    text(&name.join(root).join(file)),
                    &bytes,
                    encoding,
                )?);
            }
        }
    }
    if loaded.sources.is_empty() {
        loader.parts.push(Part::Files(std::mem::take(&mut loaded.resources)));
    }
    Ok(loaded)
}

/// The target as a project, if it is a source or a folder in another language than Java.
pub fn project(name: &Path, path: &Path, loader: &mut Loader) -> Result<Option<Project>, Error> {
    let is_java =
        |path: &Path| ["java", "class", "jar", "war"].iter().any(|it| has_extension(path, it));
    if is_java(path) {
        return Ok(None);
    }
    let (files, language) = if path.is_dir() {
        // The names tell the language, before anything is read.
        let names = RefCell::new(Vec::new());
        let note_name = |file: &Path| {
            names
                .borrow_mut()
                .extend(is_content(file).then(|| file.to_string_lossy().into_owned()));
            is_content(file) && path.join(file).is_dir()
        };
        tree::visit(path, &[], &mut Vec::new(), note_name, |_| Ok(()))?;
        let names = names.into_inner();
        // The usual folder is told without the table of languages, which is slow to make.
        let has = |wanted: fn(&str) -> bool| names.iter().any(|name| wanted(name));
        if has(|name| name.ends_with(".java")) && !has(|name| name.ends_with(".kt")) {
            return Ok(None);
        }
        let language = loader.runner.languages().of_files(names.iter().map(String::as_str));
        match language.map_err(|why| Error::Usage(format!("{name:?}: {why}")))? {
            language if language.is_java() => return Ok(None),
            language => (loader.read_folder(path, is_content)?, language),
        }
    } else {
        let own = path.file_name().unwrap_or_default().to_string_lossy().into_owned();
        let Some(language) = loader.runner.languages().of_file(&own) else { return Ok(None) };
        let bytes = File::open(path).and_then(|file| loader.read(file));
        (vec![(own, bytes.map_err(Error::reading(name))?)], language)
    };
    let (language, files) = (language.name.clone(), files.into_iter().collect());
    Ok(Some(Project { language, files, ..Project::default() }))
}

/// The class of the internal name `name`, and the classes nested in it, whose files lie beside it.
fn with_nested(
    path: &Path,
    name: &str,
    bytes: Vec<u8>,
    loader: &mut Loader,
) -> Result<Vec<(String, Vec<u8>)>, Error> {
    let (package, simple) = name.split_at(name.rfind('/').map_or(0, |slash| slash + 1));
    let start = format!("{simple}$");
    let has_nested = memchr::memmem::find(&bytes, start.as_bytes()).is_some();
    let mut files = vec![(format!("{name}.class"), bytes)];
    if has_nested {
        let is_nested = |file: &Path| {
            has_extension(file, "class") && file.to_string_lossy().starts_with(&start)
        };
        let nested = loader.read_folder(path.parent().unwrap_or(path), is_nested)?;
        files.extend(nested.into_iter().map(|(file, bytes)| (format!("{package}{file}"), bytes)));
    }
    Ok(files)
}

/// Version control and archivers leave files that are no part of the program.
fn is_content(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    !name.starts_with('.') && name != "__MACOSX"
}

fn has_extension(path: &Path, extension: &str) -> bool {
    path.extension().is_some_and(|own| own.eq_ignore_ascii_case(extension))
}
