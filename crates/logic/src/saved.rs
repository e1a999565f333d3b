//! Words in a saved state. A reference into the heap means nothing to another process, so each is
//! saved as a place in a list of values.

use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use crate::heap::{Heap, Word};
use crate::value::Value;

/// An even number is twice an integer. An odd one is twice a place in the list, plus one.
pub(crate) type SavedWords = Vec<i64>;

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum SavedValue {
    Text(String),
    /// A text that is not UTF-8.
    Bytes(Vec<u8>),
    Regex(Vec<u8>),
    /// Its bits.
    Float(u64),
    Integer(String),
}

/// A state that another formula, or another version of the planner, wrote.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("the state does not fit these rules")]
pub struct WrongState;

pub(crate) struct Saver<'a> {
    heap: &'a Heap,
    places: HashMap<Word, i64>,
    pub values: Vec<SavedValue>,
}

pub(crate) struct Loader(Vec<Word>);

impl<'a> Saver<'a> {
    pub fn new(heap: &'a Heap) -> Self {
        Self { heap, places: HashMap::default(), values: Vec::new() }
    }

    pub fn words<'w>(&mut self, words: impl IntoIterator<Item = &'w Word>) -> SavedWords {
        words.into_iter().map(|&word| self.word(word)).collect()
    }

    fn word(&mut self, word: Word) -> i64 {
        if let Some(number) = word.to_small() {
            return 2 * number;
        }
        *self.places.entry(word).or_insert_with(|| {
            self.values.push(match self.heap.value(word) {
                Value::Text(text) => String::from_utf8(text.into())
                    .map_or_else(|error| SavedValue::Bytes(error.into_bytes()), SavedValue::Text),
                Value::Regex(text) => SavedValue::Regex(text.into()),
                Value::Float(number) => SavedValue::Float(number.to_bits()),
                integer => SavedValue::Integer(integer.to_string()),
            });
            2 * self.values.len() as i64 - 1
        })
    }
}

impl Loader {
    pub fn new(values: Vec<SavedValue>, heap: &mut Heap) -> Result<Self, WrongState> {
        let word = |value| {
            Ok(heap.word(&match value {
                SavedValue::Text(text) => Value::Text(text.into_bytes().into()),
                SavedValue::Bytes(bytes) => Value::Text(bytes.into()),
                SavedValue::Regex(bytes) => Value::Regex(bytes.into()),
                SavedValue::Float(bits) => Value::Float(f64::from_bits(bits)),
                SavedValue::Integer(digits) => Value::Big(digits.parse().map_err(|_| WrongState)?),
            }))
        };
        values.into_iter().map(word).collect::<Result<_, _>>().map(Self)
    }

    pub fn words<T: FromIterator<Word>>(&self, saved: &[i64]) -> Result<T, WrongState> {
        let word = |&saved: &i64| match saved % 2 {
            0 => Word::small(saved / 2),
            _ => self.0.get((saved / 2) as usize).copied(),
        };
        saved.iter().map(word).collect::<Option<_>>().ok_or(WrongState)
    }
}
