//! Finds JUnit.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use skep_class::Jar;

use skep_run::{Error, Options, code};

/// Names the folder that has the system's JUnit jars. If it is empty, there is none.
const VARIABLE: &str = "SKEP_JUNIT";
/// Debian's, and Fedora's.
const SYSTEM_FOLDERS: [&str; 2] = ["/usr/share/java", "/usr/share/java/junit5"];

/// The jars of JUnit 5 and 4, each with a class by which a `--lib` shows that it has that part.
const JARS: [(&str, &str); 11] = [
    ("junit-jupiter-api", JUPITER),
    ("junit-jupiter-params", "org.junit.jupiter.params.ParameterizedTest"),
    ("junit4", "org.junit.Test"),
    ("opentest4j", "org.opentest4j.AssertionFailedError"),
    ("apiguardian-api", "org.apiguardian.api.API"),
    ("hamcrest", "org.hamcrest.Matcher"),
    ("junit-platform-commons", "org.junit.platform.commons.JUnitException"),
    ("junit-platform-engine", "org.junit.platform.engine.TestEngine"),
    ("junit-platform-launcher", LAUNCHER),
    ("junit-jupiter-engine", "org.junit.jupiter.engine.JupiterTestEngine"),
    ("junit-vintage-engine", "org.junit.vintage.engine.VintageTestEngine"),
];
const JUPITER: &str = "org.junit.jupiter.api.Test";
const LAUNCHER: &str = "org.junit.platform.launcher.Launcher";

/// The options with JUnit among their libraries, and the classes of the libraries that they had.
///
/// Versions of the platform do not mix, so libraries that have its launcher get nothing added.
pub(crate) fn with_junit(options: &Options) -> Result<(Options, HashSet<String>), Error> {
    let given = code::with_dependencies(&code::expand_wildcards(options, &options.java.libs));
    let classes: HashSet<_> = given.iter().flat_map(|lib| classes_in(lib)).collect();
    let folders: Vec<PathBuf> = match std::env::var_os(VARIABLE) {
        _ if classes.contains(LAUNCHER) => Vec::new(),
        Some(named) => std::env::split_paths(&named).filter(|path| path.is_absolute()).collect(),
        None => SYSTEM_FOLDERS.map(PathBuf::from).into(),
    };
    let mut options = options.clone();
    let has_junit_4 = classes.contains("org.junit.Test") || find(&folders, "junit4").is_some();
    for (jar, class) in JARS.into_iter().filter(|(_, class)| !classes.contains(*class)) {
        match find(&folders, jar) {
            Some(_) if jar == "junit-vintage-engine" && !has_junit_4 => {}
            Some(path) => options.java.libs.push(path),
            None if [JUPITER, LAUNCHER].contains(&class) => {
                let remedy =
                    "install JUnit 5 (on Debian: apt install junit5), or give its jars with --lib";
                return Err(Error::Usage(format!("found no {jar}\n{remedy}")));
            }
            None => {}
        }
    }
    Ok((options, classes))
}

fn find(folders: &[PathBuf], jar: &str) -> Option<PathBuf> {
    folders.iter().map(|folder| folder.join(format!("{jar}.jar"))).find(|path| path.is_file())
}

/// A library that cannot be read is the JVM's to complain of.
fn classes_in(lib: &Path) -> Vec<String> {
    let Ok(jar) = Jar::open(lib) else { return Vec::new() };
    let names = jar.entries().filter_map(|entry| entry.name().strip_suffix(b".class"));
    names.map(|name| String::from_utf8_lossy(name).replace('/', ".")).collect()
}
