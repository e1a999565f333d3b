//! What a user asks of a check.

use crate::Limits;

#[derive(Clone, Copy, Debug)]
pub struct Options {
    /// Overrides the flow's own `skep:back`.
    pub back: Option<Back>,
    /// How many recursive calls are followed at once.
    pub recursion: usize,
    pub limits: Limits,
}

/// What the browser's back button may do.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Back {
    /// Nothing: an earlier page is out of order.
    Deny,
    /// Return to any view that Spring would have kept in its history.
    Allow,
}

impl Options {
    pub const RECURSION: usize = 2;
}

impl Default for Options {
    fn default() -> Self {
        Self { back: None, recursion: Self::RECURSION, limits: Limits::default() }
    }
}

impl std::str::FromStr for Back {
    type Err = &'static str;

    fn from_str(text: &str) -> std::result::Result<Self, Self::Err> {
        match text.to_ascii_lowercase().as_str() {
            "deny" => Ok(Back::Deny),
            "allow" => Ok(Back::Allow),
            _ => Err("the back button's policy is `deny` or `allow`"),
        }
    }
}
