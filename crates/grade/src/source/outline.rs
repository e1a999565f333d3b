//! The compiler's answers about sources. `java/compiler/skep/compiler/outline` writes them.
//!
//! Positions count UTF-16 units, as javac does.

use std::collections::BTreeMap;

use serde::Deserialize;

/// One source file.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct Outline {
    pub package: String,
    /// Where its imports may begin.
    pub body: usize,
    pub imports: Vec<Import>,
    /// Its classes and their members. Each comes after the class that it is in.
    pub members: Vec<Member>,
    /// Its syntax errors, as javac prints them.
    pub errors: Option<String>,
    // Only a course's sources have the rest.
    pub test_classes: Vec<TestClass>,
    /// The classes that it names and nobody has, by simple or full name. `a.b.*` is a package.
    pub missing: Vec<String>,
    /// The classes that it names, and imports with a star or from `java.lang`.
    pub starred: Vec<Starred>,
}

#[derive(Clone, Debug, Deserialize)]
pub struct Import {
    pub start: usize,
    pub end: usize,
    /// `a.b.C` or `a.b.*`.
    pub name: String,
    pub is_static: bool,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct Member {
    pub start: usize,
    pub end: usize,
    pub parent: Option<usize>,
    pub kind: Kind,
    /// There are several for `int a, b;`.
    pub names: Vec<String>,
    pub is_public: bool,
    pub is_static: bool,
    pub is_abstract: bool,
    /// As written.
    pub annotations: Vec<String>,
    /// The names in it that stand alone. A class has only those outside its members.
    pub bare: Vec<String>,
    /// The names that follow a dot.
    pub selected: Vec<String>,
    pub literals: Vec<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    Class,
    Method,
    Field,
    /// A constructor, or a block.
    #[default]
    Initializer,
}

#[derive(Clone, Debug, Deserialize)]
pub struct Starred {
    pub name: String,
    /// Whether the way it is used shows that no class of a student's is meant.
    pub is_certain: bool,
}

/// A top-level class, with all the tests that are run in its cell.
#[derive(Clone, Debug, Deserialize)]
pub struct TestClass {
    pub name: String,
    /// The classes in which JUnit is to look.
    pub selected: Vec<String>,
    pub tests: Vec<TestMethod>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct TestMethod {
    /// The binary name of the class that JUnit runs it in.
    pub class: String,
    /// The same, but an inherited `@Nested` class is named after the class that inherits it.
    pub shown_class: String,
    pub declared_in: String,
    /// Where its declaration starts, unless that is in a library.
    pub start: Option<usize>,
    pub method: String,
    /// `adds(int, String[])`.
    pub signature: String,
    pub title: Option<String>,
    pub tags: Vec<String>,
    /// The elements of its `@GradedTest`.
    pub graded: BTreeMap<String, String>,
    /// The reason in its `@Disabled` or `@Ignore`.
    pub disabled: Option<String>,
    /// Why a condition such as `@EnabledOnOs` keeps it from running.
    pub unmet: Option<String>,
    /// Why JUnit would not find it.
    pub passed_over: Option<String>,
    /// What decides its points or who sees it, and is no constant that the course has.
    pub unreadable: Option<String>,
    /// The names, of classes among others, that decide how many invocations it has.
    pub counted_by: Vec<String>,
}

/// The edits after which some sources would compile, and the problem that each is for.
#[derive(Debug, Deserialize)]
pub struct Repair {
    pub problems: Vec<Problem>,
    pub edits: Vec<Patch>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct Problem {
    pub unit: usize,
    /// There is none for a source that only stands for absent classes.
    pub message: Option<String>,
    pub is_import: bool,
    /// Whether it is in the course's code, and the submission has no part in it.
    pub is_courses: bool,
    pub missing: Option<Missing>,
}

/// A name that the course's code uses and nobody declares.
#[derive(Clone, Debug, Deserialize)]
pub struct Missing {
    pub name: String,
    /// The submission's names that are like it.
    pub alike: Vec<String>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct Patch {
    pub unit: usize,
    pub problem: usize,
    pub start: usize,
    pub end: usize,
    /// `#` stands for the number of the problem.
    pub text: String,
    /// The class that is removed, or whose method is.
    pub class: Option<String>,
    pub signature: Option<String>,
}

impl Outline {
    pub fn top_level(&self) -> impl Iterator<Item = &Member> {
        self.members.iter().filter(|member| member.parent.is_none())
    }

    /// The binary name of a class of this package.
    pub fn qualified(&self, name: &str) -> String {
        if self.package.is_empty() { name.into() } else { format!("{}.{name}", self.package) }
    }

    pub fn literals(&self) -> impl Iterator<Item = &str> {
        self.members.iter().flat_map(|member| &member.literals).map(String::as_str)
    }
}

impl Member {
    pub fn name(&self) -> &str {
        self.names.first().map_or("", String::as_str)
    }

    /// The words in its strings, by which reflection or JUnit may find a class or a member.
    pub fn quoted(&self) -> impl Iterator<Item = &str> {
        let words = self.literals.iter();
        words.flat_map(|text| text.split(|c: char| !c.is_alphanumeric() && c != '_'))
    }
}

/// The last part of a dotted name.
pub fn simple_name(name: &str) -> &str {
    name.rsplit('.').next().unwrap_or(name)
}
