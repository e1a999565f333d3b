//! The frames of a cell that runs tests: a letter, and then fields that each end in NUL.
//!
//! `java/tester/skep/tester/Wire.java` is the other side.

use skep_run::Limit;

pub const MAX_BYTES: usize = 4 << 20;

pub enum Frame<'f> {
    /// JUnit has found or made a node of its tree.
    Node(Node<'f>),
    /// The cell waits to be told what not to run.
    Plan,
    Started(&'f str),
    Finished(Finish<'f>),
    Printed(&'f [u8]),
    /// A stub was called, in place of code that had this problem.
    Stub(usize),
    Probes {
        class: &'f str,
        id: &'f str,
        reached: &'f str,
    },
    /// The coverage of one source file.
    Coverage {
        path: &'f str,
        figures: &'f str,
    },
    /// It ran all that it was to, or it asks for a fresh cell.
    Done,
    Over(Limit),
    /// JUnit itself threw.
    Threw {
        is_guests: bool,
        message: &'f str,
    },
}

pub struct Node<'f> {
    pub is_test: bool,
    pub id: &'f str,
    pub parent: &'f str,
    /// If it stands for a class.
    pub class: &'f str,
    /// If it stands for a method: `shop.SumTest#adds(int)`.
    pub key: &'f str,
    /// As Surefire would name it.
    pub label: &'f str,
    pub title: &'f str,
    pub tags: &'f str,
}

pub struct Finish<'f> {
    pub id: &'f str,
    pub end: End,
    pub message: &'f str,
    pub trace: &'f str,
    pub wall_ms: f64,
}

#[derive(Clone, Copy, PartialEq)]
pub enum End {
    Passed,
    Skipped,
    Failed,
    /// A library lacks a class.
    Library,
    /// JUnit refused the way that the test is written.
    Misconfigured,
    /// The test's own code tried to write to a fixture.
    TestWrote,
    /// The submission tried to.
    GuestWrote,
    /// The fixture that the message names is no longer as it was.
    Changed,
}

impl<'f> Frame<'f> {
    /// Returns `None` for one that makes no sense.
    pub fn read(frame: &'f [u8]) -> Option<Self> {
        let (&kind, body) = frame.split_first()?;
        if kind == b'O' {
            return Some(Self::Printed(body));
        }
        let fields: Vec<_> = str::from_utf8(body).ok()?.split_terminator('\0').collect();
        Some(match (kind, &fields[..]) {
            (b'T' | b'C', &[id, parent, class, key, label, title, tags]) => Self::Node(Node {
                is_test: kind == b'T',
                id,
                parent,
                class,
                key,
                label,
                title,
                tags,
            }),
            (b'P', []) => Self::Plan,
            (b'S', [id]) => Self::Started(id),
            (b'F', &[id, end, message, trace, nanoseconds]) => {
                let wall_ms = (nanoseconds.parse::<u64>().ok()? / 1000) as f64 / 1000.0;
                Self::Finished(Finish { id, end: End::named(end)?, message, trace, wall_ms })
            }
            (b'B', [number]) => Self::Stub(number.parse().ok()?),
            (b'V', &[class, id, reached]) => Self::Probes { class, id, reached },
            (b'A', &[path, figures]) => Self::Coverage { path, figures },
            (b'E' | b'R', []) => Self::Done,
            (b'L', []) => Self::Over(Limit::Output),
            (b'M', []) => Self::Over(Limit::Memory),
            (b'X', &[end, message]) => Self::Threw { is_guests: end == "failed", message },
            _ => return None,
        })
    }
}

impl End {
    fn named(name: &str) -> Option<Self> {
        Some(match name {
            "passed" => Self::Passed,
            "skipped" => Self::Skipped,
            "failed" => Self::Failed,
            "library" => Self::Library,
            "misconfigured" => Self::Misconfigured,
            "wrote" => Self::TestWrote,
            "refused" => Self::GuestWrote,
            "changed" => Self::Changed,
            _ => return None,
        })
    }
}
