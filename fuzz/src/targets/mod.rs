//! The targets. Each takes any bytes, and panics if a parser breaks a promise.
//!
//! Where a parser is private, its target is in its crate, behind the feature `fuzzing`.

mod cell;
mod class;
mod flow;
mod grade;
mod logic;
mod mesh;
mod policy;
mod server;

use std::path::PathBuf;

pub type Target = (&'static str, fn(&[u8]));

pub const ALL: &[Target] = &[
    ("class", class::class),
    ("rewrite", class::rewrite),
    ("jar", class::jar),
    ("jar-manifest", class::manifest),
    ("jimage", class::image),
    ("class-archive", class::archive),
    ("code-pattern", class::pattern),
    ("formula", logic::formula),
    ("signature", logic::signature),
    ("table", logic::table),
    ("log", logic::log),
    ("json-log", logic::log),
    ("policy", policy::toml),
    ("java-policy", policy::java),
    ("net", policy::net),
    ("units", policy::units),
    ("flow", flow::xml),
    ("flow-registry", flow::registry),
    ("ctl-ltl", flow::formula),
    ("guard", flow::guard),
    ("guard-sessions", skep_guard::fuzz::stored),
    ("dns", skep_broker::fuzz_dns),
    ("elf", cell::elf),
    ("channel", cell::channel),
    ("pack", cell::pack),
    ("call-frame", skep_run::fuzz_calls),
    ("plugin-wire", |input| skep_plugin::fuzz::messages(parts(input))),
    ("event-text", skep_plugin::fuzz::spelling),
    ("java-source", grade::source),
    ("submission", grade::submission),
    ("test-frames", |input| skep_grade::fuzz::test_frames(parts(input))),
    ("grading-manifest", grade::manifest),
    ("compare", grade::compare),
    ("batch", grade::batch),
    ("mesh-frames", skep_mesh::node::fuzz::frames),
    ("mesh-manifest", skep_mesh::node::fuzz::manifest),
    ("mesh-messages", skep_mesh::node::fuzz::messages),
    ("mesh-ticket", skep_mesh::node::fuzz::ticket),
    ("mesh-token", mesh::token),
    ("mesh-words", mesh::words),
    ("mesh-config", mesh::config),
    ("server-request", server::request),
    ("server-config", server::config),
];

/// A path in the current folder, which `run.sh` makes.
fn scratch(name: &str) -> PathBuf {
    std::path::absolute(name).expect("a current folder")
}

/// For the parsers that read from a path.
pub fn saved(name: &str, bytes: &[u8]) -> PathBuf {
    let path = scratch(name);
    std::fs::create_dir_all(path.with_file_name("")).expect("room for scratch files");
    // ext4 would wait for the disk if the file were written over.
    _ = std::fs::remove_file(&path);
    std::fs::write(&path, bytes).expect("room for scratch files");
    path
}

fn text(input: &[u8]) -> std::borrow::Cow<'_, str> {
    String::from_utf8_lossy(input)
}

/// Divides an input at ASCII's record separator.
fn parts(input: &[u8]) -> impl Iterator<Item = &[u8]> {
    input.split(|&byte| byte == 0x1e)
}

/// The first of [`parts`], and all the rest.
fn halves(input: &[u8]) -> (&[u8], &[u8]) {
    let first = parts(input).next().unwrap_or_default();
    (first, input.get(first.len() + 1..).unwrap_or_default())
}
