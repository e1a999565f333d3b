//! What each instruction does to the types in the frame (JVMS 4.10.1.9).
//!
//! Its operands have been checked already. Jumps are left to the caller.

use super::types::Type;
use super::verifier::Verifier;
use crate::error::{ErrorKind::VerifyError, Result};
use crate::file::code::Instruction;
use crate::file::descriptor::PRIMITIVES;
use crate::file::op::*;
use crate::file::pool::tag;

const INT: Type = Type::INT;
const LONG: Type = Type::LONG;
const FLOAT: Type = Type::FLOAT;
const DOUBLE: Type = Type::DOUBLE;

/// The order in which the opcodes of a family take the types.
const NUMBERS: [Type; 4] = [INT, LONG, FLOAT, DOUBLE];

/// The same for array loads and stores: the element's letter, and its type on the stack.
const ELEMENTS: [(u8, Type); 8] = [
    (b'I', INT),
    (b'J', LONG),
    (b'F', FLOAT),
    (b'D', DOUBLE),
    (b'L', Type::OBJECT),
    (b'B', INT),
    (b'C', INT),
    (b'S', INT),
];

pub const OPERAND: &str = "type on the stack";

fn number(position: u8) -> Type {
    NUMBERS[usize::from(position % 4)]
}

impl Verifier<'_, '_> {
    #[inline(always)]
    pub(super) fn execute(&mut self, instruction: Instruction) -> Result<()> {
        let Instruction { opcode, index, offset, .. } = instruction;
        match opcode {
            NOP | GOTO | GOTO_W => Ok(()),
            ACONST_NULL => self.push(Type::NULL),
            ICONST_M1..=ICONST_5 | BIPUSH | SIPUSH => self.push(INT),
            LCONST_0 | LCONST_1 => self.push(LONG),
            FCONST_0..=FCONST_2 => self.push(FLOAT),
            DCONST_0 | DCONST_1 => self.push(DOUBLE),
            LDC..=LDC2_W => self.push_constant(index),

            ILOAD..=DLOAD => {
                self.read(index, number(opcode - ILOAD)).and_then(|read| self.push(read))
            }
            ALOAD => match self.local(index) {
                found if found.is_reference() || found.is_uninitialised() => self.push(found),
                found => {
                    Err(self.mismatch(&format!("type in local {index}"), "a reference", found))
                }
            },
            ISTORE..=DSTORE => {
                self.pop(number(opcode - ISTORE)).and_then(|value| self.write(index, value))
            }
            ASTORE => match self.pop_slot()? {
                found
                    if found.is_reference()
                        || found.is_uninitialised()
                        || found.subroutine().is_some() =>
                {
                    self.write(index, found)
                }
                found => Err(self.mismatch(OPERAND, "a reference", found)),
            },
            IINC => self.read(index, INT).map(drop),
            IALOAD..=SALOAD => {
                self.pop_element(opcode - IALOAD).and_then(|element| self.push(element))
            }
            IASTORE..=SASTORE => {
                self.pop(ELEMENTS[usize::from(opcode - IASTORE)].1)?;
                self.pop_element(opcode - IASTORE).map(drop)
            }

            POP | POP2 => {
                let start = self.group(0, usize::from(opcode - POP) + 1)?;
                self.frame.stack.truncate(start);
                Ok(())
            }
            DUP | DUP_X1 | DUP_X2 => self.duplicate(1, usize::from(opcode - DUP)),
            DUP2 | DUP2_X1 | DUP2_X2 => self.duplicate(2, usize::from(opcode - DUP2)),
            SWAP => {
                let (top, below) = (self.group(0, 1)?, self.group(1, 1)?);
                self.frame.stack.swap(top, below);
                Ok(())
            }

            IADD..=DREM => self.compute([number(opcode); 2], number(opcode)),
            INEG..=DNEG => self.compute([number(opcode)], number(opcode)),
            ISHL..=LUSHR => self.compute([INT, number(opcode % 2)], number(opcode % 2)),
            IAND..=LXOR => self.compute([number(opcode % 2); 2], number(opcode % 2)),
            I2L..=D2F => {
                // Each type converts to the three others, in order.
                let (from, other) = ((opcode - I2L) / 3, (opcode - I2L) % 3);
                self.compute([number(from)], number(other + u8::from(other >= from)))
            }
            I2B..=I2S => self.compute([INT], INT),
            LCMP => self.compute([LONG; 2], INT),
            FCMPL | FCMPG => self.compute([FLOAT; 2], INT),
            DCMPL | DCMPG => self.compute([DOUBLE; 2], INT),

            IFEQ..=IFLE | TABLESWITCH | LOOKUPSWITCH => self.pop(INT).map(drop),
            IF_ICMPEQ..=IF_ICMPLE => self.pop(INT).and_then(|_| self.pop(INT)).map(drop),
            IF_ACMPEQ | IF_ACMPNE => {
                (0..2).try_for_each(|_| self.pop_reference(!self.inferring).map(drop))
            }
            IFNULL | IFNONNULL => self.pop_reference(true).map(drop),
            MONITORENTER | MONITOREXIT => self.pop_reference(!self.inferring).map(drop),
            IRETURN..=RETURN => self.leave(opcode),
            ATHROW => self.throw(),

            GETSTATIC..=PUTFIELD => self.access_field(opcode, index),
            INVOKEVIRTUAL..=INVOKEDYNAMIC => self.invoke(opcode, index),
            NEW => self.push(Type::uninitialised(offset)),
            NEWARRAY => {
                let element = Type::primitive(PRIMITIVES[usize::from(index) - 4].letter);
                self.compute([INT], element.add_dimensions(1))
            }
            ANEWARRAY => {
                let element = self.types.class(index);
                self.compute([INT], element.add_dimensions(1))
            }
            MULTIANEWARRAY => {
                (0..self.code.bytes[offset + 3]).try_for_each(|_| self.pop(INT).map(drop))?;
                let array = self.types.class(index);
                self.push(array)
            }
            ARRAYLENGTH => match self.pop_slot()? {
                found if found == Type::NULL || found.dimensions() > 0 => self.push(INT),
                found => Err(self.mismatch(OPERAND, "an array", found)),
            },
            CHECKCAST => {
                let class = self.types.class(index);
                self.compute([Type::OBJECT], class)
            }
            INSTANCEOF => self.compute([Type::OBJECT], INT),
            _ => Err(VerifyError.because("jsr and ret are illegal from version 51")),
        }
    }

