//! Compiles a submission that is run as a program.

use skep_run::{Code, Error};

use super::compile::{self, Author, Sources};
use super::{needs, sift};
use crate::files::Files;
use crate::source::project::{self, Project};
use crate::source::unit::{Javac, Unit};

pub struct Program {
    /// The classes and resources of the submission and the provided code.
    pub class_path: Files,
    /// The classes of the provided code alone.
    pub provided: Files,
    /// What a cell's work directory starts with.
    pub work_files: Files,
    /// The stem of the source, if there is just one.
    pub stem: Option<String>,
    pub warm: bool,
}

/// A file with an error is left out, unless the main class leads to it.
pub fn build(
    javac: Javac,
    mut own: Project,
    provided: &Project,
    main_class: Option<&str>,
    notes: &mut Vec<String>,
) -> Result<Program, Error> {
    if let Some(program) = alone(javac, &own, provided)? {
        return Ok(program);
    }
    let mut provided = provided.clone();
    let warm = javac.outline(&["parse".into()], own.units.iter_mut().chain(&mut provided.units))?;
    if let Some(defect) = provided.units.iter().find_map(|unit| unit.defect.as_ref()) {
        return Err(Error::Usage(defect.lines().next().unwrap_or_default().into()));
    }
    own.find_root();
    provided.find_root();
    let staff = Vec::from_iter(&provided.units);
    sift::drop_copies(&mut own, &staff, notes);
    let is_named = |unit: &Unit| match main_class {
        Some(name) => unit.class_names().any(|own| name.split('$').next() == Some(&own)),
        None => unit.simple_names().any(|name| name == "Main") && unit.has_main(),
    };
    // With nothing to say which is meant, any main method may be, even in a file too broken to show it.
    let is_known = own.units.iter().any(is_named) || provided.units.iter().any(Unit::has_main);
    let may_be_main =
        |unit: &Unit| unit.has_main() || unit.defect.is_some() && unit.source.text.contains("main");
    let has_main = own.units.iter().any(may_be_main);
    let is_root =
        |unit: &Unit| if is_known { is_named(unit) } else { may_be_main(unit) || !has_main };
    let spare = sift::drop_unused(&mut own, &staff, is_root, notes);

    let units = own.units.iter().map(|unit| (Author::Own, unit));
    let units = units.chain(provided.units.iter().map(|unit| (Author::Provided, unit))).collect();
    let built = compile::build(javac, &Sources { units, spare, lacking: Vec::new() })?;
    notes.extend_from_slice(&built.notes);
    if built.problems.iter().any(|problem| problem.author == Author::Provided) {
        let mut units = provided.units.clone();
        javac.outline(&["course".into()], &mut units)?;
        needs::check(&Vec::from_iter(&units), &own, std::iter::empty::<&str>())?;
    }
    if let Some(error) = built.own_error() {
        return Err(error);
    } else if let Some(problem) = built.problems.into_iter().find(|it| it.author != Author::Own) {
        return Err(if problem.is_courses { Error::Usage } else { Error::Compile }(
            problem.message,
        ));
    }
    let resources = own.class_path().chain(provided.class_path());
    let is_alone = own.units.len() == 1 && provided.units.is_empty();
    Ok(Program {
        provided: built.classes[own.units.len()..].concat(),
        class_path: project::merge(resources.chain(built.classes.into_iter().flatten())),
        work_files: project::merge(own.work_files().chain(provided.work_files())),
        stem: is_alone.then(|| own.units[0].stem().into()),
        warm: warm && !built.is_cold,
    })
}

/// One source by itself needs no outline.
fn alone(javac: Javac, own: &Project, provided: &Project) -> Result<Option<Program>, Error> {
    let has_others =
        !own.resources.is_empty() || !provided.units.is_empty() || !provided.resources.is_empty();
    let [unit] = &own.units[..] else { return Ok(None) };
    if has_others || unit.defect.is_some() || unit.source.text.contains("junit.") {
        return Ok(None);
    }
    let compiled = javac.cancel.with_control(|control| {
        let sources = std::slice::from_ref(&unit.source);
        javac.skep.compile(sources, &Code::default(), javac.options, control)
    })?;
    Ok(Some(Program {
        class_path: compiled.classes,
        provided: Files::new(),
        work_files: Files::new(),
        stem: Some(unit.stem().into()),
        warm: compiled.warm,
    }))
}
