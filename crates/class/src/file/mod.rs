//! The class file format (JVMS 4.1 to 4.8).
//!
//! A [`ClassFile`] is its bytes and a few offsets into them. Parsing checks every index that the
//! accessors follow, so they do not fail.

pub mod attributes;
mod class_attributes;
pub mod code;
pub mod descriptor;
pub mod flags;
mod members;
mod names;
pub mod op;
mod parse;
pub mod pool;
pub mod reader;

use std::ops::Range;

use crate::error::{CodeLocation, Error};
use crate::text;
pub use members::{Key, Member, Members};
use pool::{Pool, Slot};
use reader::{u2, u2s};

pub const OBJECT: &[u8] = b"java/lang/Object";
pub const CONSTRUCTOR: &[u8] = b"<init>";
pub const INITIALISER: &[u8] = b"<clinit>";

/// The class file version of a JDK is its release plus this.
pub const VERSION_OVER_RELEASE: u16 = 44;

/// The JDK whose rules apply.
#[derive(Debug, Clone, Copy)]
pub struct Dialect {
    pub release: u16,
    /// Whether to grant what a JVM option could: preview features, and modules and packages that
    /// are hidden by default.
    pub lenient: bool,
}

impl Dialect {
    /// Accepts a class of any version.
    pub const ANY: Dialect = Dialect { release: u16::MAX - VERSION_OVER_RELEASE, lenient: true };
}

/// A class file that passed the format checks.
#[derive(Default)]
pub struct ClassFile {
    pub bytes: Vec<u8>,
    pub version: u16,
    pub flags: u16,
    pub fields: Members,
    pub methods: Members,
    pub layout: Layout,
}

/// Where the parts of a class file are: constant pool indexes, and offsets in its bytes.
#[derive(Default)]
pub struct Layout {
    pub slots: Vec<Slot>,
    pub pool_end: usize,
    pub this: u16,
    pub superclass: u16,
    pub interfaces: Range<usize>,
    /// The offset of `methods_count`.
    pub methods: usize,
    /// The offset of the class's `attributes_count`.
    pub attributes: usize,
    pub bootstraps: Vec<u32>,
    source: u16,
    nest_host: u16,
    nest_members: Range<usize>,
    permitted: Option<Range<usize>>,
}

/// A class file that failed the format checks.
#[derive(Debug)]
pub struct Malformed {
    pub error: Error,
    /// HotSpot loads each interface as it meets it, so a failure to load these comes first.
    pub interfaces: Vec<Vec<u8>>,
}

impl ClassFile {
    #[inline]
    pub fn pool(&self) -> Pool<'_> {
        Pool::new(&self.bytes, &self.layout.slots)
    }

    pub fn is(&self, flag: u16) -> bool {
        self.flags & flag != 0
    }

    pub fn name(&self) -> &[u8] {
        self.pool().class(self.layout.this)
    }

    pub fn superclass(&self) -> Option<&[u8]> {
        self.optional_class(self.layout.superclass)
    }

    pub fn interfaces(&self) -> impl Iterator<Item = &[u8]> {
        self.classes(&self.layout.interfaces)
    }

    pub fn nest_host(&self) -> Option<&[u8]> {
        self.optional_class(self.layout.nest_host)
    }

    pub fn nest_members(&self) -> impl Iterator<Item = &[u8]> {
        self.classes(&self.layout.nest_members)
    }

    /// The subclasses that a sealed class permits.
    pub fn permitted(&self) -> Option<impl Iterator<Item = &[u8]>> {
        self.layout.permitted.as_ref().map(|range| self.classes(range))
    }

    /// The name and descriptor of one of this class's members.
    pub fn signature(&self, member: &Member) -> (&[u8], &[u8]) {
        (self.pool().text(member.name), self.pool().text(member.descriptor))
    }

    /// The method handle and the arguments of an entry of `BootstrapMethods`.
    pub fn bootstrap(&self, index: u16) -> (u16, impl ExactSizeIterator<Item = u16>) {
        let entry = &self.bytes[self.layout.bootstraps[usize::from(index)] as usize..];
        (u2(entry, 0), u2s(&entry[4..4 + 2 * usize::from(u2(entry, 2))]))
    }

    pub fn place(&self, method: Option<&Member>, offset: Option<usize>) -> CodeLocation {
        let code = method.and_then(|method| self.code(method));
        let signature = method.map(|method| self.signature(method));
        let source = self.layout.source;
        CodeLocation {
            class: text::class(self.name()),
            method: signature.map(|(name, descriptor)| text::member(name, descriptor)),
            offset,
            source: (source != 0).then(|| text::plain(self.pool().text(source))),
            line: code.and_then(|code| code.line(offset.unwrap_or(0))),
        }
    }

    fn optional_class(&self, index: u16) -> Option<&[u8]> {
        (index != 0).then(|| self.pool().class(index))
    }

    fn classes(&self, range: &Range<usize>) -> impl Iterator<Item = &[u8]> + use<'_> {
        u2s(&self.bytes[range.clone()]).map(|index| self.pool().class(index))
    }
}

/// The package of a class: `a/b` for `a/b/C`.
pub fn package(name: &[u8]) -> &[u8] {
    &name[..memchr::memrchr(b'/', name).unwrap_or(0)]
}
