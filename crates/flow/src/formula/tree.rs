//! Formulas as trees.

use std::ops::{Not, Range};
use std::sync::Arc;

/// The other operators are written with these.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Formula {
    Const(bool),
    Atom(Atom),
    Not(Box<Formula>),
    And(Vec<Formula>),
    Iff(Box<[Formula; 2]>),
    /// CTL's `EX`.
    SomeNext(Box<Formula>),
    /// CTL's `E [ U ]`.
    SomeUntil(Box<[Formula; 2]>),
    /// CTL's `A [ U ]`.
    AllUntil(Box<[Formula; 2]>),
    /// LTL's `X` or `Y`.
    Adjacent(Time, Box<Formula>),
    /// LTL's `U` or `S`.
    Until(Time, Box<[Formula; 2]>),
}

/// Indices into the model's lists.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Atom {
    StateIn(Vec<usize>),
    EventIn(Vec<usize>),
    Variable(usize),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Time {
    Future,
    Past,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Logic {
    Ctl,
    Ltl,
    /// No temporal operators.
    Plain,
}

#[derive(Debug)]
pub struct Parsed {
    pub text: String,
    pub logic: Logic,
    pub formula: Formula,
    /// Where the text names an atom, and whether it negates it with `!=`.
    pub atoms: Vec<(Range<usize>, Atom, bool)>,
}

/// A formula and the fairness constraints under which it is checked.
pub(crate) struct Query {
    pub spec: Parsed,
    pub fair: Arc<[Formula]>,
}

impl Formula {
    pub(crate) fn any(parts: impl IntoIterator<Item = Formula>) -> Formula {
        !Formula::And(parts.into_iter().map(Not::not).collect())
    }

    pub(crate) fn negated_if(self, negate: bool) -> Formula {
        if negate { !self } else { self }
    }

    pub(crate) fn parts(&self) -> &[Formula] {
        match self {
            Formula::Const(_) | Formula::Atom(_) => &[],
            Formula::And(parts) => parts,
            Formula::Not(only) | Formula::SomeNext(only) | Formula::Adjacent(_, only) => {
                std::slice::from_ref(only)
            }
            Formula::Iff(pair)
            | Formula::SomeUntil(pair)
            | Formula::AllUntil(pair)
            | Formula::Until(_, pair) => &**pair,
        }
    }

    /// Whether it has an operator of LTL, and so speaks of a run rather than a position.
    pub(crate) fn is_linear(&self) -> bool {
        matches!(self, Formula::Adjacent(..) | Formula::Until(..))
            || self.parts().iter().any(Formula::is_linear)
    }
}

impl Not for Formula {
    type Output = Formula;

    fn not(self) -> Formula {
        match self {
            Formula::Const(value) => Formula::Const(!value),
            Formula::Not(inner) => *inner,
            other => Formula::Not(Box::new(other)),
        }
    }
}
