//! Finds the cases in a folder.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use skep_run::code::tree;
use skep_run::{Error, Remedy};
use skep_text::decode::Encoding;

use super::case::Case;
use super::content::{Content, plain_lines};
use crate::files::{entries, file_name, is_content};

/// Deeper than this, links lead in a circle.
const MAX_DEPTH: usize = 16;
/// Of a file with arguments or an exit code.
const MAX_TEXT_BYTES: u64 = 1 << 20;

pub struct CaseFolder {
    pub cases: Vec<Case>,
    /// The files that belong to no case.
    pub unused: Vec<PathBuf>,
}

/// The files and folders of one case.
#[derive(Default)]
struct Parts {
    input: Option<PathBuf>,
    args: Option<PathBuf>,
    files: Option<PathBuf>,
    expected: Option<PathBuf>,
    expected_files: Option<PathBuf>,
    exit_code: Option<PathBuf>,
}

impl CaseFolder {
    /// Each `NAME.in`, `NAME.args` or `NAME.files` beneath `folder`, with what it expects.
    pub fn read(folder: &Path, encoding: Encoding) -> Result<Self, Error> {
        let (mut found, mut unused) = (BTreeMap::new(), Vec::new());
        gather(folder, "", &mut found, &mut unused)?;
        let cases = found.into_iter().map(|(name, parts)| parts.into_case(name, encoding));
        let mut cases = cases.collect::<Result<Vec<_>, _>>()?;
        cases.sort_by_cached_key(|case| natural_order(&case.name));
        Ok(Self { cases, unused })
    }

    /// Names the unused files, but for the course's `own`.
    pub fn note(&self, own: &[&Path]) -> Option<String> {
        let own: Vec<_> = own.iter().filter_map(|path| path.canonicalize().ok()).collect();
        let is_own = |path: &PathBuf| path.canonicalize().is_ok_and(|path| own.contains(&path));
        let unused: Vec<_> = self.unused.iter().filter(|path| !is_own(path)).cloned().collect();
        let list = tree::list(&unused, unused.len());
        (!unused.is_empty()).then(|| format!("no case uses {list}"))
    }
}

impl Parts {
    fn into_case(self, name: String, encoding: Encoding) -> Result<Case, Error> {
        if self.input.is_none() && self.args.is_none() && self.files.is_none() {
            let alone = self.expected.or(self.expected_files).or(self.exit_code);
            let alone = alone.unwrap_or_default();
            return Err(Error::Usage(format!("{alone:?} has no .in or .args file beside it")));
        }
        let files = |folder: Option<PathBuf>| folder.map_or(Ok(Vec::new()), |it| files_in(&it));
        let args = self.args.map(|path| arguments(&path, encoding)).transpose()?;
        Ok(Case {
            name,
            input: self.input.map(Content::File).unwrap_or_default(),
            args: args.unwrap_or_default(),
            files: files(self.files)?,
            expected: self.expected.map(Content::File),
            expected_files: files(self.expected_files)?,
            exit_code: self.exit_code.map(|path| exit_code(&path, encoding)).transpose()?,
            ..Case::default()
        })
    }
}

fn gather(
    folder: &Path,
    prefix: &str,
    found: &mut BTreeMap<String, Parts>,
    unused: &mut Vec<PathBuf>,
) -> Result<(), Error> {
    for path in entries_at(folder, prefix)? {
        let name = file_name(&path);
        let (stem, extension) = name.rsplit_once('.').unwrap_or_default();
        let part: fn(&mut Parts) -> &mut Option<PathBuf> =
            match (path.is_dir(), extension.to_ascii_lowercase().as_str()) {
                _ if !is_content(&name) => continue,
                (false, "in") => |parts| &mut parts.input,
                (false, "args") => |parts| &mut parts.args,
                (false, "out" | "ans") => |parts| &mut parts.expected,
                (false, "exit") => |parts| &mut parts.exit_code,
                (true, "files") => |parts| &mut parts.files,
                (true, "expected") => |parts| &mut parts.expected_files,
                (true, _) => {
                    gather(&path, &format!("{prefix}{name}/"), found, unused)?;
                    continue;
                }
                (false, _) => {
                    unused.push(path);
                    continue;
                }
            };
        let parts = found.entry(format!("{prefix}{stem}")).or_default();
        if let Some(other) = part(parts).replace(path.clone()) {
            let problem = format!("one case has both {other:?} and {path:?}; remove one");
            return Err(Error::Usage(problem));
        }
    }
    Ok(())
}

/// The files beneath a folder of the course's, by their paths from it.
pub(crate) fn files_in(folder: &Path) -> Result<Vec<(String, Content)>, Error> {
    let (mut files, mut folders) = (Vec::new(), vec![(folder.to_owned(), String::new())]);
    while let Some((folder, prefix)) = folders.pop() {
        for path in entries_at(&folder, &prefix)? {
            match file_name(&path) {
                name if name == ".DS_Store" || name == ".gitkeep" => {}
                name if path.is_dir() => folders.push((path, format!("{prefix}{name}/"))),
                name => files.push((prefix.clone() + &name, Content::File(path))),
            }
        }
    }
    Ok(files)
}

/// `prefix` is the folder's path from the top.
pub(crate) fn entries_at(folder: &Path, prefix: &str) -> Result<Vec<PathBuf>, Error> {
    if prefix.matches('/').count() > MAX_DEPTH {
        return Err(Error::Usage(format!("{folder:?} is more than {MAX_DEPTH} folders deep")));
    }
    entries(folder)
}

pub(crate) fn text(path: &Path, encoding: Encoding) -> Result<String, Error> {
    let text = encoding.read(path, MAX_TEXT_BYTES).map_err(|error| {
        Error::Usage(error.in_file(path)).advised(error.line().map(|_| Remedy::NameEncoding))
    });
    Ok(plain_lines(&text?))
}

/// Words, quoted as for a shell.
fn arguments(path: &Path, encoding: Encoding) -> Result<Vec<String>, Error> {
    let words = shlex::split(&text(path, encoding)?);
    words.ok_or_else(|| Error::Usage(format!("{path:?} has a quotation that does not end")))
}

fn exit_code(path: &Path, encoding: Encoding) -> Result<u8, Error> {
    let code = text(path, encoding)?.trim().parse();
    code.map_err(|_| Error::Usage(format!("{path:?} must hold an exit code from 0 to 255")))
}

/// Puts `2` before `10`.
fn natural_order(name: &str) -> Vec<(usize, Vec<u8>)> {
    let runs = name.as_bytes().chunk_by(|a, b| a.is_ascii_digit() == b.is_ascii_digit());
    runs.map(|run| (if run[0].is_ascii_digit() { run.len() } else { usize::MAX }, run.into()))
        .collect()
}
