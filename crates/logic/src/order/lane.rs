//! One log's way into the queue: each of its time points is accepted, or named and passed over.

use std::collections::VecDeque;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use skep_text::units::rough_duration;

use super::queue::{Queue, Record};
use super::vote::{AGREEING, Vote, vote};
use crate::error::Error;
use crate::input::Input;

/// How one log is waited for. Times are milliseconds.
#[derive(Debug, Clone, Copy, Default)]
pub struct Tolerance {
    /// How far out of order its lines may be.
    pub late: u64,
    /// How long, by the clock, a line may be delayed once the log has nothing more to read.
    pub wait: u64,
    /// Whether it is a pipe, which may be replaying an old log and stall on the way.
    pub is_pipe: bool,
    /// Whether a resumed run may be given lines that an earlier one has read.
    pub may_repeat: bool,
    /// Whether a time point with no `;` ends once its log has been idle for a second.
    pub ends_idle_points: bool,
}

/// Something that the user must be told about a line.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Notice {
    pub log: usize,
    pub kind: NoticeKind,
    pub error: Error,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum NoticeKind {
    /// Passed over, since it cannot be read.
    Unreadable,
    /// Passed over, since its time is too early or too far ahead.
    OutOfOrder,
    /// Judged, but an answer near it may be wrong.
    Doubtful,
    /// A command with no effect. No answer depends on it.
    Ignored,
}

/// What is known of one log's times. This is a stored format.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Lane {
    /// The latest time that was accepted.
    pub newest: Option<u64>,
    /// Points that came after one which is in doubt, with that one first.
    pub doubted: VecDeque<Record>,
    /// What is added to the log's times, since its clock was set back.
    offset: u64,
    /// Lines in a row that were far too late.
    far_late: usize,
    /// Those accepted by this process.
    #[serde(skip)]
    pub accepted: u64,
    #[serde(skip)]
    pub tolerance: Tolerance,
}

/// What all lanes feed.
#[derive(Default)]
pub(super) struct Merged {
    pub queue: Queue,
    pub notices: Vec<Notice>,
    /// Deadlines before this time have been judged by the clock.
    pub expired: u64,
    /// With several logs, moving one's times would take it out of step with the others.
    pub is_single: bool,
}

/// Whether more lines may come to settle a doubt.
#[derive(Clone, Copy)]
pub(super) enum More {
    Coming,
    /// None has come for `idle` milliseconds, and the clock says `now`.
    Perhaps {
        idle: u64,
        now: u64,
    },
    /// None in this run, but a later one will go on.
    Later {
        now: u64,
    },
    Never,
}

const SECOND: u64 = 1000;
const MINUTE: u64 = 60 * SECOND;
/// A step of this size, in either direction, is more likely a wrong clock than a delay.
const FAR: u64 = 30 * MINUTE;

impl Lane {
    /// No point that is accepted from now on is earlier than this.
    #[inline]
    pub fn horizon(&self) -> u64 {
        self.newest.map_or(0, |newest| newest.saturating_sub(self.tolerance.late))
    }

    /// Whether the log's times are those of this machine's clock.
    pub fn is_live(&self, now: u64) -> bool {
        self.newest.is_some_and(|newest| newest.abs_diff(now + self.offset) < 48 * FAR)
    }

    #[inline(always)]
    pub fn offer(&mut self, mut record: Record, merged: &mut Merged, input: &mut Input) {
        let time = record.time.milliseconds + self.offset;
        if self.doubted.is_empty() && !self.is_jump(time) && time >= self.floor(merged) {
            record.time.milliseconds = time;
            return self.accept(record, merged, input);
        }
        self.doubted.push_back(record);
        // Votes wait for a batch of lines, so that a sparse log does not count each many times.
        if self.doubted.len() > 2 * AGREEING {
            self.settle(More::Coming, merged, input);
        }
    }

    /// Accepts or rejects the doubted points, as far as the lines so far can tell.
    pub fn settle(&mut self, more: More, merged: &mut Merged, input: &mut Input) {
        while let Some(mut record) = self.doubted.front().copied() {
            let time = record.time.milliseconds + self.offset;
            let refusal = if time < self.floor(merged) {
                match self.is_set_back(time, more, merged) {
                    None => return,
                    Some(true) => {
                        self.set_back(record, merged, input);
                        continue;
                    }
                    Some(false) => Some(self.too_late(time, merged)),
                }
            } else if self.is_jump(time) {
                let Some(earlier) = self.judge_jump(time, more, merged) else { return };
                earlier.map(|earlier| too_early(time - earlier))
            } else {
                None
            };
            self.doubted.pop_front();
            match (refusal, record.events) {
                (None, _) => {
                    record.time.milliseconds = self.forward(time, input);
                    self.accept(record, merged, input);
                }
                (Some(reason), Some(events)) => {
                    input.unpark(events);
                    input.clear();
                    merged.tell(&record, NoticeKind::OutOfOrder, &reason);
                }
                (Some(_), None) => {}
            }
        }
    }

