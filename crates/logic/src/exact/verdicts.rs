//! Follows a run through the tableau, for the formula and for its negation at once.

use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use super::diagram::{ALL, NONE, Node, Set};
use super::tableau::{Runs, Tableau};
use crate::engine::{Engine, Results};
use crate::formula::Formula;
use crate::plan::Planner;
use crate::saved::WrongState;

pub(crate) struct Exact {
    tableau: Tableau,
    viable: Set,
    /// The states that the next time point can have if the run satisfies the formula, and if not.
    states: [Set; 2],
    /// Set once every way to go on gives the same answer.
    pub truth: Option<bool>,
    /// Steps already worked out, by the states and by the atoms that held.
    steps: HashMap<([Set; 2], u64), After>,
    results: Results,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct SavedExact {
    /// Numbered from 2, after the two constants. Each refers only to earlier ones.
    nodes: Vec<Node>,
    states: [Set; 2],
    truth: Option<bool>,
    exhausted: bool,
}

/// The states and the truth after a time point.
type After = ([Set; 2], Option<bool>);

const REMEMBERED_STEPS: usize = 1 << 16;

impl Exact {
    /// `None` if the formula has variables, or is too large.
    pub fn new(formula: &Formula, runs: Runs, planner: &mut Planner) -> Option<Self> {
        let (mut tableau, states) = Tableau::new(formula, planner)?;
        let viable = tableau.viable(runs);
        let (steps, results) = Default::default();
        let is_whole = !tableau.diagrams.is_exhausted();
        is_whole.then_some(Self { tableau, viable, states, truth: None, steps, results })
    }

    /// Takes in the time point that the engine has prepared.
    pub fn step(&mut self, engine: &mut Engine, point: u64) {
        if self.truth.is_some() || self.tableau.diagrams.is_exhausted() {
            return;
        }
        let mut held = 0;
        for (bit, (query, _)) in self.tableau.atoms.iter().enumerate() {
            engine.solve(query, point, 1, &mut self.results);
            held |= u64::from(self.results.count > 0) << bit;
        }
        let known = self.steps.get(&(self.states, held)).copied();
        (self.states, self.truth) = known.unwrap_or_else(|| self.work_out(held));
    }

    fn work_out(&mut self, held: u64) -> After {
        let Tableau { diagrams, atoms, .. } = &mut self.tableau;
        let mut seen = self.viable;
        for (bit, &(_, holds)) in atoms.iter().enumerate() {
            let literal = if held >> bit & 1 == 1 { holds } else { diagrams.not(holds) };
            seen = diagrams.and(seen, literal);
        }
        let now = self.states.map(|states| diagrams.and(states, seen));
        let next = now.map(|states| self.tableau.successors(states));
        let truth = match now {
            _ if self.tableau.diagrams.is_exhausted() => None,
            [NONE, _] => Some(false),
            [_, NONE] => Some(true),
            _ => None,
        };
        if self.steps.len() == REMEMBERED_STEPS {
            self.steps.clear();
        }
        self.steps.insert((self.states, held), (next, truth));
        (next, truth)
    }

    pub fn save(&self) -> SavedExact {
        let (mut nodes, mut numbers) = (Vec::new(), HashMap::default());
        let states = self.states.map(|set| self.export(set, &mut nodes, &mut numbers));
        SavedExact {
            nodes,
            states,
            truth: self.truth,
            exhausted: self.tableau.diagrams.is_exhausted(),
        }
    }

    /// `None` if the run that was saved had given up on exact verdicts.
    pub fn load(mut self, saved: SavedExact) -> Result<Option<Self>, WrongState> {
        let mut sets = vec![NONE, ALL];
        let get = |sets: &[Set], number: Set| sets.get(number as usize).copied().ok_or(WrongState);
        for (var, low, high) in saved.nodes {
            sets.push(self.tableau.diagrams.node((var, get(&sets, low)?, get(&sets, high)?)));
        }
        self.states = [get(&sets, saved.states[0])?, get(&sets, saved.states[1])?];
        self.truth = saved.truth;
        Ok((!saved.exhausted).then_some(self))
    }

    fn export(&self, set: Set, nodes: &mut Vec<Node>, numbers: &mut HashMap<Set, Set>) -> Set {
        if let Some(known) = numbers.get(&set).copied().or((set <= ALL).then_some(set)) {
            return known;
        }
        let (var, low, high) = self.tableau.diagrams.nodes[set as usize];
        let node = (var, self.export(low, nodes, numbers), self.export(high, nodes, numbers));
        nodes.push(node);
        numbers.insert(set, nodes.len() as Set + 1);
        nodes.len() as Set + 1
    }
}
