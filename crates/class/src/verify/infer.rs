//! Verification by type inference (JVMS 4.10.2), for classes older than stack maps.
//!
//! HotSpot keeps a frame for every instruction and sweeps the code until none changes. Its merge
//! is not quite a lattice's, and merging loads classes, so this does the same in the same order.

use super::flow::{Calls, Flow, Point, State};
use super::span::Span;
use super::types::Type;
use super::verifier::Verifier;
use crate::error::{ErrorKind::VerifyError, Result};
use crate::file::code::Instruction;
use crate::file::op::*;

impl Verifier<'_, '_> {
    pub(super) fn infer(&mut self) -> Result<()> {
        let mut flow = self.prepare()?;
        let mut sweep = true;
        while std::mem::take(&mut sweep) {
            self.spend(flow.points.len())?;
            for number in 0..flow.points.len() {
                if std::mem::take(&mut flow.points[number].changed) {
                    sweep = true;
                    self.step(&mut flow, number)?;
                }
            }
        }
        Ok(())
    }

    /// The number of the instruction at a checked offset.
    pub(super) fn number(&self, offset: usize) -> usize {
        usize::from(self.starts[offset]) - 1
    }

    /// Merges a state into the one before an instruction.
    pub(super) fn flow_into(&mut self, flow: &mut Flow, number: usize, new: &State) -> Result<()> {
        let point = flow.points.get_mut(number);
        let point =
            point.ok_or_else(|| VerifyError.because("execution runs off the end of the code"))?;
        let Some(old) = &mut point.state else {
            (point.state, point.changed) = (Some(new.clone()), true);
            return Ok(());
        };
        let merged = State {
            stack: self.merge_stacks(old.stack, new.stack)?,
            locals: self.merge_locals(old.locals, new.locals)?,
            this_uninitialised: old.this_uninitialised || new.this_uninitialised,
            doomed: old.doomed || new.doomed,
            subroutines: self.merge_subroutines(&old.subroutines, &new.subroutines)?,
        };
        let summary =
            |state: &State| (state.stack, state.locals, state.this_uninitialised, state.doomed);
        point.changed |=
            summary(&merged) != summary(old) || !merged.subroutines.is(&old.subroutines);
        *old = merged;
        self.spend(8)
    }

    /// Stores a copy of a run of types, changed by `map`.
    pub(super) fn store_mapped(
        &mut self,
        length: usize,
        mut map: impl FnMut(&mut Self, usize) -> Result<Type>,
    ) -> Result<Span> {
        let start = self.stored.len();
        for slot in 0..length {
            let mapped = map(self, slot)?;
            self.stored.push(mapped);
        }
        self.stored_since(start)
    }

    pub(super) fn slot(&self, span: Span, slot: usize) -> Type {
        self.stored[span.range()].get(slot).copied().unwrap_or(Type::TOP)
    }

    /// Checks every instruction's operands, even in dead code, and then the handlers.
    fn prepare(&mut self) -> Result<Flow> {
        let (mut points, mut calls) =
            (Vec::with_capacity(self.code.bytes.len() / 2 + 1), Calls::default());
        for instruction in self.code.instructions() {
            self.offset = Some(instruction.offset);
            self.check_operands(instruction)?;
            if instruction.jumps() {
                for target in self.code.targets(instruction) {
                    VerifyError.unless(
                        self.is_start(target),
                        "the jump does not land on an instruction",
                    )?;
                    if matches!(instruction.opcode, JSR | JSR_W) {
                        calls.add(target, points.len());
                    }
                }
            }
            points.push(Point { instruction, state: None, changed: false });
        }
        let mut caught = Vec::new();
        self.catch_types(&mut caught)?;
        let stacks = caught.into_iter().map(|class| self.store_mapped(1, |_, _| Ok(class)));
        let stacks = stacks.collect::<Result<Vec<_>>>()?;
        let (locals, this_uninitialised) = (self.store_locals()?, self.frame.this_uninitialised);
        (points[0].state, points[0].changed) =
            (Some(State { locals, this_uninitialised, ..State::default() }), true);
        Ok(Flow {
            points,
            calls,
            handlers: self.code.handlers().zip(stacks).collect(),
            current_locals: locals,
        })
    }

    fn step(&mut self, flow: &mut Flow, number: usize) -> Result<()> {
        let Point { instruction, state: Some(before), .. } = &flow.points[number] else {
            return Ok(());
        };
        let (instruction, before) = (*instruction, before.clone());
        self.offset = Some(instruction.offset);
        let after = self.transfer(flow, instruction, &before)?;

        self.spend(8 + flow.handlers.len())?;
        for position in 0..flow.handlers.len() {
            let (handler, stack) = flow.handlers[position];
            if !handler.covers(instruction.offset) {
                continue;
            }
            let (target, thrown) = (self.number(handler.target), State { stack, ..before.clone() });
            let thrown = self.across_subroutine(instruction, thrown)?;
            self.flow_into(flow, target, &thrown)?;
            if let Some(receiver) = self.constructor_receiver(instruction, &before) {
                let doomed = after.doomed || receiver == Type::UNINITIALISED_THIS;
                self.flow_into(flow, target, &State { stack, doomed, ..after.clone() })?;
            }
        }
        if instruction.falls_through() {
            self.flow_into(flow, number + 1, &after)?;
        }
        if instruction.opcode == RET || instruction.jumps() {
            let after = self.across_subroutine(instruction, after)?;
            self.jump(flow, number, &after)?;
        }
        Ok(())
    }