    #[inline]
    fn floor(&self, merged: &Merged) -> u64 {
        self.horizon().max(merged.queue.taken)
    }

    #[inline]
    fn is_jump(&self, time: u64) -> bool {
        self.newest
            .is_none_or(|newest| time > newest.saturating_add(self.tolerance.late.max(SECOND)))
    }

    #[inline(always)]
    fn accept(&mut self, record: Record, merged: &mut Merged, input: &Input) {
        let time = record.time.milliseconds;
        (self.newest, self.far_late) = (self.newest.max(Some(time)), 0);
        self.accepted += 1;
        if time < merged.expired && record.events.is_some() {
            let reason = "it came after the clock had passed its time, so a deadline may have been \
                          judged without it; allow for delays with --late";
            merged.tell(&record, NoticeKind::Doubtful, reason);
        }
        merged.queue.push(record, input);
    }

    fn following(&self) -> impl Iterator<Item = u64> {
        self.doubted.iter().skip(1).map(|record| record.time.milliseconds + self.offset)
    }

    /// `None` to wait. Otherwise, if the jump is wrong, the time from which the log goes on.
    fn judge_jump(&self, time: u64, more: More, merged: &Merged) -> Option<Option<u64>> {
        let cutoff = time.saturating_sub(self.tolerance.late);
        let (agreeing, against) = match vote(self.floor(merged), cutoff, self.following()) {
            Vote::Believe => return Some(None),
            Vote::Reject(earlier) => return Some(Some(earlier)),
            Vote::Open { agreeing, against } => (agreeing, against),
        };
        let is_far = against.or(self.newest).is_some_and(|earlier| time - earlier > FAR);
        let (is_suspect, may_wait) = match more {
            More::Coming => return None,
            More::Perhaps { idle, now } => {
                let is_future = time > now + self.offset + MINUTE;
                let patience = if is_future && self.is_live(now) { MINUTE } else { SECOND };
                (is_far || is_future, idle < patience && agreeing < 2)
            }
            More::Later { now } => (
                is_far,
                self.newest <= Some(now + self.offset) && time > now + self.offset + MINUTE,
            ),
            More::Never => (is_far, false),
        };
        match against {
            Some(_) if is_suspect && agreeing == 0 => Some(against),
            _ if is_suspect && may_wait => None,
            _ => Some(None),
        }
    }

    /// Whether so many lines in a row are far too late that the log's clock must have been set back.
    /// After a restart they are more likely lines that were read before. `None` to wait.
    fn is_set_back(&mut self, time: u64, more: More, merged: &Merged) -> Option<bool> {
        let is_far = |time: u64| time + FAR < self.floor(merged);
        if !is_far(time) || !merged.is_single || self.tolerance.may_repeat && self.accepted == 0 {
            self.far_late = 0;
            return Some(false);
        }
        let run = 1 + self.following().take(AGREEING).take_while(|&time| is_far(time)).count();
        match more {
            _ if self.far_late + run >= AGREEING => return Some(true),
            More::Coming if run == self.doubted.len() => return None,
            _ => self.far_late += 1,
        }
        Some(false)
    }

    /// Goes on as if no time had passed since the newest point.
    fn set_back(&mut self, record: Record, merged: &mut Merged, input: &mut Input) {
        let from = self.newest.unwrap_or_default() + 1;
        let step = from - 1 - (record.time.milliseconds + self.offset);
        self.offset = from - record.time.milliseconds;
        input.clock.offsets.push((from, self.offset));
        let reason = format!(
            "the log's clock goes back by {} and stays there; windows go on as if no time had passed",
            rough_duration(Duration::from_millis(step))
        );
        merged.tell(&record, NoticeKind::Doubtful, &reason);
    }

    /// A far step forward takes back an earlier step back: the clock was wrong only in between.
    fn forward(&mut self, time: u64, input: &mut Input) -> u64 {
        let step = self.newest.map_or(0, |newest| time.saturating_sub(newest + 1));
        if self.offset == 0 || step < FAR {
            return time;
        }
        let undone = step.min(self.offset);
        self.offset -= undone;
        input.clock.offsets.push((time - step, self.offset));
        time - undone
    }

    fn too_late(&self, time: u64, merged: &Merged) -> String {
        let newest = self.newest.unwrap_or_default().max(merged.queue.taken);
        let by = rough_duration(Duration::from_millis(newest - time));
        format!("it is {by} older than a line before it; to put such lines in order, raise --late")
    }
}

fn too_early(by: u64) -> String {
    let advice = if by > FAR {
        "its clock must be wrong"
    } else {
        "to put such lines in order, raise --late"
    };
    format!(
        "it is {} ahead of the lines after it; {advice}",
        rough_duration(Duration::from_millis(by))
    )
}

impl Merged {
    #[cold]
    pub fn tell(&mut self, record: &Record, kind: NoticeKind, reason: &str) {
        let error = Error::new(record.line, reason);
        self.notices.push(Notice { log: record.log as usize, kind, error });
    }
}
