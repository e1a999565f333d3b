//! Tables of the host's processes, sockets and disks: a line of headings, and tabs between fields.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsStr;
use std::fs;
use std::io;
use std::net::{IpAddr, SocketAddr};
use std::os::unix::ffi::OsStrExt;

use serde::Deserialize;

use crate::text::one_line;

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum List {
    Processes,
    Sockets,
    Disks,
}

/// By their numbers in `/proc/net/tcp`, from 1.
const TCP_STATES: [&str; 11] = [
    "established",
    "syn-sent",
    "syn-received",
    "fin-wait-1",
    "fin-wait-2",
    "time-wait",
    "closed",
    "close-wait",
    "last-ack",
    "listen",
    "closing",
];
/// File systems on which `statvfs` can wait for ever for a server, or would mount something.
const REMOTE: [&str; 11] =
    ["nfs", "cifs", "smb", "fuse", "9p", "ceph", "autofs", "afs", "lustre", "gfs", "ocfs"];

impl List {
    pub fn read(self) -> io::Result<String> {
        match self {
            Self::Processes => processes(),
            Self::Sockets => sockets(),
            Self::Disks => disks(),
        }
    }
}

/// Command lines and environments are left out, since they often hold secrets.
fn processes() -> io::Result<String> {
    let mut table = String::from("pid\tparent\tuid\tstate\tthreads\trss_kib\tname\n");
    for pid in pids()? {
        // It may have ended meanwhile.
        let Ok(status) = fs::read(format!("/proc/{pid}/status")) else { continue };
        let status = String::from_utf8_lossy(&status);
        let field = |key| status.lines().find_map(|line| line.strip_prefix(key));
        // A kernel thread has no `VmRSS`.
        let [parent, uid, state, threads, rss] = ["PPid:", "Uid:", "State:", "Threads:", "VmRSS:"]
            .map(|key| field(key).and_then(|rest| rest.split_whitespace().next()).unwrap_or("0"));
        let name = one_line(field("Name:\t").unwrap_or_default().as_bytes());
        table += &format!("{pid}\t{parent}\t{uid}\t{state}\t{threads}\t{rss}\t{name}\n");
    }
    Ok(table)
}

fn sockets() -> io::Result<String> {
    let mut table = String::from("protocol\tstate\tlocal\tremote\tuid\tpid\tname\n");
    let owners = socket_owners()?;
    for file in ["tcp", "tcp6", "udp", "udp6"] {
        let text = match fs::read_to_string(format!("/proc/net/{file}")) {
            Err(error) if error.kind() == io::ErrorKind::NotFound && file.ends_with('6') => {
                continue;
            }
            read => read?,
        };
        for line in text.lines().skip(1) {
            let unknown = || io::Error::other(format!("/proc/net/{file} has an unknown form"));
            table += &socket(&file[..3], line, &owners).ok_or_else(unknown)?;
        }
    }
    Ok(table)
}

fn socket(protocol: &str, line: &str, owners: &BTreeMap<String, String>) -> Option<String> {
    let fields: Vec<_> = line.split_whitespace().collect();
    let [_, local, remote, state, _, _, _, uid, _, inode, ..] = fields[..] else { return None };
    let state = match (protocol, usize::from_str_radix(state, 16).ok()?) {
        // It is bound, and takes packets from anyone.
        ("udp", 7) => "listen",
        (_, number) => TCP_STATES.get(number.checked_sub(1)?).unwrap_or(&"unknown"),
    };
    let (local, remote) = (address(local)?, address(remote)?);
    let owner = owners.get(&format!("socket:[{inode}]")).map_or("\t", String::as_str);
    Some(format!("{protocol}\t{state}\t{local}\t{remote}\t{uid}\t{owner}\n"))
}

/// The kernel prints an address as words of 32 bits, each in this machine's byte order.
fn address(text: &str) -> Option<SocketAddr> {
    let (words, port) = text.split_once(':')?;
    let words = hex::decode(words).ok()?;
    let words = words.as_chunks().0.iter().map(|&word| u32::from_be_bytes(word));
    let bytes: Vec<u8> = words.flat_map(u32::to_ne_bytes).collect();
    let v4 = <[u8; 4]>::try_from(&bytes[..]).map(IpAddr::from);
    let ip = v4.or_else(|_| <[u8; 16]>::try_from(&bytes[..]).map(IpAddr::from)).ok()?;
    Some(SocketAddr::new(ip, u16::from_str_radix(port, 16).ok()?))
}

