//! Version 2 of what is stored and sent. These types change only by gaining a field with a default.
//!
//! A task's field is written only if it is used, and a reader refuses a task with one that it does
//! not know. So an older worker takes the tasks that it can obey, and no others.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;
use serde_json::{Map, Value};

pub type Files = BTreeMap<String, ByteBuf>;

/// A request in the store.
#[derive(Serialize, Deserialize)]
pub struct Submission {
    pub task: Task,
    pub judge0: Option<Judge0Fields>,
}

#[derive(Serialize, Deserialize)]
pub struct Judge0Fields {
    pub plain: Map<String, Value>,
    pub source: Option<String>,
    pub expected_output: Option<ByteBuf>,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Task {
    pub owner: String,
    pub language: String,
    #[serde(skip_serializing_if = "is_default")]
    pub kind: Kind,
    #[serde(skip_serializing_if = "is_default")]
    pub id: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub files: Files,
    #[serde(skip_serializing_if = "is_default")]
    pub entry: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub only_reachable: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub main: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub args: Vec<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub stdin: ByteBuf,
    #[serde(skip_serializing_if = "is_default")]
    pub limits: Limits,
    #[serde(skip_serializing_if = "is_default")]
    pub locale: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub jvm_options: Vec<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub compiler_options: Vec<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub collect: Vec<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub merge_streams: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub buffers_output: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub require_return: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub timeline: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub without_network: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub repeats: u32,
}

#[derive(Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    #[default]
    Run,
    Check,
    Tests(Files),
    Cases(Vec<Case>),
}

#[derive(PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Case {
    pub name: String,
    pub stdin: ByteBuf,
    pub args: Vec<String>,
    pub expected: ByteBuf,
}

/// Sizes are in bytes.
#[derive(Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Limits {
    pub time: Option<Duration>,
    pub cpu: Option<Duration>,
    pub compile_time: Option<Duration>,
    pub memory: Option<u64>,
    pub disk: Option<u64>,
    pub output: Option<u64>,
    pub threads: Option<u32>,
    pub stack: Option<u64>,
    pub file_size: Option<u64>,
}

/// A result in the store.
#[derive(Serialize, Deserialize)]
pub struct Outcome {
    /// As in `docs/report.md`. It has a version of its own.
    pub report: Value,
    pub compilation: Option<Compilation>,
    pub stdout: ByteBuf,
    pub stderr: ByteBuf,
    pub files: Files,
    pub details: Map<String, Value>,
    pub cancelled: bool,
}

#[derive(Serialize, Deserialize)]
pub struct Compilation {
    pub messages: String,
    pub took: Duration,
    pub timed_out: bool,
    pub was_cached: bool,
}

/// Holds an encoded job or result. NATS carries a megabyte at a time, so more goes ahead in parts.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Envelope {
    Whole(ByteBuf),
    Parts { name: String, count: usize },
}

/// From a server to a worker.
#[derive(Serialize, Deserialize)]
pub struct JobMessage {
    pub server: String,
    pub job: String,
    pub task: Task,
}

/// From a worker to the job's server.
#[derive(Serialize, Deserialize)]
pub struct ResultMessage {
    pub job: String,
    pub outcome: Outcome,
}

/// What a worker tells of a job that it runs.
#[derive(Serialize, Deserialize)]
pub struct Progress {
    pub job: String,
    /// Tells apart two workers that both believe they have the job.
    pub attempt: u64,
    /// With none, the job has just started.
    pub output: Option<Chunk>,
}

#[derive(Serialize, Deserialize)]
pub struct Chunk {
    /// 0 for standard output, and 1 for standard error.
    pub stream: usize,
    pub offset: usize,
    pub bytes: ByteBuf,
}

#[derive(Serialize, Deserialize)]
pub struct Heartbeat {
    pub worker: String,
    pub slots: usize,
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
