//! Resolves a reference as the JVM would, and says what it would throw.

use super::Linker;
use super::reference::{Access, Reference, Referrer, Via};
use crate::capability::{self};
use crate::error::ErrorKind::*;
use crate::error::{Error, ErrorKind, Result};
use crate::file::flags::{ABSTRACT, ENUM, FINAL, STATIC};
use crate::file::pool::MemberRef;
use crate::file::{CONSTRUCTOR, Key, OBJECT, descriptor};
use crate::namespace::{self, Class, Declared};
use crate::text;

impl<'a> Linker<'_, 'a> {
    /// Resolves a class or a member. `of_interface` is whether the constant calls its class one.
    pub(super) fn resolve(
        &self,
        from: Referrer<'a>,
        mut reference: Reference<'a>,
        of_interface: bool,
    ) -> Reference<'a> {
        reference.problem = self.resolve_into(from, &mut reference, of_interface).err();
        self.classify(reference)
    }

    /// A reference to a method that is known already.
    pub fn resolved(&self, via: Via, class: Class<'a>, method: Declared<'a>) -> Reference<'a> {
        let direct = method.is(STATIC) || method.key().name == CONSTRUCTOR;
        let access = if direct { Access::Static } else { Access::Virtual };
        let unresolved =
            Reference::new(access, via, MemberRef { owner: class.name(), ..method.named() });
        self.classify(Reference {
            found: Some(class.id),
            class: Some(class),
            target: Some(method),
            ..unresolved
        })
    }

    /// A type in a descriptor must be one class to both sides (JVMS 5.3.4).
    pub(super) fn check_constraints(&self, from: Class, member: Declared) -> Result<()> {
        let namespace = self.namespace;
        if self.shadowing.is_empty()
            || !namespace.is_own(from.id)
            || namespace.is_own(member.class.id)
        {
            return Ok(());
        }
        let Some(name) =
            descriptor::classes(member.key().descriptor).find(|name| self.shadowing.contains(name))
        else {
            return Ok(());
        };
        let (name, member) = (text::class(name), member.named());
        let message = format!(
            "loader constraint: the input has its own {name}, which is not the one in {member}"
        );
        Err(LinkageError.because(message))
    }

    fn resolve_into(
        &self,
        from: Referrer<'a>,
        reference: &mut Reference<'a>,
        of_interface: bool,
    ) -> Result<()> {
        let (namespace, layer, named) = (self.namespace, from.class.id.layer, reference.named);
        let is_array = named.owner.starts_with(b"[");
        let name =
            if is_array { descriptor::class(named.owner).unwrap_or(OBJECT) } else { named.owner };
        let id = match name == from.class.name() {
            true => from.class.id,
            false => namespace.find(layer, name)?.ok_or_else(|| namespace::missing(name))?,
        };
        reference.found = Some(id);
        let Ok(element) = namespace.define(id) else { return Ok(()) };
        let class = if is_array && !named.name.is_empty() {
            namespace.load(layer, OBJECT)?
        } else {
            element
        };
        (reference.found, reference.class) = (Some(class.id), Some(class));
        if !named.name.is_empty() {
            let key = Key::new(named.name, named.descriptor);
            reference.target = match named.descriptor[0] {
                b'(' if named.name == CONSTRUCTOR => class.method(key),
                b'(' => namespace.resolve_method(class, key),
                _ => namespace.resolve_field(class, key),
            };
        }
        namespace.check_access(from.class, element)?;
        match reference.access {
            Access::Mention => Ok(()),
            Access::New if class.file.is(ABSTRACT) => {
                Err(problem(InstantiationError, named, "is abstract"))
            }
            Access::New => Ok(()),
            _ if is_array && named.name == b"clone" => Ok(()),
            _ => self.check_member(from, class, reference, of_interface),
        }
    }

    fn check_member(
        &self,
        from: Referrer<'a>,
        class: Class<'a>,
        reference: &Reference<'a>,
        of_interface: bool,
    ) -> Result<()> {
        let Reference { access, named, .. } = *reference;
        let is_method = named.descriptor[0] == b'(';
        if is_method && class.is_interface() != of_interface {
            let change =
                if of_interface { "is no longer an interface" } else { "is now an interface" };
            return Err(problem(
                IncompatibleClassChangeError,
                MemberRef { name: b"", ..named },
                change,
            ));
        }
        let Some(member) = reference.target else {
            let (kind, noun) =
                if is_method { (NoSuchMethodError, "method") } else { (NoSuchFieldError, "field") };
            let value = if is_method {
                descriptor::parameters(named.descriptor).result()
            } else {
                named.descriptor
            };
            let value = if value == b"V" { "void".into() } else { text::field_type(value) };
            return Err(kind.because(format_args!("{noun} {value} {named} is missing")));
        };
        let (kind, change) = match access {
            _ if from.loaded && !self.namespace.may_use(from.class, class, member) => {
                (IllegalAccessError, "is not accessible")
            }
            Access::GetStatic | Access::PutStatic | Access::Static if !member.is(STATIC) => {
                (IncompatibleClassChangeError, "is no longer static")
            }
            Access::GetField | Access::PutField | Access::Virtual | Access::Special
                if member.is(STATIC) =>
            {
                (IncompatibleClassChangeError, "is now static")
            }
            Access::PutStatic | Access::PutField
                if member.is(FINAL) && member.class != from.class =>
            {
                (IllegalAccessError, "is final")
            }
            Access::Special if member.is(ABSTRACT) => (AbstractMethodError, "is abstract"),
            _ => return self.check_constraints(from.class, member),
        };
        Err(problem(kind, member.named(), change))
    }

    /// Notes what a call into the JDK gives. One that does not resolve is judged by its name.
    fn classify(&self, mut reference: Reference<'a>) -> Reference<'a> {
        let MemberRef { owner, name, descriptor } = reference.named;
        if !descriptor.starts_with(b"(") {
            return reference;
        }
        match reference.target.map(|target| target.class).or(reference.class) {
            Some(class) if class.is_platform() => {
                let rules = self.rules.get(class.id).get_or_init(|| {
                    let lineage = || self.namespace.lineage(class);
                    let inert = class.file.is(ENUM)
                        || lineage().any(|above| above.name() == b"java/lang/Throwable");
                    lineage()
                        .filter(|_| !inert)
                        .flat_map(|above| capability::rules(above.name()))
                        .collect()
                });
                reference.capabilities = capability::of_method(rules, name, descriptor);
            }
            None if capability::rules(owner).next().is_some() => {
                let rules: Vec<_> = capability::rules(owner).collect();
                reference.capabilities = capability::of_method(&rules, name, descriptor);
            }
            _ => {}
        }
        reference
    }
}

fn problem(kind: ErrorKind, subject: MemberRef, what: &str) -> Error {
    kind.because(format_args!("{subject} {what}"))
}
