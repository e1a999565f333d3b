//! `skep check` and admission, through the real binary, against real JVMs.

#[path = "../support/mod.rs"]
mod support;

mod admit;
mod archives;
mod forge;
mod link;
mod reach;
mod sarif;
mod verdicts;

use serde_json::Value;
use support::*;

/// `skep check ARGS`, with the report that it prints if that is JSON.
fn check(place: &Place, version: u16, args: &[&str]) -> Ran {
    let output = Way { jdk: version, ..COLD }
        .skep()
        .current_dir(place.path())
        .arg("check")
        .args(args)
        .output()
        .unwrap();
    let [out, err] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    Ran {
        code: output.status.code().unwrap_or(-1),
        report: serde_json::from_str(&out).unwrap_or_default(),
        out,
        err,
    }
}

/// The exit code, and the JSON report on the one input.
fn report(place: &Place, args: &[&str]) -> (i32, Value) {
    let mut ran = check(place, 17, &[&["--json"], args].concat());
    assert_eq!(ran.err, "");
    (ran.code, ran.report["inputs"][0].take())
}

/// These fields of each item of a list, with spaces between.
fn columns(list: &Value, fields: &[&str]) -> Vec<String> {
    let text = |value: &Value| value.as_str().map_or_else(|| value.to_string(), String::from);
    let row =
        |item: &Value| fields.iter().map(|&field| text(&item[field])).collect::<Vec<_>>().join(" ");
    list.as_array().unwrap().iter().map(row).collect()
}

/// Compiles sources, each after its path, into `folder`.
fn javac(place: &Place, folder: &str, class_path: &str, sources: &[(&str, &str)]) {
    let paths: Vec<_> =
        sources.iter().map(|(path, _)| format!("sources/{folder}/{path}")).collect();
    paths.iter().zip(sources).for_each(|(path, (_, text))| _ = place.write(path, text));
    let args = ["-J-XX:TieredStopAtLevel=1", "-d", folder, "-cp", class_path].into_iter();
    place.tool(
        jdk(17).join("bin/javac"),
        &args.chain(paths.iter().map(|path| &path[..])).collect::<Vec<_>>(),
    );
}

fn bytes(place: &Place, name: &str) -> Vec<u8> {
    std::fs::read(place.at(name)).unwrap()
}

/// Writes a zip file with exactly these entries, whatever their names.
fn zip(place: &Place, name: &str, entries: &[(&str, &[u8])]) {
    let script = "import sys, zipfile
with zipfile.ZipFile(sys.argv[1], 'w', zipfile.ZIP_DEFLATED) as out:
    for number, name in enumerate(sys.argv[2:]):
        out.writestr(name, open(f'entries/{number}', 'rb').read())";
    entries
        .iter()
        .enumerate()
        .for_each(|(number, (_, content))| _ = place.write(&format!("entries/{number}"), content));
    let names = entries.iter().map(|&(name, _)| name);
    place.tool("python3", &["-c", script, name].into_iter().chain(names).collect::<Vec<_>>());
}
