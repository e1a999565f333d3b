//! JUnit shares a JVM with the submission. This keeps the submission's hands off it.

use std::collections::{HashMap, HashSet};

use skep_class::admit::{Admitter, Code, Denials, Guest};
use skep_class::rewrite::{Event, Rewriter};
use skep_run::{Error, Jdk, Options, code};

use crate::files::Files;
use crate::source::project::Project;

/// The packages of the test framework, and of the channel.
const FRAMEWORK: [&str; 6] =
    ["org.junit.", "junit.", "org.opentest4j.", "org.hamcrest.", "org.apiguardian.", "skep."];
/// What a student's own tests may use of those.
const FOR_TESTS: [&str; 21] = [
    "org.junit.jupiter.api.*",
    "org.junit.jupiter.params.ParameterizedTest",
    "org.junit.jupiter.params.provider.Arguments",
    "org.junit.jupiter.params.provider.*Source",
    "org.junit.Assert",
    "org.junit.Assume",
    "org.junit.ComparisonFailure",
    "org.junit.Test",
    "org.junit.function.*",
    "org.junit.rules.ExpectedException",
    "org.junit.rules.TemporaryFolder",
    "org.junit.rules.Timeout",
    "org.junit.runner.RunWith",
    "org.junit.runners.Parameterized",
    "junit.framework.Assert",
    "junit.framework.TestCase",
    "org.opentest4j.*",
    "org.hamcrest.MatcherAssert",
    "org.hamcrest.*Matchers",
    "org.hamcrest.Matcher",
    "org.hamcrest.core.*",
];
/// Libraries for tests, which can reach into any class. They are denied if the course has them.
const TOOLS: [&str; 10] = [
    "org.mockito.",
    "net.bytebuddy.",
    "org.objenesis.",
    "org.assertj.",
    "com.google.common.truth.",
    "org.jacoco.",
    "org.powermock.",
    "org.easymock.",
    "net.jqwik.",
    "jh61b.",
];
const CAPABILITIES: [&str; 5] =
    ["reflection", "deep-reflection", "unsafe", "class-loaders", "native"];
/// A security manager hears of all that the tests do, and a dump of the heap holds their values.
const ALSO_DENIED: [&str; 3] = [
    "java.lang.System.setSecurityManager",
    "com.sun.management.HotSpotDiagnosticMXBean",
    "jdk.jfr.*",
];
/// Reflection that gives no more than plain code has, once it is guarded.
const HARMLESS: [&str; 8] = [
    "java.lang.Class.forName",
    "java.lang.Class.newInstance",
    "java.lang.reflect.Constructor.newInstance",
    "java.lang.reflect.Method.invoke",
    "java.lang.reflect.Field.get*",
    "java.lang.reflect.Field.set*(Object, *)",
    "java.lang.reflect.Proxy",
    "java.util.ServiceLoader",
];

/// The calls that `skep.tester.Guard` hears of: its word for each, the method, and some text that
/// is in every class which makes the call.
const REFLECTION: [(&str, &str, &str); 8] = [
    ("call", "java.lang.reflect.Method.invoke", "java/lang/reflect/Method"),
    ("call", "java.lang.reflect.Constructor.newInstance", "newInstance"),
    ("call", "java.lang.Class.newInstance", "newInstance"),
    ("field", "java.lang.reflect.Field.get*(Object)", "java/lang/reflect/Field"),
    ("field", "java.lang.reflect.Field.set*(Object, *)", "java/lang/reflect/Field"),
    ("updater", "java.util.concurrent.atomic.*.newUpdater", "newUpdater"),
    ("annotations", "java.lang.reflect.*.get*Annotation*", "Annotation"),
    ("annotations", "java.lang.Class.get*Annotation*", "Annotation"),
];
const SHARED_STATE: [(&str, &str, &str); 25] = [
    ("move", "java.io.File.renameTo", "renameTo"),
    ("move", "java.nio.file.*.move", "java/nio/file/"),
    ("setting", "java.lang.System.setIn", "setIn"),
    ("setting", "java.lang.System.setOut", "setOut"),
    ("setting", "java.lang.System.setErr", "setErr"),
    ("setting", "java.lang.System.setProperty", "setProperty"),
    ("setting", "java.lang.System.clearProperty", "clearProperty"),
    ("setting", "java.util.Locale.setDefault", "setDefault"),
    ("setting", "java.util.TimeZone.setDefault", "setDefault"),
    // What it returns can be changed at any later time.
    ("lasting", "java.lang.System.*etProperties", "etProperties"),
    ("lasting", "java.lang.Thread.set*UncaughtExceptionHandler", "UncaughtExceptionHandler"),
    ("lasting", "java.lang.Thread.setContextClassLoader", "setContextClassLoader"),
    ("lasting", "java.lang.ClassLoader.*AssertionStatus", "AssertionStatus"),
    ("lasting", "java.net.*.setDefault*", "setDefault"),
    ("lasting", "java.net.*.set*Factory", "java/net/"),
    ("lasting", "javax.net.*.setDefault*", "setDefault"),
    ("lasting", "java.security.Security", "java/security/Security"),
    ("lasting", "java.io.ObjectInputFilter.Config.set*", "setSerialFilter"),
    ("lasting", "java.time.zone.ZoneRulesProvider.re*", "java/time/zone/"),
    ("lasting", "java.sql.DriverManager.*registerDriver", "registerDriver"),
    ("lasting", "java.util.logging.LogManager.re*", "java/util/logging/LogManager"),
    ("lasting", "java.util.logging.Logger.*Handler*", "java/util/logging/Logger"),
    ("lasting", "java.util.logging.Logger.setLevel", "setLevel"),
    ("lasting", "java.util.logging.Logger.setFilter", "setFilter"),
    ("lasting", "java.util.concurrent.ForkJoinPool.setParallelism", "setParallelism"),
];

