//! The keeper: the parent of one template and of all its cells.
//!
//! It stays in the caller's namespaces, sees plans but no guest's bytes, and has a thread for
//! each live cell. A warm one listens on a socket until it is idle, stale or told to stop. A cold
//! one serves a single cell to the process that started it.

mod disk;
mod factory;
mod helpers;
mod listener;
mod meter;
mod pool;
mod site;
mod watch;

use std::os::fd::{AsFd, OwnedFd};

use skep_channel::Socket;
use skep_jail::view::Base;
use skep_jail::{Error, Step, sys};

use crate::protocol::{KeeperConfig, Offer, Reply, Request};
use factory::{Built, Factory};

/// The first argument of the `skep` binary that makes it a keeper.
pub const ARGUMENT: &str = "__keeper";

/// Tells what the cells of a tenant need, from what the supervisor said of it.
pub type Describe = fn(&[u8]) -> Result<Base, Error>;

/// Runs a keeper. Call it first in `main`, in a process that a supervisor started.
pub fn main(describe: Describe) -> ! {
    sys::exit(if run(describe).is_ok() { 0 } else { 125 })
}

fn run(describe: Describe) -> Result<(), Error> {
    let socket = Socket::from(sys::take_inherited_socket().step("take the socket")?);
    // Whatever the first caller ignored or blocked must not reach later callers' guests.
    sys::reset_signals();
    let terminated = sys::catch_termination().step("catch signals")?;
    rustix::process::umask(rustix::fs::Mode::from(0o022));
    rustix::process::chdir("/").step("leave the launch directory")?;
    rustix::thread::set_name(c"skep-keeper").step("name the keeper")?;
    let (config, _): (KeeperConfig, _) = socket.receive().step("read the config")?;
    if let Some(address) = &config.address {
        return listener::run(&config, address, describe, socket, terminated);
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
        Ok(cell) => hand_over(&socket, cell, control, true, || ()),
        Err(error) => socket.send(&Reply::Failed(error), &[]).step("answer")?,
    }
    Ok(())
}

/// Gives a cell to a supervisor, watches it to its end, and removes it. `restock` is called when
/// making another cell would least delay this one.
fn hand_over(
    supervisor: &Socket,
    mut cell: Built,
    control: OwnedFd,
    thorough: bool,
    restock: impl FnOnce(),
) {
    let offer = Offer {
        view: cell.view.clone(),
        id: cell.id,
        enforced: cell.enforced.clone(),
        gate: cell.gate,
        disk: cell.plan.disk,
    };
    let ends = std::mem::take(&mut cell.ends);
    let watch = watch::Watch::new(&cell, supervisor, control, thorough);
    let folders = [cell.code.as_fd(), cell.work.as_fd()];
    let fds: Vec<_> = folders.into_iter().chain(ends.iter().map(AsFd::as_fd)).collect();
    if supervisor.send(&Reply::Cell(offer), &fds).is_ok() {
        drop(ends);
        watch.run(restock);
    }
}
