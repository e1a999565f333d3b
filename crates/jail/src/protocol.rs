//! Messages between skep's own processes. Both ends are one build of skep, so none is versioned.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::GateMode;
use crate::view::View;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Exit {
    Code(u8),
    Signal(u8),
}

/// Two bytes from inside a cell. A guest can forge or withhold them.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Note {
    pub kind: u8,
    pub value: u8,
}

impl Note {
    /// The guest is done and `value` is its exit code, so its teardown need not be awaited.
    pub const FINISHED: u8 = 0;
    /// The guest could not be started, and `value` is the errno. Other kinds are the tenant's.
    pub const NOT_STARTED: u8 = 1;
    /// A cold tenant's first two notes, if it has a runtime to start before any of the guest's code.
    pub const BOOTING: Self = Self { kind: 4, value: 0 };
    pub const BOOTED: Self = Self { kind: 4, value: 1 };
}

/// Where a template lives.
#[derive(Serialize, Deserialize)]
pub enum TemplateSetup {
    /// Where it is: it runs nothing before its one fork.
    Cold,
    View(View),
    /// Among the host's files, with this folder to write in.
    Folder(PathBuf),
}

/// From a keeper to a new init.
#[derive(Serialize, Deserialize)]
pub struct Setup {
    pub view: View,
    pub disk: u64,
    pub account: Account,
    pub gate: GateMode,
}

/// Who the guest is.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub enum Account {
    /// Under root: a user and group id that no other live cell has.
    Own(u32),
    /// Under anyone else: the caller's ids, in a user namespace where they have these numbers.
    Mapped { uid: u32, gid: u32 },
    /// The same, where there are no namespaces.
    Callers,
}

/// From a keeper to its template, which answers with the pid of a fork.
#[derive(Serialize, Deserialize)]
pub enum Order<'a> {
    #[serde(borrow)]
    Guest(Fork<'a>),
    /// A second template, which takes its orders from the socket that comes with this one.
    Twin,
}

/// How to make a guest. It comes with the guest's socket, init's pidfd, the Landlock
/// ruleset, the cgroup v2 directory if it is `unified`, and each other cgroup's list of tasks.
#[derive(Serialize, Deserialize)]
pub struct Fork<'a> {
    pub account: Account,
    /// The process group to join, if there are no namespaces to.
    pub group: Option<i32>,
    pub unified: bool,
    /// Whether the filter has a listener, which then follows the standard streams.
    pub notifies: bool,
    #[serde(borrow)]
    pub start: &'a [u8],
    #[serde(borrow)]
    pub filter: &'a [u8],
    pub disk: u64,
    pub threads: u32,
}

/// From a keeper to a fork. Once it is confined and prepared, the fork answers with a `Vec<u8>`.
#[derive(Serialize, Deserialize)]
pub enum Prime<'a> {
    /// Run a trusted job, and answer with what would make the next one faster.
    Rehearse,
    /// Prepare, given a rehearsal's answer, and answer with nothing.
    Prepare(&'a [u8]),
}
