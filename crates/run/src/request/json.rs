//! The JSON form of a request: a line of a batch, or the body of a request to the server.

use std::fmt;

use base64::Engine;
use base64::engine::{DecodePaddingMode, GeneralPurpose, GeneralPurposeConfig};
use serde::de::{MapAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;
use serde_json::{Value, json};
use skep_text::units::{self, UnitError, show_duration};

use super::model::{Case, Invalid, Kind, Request, Wanted, add_file, tidy_path};
use crate::code::file_name_for;
use crate::language::{JAVA, Languages};
use crate::project::Files;

const BASE64: GeneralPurpose = GeneralPurpose::new(
    &base64::alphabet::STANDARD,
    GeneralPurposeConfig::new().with_decode_padding_mode(DecodePaddingMode::Indifferent),
);
const MESSAGE_CHARS: usize = 1000;

/// Every field may be left out, or be null.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Form {
    id: Option<Box<RawValue>>,
    language: Option<String>,
    source: Option<String>,
    files: Option<GivenFiles>,
    entry: Option<String>,
    only_reachable: Option<bool>,
    main: Option<String>,
    args: Option<Vec<String>>,
    stdin: Option<Content>,
    limits: Option<GivenLimits>,
    locale: Option<String>,
    jvm_options: Option<Vec<String>>,
    compiler_options: Option<Vec<String>>,
    collect: Option<Vec<String>>,
    merge_streams: Option<bool>,
    require_return: Option<bool>,
    timeline: Option<bool>,
    expected: Option<Content>,
    cases: Option<Vec<GivenCase>>,
    tests: Option<GivenFiles>,
}

#[derive(Deserialize)]
#[serde(untagged, deny_unknown_fields, expecting = r#"expected text, or {"base64": "…"}"#)]
enum Content {
    Text(String),
    Bytes { base64: String },
}

/// In the order given. A map would drop one of two files of the same name.
#[derive(Default)]
struct GivenFiles(Vec<(String, Content)>);

/// Each is a number of seconds or bytes, or text with a unit.
#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
struct GivenLimits {
    time: Option<Value>,
    cpu: Option<Value>,
    compile_time: Option<Value>,
    memory: Option<Value>,
    disk: Option<Value>,
    output: Option<Value>,
    threads: Option<u32>,
    stack: Option<Value>,
    file_size: Option<Value>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct GivenCase {
    name: Option<String>,
    stdin: Option<Content>,
    args: Option<Vec<String>>,
    expected: Content,
}

impl Request {
    pub fn from_json(text: &[u8], languages: &Languages) -> Result<Self, Invalid> {
        let text = text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(text);
        let form: Form = serde_json::from_slice(text).map_err(|error| Invalid {
            field: None,
            message: error.to_string().chars().take(MESSAGE_CHARS).collect(),
            is_malformed: !error.is_data(),
        })?;
        form.check_pairs()?;
        let request = form.into_request(languages)?;
        request.check_shape().map(|()| request)
    }

