//! Plans for `SINCE`, `UNTIL` and aggregations.

use super::draft::Draft;
use super::planner::Planner;
use super::program::{Arg, Ending, Fold, IndexLayout, Probe, Since, Step, Store, Streak, Until};
use crate::error::Error;
use crate::formula::{Aggregate, Direction, Formula, Kind, Span};
use crate::term::{Interval, Reducer, Var, others};
use crate::value::{Type, Value};

impl Planner<'_> {
    pub(super) fn span(
        &mut self,
        draft: &mut Draft,
        whole: &Formula,
        span: &Span,
    ) -> Result<(), Error> {
        if span.direction == Direction::Future && !span.interval.is_bounded() {
            let advice = "it looks ahead without limit; give it an interval such as [0,60s], \
                          or ask for verdicts on the whole run with --verdicts";
            return Err(self.refuse(whole, advice));
        }
        let table = match self.attempt(|planner| planner.store(draft, whole, span)) {
            Ok(table) => table,
            Err(error) => {
                if self.equivalents(span).iter().any(|f| self.try_plan(draft, f).is_ok()) {
                    return Ok(());
                }
                let Some(guarded) = self.guarded(draft, whole, span) else { return Err(error) };
                self.store(draft, whole, &guarded)?
            }
        };
        let args: Vec<Arg> = whole.free.iter().map(|&var| draft.arg(var)).collect();
        draft.push(Step::Probe(self.probe(table, &args)));
        Ok(())
    }

    /// Adds a store whose table has a column for each free variable, and returns the table.
    fn store(&mut self, draft: &mut Draft, whole: &Formula, span: &Span) -> Result<usize, Error> {
        let (columns, interval) = (&whole.free, span.interval);
        if span.right.free != *columns {
            return Err(self.refuse(whole, "each variable on the left must be on the right too"));
        }
        let right = self.enumerate(&span.right, columns)?;
        let table = self.table(columns.len());
        let conjuncts = span.left.conjuncts();
        let store = if span.direction == Direction::Past {
            let delayed = interval.low > 0 && !conjuncts.is_empty();
            let alive = if delayed { self.table(columns.len()) } else { table };
            let left = conjuncts.iter().map(|part| self.ending(part, alive, columns));
            Store::Since(Since {
                table,
                alive,
                interval,
                right,
                left: left.collect::<Result<_, _>>()?,
            })
        } else {
            let left = conjuncts.iter().map(|part| self.streak(part, span));
            Store::Until(Until { table, interval, right, left: left.collect::<Result<_, _>>()? })
        };
        draft.need(self.program.stores.len());
        self.program.stores.push(store);
        Ok(table)
    }

    fn ending(&mut self, part: &Formula, alive: usize, columns: &[Var]) -> Result<Ending, Error> {
        let layout = IndexLayout { columns: positions(&part.free, columns), running: None };
        let index = self.index(alive, layout);
        let listed = self.attempt(|planner| planner.enumerate(&part.not(), &part.free));
        if listed.is_ok() || part.free.is_empty() {
            return listed.map(|query| Ending::Listed { query, index });
        }
        let mut draft = Draft::default();
        self.declare(&mut draft, &part.free);
        let slots = part.free.iter().map(|&var| draft.arg(var).slot()).collect();
        self.emit(&mut draft, part, &[])?;
        Ok(Ending::Tested { query: draft.query, index, slots })
    }

    fn streak(&mut self, part: &Formula, span: &Span) -> Result<Streak, Error> {
        let mut list = |f: &Formula| self.attempt(|planner| planner.enumerate(f, &part.free));
        let (holds, query) = match list(&part.not()) {
            Ok(query) => (false, query),
            Err(error) => match list(part) {
                Ok(query) => (true, query),
                // A failure matters only for a tuple that the right side is about to give.
                Err(_) => {
                    let soon =
                        span.right.sometime(span.direction, Interval::up_to(span.interval.high));
                    let failure =
                        Formula::and([soon.exists(&others(&soon.free, &part.free)), part.not()]);
                    (false, list(&failure).map_err(|_| error)?)
                }
            },
        };
        let table = self.table(part.free.len());
        Ok(Streak { holds, query, table, columns: positions(&part.free, &span.right.free) })
    }

    pub(super) fn aggregate(&mut self, draft: &mut Draft, sum: &Aggregate) -> Result<(), Error> {
        let Aggregate { over, groups, body, .. } = sum;
        let named = [&groups[..], &[*over]].concat();
        let absent = others(&named, &body.free);
        if !absent.is_empty() && body.truth() != Some(false) {
            return Err(self.unlimited(body, &absent));
        }
        if let Kind::Span(span) = &body.kind
            && (span.direction == Direction::Past || span.interval.is_bounded())
            && let Ok(table) = self.attempt(|planner| planner.store(draft, body, span))
        {
            let over = positions(&[*over], &body.free)[0];
            let probe = self.group_probe(draft, table, sum, over);
            let fold = self.fold(draft, sum);
            draft.push(Step::Summary { probe, over, fold });
            return Ok(());
        }
        let (slots, bound) = (draft.slots.len(), draft.bound.clone());
        let columns = [&named[..], &others(&body.free, &named)].concat();
        self.declare(draft, &others(&columns, groups));
        let start = draft.push(Step::Found);
        self.emit(draft, body, &columns)?;
        draft.slots.truncate(slots);
        draft.bound = bound;
        let groups = groups.iter().map(|&var| draft.arg(var)).collect();
        let (end, fold) = (draft.query.steps.len(), self.fold(draft, sum));
        draft.query.steps[start] = Step::Gather { end, width: columns.len(), groups, fold };
        Ok(())
    }

    /// Finds one group if all its variables are bound. Otherwise has no key, and visits them all.
    fn group_probe(
        &mut self,
        draft: &mut Draft,
        table: usize,
        sum: &Aggregate,
        over: usize,
    ) -> Probe {
        let columns = positions(&sum.groups, &sum.body.free);
        let known = draft.unbound(&sum.groups).is_empty();
        let args = sum.groups.iter().map(|&var| draft.arg(var));
        let (key, rest) = match known {
            true => (args.map(Arg::slot).collect(), Vec::new()),
            false => (Vec::new(), columns.iter().copied().zip(args).collect()),
        };
        let running = (sum.reducer != Reducer::Count).then_some((over, sum.reducer));
        Probe { table, index: Some(self.index(table, IndexLayout { columns, running })), key, rest }
    }

    fn fold(&mut self, draft: &mut Draft, sum: &Aggregate) -> Fold {
        let empty = match (self.variables.kind(sum.result), sum.reducer) {
            (Some(Type::Float), Reducer::Min) => Value::Float(f64::INFINITY),
            (Some(Type::Float), Reducer::Max) => Value::Float(f64::NEG_INFINITY),
            (Some(Type::Float), _) => Value::Float(0.0),
            (Some(Type::Text), _) => Value::text(b""),
            (Some(Type::Regex), _) => Value::Regex(Vec::new().into()),
            (Some(Type::Int) | None, _) => Value::Int(0),
        };
        let empty = sum.groups.is_empty().then(|| self.heap.word(&empty));
        Fold { reducer: sum.reducer, result: draft.arg(sum.result), empty }
    }
}

fn positions(vars: &[Var], columns: &[Var]) -> Vec<usize> {
    vars.iter().filter_map(|var| columns.iter().position(|column| column == var)).collect()
}
