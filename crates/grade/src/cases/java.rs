//! Compiles a Java submission for its cases.

use std::sync::Arc;

use skep_run::{Code, Error, Job, Part, Target, has_extension};

use crate::build::program;
use crate::course::Grading;
use crate::files::Files;
use crate::results::Graded;
use crate::source::project::{self, Project};

/// The job that each case fills in.
pub fn job(
    grading: &Grading,
    files: Files,
    main_class: Option<&str>,
    graded: &mut Graded,
) -> Result<Job, Error> {
    let course = grading.course;
    let own = Project::new(files, &course.options)?;
    let (code, files, stem, driver) = match &own.resources[..] {
        [(name, bytes)] if own.units.is_empty() && has_extension(name, "jar") => {
            let files = project::merge(own.work_files().chain(course.provided.work_files()));
            (Part::Jar { name: name.clone(), bytes: bytes.clone() }, files, None, None)
        }
        _ if own.units.is_empty() => {
            return Err(Error::Compile("error: the submission has no Java source\n".into()));
        }
        _ => {
            let built = program::build(
                grading.javac(),
                own,
                &course.provided,
                main_class,
                &mut graded.notes,
            )?;
            graded.warm &= built.warm;
            let driver =
                Code { parts: vec![Part::Files(built.provided)] }.find_main_class(None).ok();
            (Part::Files(built.class_path), built.work_files, built.stem, driver)
        }
    };
    let code = Code { parts: vec![code] };
    let (mut driver, mut provided) = (driver, Vec::new());
    if let [Part::Jar { .. }] = code.parts[..] {
        let mut classes: Files = course.provided.class_path().collect();
        let sources: Vec<_> =
            course.provided.units.iter().map(|unit| unit.source.clone()).collect();
        if !sources.is_empty() {
            let compile =
                |control: &_| course.skep.compile(&sources, &code, &course.options, control);
            let compiled = grading.cancel.with_control(compile)?;
            graded.warm &= compiled.warm;
            classes.extend(compiled.classes);
        }
        provided.extend((!classes.is_empty()).then_some(Part::Files(classes)));
        driver = Code { parts: provided.clone() }.find_main_class(None).ok();
    }
    let main_class = match main_class {
        Some(name) => Some(name.into()),
        None if code.manifest_main_class().is_some() => {
            code.manifest_main_class().filter(|_| !provided.is_empty())
        }
        // Of several main methods, the course's is the one that is meant.
        None => Some(
            code.find_main_class(stem.as_deref())
                .or_else(|error| driver.ok_or_else(|| Error::Rejected(error.to_string())))?,
        ),
    };
    let files = files.into_iter().map(|(path, bytes)| (path.into(), bytes)).collect();
    let options = course.options.clone();
    Ok(Job { main_class, files, options, provided, ..Job::new(Target::Code(Arc::new(code))) })
}
