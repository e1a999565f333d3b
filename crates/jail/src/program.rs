//! The simplest tenant: any Linux program, started with `execve`.

use std::ffi::OsString;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use serde::{Deserialize, Serialize};

use crate::template::{Revival, Template};
use crate::view::{Base, ENVIRONMENT, loader};
use crate::{Note, sys};

/// The job message for this tenant.
#[derive(Serialize, Deserialize)]
pub struct Command {
    pub program: OsString,
    /// All arguments, from the program's own name on.
    pub args: Vec<OsString>,
    pub env: Vec<(OsString, OsString)>,
    /// Send standard error down standard output's pipe, which keeps their order.
    pub merge_streams: bool,
    /// A file in the cell to take the place of standard input's pipe.
    pub input: Option<PathBuf>,
    /// The size of the stack, in place of the one that the caller would give.
    pub stack: Option<u64>,
}

/// The system's libraries, and the data that they and their programs read.
pub fn base() -> Base {
    Base {
        load: loader::SYSTEM_LIBRARIES.map(PathBuf::from).into(),
        read: [
            "/usr/share",
            "/etc/alternatives",
            "/etc/ssl/certs/ca-certificates.crt",
            "/etc/ssl/openssl.cnf",
        ]
        .map(PathBuf::from)
        .into(),
        ..Base::default()
    }
}

/// Sets a tenant's standard streams as its job asks.
pub fn redirect(input: Option<&Path>, merge_streams: bool) -> std::io::Result<()> {
    if let Some(path) = input {
        rustix::stdio::dup2_stdin(std::fs::File::open(path)?)?;
    }
    if merge_streams {
        rustix::stdio::dup2_stderr(std::io::stdout())?;
    }
    Ok(())
}

/// Runs a template for programs.
pub fn host(template: &Template) -> ! {
    let inside = template.serve(Revival::NONE);
    let error = (|| {
        inside.limit_threads()?;
        inside.socket.send(&Vec::<u8>::new(), &[])?;
        let (job, _) = inside.socket.receive::<Command>()?;
        redirect(job.input.as_deref(), job.merge_streams)?;
        if job.stack.is_some() {
            let limit = Rlimit { current: job.stack, ..getrlimit(Resource::Stack) };
            setrlimit(Resource::Stack, limit)?;
        }
        let (name, args) = job.args.split_first().ok_or(std::io::ErrorKind::InvalidInput)?;
        let mut command = std::process::Command::new(job.program);
        Err::<(), _>(
            command.arg0(name).args(args).env_clear().envs(ENVIRONMENT).envs(job.env).exec(),
        )
    })();
    let errno = error.err().and_then(|error| error.raw_os_error()).unwrap_or(libc::EIO);
    inside.note(Note { kind: Note::NOT_STARTED, value: errno as u8 });
    sys::exit(126)
}
