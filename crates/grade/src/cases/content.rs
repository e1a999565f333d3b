//! A case's files and a program's output, which may be too large to hold in memory.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::os::fd::AsRawFd;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use skep_run::{Error, Input, Job};
use skep_text::decode::{Encoding, ReadError};

/// Up to this size, an input or an output is handled in memory.
const MAX_IN_MEMORY: u64 = 1 << 20;
/// The same for a file that had to be rewritten, which is kept for all submissions.
const MAX_KEPT_IN_MEMORY: u64 = 64 << 10;
const BUFFER_BYTES: usize = 64 << 10;

#[derive(Clone, Debug)]
pub enum Content {
    /// Read when the case is run.
    File(PathBuf),
    /// Used as they are.
    Bytes(Vec<u8>),
}

/// Bytes, wherever they are.
#[derive(Clone, Copy)]
pub enum Data<'d> {
    Memory(&'d [u8]),
    Disk { path: &'d Path, length: u64 },
}

/// Keeps what is written to it: in memory, and beyond a size in a file with no name.
pub struct Spool {
    bytes: Vec<u8>,
    /// With the path by which this process can open it again.
    file: Option<(File, PathBuf)>,
    length: u64,
    max_in_memory: u64,
    error: Option<io::Error>,
}

/// How much of the way in which a file was saved is taken out of it.
#[derive(Clone, Copy, PartialEq)]
pub enum Reading {
    /// The encoding, the byte order mark and the line ends.
    Text,
    /// Only an encoding other than UTF-8.
    Exact,
    Binary,
}

/// The files of all cases. Each is looked at once, when it is first needed.
pub struct CaseFiles {
    reading: Reading,
    encoding: Encoding,
    prepared: HashMap<PathBuf, OnceLock<Result<Prepared, Error>>>,
}

#[derive(Default)]
struct Prepared {
    length: u64,
    /// In UTF-8, if the file is not fit as it is.
    rewritten: Option<Spool>,
    is_binary: bool,
    /// Where and why it could not be decoded, if it looks like text.
    doubt: Option<String>,
}

impl Default for Content {
    fn default() -> Self {
        Self::Bytes(Vec::new())
    }
}

impl<'d> Data<'d> {
    pub fn len(self) -> u64 {
        match self {
            Self::Memory(bytes) => bytes.len() as u64,
            Self::Disk { length, .. } => length,
        }
    }

    pub fn open(self) -> io::Result<Box<dyn BufRead + 'd>> {
        Ok(match self {
            Self::Memory(bytes) => Box::new(bytes),
            Self::Disk { path, length } => {
                let capacity = BUFFER_BYTES.min(length as usize + 1);
                Box::new(BufReader::with_capacity(capacity, File::open(path)?))
            }
        })
    }

    /// Has the job's work directory start with it.
    pub fn copy_in(self, job: &mut Job, name: &str) {
        match self {
            Self::Memory(bytes) => job.files.push((name.into(), bytes.into())),
            Self::Disk { path, .. } => job.copy_in_as.push((name.into(), path.into())),
        }
    }

    /// Makes it the job's standard input. A small file is read into `buffer`.
    pub fn as_input(self, job: &mut Job, buffer: &'d mut Vec<u8>) -> Result<Input<'d>, Error> {
        match self {
            Self::Memory(bytes) => Ok(Input::Bytes(bytes)),
            Self::Disk { path, length } if length <= MAX_IN_MEMORY => {
                *buffer = std::fs::read(path).map_err(Error::reading(path))?;
                Ok(Input::Bytes(buffer))
            }
            Self::Disk { path, .. } => {
                job.input_file = Some(path.into());
                Ok(Input::Empty)
            }
        }
    }
}

impl Default for Spool {
    fn default() -> Self {
        let max_in_memory = MAX_IN_MEMORY;
        Self { bytes: Vec::new(), file: None, length: 0, max_in_memory, error: None }
    }
}

impl Spool {
    /// Fails if not all could be kept, as on a full disk.
    pub fn data(&self) -> Result<Data<'_>, Error> {
        match (&self.error, &self.file) {
            (Some(error), _) => {
                Err(Error::Failed(format!("cannot write a temporary file: {error}")))
            }
            (None, Some((_, path))) => Ok(Data::Disk { path, length: self.length }),
            (None, None) => Ok(Data::Memory(&self.bytes)),
        }
    }

    fn keep(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.length += bytes.len() as u64;
        if self.file.is_none() && self.length > self.max_in_memory {
            let mut file = tempfile::tempfile()?;
            file.write_all(&std::mem::take(&mut self.bytes))?;
            let path = format!("/proc/self/fd/{}", file.as_raw_fd());
            self.file = Some((file, path.into()));
        }
        match &mut self.file {
            Some((file, _)) => file.write_all(bytes),
            None => self.bytes.write_all(bytes),
        }
    }
}

/// A write never fails, since the program would then be blamed for its broken pipe.
impl Write for Spool {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.error.is_none() {
            self.error = self.keep(bytes).err();
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl CaseFiles {
    pub fn new<'c>(
        contents: impl Iterator<Item = &'c Content>,
        reading: Reading,
        encoding: Encoding,
    ) -> Self {
        let prepared = contents.filter_map(|content| match content {
            Content::File(path) => Some((path.clone(), OnceLock::new())),
            Content::Bytes(_) => None,
        });
        Self { reading, encoding, prepared: prepared.collect() }
    }

