//! What a guest may touch (grants), how much it may use (limits) and what it may do over time.

#![forbid(unsafe_code)]

pub mod document;
mod error;
mod files;
pub mod java;
mod load;
pub mod net;
pub mod rule;
mod values;

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

pub use error::PolicyError;
pub use load::Loaded;
use net::{Listen, NetGrant};

/// Everything that binds one job. The default grants nothing.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Policy {
    pub grants: Grants,
    pub deny: Deny,
    pub limits: Limits,
    pub rules: rule::Rules,
    /// Capabilities, classes and methods that admission refuses in the guest's code.
    pub deny_code: Vec<String>,
    /// Capabilities that admission allows although a denial implies them.
    pub allow_code: Vec<String>,
    /// The files that this policy was read from. No grant makes them writable.
    pub files: Vec<PathBuf>,
}

/// What a guest may touch. A relative path starts at the job's launch directory.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Grants {
    pub read: Vec<PathBuf>,
    /// Writing includes reading and deleting.
    pub write: Vec<PathBuf>,
    /// Programs, and folders of programs, that the guest may start.
    pub exec: Vec<PathBuf>,
    /// Native libraries, and folders of them, that the guest may load.
    pub native: Vec<PathBuf>,
    /// Environment variables. One without a value takes the caller's.
    pub env: Vec<(OsString, Option<OsString>)>,
    /// Folders whose names the guest may list, without reading what they hold.
    pub list: Vec<PathBuf>,
    /// Hosts that the guest may look up and connect to.
    pub net: Vec<NetGrant>,
    /// Addresses of the host on which the guest may serve.
    pub listen: Vec<Listen>,
}

/// Exceptions that win over every grant.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Deny {
    /// Paths that the guest can neither read nor write.
    pub read: Vec<PathBuf>,
    /// Paths that the guest cannot change.
    pub write: Vec<PathBuf>,
    pub net: Vec<NetGrant>,
}

/// How much a guest may use. `None` is the default: see the constants, else unbounded.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Limits {
    pub time: Option<Duration>,
    pub cpu: Option<Duration>,
    pub memory: Option<u64>,
    pub disk: Option<u64>,
    /// Bytes of standard output and standard error together.
    pub output: Option<u64>,
    /// The guest's threads and processes at one time, its main thread included.
    pub threads: Option<u32>,
    /// Bytes a second over the network, both directions and all connections together.
    pub bandwidth: Option<u64>,
    /// The CPU time of one compilation. The limits above do not apply to a compiler.
    pub compile_time: Option<Duration>,
    pub compile_memory: Option<u64>,
}

impl Limits {
    pub const DEFAULT_MEMORY: u64 = 1 << 30;
    pub const DEFAULT_DISK: u64 = 256 << 20;
    pub const DEFAULT_THREADS: u32 = 512;
    pub const DEFAULT_COMPILE_TIME: Duration = Duration::from_secs(30);
    pub const DEFAULT_COMPILE_MEMORY: u64 = 2 << 30;

    pub fn compile_time(&self) -> Duration {
        self.compile_time.unwrap_or(Self::DEFAULT_COMPILE_TIME)
    }

    pub fn compile_memory(&self) -> u64 {
        self.compile_memory.unwrap_or(Self::DEFAULT_COMPILE_MEMORY)
    }

    pub fn memory(&self) -> u64 {
        self.memory.unwrap_or(Self::DEFAULT_MEMORY)
    }

    pub fn disk(&self) -> u64 {
        self.disk.unwrap_or(Self::DEFAULT_DISK)
    }

    pub fn threads(&self) -> u32 {
        self.threads.unwrap_or(Self::DEFAULT_THREADS)
    }
}
