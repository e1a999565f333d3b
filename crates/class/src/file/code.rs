//! The `Code` attribute, and its instructions (JVMS 4.7.3 and 6.5).

use super::attributes::Attribute;
use super::op::*;
use super::reader::{Reader, rows, u2, u4};
use super::{ClassFile, Member};

/// The body of a method. Its tables are well formed; its instructions may not be.
#[derive(Clone, Copy)]
pub struct Code<'a> {
    file: &'a ClassFile,
    pub max_stack: usize,
    pub max_locals: usize,
    pub bytes: &'a [u8],
    handlers: &'a [u8],
    /// From `attributes_count` to the end of the file.
    attributes: &'a [u8],
}

#[derive(Clone, Copy)]
pub struct Handler {
    pub start: usize,
    pub end: usize,
    pub target: usize,
    /// The constant that names the class caught, or 0 for any.
    pub class: u16,
}

/// An instruction, with `wide` and the forms such as `iload_0` reduced to the plain opcode.
#[derive(Clone, Copy)]
pub struct Instruction {
    pub offset: usize,
    pub length: usize,
    pub opcode: u8,
    /// The index of a local or a constant, or the type of a `newarray`.
    pub index: u16,
}

/// The length of each instruction, or 0 where it varies or the opcode is illegal.
const LENGTHS: [u8; 256] = {
    let mut lengths = [0; 256];
    let mut opcode = 0;
    while opcode <= JSR_W {
        lengths[opcode as usize] = match opcode {
            TABLESWITCH | LOOKUPSWITCH | WIDE => 0,
            BIPUSH | LDC | ILOAD..=ALOAD | ISTORE..=ASTORE | RET | NEWARRAY => 2,
            SIPUSH | LDC_W | LDC2_W | IINC | IFEQ..=JSR | GETSTATIC..=INVOKESTATIC | NEW => 3,
            ANEWARRAY | CHECKCAST | INSTANCEOF | IFNULL | IFNONNULL => 3,
            MULTIANEWARRAY => 4,
            INVOKEINTERFACE | INVOKEDYNAMIC | GOTO_W | JSR_W => 5,
            _ => 1,
        };
        opcode += 1;
    }
    lengths
};

/// For each opcode, its plain form and the local that it implies.
const PLAIN: [(u8, u8); 256] = {
    let mut plain = [(0, 0); 256];
    let mut opcode = 0;
    while opcode <= JSR_W {
        plain[opcode as usize] = match opcode {
            ILOAD_0..=ALOAD_3 => (ILOAD + (opcode - ILOAD_0) / 4, (opcode - ILOAD_0) % 4),
            ISTORE_0..=ASTORE_3 => (ISTORE + (opcode - ISTORE_0) / 4, (opcode - ISTORE_0) % 4),
            _ => (opcode, 0),
        };
        opcode += 1;
    }
    plain
};

impl ClassFile {
    pub fn code(&self, method: &Member) -> Option<Code<'_>> {
        (method.code != 0).then(|| Code::new(self, method.code as usize))
    }
}

impl<'a> Code<'a> {
    pub(super) fn new(file: &'a ClassFile, offset: usize) -> Self {
        let body = &file.bytes[offset..];
        let (bytes, rest) = body[8..].split_at(u4(body, 4) as usize);
        let (handlers, attributes) = rest[2..].split_at(8 * usize::from(u2(rest, 0)));
        let (max_stack, max_locals) = (u2(body, 0).into(), u2(body, 2).into());
        Code { file, max_stack, max_locals, bytes, handlers, attributes }
    }

