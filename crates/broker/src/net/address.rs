//! Socket addresses, as a guest gives them.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};

use rustix::io::Errno;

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
    let (family, raw) = read_raw(reader, waiting, buffer).ok()?;
    let (port, rest) = raw.split_first_chunk()?;
    let ip = match family {
        libc::AF_INET => IpAddr::from(*rest.first_chunk::<4>()?),
        libc::AF_INET6 => IpAddr::from(*rest.get(4..)?.first_chunk::<16>()?),
        _ => return None,
    };
    Some(SocketAddr::new(ip, u16::from_be_bytes(*port)))
}

/// Copies any address out of the guest: its family, and the bytes after that.
pub fn read_raw(
    reader: &mut impl GuestReader,
    waiting: &Notification,
    buffer: Buffer,
) -> Result<(i32, Vec<u8>), Errno> {
    let mut raw = [0; size_of::<libc::sockaddr_un>()];
    let wanted = buffer.length.min(raw.len());
    let length = reader.read(waiting, buffer.address, &mut raw[..wanted])?;
    let (family, rest) = raw[..length].split_first_chunk().ok_or(Errno::INVAL)?;
    Ok((u16::from_ne_bytes(*family).into(), rest.into()))
}
