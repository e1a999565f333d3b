//! An enforcer's state, in a form that another process can load. This is a stored format.

use serde::{Deserialize, Serialize};

use super::clause::{Clause, Pending};
use super::enforcer::Enforcer;
use super::obligations::Obligations;
use crate::engine::SavedEngine;
use crate::exact::SavedExact;
use crate::explanation::Explanation;
use crate::heap::Word;
use crate::saved::{Loader, SavedValue, SavedWords, Saver, WrongState};

/// All that an enforcer remembers.
#[derive(Serialize, Deserialize)]
pub struct SavedEnforcer {
    time: u64,
    rules: Vec<SavedRule>,
    obligations: Vec<SavedClause>,
    engine: SavedEngine,
    values: Vec<SavedValue>,
}

#[derive(Serialize, Deserialize)]
struct SavedRule {
    broken: bool,
    impossible: bool,
    exact: Option<SavedExact>,
    /// The key of each run of violations, and the time of its latest.
    runs: Vec<(SavedWords, u64)>,
}

#[derive(Serialize, Deserialize)]
struct SavedClause {
    rule: usize,
    /// The operator, the times from and until which it counts, and the values.
    alternatives: Vec<(usize, u64, u64, SavedWords)>,
    seen: SavedWords,
    missing: Vec<usize>,
    names: Vec<usize>,
    values: SavedWords,
}

impl Enforcer {
    pub fn save(&self) -> SavedEnforcer {
        let mut saver = Saver::new(&self.engine.input.heap);
        let rules = self.rules.iter().map(|rule| SavedRule {
            broken: rule.broken,
            impossible: rule.impossible,
            exact: rule.exact.as_ref().map(|exact| exact.save()),
            runs: rule.alerter.runs.iter().map(|(key, &last)| (saver.words(key), last)).collect(),
        });
        let rules = rules.collect();
        let mut held: Vec<_> = self.obligations.iter().collect();
        // Deadlines are cheapest to index in the order of time.
        held.sort_by_key(|held| {
            let due = held.clause.alternatives.iter().map(|pending| pending.until).min();
            (due, held.clause.explanation.seen.first().copied())
        });
        let obligations =
            held.iter().map(|held| save(held.rule, &held.clause, &mut saver)).collect();
        let engine = self.engine.save(&self.program, &mut saver);
        SavedEnforcer { time: self.time, rules, obligations, engine, values: saver.values }
    }

    /// Goes on from a saved state. This enforcer must be new, and have the same rules.
    pub fn load(&mut self, saved: SavedEnforcer) -> Result<(), WrongState> {
        let loader = Loader::new(saved.values, &mut self.engine.input.heap)?;
        if saved.rules.len() != self.rules.len() {
            return Err(WrongState);
        }
        for (rule, saved) in self.rules.iter_mut().zip(saved.rules) {
            (rule.broken, rule.impossible) = (saved.broken, saved.impossible);
            if let Some((exact, saved)) = rule.exact.take().zip(saved.exact) {
                rule.exact = exact.load(saved)?;
            }
            for (key, last) in saved.runs {
                rule.alerter.runs.insert(loader.words(&key)?, last);
            }
        }
        self.obligations = Obligations::new(&self.program, self.rules.len());
        for clause in saved.obligations {
            let operators = self.program.future_operators.len();
            let fits = clause.rule < self.rules.len()
                && clause.alternatives.iter().all(|pending| pending.0 < operators)
                && clause
                    .missing
                    .iter()
                    .chain(&clause.names)
                    .all(|&n| n < self.program.texts.len());
            fits.then_some(()).ok_or(WrongState)?;
            self.obligations.insert(&self.program, clause.rule, load(clause, &loader)?);
        }
        self.time = saved.time;
        self.engine.load(saved.engine, &loader)
    }
}

fn save(rule: usize, clause: &Clause, saver: &mut Saver) -> SavedClause {
    let pending = |own: &Pending| (own.operator, own.from, own.until, saver.words(&own.values));
    SavedClause {
        rule,
        alternatives: clause.alternatives.iter().map(pending).collect(),
        seen: saver.words(&clause.explanation.seen),
        missing: clause.explanation.missing.to_vec(),
        names: clause.values.iter().map(|&(name, _)| name).collect(),
        values: saver.words(clause.values.iter().map(|(_, word)| word)),
    }
}

fn load(saved: SavedClause, loader: &Loader) -> Result<Clause, WrongState> {
    let pending = |(operator, from, until, values): (_, _, _, SavedWords)| {
        Ok(Pending { operator, from, until, values: loader.words(&values)? })
    };
    let values: Vec<Word> = loader.words(&saved.values)?;
    let mut clause = Clause {
        alternatives: saved.alternatives.into_iter().map(pending).collect::<Result<_, _>>()?,
        explanation: Explanation {
            seen: loader.words(&saved.seen)?,
            missing: saved.missing.into(),
        },
        values: saved.names.into_iter().zip(values).collect(),
    };
    // The order depends on the words, which are new.
    clause.alternatives.sort();
    Ok(clause)
}
