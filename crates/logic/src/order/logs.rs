//! Several logs, read as one.

use serde::{Deserialize, Serialize};

use super::lane::{Lane, Merged, More, Notice, NoticeKind, Tolerance};
use super::queue::{Queue, Record};
use crate::clock::Timestamp;
use crate::input::Input;
use crate::limits;
use crate::log::{End, Entry, LogReader, Progress};
use crate::saved::WrongState;

/// Feed it with [`Self::push`], and take all that is ready with [`Self::next`]. Wherever it asks
/// for `now`, that is the clock in milliseconds since 1970, which must not go back.
pub struct Logs {
    logs: Vec<Log>,
    merged: Merged,
    /// The points up to this time are ready.
    horizon: u64,
    /// A time of the logs, and the clock's time when it was the newest.
    anchor: Option<(u64, u64)>,
    /// The first such pair.
    first_anchor: Option<(u64, u64)>,
    has_fractions: bool,
}

struct Log {
    reader: LogReader,
    lane: Lane,
    state: State,
    points: u64,
    /// Lines that the mapping makes no event of.
    others: u64,
    /// The last line that was passed over as unreadable.
    unreadable: u64,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum State {
    Reading,
    /// It has had nothing to read since this time.
    Waiting(u64),
    Ended,
}

/// The next time, in order.
pub struct Step {
    pub time: u64,
    /// Whether it is a time point, whose events are in the input. If not, time has only passed.
    pub is_point: bool,
    pub log: usize,
    pub line: u64,
}

/// All that is read and not yet judged. The events are in the engine's state.
#[derive(Serialize, Deserialize)]
pub struct SavedLogs {
    logs: Vec<(Progress, Lane)>,
    queue: Queue,
    expired: u64,
    has_fractions: bool,
}

/// Allowed for a line to get from its writer to us, besides `--late`.
const TRANSIT: u64 = 250;
/// How long a log is idle before a time point with no `;` ends.
const IDLE: u64 = 1000;
/// How long a pipe that replays an old log may stall before the clock is believed.
const STALL: u64 = 30_000;

impl Logs {
    pub fn new(logs: Vec<(LogReader, Tolerance)>) -> Self {
        let merged = Merged { is_single: logs.len() == 1, ..Merged::default() };
        let log = |(reader, tolerance)| {
            let mut lane = Lane::default();
            lane.tolerance = tolerance;
            Log { reader, lane, state: State::Reading, points: 0, others: 0, unreadable: 0 }
        };
        let logs = logs.into_iter().map(log).collect();
        Self { logs, merged, horizon: 0, anchor: None, first_anchor: None, has_fractions: false }
    }

    /// Whether to read this log now: it has not ended, and no other that has more is further behind.
    pub fn wants(&self, log: usize) -> bool {
        let reading = self.logs.iter().filter(|other| other.state == State::Reading);
        match self.logs[log].state {
            State::Reading => {
                reading.map(|other| other.lane.horizon()).min()
                    == Some(self.logs[log].lane.horizon())
            }
            State::Waiting(_) => true,
            State::Ended => false,
        }
    }

    pub fn have_ended(&self) -> bool {
        self.logs.iter().all(|log| log.state == State::Ended)
    }

    /// Whether no log has anything to read just now.
    pub fn are_idle(&self) -> bool {
        self.logs.iter().all(|log| log.state != State::Reading)
    }

    /// Takes more bytes of a log.
    pub fn push(&mut self, log: usize, bytes: &[u8], now: u64, input: &mut Input) {
        self.logs[log].state = State::Reading;
        self.logs[log].reader.push(bytes);
        self.read(log, More::Coming, now, input);
    }

