//! How a formula file is monitored.

#[derive(Debug, Clone, Copy)]
pub struct Options {
    /// Monitor the negation of the formula.
    pub negate: bool,
    /// Keep the events behind each row, so that findings have causes.
    pub explain: bool,
    /// The most bytes of state.
    pub memory: usize,
}

impl Default for Options {
    fn default() -> Self {
        Self { negate: false, explain: false, memory: 4 << 30 }
    }
}
