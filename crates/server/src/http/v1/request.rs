//! The body of a request to run, test or check.

use std::collections::BTreeMap;
use std::fmt::Display;

use serde::Deserialize;
use serde_json::Value;
use skep_grade::{file_name_for, main_class_in};
use skep_text::units::{self, UnitError, show_duration, show_size};

use crate::execute::Executor;
use crate::http::{Failure, Reply, body};
use crate::languages::JAVA;
use crate::limits;
use crate::task::{Case, Files, Kind, Task, Wanted};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Verb {
    Run,
    Test,
    Check,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Request {
    language: Option<String>,
    source: Option<String>,
    files: BTreeMap<String, Content>,
    main: Option<String>,
    args: Vec<String>,
    stdin: Option<Content>,
    limits: GivenLimits,
    jvm_options: Vec<String>,
    compiler_options: Vec<String>,
    collect: Vec<String>,
    merge_streams: bool,
    require_return: bool,
    timeline: bool,
    tests: Option<BTreeMap<String, Content>>,
    cases: Option<Vec<GivenCase>>,
}

#[derive(Deserialize)]
#[serde(untagged, deny_unknown_fields, expecting = r#"expected text, or {"base64": "…"}"#)]
enum Content {
    Text(String),
    Bytes { base64: String },
}

/// Each is a number of seconds or bytes, or text with a unit.
#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
struct GivenLimits {
    time: Option<Value>,
    cpu: Option<Value>,
    memory: Option<Value>,
    disk: Option<Value>,
    output: Option<Value>,
    threads: Option<u32>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct GivenCase {
    name: Option<String>,
    stdin: Option<Content>,
    expected: Content,
}

impl Request {
    pub fn task(self, verb: Verb, owner: String, executor: &Executor) -> Reply<Task> {
        let language = executor
            .languages
            .named(self.language.as_deref().unwrap_or(JAVA))
            .map_err(Failure::invalid)?;
        let name = match (&self.source, &language.source) {
            (None, _) if self.files.is_empty() => {
                return Err(Failure::invalid("give `source` or `files`"));
            }
            (None, _) => None,
            (Some(source), _) if language.is_java() => Some(file_name_for(source)),
            (Some(_), None) => {
                return Err(Failure::invalid("this language takes `files`, and no `source`"));
            }
            (Some(_), name) => name.clone(),
        };
        let is_for_run = self.stdin.is_some() || !self.collect.is_empty() || self.timeline;
        if verb != Verb::Run && (is_for_run || self.merge_streams || self.require_return) {
            return Err(Failure::invalid(
                "`stdin`, `collect`, `timeline`, `merge_streams` and `require_return` are for /v1/run",
            ));
        }
        let kind = match (verb, self.tests, self.cases) {
            (Verb::Run, None, None) => Kind::Run,
            (Verb::Check, None, None) => Kind::Check,
            (Verb::Test, Some(tests), None) => Kind::Tests(files(tests)?),
            (Verb::Test, None, Some(cases)) if (1..=limits::FILES).contains(&cases.len()) => {
                Kind::Cases(
                    cases.into_iter().zip(1..).map(GivenCase::numbered).collect::<Reply<_>>()?,
                )
            }
            (Verb::Test, ..) => {
                return Err(Failure::invalid(format!(
                    "give either `tests`, or 1 to {} `cases`",
                    limits::FILES
                )));
            }
            _ => return Err(Failure::invalid("`tests` and `cases` are for /v1/test")),
        };
        let own_main =
            self.source.as_deref().filter(|_| language.name == JAVA && verb != Verb::Check);
        let main = self.main.or_else(|| main_class_in(own_main?));
        let source = name.clone().zip(self.source.map(Content::Text));
        let task = Task {
            owner,
            kind,
            language: language.name.clone(),
            entry: name.filter(|_| self.files.is_empty()),
            files: files(self.files.into_iter().chain(source))?,
            main,
            args: self.args,
            stdin: bytes("stdin", self.stdin)?,
            limits: self.limits.beneath(executor)?,
            jvm_options: self.jvm_options,
            compiler_options: self.compiler_options,
            collect: body::paths(&self.collect)?,
            merge_streams: self.merge_streams,
            require_return: self.require_return,
            timeline: self.timeline,
            ..Task::default()
        };
        executor.vet(&task).map_err(Failure::invalid)?;
        Ok(task)
    }
}

impl GivenLimits {
    fn beneath(self, executor: &Executor) -> Reply<Wanted> {
        let ceiling = executor.ceiling();
        let time = |name, given, most| {
            within(name, read(name, given, units::duration)?, most, show_duration)
        };
        let size =
            |name, given, most| within(name, read(name, given, units::size)?, most, show_size);
        Ok(Wanted {
            time: time("time", self.time, ceiling.time)?,
            cpu: time("cpu", self.cpu, ceiling.cpu)?,
            memory: size("memory", self.memory, ceiling.memory)?,
            disk: size("disk", self.disk, ceiling.disk)?,
            output: size("output", self.output, ceiling.output)?,
            threads: within("threads", self.threads, ceiling.threads, |count| count)?,
            ..Wanted::default()
        })
    }
}

fn read<T>(
    name: &str,
    given: Option<Value>,
    parse: fn(&str) -> Result<T, UnitError>,
) -> Reply<Option<T>> {
    let parsed = given.map(|value| value.as_str().map_or_else(|| parse(&value.to_string()), parse));
    parsed.transpose().map_err(|error| Failure::invalid(format!("limits.{name}: {error}")))
}

fn within<T: Copy + Ord + Default, S: Display>(
    name: &str,
    given: Option<T>,
    most: Option<T>,
    show: fn(T) -> S,
) -> Reply<Option<T>> {
    match given.zip(most) {
        Some((given, most)) if given > most || given == T::default() => Err(Failure::invalid(
            format!("limits.{name} must be above 0, and no more than this server's {}", show(most)),
        )),
        _ => Ok(given),
    }
}

impl GivenCase {
    fn numbered((case, number): (Self, usize)) -> Reply<Case> {
        Ok(Case {
            name: case.name.unwrap_or_else(|| number.to_string()),
            stdin: bytes("a case's stdin", case.stdin)?,
            expected: bytes("a case's expected output", Some(case.expected))?,
        })
    }
}

impl Content {
    fn decode(self) -> Result<Vec<u8>, String> {
        match self {
            Self::Text(text) => Ok(text.into_bytes()),
            Self::Bytes { base64 } => body::from_base64(&base64),
        }
    }
}

fn bytes(name: &str, content: Option<Content>) -> Reply<serde_bytes::ByteBuf> {
    let decoded = content.map_or(Ok(Vec::new()), Content::decode);
    decoded.map(Into::into).map_err(|why| Failure::invalid(format!("{name} {why}")))
}

fn files(given: impl IntoIterator<Item = (String, Content)>) -> Reply<Files> {
    body::files(given.into_iter().map(|(path, content)| (path, content.decode())))
}
