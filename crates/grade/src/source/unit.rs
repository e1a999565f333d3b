//! One source file, with its outline.

use std::collections::{HashMap, HashSet};

use serde::de::DeserializeOwned;
use skep_run::{Error, Options, Remedy, Runner, Source};
use skep_text::decode::Encoding;

use super::edit::{self, Edit};
use super::outline::{Kind, Member, Outline, Starred, simple_name};
use crate::cancel::Cancel;

/// Where build tools and IDEs keep what goes to the root of the class path.
pub const ROOTS: [&str; 9] = [
    "src/main/java/",
    "src/main/resources/",
    "src/test/java/",
    "src/test/resources/",
    "main/java/",
    "main/resources/",
    "test/java/",
    "test/resources/",
    "src/",
];

#[derive(Clone)]
pub struct Unit {
    /// Where its author put it.
    pub path: String,
    /// Under the name that javac and messages know it by.
    pub source: Source,
    pub outline: Outline,
    /// Why it cannot be compiled at all: its encoding or its syntax.
    pub defect: Option<String>,
    /// For the defect.
    pub remedy: Option<Remedy>,
    /// Every name in its code and its imports.
    pub words: HashSet<String>,
    /// The full name that an import gives to a simple one.
    imported: HashMap<String, String>,
}

/// The way to the compiler's cell.
#[derive(Clone, Copy)]
pub struct Javac<'j> {
    pub skep: &'j Runner,
    pub options: &'j Options,
    pub cancel: &'j Cancel,
}

impl Javac<'_> {
    /// The answer, and whether the cell was warm.
    pub fn ask<T: DeserializeOwned>(
        self,
        question: &[String],
        sources: &[&Source],
    ) -> Result<(T, bool), Error> {
        let ask = |control: &_| self.skep.outline(sources, question, self.options, control);
        let (answer, warm) = self.cancel.with_control(ask)?;
        let malformed =
            |error| Error::Failed(format!("the compiler's answer is malformed: {error}"));
        Ok((serde_json::from_slice(&answer).map_err(malformed)?, warm))
    }

    /// Gives each unit its outline, and returns whether the cell was warm.
    pub fn outline<'u>(
        self,
        question: &[String],
        units: impl IntoIterator<Item = &'u mut Unit>,
    ) -> Result<bool, Error> {
        let mut units: Vec<_> = units.into_iter().collect();
        if units.is_empty() {
            return Ok(true);
        }
        let sources: Vec<_> = units.iter().map(|unit| &unit.source).collect();
        let (outlines, warm): (Vec<Outline>, _) = self.ask(question, &sources)?;
        let is_ordered = |outline: &Outline| {
            (0..).zip(&outline.members).all(|(at, member)| member.parent.is_none_or(|it| it < at))
        };
        if outlines.len() != units.len() || !outlines.iter().all(is_ordered) {
            return Err(Error::Failed("the compiler's answer is malformed".into()));
        }
        units.iter_mut().zip(outlines).for_each(|(unit, outline)| unit.describe(outline));
        Ok(warm)
    }
}

impl Unit {
    /// It has no outline yet.
    pub fn new(path: String, bytes: &[u8], encoding: Encoding) -> Self {
        let (mut source, error) = match Source::decode(path.clone(), bytes, encoding) {
            Ok(source) => (source, None),
            // Its classes can still be told.
            Err(error) => {
                let text = encoding.decode_with_strays(bytes).text;
                (Source::new(path.clone(), text), Some(error))
            }
        };
        if source.text.starts_with("#!") {
            source.text.replace_range(..2, "//");
        }
        let (outline, words, imported) = Default::default();
        let defect = error.as_ref().map(|error| format!("{}\n", error.problem().trim_end()));
        let remedy = error.and_then(|error| error.remedy());
        Self { path, source, outline, defect, remedy, words, imported }
    }

    /// Removes members and imports, by their places in the outline.
    pub fn cut(&mut self, members: &HashSet<usize>, imports: &HashSet<usize>) {
        let mut outline = std::mem::take(&mut self.outline);
        let (mut edits, mut places) = (Vec::new(), Vec::<Option<usize>>::new());
        for (at, mut member) in std::mem::take(&mut outline.members).into_iter().enumerate() {
            let parent = member.parent.map(|parent| places[parent]);
            let is_kept = !members.contains(&at) && parent != Some(None);
            places.push(is_kept.then_some(outline.members.len()));
            member.parent = parent.flatten();
            match is_kept {
                true => outline.members.push(member),
                false => edits.push(Edit::cut(member.start, member.end)),
            }
        }
        for (at, import) in std::mem::take(&mut outline.imports).into_iter().enumerate() {
            match imports.contains(&at) {
                true => edits.push(Edit::cut(import.start, import.end)),
                false => outline.imports.push(import),
            }
        }
        self.source.text = edit::apply(&self.source.text, edits);
        self.describe(outline);
    }

