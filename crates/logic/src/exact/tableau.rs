//! A formula as an automaton, by the symbolic tableau of Clarke, Grumberg and Hamaguchi.
//!
//! A state gives a truth value to each atom, to each "at the next point, f" and to each "at the
//! previous point, f". Transitions make those claims come true.

use foldhash::HashMap;

use super::diagram::{ALL, Diagrams, NONE, Point, Set};
use crate::formula::{Direction, Formula, Kind, Span};
use crate::limits;
use crate::plan::{Planner, Query};
use crate::term::Interval;

/// The ways in which a run may go on.
#[derive(Clone, Copy)]
pub(crate) enum Runs {
    /// For ever, as in the three-valued LTL of Bauer, Leucker and Schallhart.
    Endless,
    /// To an end, at which what is still awaited has failed. Rules are judged so.
    Finite,
}

pub(super) struct Tableau {
    pub diagrams: Diagrams,
    /// What a time point is asked, and the states in which the answer is yes.
    pub atoms: Vec<(Query, Set)>,
    transitions: Set,
    /// The states that can come first.
    first: Set,
    /// The states that can come last.
    last: Set,
    /// For each `UNTIL`, the states in which it is not waiting.
    fairness: Vec<Set>,
    variables: usize,
    /// By the text of each subformula.
    known: HashMap<String, Set>,
}

impl Tableau {
    /// Also gives the first states of the runs that satisfy the formula, and of those that do not.
    /// `None` if the formula has variables, or is too large.
    pub fn new(formula: &Formula, planner: &mut Planner) -> Option<(Self, [Set; 2])> {
        is_propositional(formula).then_some(())?;
        let mut tableau = Self {
            diagrams: Diagrams::new(),
            atoms: Vec::new(),
            transitions: ALL,
            first: ALL,
            last: ALL,
            fairness: Vec::new(),
            variables: 0,
            known: HashMap::default(),
        };
        let holds = tableau.states(formula, planner)?;
        let fails = tableau.diagrams.not(holds);
        let starts = [holds, fails].map(|set| tableau.diagrams.and(tableau.first, set));
        Some((tableau, starts))
    }

    /// The states from which a run can go on and make all their claims true.
    pub fn viable(&mut self, runs: Runs) -> Set {
        let Runs::Endless = runs else { return self.reaching(self.last, ALL) };
        let mut viable = ALL;
        loop {
            let before = viable;
            for fair in self.fairness.clone().into_iter().chain([ALL]) {
                let target = self.diagrams.and(viable, fair);
                let reaching = self.reaching(target, viable);
                let earlier = self.predecessors(reaching);
                viable = self.diagrams.and(viable, earlier);
            }
            if viable == before || self.diagrams.is_exhausted() {
                return viable;
            }
        }
    }

    pub fn successors(&mut self, states: Set) -> Set {
        let next = self.diagrams.project(self.transitions, states, Point::This);
        self.diagrams.moved(next, Point::This)
    }

    fn predecessors(&mut self, states: Set) -> Set {
        let next = self.diagrams.moved(states, Point::Next);
        self.diagrams.project(self.transitions, next, Point::Next)
    }

    /// The states from which a path inside `within` leads to `target`.
    fn reaching(&mut self, mut target: Set, within: Set) -> Set {
        loop {
            let earlier = self.predecessors(target);
            let inside = self.diagrams.and(earlier, within);
            let more = self.diagrams.or(target, inside);
            if more == target || self.diagrams.is_exhausted() {
                return target;
            }
            target = more;
        }
    }

