//! Connectives, temporal operators, quantifiers, `LET` and aggregations.

use std::mem::replace;

use skep_text::units;

use super::keywords::{Infix, Prefix, infix, is_keyword, prefix};
use super::lexer::Class;
use super::parser::{Definition, Parser, Scope};
use crate::error::Error;
use crate::formula::Direction::Future;
use crate::formula::{Aggregate, Formula, Kind};
use crate::limits;
use crate::term::{Interval, REDUCERS, Reducer};
use crate::value::{Type, decimal};

impl Parser<'_> {
    /// Reads a formula whose infix operators are all of level `lowest` or above.
    pub(super) fn formula(&mut self, lowest: u8) -> Result<Formula, Error> {
        self.nested(|parser| {
            let start = parser.mentions.len();
            let first = parser.operand()?;
            parser.continued(first, lowest, start)
        })
    }

    /// Reads the operators that follow `left`, whose variables are mentioned from `start` on.
    pub(super) fn continued(
        &mut self,
        mut left: Formula,
        lowest: u8,
        start: usize,
    ) -> Result<Formula, Error> {
        loop {
            left = self.within_limits(left)?;
            match infix(self.peek(0)) {
                Some((operator, level, inner)) if level >= lowest => {
                    self.at += 1;
                    left = self.infixed(left, operator, inner, start)?;
                }
                _ => return Ok(left),
            }
        }
    }

    fn infixed(
        &mut self,
        left: Formula,
        op: Infix,
        level: u8,
        start: usize,
    ) -> Result<Formula, Error> {
        let interval = if let Infix::Span(_) = op { self.interval()? } else { Interval::ALL };
        let middle = self.mentions.len();
        let right = self.formula(level)?;
        Ok(match op {
            Infix::And => Formula::and([left, right]),
            Infix::Or => Formula::or([left, right]),
            Infix::Implies => Formula::or([left.not(), right]),
            Infix::Equivalent => {
                let neither = Formula::and([left.not(), right.not()]);
                Formula::or([Formula::and([left, right]), neither])
            }
            Infix::WeakUntil => {
                Formula::and([left.not(), right.not()]).span(Future, interval, &right.not()).not()
            }
            Infix::Span(direction) => {
                self.swap_mentions(start, middle);
                right.span(direction, interval, &left)
            }
        })
    }

    fn operand(&mut self) -> Result<Formula, Error> {
        if self.class() == Class::Word && self.peek(1) == "<-" {
            return self.aggregation();
        }
        if self.starts_comparison() {
            return self.comparison();
        }
        let word = self.peek(0).to_owned();
        if !is_keyword(&word) && self.is_declared(&word) && self.starts_atom() {
            return self.atom();
        }
        if let Some((operator, level)) = prefix(&word) {
            self.at += 1;
            let interval =
                if let Prefix::Not = operator { Interval::ALL } else { self.interval()? };
            let body = self.formula(level)?;
            return Ok(match operator {
                Prefix::Not => body.not(),
                Prefix::Shift(direction) => body.shift(direction, interval),
                Prefix::Sometime(direction) => body.sometime(direction, interval),
                Prefix::Always(direction) => body.always(direction, interval),
            });
        }
        match word.as_str() {
            "(" => {
                self.at += 1;
                let inner = self.formula(0)?;
                self.expect(")").map(|()| inner)
            }
            "TRUE" | "true" | "FALSE" | "false" => {
                self.at += 1;
                Ok(Formula::constant(word.eq_ignore_ascii_case("true")))
            }
            "EXISTS" | "exists" | "FORALL" | "forall" => self.quantifier(),
            "LET" => self.definition(),
            "LETPAST" | "MATCHF" | "FORWARD" | "MATCHP" | "BACKWARD" => {
                Err(self.place().error(format!("{word} belongs to VeriMon and is not supported")))
            }
            _ if self.class() == Class::Word && !is_keyword(&word) => self.atom(),
            _ => Err(self.unexpected("a formula")),
        }
    }

    /// Tells an event named `F` from the operator in `F (a and b)` and in `F F(x)`.
    fn starts_atom(&self) -> bool {
        let bracketed_formula = self.peek(3) == "("
            || [2, 3].iter().any(|&ahead| infix(self.peek(ahead)).is_some())
            || self.tokens.get(self.at + 3).is_some_and(|token| token.class == Class::Word);
        prefix(self.peek(0)).is_none()
            || self.peek(1) == "(" && (self.peek(2) == ")" || !bracketed_formula)
    }

    fn definition(&mut self) -> Result<Formula, Error> {
        let place = self.place();
        self.at += 1;
        let name = self.name()?;
        let parameters = self.bracketed(Self::new_variable)?;
        self.expect("=")?;
        let outer = replace(&mut self.scope, Scope { bound: parameters.clone(), free: Vec::new() });
        let body = self.formula(0)?;
        if let Some(&stray) = replace(&mut self.scope, outer).free.first() {
            let stray = self.variables.name(stray);
            return Err(place.error(format!("{stray} is not a parameter of {name}")));
        }
        self.expect("IN")?;
        self.definitions.push(Definition { name, parameters, body });
        // A file may start with any number of definitions, so they do not count as nesting.
        self.depth -= 1;
        let formula = match self.definitions.len() {
            ..=limits::DEFINITIONS => self.formula(0),
            _ => Err(place.error(format!("there are more than {} LETs", limits::DEFINITIONS))),
        };
        self.depth += 1;
        self.definitions.pop();
        formula
    }

    fn aggregation(&mut self) -> Result<Formula, Error> {
        let place = self.place();
        let variable = |parser: &mut Self| parser.name().map(|name| parser.variable(&name));
        let result = variable(self)?;
        self.expect("<-")?;
        let Some((name, reducer)) = REDUCERS.into_iter().find(|(name, _)| self.eat(name)) else {
            return Err(self.unexpected("CNT, SUM, MIN, MAX, AVG or MED"));
        };
        let over = self.name()?;
        let groups = if self.eat(";") { self.list(variable)? } else { Vec::new() };
        self.mentions.push(result);
        self.mentions.extend(&groups);
        let outer = replace(&mut self.scope, Scope { bound: groups.clone(), free: Vec::new() });
        let body = self.formula(0)?;
        let over = self.variable(&over);
        self.scope = outer;
        if groups.contains(&result) {
            return Err(place.error(format!("the result of {name} cannot be one of its groups")));
        }
        let kind = match reducer {
            Reducer::Count => self.typed(Type::Int),
            Reducer::Mean | Reducer::Median => self.typed(Type::Float),
            Reducer::Sum | Reducer::Min | Reducer::Max => over,
        };
        self.unify(result, kind, name, &place)?;
        if matches!(reducer, Reducer::Sum | Reducer::Mean | Reducer::Median) {
            self.numbers.push((over, place.clone()));
        }
        Ok(Formula::new(Kind::Aggregate(Aggregate { result, reducer, over, groups, body }), &place))
    }

    /// An interval if one follows, and otherwise all of time.
    fn interval(&mut self) -> Result<Interval, Error> {
        let open = self.peek(0) == "(" && self.peek(2) == ",";
        if !open && self.peek(0) != "[" {
            return Ok(Interval::ALL);
        }
        let place = self.place();
        self.at += 1;
        let low = self.duration()? + u64::from(open);
        self.expect(",")?;
        let bound = if self.eat("*") || self.eat("inf") { None } else { Some(self.duration()?) };
        let open = self.eat(")");
        if !open {
            self.expect("]")?;
        }
        match bound.map_or(Some(u64::MAX), |bound| bound.checked_sub(open.into())) {
            Some(high) if low <= high => Ok(Interval { low, high }),
            _ => Err(place.error("this interval is empty")),
        }
    }

    /// A length of time, in milliseconds.
    fn duration(&mut self) -> Result<u64, Error> {
        let length = milliseconds(self.peek(0)).filter(|_| self.class() == Class::Number);
        let length =
            length.ok_or_else(|| self.unexpected("a length of time such as 250ms, 1.5s or 2h"))?;
        self.at += 1;
        Ok(length)
    }
}

/// Reads a length of time that is a whole number of milliseconds.
pub(crate) fn milliseconds(text: &str) -> Option<u64> {
    // A log may count in its own unit, so a bare number can be far more than any real duration.
    if let Some(seconds) = decimal(text.as_bytes()) {
        return seconds.checked_mul(1000).filter(|&all| all <= limits::TIME);
    }
    let length = units::duration(text).ok()?;
    length.subsec_nanos().is_multiple_of(1_000_000).then_some(length.as_millis() as u64)
}
