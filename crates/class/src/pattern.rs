//! Patterns over classes and methods, such as `java.net.*` or `java.io.File.delete()`.

use std::fmt;
use std::str::FromStr;

use skep_text::glob;

use crate::file::code::{Code, Instruction};
use crate::file::flags::BRIDGE;
use crate::file::op::{INVOKEINTERFACE, INVOKEVIRTUAL};
use crate::file::pool::{MemberRef, tag};
use crate::file::{CONSTRUCTOR, Key, descriptor};
use crate::namespace::{Class, Declared, Layer, Namespace};
use crate::text;

/// A package, a class or a member, and all that is inside it.
///
/// `*` stands for any text. A member follows `.`, `#` or `::`, and a constructor is `new` or
/// `<init>`. Parameters, if given, are Java types by simple or full name, or a JVM descriptor.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Pattern {
    written: String,
    /// With a dot for every separator.
    name: Vec<u8>,
    parameters: Parameters,
}

#[derive(Debug, Clone, PartialEq, Eq)]
enum Parameters {
    Any,
    Types(Vec<String>),
    Descriptor(Vec<u8>),
}

#[derive(Debug, thiserror::Error)]
#[error("`{}` {problem}", skep_text::terminal::line(pattern))]
pub struct PatternError {
    pub pattern: String,
    pub problem: String,
}

impl FromStr for Pattern {
    type Err = PatternError;

    fn from_str(written: &str) -> Result<Self, PatternError> {
        let refuse =
            |problem: &str| PatternError { pattern: written.into(), problem: problem.into() };
        let written = written.trim();
        let (name, rest) = written.split_at(written.find('(').unwrap_or(written.len()));
        let name = name.trim_end().replace("::", ".").replace('#', ".");
        let name =
            name.strip_suffix(".new").map_or(name.clone(), |class| format!("{class}.<init>"));
        let legal = |c: char| c.is_alphanumeric() || "_$*<>-".contains(c);
        if name.split(['.', '/']).any(|part| part.is_empty() || !part.chars().all(legal)) {
            return Err(refuse("is not a pattern such as java.net.* or java.io.File.delete"));
        }
        let parameters = match rest.get(1..).map(|rest| rest.split_once(')')) {
            None | Some(Some((".." | "*", ""))) => Parameters::Any,
            Some(None) => return Err(refuse("lacks a closing parenthesis")),
            Some(Some((types, ""))) if !types.contains(';') => {
                let types = types.split(',').map(str::trim).filter(|name| !name.is_empty());
                Parameters::Types(
                    types.map(|name| name.replace("...", "[]").replace('$', ".")).collect(),
                )
            }
            Some(Some(_)) => Parameters::Descriptor(text::encode(rest).into()),
        };
        Ok(Pattern { written: written.into(), name: dotted(&text::encode(&name)), parameters })
    }
}

impl fmt::Display for Pattern {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(&self.written)
    }
}

impl Pattern {
    /// Whether it covers a member; or, given no member's name, a class as a whole.
    pub(crate) fn matches(&self, MemberRef { owner, name, descriptor }: MemberRef) -> bool {
        if !self.could_be_in(owner) {
            return false;
        }
        let subject =
            dotted(&if name.is_empty() { owner.into() } else { [owner, b".", name].concat() });
        match &self.parameters {
            Parameters::Any => {
                glob::matches(&self.name, &subject)
                    || glob::matches(&[&self.name, &b".*"[..]].concat(), &subject)
            }
            _ if !descriptor.starts_with(b"(") => false,
            parameters => {
                let constructs =
                    name == CONSTRUCTOR && glob::matches(&self.name, &subject[..owner.len()]);
                (constructs || glob::matches(&self.name, &subject)) && parameters.admit(descriptor)
            }
        }
    }

