//! The small parts of a formula: variables and their types, terms, tests and intervals.

use crate::value::{Type, Value};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Var(usize);

#[derive(Clone)]
pub(crate) enum Term {
    Var(Var),
    Const(Value<'static>),
    Apply(Function, Vec<Term>),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Function {
    Add,
    Subtract,
    Multiply,
    Divide,
    Modulo,
    Negate,
    Convert(Type),
    Year,
    Month,
    Day,
    Date,
}

/// The named functions, with the types of their argument and result.
pub(crate) const FUNCTIONS: [(&str, Function, Type, Type); 12] = {
    use Type::{Float, Int, Regex, Text};
    [
        ("f2i", Function::Convert(Int), Float, Int),
        ("s2i", Function::Convert(Int), Text, Int),
        ("i2f", Function::Convert(Float), Int, Float),
        ("s2f", Function::Convert(Float), Text, Float),
        ("i2s", Function::Convert(Text), Int, Text),
        ("f2s", Function::Convert(Text), Float, Text),
        ("r2s", Function::Convert(Text), Regex, Text),
        ("s2r", Function::Convert(Regex), Text, Regex),
        ("YEAR", Function::Year, Float, Int),
        ("MONTH", Function::Month, Float, Int),
        ("DAY_OF_MONTH", Function::Day, Float, Int),
        ("FORMAT_DATE", Function::Date, Float, Text),
    ]
};

/// A computed predicate.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum Test {
    Equal,
    Less,
    AtMost,
    Substring,
    /// The arguments are a text, a pattern, and one for each listed group of the pattern.
    Matches(Syntax, Vec<usize>),
    Prime,
    InRange,
    Under,
    /// The time in milliseconds, which `ts` gives in a rule.
    Time,
    /// The time in whole seconds, which `ts` gives in a formula file, as in MonPoly.
    Seconds,
    Point,
}

/// The computed predicates that are written like events, with the types of their arguments.
pub(crate) static TESTS: [(&str, Test, &[Type]); 7] = [
    ("ts", Test::Time, &[Type::Int]),
    ("tp", Test::Point, &[Type::Int]),
    ("prime", Test::Prime, &[Type::Int]),
    ("regex", Test::Matches(Syntax::Perl, Vec::new()), &[Type::Text; 2]),
    ("glob", Test::Matches(Syntax::Glob, Vec::new()), &[Type::Text; 2]),
    ("in_range", Test::InRange, &[Type::Text; 2]),
    ("under", Test::Under, &[Type::Text; 2]),
];

/// The language of a pattern.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Syntax {
    /// That of OCaml's `Str`, which MonPoly uses.
    Ocaml,
    Perl,
    Glob,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Reducer {
    Count,
    Sum,
    Min,
    Max,
    Mean,
    Median,
}

pub(crate) const REDUCERS: [(&str, Reducer); 6] = [
    ("CNT", Reducer::Count),
    ("SUM", Reducer::Sum),
    ("MIN", Reducer::Min),
    ("MAX", Reducer::Max),
    ("AVG", Reducer::Mean),
    ("MED", Reducer::Median),
];

/// Distances in milliseconds, both ends included.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Interval {
    pub low: u64,
    pub high: u64,
}

impl Interval {
    pub const ALL: Self = Self { low: 0, high: u64::MAX };

    pub fn up_to(high: u64) -> Self {
        Self { low: 0, high }
    }

    pub fn is_bounded(self) -> bool {
        self.high != u64::MAX
    }

    pub fn contains(self, distance: u64) -> bool {
        (self.low..=self.high).contains(&distance)
    }
}

impl Term {
    pub fn variables(&self, out: &mut Vec<Var>) {
        match self {
            Self::Var(var) => out.push(*var),
            Self::Const(_) => {}
            Self::Apply(_, args) => args.iter().for_each(|arg| arg.variables(out)),
        }
    }

    pub fn rename(&self, new: &impl Fn(Var) -> Var) -> Self {
        match self {
            Self::Var(var) => Self::Var(new(*var)),
            Self::Const(_) => self.clone(),
            Self::Apply(f, args) => Self::Apply(*f, args.iter().map(|a| a.rename(new)).collect()),
        }
    }

    pub fn divides(&self) -> bool {
        match self {
            Self::Apply(Function::Divide | Function::Modulo, _) => true,
            Self::Apply(_, args) => args.iter().any(Self::divides),
            _ => false,
        }
    }

    pub fn as_var(&self) -> Option<Var> {
        if let Self::Var(var) = self { Some(*var) } else { None }
    }
}

/// The names of all variables, and their types as far as they are known.
#[derive(Default)]
pub(crate) struct Variables {
    names: Vec<String>,
    types: Vec<Typing>,
}

#[derive(Clone, Copy)]
enum Typing {
    Known(Option<Type>),
    SameAs(Var),
}

/// The name of a variable that the user did not name.
pub(crate) const UNNAMED: &str = "_";

impl Variables {
    pub fn fresh(&mut self, name: &str, kind: Option<Type>) -> Var {
        self.names.push(name.into());
        self.types.push(Typing::Known(kind));
        Var(self.names.len() - 1)
    }

    /// A new variable with the name and type of `model`.
    pub fn copy(&mut self, model: Var) -> Var {
        self.alike(&self.names[model.0].clone(), model)
    }

    /// A new variable with the type of `model`.
    pub fn alike(&mut self, name: &str, model: Var) -> Var {
        let var = self.fresh(name, None);
        self.types[var.0] = Typing::SameAs(self.root(model).0);
        var
    }

    pub fn name(&self, var: Var) -> &str {
        &self.names[var.0]
    }

    pub fn kind(&self, var: Var) -> Option<Type> {
        self.root(var).1
    }

    /// Gives two variables one type, or returns the types that differ.
    pub fn unify(&mut self, a: Var, b: Var) -> Result<(), (Type, Type)> {
        match (self.root(a), self.root(b)) {
            ((_, Some(a)), (_, Some(b))) if a != b => return Err((a, b)),
            ((a, _), (b, _)) if a == b => {}
            ((other, None), (root, _)) | ((root, _), (other, _)) => {
                self.types[other.0] = Typing::SameAs(root);
            }
        }
        Ok(())
    }

    fn root(&self, mut var: Var) -> (Var, Option<Type>) {
        loop {
            match self.types[var.0] {
                Typing::Known(kind) => return (var, kind),
                Typing::SameAs(other) => var = other,
            }
        }
    }
}

/// Those of `all` that are not in `taken`.
pub(crate) fn others(all: &[Var], taken: &[Var]) -> Vec<Var> {
    all.iter().copied().filter(|var| !taken.contains(var)).collect()
}
