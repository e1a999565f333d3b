//! Host facts: what a node reads or runs on a protocol's behalf, since no cell can.
//!
//! The owner fixes all of a fact in `node.toml`. A protocol chooses only its name.

mod command;
mod lists;

use std::fs::File;
use std::io::{Read, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use rustix::fs::{Access, OFlags};
use serde::Deserialize;

use crate::limits;

/// One that could be read when the node's file was.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(try_from = "Written")]
pub struct Fact(Source);

#[derive(Clone, Debug, PartialEq)]
enum Source {
    File(PathBuf),
    List(lists::List),
    Command(Vec<String>),
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a fact such as { file = \"/proc/loadavg\" }")]
struct Written {
    file: Option<PathBuf>,
    list: Option<lists::List>,
    command: Option<Vec<String>>,
}

/// Each prints a package's name and version on a line. The first that is installed is used.
const PACKAGE_COMMANDS: [&[&str]; 3] = [
    &["/usr/bin/dpkg-query", "-W", "-f", "${Package} ${Version} ${db:Status-Status}\\n"],
    &["/usr/bin/rpm", "-qa", "--qf", "%{NAME} %{VERSION}-%{RELEASE}\\n"],
    &["/usr/bin/pacman", "-Q"],
];

/// The lines of a `[[signer]]` that grant what the shipped probes read.
pub fn usual_facts() -> String {
    let mut lines = String::from(
        "facts.load = { file = \"/proc/loadavg\" }\n\
         facts.memory = { file = \"/proc/meminfo\" }\n\
         facts.disks = { list = \"disks\" }\n\
         facts.sockets = { list = \"sockets\" }\n",
    );
    if let Some(words) = PACKAGE_COMMANDS.iter().find(|words| Path::new(words[0]).exists()) {
        lines += &format!("facts.packages = {{ command = ['{}'] }}\n", words.join("', '"));
    }
    lines
}

impl Fact {
    /// The paths that a command names, of which the first is its program.
    pub fn command_paths(&self) -> Vec<PathBuf> {
        let Source::Command(words) = &self.0 else { return Vec::new() };
        // An argument may be `--file=PATH`, or a line for a shell. The command runs in `/`.
        let parts = words.iter().flat_map(|word| word.split(|c| " \t\n=:;,|&<>()'\"".contains(c)));
        let named = words.iter().map(String::as_str).chain(parts).filter(|it| it.contains('/'));
        named.map(|path| Path::new("/").join(path)).collect()
    }

    /// Blocks, for a command up to [`limits::COMMAND_TIME`]. A failed command's errors go to
    /// `errors`, which is for the owner alone: they may quote its arguments.
    pub fn read(&self, errors: &mut dyn Write) -> Result<Vec<u8>, String> {
        let bytes = match &self.0 {
            Source::File(path) => {
                let mut bytes = Vec::new();
                let read =
                    open(path)?.take(limits::ANSWER_BYTES as u64 + 1).read_to_end(&mut bytes);
                read.map_err(|error| format!("cannot read {path:?}: {error}"))?;
                bytes
            }
            Source::List(list) => list.read().map_err(|error| error.to_string())?.into_bytes(),
            Source::Command(words) => command::run(words, errors)?,
        };
        match bytes.len() > limits::ANSWER_BYTES {
            true => Err(format!("it is over {} MiB", limits::ANSWER_BYTES >> 20)),
            false => Ok(bytes),
        }
    }
}

impl TryFrom<Written> for Fact {
    type Error = String;

    fn try_from(Written { file, list, command }: Written) -> Result<Self, String> {
        Ok(Self(match (file, list, command) {
            (Some(path), None, None) => open(&path).map(|_| Source::File(path))?,
            (None, Some(list), None) => Source::List(list),
            (None, None, Some(words)) => check_command(&words).map(|()| Source::Command(words))?,
            _ => return Err("a fact has one of file, list and command".into()),
        }))
    }
}

/// Links are followed anew each time, and must still lead to a file of the kernel's.
fn open(path: &Path) -> Result<File, String> {
    let cannot = |error| format!("cannot read {path:?}: {error}");
    let is_kernels = |path: &Path| path.starts_with("/proc") || path.starts_with("/sys");
    let real = if is_kernels(path) { path.canonicalize().map_err(cannot)? } else { path.into() };
    if !is_kernels(&real) {
        return Err(format!("{path:?} is not in /proc or /sys; grant other files with `read`"));
    }
    if !real.is_file() {
        return Err(format!("{path:?} is not a file; a fact is a single file"));
    }
    // `/proc/net` and `/proc/mounts` lead into `/proc/self`, and are about the host.
    let is_about_host = |rest: &Path| {
        rest.starts_with("net") || ["mounts", "mountinfo"].map(Path::new).contains(&rest)
    };
    let own = Path::new("/proc/self").canonicalize().map_err(cannot)?;
    if real.strip_prefix(own).is_ok_and(|rest| !is_about_host(rest)) {
        return Err(format!("{path:?} is about the node's own process, which no protocol may see"));
    }
    // Some, such as `/proc/kmsg`, would wait for news.
    File::options()
        .read(true)
        .custom_flags(OFlags::NONBLOCK.bits() as i32)
        .open(real)
        .map_err(cannot)
}

fn check_command(words: &[String]) -> Result<(), String> {
    let Some(program) = words.first().map(Path::new).filter(|path| path.is_absolute()) else {
        let example = r#"["/usr/bin/uname", "-r"]"#;
        return Err(format!("a command is a program's full path and its arguments: {example}"));
    };
    if words.iter().any(|word| word.contains('\0')) {
        return Err("a command cannot hold NUL".into());
    }
    match rustix::fs::access(program, Access::EXEC_OK) {
        Ok(()) if program.is_file() => Ok(()),
        Ok(()) => Err(format!("cannot run {program:?}: it is not a file")),
        Err(errno) => Err(format!("cannot run {program:?}: {errno}")),
    }
}
