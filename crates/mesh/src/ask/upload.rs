//! Reads the stream of records that one node sends. `Upload.java` describes it.

use crate::{PublicKey, frame, limits};

pub struct Piece<'b> {
    pub node: PublicKey,
    offset: u32,
    /// Of the whole stream, so far.
    length: u32,
    bytes: &'b [u8],
}

#[derive(Default)]
pub struct Upload {
    received: u32,
    length: u32,
    /// What has been received and is not yet a whole record.
    unread: Vec<u8>,
}

const ID_BYTES: usize = 64;
/// An answer, and far more news of links than any node has.
const STREAM_BYTES: usize = 2 * limits::ANSWER_BYTES;

impl<'b> Piece<'b> {
    pub fn parse(message: &'b [u8]) -> Option<Self> {
        let (id, rest) = message.split_at_checked(ID_BYTES)?;
        let (offset, rest) = rest.split_first_chunk()?;
        let (length, bytes) = rest.split_first_chunk()?;
        let (offset, length) = (u32::from_be_bytes(*offset), u32::from_be_bytes(*length));
        let fits = offset as usize + bytes.len() <= STREAM_BYTES.min(length as usize);
        fits.then_some(Self { node: PublicKey::of_id(id)?, offset, length, bytes })
    }
}

impl Upload {
    /// Returns whether the piece had anything new. One that was sent again may overlap the last.
    pub fn add(&mut self, piece: &Piece) -> bool {
        let known = self.received.checked_sub(piece.offset);
        let new = known.and_then(|known| piece.bytes.get(known as usize..)).unwrap_or_default();
        self.unread.extend_from_slice(new);
        self.received += new.len() as u32;
        self.length = self.length.max(piece.length);
        !new.is_empty()
    }

    /// The next whole record: its letter and its bytes.
    pub fn next_record(&mut self) -> Option<(u8, Vec<u8>)> {
        let (&letter, mut rest) = self.unread.split_first()?;
        let record = frame::split(&mut rest)?.to_vec();
        self.unread = rest.to_vec();
        Some((letter, record))
    }

    /// The bytes that the node has yet to send.
    pub fn backlog(&self) -> u32 {
        self.length - self.received
    }

    /// Asks the node for its next piece.
    pub fn response(&self, node: PublicKey) -> Vec<u8> {
        [node.id().as_bytes(), &self.received.to_be_bytes()].concat()
    }
}
