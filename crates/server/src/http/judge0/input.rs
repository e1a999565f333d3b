//! Reads a Judge0 submission, as loosely typed as its clients send it.

use std::time::Duration;

use serde_json::{Map, Value, json};
use skep_class::Jar;
use skep_run::language::{JUNIT, Language};
use skep_run::request::{Wanted, from_base64, tidy_path};
use skep_run::{Files, Request};

use super::bounds::{self, Bound};
use super::parameters::parse_flag;
use crate::execute::Executor;
use crate::http::callback_hosts::CallbackHosts;
use crate::limits;
use crate::record::{Judge0Fields, Submission};

const MULTI_FILE: &str = "multi-file";
const LONGEST_WORDS: usize = 512;
pub const INPUTS: &str = "source_code language_id stdin expected_output number_of_runs cpu_time_limit \
    cpu_extra_time wall_time_limit memory_limit stack_limit max_processes_and_or_threads max_file_size \
    compiler_options command_line_arguments callback_url additional_files redirect_stderr_to_stdout \
    enable_network enable_per_process_and_thread_time_limit enable_per_process_and_thread_memory_limit";
pub const FLAGS: [&str; 4] = [
    "redirect_stderr_to_stdout",
    "enable_network",
    "enable_per_process_and_thread_time_limit",
    "enable_per_process_and_thread_memory_limit",
];

pub struct Reader<'a> {
    executor: &'a Executor,
    callbacks: &'a CallbackHosts,
    owner: &'a str,
    /// What the zips of this request may still expand to.
    room: u64,
}

/// One submission, and by field what is wrong with it.
struct Form {
    given: Value,
    plain: Map<String, Value>,
    errors: Map<String, Value>,
}

impl<'a> Reader<'a> {
    pub fn new(executor: &'a Executor, callbacks: &'a CallbackHosts, owner: &'a str) -> Self {
        Self { executor, callbacks, owner, room: limits::ZIP_BYTES }
    }

    /// The error is Judge0's: lists of messages, by field.
    pub fn read(&mut self, given: Value, is_base64: bool) -> Result<Submission, Value> {
        let (mut form, executor) =
            (Form { given, plain: Map::new(), errors: Map::new() }, self.executor);
        form.refuse_unknown_fields();
        let language = self.language(&mut form);
        let [source_code, stdin, expected_output] = ["source_code", "stdin", "expected_output"]
            .map(|name| {
                let text = form.text(name)?;
                form.check(name, if is_base64 { from_base64(&text) } else { Ok(text.into_bytes()) })
            });
        let zip = form.kept("additional_files");
        let mut files = zip
            .as_ref()
            .and_then(|zip| form.check("additional_files", self.unzip(zip)))
            .unwrap_or_default();
        let source = language.and_then(|language| language.source.clone());
        match (&source, source_code.filter(|code| !code.trim_ascii().is_empty())) {
            (Some(name), Some(code)) => drop(files.insert(name.clone(), code)),
            (Some(_), None) => form.refuse("source_code", "can't be blank"),
            (None, Some(_)) if language.is_some() => form.refuse("source_code", "must be blank"),
            (None, None) if language.is_some() && zip.is_none() => {
                form.refuse("additional_files", "can't be blank")
            }
            (None, None) if language.is_some_and(|language| language.name == MULTI_FILE) => {
                if !["run", "run.sh"].iter().any(|name| files.contains_key(*name)) {
                    form.refuse("additional_files", "has no script named run or run.sh");
                }
            }
            (None, _) => {}
        }
        let is_java = language.is_some_and(Language::is_java);
        // As in Judge0, a JVM keeps its own stack size, unless the client asks for another.
        let has_stack = !is_java || !form.given["stack_limit"].is_null();
        let [cpu, extra, wall, memory, stack, threads, file_size, runs] =
            bounds::all(executor).map(|bound| form.number(&bound));
        let [merge_streams, network, per_process @ ..] = FLAGS.map(|name| form.flag(name));
        for (name, _) in FLAGS[2..].iter().zip(per_process).filter(|(_, is_on)| *is_on) {
            form.refuse(name, "is not allowed: a limit holds for all processes together");
        }
        if network && !executor.has_network() {
            form.refuse("enable_network", "enabling network is not allowed");
        }
        if let Some(url) = form.kept("callback_url") {
            form.check("callback_url", self.callbacks.permit(&url));
        }
        let bytes = |kibibytes: f64| (kibibytes as u64) << 10;
        if is_java && bytes(memory) < skep_jvm::MIN_MEMORY {
            let least = skep_jvm::MIN_MEMORY >> 10;
            form.refuse(
                "memory_limit",
                &format!("must be greater than or equal to {least} for Java"),
            );
        }
        let request = Request {
            owner: self.owner.into(),
            language: language.map(|language| language.name.clone()).unwrap_or_default(),
            files,
            entry: source
                .clone()
                .filter(|_| language.is_some_and(|language| language.name != JUNIT)),
            only_reachable: true,
            args: form.words("command_line_arguments"),
            compiler_options: form.words("compiler_options"),
            stdin: stdin.unwrap_or_default(),
            limits: Wanted {
                time: Some(Duration::from_secs_f64(wall)),
                cpu: (cpu > 0.0)
                    .then(|| Duration::from_secs_f64(cpu + extra))
                    .min(executor.ceiling().cpu),
                memory: Some(bytes(memory)),
                threads: Some(threads as u32),
                stack: (has_stack && stack > 0.0).then(|| bytes(stack)),
                // Judge0 writes a guest's output to files.
                output: (file_size > 0.0).then(|| bytes(file_size)),
                file_size: (file_size > 0.0).then(|| bytes(file_size)),
                ..Wanted::default()
            },
            merge_streams,
            without_network: !network,
            buffers_output: expected_output.is_some(),
            repeats: runs as u32 - 1,
            ..Request::default()
        };
        if form.errors.is_empty()
            && let Err(invalid) = executor.vet(&request)
        {
            let name = match invalid.field.unwrap_or_default() {
                "args" => "command_line_arguments",
                "files" => "additional_files",
                "language" => "language_id",
                name => name,
            };
            form.refuse(name, &invalid.message);
        }
        if !form.errors.is_empty() {
            return Err(form.errors.into());
        }
        let fields = Judge0Fields { plain: form.plain, source, expected_output };
        Ok(Submission { request: request.into(), judge0: Some(fields), is_transient: false })
    }

