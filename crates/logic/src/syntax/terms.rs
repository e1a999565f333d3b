//! Constants, variables, arithmetic and conversions.

use super::lexer::Class;
use super::parser::Parser;
use crate::error::{Error, Position};
use crate::term::{FUNCTIONS, Function, Term, UNNAMED, Var};
use crate::value::{Type, Value};

/// A term, and a variable that has its type.
pub(super) struct Typed {
    pub term: Term,
    pub kind: Var,
}

const SUMS: [(&str, Function); 2] = [("+", Function::Add), ("-", Function::Subtract)];
const PRODUCTS: [(&str, Function); 2] = [("*", Function::Multiply), ("/", Function::Divide)];

type Read<'a> = fn(&mut Parser<'a>) -> Result<Typed, Error>;

impl<'a> Parser<'a> {
    pub(super) fn term(&mut self) -> Result<Typed, Error> {
        let outer = self.depth;
        let mut left = self.product()?;
        while let Some((symbol, function)) = SUMS.into_iter().find(|(text, _)| self.eat(text)) {
            self.descend()?;
            left = self.arithmetic(symbol, function, left, Self::product)?;
        }
        self.depth = outer;
        Ok(left)
    }

    pub(super) fn require(
        &mut self,
        typed: &Typed,
        kind: Type,
        context: &str,
        place: &Position,
    ) -> Result<(), Error> {
        let wanted = self.typed(kind);
        self.unify(typed.kind, wanted, context, place)
    }

    /// MonPoly gives `MOD` as little as it can on its left and all it can on its right, while
    /// VeriMon treats it like `*`. A term on which they differ is refused.
    fn product(&mut self) -> Result<Typed, Error> {
        let (outer, mut left) = (self.depth, self.remainder()?);
        while let Some((symbol, function)) = PRODUCTS.into_iter().find(|(text, _)| self.eat(text)) {
            self.descend()?;
            left = self.arithmetic(symbol, function, left, Self::primary)?;
            self.refuse_if_next(&["MOD"])?;
        }
        self.depth = outer;
        Ok(left)
    }

    /// A primary term, or one `MOD` another.
    fn remainder(&mut self) -> Result<Typed, Error> {
        let left = self.primary()?;
        if !self.eat("MOD") {
            return Ok(left);
        }
        self.require(&left, Type::Int, "MOD", &self.place())?;
        let remainder = self.arithmetic("MOD", Function::Modulo, left, Self::primary)?;
        self.refuse_if_next(&["+", "-", "*", "/", "MOD"]).map(|()| remainder)
    }

    fn refuse_if_next(&self, symbols: &[&str]) -> Result<(), Error> {
        let advice = "monitors differ on how tightly MOD binds here; \
                      add brackets, as in (a MOD b) + c or (a * b) MOD c";
        if symbols.contains(&self.peek(0)) { Err(self.place().error(advice)) } else { Ok(()) }
    }

    fn arithmetic(
        &mut self,
        symbol: &str,
        function: Function,
        left: Typed,
        next: Read<'a>,
    ) -> Result<Typed, Error> {
        let place = self.place();
        let right = self.nested(next)?;
        self.unify(right.kind, left.kind, &format!("`{symbol}`"), &place)?;
        self.numbers.push((left.kind, place));
        Ok(Typed { term: Term::Apply(function, vec![left.term, right.term]), kind: left.kind })
    }

    fn primary(&mut self) -> Result<Typed, Error> {
        let (place, text) = (self.place(), self.peek(0).to_owned());
        if let Some((name, function, from, to)) = FUNCTIONS.into_iter().find(|f| f.0 == text) {
            self.at += 1;
            let argument = self.in_brackets()?;
            self.require(&argument, from, name, &place)?;
            let term = Term::Apply(function, vec![argument.term]);
            return Ok(Typed { term, kind: self.typed(to) });
        }
        let quoted = |skip: usize| text.as_bytes()[skip..text.len() - 1].to_vec().into();
        let value = match self.class() {
            Class::Text => Some(Value::Text(quoted(1))),
            Class::Regex => Some(Value::Regex(quoted(2))),
            Class::Number => {
                let kind = if text.contains('.') { Type::Float } else { Type::Int };
                Value::parse(kind, text.as_bytes()).map(Value::into_owned)
            }
            Class::Word => {
                let name = self.name()?;
                let var = self.variable(&name);
                if name == UNNAMED && self.scope.free.contains(&var) {
                    return Err(place.error("`_` can only be an argument of a predicate"));
                }
                self.mentions.push(var);
                return Ok(Typed { term: Term::Var(var), kind: var });
            }
            _ if text == "(" => return self.in_brackets(),
            _ if self.eat("-") => {
                let Typed { term, kind } = self.nested(Self::primary)?;
                self.numbers.push((kind, place));
                return Ok(Typed { term: Term::Apply(Function::Negate, vec![term]), kind });
            }
            _ => None,
        };
        let value = value.ok_or_else(|| self.unexpected("a variable or a value"))?;
        self.at += 1;
        Ok(Typed { kind: self.typed(value.kind()), term: Term::Const(value) })
    }

    fn in_brackets(&mut self) -> Result<Typed, Error> {
        self.expect("(")?;
        let inner = self.nested(Self::term)?;
        self.expect(")").map(|()| inner)
    }
}
