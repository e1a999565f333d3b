//! What a client shows to be known again, and the hashes by which its session is filed.
//!
//! A session is filed under one hash of the client's cookie or token, and sealed with another.
//! So neither the table nor the disk holds anything by which to pose as the client.

use http::request::Parts;
use http::{HeaderMap, header};

use crate::cookies;
use crate::refusal::RefusedRequest;

/// What a session is known by. Until the application has given the client a cookie or a token,
/// the guard's own cookie stands in for it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum SessionKey {
    /// A cookie of the guard's, behind which it keeps the application's.
    #[default]
    Guard,
    /// The application's cookie of this name.
    Cookie(String),
    /// The token in `Authorization`.
    Bearer,
}

#[derive(Clone, Copy)]
pub struct Key {
    pub index: u128,
    pub secret: [u8; 32],
}

/// Keys for hashing, each for one purpose.
pub struct Hashes {
    own: [u8; 32],
    application: [u8; 32],
    pub requests: [u8; 32],
}

impl std::str::FromStr for SessionKey {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let (kind, name) = text.split_once(':').unwrap_or((text, ""));
        match (kind.to_ascii_lowercase().as_str(), name.trim()) {
            ("guard", "") => Ok(Self::Guard),
            ("bearer", "") => Ok(Self::Bearer),
            ("cookie", name) if !name.is_empty() => Ok(Self::Cookie(name.to_owned())),
            _ => Err("expected guard, cookie:NAME or bearer"),
        }
    }
}

impl SessionKey {
    /// The application's cookie or token in a request, unless servers might disagree on it.
    pub(crate) fn shown_by<'r>(&self, head: &'r Parts) -> Result<Option<&'r str>, RefusedRequest> {
        match self {
            Self::Guard => Ok(None),
            Self::Cookie(name) => cookie(&head.headers, name),
            Self::Bearer => token(head),
        }
    }
}

impl Hashes {
    /// The kind of key goes into each hash, so that no session outlives a change of it.
    pub fn new(salt: &[u8; 32], kind: &SessionKey) -> Self {
        let kind = match kind {
            SessionKey::Guard => "guard",
            SessionKey::Cookie(name) => &format!("cookie:{name}"),
            SessionKey::Bearer => "bearer",
        };
        let derive = |purpose| blake3::derive_key(purpose, &[salt, kind.as_bytes()].concat());
        Self {
            own: derive("skep guard 1 own cookie"),
            application: derive("skep guard 1 application's key"),
            requests: derive("skep guard 1 request"),
        }
    }

    pub fn of_own_id(&self, id: u128) -> Key {
        key(&self.own, &id.to_le_bytes())
    }

    pub fn of_application(&self, shown: &str) -> Key {
        // Servers trim, unquote and decode, and all spellings of one key must share a session.
        let decoded = percent_encoding::percent_decode_str(shown.trim().trim_matches('"'));
        let plain = decoded.map(|byte| if byte == b' ' { b'+' } else { byte });
        key(&self.application, &Vec::from_iter(plain))
    }
}

fn key(purpose: &[u8; 32], shown: &[u8]) -> Key {
    let mut bytes = [0; 64];
    blake3::Hasher::new_keyed(purpose).update(shown).finalize_xof().fill(&mut bytes);
    Key {
        index: u128::from_le_bytes(std::array::from_fn(|at| bytes[at])),
        secret: std::array::from_fn(|at| bytes[32 + at]),
    }
}

fn cookie<'r>(headers: &'r HeaderMap, name: &str) -> Result<Option<&'r str>, RefusedRequest> {
    let value = cookies::sent_by(headers).find(|(sent, _)| *sent == name).map(|(_, value)| value);
    // Some servers also split at commas and spaces, decode names, or ignore their case.
    let fold = |byte: u8| if byte == b'.' { b'_' } else { byte.to_ascii_lowercase() };
    let is_like = |pair: &&[u8]| {
        let decoded = percent_encoding::percent_decode(pair).map(fold);
        let own = decoded.take_while(|byte| !b"=[".contains(byte));
        own.eq(name.bytes().map(fold))
    };
    let lines = headers.get_all(header::COOKIE).iter();
    let pairs = lines.flat_map(|line| line.as_bytes().split(|byte| b";, \t\"".contains(byte)));
    if pairs.filter(is_like).count() != usize::from(value.is_some())
        || value.is_some_and(|value| value.contains('\\'))
    {
        return Err(RefusedRequest::unclear("its session cookie is repeated, or oddly written"));
    }
    Ok(value.filter(|value| !value.is_empty()))
}

fn token(head: &Parts) -> Result<Option<&str>, RefusedRequest> {
    let unclear = RefusedRequest::unclear("its token is repeated, or oddly written");
    let mut params = form_urlencoded::parse(head.uri.query().unwrap_or_default().as_bytes());
    let mut lines = head.headers.get_all(header::AUTHORIZATION).iter();
    let line = lines.next().map(|line| line.to_str().map_err(|_| unclear)).transpose()?;
    if lines.next().is_some() || params.any(|(name, _)| name == "access_token") {
        return Err(unclear);
    }
    let Some(line) = line else { return Ok(None) };
    let mut words = line.split_ascii_whitespace();
    let is_scheme =
        |word: &str, names: &[&str]| names.iter().any(|it| word.eq_ignore_ascii_case(it));
    match (words.next(), words.next(), words.next()) {
        (Some(scheme), Some(token), None) if is_scheme(scheme, &["bearer", "token"]) => {
            Ok(Some(token))
        }
        // A password, with which a client asks for its token.
        (Some(scheme), Some(_), None) if is_scheme(scheme, &["basic"]) => Ok(None),
        _ => Err(unclear),
    }
}
