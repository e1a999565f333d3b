//! Compiles sources in a cell of their own. javac reads the guest's text, so it is not trusted.

use std::time::{Duration, Instant};

use skep_jail::{Exit, Plan};
use skep_jvm::{Entry, Launch, Role, pack};
use skep_keeper::{Budget, Limit, Streams};

use crate::tenant::Tenant;
use crate::{Code, Control, Error, Input, Options, Runner, Source, java};

const OUTPUT: u64 = 256 << 20;
const MAX_SOURCE_BYTES: usize = 64 << 20;
const MAX_MESSAGE_BYTES: usize = 256 << 10;
/// The name of an item that is no file: among sources the end of a stage, and among classes the
/// name of the next class's source.
const BOUNDARY: &str = "/";

pub struct Compiled {
    /// Class files, by their paths, in the order in which javac wrote them.
    pub classes: Vec<(String, Vec<u8>)>,
    /// For each class, the name of its source.
    pub origins: Vec<String>,
    /// javac's warnings and notes.
    pub messages: String,
    pub warm: bool,
    pub took: Duration,
}

impl Runner {
    /// Compiles `sources` against the options' libraries and `class_path`.
    pub fn compile(
        &self,
        sources: &[Source],
        class_path: &Code,
        options: &Options,
        control: &Control,
    ) -> Result<Compiled, Error> {
        self.compile_in_stages(&[sources.iter().collect()], class_path, options, control)
    }

    /// Each stage sees the classes of those before it, and nothing of those after it.
    pub fn compile_in_stages(
        &self,
        stages: &[Vec<&Source>],
        class_path: &Code,
        options: &Options,
        control: &Control,
    ) -> Result<Compiled, Error> {
        let (started, boundary) = (Instant::now(), Source::new(BOUNDARY, ""));
        let sources = stages.join(&&boundary);
        let mut request = (sources.len() as u32).to_be_bytes().to_vec();
        for source in sources {
            pack::write(&mut request, &source.name, without_preamble(&source.text).as_bytes());
        }
        if request.len() > MAX_SOURCE_BYTES {
            return Err(Error::Rejected(format!(
                "a job's sources are limited to {} MiB",
                MAX_SOURCE_BYTES >> 20
            )));
        }
        let (tenant, plan) = compiler(options)?;
        let mut cell = self.claim(&tenant, &plan, control, options.cold, false)?;
        let mut launch = Launch::new(Entry::Class(Role::Compile.main_class().into()));
        // `--javac-option "--release 17"` is two words to javac.
        launch.args = options
            .java
            .javac_options
            .iter()
            .flat_map(|option| option.splitn(2, ' '))
            .map(String::from)
            .collect();
        if let Tenant::Jvm(spec) = &tenant
            && !class_path.parts.is_empty()
        {
            let libs = spec.libs.iter().map(|lib| lib.to_string_lossy().into_owned());
            launch.args.extend([
                "--class-path".into(),
                libs.chain(class_path.install(&cell.code)?).collect::<Vec<_>>().join(":"),
            ]);
        }
        let (mut output, mut errors) = (Vec::new(), Vec::new());
        let streams = Streams {
            input: Input::Bytes(&request),
            output: &mut output,
            errors: &mut errors,
            limit: Some(OUTPUT),
        };
        let ending = cell
            .run(
                &launch,
                &[],
                Budget { time: Some(options.policy.limits.compile_time()), cpu: None },
                streams,
            )?
            .ending;
        let messages = printable(&errors);
        match (ending.limit, ending.exit, pack::read(&output)) {
            (None, Exit::Code(0), Some(items)) => {
                let (origins, classes) = items
                    .as_chunks()
                    .0
                    .iter()
                    .map(|&[(_, origin), (name, bytes)]| {
                        (String::from_utf8_lossy(origin).into_owned(), (name.into(), bytes.into()))
                    })
                    .unzip();
                Ok(Compiled {
                    classes,
                    origins,
                    messages,
                    warm: cell.is_warm,
                    took: started.elapsed(),
                })
            }
            (Some(limit), ..) => {
                let what = if limit == Limit::Time { "time" } else { "memory" };
                Err(Error::Compile(format!("error: the compiler ran out of {what}\n")))
            }
            (None, Exit::Code(code @ (129 | 130 | 143)), _) => Err(Error::Interrupted(code - 128)),
            (None, Exit::Signal(signal), _) => Err(Error::Interrupted(signal)),
            (None, Exit::Code(1), _) => Err(Error::Compile(messages)),
            _ => Err(Error::Failed(format!("the compiler failed\n{messages}"))),
        }
    }
}

pub(crate) fn compiler(options: &Options) -> Result<(Tenant, Plan), Error> {
    let plan = Plan {
        memory: options.policy.limits.compile_memory(),
        isolation: options.isolation,
        is_followed: true,
        ..Plan::default()
    };
    let spec = java::spec(options, Role::Compile, &plan)?;
    if !spec.jdk.has_compiler() {
        let home = spec.jdk.home;
        let problem = format!("{home:?} is a JRE, which cannot compile");
        return Err(Error::Unmet(problem, crate::Remedy::InstallJdk));
    }
    Ok((Tenant::Jvm(spec), plan))
}

/// Editors on Windows begin a file with a byte order mark, and a script begins with `#!`.
fn without_preamble(text: &str) -> &str {
    let text = text.strip_prefix('\u{feff}').unwrap_or(text);
    if text.starts_with("#!") { &text[text.find('\n').unwrap_or(text.len())..] } else { text }
}

/// javac quotes the guest's lines, which must not be able to steer a terminal.
fn printable(messages: &[u8]) -> String {
    let text = String::from_utf8_lossy(&messages[..messages.len().min(MAX_MESSAGE_BYTES)]);
    text.replace(|c: char| c.is_control() && !matches!(c, '\n' | '\t'), "\u{fffd}")
}
