//! What names mean to one input: its own classes, over a class path and the JDK (JVMS 5.3).
//!
//! A type is a [`Class`], not a name: a class of the JDK sees only the JDK, whatever the input
//! defines. As under `java -cp`, the input and the class path share their run-time packages.

mod link;
mod load;
mod resolve;

use std::hash::{Hash, Hasher};
use std::ops::Deref;
use std::sync::OnceLock;

use crate::classes::{ClassSet, Role};
use crate::error::Result;
use crate::file::{self, ClassFile, Dialect, Key};
use crate::platform::{Exposure, Platform};
use crate::table::LazyTable;
pub use load::missing;
pub use resolve::Selection;

pub struct Namespace<'a> {
    pub platform: &'a Platform,
    pub class_path: &'a ClassSet<'a>,
    pub input: &'a ClassSet<'a>,
    order: [Layer; 3],
    /// Packages that the input's manifest has the JDK export.
    added_exports: Vec<Vec<u8>>,
    states: PerClass<State<'a>>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Layer {
    Input,
    ClassPath,
    Platform,
}

/// For judging an input: its own bytes count, even where the JDK has a class of the name.
pub const INPUT_FIRST: [Layer; 3] = [Layer::Input, Layer::Platform, Layer::ClassPath];

/// For running one: it can shadow neither the JDK nor a library.
pub const INPUT_LAST: [Layer; 3] = [Layer::Platform, Layer::ClassPath, Layer::Input];

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ClassId {
    pub layer: Layer,
    pub index: u32,
}

/// A well-formed class. Those that [`Namespace::load`] returns also have sound supertypes.
#[derive(Clone, Copy)]
pub struct Class<'a> {
    pub id: ClassId,
    pub file: &'a ClassFile,
}

/// A field or a method, and the class that declares it.
#[derive(Clone, Copy)]
pub struct Declared<'a> {
    pub class: Class<'a>,
    pub member: &'a file::Member,
    /// The member's place among the class's fields, or among its methods.
    pub position: u16,
}

/// A value for each class of a namespace.
pub struct PerClass<T>([LazyTable<T>; 3]);

#[derive(Default)]
struct State<'a> {
    loaded: OnceLock<Result<Loaded<'a>>>,
    linked: OnceLock<Result<()>>,
}

impl<'a> Namespace<'a> {
    pub fn new(
        platform: &'a Platform,
        class_path: &'a ClassSet,
        input: &'a ClassSet,
        order: [Layer; 3],
    ) -> Self {
        let added = input.manifest.iter().flat_map(|m| [m.get("Add-Exports"), m.get("Add-Opens")]);
        let added = added.flatten().flat_map(str::split_ascii_whitespace);
        let added_exports = added.filter_map(|item| item.split_once('/'));
        let added_exports =
            added_exports.map(|(_, package)| crate::text::internal(package)).collect();
        let states = PerClass::sized(platform, class_path, input);
        Namespace { platform, class_path, input, order, added_exports, states }
    }

    pub fn dialect(&self) -> Dialect {
        self.input.dialect
    }

    /// What `name` means to a class of the layer `from`.
    pub fn find(&self, from: Layer, name: &[u8]) -> Result<Option<ClassId>> {
        let order: &[Layer] = match from {
            _ if name.starts_with(b"java/") => &[Layer::Platform],
            Layer::Platform => &[Layer::Platform],
            _ => &self.order,
        };
        let mut context = None;
        for &layer in order {
            let index = match layer {
                Layer::Platform => self.platform.find(name)?.filter(|&index| {
                    from == layer
                        || self.dialect().lenient
                        || self.platform.exposure(index) != Exposure::Hidden
                }),
                Layer::ClassPath => self.class_path.find(name),
                Layer::Input => self.input.find(name),
            };
            match index.map(|index| ClassId { layer, index }) {
                Some(id) if layer == Layer::Input && !self.is_own(id) => context = Some(id),
                Some(id) => return Ok(Some(id)),
                None => {}
            }
        }
        Ok(context)
    }

