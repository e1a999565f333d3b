//! The keeper: the parent of one template and of all its cells.
//!
//! It stays in the caller's namespaces, sees plans but no guest's bytes, and has a thread for
//! each live cell. A warm one listens on a socket until it is idle, stale or told to stop. A cold
//! one serves a single cell to the process that started it.

mod cell;
mod disk;
mod factory;
mod handles;
mod helpers;
mod job;
mod listener;
mod listing;
mod meter;
mod pool;
mod rewind;
mod share;
mod watch;

use skep_channel::Socket;
use skep_jail::{Error, Step, sys};

use crate::protocol::{KeeperConfig, Reply, Request};
use factory::Factory;
pub use factory::{Describe, Description};

/// The first argument of the `skep` binary that makes it a keeper.
pub const ARGUMENT: &str = "__keeper";

/// Runs a keeper. Call it first in `main`, in a process that a supervisor started.
pub fn main(describe: Describe) -> ! {
    let result = run(describe).inspect_err(|error| crate::log::log(format!("failed: {error}")));
    sys::exit(if result.is_ok() { 0 } else { 125 })
}

fn run(describe: Describe) -> Result<(), Error> {
    let socket = Socket::from(sys::take_inherited_socket().step("take the socket")?);
    // Whatever the first caller ignored or blocked must not reach later callers' guests.
    sys::reset_signals();
    let terminated = sys::catch_termination().step("catch signals")?;
    rustix::process::umask(rustix::fs::Mode::from(0o022));
    rustix::process::chdir("/").step("leave the launch directory")?;
    rustix::thread::set_name(c"skep-keeper").step("name the keeper")?;
    let (config, turn): (KeeperConfig, _) = socket.receive().step("read the configuration")?;
    if let Some(warm) = &config.warm {
        return listener::run(&config, warm, describe, (socket, turn), terminated);
    }
    // The terminal's signals are for the supervisor, which passes them on.
    rustix::process::setsid().step("leave the terminal")?;
    let factory = Factory::start(&config, describe);
    let (Request::Claim { plan, .. }, mut fds) = socket.receive().step("read the request")? else {
        return Ok(());
    };
    let control = fds.expect().step("read the request")?;
    match factory
        .and_then(|mut factory| factory.await_template().and_then(|()| factory.build(&plan)))
    {
        Ok(cell) => job::serve(&socket, cell, control, true, None),
        Err(error) => socket.send(&Reply::Failed(error), &[]).step("answer")?,
    }
    Ok(())
}
