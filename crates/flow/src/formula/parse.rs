//! A recursive-descent parser with NuSMV's precedences. From the loosest: `->`, `<->`, `|` and
//! `xor`, `&`, `U` and its kin, the prefix operators, `=`.

use std::ops::Range;

use super::lex::{self, CTL_PREFIXES, Class, LTL_INFIXES, LTL_PREFIXES, Token, error_at};
use super::{Atom, Formula, Logic, Parsed, Time, names};
use crate::SourceLine;
use crate::limits::{FORMULA_BYTES, FORMULA_DEPTH};
use crate::model::Model;

pub fn parse(text: &str, logic: Logic, model: &Model) -> crate::Result<Parsed> {
    parse_at(text, logic, None, model)
}

/// `place` is where the text begins, if it is in a file.
pub(crate) fn parse_at(
    text: &str,
    logic: Logic,
    place: Option<&SourceLine>,
    model: &Model,
) -> crate::Result<Parsed> {
    if text.len() > FORMULA_BYTES {
        let message = format!("a formula is longer than {FORMULA_BYTES} bytes");
        return Err(crate::Error { place: place.cloned(), message });
    }
    let parsed = lex::tokens(text).and_then(|tokens| {
        let mut parser = Parser { tokens, next: 0, depth: 0, logic, model, atoms: Vec::new() };
        let formula = parser.implication()?;
        parser.expect("")?;
        // The spans stay true, since each of these is one byte.
        let text = text.replace(['\n', '\r', '\t'], " ");
        Ok(Parsed { text, logic, formula, atoms: parser.atoms })
    });
    parsed.map_err(|(at, problem)| error_at(text, at, place, &problem))
}

type Result<T> = std::result::Result<T, (usize, String)>;

struct Parser<'a> {
    tokens: Vec<Token<'a>>,
    next: usize,
    depth: usize,
    logic: Logic,
    model: &'a Model,
    atoms: Vec<(Range<usize>, Atom, bool)>,
}

impl<'a> Parser<'a> {
    fn implication(&mut self) -> Result<Formula> {
        let outer = self.depth;
        let mut left = self.disjunction()?;
        while self.accept(&["<->"]).is_some() {
            self.deepen()?;
            left = iff(left, self.disjunction()?);
        }
        if self.accept(&["->"]).is_some() {
            self.deepen()?;
            left = Formula::any([!left, self.implication()?]);
        }
        self.depth = outer;
        Ok(left)
    }

    fn disjunction(&mut self) -> Result<Formula> {
        let mut parts = vec![self.conjunction()?];
        let join = |mut parts: Vec<Formula>| match parts.len() {
            1 => parts.remove(0),
            _ => Formula::any(parts),
        };
        while let Some(operator) = self.accept(&["|", "xor", "xnor"]) {
            let right = self.conjunction()?;
            if operator == "|" {
                parts.push(right);
            } else {
                self.deepen()?;
                parts = vec![iff(join(parts), right).negated_if(operator == "xor")];
            }
        }
        Ok(join(parts))
    }

    fn conjunction(&mut self) -> Result<Formula> {
        let mut parts = vec![self.infix()?];
        while self.accept(&["&"]).is_some() {
            parts.push(self.infix()?);
        }
        Ok(if parts.len() == 1 { parts.remove(0) } else { Formula::And(parts) })
    }

    fn infix(&mut self) -> Result<Formula> {
        let mut left = self.prefix()?;
        while self.logic == Logic::Ltl
            && let Some(operator) = self.accept(LTL_INFIXES)
        {
            self.deepen()?;
            let time = if matches!(operator, "U" | "V") { Time::Future } else { Time::Past };
            let dual = matches!(operator, "V" | "T");
            let pair = [left, self.prefix()?].map(|part| part.negated_if(dual));
            left = Formula::Until(time, pair.into()).negated_if(dual);
        }
        Ok(left)
    }

    fn prefix(&mut self) -> Result<Formula> {
        let outer = self.depth;
        self.deepen()?;
        let formula = if self.accept(&["!"]).is_some() {
            !self.prefix()?
        } else if let Some(operator) = self.temporal()? {
            self.apply(operator)?
        } else {
            let left = self.primary()?;
            match self.accept(&["=", "!="]) {
                Some(operator) => iff(left, self.prefix()?).negated_if(operator == "!="),
                None => left,
            }
        };
        self.depth = outer;
        Ok(formula)
    }

