//! Compiles a Java submission for its cases.

use std::sync::Arc;

use skep_run::{Code, Error, Job, Part, Target};

use crate::build::{self, Project};
use crate::course::Grading;
use crate::files::{Files, has_extension};
use crate::results::Graded;

/// The job that each case fills in.
pub fn job(
    grading: &Grading,
    files: Files,
    main_class: Option<&str>,
    graded: &mut Graded,
) -> Result<Job, Error> {
    let course = grading.course;
    let mut own = Project::new(files);
    own.leave_out(&mut graded.notes, |unit| unit.is_own_test().then(|| build::OWN_TEST.into()));
    own.defer_to(&[&course.provided], &mut graded.notes);
    let mut driver = None;
    let (code, stem) = match &own.resources[..] {
        [(name, bytes)] if own.units.is_empty() && has_extension(name, "jar") => {
            (Part::Jar { name: name.clone(), bytes: bytes.clone() }, None)
        }
        _ if own.units.is_empty() => {
            return Err(Error::Compile("error: the submission has no Java source\n".into()));
        }
        _ => {
            let built = build::build(grading, &own.units, &[])?;
            if let Some(errors) = built.errors.into_iter().flatten().next() {
                return Err(Error::Compile(if built.own_errors.is_empty() {
                    errors
                } else {
                    built.own_errors
                }));
            }
            graded.warm = built.warm;
            let provided = Part::Files(built.classes[own.units.len()..].concat());
            driver = Code { parts: vec![provided] }.find_main_class(None).ok();
            let classes = built.classes.into_iter().flatten();
            let files = build::last_of_each(
                own.class_path().chain(course.provided.class_path()).chain(classes),
            );
            let is_alone = own.units.len() + course.provided.units.len() == 1;
            (Part::Files(files), is_alone.then(|| own.units[0].stem()))
        }
    };
    let code = Code { parts: vec![code] };
    let main_class = match main_class {
        Some(name) => Some(name.into()),
        None if code.manifest_main_class().is_some() => None,
        // Of several main methods, the course's is the one that is meant.
        None => Some(
            code.find_main_class(stem)
                .or_else(|error| driver.ok_or_else(|| Error::Rejected(error.to_string())))?,
        ),
    };
    let (files, options) = (build::work_files(&[&own, &course.provided]), course.options.clone());
    Ok(Job { main_class, files, options, ..Job::new(Target::Code(Arc::new(code))) })
}
