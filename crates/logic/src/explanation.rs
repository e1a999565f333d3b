//! The causes of a result, as the engine stores them.

use smallvec::SmallVec;

use crate::event::{header, next_atom};
use crate::finding::{Cause, Finding, Limit};
use crate::formula::{Formula, Kind};
use crate::heap::Word;
use crate::input::Input;
use crate::limits;
use crate::term::{Term, Test, Variables};
use crate::value::Value;

/// For each of some events: its time point, its time, and the event. One is the usual number.
pub(crate) type Seen = SmallVec<[Word; 6]>;

/// Stands for a predicate in an entry of [`Seen`] that counts events which are left out. The count
/// is where the time would be. Zero says that the list was cut short, by an unknown number.
const OMITTED: usize = u32::MAX as usize;

#[derive(Clone, Default)]
pub(crate) struct Explanation {
    pub seen: Seen,
    /// Indexes into the program's texts.
    pub missing: SmallVec<[usize; 2]>,
}

/// The constants that a formula compares its counts and sums with, by the name of each result.
#[derive(Default)]
pub(crate) struct Thresholds(Vec<(String, Value<'static>)>);

impl Explanation {
    pub fn see(&mut self, point: u64, time: u64, predicate: usize, args: &[Word]) {
        if self.has_room() {
            let head = [Word::natural(point), Word::natural(time), header(predicate, args.len())];
            head.iter().chain(args).for_each(|&word| self.seen.push(word));
        }
    }

    pub fn see_all(&mut self, seen: &[Word]) {
        if !seen.is_empty() && self.has_room() {
            self.seen.extend(seen.iter().copied());
        }
    }

    /// Records that `count` events of a group are not named. `group` tells groups apart.
    pub fn omit(&mut self, group: u64, count: usize) {
        if count > 0 {
            self.see(group, count as u64, OMITTED, &[]);
        }
    }

    pub fn miss(&mut self, text: usize) {
        if !self.missing.contains(&text) {
            self.missing.push(text);
        }
    }

    pub fn merge(&mut self, other: &Self) {
        self.see_all(&other.seen);
        other.missing.iter().for_each(|&text| self.miss(text));
    }

    pub fn finding(&self, point: u64, time: u64, input: &Input, texts: &[String]) -> Finding {
        let mut finding = Finding { point, time: input.time(time), ..Finding::default() };
        let (mut words, mut groups) = (&self.seen[..], Vec::new());
        while let Some(&[point, time]) = words.split_off(..2)
            && let Some((predicate, args)) = next_atom(&mut words)
        {
            let (point, time) = (point.to_natural(), time.to_natural());
            if predicate != OMITTED {
                let event = input.describe(predicate, args);
                let cause = Cause { point, time: input.time(time), event };
                if !finding.causes.contains(&cause) {
                    finding.causes.push(cause);
                }
            } else if !groups.contains(&(point, time)) {
                groups.push((point, time));
                finding.causes_omitted += time;
                finding.causes_cut_short |= time == 0;
            }
        }
        finding.causes.sort_by_key(|cause| cause.point);
        finding.missing = self.missing.iter().map(|&text| texts[text].clone()).collect();
        finding
    }

    /// If there is no room, marks the list as cut short.
    #[inline]
    fn has_room(&mut self) -> bool {
        let has_room = self.seen.len() < limits::CAUSE_WORDS;
        let cut_short = [Word::natural(0), Word::natural(0), header(OMITTED, 0)];
        if !has_room && !self.seen.ends_with(&cut_short) {
            self.seen.extend(cut_short);
        }
        has_room
    }
}

impl Thresholds {
    pub fn of(formula: &Formula, variables: &Variables) -> Self {
        let (mut results, mut compared) = (Vec::new(), Vec::new());
        formula.walk(&mut |part| match &part.kind {
            Kind::Aggregate(sum) => results.push(sum.result),
            Kind::Test(Test::Less | Test::AtMost, args) => {
                if let [Term::Const(limit), Term::Var(var)] | [Term::Var(var), Term::Const(limit)] =
                    &args[..]
                {
                    compared.push((*var, limit.clone()));
                }
            }
            _ => {}
        });
        compared.retain(|(var, _)| results.contains(var));
        compared.dedup();
        Self(compared.into_iter().map(|(var, limit)| (variables.name(var).into(), limit)).collect())
    }

    pub fn has(&self, name: &str) -> bool {
        self.0.iter().any(|(own, _)| own == name)
    }

    /// Puts each of the finding's counts and sums beside its limit.
    pub fn apply(&self, finding: &mut Finding) {
        for (name, limit) in &self.0 {
            if let Some((name, value)) = finding.values.iter().find(|(own, _)| own == name).cloned()
            {
                finding.limits.push(Limit { name, value, limit: limit.clone() });
            }
        }
    }
}
