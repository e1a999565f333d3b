//! Events, and how a log spells them.

use std::borrow::Cow;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use skep_broker::{Act, Peer};
use skep_logic::{Source, Value};

/// One thing that a guest is about to do, or that its host reports.
#[derive(Clone, Debug, PartialEq)]
pub struct Event<'a> {
    /// An identifier that trusted code chose. It is written to the trace as it is.
    pub name: Cow<'a, str>,
    /// Make text with [`Value::text`], which escapes it.
    pub args: Vec<Value<'a>>,
    pub source: Source,
}

impl<'a> Event<'a> {
    pub fn new(
        source: Source,
        name: impl Into<Cow<'a, str>>,
        args: impl Into<Vec<Value<'a>>>,
    ) -> Self {
        Self { name: name.into(), args: args.into(), source }
    }

    pub fn to_owned(&self) -> Event<'static> {
        let args: Vec<_> = self.args.iter().cloned().map(Value::into_owned).collect();
        Event::new(self.source, self.name.to_string(), args)
    }

    pub(crate) fn of_peer(name: &'static str, peer: &'a Peer) -> Self {
        Self::new(
            Source::Kernel,
            name,
            [Value::text(peer.host.as_bytes()), Value::Int(peer.port.into())],
        )
    }

    /// Appends `name(arg,arg)`.
    pub(crate) fn write(&self, line: &mut Vec<u8>) {
        line.extend(self.name.as_bytes());
        line.push(b'(');
        for (index, arg) in self.args.iter().enumerate() {
            line.extend((index > 0).then_some(b','));
            match arg {
                // As MonPoly prints it, a float would lose all but six digits.
                Value::Float(number) => line.extend(number.to_string().as_bytes()),
                other => other.write(line),
            }
        }
        line.push(b')');
    }
}

/// As a log spells it.
impl std::fmt::Display for Event<'_> {
    fn fmt(&self, to: &mut std::fmt::Formatter) -> std::fmt::Result {
        let mut line = Vec::new();
        self.write(&mut line);
        to.write_str(&String::from_utf8_lossy(&line))
    }
}

impl<'a> From<Act<'a>> for Event<'a> {
    fn from(act: Act<'a>) -> Self {
        let on = |name: &'static str, paths: &[&'a Path]| {
            Self::new(
                Source::Kernel,
                name,
                Vec::from_iter(paths.iter().map(|path| Value::text(path.as_os_str().as_bytes()))),
            )
        };
        match act {
            Act::Read(path) => on("read", &[path]),
            Act::Write(path) => on("write", &[path]),
            Act::Delete(path) => on("delete", &[path]),
            Act::Rename(from, to) => on("rename", &[from, to]),
            Act::Link(from, to) => on("link", &[from, to]),
            Act::Exec(path) => on("exec", &[path]),
            Act::Accept(peer) => Self::of_peer("accept", peer),
            Act::Send(peer, bytes) => {
                let mut event = Self::of_peer("send", peer);
                event.args.push(Value::Int(bytes as i64));
                event
            }
        }
    }
}
