//! Sessions as they are stored. A change to any type here needs a new [`VERSION`].
//!
//! A file is a line that names the format, and then records. Each is its length, a CRC-32 of the
//! length, a CRC-32 of the rest, and a [`Record`] in postcard's encoding.

use std::sync::Arc;

use cookie::time::OffsetDateTime;
use ring::aead::{Aad, CHACHA20_POLY1305, LessSafeKey, NONCE_LEN, Nonce, UnboundKey};
use serde::{Deserialize, Serialize};
use skep_flow::model::Values;

use crate::data::Data;
use crate::key::Key;
use crate::rules::Position;
use crate::session::{Sent, State};
use crate::version::FlowVersion;

pub const MAGIC: &str = "skep guard sessions ";
pub const VERSION: &str = "1";
const HEAD_BYTES: usize = 12;

#[derive(Serialize, Deserialize)]
pub enum Record<'a> {
    /// The first. `boot` is the kernel's id for the time since it started.
    Start {
        salt: [u8; 32],
        boot: &'a str,
    },
    /// Replaces any earlier one with its index. `used` is in nanoseconds since 1970.
    Session {
        index: [u8; 16],
        used: u64,
        sealed: &'a [u8],
    },
    Forget {
        index: [u8; 16],
    },
    /// The last, if the guard stopped in order and all before has reached the disk.
    End,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Unreadable {
    /// The file ends inside the record.
    Cut,
    Damaged,
}

/// What a [`Record::Session`] holds, after a nonce, under ChaCha20-Poly1305.
#[derive(Serialize, Deserialize)]
struct StoredSession<'a> {
    label: Option<u64>,
    expired: bool,
    #[serde(borrow)]
    positions: Vec<StoredPosition<'a>>,
    /// Each one's name, value and expiry in seconds since 1970.
    cookies: Vec<(&'a str, &'a str, Option<i64>)>,
    /// Each one's digest, flow and location, and whether its outcome is known.
    sent: Vec<(u64, u64, usize, bool)>,
}

#[derive(Serialize, Deserialize)]
struct StoredPosition<'a> {
    flow: u64,
    content: u64,
    location: usize,
    values: Vec<std::borrow::Cow<'a, [u64]>>,
    execution: Option<&'a str>,
    data: Vec<(&'a str, &'a str)>,
}

impl<'a> Record<'a> {
    pub fn write(&self, out: &mut Vec<u8>) {
        let start = out.len();
        out.extend([0; HEAD_BYTES]);
        encode(self, out);
        let (head, body) = out[start..].split_at_mut(HEAD_BYTES);
        let length = (body.len() as u32).to_le_bytes();
        let sums = [crc32fast::hash(&length), crc32fast::hash(body)].map(u32::to_le_bytes);
        head.copy_from_slice([length, sums[0], sums[1]].as_flattened());
    }

    /// Takes a record from the front of `bytes`.
    pub fn read(bytes: &mut &'a [u8]) -> Result<Self, Unreadable> {
        let (head, rest) = bytes.split_at_checked(HEAD_BYTES).ok_or(Unreadable::Cut)?;
        let word = |at: usize| u32::from_le_bytes(std::array::from_fn(|byte| head[at + byte]));
        if crc32fast::hash(&head[..4]) != word(4) {
            return Err(Unreadable::Damaged);
        }
        let (body, rest) = rest.split_at_checked(word(0) as usize).ok_or(Unreadable::Cut)?;
        let record = postcard::from_bytes(body).ok().filter(|_| crc32fast::hash(body) == word(8));
        let record = record.ok_or(Unreadable::Damaged)?;
        *bytes = rest;
        Ok(record)
    }
}

/// `nonce` must be random.
pub fn seal(state: &State, key: &Key, nonce: u128) -> Vec<u8> {
    let positions = state.positions.iter().map(|(version, at)| StoredPosition {
        flow: version.flow,
        content: version.content,
        location: at.location,
        values: at.values.iter().map(|values| values.words().into()).collect(),
        execution: at.execution.as_deref(),
        data: at.data.pairs().iter().map(|(name, value)| (&**name, &**value)).collect(),
    });
    let cookies = state.jar.cookies.iter();
    let cookies =
        cookies.map(|(name, (value, end))| (&**name, &**value, end.map(|it| it.unix_timestamp())));
    let sent = state.sent.iter().map(|it| (it.digest, it.flow, it.from, it.failure.is_none()));
    let stored = StoredSession {
        label: state.label,
        expired: state.expired,
        positions: positions.collect(),
        cookies: cookies.collect(),
        sent: sent.collect(),
    };
    let nonce: [u8; NONCE_LEN] = std::array::from_fn(|at| nonce.to_le_bytes()[at]);
    let mut sealed = Vec::with_capacity(256);
    sealed.extend(nonce);
    encode(&stored, &mut sealed);
    let nonce = Nonce::assume_unique_for_key(nonce);
    let tag = cipher(key).seal_in_place_separate_tag(nonce, Aad::empty(), &mut sealed[NONCE_LEN..]);
    sealed.extend(tag.expect("a session is far below the cipher's limit").as_ref());
    sealed
}

pub fn open(sealed: &mut [u8], key: &Key) -> Option<State> {
    let (nonce, rest) = sealed.split_first_chunk_mut::<NONCE_LEN>()?;
    let nonce = Nonce::assume_unique_for_key(*nonce);
    decode(cipher(key).open_in_place(nonce, Aad::empty(), rest).ok()?)
}

pub fn decode(plain: &[u8]) -> Option<State> {
    let stored: StoredSession = postcard::from_bytes(plain).ok()?;
    let mut state = State { label: stored.label, expired: stored.expired, ..State::default() };
    for StoredPosition { flow, content, location, values, execution, data } in stored.positions {
        let position = Position {
            location,
            values: values.iter().map(|words| Values::from_words(words)).collect(),
            execution: execution.map(str::to_owned),
            data: Data::new()
                .with(data.into_iter().map(|(name, value)| (name.into(), value.into())).collect()),
        };
        state.positions.push((FlowVersion { flow, content }, Arc::new(position)));
    }
    for (name, value, end) in stored.cookies {
        let end = end.map(OffsetDateTime::from_unix_timestamp).transpose().ok()?;
        state.jar.cookies.insert(name.to_owned(), (value.to_owned(), end));
    }
    for (digest, flow, from, is_known) in stored.sent {
        state.sent.push(Sent { digest, flow, from, failure: (!is_known).then_some(0) });
    }
    Some(state)
}

fn cipher(key: &Key) -> LessSafeKey {
    LessSafeKey::new(UnboundKey::new(&CHACHA20_POLY1305, &key.secret).expect("32 bytes"))
}

fn encode(value: &impl Serialize, out: &mut Vec<u8>) {
    postcard::to_io(value, out).expect("a vector takes any bytes");
}
