//! What inference knows of a method: its frames, and the subroutines that they are in.

use super::span::Span;
use crate::file::code::Handler;
use crate::file::code::Instruction;
use foldhash::HashMap;
use std::rc::Rc;

/// The subroutines that an instruction runs inside, outermost first.
#[derive(Clone, Default)]
pub struct Subroutines(pub(super) Option<Rc<[Subroutine]>>);

#[derive(Clone, PartialEq)]
pub(super) struct Subroutine {
    pub(super) entry: usize,
    /// A bit for each local that has been read or written since the entry.
    pub(super) touched: Vec<u32>,
}

/// The `jsr` instructions of a method, by their numbers.
#[derive(Default)]
pub struct Calls {
    pub(super) by_entry: HashMap<usize, Vec<usize>>,
    /// The one `ret` that returns to each.
    pub(super) returns: HashMap<usize, usize>,
}

impl Calls {
    pub fn add(&mut self, entry: usize, jsr: usize) {
        self.by_entry.entry(entry).or_default().push(jsr);
    }

    pub fn return_to(&self, jsr: usize) -> Option<usize> {
        self.returns.get(&jsr).copied()
    }
}

impl Subroutines {
    /// Whether the two are one value. An unchanged list is never copied.
    pub fn is(&self, other: &Subroutines) -> bool {
        self.0.as_ref().map(Rc::as_ptr) == other.0.as_ref().map(Rc::as_ptr)
    }

    pub(super) fn list(&self) -> &[Subroutine] {
        self.0.as_deref().unwrap_or_default()
    }
}

impl Subroutine {
    pub(super) fn has_touched(&self, local: usize) -> bool {
        self.touched[local / 32] & 1 << (local % 32) != 0
    }
}

/// The frame before an instruction. Its types are in [`Verifier::stored`].
#[derive(Clone, Default)]
pub struct State {
    pub locals: Span,
    pub stack: Span,
    pub this_uninitialised: bool,
    /// Whether `this()` or `super()` may have thrown, after which the method must not return.
    pub doomed: bool,
    pub subroutines: Subroutines,
}

pub struct Point {
    pub instruction: Instruction,
    pub state: Option<State>,
    pub changed: bool,
}

/// What inference knows of the current method.
pub struct Flow {
    pub points: Vec<Point>,
    pub calls: Calls,
    /// Each handler, and its stack.
    pub(super) handlers: Vec<(Handler, Span)>,
    /// What the verifier's own frame holds, to save copying it.
    pub(super) current_locals: Span,
}
