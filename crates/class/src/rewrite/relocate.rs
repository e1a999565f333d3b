//! Inserting bytes into code, and moving every offset that refers into it.

use super::bytes::{fit, put, put_sized};
use crate::error::ErrorKind::{LimitExceeded, VerifyError};
use crate::error::Result;
use crate::file::attributes::Attribute;
use crate::file::code::{Code, Instruction, switch_table};
use crate::file::op::{LOOKUPSWITCH, TABLESWITCH};
use crate::file::reader::{Reader, rows};

/// For each old offset, and for the end, the new one. An instruction's is that of what is
/// inserted before it, so that nothing jumps past an insertion.
struct Moves(Vec<u16>);

/// Appends a `Code` attribute from `code_length` on. `insertions` are in order of offset.
pub fn code(
    out: &mut Vec<u8>,
    code: Code,
    insertions: &[(usize, Vec<u8>)],
    version: u16,
) -> Result<()> {
    let (mut bytes, mut moves, mut jumps) = (Vec::new(), Moves(Vec::new()), Vec::new());
    let mut insertions = insertions.iter().peekable();
    for instruction in code.instructions() {
        let Instruction { offset, length, opcode, .. } = instruction;
        moves.0.push(fit(bytes.len(), "bytes of code")?);
        bytes.extend(
            insertions.next_if(|(at, _)| *at == offset).map_or(&[][..], |(_, inserted)| inserted),
        );
        let start = bytes.len();
        bytes.push(code.bytes[offset]);
        let mut operands = offset + 1;
        if matches!(opcode, TABLESWITCH | LOOKUPSWITCH) {
            bytes.resize(switch_table(start), 0);
            operands = switch_table(offset);
        }
        let (places, width) = code.jump_operands(instruction);
        let places = places.map(|at| bytes.len() + at - operands);
        jumps.extend(
            places
                .zip(code.targets(instruction))
                .map(|(at, target)| (start, at..at + width, target)),
        );
        bytes.extend(&code.bytes[operands..offset + length]);
        moves.0.extend((1..length).map(|inside| (start + inside).min(bytes.len() - 1) as u16));
    }
    VerifyError.unless(moves.0.len() == code.bytes.len(), "an instruction is illegal")?;
    moves.0.push(fit(bytes.len(), "bytes of code")?);
    for (start, operand, target) in jumps {
        let jump = i32::from(moves.of(target)?) - start as i32;
        LimitExceeded.unless(
            operand.len() == 4 || i16::try_from(jump).is_ok(),
            "with its events, a jump is too long",
        )?;
        bytes[operand.clone()].copy_from_slice(&jump.to_be_bytes()[4 - operand.len()..]);
    }
    put_sized(out, &bytes);

    put(out, [code.handlers().len() as u16]);
    for handler in code.handlers() {
        put(
            out,
            [
                moves.of(handler.start)?,
                moves.of(handler.end)?,
                moves.of(handler.target)?,
                handler.class,
            ],
        );
    }
    let mut attributes = Vec::new();
    for (attribute, name, body) in code.attributes() {
        match moves.attribute(attribute, body) {
            // Such a class may yet verify by inference.
            Err(_) if version == 50 => {}
            moved => attributes.extend(moved?.map(|body| (name, body))),
        }
    }
    put(out, [attributes.len() as u16]);
    for (name, body) in attributes {
        put(out, [name]);
        put_sized(out, &body);
    }
    Ok(())
}

impl Moves {
    fn of(&self, offset: impl Into<usize>) -> Result<u16> {
        self.0
            .get(offset.into())
            .copied()
            .ok_or_else(|| VerifyError.because("an offset lies outside the code"))
    }

    /// Attributes that the JVM does not read are dropped, since their offsets would be stale.
    fn attribute(&self, attribute: Attribute, body: &[u8]) -> Result<Option<Vec<u8>>> {
        let Some((count, table)) = body.split_at_checked(2) else { return Ok(None) };
        let mut out = count.to_vec();
        match attribute {
            Attribute::LineNumberTable => {
                rows(table).try_for_each(|[start, line]| {
                    self.of(start).map(|start| put(&mut out, [start, line]))
                })?;
            }
            Attribute::LocalVariableTable | Attribute::LocalVariableTypeTable => {
                for [start, length, name, descriptor, slot] in rows(table) {
                    let (start, end) = (self.of(start)?, self.of(start + length)?);
                    put(&mut out, [start, end - start, name, descriptor, slot]);
                }
            }
            Attribute::StackMapTable => self.stack_map(&mut out, Reader::new(body))?,
            _ => return Ok(None),
        }
        Ok(Some(out))
    }

    fn stack_map(&self, out: &mut Vec<u8>, mut reader: Reader) -> Result<()> {
        const SAME: u8 = 251;
        const ONE_ITEM: u8 = 247;
        const FULL: u8 = 255;
        let (mut old, mut new) = (0, 0);
        for _ in 0..reader.u2()? {
            // A longer gap may not fit the short kinds of frame, so those become long ones.
            let (kind, delta) = match reader.u1()? {
                short @ ..64 => (SAME, short.into()),
                short @ ..128 => (ONE_ITEM, (short - 64).into()),
                long => (long, reader.u2()?),
            };
            old += usize::from(delta);
            let moved = self.of(old)?;
            out.push(kind);
            put(out, [moved.saturating_sub(new)]);
            (old, new) = (old + 1, moved.saturating_add(1));
            match kind {
                ONE_ITEM => self.types(out, &mut reader, 1)?,
                FULL => {
                    for _locals_then_stack in 0..2 {
                        let count = reader.u2()?;
                        put(out, [count]);
                        self.types(out, &mut reader, count)?;
                    }
                }
                _ => self.types(out, &mut reader, kind.saturating_sub(SAME).into())?,
            }
        }
        Ok(())
    }

    fn types(&self, out: &mut Vec<u8>, reader: &mut Reader, count: u16) -> Result<()> {
        const OBJECT: u8 = 7;
        const UNINITIALISED: u8 = 8;
        for _ in 0..count {
            let tag = reader.u1()?;
            out.push(tag);
            match tag {
                OBJECT => put(out, [reader.u2()?]),
                UNINITIALISED => put(out, [self.of(reader.u2()?)?]),
                _ => {}
            }
        }
        Ok(())
    }
}
