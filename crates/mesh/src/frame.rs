//! Frames on a node's socket: a length in 32 bits, most significant byte first, then the bytes.
//!
//! A client's first frame is [`VERSION`], a verb and its argument. The node's first frame is
//! [`DONE`] and a result, or [`REFUSED`] and a reason. In a session, every later frame is a message,
//! but for a length with the bit [`LOST`], which has no bytes after it.

use std::io::{self, Read};

use tokio::io::{AsyncRead, AsyncReadExt};

pub const VERSION: u8 = 1;

/// The argument is the protocol's name, a line feed, and the greeting.
pub const SESSION: u8 = b's';
pub const STATUS: u8 = b'?';
/// The argument is the protocol's name.
pub const TREE: u8 = b't';
/// The argument is the token. The jar follows in a frame of its own.
pub const INJECT: u8 = b'i';
/// The argument is the revocation, in JSON.
pub const REVOKE: u8 = b'r';
pub const FLEET: u8 = b'f';
pub const RELOAD: u8 = b'l';
/// The argument is the terms, in JSON.
pub const INVITE: u8 = b'v';

/// The other 31 bits count the messages that the node dropped at this point.
pub const LOST: u32 = 1 << 31;

pub const DONE: u8 = 0;
pub const REFUSED: u8 = 1;

pub fn put(to: &mut Vec<u8>, parts: &[&[u8]]) {
    to.extend((parts.iter().map(|part| part.len()).sum::<usize>() as u32).to_be_bytes());
    parts.iter().for_each(|part| to.extend_from_slice(part));
}

pub fn of(parts: &[&[u8]]) -> Vec<u8> {
    let mut frame = Vec::new();
    put(&mut frame, parts);
    frame
}

/// Takes the next frame off some bytes, if it is whole.
pub fn split<'b>(bytes: &mut &'b [u8]) -> Option<&'b [u8]> {
    let (length, rest) = bytes.split_first_chunk()?;
    let frame;
    (frame, *bytes) = rest.split_at_checked(u32::from_be_bytes(*length) as usize)?;
    Some(frame)
}

/// Returns `None` if the stream ends between frames.
pub fn read(mut from: impl Read, limit: usize) -> io::Result<Option<Vec<u8>>> {
    let mut length = [0; 4];
    match from.read_exact(&mut length[..1]) {
        Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => return Ok(None),
        other => other?,
    }
    from.read_exact(&mut length[1..])?;
    let mut frame = vec![0; checked(u32::from_be_bytes(length), limit)?];
    from.read_exact(&mut frame).map(|()| Some(frame))
}

/// Reads a frame into `frame`, whose memory is used again.
pub async fn receive(
    from: &mut (impl AsyncRead + Unpin),
    limit: usize,
    frame: &mut Vec<u8>,
) -> io::Result<()> {
    frame.resize(checked(from.read_u32().await?, limit)?, 0);
    from.read_exact(frame).await.map(drop)
}

fn checked(length: u32, limit: usize) -> io::Result<usize> {
    if length as usize > limit {
        let why = format!("a message of {length} bytes is over the limit of {limit}");
        return Err(io::Error::new(io::ErrorKind::InvalidData, why));
    }
    Ok(length as usize)
}
