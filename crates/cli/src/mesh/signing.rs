//! The options of the commands that sign.

use std::path::PathBuf;

use skep_mesh::{Error, Grants, Name, SecretKey};
use skep_text::units;

#[derive(clap::Args)]
pub struct Key {
    /// The signer's key [default: ~/.local/share/skep/signer.key]
    #[arg(long, value_name = "FILE")]
    pub key: Option<PathBuf>,
}

#[derive(clap::Args)]
pub struct Capabilities {
    /// Files to read, by the names that nodes give them
    #[arg(long, value_name = "NAMES", value_delimiter = ',')]
    read: Vec<Name>,
    /// Files to write
    #[arg(long, value_name = "NAMES", value_delimiter = ',')]
    write: Vec<Name>,
    /// Host facts to read, by the names that nodes give them
    #[arg(long, value_name = "NAMES", value_delimiter = ',')]
    fact: Vec<Name>,
    /// Border neighbours to cross to and from
    #[arg(long, value_name = "NAMES", value_delimiter = ',')]
    border: Vec<Name>,
    /// A share of one processor, such as 10%, if less than the node's limit
    #[arg(long, value_name = "SHARE", value_parser = skep_mesh::percent)]
    cpu: Option<u64>,
    /// Memory, if less than the node's limit
    #[arg(long, value_name = "SIZE", value_parser = units::size)]
    memory: Option<u64>,
    /// Bytes a second, if less than the node's limit
    #[arg(long, value_name = "SIZE", value_parser = units::size)]
    bandwidth: Option<u64>,
}

impl Key {
    pub fn path(self) -> Result<PathBuf, Error> {
        self.key.map_or_else(SecretKey::signers_file, Ok)
    }
}

impl From<Capabilities> for Grants {
    fn from(asked: Capabilities) -> Self {
        Self {
            read: asked.read.into_iter().collect(),
            write: asked.write.into_iter().collect(),
            facts: asked.fact.into_iter().collect(),
            borders: asked.border.into_iter().collect(),
            cpu: asked.cpu,
            memory: asked.memory,
            bandwidth: asked.bandwidth,
            ..Self::default()
        }
    }
}
