//! What a request holds, whichever API it came through.

use std::time::Duration;

use skep_jail::view::{TMP, WORK};

use crate::language::JUNIT;
use crate::project::Files;

const PATH_BYTES: usize = 1024;
const WORDS: usize = 1024;
const WORD_BYTES: usize = 100 << 10;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Request {
    /// The caller's name for the job: the text of any JSON value.
    pub id: Option<String>,
    /// Nothing is shared between the jobs of two owners.
    pub owner: String,
    pub kind: Kind,
    pub language: String,
    pub files: Files,
    /// See [`Project`](crate::Project) for these two.
    pub entry: Option<String>,
    pub only_reachable: bool,
    pub main: Option<String>,
    pub args: Vec<String>,
    pub stdin: Vec<u8>,
    pub limits: Wanted,
    /// The value of `LANG`.
    pub locale: Option<String>,
    pub jvm_options: Vec<String>,
    pub compiler_options: Vec<String>,
    /// The files and folders to bring back from the work directory, or from `/tmp`.
    pub collect: Vec<String>,
    pub merge_streams: bool,
    /// The output is only compared, so the program keeps its buffers, and the speed that they give.
    pub buffers_output: bool,
    pub require_return: bool,
    pub timeline: bool,
    /// Give up the hosts that the operator's policy grants.
    pub without_network: bool,
    /// How many more times to run it, for an average.
    pub repeats: u32,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub enum Kind {
    #[default]
    Run,
    Check,
    /// Run these JUnit tests on the files.
    Tests(Files),
    Cases(Vec<Case>),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Case {
    pub name: String,
    pub stdin: Vec<u8>,
    pub args: Vec<String>,
    pub expected: Vec<u8>,
}

/// The limits that a request asks for. Each is still held to the ceiling of the machine that runs it.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Wanted {
    pub time: Option<Duration>,
    pub cpu: Option<Duration>,
    pub compile_time: Option<Duration>,
    pub memory: Option<u64>,
    pub disk: Option<u64>,
    pub output: Option<u64>,
    pub threads: Option<u32>,
    pub stack: Option<u64>,
    pub file_size: Option<u64>,
}

/// Why a request is refused.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("{message}")]
pub struct Invalid {
    /// The field at fault, as the JSON form names it, such as `limits.time`.
    pub field: Option<&'static str>,
    pub message: String,
    /// The text is not JSON at all.
    pub is_malformed: bool,
}

impl Invalid {
    pub fn new(field: &'static str, message: impl Into<String>) -> Self {
        Self { field: Some(field), message: message.into(), is_malformed: false }
    }
}

impl Request {
    /// Refuses paths and words that no cell could be given.
    pub fn check_shape(&self) -> Result<(), Invalid> {
        check_files("files", &self.files)?;
        let mut lists = vec![
            ("args", &self.args[..]),
            ("jvm_options", &self.jvm_options),
            ("compiler_options", &self.compiler_options),
            ("collect", &self.collect),
            ("main", self.main.as_slice()),
        ];
        match &self.kind {
            Kind::Tests(tests) => check_files("tests", tests)?,
            Kind::Cases(cases) => lists.extend(cases.iter().map(|case| ("cases", &case.args[..]))),
            Kind::Run | Kind::Check => {}
        }
        let is_plain_run = self.kind == Kind::Run && self.language != JUNIT;
        let tests = if let Kind::Tests(tests) = &self.kind { Some(tests.keys()) } else { None };
        let mut paths = self.files.keys().chain(&self.collect).chain(tests.into_iter().flatten());
        if let Some(path) = paths.find(|path| path.starts_with('/') && !is_plain_run) {
            return Err(Invalid::new(
                "files",
                format!("{path:?}: only a plain run has paths in {TMP}"),
            ));
        }
        for (field, words) in lists {
            if words.len() > WORDS || words.iter().map(String::len).sum::<usize>() > WORD_BYTES {
                let size = WORD_BYTES >> 10;
                let why = format!("a list is limited to {WORDS} words, and {size} KiB in all");
                return Err(Invalid::new(field, why));
            }
            if words.iter().any(|word| word.contains('\0')) {
                let why = "an argument, option or path cannot hold a NUL character";
                return Err(Invalid::new(field, why));
            }
        }
        match &self.entry {
            Some(entry) if !self.files.contains_key(entry) => {
                Err(Invalid::new("entry", format!("the entry {entry:?} is not among the files")))
            }
            _ => Ok(()),
        }
    }
}

impl Kind {
    pub fn name(&self) -> &'static str {
        match self {
            Self::Run => "run",
            Self::Check => "check",
            Self::Tests(_) | Self::Cases(_) => "test",
        }
    }
}

/// A path as a key of [`Files`]: without `./`, and with the slashes that Windows turns round. It is
/// relative to the work directory, unless it is beneath the cell's `/tmp`.
pub fn tidy_path(path: &str) -> Result<String, String> {
    let steps: Vec<_> = path.split(['/', '\\']).filter(|step| !matches!(*step, "" | ".")).collect();
    let is_odd = |step: &&str| *step == ".." || step.len() > 255 || step.contains('\0');
    let (relative, absolute) = (steps.join("/"), format!("/{}", steps.join("/")));
    let beneath = |folder| absolute.strip_prefix(folder)?.strip_prefix('/');
    let tidy = match path.starts_with(['/', '\\']) {
        _ if path.len() > PATH_BYTES || steps.iter().any(is_odd) => None,
        true => beneath(WORK).or(beneath(TMP).map(|_| &*absolute)).map(String::from),
        false => Some(relative),
    };
    tidy.ok_or_else(|| {
        let shown: String = path.chars().take(100).collect();
        format!("{shown:?} is not a path beneath the work directory or {TMP}")
    })
}

/// Adds a file under its tidy path. Of two with one path, neither is chosen silently.
pub fn add_file(files: &mut Files, path: &str, content: Vec<u8>) -> Result<(), String> {
    match files.insert(tidy_path(path)?, content) {
        Some(_) => Err(format!("{path:?} is given twice")),
        None => Ok(()),
    }
}

fn check_files(field: &'static str, files: &Files) -> Result<(), Invalid> {
    let invalid = |why| Invalid::new(field, why);
    for path in files.keys() {
        if path.is_empty() || tidy_path(path).map_err(invalid)? != *path {
            return Err(invalid(format!("{path:?} does not name a file")));
        }
        let mut folders = path.match_indices('/').map(|(at, _)| &path[..at]);
        if let Some(folder) = folders.find(|folder| files.contains_key(*folder)) {
            return Err(invalid(format!("{folder:?} is both a file and a folder")));
        }
    }
    Ok(())
}
