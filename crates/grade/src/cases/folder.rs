//! Finds the cases in a folder.

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};

use super::{Case, Content};
use crate::files::is_content;
use skep_run::Error;

/// Deeper than this, links lead in a circle.
const MAX_DEPTH: usize = 16;

/// The files of one case: its input, its expected output, its arguments.
type Group = [Option<PathBuf>; 3];

impl Case {
    /// Each `NAME.in` or `NAME.args` beneath `folder`, with its `NAME.out` or `NAME.ans`.
    pub fn all_in(folder: &Path) -> Result<Vec<Self>, Error> {
        let mut groups = BTreeMap::new();
        gather(folder, "", 0, &mut groups)?;
        let mut cases = Vec::new();
        for (name, [input, expected, args]) in groups {
            if let (None, Some(alone), None) = (&input, &expected, &args) {
                return Err(Error::Usage(format!("{alone:?} has no .in or .args file beside it")));
            }
            cases.push(Self {
                name,
                input: input.map_or(Content::Bytes(Vec::new()), Content::File),
                expected: expected.map(Content::File),
                args: args.as_deref().map(arguments).transpose()?.unwrap_or_default(),
            });
        }
        cases.sort_by_cached_key(|case| natural_order(&case.name));
        Ok(cases)
    }
}

fn gather(
    folder: &Path,
    prefix: &str,
    depth: usize,
    groups: &mut BTreeMap<String, Group>,
) -> Result<(), Error> {
    if depth > MAX_DEPTH {
        return Err(Error::Usage(format!("{folder:?} is more than {MAX_DEPTH} folders deep")));
    }
    let entries = folder.read_dir().and_then(Iterator::collect::<io::Result<Vec<_>>>);
    for entry in entries.map_err(Error::reading(folder))? {
        let (path, name) = (entry.path(), entry.file_name().to_string_lossy().into_owned());
        let (stem, extension) = name.rsplit_once('.').unwrap_or_default();
        let slot = match extension.to_ascii_lowercase().as_str() {
            _ if !is_content(&name) => continue,
            _ if path.is_dir() => {
                gather(&path, &format!("{prefix}{name}/"), depth + 1, groups)?;
                continue;
            }
            "in" => 0,
            "out" | "ans" => 1,
            "args" => 2,
            _ => continue,
        };
        if let Some(other) =
            groups.entry(format!("{prefix}{stem}")).or_default()[slot].replace(path.clone())
        {
            return Err(Error::Usage(format!(
                "one case has both {other:?} and {path:?}; remove one"
            )));
        }
    }
    Ok(())
}

/// Words, quoted as for a shell.
fn arguments(path: &Path) -> Result<Vec<String>, Error> {
    let text = std::fs::read_to_string(path).map_err(Error::reading(path))?;
    let words = shlex::split(&super::plain_lines(&text));
    words.ok_or_else(|| Error::Usage(format!("{path:?} has a quotation that does not end")))
}

/// Puts `2` before `10`.
fn natural_order(name: &str) -> Vec<(usize, Vec<u8>)> {
    let runs = name.as_bytes().chunk_by(|a, b| a.is_ascii_digit() == b.is_ascii_digit());
    runs.map(|run| (if run[0].is_ascii_digit() { run.len() } else { usize::MAX }, run.into()))
        .collect()
}
