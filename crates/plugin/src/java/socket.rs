//! The sockets between a Java host and this process.

use std::io::{BufReader, Read, Write};
use std::os::unix::net::UnixStream;

use skep_channel::Error as Lost;

use crate::wire::{FRAME_BYTES, Transport, Wire};

/// Frames on a socket to the host, each after its length.
pub struct Socket {
    stream: BufReader<UnixStream>,
    frame: Vec<u8>,
}

impl Socket {
    pub fn wire(stream: UnixStream) -> Wire<Self> {
        Wire::new(Self { stream: BufReader::new(stream), frame: Vec::new() }, usize::MAX)
    }
}

impl Transport for Socket {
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
