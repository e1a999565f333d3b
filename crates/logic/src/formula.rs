//! The one syntax tree of both logics.
//!
//! The constructors keep a normal form. Constants are folded, `NOT` never stands before `AND`, `OR`
//! or `NOT`, and each `EXISTS` sits as deep as it can, which keeps tables narrow.

use std::ops::Deref;
use std::rc::Rc;

use crate::error::Position;
use crate::term::{Interval, Reducer, Term, Test, Var};

#[derive(Clone)]
pub(crate) struct Formula(Rc<Node>);

pub(crate) struct Node {
    pub kind: Kind,
    pub place: Position,
    /// Sorted.
    pub free: Vec<Var>,
    /// Whether it has a future operator.
    pub future: bool,
    /// Whether its truth is the same at every time point.
    pub rigid: bool,
    pub size: usize,
    pub depth: usize,
}

/// In an atom other than a comparison, every argument is a variable or a constant.
#[derive(Clone)]
pub(crate) enum Kind {
    Event(usize, Vec<Term>),
    Lookup(usize, Vec<Term>),
    Test(Test, Vec<Term>),
    Not(Formula),
    And(Vec<Formula>),
    Or(Vec<Formula>),
    Exists(Vec<Var>, Formula),
    /// `PREV` or `NEXT`.
    Shift(Direction, Interval, Formula),
    Span(Span),
    Aggregate(Aggregate),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Direction {
    Past,
    Future,
}

/// `left SINCE right` or `left UNTIL right`.
#[derive(Clone)]
pub(crate) struct Span {
    pub direction: Direction,
    pub interval: Interval,
    pub left: Formula,
    pub right: Formula,
}

/// `result <- reducer over; groups body`.
#[derive(Clone)]
pub(crate) struct Aggregate {
    pub result: Var,
    pub reducer: Reducer,
    pub over: Var,
    pub groups: Vec<Var>,
    pub body: Formula,
}

impl Direction {
    pub fn opposite(self) -> Self {
        if self == Self::Past { Self::Future } else { Self::Past }
    }
}

impl Kind {
    pub fn children(&self) -> Vec<&Formula> {
        match self {
            Self::Event(..) | Self::Lookup(..) | Self::Test(..) => Vec::new(),
            Self::Not(body) | Self::Exists(_, body) | Self::Shift(_, _, body) => vec![body],
            Self::And(parts) | Self::Or(parts) => parts.iter().collect(),
            Self::Span(span) => vec![&span.left, &span.right],
            Self::Aggregate(aggregate) => vec![&aggregate.body],
        }
    }

    pub fn terms(&self) -> &[Term] {
        match self {
            Self::Event(_, terms) | Self::Lookup(_, terms) | Self::Test(_, terms) => terms,
            _ => &[],
        }
    }
}

impl Deref for Formula {
    type Target = Node;

    fn deref(&self) -> &Node {
        &self.0
    }
}

impl Formula {
    /// A node as given, with no simplification.
    pub fn new(kind: Kind, place: &Position) -> Self {
        let children = kind.children();
        let mut free: Vec<Var> = children.iter().flat_map(|child| child.free.clone()).collect();
        kind.terms().iter().for_each(|term| term.variables(&mut free));
        match &kind {
            Kind::Exists(bound, _) => free.retain(|var| !bound.contains(var)),
            Kind::Aggregate(sum) => free = [&[sum.result], &sum.groups[..]].concat(),
            _ => {}
        }
        free.sort_unstable();
        free.dedup();
        let direction = match kind {
            Kind::Shift(direction, ..) | Kind::Span(Span { direction, .. }) => Some(direction),
            _ => None,
        };
        let timed = matches!(
            kind,
            Kind::Event(..) | Kind::Test(Test::Time | Test::Seconds | Test::Point, _)
        );
        Self(Rc::new(Node {
            free,
            future: direction == Some(Direction::Future) || children.iter().any(|f| f.future),
            rigid: !timed && direction.is_none() && children.iter().all(|f| f.rigid),
            size: 1 + children.iter().map(|f| f.size).sum::<usize>(),
            depth: 1 + children.iter().map(|f| f.depth).max().unwrap_or(0),
            place: place.clone(),
            kind,
        }))
    }

    pub fn constant(truth: bool) -> Self {
        Self::new(if truth { Kind::And(vec![]) } else { Kind::Or(vec![]) }, &Position::default())
    }

    pub fn truth(&self) -> Option<bool> {
        match &self.kind {
            Kind::And(parts) if parts.is_empty() => Some(true),
            Kind::Or(parts) if parts.is_empty() => Some(false),
            _ => None,
        }
    }

    pub fn not(&self) -> Self {
        match &self.kind {
            Kind::Not(body) => body.clone(),
            Kind::And(parts) => Self::or(parts.iter().map(Self::not)),
            Kind::Or(parts) => Self::and(parts.iter().map(Self::not)),
            _ => Self::new(Kind::Not(self.clone()), &self.place),
        }
    }

    pub fn and(parts: impl IntoIterator<Item = Self>) -> Self {
        Self::join(true, parts.into_iter().flat_map(|part| part.conjuncts()).collect())
    }

    pub fn or(parts: impl IntoIterator<Item = Self>) -> Self {
        Self::join(false, parts.into_iter().flat_map(|part| part.disjuncts()).collect())
    }

    fn join(all: bool, parts: Vec<Self>) -> Self {
        match &parts[..] {
            [] => Self::constant(all),
            [only] => only.clone(),
            _ if parts.iter().any(|part| part.truth() == Some(!all)) => Self::constant(!all),
            [first, ..] => {
                let place = first.place.clone();
                Self::new(if all { Kind::And(parts) } else { Kind::Or(parts) }, &place)
            }
        }
    }

