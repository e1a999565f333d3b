//! A mesh of nodes that run signed protocols, each node under its owner's policy.
//!
//! An author [packs](package::pack) a protocol, an operator [signs](Token::sign) it, and a
//! [`Client`] injects it at one [node](node::run). It spreads with its own capsules. Applications
//! talk to it through a [`Session`]:
//!
//! ```no_run
//! let session = skep_mesh::Client::new("/var/lib/skep-node").session(&"healthd".parse()?, b"")?;
//! session.send(b"hello")?;
//! while let Some(message) = session.receive()? {
//!     println!("{} bytes", message.len());
//! }
//! # Ok::<(), skep_mesh::Error>(())
//! ```

#![forbid(unsafe_code)]

pub mod ask;
mod bucket;
mod client;
pub mod config;
mod config_edit;
mod counters;
mod error;
pub mod fleet;
mod frame;
mod host;
mod key;
pub mod limits;
mod manifest;
pub mod node;
pub mod package;
pub mod pipe;
mod shipped;
pub mod status;
mod text;
mod ticket;
mod token;
mod waves;

pub use client::{Client, Session};
pub use error::Error;
pub use fleet::Fleet;
pub use key::{Hash, PublicKey, SecretKey};
pub use status::{Status, Tree};
pub use text::{Name, percent};
pub use ticket::{Invite, Ticket};
pub use token::{Claims, Grants, Revocation, Token};
