//! Network grants: how they are written, and which names and addresses they cover.

use std::fmt;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::ops::RangeInclusive;
use std::str::FromStr;

use ipnet::IpNet;

/// `HOST[:PORT]`, as `--net` takes it.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct NetGrant {
    pub host: Host,
    pub ports: RangeInclusive<u16>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Host {
    /// `*`: every name, and every public address.
    Any,
    /// `*.example.com`: the names below this one, at any depth, but not the name itself.
    Below(String),
    Name(String),
    /// The host's `127.0.0.1` and `::1`.
    Localhost,
    /// One address, or a range.
    Range(IpNet),
}

/// `[ADDRESS:]PORT`, as `--listen` takes it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Listen(pub SocketAddr);

/// The network part of a policy, which answers questions about names and addresses.
#[derive(Clone, Debug, Default)]
pub struct Reach {
    pub grants: Vec<NetGrant>,
    pub deny: Vec<NetGrant>,
}

/// What a policy says of a look-up or a connection.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NetDecision {
    Granted,
    NotGranted,
    /// A `deny` entry covers it, so no grant would help.
    Denied,
}

#[derive(Debug, PartialEq, thiserror::Error)]
#[error("{text:?} {problem}")]
pub struct NetError {
    text: String,
    problem: &'static str,
}

pub const ALL_PORTS: RangeInclusive<u16> = 1..=u16::MAX;

impl Reach {
    /// Whether `name` may be sent to the host's resolver. An address grant allows no look-up.
    pub fn resolve(&self, name: &str) -> NetDecision {
        let denied =
            self.deny.iter().any(|entry| entry.ports == ALL_PORTS && entry.host.names(name));
        NetDecision::of(denied, self.grants.iter().any(|grant| grant.host.names(name)))
    }

    /// Whether the guest may learn that `name` has this address: some port there is granted.
    pub fn reveals(&self, name: &str, address: IpAddr) -> bool {
        self.grants.iter().any(|grant| grant.host.leads_to(Some(name), address))
    }

    /// Whether the guest may connect to `peer`, an address that the look-up of `name` gave.
    pub fn connect(&self, name: Option<&str>, peer: SocketAddr) -> NetDecision {
        let on_port = |entry: &&NetGrant| entry.ports.contains(&peer.port());
        NetDecision::of(
            self.deny.iter().filter(on_port).any(|entry| entry.host.covers(name, peer.ip())),
            self.grants.iter().filter(on_port).any(|grant| grant.host.leads_to(name, peer.ip())),
        )
    }
}

impl NetDecision {
    fn of(denied: bool, granted: bool) -> Self {
        match (denied, granted) {
            (true, _) => Self::Denied,
            (false, true) => Self::Granted,
            (false, false) => Self::NotGranted,
        }
    }
}

impl Host {
    /// The narrowest host that stands for one address.
    pub fn of_address(address: IpAddr) -> Self {
        if is_localhost(address) { Self::Localhost } else { Self::Range(address.into()) }
    }

    fn names(&self, name: &str) -> bool {
        match self {
            Self::Any => true,
            Self::Below(domain) => {
                name.strip_suffix(domain).is_some_and(|rest| rest.ends_with('.'))
            }
            Self::Name(own) => own == name,
            Self::Localhost | Self::Range(_) => false,
        }
    }

    /// The plain reading, which `deny` entries get.
    fn covers(&self, name: Option<&str>, address: IpAddr) -> bool {
        let address = address.to_canonical();
        match self {
            Self::Any => true,
            Self::Below(_) | Self::Name(_) => name.is_some_and(|name| self.names(name)),
            Self::Localhost => address.is_loopback() || address.is_unspecified(),
            Self::Range(range) => range.contains(&address),
        }
    }

    /// The reading that grants get: an inner address is reached only by naming it.
    fn leads_to(&self, name: Option<&str>, address: IpAddr) -> bool {
        let address = address.to_canonical();
        self.covers(name, address)
            && match (self, inner_block(address)) {
                (Self::Localhost, _) => is_localhost(address),
                (_, None) | (Self::Name(_), _) => true,
                (Self::Any | Self::Below(_), Some(_)) => false,
                (Self::Range(range), Some(block)) => block.contains(range),
            }
    }
}

/// A host name in lower case and without its final dot, or `None` if `text` is no name.
pub fn host_name(text: &str) -> Option<String> {
    let name = text.strip_suffix('.').unwrap_or(text).to_ascii_lowercase();
    let is_label = |label: &str| {
        (1..=63).contains(&label.len())
            && !label.starts_with('-')
            && label.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte))
    };
    // The C library reads `2130706433` and `0x7f.1` as addresses.
    let last = name.rsplit('.').next()?;
    let numeric = match last.strip_prefix("0x") {
        Some(digits) => digits.bytes().all(|byte| byte.is_ascii_hexdigit()),
        None => last.bytes().all(|byte| byte.is_ascii_digit()),
    };
    (name.len() <= 253 && name.split('.').all(is_label) && !numeric).then_some(name)
}

fn is_localhost(address: IpAddr) -> bool {
    address == Ipv4Addr::LOCALHOST || address == Ipv6Addr::LOCALHOST
}

