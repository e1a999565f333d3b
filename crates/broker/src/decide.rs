//! The questions that a cell asks of its gate.

use std::any::Any;
use std::net::{IpAddr, SocketAddr};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use skep_jail::files::Kind;

/// The decision point. It is called from several threads, and the guest waits for each answer.
pub trait Decide: Send + Sync {
    /// Whether these acts, which make one step, may happen. Their paths are canonical.
    ///
    /// For files this runs on the broker's thread, which has only the guest's rights.
    fn allows(&self, acts: &[Act]) -> bool;

    /// Is told of a file that the walls refused, after the guest has had its answer.
    /// The guest can falsify an attempt, so it may explain but must not decide.
    fn tried(&self, attempt: Attempt);

    /// Is told that a refused attempt is on its way, before the guest has its answer. What this
    /// returns is dropped once the attempt has been told, or will not be.
    fn expect_attempt(&self) -> Arc<dyn Any + Send + Sync> {
        Arc::new(())
    }

    /// Is told that a library was mapped. The loader's earlier tries for it then need no denial.
    fn loaded(&self, library: &Path);

    /// Whether a name, as the guest spelt it, may be looked up.
    fn admits_name(&self, name: &[u8]) -> bool;

    /// Looks up an admitted name, on a thread of its own.
    fn look_up(&self, name: &[u8]) -> Vec<IpAddr>;

    /// Whom the guest would reach at `address`, if it may connect there.
    fn connects(&self, address: SocketAddr) -> Option<Peer>;

    /// Is told that the guest tried UDP beyond its loopback. `sent` is false for a mere `connect`.
    fn tried_datagram(&self, address: SocketAddr, sent: bool);

    /// Is told that the guest listens at `address` in its cell, and says where on the host to do so.
    fn publishes(&self, address: SocketAddr) -> Vec<SocketAddr>;

    /// Is told how many bytes a connection carried, once it has closed.
    fn carried(&self, peer: &Peer, sent: u64, received: u64);
}

/// Allows whatever the walls do, and no network.
pub struct AllowAll;

impl Decide for AllowAll {
    fn allows(&self, _: &[Act]) -> bool {
        true
    }

    fn tried(&self, _: Attempt) {}

    fn loaded(&self, _: &Path) {}

    fn admits_name(&self, _: &[u8]) -> bool {
        false
    }

    fn look_up(&self, _: &[u8]) -> Vec<IpAddr> {
        Vec::new()
    }

    fn connects(&self, _: SocketAddr) -> Option<Peer> {
        None
    }

    fn tried_datagram(&self, _: SocketAddr, _: bool) {}

    fn publishes(&self, _: SocketAddr) -> Vec<SocketAddr> {
        Vec::new()
    }

    fn carried(&self, _: &Peer, _: u64, _: u64) {}
}

/// Something that will happen if it is allowed.
#[derive(Clone, Copy, Debug)]
pub enum Act<'a> {
    Read(&'a Path),
    Write(&'a Path),
    Delete(&'a Path),
    Rename(&'a Path, &'a Path),
    Link(&'a Path, &'a Path),
    /// The kernel reads the path again afterwards, so a guest can start another granted program.
    Exec(&'a Path),
    Send(&'a Peer, usize),
    Accept(&'a Peer),
}

/// The far end of a connection. For one that was accepted, the port is the one listened on.
#[derive(Clone, Debug, PartialEq)]
pub struct Peer {
    pub host: String,
    pub port: u16,
}

/// A file that the guest asked for.
#[derive(Clone, Debug)]
pub struct Attempt {
    pub need: Need,
    /// Canonical as far as it exists in the cell.
    pub path: PathBuf,
    /// The links that led there.
    pub links: Vec<PathBuf>,
    /// One of those links is among the runtime's own files, so the runtime chose this path.
    pub is_linked_from_runtime: bool,
    /// What the cell had there beforehand.
    pub found: Option<Kind>,
    /// `None` only in a cell that learns.
    pub obstacle: Option<Obstacle>,
    /// From [`Decide::expect_attempt`].
    pub expected: Option<Arc<dyn Any + Send + Sync>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Need {
    /// Learn whether it exists, and its size and dates.
    Look,
    Read,
    /// Change a file that exists.
    Write,
    /// Write a file, and make it if need be.
    Create,
    /// Add a name to a folder.
    Make,
    /// Take a name from a folder.
    Remove,
    /// Learn whether it could be started, as `make` does before it starts one.
    TestExec,
    Exec,
    Load,
}

pub const NOT_A_FILE: &str = "a grant never covers a FIFO, socket or device";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Obstacle {
    NotGranted,
    /// It is missing from one of the cell's private directories, but the host may have it.
    Private,
    /// The guest made it, in the private directory that this path grants.
    OwnFile {
        area: &'static str,
    },
    /// A `deny` entry covers it.
    Denied,
    /// No grant would help, for this reason.
    Never(&'static str),
}
