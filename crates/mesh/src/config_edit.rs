//! Adds a neighbour to the end of a `node.toml`, and leaves all that its owner wrote as it is.

use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};

use crate::config::{self, Config, Neighbour};
use crate::{Error, limits, text};

/// A table with which the file is known to be still right.
pub struct Addition {
    path: PathBuf,
    file: File,
    table: String,
}

impl Addition {
    pub fn prepare(folder: &Path, neighbour: &Neighbour) -> Result<Self, Error> {
        let (path, Neighbour { name, key, address, border }) =
            (folder.join(config::FILE), neighbour);
        let text = text::read(&path)?;
        if Config::parse(folder, &text)?.neighbours.iter().any(|other| other.name == *name) {
            return Err(Error::Invalid(format!("{path:?} has a neighbour called {name} already")));
        }
        let unfit = |why| Error::Invalid(format!("cannot add a neighbour to {path:?}: {why}"));
        if !text::read_bytes(&path, limits::TEXT_BYTES)?.ends_with(text.as_bytes()) {
            return Err(unfit("save it as UTF-8"));
        }
        let mut fields = format!("name = \"{name}\"\nkey = \"{key}\"\n");
        fields.extend(address.iter().map(|address| format!("address = \"{address}\"\n")));
        fields.extend(border.then_some("border = true\n"));
        let line_end = if text.contains("\r\n") { "\r\n" } else { "\n" };
        // The file may use either spelling, but not both.
        let tables = ["neighbour", "neighbor"]
            .map(|spelling| format!("\n[[{spelling}]]\n{fields}").replace('\n', line_end));
        let fits = |table: &String| {
            (text.len() + table.len()) as u64 <= limits::TEXT_BYTES
                && Config::parse(folder, &format!("{text}{table}")).is_ok()
        };
        let table = tables.into_iter().find(fits);
        let table =
            table.ok_or_else(|| unfit("it is full, or its neighbours are not [[tables]]"))?;
        let file = File::options().append(true).open(&path).map_err(Error::at("write", &path))?;
        Ok(Self { path, file, table })
    }

    pub fn write(mut self) -> Result<(), Error> {
        let length = self.file.metadata().map_err(Error::at("write", &self.path))?.len();
        let written =
            self.file.write_all(self.table.as_bytes()).and_then(|()| self.file.sync_all());
        // Half a table would keep the node from starting.
        written
            .inspect_err(|_| drop(self.file.set_len(length)))
            .map_err(Error::at("write", &self.path))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::SecretKey;

    #[test]
    fn a_neighbour_is_added_to_a_file_as_people_save_it() {
        let folder = tempfile::tempdir().unwrap();
        let (path, key) = (folder.path().join(config::FILE), || SecretKey::generate().public());
        let add = |content: &[u8]| {
            std::fs::write(&path, content).unwrap();
            let new = Neighbour { name: "c".parse()?, key: key(), address: None, border: true };
            Addition::prepare(folder.path(), &new)?.write()?;
            assert!(std::fs::read(&path).unwrap().starts_with(content));
            Ok::<_, Error>(Config::load(folder.path())?.neighbours.pop().unwrap().key == new.key)
        };
        let head = "name = 'a'\nlisten = '127.0.0.1:1'";
        let american = format!("{head}\n[[neighbor]]\nname = 'b'\nkey = '{}' # last", key());
        for text in [head.into(), format!("\u{feff}{head}\n").replace('\n', "\r\n"), american] {
            assert_eq!(add(text.as_bytes()), Ok(true), "{text}");
        }
        let wide: Vec<_> =
            format!("\u{feff}{head}").encode_utf16().flat_map(u16::to_le_bytes).collect();
        let inline = format!("{head}\nneighbour = []");
        for (content, why) in [(&wide[..], "save it as UTF-8"), (inline.as_bytes(), "[[tables]]")] {
            assert!(add(content).unwrap_err().to_string().contains(why));
            assert_eq!(std::fs::read(&path).unwrap(), content);
        }
    }
}