    /// The form that [`from_json`](Self::from_json) reads back. It has no owner, and nothing that
    /// only another API can ask for.
    pub fn to_json(&self) -> Value {
        let files = |files: &Files| -> Value {
            files.iter().map(|(path, bytes)| (path, content(bytes))).collect()
        };
        let Wanted { time, cpu, compile_time, memory, disk, output, threads, stack, file_size } =
            self.limits;
        let [time, cpu, compile_time] = [time, cpu, compile_time].map(|it| it.map(show_duration));
        let [memory, disk, output, stack, file_size] =
            [memory, disk, output, stack, file_size].map(|it| it.map(units::show_size));
        let mut form = json!({
            "language": self.language, "files": files(&self.files), "entry": self.entry,
            "only_reachable": self.only_reachable, "main": self.main, "args": self.args,
            "stdin": content(&self.stdin), "locale": self.locale, "jvm_options": self.jvm_options,
            "compiler_options": self.compiler_options, "collect": self.collect,
            "merge_streams": self.merge_streams, "require_return": self.require_return,
            "timeline": self.timeline,
            "limits": {
                "time": time, "cpu": cpu, "compile_time": compile_time, "memory": memory,
                "disk": disk, "output": output, "threads": threads, "stack": stack,
                "file_size": file_size,
            },
        });
        let case = |case: &Case| {
            let (stdin, expected) = (content(&case.stdin), content(&case.expected));
            json!({"name": case.name, "stdin": stdin, "args": case.args, "expected": expected})
        };
        match &self.kind {
            Kind::Tests(tests) => form["tests"] = files(tests),
            Kind::Cases(cases) => form["cases"] = cases.iter().map(case).collect(),
            Kind::Run | Kind::Check => {}
        }
        drop_defaults(&mut form["limits"]);
        drop_defaults(&mut form);
        form
    }
}

/// Many encoders break their lines. The error follows the name of what was read.
pub fn from_base64(text: &str) -> Result<Vec<u8>, String> {
    let text: Vec<u8> = text.bytes().filter(|byte| !byte.is_ascii_whitespace()).collect();
    BASE64.decode(text).map_err(|error| format!("is not base64: {error}"))
}

impl Form {
    /// Refuses the fields that another would leave without effect.
    fn check_pairs(&self) -> Result<(), Invalid> {
        let ways = [self.expected.is_some(), self.cases.is_some(), self.tests.is_some()];
        let [_, has_cases, has_tests] = ways;
        let is_graded = ways.contains(&true);
        let is_on = |flag: Option<bool>| flag == Some(true);
        let has = |words: &Option<Vec<String>>| words.as_ref().is_some_and(|it| !it.is_empty());
        if ways.iter().filter(|&&is_given| is_given).count() > 1 {
            return Err(Invalid::new(
                "cases",
                "a job has only one of `expected`, `cases` and `tests`",
            ));
        }
        if self.cases.as_ref().is_some_and(Vec::is_empty) {
            return Err(Invalid::new("cases", "`cases` is empty"));
        }
        let without_effect = [
            ("stdin", self.stdin.is_some() && (has_cases || has_tests)),
            ("args", has(&self.args) && has_tests),
            ("main", self.main.is_some() && has_tests),
            ("entry", self.entry.is_some() && has_tests),
            ("collect", has(&self.collect) && is_graded),
            ("timeline", is_on(self.timeline) && is_graded),
            ("merge_streams", is_on(self.merge_streams) && is_graded),
            ("require_return", is_on(self.require_return) && is_graded),
        ];
        let way =
            ["expected", "cases", "tests"][usize::from(has_cases) + 2 * usize::from(has_tests)];
        match without_effect.into_iter().find(|(_, is_given)| *is_given) {
            Some((field, _)) => {
                Err(Invalid::new(field, format!("`{field}` does not go with `{way}`")))
            }
            None => Ok(()),
        }
    }

