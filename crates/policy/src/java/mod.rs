//! Imports a SecurityManager policy. A permission is kept, narrowed or left out, never widened.

mod entry;
mod files;
mod sockets;
mod syntax;

use std::collections::BTreeSet;
use std::fmt;
use std::path::{Path, PathBuf};

use crate::PolicyError;
use crate::document::{Document, GrantTable};
use crate::files::read_text;
pub use entry::Fate;
use entry::{Entry, Outcome, lost};
use skep_text::terminal;

/// What the JVM that read the policy would have known.
#[derive(Clone, Debug, Default)]
pub struct Context {
    /// The jar or folder whose permissions are wanted, as a path or a `file:` URL.
    pub code_base: Option<String>,
    /// Values for `${name}`. The last of a name wins.
    pub properties: Vec<(String, String)>,
}

#[derive(Debug)]
pub struct Import {
    pub document: Document,
    /// One for each permission in the file, in order.
    pub findings: Vec<Finding>,
    /// The file's one code base, if none was asked for. The grants are then for that code alone.
    pub assumed: Option<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Finding {
    pub line: usize,
    /// The permission as the file spells it.
    pub permission: String,
    pub fate: Fate,
    pub reason: String,
}

impl Import {
    pub fn read(file: &Path, context: &Context) -> Result<Self, PolicyError> {
        let blocks = syntax::parse(&read_text(file)?).map_err(|(line, message)| PolicyError {
            file: file.into(),
            line: Some(line),
            message,
        })?;
        let assumed =
            context.check_code_bases(&blocks).map_err(|message| PolicyError::new(file, message))?;

        let mut entries = Vec::new();
        for block in &blocks {
            let applies = context.applies(block);
            let expand =
                |permission| applies.clone().and_then(|()| context.expand_permission(permission));
            entries.extend(
                block.permissions.iter().map(|permission| (permission, expand(permission))),
            );
        }
        let held = Held::new(entries.iter().filter_map(|(_, entry)| entry.as_ref().ok()));

        let mut document = Document::default();
        let mut findings = Vec::new();
        for (permission, entry) in &entries {
            let (fate, reason) = match entry {
                Ok(entry) => translate(entry, &held, &mut document.grants),
                Err(outcome) => outcome.clone(),
            };
            let strings = [&permission.name, &permission.actions].into_iter().flatten();
            let strings: Vec<_> = strings.map(|text| format!(" {text:?}")).collect();
            let spelling = format!("{}{}", permission.class, strings.join(","));
            findings.push(Finding { line: permission.line, permission: spelling, fate, reason });
        }
        document.grants.remove_repeats();
        Ok(Self { document, findings, assumed })
    }
}

/// What the permissions allow together, since one may complete another.
struct Held {
    files: files::Actions,
    accepts_from_loopback: bool,
}

impl Held {
    fn new<'a>(entries: impl Iterator<Item = &'a Entry> + Clone) -> Self {
        let of_class = |class| entries.clone().filter(move |entry| entry.class == class);
        Self {
            files: files::Actions::new(of_class("java.io.FilePermission")),
            accepts_from_loopback: of_class("java.net.SocketPermission")
                .any(sockets::accepts_from_loopback),
        }
    }
}

fn translate(entry: &Entry, held: &Held, grants: &mut GrantTable) -> Outcome {
    let of_the_jdk =
        ["java.", "javax.", "jdk.", "com.sun."].iter().any(|start| entry.class.starts_with(start));
    match &*entry.class {
        "java.io.FilePermission" => files::translate(entry, &held.files, grants),
        "java.net.SocketPermission" => {
            sockets::translate(entry, held.accepts_from_loopback, grants)
        }
        "java.lang.RuntimePermission" => runtime(&entry.name, grants),
        "java.security.AllPermission" => {
            lost("a cell is never given everything; `skep learn` finds what the code needs")
        }
        "java.net.URLPermission" => {
            lost("a net grant would allow every path and method of the host")
        }
        "java.awt.AWTPermission" | "javax.sound.sampled.AudioPermission" => {
            lost("a cell has no display or sound")
        }
        _ if of_the_jdk => inside_the_cell(),
        _ => lost("only the application knows this class"),
    }
}

fn runtime(name: &str, grants: &mut GrantTable) -> Outcome {
    match name.split_once('.') {
        Some(("getenv", variable)) if !variable.contains(['*', '=']) && !variable.is_empty() => {
            grants.env.push(variable.into());
            (Fate::Kept, String::new())
        }
        Some(("getenv", _)) => lost("name each variable under env"),
        Some(("loadLibrary", path))
            if Path::new(path).is_file() && path.starts_with('/') && !path.ends_with('*') =>
        {
            grants.native.push(path.into());
            (Fate::Narrowed, "native code stays in the cell".into())
        }
        Some(("loadLibrary", _)) => lost("name the library's file under native"),
        _ if name == "*" => {
            (Fate::Narrowed, "name variables under env, and libraries under native".into())
        }
        _ => inside_the_cell(),
    }
}

fn inside_the_cell() -> Outcome {
    (Fate::Kept, "it acts only inside the cell, and needs no grant".into())
}

impl Context {
    /// Takes each property as `NAME=VALUE`.
    pub fn new(code_base: Option<String>, properties: &[String]) -> Self {
        let split =
            properties.iter().map(|property| property.split_once('=').unwrap_or((property, "")));
        Self {
            code_base,
            properties: split.map(|(name, value)| (name.into(), value.into())).collect(),
        }
    }

