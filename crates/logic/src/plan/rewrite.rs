//! Other ways to say a `SINCE` or `UNTIL`, which make its table finite or smaller.

use super::draft::Draft;
use super::planner::Planner;
use crate::formula::{Direction, Formula, Kind, Span};
use crate::term::{Function, Interval, Term, Test, UNNAMED, Var, Variables, others};
use crate::value::{Type, Value};

impl Planner<'_> {
    pub(super) fn equivalents(&mut self, span: &Span) -> Vec<Formula> {
        let with = |right: &Formula| right.span(span.direction, span.interval, &span.left);
        let mut found = Vec::new();
        if let Kind::Or(parts) = &span.right.kind {
            found.push(Formula::or(parts.iter().map(with)));
        }
        // A comparison is the same at all times, so it can wait until its variables are bound.
        let (vars, parts) = self.flatten(&span.right, |_| true);
        let timed = parts.iter().filter(|part| !part.rigid).flat_map(|part| part.free.clone());
        let timed: Vec<Var> = timed.collect();
        let (inside, outside): (Vec<_>, Vec<_>) =
            parts.into_iter().partition(|part| others(&part.free, &timed).is_empty());
        if !outside.is_empty() {
            let inside = with(&Formula::and(inside));
            found.push(Formula::and([inside].into_iter().chain(outside)).exists(&vars));
        }
        found.extend(self.once_not(span));
        found
    }

    /// `ONCE NOT f`, the heart of `HISTORICALLY f`: either `f` fails now, or it started to hold
    /// just after a time point that is still in the interval.
    fn once_not(&mut self, span: &Span) -> Option<Formula> {
        let (fails, holds) = (&span.right, span.right.not());
        let is_once = span.direction == Direction::Past && span.left.truth() == Some(true);
        if !is_once || span.interval.low > 0 || holds.triggers().is_none() {
            return None;
        }
        let start = |before: Formula| {
            let before =
                Formula::and([fails.clone(), before]).shift(Direction::Past, Interval::ALL);
            Formula::and([holds.clone(), before]).sometime(Direction::Past, span.interval)
        };
        let recent = within(&mut self.variables, span.interval, start);
        Some(Formula::or([fails.clone(), recent]))
    }

    /// The same operator, kept only for tuples that the surrounding formula will ask about, or did.
    /// For the past this means looking ahead, so rules cannot use it.
    pub(super) fn guarded(&self, draft: &Draft, whole: &Formula, span: &Span) -> Option<Span> {
        if !self.guards || !span.interval.is_bounded() || draft.context.is_empty() {
            return None;
        }
        let context = Formula::and(draft.context.iter().cloned());
        let guard = context.exists(&others(&context.free, &whole.free));
        let guard = guard.sometime(span.direction.opposite(), Interval::up_to(span.interval.high));
        Some(Span { right: Formula::and([guard, span.right.clone()]), ..span.clone() })
    }

    /// The conjuncts of `formula`, with the `EXISTS` of each `chosen` one taken out in front.
    pub fn flatten(
        &mut self,
        formula: &Formula,
        chosen: fn(&Formula) -> bool,
    ) -> (Vec<Var>, Vec<Formula>) {
        let (mut vars, mut parts) = (Vec::new(), Vec::new());
        let mut pending = vec![formula.clone()];
        while let Some(part) = pending.pop() {
            match &part.kind {
                Kind::And(inner) => pending.extend(inner.iter().rev().cloned()),
                // Two uses of one `LET` share their variables, so each gets new ones here.
                Kind::Exists(old, body) if chosen(&part) => {
                    let new: Vec<Var> = old.iter().map(|&var| self.variables.copy(var)).collect();
                    let renamed =
                        |var| old.iter().position(|&o| o == var).map_or(var, |at| new[at]);
                    pending.push(body.rename(&renamed));
                    vars.extend(new);
                }
                _ => parts.push(part),
            }
        }
        (vars, parts)
    }
}

/// Copies into each `SINCE` or `UNTIL` of a conjunction the filters on variables that it supplies.
/// Then `send() AND (ONCE read(f)) AND secret(f)` neither keeps nor scans every file that was read.
pub(super) fn narrowed(parts: &[Formula], bound: &[Var]) -> Vec<Formula> {
    let events = parts.iter().filter(|part| part.triggers().is_some());
    let known: Vec<Var> = events.flat_map(|part| &part.free).chain(bound).copied().collect();
    let narrow = |part: &Formula| {
        let Kind::Span(span) = &part.kind else { return part.clone() };
        let applies = |filter: &&Formula| {
            // `equivalents` may take a quantified filter out again, and the two would never agree.
            let mut plain = filter.rigid;
            filter.walk(&mut |part| {
                plain &= !matches!(part.kind, Kind::Exists(..) | Kind::Aggregate(_))
            });
            let supplied = !others(&filter.free, &known).is_empty();
            plain
                && supplied
                && others(&filter.free, &span.right.free).is_empty()
                && !filter.divides()
        };
        let right =
            Formula::and([&span.right].into_iter().chain(parts.iter().filter(applies)).cloned());
        right.span(span.direction, span.interval, &span.left)
    };
    parts.iter().map(narrow).collect()
}

/// `wrap(f)`, where `f` holds at the time points that are at most `interval.high` before now.
pub(crate) fn within(
    variables: &mut Variables,
    interval: Interval,
    wrap: impl FnOnce(Formula) -> Formula,
) -> Formula {
    if !interval.is_bounded() {
        return wrap(Formula::constant(true));
    }
    let test = |test, args| Formula::new(Kind::Test(test, args), &Default::default());
    let times @ [then, now] = [(); 2].map(|()| variables.fresh(UNNAMED, Some(Type::Int)));
    let age = Term::Apply(Function::Subtract, vec![Term::Var(now), Term::Var(then)]);
    let recent = test(Test::AtMost, vec![age, Term::Const(Value::Int(interval.high as i64))]);
    let at = |var| test(Test::Time, vec![Term::Var(var)]);
    Formula::and([wrap(at(then)), at(now), recent]).exists(&times)
}
