//! Reads a course's folder of tests: finds its libraries, and has javac describe its sources.

use skep_run::{Error, Options};

use super::folders::{self, Folder};
use super::honesty::Honesty;
use super::layout::{self, Layout};
use super::libraries;
use crate::cancel::Cancel;
use crate::course::Course;
use crate::files::{Files, Submission};
use crate::source::project::Project;
use crate::source::unit::{Javac, Unit};

const ARES: &str = "de.tum.in.test.api";
/// Where the files of `--solution` are put among the tests. No hand-in's path begins with a dot.
const GIVEN_SOLUTION: &str = ".solution/";
/// For tests that use Gradescope's or Berkeley's annotation, and do not bring it.
const GRADED_TEST_PACKAGES: [&str; 2] = ["com.gradescope.jh61b.grader", "jh61b.grader"];
const GRADED_TEST: &str = r#"
@java.lang.annotation.Retention(java.lang.annotation.RetentionPolicy.RUNTIME)
public @interface GradedTest {
    String name() default ""; String number() default ""; double max_score() default 1;
    String visibility() default "visible";
    int max_output_length() default 0; boolean suppress_output() default false;
}"#;

pub struct Read {
    /// Without the solution.
    pub tests: Project,
    pub layout: Layout,
    /// The files in the manifest's folder of faulty solutions, by their paths from there.
    pub faulty: Files,
    pub honesty: Honesty,
}

/// Also gives the course its manifest, its libraries, and the outlines of its provided code.
pub fn read(course: &mut Course, files: Files) -> Result<Read, Error> {
    let mut files = Submission::new("", files).files?;
    let base = course.take_manifest(&mut files)?;
    let manifest = &course.scheme.manifest;
    let folder = |name: &String| {
        format!("{base}{}/", name.replace('\\', "/").trim_start_matches("./").trim_end_matches('/'))
    };
    let mut faulty = Files::new();
    if let Some(folder) =
        manifest.student_tests.as_ref().and_then(|it| it.faulty.as_ref()).map(folder)
    {
        let beneath = files.extract_if(.., |(path, _)| path.starts_with(&folder));
        faulty = beneath.map(|(path, bytes)| (path[folder.len()..].into(), bytes)).collect();
        require(!faulty.is_empty(), &folder)?;
    }
    let mut named = manifest.solution.as_ref().map(folder);
    if let Some(folder) = &named {
        require(files.iter().any(|(path, _)| path.starts_with(folder)), folder)?;
    }
    let is_maven = folders::drop_built(&mut files);
    let given = Submission::new("", std::mem::take(&mut course.solution)).files?;
    if !given.is_empty() {
        files.retain(|(path, _)| !named.as_ref().is_some_and(|folder| path.starts_with(folder)));
        // A solution may have a copy of the tests.
        files.extend(
            given.into_iter().map(|(path, bytes)| (format!("{GIVEN_SOLUTION}{path}"), bytes)),
        );
        named = Some(GIVEN_SOLUTION.into());
    }
    let folder_of = |path: &str| folders::folder_of(path, named.as_deref(), is_maven);

    let mut options = course.options.clone();
    if course.coverage
        || manifest.student_tests.as_ref().is_some_and(|it| it.lines.or(it.branches).is_some())
    {
        libraries::add_jacoco(&mut options)?;
    }
    let (with_junit, library_classes) = libraries::with_junit(&options)?;
    let mut tests = Project::of_staff(files, &options, "tests")?;
    // Of two classes of one name, javac describes the first.
    tests.units.sort_by_cached_key(|unit| folder_of(&unit.path));
    for package in GRADED_TEST_PACKAGES {
        let mentions = |start: &str| {
            let wanted = format!("{start} {package}");
            tests
                .units
                .iter()
                .chain(&course.provided.units)
                .any(|unit| unit.source.text.contains(&wanted))
        };
        let is_used = mentions("import")
            || tests.units.iter().any(|unit| unit.source.text.contains(&format!("@{package}")));
        let has_own = tests
            .units
            .iter()
            .chain(&course.provided.units)
            .any(|unit| unit.stem() == "GradedTest");
        if is_used && !has_own && !library_classes.contains(&format!("{package}.GradedTest")) {
            let text = format!("package {package};{GRADED_TEST}");
            tests.units.push(Unit::new(
                format!("skep/{package}/GradedTest.java"),
                text.as_bytes(),
                Default::default(),
            ));
        }
    }
    let javac = Javac { skep: &course.skep, options: &with_junit, cancel: &Cancel::default() };
    javac.outline(&question(&options), course.provided.units.iter_mut().chain(&mut tests.units))?;
    if let Some(unit) = tests
        .units
        .iter()
        .find(|unit| unit.outline.imports.iter().any(|it| it.name.starts_with(ARES)))
    {
        return Err(Error::Usage(format!("{:?} {}", unit.source.name, include_str!("ares.txt"))));
    }
    tests.units.retain(|unit| folder_of(&unit.path) != Folder::Named || !unit.has_tests());
    course.provided.find_root();
    let layout = layout::sort(&mut tests, &mut course.provided, manifest, folder_of)?;
    tests.find_root();
    let honesty = Honesty::new(&options, library_classes)?;
    course.options = with_junit;
    // Admission is done before a cell is asked for, and for the submission's code alone.
    course.options.policy.deny_code.clear();
    Ok(Read { tests, layout, faulty, honesty })
}

/// Asks for tests, with what their conditions may depend on: variables and system properties.
pub fn question(options: &Options) -> Vec<String> {
    let variables = options.policy.grants.env.iter().filter_map(|(name, value)| {
        let value = value.clone().or_else(|| std::env::var_os(name))?;
        Some(format!("e{}={}", name.to_string_lossy(), value.to_string_lossy()))
    });
    let properties = options
        .java
        .jvm_options
        .iter()
        .filter_map(|it| Some(format!("p{}", it.strip_prefix("-D")?)));
    ["course".into()].into_iter().chain(variables).chain(properties).collect()
}

fn require(is_there: bool, folder: &str) -> Result<(), Error> {
    let absent = || {
        Error::Usage(format!(
            "the manifest names the folder {folder:?}, which is not among the tests"
        ))
    };
    is_there.then_some(()).ok_or_else(absent)
}