    /// Takes a temporal operator, if this logic has it.
    fn temporal(&mut self) -> Result<Option<&'a str>> {
        let at = self.peek().span.start;
        let (operator, logic) = match self.accept(CTL_PREFIXES) {
            Some(operator) => (operator, Logic::Ctl),
            None => match self.accept(LTL_PREFIXES) {
                Some(operator) => (operator, Logic::Ltl),
                None => return Ok(None),
            },
        };
        let problem = match self.logic {
            _ if self.logic == logic => return Ok(Some(operator)),
            Logic::Ctl => "belongs to LTL, and this formula was given as CTL",
            Logic::Ltl => "belongs to CTL, and this formula was given as LTL",
            Logic::Plain => "is temporal, which a fairness constraint or an invariant cannot be",
        };
        Err((at, format!("`{operator}` {problem}")))
    }

    fn apply(&mut self, operator: &str) -> Result<Formula> {
        if matches!(operator, "E" | "A") {
            self.expect("[")?;
            let left = self.implication()?;
            self.expect("U")?;
            let pair = [left, self.implication()?].into();
            self.expect("]")?;
            return Ok(if operator == "E" {
                Formula::SomeUntil(pair)
            } else {
                Formula::AllUntil(pair)
            });
        }
        let dual = matches!(operator, "AX" | "AG" | "EG" | "G" | "Z" | "H");
        let operand = self.prefix()?.negated_if(dual);
        let eventually = |goal| Box::new([Formula::Const(true), goal]);
        let formula = match operator {
            "EX" | "AX" => Formula::SomeNext(operand.into()),
            "EF" | "AG" => Formula::SomeUntil(eventually(operand)),
            "AF" | "EG" => Formula::AllUntil(eventually(operand)),
            "X" => Formula::Adjacent(Time::Future, operand.into()),
            "Y" | "Z" => Formula::Adjacent(Time::Past, operand.into()),
            "F" | "G" => Formula::Until(Time::Future, eventually(operand)),
            _ => Formula::Until(Time::Past, eventually(operand)),
        };
        Ok(formula.negated_if(dual))
    }

    fn primary(&mut self) -> Result<Formula> {
        let start = self.peek().span.start;
        let (atom, negated) = match self.accept(&["(", "TRUE", "FALSE", "1", "0", "state", "event"])
        {
            Some("(") => {
                let inner = self.implication()?;
                return self.expect(")").map(|()| inner);
            }
            Some("state") => self.comparison(names::state).map(|(l, no)| (Atom::StateIn(l), no))?,
            Some("event") => self.comparison(names::event).map(|(l, no)| (Atom::EventIn(l), no))?,
            // Older SMV writes the constants as numbers. As atoms, `smv` rewrites them.
            Some(number @ ("1" | "0")) => (Atom::StateIn(Vec::new()), number == "1"),
            Some(constant) => return Ok(Formula::Const(constant == "TRUE")),
            None if matches!(self.peek().text, "true" | "false") => {
                return Err((start, "SMV writes TRUE and FALSE in capitals".to_owned()));
            }
            None => (Atom::Variable(self.name(names::variable)?), false),
        };
        self.atoms.push((start..self.tokens[self.next - 1].span.end, atom.clone(), negated));
        Ok(Formula::Atom(atom).negated_if(negated))
    }

    /// What follows `state` or `event`: the names, and whether they are excluded.
    fn comparison(&mut self, find: Find) -> Result<(Vec<usize>, bool)> {
        let operator =
            self.accept(&["=", "!=", "in"]).ok_or_else(|| self.expected("`=`, `!=` or `in`"))?;
        let is_list = operator == "in" && self.accept(&["{"]).is_some();
        let mut list = vec![self.name(find)?];
        while is_list && self.accept(&["}"]).is_none() {
            self.expect(",")?;
            list.push(self.name(find)?);
        }
        Ok((list, operator == "!="))
    }

    fn name(&mut self, find: Find) -> Result<usize> {
        let token = self.peek();
        if token.class == Class::Symbol {
            return Err(self.expected("a name"));
        }
        let index = find(self.model, token.text).map_err(|problem| (token.span.start, problem))?;
        self.next += 1;
        Ok(index)
    }

    fn peek(&self) -> &Token<'a> {
        &self.tokens[self.next]
    }

    fn accept(&mut self, choices: &[&str]) -> Option<&'a str> {
        let Token { text, class, .. } = *self.peek();
        let found = class != Class::Quoted && choices.contains(&text);
        self.next += usize::from(found && !text.is_empty());
        found.then_some(text)
    }

    fn expect(&mut self, text: &str) -> Result<()> {
        let wanted = if text.is_empty() { "the end".to_owned() } else { format!("`{text}`") };
        self.accept(&[text]).map(drop).ok_or_else(|| self.expected(&wanted))
    }

    fn expected(&self, wanted: &str) -> (usize, String) {
        let Token { text, span, .. } = self.peek();
        let found = if span.is_empty() { "the end".to_owned() } else { format!("`{text}`") };
        (span.start, format!("expected {wanted}, found {found}"))
    }

    fn deepen(&mut self) -> Result<()> {
        self.depth += 1;
        if self.depth > FORMULA_DEPTH {
            return Err((
                self.peek().span.start,
                format!("operators nest more than {FORMULA_DEPTH} deep"),
            ));
        }
        Ok(())
    }
}

type Find = fn(&Model, &str) -> std::result::Result<usize, String>;

fn iff(left: Formula, right: Formula) -> Formula {
    Formula::Iff([left, right].into())
}
