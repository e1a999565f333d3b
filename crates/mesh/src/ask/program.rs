//! The program of a question, and the protocol's jar that carries it.

use std::path::{Path, PathBuf};
use std::time::Duration;

use skep_run::{Code, Part, Runner, Source};

use crate::{Error, Name, limits, package, shipped, text};

pub enum Program {
    Source(Source),
    Jar(Vec<u8>),
    /// One that comes with skep, and the fact that it reads.
    Probe(Source, &'static str),
}

const DESCRIPTION: &str = include_str!("../../../../java/ask/protocol.toml");

macro_rules! probe {
    ($class:literal, $fact:literal) => {
        ($class, $fact, include_str!(concat!("../../../../java/probes/", $class, ".java")))
    };
}

const PROBES: [(&str, &str, &str); 5] = [
    probe!("Load", "load"),
    probe!("Memory", "memory"),
    probe!("Disks", "disks"),
    probe!("Packages", "packages"),
    probe!("Ports", "sockets"),
];

impl Program {
    /// A source file, a runnable jar, or the name of a probe.
    pub fn load(path: &Path) -> Result<Self, Error> {
        let is_named = |(class, ..): &(&str, _, _)| path.as_os_str().eq_ignore_ascii_case(class);
        if let Some((class, fact, text)) = PROBES.into_iter().find(is_named) {
            return Ok(Self::Probe(Source::new(format!("{class}.java"), text), fact));
        }
        let read = || text::read_bytes(path, limits::JAR_BYTES as u64);
        match path.extension().unwrap_or_default().to_ascii_lowercase().to_str() {
            Some("jar") => read().map(Self::Jar),
            Some("java") => {
                let name = path.with_extension("java").to_string_lossy().into();
                Ok(Self::Source(Source::decode(name, &read()?, Default::default())?))
            }
            _ => Err(Error::Invalid(format!(
                "{path:?} is not a .java file, a jar, or one of the probes {}",
                PROBES.map(|(class, ..)| class.to_lowercase()).join(", ")
            ))),
        }
    }

    pub(super) fn fact(&self) -> Option<Name> {
        let Self::Probe(_, fact) = self else { return None };
        fact.parse().ok()
    }

    /// `Ask.java` reads the two resources.
    pub(super) fn pack(
        &self,
        skep: &Runner,
        name: Name,
        args: &[String],
        time: Duration,
        java: Option<PathBuf>,
    ) -> Result<Vec<u8>, Error> {
        let question = [&[time.as_millis().to_string()], args].concat().join("\0");
        // The arguments go to the node in one order, with the jar's name.
        if question.len() > limits::MESSAGE_BYTES / 2 || args.iter().any(|arg| arg.contains('\0')) {
            return Err(Error::Invalid("the arguments are over 32 KiB, or hold NUL".into()));
        }
        let program = match self {
            Self::Source(source) | Self::Probe(source, _) => compile(skep, source, java)?,
            Self::Jar(bytes) => package::main_class(&package::code("program", bytes.clone()))
                .map(|_| bytes.clone())?,
        };
        let mut files = shipped::classes(shipped::ASK);
        files.extend([("program.jar".into(), program), ("question".into(), question.into())]);
        package::pack_compiled(DESCRIPTION, name, files)
    }
}

fn compile(skep: &Runner, source: &Source, java: Option<PathBuf>) -> Result<Vec<u8>, Error> {
    let classes = package::compile(skep, std::slice::from_ref(source), Vec::new(), java)?.classes;
    let stem = Path::new(&source.name).file_stem().and_then(|stem| stem.to_str());
    let main = Code { parts: vec![Part::Files(classes.clone())] }.find_main_class(stem)?;
    let manifest = format!("Manifest-Version: 1.0\nMain-Class: {main}\n");
    let files = classes.into_iter().chain([("META-INF/MANIFEST.MF".into(), manifest.into())]);
    package::jar(&files.collect())
}
