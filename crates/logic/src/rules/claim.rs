//! What a rule says: a formula, or a pattern filled in with events.

use super::alert;
use crate::error::Error;
use crate::formula::Direction::{Future, Past};
use crate::formula::{Aggregate, Formula, Kind};
use crate::plan::{Planner, within};
use crate::syntax::{Dialect, Parser};
use crate::term::{Interval, Reducer, Term, Test, UNNAMED, Var, others};
use crate::value::{Type, Value};

/// Every string is a formula, except that `within` and `per` are lengths of time such as `10s`.
/// A variable that two formulas of a pattern share stands for the same value in both.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Claim {
    /// The formula describes a violation.
    Never(String),
    /// The formula is about the whole run, from its first time point.
    Holds(String),
    /// No `event` at a later time point than `after`.
    NeverAfter { event: String, after: String, within: Option<String> },
    /// No `event` unless `after` came at an earlier time point.
    OnlyAfter { event: String, after: String, within: Option<String> },
    /// At most `count` of `event` in any period, for each value of the variables in `by`.
    AtMost { event: String, count: u32, per: Option<String>, by: Vec<String> },
    /// After each `event` must come `response`.
    MustFollow { event: String, response: String, within: Option<String> },
}

/// A claim as a formula that describes its violation.
pub(super) struct ViolationFormula {
    pub formula: Formula,
    /// Its variables, if it is checked at every time point. `None` if only at the first.
    pub anywhere: Option<Vec<Var>>,
    /// What must hold of the whole run, if the claim was made so.
    pub of_run: Option<Formula>,
}

impl ViolationFormula {
    pub fn of_run(formula: &Formula, planner: &Planner) -> Result<Self, Error> {
        if !formula.free.is_empty() {
            let names = planner.printer().named(&formula.free);
            return Err(formula.place.error(format!(
                "a formula about the whole run can have no free variable, and this has {names}; \
                 write, for example, G forall x:p. …"
            )));
        }
        let (violation, of_run) = (formula.not(), Some(formula.clone()));
        Ok(match &violation.kind {
            Kind::Span(span)
                if (span.direction, span.interval) == (Future, Interval::ALL)
                    && span.left.truth() == Some(true) =>
            {
                Self { formula: span.right.clone(), anywhere: Some(Vec::new()), of_run }
            }
            _ => Self { formula: violation, anywhere: None, of_run },
        })
    }
}

impl Claim {
    /// The claim as a policy file states it, one key to a line.
    pub fn text(&self) -> String {
        let (name, event, other, key, period) = match self {
            Self::Never(formula) => return format!("never: {formula}"),
            Self::Holds(formula) => return format!("holds: {formula}"),
            Self::NeverAfter { event, after, within } => {
                ("never-after", event, format!("after: {after}"), "within", within)
            }
            Self::OnlyAfter { event, after, within } => {
                ("only-after", event, format!("after: {after}"), "within", within)
            }
            Self::MustFollow { event, response, within } => {
                ("must-follow", event, format!("response: {response}"), "within", within)
            }
            Self::AtMost { event, count, per, by } => {
                let by =
                    if by.is_empty() { String::new() } else { format!("\nby: {}", by.join(", ")) };
                ("at-most", event, format!("count: {count}{by}"), "per", per)
            }
        };
        let period = period.as_ref().map(|period| format!("\n{key}: {period}")).unwrap_or_default();
        format!("{name}: {event}\n{other}{period}")
    }

    /// What the claim asks for, as a sentence.
    pub fn meaning(&self) -> String {
        let with = |words: &str, period: &Option<String>| {
            period.as_ref().map(|period| format!(" {words} {period}")).unwrap_or_default()
        };
        match self {
            Self::Never(_) => "The formula must not hold at any time point.".into(),
            Self::Holds(_) => "The formula must hold of the whole run.".into(),
            Self::NeverAfter { event, after, within } => {
                format!("No {event} may come{} after {after}.", with("within", within))
            }
            Self::OnlyAfter { event, after, within } => {
                format!("{event} may come only{} after {after}.", with("within", within))
            }
            Self::MustFollow { event, response, within } => {
                format!("Each {event} must be followed by {response}{}.", with("within", within))
            }
            Self::AtMost { event, count, per, by } => {
                let each = with("for each", &(!by.is_empty()).then(|| by.join(" and ")));
                format!("At most {count} of {event}{}{each}.", with("in any period of", per))
            }
        }
    }

