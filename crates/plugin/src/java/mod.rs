//! The supervisor of a Java host's plugins, which runs as that host's child.
//!
//! The host talks to each plugin directly, through a channel whose memory it maps. This process
//! starts the cells, keeps their gates and writes their reports. `Supervisor.java` and
//! `Listener.java` in the host API declare the calls.

pub(crate) mod listener;
mod socket;

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::net::UnixListener;
use std::time::{Duration, UNIX_EPOCH};

use skep_channel::End;
use skep_gate::Event;
use skep_run::{Denial, Error, Job, Options, Part, Role, Runner, Source, Target};
use tempfile::TempDir;

use crate::error::{Thrown, reply};
use crate::supervised::{Listeners, Supervised, check_event_name};
use crate::value::{FromValue, Value};
use crate::wire::{CALL, Message, Wire};
use listener::Listener;
use socket::Socket;

/// Changes whenever a jar and a program of different releases would misunderstand each other.
const PROTOCOL: u32 = 2;

/// Reads the options of `skep run`.
pub type Parser = fn(Vec<String>) -> Result<Options, Error>;

/// Prints where to connect, and serves until standard input ends, which it does with the host.
pub fn serve(runner: &Runner, parser: Parser) -> Result<(), Error> {
    // No guest sees the folder in which the keepers listen.
    let folder = tempfile::Builder::new().prefix("host-").tempdir_in(runner.runtime_folder()?);
    let folder = folder.map_err(Error::doing("make a folder for a socket"))?;
    let held = File::open(folder.path()).map_err(Error::doing("open a folder"))?;
    // The folder's own path may be too long for a socket's address.
    let address = format!("{}/socket", in_proc(&held));
    let listener = UnixListener::bind(&address).map_err(Error::doing("listen for the host"))?;
    let runner = runner.clone();
    std::thread::spawn(move || accept(&listener, &runner, parser));
    writeln!(io::stdout(), "{PROTOCOL} {address}")
        .and_then(|()| io::copy(&mut io::stdin(), &mut io::sink()))
        .map(drop)
        .map_err(Error::doing("talk to the host"))
}

/// For each plugin the host makes four connections in a row, and starts each with the same ticket.
fn accept(listener: &UnixListener, runner: &Runner, parser: Parser) {
    let (mut current, mut streams) = ([0; 8], Vec::new());
    for stream in listener.incoming() {
        let Ok(mut stream) = stream else {
            // Out of descriptors, until a plugin is closed.
            std::thread::sleep(Duration::from_millis(10));
            continue;
        };
        let mut ticket = [0; 8];
        if stream.read_exact(&mut ticket).is_err()
            || std::mem::replace(&mut current, ticket) != ticket
        {
            streams.clear();
        }
        streams.push(stream);
        if streams.len() == 4
            && let Ok([calls, listener, down, up]) =
                <[_; 4]>::try_from(std::mem::take(&mut streams))
        {
            let listener = Listener::new(listener);
            let bells = Some([down.into(), up.into()]);
            let supervisor = Supervisor {
                runner: runner.clone(),
                parser,
                listener,
                bells,
                cell: None,
                fallbacks: None,
            };
            // Without a thread, the host finds its connections closed.
            let _ = std::thread::Builder::new().spawn(|| supervisor.serve(Socket::wire(calls)));
        }
    }
}

struct Supervisor {
    runner: Runner,
    parser: Parser,
    listener: Listener,
    bells: Option<[OwnedFd; 2]>,
    /// With the channel's memory, whose number must not be used again before the host has opened it.
    cell: Option<(Supervised, OwnedFd)>,
    /// Holds the classes that come last on the plugin's class path.
    fallbacks: Option<TempDir>,
}

/// Class files, each with its path.
type Classes = Vec<(String, Vec<u8>)>;
/// The implementation's jars and folders; its sources; the host's classes; and their fallbacks.
type Code = (Vec<String>, Vec<(String, String)>, Classes, Classes);
/// The options; the code; the file for the trace; whether there is a veto; the names of the
/// services' events; and whether the host collects the output.
type Launch = (Vec<String>, Code, Option<String>, bool, Vec<String>, bool);

impl Supervisor {
    fn serve(mut self, mut calls: Wire<Socket>) -> Option<()> {
        loop {
            let Message { kind: CALL, id, values: Ok(call) } = calls.receive().ok()? else {
                return None;
            };
            let (_, _, method, arguments): (i64, i64, String, Value) = Value::List(call).to()?;
            reply(&mut calls, id, self.answer(&method, arguments).map_err(Thrown::failure)).ok()?;
        }
    }

