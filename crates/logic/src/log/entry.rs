//! What a reader finds in a log.

use crate::clock::Timestamp;

/// The reader's `line` says where it was.
#[derive(Debug, PartialEq, Eq)]
pub enum Entry {
    /// A time point. Its events are in the input.
    Point(Timestamp),
    /// A line that its mapping makes no event of. It still shows that time has passed.
    Other(Option<Timestamp>),
    /// Something that was passed over, and why.
    Unreadable(String),
    /// One of MonPoly's commands that has no effect here.
    Ignored(String),
}
