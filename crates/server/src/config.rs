//! The operator's file of tokens, languages and NATS credentials.

use std::path::{Path, PathBuf};

use serde::Deserialize;
use skep_run::language::{Language, Languages};
use skep_run::policy::PolicyError;
use skep_text::decode;

use crate::error::Error;
use crate::limits;
use crate::tokens::Token;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    pub token: Vec<Token>,
    pub language: Vec<Language>,
    pub nats: Nats,
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Nats {
    pub user: Option<String>,
    pub password: Option<String>,
    pub token: Option<String>,
    /// A `.creds` file: a JWT and its key.
    pub credentials: Option<PathBuf>,
    /// The authority that signed the server's certificate, if the system does not trust it.
    pub ca: Option<PathBuf>,
    pub certificate: Option<PathBuf>,
    pub key: Option<PathBuf>,
    /// How many servers of a cluster hold each message.
    pub replicas: Option<usize>,
}

impl Config {
    pub fn read(path: &Path) -> Result<Self, Error> {
        let text =
            decode::read(path, limits::CONFIG_BYTES).map_err(|error| Error(error.in_file(path)))?;
        // TOML keeps a carriage return in a string of several lines, and a shell would too.
        let text = text.replace("\r\n", "\n");
        let mut config: Self = toml::from_str(&text).map_err(|error| {
            // The error's own rendering quotes the line, which may hold a secret.
            let mut wrong = PolicyError::of_toml(path, &text, &error);
            // So may a number that is in a string's place.
            if error.message().ends_with("`, expected a string") {
                wrong.message = "this is a number, expected a string in quotes".into();
            }
            Error(wrong.to_string())
        })?;
        Languages::check(&config.language)
            .map_err(|why| Error(format!("{}: {why}", path.display())))?;
        let folder = path.parent().unwrap_or(path);
        let Nats { credentials, ca, certificate, key, .. } = &mut config.nats;
        if certificate.is_some() != key.is_some() {
            return Err(Error(format!(
                "{}: [nats] needs both certificate and key",
                path.display()
            )));
        }
        let grants =
            config.language.iter_mut().flat_map(|row| row.exec.iter_mut().chain(&mut row.read));
        for named in [credentials, ca, certificate, key].into_iter().flatten().chain(grants) {
            *named = folder.join(&named);
        }
        Ok(config)
    }
}
