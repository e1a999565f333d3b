//! An event as it is shown, and as the engine stores it: a header word, then a word for each value.

use std::fmt;

use crate::heap::Word;
use crate::signature::Source;
use crate::value::Value;

#[derive(Debug, Clone, PartialEq)]
pub struct Event {
    pub name: String,
    pub args: Vec<Value<'static>>,
    pub source: Source,
}

impl fmt::Display for Event {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.name)?;
        f.write_str("(")?;
        separated(f, &self.args, |f, arg| arg.fmt(f))?;
        f.write_str(")")
    }
}

/// A predicate and its number of arguments, as an integer so that the heap's collector skips it.
#[inline]
pub(crate) fn header(predicate: usize, arity: usize) -> Word {
    Word::natural((predicate as u64) << 24 | arity as u64)
}

/// Splits the first event off a list.
#[inline]
pub(crate) fn next_atom<'a>(words: &mut &'a [Word]) -> Option<(usize, &'a [Word])> {
    let header = words.split_off_first()?.to_natural() as usize;
    Some((header >> 24, words.split_off(..header & 0xff_ffff)?))
}

#[inline]
pub(crate) fn atoms(mut words: &[Word]) -> impl Iterator<Item = (usize, &[Word])> {
    std::iter::from_fn(move || next_atom(&mut words))
}

pub(crate) fn separated<T>(
    f: &mut fmt::Formatter,
    items: &[T],
    show: impl Fn(&mut fmt::Formatter, &T) -> fmt::Result,
) -> fmt::Result {
    let Some((first, rest)) = items.split_first() else { return Ok(()) };
    show(f, first)?;
    rest.iter().try_for_each(|item| f.write_str(", ").and_then(|()| show(f, item)))
}
