//! A session between standard input and standard output.

use std::io::{self, BufRead, BufWriter, IsTerminal, Read, Write};
use std::sync::Arc;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use crate::{Error, Session, frame, limits, text};

#[derive(Clone, Copy, Debug)]
pub struct Pipe {
    /// Each message follows its length in 32 bits. Otherwise each is a line.
    pub framed: bool,
    pub until: Until,
}

#[derive(Clone, Copy, Debug)]
pub enum Until {
    /// The input has ended, and then nothing has come for so long.
    Quiet(Duration),
    /// So many messages have come.
    Count(u64),
    Interrupted,
}

enum Event {
    Message(Vec<u8>),
    InputEnded,
}

impl Pipe {
    /// It leaves threads behind that wait for input, so the process should end after it. Each loss
    /// of messages is told to `say` as it happens, and makes the whole fail in the end.
    pub fn run(self, session: Session, say: fn(&str)) -> Result<(), Error> {
        let (session, (sender, events)) = (Arc::new(session), mpsc::sync_channel(256));
        let (sending, input_ended) = (session.clone(), sender.clone());
        thread::spawn(move || {
            input_ended.send(self.send_input(&sending).map(|()| Event::InputEnded))
        });
        thread::spawn(move || {
            let stopped = || Error::Failed("the node has stopped or closed the session".into());
            let next = || session.receive()?.map(Event::Message).ok_or_else(stopped);
            while sender.send(next()).is_ok() {}
        });
        let (mut output, is_terminal) = (BufWriter::new(io::stdout()), io::stdout().is_terminal());
        let (mut patience, mut count, mut lost) = (Duration::MAX, 0, 0);
        let written = loop {
            if matches!(self.until, Until::Count(enough) if count + lost >= enough) {
                break output.flush();
            }
            let event = match events.try_recv() {
                Ok(event) => event,
                Err(_) => match output.flush().map(|()| events.recv_timeout(patience)) {
                    Ok(Ok(event)) => event,
                    Ok(Err(RecvTimeoutError::Timeout | RecvTimeoutError::Disconnected)) => {
                        break Ok(());
                    }
                    Err(error) => break Err(error),
                },
            };
            if let Err(loss @ Error::Lost(messages)) = &event {
                say(&loss.to_string());
                lost += u64::from(*messages);
                continue;
            }
            match (event?, self.until) {
                (Event::InputEnded, Until::Quiet(time)) => patience = time,
                (Event::InputEnded, _) => {}
                (Event::Message(message), _) => {
                    count += 1;
                    if let Err(error) = self.print(&mut output, &message, is_terminal) {
                        break Err(error);
                    }
                }
            }
        };
        match written {
            Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
            Ok(()) if lost > 0 => Err(Error::Failed(format!("the output lacks {lost} messages"))),
            other => other.map_err(Error::doing("write the output")),
        }
    }

    fn send_input(self, session: &Session) -> Result<(), Error> {
        let mut input = io::stdin().lock();
        while let Some(message) = self.next(&mut input).map_err(Error::doing("read the input"))? {
            session.send(&message)?;
        }
        Ok(())
    }

    fn next(self, input: &mut impl BufRead) -> io::Result<Option<Vec<u8>>> {
        if self.framed {
            return frame::read(input, limits::MESSAGE_BYTES);
        }
        let mut line = Vec::new();
        input.take(limits::MESSAGE_BYTES as u64 + 2).read_until(b'\n', &mut line)?;
        let message = line.strip_suffix(b"\r\n").or(line.strip_suffix(b"\n")).unwrap_or(&line);
        Ok((!line.is_empty()).then(|| message.into()))
    }

    fn print(self, output: &mut impl Write, message: &[u8], is_terminal: bool) -> io::Result<()> {
        if is_terminal {
            writeln!(output, "{}", text::one_line(message))
        } else if self.framed {
            output.write_all(&frame::of(&[message]))
        } else {
            // A message must not pass for two.
            let line = message.iter().map(|&byte| if byte == b'\n' { b' ' } else { byte });
            output.write_all(&line.chain([b'\n']).collect::<Vec<_>>())
        }
    }
}
