//! The table of languages. Java and Kotlin are built in; any other is a pair of shell commands.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use serde::Deserialize;

pub const JAVA: &str = "java";
/// Java, whose program is the JUnit tests among its files.
pub const JUNIT: &str = "junit";
pub const PYTHON_2: &str = "python2";
const KOTLIN: &str = "kotlin";
/// Where a language's commands are looked for, here and in the cell.
pub const PATH: &str = "/usr/local/bin:/usr/bin:/bin:/usr/local/go/bin";
pub(crate) const UNBUFFERED: &str = "UNBUFFERED";

/// In both commands, `$SOURCE` is the file to start from, and `{sources}` stands for the names of
/// all the files to compile. `$UNBUFFERED` is not empty if output is wanted as soon as it is printed.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Language {
    pub name: String,
    pub title: Option<String>,
    /// Judge0's numbers for it.
    #[serde(default)]
    pub ids: Vec<u64>,
    #[serde(default)]
    pub aliases: Vec<String>,
    /// The endings of its files, without the dot, besides that of `source`.
    #[serde(default)]
    pub extensions: Vec<String>,
    /// A program without which the language is not offered.
    pub needs: Option<PathBuf>,
    /// The file that a request's source is saved as. With none, a request has only files.
    pub source: Option<String>,
    /// For `/bin/sh`, with the compiler's options as `"$@"`.
    pub compile: Option<String>,
    /// The compiler's options under which it behaves as SandboxFusion's does, for `/run_code`.
    #[serde(default)]
    pub run_code_options: Vec<String>,
    /// For `/bin/sh`, with the guest's arguments as `"$@"`.
    pub run: String,
    /// Grants besides the system's programs, libraries and headers.
    #[serde(default)]
    pub exec: Vec<PathBuf>,
    #[serde(default)]
    pub read: Vec<PathBuf>,
}

#[derive(Clone, Debug)]
pub struct Languages {
    offered: Vec<Language>,
    not_installed: Vec<Language>,
}

impl Languages {
    /// The operator's rows replace built-in ones of the same name, and win a number that both have.
    /// A server that leaves jobs to workers cannot tell what they have installed.
    pub fn new(mut rows: Vec<Language>, only_installed: bool) -> Self {
        for mut row in built_in() {
            if rows.iter().all(|earlier| !earlier.name.eq_ignore_ascii_case(&row.name)) {
                row.ids.retain(|id| rows.iter().all(|earlier| !earlier.ids.contains(id)));
                rows.push(row);
            }
        }
        for row in &mut rows {
            row.exec.extend(row.program().and_then(|program| toolchain_of(&program)));
        }
        let (offered, not_installed) =
            rows.into_iter().partition(|row| !only_installed || row.is_installed());
        Self { offered, not_installed }
    }

    /// Refuses rows of the operator's that would be taken for Java, or be hidden by an earlier one.
    pub fn check(rows: &[Language]) -> Result<(), String> {
        let (mut names, mut ids) = (HashSet::new(), HashSet::new());
        for Language { name, ids: own, run, .. } in rows {
            if run.trim().is_empty() {
                return Err(format!("the language {name:?} has no command to run"));
            }
            if !names.insert(name.to_ascii_lowercase()) || !own.iter().all(|id| ids.insert(id)) {
                return Err(format!(
                    "the language {name:?} has the name or an id of an earlier one"
                ));
            }
        }
        Ok(())
    }

    pub fn all(&self) -> &[Language] {
        &self.offered
    }

    pub fn named(&self, name: &str) -> Result<&Language, String> {
        let is_it = |row: &&Language| {
            [&row.name].into_iter().chain(&row.aliases).any(|own| own.eq_ignore_ascii_case(name))
        };
        self.offered.iter().find(is_it).ok_or_else(|| {
            let needed = self.not_installed.iter().find(is_it).and_then(|row| row.needs.as_ref());
            let why = needed.map(|program| format!(", since {program:?} is not installed"));
            let names: Vec<_> = self.offered.iter().map(|row| row.name.as_str()).collect();
            let (why, names) = (why.unwrap_or_default(), names.join(", "));
            format!("there is no language {name:?} here{why}; there are {names}")
        })
    }

    pub fn numbered(&self, id: u64) -> Option<&Language> {
        self.offered.iter().find(|row| row.ids.contains(&id))
    }