    pub fn handlers(&self) -> impl ExactSizeIterator<Item = Handler> + Clone + use<'a> {
        rows(self.handlers).map(|[start, end, target, class]| Handler {
            start: start.into(),
            end: end.into(),
            target: target.into(),
            class,
        })
    }

    /// Each attribute's kind, the index of its name, and its body.
    pub fn attributes(&self) -> impl Iterator<Item = (Attribute, u16, &'a [u8])> + use<'a> {
        let (file, mut reader) = (self.file, Reader::new(&self.attributes[2..]));
        (0..u2(self.attributes, 0)).map_while(move |_| {
            let (name, body) = reader.attribute().ok()?;
            Some((Attribute::named(file.pool().text(name), file.version), name, body.rest()))
        })
    }

    pub fn line(&self, offset: usize) -> Option<u16> {
        let tables = self.attributes().filter(|(kind, ..)| *kind == Attribute::LineNumberTable);
        let lines = tables.flat_map(|(.., table)| rows(&table[2..]));
        lines.filter(|&[start, _]| usize::from(start) <= offset).max().map(|[_, line]| line)
    }

    /// The instructions, up to the first that is illegal.
    pub fn instructions(self) -> impl Iterator<Item = Instruction> + use<'a> {
        let mut offset = 0;
        std::iter::from_fn(move || self.instruction(offset).inspect(|found| offset += found.length))
    }

    /// The length of the instruction at `offset`, if it is legal and whole.
    #[inline]
    pub fn length(&self, offset: usize) -> Option<usize> {
        let length = match LENGTHS[usize::from(*self.bytes.get(offset)?)] {
            0 => self.varying_length(offset)?,
            fixed => fixed.into(),
        };
        (offset + length <= self.bytes.len()).then_some(length)
    }

    #[inline(always)]
    pub fn instruction(&self, offset: usize) -> Option<Instruction> {
        let length = self.length(offset)?;
        let (opcode, index) = match self.bytes[offset..offset + length] {
            [only] => (PLAIN[usize::from(only)].0, PLAIN[usize::from(only)].1.into()),
            [WIDE, opcode, high, low, ..] => (opcode, u16::from_be_bytes([high, low])),
            [opcode, index] | [opcode @ IINC, index, _] => (opcode, index.into()),
            [opcode, high, low, ..] => (opcode, u16::from_be_bytes([high, low])),
            [] => return None,
        };
        Some(Instruction { offset, length, opcode, index })
    }

    /// Where in the code an instruction's jumps are written, default first, and in how many bytes.
    pub fn jump_operands(
        &self,
        instruction: Instruction,
    ) -> (impl Iterator<Item = usize> + use<>, usize) {
        let Instruction { offset, length, opcode, .. } = instruction;
        let (table, end) = (switch_table(offset), offset + length);
        let (first, others, step, width) = match opcode {
            IFEQ..=JSR | IFNULL | IFNONNULL => (Some(offset + 1), 0..0, 1, 2),
            GOTO_W | JSR_W => (Some(offset + 1), 0..0, 1, 4),
            TABLESWITCH => (Some(table), table + 12..end, 4, 4),
            LOOKUPSWITCH => (Some(table), table + 12..end, 8, 4),
            _ => (None, 0..0, 1, 0),
        };
        (first.into_iter().chain(others.step_by(step)), width)
    }

    /// The offsets that an instruction may jump to, default first. They may lie outside the code.
    pub fn targets(&self, instruction: Instruction) -> impl Iterator<Item = usize> + use<'a> {
        let ((operands, width), bytes) = (self.jump_operands(instruction), self.bytes);
        operands.map(move |at| {
            let jump = if width == 2 {
                u2(bytes, at) as i16 as isize
            } else {
                u4(bytes, at) as i32 as isize
            };
            instruction.offset.wrapping_add_signed(jump)
        })
    }

    fn varying_length(&self, offset: usize) -> Option<usize> {
        let table = switch_table(offset);
        let word = |at: usize| {
            Some(i64::from(i32::from_be_bytes(*self.bytes.get(table + at..)?.first_chunk()?)))
        };
        match self.bytes[offset..] {
            [WIDE, IINC, ..] => Some(6),
            [WIDE, ILOAD..=ALOAD | ISTORE..=ASTORE | RET, ..] => Some(4),
            [TABLESWITCH, ..] => {
                Some(table - offset + 16 + 4 * usize::try_from(word(8)? - word(4)?).ok()?)
            }
            [LOOKUPSWITCH, ..] => Some(table - offset + 8 + 8 * usize::try_from(word(4)?).ok()?),
            _ => None,
        }
    }
}

impl Instruction {
    /// Whether it has targets.
    #[inline]
    pub fn jumps(self) -> bool {
        matches!(self.opcode, IFEQ..=JSR | TABLESWITCH | LOOKUPSWITCH | IFNULL..=JSR_W)
    }

    /// Whether control may pass straight to the next instruction.
    #[inline]
    pub fn falls_through(self) -> bool {
        !matches!(self.opcode, GOTO..=RETURN | ATHROW | GOTO_W | JSR_W)
    }
}

impl Handler {
    pub fn covers(&self, offset: usize) -> bool {
        (self.start..self.end).contains(&offset)
    }
}

/// Where the operands of a switch at `offset` start, after the padding.
pub fn switch_table(offset: usize) -> usize {
    (offset + 4) & !3
}
