//! Between the live types and the stored ones. No field is left to a default here, so a new one does not
//! compile until it is stored.

use serde_bytes::ByteBuf;
use skep_run::request::{Case, Kind, Wanted};
use skep_run::{Compilation, Files, Request};

use super::v2;
use crate::outcome::Outcome;
use crate::record::{Judge0Fields, Submission};

impl From<&Submission> for v2::Submission {
    fn from(Submission { request, judge0, is_transient: _ }: &Submission) -> Self {
        let judge0 = judge0.clone().map(|Judge0Fields { plain, source, expected_output }| {
            v2::Judge0Fields { plain, source, expected_output: expected_output.map(ByteBuf::from) }
        });
        Self { task: (&**request).into(), judge0 }
    }
}

impl From<v2::Submission> for Submission {
    fn from(v2::Submission { task, judge0 }: v2::Submission) -> Self {
        let judge0 = judge0.map(|v2::Judge0Fields { plain, source, expected_output }| {
            Judge0Fields { plain, source, expected_output: expected_output.map(ByteBuf::into_vec) }
        });
        Self { request: Request::from(task).into(), judge0, is_transient: false }
    }
}

impl From<&Request> for v2::Task {
    fn from(task: &Request) -> Self {
        let Wanted { time, cpu, compile_time, memory, disk, output, threads, stack, file_size } =
            task.limits;
        let case = |Case { name, stdin, args, expected }| v2::Case {
            name,
            stdin: stdin.into(),
            args,
            expected: expected.into(),
        };
        Self {
            owner: task.owner.clone(),
            language: task.language.clone(),
            kind: match &task.kind {
                Kind::Run => v2::Kind::Run,
                Kind::Check => v2::Kind::Check,
                Kind::Tests(tests) => v2::Kind::Tests(stored(tests)),
                Kind::Cases(cases) => v2::Kind::Cases(cases.iter().cloned().map(case).collect()),
            },
            files: stored(&task.files),
            id: task.id.clone(),
            only_reachable: task.only_reachable,
            locale: task.locale.clone(),
            buffers_output: task.buffers_output,
            entry: task.entry.clone(),
            main: task.main.clone(),
            args: task.args.clone(),
            stdin: task.stdin.clone().into(),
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
            jvm_options: task.jvm_options.clone(),
            compiler_options: task.compiler_options.clone(),
            collect: task.collect.clone(),
            merge_streams: task.merge_streams,
            require_return: task.require_return,
            timeline: task.timeline,
            without_network: task.without_network,
            repeats: task.repeats,
        }
    }
}

impl From<v2::Task> for Request {
    fn from(task: v2::Task) -> Self {
        let v2::Limits { time, cpu, compile_time, memory, disk, output, threads, stack, file_size } =
            task.limits;
        let case = |v2::Case { name, stdin, args, expected }| Case {
            name,
            stdin: stdin.into_vec(),
            args,
            expected: expected.into_vec(),
        };
        Self {
            owner: task.owner,
            language: task.language,
            kind: match task.kind {
                v2::Kind::Run => Kind::Run,
                v2::Kind::Check => Kind::Check,
                v2::Kind::Tests(tests) => Kind::Tests(live(tests)),
                v2::Kind::Cases(cases) => Kind::Cases(cases.into_iter().map(case).collect()),
            },
            files: live(task.files),
            id: task.id,
            only_reachable: task.only_reachable,
            locale: task.locale,
            buffers_output: task.buffers_output,
            entry: task.entry,
            main: task.main,
            args: task.args,
            stdin: task.stdin.into_vec(),
            limits: Wanted {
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
            jvm_options: task.jvm_options,
            compiler_options: task.compiler_options,
            collect: task.collect,
            merge_streams: task.merge_streams,
            require_return: task.require_return,
            timeline: task.timeline,
            without_network: task.without_network,
            repeats: task.repeats,
        }
    }
}

impl From<&Outcome> for v2::Outcome {
    fn from(outcome: &Outcome) -> Self {
        let Outcome { report, compilation, streams, files, details, cancelled } = outcome;
        let [stdout, stderr] = streams.clone().map(ByteBuf::from);
        Self {
            report: serde_json::json!(report),
            compilation: compilation.clone().map(
                |Compilation { messages, took, timed_out, was_cached, .. }| v2::Compilation {
                    messages,
                    took,
                    timed_out,
                    was_cached,
                },
            ),
            stdout,
            stderr,
            files: stored(files),
            details: details.clone(),
            cancelled: *cancelled,
        }
    }
}

impl TryFrom<v2::Outcome> for Outcome {
    type Error = String;

    fn try_from(outcome: v2::Outcome) -> Result<Self, String> {
        let v2::Outcome { report, compilation, stdout, stderr, files, details, cancelled } =
            outcome;
        Ok(Self {
            report: serde_json::from_value(report).map_err(|_| "its report cannot be read")?,
            compilation: compilation.map(
                |v2::Compilation { messages, took, timed_out, was_cached }| Compilation {
                    messages,
                    took,
                    timed_out,
                    was_cached,
                    ..Compilation::default()
                },
            ),
            streams: [stdout, stderr].map(ByteBuf::into_vec),
            files: live(files),
            details,
            cancelled,
        })
    }
}

fn stored(files: &Files) -> v2::Files {
    files.iter().map(|(path, bytes)| (path.clone(), bytes.clone().into())).collect()
}

fn live(files: v2::Files) -> Files {
    files.into_iter().map(|(path, bytes)| (path, bytes.into_vec())).collect()
}
