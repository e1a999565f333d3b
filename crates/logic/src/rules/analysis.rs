//! What can be told of a rule before any event: whether refusal upholds it, and whether it depends
//! on something that a guest controls. Every function takes a formula that describes a violation.

use super::rule::Enforcement;
use crate::formula::{Direction, Formula, Kind};
use crate::signature::{Predicate, Source};
use crate::term::{Reducer, Term, Test, Var};

pub(super) fn enforcement(violation: &Formula, predicates: &[Predicate]) -> Enforcement {
    let mut operators = Vec::new();
    future_operators(violation, true, &mut operators);
    // Otherwise a rule such as `G (a -> X b)` would refuse every event but one.
    let refusal_suffices = needs_an_act(violation, predicates)
        && operators.iter().all(|operator| match &operator.kind {
            Kind::Shift(_, _, body) => needs_an_act(body, predicates),
            Kind::Not(inner) => match &inner.kind {
                Kind::Shift(_, interval, body) => {
                    interval.low == 0 && needs_an_act(&body.not(), predicates)
                }
                _ => needs_an_act(operator, predicates),
            },
            _ => needs_an_act(operator, predicates),
        });
    let waits = operators.iter().any(|operator| matches!(operator.kind, Kind::Not(_)));
    match (refusal_suffices, waits) {
        (true, false) => Enforcement::Full,
        (true, true) if can_be_an_act(violation) => Enforcement::Partial,
        _ => Enforcement::Judged,
    }
}

/// Collects each future operator, negated where it stands under a negation.
fn future_operators(formula: &Formula, positive: bool, out: &mut Vec<Formula>) {
    if formula.future {
        if let Kind::Shift(..) | Kind::Span(_) = formula.kind {
            out.push(if positive { formula.clone() } else { formula.not() });
        }
        let positive = positive != matches!(formula.kind, Kind::Not(_));
        formula
            .kind
            .children()
            .into_iter()
            .for_each(|child| future_operators(child, positive, out));
    }
}

/// Whether the formula can come true at a time point only through an event that can be refused.
fn needs_an_act(formula: &Formula, predicates: &[Predicate]) -> bool {
    let needs = |formula: &Formula| needs_an_act(formula, predicates);
    match &formula.kind {
        Kind::Event(predicate, _) => predicates[*predicate].refusable,
        Kind::And(parts) => parts.iter().any(needs),
        Kind::Or(parts) => parts.iter().all(needs),
        Kind::Exists(_, body) => needs(body),
        Kind::Shift(Direction::Future, ..) => true,
        Kind::Span(span) if span.direction == Direction::Future => needs(&span.right),
        Kind::Not(inner) => match &inner.kind {
            Kind::Shift(Direction::Future, ..) => true,
            Kind::Span(span) if span.direction == Direction::Future => {
                needs(&span.left.not()) || span.interval.low == 0 && needs(&span.right.not())
            }
            _ => false,
        },
        _ => false,
    }
}

/// False if only a deadline or the end of the run can make the formula true.
fn can_be_an_act(formula: &Formula) -> bool {
    match &formula.kind {
        Kind::And(parts) => parts.iter().all(can_be_an_act),
        Kind::Or(parts) => parts.iter().any(can_be_an_act),
        Kind::Exists(_, body) | Kind::Shift(_, _, body) => can_be_an_act(body),
        Kind::Span(span) => can_be_an_act(&span.right),
        Kind::Not(inner) => match &inner.kind {
            Kind::Span(span) => {
                span.direction == Direction::Past || span.left.truth() != Some(true)
            }
            _ => true,
        },
        _ => true,
    }
}

/// An event from the guest whose occurrence could turn a violation into none.
pub(super) fn permit_from_guest<'a>(
    formula: &Formula,
    predicates: &'a [Predicate],
) -> Option<&'a Predicate> {
    let mut found = Vec::new();
    permits(formula, Some(true), &mut found);
    found.into_iter().map(|number| &predicates[number]).find(|event| event.source == Source::Guest)
}

/// Collects the events that stand anywhere but in a positive place. `None` means both kinds.
fn permits(formula: &Formula, positive: Option<bool>, out: &mut Vec<usize>) {
    match &formula.kind {
        Kind::Event(predicate, _) if positive != Some(true) => out.push(*predicate),
        Kind::Not(body) => permits(body, positive.map(|positive| !positive), out),
        Kind::Aggregate(sum) => permits(&sum.body, None, out),
        Kind::And(parts) => {
            for part in parts {
                match &part.kind {
                    Kind::Aggregate(sum)
                        if (sum.reducer == Reducer::Count
                            || sum.reducer == Reducer::Sum
                                && is_never_negative(sum.over, &sum.body))
                            && only_bounded_below(sum.result, parts) =>
                    {
                        permits(&sum.body, positive, out);
                    }
                    _ => permits(part, positive, out),
                }
            }
        }
        kind => kind.children().into_iter().for_each(|child| permits(child, positive, out)),
    }
}

/// Whether the formula holds only where `amount >= 0`, and says so in those words.
fn is_never_negative(amount: Var, formula: &Formula) -> bool {
    match &formula.kind {
        Kind::And(parts) => parts.iter().any(|part| is_never_negative(amount, part)),
        Kind::Exists(_, body) | Kind::Shift(_, _, body) => is_never_negative(amount, body),
        Kind::Span(span) => is_never_negative(amount, &span.right),
        Kind::Test(Test::Less | Test::AtMost, args) => {
            matches!(&args[..], [Term::Const(least), Term::Var(bounded)]
                if *bounded == amount && least.to_float().is_some_and(|least| least >= 0.0))
        }
        _ => false,
    }
}

/// Whether the conjuncts, apart from the one that computes `count`, say just `N < count` of it.
fn only_bounded_below(count: Var, conjuncts: &[Formula]) -> bool {
    let uses: Vec<_> = conjuncts.iter().filter(|part| part.free.contains(&count)).collect();
    let is_bound = |part: &&Formula| matches!(&part.kind, Kind::Test(Test::Less | Test::AtMost, args) if matches!(args[..], [Term::Const(_), Term::Var(_)]));
    uses.len() == 2 && uses.iter().any(is_bound)
}

/// An event whose arguments the formula depends on, although the guest can change them.
pub(super) fn unreliable_argument<'a>(
    formula: &Formula,
    predicates: &'a [Predicate],
) -> Option<&'a Predicate> {
    let (mut uses, mut events) = (Vec::new(), Vec::new());
    // An event whose arguments are all quantified on the spot says nothing about them.
    let mut discarded: Vec<Var> = Vec::new();
    formula.walk(&mut |part| {
        part.kind.terms().iter().for_each(|term| term.variables(&mut uses));
        match &part.kind {
            Kind::Event(number, _) if !predicates[*number].reliable => {
                events.push((*number, part.clone()))
            }
            Kind::Exists(vars, body) if body.size == 1 => discarded.extend(vars),
            Kind::Aggregate(sum) => uses.extend(&sum.groups),
            _ => {}
        }
    });
    let is_idle = |term: &Term| {
        term.as_var().is_some_and(|var| {
            discarded.contains(&var) || uses.iter().filter(|&&used| used == var).count() == 1
        })
    };
    let mut used = events.into_iter().filter(|(_, event)| !event.kind.terms().iter().all(is_idle));
    used.next().map(|(number, _)| &predicates[number])
}
