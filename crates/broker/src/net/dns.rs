//! The cell's name server. It forwards no packet: only an admitted name leaves, to the host's resolver.

use std::collections::HashMap;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, UdpSocket};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::sync::Arc;
use std::time::{Duration, Instant};

use crate::decide::Decide;
use crate::mailbox::{Mailbox, Message};

pub struct NameServer {
    socket: UdpSocket,
    decide: Arc<dyn Decide>,
    lookups: HashMap<Vec<u8>, Lookup>,
}

/// One look-up serves a client's two questions, for IPv4 and for IPv6.
enum Lookup {
    Running(Vec<Query>),
    Done { addresses: Vec<IpAddr>, for_kind: u16, at: Instant },
}

struct Query {
    client: SocketAddr,
    /// The header and the question, which an answer repeats.
    packet: Vec<u8>,
    name: Vec<u8>,
    kind: u16,
}

const A: u16 = 1;
const AAAA: u16 = 28;
const SERVER_FAILURE: u8 = 2;
const NO_SUCH_NAME: u8 = 3;
const HEADER_BYTES: usize = 12;
/// What every client accepts over UDP. Addresses beyond it are left out.
const LARGEST_PACKET: usize = 512;
const SECONDS_TO_LIVE: u32 = 30;
/// Each running look-up has a thread.
const MOST_LOOKUPS: usize = 128;
const MOST_WAITING: usize = 256;
const PAIR_WITHIN: Duration = Duration::from_secs(1);

impl NameServer {
    pub fn new(socket: OwnedFd, decide: Arc<dyn Decide>) -> Self {
        Self { socket: socket.into(), decide, lookups: HashMap::new() }
    }

    /// Takes one query. Without a mailbox for the result, no name is looked up.
    pub fn serve(&mut self, mailbox: Option<&Mailbox>) {
        let mut packet = [0; LARGEST_PACKET];
        let Ok((length, client)) = self.socket.recv_from(&mut packet) else { return };
        let Some(query) = Query::parse(&packet[..length], client) else { return };
        if matches!(&*query.name, b"localhost" | b"skep") {
            return self.answer(&query, &[Ipv4Addr::LOCALHOST.into(), Ipv6Addr::LOCALHOST.into()]);
        }
        if query.name.ends_with(b".in-addr.arpa") || query.name.ends_with(b".ip6.arpa") {
            return self.answer(&query, &[]);
        }
        match self.lookups.remove(&query.name) {
            Some(Lookup::Done { addresses, for_kind, at })
                if for_kind != query.kind && at.elapsed() < PAIR_WITHIN =>
            {
                self.answer(&query, &addresses);
            }
            Some(Lookup::Running(mut waiting)) => {
                let name = query.name.clone();
                // A client whose query is dropped asks again.
                waiting.extend((waiting.len() < MOST_WAITING).then_some(query));
                self.lookups.insert(name, Lookup::Running(waiting));
            }
            _ => self.start(query, mailbox),
        }
    }

    pub fn finish(&mut self, name: Vec<u8>, addresses: Vec<IpAddr>) {
        let Some(Lookup::Running(waiting)) = self.lookups.remove(&name) else { return };
        waiting.iter().for_each(|query| self.answer(query, &addresses));
        if let [only] = &waiting[..] {
            self.lookups
                .insert(name, Lookup::Done { addresses, for_kind: only.kind, at: Instant::now() });
        }
    }

    fn start(&mut self, query: Query, mailbox: Option<&Mailbox>) {
        if self.lookups.len() >= MOST_LOOKUPS {
            self.lookups.retain(|_, lookup| matches!(lookup, Lookup::Running(_)));
        }
        if self.lookups.len() >= MOST_LOOKUPS {
            return self.send(&query, query.reply(SERVER_FAILURE, &[]));
        }
        let name = query.name.clone();
        self.lookups.insert(name.clone(), Lookup::Running(vec![query]));
        let is_admitted = self.decide.admits_name(&name);
        let started = mailbox.filter(|_| is_admitted).is_some_and(|mailbox| {
            let (decide, mailbox, name) = (self.decide.clone(), mailbox.clone(), name.clone());
            let look_up = move || {
                let addresses = decide.look_up(&name);
                mailbox.post(Message::Resolved(name, addresses));
            };
            std::thread::Builder::new().name("skep-look-up".into()).spawn(look_up).is_ok()
        });
        if !started {
            self.finish(name, Vec::new());
        }
    }

    fn answer(&self, query: &Query, addresses: &[IpAddr]) {
        self.send(
            query,
            query.reply(if addresses.is_empty() { NO_SUCH_NAME } else { 0 }, addresses),
        );
    }