    fn answer(&mut self, method: &str, arguments: Value) -> Result<Value, Error> {
        let denials =
            |denials: Vec<Denial>| Value::from(Vec::from_iter(denials.into_iter().map(denial)));
        Ok(match (method, &mut self.cell) {
            ("warm", _) => {
                let (options,) = typed(arguments)?;
                self.runner.warm_as(&(self.parser)(options)?, Role::Plugin)?.into()
            }
            ("start", None) => self.start(typed(arguments)?)?,
            ("submit", Some((cell, _))) => {
                let (name, arguments): (String, Vec<Value>) = typed(arguments)?;
                check_event_name(&name)?;
                cell.submit(&name, &arguments).err().into()
            }
            ("denials", Some((cell, _))) => denials(cell.denials()),
            ("denialsSince", Some((cell, _))) => {
                let (microseconds,): (i64,) = typed(arguments)?;
                denials(
                    cell.denials_since(
                        UNIX_EPOCH + Duration::from_micros(microseconds.unsigned_abs()),
                    ),
                )
            }
            ("finish", Some((cell, _))) => {
                let (milliseconds,): (u16,) = typed(arguments)?;
                let report = cell.finish(Duration::from_millis(milliseconds.into()));
                let status = serde_json::json!(report.status).as_str().map(String::from);
                let (message, denials) = (report.message.clone(), denials(report.denials.clone()));
                (status, report.exit_code, message, report.warm, denials, report.to_json()).into()
            }
            _ => return Err(misunderstood()),
        })
    }

    /// Returns the path of the channel's memory, and whether anyone looks at events.
    fn start(&mut self, launch: Launch) -> Result<Value, Error> {
        let (options, code, trace, has_veto, events, collects_output) = launch;
        let (class_path, sources, classes, fallbacks) = code;
        events.iter().try_for_each(|name| check_event_name(name))?;
        let sources = sources.into_iter().map(|(name, text)| Source { name, text }).collect();
        let mut job =
            Job { options: (self.parser)(options)?, ..Job::new(Target::Sources(sources)) };
        job.provided.push(Part::Files(classes));
        let mut paths = class_path.into_iter().map(Into::into);
        if matches!(&job.target, Target::Sources(sources) if sources.is_empty()) {
            job.target = Target::Path(paths.next().ok_or_else(misunderstood)?);
        }
        job.class_path = paths.collect();
        if !fallbacks.is_empty() {
            let folder = self.fallbacks.insert(write_classes(&fallbacks)?);
            job.class_path.push(folder.path().into());
        }
        let create = |path: &String| File::create(path).map_err(Error::doing("write the trace"));
        let file = trace.as_ref().map(create).transpose()?;
        let trace = trace.map(|path| job.options.absolute(path.as_ref()));
        job.options.policy.files.extend(trace.filter(|path| path.is_file()));

        let listener = self.listener.clone();
        let [output, errors] = listener.streams();
        let listeners = Listeners {
            output,
            errors,
            collects_output,
            trace: file.map(|file| Box::new(file) as _),
            veto: has_veto.then(|| Box::new(move |event: &Event| listener.vetoes(event)) as _),
        };
        let failed = Error::doing("make a channel");
        let end = End::new(self.bells.take().ok_or_else(misunderstood)?).map_err(&failed)?;
        let memory = end.descriptors()[0].try_clone_to_owned().map_err(&failed)?;
        let (cell, memory) =
            self.cell.insert((Supervised::start(&self.runner, job, end, listeners)?, memory));
        Ok((in_proc(memory), cell.gate.is_watched()).into())
    }
}

fn write_classes(classes: &Classes) -> Result<TempDir, Error> {
    let write = || -> io::Result<TempDir> {
        let folder = tempfile::Builder::new().prefix("skep-classes-").tempdir()?;
        for (path, bytes) in classes {
            let path = folder.path().join(path);
            fs::create_dir_all(path.parent().unwrap_or(folder.path()))?;
            fs::write(path, bytes)?;
        }
        Ok(folder)
    };
    write().map_err(Error::doing("write the host's classes"))
}

fn denial(denial: Denial) -> Value {
    let explanation = denial.to_string();
    (
        denial.action,
        denial.target,
        denial.count as i64,
        denial.grant.map(String::from),
        denial.rule,
        explanation,
    )
        .into()
}

/// A path by which the host can open one of this process's files.
fn in_proc(file: &impl AsRawFd) -> String {
    format!("/proc/{}/fd/{}", std::process::id(), file.as_raw_fd())
}

fn typed<T: FromValue>(arguments: Value) -> Result<T, Error> {
    arguments.to().ok_or_else(misunderstood)
}

fn misunderstood() -> Error {
    Error::Failed("the skep program does not understand this jar\nuse both of one release".into())
}
