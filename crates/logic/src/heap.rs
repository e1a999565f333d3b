//! Values as single words, so that tables hash and compare them without following a pointer.

use std::cmp::Ordering;
use std::hash::BuildHasher;

use foldhash::fast::RandomState;
use hashbrown::HashTable;
use num_bigint::BigInt;

use crate::value::Value;

/// An integer of 63 bits, or a reference into a [`Heap`]. Equal values have equal words.
///
/// From the low end, a reference holds a set bit, two bits of kind, 29 of length and 32 of index.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Word(u64);

const BIG: u64 = 0b001;
const FLOAT: u64 = 0b011;
const TEXT: u64 = 0b101;
const REGEX: u64 = 0b111;
const KIND: u64 = 0b111;

/// What the heap spends on an item besides its bytes.
const ITEM_BYTES: usize = 48;

impl Word {
    #[inline]
    pub fn small(number: i64) -> Option<Self> {
        number.checked_mul(2).map(|twice| Self(twice as u64))
    }

    /// A count, index or timestamp.
    #[inline]
    pub fn natural(number: u64) -> Self {
        Self(number.min(crate::limits::TIME) << 1)
    }

    #[inline]
    pub fn to_natural(self) -> u64 {
        self.0 >> 1
    }

    #[inline]
    pub fn to_small(self) -> Option<i64> {
        (self.0 & 1 == 0).then_some(self.0 as i64 >> 1)
    }

    #[inline]
    pub fn bits(self) -> u64 {
        self.0
    }

    #[inline]
    fn index(self) -> Option<usize> {
        (self.0 & 1 == 1).then_some((self.0 >> 32) as usize)
    }
}

/// The memory that keeping these words costs, counting a shared string once for each use.
#[inline]
pub(crate) fn weight(words: &[Word]) -> usize {
    let held = |word: &Word| word.index().map_or(0, |_| ITEM_BYTES + (word.0 as u32 >> 3) as usize);
    size_of_val(words) + words.iter().map(held).sum::<usize>()
}

/// Holds each string, float and large integer once.
#[derive(Default)]
pub(crate) struct Heap {
    items: Vec<Box<[u8]>>,
    words: HashTable<Word>,
    free: Vec<usize>,
    seed: RandomState,
    /// Items below this index are the formulas' constants and are never freed.
    pinned: usize,
    pub bytes: usize,
}

/// Which items of a heap are still in use.
pub(crate) struct Marks(Vec<bool>);

impl Marks {
    pub fn keep<'a>(&mut self, words: impl IntoIterator<Item = &'a Word>) {
        for index in words.into_iter().filter_map(|word| word.index()) {
            self.0[index] = true;
        }
    }
}

impl Heap {
    pub fn word(&mut self, value: &Value) -> Word {
        match value {
            Value::Int(number) => Word::small(*number)
                .unwrap_or_else(|| self.intern(BIG, &BigInt::from(*number).to_signed_bytes_le())),
            Value::Big(number) => match i64::try_from(number) {
                Ok(number) => self.word(&Value::Int(number)),
                Err(_) => self.intern(BIG, &number.to_signed_bytes_le()),
            },
            Value::Float(number) => {
                // One zero and one NaN, so that equal words and equal values coincide.
                let canonical = if number.is_nan() { f64::NAN } else { number + 0.0 };
                self.intern(FLOAT, &canonical.to_le_bytes())
            }
            Value::Text(text) => self.intern(TEXT, text),
            Value::Regex(text) => self.intern(REGEX, text),
        }
    }

    pub fn value(&self, word: Word) -> Value<'_> {
        if let Some(number) = word.to_small() {
            return Value::Int(number);
        }
        let bytes = self.text(word);
        match word.0 & KIND {
            BIG => Value::integer(BigInt::from_signed_bytes_le(bytes)),
            FLOAT => Value::Float(f64::from_le_bytes(bytes.try_into().unwrap_or_default())),
            TEXT => Value::Text(bytes.into()),
            _ => Value::Regex(bytes.into()),
        }
    }

    /// The bytes of a string or regular expression.
    pub fn text(&self, word: Word) -> &[u8] {
        word.index().map_or(&[], |index| &self.items[index])
    }

    #[inline]
    pub fn compare(&self, a: Word, b: Word) -> Ordering {
        match (a.to_small(), b.to_small()) {
            (Some(a), Some(b)) => a.cmp(&b),
            _ => self.value(a).compare(&self.value(b)),
        }
    }

    /// Orders tuples of one shape.
    pub fn compare_all(&self, a: &[Word], b: &[Word]) -> Ordering {
        let differing = a.iter().zip(b).find(|(a, b)| a != b);
        differing.map_or(Ordering::Equal, |(&a, &b)| self.compare(a, b))
    }

    /// Keeps for good all that the heap holds now.
    pub fn pin(&mut self) {
        self.pinned = self.items.len();
    }

    pub fn is_pinned(&self, word: Word) -> bool {
        word.index().is_none_or(|index| index < self.pinned)
    }

    /// Frees every item that `mark` does not keep.
    pub fn collect(&mut self, mark: impl FnOnce(&mut Marks)) {
        let mut marks = Marks(vec![false; self.items.len()]);
        marks.0[..self.pinned].fill(true);
        mark(&mut marks);
        self.words.retain(|word| match word.index() {
            Some(index) if !marks.0[index] => {
                self.bytes -= ITEM_BYTES + std::mem::take(&mut self.items[index]).len();
                self.free.push(index);
                false
            }
            _ => true,
        });
    }

    fn intern(&mut self, kind: u64, bytes: &[u8]) -> Word {
        let hash = self.seed.hash_one(bytes);
        let shape = (bytes.len() as u64) << 3 & 0xffff_ffff | kind;
        // `memcmp` can be very slow on an empty slice, whose address is not mapped.
        let same = |word: &Word| {
            word.0 & 0xffff_ffff == shape && (bytes.is_empty() || self.text(*word) == bytes)
        };
        if let Some(word) = self.words.find(hash, same) {
            return *word;
        }
        let index = self.free.pop().unwrap_or_else(|| {
            self.items.push(Box::default());
            self.items.len() - 1
        });
        self.items[index] = bytes.into();
        self.bytes += ITEM_BYTES + bytes.len();
        let word = Word((index as u64) << 32 | shape);
        let rehash = |word: &Word| self.seed.hash_one(&*self.items[(word.0 >> 32) as usize]);
        self.words.insert_unique(hash, word, rehash);
        word
    }
}
