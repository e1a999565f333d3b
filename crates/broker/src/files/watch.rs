//! Lets the guest make a call on a file itself, and works out what the gate should hear of it.

use std::os::unix::fs::FileExt;
use std::path::{Component, Path, PathBuf};

use rustix::fs::OFlags;
use rustix::io::Errno;
use skep_jail::view::{CODE, Node};

use crate::call::{Change, FileCall, PathArg};
use crate::container::call::Query;
use crate::context::Context;
use crate::decide::{Act, Attempt, Need, Obstacle};
use crate::files::resolve::ResolvedPath;
use crate::files::rights;
use crate::guest::{self, DirectReader, GuestReader, OpenFile};
use crate::net::relay::Relay;
use crate::notify::{Notification, Reply};
use crate::system_files;

/// Lets the guest make a call itself, and gives what the gate should then hear of it.
pub fn watch(
    context: &Context,
    waiting: &Notification,
    call: FileCall,
    reader: &mut impl GuestReader,
    relay: Option<&Relay>,
) -> Vec<Attempt> {
    let mut attempts = Vec::new();
    let query = Query::of(waiting);
    let mut consider = |name: PathArg, need: &dyn Fn(&ResolvedPath) -> Need| {
        let path = reader.path(waiting, name)?;
        // Most of what a short job touches is its own code, which is not worth a search.
        if matches!(call, FileCall::Look(_) | FileCall::Open { .. }) && is_reading_code(call, &path)
        {
            return Ok(None);
        }
        let place = locate(context, waiting, reader, path, name.follow);
        let (need, obstacle) = (need(&place), context.obstacle(need(&place), &place));
        attempts.extend(context.attempt(need, &place, obstacle));
        Ok(Some((place, obstacle)))
    };
    let found: Result<_, Errno> = match call {
        FileCall::Open { name, flags, .. } => {
            consider(name, &|place| rights::need_of_open(flags, place))
        }
        FileCall::Look(name) => consider(name, &|place| rights::need_of_query(query, place)),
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
        (FileCall::Exec(_), _) if !context.view.may_exec() => Reply::Fail(Errno::ACCESS),
        // A call that continued could start a program, so none does without having been allowed.
        (FileCall::Exec(_), Ok(Some((place, obstacle)))) => match place.found {
            Ok(_)
                if obstacle.is_none()
                    && allows(context, relay, &[Act::Exec(&context.name(&place))]) =>
            {
                Reply::Continue
            }
            Ok(_) => Reply::Fail(Errno::ACCESS),
            Err(errno) => Reply::Fail(errno),
        },
        (FileCall::Exec(_), other) => Reply::Fail(other.err().unwrap_or(Errno::ACCESS)),
        (FileCall::Open { flags, .. }, Ok(Some((place, _)))) => {
            leave_to_guest(context, waiting, reader, &place, flags)
        }
        // A blank covers what is denied. git would take that for a changed or deleted file, and
        // commit it. It passes over a file that it may not look at.
        (FileCall::Look(_), Ok(Some((place, Some(Obstacle::Denied)))))
            if is_blank(context, &place) && is_git(context, waiting, reader) =>
        {
            Reply::Fail(Errno::ACCESS)
        }
        (FileCall::Look(_), Ok(Some((place, _)))) => query
            .and_then(|query| query_system_file(context, waiting, reader, &place.path, query))
            .map_or(Reply::Continue, |reply| reply.unwrap_or_else(Reply::Fail)),
        _ => Reply::Continue,
    };
    if context.listener.reply(waiting, reply) { attempts } else { Vec::new() }
}

/// Lets the guest map a file for execution, which its mount may refuse.
pub fn watch_load(context: &Context, waiting: &Notification, fd: i32) {
    let path = DirectReader
        .path_of(waiting, OpenFile::Descriptor(fd))
        .ok()
        .filter(|path| path.is_absolute());
    let (true, Some(path)) = (context.listener.reply(waiting, Reply::Continue), path) else {
        return;
    };
    // A library that was unpacked and deleted at once still counts as in the folder where it was.
    let place = ResolvedPath::of_open_file(path);
    let obstacle = context.obstacle(Need::Load, &place);
    if obstacle.is_none() {
        context.policy.decide.loaded(&place.path);
    }
    context
        .attempt(Need::Load, &place, obstacle)
        .into_iter()
        .for_each(|attempt| context.policy.decide.tried(attempt));
}

pub fn locate(
    context: &Context,
    waiting: &Notification,
    reader: &mut impl GuestReader,
    path: PathBuf,
    follow: bool,
) -> ResolvedPath {
    ResolvedPath::find(&context.root, path, follow, |held| reader.path_of(waiting, held).ok())
}

/// Asks the gate, which first hears of whatever the guest sent before this call.
pub fn allows(context: &Context, relay: Option<&Relay>, acts: &[Act]) -> bool {
    relay.inspect(|relay| relay.flush());
    context.policy.decide.allows(acts)
}

fn is_blank(context: &Context, place: &ResolvedPath) -> bool {
    matches!(context.view.covering(&place.path), Some((_, Node::Blank { .. })))
}

/// A guest can take any name, so this must choose only between harmless answers.
fn is_git(context: &Context, waiting: &Notification, reader: &mut impl GuestReader) -> bool {
    let status = reader.inspect(context, waiting, |_, waiting| guest::read_status(waiting));
    status.is_ok_and(|status| status.starts_with(b"Name:\tgit\n"))
}

fn is_reading_code(call: FileCall, path: &Path) -> bool {
    let writes = matches!(call, FileCall::Open { flags, .. } if flags.intersects(OFlags::ACCMODE | OFlags::CREATE));
    !writes && path.starts_with(CODE) && !path.components().any(|part| part == Component::ParentDir)
}

/// Lets the guest open a file itself, unless it is one that the broker makes up.
pub fn leave_to_guest(
    context: &Context,
    waiting: &Notification,
    reader: &mut impl GuestReader,
    place: &ResolvedPath,
    flags: OFlags,
) -> Reply {
    let only_reads = !flags.intersects(OFlags::ACCMODE | OFlags::DIRECTORY);
    match only_reads.then(|| system_files::open(context, waiting, reader, &place.path)).flatten() {
        Some(Ok(file)) => Reply::Open { file, close_on_exec: flags.contains(OFlags::CLOEXEC) },
        Some(Err(errno)) => Reply::Fail(errno),
        None => Reply::Continue,
    }
}

/// Answers `stat` or `access`, if the file is one that the broker makes up.
pub fn query_system_file(
    context: &Context,
    waiting: &Notification,
    reader: &mut impl GuestReader,
    path: &Path,
    query: Query,
) -> Option<Result<Reply, Errno>> {
    let file = system_files::open(context, waiting, reader, path)?;
    Some(file.and_then(|file| match query {
        Query::Access(mode) if mode & !(libc::R_OK as u32) == 0 => Ok(Reply::Done),
        Query::Link(_) => Err(Errno::INVAL),
        _ => {
            let (address, answer) = query.describe(&file)?;
            let memory = reader.inspect(context, waiting, guest::memory)?;
            memory.write_all_at(&answer, address).map(|()| Reply::Done).map_err(|_| Errno::FAULT)
        }
    }))
}
