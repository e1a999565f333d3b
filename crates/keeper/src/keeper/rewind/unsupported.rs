//! Registers are saved only on x86-64, as JVMs are forked only there.

use std::convert::Infallible;
use std::io;

use skep_jail::sys::Child;

pub struct Threads<'g>(&'g Infallible);

impl<'g> Threads<'g> {
    pub fn stop_all(_: &'g Child) -> io::Result<Self> {
        Err(io::ErrorKind::Unsupported.into())
    }

    pub fn stop(&mut self) -> io::Result<()> {
        match *self.0 {}
    }

    pub fn resume(&mut self) -> io::Result<()> {
        match *self.0 {}
    }

    pub fn attend(&mut self) -> io::Result<bool> {
        match *self.0 {}
    }

    pub fn call(&mut self, _: libc::c_long, _: [u64; 3]) -> io::Result<()> {
        match *self.0 {}
    }

    pub fn fork(&mut self) -> io::Result<i32> {
        match *self.0 {}
    }

    pub fn add_filter(&mut self, _: &[u8]) -> io::Result<()> {
        match *self.0 {}
    }
}
