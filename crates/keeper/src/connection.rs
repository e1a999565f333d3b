//! A connection to a keeper, on which no wait lasts for ever.

use std::io;
use std::path::Path;
use std::process::Child;

use rustix::process::{Pid, PidfdFlags, Signal};
use serde::de::DeserializeOwned;
use skep_channel::{Descriptors, Socket};
use skep_jail::cgroup::Hierarchies;
use skep_jail::sys;

use crate::liveness::{Liveness, STEP};
use crate::protocol::{Reply, Request};
use crate::{address, credentials};

/// Once this is dropped, a keeper that is a child of this process has ended.
pub struct Connection {
    pub socket: Socket,
    pub liveness: Liveness,
    child: Option<Child>,
}

impl Connection {
    pub fn to(address: &Path) -> io::Result<Self> {
        let socket = address::connect(address)?;
        Ok(Self { liveness: Liveness::of(credentials::peer(&socket)?), socket, child: None })
    }

    pub fn to_child(socket: Socket, child: Child) -> Self {
        Self { socket, liveness: Liveness::of(Pid::from_child(&child)), child: Some(child) }
    }

    /// Fails with `TimedOut` if the keeper shows no life.
    pub fn receive<T: DeserializeOwned>(&mut self) -> io::Result<(T, Descriptors)> {
        self.liveness.await_input(&self.socket)?;
        self.socket.receive()
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        let Some(child) = &mut self.child else { return };
        let _ = rustix::net::shutdown(&self.socket, rustix::net::Shutdown::Write);
        let process = rustix::process::pidfd_open(Pid::from_child(child), PidfdFlags::empty());
        // A process that cgroup v1 has frozen does not end even when it is killed.
        if process.is_ok_and(|process| self.liveness.await_input(process).is_err()) {
            let _ = (child.kill(), child.try_wait());
        } else {
            let _ = child.wait();
        }
    }
}

/// Has the keeper at `address` leave, and kills one that shows no life. Its running jobs finish.
pub fn stop(address: &Path) -> io::Result<()> {
    let remove_leftovers = || {
        address::remove(address);
        Hierarchies::sweep();
    };
    let mut keeper = Connection::to(address).inspect_err(|error| {
        // The keeper was killed.
        if error.kind() == io::ErrorKind::ConnectionRefused {
            remove_leftovers();
        }
    })?;
    let process =
        rustix::process::pidfd_open(credentials::peer(&keeper.socket)?, PidfdFlags::empty())?;
    keeper.socket.send(&Request::Stop { proof: credentials::prove(&keeper.socket)? }, &[])?;
    match keeper.receive::<Reply>().map_err(|error| error.kind()) {
        Err(io::ErrorKind::UnexpectedEof) => Ok(()),
        Err(io::ErrorKind::TimedOut) => {
            rustix::process::pidfd_send_signal(&process, Signal::KILL)?;
            sys::readable(&process, Some(STEP));
            remove_leftovers();
            Ok(())
        }
        Err(other) => Err(other.into()),
        Ok(_) => Err(io::ErrorKind::PermissionDenied.into()),
    }
}
