//! How making a cell fails. A guest's own failure is never an error: it is an `Ending`.

use std::fmt::Display;
use std::io;

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Serialize, Deserialize, thiserror::Error)]
pub enum Error {
    /// The plan asks for what cannot be enforced, or for what is not there.
    #[error("{0}")]
    Refused(String),
    /// A file is no longer the one that was looked at. Another try may succeed.
    #[error("{0} changed while the cell was being made")]
    Changed(String),
    #[error("{0}")]
    Failed(String),
}

/// A failed step, for code that must not allocate.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Failure<'a> {
    pub step: &'a str,
    pub errno: i32,
    need: Option<Need>,
}

/// What a step needs of the system, which with the errno tells the remedy.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub enum Need {
    Namespaces,
    /// A `/proc` of which no part is covered.
    WholeProc,
    /// The one seccomp listener that a process can have.
    Listener,
}

/// Names the step that a system call belongs to.
pub trait Step<T>: Sized {
    /// `what` completes "cannot …".
    fn step(self, what: &'static str) -> Result<T, Failure<'static>>;

    /// As [`step`](Self::step), for a step that some systems forbid.
    fn step_needing(self, need: Need, what: &'static str) -> Result<T, Failure<'static>> {
        self.step(what).map_err(|failure| Failure { need: Some(need), ..failure })
    }

    /// As [`step`](Self::step), for a step that acts on `subject`.
    fn step_on(self, what: &'static str, subject: impl Display) -> Result<T, Error> {
        self.step(what)
            .map_err(|failure| Failure { step: &format!("{what} {subject}"), ..failure }.into())
    }
}

impl<T, E: Into<io::Error>> Step<T> for Result<T, E> {
    fn step(self, step: &'static str) -> Result<T, Failure<'static>> {
        self.map_err(|error| {
            let error: io::Error = error.into();
            let errno = error.raw_os_error().unwrap_or(match error.kind() {
                io::ErrorKind::UnexpectedEof => libc::EPIPE,
                io::ErrorKind::InvalidInput => libc::EINVAL,
                _ => libc::EIO,
            });
            Failure { step, errno, need: None }
        })
    }
}

impl From<Failure<'_>> for Error {
    fn from(Failure { step, errno, need }: Failure) -> Self {
        let cause = io::Error::from_raw_os_error(errno);
        let remedy = match (need, errno) {
            (Some(Need::Namespaces), libc::EPERM | libc::EACCES) => FORBIDDEN,
            (Some(Need::Namespaces), libc::ENOSPC | libc::EUSERS) => EXHAUSTED,
            (Some(Need::WholeProc), libc::EPERM) => MASKED_PROC,
            (Some(Need::Listener), libc::EBUSY) => OUTER_LISTENER,
            (_, libc::ENOSYS) => {
                "\nskep needs Linux 6.1 or later, with no outer filter on this call"
            }
            _ => "",
        };
        Self::Failed(format!("cannot {step}: {cause}{remedy}"))
    }
}

const FORBIDDEN: &str = "\nthis system forbids namespaces to this user; allow them with \
    `sysctl kernel.unprivileged_userns_clone=1` (Debian) or with the AppArmor profile in skep's \
    manual (Ubuntu); or use `--isolation landlock`, which needs none and suits a container";
const OUTER_LISTENER: &str = "\nanother program already takes this process's seccomp notifications, \
    and the kernel allows only one; on WSL2, set `networkingMode=nat` in .wslconfig and run \
    `wsl --shutdown`; in LXD or Incus, turn off the container's `security.syscalls.intercept` options";
const EXHAUSTED: &str = "\nraise the limits in /proc/sys/user/max_*_namespaces, or use \
    `--isolation landlock`, which needs none";
const MASKED_PROC: &str = "\nparts of /proc are covered, as in a container, so the kernel allows \
    no new one; start the container with `--security-opt systempaths=unconfined`, or use \
    `--isolation landlock`";
