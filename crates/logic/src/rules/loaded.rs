//! A rule that has been checked and planned.

use super::alert::{Alert, Alerter};
use super::analysis;
use super::claim::ViolationFormula;
use super::rule::{Action, Enforcement, Verdict};
use crate::error::Error;
use crate::exact::{Exact, Runs};
use crate::explanation::Thresholds;
use crate::formula::{Formula, Kind};
use crate::plan::{Goal, Planner};
use crate::signature::{Predicate, Source};

pub(super) struct Loaded {
    pub name: String,
    pub action: Action,
    pub enforcement: Enforcement,
    /// Where its events come from.
    pub sources: Vec<Source>,
    /// What must hold at every time point.
    pub invariant: Option<Goal>,
    /// The future operator that a rule about the whole run starts with.
    pub start: Option<usize>,
    pub exact: Option<Exact>,
    pub alerter: Alerter,
    pub broken: bool,
    /// Whether it was reported as impossible to meet, so that the end of the run adds nothing.
    pub impossible: bool,
    /// Whether no more reasons are wanted for a violation that happens, and for one that is refused.
    pub explained: [bool; 2],
}

/// What the rules are checked on.
#[derive(Clone, Copy)]
pub(super) enum Subject {
    /// A guest that is running, and may try to deceive a rule.
    Guest,
    Log(Runs),
}

impl Loaded {
    pub fn new(
        planner: &mut Planner,
        (name, action, alert): (&str, Action, &Alert),
        violation: &ViolationFormula,
        subject: Subject,
    ) -> Result<Self, Error> {
        let (formula, predicates) = (&violation.formula, planner.signature.predicates());
        if let Subject::Guest = subject {
            refuse_what_a_guest_controls(formula, action, predicates)?;
        }
        let mut sources = Vec::new();
        formula.walk(&mut |part: &Formula| {
            if let Kind::Event(number, _) = part.kind {
                sources.push(predicates[number].source);
            }
        });
        sources.sort_unstable();
        sources.dedup();
        let (invariant, start) = match &violation.anywhere {
            Some(vars) => (Some(planner.never(formula, vars)?), None),
            None => (None, Some(planner.at_the_start(&formula.not())?)),
        };
        let exact = match (subject, &violation.of_run) {
            (Subject::Log(runs), Some(whole)) => Exact::new(whole, runs, planner),
            _ => None,
        };
        let (program, mut names) = (&planner.program, Vec::new());
        for goal in invariant.iter().chain(&start.map(Goal::FutureOperator)) {
            program.names(goal, &mut names);
        }
        let thresholds = Thresholds::of(formula, &planner.variables);
        let alerter = Alerter::new(alert, thresholds, names, &program.texts);
        Ok(Self {
            name: name.into(),
            action,
            enforcement: analysis::enforcement(formula, predicates),
            sources,
            invariant,
            start,
            exact,
            alerter: alerter.map_err(|message| Error::new(1, message))?,
            broken: false,
            impossible: false,
            explained: [false; 2],
        })
    }

    /// Whether an event that violates it must not happen.
    pub fn stops(&self) -> bool {
        match self.action {
            Action::Deny => self.enforcement != Enforcement::Judged,
            Action::Kill => true,
            Action::Report => false,
        }
    }

    /// `open` is its number of obligations.
    #[inline]
    pub fn verdict(&self, open: usize) -> Verdict {
        let is_met = self.invariant.is_none() && open == 0;
        match self.exact.as_ref().and_then(|exact| exact.truth) {
            _ if self.broken => Verdict::False,
            truth if is_met || truth == Some(true) => Verdict::True,
            _ => Verdict::Unknown,
        }
    }
}

fn refuse_what_a_guest_controls(
    formula: &Formula,
    action: Action,
    predicates: &[Predicate],
) -> Result<(), Error> {
    if let Some(event) =
        analysis::permit_from_guest(formula, predicates).filter(|_| action != Action::Report)
    {
        return Err(formula.place.error(format!(
            "{} would permit something, but it comes from the guest, which can forge it; \
                 use a table or an event from the host, or set action = \"report\"; \
                 in a SUM, say that each amount is >= 0",
            event.name
        )));
    }
    if let Some(event) = analysis::unreliable_argument(formula, predicates) {
        return Err(formula.place.error(format!(
            "a rule cannot depend on the arguments of {0}, since the guest can change them \
                 after the decision; write {0}(_)",
            event.name
        )));
    }
    Ok(())
}
