//! Orders the parts of a formula so that each finds its variables bound, and emits their steps.

use super::draft::Draft;
use super::planner::Planner;
use super::program::{Arg, Expr, IndexLayout, Probe, Query, Step, Store};
use super::rewrite::narrowed;
use crate::error::Error;
use crate::formula::{Direction, Formula, Kind};
use crate::limits;
use crate::term::{Interval, Term, Test, Var};
use crate::value::Value;

impl Planner<'_> {
    /// A query that starts with nothing bound and emits `columns`.
    pub(super) fn enumerate(&mut self, formula: &Formula, columns: &[Var]) -> Result<Query, Error> {
        let mut draft = Draft::default();
        self.declare(&mut draft, columns);
        self.emit(&mut draft, formula, columns)?;
        Ok(draft.query)
    }

    /// Plans `formula` and then emits `columns`, which are declared.
    pub(super) fn emit(
        &mut self,
        draft: &mut Draft,
        formula: &Formula,
        columns: &[Var],
    ) -> Result<(), Error> {
        self.plan(draft, formula)?;
        let unbound = draft.unbound(columns);
        if !unbound.is_empty() && formula.truth() != Some(false) {
            return Err(self.unlimited(formula, &unbound));
        }
        draft.push(Step::Emit(columns.iter().map(|&var| draft.slot(var)).collect()));
        Ok(())
    }

    pub(super) fn declare(&mut self, draft: &mut Draft, vars: &[Var]) {
        draft.slots.extend(vars.iter().map(|&var| (var, self.slot(&Value::Int(0)))));
    }

    /// Plans `formula`, or leaves the draft as it was.
    pub(super) fn try_plan(&mut self, draft: &mut Draft, formula: &Formula) -> Result<(), Error> {
        let (steps, needs) = (draft.query.steps.len(), draft.query.needs.len());
        let (slots, bound, context) = (draft.slots.len(), draft.bound.clone(), draft.context.len());
        self.attempt(|planner| planner.plan(draft, formula)).inspect_err(|_| {
            draft.query.steps.truncate(steps);
            draft.query.needs.truncate(needs);
            draft.slots.truncate(slots);
            draft.context.truncate(context);
            draft.bound = bound;
        })
    }

    /// On success, every free variable of `formula` is bound.
    fn plan(&mut self, draft: &mut Draft, formula: &Formula) -> Result<(), Error> {
        self.spend(formula, 1)?;
        let unbound = draft.unbound(&formula.free);
        match &formula.kind {
            Kind::Not(_) if !unbound.is_empty() => Err(self.unlimited(formula, &unbound)),
            Kind::Not(body) => self.check(draft, body, false),
            // One success is enough, and more would repeat the steps that follow.
            Kind::Or(_) | Kind::Exists(..) | Kind::Event(..) if unbound.is_empty() => {
                self.check(draft, formula, true)
            }
            _ => self.generate(draft, formula),
        }
    }

    fn spend(&mut self, formula: &Formula, effort: usize) -> Result<(), Error> {
        self.effort += effort;
        if self.effort > limits::PLANNING_STEPS {
            return Err(formula.place.error("found no order in which to evaluate this formula"));
        }
        Ok(())
    }

    fn check(&mut self, draft: &mut Draft, formula: &Formula, expect: bool) -> Result<(), Error> {
        let start = draft.push(Step::Found);
        self.generate(draft, formula)?;
        let end = draft.push(Step::Found) + 1;
        let text = (!expect && !matches!(formula.kind, Kind::Test(..))).then(|| self.text(formula));
        draft.query.steps[start] = Step::Check { expect, end, text };
        Ok(())
    }

    fn generate(&mut self, draft: &mut Draft, formula: &Formula) -> Result<(), Error> {
        match &formula.kind {
            Kind::Event(predicate, args) => self.event(draft, *predicate, args),
            Kind::Lookup(predicate, args) => {
                let known = self.program.lookups.iter().find(|(known, _)| known == predicate);
                let table = known.map(|&(_, table)| table).unwrap_or_else(|| {
                    let table = self.table(args.len());
                    self.program.lookups.push((*predicate, table));
                    table
                });
                let args = self.args(draft, args);
                draft.push(Step::Probe(self.probe(table, &args)));
            }
            Kind::Test(test, args) => self.test(draft, formula, test, args)?,
            Kind::Not(_) => self.plan(draft, formula)?,
            Kind::And(parts) => self.conjunction(draft, narrowed(parts, &draft.bound))?,
            Kind::Or(parts) => self.disjunction(draft, formula, parts)?,
            Kind::Exists(vars, body) => {
                let outer = draft.slots.len();
                self.declare(draft, vars);
                self.generate(draft, body)?;
                draft.slots.truncate(outer);
                draft.bound.retain(|var| !vars.contains(var));
            }
            Kind::Shift(direction, interval, body) => {
                self.shift(draft, *direction, *interval, body)?
            }
            Kind::Span(span) => self.span(draft, formula, span)?,
            Kind::Aggregate(aggregate) => self.aggregate(draft, aggregate)?,
        }
        Ok(())
    }

    fn conjunction(&mut self, draft: &mut Draft, mut parts: Vec<Formula>) -> Result<(), Error> {
        let outer = draft.context.len();
        while let Some(first) = parts.first() {
            self.spend(first, parts.len())?;
            let mut order: Vec<usize> = (0..parts.len()).collect();
            order.sort_by_cached_key(|&at| draft.rank(&parts[at]));
            let bound = draft.bound.len();
            let mut failures = Vec::new();
            let planned = order.into_iter().find(|&at| {
                self.try_plan(draft, &parts[at]).map_err(|error| failures.push((at, error))).is_ok()
            });
            // A comparison usually fails only because the conjunct that should bind it did.
            let is_filter = |at: usize| parts[at].rigid || matches!(parts[at].kind, Kind::Not(_));
            match (planned, failures.into_iter().min_by_key(|&(at, _)| (is_filter(at), at))) {
                (Some(at), _) => {
                    let part = parts.remove(at);
                    draft.context.extend((draft.bound.len() > bound).then_some(part));
                }
                (None, Some((_, error))) => return Err(error),
                (None, None) => break,
            }
        }
        draft.context.truncate(outer);
        Ok(())
    }

    fn disjunction(
        &mut self,
        draft: &mut Draft,
        whole: &Formula,
        parts: &[Formula],
    ) -> Result<(), Error> {
        let fork = draft.push(Step::Found);
        let before = draft.bound.clone();
        let (mut starts, mut exits) = (Vec::new(), Vec::new());
        for part in parts {
            draft.bound.clone_from(&before);
            starts.push(draft.query.steps.len());
            self.plan(draft, part)?;
            exits.push(draft.push(Step::Found));
            let unbound = draft.unbound(&whole.free);
            if !unbound.is_empty() {
                return Err(self.unlimited(whole, &unbound));
            }
        }
        for exit in exits {
            draft.query.steps[exit] = Step::Jump(draft.query.steps.len());
        }
        draft.query.steps[fork] = Step::Branch(starts);
        Ok(())
    }

    /// `PREV f` and `NEXT f` keep no table: `f` runs at the neighbouring time point.
    fn shift(
        &mut self,
        draft: &mut Draft,
        way: Direction,
        interval: Interval,
        body: &Formula,
    ) -> Result<(), Error> {
        let (distance, back) = if way == Direction::Past { (-1, 1) } else { (1, 0) };
        let context = draft.context.clone();
        draft.context = context.iter().map(|f| f.shift(way.opposite(), Interval::ALL)).collect();
        draft.offset += distance;
        draft.query.ahead = draft.query.ahead.max(draft.offset.max(0).unsigned_abs());
        if way == Direction::Future {
            draft.query.next_within = draft.query.next_within.max(interval.high);
        }
        self.prev_depth += back;
        self.program.history = self.program.history.max(self.prev_depth);

        draft.push(Step::Shift(way, interval));
        let planned = self.plan(draft, body);
        draft.push(Step::Shift(way.opposite(), Interval::ALL));

        self.prev_depth -= back;
        draft.offset -= distance;
        draft.context = context;
        planned
    }

    fn event(&mut self, draft: &mut Draft, predicate: usize, terms: &[Term]) {
        self.program.wanted[predicate] = true;
        let repeated = !draft.bound.is_empty();
        let args = self.args(draft, terms);
        let index = repeated.then(|| {
            let table = self.table(args.len());
            draft.need(self.program.stores.len());
            self.program.stores.push(Store::EventIndex { predicate, table });
            self.probe(table, &args)
        });
        draft.push(Step::Event { predicate, args, index });
    }

    fn args(&mut self, draft: &mut Draft, terms: &[Term]) -> Vec<Arg> {
        let arg = |term: &Term| match term {
            Term::Var(var) => draft.arg(*var),
            Term::Const(value) => Arg::Same(self.slot(value)),
            Term::Apply(..) => {
                unreachable!("the parser gives an atom only variables and constants")
            }
        };
        terms.iter().map(arg).collect()
    }

    pub(super) fn probe(&mut self, table: usize, args: &[Arg]) -> Probe {
        let binds = |slot| args.iter().any(|arg| matches!(arg, Arg::Bind(own) if *own == slot));
        let (rest, key): (Vec<_>, Vec<_>) =
            args.iter().copied().enumerate().partition(|(_, arg)| binds(arg.slot()));
        let columns = key.iter().map(|&(column, _)| column).collect();
        let layout = IndexLayout { columns, running: None };
        let index = (!rest.is_empty()).then(|| self.index(table, layout));
        Probe { table, index, key: key.iter().map(|(_, arg)| arg.slot()).collect(), rest }
    }

    fn test(
        &mut self,
        draft: &mut Draft,
        whole: &Formula,
        test: &Test,
        args: &[Term],
    ) -> Result<(), Error> {
        // Which arguments must have values; the test gives values to the others.
        let inputs = match (test, args) {
            (Test::Time | Test::Seconds | Test::Point, _) => &[],
            (Test::Matches(..), _) => &args[..2],
            (Test::Equal, [Term::Var(var), _]) if !draft.bound.contains(var) => &args[1..],
            (Test::Equal, [_, Term::Var(var)]) if !draft.bound.contains(var) => &args[..1],
            _ => args,
        };
        let mut needed = Vec::new();
        inputs.iter().for_each(|input| input.variables(&mut needed));
        if !draft.unbound(&needed).is_empty() {
            return Err(self.unlimited(whole, &draft.unbound(&needed)));
        }
        let step = match (test, &draft.unbound(&whole.free)[..]) {
            (Test::Equal, &[var]) => {
                Step::Assign(draft.arg(var).slot(), self.expr(draft, &inputs[0]))
            }
            (Test::Equal | Test::Less | Test::AtMost | Test::Substring, _) => {
                let (left, right) = (self.expr(draft, &args[0]), self.expr(draft, &args[1]));
                Step::Compare { test: test.clone(), left, right }
            }
            _ => Step::Compute { test: test.clone(), args: self.args(draft, args) },
        };
        draft.push(step);
        Ok(())
    }

    fn expr(&mut self, draft: &Draft, term: &Term) -> Expr {
        match term {
            Term::Var(var) => Expr::Slot(draft.slot(*var)),
            Term::Const(value) => Expr::Slot(self.slot(value)),
            Term::Apply(function, args) => {
                Expr::Apply(*function, args.iter().map(|arg| self.expr(draft, arg)).collect())
            }
        }
    }
}
