//! Every fixed bound of the mesh. Those that a node's owner sets are in [`config`](crate::config).

use std::time::Duration;

use skep_jvm::MIN_MEMORY;

/// A configuration, manifest, key or token file.
pub const TEXT_BYTES: u64 = 1 << 20;
pub const NAME_BYTES: usize = 64;
pub const JAR_BYTES: usize = 16 << 20;
pub const TOKEN_BYTES: usize = 16 << 10;
/// A primary protocol and all its companions.
pub const PARTS: usize = 32;
pub const CAPSULE_TYPES: usize = 256;
pub const NEIGHBOURS: usize = 1024;
/// The most that a node's owner can set `protocols` to.
pub const PROTOCOLS: usize = 64;
/// The different neighbours that a node can have had since it started. A link's index has 16 bits.
pub const LINKS: usize = 1 << 16;

/// A host fact, or all that a protocol's program prints.
pub const ANSWER_BYTES: usize = 16 << 20;
pub const COMMAND_TIME: Duration = Duration::from_secs(10);
/// The facts and programs that one protocol can be waiting for.
pub const REQUESTS: usize = 64;

/// Tickets that have not expired.
pub const TICKETS: usize = 1024;
pub const TICKET_TIME: Duration = Duration::from_secs(86_400);
/// For the call of a node that has a ticket, to each address of the inviting one.
pub const JOIN_TIME: Duration = Duration::from_secs(10);
pub const TICKET_BYTES: usize = 1024;
pub const ADDRESS_BYTES: usize = 260;
/// What a caller that is not yet known to be a neighbour can make a node hold.
pub const STRANGER_BYTES: u32 = 16 << 10;

/// How long a survey of the fleet waits, and how much less for each link that it has crossed.
pub const SURVEY_TIME: Duration = Duration::from_secs(20);
pub const SURVEY_HOP_TIME: Duration = Duration::from_millis(50);
pub const SURVEY_BYTES: usize = 32 << 20;
/// The surveys that a node takes part in at once, and those that it remembers.
pub const SURVEYS: usize = 8;
pub const REMEMBERED_SURVEYS: usize = 1024;
/// The latest refusals that each node tells a survey.
pub const SURVEY_REFUSALS: usize = 16;

/// The content of a capsule, or of a session's message.
pub const MESSAGE_BYTES: usize = 64 << 10;
/// How many links a wave can cross, one after another.
pub const HOPS: u8 = 255;
/// For how many of a protocol's latest receipts an answer can be paid by the receipt.
pub const RECEIPTS: usize = 4096;
/// The nodes whose waves a protocol's supervisor remembers, and how many of each.
pub const WAVE_ORIGINS: usize = 16_384;
pub const WAVES_PER_ORIGIN: usize = 128;
pub const WAVE_MEMORY: Duration = Duration::from_secs(600);

/// What waits for one neighbour or session to take it.
pub const OUTGOING_BYTES: usize = 1 << 20;
/// How long an application that has so much waiting holds its protocol back.
pub const HOLD_TIME: Duration = Duration::from_secs(1);
/// What one neighbour can have waiting for one protocol, known or not.
pub const INCOMING_BYTES: u32 = 512 << 10;
/// The owner has so many of each, and so have the other users together.
pub const SESSIONS: usize = 256;
pub const LOCAL_CONNECTIONS: usize = SESSIONS + 64;
/// How long the messages of an application that has hung up wait for a protocol that takes none.
pub const ABANDONED_TIME: Duration = Duration::from_secs(120);
pub const HANDSHAKES: usize = 64;
/// For the handshake of a call, and again for agreeing on it.
pub const CALL_TIME: Duration = Duration::from_secs(5);
/// How long a process that is ending waits for its connections to close.
pub const CLOSE_TIME: Duration = Duration::from_millis(200);
/// For each neighbour, how often a second the downloader asks, and how often it answers.
pub const DOWNLOADS_PER_SECOND: f64 = 20.0;
pub const DOWNLOAD_BURST: f64 = 4.0 * PROTOCOLS as f64;
pub const DOWNLOAD_TIME: Duration = Duration::from_secs(60);

/// For each signer, the revocations and the names of protocols that a node remembers.
pub const REVOCATIONS: usize = 10_000;
pub const NAMES: usize = 10_000;
/// The tokens that have not expired, and whose protocols have ended here for good.
pub const SPENT_TOKENS: usize = 10_000;
/// Different refusals that a node's status lists.
pub const REFUSALS: usize = 128;
pub const LOG_LINES_PER_SECOND: f64 = 100.0;
pub const LOG_LINE_BYTES: usize = 2048;
pub const TREE_NODES: usize = 20_000;

/// The CPU time that a protocol can use at once, beyond its share.
pub const CPU_BURST: Duration = Duration::from_secs(2);
/// How long a new cell may take to load its classes, and again an upgrade to get through `start`.
pub const START_TIME: Duration = Duration::from_secs(60);
/// How long a cell may outlive its channel.
pub const EXIT_TIME: Duration = Duration::from_secs(5);
/// The wait after a crash doubles from the first of these to the second.
pub const RESTART: [Duration; 2] = [Duration::from_millis(100), Duration::from_secs(60)];
/// The same, between attempts to reach a neighbour.
pub const REDIAL: [Duration; 2] = [Duration::from_millis(100), Duration::from_secs(1)];
/// The same, between offers of a protocol to a neighbour that refuses it.
pub const REOFFER: [Duration; 2] = [Duration::from_millis(250), Duration::from_secs(30)];

/// Refuses a limit under which no protocol could run.
pub(crate) fn check(memory: Option<u64>, bandwidth: Option<u64>) -> Result<(), String> {
    match (memory, bandwidth) {
        (Some(..MIN_MEMORY), _) => Err(format!("memory must be at least {}M", MIN_MEMORY >> 20)),
        (_, Some(0)) => Err("bandwidth must be above 0".into()),
        _ => Ok(()),
    }
}