/// For each `socket:[INODE]`, the id and name of a process that has it. Only root sees them all.
fn socket_owners() -> io::Result<BTreeMap<String, String>> {
    let mut owners = BTreeMap::new();
    for pid in pids()? {
        let Ok(name) = fs::read(format!("/proc/{pid}/comm")) else { continue };
        let owner = format!("{pid}\t{}", one_line(name.trim_ascii_end()));
        for entry in fs::read_dir(format!("/proc/{pid}/fd")).into_iter().flatten().flatten() {
            let target = entry.path().read_link().unwrap_or_default();
            if let Some(socket) = target.to_str().filter(|name| name.starts_with("socket:[")) {
                owners.entry(socket.into()).or_insert_with(|| owner.clone());
            }
        }
    }
    Ok(owners)
}

/// The local file systems that have a size, in bytes.
fn disks() -> io::Result<String> {
    let mounts = fs::read("/proc/self/mounts")?;
    // Of two mounts at one place, the later is the one that is seen.
    let mut kinds = BTreeMap::new();
    for line in mounts.split(|&byte| byte == b'\n') {
        if let [_, place, kind, ..] = line.split(|&byte| byte == b' ').collect::<Vec<_>>()[..] {
            kinds.insert(unescape(place), one_line(kind));
        }
    }
    let mut table = String::from("mount\ttype\tsize\tused\tavailable\n");
    for (place, kind) in kinds {
        if REMOTE.iter().any(|remote| kind.starts_with(remote)) {
            continue;
        }
        let Ok(usage) = rustix::fs::statvfs(OsStr::from_bytes(&place)) else { continue };
        let blocks = [usage.f_blocks, usage.f_blocks.saturating_sub(usage.f_bfree), usage.f_bavail];
        let [size, used, available] = blocks.map(|count| count.saturating_mul(usage.f_frsize));
        if size > 0 {
            table += &format!("{}\t{kind}\t{size}\t{used}\t{available}\n", one_line(&place));
        }
    }
    Ok(table)
}

/// The list of mounts has a backslash and three octal digits for white space and for itself.
fn unescape(mut text: &[u8]) -> Vec<u8> {
    let mut bytes = Vec::new();
    loop {
        let byte;
        (byte, text) = match text {
            [b'\\', a @ b'0'..=b'3', b @ b'0'..=b'7', c @ b'0'..=b'7', rest @ ..] => {
                ([a, b, c].iter().fold(0, |byte, &digit| 8 * byte + (digit - b'0')), rest)
            }
            [byte, rest @ ..] => (*byte, rest),
            [] => return bytes,
        };
        bytes.push(byte);
    }
}

fn pids() -> io::Result<BTreeSet<u32>> {
    let entries = fs::read_dir("/proc")?.flatten();
    Ok(entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).collect())
}

#[cfg(test)]
mod tests {
    use std::net::{TcpListener, UdpSocket};

    use super::*;

    #[test]
    fn the_lists_have_this_process_and_its_sockets() {
        let (tcp, udp) = (TcpListener::bind("127.0.0.1:0"), UdpSocket::bind("127.0.0.1:0"));
        let (tcp, udp) = (tcp.unwrap(), udp.unwrap());
        let (pid, uid) = (std::process::id(), rustix::process::getuid().as_raw());
        for (protocol, local) in [("tcp", tcp.local_addr()), ("udp", udp.local_addr())] {
            let row =
                format!("\n{protocol}\tlisten\t{}\t0.0.0.0:0\t{uid}\t{pid}\t", local.unwrap());
            // The kernel's table can skip a line while other sockets come and go.
            assert!((0..20).any(|_| sockets().unwrap().contains(&row)), "{row}");
        }
        let parent = std::os::unix::process::parent_id();
        assert!(processes().unwrap().contains(&format!("\n{pid}\t{parent}\t{uid}\t")));
    }

    #[test]
    #[cfg(target_endian = "little")]
    fn the_kernels_spellings_are_read() {
        let v6 = address("B80D0120000000000000000001000000:0016");
        assert_eq!(v6, "[2001:db8::1]:22".parse().ok());
        assert_eq!(unescape(br"/a\040b\134\8"), br"/a b\\8");
    }
}
