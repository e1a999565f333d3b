//! A node's folder, and the `node.toml` in it: its neighbours and its owner's policy.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::io::Write;
use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::{Deserialize, Deserializer, Serialize};
use skep_text::units;

use crate::host::{self, Fact};
use crate::text::{self, Format};
use crate::{Error, Name, PublicKey, SecretKey, limits};

pub(crate) const FILE: &str = "node.toml";
pub(crate) const KEY: &str = "node.key";
pub(crate) const SOCKET: &str = "node.sock";

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Config {
    #[serde(default, rename = "format")]
    _format: Format,
    pub name: Name,
    pub listen: SocketAddr,
    /// The JDK; else `JAVA_HOME`, else `java` on `PATH`.
    pub java: Option<PathBuf>,
    /// How long a neighbour may be silent before its link is down.
    #[serde(default = "link_timeout", deserialize_with = "duration")]
    pub link_timeout: Duration,
    /// How many protocols may run at once.
    #[serde(default = "protocols")]
    pub protocols: usize,
    /// How many bytes their jars may have together.
    #[serde(default = "store", deserialize_with = "size")]
    pub store: u64,
    /// Whether a survey of the fleet is told this node's protocols and refusals.
    #[serde(default = "yes")]
    pub share_status: bool,
    #[serde(default, rename = "neighbour", alias = "neighbor")]
    pub neighbours: Vec<Neighbour>,
    #[serde(default, rename = "signer")]
    pub signers: Vec<Signer>,
    /// For each protocol, the users besides the node's own who may open a session.
    #[serde(default)]
    pub sessions: BTreeMap<Name, Vec<User>>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Neighbour {
    pub name: Name,
    pub key: PublicKey,
    /// Without one, this node waits to be called.
    #[serde(default, deserialize_with = "address")]
    pub address: Option<String>,
    #[serde(default)]
    pub border: bool,
}

/// A key whose protocols this node runs, and the most that they may have.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Signer {
    pub key: PublicKey,
    /// Without a list, any.
    pub protocols: Option<Vec<Name>>,
    #[serde(default)]
    pub read: BTreeMap<Name, PathBuf>,
    #[serde(default)]
    pub write: BTreeMap<Name, PathBuf>,
    #[serde(default)]
    pub keys: BTreeMap<Name, PathBuf>,
    #[serde(default)]
    pub facts: BTreeMap<Name, Fact>,
    #[serde(default)]
    pub borders: BTreeSet<Name>,
    #[serde(default)]
    pub limits: Limits,
}

/// What one protocol may use on one node.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Limits {
    /// Per cent of one processor.
    #[serde(deserialize_with = "percent", serialize_with = "as_percent")]
    pub cpu: u64,
    #[serde(deserialize_with = "size")]
    pub memory: u64,
    #[serde(deserialize_with = "size")]
    pub disk: u64,
    /// Bytes a second, in each direction.
    #[serde(deserialize_with = "size")]
    pub bandwidth: u64,
    pub threads: u32,
    /// The most that a counter can hold.
    pub burst: u32,
    /// The most that a timer can add to a counter in a second.
    pub rate: u32,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct User(pub u32);

/// Where the node is unless `--node` says otherwise.
pub fn default_folder() -> Option<PathBuf> {
    let named = std::env::var_os("SKEP_NODE").filter(|folder| !folder.is_empty());
    // If `init` were the first to make the data folder, other users could enter it.
    let data = || skep_run::data_folder().inspect(|folder| drop(skep_run::make_private(folder)));
    named.map(PathBuf::from).or_else(|| Some(data()?.join("node")))
}

/// Makes a node in `folder`, and returns its key. An existing node is left as it is. With
/// `with_facts`, the trusted signers are granted the facts that the shipped probes read.
pub fn init(
    folder: &Path,
    name: Option<Name>,
    listen: SocketAddr,
    trusted: &[PublicKey],
    with_facts: bool,
) -> Result<PublicKey, Error> {
    let host = || rustix::system::uname().nodename().to_string_lossy().parse();
    let name = name.map_or_else(host, Ok)?;
    let (path, key_path) = (folder.join(FILE), folder.join(KEY));
    if path.exists() {
        return Err(Error::Invalid(format!("there is a node in {folder:?} already")));
    }
    fs::create_dir_all(folder).map_err(Error::at("create", folder))?;
    let key = SecretKey::load_or_create(&key_path)?.public();
    let mut text = format!(include_str!("../templates/node.toml"), name, listen, key);
    let facts = if with_facts { host::usual_facts() } else { String::new() };
    text.extend(trusted.iter().map(|key| format!("\n[[signer]]\nkey = \"{key}\"\n{facts}")));
    fs::File::create_new(&path)
        .and_then(|mut file| file.write_all(text.as_bytes()))
        .map_err(Error::at("create", &path))?;
    Ok(key)
}

/// The absolute path of a folder that has a node.
pub(crate) fn find(folder: &Path) -> Result<PathBuf, Error> {
    folder.canonicalize().ok().filter(|folder| folder.join(FILE).exists()).ok_or_else(|| {
        Error::Invalid(format!("there is no node in {folder:?}\nmake one with `skep node init`"))
    })
}

