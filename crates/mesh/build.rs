//! Compiles the protocol of `skep protocol ask`, so that a question waits only for its own program.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

const JAVA: &str = "../../java";
/// The folders in `JAVA`, each of which has the package `skep.FOLDER`.
const COMPILED: [&str; 2] = ["ask", "pathfinder"];

fn main() {
    let out = PathBuf::from(env::var_os("OUT_DIR").unwrap());
    let classes = out.join("classes");
    let _ = fs::remove_dir_all(&classes);
    for folder in COMPILED.iter().chain(&["protocol"]) {
        println!("cargo::rerun-if-changed={JAVA}/{folder}");
    }
    let sources = COMPILED.map(|name| files(format!("{JAVA}/{name}/skep/{name}").as_ref()));
    let javac =
        env::var_os("JAVA_HOME").map_or("javac".into(), |home| Path::new(&home).join("bin/javac"));
    let status = Command::new(&javac)
        .args(["-J-XX:TieredStopAtLevel=1", "--release", "17", "-encoding", "UTF-8"])
        // Concatenation by `invokedynamic` would slow each start.
        .args(["-Xlint:all", "-Werror", "-XDstringConcat=inline", "-implicit:none"])
        .arg(format!("--source-path={JAVA}/protocol:{JAVA}/guest"))
        .arg("-d")
        .arg(&classes)
        .args(sources.concat())
        .status()
        .unwrap_or_else(|error| {
            panic!("cannot run {javac:?} ({error}); install a JDK, 17 or later")
        });
    assert!(status.success(), "javac failed on {COMPILED:?}");
    let entry = |file: PathBuf| {
        format!("({:?}, include_bytes!({file:?})),", file.strip_prefix(&classes).unwrap())
    };
    let compiled = COMPILED.iter().flat_map(|name| files(&classes.join("skep").join(name)));
    let entries: String = compiled.map(entry).collect();
    fs::write(out.join("ask.rs"), format!("&[{entries}]")).unwrap();
}

fn files(folder: &Path) -> Vec<PathBuf> {
    fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).collect()
}
