//! `jsr` and `ret` under type inference (JVMS 4.10.2.5).
//!
//! A subroutine returns to each caller that caller's own types for the locals it left alone.

use super::flow::{Flow, State, Subroutine, Subroutines};
use super::span::Span;
use super::types::Type;
use super::verifier::Verifier;
use crate::error::{ErrorKind::VerifyError, Result};
use crate::file::code::Instruction;
use crate::file::op::*;

impl Verifier<'_, '_> {
    /// The subroutines after an instruction that left these `locals`.
    pub(super) fn track_subroutines(
        &mut self,
        instruction: Instruction,
        before: &State,
        locals: Span,
    ) -> Result<Subroutines> {
        let (opcode, index, active) =
            (instruction.opcode, usize::from(instruction.index), before.subroutines.list());
        if matches!(opcode, JSR | JSR_W) {
            let entry = self.code.targets(instruction).next().unwrap_or_default();
            VerifyError.unless(
                active.iter().all(|outer| outer.entry != entry),
                "a subroutine calls itself",
            )?;
            let entered = Subroutine { entry, touched: vec![0; self.code.max_locals.div_ceil(32)] };
            return self.keep([active, &[entered]].concat());
        }
        if active.is_empty() {
            return Ok(Subroutines::default());
        }
        let touched: Vec<usize> = match opcode {
            LLOAD | DLOAD | LSTORE | DSTORE => vec![index, index + 1],
            ILOAD..=ALOAD | ISTORE..=ASTORE | IINC | RET => vec![index],
            _ if locals == before.locals => Vec::new(),
            _ => (0..locals.range().len())
                .filter(|&i| self.slot(locals, i) != self.slot(before.locals, i))
                .collect(),
        };
        self.spend(active.len() * touched.len())?;
        if active
            .iter()
            .all(|subroutine| touched.iter().all(|&local| subroutine.has_touched(local)))
        {
            return Ok(before.subroutines.clone());
        }
        let mut marked = active.to_vec();
        for subroutine in &mut marked {
            touched.iter().for_each(|local| subroutine.touched[local / 32] |= 1 << (local % 32));
        }
        self.keep(marked)
    }

    /// Keeps the subroutines that both paths are inside, with the locals that either touched.
    pub(super) fn merge_subroutines(
        &mut self,
        old: &Subroutines,
        new: &Subroutines,
    ) -> Result<Subroutines> {
        if old.list().is_empty() || old.is(new) {
            return Ok(old.clone());
        }
        self.spend(old.list().len() * (new.list().len() + self.code.max_locals / 32))?;
        let (mut merged, mut rest) = (Vec::new(), new.list());
        for known in old.list() {
            if let Some(position) = rest.iter().position(|other| other.entry == known.entry) {
                let touched = known.touched.iter().zip(&rest[position].touched).map(|(a, b)| a | b);
                merged.push(Subroutine { entry: known.entry, touched: touched.collect() });
                rest = &rest[position + 1..];
            }
        }
        if merged == old.list() { Ok(old.clone()) } else { self.keep(merged) }
    }

    /// An uninitialised object is unusable on the other side of a `jsr` or a `ret`.
    pub(super) fn across_subroutine(
        &mut self,
        instruction: Instruction,
        mut state: State,
    ) -> Result<State> {
        if matches!(instruction.opcode, JSR | JSR_W | RET) {
            for span in [&mut state.locals, &mut state.stack] {
                let kept = *span;
                *span = self.store_mapped(kept.range().len(), |this, slot| {
                    Ok(Some(this.slot(kept, slot))
                        .filter(|found| found.creation().is_none())
                        .unwrap_or(Type::TOP))
                })?;
            }
        }
        Ok(state)
    }

    pub(super) fn return_from_subroutine(
        &mut self,
        flow: &mut Flow,
        ret: usize,
        state: &State,
    ) -> Result<()> {
        let entry = self.local(flow.points[ret].instruction.index).subroutine().unwrap_or_default();
        let callers = flow.calls.by_entry.get(&entry).cloned().unwrap_or_default();
        let active = state.subroutines.list();
        self.spend(callers.len() * (8 + active.len()))?;
        for jsr in callers.into_iter().rev() {
            VerifyError
                .unless(jsr + 1 < flow.points.len(), "execution runs off the end of the code")?;
            let sole = *flow.calls.returns.entry(jsr).or_insert(ret) == ret;
            VerifyError.unless(sole, "a subroutine has more than one ret")?;
            let Some(&State { locals: callers_locals, .. }) = flow.points[jsr].state.as_ref()
            else {
                continue;
            };
            let depth = active.iter().rposition(|subroutine| subroutine.entry == entry);
            let depth = depth.ok_or_else(|| {
                VerifyError.because("ret returns from a subroutine that it is not in")
            })?;
            let locals = self.store_mapped(
                callers_locals.length.max(state.locals.length) as usize,
                |this, slot| {
                    Ok(this.slot(
                        if active[depth].has_touched(slot) { state.locals } else { callers_locals },
                        slot,
                    ))
                },
            )?;
            let subroutines = self.keep(active[..depth].to_vec())?;
            self.flow_into(flow, jsr + 1, &State { locals, subroutines, ..state.clone() })?;
        }
        Ok(())
    }

    /// Charges a new list to the method's memory, as if it were that many stored types.
    fn keep(&mut self, list: Vec<Subroutine>) -> Result<Subroutines> {
        const OVERHEAD: usize = 16;
        let start = self.stored.len();
        self.stored.resize(start + list.len() * (OVERHEAD + self.code.max_locals / 32), Type::TOP);
        self.stored_since(start)?;
        Ok(Subroutines((!list.is_empty()).then(|| list.into())))
    }
}
