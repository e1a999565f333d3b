//! Socket addresses, as a guest gives them.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};

use crate::call::Buffer;
use crate::guest::GuestReader;
use crate::notify::Notification;

/// The address that the kernel would take `address` to mean.
pub fn canonical_address(address: SocketAddr) -> SocketAddr {
    let ip = match address.ip().to_canonical() {
        IpAddr::V4(Ipv4Addr::UNSPECIFIED) => Ipv4Addr::LOCALHOST.into(),
        IpAddr::V6(Ipv6Addr::UNSPECIFIED) => Ipv6Addr::LOCALHOST.into(),
        ip => ip,
    };
    SocketAddr::new(ip, address.port())
}

/// Copies a `sockaddr_in` or `sockaddr_in6` out of the guest.
pub fn read_address(
    reader: &mut impl GuestReader,
    waiting: &Notification,
    buffer: Buffer,
) -> Option<SocketAddr> {
    let mut raw = [0; size_of::<libc::sockaddr_in6>()];
    let wanted = buffer.length.min(raw.len());
    let length = reader.read(waiting, buffer.address, &mut raw[..wanted]).ok()?;
    let (&[f0, f1, p0, p1], rest) = raw[..length].split_first_chunk()?;
    let ip = match i32::from(u16::from_ne_bytes([f0, f1])) {
        libc::AF_INET => IpAddr::from(*rest.first_chunk::<4>()?),
        libc::AF_INET6 => IpAddr::from(*rest.get(4..)?.first_chunk::<16>()?),
        _ => return None,
    };
    Some(SocketAddr::new(ip, u16::from_be_bytes([p0, p1])))
}
