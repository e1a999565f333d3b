//! Why a class does not load or link.

use std::fmt;
use std::ops::{Deref, DerefMut};

use serde::{Deserialize, Serialize};

pub(crate) type Result<T, E = Error> = std::result::Result<T, E>;

/// What the JVM would throw, and where. Boxed, to keep the verifier's results small.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Error(Box<Details>);

/// The content of an [`Error`].
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Details {
    pub kind: ErrorKind,
    pub message: String,
    /// The type that the verifier needed.
    pub expected: Option<String>,
    /// The type that the verifier had.
    pub found: Option<String>,
    #[serde(flatten)]
    pub place: CodeLocation,
}

/// The Java class of an error, but for the last two, which are skep's own.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum ErrorKind {
    ClassFormatError,
    UnsupportedClassVersionError,
    VerifyError,
    SecurityException,
    NoClassDefFoundError,
    ClassCircularityError,
    IncompatibleClassChangeError,
    IllegalAccessError,
    NoSuchFieldError,
    NoSuchMethodError,
    AbstractMethodError,
    InstantiationError,
    LinkageError,
    /// The class is past one of skep's [`limits`](crate::limits).
    LimitExceeded,
    /// The bytes of the class could not be read.
    Unreadable,
}

/// A class, or a place in one. Names are written as in Java, with control characters escaped.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct CodeLocation {
    pub class: String,
    /// The name and parameters, such as `main(java.lang.String[])`.
    pub method: Option<String>,
    /// The offset in the method's bytecode.
    pub offset: Option<usize>,
    pub source: Option<String>,
    pub line: Option<u16>,
}

impl ErrorKind {
    /// What this kind of error is, and what to do about it, as a sentence each.
    pub fn explanation(self) -> (&'static str, &'static str) {
        const REBUILD: &str = "Build the class again, and look at any tool that rewrites it.";
        const ALIGN: &str =
            "Compile the code against the same versions of its libraries as it runs with.";
        match self {
            Self::ClassFormatError => ("A class file is malformed.", REBUILD),
            Self::UnsupportedClassVersionError => (
                "A class needs another version of Java.",
                "Compile it with --release for this JDK, or use a newer one.",
            ),
            Self::VerifyError => ("The JVM would refuse a method's bytecode.", REBUILD),
            Self::SecurityException => (
                "A class is in a package that is closed to it.",
                "Move it to a package of its own.",
            ),
            Self::NoClassDefFoundError => {
                ("A class that the code needs is missing.", "Add its library to the class path.")
            }
            Self::ClassCircularityError => ("A class is its own supertype.", ALIGN),
            Self::IncompatibleClassChangeError => {
                ("A class or a member is of another kind than its user expects.", ALIGN)
            }
            Self::IllegalAccessError => ("The code uses what it may not reach.", ALIGN),
            Self::NoSuchFieldError => ("A field that the code uses is missing.", ALIGN),
            Self::NoSuchMethodError => ("A method that the code calls is missing.", ALIGN),
            Self::AbstractMethodError => ("A class does not implement an abstract method.", ALIGN),
            Self::InstantiationError => ("The code makes an object of an abstract class.", ALIGN),
            Self::LinkageError => ("Two classes that must agree on a type do not.", ALIGN),
            Self::LimitExceeded => (
                "A class is too large or too deeply nested to be checked.",
                "Split it into smaller classes or methods.",
            ),
            Self::Unreadable => ("The bytes of a class cannot be read.", "Build the jar again."),
        }
    }

    #[cold]
    pub(crate) fn because(self, message: impl fmt::Display) -> Error {
        let (message, place) = (message.to_string(), CodeLocation::default());
        Error(Box::new(Details { kind: self, message, expected: None, found: None, place }))
    }

    /// Fails with this kind of error unless `condition` holds.
    #[inline]
    pub(crate) fn unless(self, condition: bool, message: &str) -> Result<()> {
        if condition { Ok(()) } else { Err(self.because(message)) }
    }
}

impl Error {
    /// Moves the error to the place that needed the class at fault, which the message then names.
    pub(crate) fn at(mut self, place: CodeLocation) -> Self {
        if !self.place.class.is_empty() && self.place.class != place.class {
            self.message = format!("{} (loading {})", self.message, self.place.class);
        }
        self.place = place;
        self
    }

    /// Names the class at fault, unless one is named already.
    pub(crate) fn in_class(mut self, name: &[u8]) -> Self {
        if self.place.class.is_empty() {
            self.place.class = crate::text::class(name);
        }
        self
    }
}

impl Deref for Error {
    type Target = Details;

    fn deref(&self) -> &Details {
        &self.0
    }
}

impl DerefMut for Error {
    fn deref_mut(&mut self) -> &mut Details {
        &mut self.0
    }
}

impl std::error::Error for Error {}

impl fmt::Display for Error {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{} in {}: {}", self.kind, self.place, self.message)
    }
}

impl fmt::Display for ErrorKind {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        fmt::Debug::fmt(self, out)
    }
}

impl fmt::Display for CodeLocation {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{}", self.class)?;
        if let Some(method) = &self.method {
            write!(out, ".{method}")?;
        }
        if let Some(offset) = self.offset {
            write!(out, " at offset {offset}")?;
        }
        match (&self.source, self.line) {
            (Some(source), Some(line)) => write!(out, " ({source}:{line})"),
            (None, Some(line)) => write!(out, " (line {line})"),
            (_, None) => Ok(()),
        }
    }
}