    fn jump(&mut self, flow: &mut Flow, number: usize, state: &State) -> Result<()> {
        let instruction = flow.points[number].instruction;
        if instruction.opcode == RET {
            return self.return_from_subroutine(flow, number, state);
        }
        if let Some(ret) = flow.calls.return_to(number) {
            flow.points[ret].changed = true;
        }
        let targets: Vec<usize> = self.code.targets(instruction).collect();
        // HotSpot takes the cases of a switch last to first, and then its default.
        targets
            .into_iter()
            .rev()
            .try_for_each(|target| self.flow_into(flow, self.number(target), state))
    }

    /// The state after an instruction.
    fn transfer(
        &mut self,
        flow: &mut Flow,
        instruction: Instruction,
        before: &State,
    ) -> Result<State> {
        if flow.current_locals != before.locals {
            self.frame.locals.clear();
            self.frame.locals.extend_from_slice(&self.stored[before.locals.range()]);
            self.spend(self.frame.locals.len())?;
        }
        self.frame.stack.clear();
        self.frame.stack.extend_from_slice(&self.stored[before.stack.range()]);
        (self.frame.this_uninitialised, self.frame.dirty) = (before.this_uninitialised, false);

        match instruction.opcode {
            IRETURN..=RETURN if before.doomed => {
                return Err(
                    VerifyError.because("the constructor returns after this() or super() threw")
                );
            }
            JSR | JSR_W => self
                .code
                .targets(instruction)
                .try_for_each(|to| self.push(Type::return_address(to)))?,
            RET => match self.local(instruction.index) {
                found if found.subroutine().is_some() => {}
                found => return Err(self.mismatch("type in the local", "a return address", found)),
            },
            NEW => {
                let made = Type::uninitialised(instruction.offset);
                VerifyError.unless(
                    !self.frame.stack.contains(&made),
                    "an object from this new is still on the stack",
                )?;
                self.replace(made, Type::TOP)?;
                self.push(made)?;
            }
            _ => self.execute(instruction)?,
        }

        let locals = if self.frame.dirty { self.store_locals()? } else { before.locals };
        flow.current_locals = locals;
        let subroutines = self.track_subroutines(instruction, before, locals)?;
        let (stack, this_uninitialised) =
            (self.store_stack(before.stack)?, self.frame.this_uninitialised);
        Ok(State { locals, stack, this_uninitialised, doomed: before.doomed, subroutines })
    }

    /// Stores the frame's stack, which often is the start of the stack `before`.
    fn store_stack(&mut self, before: Span) -> Result<Span> {
        self.spend(before.range().len())?;
        if self.stored[before.range()].starts_with(&self.frame.stack) {
            return Ok(Span { length: self.frame.stack.len() as u32, ..before });
        }
        let start = self.stored.len();
        self.stored.extend_from_slice(&self.frame.stack);
        self.stored_since(start)
    }

    /// The object that an instruction initialises, if it calls a constructor.
    fn constructor_receiver(&mut self, instruction: Instruction, before: &State) -> Option<Type> {
        let index = Some(instruction.index).filter(|_| instruction.opcode == INVOKESPECIAL)?;
        let arguments = self.types.signature(self.pool.descriptor(index)).parameters.length;
        let receiver = self.slot(before.stack, (before.stack.length - arguments - 1) as usize);
        receiver.is_uninitialised().then_some(receiver)
    }

    fn merge_stacks(&mut self, old: Span, new: Span) -> Result<Span> {
        if old.length != new.length {
            let (expected, found) = (old.length, new.length);
            return Err(VerifyError.because(format!(
                "bad stack height where paths meet: expected {expected}, found {found}"
            )));
        }
        if self.first_misfit(old, new, old.range().len(), true)?.is_none() {
            return Ok(old);
        }
        self.store_mapped(old.range().len(), |this, slot| {
            let (known, found) = (this.slot(old, slot), this.slot(new, slot));
            match this.merge(known, found)? {
                Type::TOP => Err(this.mismatch(
                    "type on the stack where paths meet",
                    &this.types.show(known),
                    found,
                )),
                merged => Ok(merged),
            }
        })
    }

    fn merge_locals(&mut self, old: Span, new: Span) -> Result<Span> {
        let length = old.length.min(new.length);
        let Some(misfit) = self.first_misfit(old, new, length as usize, false)? else {
            return Ok(Span { length, ..old });
        };
        let mut merged = self.store_mapped(length as usize, |this, slot| match slot < misfit {
            true => Ok(this.slot(old, slot)),
            false => this.merge(this.slot(new, slot), this.slot(old, slot)),
        })?;
        while self.stored[merged.range()].last() == Some(&Type::TOP) {
            merged.length -= 1;
        }
        Ok(merged)
    }

    /// The first slot, from either end, in which `new` is not assignable to `old`.
    fn first_misfit(
        &mut self,
        old: Span,
        new: Span,
        length: usize,
        top_first: bool,
    ) -> Result<Option<usize>> {
        if old.start == new.start {
            return Ok(None);
        }
        self.spend(length)?;
        let (old, new) = (old.range().start, new.range().start);
        if self.stored[old..old + length] == self.stored[new..new + length] {
            return Ok(None);
        }
        for count in 0..length {
            let slot = if top_first { length - 1 - count } else { count };
            if !self.is_assignable(self.stored[new + slot], self.stored[old + slot])? {
                return Ok(Some(slot));
            }
        }
        Ok(None)
    }
}
