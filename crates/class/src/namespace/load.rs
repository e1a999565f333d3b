//! Deriving a class from its file and its supertypes (JVMS 5.3.5), in HotSpot's order.

use std::iter;
use std::sync::OnceLock;

use foldhash::HashSet;

use super::Loaded;
use super::{Class, ClassId, Layer, Namespace};
use crate::error::ErrorKind::*;
use crate::error::{Error, Result};
use crate::file::flags::{FINAL, PRIVATE, PROTECTED, PUBLIC, STATIC};
use crate::file::{self, CONSTRUCTOR};
use crate::platform::Exposure;
use crate::{limits, text};

/// The classes that wait for this one to load.
#[derive(Clone, Copy)]
struct Waiting<'w> {
    id: ClassId,
    count: usize,
    outer: Option<&'w Waiting<'w>>,
}

impl<'a> Namespace<'a> {
    /// Loads the class that `name` means to a class of the layer `from`.
    pub fn load(&self, from: Layer, name: &[u8]) -> Result<Class<'a>> {
        self.define(self.require(from, name)?)
    }

    pub fn define(&self, id: ClassId) -> Result<Class<'a>> {
        self.define_for(id, None)
    }

    pub fn superclass(&self, class: Class<'a>) -> Option<Class<'a>> {
        self.loaded(class).superclass
    }

    /// A loaded class, and then its superclasses.
    pub fn lineage(&self, class: Class<'a>) -> impl Iterator<Item = Class<'a>> {
        iter::successors(Some(class), |&class| self.superclass(class))
    }

    pub fn direct_interfaces(&self, class: Class<'a>) -> &[Class<'a>] {
        &self.loaded(class).interfaces
    }

    pub fn direct_supertypes(&self, class: Class<'a>) -> impl Iterator<Item = Class<'a>> {
        self.superclass(class).into_iter().chain(self.direct_interfaces(class).iter().copied())
    }

    /// Every interface that a loaded class has, directly or not, nearest first.
    pub fn interfaces(&self, class: Class<'a>) -> &[Class<'a>] {
        let loaded = self.loaded(class);
        loaded.all_interfaces.get_or_init(|| self.gather_interfaces(loaded))
    }

    /// A loaded class and all its supertypes.
    pub fn ancestry(&self, class: Class<'a>) -> impl Iterator<Item = Class<'a>> {
        self.lineage(class).chain(self.interfaces(class).iter().copied())
    }

    pub fn depth(&self, class: Class<'a>) -> usize {
        self.loaded(class).depth
    }

    pub fn is_subtype(&self, class: Class<'a>, of: Class<'a>) -> bool {
        match of.is_interface() {
            true => class == of || self.interfaces(class).contains(&of),
            false => self.lineage(class).any(|ancestor| ancestor == of),
        }
    }

    /// Whether `from` may name `class` (JVMS 5.4.4).
    pub fn check_access(&self, from: Class, class: Class) -> Result<()> {
        let problem = if !class.file.is(PUBLIC) {
            (!from.shares_package(class)).then(|| "is not public".into())
        } else if class.is_platform() && !from.is_platform() && !self.is_exported(class) {
            let module = text::plain(self.platform.module(class.id.index));
            Some(format!("is in a package that module {module} does not export"))
        } else {
            None
        };
        let refuse = |problem: String| {
            IllegalAccessError.because(format!("{} {problem}", text::class(class.name())))
        };
        problem.map_or(Ok(()), |problem| Err(refuse(problem)))
    }

    pub(super) fn require(&self, from: Layer, name: &[u8]) -> Result<ClassId> {
        self.find(from, name)?.ok_or_else(|| missing(name))
    }

    fn is_exported(&self, class: Class) -> bool {
        self.platform.exposure(class.id.index) == Exposure::Exported
            || self.dialect().lenient
            || self.added_exports.iter().any(|package| package == file::package(class.name()))
    }

    #[inline]
    fn loaded(&self, class: Class<'a>) -> &Loaded<'a> {
        let state = self.states.get(class.id).loaded.get();
        state.and_then(|loaded| loaded.as_ref().ok()).expect("the class was loaded")
    }

    /// No thread waits for another here, since classes may form a cycle.
    fn define_for(&self, id: ClassId, outer: Option<&Waiting>) -> Result<Class<'a>> {
        let state = &self.states.get(id).loaded;
        let known = match state.get() {
            Some(known) => known,
            None => {
                let count = outer.map_or(0, |outer| outer.count + 1);
                let derived = self.derive(&Waiting { id, count, outer });
                match derived {
                    // The chain may be too long only for the classes that wait.
                    Err(error) if error.kind == LimitExceeded && outer.is_some() => {
                        return Err(error);
                    }
                    derived => state.get_or_init(|| derived),
                }
            }
        };
        known.as_ref().map(|loaded| loaded.class).map_err(Error::clone)
    }

    fn derive(&self, waiting: &Waiting) -> Result<Loaded<'a>> {
        let id = waiting.id;
        let name = self
            .set(id)
            .map_or_else(|| self.platform.file(id.index).name(), |set| set.name(id.index));
        self.derive_unnamed(waiting).map_err(|error| error.in_class(name))
    }

    fn derive_unnamed(&self, waiting: &Waiting) -> Result<Loaded<'a>> {
        if waiting.count > limits::HIERARCHY_DEPTH {
            let mut outers = iter::successors(waiting.outer, |waiting| waiting.outer);
            let cycle = outers.any(|outer| outer.id == waiting.id);
            return Err(if cycle {
                ClassCircularityError.because("it is its own supertype")
            } else {
                too_deep()
            });
        }
        let class = match self.parsed(waiting.id) {
            Ok(class) => class,
            Err(malformed) => {
                malformed
                    .interfaces
                    .iter()
                    .try_for_each(|name| self.supertype(name, true, waiting).map(drop))?;
                return Err(malformed.error.clone());
            }
        };
        let interfaces = class.file.interfaces().map(|name| self.supertype(name, true, waiting));
        let interfaces: Box<[_]> = interfaces.collect::<Result<_>>()?;
        let superclass =
            class.file.superclass().map(|name| self.supertype(name, false, waiting)).transpose()?;
        let direct = || superclass.iter().chain(interfaces.iter().rev()).copied();
        let depth = direct().map(|supertype| self.depth(supertype) + 1).max().unwrap_or(0);
        if depth > limits::HIERARCHY_DEPTH {
            return Err(too_deep());
        }
        if !class.is_platform() {
            direct().try_for_each(|supertype| self.check_supertype(class, supertype))?;
            superclass.map_or(Ok(()), |superclass| self.check_overrides(class, superclass))?;
        }
        let interface_bound =
            interfaces.len() + direct().map(|s| self.loaded(s).interface_bound).sum::<usize>();
        let mut loaded = Loaded {
            class,
            superclass,
            interfaces,
            depth,
            interface_bound,
            all_interfaces: OnceLock::new(),
        };
        if interface_bound > limits::INTERFACES {
            let all = self.gather_interfaces(&loaded);
            LimitExceeded.unless(all.len() <= limits::INTERFACES, "it has too many interfaces")?;
            (loaded.interface_bound, loaded.all_interfaces) = (all.len(), all.into());
        }
        Ok(loaded)
    }

    fn supertype(&self, name: &[u8], interface: bool, waiting: &Waiting) -> Result<Class<'a>> {
        let supertype = self.define_for(self.require(waiting.id.layer, name)?, Some(waiting))?;
        match (interface, supertype.is_interface()) {
            (true, false) => Err(changed("implements", supertype, "is not an interface")),
            (false, true) => Err(changed("extends", supertype, "is an interface")),
            _ => Ok(supertype),
        }
    }

    fn check_supertype(&self, class: Class, supertype: Class) -> Result<()> {
        if supertype.file.is(FINAL) {
            return Err(changed("extends", supertype, "is final"));
        }
        if let Some(mut permitted) = supertype.file.permitted() {
            let near = !supertype.is_platform()
                && (class.file.is(PUBLIC) || class.shares_package(supertype));
            if !near || !permitted.any(|name| name == class.name()) {
                return Err(changed("extends", supertype, "is sealed against it"));
            }
        }
        // Until JDK 24 the JVM waives access checks for some subclasses of these, so it forbids them.
        let is_magic = self.dialect().release < 24
            && !supertype.is_interface()
            && file::package(supertype.name()) == b"jdk/internal/reflect";
        IllegalAccessError.unless(!is_magic, "it extends a class of jdk.internal.reflect")?;
        self.check_access(class, supertype)
    }

    fn check_overrides(&self, class: Class<'a>, superclass: Class<'a>) -> Result<()> {
        for ancestor in self.lineage(superclass).filter(|c| c.file.methods.any_flags & FINAL != 0) {
            for method in class.methods().filter(|method| !method.is(PRIVATE | STATIC)) {
                if let Some(above) = ancestor.method(method.key())
                    && above.flags & (FINAL | PRIVATE | STATIC) == FINAL
                    && method.key().name != CONSTRUCTOR
                    && (above.is(PUBLIC)
                        || above.is(PROTECTED) && !class.is_interface()
                        || class.shares_package(ancestor))
                {
                    let message = format!("it overrides the final method {}", above.named());
                    return Err(IncompatibleClassChangeError.because(message));
                }
            }
        }
        Ok(())
    }

    fn gather_interfaces(&self, loaded: &Loaded<'a>) -> Box<[Class<'a>]> {
        let inherited =
            loaded.interfaces.iter().chain(&loaded.superclass).flat_map(|&s| self.interfaces(s));
        let mut seen = HashSet::default();
        let all = loaded.interfaces.iter().chain(inherited).copied();
        all.filter(|interface| seen.insert(interface.id)).take(limits::INTERFACES + 1).collect()
    }
}

#[cold]
pub fn missing(name: &[u8]) -> Error {
    NoClassDefFoundError.because(format_args!("class {} is missing", text::class(name)))
}

fn too_deep() -> Error {
    LimitExceeded
        .because(format_args!("its supertypes nest more than {} deep", limits::HIERARCHY_DEPTH))
}

fn changed(relation: &str, supertype: Class, problem: &str) -> Error {
    let name = text::class(supertype.name());
    IncompatibleClassChangeError.because(format_args!("it {relation} {name}, which {problem}"))
}