    fn send(&self, query: &Query, packet: Vec<u8>) {
        // A client that has gone, or whose buffer is full, loses the answer as on any network.
        let _ = self.socket.send_to(&packet, query.client);
    }
}

impl AsFd for NameServer {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.socket.as_fd()
    }
}

impl Query {
    /// Reads a standard query with one question (RFC 1035, section 4.1).
    fn parse(packet: &[u8], client: SocketAddr) -> Option<Self> {
        let (header, mut rest) = packet.split_first_chunk::<HEADER_BYTES>()?;
        if header[2] & 0xf8 != 0 || header[4..6] != [0, 1] {
            return None;
        }
        let mut labels = Vec::new();
        while let (&length @ 1..=63, after) = rest.split_first()? {
            let label;
            (label, rest) = after.split_at_checked(length.into())?;
            labels.push(label.to_ascii_lowercase());
        }
        let [0, high, low, _, _, after @ ..] = rest else { return None };
        let packet = packet[..packet.len() - after.len()].into();
        Some(Self {
            client,
            packet,
            name: labels.join(&b'.'),
            kind: u16::from_be_bytes([*high, *low]),
        })
    }

    fn reply(&self, code: u8, addresses: &[IpAddr]) -> Vec<u8> {
        const THE_NAME_ASKED: [u8; 2] = [0xc0, HEADER_BYTES as u8];
        const INTERNET: [u8; 2] = [0, 1];
        let mut packet = self.packet.clone();
        // A response from a server that recurses, with the client's wish for recursion kept.
        (packet[2], packet[3]) = (0x80 | packet[2] & 1, 0x80 | code);
        packet[6..HEADER_BYTES].fill(0);
        for address in addresses {
            let data = match (address, self.kind) {
                (IpAddr::V4(address), A) => address.octets().to_vec(),
                (IpAddr::V6(address), AAAA) => address.octets().to_vec(),
                _ => continue,
            };
            let (kind, length) = (self.kind.to_be_bytes(), (data.len() as u16).to_be_bytes());
            let record = [
                &THE_NAME_ASKED[..],
                &kind,
                &INTERNET,
                &SECONDS_TO_LIVE.to_be_bytes(),
                &length,
                &data,
            ]
            .concat();
            if packet.len() + record.len() <= LARGEST_PACKET {
                packet.extend(record);
                packet[7] += 1;
            }
        }
        packet
    }
}

/// A target of `fuzz/`: an answer fits in a packet, and repeats the question that was read.
#[cfg(any(feature = "fuzzing", clippy))]
pub fn fuzz(packet: &[u8]) {
    let packet = &packet[..packet.len().min(LARGEST_PACKET)];
    let Some(query) = Query::parse(packet, (Ipv4Addr::LOCALHOST, 1).into()) else { return };
    let addresses = [Ipv4Addr::LOCALHOST.into(), Ipv6Addr::LOCALHOST.into()].repeat(40);
    let mut reply = query.reply(0, &addresses);
    assert!(reply.len() <= LARGEST_PACKET);
    reply[2] = 0;
    let repeated = Query::parse(&reply, query.client).expect("the question");
    assert_eq!((repeated.name, repeated.kind), (query.name, query.kind));
}

#[cfg(test)]
mod tests {
    use super::*;

    const QUERY: &[u8] =
        b"\x12\x34\x01\x00\x00\x01\x00\x00\x00\x00\x00\x01\x02Db\x04test\x00\x00\x01\x00\x01extra";

    fn parse(packet: &[u8]) -> Option<Query> {
        Query::parse(packet, skep_jail::network::RESOLVER)
    }

    #[test]
    fn an_answer_repeats_the_question_and_holds_addresses_of_its_kind() {
        let query = parse(QUERY).unwrap();
        assert_eq!((&*query.name, query.kind), (&b"db.test"[..], A));
        let reply = query.reply(0, &["::1".parse().unwrap(), "192.0.2.7".parse().unwrap()]);
        let expected =
            b"\x12\x34\x81\x80\x00\x01\x00\x01\x00\x00\x00\x00\x02Db\x04test\x00\x00\x01\x00\x01\
            \xc0\x0c\x00\x01\x00\x01\x00\x00\x00\x1e\x00\x04\xc0\x00\x02\x07";
        assert_eq!(reply, expected);
        assert!(query.reply(0, &[Ipv4Addr::LOCALHOST.into(); 300]).len() <= LARGEST_PACKET);
    }

    #[test]
    fn a_cut_or_compressed_query_is_dropped() {
        let whole = QUERY.len() - b"extra".len();
        assert!((0..whole).all(|length| parse(&QUERY[..length]).is_none()));
        assert!(parse(&[&QUERY[..HEADER_BYTES], b"\xc0\x0c\x00\x01\x00\x01"].concat()).is_none());
    }
}
