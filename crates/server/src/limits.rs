//! The server's own bounds. `docs/server.md` lists them.

use std::time::Duration;

// The ceiling of a job, where the operator's policy sets none.
pub const TIME: Duration = Duration::from_secs(60);
pub const OUTPUT: u64 = 8 << 20;
/// Output is held in memory, so no policy raises it beyond this.
pub const MOST_OUTPUT: u64 = 256 << 20;

// One request.
pub const BODY_BYTES: usize = 32 << 20;
pub const BODY_TIME: Duration = Duration::from_secs(60);
pub const HEAD_TIME: Duration = Duration::from_secs(30);
pub const HEAD_BYTES: usize = 64 << 10;
pub const WAIT: Duration = Duration::from_secs(600);
pub const KEY_BYTES: usize = 255;
pub const PAGE: usize = 100;
/// The stored size of the jobs in one reply.
pub const REPLY_BYTES: usize = 256 << 20;

// One job.
pub const FILES: usize = 4096;
pub const ZIP_FILE_BYTES: u64 = 10240 << 10;
/// What the zips of one request expand to.
pub const ZIP_BYTES: u64 = 64 << 20;

// The whole server.
pub const CONFIG_BYTES: u64 = 16 << 20;
pub const CONNECTIONS: usize = 4096;
/// The bodies that are being read or parsed.
pub const BODIES_BYTES: usize = 512 << 20;
pub const PARSERS: usize = 4;
pub const QUEUE_BYTES: usize = 1 << 30;
pub const STORE_BYTES: u64 = 8 << 30;
pub const CALLBACKS: usize = 64;
pub const CALLBACK_TRIES: u32 = 3;
pub const CALLBACK_TIME: Duration = Duration::from_secs(5);
pub const DRAIN: Duration = Duration::from_secs(60);
