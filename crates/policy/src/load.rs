//! Reading a policy from a file, and saying where the file is wrong.

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};

use crate::document::{DenyTable, Document, GrantTable};
use crate::error::PolicyError;
use crate::files::{locate, read_text};
use crate::rule::Rules;
use crate::rule::tables::{Placed, Tables};
use crate::{Deny, Grants, Policy, java};

/// A policy, and what its file asked for in vain.
#[derive(Debug)]
pub struct Loaded {
    pub policy: Policy,
    /// The permissions of a Java policy that were narrowed or left out.
    pub losses: Vec<java::Finding>,
}

impl Policy {
    /// Reads a TOML policy, or a SecurityManager policy if the name ends in `.policy`.
    pub fn load(file: &Path, java: &java::Context) -> Result<Loaded, PolicyError> {
        let absolute = std::path::absolute(file).map_err(|error| PolicyError::new(file, error))?;
        let (document, mut losses) =
            if file.extension().is_some_and(|end| end.eq_ignore_ascii_case("policy")) {
                let import = java::Import::read(file, java)?;
                if let Some(url) = import.assumed {
                    let why = format!(
                        "it grants only to {url}; name the guest's code with --code-base JAR"
                    );
                    return Err(PolicyError::new(file, why));
                }
                (import.document, import.findings)
            } else {
                (Document::parse(&read_text(file)?, file)?, Vec::new())
            };
        losses.retain(|finding| {
            matches!(finding.fate, java::Fate::Narrowed | java::Fate::NotExpressible)
        });
        let folder = absolute.parent().unwrap_or(&absolute);
        let mut policy =
            document.resolve(folder).map_err(|message| PolicyError::new(file, message))?;
        policy.files.push(absolute);
        Ok(Loaded { policy, losses })
    }
}

impl Document {
    /// Parses TOML. `file` is only named in errors.
    pub fn parse(text: &str, file: &Path) -> Result<Self, PolicyError> {
        let mut document: Self = toml::from_str(text).map_err(|error| {
            let wrong = PolicyError::of_toml(file, text, &error);
            PolicyError { message: misspelling(error.message()).unwrap_or(wrong.message), ..wrong }
        })?;
        Placed::locate_all(&mut document.rule, text);
        Placed::locate_all(&mut document.event, text);
        Placed::locate_all(&mut document.table, text);
        Placed::locate_all(&mut document.log, text);
        Ok(document)
    }

    /// Spells a policy's grants and limits for a file in `folder`. Its paths must be absolute.
    pub fn describe(policy: &Policy, folder: &Path) -> Result<Self, String> {
        let Policy { grants, deny, limits, .. } = policy;
        let spell = |path: &PathBuf| {
            // From the root, relative paths would only be harder to read.
            let inside = path
                .strip_prefix(folder)
                .ok()
                .filter(|inside| folder.parent().is_some() && !inside.starts_with("~"));
            let text = inside.unwrap_or(path).to_str().filter(|_| !path.ends_with("*"));
            text.map(|text| if text.is_empty() { "." } else { text }.into())
                .ok_or(format!("a policy cannot spell {path:?}"))
        };
        let paths = |paths: &[PathBuf]| paths.iter().map(spell).collect::<Result<Vec<String>, _>>();
        let variable = |(name, value): &(OsString, Option<OsString>)| match value {
            Some(value) => format!("{}={}", name.display(), value.display()),
            None => name.display().to_string(),
        };
        Ok(Self {
            grants: GrantTable {
                read: paths(&grants.read)?,
                write: paths(&grants.write)?,
                list: paths(&grants.list)?,
                exec: paths(&grants.exec)?,
                native: paths(&grants.native)?,
                net: grants.net.clone(),
                listen: grants.listen.clone(),
                env: grants.env.iter().map(variable).collect(),
                code: policy.allow_code.clone(),
            },
            deny: DenyTable {
                read: paths(&deny.read)?,
                write: paths(&deny.write)?,
                net: deny.net.clone(),
                code: policy.deny_code.clone(),
            },
            limits: *limits,
            ..Self::default()
        })
    }

