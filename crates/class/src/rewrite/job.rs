//! What the steps of rewriting share.

use super::constants::Constants;
use crate::file::ClassFile;
use crate::namespace::Namespace;
use crate::pattern::Pattern;

/// Calls that are to be announced.
#[derive(Debug, Clone)]
pub struct Event {
    pub name: String,
    pub method: Pattern,
    /// Whether the object that an instance method is called on comes before the arguments.
    pub with_receiver: bool,
}

pub struct Rewriter {
    pub(super) hook_class: Vec<u8>,
    pub(super) hook_method: Vec<u8>,
    pub(super) events: Vec<Event>,
}

/// The rewriting of one class.
pub(super) struct Job<'j, 'n> {
    pub(super) rewriter: &'j Rewriter,
    pub(super) namespace: Option<&'j Namespace<'n>>,
    pub(super) file: &'j ClassFile,
    /// For each method constant, the events that a call of it is.
    pub(super) events: Vec<Vec<&'j Event>>,
    pub(super) constants: Constants,
}
