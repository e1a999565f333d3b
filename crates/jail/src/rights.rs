//! What a guest may do with a file, and which file that is.

use std::ops::BitOr;

use rustix::fs::{FileType, Stat};
use serde::{Deserialize, Serialize};

/// What may be done besides reading.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Rights {
    pub write: bool,
    /// Map as a native library.
    pub load: bool,
    /// Start as a program.
    pub exec: bool,
}

/// Tells a file from another that later takes its name.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Identity {
    device: u64,
    inode: u64,
    pub is_directory: bool,
}

impl Rights {
    pub const READ: Self = Self { write: false, load: false, exec: false };
    pub const WRITE: Self = Self { write: true, ..Self::READ };
    pub const LOAD: Self = Self { load: true, ..Self::READ };
    pub const EXEC: Self = Self { exec: true, ..Self::LOAD };
}

impl BitOr for Rights {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self {
            write: self.write | other.write,
            load: self.load | other.load,
            exec: self.exec | other.exec,
        }
    }
}

impl Identity {
    pub fn of(status: &Stat) -> Self {
        let is_directory = FileType::from_raw_mode(status.st_mode) == FileType::Directory;
        Self { device: status.st_dev, inode: status.st_ino, is_directory }
    }
}
