//! Messages between a supervisor and a keeper. Both are one build of skep, so none is versioned.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use rustix::time::{ClockId, clock_gettime};
use serde::{Deserialize, Serialize};
use skep_jail::view::View;
use skep_jail::{Error, Exit, GateMode, Isolation, Plan};

use crate::cold::ColdReason;
use crate::status::Demand;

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
    /// For how long the keeper, or the cell, was paused since `budget_started`.
    pub(crate) paused: Duration,
    /// When the job started, or its budget was last renewed.
    pub(crate) budget_started: Timestamp,
    /// Whether the cell is rewound, and waits for another job.
    pub can_run_again: bool,
}

/// A reading of the monotonic clock, which unlike an `Instant` can be sent to another process.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Timestamp(Duration);

impl Timestamp {
    pub fn now() -> Self {
        Self(Duration::try_from(clock_gettime(ClockId::Monotonic)).unwrap_or_default())
    }

    pub fn since(self, earlier: Self) -> Duration {
        self.0.saturating_sub(earlier.0)
    }

    pub fn elapsed(self) -> Duration {
        Self::now().since(self)
    }

    pub fn instant(self) -> Instant {
        let now = Instant::now();
        now.checked_sub(self.elapsed()).unwrap_or(now)
    }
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
    /// Without this, the keeper serves one cold cell on the same socket.
    pub warm: Option<WarmConfig>,
    /// The variables by which systemd's tools find the user's manager.
    pub session: Vec<(String, String)>,
    pub isolation: Isolation,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct WarmConfig {
    /// Where to listen.
    pub address: PathBuf,
    /// What `skep status` and the log call the template.
    pub name: String,
    pub demand: Demand,
    /// How much memory this user's templates may have together.
    pub memory_budget: u64,
    /// The keeper that serves until this one is ready, and that this one then stops.
    pub replaces: Option<PathBuf>,
    pub is_interim: bool,
    /// How many processes fork its guests.
    pub forkers: usize,
}

#[derive(Serialize, Deserialize)]
pub(crate) enum Request {
    /// Comes with the read end of the job's `Control`. `thorough` asks that every process be
    /// gone before the `Ending` is sent.
    Claim { proof: String, plan: Plan, thorough: bool },
    /// Answer once the template is ready, and a spare for this plan.
    Warm { proof: String, plan: Plan },
    /// Take no more jobs, and close the connection once nothing idle is left. It stays the third
    /// variant, so that `skep stop` reaches the keepers of other versions.
    Stop { proof: String },
}

#[derive(Serialize, Deserialize)]
pub(crate) enum Reply {
    /// Comes with the code and work directories, the guest's pidfd, the job socket, stdin, stdout
    /// and stderr, and what the gate needs.
    Cell(Offer),
    Ready,
    /// This keeper cannot serve the caller now, for this reason. A cold start may.
    Unavailable(ColdReason),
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
    pub rewinds: bool,
}

/// From a supervisor to the keeper of its running cell.
#[derive(Serialize, Deserialize)]
pub(crate) enum Order {
    Start(Budget, Timestamp),
    /// A cold tenant is starting, and none of the guest's code has run.
    Booting,
    /// A cold tenant has started. What that took is not the guest's doing, so count from now.
    /// It comes with the job socket, on which the tenant waits for a byte.
    Restart,
    /// The CPU time that the gate has spent on this guest so far.
    GateTime(Duration),
    /// Renew the CPU budget at this rate, in processors.
    Share(f64),
    /// The guest was done at this time. The answer is a `Result<Ending, Error>`, which also comes
    /// unasked.
    End(Exit, Timestamp),
    /// After the ending of a resident cell: give it to the next caller.
    Keep,
    /// At a limit of time, or a kill, interrupt the guest first, so that it writes out its buffers.
    InterruptFirst,
}