    fn into_request(mut self, languages: &Languages) -> Result<Request, Invalid> {
        let mut given = self.files.take().unwrap_or_default();
        if self.source.is_none() && given.0.is_empty() && self.tests.is_none() {
            return Err(Invalid::new("source", "a job needs `source` or `files`"));
        }
        let entry = self.entry.as_deref().map(tidy_path).transpose();
        let mut entry = entry.map_err(|why| Invalid::new("entry", why))?;
        let language = match (&self.language, &entry) {
            (Some(name), _) => languages.named(name),
            _ if self.source.is_some() || self.tests.is_some() => languages.named(JAVA),
            (_, Some(entry)) => languages.of_files([entry.as_str()]),
            _ => languages.of_files(given.0.iter().map(|(path, _)| path.as_str())),
        };
        let language = language.map_err(|why| Invalid::new("language", why))?;
        let mut only_reachable = self.only_reachable.unwrap_or_default();
        if let Some(source) = self.source.take() {
            let name = match &language.source {
                _ if language.is_java() => file_name_for(&source),
                Some(name) => name.clone(),
                None => {
                    let why = "this language takes `files`, and no `source`";
                    return Err(Invalid::new("source", why));
                }
            };
            // Other languages' sources are often included by this one, and not to be compiled.
            only_reachable = self.only_reachable.unwrap_or(!language.is_java());
            if self.tests.is_none() {
                entry.get_or_insert(name.clone());
            }
            given.0.push((name, Content::Text(source)));
        }
        let compiler_options = self.compiler_options.take().unwrap_or_default();
        if language.is_java() {
            given.check_encoding(&compiler_options)?;
            self.tests.iter().try_for_each(|tests| tests.check_encoding(&compiler_options))?;
        }
        let collect = self.collect.iter().flatten().map(|path| tidy_path(path));
        let collect =
            collect.collect::<Result<_, _>>().map_err(|why| Invalid::new("collect", why))?;
        Ok(Request {
            kind: self.take_kind()?,
            id: self.id.map(|id| id.get().into()),
            language: language.name.clone(),
            files: given.decode("files")?,
            entry,
            only_reachable,
            main: self.main,
            args: self.args.unwrap_or_default(),
            stdin: bytes("stdin", self.stdin)?,
            limits: self.limits.unwrap_or_default().read()?,
            locale: self.locale,
            jvm_options: self.jvm_options.unwrap_or_default(),
            compiler_options,
            collect,
            merge_streams: self.merge_streams.unwrap_or_default(),
            require_return: self.require_return.unwrap_or_default(),
            timeline: self.timeline.unwrap_or_default(),
            ..Request::default()
        })
    }

    /// The job's `args` go to each case that has none of its own.
    fn take_kind(&mut self) -> Result<Kind, Invalid> {
        if let Some(tests) = self.tests.take() {
            return tests.decode("tests").map(Kind::Tests);
        }
        if let Some(expected) = self.expected.take() {
            let stdin = self.stdin.take();
            self.cases = Some(vec![GivenCase { name: None, stdin, args: None, expected }]);
        }
        let Some(cases) = self.cases.take() else { return Ok(Kind::Run) };
        let args = self.args.take().unwrap_or_default();
        let numbered = (1..).zip(cases).map(|(number, case): (usize, _)| {
            Ok(Case {
                name: case.name.unwrap_or_else(|| number.to_string()),
                stdin: bytes("cases.stdin", case.stdin)?,
                args: case.args.unwrap_or_else(|| args.clone()),
                expected: bytes("cases.expected", Some(case.expected))?,
            })
        });
        numbered.collect::<Result<_, _>>().map(Kind::Cases)
    }
}

impl GivenFiles {
    fn decode(self, field: &'static str) -> Result<Files, Invalid> {
        let mut files = Files::new();
        for (path, content) in self.0 {
            let bytes = content.decode().map_err(|why| format!("{path:?} {why}"));
            let added = bytes.and_then(|bytes| add_file(&mut files, &path, bytes));
            added.map_err(|why| Invalid::new(field, why))?;
        }
        Ok(files)
    }

    /// Text in JSON is decoded already, and another encoding would spoil it.
    fn check_encoding(&self, javac_options: &[String]) -> Result<(), Invalid> {
        let encoding = crate::job::javac_encoding(javac_options);
        let encoding =
            encoding.map_err(|error| Invalid::new("compiler_options", error.to_string()))?;
        let is_spoilt = |(path, content): &&(String, Content)| {
            path.ends_with(".java") && matches!(content, Content::Text(text) if !text.is_ascii())
        };
        match (encoding, self.0.iter().find(is_spoilt)) {
            (Some(encoding), Some((path, _))) if encoding != Default::default() => {
                let why = format!(
                    "{path:?} is text, to which -encoding cannot apply; send its bytes as base64"
                );
                Err(Invalid::new("compiler_options", why))
            }
            _ => Ok(()),
        }
    }
}

impl<'de> Deserialize<'de> for GivenFiles {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        input.deserialize_map(Self::default())
    }
}

impl<'de> Visitor<'de> for GivenFiles {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a map from paths to their content")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some(file) = map.next_entry()? {
            self.0.push(file);
        }
        Ok(self)
    }
}

