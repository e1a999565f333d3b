//! Gives a cell to a supervisor, has it watched to its end, and then removes or keeps it.

use std::os::fd::{AsFd, OwnedFd};
use std::time::{Duration, Instant};

use skep_channel::Socket;
use skep_jail::{Exit, sys};

use super::cell::LiveCell;
use super::pool::Pool;
use super::rewind;
use super::watch::Watch;
use crate::liveness::STEP;
use crate::log::log;
use crate::protocol::{Ending, Offer, Order, Reply};

/// Removing a cell would compete with its supervisor, which has a result to deliver. It waits so long.
const DELIVERY: Duration = Duration::from_millis(3);
/// Or so long, if the job goes on in another cell.
const NEXT_CELL: Duration = Duration::from_millis(20);

/// With `thorough`, the cell's processes are gone before its ending is sent. A cold keeper has no
/// `pool`.
pub fn serve(
    supervisor: &Socket,
    mut cell: LiveCell,
    control: OwnedFd,
    thorough: bool,
    pool: Option<&Pool>,
) {
    let offer = Offer {
        view: cell.view.clone(),
        id: cell.id,
        enforced: cell.enforced.clone(),
        gate: cell.gate,
        disk: cell.plan.disk,
        rewinds: cell.plan.rewinds,
    };
    let is_resident = cell.plan.resident.is_some() && !thorough;
    let mut ends = std::mem::take(&mut cell.ends);
    let mut watch = Watch::new(&cell, supervisor, control, thorough);
    let own = [cell.code.as_fd(), cell.work.as_fd(), cell.guest.as_fd()];
    let fds: Vec<_> = own.into_iter().chain(ends.iter().map(AsFd::as_fd)).collect();
    if supervisor.send(&Reply::Cell(offer), &fds).is_err() {
        return;
    }
    if !is_resident && !cell.plan.rewinds {
        // The guest must see the end of a stream when the supervisor closes it.
        ends.clear();
    }
    if cell.plan.rewinds {
        // Nor must a call wait for a gate that has gone.
        ends.truncate(4);
    }
    let mut unstocked = pool;
    let ending = watch.run(|| {
        if let Some(pool) = unstocked.take_if(|_| !is_resident) {
            pool.restock(&cell.plan);
        }
    });
    let quiet_until = watch.quiet_until();
    drop(watch);
    if let Some(Ok(first)) = ending.as_ref().filter(|_| cell.plan.rewinds && pool.is_some()) {
        rewind::serve(supervisor, &cell, &ends[2..4], *first);
    } else if let Some(ending) = ending {
        let _ = supervisor.send(&ending, &[]);
        match (ending, pool) {
            (Err(error), _) => log(format!("a job failed: {error}")),
            (Ok(ending), Some(pool)) if is_resident && is_kept(supervisor, &ending, &ends) => {
                cell.ends = ends;
                return pool.put_back(cell);
            }
            _ if thorough => {}
            // The supervisor closes its socket before it exits. Wait, so that removing the cell
            // does not compete with its exit.
            _ => std::thread::sleep(if cell.plan.is_followed { NEXT_CELL } else { DELIVERY }),
        }
    }
    cell.kill();
    if let Some(pool) = unstocked {
        if let Some(moment) = quiet_until {
            std::thread::sleep(moment.saturating_duration_since(Instant::now()));
        }
        pool.restock(&cell.plan);
    }
}

/// Whether a resident cell may serve another job: its supervisor says so in good time, and no byte
/// of this job is left in its job socket or standard streams.
fn is_kept(supervisor: &Socket, ending: &Ending, ends: &[OwnedFd]) -> bool {
    ending.limit.is_none()
        && matches!(ending.exit, Exit::Code(_))
        && sys::readable(supervisor, Some(STEP * 4))
        && matches!(supervisor.receive(), Ok((Order::Keep, _)))
        && ends.iter().take(4).all(|end| rustix::io::ioctl_fionread(end) == Ok(0))
}
