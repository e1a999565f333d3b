//! What a signer says: a token lets one jar run until a time, and a revocation takes that back.

use std::collections::BTreeSet;
use std::fmt::{self, Display};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use biscuit_auth::builder::{self, Algorithm, Term};
use biscuit_auth::{
    Authorizer, AuthorizerBuilder, AuthorizerLimits, Biscuit, KeyPair, PrivateKey,
    UnverifiedBiscuit, error,
};
use serde::{Deserialize, Serialize};

use crate::manifest::Manifest;
use crate::{Error, Hash, Name, PublicKey, SecretKey, limits, text};

/// A sealed Biscuit, in base64. Nothing in it is believed until [`Token::verify`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Token(pub(crate) String);

/// What a token says.
#[derive(Clone, Debug, PartialEq)]
pub struct Claims {
    pub signer: PublicKey,
    pub name: Name,
    pub version: u32,
    pub code: Hash,
    pub size: u64,
    /// Milliseconds since 1970. Of two tokens for one jar, the later replaces the earlier.
    pub issued: u64,
    /// Seconds since 1970.
    pub expires: u64,
    pub grants: Grants,
}

/// The capabilities that a signer allows, by the names that nodes give them.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Grants {
    pub read: BTreeSet<Name>,
    pub write: BTreeSet<Name>,
    pub keys: BTreeSet<Name>,
    pub borders: BTreeSet<Name>,
    pub facts: BTreeSet<Name>,
    /// It runs once on each node: it is not stored, and not restarted.
    pub once: bool,
    /// A limit that is left out is the node's.
    pub cpu: Option<u64>,
    pub memory: Option<u64>,
    pub bandwidth: Option<u64>,
}

/// Ends a jar for good, under every token of its signer's.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Revocation {
    pub(crate) signer: PublicKey,
    pub(crate) code: Hash,
    signature: String,
}

/// The library's default is 1 ms, which a busy machine passes while doing nothing wrong.
const EVALUATION_TIME: Duration = Duration::from_secs(5);

impl Token {
    pub fn sign(
        jar: &[u8],
        key: &SecretKey,
        lifetime: Duration,
        grants: &Grants,
    ) -> Result<Self, Error> {
        limits::check(grants.memory, grants.bandwidth).map_err(Error::Invalid)?;
        if lifetime < Duration::from_secs(1) {
            return Err(Error::Invalid("a token must last at least a second".into()));
        }
        let (manifest, now) = (Manifest::of_jar(jar)?, since_1970());
        let (text, number) = (builder::string, |number: u64| builder::int(number as i64));
        let mut facts = vec![
            builder::fact("skep_format", &[number(1)]),
            builder::fact(
                "protocol",
                &[text(manifest.name.as_str()), number(manifest.version.into())],
            ),
            builder::fact("code", &[text(&Hash::of(jar).to_string()), number(jar.len() as u64)]),
            builder::fact(
                "valid",
                &[now.as_millis() as u64, (now + lifetime).as_secs()].map(number),
            ),
        ];
        let Grants { read, write, keys, borders, facts: host_facts, once, cpu, memory, bandwidth } =
            grants;
        facts.extend(once.then(|| builder::fact("runs", &[text("once")])));
        let kinds = ["read", "write", "key", "border", "fact"];
        for (kind, names) in kinds.into_iter().zip([read, write, keys, borders, host_facts]) {
            let grant = |name: &Name| builder::fact("grant", &[text(kind), text(name.as_str())]);
            facts.extend(names.iter().map(grant));
        }
        for (kind, limit) in [("cpu", cpu), ("memory", memory), ("bandwidth", bandwidth)] {
            facts.extend(limit.map(|limit| builder::fact("limit", &[text(kind), number(limit)])));
        }
        let build = || {
            let pair = KeyPair::from(&PrivateKey::from_bytes(key.seed(), Algorithm::Ed25519)?);
            let builder =
                facts.into_iter().try_fold(Biscuit::builder(), |all, fact| all.fact(fact));
            builder?.build(&pair)?.seal()?.to_base64()
        };
        let token = Self(build().map_err(Error::doing("make a token"))?);
        token.verify([key.public()]).map(|_| token)
    }

    /// Where a jar's token is kept unless the user names another file.
    pub fn beside(jar: &Path) -> PathBuf {
        jar.with_extension("token")
    }

    pub fn load(path: &Path) -> Result<Self, Error> {
        Ok(Self(text::read(path)?.split_whitespace().collect()))
    }

    /// What the token says, if one of `signers` signed it and it has not expired.
    pub fn verify(&self, signers: impl IntoIterator<Item = PublicKey>) -> Result<Claims, Error> {
        if self.0.len() > limits::TOKEN_BYTES {
            return Error::refused(format!("the token is over {} bytes", limits::TOKEN_BYTES));
        }
        let Ok(unverified) = UnverifiedBiscuit::from_base64(&self.0) else {
            return Error::refused("the token is damaged, or is no token");
        };
        // Anyone can append a block to a Biscuit that is not sealed, and so make a node run Datalog.
        if unverified.block_count() != 1 {
            return Error::refused("the token has blocks that its signer did not write");
        }
        let signed = signers.into_iter().find_map(|signer| {
            let key = biscuit_auth::PublicKey::from_bytes(&signer.0, Algorithm::Ed25519).ok()?;
            Some((signer, unverified.clone().verify(key).ok()?))
        });
        let Some((signer, biscuit)) = signed else {
            return Error::refused("the token is not from a signer that this node trusts");
        };
        let claims = authorize(&biscuit).ok().and_then(|mut facts| Claims::of(signer, &mut facts));
        match claims {
            None => Error::refused("the token is not one for a protocol, or its checks fail"),
            Some(claims) if claims.time_left().is_zero() => Error::refused("the token has expired"),
            Some(claims) => Ok(claims),
        }
    }
}

