//! Plans for formulas that are judged as the run goes, with no look ahead.
//!
//! What concerns the present and the past is a query. Each future operator is an operator: it is checked
//! as far as the present allows, and what remains is carried to the next time point.

use super::draft::Draft;
use super::planner::Planner;
use super::program::{Each, FutureOperator, Goal, Shape, Slot, Watch};
use crate::error::Error;
use crate::formula::{Direction, Formula, Kind, Span};
use crate::term::{Interval, Var, others};

type Scope = [(Var, Slot)];

impl Planner<'_> {
    /// The goal that no assignment of `vars` satisfies `violation`.
    pub fn never(&mut self, violation: &Formula, vars: &[Var]) -> Result<Goal, Error> {
        self.effort = 0;
        self.each(true, vars, violation, &[])
    }

    /// An operator to satisfy the closed `formula` at the first time point.
    pub fn at_the_start(&mut self, formula: &Formula) -> Result<usize, Error> {
        self.effort = 0;
        let operator = FutureOperator {
            shape: Shape::Next(self.goal(formula, &[])?),
            strong: !holds_of_nothing(formula),
            interval: Interval::ALL,
            captured: Vec::new(),
            watches: None,
            text: self.text(formula),
        };
        self.program.future_operators.push(operator);
        Ok(self.program.future_operators.len() - 1)
    }

    fn goal(&mut self, formula: &Formula, scope: &Scope) -> Result<Goal, Error> {
        let mut each_of = |parts: &[Formula]| {
            let (future, present): (Vec<_>, Vec<_>) = parts.iter().partition(|part| part.future);
            present.into_iter().chain(future).map(|f| self.goal(f, scope)).collect::<Result<_, _>>()
        };
        match (&formula.kind, formula.truth()) {
            (_, Some(truth)) => Ok(Goal::Constant(truth)),
            _ if !formula.future => self.each(true, &[], &formula.not(), scope),
            (Kind::And(parts), _) => each_of(parts).map(Goal::All),
            (Kind::Or(parts), _) => each_of(parts).map(Goal::Any),
            (Kind::Exists(..), _) => self.each(false, &[], formula, scope),
            (Kind::Not(body), _) if matches!(body.kind, Kind::Exists(..)) => {
                self.each(true, &[], body, scope)
            }
            (Kind::Not(body), _) => self.future_operator(body, false, scope),
            _ => self.future_operator(formula, true, scope),
        }
    }

    /// The goal that no assignment (`every`), or else some assignment, of `vars` satisfies `body`.
    fn each(
        &mut self,
        every: bool,
        vars: &[Var],
        body: &Formula,
        scope: &Scope,
    ) -> Result<Goal, Error> {
        if let (Kind::Or(parts), true) = (&body.kind, every) {
            let goals = parts.iter().map(|part| self.each(true, vars, part, scope));
            return goals.collect::<Result<_, _>>().map(Goal::All);
        }
        // The variables of an outermost `EXISTS` are named in reports.
        let chosen =
            if let Kind::Exists(..) = body.kind { |_: &_| true } else { |f: &Formula| f.future };
        let (inner, parts) = self.flatten(body, chosen);
        let vars = [vars, &inner].concat();
        let (future, present): (Vec<_>, Vec<_>) = parts.into_iter().partition(|part| part.future);
        let present = Formula::and(present);
        let later = others(&vars, &present.free);
        let (now, rest) = (others(&vars, &later), Formula::and(future).exists(&later));
        if present.truth() == Some(true) && matches!(rest.kind, Kind::Exists(..)) {
            let reason =
                "no event of the present limits its variables; write forall x:p or exists x:p";
            return Err(self.refuse(&rest, reason));
        }
        let bound = scope.iter().map(|&(var, _)| var).collect();
        let mut draft = Draft { slots: scope.to_vec(), bound, ..Draft::default() };
        self.declare(&mut draft, &now);
        self.emit(&mut draft, &present, &now)?;
        self.program.needs.append(&mut draft.query.needs);
        let columns = now.iter().map(|&var| (draft.slot(var), self.name(var))).collect();
        let body = self.goal(&if every { rest.not() } else { rest }, &draft.slots)?;
        Ok(Goal::Each(Box::new(Each { every, query: draft.query, columns, body })))
    }

    /// The operator to satisfy a future operator (`strong`), or not to.
    fn future_operator(
        &mut self,
        formula: &Formula,
        strong: bool,
        scope: &Scope,
    ) -> Result<Goal, Error> {
        let mut goal = |f: &Formula| self.goal(&if strong { f.clone() } else { f.not() }, scope);
        let (shape, interval, watches) = match &formula.kind {
            Kind::Shift(Direction::Future, interval, body) => {
                (Shape::Next(goal(body)?), *interval, None)
            }
            Kind::Span(span) if span.direction == Direction::Future => {
                let shape = Shape::Until { left: goal(&span.left)?, right: goal(&span.right)? };
                (shape, span.interval, watches(span, &formula.free))
            }
            _ => {
                let reason = "the future inside a past operator or an aggregation needs a look \
                              ahead, which only --formula without --verdicts has";
                return Err(self.refuse(formula, reason));
            }
        };
        let slot = |var: &Var| scope.iter().rfind(|(known, _)| known == var).map(|found| found.1);
        let captured = formula.free.iter().filter_map(slot).collect();
        let text = self.text(formula);
        self.program.future_operators.push(FutureOperator {
            shape,
            strong,
            interval,
            captured,
            watches,
            text,
        });
        Ok(Goal::FutureOperator(self.program.future_operators.len() - 1))
    }
}

/// An `UNTIL` stays as it is at a time point where its left side holds and its right side does not.
fn watches(span: &Span, captured: &[Var]) -> Option<Vec<Watch>> {
    let broken = span.left.not();
    let events = [broken.triggers()?, span.right.triggers()?].concat();
    let watch = |event: &Formula| {
        let Kind::Event(predicate, args) = &event.kind else { return None };
        let capture = |var| captured.iter().position(|&known| known == var);
        let known = (0..).zip(args).filter_map(|(at, arg)| Some((at, capture(arg.as_var()?)?)));
        let (columns, captures) = known.unzip();
        Some(Watch { predicate: *predicate, columns, captures })
    };
    events.into_iter().map(watch).collect()
}

/// Whether a run with no time point at all satisfies the formula.
fn holds_of_nothing(formula: &Formula) -> bool {
    match &formula.kind {
        Kind::Not(body) => !holds_of_nothing(body),
        Kind::And(parts) => parts.iter().all(holds_of_nothing),
        Kind::Or(parts) => parts.iter().any(holds_of_nothing),
        _ => false,
    }
}
