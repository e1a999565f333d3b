//! Quantifiers, in each of the ways in which they are written.
//!
//! | Written | Means |
//! |---|---|
//! | `EXISTS x, y. f` | the usual |
//! | `forall x:p. f`, `forall x : p(x). f` | `x` ranges over the `p` events of the moment |
//! | `exists x:p` | there is such an event |
//! | `exists x : f`, `∃x f` | the same as `exists x. f` |

use super::keywords::{LOOSE, TIGHT, is_keyword};
use super::lexer::Class;
use super::parser::Parser;
use crate::error::Error;
use crate::formula::Formula;
use crate::term::{UNNAMED, Var};

impl Parser<'_> {
    pub(super) fn quantifier(&mut self) -> Result<Formula, Error> {
        let universal = self.peek(0).eq_ignore_ascii_case("forall");
        let level = if is_keyword(self.peek(0)) { LOOSE } else { 0 };
        self.at += 1;
        let vars = match self.peek(0) {
            "(" => self.bracketed(Self::new_variable)?,
            _ => self.list(Self::new_variable)?,
        };
        let outer = self.scope.bound.len();
        self.scope.bound.extend(&vars);
        let (range, body) = self.range_and_body(&vars, universal, level)?;
        self.scope.bound.truncate(outer);
        Ok(match universal {
            true => Formula::and([range, body.not()]).exists(&vars).not(),
            false => Formula::and([range, body]).exists(&vars),
        })
    }

    fn range_and_body(
        &mut self,
        vars: &[Var],
        universal: bool,
        level: u8,
    ) -> Result<(Formula, Formula), Error> {
        let everything = Formula::constant(true);
        if self.eat(".") {
            return Ok((everything, self.formula(level)?));
        }
        let has_colon = self.eat(":");
        if has_colon && self.starts_range(vars) {
            let range = self.range(vars)?;
            if !universal && self.peek(0) != "." {
                return Ok((range, everything));
            }
            self.expect(".")?;
            return Ok((range, self.formula(level)?));
        }
        let (start, is_bracketed) = (self.mentions.len(), self.peek(0) == "(");
        let first = self.formula(TIGHT)?;
        if has_colon && self.eat(".") {
            return Ok((first, self.formula(level)?));
        }
        // With no full stop, authors differ on how far a quantifier reaches. It must reach each use
        // of its variables, and in `forall x : p(x) -> q` it can only be meant to reach `q`.
        let goes_on = self.is_used_later(vars) || universal && !is_bracketed;
        Ok((everything, if goes_on { self.continued(first, level, start)? } else { first }))
    }

    /// Whether the bare name of a predicate follows, whose columns the variables can take.
    fn starts_range(&self, vars: &[Var]) -> bool {
        let name = self.peek(0);
        let number = self.signature.find(name);
        let is_nullary = number.is_some_and(|n| self.signature.predicates()[n].columns.is_empty());
        let is_bare = self.class() == Class::Word && self.peek(1) != "(";
        is_bare
            && match self.is_declared(name) {
                true => !is_nullary || self.variables.name(vars[0]) == UNNAMED,
                // Most likely a misspelt predicate, which `range` will report.
                false => matches!(self.peek(1), "." | ")" | ""),
            }
    }

    /// Whether one of the variables is named again before the brackets round this place close.
    fn is_used_later(&self, vars: &[Var]) -> bool {
        let mut names: Vec<&str> = vars.iter().map(|&var| self.variables.name(var)).collect();
        let (mut depth, mut is_binding) = (0, false);
        for token in (0..).map(|ahead| self.peek(ahead)) {
            match token {
                "" | "IN" => break,
                ")" | "]" if depth == 0 => break,
                ")" | "]" => depth -= 1,
                "(" | "[" => depth += 1,
                _ if is_binding => names.retain(|&name| name != token),
                _ if token != UNNAMED && names.contains(&token) => return true,
                _ => {}
            }
            is_binding = matches!(token, "exists" | "forall" | "EXISTS" | "FORALL");
        }
        false
    }
}
