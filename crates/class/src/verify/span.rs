//! A run of types in a buffer.

/// A run of types in [`Verifier::stored`] or in [`Types`].
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) struct Span {
    pub(super) start: u32,
    pub(super) length: u32,
}

impl Span {
    pub(super) fn range(self) -> std::ops::Range<usize> {
        self.start as usize..(self.start + self.length) as usize
    }

    pub(super) fn between(start: usize, end: usize) -> Self {
        Span { start: start as u32, length: (end - start) as u32 }
    }
}