    /// The states in which the formula holds.
    fn states(&mut self, formula: &Formula, planner: &mut Planner) -> Option<Set> {
        let text = planner.printer().formula(formula);
        if let Some(&known) = self.known.get(&text) {
            return Some(known);
        }
        let states = match &formula.kind {
            Kind::Not(body) => self.states(body, planner).map(|set| self.diagrams.not(set))?,
            Kind::And(parts) => parts.iter().try_fold(ALL, |all, part| {
                self.states(part, planner).map(|set| self.diagrams.and(all, set))
            })?,
            Kind::Or(parts) => parts.iter().try_fold(NONE, |any, part| {
                self.states(part, planner).map(|set| self.diagrams.or(any, set))
            })?,
            Kind::Shift(direction, Interval::ALL, body) => {
                let (body, claim) = (self.states(body, planner)?, self.variable()?);
                self.tie(claim, *direction, body);
                claim
            }
            Kind::Span(span) if span.interval == Interval::ALL => self.span(span, planner)?,
            // The automaton has no clock. It knows only that an operator with an interval implies
            // the same without one, and is otherwise free to hold or not.
            Kind::Shift(direction, _, body) => {
                self.timed(formula, &body.shift(*direction, Interval::ALL), planner)?
            }
            Kind::Span(span) => {
                let untimed = span.right.span(span.direction, Interval::ALL, &span.left);
                let later = self.timed(formula, &untimed, planner)?;
                let now =
                    if span.interval.low == 0 { self.states(&span.right, planner)? } else { NONE };
                self.diagrams.or(now, later)
            }
            _ => self.atom(formula, planner)?,
        };
        self.known.insert(text, states);
        Some(states)
    }

    fn span(&mut self, span: &Span, planner: &mut Planner) -> Option<Set> {
        let (left, right) = (self.states(&span.left, planner)?, self.states(&span.right, planner)?);
        let beyond = self.variable()?;
        let waits = self.diagrams.and(left, beyond);
        let holds = self.diagrams.or(right, waits);
        self.tie(beyond, span.direction, holds);
        if span.direction == Direction::Future {
            let fails = self.diagrams.not(holds);
            self.fairness.push(self.diagrams.or(fails, right));
        }
        Some(holds)
    }

    fn timed(
        &mut self,
        formula: &Formula,
        untimed: &Formula,
        planner: &mut Planner,
    ) -> Option<Set> {
        let untimed = self.states(untimed, planner)?;
        let in_time = if formula.future { self.variable()? } else { self.atom(formula, planner)? };
        Some(self.diagrams.and(untimed, in_time))
    }

    fn atom(&mut self, formula: &Formula, planner: &mut Planner) -> Option<Set> {
        (self.atoms.len() < limits::EXACT_ATOMS).then_some(())?;
        let holds = self.variable()?;
        self.atoms.push((planner.condition(formula).ok()?, holds));
        if formula.rigid {
            let next = self.diagrams.moved(holds, Point::Next);
            self.require_same(holds, next);
        }
        Some(holds)
    }

    /// Makes `claim` say that the neighbouring state is among `states`.
    fn tie(&mut self, claim: Set, direction: Direction, states: Set) {
        let denied = self.diagrams.not(claim);
        if direction == Direction::Future {
            let next = self.diagrams.moved(states, Point::Next);
            self.require_same(claim, next);
            self.last = self.diagrams.and(self.last, denied);
        } else {
            let next = self.diagrams.moved(claim, Point::Next);
            self.require_same(next, states);
            self.first = self.diagrams.and(self.first, denied);
        }
    }

    fn require_same(&mut self, a: Set, b: Set) {
        let same = self.diagrams.same(a, b);
        self.transitions = self.diagrams.and(self.transitions, same);
    }

    fn variable(&mut self) -> Option<Set> {
        self.variables += 1;
        let var = 2 * self.variables as u32;
        (self.variables <= limits::EXACT_VARIABLES).then(|| self.diagrams.node((var, NONE, ALL)))
    }
}

/// A quantifier round a lone event, as in `p(_)`, still makes an atom.
fn is_propositional(formula: &Formula) -> bool {
    match &formula.kind {
        Kind::Exists(_, body) => matches!(body.kind, Kind::Event(..)),
        Kind::Aggregate(_) => false,
        kind => kind.children().into_iter().all(is_propositional),
    }
}