    /// Whether it covers a reference through `class`: by the name used, by the class that declares
    /// the member, or, if the pattern picks out members, by any supertype that has the member too.
    pub(crate) fn covers<'a>(
        &self,
        namespace: &Namespace<'a>,
        named: MemberRef,
        class: Option<Class<'a>>,
    ) -> bool {
        self.covers_as_written(namespace, named, class)
            || class.is_some_and(|class| self.covers_a_bridge(namespace, named, class))
    }

    /// A method that overrides a generic one has other parameters. A bridge has the old ones.
    fn covers_a_bridge<'a>(
        &self,
        namespace: &Namespace<'a>,
        named: MemberRef,
        class: Class<'a>,
    ) -> bool {
        let is_named = |above: Class| {
            self.could_be_in(above.name())
                && glob::matches(&self.name, &dotted(&[above.name(), b".", named.name].concat()))
        };
        let leads_here = |bridge: &Declared| {
            let (file, pool) = (bridge.class.file, bridge.class.file.pool());
            let mut instructions = file.code(bridge).into_iter().flat_map(Code::instructions);
            instructions.any(|Instruction { opcode, index, .. }| {
                matches!(opcode, INVOKEVIRTUAL..=INVOKEINTERFACE)
                    && matches!(pool.tag(index), tag::METHOD | tag::INTERFACE_METHOD)
                    && pool.member(index).descriptor == named.descriptor
            })
        };
        let methods = namespace.ancestry(class).flat_map(Class::methods);
        let bridges = methods.filter(|method| method.is(BRIDGE) && method.key().name == named.name);
        named.descriptor.starts_with(b"(")
            && namespace.ancestry(class).skip(1).any(is_named)
            && bridges.filter(leads_here).any(|bridge| {
                let descriptor = bridge.key().descriptor;
                self.covers_as_written(namespace, MemberRef { descriptor, ..named }, Some(class))
            })
    }

    /// Whether the pattern's start, up to any `*`, agrees with a class's name.
    fn could_be_in(&self, owner: &[u8]) -> bool {
        let same = |(&wanted, &byte): (&u8, &u8)| wanted == dot(byte);
        self.name.iter().take_while(|&&byte| byte != b'*').zip(owner).all(same)
    }

    /// Whether it is sure that no class or member of this namespace is meant.
    pub(crate) fn names_nothing(&self, namespace: &Namespace) -> bool {
        // It may be a package.
        if self.name.contains(&b'*') || !self.name.iter().any(u8::is_ascii_uppercase) {
            return false;
        }
        let whole = Self { name: [&self.name, &b".x"[..]].concat(), ..self.clone() };
        let names = whole.possible_owners().into_iter().chain(self.possible_owners());
        let mut classes = names.filter_map(|name| namespace.load(Layer::Input, &name).ok());
        !classes.any(|class| {
            let last = self.name.rsplit(|&byte| byte == b'.').next().unwrap_or_default();
            let members = namespace.ancestry(class).flat_map(|above| {
                let all = above.file.methods.iter().chain(above.file.fields.iter());
                all.map(move |member| above.file.signature(member))
            });
            self.matches(MemberRef::class(class.name()))
                || members.filter(|&(name, _)| name == last || name == CONSTRUCTOR).any(
                    |(name, descriptor)| {
                        self.matches(MemberRef { owner: class.name(), name, descriptor })
                    },
                )
        })
    }

    fn covers_as_written<'a>(
        &self,
        namespace: &Namespace<'a>,
        named: MemberRef,
        class: Option<Class<'a>>,
    ) -> bool {
        if self.matches(named) {
            return true;
        }
        let Some(class) = class.filter(|_| !named.name.is_empty() && named.name != CONSTRUCTOR)
        else {
            return false;
        };
        namespace.ancestry(class).skip(1).any(|above| {
            self.matches(MemberRef { owner: above.name(), ..named }) && {
                let key = Key::new(named.name, named.descriptor);
                let resolve = |class| {
                    namespace
                        .resolve_method(class, key)
                        .or_else(|| namespace.resolve_field(class, key))
                };
                match self.matches(MemberRef::class(above.name())) {
                    true => resolve(class).is_some_and(|member| member.class == above),
                    // A method that narrows the result of another overrides it under a new descriptor.
                    false => {
                        resolve(above).is_some()
                            || above.methods().any(|other| same_parameters(other.key(), key))
                    }
                }
            }
        })
    }

    /// The pattern as one of `java.lang`, if it starts with a class, and then as it is written.
    pub(crate) fn readings(self) -> impl Iterator<Item = Self> {
        let name = [b"java.lang.", &self.name[..]].concat();
        let implied = self.name[0].is_ascii_uppercase().then(|| Self { name, ..self.clone() });
        implied.into_iter().chain([self])
    }

    /// The names that the class could have, were the pattern one class and a method of it.
    pub(crate) fn possible_owners(&self) -> Vec<Vec<u8>> {
        let mut parts: Vec<_> = self.name.split(|&byte| byte == b'.').collect();
        parts.pop();
        let split = |package: usize| {
            let mut name = parts[..package].to_vec();
            let class = parts[package..].join(&b'$');
            name.push(&class);
            name.join(&b'/')
        };
        (0..parts.len()).rev().map(split).collect()
    }
}

