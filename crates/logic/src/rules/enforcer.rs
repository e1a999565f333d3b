//! Judges rules one time point at a time, and can refuse one.

use super::clause::{Clause, Pending};
use super::loaded::Loaded;
use super::obligations::{Held, Obligations};
use super::progress::{Answer, Progress};
use super::rule::{Action, Decision, Enforcement, Outcome, Verdict, Violation};
use crate::engine::Engine;
use crate::error::Fault;
use crate::finding::{Deadline, Finding};
use crate::input::Input;
use crate::options::Options;
use crate::plan::{Planner, Program};
use crate::signature::Source;

/// Put the events of a time point into [`Self::input`], then call [`Self::attempt`] to ask whether
/// they may happen, or [`Self::observe`] if they already have. Times are in milliseconds.
///
/// ```
/// use skep_logic::{Action, Claim, Enforcer, Rule, Signature};
///
/// let claim = Claim::Never("send() AND ONCE secret()".into());
/// let rules = [Rule { name: "no-leak".into(), claim, action: Action::Deny, alert: Default::default() }];
/// let mut enforcer = Enforcer::new(Signature::parse("secret() send()")?, &rules, 1 << 20)?;
/// for (name, refused) in [("send", false), ("secret", false), ("send", true)] {
///     let event = enforcer.input().event(name.as_bytes())?;
///     enforcer.input().add(event, &[])?;
///     assert_eq!(enforcer.attempt(0).refused, refused);
/// }
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct Enforcer {
    pub(super) program: Program,
    pub(super) rules: Vec<Loaded>,
    pub(super) engine: Engine,
    pub(super) obligations: Obligations,
    memory: usize,
    pub(super) time: u64,
    pub(super) is_for_log: bool,
    explains_once: bool,
    /// What the newest time point does.
    changes: Changes,
    /// Whether those changes wait to be settled.
    is_proposed: bool,
    scratch: Scratch,
}

/// What a time point would do to the obligations.
#[derive(Default)]
struct Changes {
    met: Vec<usize>,
    /// What remains of the rules and of the clauses that woke, and the rule of each.
    clauses: Vec<Clause>,
    rules: Vec<usize>,
}

/// When a violation happened. Each has the number of a time point.
#[derive(Clone, Copy)]
enum When {
    Point(u64),
    Due(u64, u64, Deadline),
}

/// Lists that are used again at each time point, to save allocating them.
#[derive(Default)]
struct Scratch {
    event_keys: Vec<u64>,
    woken: Vec<usize>,
    answers: Vec<Answer>,
}

impl Enforcer {
    pub(super) fn assemble(planner: Planner, rules: Vec<Loaded>, options: Options) -> Self {
        let (engine, program) = Engine::new(planner, options.explain);
        let mut obligations = Obligations::new(&program, rules.len());
        for (number, rule) in rules.iter().enumerate() {
            if let Some(operator) = rule.start {
                let first =
                    Pending { operator, from: 0, until: u64::MAX, values: Default::default() };
                obligations.insert(&program, number, Clause::of(first));
            }
        }
        Self {
            program,
            rules,
            engine,
            obligations,
            memory: options.memory,
            time: 0,
            is_for_log: false,
            explains_once: false,
            changes: Changes::default(),
            is_proposed: false,
            scratch: Scratch::default(),
        }
    }

    /// Gives values and causes only for the first violation of each rule with each outcome, which
    /// makes a repeated refusal cheap.
    pub fn explain_once(&mut self) {
        self.explains_once = true;
    }

    #[inline]
    pub fn input(&mut self) -> &mut Input {
        &mut self.engine.input
    }

    /// For each rule: its name, how far refusal upholds it, and where its events come from.
    pub fn rules(&self) -> impl Iterator<Item = (&str, Enforcement, &[Source])> {
        self.rules.iter().map(|rule| (rule.name.as_str(), rule.enforcement, &rule.sources[..]))
    }

    /// Asks whether the input's events may happen at `time`. If they may, they have happened. If
    /// not, because of a rule, a fault or the memory cap, it is as if they had never been tried.
    pub fn attempt(&mut self, time: u64) -> Decision {
        let decision = self.propose(time);
        self.settle(true);
        decision
    }

    /// Like [`Self::attempt`], for events that someone else may yet refuse. The next call must be
    /// to [`Self::settle`].
    pub fn propose(&mut self, time: u64) -> Decision {
        self.decide(time, true)
    }

    /// Keeps the proposed events if they `happened` and were not refused, and else forgets them.
    pub fn settle(&mut self, happened: bool) {
        if !std::mem::take(&mut self.is_proposed) {
            return;
        }
        if !happened {
            return self.engine.roll_back();
        }
        self.changes.met.iter().for_each(|&place| drop(self.obligations.remove(place)));
        for (clause, &rule) in self.changes.clauses.drain(..).zip(&self.changes.rules) {
            if clause.is_violation() {
                self.rules[rule].broken = true;
            } else {
                self.obligations.insert(&self.program, rule, clause);
            }
        }
        let points = &mut self.engine.points;
        points.drop_before(points.end().saturating_sub(self.program.history));
    }

