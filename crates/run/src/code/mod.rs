//! A guest's code, held in memory from the moment it is read.

mod class_path;
mod main_class;
mod source;
mod target;
pub mod tree;

use std::io::Write;
use std::path::Path;

use skep_jail::files::Folder;
use skep_jail::view::CODE;

use crate::Error;
pub use class_path::{Loader, expand_wildcards, with_dependencies};
pub use source::{Source, file_name_for};
pub use target::{Loaded, load, project};

/// The most code that one job may have, in bytes and in files. Real class paths are far smaller.
pub const MAX_BYTES: u64 = 1 << 30;
pub const MAX_FILES: usize = 200_000;

/// A class path.
#[derive(Clone, Debug, Default)]
pub struct Code {
    /// The first is the guest's target, in which its main class is looked for.
    pub parts: Vec<Part>,
}

#[derive(Clone, Debug)]
pub enum Part {
    /// `name` is the jar's file name.
    Jar { name: String, bytes: Vec<u8> },
    /// Classes and resources, by their paths beneath a folder.
    Files(Vec<(String, Vec<u8>)>),
}

impl Code {
    /// Copies the code into a cell, and returns the class path as the cell sees it.
    pub(crate) fn install(&self, folder: &Folder) -> Result<Vec<String>, Error> {
        let write = |path: &str, bytes: &[u8]| {
            let written =
                folder.create(Path::new(path), 0o644).and_then(|mut file| file.write_all(bytes));
            written.map_err(|error| {
                Error::Rejected(format!("cannot copy {path:?} into the cell: {error}"))
            })
        };
        for (part, path) in self.parts.iter().zip(self.places()) {
            match part {
                Part::Jar { bytes, .. } => write(&path, bytes)?,
                Part::Files(files) => {
                    folder
                        .make_folder(path.as_ref())
                        .map_err(Error::doing("copy code into the cell"))?;
                    for (name, bytes) in files {
                        if name.split('/').any(|step| matches!(step, "" | "." | "..")) {
                            return Err(Error::Rejected(format!(
                                "{name:?} is not a path beneath the class path"
                            )));
                        }
                        write(&format!("{path}/{name}"), bytes)?;
                    }
                }
            }
        }
        Ok(self.places().map(|place| format!("{CODE}/{place}")).collect())
    }

    /// Each jar has a folder to itself, where its manifest's own class path finds nothing.
    fn places(&self) -> impl Iterator<Item = String> {
        self.parts.iter().enumerate().map(|(index, part)| match part {
            Part::Jar { name, .. } => format!("{index}/{}", name.replace(['/', ':', '\0'], "_")),
            Part::Files(_) => index.to_string(),
        })
    }
}
