//! Verification by type checking (JVMS 4.10.1): one pass, against the stack map.

use std::mem;

use super::span::Span;
use super::types::Type;
use super::verifier::Verifier;
use super::verifier::{MapFrame, Scratch};
use crate::error::ErrorKind::{ClassFormatError, VerifyError};
use crate::error::{Error, Result};
use crate::file::attributes::Attribute;
use crate::file::op::{ASTORE, ISTORE};
use crate::file::reader::rows;

impl Verifier<'_, '_> {
    pub(super) fn check(&mut self) -> Result<()> {
        self.read_tables()?;
        let (mut offset, mut next_frame, mut reachable) = (0, 0, true);
        while let Some(instruction) = self.code.instruction(offset) {
            self.offset = Some(offset);
            match self.checking.frames.get(next_frame) {
                Some(&frame) if frame.offset == offset => {
                    if reachable {
                        self.match_frame(frame)?;
                    }
                    self.adopt(frame)?;
                    next_frame += 1;
                }
                _ => VerifyError.unless(reachable, "a stack map frame is missing after a jump")?,
            }
            if offset >= self.checking.active_until {
                self.find_active_handlers(offset)?;
            }
            // A handler sees the locals from before a store, and from after any other instruction.
            let (covered, stores) =
                (!self.checking.active.is_empty(), matches!(instruction.opcode, ISTORE..=ASTORE));
            if covered && stores {
                self.check_handlers()?;
            }
            self.check_operands(instruction)?;
            self.execute(instruction)?;
            if instruction.jumps() {
                self.code
                    .targets(instruction)
                    .try_for_each(|target| self.match_frame(self.frame_at(target)?))?;
            }
            if covered && !stores {
                self.check_handlers()?;
            }
            reachable = instruction.falls_through();
            offset += instruction.length;
        }
        VerifyError.unless(!reachable, "execution runs off the end of the code")
    }

    /// A constructor may throw with its object in either state, so the handlers must accept both.
    /// This checks the state before.
    pub(super) fn check_handlers_before_constructor(&mut self, is_this: bool) -> Result<()> {
        if self.checking.active.is_empty() {
            return Ok(());
        }
        if is_this {
            (self.frame.this_uninitialised, self.frame.dirty) = (true, true);
        }
        self.check_handlers()
    }

    fn read_tables(&mut self) -> Result<()> {
        let mut scratch = mem::take(&mut self.checking);
        self.catch_types(&mut scratch.caught)?;
        self.offset = None;
        let mut stack_map: &[u8] = &[];
        for (attribute, _, body) in self.code.attributes() {
            if attribute == Attribute::StackMapTable {
                stack_map = body;
            } else if attribute == Attribute::LocalVariableTable {
                let aligned = rows::<5>(&body[2..]).all(|[start, length, ..]| {
                    self.is_range(start.into(), usize::from(start) + usize::from(length))
                });
                ClassFormatError
                    .unless(aligned, "a local variable does not line up with the instructions")?;
            }
        }
        scratch.frames.clear();
        if !stack_map.is_empty() {
            self.read_stack_map(stack_map, &mut scratch.frames)?;
        }
        scratch.active_until = 0;
        self.checking = scratch;
        Ok(())
    }

    fn find_active_handlers(&mut self, offset: usize) -> Result<()> {
        let Scratch { caught, active, active_until, .. } = &mut self.checking;
        active.clear();
        *active_until = usize::MAX;
        for (handler, &class) in self.code.handlers().zip(&*caught) {
            if handler.covers(offset) {
                active.push((handler.target, class));
            }
            if let Some(boundary) = [handler.start, handler.end].into_iter().find(|&at| at > offset)
            {
                *active_until = boundary.min(*active_until);
            }
        }
        self.frame.dirty = true;
        self.spend(self.checking.caught.len())
    }

    /// Checks the locals against the active handlers, unless neither has changed.
    #[inline]
    fn check_handlers(&mut self) -> Result<()> {
        if !mem::take(&mut self.frame.dirty) {
            return Ok(());
        }
        for position in 0..self.checking.active.len() {
            let (target, caught) = self.checking.active[position];
            let frame = self.frame_at(target)?;
            if frame.stack.length != 1 {
                return Err(heights(1, frame));
            }
            self.match_locals(frame)?;
            self.match_slot(
                caught,
                self.stored[frame.stack.range().start],
                "stack slot",
                0,
                frame,
            )?;
            self.match_flag(frame)?;
        }
        Ok(())
    }

    fn frame_at(&self, offset: usize) -> Result<MapFrame> {
        let frames = &self.checking.frames;
        let position = frames.binary_search_by_key(&offset, |frame| frame.offset);
        let missing = |_| {
            VerifyError
                .because(format_args!("the target {} has no stack map frame", offset as isize))
        };
        position.map(|position| frames[position]).map_err(missing)
    }

    fn match_frame(&mut self, frame: MapFrame) -> Result<()> {
        if self.frame.stack.len() != frame.stack.range().len() {
            return Err(heights(self.frame.stack.len(), frame));
        }
        self.match_locals(frame)?;
        for (slot, position) in frame.stack.range().enumerate() {
            self.match_slot(
                self.frame.stack[slot],
                self.stored[position],
                "stack slot",
                slot,
                frame,
            )?;
        }
        self.match_flag(frame)
    }

    fn match_locals(&mut self, frame: MapFrame) -> Result<()> {
        self.spend(8 + frame.locals.range().len() + frame.stack.range().len())?;
        if self.frame.locals.starts_with(&self.stored[frame.locals.range()]) {
            return Ok(());
        }
        for (slot, position) in frame.locals.range().enumerate() {
            self.match_slot(self.local(slot as u16), self.stored[position], "local", slot, frame)?;
        }
        Ok(())
    }

    #[inline]
    fn match_slot(
        &mut self,
        found: Type,
        expected: Type,
        kind: &str,
        slot: usize,
        frame: MapFrame,
    ) -> Result<()> {
        if self.is_assignable(found, expected)? {
            return Ok(());
        }
        let what = format!("type in {kind} {slot} for the frame at offset {}", frame.offset);
        Err(self.mismatch(&what, &self.types.show(expected), found))
    }

    fn match_flag(&self, frame: MapFrame) -> Result<()> {
        let legal = frame.this_uninitialised || !self.frame.this_uninitialised;
        VerifyError.unless(legal, "a stack map frame forgets that this is uninitialised")
    }

    fn adopt(&mut self, frame: MapFrame) -> Result<()> {
        let copy = |to: &mut Vec<Type>, from: Span| {
            to.clear();
            to.extend_from_slice(&self.stored[from.range()]);
        };
        copy(&mut self.frame.locals, frame.locals);
        copy(&mut self.frame.stack, frame.stack);
        (self.frame.this_uninitialised, self.frame.dirty) = (frame.this_uninitialised, true);
        self.spend(self.frame.locals.len() + self.frame.stack.len())
    }
}

#[cold]
fn heights(found: usize, frame: MapFrame) -> Error {
    let (offset, expected) = (frame.offset, frame.stack.length);
    VerifyError.because(format_args!(
        "bad stack height for the frame at offset {offset}: expected {expected}, found {found}"
    ))
}
