//! Tells a library that the course forgot from a class that a student owes.

use skep_run::{Error, Remedy};

use crate::source::outline::simple_name;
use crate::source::project::Project;
use crate::source::unit::Unit;

/// The first names of libraries' packages, besides the domains of countries.
const LIBRARY_ROOTS: [&str; 24] = [
    "org",
    "com",
    "net",
    "edu",
    "gov",
    "info",
    "dev",
    "java",
    "javax",
    "jakarta",
    "javafx",
    "junit",
    "junitparams",
    "jh61b",
    "lombok",
    "kotlin",
    "scala",
    "groovy",
    "spock",
    "mockit",
    "okhttp3",
    "reactor",
    "processing",
    "acm",
];
/// Names of two letters that are students' packages more often than domains.
const SHORT_PACKAGES: [&str; 8] = ["hw", "ui", "db", "ds", "pa", "my", "cs", "ex"];

/// Refuses to grade if the course's code names a package that neither a library nor the submission
/// has, and that looks like a library's. A lack of any other is the submission's.
pub fn check(
    staff: &[&Unit],
    own: &Project,
    owed: impl Iterator<Item = impl AsRef<str>>,
) -> Result<(), Error> {
    let package_of =
        |name: &str| name.rsplit_once('.').map_or("", |(package, _)| package).to_owned();
    let units = || staff.iter().copied().chain(&own.units);
    let mut known: Vec<_> = owed.map(|name| package_of(name.as_ref())).collect();
    known.extend(
        units().map(|unit| unit.outline.package.clone()).filter(|it| !it.contains("jh61b")),
    );
    let family = |package: &str| package.split('.').take(2).collect::<Vec<_>>().join(".");
    for unit in staff {
        for name in &unit.outline.missing {
            let (package, root) = (package_of(name), name.split('.').next().unwrap_or_default());
            let is_domain = root.len() == 2
                && root.bytes().all(|it| it.is_ascii_lowercase())
                && package.contains('.')
                && !SHORT_PACKAGES.contains(&root);
            let is_frameworks =
                ["org.junit", "java.", "javax.", "junit."].iter().any(|it| name.starts_with(it))
                    || name.contains("jh61b");
            let is_students = known.iter().any(|it| family(it) == family(&package))
                || own.units.iter().any(|it| it.simple_names().any(|own| own == simple_name(name)));
            let is_library = !package.is_empty() && (is_domain || LIBRARY_ROOTS.contains(&root));
            if is_frameworks || is_library && !is_students {
                return Err(Error::Unmet(
                    format!(
                        "the course's code needs {name}, which no library has\n\
                     if students write it, list it in grading.toml as submit = [\"{name}\"]"
                    ),
                    Remedy::GiveLibrary,
                ));
            }
        }
    }
    Ok(())
}
