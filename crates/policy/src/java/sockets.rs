//! `java.net.SocketPermission` as grants.

use std::net::{Ipv4Addr, SocketAddr};

use super::entry::{Entry, Fate, Outcome, combine, lost};
use crate::document::GrantTable;
use crate::net::{self, Host, Listen, NetGrant};

pub fn translate(entry: &Entry, accepts_from_loopback: bool, grants: &mut GrantTable) -> Outcome {
    // Java's way to allow a server on a port of the kernel's choosing.
    if entry.name == "localhost:0" {
        return (Fate::Narrowed, "only on the cell's own loopback".into());
    }
    let Some(target) = target(&entry.name) else {
        return lost("this is not a host with ports");
    };
    let port = *target.ports.start();
    let mut outcomes = Vec::new();
    for action in &entry.actions {
        outcomes.push(match action.as_str() {
            "connect" => {
                grants.net.push(target.clone());
                match target.host {
                    Host::Any | Host::Below(_) => {
                        (Fate::Narrowed, "a wildcard reaches only public addresses".into())
                    }
                    _ => (Fate::Kept, String::new()),
                }
            }
            "resolve" if entry.actions.len() > 1 => continue,
            "resolve" => lost("a name is looked up only if the guest may connect to it"),
            "listen" if port != *target.ports.end() => lost("name each port under listen"),
            "listen" if !accepts_from_loopback || !is_local(&target.host) => {
                lost("a listen grant includes accept from localhost")
            }
            "listen" => {
                grants.listen.push(Listen(SocketAddr::new(Ipv4Addr::LOCALHOST.into(), port)));
                (Fate::Narrowed, "only on the host's loopback".into())
            }
            "accept" if accepts_from_loopback => {
                (Fate::Narrowed, "only from the host's loopback, on ports under listen".into())
            }
            "accept" => lost("a listen grant cannot choose its clients"),
            other => lost(format!("{other:?} is not an action on sockets")),
        });
    }
    combine(outcomes)
}

/// Whether this permission admits a client on the host's loopback, from any port that clients get.
pub fn accepts_from_loopback(entry: &Entry) -> bool {
    let from_any_port =
        |ports: &std::ops::RangeInclusive<u16>| *ports.start() <= 1024 && *ports.end() == u16::MAX;
    entry.allows("accept")
        && target(&entry.name)
            .is_some_and(|target| is_local(&target.host) && from_any_port(&target.ports))
}

fn is_local(host: &Host) -> bool {
    matches!(host, Host::Any | Host::Localhost)
        || *host == Host::Range(std::net::IpAddr::from(Ipv4Addr::LOCALHOST).into())
}

/// Java writes ports as `80`, `1024-`, `-1023` or `80-90`, and takes no host for `localhost`.
fn target(name: &str) -> Option<NetGrant> {
    let (host, ports) = net::split_port(name);
    let host = if host.is_empty() {
        Host::Localhost
    } else {
        net::parse_host(host).filter(|_| !host.contains('/'))?
    };
    let bound =
        |text: &str, open: u16| if text.is_empty() { Some(open) } else { text.parse().ok() };
    let ports = match ports {
        None | Some("*") => net::ALL_PORTS,
        Some(ports) => {
            let (first, last) = ports.split_once('-').unwrap_or((ports, ports));
            bound(first, 1)?.max(1)..=bound(last, u16::MAX)?
        }
    };
    (!ports.is_empty()).then_some(NetGrant { host, ports })
}
