//! The supervisor of a Java host's plugins, which runs as that host's child.
//!
//! The host talks to each plugin directly, through a channel whose memory it maps. This process
//! starts the cells, keeps their gates and writes their reports. `Supervisor.java` and
//! `Listener.java` in the host API declare the calls.

use std::fs::File;
use std::io::{self, BufReader, Read, Write};
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::net::{UnixListener, UnixStream};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, UNIX_EPOCH};

use skep_channel::{End, Error as Lost};
use skep_gate::{self as gate, Event};

use super::supervised::{Listeners, Supervised, check_event_name};
use super::wire::{CALL, FRAME_BYTES, RETURN, Transport, Wire};
use super::{FromValue, Thrown, Value, reply};
use skep_run::{Denial, Error, Job, Options, Part, Role, Runner, Source, Target};

/// Changes whenever a jar and a program of different releases would misunderstand each other.
const PROTOCOL: u32 = 1;

/// Reads the options of `skep run`.
pub type Parser = fn(Vec<String>) -> Result<Options, Error>;

/// Prints where to connect, and serves until standard input ends, which it does with the host.
pub fn serve(skep: &Runner, parser: Parser) -> Result<(), Error> {
    // No guest sees the folder in which the keepers listen.
    let folder = tempfile::Builder::new().prefix("host-").tempdir_in(skep.runtime_folder()?);
    let folder = folder.map_err(Error::doing("make a folder for a socket"))?;
    let held = File::open(folder.path()).map_err(Error::doing("open a folder"))?;
    // The folder's own path may be too long for a socket's address.
    let address = format!("{}/socket", in_proc(&held));
    let listener = UnixListener::bind(&address).map_err(Error::doing("listen for the host"))?;
    let skep = skep.clone();
    std::thread::spawn(move || accept(&listener, &skep, parser));
    writeln!(io::stdout(), "{PROTOCOL} {address}")
        .and_then(|()| io::copy(&mut io::stdin(), &mut io::sink()))
        .map(drop)
        .map_err(Error::doing("talk to the host"))
}

/// For each plugin the host makes four connections in a row, and starts each with the same ticket.
fn accept(listener: &UnixListener, skep: &Runner, parser: Parser) {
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
            let listener = Listener(Arc::new(Mutex::new(Line::wire(listener))));
            let bells = Some([down.into(), up.into()]);
            let supervisor = Supervisor { skep: skep.clone(), parser, listener, bells, cell: None };
            // Without a thread, the host finds its connections closed.
            let _ = std::thread::Builder::new().spawn(|| supervisor.serve(Line::wire(calls)));
        }
    }
}

struct Supervisor {
    skep: Runner,
    parser: Parser,
    listener: Listener,
    bells: Option<[OwnedFd; 2]>,
    /// With the channel's memory, whose number must not be used again before the host has opened it.
    cell: Option<(Supervised, OwnedFd)>,
}

/// The options; the implementation's jars and folders; its sources; the host's classes; the file for
/// the trace; whether there is a veto; and the names of the services' events.
type Launch = (
    Vec<String>,
    Vec<String>,
    Vec<(String, String)>,
    Vec<(String, Vec<u8>)>,
    Option<String>,
    bool,
    Vec<String>,
);

impl Supervisor {
    fn serve(mut self, mut calls: Wire<Line>) -> Option<()> {
        loop {
            let (CALL, Ok(call)) = calls.receive().ok()? else { return None };
            let (_, method, arguments): (i64, String, Value) = Value::List(call).to()?;
            reply(&mut calls, self.answer(&method, arguments).map_err(Thrown::failure)).ok()?;
        }
    }