    pub fn conjuncts(&self) -> Vec<Self> {
        if let Kind::And(parts) = &self.kind { parts.clone() } else { vec![self.clone()] }
    }

    pub fn disjuncts(&self) -> Vec<Self> {
        if let Kind::Or(parts) = &self.kind { parts.clone() } else { vec![self.clone()] }
    }

    /// `EXISTS vars. self`.
    pub fn exists(&self, vars: &[Var]) -> Self {
        let mut vars: Vec<Var> = self.free.iter().copied().filter(|v| vars.contains(v)).collect();
        let body = match &self.kind {
            _ if vars.is_empty() => return self.clone(),
            Kind::Or(parts) => return Self::or(parts.iter().map(|part| part.exists(&vars))),
            Kind::Shift(direction, interval, body) => {
                return body.exists(&vars).shift(*direction, *interval);
            }
            Kind::Exists(inner, body) => return body.exists(&[&vars[..], inner].concat()),
            Kind::And(parts) => {
                let shared = |var: &Var| parts.iter().filter(|f| f.free.contains(var)).count() > 1;
                let private: Vec<Var> = vars.extract_if(.., |var| !shared(var)).collect();
                Self::and(parts.iter().map(|part| part.exists(&private)))
            }
            Kind::Span(span) => {
                let inner: Vec<_> = vars.extract_if(.., |v| !span.left.free.contains(v)).collect();
                span.right.exists(&inner).span(span.direction, span.interval, &span.left)
            }
            _ => self.clone(),
        };
        if vars.is_empty() { body } else { Self::new(Kind::Exists(vars, body), &self.place) }
    }

    /// `PREV self` or `NEXT self`.
    pub fn shift(&self, direction: Direction, interval: Interval) -> Self {
        match self.truth() {
            Some(false) => self.clone(),
            _ => Self::new(Kind::Shift(direction, interval, self.clone()), &self.place),
        }
    }

    /// `left SINCE self` or `left UNTIL self`.
    pub fn span(&self, direction: Direction, interval: Interval, left: &Self) -> Self {
        match &self.kind {
            _ if self.truth() == Some(false) => self.clone(),
            _ if self.rigid && interval.low == 0 && direction == Direction::Past => self.clone(),
            // `ONCE ONCE f` would copy a table at every time point, and says no more than `ONCE f`.
            Kind::Span(inner)
                if inner.direction == direction
                    && [left.truth(), inner.left.truth()] == [Some(true); 2]
                    && [interval.low, inner.interval.low] == [0; 2]
                    && [interval, inner.interval].contains(&Interval::ALL) =>
            {
                inner.right.sometime(direction, Interval::ALL)
            }
            _ => {
                let span = Span { direction, interval, left: left.clone(), right: self.clone() };
                Self::new(Kind::Span(span), &self.place)
            }
        }
    }

    /// `ONCE self` or `EVENTUALLY self`.
    pub fn sometime(&self, direction: Direction, interval: Interval) -> Self {
        self.span(direction, interval, &Self::constant(true))
    }

    /// `HISTORICALLY self` or `ALWAYS self`.
    pub fn always(&self, direction: Direction, interval: Interval) -> Self {
        self.not().sometime(direction, interval).not()
    }

    /// Replaces variables, bound or free.
    pub fn rename(&self, new: &impl Fn(Var) -> Var) -> Self {
        let terms = |terms: &[Term]| terms.iter().map(|term| term.rename(new)).collect();
        let parts = |parts: &[Self]| parts.iter().map(|part| part.rename(new)).collect();
        let vars = |vars: &[Var]| vars.iter().copied().map(new).collect();
        let kind = match &self.kind {
            Kind::Event(predicate, args) => Kind::Event(*predicate, terms(args)),
            Kind::Lookup(predicate, args) => Kind::Lookup(*predicate, terms(args)),
            Kind::Test(test, args) => Kind::Test(test.clone(), terms(args)),
            Kind::Not(body) => Kind::Not(body.rename(new)),
            Kind::And(all) => Kind::And(parts(all)),
            Kind::Or(any) => Kind::Or(parts(any)),
            Kind::Exists(bound, body) => Kind::Exists(vars(bound), body.rename(new)),
            Kind::Shift(way, interval, body) => Kind::Shift(*way, *interval, body.rename(new)),
            Kind::Span(span) => Kind::Span(Span {
                left: span.left.rename(new),
                right: span.right.rename(new),
                ..*span
            }),
            Kind::Aggregate(sum) => Kind::Aggregate(Aggregate {
                result: new(sum.result),
                reducer: sum.reducer,
                over: new(sum.over),
                groups: vars(&sum.groups),
                body: sum.body.rename(new),
            }),
        };
        Self::new(kind, &self.place)
    }

    /// Events of which one must occur now for the formula to hold now, if there are such.
    pub fn triggers(&self) -> Option<Vec<&Self>> {
        match &self.kind {
            Kind::Event(..) => Some(vec![self]),
            Kind::Exists(_, body) => body.triggers(),
            Kind::And(parts) => parts.iter().find_map(Self::triggers),
            Kind::Or(parts) => {
                Some(parts.iter().map(Self::triggers).collect::<Option<Vec<_>>>()?.concat())
            }
            _ => None,
        }
    }

    /// Whether evaluating it could divide by zero.
    pub fn divides(&self) -> bool {
        self.kind.terms().iter().any(Term::divides)
            || self.kind.children().iter().any(|child| child.divides())
    }

    /// Calls `visit` on this formula and on every part of it.
    pub fn walk(&self, visit: &mut impl FnMut(&Self)) {
        visit(self);
        self.kind.children().into_iter().for_each(|child| child.walk(visit));
    }
}
