//! Compiles the Java that runs inside a JVM, and packs each part into one file to be embedded.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

#[allow(dead_code)]
#[path = "src/pack.rs"]
mod pack;

fn main() {
    let java = Path::new("../../java");
    let patch = format!("--patch-module=java.base={}", java.join("launcher").display());
    // Concatenation by `invokedynamic` would slow a cold start.
    let inline = || "-XDstringConcat=inline".to_owned();
    build(&java.join("guest"), [inline()], false);
    build(&java.join("launcher"), [patch, inline()], false);
    // A plugin's cell and its host run the same code for calls and values.
    let wire = java.join("host/src/main/java/skep/wire");
    println!("cargo::rerun-if-changed={}", wire.display());
    let wire = files(&wire).into_iter().map(|file| file.display().to_string());
    build(&java.join("plugin"), wire.chain([inline()]), false);
    let exports = ["api", "code", "comp", "file", "main", "parser", "tree", "util"]
        .map(|name| format!("--add-exports=jdk.compiler/com.sun.tools.javac.{name}=ALL-UNNAMED"));
    build(&java.join("compiler"), exports.into_iter().chain([inline()]), false);
    let shared =
        ["Pack", "Reply"].map(|name| java.join(format!("compiler/skep/compiler/{name}.java")));
    let shared = shared.iter().map(|file| file.display().to_string());
    build(&java.join("kotlin"), shared.chain([inline()]), false);
    build(&java.join("protocol"), [inline()], false);
    build(&java.join("samples"), [], true);
    // It is embedded as source. This only checks it.
    build(&java.join("training"), [], false);
    build_tester(java);
    build_shipped(java, inline());
}

/// The protocols that come with skep: `ask`, and its companion Pathfinder.
fn build_shipped(java: &Path, inline: String) {
    let (out, pathfinder) =
        (PathBuf::from(env::var_os("OUT_DIR").unwrap()), java.join("pathfinder"));
    println!("cargo::rerun-if-changed={}", pathfinder.display());
    let sources =
        files(&pathfinder.join("skep")).into_iter().map(|file| file.display().to_string());
    let api = ["-cp".into(), out.join("protocol").display().to_string()];
    build(&java.join("ask"), api.into_iter().chain(sources).chain([inline]), false);
    // A protocol's template finds them among the samples, under names that no other role looks at.
    let mut samples = fs::read(out.join("samples.pack")).unwrap();
    for (name, bytes) in pack::read(&fs::read(out.join("ask.pack")).unwrap()).unwrap() {
        pack::write(&mut samples, &name.replace(".class", ".shipped-class"), bytes);
    }
    fs::write(out.join("samples.pack"), samples).unwrap();
}

/// JUnit is needed to run tests, not to build skep: the tester is compiled against its signatures.
fn build_tester(java: &Path) {
    let (out, list) =
        (PathBuf::from(env::var_os("OUT_DIR").unwrap()), java.join("junit.signatures"));
    println!("cargo::rerun-if-changed={}", list.display());
    let (signatures, mut package) = (out.join("junit"), "");
    let text = fs::read_to_string(list).unwrap();
    for line in text.lines().filter(|line| line.starts_with("p")) {
        let words: Vec<_> = line.split([' ', '<', ';']).collect();
        if words[0] == "package" {
            package = words[1];
            continue;
        }
        let retention =
            "@java.lang.annotation.Retention(java.lang.annotation.RetentionPolicy.RUNTIME)";
        let retention = if words[1] == "@interface" { retention } else { "" };
        let folder = signatures.join(package.replace('.', "/"));
        fs::create_dir_all(&folder).unwrap();
        fs::write(
            folder.join(words[2]).with_extension("java"),
            format!("package {package}; {retention} {line}"),
        )
        .unwrap();
    }
    let options = || [format!("--source-path={}", signatures.display()), "-implicit:none".into()];
    build(
        &java.join("tester"),
        options().into_iter().chain(["-XDstringConcat=inline".into()]),
        false,
    );
    build(&java.join("tester-samples"), options(), true);
    // They join the other samples, under names that only roles with JUnit look at.
    let mut samples = fs::read(out.join("samples.pack")).unwrap();
    for (name, bytes) in pack::read(&fs::read(out.join("tester-samples.pack")).unwrap()).unwrap() {
        pack::write(
            &mut samples,
            &name.replace(".class", ".junit-class").replace(".java", ".junit-source"),
            bytes,
        );
    }
    fs::write(out.join("samples.pack"), samples).unwrap();
}

fn build(sources: &Path, options: impl IntoIterator<Item = String>, with_sources: bool) {
    println!("cargo::rerun-if-changed={}", sources.display());
    let classes = PathBuf::from(env::var_os("OUT_DIR").unwrap()).join(sources.file_name().unwrap());
    let _ = fs::remove_dir_all(&classes);
    fs::create_dir(&classes).unwrap();
    let javac =
        env::var_os("JAVA_HOME").map_or("javac".into(), |home| Path::new(&home).join("bin/javac"));
    let status = Command::new(&javac)
        .args(["-J-XX:TieredStopAtLevel=1", "-source", "17", "-target", "17", "-encoding", "UTF-8"])
        // A newer JDK warns of compiling for 17 without `--release`, which hides the internals.
        .args(["-Xlint:all,-options", "-Werror", "-d"])
        .arg(&classes)
        // Every role may use the guest's classes.
        .arg("-cp")
        .arg(classes.with_file_name("guest"))
        .args(options)
        .args(files(sources).iter().filter(|file| file.extension() == Some("java".as_ref())))
        .status()
        .unwrap_or_else(|error| {
            panic!("cannot run {javac:?} ({error}); install a JDK, 17 or later")
        });
    assert!(status.success(), "javac failed on {}", sources.display());
    let mut packed = Vec::new();
    for root in [Some(&*classes), with_sources.then_some(sources)].into_iter().flatten() {
        for file in files(root) {
            pack::write(
                &mut packed,
                file.strip_prefix(root).unwrap().to_str().unwrap(),
                &fs::read(&file).unwrap(),
            );
        }
    }
    fs::write(classes.with_extension("pack"), packed).unwrap();
}

fn files(folder: &Path) -> Vec<PathBuf> {
    let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let mut all: Vec<_> =
        paths.flat_map(|path| if path.is_dir() { files(&path) } else { vec![path] }).collect();
    all.sort();
    all
}
