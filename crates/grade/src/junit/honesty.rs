//! JUnit shares a JVM with the submission. This keeps the submission's hands off it.

use std::collections::HashSet;

use skep_class::admit::{Admitter, Code, Denials, Guest};
use skep_class::rewrite::redirect;

use crate::Files;
use crate::build::{Project, Unit};
use skep_run::{Error, Jdk, Options, code};

/// The packages of the test framework, and of the channel.
const FRAMEWORK: [&str; 6] =
    ["org.junit.", "junit.", "org.opentest4j.", "org.hamcrest.", "org.apiguardian.", "skep."];
const DENIED: [&str; 5] = ["reflection", "deep-reflection", "unsafe", "class-loaders", "native"];
/// Reflection that gives no more than plain code has. Calls go through the first.
const HARMLESS: [&str; 6] = [
    "skep.tester.Reflection",
    "java.lang.Class.forName",
    "java.lang.reflect.Field.get*",
    "java.lang.reflect.Field.set*(Object, *)",
    "java.lang.reflect.Proxy",
    "java.util.ServiceLoader",
];

/// These calls go to the guard, which admits only what the submission could call anyway.
const GUARDED: [(&str, &str); 3] = [
    ("java/lang/reflect/Method", "invoke"),
    ("java/lang/reflect/Constructor", "newInstance"),
    ("java/lang/Class", "newInstance"),
];
const GUARD: &str = "skep/tester/Reflection";

/// Classes on which a verdict rests. A class in a test's package comes before one that the test
/// imports with `*`, so a submission could supply its own.
const TRUSTED: [(&str, &[&str]); 5] = [
    ("org.junit.jupiter.api", &["Test", "Assertions", "Assumptions", "DynamicTest", "TestFactory"]),
    ("org.junit", &["Test", "Assert", "Assume"]),
    ("org.hamcrest", &["MatcherAssert", "Matchers", "CoreMatchers"]),
    ("java.lang", &["Math", "String", "System", "Object", "Integer", "Long", "Double", "Boolean"]),
    ("java.util", &["Arrays", "Objects"]),
];

pub struct Honesty {
    admitter: Admitter,
    denials: Denials,
    allowed: Vec<String>,
    guards_reflection: bool,
    library_classes: HashSet<String>,
}

impl Honesty {
    /// `options` has the user's own libraries, whose classes are `library_classes`.
    pub fn new(options: &Options, library_classes: HashSet<String>) -> Result<Self, Error> {
        let policy = &options.policy;
        let items = policy.allow_code.iter().flat_map(|list| list.split(','));
        let allowed: Vec<_> = items.map(|item| item.trim().to_owned()).collect();
        let allows = |name: &str| allowed.iter().any(|item| item.eq_ignore_ascii_case(name));
        let guards_reflection = !allows("reflection") && !allows("deep-reflection");
        let denied = DENIED
            .into_iter()
            .filter(|&name| !allows(name) && (guards_reflection || name != "reflection"));
        let denied = denied.map(String::from).chain(FRAMEWORK.map(|package| format!("{package}*")));
        let denied: Vec<_> = denied.chain(policy.deny_code.iter().cloned()).collect();
        // What the course itself denies has no exceptions but its own.
        let denies_reflection = policy.deny_code.iter().any(|item| item.contains("reflect"));
        let harmless = HARMLESS.into_iter().filter(|_| !denies_reflection).map(String::from);
        let exceptions: Vec<_> = harmless.chain(policy.allow_code.iter().cloned()).collect();
        let denials =
            Denials::new(&denied, &exceptions).map_err(|error| Error::Usage(error.to_string()))?;
        let jdk =
            Jdk::find(options.java.home.as_deref().map(|home| options.absolute(home)).as_deref())?;
        let admitter =
            Admitter::new(&jdk.home, code::expand_wildcards(options, &options.java.libs), None);
        let guards_reflection = guards_reflection && !denies_reflection;
        Ok(Self { admitter, denials, allowed, guards_reflection, library_classes })
    }

    /// Leaves out what an honest submission may hold, and must not be run with.
    pub fn sift(&self, own: &mut Project, tests: &Project, notes: &mut Vec<String>) {
        own.leave_out(notes, |unit| {
            let is_framework =
                |name: &String| FRAMEWORK.iter().any(|package| name.starts_with(package));
            unit.class_names().find_map(|name| match self.hidden_by(&name, tests) {
                _ if self.library_classes.contains(&name) => {
                    Some(format!("a library has its own {name}"))
                }
                Some(hidden) if is_framework(&hidden) => {
                    Some(format!("it would hide {hidden} from the tests"))
                }
                _ => None,
            })
        });
        // JUnit takes its settings and extensions from the class path.
        own.resources.retain(|(name, _)| {
            !name.ends_with("junit-platform.properties")
                && !name.contains("META-INF/services/org.junit")
        });
    }

    /// Guards the reflection in a submission's classes, and then judges them.
    pub fn admit(&self, own: &mut [Files], staff: &[Files], tests: &Project) -> Result<(), Error> {
        for (path, class) in own.iter_mut().flatten() {
            let name = path.trim_end_matches(".class").replace('/', ".");
            if FRAMEWORK.iter().any(|package| name.starts_with(package))
                || self.library_classes.contains(&name)
            {
                return Err(Error::Rejected(format!(
                    "{name:?} belongs to the test framework or a library"
                )));
            } else if let Some(hidden) = self.hidden_by(&name, tests) {
                let remedy = format!(
                    "rename it; if the assignment asks for it, grade with --allow {hidden}"
                );
                return Err(Error::Rejected(format!(
                    "the class {name:?} would hide {hidden} from the tests\n{remedy}"
                )));
            }
            // Admission refuses any call that this leaves unguarded.
            if self.guards_reflection
                && let Ok(Some(guarded)) = redirect(class, &GUARDED, GUARD)
            {
                *class = guarded;
            }
        }
        fn code(units: &[Files]) -> Code<'_> {
            Code::Files(units.iter().flatten().map(|(path, bytes)| (&**path, &**bytes)).collect())
        }
        let guest = Guest::new(None).with_trusted(code(staff)).with(code(own));
        Ok(self.admitter.admit(guest, &self.denials).map(drop)?)
    }

    /// What some test would no longer mean, were there a class of this name.
    fn hidden_by(&self, name: &str, tests: &Project) -> Option<String> {
        let (package, simple) = name.rsplit_once('.').unwrap_or(("", name));
        let is_beside =
            |unit: &&Unit| unit.outline.package == package && unit.outline.words.contains(simple);
        let hidden = tests.units.iter().filter(is_beside).find_map(|unit| {
            let imports = &unit.outline.imports;
            // A class is preferred to a package of the same name, too.
            if matches!(simple, "java" | "org" | "junit" | "com") {
                return Some(format!("{simple}.*"));
            } else if unit.outline.import_of(simple).is_some() {
                return None;
            }
            let packages = imports.iter().filter_map(|import| import.strip_suffix(".*"));
            packages.chain(["java.lang"]).filter(|&other| other != package).find_map(|other| {
                let hidden = format!("{other}.{simple}");
                let is_trusted = TRUSTED
                    .iter()
                    .any(|(package, names)| *package == other && names.contains(&simple))
                    || !other.starts_with("org.junit") && self.library_classes.contains(&hidden)
                    || tests.units.iter().flat_map(Unit::class_names).any(|name| name == hidden);
                is_trusted.then_some(hidden)
            })
        });
        hidden.filter(|hidden| !self.allowed.contains(hidden))
    }
}
