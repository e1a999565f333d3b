//! What a compiler's cell answers, and whose fault a failure is. `Reply.java` writes it.

use std::time::Duration;

use skep_jail::Exit;
use skep_jvm::pack;
use skep_keeper::{ColdReason, Ending, Limit};
use skep_policy::Limits;
use skep_text::{terminal, units};

use crate::error::Error;
use crate::remedy::Remedy;

const MAX_MESSAGE_BYTES: usize = 256 << 10;
const MAX_CRASH_BYTES: usize = 400;

#[derive(Default)]
pub struct Compiled {
    /// Class files, by their paths, in the order in which the compiler wrote them.
    pub classes: Vec<(String, Vec<u8>)>,
    /// For each class, the name of its source.
    pub origins: Vec<String>,
    /// The compiler's warnings and notes.
    pub messages: String,
    pub warm: bool,
    /// Why the compiler started cold, if it did.
    pub cold_reason: Option<ColdReason>,
    pub took: Duration,
}

pub enum Failure {
    /// The sources used up the compiler's time. The text says so, as a compiler's message would.
    OutOfTime(String),
    Other(Error),
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self::Other(error)
    }
}

impl From<Failure> for Error {
    fn from(failure: Failure) -> Self {
        match failure {
            Failure::OutOfTime(message) => Self::Compile(message).advised(Remedy::RaiseCompileTime),
            Failure::Other(error) => error,
        }
    }
}

/// Fails unless the compiler got as far as a reply. `errors` is what its JVM printed.
pub fn check_ending(ending: &Ending, errors: &[u8], limits: &Limits) -> Result<(), Failure> {
    const HANG_UP: u8 = 1;
    const INTERRUPT: u8 = 2;
    const KILL: u8 = 9;
    const TERMINATE: u8 = 15;
    let error = match (ending.limit, ending.exit) {
        (None, Exit::Code(0)) => return Ok(()),
        (Some(Limit::Cpu), _) => {
            let limit = units::show_duration(limits.compile_time());
            let message = format!("error: the compiler ran out of time, at its limit of {limit}\n");
            return Err(Failure::OutOfTime(message));
        }
        (Some(Limit::Memory), _) => out_of_memory(limits),
        (Some(Limit::Output | Limit::Disk), _) => {
            Error::Compile("error: the compiled classes are too large\n".into())
        }
        (Some(Limit::Time), _) => Error::Failed("the compiler hung, or got no processor".into()),
        (None, Exit::Signal(signal @ (HANG_UP | INTERRUPT | KILL | TERMINATE))) => {
            Error::Interrupted(signal)
        }
        // A JVM catches these, and exits as a shell would.
        (None, Exit::Code(code @ (129 | 130 | 143))) => Error::Interrupted(code - 128),
        (None, _) => crashed(errors),
    };
    Err(error.into())
}

/// A compiler that crashed, or met one of its limits, is replaced.
pub fn leaves_compiler_sound(reply: &[u8]) -> bool {
    let verdict = pack::read(reply).and_then(|items| Some(items.first()?.0));
    matches!(verdict, Some("compiled" | "errors" | "setup"))
}

pub fn read(reply: &[u8], limits: &Limits) -> Result<Compiled, Error> {
    let items = pack::read(reply).unwrap_or_default();
    let Some((&(verdict, text), files)) = items.split_first() else { return Err(crashed(b"")) };
    match verdict {
        "compiled" => {
            let file = |&[(_, origin), (path, bytes)]: &[(&str, &[u8]); 2]| {
                (String::from_utf8_lossy(origin).into_owned(), (path.into(), bytes.into()))
            };
            let (origins, classes) = files.as_chunks().0.iter().map(file).unzip();
            let messages = printable(text);
            Ok(Compiled { classes, origins, messages, ..Compiled::default() })
        }
        "errors" => Err(Error::Compile(printable(text))),
        "stack" => Err(Error::Compile(
            "error: the compiler ran out of stack: the code is nested too deeply\n".into(),
        )),
        "memory" => Err(out_of_memory(limits)),
        "setup" => Err(Error::Usage(format!(
            "the compiler cannot work with these options and libraries\n{}",
            printable(text).trim_end()
        ))),
        _ => Err(crashed(text)),
    }
}

fn out_of_memory(limits: &Limits) -> Error {
    let limit = units::show_size(limits.compile_memory());
    Error::Compile(format!("error: the compiler ran out of memory, at its limit of {limit}\n"))
        .advised(Remedy::RaiseCompileMemory)
}

/// One line, whatever the compiler printed.
fn crashed(printed: &[u8]) -> Error {
    let text = String::from_utf8_lossy(&printed[..printed.len().min(MAX_CRASH_BYTES)]);
    let first = text.lines().find(|line| line.contains(char::is_alphanumeric));
    Error::Failed(format!("the compiler crashed: {}", terminal::line(first.unwrap_or("no reply"))))
}

/// A compiler quotes the guest's lines, which must not be able to steer a terminal.
fn printable(messages: &[u8]) -> String {
    let text = String::from_utf8_lossy(&messages[..messages.len().min(MAX_MESSAGE_BYTES)]);
    let cut = if messages.len() > MAX_MESSAGE_BYTES { "\n(the rest is cut)\n" } else { "" };
    terminal::lines(&text).into_owned() + cut
}
