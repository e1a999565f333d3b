//! What a supervisor and its cell say: events go in and orders come out, many records to a frame.
//!
//! `java/protocol/skep/protocol/Wire.java` is the other side.

use std::collections::VecDeque;

/// After a tag, each of these in turn, most significant byte first; the body follows its length.
#[derive(Clone, Copy, Default)]
pub struct Record<'b> {
    /// A capsule type, or a key.
    pub kind: u16,
    /// A link, or a session.
    pub peer: u32,
    /// A receipt, or the number of a request.
    pub number: u64,
    pub body: &'b [u8],
}

#[derive(Clone, Copy)]
pub enum Event {
    Start,
    Capsule,
    LinkUp,
    LinkDown,
    Opened,
    Closed,
    Message,
    Refused,
    Signed,
    Survey,
    /// The body is a link's key, a space and its name. This comes before all else of that link.
    Neighbour,
    Forgotten,
    Declined,
    /// Of a request's output (`kind` 0) or errors (1), which has `peer` bytes in all.
    Piece,
    /// `peer` is the exit code. The body is the status, a space and the message.
    Outcome,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Order {
    /// The classes are loaded.
    Ready,
    /// One frame of events has been handled.
    Done,
    Forward,
    Return,
    /// The body begins with `peer` links, of 16 bits each.
    Multicast,
    Tell,
    Sign,
    /// The body is an id, its parent's and a label, with NUL between them.
    Branch,
    /// Every part's `start` has returned.
    Started,
    Fact,
    /// `peer` is the time limit, in milliseconds.
    Run,
    End,
    /// The body is what was thrown. This is alone in the cell's last frame.
    Failing,
}

/// Events on their way to a cell.
#[derive(Default)]
pub struct Mailbox {
    frames: VecDeque<Vec<u8>>,
    in_last_frame: usize,
    /// The frames that the cell has, and has not finished.
    unfinished: usize,
}

/// Two frames of this size fit in the channel, so sending one never waits.
pub const FRAME_BYTES: usize = 100 << 10;
const FRAMES_IN_CELL: usize = 2;
/// With this, no receipt is forgotten before the cell has seen it.
const FRAME_EVENTS: usize = crate::limits::RECEIPTS / 8;
/// Only what cannot wait, such as news of a link, is put behind a full frame.
const MAX_FRAMES: usize = 64;
const HEADER_BYTES: usize = 1 + 2 + 4 + 8 + 4;

impl<'b> Record<'b> {
    pub fn about(peer: u32, body: &'b [u8]) -> Self {
        Self { peer, body, ..Self::default() }
    }

    /// Takes the next order off a frame from the cell, unless that is malformed.
    pub fn take(frame: &mut &'b [u8]) -> Option<(Order, Self)> {
        use Order::*;
        let (&tag, rest) = frame.split_first()?;
        const ALL: [Order; 13] = [
            Ready, Done, Forward, Return, Multicast, Tell, Sign, Branch, Started, Fact, Run, End,
            Failing,
        ];
        let order = *ALL.get(usize::from(tag))?;
        let (kind, rest) = rest.split_first_chunk()?;
        let (peer, rest) = rest.split_first_chunk()?;
        let (number, rest) = rest.split_first_chunk()?;
        let (length, rest) = rest.split_first_chunk()?;
        let body;
        (body, *frame) = rest.split_at_checked(u32::from_be_bytes(*length) as usize)?;
        let (kind, peer) = (u16::from_be_bytes(*kind), u32::from_be_bytes(*peer));
        Some((order, Self { kind, peer, number: u64::from_be_bytes(*number), body }))
    }
}

impl Mailbox {
    pub fn put(&mut self, event: Event, record: Record) {
        let fits = |frame: &Vec<u8>| frame.len() + HEADER_BYTES + record.body.len() <= FRAME_BYTES;
        if !self.frames.back().is_some_and(fits) || self.in_last_frame == FRAME_EVENTS {
            self.frames.push_back(Vec::new());
            self.in_last_frame = 0;
        }
        self.in_last_frame += 1;
        let frame = self.frames.back_mut().expect("there is one by now");
        frame.push(event as u8);
        frame.extend(record.kind.to_be_bytes());
        frame.extend(record.peer.to_be_bytes());
        frame.extend(record.number.to_be_bytes());
        frame.extend((record.body.len() as u32).to_be_bytes());
        frame.extend_from_slice(record.body);
    }

    /// The next frame, if the cell can take one.
    pub fn next_frame(&mut self) -> Option<Vec<u8>> {
        let frame = (self.unfinished < FRAMES_IN_CELL).then(|| self.frames.pop_front())??;
        self.unfinished += 1;
        Some(frame)
    }

    pub fn finish_one(&mut self) {
        self.unfinished = self.unfinished.saturating_sub(1);
    }

    pub fn has_room(&self) -> bool {
        self.frames.len() <= 1
    }

    pub fn is_overrun(&self) -> bool {
        self.frames.len() > MAX_FRAMES
    }

    pub fn is_drained(&self) -> bool {
        self.frames.is_empty() && self.unfinished == 0
    }
}