    /// The binary names of its top-level classes.
    pub fn class_names(&self) -> impl Iterator<Item = String> {
        self.simple_names().map(|name| self.outline.qualified(name))
    }

    /// A file that is too broken to declare a class is taken to mean the one that it is named after.
    pub fn simple_names(&self) -> impl Iterator<Item = &str> {
        let is_name = |name: &&str| {
            name.starts_with(|c: char| !c.is_numeric())
                && name.chars().all(|c| c.is_alphanumeric() || matches!(c, '_' | '$'))
        };
        let mut names = self.outline.top_level().map(Member::name).filter(is_name).peekable();
        let stem = (names.peek().is_none() && self.defect.is_some()).then(|| self.stem());
        names.chain(stem.filter(is_name))
    }

    /// The import that gives `name` its meaning.
    pub fn import_of(&self, name: &str) -> Option<&str> {
        self.imported.get(name).map(String::as_str)
    }

    /// Whether a simple name here could mean the class of that name in `package`.
    pub fn may_mean(&self, package: &str, name: &str) -> bool {
        let is_starred = |it: &Starred| it.is_certain && simple_name(&it.name) == name;
        match self.import_of(name) {
            _ if package != self.outline.package => self.words.contains(simple_name(package)),
            Some(import) => import == self.outline.qualified(name),
            None => !self.outline.starred.iter().any(is_starred),
        }
    }

    /// Whether it imports JUnit, or names it in full.
    pub fn uses_junit(&self) -> bool {
        let names = |member: &Member| member.annotations.iter().any(|it| it.contains("junit."));
        self.outline.imports.iter().any(|import| import.name.contains("junit."))
            || self.outline.members.iter().any(names)
    }

    /// Only a course's units can tell.
    pub fn has_tests(&self) -> bool {
        !self.outline.test_classes.is_empty()
    }

    pub fn has_main(&self) -> bool {
        self.outline.members.iter().any(|it| it.kind == Kind::Method && it.name() == "main")
    }

    pub fn stem(&self) -> &str {
        self.split().1
    }

    /// The path that javac requires, if a learning platform or a browser has changed the name.
    pub fn proper_path(&self) -> String {
        let (folder, stem) = self.split();
        let public = self.outline.top_level().find(|class| class.is_public);
        format!("{folder}{}.java", public.map_or(stem, Member::name))
    }

    /// The folder at which its package's folders begin.
    pub fn source_root(&self) -> &str {
        let package = format!("{}/", self.outline.package.replace('.', "/"));
        let folder = self.split().0;
        let above = folder.strip_suffix(&package).filter(|_| package != "/");
        above.filter(|above| above.is_empty() || above.ends_with('/')).unwrap_or(folder)
    }

    /// The folder that holds `src`, or else its source root.
    pub fn project_root(&self) -> &str {
        let folder = self.source_root();
        let above =
            |root: &&str| folder.strip_suffix(root).filter(|a| a.is_empty() || a.ends_with('/'));
        ROOTS.iter().find_map(above).unwrap_or(folder)
    }

    /// Its folder, with a final slash, and its file's stem.
    fn split(&self) -> (&str, &str) {
        let (folder, file) = self.path.split_at(self.path.rfind('/').map_or(0, |slash| slash + 1));
        (folder, file.rsplit_once('.').map_or(file, |(stem, _)| stem))
    }

    fn describe(&mut self, mut outline: Outline) {
        self.defect = self.defect.take().or(outline.errors.take());
        let imports = || outline.imports.iter().map(|import| import.name.as_str());
        let code = outline.members.iter().flat_map(|it| it.bare.iter().chain(&it.selected));
        let words = code.map(String::as_str).chain(imports().flat_map(|name| name.split('.')));
        self.words = words.map(String::from).collect();
        self.imported = imports().map(|name| (simple_name(name).into(), name.into())).collect();
        self.outline = outline;
    }
}

/// Whether the path is beneath a folder of this name, at any depth.
pub fn is_in(path: &str, folder: &str) -> bool {
    format!("/{path}").contains(&format!("/{folder}/"))
}
