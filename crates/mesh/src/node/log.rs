//! What a node tells its owner as it runs, at a bounded rate, and the refusals that it counts.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::io::{self, Write};
use std::time::Instant;

use crate::bucket::Bucket;
use crate::status::RefusalCount;
use crate::text::printable;
use crate::{Name, limits};

pub struct Log {
    say: fn(&str),
    /// The latest first.
    refusals: RefCell<VecDeque<RefusalCount>>,
    refusal_lines: RefCell<Bucket>,
}

/// Takes one of a cell's output streams, line by line.
pub struct Output {
    say: fn(&str),
    name: Name,
    line: Vec<u8>,
    lines: Bucket,
    dropped: u64,
}

impl Log {
    pub fn new(say: fn(&str)) -> Self {
        let refusal_lines = Bucket::new(100.0, 100.0, 1.0).into();
        Self { say, refusals: RefCell::default(), refusal_lines }
    }

    pub fn say(&self, line: String) {
        (self.say)(&printable(line.as_bytes()));
    }

    /// Counts a refusal, and logs it the first time.
    pub fn refuse(&self, subject: &str, reason: &str) {
        let (mut refusals, reason) = (self.refusals.borrow_mut(), printable(reason.as_bytes()));
        let known =
            refusals.iter().position(|known| known.subject == subject && known.reason == reason);
        if known.is_none() && self.refusal_lines.borrow_mut().take_one(Instant::now()) {
            self.say(format!("refused {subject}: {reason}"));
        }
        let count = known.and_then(|at| refusals.remove(at)).map_or(0, |known| known.count);
        refusals.push_front(RefusalCount { subject: subject.into(), reason, count: count + 1 });
        refusals.truncate(limits::REFUSALS);
    }

    pub fn refusals(&self) -> Vec<RefusalCount> {
        self.refusals.borrow().iter().cloned().collect()
    }

    pub fn output(&self, name: &Name) -> Output {
        let lines = Bucket::per_second(limits::LOG_LINES_PER_SECOND);
        Output { say: self.say, name: name.clone(), line: Vec::new(), lines, dropped: 0 }
    }
}

impl Output {
    fn end_line(&mut self) {
        let line = std::mem::take(&mut self.line);
        if !self.lines.take_one(Instant::now()) {
            self.dropped += 1;
            return;
        }
        self.admit_dropped();
        (self.say)(&format!("[{}] {}", self.name, printable(line.trim_ascii_end())));
    }

    fn admit_dropped(&mut self) {
        if let dropped @ 1.. = std::mem::take(&mut self.dropped) {
            (self.say)(&format!("dropped {dropped} lines from {}", self.name));
        }
    }
}

impl Write for Output {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        for piece in bytes.split_inclusive(|&byte| byte == b'\n') {
            self.line.extend(piece.iter().take(limits::LOG_LINE_BYTES - self.line.len()));
            if piece.ends_with(b"\n") {
                self.end_line();
            }
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Drop for Output {
    fn drop(&mut self) {
        if !self.line.is_empty() {
            self.end_line();
        }
        self.admit_dropped();
    }
}
