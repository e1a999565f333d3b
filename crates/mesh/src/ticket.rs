//! A ticket: what one node needs to find another, know it, and be let in once as its neighbour.

use std::fmt::{self, Display};
use std::str::FromStr;
use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use serde::{Deserialize, Serialize};

use crate::{Error, Hash, Name, PublicKey, config, limits};

/// What a node's owner asks a ticket to be.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Invite {
    pub lifetime: Duration,
    /// Where the other node finds this one; else where it listens, or the host's name.
    pub address: Option<String>,
    /// Whether the new neighbour is a border.
    pub border: bool,
}

/// Written `skep-ticket-1-` and then, in base64: the key, the secret, the name, a space, the
/// address, and four bytes of the SHA-256 hash of these. Only the inviting node knows its expiry.
#[derive(Clone, Debug, PartialEq)]
pub struct Ticket {
    pub(crate) key: PublicKey,
    pub(crate) secret: Secret,
    pub name: Name,
    pub address: String,
}

pub(crate) type Secret = [u8; 16];

const PREFIX: &str = "skep-ticket-";
const VERSION: &str = "1";
const CHECK_BYTES: usize = 4;

impl Display for Ticket {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let place = format!("{} {}", self.name, self.address);
        let mut bytes = [&self.key.0[..], &self.secret, place.as_bytes()].concat();
        bytes.extend(&Hash::of(&bytes).0[..CHECK_BYTES]);
        write!(f, "{PREFIX}{VERSION}-{}", URL_SAFE_NO_PAD.encode(bytes))
    }
}

/// No message quotes the text, which holds a secret.
impl FromStr for Ticket {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let invalid = |why: &str| Error::Invalid(why.into());
        // Mail and terminals break long lines.
        let text: String = text.trim_start_matches('\u{feff}').split_whitespace().collect();
        let parts = text.strip_prefix(PREFIX).and_then(|rest| rest.split_once('-'));
        match parts.filter(|_| text.len() <= limits::TICKET_BYTES) {
            Some((VERSION, body)) => decode(body)
                .ok_or_else(|| invalid("the ticket is damaged or cut short; copy all of it again")),
            Some((version, _)) if version.parse::<u32>().is_ok() => Err(invalid(&format!(
                "this skep reads tickets of version {VERSION}, not {version}; upgrade it"
            ))),
            _ => Err(invalid("this is not a ticket; `skep node invite` prints one")),
        }
    }
}

fn decode(body: &str) -> Option<Ticket> {
    let bytes = URL_SAFE_NO_PAD.decode(body).ok()?;
    let (content, check) = bytes.split_last_chunk::<CHECK_BYTES>()?;
    Hash::of(content).0.starts_with(check).then_some(())?;
    let (key, rest) = content.split_first_chunk()?;
    let (secret, place) = rest.split_first_chunk()?;
    let (name, address) = str::from_utf8(place).ok()?.split_once(' ')?;
    let (name, address) = (name.parse().ok()?, config::parse_address(address).ok()?);
    Some(Ticket { key: PublicKey(*key), secret: *secret, name, address })
}

/// Gives `content` the check that lets it reach the rest of the parser.
#[cfg(any(feature = "fuzzing", clippy))]
pub(crate) fn with_check(content: &[u8]) -> String {
    let bytes = [content, &Hash::of(content).0[..CHECK_BYTES]].concat();
    format!("{PREFIX}{VERSION}-{}", URL_SAFE_NO_PAD.encode(bytes))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// As version 1 writes it, which later versions must go on reading or refuse by name.
    const WRITTEN: &str = "skep-ticket-1-AQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQECAgICAgICAgICAgICAgICd2ViLTEgWzo6MV06NzQwMA3ubEQ";

    #[test]
    fn a_ticket_is_read_as_it_was_written_or_refused() {
        let (name, address) = ("web-1".parse().unwrap(), "[::1]:7400".into());
        let ticket = Ticket { key: PublicKey([1; 32]), secret: [2; 16], name, address };
        assert_eq!(ticket.to_string(), WRITTEN);
        let pasted = format!("\u{feff} {}\r\n  {}\r\n", &WRITTEN[..40], &WRITTEN[40..]);
        assert_eq!(pasted.parse(), Ok(ticket));
        for at in 0..WRITTEN.len() {
            let other = if &WRITTEN[at..=at] == "A" { "B" } else { "A" };
            let changed = [&WRITTEN[..at], other, &WRITTEN[at + 1..]].concat();
            assert!(changed.parse::<Ticket>().is_err() && WRITTEN[..at].parse::<Ticket>().is_err());
        }
        let later = WRITTEN.replacen("-1-", "-2-", 1).parse::<Ticket>().unwrap_err();
        assert!(later.to_string().contains("version 1, not 2"));
    }
}
