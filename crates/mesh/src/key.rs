//! Ed25519 keys, and the SHA-256 hashes that name code.

use std::fmt::{self, Display};
use std::fs::File;
use std::io::Write;
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::str::FromStr;

use ring::rand::{SecureRandom, SystemRandom};
use ring::signature::{ED25519, Ed25519KeyPair, KeyPair, UnparsedPublicKey};
use serde::{Deserialize, Serialize};

use crate::{Error, text};

/// Written `ed25519/` and 64 hexadecimal digits, as Biscuit's tools write it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct PublicKey(pub(crate) [u8; 32]);

pub struct SecretKey {
    seed: [u8; 32],
    pair: Ed25519KeyPair,
}

/// The name of a protocol's jar.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Hash(pub(crate) [u8; 32]);

const PUBLIC: &str = "ed25519/";
const SECRET: &str = "ed25519-private/";

impl SecretKey {
    /// Where a signer's key is kept unless the user names another file. No guest can see it there.
    pub fn signers_file() -> Result<PathBuf, Error> {
        let folder = skep_run::data_folder().ok_or(Error::Invalid("name the key's file".into()))?;
        skep_run::make_private(&folder).map_err(Error::at("create", &folder))?;
        Ok(folder.join("signer.key"))
    }

    /// Makes a key in a new file that only this user can read.
    fn create(path: &Path) -> Result<Self, Error> {
        let key = Self::generate();
        let file = File::options().write(true).create_new(true).mode(0o600).open(path);
        file.and_then(|mut file| {
            writeln!(file, "{SECRET}{}", hex::encode(key.seed))?;
            file.sync_all()
        })
        .map_err(Error::at("create", path))?;
        Ok(key)
    }

    pub fn load_or_create(path: &Path) -> Result<Self, Error> {
        if path.exists() { Self::load(path) } else { Self::create(path) }
    }

    pub fn load(path: &Path) -> Result<Self, Error> {
        if !path.exists() {
            let remedy = "make one with `skep protocol key`";
            return Err(Error::Invalid(format!("there is no key at {path:?}\n{remedy}")));
        }
        let seed = decode(&text::read(path)?, SECRET)
            .ok_or_else(|| Error::Invalid(format!("{path:?} does not hold a secret key")))?;
        if path.metadata().map_err(Error::at("read", path))?.permissions().mode() & 0o077 != 0 {
            return Err(Error::Invalid(format!(
                "other users have access to the key {path:?}\nif none has read it, chmod 600 it"
            )));
        }
        Ok(Self::from_seed(seed))
    }

    pub fn generate() -> Self {
        Self::from_seed(random())
    }

    pub fn public(&self) -> PublicKey {
        PublicKey(self.pair.public_key().as_ref().try_into().expect("an Ed25519 key has 32 bytes"))
    }

    pub(crate) fn sign(&self, message: &[u8]) -> Vec<u8> {
        self.pair.sign(message).as_ref().to_vec()
    }

    pub(crate) fn seed(&self) -> &[u8; 32] {
        &self.seed
    }

    fn from_seed(seed: [u8; 32]) -> Self {
        let pair = Ed25519KeyPair::from_seed_unchecked(&seed).expect("any 32 bytes are a seed");
        Self { seed, pair }
    }
}

impl PartialEq for SecretKey {
    fn eq(&self, other: &Self) -> bool {
        self.public() == other.public()
    }
}

impl PublicKey {
    /// What a protocol knows a node by: the key's hexadecimal digits.
    pub(crate) fn id(&self) -> String {
        hex::encode(self.0)
    }

    /// Enough to tell apart two nodes that have one name.
    pub(crate) fn short(&self) -> String {
        hex::encode(&self.0[..6])
    }

    pub(crate) fn of_id(id: &[u8]) -> Option<Self> {
        hex::decode(id).ok()?.try_into().ok().map(Self)
    }

    pub(crate) fn signed(&self, message: &[u8], signature: &[u8]) -> bool {
        UnparsedPublicKey::new(&ED25519, self.0).verify(message, signature).is_ok()
    }
}

impl Hash {
    pub fn of(bytes: &[u8]) -> Self {
        let digest = ring::digest::digest(&ring::digest::SHA256, bytes);
        Self(digest.as_ref().try_into().expect("SHA-256 has 32 bytes"))
    }

    pub(crate) fn short(&self) -> String {
        hex::encode(&self.0[..6])
    }
}

pub(crate) fn random<const N: usize>() -> [u8; N] {
    let mut bytes = [0; N];
    SystemRandom::new().fill(&mut bytes).expect("the kernel gives random bytes");
    bytes
}

fn decode(text: &str, prefix: &str) -> Option<[u8; 32]> {
    hex::decode(text.trim().to_ascii_lowercase().strip_prefix(prefix)?).ok()?.try_into().ok()
}

/// The message does not quote the text, which may be a secret key that was pasted by mistake.
macro_rules! written_in_hex {
    ($type:ident, $prefix:expr, $expected:literal) => {
        impl FromStr for $type {
            type Err = Error;

            fn from_str(text: &str) -> Result<Self, Error> {
                decode(text, $prefix).map(Self).ok_or_else(|| Error::Invalid($expected.into()))
            }
        }

        impl TryFrom<String> for $type {
            type Error = Error;

            fn try_from(text: String) -> Result<Self, Error> {
                text.parse()
            }
        }

        impl Display for $type {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                write!(f, "{}{}", $prefix, hex::encode(self.0))
            }
        }

        impl From<$type> for String {
            fn from(value: $type) -> Self {
                value.to_string()
            }
        }
    };
}

written_in_hex!(PublicKey, PUBLIC, "a public key is \"ed25519/\" and 64 hexadecimal digits");
written_in_hex!(Hash, "", "a protocol's hash is 64 hexadecimal digits");