    /// The language of a file, by its ending. It may be one that is not installed.
    pub fn of_file(&self, path: &str) -> Option<&Language> {
        let (_, ending) = path.rsplit_once('.')?;
        // Python 2 must be asked for, even where it is the only one.
        let is_meant = |row: &&Language| row.name != PYTHON_2 || ending == "py2";
        let rows = || self.offered.iter().chain(&self.not_installed).filter(is_meant);
        // `.C` is C++, and `.PY` is Python.
        let exact = rows().find(|row| row.endings().any(|own| own == ending));
        exact.or_else(|| rows().find(|row| row.has_file(path)))
    }

    /// The one language that these files are in. Beside Java, all others are its data, unless
    /// there is a `Main.kt`.
    pub fn of_files<'p>(
        &self,
        paths: impl IntoIterator<Item = &'p str>,
    ) -> Result<&Language, String> {
        let paths: Vec<_> = paths.into_iter().collect();
        if paths.iter().any(|path| path.rsplit('/').next() == Some("Main.kt")) {
            return self.named(KOTLIN);
        }
        let found = paths.into_iter().filter_map(|path| self.of_file(path));
        let mut names: Vec<_> = found.map(|row| row.name.as_str()).collect();
        names.sort_unstable();
        names.dedup();
        match names[..] {
            [name] => self.named(name),
            _ if names.is_empty() || names.contains(&JAVA) => self.named(JAVA),
            _ => Err(format!("the files are in {}; name the language", names.join(" and "))),
        }
    }
}

impl Language {
    pub fn title(&self) -> &str {
        self.title.as_deref().unwrap_or(&self.name)
    }

    pub fn is_java(&self) -> bool {
        self.run.is_empty() && !self.is_kotlin()
    }

    /// It is not if an operator has replaced the row by commands.
    pub fn is_kotlin(&self) -> bool {
        self.run.is_empty() && self.name == KOTLIN
    }

    pub fn has_compiler(&self) -> bool {
        self.compile.is_some() || self.run.is_empty()
    }

    fn is_installed(&self) -> bool {
        match self.is_kotlin() {
            true => skep_jvm::Kotlin::find().is_some(),
            false => self.needs.is_none() || self.program().is_some(),
        }
    }

    /// Whether the path has one of this language's endings, in either case.
    pub fn has_file(&self, path: &str) -> bool {
        let ending = path.rsplit_once('.').map(|(_, ending)| ending);
        ending.is_some_and(|ending| self.endings().any(|own| own.eq_ignore_ascii_case(ending)))
    }

    /// Where the program that it needs is installed.
    fn program(&self) -> Option<PathBuf> {
        let needs = self.needs.as_ref()?;
        PATH.split(':').map(|folder| Path::new(folder).join(needs)).find(|path| path.is_file())
    }

    /// Those of its files, without the dot.
    pub fn endings(&self) -> impl Iterator<Item = &str> {
        let own = self.source.as_deref().and_then(|source| Some(source.rsplit_once('.')?.1));
        own.into_iter().chain(self.extensions.iter().map(String::as_str))
    }
}

/// The folder of a toolchain that was unpacked on its own, such as `/usr/local/go` or `/opt/kotlinc`.
/// One in a user's home may lie beside secrets, and is left to the operator to grant.
fn toolchain_of(program: &Path) -> Option<PathBuf> {
    let program = program.canonicalize().ok()?;
    let home = program.parent().filter(|folder| folder.ends_with("bin"))?.parent()?;
    let is_beneath = |top: &str| home.starts_with(top) && home != Path::new(top);
    let is_granted_anyway = home.starts_with("/usr/lib") || home.starts_with("/usr/local/lib");
    let is_own = ["/opt", "/usr/local", "/usr/share"].into_iter().any(is_beneath);
    (is_own && !is_granted_anyway).then(|| home.into())
}

fn built_in() -> impl Iterator<Item = Language> {
    #[derive(Deserialize)]
    struct Table {
        language: Vec<Language>,
    }
    let table: Table = toml::from_str(include_str!("languages.toml")).expect("it is tested");
    table.language.into_iter()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn files_tell_their_language() {
        let languages = Languages::new(Vec::new(), false);
        let of = |paths: &[&str]| languages.of_files(paths.iter().copied()).map(|row| &*row.name);
        assert_eq!(of(&["a.PY", "b.py", "in.txt"]), Ok("python"));
        assert_eq!((of(&["a.c", "a.h"]), of(&["a.C"])), (Ok("c"), Ok("cpp")));
        assert_eq!((of(&["lib.jar", "plot.py"]), of(&["notes"])), (Ok(JAVA), Ok(JAVA)));
        assert_eq!(
            of(&["a.py", "a.c"]),
            Err("the files are in c and python; name the language".into())
        );
    }
}