    /// `content` must be one of those that this was made with.
    pub fn data<'s>(&'s self, content: &'s Content) -> Result<Data<'s>, Error> {
        let path = match content {
            Content::Bytes(bytes) => return Ok(Data::Memory(bytes)),
            Content::File(path) => path,
        };
        let prepare = || self.prepare(path).map_err(Error::reading(path));
        let prepared = self.prepared[path].get_or_init(prepare).as_ref().map_err(Error::clone)?;
        let as_it_is = Data::Disk { path, length: prepared.length };
        prepared.rewritten.as_ref().map_or(Ok(as_it_is), Spool::data)
    }

    /// Of a file that has been read: why it may not mean to a program what it does to its author.
    pub fn doubt(&self, content: &Content) -> Option<&str> {
        self.known(content)?.doubt.as_deref()
    }

    pub fn is_binary(&self, content: &Content) -> bool {
        self.known(content).is_some_and(|prepared| prepared.is_binary)
    }

    fn known(&self, content: &Content) -> Option<&Prepared> {
        let Content::File(path) = content else { return None };
        self.prepared.get(path)?.get()?.as_ref().ok()
    }

    fn prepare(&self, path: &Path) -> io::Result<Prepared> {
        let length = path.metadata()?.len();
        let (file, mut prepared) = (Data::Disk { path, length }, Prepared::default());
        prepared.length = length;
        if self.reading == Reading::Binary {
            return Ok(Prepared { is_binary: true, ..prepared });
        }
        let mut start = Vec::new();
        file.open()?.take(3).read_to_end(&mut start)?;
        let encoding = self.encoding.for_bytes(&start);
        let found = Scan::of(file.open()?)?;
        if found.has_nul && encoding.is_ascii_compatible() {
            return Ok(Prepared { is_binary: true, ..prepared });
        }
        let is_text = self.reading == Reading::Text;
        let is_plain = !found.has_other_than_ascii && encoding.is_ascii_compatible();
        let must_rewrite = !is_plain && encoding != Encoding::default()
            || is_text && (found.has_cr || start == "\u{feff}".as_bytes());
        if is_plain && !must_rewrite {
            return Ok(prepared);
        }
        let mut spool = Spool { max_in_memory: MAX_KEPT_IN_MEMORY, ..Spool::default() };
        let mut follows_cr = false;
        let decoded = encoding.decode_stream(file.open()?, |text| {
            let rest = text.strip_prefix('\n').filter(|_| follows_cr).unwrap_or(text);
            follows_cr = text.ends_with('\r');
            match (must_rewrite, is_text) {
                (false, _) => Ok(()),
                (true, true) => spool.write_all(plain_lines(rest).as_bytes()),
                (true, false) => spool.write_all(text.as_bytes()),
            }
        });
        match decoded {
            Ok(()) => prepared.rewritten = must_rewrite.then_some(spool),
            Err(ReadError::Io(error)) => return Err(error),
            Err(stray) => prepared.doubt = Some(stray.in_file(path)),
        }
        Ok(prepared)
    }
}

/// Which kinds of byte a file has.
#[derive(Default)]
struct Scan {
    has_cr: bool,
    has_nul: bool,
    has_other_than_ascii: bool,
}

impl Scan {
    fn of(mut file: impl BufRead) -> io::Result<Self> {
        let mut scan = Self::default();
        while let bytes @ [_, ..] = file.fill_buf()? {
            scan.has_cr |= bytes.contains(&b'\r');
            scan.has_nul |= bytes.contains(&0);
            scan.has_other_than_ascii |= !bytes.is_ascii();
            let length = bytes.len();
            file.consume(length);
        }
        Ok(scan)
    }
}

/// With a line feed at the end of each line.
pub fn plain_lines(text: &str) -> String {
    text.replace("\r\n", "\n").replace('\r', "\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    /// What a program would get of a file, and the doubt about it.
    fn read(bytes: &[u8], reading: Reading, encoding: &str) -> (Vec<u8>, Option<String>) {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, bytes).unwrap();
        let (content, mut got) = (Content::File(file.path().into()), Vec::new());
        let files = CaseFiles::new([&content].into_iter(), reading, encoding.parse().unwrap());
        files.data(&content).unwrap().open().unwrap().read_to_end(&mut got).unwrap();
        (got, files.doubt(&content).map(String::from))
    }

    #[test]
    fn a_file_reaches_the_program_in_utf_8() {
        for (bytes, reading, encoding, expected) in [
            (&b"\xe9\r\n"[..], Reading::Text, "cp1252", "é\n".as_bytes()),
            (b"\xe9\r\n", Reading::Exact, "cp1252", "é\r\n".as_bytes()),
            (b"\xe9\r\n", Reading::Binary, "cp1252", b"\xe9\r\n"),
            (b"\xe9\0\r", Reading::Text, "cp1252", b"\xe9\0\r"),
            (b"\xff\xfe\xe9\0\r\0", Reading::Text, "UTF-8", "é\n".as_bytes()),
            (b"a\0", Reading::Text, "UTF-16LE", b"a"),
            ("\u{feff}é".as_bytes(), Reading::Text, "GBK", "é".as_bytes()),
        ] {
            assert_eq!(read(bytes, reading, encoding), (expected.into(), None), "{bytes:?}");
        }
        let (got, doubt) = read(b"a\r\nb\n\xe9", Reading::Text, "UTF-8");
        assert_eq!(got, b"a\r\nb\n\xe9");
        assert!(doubt.unwrap().contains(":3: this file is not UTF-8"));
    }

    #[test]
    fn a_line_end_or_a_character_may_lie_across_two_reads() {
        let text = "é\r\nx".repeat(BUFFER_BYTES + 1);
        let expected = text.replace('\r', "").into_bytes();
        assert!(read(text.as_bytes(), Reading::Text, "UTF-8") == (expected, None));
    }
}
