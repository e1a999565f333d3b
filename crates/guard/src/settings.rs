//! What an operator chooses.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use cookie::SameSite;
use ipnet::IpNet;

use crate::key::SessionKey;
use crate::log::Log;

pub struct Settings {
    /// Tell of requests that are out of order, but let them through unchanged.
    pub report_only: bool,
    pub session: SessionKey,
    /// A folder in which sessions outlive the process.
    pub state: Option<PathBuf>,
    /// The name of the guard's own cookie.
    pub cookie: String,
    pub same_site: SameSite,
    /// Mark the cookie `Secure` even without `X-Forwarded-Proto: https`.
    pub secure: bool,
    /// A session that is unused for this long expires.
    pub idle: Duration,
    pub max_sessions: usize,
    /// The largest body that is read, of a request to the flow or of a response that tells an
    /// outcome. Such a body is held in memory.
    pub max_body: usize,
    /// The proxies whose `X-Forwarded-For` names the client in the log.
    pub trusted_proxies: Vec<IpNet>,
    /// Receives each refusal, unknown outcome and failure.
    pub log: Log,
    /// Also log each step that is taken.
    pub log_steps: bool,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            report_only: false,
            session: SessionKey::Guard,
            state: None,
            cookie: "skep-flow".to_owned(),
            same_site: SameSite::Lax,
            secure: false,
            idle: Duration::from_secs(30 * 60),
            max_sessions: 100_000,
            max_body: 8 << 20,
            trusted_proxies: Vec::new(),
            log: Arc::new(|_| {}),
            log_steps: false,
        }
    }
}
