//! Between the live types and the stored ones. No field is left to a default here, so a new one does not
//! compile until it is stored.

use super::v2;
use crate::record::{Judge0Fields, Submission};
use crate::task::{Case, Compilation, Kind, Outcome, Task, Wanted};

impl From<&Submission> for v2::Submission {
    fn from(Submission { task, judge0, is_transient: _ }: &Submission) -> Self {
        let judge0 = judge0.clone().map(|Judge0Fields { plain, source, expected_output }| {
            v2::Judge0Fields { plain, source, expected_output }
        });
        Self { task: (&**task).into(), judge0 }
    }
}

impl From<v2::Submission> for Submission {
    fn from(v2::Submission { task, judge0 }: v2::Submission) -> Self {
        let judge0 = judge0.map(|v2::Judge0Fields { plain, source, expected_output }| {
            Judge0Fields { plain, source, expected_output }
        });
        Self { task: Task::from(task).into(), judge0, is_transient: false }
    }
}

impl From<&Task> for v2::Task {
    fn from(task: &Task) -> Self {
        let Wanted { time, cpu, compile_time, memory, disk, output, threads, stack, file_size } =
            task.limits;
        let case = |Case { name, stdin, expected }: &Case| v2::Case {
            name: name.clone(),
            stdin: stdin.clone(),
            expected: expected.clone(),
        };
        Self {
            owner: task.owner.clone(),
            language: task.language.clone(),
            kind: match &task.kind {
                Kind::Run => v2::Kind::Run,
                Kind::Check => v2::Kind::Check,
                Kind::Tests(tests) => v2::Kind::Tests(tests.clone()),
                Kind::Cases(cases) => v2::Kind::Cases(cases.iter().map(case).collect()),
            },
            files: task.files.clone(),
            entry: task.entry.clone(),
            main: task.main.clone(),
            args: task.args.clone(),
            stdin: task.stdin.clone(),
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

impl From<v2::Task> for Task {
    fn from(task: v2::Task) -> Self {
        let v2::Limits { time, cpu, compile_time, memory, disk, output, threads, stack, file_size } =
            task.limits;
        let case = |v2::Case { name, stdin, expected }| Case { name, stdin, expected };
        Self {
            owner: task.owner,
            language: task.language,
            kind: match task.kind {
                v2::Kind::Run => Kind::Run,
                v2::Kind::Check => Kind::Check,
                v2::Kind::Tests(tests) => Kind::Tests(tests),
                v2::Kind::Cases(cases) => Kind::Cases(cases.into_iter().map(case).collect()),
            },
            files: task.files,
            entry: task.entry,
            main: task.main,
            args: task.args,
            stdin: task.stdin,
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
        let [stdout, stderr] = streams.clone();
        Self {
            report: serde_json::json!(report),
            compilation: compilation.clone().map(
                |Compilation { messages, took, timed_out, was_cached }| v2::Compilation {
                    messages,
                    took,
                    timed_out,
                    was_cached,
                },
            ),
            stdout,
            stderr,
            files: files.clone(),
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
                },
            ),
            streams: [stdout, stderr],
            files,
            details,
            cancelled,
        })
    }
}
