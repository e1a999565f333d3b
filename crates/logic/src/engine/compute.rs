//! Terms, comparisons and computed predicates, on the words in the slots.

use std::collections::hash_map::Entry;

use super::solve::Solver;
use crate::builtin;
use crate::error::Fault;
use crate::heap::Word;
use crate::plan::{Arg, Expr};
use crate::term::{Function, Syntax, Test};
use crate::value::Value;

impl Solver<'_> {
    #[inline]
    pub fn evaluate(&mut self, expr: &Expr) -> Word {
        match expr {
            Expr::Slot(slot) => self.scratch.slots[*slot],
            Expr::Apply(function, args) => self.apply(*function, args),
        }
    }

    pub fn compare(&mut self, test: &Test, left: &Expr, right: &Expr) -> bool {
        let (left, right) = (self.evaluate(left), self.evaluate(right));
        match test {
            Test::Less => self.heap.compare(left, right).is_lt(),
            Test::AtMost => self.heap.compare(left, right).is_le(),
            Test::Substring => {
                memchr::memmem::find(self.heap.text(right), self.heap.text(left)).is_some()
            }
            _ => left == right,
        }
    }

    pub fn compute(&mut self, test: &Test, args: &[Arg], at: u64) -> bool {
        let word = |place: usize| self.scratch.slots[args[place].slot()];
        let text = |place| self.heap.text(word(place));
        let outcome = match test {
            Test::Time => Ok(self.accept(args[0], Word::natural(self.points.get(at).time))),
            Test::Seconds => {
                Ok(self.accept(args[0], Word::natural(self.points.get(at).time / 1000)))
            }
            Test::Point => Ok(self.accept(args[0], Word::natural(at))),
            Test::Prime => builtin::is_prime(&self.heap.value(word(0))),
            Test::InRange => builtin::is_in_range(text(0), text(1)),
            Test::Matches(syntax, groups) => {
                self.matches(*syntax, [word(0), word(1)], groups, &args[2..])
            }
            _ => Ok(builtin::is_under(text(0), text(1))),
        };
        self.or_fault(outcome)
    }

    fn apply(&mut self, function: Function, args: &[Expr]) -> Word {
        use Function::{Add, Divide, Modulo, Multiply, Negate, Subtract};
        let a = self.evaluate(&args[0]);
        let b = args.get(1).map_or(a, |arg| self.evaluate(arg));
        if let (Add | Subtract | Multiply | Negate, Some(a), Some(b))
        | (Divide | Modulo, Some(a), Some(b @ (..=-1 | 1..))) =
            (function, a.to_small(), b.to_small())
            && let Ok(exact) =
                builtin::arithmetic(function, i128::from(a), i128::from(b)).try_into()
            && let Some(word) = Word::small(exact)
        {
            return word;
        }
        let value = builtin::apply(function, &self.heap.value(a), &self.heap.value(b));
        let word = value.map(|value| self.heap.word(&value));
        self.or_fault(word)
    }

    fn matches(
        &mut self,
        syntax: Syntax,
        [text, source]: [Word; 2],
        groups: &[usize],
        args: &[Arg],
    ) -> Result<bool, Fault> {
        let pattern = match self.scratch.patterns.entry((syntax, source)) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(new) => new.insert(builtin::pattern(syntax, self.heap.text(source))?),
        };
        // `MATCHES` is MonPoly's, and sees a text as the log writes it.
        let (written, is_monpolys) = (self.heap.text(text), syntax == Syntax::Ocaml);
        let text = if is_monpolys { written.into() } else { Value::unescaped(written) };
        if syntax == Syntax::Glob {
            return Ok(pattern.is_match(String::from_utf8_lossy(&text).as_bytes()));
        } else if groups.is_empty() {
            return Ok(pattern.is_match(&text));
        }
        let captured = pattern.captures(&text).and_then(|found| {
            groups.iter().map(|&group| Some(found.get(group)?.as_bytes().to_vec())).collect()
        });
        Ok(captured.is_some_and(|texts: Vec<Vec<u8>>| {
            args.iter().zip(texts).all(|(&arg, text)| {
                let value = if is_monpolys { Value::Text(text.into()) } else { Value::text(&text) };
                let word = self.heap.word(&value);
                self.accept(arg, word)
            })
        }))
    }

    fn or_fault<T: Default>(&mut self, outcome: Result<T, Fault>) -> T {
        outcome.unwrap_or_else(|fault| {
            self.scratch.fault.get_or_insert(fault);
            T::default()
        })
    }
}
