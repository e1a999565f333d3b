//! Names, amounts and files as people write them.

use std::fmt::{self, Display};
use std::path::Path;
use std::str::FromStr;

use serde::de::{self, DeserializeOwned};
use serde::{Deserialize, Deserializer, Serialize};
use skep_run::policy::PolicyError;
use skep_text::decode::{self, ReadError};
use skep_text::terminal;

use crate::{Error, limits};

/// The name of a node, protocol or capability. It is safe in a path, a token and a terminal.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct Name(String);

impl Name {
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl TryFrom<String> for Name {
    type Error = Error;

    fn try_from(text: String) -> Result<Self, Error> {
        let is_name = text.len() <= limits::NAME_BYTES
            && text.starts_with(|first: char| first.is_ascii_alphanumeric())
            && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"._-".contains(&byte));
        if !is_name {
            return Err(Error::Invalid(format!(
                "{text:?} is not a name; use a letter or digit, then up to {} more, or . _ -",
                limits::NAME_BYTES - 1
            )));
        }
        Ok(Self(text))
    }
}

impl FromStr for Name {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        text.to_owned().try_into()
    }
}

impl Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}

/// Reads a share of one processor, such as `25%`.
pub fn percent(text: &str) -> Result<u64, Error> {
    let number = text.trim().strip_suffix('%').and_then(|number| number.trim().parse().ok());
    number.filter(|number| (1..=100_000).contains(number)).ok_or_else(|| {
        Error::Invalid(format!("{text:?} is not a share of a processor; write one like 25%"))
    })
}

/// Text from a protocol or a neighbour, made unable to steer a terminal or forge a line.
pub(crate) fn one_line(bytes: &[u8]) -> String {
    terminal::line(&String::from_utf8_lossy(bytes).replace(['\t', '\n'], " ")).into()
}

/// The same, cut to the length of a line of the log.
pub(crate) fn printable(bytes: &[u8]) -> String {
    one_line(&bytes[..bytes.len().min(limits::LOG_LINE_BYTES)])
}

pub(crate) fn read_bytes(path: &Path, limit: u64) -> Result<Vec<u8>, Error> {
    decode::read_bytes(path, limit).map_err(|error| unreadable(path, error))
}

pub(crate) fn read(path: &Path) -> Result<String, Error> {
    decode::read(path, limits::TEXT_BYTES).map_err(|error| unreadable(path, error))
}

fn unreadable(path: &Path, error: ReadError) -> Error {
    match error {
        ReadError::Io(error) => Error::at("read", path)(error),
        other => Error::Invalid(other.in_file(path)),
    }
}

pub(crate) fn parse_toml<T: DeserializeOwned>(path: &Path, text: &str) -> Result<T, Error> {
    toml::from_str(text)
        .map_err(|error| Error::Invalid(PolicyError::of_toml(path, text, &error).to_string()))
}

/// Reads a string or a whole number with the parser that the command line uses for it.
pub(crate) fn parsed<'de, D: Deserializer<'de>, T, E: Display>(
    input: D,
    parse: impl FnOnce(&str) -> Result<T, E>,
) -> Result<T, D::Error> {
    #[derive(Deserialize)]
    #[serde(untagged, expecting = "expected a string or a whole number")]
    enum Scalar {
        Text(String),
        Number(u64),
    }
    let text = match Scalar::deserialize(input)? {
        Scalar::Text(text) => text,
        Scalar::Number(number) => number.to_string(),
    };
    parse(&text).map_err(de::Error::custom)
}

/// The version of a file's format, of which there is one so far.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
#[serde(try_from = "u32", into = "u32")]
pub(crate) struct Format;

impl TryFrom<u32> for Format {
    type Error = String;

    fn try_from(version: u32) -> Result<Self, String> {
        (version == 1).then_some(Self).ok_or(format!("this skep reads format 1, not {version}"))
    }
}

impl From<Format> for u32 {
    fn from(Format: Format) -> Self {
        1
    }
}
