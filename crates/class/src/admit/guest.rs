//! A guest's code, as admission is given it.

use super::{Denials, Rejection, links};
use crate::archive::Jar;
use crate::capability::Capability;
use crate::classes::{ClassSet, Role, View};
use crate::file::Dialect;
use crate::text;

/// An item of a guest's class path, in memory, so that what is checked cannot change.
#[derive(Debug, Clone)]
pub enum Code<'a> {
    /// The name serves only in messages.
    Jar { name: &'a str, bytes: &'a [u8] },
    /// Files by their paths, such as `a/b/C.class`. Those that are not classes are ignored.
    Files(Vec<(&'a str, &'a [u8])>),
}

/// The code of a job, in class path order.
#[derive(Debug, Clone)]
pub struct Guest<'a> {
    pub(super) main_class: Option<&'a str>,
    /// Each item, and whether it is exempt from denials.
    pub(super) code: Vec<(Code<'a>, bool)>,
    pub(super) is_whole: bool,
    pub(super) watched: &'a [&'a str],
}

impl<'a> Guest<'a> {
    /// `main_class` is a binary name, such as `a.b.Main`. A plugin or a submission has none.
    pub fn new(main_class: Option<&'a str>) -> Self {
        Guest { main_class, code: Vec::new(), is_whole: false, watched: &[] }
    }

    /// Appends code that the denials apply to.
    pub fn with(mut self, code: Code<'a>) -> Self {
        self.code.push((code, false));
        self
    }

    /// Appends code that they do not apply to, such as a course's tests.
    pub fn with_trusted(mut self, code: Code<'a>) -> Self {
        self.code.push((code, true));
        self
    }

    /// Has every class verified that is not trusted, and not only the main class.
    pub fn whole(self) -> Self {
        Guest { is_whole: true, ..self }
    }

    /// Has admission tell whether its code may set one of these system properties.
    pub fn watching(self, watched: &'a [&'a str]) -> Self {
        Guest { watched, ..self }
    }

    /// The position of a watched property that it names. A class that cannot be read cannot run either.
    pub(super) fn find_watched(&self) -> Option<usize> {
        let finders: Vec<_> = self.watched.iter().map(memchr::memmem::Finder::new).collect();
        let find = |bytes: &[u8]| finders.iter().position(|finder| finder.find(bytes).is_some());
        self.code.iter().filter(|_| !finders.is_empty()).find_map(|(code, _)| match code {
            Code::Files(files) => files.iter().find_map(|(_, bytes)| find(bytes)),
            Code::Jar { bytes, .. } => {
                let jar = Jar::new(*bytes).ok()?;
                // Scala's library names such properties, and sets none by itself.
                let mut classes =
                    jar.entries().filter(|it| it.is_class() && !it.name().starts_with(b"scala/"));
                classes.find_map(|entry| find(&entry.read().ok()?))
            }
        })
    }

    pub(super) fn size(&self) -> usize {
        self.code.iter().flat_map(|(code, _)| code.parts()).map(|(_, bytes)| bytes.len()).sum()
    }

    /// A jar can have the JVM load classes from elsewhere, which is to define them at run time.
    pub(super) fn refuse_links(&self, denials: &Denials) -> Result<(), Rejection> {
        for (code, trusted) in &self.code {
            let (&Code::Jar { name, bytes }, false) = (code, trusted) else { continue };
            let found = Jar::new(bytes).and_then(|jar| links::first_unsafe(&jar));
            if let Some(url) = found.map_err(|error| Rejection::archive(name, error))? {
                let [name, url] = [name, &url].map(|text| text::plain(text.as_bytes()));
                let (denial, implied) =
                    (Capability::ClassLoaders.to_string(), denials.implies_class_loaders);
                let target = format!("classes from {url}, which {name} adds to the class path");
                return Err(Rejection::Denied { denial, implied, target, path: Vec::new() });
            }
        }
        Ok(())
    }

    pub(super) fn open(&self, dialect: Dialect, view: View) -> Result<ClassSet<'a>, Rejection> {
        let mut set = ClassSet::new(dialect, view);
        for (code, trusted) in &self.code {
            let role = if *trusted { Role::Context } else { Role::Own };
            let name = match *code {
                Code::Jar { name, bytes } => {
                    let label = text::plain(name.as_bytes());
                    let added = Jar::new(bytes).and_then(|jar| set.add_jar(label, jar, role));
                    added.map_err(|error| Rejection::archive(name, error))?;
                    name
                }
                Code::Files(ref files) => {
                    set.add_memory(files.iter().copied(), role);
                    "the guest's classes"
                }
            };
            if let Some(path) = set.escaping.first() {
                return Err(Rejection::archive(
                    name,
                    format_args!("the path {path} leads out of it"),
                ));
            }
        }
        Ok(set)
    }
}

impl<'a> Code<'a> {
    pub(super) fn parts(&self) -> Vec<(&'a str, &'a [u8])> {
        match *self {
            Code::Jar { name, bytes } => vec![(name, bytes)],
            Code::Files(ref files) => files.clone(),
        }
    }
}
