//! Messages between a supervisor and a keeper. Both are one build of skep, so none is versioned.

use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use skep_jail::view::View;
use skep_jail::{Error, Exit, GateMode, Isolation, Plan};

/// The limits that count from the start of the job.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Budget {
    pub time: Option<Duration>,
    pub cpu: Option<Duration>,
}

/// How a cell ended, as its keeper saw it.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Ending {
    pub exit: Exit,
    pub limit: Option<Limit>,
    pub usage: Usage,
}

/// The limit that a cell ran into.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Limit {
    Time,
    Cpu,
    Memory,
    Disk,
    Output,
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Usage {
    pub cpu: Duration,
    pub peak_memory: u64,
}

/// A new keeper's first message.
#[derive(Serialize, Deserialize)]
pub(crate) struct KeeperConfig {
    pub tenant: Vec<u8>,
    /// Where to listen. Without one, the keeper serves one cold cell on the same socket.
    pub address: Option<PathBuf>,
    /// The variables by which systemd's tools find the user's manager.
    pub session: Vec<(String, String)>,
    pub isolation: Isolation,
}

#[derive(Serialize, Deserialize)]
pub(crate) enum Request {
    /// Comes with the read end of the job's `Control`. `thorough` asks that every process be
    /// gone before the `Ending` is sent.
    Claim { proof: String, plan: Plan, thorough: bool },
    /// Answer once the template is ready, and a spare for this plan.
    Warm { proof: String, plan: Plan },
    /// Take no more jobs, and close the connection once nothing idle is left.
    Stop { proof: String },
}

#[derive(Serialize, Deserialize)]
pub(crate) enum Reply {
    /// Comes with the job socket, the code and work directories, stdin, stdout and stderr.
    Cell(Offer),
    Ready,
    /// This keeper cannot serve the caller now, for this reason. A cold start may.
    Unavailable(String),
    Failed(Error),
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Offer {
    pub view: View,
    /// The user and group id of the cell, if it has its own.
    pub id: Option<u32>,
    pub enforced: Vec<String>,
    pub gate: GateMode,
    pub disk: u64,
}

/// From a supervisor to the keeper of its running cell.
#[derive(Serialize, Deserialize)]
pub(crate) enum Order {
    Start(Budget),
    /// Renew the CPU budget at this rate, in processors.
    Share(f64),
    End(Exit),
}
