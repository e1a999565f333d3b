//! A protocol's cell, which the `skep` library makes like any other.

use std::sync::Arc;
use std::time::Instant;

use skep_run::channel::{self, Channel, Sender};
use skep_run::gate::{self, Gate};
use skep_run::{Code, Control, Denial, Job, Report, Role, Status, Target};
use skep_text::units::show_size;
use tokio::sync::{mpsc, oneshot};

use super::mailbox::{FRAME_BYTES, Order, Record};
use super::protocol::Protocol;
use super::state::Node;
use crate::config::Limits;
use crate::text::printable;
use crate::{Error, limits, shipped};

/// Dropping this ends the cell.
pub struct Cell {
    pub control: Control,
    sender: Sender,
    frames: mpsc::Receiver<Vec<u8>>,
    report: oneshot::Receiver<Report>,
    limits: Limits,
    /// What it says that it is dying of.
    thrown: Option<String>,
}

/// What the JVM's error says when the limit on threads is reached.
const NO_THREAD: &str = "unable to create native thread";

/// A job with a protocol's grants and limits.
pub fn job(node: &Node, protocol: &Protocol, code: Arc<Code>) -> Job {
    let mut job = Job::new(Target::Code(code));
    job.options = protocol.capabilities.options(node.cold);
    job.options.policy.limits.cpu = Some(limits::CPU_BURST);
    job.cpu_share = Some(protocol.capabilities.limits.cpu as f64 / 100.0);
    job
}

/// A gate whose denials are counted among the node's refusals.
pub fn gate(node: &Node, protocol: &Protocol, job: &Job) -> Arc<Gate> {
    let (denials, name) = (node.denials.clone(), protocol.claims.name.clone());
    let on_denial = move |denial: &Denial| {
        let _ = denials.try_send((name.clone(), format!("{} {}", denial.action, denial.target)));
    };
    // The default audience is the guest's author, who learns nothing of what the host has.
    let listeners = gate::Options { on_denial: Some(Box::new(on_denial)), ..Default::default() };
    Gate::new(&job.options.policy, listeners)
}

impl Cell {
    /// Returns once the code has been admitted and its classes are loaded.
    pub async fn start(node: &Node, protocol: &Protocol) -> Result<Self, Error> {
        let mut job = job(node, protocol, protocol.code.clone());
        job.args = arguments(node, protocol).into_iter().map(Into::into).collect();
        let [output, errors] = [(); 2].map(|()| node.log.output(&protocol.claims.name));
        let (Channel { sender, mut receiver }, end) =
            Channel::pair(FRAME_BYTES).map_err(Error::doing("make a channel"))?;
        let gate = gate(node, protocol, &job);
        let session =
            node.settings().skep.start_through(job, Role::Protocol, end, output, errors, gate)?;
        let control = session.control().clone();
        let ((received, frames), (reported, report)) = (mpsc::channel(4), oneshot::channel());
        let listen = move || {
            while receiver
                .receive(None)
                .is_ok_and(|frame| received.blocking_send(frame.into()).is_ok())
            {}
            drop(received);
            let _ = reported.send(session.wait().report);
        };
        let thread = std::thread::Builder::new().name("skep-protocol".into());
        thread.spawn(listen).map_err(Error::doing("start a thread"))?;
        let limits = protocol.capabilities.limits;
        let mut cell = Self { control, sender, frames, report, limits, thrown: None };
        match tokio::time::timeout(limits::START_TIME, cell.receive()).await {
            Ok(Some(frame)) if matches!(Record::take(&mut &frame[..]), Some((Order::Ready, _))) => {
                Ok(cell)
            }
            Ok(None) => Err(cell.failure().await),
            _ => Error::refused("it did not finish loading"),
        }
    }

    /// The next frame of orders, or `None` once there can be no more.
    pub async fn receive(&mut self) -> Option<Vec<u8>> {
        let frame = self.frames.recv().await?;
        if let Some((Order::Failing, record)) = Record::take(&mut &frame[..]) {
            self.thrown = Some(printable(record.body));
            return None;
        }
        Some(frame)
    }

    /// Never waits. It fails only if the cell claims to have read what it has not. That it has
    /// ended is for [`Self::receive`] to find, after its last words.
    pub fn send(&mut self, frame: &[u8]) -> bool {
        matches!(
            self.sender.send(frame, Some(Instant::now())),
            Ok(()) | Err(channel::Error::Closed)
        )
    }

    /// Why a cell whose channel has closed is gone. One that lives on without it is killed.
    pub async fn failure(mut self) -> Error {
        // Its other threads may still be sending, and the report comes after the last frame.
        self.frames.close();
        let Ok(Ok(report)) = tokio::time::timeout(limits::EXIT_TIME, &mut self.report).await else {
            return Error::Refused("it broke its channel".into());
        };
        let message = report.message.as_deref().unwrap_or_default();
        let thrown = self.thrown.as_deref().unwrap_or_default();
        let reached =
            |limit, size| Error::Refused(format!("it reached its {limit} limit of {size}"));
        match (report.status, report.exit_code) {
            (Status::Error, _) => Error::Failed(format!("its cell failed: {message}")),
            (Status::Rejected, _) => Error::Refused(format!("admission refused it: {message}")),
            (Status::CpuLimit, _) => Error::Refused("it used more than its share of CPU".into()),
            (Status::MemoryLimit, _) => reached("memory", show_size(self.limits.memory)),
            (Status::OutputLimit, _) => reached("disk", show_size(self.limits.disk)),
            _ if thrown.contains(NO_THREAD) => reached("thread", self.limits.threads.to_string()),
            _ if !thrown.is_empty() => Error::Refused(format!("it threw {thrown}")),
            (Status::Ok | Status::Exit, Some(code)) => {
                Error::Refused(format!("it exited with code {code}; see the node's log"))
            }
            _ => Error::Refused(message.into()),
        }
    }
}

impl Drop for Cell {
    fn drop(&mut self) {
        self.control.kill();
    }
}

/// The words that `skep.protocol.Dispatcher` reads: a keyword, and then its values.
fn arguments(node: &Node, protocol: &Protocol) -> Vec<String> {
    let (capabilities, mut words) = (&protocol.capabilities, Vec::new());
    let mut add = |all: &[&str]| words.extend(all.iter().map(|&word| word.to_owned()));
    let (name, version) = (&capabilities.node_name, protocol.claims.version.to_string());
    let has_shipped = shipped::can_stand_in(protocol.jar());
    add(&[if has_shipped { "protocol-with-shipped" } else { "protocol" }]);
    add(&["node", name.as_str(), &node.key().id(), &version]);
    for part in &protocol.manifest.parts {
        add(&["part", &part.main.0]);
        part.companions.iter().for_each(|at| add(&["companion", &at.to_string()]));
        part.capsules.iter().for_each(|capsule| add(&["capsule", &capsule.class.0]));
    }
    capabilities.withheld.iter().for_each(|grant| add(&["withheld", grant]));
    for (name, path) in capabilities.read.iter().chain(&capabilities.write) {
        add(&["file", name.as_str(), &path.to_string_lossy()]);
    }
    for (name, key) in &capabilities.keys {
        add(&["key", name.as_str(), &key.public().id()]);
    }
    words
}
