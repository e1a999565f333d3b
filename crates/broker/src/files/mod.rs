//! Calls that name files: those that the guest makes itself are watched, the rest are brokered.

mod broker;
mod change;
mod place;
mod rights;
mod root;

use std::path::{Component, Path, PathBuf};

use rustix::fs::OFlags;
use rustix::io::Errno;
use skep_jail::view::CODE;

use super::call::{Change, FileCall, Name};
use super::listener::{Notification, Reply};
use super::net::Relay;
use super::task::{Direct, Held, Sight};
use super::{Act, Attempt, Need, Shared};
pub use broker::{FileBroker, Running};
pub use place::Place;
pub use root::{Root, again};

/// Lets the guest make a call itself, and gives what the gate should then hear of it.
pub fn watch(
    shared: &Shared,
    waiting: &Notification,
    call: FileCall,
    sight: &mut impl Sight,
    relay: Option<&Relay>,
) -> Vec<Attempt> {
    let mut attempts = Vec::new();
    let mut consider = |name: Name, need: &dyn Fn(&Place) -> Need| {
        let path = sight.path(waiting, name)?;
        // Most of what a short job touches is its own code, which is not worth a search.
        if matches!(call, FileCall::Look(_) | FileCall::Open { .. }) && is_reading_code(call, &path)
        {
            return Ok(None);
        }
        let place = locate(shared, waiting, sight, path, name.follow);
        let (need, obstacle) = (need(&place), shared.obstacle(need(&place), &place));
        attempts.extend(shared.attempt(need, &place, obstacle));
        Ok(Some((place, obstacle)))
    };
    let found: Result<_, Errno> = match call {
        FileCall::Open { name, flags, .. } => {
            consider(name, &|place| rights::need_of_open(flags, place))
        }
        FileCall::Look(name) => consider(name, &|_| Need::Look),
        FileCall::Exec(name) => consider(name, &|_| Need::Exec),
        FileCall::Touch(name) | FileCall::Change(name, Change::Truncate(_)) => {
            consider(name, &|_| Need::Write)
        }
        FileCall::Change(name, Change::Remove { .. }) => consider(name, &|_| Need::Remove),
        FileCall::Change(name, _) => {
            consider(name, &|place| rights::need_of_new_name(place, false))
        }
        FileCall::Rename { from, to, .. } => consider(from, &|_| Need::Remove)
            .and_then(|_| consider(to, &|place| rights::need_of_new_name(place, true))),
        FileCall::Link { from, to } => consider(from, &|_| Need::Look)
            .and_then(|_| consider(to, &|place| rights::need_of_new_name(place, false))),
    };
    let reply = match (call, found) {
        (FileCall::Exec(_), _) if !shared.view.may_exec() => Reply::Fail(Errno::ACCESS),
        // A call that continued could start a program, so none does without having been allowed.
        (FileCall::Exec(_), Ok(Some((place, obstacle)))) => match place.found {
            Ok(_)
                if obstacle.is_none()
                    && allows(shared, relay, &[Act::Exec(&shared.name(&place))]) =>
            {
                Reply::Continue
            }
            Ok(_) => Reply::Fail(Errno::ACCESS),
            Err(errno) => Reply::Fail(errno),
        },
        (FileCall::Exec(_), other) => Reply::Fail(other.err().unwrap_or(Errno::ACCESS)),
        (FileCall::Open { flags, .. }, Ok(Some((place, _)))) => {
            leave_to_guest(waiting, sight, &place, flags)
        }
        _ => Reply::Continue,
    };
    if shared.listener.reply(waiting, reply) { attempts } else { Vec::new() }
}

/// Lets the guest map a file for execution, which its mount may refuse.
pub fn watch_load(shared: &Shared, waiting: &Notification, fd: i32) {
    let path = Direct.path_of(waiting, Held::Descriptor(fd)).ok().filter(|path| path.is_absolute());
    let (true, Some(path)) = (shared.listener.reply(waiting, Reply::Continue), path) else {
        return;
    };
    // A library that was unpacked and deleted at once still counts as in the folder where it was.
    let place = Place::of_open_file(path);
    let obstacle = shared.obstacle(Need::Load, &place);
    if obstacle.is_none() {
        shared.terms.decide.loaded(&place.path);
    }
    shared
        .attempt(Need::Load, &place, obstacle)
        .into_iter()
        .for_each(|attempt| shared.terms.decide.tried(attempt));
}

fn locate(
    shared: &Shared,
    waiting: &Notification,
    sight: &mut impl Sight,
    path: PathBuf,
    follow: bool,
) -> Place {
    Place::find(&shared.root, path, follow, |held| sight.path_of(waiting, held).ok())
}

/// Asks the gate, which first hears of whatever the guest sent before this call.
fn allows(shared: &Shared, relay: Option<&Relay>, acts: &[Act]) -> bool {
    relay.inspect(|relay| relay.flush());
    shared.terms.decide.allows(acts)
}

fn is_reading_code(call: FileCall, path: &Path) -> bool {
    let writes = matches!(call, FileCall::Open { flags, .. } if flags.intersects(OFlags::ACCMODE | OFlags::CREATE));
    !writes && path.starts_with(CODE) && !path.components().any(|part| part == Component::ParentDir)
}

/// A cell's /proc has only processes. The JDK needs two more files there, and gets copies.
fn leave_to_guest(
    waiting: &Notification,
    sight: &mut impl Sight,
    place: &Place,
    flags: OFlags,
) -> Reply {
    let content = match place.path.to_str().filter(|_| !flags.intersects(OFlags::ACCMODE)) {
        // It uses IPv6 only if this has a line.
        Some("/proc/net/if_inet6") => {
            Ok(b"00000000000000000000000000000001 01 80 10 80       lo\n".into())
        }
        Some("/proc/mounts") => sight.mounts(waiting),
        _ => return Reply::Continue,
    };
    let copy = content.and_then(|content| root::sealed(&content));
    copy.map_or_else(Reply::Fail, |file| Reply::Open {
        file,
        close_on_exec: flags.contains(OFlags::CLOEXEC),
    })
}
