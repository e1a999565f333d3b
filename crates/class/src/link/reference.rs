//! One symbolic reference: what it resolves to, or why it does not.

use crate::capability::Capabilities;
use crate::error::Error;
use crate::file::pool::MemberRef;
use crate::namespace::{Class, ClassId, Declared};

/// What code does with a reference.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Access {
    /// Names a class, as a cast does.
    Mention,
    New,
    GetStatic,
    PutStatic,
    GetField,
    PutField,
    Virtual,
    Special,
    Static,
}

/// How a reference comes to be made.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Via {
    Code,
    /// As the bootstrap of a lambda or another construct that a compiler writes.
    Compiler,
    /// By constants passed to reflection, which may well fail on purpose.
    Reflection,
}

pub struct Reference<'a> {
    pub access: Access,
    pub via: Via,
    /// As written. A class alone has no member's name.
    pub named: MemberRef<'a>,
    /// The class named, if it exists; and again, if it also loads.
    pub found: Option<ClassId>,
    pub class: Option<Class<'a>>,
    pub target: Option<Declared<'a>>,
    /// Why the reference fails, unless that is the fault of the class named.
    pub problem: Option<Error>,
    pub capabilities: Capabilities,
}

/// The class that makes references, and whether it loaded.
#[derive(Clone, Copy)]
pub struct Referrer<'a> {
    pub class: Class<'a>,
    pub loaded: bool,
}

impl<'a> Reference<'a> {
    pub fn new(access: Access, via: Via, named: MemberRef<'a>) -> Self {
        let capabilities = Capabilities::default();
        Reference {
            access,
            via,
            named,
            found: None,
            class: None,
            target: None,
            problem: None,
            capabilities,
        }
    }

    /// The member that it resolves to, or else what it names.
    pub fn subject(&self) -> MemberRef<'a> {
        self.target.map_or(self.named, Declared::named)
    }
}