    #[inline]
    pub(super) fn push(&mut self, pushed: Type) -> Result<()> {
        pushed.append_to(&mut self.frame.stack);
        self.check_height()
    }

    #[inline]
    pub(super) fn pop_slot(&mut self) -> Result<Type> {
        self.frame.stack.pop().ok_or_else(underflow)
    }

    /// Pops a value that is assignable to `expected`, and returns its own type.
    #[inline]
    pub(super) fn pop(&mut self, expected: Type) -> Result<Type> {
        if let Some(high) = expected.high_half() {
            let found = self.pop_slot()?;
            self.require(found, high, OPERAND)?;
        }
        let found = self.pop_slot()?;
        self.require(found, expected, OPERAND).map(|()| found)
    }

    #[inline]
    pub(super) fn local(&self, index: u16) -> Type {
        self.frame.locals.get(usize::from(index)).copied().unwrap_or(Type::TOP)
    }

    /// Changes every `from` in the frame to `to`.
    pub(super) fn replace(&mut self, from: Type, to: Type) -> Result<()> {
        let frame = &mut self.frame;
        frame.stack.iter_mut().filter(|slot| **slot == from).for_each(|slot| *slot = to);
        for slot in frame.locals.iter_mut().filter(|slot| **slot == from) {
            (*slot, frame.dirty) = (to, true);
        }
        self.spend(self.frame.locals.len() + self.frame.stack.len())
    }

    #[inline]
    fn check_height(&self) -> Result<()> {
        VerifyError
            .unless(self.frame.stack.len() <= self.code.max_stack, "the stack grows past max_stack")
    }

    /// Pops `operands`, top first, and pushes `result`.
    #[inline]
    fn compute<const N: usize>(&mut self, operands: [Type; N], result: Type) -> Result<()> {
        for operand in operands {
            self.pop(operand)?;
        }
        self.push(result)
    }

    fn push_constant(&mut self, index: u16) -> Result<()> {
        let constant = match self.pool.tag(index) {
            tag::INTEGER => INT,
            tag::FLOAT => FLOAT,
            tag::LONG => LONG,
            tag::DOUBLE => DOUBLE,
            tag::STRING => Type::STRING,
            tag::CLASS => Type::CLASS,
            tag::METHOD_TYPE => Type::METHOD_TYPE,
            tag::METHOD_HANDLE => Type::METHOD_HANDLE,
            _ => self.types.signature(self.pool.descriptor(index)).result.unwrap_or(Type::TOP),
        };
        self.push(constant)
    }

