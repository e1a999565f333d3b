//! Finds JUnit and JaCoCo.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use skep_class::Jar;
use skep_run::{Error, Options, Remedy, code};

/// Names the folder that has the system's JUnit jars. If it is empty, there is none.
const VARIABLE: &str = "SKEP_JUNIT";
/// Debian's, and Fedora's.
const SYSTEM_FOLDERS: [&str; 7] = [
    "/usr/share/java",
    "/usr/share/java/junit5",
    "/usr/share/java/opentest4j",
    "/usr/share/java/apiguardian",
    "/usr/share/java/hamcrest",
    "/usr/share/java/jacoco",
    "/usr/share/java/objectweb-asm",
];

/// The jars of JUnit 5 and 4, each with a class by which a `--lib` shows that it has that part.
const JARS: [(&str, &str, Need); 12] = [
    ("junit-jupiter-api", "org.junit.jupiter.api.Test", Need::Always),
    ("junit-jupiter-params", "org.junit.jupiter.params.ParameterizedTest", Need::IfUsed),
    // For `@CsvSource`. Debian's manifests name it, and Fedora's name nothing.
    ("univocity-parsers", "com.univocity.parsers.csv.CsvParser", Need::IfUsed),
    ("junit4", JUNIT_4, Need::IfUsed),
    ("opentest4j", "org.opentest4j.AssertionFailedError", Need::Always),
    ("apiguardian-api", "org.apiguardian.api.API", Need::IfUsed),
    ("hamcrest", "org.hamcrest.Matcher", Need::IfUsed),
    ("junit-platform-commons", "org.junit.platform.commons.JUnitException", Need::Always),
    ("junit-platform-engine", "org.junit.platform.engine.TestEngine", Need::Always),
    ("junit-platform-launcher", LAUNCHER, Need::Always),
    ("junit-jupiter-engine", "org.junit.jupiter.engine.JupiterTestEngine", Need::IfUsed),
    ("junit-vintage-engine", "org.junit.vintage.engine.VintageTestEngine", Need::IfUsed),
];
const JUNIT_4: &str = "org.junit.Test";
const LAUNCHER: &str = "org.junit.platform.launcher.Launcher";
/// Byte Buddy's agent, which the tester starts for Mockito.
pub const AGENT: &str = "net.bytebuddy.agent.Installer";

#[derive(Clone, Copy, PartialEq)]
enum Need {
    Always,
    /// A test that needs it says so.
    IfUsed,
}

/// The options with JUnit among their libraries, and the classes of the libraries that they had.
///
/// Versions of the platform do not mix, so libraries that have its launcher get nothing added.
pub fn with_junit(options: &Options) -> Result<(Options, HashSet<String>), Error> {
    let classes = classes_of(&code::expand_wildcards(options, &options.java.libs));
    let folders = if classes.contains(LAUNCHER) { Vec::new() } else { system_folders() };
    let (mut options, given) = (options.clone(), options.java.libs.len());
    let has_junit_4 = classes.contains(JUNIT_4) || find(&folders, "junit4").is_some();
    let mut absent = Vec::new();
    for (jar, class, need) in JARS.into_iter().filter(|(_, class, _)| !classes.contains(*class)) {
        match find(&folders, jar) {
            Some(_) if jar == "junit-vintage-engine" && !has_junit_4 => {}
            Some(path) => options.java.libs.push(path),
            None if need == Need::Always => absent.push((jar, class)),
            None => {}
        }
    }
    // The manifest of another of them may name it.
    let brought =
        if absent.is_empty() { HashSet::new() } else { classes_of(&options.java.libs[given..]) };
    if let Some((jar, _)) = absent.into_iter().find(|(_, class)| !brought.contains(*class)) {
        let remedy = "install JUnit 5 (on Debian: apt install junit5)";
        return Err(Error::Unmet(format!("found no {jar}.jar\n{remedy}"), Remedy::GiveLibrary));
    }
    if classes.contains(AGENT) {
        options
            .java
            .jvm_options
            .push("--add-exports=java.instrument/sun.instrument=ALL-UNNAMED".into());
    }
    Ok((options, classes))
}

/// Adds JaCoCo's core to the libraries, unless they have it.
pub fn add_jacoco(options: &mut Options) -> Result<(), Error> {
    let has_all = |options: &Options| {
        let classes = classes_of(&code::expand_wildcards(options, &options.java.libs));
        let asm = ["MethodVisitor", "tree.MethodNode", "commons.AnalyzerAdapter"];
        classes.contains("org.jacoco.core.instr.Instrumenter")
            && asm.iter().all(|name| classes.contains(&format!("org.objectweb.asm.{name}")))
    };
    if !has_all(options) {
        let folders = [system_folders(), SYSTEM_FOLDERS.map(PathBuf::from).into()].concat();
        let jars = ["org.jacoco.core", "asm", "asm-commons", "asm-tree", "asm-analysis"];
        options.java.libs.extend(jars.into_iter().filter_map(|jar| find(&folders, jar)));
    }
    let remedy = "install it (on Debian: apt install libjacoco-java); its libraries are org.jacoco.core and ASM";
    has_all(options).then_some(()).ok_or_else(|| {
        Error::Unmet(format!("coverage needs JaCoCo\n{remedy}"), Remedy::GiveLibrary)
    })
}

fn system_folders() -> Vec<PathBuf> {
    match std::env::var_os(VARIABLE) {
        Some(named) => std::env::split_paths(&named).filter(|path| path.is_absolute()).collect(),
        None => SYSTEM_FOLDERS.map(PathBuf::from).into(),
    }
}

fn find(folders: &[PathBuf], jar: &str) -> Option<PathBuf> {
    let named =
        |folder: &Path, jar| Some(folder.join(format!("{jar}.jar"))).filter(|path| path.is_file());
    // Debian's `junit.jar` is JUnit 3, and Fedora's is JUnit 4.
    let is_fedoras = |path: &PathBuf| {
        jar == "junit4" && classes_of(std::slice::from_ref(path)).contains(JUNIT_4)
    };
    folders
        .iter()
        .find_map(|folder| named(folder, jar).or_else(|| named(folder, "junit").filter(is_fedoras)))
}

/// With those of the jars that their manifests name.
fn classes_of(libs: &[PathBuf]) -> HashSet<String> {
    let mut files = Vec::new();
    for lib in code::with_dependencies(libs) {
        // A library that cannot be read is the compiler's to complain of.
        match Jar::open(&lib) {
            Ok(jar) => files
                .extend(jar.entries().map(|it| String::from_utf8_lossy(it.name()).into_owned())),
            Err(_) => list(&lib, "", &mut files),
        }
    }
    files
        .iter()
        .filter_map(|file| file.strip_suffix(".class"))
        .map(|name| name.replace('/', "."))
        .collect()
}

fn list(folder: &Path, prefix: &str, files: &mut Vec<String>) {
    for entry in folder.read_dir().into_iter().flatten().flatten() {
        let name = format!("{prefix}{}", entry.file_name().to_string_lossy());
        match entry.file_type() {
            Ok(kind) if kind.is_dir() => list(&entry.path(), &format!("{name}/"), files),
            _ => files.push(name),
        }
    }
}