impl Parameters {
    fn admit(&self, method: &[u8]) -> bool {
        match self {
            Parameters::Any => true,
            Parameters::Descriptor(start) => method.starts_with(start),
            Parameters::Types(types) => {
                let fits = |(wanted, parameter): (&String, &[u8])| {
                    let full = text::field_type(parameter).replace('$', ".");
                    [wanted, &format!("*.{wanted}")]
                        .iter()
                        .any(|name| glob::matches(name.as_bytes(), full.as_bytes()))
                };
                let parameters = descriptor::parameters(method);
                parameters.clone().count() == types.len() && types.iter().zip(parameters).all(fits)
            }
        }
    }
}

fn same_parameters(method: Key, other: Key) -> bool {
    method.name == other.name
        && other.descriptor.starts_with(b"(")
        && descriptor::parameters(method.descriptor).eq(descriptor::parameters(other.descriptor))
}

fn dot(byte: u8) -> u8 {
    if byte == b'/' || byte == b'$' { b'.' } else { byte }
}

fn dotted(name: &[u8]) -> Vec<u8> {
    name.iter().copied().map(dot).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn covers(pattern: &str, owner: &str, name: &str, descriptor: &str) -> bool {
        let [owner, name, descriptor] = [owner, name, descriptor].map(str::as_bytes);
        pattern.parse::<Pattern>().unwrap().matches(MemberRef { owner, name, descriptor })
    }

    #[test]
    fn a_name_covers_what_is_inside_it_and_no_more() {
        for pattern in
            ["a", "a.*", "a.B", "a/B", "a.B.C", "a.B$C#m", "a.B.C::m", "*.m", "a.*.m*", " a.B "]
        {
            assert!(covers(pattern, "a/B$C", "m", "()V"), "{pattern}");
        }
        for pattern in ["a.B.m", "a.BC", "B", "a.B.C.mm", "*.n", "a.B.C.m(int)"] {
            assert!(!covers(pattern, "a/B$C", "m", "()V"), "{pattern}");
        }
        assert!(!covers("a.B.m", "a/B", "", "") && covers("a.B", "a/B", "", ""));
    }

    #[test]
    fn parameters_may_be_written_either_way() {
        let descriptor = "([Ljava/lang/String;I)V";
        for pattern in [
            "A.new(String[], int)",
            "A(java.lang.String..., *)",
            "A.<init>([Ljava/lang/String;I)V",
            "A#new(..)",
        ] {
            assert!(covers(pattern, "A", "<init>", descriptor), "{pattern}");
        }
        assert!(!covers("A.new(String, int)", "A", "<init>", descriptor));
    }

    #[test]
    fn refuses_what_is_no_pattern() {
        for pattern in ["", "a..b", "a b", "a.b(", "a.", "a;b"] {
            assert!(pattern.parse::<Pattern>().is_err(), "{pattern}");
        }
    }
}