    /// Records events that have happened. After a fault, later answers cannot be trusted.
    pub fn observe(&mut self, time: u64) -> Decision {
        let decision = self.decide(time, false);
        self.settle(true);
        decision
    }

    /// Whether any rule waits for something to happen.
    pub fn has_future(&self) -> bool {
        !self.program.future_operators.is_empty()
    }

    /// The time from which [`Self::advance`] may find a violation.
    pub fn deadline(&self) -> Option<u64> {
        self.obligations.first_deadline().map(|(last, _)| last + 1)
    }

    /// Lets time pass with no event, and returns the violations of the deadlines that it passes.
    /// Time never goes back: an earlier time counts as the latest one seen.
    #[inline]
    pub fn advance(&mut self, time: u64) -> Vec<Violation> {
        let time = time.min(crate::limits::TIME);
        if time <= self.time {
            return Vec::new();
        }
        self.time = time;
        self.expire(time)
    }

    /// Like [`Self::advance`], but an event that was delayed can still come with its own time.
    pub fn expire(&mut self, time: u64) -> Vec<Violation> {
        let mut violations = Vec::new();
        while let Some((due, place)) = self.obligations.first_deadline().filter(|due| due.0 < time)
        {
            let Held { rule, mut clause, .. } = self.obligations.remove(place);
            if drop_expired(&self.program, &mut clause, due + 1) {
                continue;
            }
            if clause.is_violation() {
                self.rules[rule].broken = true;
                let when = When::Due(self.engine.points.end(), due, Deadline::Missed);
                violations.extend(self.violation(rule, &clause, when, false));
            } else {
                self.obligations.insert(&self.program, rule, clause);
            }
        }
        violations
    }

    /// Ends the run, and returns the violations of all that was still awaited.
    pub fn finish(&mut self) -> Vec<Violation> {
        let none = Obligations::new(&self.program, self.rules.len());
        let last = self.engine.points.end().saturating_sub(1);
        let mut unmet = Vec::new();
        for (rule, mut clause) in std::mem::replace(&mut self.obligations, none).into_clauses() {
            let when = match clause.alternatives.iter().map(|pending| pending.until).max() {
                Some(due) if due != u64::MAX => When::Due(last, due, Deadline::AfterTheEnd),
                _ => When::Point(last),
            };
            if !drop_expired(&self.program, &mut clause, u128::MAX) && !self.rules[rule].impossible
            {
                self.rules[rule].broken = true;
                unmet.push((rule, clause, when));
            }
        }
        unmet.sort_by_key(|(rule, clause, _)| (clause.explanation.seen.first().copied(), *rule));
        let told =
            unmet.iter().map(|(rule, clause, when)| self.violation(*rule, clause, *when, false));
        told.flatten().collect()
    }

    /// For each rule, the violations that were not told since they repeat an earlier one.
    pub fn repeats(&self) -> impl Iterator<Item = u64> {
        self.rules.iter().map(|rule| rule.alerter.repeats)
    }

    /// The verdict on each rule.
    pub fn verdicts(&self) -> impl Iterator<Item = Verdict> {
        self.rules.iter().zip(&self.obligations.open).map(|(rule, &open)| rule.verdict(open))
    }

    /// The verdict on all the rules together.
    #[inline]
    pub fn verdict(&self) -> Verdict {
        self.verdicts().min().unwrap_or(Verdict::True)
    }

    /// The bytes that count towards the memory cap.
    pub fn bytes(&self) -> usize {
        self.engine.bytes() + self.obligations.bytes
    }

    fn decide(&mut self, time: u64, may_refuse: bool) -> Decision {
        let mut violations = self.advance(time);
        let point = self.engine.points.end();
        self.engine.push(self.time, |marks| {
            self.obligations.mark(marks);
            marks.keep(self.rules.iter().flat_map(|rule| rule.alerter.runs.keys().flatten()));
        });
        self.engine.begin_trial(may_refuse);
        self.engine.prepare_all(&self.program, point);
        self.progress(point, if may_refuse { 1 } else { usize::MAX });
        let fault = self.engine.check_fault().and_then(|()| self.check_memory()).err();

        let mut refused = may_refuse && fault.is_some();
        if self.changes.violated().next().is_some()
            && matches!(fault, None | Some(Fault::Memory(_)))
        {
            let changes = std::mem::take(&mut self.changes);
            refused |= may_refuse && changes.violated().any(|(rule, _)| self.rules[rule].stops());
            for (rule, clause) in changes.violated() {
                if !refused || self.rules[rule].stops() {
                    violations.extend(self.violation(rule, clause, When::Point(point), refused));
                }
            }
            self.changes = changes;
        }
        if self.is_for_log && !refused && fault.is_none() {
            self.step_exact(point, &mut violations);
        }
        if refused {
            self.engine.roll_back();
        }
        self.is_proposed = !refused;
        Decision { refused, violations, fault }
    }

