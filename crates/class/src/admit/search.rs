//! Searching a guest's code for what is denied.
//!
//! Every class is searched, reachable or not, since reflection and the JDK's own plug-in points
//! reach what no call does. The call graph only explains a refusal.

use rayon::prelude::*;

use super::{Denials, Rejection};
use crate::capability::Capability;
use crate::error::ErrorKind::*;
use crate::file::flags::PRIVATE;
use crate::file::pool::MemberRef;
use crate::file::{CONSTRUCTOR, OBJECT, descriptor};
use crate::link::{Access, EntryPoints, Linker, Paths, Reference, Site, Via};
use crate::namespace::{Class, ClassId, Layer, Namespace};
use crate::pattern::Pattern;

/// Fewer classes than this are searched sooner than threads start.
const PARALLEL_FROM_CLASSES: usize = 64;

struct Search<'s, 'a> {
    linker: Linker<'s, 'a>,
    denials: &'s Denials,
    /// Each pattern, and its class if it is a method of one.
    patterns: Vec<(&'s Pattern, Option<Class<'a>>)>,
}

#[derive(Clone, Copy)]
enum Denial<'s> {
    Capability(Capability),
    Pattern(&'s Pattern),
}

struct Hit<'s, 'a> {
    class: Class<'a>,
    site: Site,
    target: MemberRef<'a>,
    denial: Denial<'s>,
}

pub fn denied(
    namespace: &Namespace,
    main: Option<ClassId>,
    denials: &Denials,
) -> Result<(), Rejection> {
    let owner = |pattern: &Pattern| {
        pattern.possible_owners().iter().find_map(|name| namespace.load(Layer::Input, name).ok())
    };
    let patterns = denials.patterns.iter().map(|pattern| (pattern, owner(pattern))).collect();
    let search = Search { linker: Linker::new(namespace), denials, patterns };
    let classes: Vec<_> = namespace.own_classes().collect();
    let hits: Vec<_> = match classes.len() {
        ..PARALLEL_FROM_CLASSES => classes.iter().map(|&id| search.class(id)).collect(),
        _ => classes.par_iter().map(|&id| search.class(id)).collect(),
    };
    let hits: Vec<_> =
        hits.into_iter().collect::<Result<Vec<_>, _>>()?.into_iter().flatten().collect();
    if hits.is_empty() {
        return Ok(());
    }

    let mut entries = EntryPoints::new(namespace);
    if let Some(main) = main {
        entries.add_main(main);
    }
    let paths = Paths::new(&search.linker, &entries.nodes);
    let implied = |hit: &Hit| {
        denials.implies_class_loaders
            && matches!(hit.denial, Denial::Capability(Capability::ClassLoaders))
    };
    let distance = |hit: &&Hit| (implied(hit), paths.nearness(hit.site.node(hit.class)).calls());
    let Some(hit) = hits.iter().min_by_key(distance) else { return Ok(()) };
    let denial = match hit.denial {
        Denial::Capability(capability) => capability.to_string(),
        Denial::Pattern(pattern) => pattern.to_string(),
    };
    let (target, path) = (hit.target.to_string(), paths.to_site(hit.class, hit.site));
    Err(Rejection::Denied { denial, implied: implied(hit), target, path })
}

impl<'s, 'a> Search<'s, 'a> {
    fn class(&self, id: ClassId) -> Result<Vec<Hit<'s, 'a>>, Rejection> {
        let namespace = self.linker.namespace;
        let class = match namespace.parsed(id) {
            Ok(class) => class,
            // No loader can define these: the name or the version is wrong.
            Err(malformed)
                if matches!(
                    malformed.error.kind,
                    NoClassDefFoundError | SecurityException | UnsupportedClassVersionError
                ) =>
            {
                return Ok(Vec::new());
            }
            Err(malformed) => return Err(Rejection::Unchecked(malformed.error.clone())),
        };
        if let Err(error) = namespace.define(id)
            && matches!(error.kind, LimitExceeded | Unreadable)
        {
            return Err(Rejection::Unchecked(error));
        }
        let scan = self.linker.scan(class);
        if let Some(error) =
            scan.references.iter().filter_map(|r| r.problem.as_ref()).find(|e| e.kind == Unreadable)
        {
            return Err(Rejection::Unchecked(error.clone()));
        }
        let denials: Vec<_> =
            scan.references.iter().map(|reference| self.denial(reference)).collect();
        let hit = |(site, reference): (Site, &Reference<'a>)| {
            Some(Hit {
                class,
                site,
                target: reference.subject(),
                denial: denials[site.reference as usize]?,
            })
        };
        Ok(scan.uses().filter_map(hit).chain(self.inherited_by_shadowed(class)).collect())
    }

    /// Calls are resolved against the class that should win its name. Should the JVM load this
    /// one instead, a call that seemed harmless could reach whatever this one inherits.
    fn inherited_by_shadowed(&self, class: Class<'a>) -> Option<Hit<'s, 'a>> {
        let namespace = self.linker.namespace;
        let winner = namespace.find(Layer::Input, class.name()).ok()??;
        let is_copy =
            || namespace.parsed(winner).is_ok_and(|other| other.file.bytes == class.file.bytes);
        if winner == class.id || is_copy() || namespace.define(class.id).is_err() {
            return None;
        }
        let foreign = namespace
            .lineage(class)
            .filter(|above| !namespace.is_own(above.id) && above.name() != OBJECT);
        let inherited = foreign
            .flat_map(Class::methods)
            .filter(|method| !method.is(PRIVATE) && method.key().name != CONSTRUCTOR);
        inherited.map(|method| self.linker.resolved(Via::Code, class, method)).find_map(
            |reference| {
                Some(Hit {
                    class,
                    site: Site::default(),
                    target: reference.subject(),
                    denial: self.denial(&reference)?,
                })
            },
        )
    }

    fn denial(&self, reference: &Reference<'a>) -> Option<Denial<'s>> {
        if reference.via == Via::Compiler
            || reference.capabilities.is_empty() && self.patterns.is_empty()
        {
            return None;
        }
        let capability =
            reference.capabilities.iter().find(|&given| self.denials.capabilities.has(given));
        let pattern = || {
            self.patterns.iter().find(|(pattern, owner)| self.covers(pattern, *owner, reference))
        };
        let denial = capability
            .map(Denial::Capability)
            .or_else(|| pattern().map(|(found, _)| Denial::Pattern(found)))?;
        // An exception holds for what is really used, never for a name that the guest gave it.
        let subject = reference.subject();
        let excepts = |exception: &Pattern| {
            exception.matches(subject)
                || subject.name.is_empty()
                    && exception.possible_owners().contains(&subject.owner.to_vec())
        };
        (!self.denials.exceptions.iter().any(excepts)).then_some(denial)
    }

    fn covers(
        &self,
        pattern: &Pattern,
        owner: Option<Class<'a>>,
        reference: &Reference<'a>,
    ) -> bool {
        let (namespace, mut named) = (self.linker.namespace, reference.named);
        if named.owner.starts_with(b"[") {
            named.owner = descriptor::class(named.owner).unwrap_or(named.owner);
        }
        if pattern.covers(namespace, named, reference.class) {
            return true;
        }
        // A call on a supertype may reach the method that the pattern names.
        reference.access == Access::Virtual
            && named.owner != OBJECT
            && owner.zip(reference.class).is_some_and(|(owner, class)| {
                namespace.is_subtype(owner, class)
                    && pattern.matches(MemberRef { owner: owner.name(), ..named })
                    && !pattern.matches(MemberRef::class(owner.name()))
            })
    }
}