/// The block of loopback, link-local, private or otherwise unroutable addresses that holds this one.
fn inner_block(address: IpAddr) -> Option<IpNet> {
    const fn v4(a: u8, b: u8, prefix: u8) -> IpNet {
        IpNet::new_assert(IpAddr::V4(Ipv4Addr::new(a, b, 0, 0)), prefix)
    }
    const fn v6(a: u16, b: u16, c: u16, prefix: u8) -> IpNet {
        IpNet::new_assert(IpAddr::V6(Ipv6Addr::new(a, b, c, 0, 0, 0, 0, 0)), prefix)
    }
    const NAT64: IpNet = v6(0x64, 0xff9b, 0, 96);
    const INNER: [IpNet; 16] = [
        v4(0, 0, 8),
        v4(10, 0, 8),
        v4(100, 64, 10),
        v4(127, 0, 8),
        v4(169, 254, 16),
        v4(172, 16, 12),
        v4(192, 0, 24),
        v4(192, 168, 16),
        v4(198, 18, 15),
        v4(224, 0, 3),
        v6(0, 0, 0, 96),
        v6(0x64, 0xff9b, 1, 48),
        v6(0x2002, 0, 0, 16),
        v6(0xfc00, 0, 0, 7),
        v6(0xfe80, 0, 0, 9),
        v6(0xff00, 0, 0, 8),
    ];
    match address {
        // A translator forwards these to the IPv4 address in their last four bytes.
        IpAddr::V6(wide) if NAT64.contains(&address) => {
            inner_block(Ipv4Addr::from_bits(wide.to_bits() as u32).into()).map(|_| address.into())
        }
        _ => INNER.into_iter().find(|block| block.contains(&address)),
    }
}

impl FromStr for NetGrant {
    type Err = NetError;

    fn from_str(text: &str) -> Result<Self, NetError> {
        let error = |problem| NetError { text: text.into(), problem };
        if text.contains("://") {
            return Err(error("is a URL; write only its host and port, like example.com:443"));
        }
        let (host, ports) = split_port(text.trim());
        let ports = ports.map_or(Some(ALL_PORTS), parse_ports);
        Ok(Self {
            host: parse_host(host).ok_or_else(|| {
                error(match host.is_ascii() {
                    true => "is not a host; write one like example.com, *.example.com:443, 10.0.0.0/8, [::1]:80 or localhost",
                    false => "is not ASCII; write the name in its xn-- form",
                })
            })?,
            ports: ports.ok_or_else(|| error("has no valid port; write one like :443 or :8000-8999"))?,
        })
    }
}

impl FromStr for Listen {
    type Err = NetError;

    fn from_str(text: &str) -> Result<Self, NetError> {
        let (host, port) = match split_port(text.trim()) {
            (port, None) => ("localhost", port),
            (host, Some(port)) => (host, port),
        };
        let address = match host.eq_ignore_ascii_case("localhost") {
            true => Some(Ipv4Addr::LOCALHOST.into()),
            false => host.parse().ok(),
        };
        let port = port.parse().ok().filter(|&port| port != 0);
        address.zip(port).map(|(address, port)| Self(SocketAddr::new(address, port))).ok_or_else(|| NetError {
            text: text.into(),
            problem: "is not a port to listen on; write one like 8080, 0.0.0.0:8080 or [::1]:8080",
        })
    }
}

/// Splits off what follows the host. An IPv6 address has a port only after its brackets.
pub(crate) fn split_port(text: &str) -> (&str, Option<&str>) {
    if let Some(inner) = text.strip_prefix('[') {
        return match (inner.strip_suffix(']'), inner.split_once("]:")) {
            (Some(host), _) => (host, None),
            (None, Some((host, port))) => (host, Some(port)),
            (None, None) => (text, None),
        };
    }
    match text.split_once(':') {
        Some((host, port)) if !port.contains(':') => (host, Some(port)),
        _ => (text, None),
    }
}

pub(crate) fn parse_host(text: &str) -> Option<Host> {
    if text == "*" {
        return Some(Host::Any);
    }
    if let Ok(address) = text.parse::<IpAddr>() {
        return Some(Host::Range(address.to_canonical().into()));
    }
    if let Ok(range) = text.parse::<IpNet>() {
        return Some(Host::Range(range.trunc()));
    }
    match text.strip_prefix("*.") {
        Some(domain) => host_name(domain).map(Host::Below),
        None => host_name(text)
            .map(|name| if name == "localhost" { Host::Localhost } else { Host::Name(name) }),
    }
}

fn parse_ports(text: &str) -> Option<RangeInclusive<u16>> {
    if text == "*" {
        return Some(ALL_PORTS);
    }
    let (first, last) = text.split_once('-').unwrap_or((text, text));
    Some(first.parse().ok()?..=last.parse().ok()?)
        .filter(|ports| *ports.start() != 0 && !ports.is_empty())
}

impl fmt::Display for Host {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Any => f.write_str("*"),
            Self::Below(domain) => write!(f, "*.{domain}"),
            Self::Name(name) => f.write_str(name),
            Self::Localhost => f.write_str("localhost"),
            Self::Range(range) if range.prefix_len() == range.max_prefix_len() => {
                range.addr().fmt(f)
            }
            Self::Range(range) => range.fmt(f),
        }
    }
}

impl fmt::Display for NetGrant {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.host {
            host if self.ports == ALL_PORTS => return host.fmt(f),
            host @ Host::Range(IpNet::V6(_)) => write!(f, "[{host}]:{}", self.ports.start())?,
            host => write!(f, "{host}:{}", self.ports.start())?,
        }
        if self.ports.start() == self.ports.end() {
            Ok(())
        } else {
            write!(f, "-{}", self.ports.end())
        }
    }
}

impl fmt::Display for Listen {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.0.ip() == Ipv4Addr::LOCALHOST { self.0.port().fmt(f) } else { self.0.fmt(f) }
    }
}