/// A host and a port, which can stand in a file and in a message as they are.
pub fn parse_address(text: &str) -> Result<String, Error> {
    let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b".-_:[]%".contains(&byte);
    let address = text.trim();
    let is_fit = address.len() <= limits::ADDRESS_BYTES && address.bytes().all(is_plain);
    match address.rsplit_once(':') {
        Some((host, port)) if is_fit && !host.is_empty() && port.parse::<u16>().is_ok() => {
            Ok(address.into())
        }
        _ => {
            Err(Error::Invalid(format!("{text:?} is not an address; write one like \"host:7400\"")))
        }
    }
}

impl Config {
    /// `folder` is absolute, and so are all paths in the result.
    pub fn load(folder: &Path) -> Result<Self, Error> {
        Self::parse(folder, &text::read(&folder.join(FILE))?)
    }

    pub fn parse(folder: &Path, text: &str) -> Result<Self, Error> {
        let path = folder.join(FILE);
        let mut config: Self = text::parse_toml(&path, text)?;
        config.check().map_err(|why| Error::Invalid(format!("{}: {why}", path.display())))?;
        let tables = config.signers.iter_mut().flat_map(|signer| {
            [&mut signer.read, &mut signer.write, &mut signer.keys].map(BTreeMap::values_mut)
        });
        tables.flatten().chain(&mut config.java).for_each(|path| *path = folder.join(&*path));
        Ok(config)
    }

    pub fn signer(&self, key: &PublicKey) -> Option<&Signer> {
        self.signers.iter().find(|signer| signer.key == *key)
    }

    /// Whether a user may have a session with a protocol.
    pub fn may_talk(&self, user: User, protocol: &Name) -> bool {
        user.is_owner() || self.sessions.get(protocol).is_some_and(|users| users.contains(&user))
    }

    pub fn check(&self) -> Result<(), String> {
        if self.neighbours.len() > limits::NEIGHBOURS {
            return Err(format!("a node can have {} neighbours", limits::NEIGHBOURS));
        }
        if self.protocols > limits::PROTOCOLS {
            return Err(format!("a node can run {} protocols", limits::PROTOCOLS));
        }
        if !(0.1..=3600.0).contains(&self.link_timeout.as_secs_f64()) {
            return Err("link_timeout must be between 100ms and 1h".into());
        }
        let (mut names, mut keys, mut signers) =
            <(BTreeSet<_>, BTreeSet<_>, BTreeSet<_>)>::default();
        for Neighbour { name, key, .. } in &self.neighbours {
            if !names.insert(name) || !keys.insert(key) {
                return Err(format!("the neighbour {name} has the name or key of an earlier one"));
            }
        }
        for signer in &self.signers {
            if !signers.insert(signer.key) {
                return Err(format!("the signer {} is listed twice", signer.key));
            }
            if let Some(unknown) = signer.borders.iter().find(|name| !names.contains(name)) {
                return Err(format!("the border {unknown} is not a neighbour"));
            }
            limits::check(Some(signer.limits.memory), Some(signer.limits.bandwidth))
                .map_err(|why| format!("a signer's {why}"))?;
        }
        Ok(())
    }
}

impl Signer {
    /// Protocols that run once need a new name each time. `ask.1f3c` is listed as `ask`.
    pub fn takes(&self, name: &Name, once: bool) -> bool {
        let family = name.as_str().rsplit_once('.').filter(|_| once).map(|(family, _)| family);
        let is_listed = |listed: &Name| listed == name || Some(listed.as_str()) == family;
        self.protocols.as_ref().is_none_or(|names| names.iter().any(is_listed))
    }
}

impl User {
    /// Whether this is root, or the user who runs the node.
    pub fn is_owner(self) -> bool {
        self.0 == 0 || self.0 == rustix::process::geteuid().as_raw()
    }
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            cpu: 25,
            memory: 128 << 20,
            disk: 16 << 20,
            bandwidth: 1 << 20,
            threads: 32,
            burst: 1000,
            rate: 1000,
        }
    }
}

impl<'de> Deserialize<'de> for User {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        text::parsed(input, |text| {
            let id = text.parse().ok().or_else(|| Some(uzers::get_user_by_name(text)?.uid()));
            id.map(Self).ok_or_else(|| format!("there is no user {text:?}"))
        })
    }
}

fn link_timeout() -> Duration {
    Duration::from_millis(1500)
}

fn yes() -> bool {
    true
}

fn protocols() -> usize {
    16
}

fn store() -> u64 {
    64 << 20
}

fn size<'de, D: Deserializer<'de>>(input: D) -> Result<u64, D::Error> {
    text::parsed(input, units::size)
}

fn duration<'de, D: Deserializer<'de>>(input: D) -> Result<Duration, D::Error> {
    text::parsed(input, units::duration)
}

fn percent<'de, D: Deserializer<'de>>(input: D) -> Result<u64, D::Error> {
    text::parsed(input, text::percent)
}

fn as_percent<S: serde::Serializer>(share: &u64, output: S) -> Result<S::Ok, S::Error> {
    output.collect_str(&format_args!("{share}%"))
}

fn address<'de, D: Deserializer<'de>>(input: D) -> Result<Option<String>, D::Error> {
    text::parsed(input, parse_address).map(Some)
}