    #[inline]
    fn progress(&mut self, point: u64, enough: usize) {
        let Self { program, engine, obligations, time, .. } = self;
        let Changes { met, clauses, rules } = &mut self.changes;
        let Scratch { event_keys, woken, answers } = &mut self.scratch;
        met.clear();
        clauses.clear();
        rules.clear();
        obligations.keys_of(&engine.points.get(point).words, event_keys);
        obligations.woken(event_keys, woken);
        let (time, remains, spare) = (*time, clauses, answers);
        let mut progress = Progress {
            program,
            engine,
            obligations,
            event_keys,
            point,
            time,
            enough,
            remains,
            spare,
        };
        for &place in woken.iter() {
            let Held { rule, clause, .. } = obligations.get(place);
            progress.clause(clause);
            let is_same = |new: &mut Clause| new.alternatives == clause.alternatives;
            if progress.remains.extract_if(rules.len().., is_same).count() == 0 {
                met.push(place);
            }
            rules.resize(progress.remains.len(), *rule);
        }
        for (number, rule) in self.rules.iter().enumerate() {
            if let Some(goal) = &rule.invariant {
                progress.goal(goal);
                rules.resize(progress.remains.len(), number);
            }
        }
    }

    #[inline]
    fn check_memory(&self) -> Result<(), Fault> {
        let Changes { met, clauses, .. } = &self.changes;
        if self.bytes() + clauses.iter().map(Clause::bytes).sum::<usize>() <= self.memory {
            return Ok(());
        }
        let stays = |place| met.binary_search(&place).is_err();
        let is_new = |clause: &&Clause| {
            !clause.is_violation()
                && !self.obligations.find(&clause.alternatives).is_some_and(stays)
        };
        let more: usize = clauses.iter().filter(is_new).map(Clause::bytes).sum();
        let less: usize = met.iter().map(|&place| self.obligations.get(place).bytes).sum();
        if self.bytes() + more - less > self.memory {
            Err(Fault::Memory(self.memory))
        } else {
            Ok(())
        }
    }

    /// Reports each rule that has just become impossible to meet, though it still waits.
    fn step_exact(&mut self, point: u64, violations: &mut Vec<Violation>) {
        for number in 0..self.rules.len() {
            let rule = &mut self.rules[number];
            let Some(exact) = rule.exact.as_mut().filter(|_| !rule.broken) else { continue };
            exact.step(&mut self.engine, point);
            if exact.truth == Some(false) && self.changes.violated().all(|(own, _)| own != number) {
                (rule.broken, rule.impossible) = (true, true);
                let mut told =
                    self.violation(number, &Clause::default(), When::Point(point), false);
                let missing = "any way to go on that would meet the formula";
                told.iter_mut().for_each(|told| told.finding.missing.push(missing.into()));
                violations.extend(told);
            }
        }
    }

    /// `None` if it repeats one that was told.
    fn violation(
        &mut self,
        rule: usize,
        clause: &Clause,
        when: When,
        refused: bool,
    ) -> Option<Violation> {
        let (rule, input, texts) = (&mut self.rules[rule], &self.engine.input, &self.program.texts);
        let (point, time, deadline) = match when {
            When::Point(point) => (point, self.time, None),
            When::Due(point, time, deadline) => (point, time, Some(deadline)),
        };
        if self.is_for_log && rule.alerter.is_repeat(&clause.values, time) {
            return None;
        }
        let outcome = match rule.action {
            Action::Kill => Outcome::Killed,
            Action::Report => Outcome::Reported,
            Action::Deny if refused => Outcome::Refused,
            Action::Deny => Outcome::Broken,
        };
        let mut finding = Finding { point, time: input.time(time), ..Finding::default() };
        if !std::mem::replace(&mut rule.explained[usize::from(refused)], self.explains_once) {
            let value = |&(name, word): &(usize, _)| {
                (texts[name].clone(), input.heap.value(word).into_owned())
            };
            finding = clause.explanation.finding(point, time, input, texts);
            finding.values = clause.values.iter().map(value).collect();
            finding.deadline = deadline;
            rule.alerter.complete(&mut finding);
        }
        Some(Violation { rule: rule.name.clone(), outcome, finding })
    }
}

/// Drops the alternatives whose time ran out before `time`. True if that meets the clause.
fn drop_expired(program: &Program, clause: &mut Clause, time: impl Into<u128>) -> bool {
    let time = time.into();
    let mut met = false;
    clause.alternatives.retain(|pending| {
        let (operator, lapsed) =
            (&program.future_operators[pending.operator], u128::from(pending.until) < time);
        if lapsed {
            met |= !operator.strong;
            clause.explanation.miss(operator.text);
        }
        !lapsed
    });
    met
}

impl Changes {
    #[inline]
    fn violated(&self) -> impl Iterator<Item = (usize, &Clause)> {
        self.rules.iter().copied().zip(&self.clauses).filter(|(_, clause)| clause.is_violation())
    }
}
