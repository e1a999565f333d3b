//! What the planner makes and the engine runs.

use crate::formula::Direction;
use crate::heap::Word;
use crate::term::{Function, Interval, Reducer, Test};

pub(crate) type Slot = usize;

/// All that an engine needs to know of its formulas.
#[derive(Default)]
pub(crate) struct Program {
    /// What each slot starts with. Constants live in slots too.
    pub slots: Vec<Word>,
    pub tables: Vec<Layout>,
    pub stores: Vec<Store>,
    pub future_operators: Vec<FutureOperator>,
    /// The predicates that are tables, each with the table that holds its rows.
    pub lookups: Vec<(usize, usize)>,
    /// The stores that the queries of all goals read. See [`Query::needs`].
    pub needs: Vec<(usize, i64)>,
    /// Subformulas and variables as text, for explanations.
    pub texts: Vec<String>,
    /// For each predicate, whether any formula names it.
    pub wanted: Vec<bool>,
    /// How many earlier time points `PREV` can reach.
    pub history: u64,
}

#[derive(Default)]
pub(crate) struct Query {
    pub steps: Vec<Step>,
    /// The stores that it reads, each with the distance in time points at which it reads it.
    pub needs: Vec<(usize, i64)>,
    /// How many later time points `NEXT` reaches.
    pub ahead: u64,
    /// The longest interval of any `NEXT`.
    pub next_within: u64,
}

/// Each step that succeeds goes on to the next, once for every way in which it does.
pub(crate) enum Step {
    /// `index` indexes the events of a time point that has too many to scan.
    Event {
        predicate: usize,
        args: Vec<Arg>,
        index: Option<Probe>,
    },
    Probe(Probe),
    Assign(Slot, Expr),
    Compare {
        test: Test,
        left: Expr,
        right: Expr,
    },
    Compute {
        test: Test,
        args: Vec<Arg>,
    },
    /// Runs the steps up to `end` only to learn whether they succeed.
    Check {
        expect: bool,
        end: usize,
        text: Option<usize>,
    },
    /// Ends the steps of a check.
    Found,
    Branch(Vec<usize>),
    Jump(usize),
    /// Moves to the neighbouring time point, if it is at a distance within the interval.
    Shift(Direction, Interval),
    /// Aggregates a group of a table.
    Summary {
        probe: Probe,
        over: usize,
        fold: Fold,
    },
    /// Aggregates what the steps up to `end` emit: the groups, the value, then the other variables.
    Gather {
        end: usize,
        width: usize,
        groups: Vec<Arg>,
        fold: Fold,
    },
    Emit(Vec<Slot>),
}

#[derive(Clone, Copy)]
pub(crate) enum Arg {
    Same(Slot),
    Bind(Slot),
}

pub(crate) enum Expr {
    Slot(Slot),
    Apply(Function, Vec<Expr>),
}

/// A look-up of the rows that agree with the slots in `key`.
pub(crate) struct Probe {
    pub table: usize,
    /// `None` if the key is the whole row.
    pub index: Option<usize>,
    pub key: Vec<Slot>,
    /// How to treat the other columns.
    pub rest: Vec<(usize, Arg)>,
}

pub(crate) struct Fold {
    pub reducer: Reducer,
    pub result: Arg,
    /// The result when there are no groups and nothing to aggregate.
    pub empty: Option<Word>,
}

pub(crate) struct Layout {
    pub width: usize,
    pub indexes: Vec<IndexLayout>,
}

#[derive(Clone, PartialEq)]
pub(crate) struct IndexLayout {
    pub columns: Vec<usize>,
    /// A column of which each group keeps a running result.
    pub running: Option<(usize, Reducer)>,
}

pub(crate) enum Store {
    /// The events of one predicate at a time point with many events.
    EventIndex {
        predicate: usize,
        table: usize,
    },
    Since(Since),
    Until(Until),
}

pub(crate) struct Since {
    pub table: usize,
    /// Tuples that `left` has not ended, including those still too young. Often the same table.
    pub alive: usize,
    pub interval: Interval,
    pub right: Query,
    pub left: Vec<Ending>,
}

/// One conjunct on the left of `SINCE`. Its index groups the live rows by the conjunct's variables.
pub(crate) enum Ending {
    /// The query emits the keys for which the conjunct fails.
    Listed { query: Query, index: usize },
    /// The query succeeds if the conjunct holds for the key in `slots`.
    Tested { query: Query, index: usize, slots: Vec<Slot> },
}

pub(crate) struct Until {
    pub table: usize,
    pub interval: Interval,
    pub right: Query,
    pub left: Vec<Streak>,
}

/// One conjunct on the left of `UNTIL`, and for how long it has held.
pub(crate) struct Streak {
    /// Whether the query emits the keys for which it holds, or those for which it fails.
    pub holds: bool,
    pub query: Query,
    pub table: usize,
    /// The columns of the `UNTIL` that form the key.
    pub columns: Vec<usize>,
}

impl Program {
    /// Adds to `out` the names of the variables that a violation of `goal` may give values for.
    pub fn names<'a>(&'a self, goal: &Goal, out: &mut Vec<&'a str>) {
        match goal {
            Goal::Constant(_) => {}
            Goal::All(parts) | Goal::Any(parts) => parts.iter().for_each(|p| self.names(p, out)),
            Goal::Each(each) => {
                out.extend(each.columns.iter().map(|&(_, name)| self.texts[name].as_str()));
                self.names(&each.body, out);
            }
            Goal::FutureOperator(number) => match &self.future_operators[*number].shape {
                Shape::Next(body) => self.names(body, out),
                Shape::Until { left, right } => {
                    [left, right].iter().for_each(|p| self.names(p, out))
                }
            },
        }
    }
}

impl Arg {
    pub fn slot(self) -> Slot {
        let (Self::Same(slot) | Self::Bind(slot)) = self;
        slot
    }
}

pub(crate) enum Goal {
    Constant(bool),
    All(Vec<Goal>),
    Any(Vec<Goal>),
    Each(Box<Each>),
    FutureOperator(usize),
}

/// The body must hold for every result of the query, or for one.
pub(crate) struct Each {
    pub every: bool,
    pub query: Query,
    /// The slot of each variable that the query emits, and its name among the program's texts.
    pub columns: Vec<(Slot, usize)>,
    pub body: Goal,
}

pub(crate) struct FutureOperator {
    pub shape: Shape,
    /// Whether something must happen. If not, the operator is met when its time runs out.
    pub strong: bool,
    pub interval: Interval,
    /// The slots whose values each instance carries.
    pub captured: Vec<Slot>,
    /// The only events that can change an instance, if there are such.
    pub watches: Option<Vec<Watch>>,
    pub text: usize,
}

pub(crate) enum Shape {
    Next(Goal),
    /// If the operator is not strong, this is the dual operator: `left` releases `right`.
    Until {
        left: Goal,
        right: Goal,
    },
}

/// Events of one predicate whose `columns` hold the instance's values at `captures`.
pub(crate) struct Watch {
    pub predicate: usize,
    pub columns: Vec<usize>,
    pub captures: Vec<usize>,
}
