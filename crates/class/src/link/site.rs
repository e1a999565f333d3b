//! What a scan of one class finds.

use super::reference::Reference;
use crate::error::Error;
use crate::namespace::{Class, Declared};

#[derive(Default)]
pub struct Scan<'a> {
    pub references: Vec<Reference<'a>>,
    /// Those of the class as a whole, and then of each method in turn.
    pub(super) sites: Vec<Site>,
    /// Where each method's sites start.
    pub(super) methods: Vec<u32>,
    /// What is wrong with the class as a whole.
    pub problems: Vec<Error>,
    /// Each lambda that lacks a method of its interface, with that interface and method.
    pub incomplete: Vec<(Site, Class<'a>, Declared<'a>)>,
    /// The methods that the JDK may call on an object of the class.
    pub callbacks: Vec<Declared<'a>>,
    /// Whether any reference has a problem, and whether any has a capability. Few classes do.
    pub has_failing: bool,
    pub has_capable: bool,
}

/// The default is the class as a whole.
#[derive(Clone, Copy, Default)]
pub struct Site {
    /// Its place in [`Scan::references`].
    pub reference: u32,
    pub method: Option<u16>,
    pub offset: Option<u16>,
    /// Whether a handler here expects linking to fail, as around an optional dependency.
    pub guarded: bool,
}
