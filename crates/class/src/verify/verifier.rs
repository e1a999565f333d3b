//! The state of verifying one class, which both ways of verifying share.

use super::span::Span;
use super::types::{Type, Types};
use crate::error::ErrorKind::{ClassFormatError, LimitExceeded, VerifyError};
use crate::error::{Error, Result};
use crate::file::code::Code;
use crate::file::op::NEW;
use crate::file::pool::Pool;
use crate::file::{CONSTRUCTOR, Member, OBJECT, flags};
use crate::limits;
use crate::namespace::{Class, Namespace};

/// The types of the locals and of the stack. A `long` or a `double` takes two slots of either.
#[derive(Default)]
pub(super) struct Frame {
    /// Those past the end are [`Type::TOP`].
    pub(super) locals: Vec<Type>,
    pub(super) stack: Vec<Type>,
    /// Whether a constructor has yet to call another.
    pub(super) this_uninitialised: bool,
    /// Whether the locals have changed since this was last cleared.
    pub(super) dirty: bool,
}

pub(super) struct Verifier<'n, 'a> {
    pub(super) namespace: &'n Namespace<'a>,
    pub(super) class: Class<'a>,
    pub(super) pool: Pool<'a>,
    pub(super) types: Types<'a>,
    pub(super) this: Type,
    /// The superclasses, nearest first.
    pub(super) superclasses: Vec<(Type, Class<'a>)>,
    pub(super) inferring: bool,
    pub(super) steps_left: usize,

    pub(super) code: Code<'a>,
    pub(super) in_constructor: bool,
    /// The method's result, or `None` for `void`.
    pub(super) result: Option<Type>,
    /// For each offset, one more than the number of the instruction that starts there, or 0.
    pub(super) starts: Vec<u16>,
    pub(super) offset: Option<usize>,
    /// Whether the error is one that HotSpot throws at once, rather than noting it.
    pub(super) final_error: bool,
    pub(super) frame: Frame,
    /// The types of the frames that the method keeps.
    pub(super) stored: Vec<Type>,
    pub(super) checking: Scratch,
}

impl<'n, 'a> Verifier<'n, 'a> {
    pub(super) fn new(
        namespace: &'n Namespace<'a>,
        class: Class<'a>,
        code: Code<'a>,
        inferring: bool,
    ) -> Self {
        let mut types = Types::new(class.file.pool());
        let this = types.loaded(class);
        // To the inferring verifier, an interface has no superclass.
        let superclasses =
            namespace.lineage(class).skip(1).filter(|_| !(inferring && class.is_interface()));
        let superclasses = superclasses.map(|above| (types.named(above.name()), above)).collect();
        Verifier {
            namespace,
            class,
            pool: class.file.pool(),
            types,
            this,
            superclasses,
            inferring,
            steps_left: limits::BASE_STEPS + limits::STEPS_PER_BYTE * class.file.bytes.len(),
            code,
            in_constructor: false,
            result: None,
            starts: Vec::with_capacity(256),
            offset: None,
            final_error: false,
            frame: Frame {
                locals: Vec::with_capacity(32),
                stack: Vec::with_capacity(32),
                ..Frame::default()
            },
            stored: Vec::with_capacity(128),
            checking: Scratch::default(),
        }
    }

    pub(super) fn method(&mut self, method: &Member, code: Code<'a>) -> Result<()> {
        (self.code, self.offset, self.final_error) = (code, None, false);
        self.stored.clear();
        self.enter(method);
        self.find_starts()?;
        if self.inferring { self.infer() } else { self.check() }
    }

    /// Sets the frame to the one in which the method starts.
    pub(super) fn enter(&mut self, method: &Member) {
        let frame = &mut self.frame;
        frame.stack.clear();
        frame.locals.clear();
        self.in_constructor = self.pool.text(method.name) == CONSTRUCTOR;
        frame.this_uninitialised = self.in_constructor && self.class.name() != OBJECT;
        if !method.is(flags::STATIC) {
            frame.locals.push(if frame.this_uninitialised {
                Type::UNINITIALISED_THIS
            } else {
                self.this
            });
        }
        let signature = self.types.signature(method.descriptor);
        frame.locals.extend_from_slice(self.types.slots(signature.parameters));
        self.result = signature.result;
    }

