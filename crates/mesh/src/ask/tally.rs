//! Who has answered a question, and who is still awaited.
//!
//! Each node tells of its links. So an answer is awaited from every node that links which are up
//! lead to, and nobody has to know the fleet beforehand.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::time::{Duration, Instant};

use super::answer::{self, Answer};
use super::upload::{Piece, Upload};
use crate::text::printable;
use crate::{Name, PublicKey, limits};

pub struct Tally {
    root: PublicKey,
    root_name: Name,
    nodes: BTreeMap<PublicKey, Sender>,
    /// The nodes whose latest piece has had no response, the earliest first.
    unacknowledged: VecDeque<PublicKey>,
    /// The nodes that may send a long answer now, and when each was last heard.
    turns: BTreeMap<PublicKey, Instant>,
    progressed: Instant,
    /// Why those that are still awaited at the end have not answered.
    late: &'static str,
}

/// What has come from one node.
#[derive(Default)]
struct Sender {
    upload: Upload,
    name: Option<Name>,
    links: BTreeMap<PublicKey, Link>,
    output: Vec<u8>,
    errors: Vec<u8>,
    has_answered: bool,
    /// It is told at the end, with the others.
    refusal: Option<String>,
}

struct Link {
    name: Name,
    state: LinkState,
}

#[derive(PartialEq)]
enum LinkState {
    Up,
    Down,
    Declined(String),
}

/// So many nodes send at once, which fills no queue on the way. The others wait for their response.
const TURNS: usize = 4;
/// A node that is silent for so long loses its turn.
const TURN_TIME: Duration = Duration::from_secs(2);

impl Tally {
    pub fn new(root: PublicKey, root_name: Name) -> Self {
        let (nodes, unacknowledged, turns) = Default::default();
        let (progressed, late) = (Instant::now(), "its answer did not arrive in time");
        Self { root, root_name, nodes, unacknowledged, turns, progressed, late }
    }

    /// Takes a piece from a node, and returns its answer if that is now whole.
    pub fn take(&mut self, message: &[u8]) -> Option<Answer> {
        let piece = Piece::parse(message)?;
        if self.nodes.len() >= limits::TREE_NODES && !self.nodes.contains_key(&piece.node) {
            return None;
        }
        let sender = self.nodes.entry(piece.node).or_default();
        if sender.upload.add(&piece) {
            self.progressed = Instant::now();
        }
        if !self.unacknowledged.contains(&piece.node) {
            self.unacknowledged.push_back(piece.node);
        }
        let mut answer = None;
        while let Some((letter, record)) = sender.upload.next_record() {
            answer = sender.read(piece.node, letter, record).or(answer);
        }
        answer
    }

    /// The responses that are due.
    pub fn responses(&mut self) -> Vec<Vec<u8>> {
        let Self { nodes, turns, unacknowledged, .. } = self;
        let has_more = |node: &PublicKey| nodes[node].upload.backlog() > 0;
        turns.retain(|node, heard| has_more(node) && heard.elapsed() < TURN_TIME);
        let mut responses = Vec::new();
        unacknowledged.retain(|node| {
            if has_more(node) {
                if turns.len() >= TURNS && !turns.contains_key(node) {
                    return true;
                }
                turns.insert(*node, Instant::now());
            }
            responses.push(nodes[node].upload.response(*node));
            false
        });
        responses
    }

    pub fn is_complete(&self) -> bool {
        self.awaited().is_empty()
    }

    pub fn quiet_for(&self) -> Duration {
        self.progressed.elapsed()
    }

    pub fn cut_short(&mut self, why: &'static str) {
        self.late = why;
    }

    /// An answer for each node that has had none: the refusals first. `others` are nodes that are
    /// known of in some other way.
    pub fn conclude(self, others: impl Iterator<Item = (PublicKey, Name)>) -> Vec<Answer> {
        let mut names = BTreeMap::from([(self.root, self.root_name.clone())]);
        let mut links_to = BTreeMap::<_, Vec<_>>::new();
        for (key, link) in self.nodes.values().flat_map(|sender| &sender.links) {
            names.insert(*key, link.name.clone());
            links_to.entry(*key).or_default().push(&link.state);
        }
        // A node's own name for itself comes before its neighbours' names for it.
        names.extend(others);
        names.extend(self.nodes.iter().filter_map(|(key, node)| Some((*key, node.name.clone()?))));
        let (awaited, mut answers) = (self.awaited(), Vec::new());
        for (key, name) in names {
            let (sender, links) = (self.nodes.get(&key), links_to.remove(&key).unwrap_or_default());
            let declined = links.iter().find_map(|state| match state {
                LinkState::Declined(reason) => Some(reason),
                _ => None,
            });
            let (status, reason) = match (sender, declined) {
                (Some(Sender { refusal: Some(reason), .. }), _) => (answer::REFUSED, &**reason),
                (Some(Sender { has_answered: true, .. }), _) => continue,
                (_, Some(reason)) => (answer::REFUSED, &**reason),
                _ if awaited.contains(&key) => (answer::NO_ANSWER, self.late),
                _ if links.contains(&&LinkState::Down) => (answer::NO_ANSWER, "its link is down"),
                _ => (answer::NO_ANSWER, "it lies beyond a node that refused or did not answer"),
            };
            answers.push(Answer::without_output(key, name, status, reason));
        }
        answers.sort_by_key(|answer| (answer.status != answer::REFUSED, answer.node.clone()));
        answers
    }

