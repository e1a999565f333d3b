//! The values of all tracked variables.

/// The value of each variable.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Values(pub(super) Box<[u64]>);

impl Values {
    /// The inverse of [`Values::words`].
    pub fn from_words(words: &[u64]) -> Self {
        Self(words.into())
    }

    /// One bit for each variable.
    pub fn words(&self) -> &[u64] {
        &self.0
    }

    pub fn get(&self, variable: usize) -> bool {
        self.0[variable / 64] >> (variable % 64) & 1 == 1
    }

    pub(crate) fn set(&mut self, variable: usize, value: bool) {
        let word = &mut self.0[variable / 64];
        *word = *word & !(1 << (variable % 64)) | u64::from(value) << (variable % 64);
    }
}
