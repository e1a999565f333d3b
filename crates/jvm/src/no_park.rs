//! Parking is written for x86-64. Elsewhere no template is made, and every job starts cold.

use skep_jail::template::OpenFile;
use skep_jail::{Error, Failure};

pub fn park_others(_: std::os::fd::RawFd) -> Result<Vec<OpenFile>, Error> {
    Err(Error::Refused("a JVM can be forked only on x86-64".into()))
}

pub fn revive(_: bool) -> Result<(), Failure<'static>> {
    Ok(())
}

pub fn release() {}