    /// A cell has one policy, so a file that tells code apart needs to be told which is meant.
    fn check_code_bases(&self, blocks: &[syntax::Block]) -> Result<Option<String>, String> {
        let code_bases: BTreeSet<_> = (blocks.iter())
            .filter(|block| !block.conditional && !block.permissions.is_empty())
            .map(|block| block.code_base.as_deref())
            .filter(|url| !url.is_some_and(is_of_the_jdk))
            .collect();
        let spell = |url: &str| self.expand(url).unwrap_or_else(|_| url.into());
        if self.code_base.is_some() {
            return Ok(None);
        } else if code_bases.len() <= 1 {
            return Ok(code_bases.into_iter().flatten().next().map(spell));
        }
        let names: Vec<_> =
            code_bases.into_iter().map(|url| url.map_or("all code".into(), spell)).collect();
        Err(format!(
            "a cell has one policy, but this file grants to {}; choose with --code-base JAR",
            names.join(", ")
        ))
    }

    fn applies(&self, block: &syntax::Block) -> Result<(), Outcome> {
        if let Some(url) = &block.code_base {
            let other = || (Fate::OtherCode, format!("it is granted to {url}"));
            if is_of_the_jdk(url) {
                return Err(other());
            }
            let url = self.expand(url)?;
            if self.code_base.as_ref().is_some_and(|code| !code_base_implies(&url, code)) {
                return Err(other());
            }
        }
        if block.conditional { Err(lost("it depends on a signer or a principal")) } else { Ok(()) }
    }

    fn expand_permission(&self, permission: &syntax::Permission) -> Result<Entry, Outcome> {
        let name = permission.name.as_deref().unwrap_or_default();
        if name.starts_with("${java.io.tmpdir}") && self.property("java.io.tmpdir").is_none() {
            return Err((Fate::Narrowed, "the cell has a /tmp of its own".into()));
        }
        let actions = self.expand(permission.actions.as_deref().unwrap_or_default())?;
        Ok(Entry {
            class: permission.class.clone(),
            name: self.expand(name)?,
            actions: actions.split(',').map(|action| action.trim().to_ascii_lowercase()).collect(),
        })
    }

    fn expand(&self, mut text: &str) -> Result<String, Outcome> {
        let mut expanded = String::new();
        while let Some((before, (name, after))) =
            text.split_once("${").and_then(|(before, rest)| Some((before, rest.split_once('}')?)))
        {
            let undefined =
                || lost(format!("the property {name} is undefined; define it with -D{name}=VALUE"));
            expanded += before;
            expanded += &self.property(name).ok_or_else(undefined)?;
            text = after;
        }
        Ok(expanded + text)
    }

    fn property(&self, name: &str) -> Option<String> {
        let path = |path: Option<PathBuf>| path?.into_os_string().into_string().ok();
        match (self.properties.iter().rfind(|(own, _)| own == name), name) {
            (Some((_, value)), _) => Some(value.clone()),
            (None, "/" | "file.separator") => Some("/".into()),
            (None, "path.separator") => Some(":".into()),
            (None, "user.home") => path(std::env::home_dir()),
            (None, "user.dir") => path(std::env::current_dir().ok()),
            (None, _) => None,
        }
    }
}

fn is_of_the_jdk(url: &str) -> bool {
    url.starts_with("jrt:") || url.starts_with("file:${java.home}")
}

/// `CodeSource.implies` for locations: `dir/` is the classes there, `dir/*` its files, `dir/-` all below.
fn code_base_implies(url: &str, code: &str) -> bool {
    let path_of = |url: &str| {
        let path = url
            .strip_prefix("jar:")
            .map_or(url, |inner| inner.trim_end_matches("!/"))
            .strip_prefix("file:")?;
        Some(percent_encoding::percent_decode_str(path).decode_utf8_lossy().into_owned())
    };
    let Some(pattern) = path_of(url) else { return url == code };
    let (base, reach) = files::split_pattern(&pattern);
    let code = path_of(code).unwrap_or_else(|| code.into());
    // The JDK compares canonical paths; a path that is not on this machine is taken as spelt.
    let real =
        |path: &str| Path::new(path).canonicalize().unwrap_or_else(|_| files::normalize(path));
    let (base, code) = (real(base), real(&code));
    match reach {
        files::Reach::Itself => code == base,
        files::Reach::Children => code == base || (code.parent() == Some(&base) && !code.is_dir()),
        files::Reach::Tree => code.starts_with(base),
    }
}

impl GrantTable {
    fn remove_repeats(&mut self) {
        fn unique<T: Clone + Eq + std::hash::Hash>(items: &mut Vec<T>) {
            let mut seen = std::collections::HashSet::new();
            items.retain(|item| seen.insert(item.clone()));
        }
        let written: BTreeSet<_> = self.write.iter().cloned().collect();
        self.read.retain(|path| !written.contains(path));
        [
            &mut self.read,
            &mut self.write,
            &mut self.list,
            &mut self.exec,
            &mut self.native,
            &mut self.env,
        ]
        .into_iter()
        .for_each(unique);
        unique(&mut self.net);
        unique(&mut self.listen);
    }
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { line, permission, fate, reason } = self;
        let reason = if reason.is_empty() { String::new() } else { format!(" ({reason})") };
        f.write_str(&terminal::line(&format!("line {line}: {fate}: {permission}{reason}")))
    }
}
