//! The events of the time point that is being assembled.

use crate::clock::{Clock, Time};
use crate::error::excerpt;
use crate::event::{Event, atoms, header};
use crate::heap::{Heap, Word};
use crate::signature::Signature;
use crate::value::Value;

/// Where the events of the next time point are put, by a [`LogReader`](crate::LogReader) or by hand.
pub struct Input {
    pub(crate) signature: Signature,
    pub(crate) heap: Heap,
    /// Each event is a header and then its arguments.
    pub(crate) words: Vec<Word>,
    /// The predicates that some formula names. Other events are checked and dropped.
    pub(crate) wanted: Vec<bool>,
    pub(crate) clock: Clock,
    /// The events of time points that wait for their turn. A free place holds no words.
    pub(crate) parked: Vec<Vec<Word>>,
    pub(crate) free: Vec<Parked>,
}

/// A place among [`Input::parked`].
pub(crate) type Parked = u32;

impl Input {
    pub(crate) fn new(signature: Signature, heap: Heap, wanted: Vec<bool>) -> Self {
        let (words, parked, free) = Default::default();
        Self { signature, heap, words, wanted, clock: Clock::default(), parked, free }
    }

    pub fn signature(&self) -> &Signature {
        &self.signature
    }

    /// How a time that the engine was given is shown.
    pub fn time(&self, milliseconds: u64) -> Time {
        self.clock.time(milliseconds)
    }

    /// Shows times as dates.
    pub fn show_dates(&mut self) {
        self.clock.shows_dates = true;
    }

    /// Sets aside the events put in so far. The heap keeps their values meanwhile.
    #[inline]
    pub(crate) fn park(&mut self) -> Parked {
        let place = self.free.pop().unwrap_or_else(|| {
            self.parked.push(Vec::new());
            (self.parked.len() - 1) as Parked
        });
        std::mem::swap(&mut self.words, &mut self.parked[place as usize]);
        place
    }

    /// Puts back events that were set aside, in place of any others.
    #[inline]
    pub(crate) fn unpark(&mut self, place: Parked) {
        self.words.clear();
        std::mem::swap(&mut self.words, &mut self.parked[place as usize]);
        self.free.push(place);
    }

    /// Drops the events put in so far.
    pub fn clear(&mut self) {
        self.words.clear();
    }

    /// Adds an event, or says why the signature does not allow it.
    pub fn add(&mut self, predicate: usize, args: &[Value]) -> Result<(), String> {
        let declared = &self.signature.predicates()[predicate];
        if args.len() != declared.columns.len() {
            return Err(declared.arity(args.len()));
        }
        if let Some((arg, column)) =
            args.iter().zip(&declared.columns).find(|(a, c)| a.kind() != c.kind)
        {
            return Err(declared.mismatch(column.kind, arg.to_string().as_bytes()));
        }
        if self.wanted[predicate] {
            self.words.push(header(predicate, args.len()));
            self.words.extend(args.iter().map(|arg| self.heap.word(arg)));
        }
        Ok(())
    }

    /// The number of the event called `name`.
    #[inline(always)]
    pub fn event(&self, name: &[u8]) -> Result<usize, String> {
        match self.signature.find(name) {
            Some(number) if self.signature.predicates()[number].rows.is_none() => Ok(number),
            _ => Err(self.no_event(name)),
        }
    }

    #[cold]
    fn no_event(&self, name: &[u8]) -> String {
        match self.signature.find(name) {
            Some(_) => format!("{} is a table, so no event can add to it", excerpt(name)),
            None => self.signature.unknown(name),
        }
    }

    /// Whether any formula names the predicate.
    pub fn is_wanted(&self, predicate: usize) -> bool {
        self.wanted[predicate]
    }

    /// Keeps even the events that no formula names, so that [`Self::events`] lists them.
    pub fn keep_all(&mut self) {
        self.wanted.fill(true);
    }

    /// The events put in so far.
    pub fn events(&self) -> impl Iterator<Item = Event> {
        atoms(&self.words).map(|(predicate, args)| self.describe(predicate, args))
    }

    pub(crate) fn describe(&self, predicate: usize, args: &[Word]) -> Event {
        let predicate = &self.signature.predicates()[predicate];
        let args = args.iter().map(|&word| self.heap.value(word).into_owned()).collect();
        Event { name: predicate.name.clone(), args, source: predicate.source }
    }
}