impl GivenLimits {
    fn read(self) -> Result<Wanted, Invalid> {
        fn read<T>(
            field: &'static str,
            given: Option<Value>,
            parse: fn(&str) -> Result<T, UnitError>,
        ) -> Result<Option<T>, Invalid> {
            let parsed = given.map(|it| it.as_str().map_or_else(|| parse(&it.to_string()), parse));
            parsed.transpose().map_err(|error| Invalid::new(field, format!("{field}: {error}")))
        }
        Ok(Wanted {
            time: read("limits.time", self.time, units::duration)?,
            cpu: read("limits.cpu", self.cpu, units::duration)?,
            compile_time: read("limits.compile_time", self.compile_time, units::duration)?,
            memory: read("limits.memory", self.memory, units::size)?,
            disk: read("limits.disk", self.disk, units::size)?,
            output: read("limits.output", self.output, units::size)?,
            threads: self.threads,
            stack: read("limits.stack", self.stack, units::size)?,
            file_size: read("limits.file_size", self.file_size, units::size)?,
        })
    }
}

impl Content {
    fn decode(self) -> Result<Vec<u8>, String> {
        match self {
            Self::Text(text) => Ok(text.into_bytes()),
            Self::Bytes { base64 } => from_base64(&base64),
        }
    }
}

fn bytes(field: &'static str, content: Option<Content>) -> Result<Vec<u8>, Invalid> {
    let decoded = content.map_or(Ok(Vec::new()), Content::decode);
    decoded.map_err(|why| Invalid::new(field, format!("{field} {why}")))
}

/// Bytes as the JSON form has them: text if they are UTF-8, and otherwise base64.
pub fn content(bytes: &[u8]) -> Value {
    str::from_utf8(bytes).map_or_else(|_| json!({"base64": BASE64.encode(bytes)}), Value::from)
}

fn drop_defaults(object: &mut Value) {
    let defaults = [json!(null), json!(false), json!(""), json!([]), json!({})];
    if let Some(fields) = object.as_object_mut() {
        fields.retain(|_, value| !defaults.contains(value));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(form: &str) -> Result<Request, Invalid> {
        Request::from_json(form.as_bytes(), &Languages::new(Vec::new(), false))
    }

    #[test]
    fn what_is_written_is_read_back() {
        for form in [
            r#"{"source": "public class A {}", "stdin": {"base64": "/w=="}, "limits": {"time": 1.5, "stack": "8M"}}"#,
            r#"{"files": {"a.py": "", "./b.py": "x"}, "entry": "b.py", "args": ["1"], "expected": "2"}"#,
            r#"{"language": "C++", "source": "", "collect": ["out/"], "locale": "de_DE", "timeline": true}"#,
            r#"{"files": {"A.java": ""}, "tests": {"ATest.java": ""}, "main": null}"#,
        ] {
            let request = read(form).unwrap();
            assert_eq!(read(&request.to_json().to_string()), Ok(request), "{form}");
        }
    }

    #[test]
    fn a_field_that_would_have_no_effect_is_refused_by_name() {
        let field = |form: &str| read(form).unwrap_err().field;
        assert_eq!(field(r#"{"tests": {}, "args": ["a"]}"#), Some("args"));
        assert_eq!(field(r#"{"source": "", "expected": "", "collect": ["a"]}"#), Some("collect"));
        assert_eq!(field(r#"{"files": {"a.py": "1", "a.py": "2"}}"#), Some("files"));
        assert_eq!(
            field(r#"{"source": "é", "compiler_options": ["-encoding GBK"]}"#),
            Some("compiler_options")
        );
        assert_eq!(field(r#"{"source": "", "limits": {"time": "soon"}}"#), Some("limits.time"));
    }

    #[test]
    fn an_id_is_kept_as_it_was_written() {
        let id = r#"[12345678901234567890123, 1.50, "\ud800"]"#;
        assert_eq!(read(&format!(r#"{{"id": {id}, "source": ""}}"#)).unwrap().id.unwrap(), id);
    }
}