    pub(super) fn find_starts(&mut self) -> Result<()> {
        self.starts.clear();
        self.starts.resize(self.code.bytes.len(), 0);
        let (mut offset, mut number) = (0, 0);
        while let Some(start) = self.starts.get_mut(offset) {
            number += 1;
            *start = number;
            let Some(length) = self.code.length(offset) else {
                self.offset = Some(offset);
                return Err(VerifyError.because("the instruction is illegal or cut short"));
            };
            offset += length;
        }
        Ok(())
    }

    pub(super) fn is_start(&self, offset: usize) -> bool {
        self.starts.get(offset).is_some_and(|&number| number != 0)
    }

    /// Whether a range of code may begin and end here.
    pub(super) fn is_range(&self, start: usize, end: usize) -> bool {
        self.is_start(start) && (end == self.starts.len() || self.is_start(end))
    }

    pub(super) fn is_new(&self, offset: usize) -> bool {
        self.is_start(offset) && self.code.bytes[offset] == NEW
    }

    /// Checks the exception table, and gives the type that each handler catches.
    pub(super) fn catch_types(&mut self, caught: &mut Vec<Type>) -> Result<()> {
        caught.clear();
        for handler in self.code.handlers() {
            self.offset = Some(handler.target);
            let aligned =
                self.is_range(handler.start, handler.end) && self.is_start(handler.target);
            let legal = aligned && !(self.inferring && handler.target == 0);
            ClassFormatError
                .unless(legal, "an exception handler does not line up with the instructions")?;
            VerifyError.unless(
                !self.inferring || self.code.max_stack > 0,
                "a handler overflows the stack",
            )?;
            let class =
                if handler.class == 0 { Type::THROWABLE } else { self.types.class(handler.class) };
            self.require(class, Type::THROWABLE, "catch type")?;
            caught.push(class);
        }
        Ok(())
    }

    /// Accounts for work that the size of the code does not bound.
    #[inline]
    pub(super) fn spend(&mut self, steps: usize) -> Result<()> {
        self.steps_left = self.steps_left.checked_sub(steps).ok_or_else(too_costly)?;
        Ok(())
    }

    /// Accounts for the types stored since `start`, and returns them.
    pub(super) fn stored_since(&mut self, start: usize) -> Result<Span> {
        if self.stored.len() > limits::FRAME_TYPES {
            return Err(too_costly());
        }
        self.spend(self.stored.len() - start).map(|()| Span::between(start, self.stored.len()))
    }

    pub(super) fn store_locals(&mut self) -> Result<Span> {
        let start = self.stored.len();
        self.stored.extend_from_slice(&self.frame.locals);
        self.stored_since(start)
    }

    /// Fails unless `found` is assignable to `expected`.
    #[inline]
    pub(super) fn require(&mut self, found: Type, expected: Type, what: &str) -> Result<()> {
        if found == expected || self.is_assignable(found, expected)? {
            return Ok(());
        }
        Err(self.mismatch(what, &self.types.show(expected), found))
    }

    #[cold]
    pub(super) fn mismatch(&self, what: &str, expected: &str, found: Type) -> Error {
        let found = self.types.show(found);
        let mut error =
            VerifyError.because(format_args!("bad {what}: expected {expected}, found {found}"));
        (error.expected, error.found) = (Some(expected.into()), Some(found));
        error
    }
}

#[cold]
pub(super) fn too_costly() -> Error {
    LimitExceeded.because("it is too costly to verify: far more so than code from any compiler")
}

/// What the checker knows of the current method. The buffers serve every method of a class.
#[derive(Default)]
pub struct Scratch {
    pub(super) frames: Vec<MapFrame>,
    pub(super) caught: Vec<Type>,
    /// The target and the catch type of each handler that covers the current instruction.
    pub(super) active: Vec<(usize, Type)>,
    /// The next offset at which that changes.
    pub(super) active_until: usize,
}

/// A frame of the stack map. Its types are in [`Verifier::stored`].
#[derive(Clone, Copy)]
pub struct MapFrame {
    pub offset: usize,
    pub locals: Span,
    pub stack: Span,
    pub this_uninitialised: bool,
}
