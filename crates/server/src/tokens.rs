//! Who may submit jobs, and how many.

use std::collections::{HashMap, HashSet};
use std::io::{ErrorKind, Write};
use std::num::{NonZeroU32, NonZeroUsize};
use std::path::Path;

use serde::Deserialize;
use serde_json::json;
use skep_text::decode::{self, ReadError};

use crate::crypto::{Digest, digest, random};
use crate::error::Error;
use crate::jobs::Quota;
use crate::{limits, log};

const SHORTEST: usize = 12;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Token {
    /// Jobs belong to the name, so a secret can be replaced.
    name: String,
    secret: String,
    /// How many of its jobs may be unfinished at once.
    queue: Option<NonZeroUsize>,
    jobs_per_minute: Option<NonZeroU32>,
}

/// Secrets are found by their digests, so the time of a look-up tells nothing of them.
pub struct Tokens(HashMap<Digest, Token>);

impl Tokens {
    /// With no token given or listed, the one in the data folder is used, and made if need be.
    pub fn gather(
        given: Option<String>,
        mut listed: Vec<Token>,
        data: &Path,
    ) -> Result<Self, Error> {
        let own = match given {
            None if listed.is_empty() => Some(stored(data)?),
            given => given,
        };
        let name = "default".to_owned();
        listed.extend(own.map(|secret| Token { name, secret, queue: None, jobs_per_minute: None }));
        let (mut tokens, mut names) = (HashMap::new(), HashSet::new());
        for token in listed {
            let (name, secret) = (token.name.clone(), token.secret.trim().as_bytes());
            if secret.len() < SHORTEST || !secret.iter().all(u8::is_ascii_graphic) {
                return Err(Error(format!(
                    "the token {name:?} must be at least {SHORTEST} ASCII characters, with no space"
                )));
            }
            if !names.insert(name.clone()) || tokens.insert(digest(secret), token).is_some() {
                return Err(Error(format!("the token {name:?} has the name or secret of another")));
            }
        }
        Ok(Self(tokens))
    }

    /// The name of the token with this secret.
    pub fn owner(&self, secret: &[u8]) -> Option<&str> {
        self.0.get(&digest(secret)).map(|token| token.name.as_str())
    }

    /// Unless told otherwise, tokens get equal parts of the queue, so that none can fill it.
    pub fn quotas(&self, queue: usize) -> HashMap<String, Quota> {
        let quota = |token: &Token| Quota {
            jobs: token.queue.map_or((queue / self.0.len()).max(1), usize::from),
            bytes: (limits::QUEUE_BYTES / self.0.len()).max(4 * limits::BODY_BYTES),
            per_minute: token.jobs_per_minute.map(u32::from),
        };
        self.0.values().map(|token| (token.name.clone(), quota(token))).collect()
    }
}

fn stored(data: &Path) -> Result<String, Error> {
    let path = data.join("token");
    let secret = match decode::read(&path, limits::CONFIG_BYTES) {
        Err(ReadError::Io(error)) if error.kind() == ErrorKind::NotFound => {
            let secret: String = random::<24>().iter().map(|byte| format!("{byte:02x}")).collect();
            // The file is this user's alone, and has its name only once it is whole.
            tempfile::NamedTempFile::new_in(data).and_then(|mut file| {
                writeln!(file, "{secret}")?;
                file.as_file().sync_all()?;
                file.persist(&path)?;
                Ok(secret)
            })
        }
        read => read.map_err(std::io::Error::other),
    };
    log::info("token", json!({"file": path.to_string_lossy()}));
    secret.map_err(Error::doing(format!("keep a token in {path:?}")))
}