    /// The log has nothing more for now.
    pub fn wait(&mut self, log: usize, now: u64, input: &mut Input) {
        let Log { reader, lane, state, .. } = &mut self.logs[log];
        let since = if let State::Waiting(since) = *state { since } else { now };
        *state = State::Waiting(since);
        let is_idle = lane.tolerance.ends_idle_points && now - since >= IDLE;
        reader.set_end(if is_idle { End::Idle } else { End::Paused });
        self.read(log, More::Perhaps { idle: now - since, now }, now, input);
    }

    /// More of the log is about to come, so the clock says nothing about it.
    pub fn expect(&mut self, log: usize) {
        self.logs[log].state = State::Reading;
    }

    /// The log's file has ended, and another takes its place.
    pub fn rotate(&mut self, log: usize, now: u64, input: &mut Input) {
        self.logs[log].reader.set_end(End::Closed);
        self.read(log, More::Never, now, input);
        self.logs[log].reader.start_file();
        self.logs[log].unreadable = 0;
    }

    /// The log is over.
    pub fn end(&mut self, log: usize, now: u64, input: &mut Input) {
        self.close(log, End::Closed, More::Never, now, input);
    }

    /// The log is cut off here. A last line that has not ended is left out.
    pub fn stop(&mut self, log: usize, now: u64, input: &mut Input) {
        self.close(log, End::Idle, More::Never, now, input);
    }

    /// A later run will go on with the log. Says why its last line is kept until then, if it is.
    pub fn suspend(&mut self, log: usize, now: u64, input: &mut Input) -> Option<&'static str> {
        self.close(log, End::Idle, More::Later { now }, now, input);
        let Log { reader, lane, .. } = &self.logs[log];
        let unfinished = reader.has_unfinished_line().then_some("has no line break yet");
        unfinished.or((!lane.doubted.is_empty()).then_some("has a time in the future"))
    }

    /// Puts the events of the next point that is ready into the input.
    #[inline]
    pub fn next(&mut self, input: &mut Input) -> Option<Step> {
        let is_full = self.merged.queue.words > limits::HELD_WORDS;
        let record = self.merged.queue.pop(if is_full { u64::MAX } else { self.horizon }, input)?;
        record.events.into_iter().for_each(|events| input.unpark(events));
        let Record { time, log, line, events, .. } = record;
        Some(Step { time: time.milliseconds, is_point: events.is_some(), log: log as usize, line })
    }

    /// If all logs are idle, whether the clock says that no line before `deadline` is still to
    /// come. The caller is then taken to judge that deadline.
    pub fn passes(&mut self, deadline: u64, now: u64) -> bool {
        let Some(time) = self.estimate(now).filter(|_| self.are_idle()) else { return false };
        let open = self.logs.iter().filter(|log| log.state != State::Ended);
        let expected = open.map(|log| {
            let stall = if self.is_replay(log, now) { STALL } else { 0 };
            let time = time.saturating_sub(log.lane.tolerance.wait + TRANSIT + stall);
            // Until its second is over, a line with whole seconds can still have that time.
            let time = if self.has_fractions { time } else { time - time % 1000 };
            time.min(log.pending())
        });
        let passes = expected.min().is_some_and(|expected| deadline <= expected);
        self.merged.expired = self.merged.expired.max(if passes { deadline } else { 0 });
        passes
    }

    pub fn take_notices(&mut self) -> Vec<Notice> {
        std::mem::take(&mut self.merged.notices)
    }

    /// A log's time points so far, and its lines that are no event.
    pub fn counts(&self, log: usize) -> (u64, u64) {
        (self.logs[log].points, self.logs[log].others)
    }

    pub fn save(&mut self) -> SavedLogs {
        SavedLogs {
            logs: self.logs.iter_mut().map(|log| (log.reader.save(), log.lane.clone())).collect(),
            queue: self.merged.queue.clone(),
            expired: self.merged.expired,
            has_fractions: self.has_fractions,
        }
    }

