//! Makes an enforcer from rules, or from a formula file.

use super::alert::Alert;
use super::claim::ViolationFormula;
use super::enforcer::Enforcer;
use super::loaded::{Loaded, Subject};
use super::rule::{Action, Rule, RuleError};
use crate::error::Error;
use crate::exact::Runs;
use crate::options::Options;
use crate::plan::Planner;
use crate::signature::Signature;
use crate::syntax::{Dialect, Parser};

impl Enforcer {
    /// For a running guest. `memory` caps the bytes that a run can make the enforcer remember.
    pub fn new(signature: Signature, rules: &[Rule], memory: usize) -> Result<Self, RuleError> {
        Self::for_rules(&signature, rules, memory, Subject::Guest)
    }

    /// For a log, which is only [observed](Self::observe). No guest can change what it says, so a
    /// rule may use any event and any argument.
    pub fn for_log(signature: Signature, rules: &[Rule], memory: usize) -> Result<Self, RuleError> {
        let mut enforcer = Self::for_rules(&signature, rules, memory, Subject::Log(Runs::Finite))?;
        enforcer.is_for_log = true;
        Ok(enforcer)
    }

    /// For one formula about the whole of a log that may go on for ever.
    pub fn for_formula(
        signature: Signature,
        formula: &str,
        options: Options,
    ) -> Result<Self, Error> {
        let mut planner = Planner::new(&signature, Dialect::MonPoly);
        let formula =
            Parser::new(&signature, &mut planner.variables, Dialect::MonPoly).parse(formula)?;
        let formula = if options.negate { formula.not() } else { formula };
        let violation = ViolationFormula::of_run(&formula, &planner)?;
        let rule = ("formula", Action::Deny, &Alert::default());
        let rule = Loaded::new(&mut planner, rule, &violation, Subject::Log(Runs::Endless))?;
        let mut enforcer = Self::assemble(planner, vec![rule], options);
        enforcer.is_for_log = true;
        Ok(enforcer)
    }

    fn for_rules(
        signature: &Signature,
        rules: &[Rule],
        memory: usize,
        subject: Subject,
    ) -> Result<Self, RuleError> {
        let mut planner = Planner::new(signature, Dialect::Rule);
        let load = |(index, Rule { name, claim, action, alert }): (usize, &Rule)| {
            let violation = claim.violation_formula(&mut planner);
            violation
                .and_then(|found| {
                    Loaded::new(&mut planner, (name, *action, alert), &found, subject)
                })
                .map_err(|error| RuleError { index, name: name.clone(), message: error.message })
        };
        let loaded = rules.iter().enumerate().map(load).collect::<Result<_, _>>()?;
        Ok(Self::assemble(planner, loaded, Options { negate: false, explain: true, memory }))
    }
}
