//! Stated formulas, parsed over one model and joined with their fairness constraints.

use std::sync::Arc;

use super::parse::parse_at;
use super::{Formula, Logic, Parsed, Query, Section, Stated};
use crate::limits::on_time;
use crate::model::Model;
use crate::{Limits, Result};

impl Stated {
    pub(crate) fn parse(&self, model: &Model, limits: &Limits) -> Result<(Section, Parsed)> {
        on_time(limits.deadline)?;
        let logic = match self.section {
            Section::Ctl => Logic::Ctl,
            Section::Ltl => Logic::Ltl,
            Section::Fairness | Section::Invariant => Logic::Plain,
        };
        Ok((self.section, parse_at(&self.text, logic, self.place.as_ref(), model)?))
    }
}

/// The formulas to check, each under all the fairness constraints, and those constraints.
pub(crate) fn queries(parsed: Vec<(Section, Parsed)>) -> (Vec<Query>, Vec<Parsed>) {
    let (fair, specs): (Vec<_>, Vec<_>) =
        parsed.into_iter().partition(|it| it.0 == Section::Fairness);
    let fair = Vec::from_iter(fair.into_iter().map(|(_, constraint)| constraint));
    let shared: Arc<[_]> = fair.iter().map(|constraint| constraint.formula.clone()).collect();
    let queries = specs.into_iter().map(|(section, spec)| match section {
        Section::Invariant => {
            let formula = !Formula::SomeUntil(Box::new([Formula::Const(true), !spec.formula]));
            Query { spec: Parsed { formula, ..spec }, fair: Arc::default() }
        }
        _ => Query { spec, fair: shared.clone() },
    });
    (queries.collect(), fair)
}
