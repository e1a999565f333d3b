//! The other end of a node's socket.

use std::io::{BufReader, Read, Write};
use std::net::Shutdown;
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use serde::de::DeserializeOwned;

use crate::{Error, Fleet, Invite, Name, Revocation, Status, Ticket, Token, Tree};
use crate::{config, frame, limits};

/// Reaches the node in a folder of this machine.
#[derive(Clone, Debug)]
pub struct Client {
    socket: PathBuf,
}

/// Messages to and from whichever version of a protocol runs. One thread may send while another
/// receives.
#[derive(Debug)]
pub struct Session {
    reader: Mutex<BufReader<UnixStream>>,
    writer: Mutex<UnixStream>,
}

const ANSWER_BYTES: usize = 64 << 20;

impl Client {
    pub fn new(node_folder: impl AsRef<Path>) -> Self {
        Self { socket: node_folder.as_ref().join(config::SOCKET) }
    }

    /// Opens a session, which waits for the protocol if that is not here yet. Each version, each
    /// time that it starts, is told of the session and its `greeting`.
    pub fn session(&self, protocol: &Name, greeting: &[u8]) -> Result<Session, Error> {
        let argument = [protocol.as_str().as_bytes(), b"\n", greeting].concat();
        let (stream, _) = self.ask(frame::SESSION, &argument, &[])?;
        let reader = stream.try_clone().map_err(Error::doing("open a session"))?;
        Ok(Session { reader: BufReader::new(reader).into(), writer: stream.into() })
    }

    pub fn status(&self) -> Result<Status, Error> {
        self.ask_for_json(frame::STATUS, b"")
    }

    /// Asks a protocol for the tree that it forms over the mesh.
    pub fn tree(&self, protocol: &Name) -> Result<Tree, Error> {
        self.ask_for_json(frame::TREE, protocol.as_str().as_bytes())
    }

    /// Asks every node that can be reached without crossing a border.
    pub fn fleet(&self) -> Result<Fleet, Error> {
        self.ask_for_json(frame::FLEET, b"")
    }

    /// Has the node read its file again. If the file is wrong, the node goes on as it was.
    pub fn reload(&self) -> Result<(), Error> {
        self.ask(frame::RELOAD, b"", &[]).map(drop)
    }

    /// A ticket with which one other node can become this one's neighbour.
    pub fn invite(&self, invite: &Invite) -> Result<Ticket, Error> {
        let json = serde_json::to_vec(invite).map_err(Error::doing("write an invitation"))?;
        String::from_utf8_lossy(&self.ask(frame::INVITE, &json, &[])?.1).parse()
    }

    pub fn is_running(&self) -> bool {
        !matches!(self.ask(frame::STATUS, b"", &[]), Err(Error::Failed(_)))
    }

    /// Returns once the protocol runs on this node.
    pub fn inject(&self, jar: &[u8], token: &Token) -> Result<(), Error> {
        self.ask(frame::INJECT, token.0.as_bytes(), &frame::of(&[jar])).map(drop)
    }

    /// Returns once this node has the revocation on disk.
    pub fn revoke(&self, revocation: &Revocation) -> Result<(), Error> {
        let json = serde_json::to_vec(revocation).map_err(Error::doing("write a revocation"))?;
        self.ask(frame::REVOKE, &json, &[]).map(drop)
    }

    fn ask_for_json<T: DeserializeOwned>(&self, verb: u8, argument: &[u8]) -> Result<T, Error> {
        let (_, json) = self.ask(verb, argument, &[])?;
        serde_json::from_slice(&json).map_err(Error::doing("read the node's answer"))
    }

    fn ask(&self, verb: u8, argument: &[u8], more: &[u8]) -> Result<(UnixStream, Vec<u8>), Error> {
        let mut stream = UnixStream::connect(&self.socket).map_err(|error| {
            Error::Failed(format!(
                "cannot reach a node at {:?}: {error}\n\
                 start it with `skep node run`, or name its folder with --node",
                self.socket
            ))
        })?;
        // A node that refuses may hang up before it has read all this, and has then said why.
        let request = frame::of(&[&[frame::VERSION, verb], argument]);
        let _ = stream.write_all(&request).and_then(|()| stream.write_all(more));
        let answer = frame::read(&stream, ANSWER_BYTES).map_err(Error::doing("hear the node"))?;
        match answer.unwrap_or_default().split_first() {
            Some((&frame::DONE, result)) => Ok((stream, result.into())),
            Some((_, reason)) => Error::refused(String::from_utf8_lossy(reason)),
            None => Err(Error::Failed("the node hung up".into())),
        }
    }
}

impl Session {
    /// Blocks while the protocol is absent or behind, once the socket's buffer is full.
    pub fn send(&self, message: &[u8]) -> Result<(), Error> {
        if message.len() > limits::MESSAGE_BYTES {
            return Err(Error::Invalid(format!(
                "a message is over {} bytes",
                limits::MESSAGE_BYTES
            )));
        }
        let mut writer = self.writer.lock().unwrap_or_else(PoisonError::into_inner);
        writer.write_all(&frame::of(&[message])).map_err(Error::doing("send to the node"))
    }

    /// The next message, or `None` when the node has stopped. [`Error::Lost`] stands in the place
    /// of messages that were dropped.
    pub fn receive(&self) -> Result<Option<Vec<u8>>, Error> {
        let mut reader = self.reader.lock().unwrap_or_else(PoisonError::into_inner);
        let mut length = Vec::with_capacity(4);
        let read = reader.by_ref().take(4).read_to_end(&mut length);
        read.map_err(Error::doing("hear the node"))?;
        if let Ok(word @ frame::LOST..) = length[..].try_into().map(u32::from_be_bytes) {
            return Err(Error::Lost(word - frame::LOST));
        }
        frame::read(length.chain(&mut *reader), limits::MESSAGE_BYTES)
            .map_err(Error::doing("hear the node"))
    }

    /// Closes the session, and makes a thread that is receiving return.
    pub(crate) fn close(&self) {
        let _ = self.writer.lock().unwrap_or_else(PoisonError::into_inner).shutdown(Shutdown::Both);
    }
}
