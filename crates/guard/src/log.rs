//! What the guard tells its operator. No event has a query, a body, a cookie or a token.

use std::fmt;
use std::net::IpAddr;
use std::sync::Arc;
use std::time::SystemTime;

use http::HeaderMap;
use ipnet::IpNet;
use serde::Serialize;
use skep_flow::Printable;

pub type Log = Arc<dyn Fn(&Event) + Send + Sync>;

/// One line of the log. It displays as text.
#[derive(Default, Serialize)]
pub struct Event<'a> {
    /// Its kind, such as `refused`.
    pub event: &'static str,
    #[serde(flatten)]
    pub request: Option<LoggedRequest<'a>>,
    pub message: &'a str,
}

#[derive(Default, Serialize)]
pub struct LoggedRequest<'a> {
    pub client: Option<IpAddr>,
    /// The same for all requests of a session, and of no use to pose as its client.
    pub session: Option<String>,
    /// From `X-Request-Id`.
    pub request_id: Option<&'a str>,
    pub method: &'a str,
    pub path: &'a str,
    pub flow: Option<&'a str>,
    /// Where the client was in that flow.
    pub state: Option<&'a str>,
    /// Where a step led.
    pub to: Option<&'a str>,
    pub reason: Option<&'static str>,
    pub status: Option<u16>,
}

impl<'a> Event<'a> {
    /// An event that concerns no request.
    pub fn notice(event: &'static str, message: &'a str) -> Self {
        Self { event, request: None, message }
    }

    /// One line, with the present time.
    pub fn to_json(&self) -> String {
        #[derive(Serialize)]
        struct Line<'a> {
            version: u32,
            time: String,
            #[serde(flatten)]
            event: &'a Event<'a>,
        }
        let time = humantime::format_rfc3339_millis(SystemTime::now()).to_string();
        serde_json::to_string(&Line { version: 1, time, event: self }).expect("all keys are text")
    }
}

impl fmt::Display for Event<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut line = String::new();
        if let Some(request) = &self.request {
            line = format!("{} {} {}", self.event, request.method, request.path);
            line.extend(request.client.map(|client| format!(" from {client}")));
            line.extend(request.flow.map(|flow| format!(" in {flow}")));
            line.extend(request.state.map(|state| format!(" at {state}")));
            line.extend(request.reason.map(|reason| format!(": {reason}")));
            line += ": ";
        }
        Printable(&(line + self.message)).fmt(f)
    }
}

/// The nearest address that is not a trusted proxy's. A client can forge all that lie beyond it.
pub(crate) fn client_address(peer: IpAddr, headers: &HeaderMap, trusted: &[IpNet]) -> IpAddr {
    if trusted.is_empty() {
        return peer.to_canonical();
    }
    let lines = headers.get_all("x-forwarded-for").iter().rev();
    let mut hops = lines.flat_map(|line| line.to_str().unwrap_or_default().rsplit(','));
    let mut client = peer.to_canonical();
    while trusted.iter().any(|proxies| proxies.contains(&client))
        && let Some(Ok(hop)) = hops.next().map(|hop| hop.trim().parse::<IpAddr>())
    {
        client = hop.to_canonical();
    }
    client
}
