//! What the operator chooses on the command line.

use std::net::SocketAddr;
use std::path::PathBuf;
use std::time::Duration;

use skep_run::Runner;

/// What a server and a worker both need in order to run jobs.
pub struct Machine {
    pub skep: Runner,
    /// The ceiling of every job.
    pub options: skep_run::Options,
    /// A TOML file of tokens, languages and NATS credentials.
    pub config: Option<PathBuf>,
    /// How many jobs run at once. By default, one for each core.
    pub slots: Option<usize>,
}

pub struct Service {
    pub listen: SocketAddr,
    /// The folder of the store and of the first token. By default it is in the user's data folder.
    pub data: Option<PathBuf>,
    /// The value of `SKEP_TOKEN`.
    pub token: Option<String>,
    /// How many jobs may be unfinished at once.
    pub queue: usize,
    /// How long a result is kept.
    pub keep: Duration,
    /// `HOST` or `HOST:PORT`, to which callbacks may go.
    pub callback_hosts: Vec<String>,
    /// Leave the running of jobs to the workers on this NATS server.
    pub nats: Option<String>,
}