    /// Whether a class is the input's own, rather than one that it merely links against.
    pub fn is_own(&self, id: ClassId) -> bool {
        id.layer == Layer::Input && self.input.role(id.index) != Role::Context
    }

    /// Every class that the input holds, those that others shadow included.
    pub fn own_classes(&self) -> impl Iterator<Item = ClassId> {
        let all = self.input.indexes().map(|index| ClassId { layer: Layer::Input, index });
        all.filter(|&id| self.is_own(id))
    }

    /// The set that a class outside the JDK belongs to.
    pub fn set(&self, id: ClassId) -> Option<&'a ClassSet<'a>> {
        match id.layer {
            Layer::Input => Some(self.input),
            Layer::ClassPath => Some(self.class_path),
            Layer::Platform => None,
        }
    }

    /// The file or the jar entry that a class comes from.
    pub fn origin(&self, id: ClassId) -> String {
        self.set(id).map_or_else(|| "the JDK".into(), |set| set.origin(id.index))
    }

    /// A class, whether or not it loads.
    pub fn parsed(&self, id: ClassId) -> Result<Class<'a>, &'a file::Malformed> {
        let file = self
            .set(id)
            .map_or_else(|| Ok(self.platform.file(id.index)), |set| set.file(id.index))?;
        Ok(Class { id, file })
    }
}

impl<'a> Class<'a> {
    pub fn is_platform(self) -> bool {
        self.id.layer == Layer::Platform
    }

    pub fn is_interface(self) -> bool {
        self.file.is(file::flags::INTERFACE)
    }

    pub fn name(self) -> &'a [u8] {
        self.file.name()
    }

    pub fn shares_package(self, other: Class) -> bool {
        self.is_platform() == other.is_platform()
            && file::package(self.name()) == file::package(other.name())
    }

    #[inline]
    pub fn method(self, key: Key) -> Option<Declared<'a>> {
        self.file.methods.position(self.file.pool(), key).map(|position| self.method_at(position))
    }

    pub fn method_at(self, position: u16) -> Declared<'a> {
        Declared { class: self, member: &self.file.methods[usize::from(position)], position }
    }

    pub fn methods(self) -> impl Iterator<Item = Declared<'a>> {
        (0..self.file.methods.len() as u16).map(move |position| self.method_at(position))
    }

    pub fn field(self, key: Key) -> Option<Declared<'a>> {
        let position = self.file.fields.position(self.file.pool(), key)?;
        Some(Declared { class: self, member: &self.file.fields[usize::from(position)], position })
    }
}

impl PartialEq for Class<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.id == other.id
    }
}

impl Eq for Class<'_> {}

impl Hash for Class<'_> {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        self.id.hash(hasher);
    }
}

impl<'a> Declared<'a> {
    pub fn key(self) -> Key<'a> {
        self.member.key(self.class.file.pool())
    }

    pub fn named(self) -> file::pool::MemberRef<'a> {
        let Key { name, descriptor, .. } = self.key();
        file::pool::MemberRef { owner: self.class.name(), name, descriptor }
    }
}

impl Deref for Declared<'_> {
    type Target = file::Member;

    fn deref(&self) -> &file::Member {
        self.member
    }
}

impl<T: Default> PerClass<T> {
    pub fn new(namespace: &Namespace) -> Self {
        Self::sized(namespace.platform, namespace.class_path, namespace.input)
    }

    fn sized(platform: &Platform, class_path: &ClassSet, input: &ClassSet) -> Self {
        PerClass(
            [input.indexes().len(), class_path.indexes().len(), platform.count()]
                .map(LazyTable::new),
        )
    }

    #[inline]
    pub fn get(&self, id: ClassId) -> &T {
        self.0[id.layer as usize].get(id.index as usize)
    }
}

pub struct Loaded<'a> {
    pub(super) class: Class<'a>,
    pub(super) superclass: Option<Class<'a>>,
    pub(super) interfaces: Box<[Class<'a>]>,
    /// The longest chain of supertypes.
    pub(super) depth: usize,
    /// At least the number of all its interfaces.
    pub(super) interface_bound: usize,
    pub(super) all_interfaces: OnceLock<Box<[Class<'a>]>>,
}
