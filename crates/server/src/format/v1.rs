//! Version 1 of what was stored and sent. The order of fields and variants is the format, so
//! nothing here may change.

use std::time::Duration;

use serde::de::{DeserializeOwned, Error as _};
use serde::{Deserialize, Deserializer};
use serde_bytes::ByteBuf;
use serde_json::{Map, Value};

use super::v2::{self, Files};

#[derive(Deserialize)]
pub struct Submission {
    task: Task,
    judge0: Option<Judge0Fields>,
    _is_transient: bool,
}

#[derive(Deserialize)]
struct Judge0Fields {
    #[serde(deserialize_with = "json_text")]
    plain: Map<String, Value>,
    source: Option<String>,
    expected_output: Option<ByteBuf>,
}

#[derive(Deserialize)]
struct Task {
    owner: String,
    kind: Kind,
    language: String,
    files: Files,
    entry: Option<String>,
    main: Option<String>,
    args: Vec<String>,
    stdin: ByteBuf,
    /// Wall, CPU and compile time.
    times: [Option<Duration>; 3],
    /// Memory, disk and output.
    sizes: [Option<u64>; 3],
    threads: Option<u32>,
    stack: Option<u64>,
    file_size: Option<u64>,
    jvm_options: Vec<String>,
    compiler_options: Vec<String>,
    collect: Vec<String>,
    merge_streams: bool,
    require_return: bool,
    timeline: bool,
    without_network: bool,
    repeats: u32,
}

#[derive(Deserialize)]
enum Kind {
    Run,
    Check,
    Tests(Files),
    /// The name, input and expected output of each.
    Cases(Vec<(String, ByteBuf, ByteBuf)>),
}

#[derive(Deserialize)]
pub struct Outcome {
    #[serde(deserialize_with = "json_text")]
    report: Value,
    /// Its messages and duration, whether it timed out, and whether it was cached.
    compilation: Option<(String, Duration, bool, bool)>,
    stdout: ByteBuf,
    stderr: ByteBuf,
    files: Files,
    #[serde(deserialize_with = "json_text")]
    details: Map<String, Value>,
    cancelled: bool,
}

#[derive(Deserialize)]
pub enum Envelope {
    Whole(ByteBuf),
    Parts { name: String, count: usize },
}

#[derive(Deserialize)]
pub struct JobMessage {
    server: String,
    job: String,
    task: Task,
}

#[derive(Deserialize)]
pub struct ResultMessage {
    job: String,
    outcome: Outcome,
}

impl From<Submission> for v2::Submission {
    fn from(old: Submission) -> Self {
        let judge0 = old.judge0.map(|Judge0Fields { plain, source, expected_output }| {
            v2::Judge0Fields { plain, source, expected_output }
        });
        Self { task: old.task.into(), judge0 }
    }
}

impl From<Task> for v2::Task {
    fn from(mut old: Task) -> Self {
        // Version 1 passed over the fields that did not apply to a language. They are now refused.
        let is_java = ["java", "junit"].contains(&&*old.language);
        if !is_java {
            (old.main, old.require_return) = (None, false);
        }
        if ["python", "javascript", "bash"].contains(&&*old.language) {
            old.compiler_options.clear();
        }
        let has_cases = matches!(old.kind, Kind::Cases(_));
        let args = if has_cases { std::mem::take(&mut old.args) } else { Vec::new() };
        let case = |(name, stdin, expected)| v2::Case { name, stdin, args: args.clone(), expected };
        let ([time, cpu, compile_time], [memory, disk, output]) = (old.times, old.sizes);
        let Task { threads, stack, file_size, .. } = old;
        Self {
            owner: old.owner,
            language: old.language,
            kind: match old.kind {
                Kind::Run => v2::Kind::Run,
                Kind::Check => v2::Kind::Check,
                Kind::Tests(tests) => v2::Kind::Tests(tests),
                Kind::Cases(cases) => v2::Kind::Cases(cases.into_iter().map(case).collect()),
            },
            files: old.files,
            only_reachable: old.entry.is_some() || !is_java,
            entry: old.entry,
            main: old.main,
            args: old.args,
            stdin: old.stdin,
            limits: v2::Limits {
                time,
                cpu,
                compile_time,
                memory,
                disk,
                output,
                threads,
                stack,
                file_size,
            },
            jvm_options: old.jvm_options,
            compiler_options: old.compiler_options,
            collect: old.collect,
            merge_streams: old.merge_streams,
            require_return: old.require_return,
            timeline: old.timeline,
            without_network: old.without_network,
            repeats: old.repeats,
            ..Self::default()
        }
    }
}

impl From<Outcome> for v2::Outcome {
    fn from(old: Outcome) -> Self {
        let Outcome { report, compilation, stdout, stderr, files, details, cancelled } = old;
        let compilation = compilation.map(|(messages, took, timed_out, was_cached)| {
            v2::Compilation { messages, took, timed_out, was_cached }
        });
        Self { report, compilation, stdout, stderr, files, details, cancelled }
    }
}

impl From<Envelope> for v2::Envelope {
    fn from(old: Envelope) -> Self {
        match old {
            Envelope::Whole(bytes) => Self::Whole(bytes),
            Envelope::Parts { name, count } => Self::Parts { name, count },
        }
    }
}

impl From<JobMessage> for v2::JobMessage {
    fn from(JobMessage { server, job, task }: JobMessage) -> Self {
        Self { server, job, task: task.into() }
    }
}

impl From<ResultMessage> for v2::ResultMessage {
    fn from(ResultMessage { job, outcome }: ResultMessage) -> Self {
        Self { job, outcome: outcome.into() }
    }
}

fn json_text<'d, T: DeserializeOwned, D: Deserializer<'d>>(from: D) -> Result<T, D::Error> {
    serde_json::from_str(&String::deserialize(from)?).map_err(D::Error::custom)
}