    /// Makes the policy, with relative paths starting at `folder`.
    pub fn resolve(self, folder: &Path) -> Result<Policy, String> {
        let Self { grants, deny, limits, rule, event, table, log, monitor, .. } = self;
        let mut files = Vec::new();
        let tables = Tables { rule, event, table, log, monitor };
        let rules = Rules::default().resolve(tables, folder, &mut files)?;
        let granted = |entries: &[String]| -> Result<Vec<PathBuf>, String> {
            let mut paths = Vec::new();
            for entry in entries {
                match locate(entry, folder)? {
                    path if path.ends_with("*") => {
                        paths.extend(files_in(path.parent().unwrap_or(folder))?)
                    }
                    path => paths.push(path),
                }
            }
            Ok(paths)
        };
        // A pattern that matched nothing would deny nothing, without a word.
        let denied = |entries: &[String]| -> Result<Vec<PathBuf>, String> {
            let path = |entry: &String| match entry.contains('*') || Path::new(entry).ends_with("-")
            {
                true => Err(format!(
                    "a deny entry is a path, not a pattern: name the files or the folder of {entry:?}"
                )),
                false => locate(entry, folder),
            };
            entries.iter().map(path).collect()
        };
        let variable = |entry: &String| match entry.split_once('=') {
            Some((name, value)) => (name.into(), Some(value.into())),
            None => (entry.into(), None),
        };
        Ok(Policy {
            grants: Grants {
                read: granted(&grants.read)?,
                write: granted(&grants.write)?,
                exec: granted(&grants.exec)?,
                native: granted(&grants.native)?,
                env: grants.env.iter().map(variable).collect(),
                list: grants
                    .list
                    .iter()
                    .map(|entry| locate(entry, folder))
                    .collect::<Result<_, _>>()?,
                net: grants.net,
                listen: grants.listen,
            },
            deny: Deny { read: denied(&deny.read)?, write: denied(&deny.write)?, net: deny.net },
            limits,
            deny_code: deny.code,
            allow_code: grants.code,
            rules,
            files,
        })
    }
}

/// The regular files directly in a folder. A link is left out, since it could lead anywhere.
fn files_in(folder: &Path) -> Result<Vec<PathBuf>, String> {
    let list = || -> std::io::Result<Vec<PathBuf>> {
        let mut files = Vec::new();
        for entry in fs::read_dir(folder)? {
            let entry = entry?;
            if entry.file_type()?.is_file() {
                files.push(entry.path());
            }
        }
        files.sort();
        Ok(files)
    };
    list().map_err(|error| format!("cannot list {}: {error}", folder.display()))
}

/// Turns serde's "unknown field `x`, expected one of `a`, `b`" into a suggestion.
fn misspelling(message: &str) -> Option<String> {
    const TABLES: [(&str, &[&str]); 2] = [
        ("grants", &["read", "write", "list", "exec", "native", "net", "listen", "env", "code"]),
        (
            "limits",
            &[
                "time",
                "cpu",
                "memory",
                "disk",
                "output",
                "threads",
                "bandwidth",
                "compile-time",
                "compile-memory",
            ],
        ),
    ];
    const SYNONYMS: [(&str, &str); 5] = [
        ("allow", "grants"),
        ("network", "net"),
        ("connect", "net"),
        ("timeout", "time"),
        ("environment", "env"),
    ];

    let (key, expected) = message.strip_prefix("unknown field `")?.rsplit_once("`, expected ")?;
    let here: Vec<&str> = expected.split('`').skip(1).step_by(2).collect();
    let typed = key.to_lowercase();
    let typed = SYNONYMS.iter().find(|(other, _)| *other == typed).map_or(&*typed, |(_, own)| own);
    let is_top = here.contains(&"grants");
    let elsewhere =
        TABLES.iter().flat_map(|(table, keys)| keys.iter().map(move |key| (*key, Some(*table))));
    let nearest = (here.iter().map(|key| (*key, None)))
        .chain(elsewhere.filter(|(key, _)| is_top || *key == typed))
        .map(|(key, table)| (strsim::damerau_levenshtein(typed, key), key, table))
        .filter(|(distance, key, _)| *distance <= key.len().div_ceil(3))
        .min_by_key(|(distance, ..)| *distance);
    Some(match nearest {
        Some((_, meant, None)) => format!("unknown key `{key}`; did you mean `{meant}`?"),
        Some((_, meant, Some(table))) => {
            format!("unknown key `{key}`; did you mean `{meant}` under [{table}]?")
        }
        None => format!("unknown key `{key}`; the keys here are {}", here.join(", ")),
    })
}