    pub(super) fn violation_formula(
        &self,
        planner: &mut Planner,
    ) -> Result<ViolationFormula, Error> {
        let mut parser = Parser::new(planner.signature, &mut planner.variables, Dialect::Rule);
        let (first, second, period) = match self {
            Self::Never(formula) | Self::Holds(formula) => (formula, None, &None),
            Self::NeverAfter { event, after: other, within }
            | Self::OnlyAfter { event, after: other, within }
            | Self::MustFollow { event, response: other, within } => (event, Some(other), within),
            Self::AtMost { event, per, .. } => (event, None, per),
        };
        let event = parser.parse(first)?;
        let mut columns = parser.columns();
        let other = second.map_or(Ok(Formula::constant(true)), |text| parser.parse(text))?;
        let other = other.exists(&others(&other.free, &event.free));
        let key = if let Self::AtMost { .. } = self { "per" } else { "within" };
        let period = period.as_ref().map(|text| alert::period(key, text)).transpose();
        let period = period.map_err(|message| Error::new(1, message))?;
        let interval = period.map_or(Interval::ALL, Interval::up_to);
        let mut earlier = || {
            within(&mut planner.variables, interval, |recent| {
                Formula::and([other.clone(), recent])
                    .sometime(Past, interval)
                    .shift(Past, Interval::ALL)
            })
        };
        let condition = match self {
            Self::Holds(_) => return ViolationFormula::of_run(&event, planner),
            Self::Never(_) => Formula::constant(true),
            Self::NeverAfter { .. } => earlier(),
            Self::OnlyAfter { .. } => earlier().not(),
            Self::MustFollow { .. } => other.sometime(Future, interval).not(),
            Self::AtMost { count, by, .. } => {
                let is_taken = columns.iter().any(|&var| planner.variables.name(var) == "count");
                let name = if is_taken { "occurrences" } else { "count" };
                let result = planner.variables.fresh(name, Some(Type::Int));
                columns.push(result);
                too_many(planner, &event, (result, *count), period, by)?
            }
        };
        let formula = Formula::and([event, condition]);
        Ok(ViolationFormula { formula, anywhere: Some(columns), of_run: None })
    }
}

/// More than `most` occurrences of `event` in the period that ends now. `result` is their number.
fn too_many(
    planner: &mut Planner,
    event: &Formula,
    (result, most): (Var, u32),
    period: Option<u64>,
    by: &[String],
) -> Result<Formula, Error> {
    let group = |name: &String| {
        let var = event.free.iter().find(|&&var| planner.variables.name(var) == name);
        var.copied().ok_or_else(|| event.place.error(format!("the event has no variable {name}")))
    };
    let mut groups = by.iter().map(group).collect::<Result<Vec<_>, _>>()?;
    groups.sort_unstable();
    groups.dedup();
    let high = period.unwrap_or(u64::MAX).checked_sub(period.is_some().into());
    let high = high.ok_or_else(|| event.place.error("the period must be longer than zero"))?;

    let own = others(&event.free, &groups);
    let (_, parts) =
        planner.flatten(&Formula::new(Kind::Exists(own, event.clone()), &event.place), |_| true);
    let over = planner.variables.fresh(UNNAMED, Some(Type::Int));
    let node = |kind| Formula::new(kind, &event.place);
    // An aggregation counts distinct tuples, so each occurrence takes its time point with it.
    let occurrence = Formula::and(
        parts.into_iter().chain([node(Kind::Test(Test::Point, vec![Term::Var(over)]))]),
    );
    let body = occurrence.sometime(Past, Interval::up_to(high));
    let count =
        node(Kind::Aggregate(Aggregate { result, reducer: Reducer::Count, over, groups, body }));
    let exceeds =
        node(Kind::Test(Test::Less, vec![Term::Const(Value::Int(most.into())), Term::Var(result)]));
    Ok(Formula::and([count, exceeds]))
}
