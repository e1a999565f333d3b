//! Events, defined and computed predicates, and comparisons.

use super::keywords::is_keyword;
use super::lexer::Class;
use super::parser::{Dialect, Parser};
use super::terms::Typed;
use crate::builtin;
use crate::error::{Error, Position};
use crate::formula::{Formula, Kind};
use crate::term::{Syntax, TESTS, Term, Test, UNNAMED, Var};
use crate::value::{Type, Value};

const COMPARISONS: [&str; 8] = ["=", "!=", "<", "<=", ">", ">=", "SUBSTRING", "MATCHES"];
const ARITHMETIC: [&str; 5] = ["+", "-", "*", "/", "MOD"];

/// Variables that stand in for arguments of one atom, and the equations that define them.
#[derive(Default)]
struct Substitutes {
    vars: Vec<Var>,
    equations: Vec<Formula>,
}

impl Substitutes {
    fn close(self, atom: Formula) -> Formula {
        Formula::and([atom].into_iter().chain(self.equations)).exists(&self.vars)
    }
}

impl Parser<'_> {
    pub(super) fn is_declared(&self, name: &str) -> bool {
        self.signature.find(name).is_some() || self.definitions.iter().any(|d| d.name == name)
    }

    /// Whether a term starts here. What follows the first name or bracket decides.
    pub(super) fn starts_comparison(&self) -> bool {
        let mut length = usize::from(self.class() == Class::Word);
        match self.class() {
            Class::Number | Class::Text | Class::Regex => return true,
            Class::Word if is_keyword(self.peek(0)) => return false,
            _ if self.peek(0) == "-" => return true,
            _ => {}
        }
        let mut open = 0;
        while open > 0 || self.peek(length) == "(" {
            match self.peek(length) {
                "(" | "[" => open += 1,
                ")" | "]" => open -= 1,
                "" => return false,
                _ => {}
            }
            length += 1;
        }
        let next = self.peek(length);
        let operator_before_brackets = length > 1 && ["not", "X", "F", "G"].contains(&self.peek(0));
        !operator_before_brackets && (COMPARISONS.contains(&next) || ARITHMETIC.contains(&next))
    }

    pub(super) fn comparison(&mut self) -> Result<Formula, Error> {
        let (place, start) = (self.place(), self.mentions.len());
        let left = self.term()?;
        let Some(operator) = COMPARISONS.into_iter().find(|operator| self.eat(operator)) else {
            return Err(self.unexpected("a comparison"));
        };
        let middle = self.mentions.len();
        let right = self.term()?;
        if operator == "MATCHES" {
            return self.matches(left, right, &place);
        }
        let context = format!("`{operator}`");
        if operator == "SUBSTRING" {
            self.require(&left, Type::Text, &context, &place)?;
        }
        self.unify(right.kind, left.kind, &context, &place)?;
        let mut sides = vec![left.term, right.term];
        if operator.starts_with('>') {
            sides.reverse();
            self.swap_mentions(start, middle);
        }
        let test = match operator {
            "<" | ">" => Test::Less,
            "<=" | ">=" => Test::AtMost,
            "SUBSTRING" => Test::Substring,
            _ => Test::Equal,
        };
        let formula = match sides[..] {
            [Term::Var(left), Term::Var(right)] if left == right => {
                Formula::constant(test != Test::Less)
            }
            _ => Formula::new(Kind::Test(test, sides), &place),
        };
        Ok(if operator == "!=" { formula.not() } else { formula })
    }

    fn matches(&mut self, text: Typed, pattern: Typed, place: &Position) -> Result<Formula, Error> {
        self.require(&text, Type::Text, "MATCHES", place)?;
        self.require(&pattern, Type::Regex, "MATCHES", place)?;
        let capture = |p: &mut Self| if p.eat(UNNAMED) { Ok(None) } else { p.term().map(Some) };
        let captures = if self.peek(0) == "(" { self.bracketed(capture)? } else { Vec::new() };
        let (mut groups, mut args) = (Vec::new(), vec![text, pattern]);
        for (group, capture) in (1..).zip(captures) {
            if let Some(capture) = capture {
                self.require(&capture, Type::Text, "a group of MATCHES", place)?;
                groups.push(group);
                args.push(capture);
            }
        }
        self.computed(Test::Matches(Syntax::Ocaml, groups), args, place)
    }

    /// `name(arguments)`, or `name` alone for an event with no arguments.
    pub(super) fn atom(&mut self) -> Result<Formula, Error> {
        let place = self.place();
        let name = self.name()?;
        let mut unnamed = Vec::new();
        let mut args = Vec::new();
        if self.peek(0) == "(" {
            // MonPoly quantifies each variable whose name starts with `_` over just its atom.
            let outer = self.scope.bound.len();
            args = self.bracketed(|parser| {
                let name = parser.peek(0).to_owned();
                let known = |var: &Var| parser.variables.name(*var) == name;
                let seen = name != UNNAMED && parser.scope.bound[outer..].iter().any(known);
                if name.starts_with('_') && !seen {
                    parser.scope.bound.push(parser.variables.fresh(&name, None));
                }
                parser.term()
            })?;
            unnamed = self.scope.bound.split_off(outer);
        }
        Ok(self.apply(&name, args, &place)?.exists(&unnamed))
    }

    /// The `p` of `exists x, y:p`. Columns beyond the variables may hold anything, and
    /// `exists _:p` fits any number of columns.
    pub(super) fn range(&mut self, vars: &[Var]) -> Result<Formula, Error> {
        let place = self.place();
        let name = self.name()?;
        let vars = if matches!(vars, [only] if self.variables.name(*only) == UNNAMED) {
            &[]
        } else {
            vars
        };
        let missing = self.parameters(&name, &place)?.len().saturating_sub(vars.len());
        let rest: Vec<Var> = (0..missing).map(|_| self.variables.fresh(UNNAMED, None)).collect();
        let args = vars.iter().chain(&rest).map(|&var| Typed { term: Term::Var(var), kind: var });
        Ok(self.apply(&name, args.collect(), &place)?.exists(&rest))
    }

    /// The types of the arguments that `name` takes.
    fn parameters(&mut self, name: &str, place: &Position) -> Result<Vec<Var>, Error> {
        if let Some(definition) = self.definitions.iter().rfind(|d| d.name == name) {
            return Ok(definition.parameters.clone());
        }
        let kinds = match (self.signature.find(name), TESTS.iter().find(|test| test.0 == name)) {
            (Some(n), _) => self.signature.predicates()[n].columns.iter().map(|c| c.kind).collect(),
            (None, Some((_, _, kinds))) => kinds.to_vec(),
            (None, None) if name == "tpts" => vec![Type::Int; 2],
            (None, None) if is_keyword(&name.to_uppercase()) => {
                return Err(place.error(format!("write {name} in capitals")));
            }
            (None, None) => return Err(place.error(self.signature.unknown(name.as_bytes()))),
        };
        Ok(kinds.into_iter().map(|kind| self.typed(kind)).collect())
    }

    fn apply(
        &mut self,
        name: &str,
        mut args: Vec<Typed>,
        place: &Position,
    ) -> Result<Formula, Error> {
        let parameters = self.parameters(name, place)?;
        let defined = self.definitions.iter().rfind(|d| d.name == name).map(|d| d.body.clone());
        let declared = self.signature.find(name).filter(|_| defined.is_none());
        let predicate = declared.map(|number| &self.signature.predicates()[number]);
        if args.len() != parameters.len() {
            let plain = format!("{name} takes {} values, not {}", parameters.len(), args.len());
            return Err(place.error(predicate.map_or(plain, |found| found.arity(args.len()))));
        }
        let context = predicate.map_or(name.into(), ToString::to_string);
        for (arg, &parameter) in args.iter().zip(&parameters) {
            self.unify(arg.kind, parameter, &context, place)?;
        }
        if let Some(body) = defined {
            return Ok(self.instance(&body, &parameters, args, place));
        }
        if let Some((number, predicate)) = declared.zip(predicate) {
            let kind = if predicate.rows.is_some() { Kind::Lookup } else { Kind::Event };
            return Ok(self.with_plain(args, place, |args| kind(number, args)));
        }
        if let Some((_, test, _)) = TESTS.iter().find(|test| test.0 == name) {
            return self.computed(test.clone(), args, place);
        }
        let time = self.computed(Test::Time, args.split_off(1), place)?;
        Ok(Formula::and([self.computed(Test::Point, args, place)?, time]))
    }

    /// The body of a `LET`, with a distinct variable in place of each parameter.
    fn instance(
        &mut self,
        body: &Formula,
        from: &[Var],
        args: Vec<Typed>,
        at: &Position,
    ) -> Formula {
        let mut substitutes = Substitutes::default();
        let mut to = Vec::new();
        for arg in args {
            let var = arg.term.as_var().filter(|var| !to.contains(var));
            to.push(var.unwrap_or_else(|| self.substitute(arg, &mut substitutes, at)));
        }
        let new = |var| from.iter().position(|&parameter| parameter == var).map_or(var, |n| to[n]);
        substitutes.close(body.rename(&new))
    }

    fn computed(
        &mut self,
        test: Test,
        args: Vec<Typed>,
        place: &Position,
    ) -> Result<Formula, Error> {
        if let Some(Term::Const(Value::Text(pattern) | Value::Regex(pattern))) =
            args.get(1).map(|arg| &arg.term)
        {
            let checked = match &test {
                Test::InRange => builtin::address_range(pattern).map(drop),
                Test::Matches(Syntax::Ocaml, _) if self.dialect == Dialect::Rule => {
                    builtin::unambiguous(pattern)
                        .and_then(|()| builtin::pattern(Syntax::Ocaml, pattern).map(drop))
                }
                Test::Matches(syntax, _) => builtin::pattern(*syntax, pattern).map(drop),
                _ => Ok(()),
            };
            checked.map_err(|fault| place.error(fault.to_string()))?;
        }
        let in_seconds = test == Test::Time && self.dialect == Dialect::MonPoly;
        let test = if in_seconds { Test::Seconds } else { test };
        Ok(self.with_plain(args, place, |args| Kind::Test(test, args)))
    }

    /// Builds an atom whose arguments are all variables and constants.
    fn with_plain(
        &mut self,
        args: Vec<Typed>,
        place: &Position,
        atom: impl FnOnce(Vec<Term>) -> Kind,
    ) -> Formula {
        let mut substitutes = Substitutes::default();
        let plain = args.into_iter().map(|arg| match arg.term {
            Term::Apply(..) => Term::Var(self.substitute(arg, &mut substitutes, place)),
            term => term,
        });
        let atom = Formula::new(atom(plain.collect()), place);
        substitutes.close(atom)
    }

    fn substitute(&mut self, arg: Typed, substitutes: &mut Substitutes, place: &Position) -> Var {
        let var = self.variables.alike(UNNAMED, arg.kind);
        let equation = Kind::Test(Test::Equal, vec![Term::Var(var), arg.term]);
        substitutes.vars.push(var);
        substitutes.equations.push(Formula::new(equation, place));
        var
    }
}
