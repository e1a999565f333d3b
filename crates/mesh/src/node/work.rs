//! What a node does for a protocol outside its cell: it reads host facts, and runs programs in
//! cells of their own. A protocol's requests are served one at a time, within its share of CPU.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::time::{Duration, Instant};

use skep_class::Jar;
use skep_run::{Control, Io, Role, Status};
use tokio::sync::Notify;
use tokio::task::spawn_blocking;

use super::cell;
use super::mailbox::{Event, Record};
use super::protocol::Protocol;
use super::state::Node;
use super::wait::until;
use crate::text::printable;
use crate::{Error, limits, package};

pub enum Request {
    Fact(String),
    /// The path of a jar within the protocol's, and the program's arguments, with NUL between them.
    Run(String, Duration),
}

/// One cell's requests, each with the number that the cell gave it.
#[derive(Default)]
pub struct Queue {
    requests: RefCell<VecDeque<(u64, Request)>>,
    bell: Notify,
}

struct Outcome {
    status: Status,
    exit_code: Option<u8>,
    message: String,
    /// The output and the errors.
    streams: [Vec<u8>; 2],
}

/// Ends the program when its protocol's cell ends.
struct KillOnDrop(Control);

impl Queue {
    pub fn add(&self, protocol: &Protocol, number: u64, request: Request) {
        if self.requests.borrow().len() >= limits::REQUESTS {
            let why = format!("a protocol can wait for {} facts and programs", limits::REQUESTS);
            return conclude(protocol, number, &Error::Refused(why).into());
        }
        self.requests.borrow_mut().push_back((number, request));
        self.bell.notify_waiters();
    }

    pub async fn serve(&self, node: &Node, protocol: &Protocol) -> std::convert::Infallible {
        loop {
            let (number, request) =
                until(&self.bell, || self.requests.borrow_mut().pop_front()).await;
            let debt = charge(protocol, Duration::ZERO);
            if !debt.is_zero() {
                tokio::time::sleep(debt).await;
            }
            let outcome = match request {
                Request::Fact(name) => read(node, protocol, &name).await.map(Outcome::from),
                Request::Run(words, time) => run(node, protocol, &words, time).await,
            };
            let outcome = outcome.unwrap_or_else(Outcome::from);
            for (kind, stream) in (0..).zip(&outcome.streams) {
                for body in stream.chunks(limits::MESSAGE_BYTES) {
                    protocol.room().await;
                    protocol.post(
                        Event::Piece,
                        Record { kind, peer: stream.len() as u32, number, body },
                    );
                }
            }
            protocol.room().await;
            conclude(protocol, number, &outcome);
        }
    }
}

fn conclude(protocol: &Protocol, number: u64, outcome: &Outcome) {
    let status = serde_json::json!(outcome.status);
    let message = printable(outcome.message.as_bytes());
    let text = format!("{} {message}", status.as_str().unwrap_or_default());
    let peer = outcome.exit_code.map_or(u32::MAX, u32::from);
    protocol.post(Event::Outcome, Record { number, ..Record::about(peer, text.as_bytes()) });
}

/// Returns how long the protocol must wait before the node works for it again.
fn charge(protocol: &Protocol, time: Duration) -> Duration {
    protocol.work.borrow_mut().owe(time.as_secs_f64(), Instant::now())
}

async fn read(node: &Node, protocol: &Protocol, name: &str) -> Result<Vec<u8>, Error> {
    let facts = &protocol.capabilities.facts;
    let Some((_, fact)) = facts.iter().find(|(own, _)| own.as_str() == name) else {
        return Error::refused(format!("the fact {name} is not granted"));
    };
    let (fact, began, mut log) =
        (fact.clone(), Instant::now(), node.log.output(&protocol.claims.name));
    let read =
        spawn_blocking(move || fact.read(&mut log)).await.map_err(Error::doing("read a fact"))?;
    charge(protocol, began.elapsed());
    read.map_err(|why| Error::Failed(format!("the fact {name}: {why}")))
}

async fn run(
    node: &Node,
    protocol: &Protocol,
    words: &str,
    time: Duration,
) -> Result<Outcome, Error> {
    let (capabilities, mut words) = (&protocol.capabilities, words.split('\0'));
    let code = package::code("program", resource(protocol, words.next().unwrap_or_default())?);
    let main_class = package::main_class(&code)?;
    let mut job = cell::job(node, protocol, code);
    // The words that `skep.protocol.Program` reads.
    job.args = ["program", "skep.node", capabilities.node_name.as_str()].map(Into::into).into();
    for (name, path) in capabilities.read.iter().chain(&capabilities.write) {
        job.args.extend([format!("skep.file.{name}").into(), path.into()]);
    }
    job.args.extend(["", &main_class].into_iter().chain(words).map(Into::into));
    for (name, _) in &capabilities.facts {
        job.files.push((name.as_str().into(), read(node, protocol, name.as_str()).await?));
    }
    // The protocol has to hold all of it, and its heap is at least a third of its memory.
    let most = (limits::ANSWER_BYTES as u64).min(capabilities.limits.memory / 6);
    (job.options.policy.limits.output, job.options.policy.limits.time) = (Some(most), Some(time));
    let control = KillOnDrop(Control::new().map_err(Error::doing("make a pipe"))?);
    (job.control, job.tell_discarded) = (Some(control.0.clone()), false);
    let (skep, gate) = (node.settings().skep.clone(), cell::gate(node, protocol, &job));
    let ran = spawn_blocking(move || {
        let [mut output, mut errors] = [Vec::new(), Vec::new()];
        let finished =
            skep.run_as(&job, Role::Protocol, None, Io::new(&mut output, &mut errors), &gate);
        (finished.report, [output, errors])
    });
    let (report, streams) = ran.await.map_err(Error::doing("run a program"))?;
    charge(protocol, Duration::from_secs_f64(report.cpu_ms / 1e3));
    let message = report.message.unwrap_or_default();
    Ok(Outcome { status: report.status, exit_code: report.exit_code, message, streams })
}

fn resource(protocol: &Protocol, path: &str) -> Result<Vec<u8>, Error> {
    let jar = Jar::new(protocol.jar()).map_err(Error::doing("read the protocol's jar"))?;
    match jar.get(path).filter(|entry| entry.size() <= limits::JAR_BYTES as u64) {
        Some(entry) => entry.read().map_err(Error::doing("read the protocol's jar")),
        None => Error::refused(format!("the protocol has no resource {path:?} of at most 16 MiB")),
    }
}

impl From<Vec<u8>> for Outcome {
    fn from(fact: Vec<u8>) -> Self {
        let (message, streams) = (String::new(), [fact, Vec::new()]);
        Self { status: Status::Ok, exit_code: None, message, streams }
    }
}

impl From<Error> for Outcome {
    fn from(error: Error) -> Self {
        Self { status: Status::Error, message: error.to_string(), ..Vec::new().into() }
    }
}

impl Drop for KillOnDrop {
    fn drop(&mut self) {
        self.0.kill();
    }
}