    /// The nodes without an answer that can be reached from the root.
    fn awaited(&self) -> BTreeSet<PublicKey> {
        let (mut reached, mut next) = (BTreeSet::from([self.root]), vec![self.root]);
        while let Some(node) = next.pop() {
            let links = self.nodes.get(&node).into_iter().flat_map(|sender| &sender.links);
            let up = links.filter(|(_, link)| link.state == LinkState::Up).map(|(key, _)| *key);
            next.extend(up.filter(|key| reached.insert(*key)));
        }
        reached.retain(|node| !self.nodes.get(node).is_some_and(|sender| sender.has_answered));
        reached
    }
}

impl Sender {
    /// `Ask.java` writes these. One that is malformed is passed over, so its node has no answer.
    fn read(&mut self, key: PublicKey, letter: u8, record: Vec<u8>) -> Option<Answer> {
        let text = || String::from_utf8_lossy(&record);
        match letter {
            b'N' => self.name = text().parse().ok(),
            b'L' => {
                let text = text();
                let [id, name, state, reason] = words(&text)?;
                let state = match state {
                    "up" => LinkState::Up,
                    "down" => LinkState::Down,
                    _ => LinkState::Declined(printable(reason.as_bytes())),
                };
                let link = Link { name: name.parse().ok()?, state };
                self.links.insert(PublicKey::of_id(id.as_bytes())?, link);
            }
            b'O' => self.output = record,
            b'E' => self.errors = record,
            b'X' if !self.has_answered => {
                let text = text();
                let [status, exit_code, message] = words(&text)?;
                let status = status.parse::<Name>().ok()?;
                let answer =
                    Answer::without_output(key, self.name.clone()?, status.as_str(), message);
                self.has_answered = true;
                if answer.status == answer::REFUSED {
                    self.refusal = answer.message;
                    return None;
                }
                let (output, errors) =
                    (std::mem::take(&mut self.output), std::mem::take(&mut self.errors));
                return Some(Answer {
                    exit_code: exit_code.parse().ok(),
                    output,
                    errors,
                    ..answer
                });
            }
            _ => {}
        }
        None
    }
}

/// The last has all the rest of the text.
fn words<const N: usize>(text: &str) -> Option<[&str; N]> {
    text.splitn(N, ' ').collect::<Vec<_>>().try_into().ok()
}

/// Sends `stream` as one node's, and checks that this node ends with one answer.
#[cfg(any(feature = "fuzzing", clippy))]
pub fn fuzz(stream: &[u8]) {
    let root = PublicKey([0; 32]);
    let mut tally = Tally::new(root, "root".parse().expect("a name"));
    let length = (stream.len() as u32).to_be_bytes();
    let piece = [root.id().as_bytes(), &[0; 4], &length, stream].concat();
    let mut answers: Vec<_> = [&piece, stream].iter().filter_map(|it| tally.take(it)).collect();
    tally.responses();
    answers.extend(tally.conclude(std::iter::empty()));
    assert_eq!(answers.iter().filter(|answer| answer.key == root).count(), 1);
}

#[cfg(test)]
mod tests {
    use super::*;

    fn key(node: u8) -> PublicKey {
        PublicKey([node; 32])
    }

    fn stream(node: u8, links: &[(u8, &str)], output: &str) -> Vec<u8> {
        let mut records = vec![(b'N', format!("n{node}"))];
        let link = |(to, state): &(u8, &str)| (b'L', format!("{} n{to} {state}", key(*to).id()));
        records.extend(links.iter().map(link));
        records.extend([(b'O', output.into()), (b'X', "ok 0 ".into())]);
        let framed = |(letter, text): (u8, String)| {
            [vec![letter], crate::frame::of(&[text.as_bytes()])].concat()
        };
        records.into_iter().flat_map(framed).collect()
    }

    fn piece(node: u8, stream: &[u8], range: std::ops::Range<usize>) -> Vec<u8> {
        let [offset, length] = [range.start, stream.len()].map(|at| (at as u32).to_be_bytes());
        [key(node).id().as_bytes(), &offset, &length, &stream[range]].concat()
    }

    #[test]
    fn it_waits_for_those_that_links_lead_to_and_names_all_others() {
        let mut tally = Tally::new(key(0), "n0".parse().unwrap());
        let first = stream(0, &[(1, "up "), (2, "down "), (3, "declined no way")], "a");
        let second = stream(1, &[(0, "up ")], "b");
        assert!(tally.take(&piece(0, &first, 0..first.len())).is_some() && !tally.is_complete());
        // Pieces that are repeated, overlap or come too early add nothing twice.
        for range in [0..9, 0..4, 20..30, 4..12] {
            assert!(tally.take(&piece(1, &second, range)).is_none() && !tally.is_complete());
        }
        assert_eq!(tally.take(&piece(1, &second, 9..second.len())).unwrap().output, b"b");
        assert!(tally.is_complete());
        let rest = tally.conclude([(key(4), "n4".parse().unwrap())].into_iter());
        let rest = rest.iter().map(|answer| answer.remark().unwrap()).collect::<Vec<_>>();
        let beyond = "n4 did not answer: it lies beyond a node that refused or did not answer";
        assert_eq!(rest, ["n3 refused: no way", "n2 did not answer: its link is down", beyond]);
    }

    #[test]
    fn long_answers_take_turns() {
        let mut tally = Tally::new(key(0), "n0".parse().unwrap());
        let whole = stream(0, &[], "long");
        (0..6).for_each(|node| drop(tally.take(&piece(node, &whole, 0..5))));
        assert_eq!(tally.responses().len(), TURNS);
        tally.take(&piece(0, &whole, 5..whole.len()));
        let next = [key(4).id().as_bytes(), &5u32.to_be_bytes()].concat();
        assert_eq!(tally.responses()[0], next);
    }
}