    pub fn load(&mut self, saved: SavedLogs, now: u64) -> Result<(), WrongState> {
        if saved.logs.len() != self.logs.len() {
            return Err(WrongState);
        }
        for (log, (progress, mut lane)) in self.logs.iter_mut().zip(saved.logs) {
            log.reader.load(progress);
            lane.tolerance = log.lane.tolerance;
            log.lane = lane;
        }
        (self.merged.queue, self.merged.expired) = (saved.queue, saved.expired);
        self.has_fractions = saved.has_fractions;
        self.set_anchor(now);
        Ok(())
    }

    fn close(&mut self, log: usize, end: End, more: More, now: u64, input: &mut Input) {
        self.logs[log].state = State::Ended;
        self.logs[log].reader.set_end(end);
        self.read(log, more, now, input);
    }

    fn read(&mut self, number: usize, mut more: More, now: u64, input: &mut Input) {
        let (log, merged) = (&mut self.logs[number], &mut self.merged);
        let accepted = log.lane.accepted;
        while let Some(entry) = log.reader.next(input) {
            let line = log.reader.line();
            let record =
                |time, events| Record { time, arrival: 0, log: number as u32, line, events };
            let untimed = || record(Timestamp::default(), None);
            match entry {
                Entry::Point(time) => {
                    log.points += 1;
                    self.has_fractions |= !time.milliseconds.is_multiple_of(1000);
                    log.lane.offer(record(time, Some(input.park())), merged, input);
                }
                Entry::Other(time) => {
                    log.others += 1;
                    time.into_iter()
                        .for_each(|time| log.lane.offer(record(time, None), merged, input));
                }
                Entry::Unreadable(_) if log.unreadable == line => {}
                Entry::Unreadable(reason) => {
                    log.unreadable = line;
                    merged.tell(&untimed(), NoticeKind::Unreadable, &reason);
                }
                Entry::Ignored(reason) => merged.tell(&untimed(), NoticeKind::Ignored, &reason),
            }
        }
        if log.reader.is_terminated() {
            (log.state, more) = (State::Ended, More::Never);
        }
        log.lane.settle(more, merged, input);
        if log.lane.accepted > accepted {
            self.set_anchor(now);
        }
        let horizon = |log: &Log| match (log.state, self.estimate(now)) {
            (State::Ended, _) => u64::MAX,
            (State::Waiting(_), Some(time)) => {
                let by_clock = time.saturating_sub(log.lane.tolerance.wait).min(log.pending());
                log.lane.horizon().max(by_clock)
            }
            _ => log.lane.horizon(),
        };
        self.horizon = self.logs.iter().map(horizon).min().unwrap_or(u64::MAX);
    }

    fn set_anchor(&mut self, now: u64) {
        let Some(newest) = self.logs.iter().filter_map(|log| log.lane.newest).max() else { return };
        // A live log with whole seconds does not say how far its second has gone, but the clock does.
        let is_this_second = !self.has_fractions && newest / 1000 == now / 1000;
        self.anchor = Some((if is_this_second { now } else { newest }, now));
        self.first_anchor = self.first_anchor.or(self.anchor);
    }

    /// The time that the logs have reached at least. Their clock need not agree with ours.
    fn estimate(&self, now: u64) -> Option<u64> {
        self.anchor.map(|(time, then)| time + now.saturating_sub(then))
    }

    /// Whether a pipe has brought many old lines, faster than they can have been written.
    fn is_replay(&self, log: &Log, now: u64) -> bool {
        let Some(((first, began), (newest, _))) = self.first_anchor.zip(self.anchor) else {
            return false;
        };
        let is_fast = newest.saturating_sub(first) > now - began || now - began < STALL;
        log.lane.tolerance.is_pipe && log.points > 1000 && is_fast && !log.lane.is_live(now)
    }
}

impl Log {
    /// The earliest time of a point that has begun to arrive, and is not yet in the queue.
    fn pending(&self) -> u64 {
        let doubted = self.lane.doubted.iter().map(|record| record.time.milliseconds);
        doubted.chain(self.reader.open_time()).min().unwrap_or(u64::MAX)
    }
}