impl Display for Token {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

fn authorize(biscuit: &Biscuit) -> Result<Authorizer, error::Token> {
    let limits = AuthorizerLimits { max_time: EVALUATION_TIME, ..AuthorizerLimits::default() };
    let builder = AuthorizerBuilder::new().set_limits(limits).time();
    let mut authorizer = builder.policy("allow if skep_format(1)")?.build(biscuit)?;
    authorizer.authorize()?;
    Ok(authorizer)
}

impl Claims {
    pub(crate) fn check_jar(&self, jar: &[u8]) -> Result<(), Error> {
        match (Hash::of(jar), jar.len() as u64) == (self.code, self.size) {
            true => Ok(()),
            false => Error::refused("the jar is not the one that the token was signed for"),
        }
    }

    pub(crate) fn time_left(&self) -> Duration {
        Duration::from_secs(self.expires).saturating_sub(since_1970())
    }

    fn of(signer: PublicKey, authorizer: &mut Authorizer) -> Option<Self> {
        let (mut protocol, mut code, mut valid, mut grants) = (None, None, None, Grants::default());
        let whole = |number: &i64| u64::try_from(*number).ok();
        for fact in authorizer.dump().0 {
            match (fact.predicate.name.as_str(), &fact.predicate.terms[..]) {
                ("protocol", [Term::Str(name), Term::Integer(version)]) => {
                    protocol = Some((name.parse().ok()?, u32::try_from(*version).ok()?));
                }
                ("code", [Term::Str(hash), Term::Integer(size)]) => {
                    code = Some((hash.parse().ok()?, whole(size)?));
                }
                ("valid", [Term::Integer(issued), Term::Integer(expires)]) => {
                    valid = Some((whole(issued)?, whole(expires)?));
                }
                ("grant", [Term::Str(kind), Term::Str(name)]) => {
                    grants.names(kind)?.insert(name.parse().ok()?);
                }
                ("limit", [Term::Str(kind), Term::Integer(amount)]) => {
                    *grants.limit(kind)? = Some(whole(amount).filter(|&amount| amount > 0)?);
                }
                ("runs", [Term::Str(often)]) if often == "once" => grants.once = true,
                ("skep_format" | "time", _) => {}
                _ => return None,
            }
        }
        let ((name, version), (code, size), (issued, expires)) = (protocol?, code?, valid?);
        Some(Self { signer, name, version, code, size, issued, expires, grants })
    }
}

impl Grants {
    fn names(&mut self, kind: &str) -> Option<&mut BTreeSet<Name>> {
        match kind {
            "read" => Some(&mut self.read),
            "write" => Some(&mut self.write),
            "key" => Some(&mut self.keys),
            "border" => Some(&mut self.borders),
            "fact" => Some(&mut self.facts),
            _ => None,
        }
    }

    fn limit(&mut self, kind: &str) -> Option<&mut Option<u64>> {
        match kind {
            "cpu" => Some(&mut self.cpu),
            "memory" => Some(&mut self.memory),
            "bandwidth" => Some(&mut self.bandwidth),
            _ => None,
        }
    }
}

impl Revocation {
    pub fn sign(code: Hash, key: &SecretKey) -> Self {
        Self { signer: key.public(), code, signature: hex::encode(key.sign(&Self::message(code))) }
    }

    pub(crate) fn is_genuine(&self) -> bool {
        let signature = hex::decode(&self.signature).unwrap_or_default();
        self.signer.signed(&Self::message(self.code), &signature)
    }

    fn message(code: Hash) -> Vec<u8> {
        [&b"skep revocation 1\0"[..], &code.0].concat()
    }
}

pub(crate) fn since_1970() -> Duration {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{manifest, package};

    const HOUR: Duration = Duration::from_secs(3600);

    fn jar() -> Vec<u8> {
        let manifest = r#"{"format": 1, "name": "p", "version": 3,
            "parts": [{"name": "p", "main": "P", "companions": [], "capsules": []}]}"#;
        let files = [(manifest::PATH.into(), manifest.into()), ("P.class".into(), Vec::new())];
        package::jar(&files.into()).unwrap()
    }

    #[test]
    fn a_token_says_what_was_signed_to_those_who_trust_the_signer() {
        let [key, other] = [(); 2].map(|()| SecretKey::generate());
        let names = |name: &str| BTreeSet::from([name.parse().unwrap()]);
        let grants =
            Grants { read: names("a"), borders: names("b"), cpu: Some(5), ..Grants::default() };
        let grants = Grants { facts: names("c"), once: true, ..grants };
        let token = Token::sign(&jar(), &key, HOUR, &grants).unwrap();
        let claims = token.verify([other.public(), key.public()]).unwrap();
        assert_eq!((claims.signer, claims.code), (key.public(), Hash::of(&jar())));
        assert_eq!((claims.version, claims.grants), (3, grants));
        assert!(token.verify([other.public()]).is_err() && token.verify([]).is_err());
        for at in (0..token.0.len() - 4).step_by(41) {
            let mut changed = token.clone();
            changed.0.replace_range(at..=at, if &token.0[at..=at] == "A" { "B" } else { "A" });
            assert!(changed.verify([key.public()]).is_err(), "{at}");
        }
    }

    #[test]
    fn a_revocation_holds_only_for_its_jar_and_signer() {
        let revocation = Revocation::sign(Hash::of(b"a"), &SecretKey::generate());
        assert!(revocation.is_genuine());
        assert!(!Revocation { code: Hash::of(b"b"), ..revocation.clone() }.is_genuine());
        assert!(!Revocation { signer: SecretKey::generate().public(), ..revocation }.is_genuine());
    }
}
