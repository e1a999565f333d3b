//! Formulas as text, for messages.

use super::parser::Dialect;
use crate::formula::{Direction, Formula, Kind};
use crate::signature::Signature;
use crate::term::{
    FUNCTIONS, Function, Interval, REDUCERS, Syntax, TESTS, Term, Test, UNNAMED, Var, Variables,
};

pub(crate) struct Printer<'a> {
    pub signature: &'a Signature,
    pub variables: &'a Variables,
    pub dialect: Dialect,
}

impl Printer<'_> {
    pub fn formula(&self, formula: &Formula) -> String {
        let pick = |way, past, future| if way == Direction::Past { past } else { future };
        let join = |parts: &[Formula], word| list(parts, word, |part| self.operand(part));
        match &formula.kind {
            Kind::Event(number, args) | Kind::Lookup(number, args) => {
                self.call(&self.signature.predicates()[*number].name, args)
            }
            Kind::Test(test, args) => self.test(test, args),
            Kind::Not(body) => format!("NOT {}", self.operand(body)),
            Kind::And(parts) if parts.is_empty() => "TRUE".into(),
            Kind::Or(parts) if parts.is_empty() => "FALSE".into(),
            Kind::And(parts) => join(parts, " AND "),
            Kind::Or(parts) => join(parts, " OR "),
            Kind::Exists(vars, body) => match self.named(vars).as_str() {
                "" => self.formula(body),
                names => format!("EXISTS {names}. {}", self.formula(body)),
            },
            Kind::Shift(way, interval, body) => {
                let word = pick(*way, "PREV", "NEXT");
                format!("{word}{} {}", self.interval(*interval), self.operand(body))
            }
            Kind::Span(span) => {
                let rest =
                    format!("{} {}", self.interval(span.interval), self.operand(&span.right));
                match span.left.truth() {
                    Some(true) => format!("{}{rest}", pick(span.direction, "ONCE", "EVENTUALLY")),
                    _ => {
                        let word = pick(span.direction, "SINCE", "UNTIL");
                        format!("{} {word}{rest}", self.operand(&span.left))
                    }
                }
            }
            Kind::Aggregate(sum) => {
                let word = REDUCERS.iter().find(|named| named.1 == sum.reducer).map_or("", |n| n.0);
                let [result, over] = [sum.result, sum.over].map(|var| self.variables.name(var));
                let mark = if sum.groups.is_empty() { "" } else { "; " };
                let (groups, body) = (self.named(&sum.groups), self.operand(&sum.body));
                format!("{result} <- {word} {over}{mark}{groups} {body}")
            }
        }
    }

    /// The names of those variables that have one.
    pub fn named(&self, vars: &[Var]) -> String {
        let names = vars.iter().map(|&var| self.variables.name(var));
        names.filter(|&name| name != UNNAMED).collect::<Vec<_>>().join(", ")
    }

    fn operand(&self, formula: &Formula) -> String {
        match &formula.kind {
            Kind::Exists(vars, body) if self.named(vars).is_empty() => self.operand(body),
            Kind::Not(_) => self.formula(formula),
            _ if formula.size == 1 => self.formula(formula),
            _ => format!("({})", self.formula(formula)),
        }
    }

    fn test(&self, test: &Test, args: &[Term]) -> String {
        let symbol = match test {
            Test::Equal => " = ",
            Test::Less => " < ",
            Test::AtMost => " <= ",
            Test::Substring => " SUBSTRING ",
            Test::Matches(Syntax::Ocaml, _) => " MATCHES ",
            Test::Seconds => return self.call("ts", args),
            _ => return self.call(TESTS.iter().find(|t| t.1 == *test).map_or("", |t| t.0), args),
        };
        list(&args[..2], symbol, |arg| self.term(arg))
    }

    fn call(&self, name: &str, args: &[Term]) -> String {
        format!("{name}({})", list(args, ", ", |arg| self.term(arg)))
    }

    fn term(&self, term: &Term) -> String {
        let (function, args) = match term {
            Term::Var(var) => return self.variables.name(*var).into(),
            Term::Const(value) => return value.to_string(),
            Term::Apply(function, args) => (*function, args),
        };
        let symbol = match function {
            Function::Add => " + ",
            Function::Subtract => " - ",
            Function::Multiply => " * ",
            Function::Divide => " / ",
            Function::Modulo => " MOD ",
            _ => {
                let from = args[0].as_var().and_then(|var| self.variables.kind(var));
                let named = FUNCTIONS.iter().filter(|named| named.1 == function);
                let best = named.min_by_key(|named| Some(named.2) != from);
                return self.call(best.map_or("-", |named| named.0), args);
            }
        };
        format!("({})", list(args, symbol, |arg| self.term(arg)))
    }

    fn interval(&self, interval: Interval) -> String {
        let bound = |milliseconds: u64| match self.dialect {
            _ if !milliseconds.is_multiple_of(1000) => format!("{milliseconds}ms"),
            Dialect::Rule if milliseconds > 0 => format!("{}s", milliseconds / 1000),
            _ => (milliseconds / 1000).to_string(),
        };
        // An open end is kept as the millisecond next to it.
        let low = match interval.low % 1000 {
            1 => format!("({}", bound(interval.low - 1)),
            _ => format!("[{}", bound(interval.low)),
        };
        match interval {
            Interval::ALL => String::new(),
            _ if !interval.is_bounded() => format!("{low},*)"),
            _ if interval.high % 1000 == 999 => format!("{low},{})", bound(interval.high + 1)),
            _ => format!("{low},{}]", bound(interval.high)),
        }
    }
}

fn list<T>(items: &[T], separator: &str, show: impl Fn(&T) -> String) -> String {
    items.iter().map(show).collect::<Vec<_>>().join(separator)
}
