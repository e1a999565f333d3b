//! What code can do, by name, and which methods of the JDK give each capability.

use std::fmt;
use std::sync::LazyLock;

use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use skep_text::glob;

use crate::file::descriptor;

pub(crate) const CATALOGUE: &str = include_str!("catalogue.txt");

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Capability {
    Files,
    Network,
    Processes,
    Native,
    Unsafe,
    /// Calling, creating or loading by name. Asking a class about itself is not a capability.
    Reflection,
    /// Getting past `private`.
    DeepReflection,
    /// Defining classes at run time.
    ClassLoaders,
    Deserialisation,
    Exit,
    Threads,
}

use Capability::*;

/// Each capability's name, and then the other spellings that are understood.
const NAMES: [(Capability, &[&str]); 11] = [
    (Files, &["files", "file"]),
    (Network, &["network", "net"]),
    (Processes, &["processes", "process", "exec"]),
    (Native, &["native", "native-code"]),
    (Unsafe, &["unsafe"]),
    (Reflection, &["reflection"]),
    (DeepReflection, &["deep-reflection"]),
    (
        ClassLoaders,
        &["class-loaders", "class-loader", "classloaders", "classloader", "define-classes"],
    ),
    (Deserialisation, &["deserialisation", "deserialization"]),
    (Exit, &["exit"]),
    (Threads, &["threads", "thread"]),
];

impl Capability {
    /// What code with this capability does, as a sentence.
    pub fn description(self) -> &'static str {
        match self {
            Files => "The code uses files.",
            Network => "The code uses the network.",
            Processes => "The code starts or looks at other processes.",
            Native => "The code loads or calls native code.",
            Unsafe => "The code uses the JDK's unsafe or internal classes.",
            Reflection => "The code calls, creates or loads by name.",
            DeepReflection => "The code gets past the access rules of other classes.",
            ClassLoaders => "The code defines classes at run time.",
            Deserialisation => "The code deserialises Java objects.",
            Exit => "The code ends the JVM.",
            Threads => "The code starts threads.",
        }
    }

    pub fn all() -> impl Iterator<Item = Capability> {
        NAMES.into_iter().map(|(capability, _)| capability)
    }

    pub fn name(self) -> &'static str {
        NAMES[self as usize].1[0]
    }

    /// The capability of this name, in any case.
    pub fn named(name: &str) -> Option<Self> {
        let name = name.to_ascii_lowercase().replace([' ', '_'], "-");
        NAMES.into_iter().find(|(_, names)| names.contains(&name.as_str())).map(|(found, _)| found)
    }
}

impl fmt::Display for Capability {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.pad(self.name())
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct Capabilities(u16);

impl Capabilities {
    pub fn add(&mut self, capability: Capability) {
        self.0 |= 1 << capability as u16;
    }

    pub fn has(self, capability: Capability) -> bool {
        self.0 & 1 << capability as u16 != 0
    }

    pub fn is_empty(self) -> bool {
        self.0 == 0
    }

    pub fn iter(self) -> impl Iterator<Item = Capability> {
        Capability::all().filter(move |&capability| self.has(capability))
    }
}

/// A line of the catalogue. One under `[values]` has no capability.
pub(crate) struct Rule {
    capability: Option<Capability>,
    methods: &'static str,
}

static RULES: LazyLock<HashMap<&[u8], Vec<Rule>>> = LazyLock::new(|| {
    let (mut rules, mut capability) = (HashMap::<_, Vec<_>>::default(), None);
    for line in CATALOGUE.lines().filter(|line| !line.is_empty() && !line.starts_with('#')) {
        if let Some(heading) = line.strip_prefix('[') {
            capability = Capability::named(heading.trim_end_matches(']'));
        } else {
            let (owner, methods) = line.split_once(' ').unwrap_or((line, ""));
            rules.entry(owner.as_bytes()).or_default().push(Rule { capability, methods });
        }
    }
    rules
});

/// The lines that name a class or one of the packages around it.
pub(crate) fn rules(class: &[u8]) -> impl Iterator<Item = &'static Rule> {
    let packages = memchr::memchr_iter(b'/', class).take(8).map(|slash| &class[..=slash]);
    packages.chain([class]).filter_map(|owner| RULES.get(owner)).flatten()
}

/// What a method of the JDK gives, by the rules of its class.
pub(crate) fn of_method(rules: &[&Rule], name: &[u8], descriptor: &[u8]) -> Capabilities {
    let mut found = Capabilities::default();
    if rules.iter().all(|rule| rule.capability.is_some()) {
        for parameter in descriptor::parameters(descriptor) {
            match descriptor::class(parameter) {
                Some(b"java/io/File" | b"java/nio/file/Path") => found.add(Files),
                Some(b"java/net/URL") => found.add(Network),
                _ => {}
            }
        }
    }
    let covering = rules.iter().filter(|rule| rule.covers(name, descriptor));
    covering.filter_map(|rule| rule.capability).for_each(|capability| found.add(capability));
    found
}

impl Rule {
    fn covers(&self, name: &[u8], descriptor: &[u8]) -> bool {
        let listed = self.methods.split_ascii_whitespace().any(|method| {
            let method = method.trim_start_matches('!');
            let (pattern, parameters) = method.split_at(method.find('(').unwrap_or(method.len()));
            glob::matches(pattern.as_bytes(), name) && descriptor.starts_with(parameters.as_bytes())
        });
        listed != (self.methods.is_empty() || self.methods.starts_with('!'))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn given(class: &str, name: &str, descriptor: &str) -> Vec<Capability> {
        let rules: Vec<_> = rules(class.as_bytes()).collect();
        of_method(&rules, name.as_bytes(), descriptor.as_bytes()).iter().collect()
    }

    #[test]
    fn every_capability_has_a_heading_and_keeps_its_name() {
        let headings: Vec<_> = CATALOGUE.lines().filter(|line| line.starts_with('[')).collect();
        let expected: Vec<_> =
            Capability::all().map(|capability| format!("[{capability}]")).collect();
        assert_eq!(headings[1..], expected);
        assert!(
            Capability::all()
                .all(|capability| Capability::named(capability.name()) == Some(capability))
        );
    }

    #[test]
    fn tells_overloads_apart() {
        assert_eq!(given("java/io/PrintWriter", "<init>", "(Ljava/lang/String;)V"), [Files]);
        assert_eq!(given("java/io/PrintWriter", "<init>", "(Ljava/io/Writer;)V"), []);
        assert_eq!(given("java/util/Scanner", "<init>", "(Ljava/io/File;)V"), [Files]);
        assert_eq!(given("java/io/File", "<init>", "(Ljava/io/File;Ljava/lang/String;)V"), []);
        assert_eq!(given("java/lang/reflect/Field", "getName", "()Ljava/lang/String;"), []);
    }
}
