//! One open file or pipe of a log, decompressed and decoded.

use std::fs::File;
use std::io::{self, Cursor, Read, Seek, SeekFrom};
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use flate2::read::MultiGzDecoder;
use serde::{Deserialize, Serialize};
use skep_text::decode::Encoding;
use skep_text::stream::StreamDecoder;

pub struct Stream {
    pub path: PathBuf,
    pub file: File,
    gzip: Option<Box<dyn Read>>,
    decoder: StreamDecoder,
    /// The first bytes, and how many have been read, both after decompression.
    head: Vec<u8>,
    pub position: u64,
    chunk: Vec<u8>,
}

/// A place in a log file, by which it is found again under any name. This is a stored format.
#[derive(Clone, Serialize, Deserialize)]
pub struct Bookmark {
    pub head: Vec<u8>,
    pub position: u64,
    pub inode: u64,
    pub modified: SystemTime,
}

const CHUNK: usize = 64 << 10;
const HEAD: usize = 1024;

const GZIP: &[u8] = b"\x1f\x8b";
/// Files that are no text, by their first bytes, and the command that makes text of each.
const UNREADABLE: [(&[u8], &str); 5] = [
    (b"\x28\xb5\x2f\xfd", "zstdcat"),
    (b"\xfd7zXZ\0", "xzcat"),
    (b"BZh91AY", "bzcat"),
    (b"PK\x03\x04", "unzip -p"),
    (b"LPKSHHRH", "journalctl -o json --file"),
];

impl Stream {
    pub fn open(path: &Path, encoding: Encoding) -> io::Result<Self> {
        File::open(path).map(|file| Self::new(path, file, encoding))
    }

    pub fn new(path: &Path, file: File, encoding: Encoding) -> Self {
        let (path, decoder) = (path.into(), StreamDecoder::new(encoding));
        Self { path, file, gzip: None, decoder, head: Vec::new(), position: 0, chunk: Vec::new() }
    }

    pub fn is_compressed(&self) -> bool {
        self.gzip.is_some()
    }

    /// Reads the next piece, and returns its length, which is zero at the end.
    pub fn fill(&mut self) -> io::Result<usize> {
        self.fill_up_to(CHUNK)
    }

    /// The text of the piece that was just read. A length of zero ends the text.
    pub fn text(&mut self, length: usize) -> &[u8] {
        self.decoder.decode(&self.chunk[..length])
    }

    pub fn bookmark(&self) -> io::Result<Bookmark> {
        let (meta, head) = (self.file.metadata()?, self.head.clone());
        Ok(Bookmark {
            head,
            position: self.position,
            inode: meta.ino(),
            modified: meta.modified()?,
        })
    }

    /// Whether the file no longer holds what was read up to the bookmark.
    pub fn was_cut(&self, mark: &Bookmark) -> io::Result<bool> {
        let mut head = vec![0; mark.head.len()];
        let is_whole = self.file.metadata()?.len() >= mark.position
            && self.file.read_exact_at(&mut head, 0).is_ok();
        Ok(!(self.is_compressed() || is_whole && head == mark.head))
    }

    /// Whether this file, which has not been read yet, starts with `head`. Reads that much.
    pub fn starts_with(&mut self, head: &[u8]) -> io::Result<bool> {
        Ok(self.skip_to(head.len() as u64)? && self.head == head)
    }

    /// Reads on to `position`. False if the file is shorter.
    pub fn skip_to(&mut self, position: u64) -> io::Result<bool> {
        if !self.is_compressed() && self.decoder.is_unchanged() {
            self.position = self.file.seek(SeekFrom::Start(position))?;
            return Ok(self.file.metadata()?.len() >= position);
        }
        while self.position < position {
            match self.fill_up_to((position - self.position).min(CHUNK as u64) as usize)? {
                0 => return Ok(false),
                length => _ = self.text(length),
            }
        }
        Ok(true)
    }

    fn fill_up_to(&mut self, most: usize) -> io::Result<usize> {
        self.chunk.resize(CHUNK, 0);
        let chunk = &mut self.chunk[..most];
        let length = match &mut self.gzip {
            Some(gzip) => gzip.read(chunk)?,
            None => self.file.read(chunk)?,
        };
        let read = &chunk[..length];
        if self.position == 0 && self.gzip.is_none() {
            if read.starts_with(GZIP) {
                let whole = Cursor::new(read.to_vec()).chain(self.file.try_clone()?);
                self.gzip = Some(Box::new(MultiGzDecoder::new(whole)));
                return self.fill_up_to(most);
            }
            if let Some((_, command)) = UNREADABLE.iter().find(|(start, _)| read.starts_with(start))
            {
                return Err(io::Error::other(format!(
                    "it is not text or gzip; pipe it through {command}"
                )));
            }
        }
        self.head.extend(read.iter().take(HEAD - self.head.len()));
        self.position += length as u64;
        Ok(length)
    }
}
