//! What linking has learnt so far.

use super::site::Scan;
use crate::capability::Rule;
use crate::namespace::Declared;
use crate::namespace::{ClassId, Layer, Namespace, PerClass};
use foldhash::HashSet;
use std::sync::OnceLock;

/// A namespace, with what has been learnt of its code. Threads may share it.
pub struct Linker<'n, 'a> {
    pub namespace: &'n Namespace<'a>,
    /// The names that the input defines although the JDK or the class path does too.
    pub(super) shadowing: HashSet<&'a [u8]>,
    pub(super) scans: PerClass<OnceLock<Box<Scan<'a>>>>,
    pub(super) inheritances: PerClass<OnceLock<Inheritance<'a>>>,
    pub(super) rules: PerClass<OnceLock<Vec<&'static Rule>>>,
}

impl<'n, 'a> Linker<'n, 'a> {
    pub fn new(namespace: &'n Namespace<'a>) -> Self {
        let Namespace { input, class_path, platform, .. } = *namespace;
        let shadows = |id: &ClassId| {
            let name = input.name(id.index);
            let on_class_path = class_path
                .find(name)
                .is_some_and(|other| !input.is_same_file(id.index, class_path, other));
            (on_class_path || matches!(platform.find(name), Ok(Some(_))))
                && namespace.find(Layer::Input, name) == Ok(Some(*id))
        };
        let shadowing =
            namespace.own_classes().filter(shadows).map(|id| input.name(id.index)).collect();
        Linker {
            namespace,
            shadowing,
            scans: PerClass::new(namespace),
            inheritances: PerClass::new(namespace),
            rules: PerClass::new(namespace),
        }
    }
}

/// How a class keeps the promises that it adds to those of its superclass.
#[derive(Default)]
pub(super) struct Inheritance<'a> {
    /// The abstract methods that nothing implements yet.
    pub(super) open: Vec<Declared<'a>>,
    /// Methods from outside the input that implement an interface which their class knows nothing
    /// of. A call through the interface reaches them without ever naming them.
    pub(super) lent: Vec<Declared<'a>>,
}