pub struct Honesty {
    admitter: Admitter,
    /// For a submission, and for a student's own tests.
    denials: [Denials; 2],
    guards: Vec<(&'static str, &'static str, &'static str)>,
    pub allowed: Vec<String>,
    pub library_classes: HashSet<String>,
}

impl Honesty {
    /// `options` has the user's own libraries, whose classes are `library_classes`.
    pub fn new(options: &Options, library_classes: HashSet<String>) -> Result<Self, Error> {
        let policy = &options.policy;
        let items = policy.allow_code.iter().flat_map(|list| list.split(','));
        let allowed: Vec<_> = items.map(|item| item.trim().to_owned()).collect();
        let allows = |name: &str| allowed.iter().any(|item| item.eq_ignore_ascii_case(name));
        let guards_reflection = !allows("reflection") && !allows("deep-reflection");
        let capabilities = CAPABILITIES
            .into_iter()
            .filter(|&name| !allows(name) && (guards_reflection || name != "reflection"));
        let tools =
            TOOLS.into_iter().filter(|tool| library_classes.iter().any(|it| it.starts_with(tool)));
        let packages = FRAMEWORK.into_iter().chain(tools).map(|package| format!("{package}*"));
        let denied = capabilities.chain(ALSO_DENIED).map(String::from).chain(packages);
        let denied: Vec<_> = denied.chain(policy.deny_code.iter().cloned()).collect();
        // What the course itself denies has no exceptions but its own.
        let denies_reflection = policy.deny_code.iter().any(|item| item.contains("reflect"));
        let denials = |more: &[&str]| {
            let harmless = HARMLESS.iter().filter(|_| !denies_reflection);
            let exceptions =
                harmless.chain(more).chain(&["skep.tester.Stubs"]).map(|it| it.to_string());
            let exceptions: Vec<_> = exceptions.chain(policy.allow_code.iter().cloned()).collect();
            Denials::new(&denied, &exceptions).map_err(|error| Error::Usage(error.to_string()))
        };
        let denials = [denials(&[])?, denials(&FOR_TESTS)?];
        let home = options.java.home.as_deref().map(|home| options.absolute(home));
        let libs = code::expand_wildcards(options, &options.java.libs);
        let admitter = Admitter::new(&Jdk::find(home.as_deref())?.home, libs, None);
        let guards =
            REFLECTION.into_iter().filter(|_| guards_reflection).chain(SHARED_STATE).collect();
        Ok(Self { admitter, denials, guards, allowed, library_classes })
    }

    /// Leaves out what an honest submission may hold, and must not be run with.
    pub fn sift(&self, own: &mut Project, notes: &mut Vec<String>) {
        own.leave_out(notes, |unit| {
            let name = unit.class_names().find(|name| self.is_foreign(name))?;
            Some(format!("{name} belongs to the JDK, the test framework or a library"))
        });
        // JUnit, Mockito and the JDK take their settings and extensions from the class path.
        own.resources.retain(|(path, _)| {
            let service = path.rsplit_once("META-INF/services/").map(|(_, name)| name);
            let is_setting = path.ends_with("junit-platform.properties")
                || path.contains("mockito-extensions/")
                || service.is_some_and(|name| self.is_foreign(name));
            notes.extend(
                is_setting
                    .then(|| format!("left out {path:?}: it would change how the tests are run")),
            );
            !is_setting
        });
    }

    /// Judges a student's classes, and then has them announce the calls that must be guarded.
    pub fn admit(&self, own: &mut [Files], staff: &[Files], are_tests: bool) -> Result<(), Error> {
        let theirs: HashSet<_> = staff.iter().flatten().map(|(path, _)| path).collect();
        for (path, _) in own.iter().flatten() {
            let name = path.trim_end_matches(".class").replace('/', ".");
            // Such as `SumTest$Inner`, whose fields the submission could then link to.
            if theirs.contains(path) || self.is_foreign(&name) {
                return Err(Error::Rejected(format!(
                    "the class {name:?} belongs to the course or a library\nrename it"
                )));
            }
        }
        fn code(units: &[Files]) -> Code<'_> {
            Code::Files(units.iter().flatten().map(|(path, bytes)| (&**path, &**bytes)).collect())
        }
        let guest = Guest::new(None).with_trusted(code(staff)).with(code(own));
        let admitted = self.admitter.admit(guest, &self.denials[usize::from(are_tests)])?;
        let mut events = Vec::new();
        for &(name, method, text) in &self.guards {
            let finder = memchr::memmem::Finder::new(text);
            if own.iter().flatten().any(|(_, class)| finder.find(class).is_some()) {
                let method = method.parse().map_err(|error| Error::Failed(format!("{error}")))?;
                events.push(Event { name: name.into(), method, with_receiver: true });
            }
        }
        if events.is_empty() {
            return Ok(());
        }
        let rewritten = Rewriter::new("skep.tester.Guard", "before", events)
            .guest(&self.admitter, &admitted)?;
        let mut rewritten: HashMap<_, _> =
            rewritten.into_iter().map(|it| (it.path, it.bytes)).collect();
        for (path, class) in own.iter_mut().flatten() {
            if let Some(bytes) = rewritten.remove(path) {
                *class = bytes;
            }
        }
        Ok(())
    }

    fn is_foreign(&self, class: &str) -> bool {
        let packages = FRAMEWORK
            .iter()
            .chain(&["java.", "javax.", "jdk.", "sun.", "com.sun.", "org.w3c.", "org.xml."]);
        packages.into_iter().any(|package| class.starts_with(package))
            || self.library_classes.contains(class)
    }
}
