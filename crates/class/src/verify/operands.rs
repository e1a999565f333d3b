//! The static constraints on an instruction (JVMS 4.9.1): what holds whatever the types are.

use super::verifier::Verifier;
use crate::error::{ErrorKind::VerifyError, Result};
use crate::file::CONSTRUCTOR;
use crate::file::code::{Instruction, switch_table};
use crate::file::op::*;
use crate::file::pool::tag;
use crate::file::reader::u4;

impl Verifier<'_, '_> {
    #[inline(always)]
    pub(super) fn check_operands(&mut self, instruction: Instruction) -> Result<()> {
        let Instruction { opcode, index, .. } = instruction;
        match opcode {
            ILOAD..=ALOAD | ISTORE..=ASTORE | IINC | RET => {
                let wide = matches!(opcode, LLOAD | DLOAD | LSTORE | DSTORE);
                let inside = usize::from(index) + usize::from(wide) < self.code.max_locals;
                VerifyError.unless(inside, "the local variable lies past max_locals")
            }
            LDC..=LDC2_W => self.check_constant(instruction),
            TABLESWITCH | LOOKUPSWITCH => self.check_switch(instruction),
            GETSTATIC..=PUTFIELD => self.check_tag(index, self.pool.tag(index) == tag::FIELD),
            INVOKEVIRTUAL..=INVOKEDYNAMIC => self.check_call(instruction),
            NEWARRAY => VerifyError.unless((4..=11).contains(&index), "newarray has no such type"),
            NEW | ANEWARRAY | CHECKCAST | INSTANCEOF | MULTIANEWARRAY => {
                self.check_class(instruction)
            }
            _ => Ok(()),
        }
    }

    #[inline]
    fn check_tag(&self, index: u16, fits: bool) -> Result<()> {
        match fits {
            true => Ok(()),
            false => {
                Err(VerifyError
                    .because(format_args!("constant {index} does not fit the instruction")))
            }
        }
    }

    fn check_constant(&mut self, Instruction { opcode, index, .. }: Instruction) -> Result<()> {
        let wide = match self.pool.tag(index) {
            tag::INTEGER | tag::FLOAT | tag::STRING | tag::METHOD_HANDLE | tag::METHOD_TYPE => {
                Some(false)
            }
            tag::CLASS if self.class.file.version >= 49 => Some(false),
            tag::LONG | tag::DOUBLE => Some(true),
            tag::DYNAMIC => {
                Some(matches!(self.pool.text(self.pool.descriptor(index)), b"J" | b"D"))
            }
            _ => None,
        };
        self.check_tag(index, wide == Some(opcode == LDC2_W))
    }

    fn check_switch(&self, Instruction { opcode, offset, length, .. }: Instruction) -> Result<()> {
        let (bytes, table) = (self.code.bytes, switch_table(offset));
        let padded =
            self.class.file.version >= 51 || bytes[offset + 1..table].iter().all(|&byte| byte == 0);
        VerifyError.unless(padded, "the padding of the switch is not zero")?;
        let keys = bytes[table + 8..offset + length].chunks_exact(8).map(|pair| u4(pair, 0) as i32);
        let sorted = opcode == TABLESWITCH || keys.is_sorted_by(|a, b| a < b);
        VerifyError.unless(sorted, "the keys of the switch are out of order")?;
        VerifyError
            .unless(self.inferring || table + 8 < bytes.len(), "an empty switch ends the code")
    }

    fn check_class(
        &mut self,
        Instruction { opcode, index, offset, .. }: Instruction,
    ) -> Result<()> {
        self.check_tag(index, self.pool.tag(index) == tag::CLASS)?;
        let dimensions = self.types.class(index).dimensions();
        match opcode {
            NEW => VerifyError.unless(dimensions == 0, "new cannot make an array"),
            ANEWARRAY => {
                VerifyError.unless(dimensions < 255, "the array has more than 255 dimensions")
            }
            MULTIANEWARRAY => {
                let made = u32::from(self.code.bytes[offset + 3]);
                VerifyError.unless(
                    (1..=dimensions).contains(&made),
                    "the array lacks that many dimensions",
                )
            }
            _ => Ok(()),
        }
    }

    fn check_call(&mut self, Instruction { opcode, index, offset, .. }: Instruction) -> Result<()> {
        let fits = match self.pool.tag(index) {
            tag::METHOD => opcode <= INVOKESTATIC,
            tag::INTERFACE_METHOD if matches!(opcode, INVOKESPECIAL | INVOKESTATIC) => {
                self.class.file.version >= 52
            }
            tag::INTERFACE_METHOD => opcode == INVOKEINTERFACE,
            tag::INVOKE_DYNAMIC => opcode == INVOKEDYNAMIC,
            _ => false,
        };
        self.check_tag(index, fits)?;
        if opcode >= INVOKEINTERFACE {
            let slots = self.types.signature(self.pool.descriptor(index)).parameters.length;
            let count = if opcode == INVOKEINTERFACE { slots + 1 } else { 0 };
            let legal =
                u32::from(self.code.bytes[offset + 3]) == count && self.code.bytes[offset + 4] == 0;
            VerifyError.unless(legal, "the last two bytes of the call are wrong")?;
        }
        let name = self.pool.name(index);
        if name[0] == b'<' {
            let legal = opcode == INVOKESPECIAL && name == CONSTRUCTOR;
            return VerifyError.unless(legal, "an initialiser cannot be called this way");
        }
        if opcode == INVOKESPECIAL {
            let legal = self.may_call_directly(index)?;
            VerifyError.unless(
                legal,
                "invokespecial names neither a superclass nor a direct superinterface",
            )?;
        }
        Ok(())
    }

    fn may_call_directly(&mut self, method: u16) -> Result<bool> {
        let owner = self.types.class(self.pool.first(method));
        let mut superclasses = self.superclasses.iter().map(|&(above, _)| above);
        if self.inferring {
            return Ok(owner == self.this || superclasses.any(|above| above == owner));
        }
        if owner == self.this || superclasses.next() == Some(owner) {
            return Ok(true);
        }
        let name = self.pool.class(self.pool.first(method));
        self.spend(self.class.file.layout.interfaces.len())?;
        if self.class.file.interfaces().any(|interface| interface == name) {
            return Ok(true);
        }
        // Before JDK 25, an interface passes for a class if the constant says that it is one.
        Ok(self.is_assignable(self.this, owner)?
            && match self.namespace.dialect().release {
                ..25 => self.pool.tag(method) == tag::METHOD,
                _ => !self.load(owner)?.is_interface(),
            })
    }
}