    fn answer(&mut self, method: &str, arguments: Value) -> Result<Value, Error> {
        let denials =
            |denials: Vec<Denial>| Value::from(Vec::from_iter(denials.into_iter().map(denial)));
        Ok(match (method, &mut self.cell) {
            ("warm", _) => {
                let (options,) = typed(arguments)?;
                self.skep.warm_as(&(self.parser)(options)?, Role::Plugin)?.into()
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
        let (options, class_path, sources, classes, trace, has_veto, events) = launch;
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
        let create = |path: &String| File::create(path).map_err(Error::doing("write the trace"));
        let file = trace.as_ref().map(create).transpose()?;
        let trace = trace.map(|path| job.options.absolute(path.as_ref()));
        job.options.policy.files.extend(trace.filter(|path| path.is_file()));

        let listener = self.listener.clone();
        let listeners = Listeners {
            output: Box::new(Printed(listener.clone(), "output")),
            errors: Box::new(Printed(listener.clone(), "errors")),
            trace: file.map(|file| Box::new(file) as _),
            veto: has_veto.then(|| Box::new(move |event: &Event| listener.vetoes(event)) as _),
        };
        let failed = Error::doing("make a channel");
        let end = End::new(self.bells.take().ok_or_else(misunderstood)?).map_err(&failed)?;
        let memory = end.descriptors()[0].try_clone_to_owned().map_err(&failed)?;
        let (cell, memory) =
            self.cell.insert((Supervised::start(&self.skep, job, end, listeners)?, memory));
        Ok((in_proc(memory), cell.gate.is_watched()).into())
    }
}

/// The host's object that takes the plugin's output, and has the veto.
#[derive(Clone)]
struct Listener(Arc<Mutex<Wire<Line>>>);

impl Listener {
    fn call(&self, method: &str, arguments: Value) -> Option<Value> {
        let mut wire = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        wire.send(CALL, &[0.into(), method.into(), arguments]).ok()?.ok()?;
        let (RETURN, Ok(mut values)) = wire.receive().ok()? else { return None };
        values.pop()
    }

    /// A veto that throws, or cannot be reached, refuses.
    fn vetoes(&self, event: &Event) -> bool {
        let arguments = event.args.iter().map(|argument| match argument {
            gate::Value::Int(number) => Value::Int(*number),
            gate::Value::Float(number) => Value::Float(*number),
            gate::Value::Text(spelt) => Value::Text(unspell(spelt)),
            other => Value::Text(other.to_string()),
        });
        let event = (&*event.name, Vec::from_iter(arguments), event.source.name());
        self.call("vetoes", event.into()) != Some(Value::Bool(false))
    }
}

/// Undoes [`gate::Value::text`], so that a veto can compare a path with one of its own.
pub(super) fn unspell(mut spelt: &[u8]) -> String {
    let mut raw = Vec::new();
    loop {
        let (byte, rest) = match spelt {
            [b'\\', b'x', high, low, rest @ ..] => {
                let digit = |digit: &u8| char::from(*digit).to_digit(16).unwrap_or(0) as u8;
                (digit(high) << 4 | digit(low), rest)
            }
            [b'\\', byte, rest @ ..] | [byte, rest @ ..] => (*byte, rest),
            [] => return String::from_utf8_lossy(&raw).into_owned(),
        };
        raw.push(byte);
        spelt = rest;
    }
}

struct Printed(Listener, &'static str);

impl Write for Printed {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0
            .call(self.1, (bytes,).into())
            .map(|_| bytes.len())
            .ok_or(io::ErrorKind::BrokenPipe.into())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Frames on a socket to the host, each after its length.
struct Line {
    stream: BufReader<UnixStream>,
    frame: Vec<u8>,
}

impl Line {
    fn wire(stream: UnixStream) -> Wire<Self> {
        Wire::new(Self { stream: BufReader::new(stream), frame: Vec::new() }, usize::MAX)
    }
}

impl Transport for Line {
    fn send(&mut self, frame: &[u8]) -> Result<(), Lost> {
        let framed = [&(frame.len() as u32).to_le_bytes(), frame].concat();
        self.stream.get_mut().write_all(&framed).map_err(|_| Lost::Closed)
    }

    fn receive(&mut self) -> Result<&[u8], Lost> {
        let mut length = [0; 4];
        self.stream.read_exact(&mut length).map_err(|_| Lost::Closed)?;
        match u32::from_le_bytes(length) as usize {
            length @ ..=FRAME_BYTES => self.frame.resize(length, 0),
            length => return Err(Lost::TooLong(length)),
        }
        self.stream.read_exact(&mut self.frame).map_err(|_| Lost::Closed)?;
        Ok(&self.frame)
    }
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
