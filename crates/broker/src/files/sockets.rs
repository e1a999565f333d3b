//! Unix sockets in a cell where Landlock cannot tell the guest's own from the host's.
//!
//! The guest itself may then neither bind nor connect by path. This checks that a path is in one of
//! its private folders, and has the cell's init make the call, since only that sees the same paths.

use std::ffi::OsStr;
use std::os::fd::AsFd;
use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path, PathBuf};

use rustix::io::Errno;
use skep_jail::network::Request;
use skep_jail::view::Node;

use crate::call::Buffer;
use crate::decide::{NOT_A_FILE, Need, Obstacle};
use crate::files::open::FileBroker;
use crate::files::resolve::ResolvedPath;
use crate::files::watch;
use crate::guest::{self, GuestReader};
use crate::net::address::read_raw;
use crate::net::connect::blocking_connect;
use crate::notify::{Notification, Reply};

impl FileBroker {
    pub fn bind(
        &mut self,
        waiting: &Notification,
        fd: i32,
        address: Buffer,
    ) -> Result<Reply, Errno> {
        let Ok((libc::AF_UNIX, raw)) = read_raw(&mut self.reader, waiting, address) else {
            return Ok(Reply::Continue);
        };
        let Some(name) = path_in(&raw) else { return Ok(Reply::Continue) };
        let folder = match name.is_absolute() {
            true => PathBuf::from("/"),
            false => self.reader.path_of(waiting, guest::WORKING_DIRECTORY)?,
        };
        let place = self.socket_path(waiting, folder.join(name), Need::Make)?;
        // The socket keeps the name as given, unless that takes a way that could leave the folder.
        let is_direct =
            place.links.is_empty() && !name.components().any(|it| it == Component::ParentDir);
        let name = if is_direct { name.into() } else { place.path.into() };
        let socket =
            self.reader.ask(waiting, move |context, it| guest::descriptor(context, it, fd))?;
        self.context
            .ask_init(&Request::Bind { folder, name }, &[socket.as_fd()])
            .map(|_| Reply::Done)
    }

    /// Answers, and says so, if the address is a Unix socket's.
    pub fn connect(&mut self, waiting: &Notification, fd: i32, address: Buffer) -> bool {
        let Ok((libc::AF_UNIX, raw)) = read_raw(&mut self.reader, waiting, address) else {
            return false;
        };
        let found = path_in(&raw).map(|name| {
            let path = match name.is_absolute() {
                true => name.into(),
                false => self.reader.path_of(waiting, guest::WORKING_DIRECTORY)?.join(name),
            };
            let place = self.socket_path(waiting, path, Need::Write)?;
            place.found.and(self.context.root.look(&place.path, false))
        });
        let (file, socket) = match found.transpose() {
            Ok(file) => (
                file,
                self.reader.ask(waiting, move |context, it| guest::descriptor(context, it, fd)),
            ),
            Err(errno) => (None, Err(errno)),
        };
        let request =
            Request::ConnectUnix { abstract_name: raw.get(1..).unwrap_or_default().into() };
        let context = self.context.clone();
        blocking_connect(&self.context, *waiting, socket, move |socket| {
            let fds = Vec::from_iter([socket].into_iter().chain(&file).map(AsFd::as_fd));
            context.ask_init(&request, &fds).map(drop)
        });
        true
    }

    fn socket_path(
        &mut self,
        waiting: &Notification,
        path: PathBuf,
        need: Need,
    ) -> Result<ResolvedPath, Errno> {
        let place =
            watch::locate(&self.context, waiting, &mut self.reader, path, need != Need::Make);
        match self.context.view.covering(&place.path) {
            Some((_, Node::Private { .. }))
                if place.found.is_ok() || place.found == Err(Errno::NOENT) =>
            {
                Ok(place)
            }
            Some((_, Node::Host { .. })) if need == Need::Make || place.found.is_ok() => {
                Err(self.refuse(need, &place, Obstacle::Never(NOT_A_FILE)))
            }
            _ => place.found.and(Err(Errno::ACCESS)),
        }
    }
}

/// The path in a `sun_path`, unless that is empty or abstract.
fn path_in(raw: &[u8]) -> Option<&Path> {
    let name = raw.split(|&byte| byte == 0).next().filter(|name| !name.is_empty())?;
    Some(Path::new(OsStr::from_bytes(name)))
}
