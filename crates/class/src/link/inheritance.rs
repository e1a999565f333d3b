//! What a class refers to, and lacks, by inheriting.

use std::sync::LazyLock;

use foldhash::HashSet;

use super::Linker;
use super::linker::Inheritance;
use super::reference::{Access, Reference, Via};
use super::scan::Scanner;
use crate::error::{Error, ErrorKind::AbstractMethodError};
use crate::file::flags::{ABSTRACT, FINAL, PRIVATE, PROTECTED, PUBLIC, STATIC};
use crate::file::pool::MemberRef;
use crate::file::{CONSTRUCTOR, Key};
use crate::limits;
use crate::namespace::{Class, Declared, Selection};

/// The methods that serialisation calls.
static HOOKS: LazyLock<[Key; 4]> = LazyLock::new(|| {
    [
        Key::new(b"readObject", b"(Ljava/io/ObjectInputStream;)V"),
        Key::new(b"writeObject", b"(Ljava/io/ObjectOutputStream;)V"),
        Key::new(b"readResolve", b"()Ljava/lang/Object;"),
        Key::new(b"writeReplace", b"()Ljava/lang/Object;"),
    ]
});

impl<'a> Linker<'_, 'a> {
    fn inheritance(&self, class: Class<'a>) -> &Inheritance<'a> {
        self.inheritances.get(class.id).get_or_init(|| {
            let (namespace, mut found) = (self.namespace, Inheritance::default());
            if class.is_interface() || class.is_platform() && !class.file.is(ABSTRACT) {
                return found;
            }
            let superclass = namespace.superclass(class);
            let inherited = superclass.map_or(&[][..], |above| &self.inheritance(above).open);
            let known = superclass.map_or(&[][..], |above| namespace.interfaces(above));
            let added =
                namespace.interfaces(class).iter().filter(|interface| !known.contains(interface));
            let added = added
                .flat_map(|interface| interface.methods())
                .filter(|method| !method.is(STATIC | PRIVATE));
            let declared = class.methods().filter(|method| method.is(ABSTRACT));
            for promised in inherited.iter().copied().chain(added).chain(declared) {
                match namespace.select(class, promised) {
                    Selection::Abstract => found.open.push(promised),
                    Selection::Runs(method)
                        if !namespace.is_own(method.class.id)
                            && !namespace.is_subtype(method.class, promised.class) =>
                    {
                        found.lent.push(method);
                    }
                    _ => {}
                }
            }
            let mut seen = HashSet::default();
            found.open.retain(|method| seen.insert(method.key()));
            found.open.truncate(limits::UNIMPLEMENTED_METHODS);
            found
        })
    }
}

impl<'a> Scanner<'_, 'a> {
    pub(super) fn inheritance(&mut self) {
        let class = self.from.class;
        for supertype in class.file.superclass().into_iter().chain(class.file.interfaces()) {
            self.add(Reference::new(Access::Mention, Via::Code, MemberRef::class(supertype)));
        }
        if !self.from.loaded {
            return;
        }
        let inheritance = self.linker.inheritance(class);
        for &method in &inheritance.lent {
            self.add(self.linker.resolved(Via::Code, class, method));
        }
        if !class.file.is(ABSTRACT) {
            self.scan
                .problems
                .extend(inheritance.open.iter().map(|&method| unimplemented(class, method)));
            self.callbacks(class);
        }
        if !self.linker.shadowing.is_empty() {
            self.overriding_constraints(class);
        }
    }

    /// The JDK may call any method that it declares, on any object that it is handed.
    fn callbacks(&mut self, class: Class<'a>) {
        let namespace = self.linker.namespace;
        for above in namespace.ancestry(class).filter(|above| above.is_platform()) {
            for declared in
                above.methods().filter(|m| m.is(PUBLIC | PROTECTED) && !m.is(STATIC | FINAL))
            {
                if let Selection::Runs(method) = namespace.select(class, declared)
                    && !method.class.is_platform()
                    && method.key().name != CONSTRUCTOR
                {
                    self.scan.callbacks.push(method);
                }
            }
            if above.name() == b"java/io/Serializable" {
                let own = namespace.lineage(class).filter(|class| !class.is_platform());
                self.scan.callbacks.extend(
                    own.flat_map(|class| HOOKS.iter().filter_map(move |&hook| class.method(hook))),
                );
            }
        }
    }

    fn overriding_constraints(&mut self, class: Class<'a>) {
        let linker = self.linker;
        let overridable =
            |method: &Declared| !method.is(STATIC | PRIVATE) && method.key().name != CONSTRUCTOR;
        for method in class.methods().filter(overridable) {
            let overridden =
                linker.namespace.ancestry(class).filter_map(|above| above.method(method.key()));
            if let Err(error) = overridden
                .filter(overridable)
                .try_for_each(|above| linker.check_constraints(class, above))
            {
                self.scan.problems.push(error.at(class.file.place(Some(&method), None)));
            }
        }
    }
}

pub fn unimplemented(class: Class, method: Declared) -> Error {
    let place = class.file.place(None, None);
    AbstractMethodError
        .because(format_args!("{} does not implement {}", place.class, method.named()))
        .at(place)
}
