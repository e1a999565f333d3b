//! Finding the files of a project, and telling flows and configuration from the rest.

use std::io::Read;
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use walkdir::{DirEntry, WalkDir};

use super::beans::{self, DeclaredRegistry};
use super::{Flow, schema, spring, xml};
use crate::limits::{FILE_BYTES, FOLDER_ENTRIES, SNIFFED_BYTES};
use crate::{Error, Result, SourceLine};

const BUILD_FILES: [&str; 6] = [
    "pom.xml",
    "build.gradle",
    "build.gradle.kts",
    "settings.gradle",
    "settings.gradle.kts",
    "build.xml",
];
/// Beside a build file, these hold copies of the sources.
const OUTPUT_FOLDERS: [&str; 5] = ["target", "build", "out", "bin", "dist"];
const STATES: [&str; 5] =
    ["view-state", "action-state", "decision-state", "subflow-state", "end-state"];

pub enum Content {
    Flow(Result<Box<Flow>>),
    Configuration(Result<Vec<DeclaredRegistry>>),
    Other,
}

impl Content {
    /// `name` is how messages name the file. With `is_flow`, anything but a flow is an error.
    pub fn parse(name: &Arc<str>, text: &str, is_flow: bool) -> Self {
        let text = text.strip_prefix('\u{feff}').unwrap_or(text);
        match sort_of(name, text) {
            Sort::Beans if beans::may_declare_registry(text) => {
                Self::Configuration(beans::parse(name, text))
            }
            Sort::Beans | Sort::Other if !is_flow => Self::Other,
            _ => Self::Flow(spring::parse(&stem(Path::new(&**name)), name, text).map(Box::new)),
        }
    }

    pub fn read(name: &Arc<str>, path: &Path, is_flow: bool) -> Self {
        let read = || {
            if !is_flow {
                let mut start = Vec::new();
                std::fs::File::open(path)?.take(SNIFFED_BYTES).read_to_end(&mut start)?;
                let start = xml::decode(&start);
                if xml::root(&start).is_some() && sort_of(name, &start) == Sort::Other {
                    return Ok(Self::Other);
                }
            }
            let bytes = skep_text::decode::read_bytes(path, FILE_BYTES);
            bytes.map(|bytes| Self::parse(name, &xml::decode(&bytes), is_flow))
        };
        read().unwrap_or_else(|error| Self::unreadable(name, &error.to_string()))
    }

    /// It may be a flow, so it must not be passed over.
    pub fn unreadable(name: &Arc<str>, problem: &str) -> Self {
        Self::Flow(Err(SourceLine { file: name.clone(), line: 1 }.error(problem)))
    }
}

#[derive(PartialEq)]
enum Sort {
    Flow,
    Beans,
    Other,
}

/// A damaged flow is still a flow, so that it is reported.
fn sort_of(name: &str, text: &str) -> Sort {
    let has_states = || STATES.iter().any(|state| text.contains(&format!("<{state} ")));
    match xml::root(text) {
        Some((_, root)) if root == "beans" => Sort::Beans,
        Some((Some(namespace), _)) if namespace == schema::SPRING => Sort::Flow,
        Some((None, root)) if root == "flow" => Sort::Flow,
        Some(_) if has_states() && xml::has_element(text, &STATES) => Sort::Flow,
        None if text.contains("schema/beans") => Sort::Beans,
        None if has_states() || text.contains(schema::SPRING) => Sort::Flow,
        None if name.ends_with("flow.xml") => Sort::Flow,
        _ => Sort::Other,
    }
}

/// The XML files under a folder, and the folders that could not be listed, with the reason.
pub fn xml_files(folder: &Path) -> Result<Vec<(PathBuf, Option<String>)>> {
    let walk = WalkDir::new(folder).follow_links(true).into_iter();
    let mut files = Vec::new();
    for (count, entry) in walk.filter_entry(|entry| !is_left_out(entry)).enumerate() {
        if count == FOLDER_ENTRIES {
            let folder = folder.display();
            return Err(Error::new(format!("{folder} holds more than {FOLDER_ENTRIES} files")));
        }
        match entry {
            Ok(entry) if entry.file_type().is_file() && is_xml(entry.path()) => {
                files.push((entry.into_path(), None));
            }
            Ok(_) => {}
            // The files behind a loop of links have been listed, and a dead link has none.
            Err(error) => {
                files.extend(error.path().zip(error.io_error()).and_then(|(path, why)| {
                    (path.is_dir() || is_xml(path))
                        .then(|| (path.to_owned(), Some(format!("cannot read it: {why}"))))
                }))
            }
        }
    }
    Ok(files)
}

pub fn is_xml(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("xml"))
}

fn is_left_out(entry: &DirEntry) -> bool {
    let name = entry.file_name().to_string_lossy();
    let is_output =
        OUTPUT_FOLDERS.contains(&&*name) && entry.path().parent().is_some_and(has_build);
    entry.depth() > 0 && (name.starts_with('.') || name == "node_modules" || is_output)
}

fn has_build(folder: &Path) -> bool {
    BUILD_FILES.iter().any(|name| folder.join(name).is_file())
}

/// The outermost folder around `path` that has a build file or a `WEB-INF`, within its repository.
pub fn project_of(path: &Path) -> Option<&Path> {
    let (mut project, mut holds_modules) = (None, false);
    for folder in path.ancestors().take_while(|folder| !is_public(folder)) {
        if holds_modules || has_build(folder) || folder.join("WEB-INF").is_dir() {
            project = Some(folder);
        }
        holds_modules = has_parent_beside(folder);
        if folder.join(".git").exists() {
            break;
        }
    }
    project
}

/// Whether it is a module of Maven whose parent lies beside it. Their folder then has no build file.
fn has_parent_beside(folder: &Path) -> bool {
    let pom =
        skep_text::decode::read_bytes(&folder.join("pom.xml"), FILE_BYTES).unwrap_or_default();
    let pom = xml::decode(&pom);
    let path =
        pom.split_once("<relativePath>../").and_then(|(_, rest)| rest.split(['<', '/']).next());
    path.is_some_and(|name| has_build(&folder.with_file_name(name)))
}

/// Whether it is a folder like `/tmp`, where a file may be anybody's.
pub fn is_public(folder: &Path) -> bool {
    use std::os::unix::fs::MetadataExt;
    const STICKY_AND_WRITABLE: u32 = 0o1002;
    let is_shared = |mode| mode & STICKY_AND_WRITABLE == STICKY_AND_WRITABLE;
    folder.parent().is_none() || folder.metadata().is_ok_and(|about| is_shared(about.mode()))
}

/// The way from `folder` to `path`. Both are absolute.
pub fn relative(path: &Path, folder: &Path) -> PathBuf {
    let shared = nearness(path, folder);
    let up = folder.components().skip(shared).map(|_| Component::ParentDir);
    up.chain(path.components().skip(shared)).collect()
}

/// How many leading parts two paths share.
pub fn nearness(one: &Path, other: &Path) -> usize {
    one.components().zip(other.components()).take_while(|(a, b)| a == b).count()
}

/// Those of the items that have the highest score.
pub fn best<T, K: Ord>(mut items: Vec<T>, score: impl Fn(&T) -> K) -> Vec<T> {
    let highest = items.iter().map(&score).max();
    items.retain(|item| Some(score(item)) == highest);
    items
}

pub fn stem(path: &Path) -> String {
    path.file_stem().unwrap_or_default().to_string_lossy().into_owned()
}
