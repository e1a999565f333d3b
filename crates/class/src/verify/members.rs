//! Instructions on fields and methods, with the rule for protected members (JVMS 4.10.1.8).

use super::execute::{OPERAND, underflow};
use super::span::Span;
use super::types::Type;
use super::verifier::Verifier;
use crate::error::{ErrorKind::VerifyError, Result};
use crate::file::flags::PROTECTED;
use crate::file::op::*;
use crate::file::pool::{MemberRef, tag};
use crate::file::reader::u2;
use crate::file::{CONSTRUCTOR, Key};

const RECEIVER: &str = "receiver";

impl<'a> Verifier<'_, 'a> {
    pub(super) fn access_field(&mut self, opcode: u8, index: u16) -> Result<()> {
        let signature = self.types.signature(self.pool.descriptor(index));
        let reads = matches!(opcode, GETSTATIC | GETFIELD);
        let value = if reads { Span::default() } else { signature.parameters };
        if opcode <= PUTSTATIC {
            self.pop_operands(value, false, |_, _| Ok(()))?;
        } else {
            let owner = self.types.class(self.pool.first(index));
            VerifyError.unless(self.inferring || owner.is_class(), "an array has no fields")?;
            // A constructor may set its own class's fields before it calls another.
            let is_early = |this: &Self, operand: Option<&Type>| {
                operand == Some(&Type::UNINITIALISED_THIS)
                    && !reads
                    && owner == this.this
                    && this.class.field(this.key(index)).is_some()
            };
            // The inferring verifier lets it store `this` there, too.
            if self.inferring && is_early(self, self.frame.stack.last()) {
                self.frame.stack.pop();
                self.frame.stack.push(self.this);
            }
            self.pop_operands(value, true, |this, receiver| {
                if is_early(this, Some(&receiver)) {
                    return Ok(());
                }
                this.require(receiver, owner, RECEIVER)?;
                this.check_protected(index, owner, receiver)
            })?;
        }
        signature.result.filter(|_| reads).map_or(Ok(()), |field| self.push(field))
    }

    pub(super) fn invoke(&mut self, opcode: u8, index: u16) -> Result<()> {
        let signature = self.types.signature(self.pool.descriptor(index));
        if opcode == INVOKESPECIAL && self.pool.name(index) == CONSTRUCTOR {
            VerifyError.unless(signature.result.is_none(), "a constructor must return void")?;
            return self.construct(index, signature.parameters);
        }
        let has_receiver = !matches!(opcode, INVOKESTATIC | INVOKEDYNAMIC);
        self.pop_operands(signature.parameters, has_receiver, |this, receiver| {
            let owner = this.types.class(this.pool.first(index));
            if opcode != INVOKESPECIAL || this.inferring {
                this.require(receiver, owner, RECEIVER)?;
            }
            match opcode {
                INVOKESPECIAL => this.require(receiver, this.this, RECEIVER),
                INVOKEVIRTUAL => this.check_protected(index, owner, receiver),
                _ => Ok(()),
            }
        })?;
        signature.result.map_or(Ok(()), |result| self.push(result))
    }

    fn construct(&mut self, index: u16, parameters: Span) -> Result<()> {
        let owner = self.types.class(self.pool.first(index));
        let mut change = (Type::TOP, Type::TOP);
        self.pop_operands(parameters, true, |this, receiver| {
            change = (receiver, this.constructed(index, owner, receiver)?);
            Ok(())
        })?;
        let (receiver, constructed) = change;
        let is_this = receiver == Type::UNINITIALISED_THIS;
        if !self.inferring {
            self.check_handlers_before_constructor(is_this)?;
        }
        self.frame.this_uninitialised &= !is_this;
        self.replace(receiver, constructed)
    }

    /// What `receiver` becomes once a constructor of `owner` has run on it.
    fn constructed(&mut self, index: u16, owner: Type, receiver: Type) -> Result<Type> {
        if receiver == Type::UNINITIALISED_THIS {
            let near = owner == self.this
                || self.superclasses.first().is_some_and(|&(above, _)| above == owner);
            return if near {
                Ok(self.this)
            } else {
                Err(self.mismatch("constructor", "this() or super()", owner))
            };
        }
        let Some(creation) = receiver.creation() else {
            return Err(self.mismatch(RECEIVER, "an uninitialised object", receiver));
        };
        // A stack map may name a `new` whose operand has yet to be checked.
        let class = u2(self.code.bytes, creation + 1);
        VerifyError
            .unless(self.pool.tag(class) == tag::CLASS, "the object's new names no class")?;
        let created = self.types.class(class);
        if created != owner {
            return Err(self.mismatch("constructor", &self.types.show(created), owner));
        }
        self.check_protected(index, owner, created).map(|()| created)
    }

    /// Pops the arguments of a call or the value of a field, and has `check` judge any receiver.
    #[inline(always)]
    fn pop_operands(
        &mut self,
        arguments: Span,
        has_receiver: bool,
        check: impl FnOnce(&mut Self, Type) -> Result<()>,
    ) -> Result<()> {
        if !self.inferring {
            for position in arguments.range().rev() {
                let found = self.pop_slot()?;
                self.require(found, self.types.slot(position), OPERAND)?;
            }
            return if has_receiver {
                self.pop_slot().and_then(|found| check(self, found))
            } else {
                Ok(())
            };
        }
        // The inferring verifier loads classes in another order: after all else, and left to right.
        let count = arguments.range().len() + usize::from(has_receiver);
        let base = self.frame.stack.len().checked_sub(count).ok_or_else(underflow)?;
        let pairs = (base + usize::from(has_receiver)..).zip(arguments.range());
        for (slot, position) in pairs.clone() {
            let (found, expected) = (self.frame.stack[slot], self.types.slot(position));
            if !found.is_reference() || !expected.is_reference() {
                self.require(found, expected, OPERAND)?;
            }
        }
        if has_receiver {
            check(self, self.frame.stack[base])?;
        }
        for (slot, position) in pairs {
            self.require(self.frame.stack[slot], self.types.slot(position), OPERAND)?;
        }
        self.frame.stack.truncate(base);
        Ok(())
    }

    /// A protected member that a superclass in another package declares may be used only on
    /// objects of this class.
    #[inline]
    fn check_protected(&mut self, index: u16, owner: Type, receiver: Type) -> Result<()> {
        if receiver == self.this || receiver == Type::NULL {
            return Ok(());
        }
        self.spend(self.superclasses.len())?;
        match self.superclasses.iter().position(|&(above, _)| above == owner) {
            Some(position) => self.check_inherited(index, position, receiver),
            None => Ok(()),
        }
    }

    fn check_inherited(&mut self, index: u16, superclass: usize, receiver: Type) -> Result<()> {
        let ((owner, class), key) = (self.superclasses[superclass], self.key(index));
        self.spend(8 * self.superclasses.len() + self.namespace.interfaces(class).len())?;
        let member = match self.pool.tag(index) {
            tag::FIELD => self.namespace.resolve_field(class, key),
            _ => self.namespace.inherited_method(class, key),
        };
        let guarded = member
            .is_some_and(|found| found.is(PROTECTED) && !found.class.shares_package(self.class));
        let array_clone =
            owner == Type::OBJECT && receiver.dimensions() > 0 && key.name == b"clone";
        if !guarded || array_clone {
            return Ok(());
        }
        // An interface accepts any class, but here the type checker excepts Object itself.
        let plain_object = !self.inferring && receiver == Type::OBJECT;
        if !plain_object && self.is_assignable(receiver, self.this)? {
            return Ok(());
        }
        let what = format!("receiver of the protected {}", self.pool.member(index));
        Err(self.mismatch(&what, &self.types.show(self.this), receiver))
    }

    fn key(&self, index: u16) -> Key<'a> {
        let MemberRef { name, descriptor, .. } = self.pool.member(index);
        Key::new(name, descriptor)
    }
}
