//! The parser's state, and the steps that all parts of the grammar use.

use std::rc::Rc;

use super::keywords::is_keyword;
use super::lexer::{self, Class, Token};
use crate::error::{Error, Position, excerpt};
use crate::formula::Formula;
use crate::limits;
use crate::signature::Signature;
use crate::term::{UNNAMED, Var, Variables};
use crate::value::Type;

/// The two settings in which formulas are written.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Dialect {
    /// A formula file.
    MonPoly,
    /// A rule of a policy.
    Rule,
}

/// Reads formulas. Those read by one parser share their free variables.
pub(crate) struct Parser<'a> {
    pub(super) signature: &'a Signature,
    pub variables: &'a mut Variables,
    pub(super) dialect: Dialect,
    text: Rc<str>,
    pub(super) tokens: Vec<Token>,
    pub(super) at: usize,
    pub(super) depth: usize,
    pub(super) scope: Scope,
    pub(super) definitions: Vec<Definition>,
    /// Each use of a variable, in the order in which MonPoly assigns columns.
    pub(super) mentions: Vec<Var>,
    /// What must turn out to be an int or a float.
    pub(super) numbers: Vec<(Var, Position)>,
}

/// The names visible at one place. A `LET` or an aggregation starts a scope of its own.
#[derive(Default)]
pub(super) struct Scope {
    pub(super) bound: Vec<Var>,
    pub(super) free: Vec<Var>,
}

pub(super) struct Definition {
    pub(super) name: String,
    pub(super) parameters: Vec<Var>,
    pub(super) body: Formula,
}

impl<'a> Parser<'a> {
    pub fn new(signature: &'a Signature, variables: &'a mut Variables, dialect: Dialect) -> Self {
        Self {
            signature,
            variables,
            dialect,
            text: Rc::default(),
            tokens: Vec::new(),
            at: 0,
            depth: 0,
            scope: Scope::default(),
            definitions: Vec::new(),
            mentions: Vec::new(),
            numbers: Vec::new(),
        }
    }

    pub fn parse(&mut self, text: &str) -> Result<Formula, Error> {
        self.text = text.into();
        (self.tokens, self.at) = (lexer::tokens(&self.text)?, 0);
        let formula = self.formula(0)?;
        if self.class() != Class::End {
            return Err(self.unexpected("an operator"));
        }
        for (var, place) in self.numbers.drain(..) {
            if let Some(kind @ (Type::Text | Type::Regex)) = self.variables.kind(var) {
                return Err(place.error(format!("arithmetic needs numbers, not a {kind}")));
            }
        }
        Ok(formula)
    }

    /// The free variables of all that was read, in the order of MonPoly's columns.
    pub fn columns(&self) -> Vec<Var> {
        let mut columns = self.scope.free.clone();
        columns.sort_by_key(|var| self.mentions.iter().position(|mention| mention == var));
        columns
    }

    pub(super) fn class(&self) -> Class {
        self.tokens[self.at].class
    }

    /// The text of the token `ahead` places on, in ASCII; empty at the end.
    pub(super) fn peek(&self, ahead: usize) -> &str {
        let token = self.tokens.get(self.at + ahead);
        token.map_or("", |token| token.means.unwrap_or(&self.text[token.start..token.end]))
    }

    pub(super) fn place(&self) -> Position {
        Position { text: self.text.clone(), offset: self.tokens[self.at].start }
    }

    pub(super) fn eat(&mut self, text: &str) -> bool {
        let found = self.peek(0) == text;
        self.at += usize::from(found);
        found
    }

    pub(super) fn expect(&mut self, text: &str) -> Result<(), Error> {
        if self.eat(text) { Ok(()) } else { Err(self.unexpected(&format!("`{text}`"))) }
    }

    pub(super) fn unexpected(&self, expected: &str) -> Error {
        let found = match self.class() {
            Class::End => "the end".into(),
            _ => {
                excerpt(&self.text.as_bytes()[self.tokens[self.at].start..self.tokens[self.at].end])
            }
        };
        self.place().error(format!("expected {expected}, found {found}"))
    }

    pub(super) fn name(&mut self) -> Result<String, Error> {
        if self.class() != Class::Word || is_keyword(self.peek(0)) {
            return Err(self.unexpected("a name"));
        }
        let name = self.peek(0).to_owned();
        self.at += 1;
        Ok(name)
    }

    /// One or more items with commas between them.
    pub(super) fn list<T>(
        &mut self,
        item: impl Fn(&mut Self) -> Result<T, Error>,
    ) -> Result<Vec<T>, Error> {
        let mut items = vec![item(self)?];
        while self.eat(",") {
            items.push(item(self)?);
        }
        Ok(items)
    }

    /// A list in brackets, which may be empty.
    pub(super) fn bracketed<T>(
        &mut self,
        item: impl Fn(&mut Self) -> Result<T, Error>,
    ) -> Result<Vec<T>, Error> {
        self.expect("(")?;
        let items = if self.peek(0) == ")" { Vec::new() } else { self.list(item)? };
        self.expect(")")?;
        Ok(items)
    }

    pub(super) fn nested<T>(
        &mut self,
        read: impl FnOnce(&mut Self) -> Result<T, Error>,
    ) -> Result<T, Error> {
        let outer = self.depth;
        self.descend()?;
        let result = read(self);
        self.depth = outer;
        result
    }

    pub(super) fn descend(&mut self) -> Result<(), Error> {
        self.depth += 1;
        if self.depth > limits::FORMULA_DEPTH { Err(self.too_large()) } else { Ok(()) }
    }

    pub(super) fn within_limits(&self, formula: Formula) -> Result<Formula, Error> {
        let fits = formula.size <= limits::FORMULA_SIZE && formula.depth <= limits::FORMULA_DEPTH;
        if fits { Ok(formula) } else { Err(self.too_large()) }
    }

    pub(super) fn too_large(&self) -> Error {
        let (size, depth) = (limits::FORMULA_SIZE, limits::FORMULA_DEPTH);
        self.place().error(format!(
            "the formula has more than {size} parts or {depth} levels; put long lists in a table"
        ))
    }

    /// The variable called `name` here. An unknown name is a free variable.
    pub(super) fn variable(&mut self, name: &str) -> Var {
        let mut visible = self.scope.bound.iter().rev().chain(&self.scope.free).copied();
        visible.find(|&var| self.variables.name(var) == name).unwrap_or_else(|| {
            let var = self.variables.fresh(name, None);
            self.scope.free.push(var);
            var
        })
    }

    pub(super) fn new_variable(&mut self) -> Result<Var, Error> {
        self.name().map(|name| self.variables.fresh(&name, None))
    }

    /// Stands for a type while types are being matched.
    pub(super) fn typed(&mut self, kind: Type) -> Var {
        self.variables.fresh(UNNAMED, Some(kind))
    }

    pub(super) fn unify(
        &mut self,
        found: Var,
        wanted: Var,
        context: &str,
        at: &Position,
    ) -> Result<(), Error> {
        self.variables.unify(found, wanted).map_err(|(found, wanted)| {
            at.error(format!("{context} is given a value of type {found} where it needs {wanted}"))
        })
    }

    /// Moves the mentions made since `middle` in front of those made since `start`.
    pub(super) fn swap_mentions(&mut self, start: usize, middle: usize) {
        self.mentions[start..].rotate_left(middle - start);
    }
}