    fn language(&self, form: &mut Form) -> Option<&'a Language> {
        let Some(text) = form.text("language_id") else {
            form.refuse("language_id", "can't be blank");
            return None;
        };
        let found = text
            .trim()
            .parse()
            .ok()
            .and_then(|id| Some((id, self.executor.languages().numbered(id)?)));
        let (id, language) = form
            .check("language_id", found.ok_or(format!("language with id {text} doesn't exist")))?;
        form.plain.insert("language_id".into(), id.into());
        form.plain.insert("language".into(), json!({"id": id, "name": language.title()}));
        Some(language)
    }

    /// Sizes are checked before anything is inflated. A link in a zip becomes a plain file.
    fn unzip(&mut self, text: &str) -> Result<Files, String> {
        let zip = Jar::new(from_base64(text)?)
            .map_err(|error| format!("is not a usable zip: {error}"))?;
        let mut files = Files::new();
        for entry in zip.entries() {
            let name = String::from_utf8_lossy(entry.name());
            if name.ends_with(['/', '\\']) || name.starts_with("__MACOSX/") {
                continue;
            }
            if entry.size() > limits::ZIP_FILE_BYTES.min(self.room) || files.len() == limits::FILES
            {
                let (each, all) = (limits::ZIP_FILE_BYTES >> 20, limits::ZIP_BYTES >> 20);
                return Err(format!(
                    "is limited to {} files, {each} MiB each and {all} MiB a request",
                    limits::FILES
                ));
            }
            self.room -= entry.size();
            let content = entry.read().map_err(|error| error.to_string())?;
            files.entry(tidy_path(&name)?).or_insert(content);
        }
        Ok(files)
    }
}

impl Form {
    fn refuse(&mut self, name: &str, why: &str) {
        self.errors.entry(name).or_insert(json!([why]));
    }

    /// A misspelt `expected_output` would otherwise make every answer right.
    fn refuse_unknown_fields(&mut self) {
        let given =
            self.given.as_object().into_iter().flatten().filter(|(_, value)| !value.is_null());
        for (name, _) in given.filter(|(name, _)| INPUTS.split(' ').all(|own| own != *name)) {
            self.errors.insert(name.clone(), json!(["is not a field of a submission"]));
        }
    }

    fn check<T>(&mut self, name: &str, result: Result<T, String>) -> Option<T> {
        result.map_err(|why| self.refuse(name, &why)).ok()
    }

    fn text(&mut self, name: &str) -> Option<String> {
        match self.given.get_mut(name)?.take() {
            Value::Null => None,
            Value::String(text) => Some(text),
            Value::Array(_) | Value::Object(_) => {
                self.check(name, Err("is a list or an object".into()))
            }
            other => Some(other.to_string()),
        }
    }

    /// Text that is not empty, and is given back.
    fn kept(&mut self, name: &str) -> Option<String> {
        let text = self.text(name).filter(|text| !text.trim().is_empty())?;
        self.plain.insert(name.into(), text.clone().into());
        Some(text)
    }

    /// Split as a shell would, with nothing expanded.
    fn words(&mut self, name: &str) -> Vec<String> {
        let words = self.kept(name).map(|text| match text.chars().count() {
            ..=LONGEST_WORDS => shlex::split(&text).ok_or("has a quote that is not closed".into()),
            _ => Err(format!("is too long (maximum is {LONGEST_WORDS} characters)")),
        });
        words.and_then(|words| self.check(name, words)).unwrap_or_default()
    }

    fn number(&mut self, bound: &Bound) -> f64 {
        let text = self.text(bound.name).filter(|text| !text.is_empty());
        let value = match text.map_or(Ok(bound.default), |text| text.trim().parse::<f64>()) {
            Ok(value) if value < bound.least => {
                Err(format!("must be greater than or equal to {}", bound.show(bound.least)))
            }
            Ok(value) if value > bound.most => {
                Err(format!("must be less than or equal to {}", bound.show(bound.most)))
            }
            Ok(value) if !value.is_nan() => Ok(value),
            _ => Err("is not a number".into()),
        };
        let value = self.check(bound.name, value).unwrap_or(bound.default);
        // Judge0 gives fractions back as text.
        let shown = if bound.is_whole { bound.show(value) } else { format!("{value:?}").into() };
        self.plain.insert(bound.name.into(), shown);
        value
    }

    fn flag(&mut self, name: &str) -> bool {
        let parsed = parse_flag(&self.text(name).unwrap_or_default());
        let is_on = self.check(name, parsed.ok_or("is not true or false".into())).unwrap_or(false);
        self.plain.insert(name.into(), is_on.into());
        is_on
    }
}