    fn pop_reference(&mut self, may_be_uninitialised: bool) -> Result<Type> {
        match self.pop_slot()? {
            found if found.is_reference() || may_be_uninitialised && found.is_uninitialised() => {
                Ok(found)
            }
            found => Err(self.mismatch(OPERAND, "a reference", found)),
        }
    }

    /// Pops an index and an array, and returns the type of an element on the stack.
    fn pop_element(&mut self, family: u8) -> Result<Type> {
        let (letter, on_stack) = ELEMENTS[usize::from(family)];
        self.pop(INT)?;
        let array = self.pop_slot()?;
        let array_of = |letter| Type::primitive(letter).add_dimensions(1);
        match letter {
            b'L' if array == Type::NULL => Ok(array),
            b'L' if array.dimensions() > 0 && array.remove_dimensions(1).is_reference() => {
                Ok(array.remove_dimensions(1))
            }
            b'L' => Err(self.mismatch(OPERAND, "an array of references", array)),
            b'B' if array == array_of(b'Z') => Ok(INT),
            _ if array == Type::NULL || array == array_of(letter) => Ok(on_stack),
            _ => Err(self.mismatch(OPERAND, &self.types.show(array_of(letter)), array)),
        }
    }

    #[inline]
    fn read(&self, index: u16, expected: Type) -> Result<Type> {
        let found = match self.local(index) {
            found if found != expected => found,
            _ if expected.high_half().is_some_and(|high| self.local(index + 1) != high) => {
                Type::TOP
            }
            _ => return Ok(expected),
        };
        Err(self.mismatch(&format!("type in local {index}"), &self.types.show(expected), found))
    }

    /// The other half of a `long` that this overwrites stays, since it is of no use alone.
    #[inline]
    fn write(&mut self, index: u16, value: Type) -> Result<()> {
        let (index, high) = (usize::from(index), value.high_half());
        let end = index + 1 + usize::from(high.is_some());
        if let Some(missing @ 1..) = end.checked_sub(self.frame.locals.len()) {
            self.spend(missing)?;
            self.frame.locals.resize(end, Type::TOP);
            self.frame.dirty = true;
        }
        let (locals, last) = (&mut self.frame.locals, high.unwrap_or(value));
        self.frame.dirty |= locals[index] != value || locals[end - 1] != last;
        (locals[index], locals[end - 1]) = (value, last);
        Ok(())
    }

    /// Where the `count` slots below the top `above` start. They must be whole, usable values.
    #[inline]
    fn group(&self, above: usize, count: usize) -> Result<usize> {
        let stack = &self.frame.stack;
        let start = stack.len().checked_sub(above + count).ok_or_else(underflow)?;
        VerifyError
            .unless(!stack[start].is_high_half(), "the instruction splits a long or a double")?;
        let usable = self.inferring || !stack[start..start + count].contains(&Type::TOP);
        VerifyError.unless(usable, "the stack holds an unusable value").map(|()| start)
    }

    /// Copies the top `count` slots to below the next `below`.
    #[inline]
    fn duplicate(&mut self, count: usize, below: usize) -> Result<()> {
        let start = self.group(0, count)?;
        self.frame.stack.extend_from_within(start..);
        if below > 0 {
            let bottom = self.group(2 * count, below)?;
            self.frame.stack[bottom..].rotate_right(count);
        }
        self.check_height()
    }

    fn throw(&mut self) -> Result<()> {
        match self.pop_slot()? {
            array if self.inferring && array.dimensions() > 0 => {
                Err(self.mismatch(OPERAND, "an object", array))
            }
            thrown => self.require(thrown, Type::THROWABLE, OPERAND),
        }
    }

    fn leave(&mut self, opcode: u8) -> Result<()> {
        let returned = match opcode {
            RETURN => None,
            ARETURN => Some(self.pop_reference(false)?),
            _ => Some(self.pop(number(opcode - IRETURN))?),
        };
        match (returned, self.result) {
            (Some(returned), Some(result)) => self.require(returned, result, "return type"),
            (Some(returned), None) => Err(self.mismatch("return type", "void", returned)),
            (None, Some(result)) => {
                let message =
                    format!("bad return type: expected {}, found void", self.types.show(result));
                Err(VerifyError.because(message))
            }
            (None, None) => {
                let early = self.frame.this_uninitialised && self.in_constructor;
                VerifyError
                    .unless(!early, "the constructor returns before it calls this() or super()")
            }
        }
    }
}

#[cold]
pub fn underflow() -> crate::error::Error {
    VerifyError.because("the stack has too few values")
}
