//! One log: a file, a file that is followed through rotation, or a pipe.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, ErrorKind, Seek};
use std::os::fd::AsFd;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, SystemTime};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use skep_text::decode::Encoding;

use super::files::{identity, unreadable};
use super::rotation;
use super::stream::{Bookmark, Stream};

pub struct Source {
    /// `None` for standard input.
    pub path: Option<PathBuf>,
    pub is_pipe: bool,
    /// That of the file that was opened first.
    pub identity: (u64, u64),
    /// Things that may have cost lines, which the user must be told.
    pub losses: Vec<String>,
    /// Its size and the time at which it was last written, when it was opened.
    pub length: u64,
    pub modified: SystemTime,
    follows: bool,
    encoding: Encoding,
    stream: Stream,
    /// The files to read after this one.
    later: VecDeque<Stream>,
    /// Whether the file cannot be read any further.
    is_spent: bool,
    /// The place that was reached in the file before, until a later one has given a byte.
    earlier: Option<Bookmark>,
    /// When bytes last came, or a new file was first seen.
    active: Instant,
    is_idle: bool,
    /// The file before this one, with its length when it was left.
    previous: Option<(File, u64)>,
}

pub enum Piece<'a> {
    Text(&'a [u8]),
    /// Nothing for now.
    Nothing,
    /// Nothing yet, but more is known to come.
    Soon,
    /// The file has ended, and the next piece is from another.
    Rotated,
    Ended,
}

/// How long a pipe that has been busy is waited for, before it counts as idle.
const PAUSE: Duration = Duration::from_millis(20);
/// How long a rotated file must be quiet before it is left. Its writers reopen it one by one.
const SETTLING: Duration = Duration::from_secs(1);

impl Source {
    pub fn open(path: Option<&Path>, follows: bool, encoding: Encoding) -> Result<Self, String> {
        let path = path.filter(|&path| path != Path::new("-"));
        let name = path.unwrap_or(Path::new("standard input"));
        let open = || {
            let stdin = || io::stdin().as_fd().try_clone_to_owned().map(File::from);
            let file = path.map_or_else(stdin, File::open)?;
            let meta = file.metadata()?;
            Ok(Self {
                path: path.map(Into::into),
                is_pipe: !meta.is_file(),
                identity: identity(&meta),
                losses: Vec::new(),
                length: meta.len(),
                modified: if meta.is_file() { meta.modified()? } else { SystemTime::now() },
                follows,
                encoding,
                stream: Stream::new(name, file, encoding),
                later: VecDeque::new(),
                is_spent: false,
                earlier: None,
                active: Instant::now(),
                is_idle: false,
                previous: None,
            })
        };
        open().map_err(|error| unreadable(name, &error))
    }

    /// The name of the file that is being read.
    pub fn name(&self) -> &Path {
        &self.stream.path
    }

    /// Whether it has no end but the one that the user makes.
    pub fn is_stream(&self) -> bool {
        self.is_pipe || self.follows
    }

    /// Whether what was read of it can be read again by a later run.
    pub fn has_bookmarks(&self) -> bool {
        !self.is_pipe && self.path.is_some()
    }

    /// The bytes of the file that have been read.
    pub fn progress(&self) -> u64 {
        (&self.stream.file).stream_position().unwrap_or(self.stream.position)
    }

    pub fn bookmark(&self) -> Result<Option<Bookmark>, String> {
        if self.earlier.is_some() {
            return Ok(self.earlier.clone());
        }
        let mark = self.has_bookmarks().then(|| self.stream.bookmark());
        mark.transpose().map_err(|error| unreadable(self.name(), &error))
    }

    /// Goes on from a bookmark, wherever its file is now.
    pub fn resume(&mut self, mark: &Bookmark) -> Result<(), String> {
        self.relocate(mark).map_err(|error| unreadable(self.name(), &error))
    }

    pub fn read(&mut self) -> Result<Piece<'_>, String> {
        let length = self.fill().map_err(|error| unreadable(self.name(), &error))?;
        match length {
            Some(0) => self.at_end().map_err(|error| unreadable(self.name(), &error)),
            Some(length) => {
                (self.active, self.is_idle, self.earlier) = (Instant::now(), false, None);
                Ok(Piece::Text(self.stream.text(length)))
            }
            None => Ok(Piece::Nothing),
        }
    }

    /// The last of the text, if the log ends in the middle of a character.
    pub fn finish(&mut self) -> &[u8] {
        self.stream.text(0)
    }

    /// `None` if a pipe has nothing.
    fn fill(&mut self) -> io::Result<Option<usize>> {
        let patience = if self.is_idle { Duration::ZERO } else { PAUSE };
        if self.is_pipe && !self.stream.is_compressed() && !wait_for([&*self], patience) {
            self.is_idle = true;
            return Ok(None);
        }
        if self.is_spent {
            return Ok(Some(0));
        }
        let mark =
            (self.follows && self.has_bookmarks()).then(|| self.stream.bookmark()).transpose()?;
        let filled = self.stream.fill();
        // Checked after reading, so that bytes from the wrong place are never used.
        if let Some(mark) = mark
            && self.stream.was_cut(&mark)?
        {
            self.relocate(&mark)?;
            return self.fill();
        }
        let is_damage = |kind| matches!(kind, ErrorKind::UnexpectedEof | ErrorKind::InvalidInput);
        match filled {
            Err(error) if self.stream.is_compressed() && is_damage(error.kind()) => {
                self.losses
                    .push(format!("{}; the rest of it is lost", unreadable(self.name(), &error)));
                self.is_spent = true;
                Ok(Some(0))
            }
            filled => filled.map(Some),
        }
    }

    fn at_end(&mut self) -> io::Result<Piece<'static>> {
        if self.follows && self.has_bookmarks() && self.later.is_empty() {
            self.look_for_rotation()?;
        }
        let may_grow = self.follows && !self.is_spent && !self.stream.is_compressed();
        if self.later.len() == 1 && may_grow && self.active.elapsed() < SETTLING {
            return Ok(Piece::Soon);
        }
        let Some(next) = self.later.pop_front() else {
            return Ok(if self.follows && !self.is_pipe { Piece::Nothing } else { Piece::Ended });
        };
        let left = std::mem::replace(&mut self.stream, next);
        let mark = left.bookmark()?;
        self.previous = may_grow.then_some((left.file, mark.position));
        self.earlier = match self.is_spent {
            // Its loss has been told, so only its time is of use.
            true => {
                self.earlier.take().map(|mark| Bookmark { head: Vec::new(), position: 0, ..mark })
            }
            false => Some(mark),
        };
        self.is_spent = false;
        Ok(Piece::Rotated)
    }

    fn look_for_rotation(&mut self) -> io::Result<()> {
        let Some(path) = &self.path else { return Ok(()) };
        if self
            .previous
            .take_if(|(file, length)| file.metadata().is_ok_and(|now| now.len() > *length))
            .is_some()
        {
            let name = path.display();
            self.losses.push(format!(
                "{name} was rotated, but its old file is still written to, and that is not read"
            ));
        }
        // Until the new file has a byte, the writer may not have left the old one.
        let own = identity(&self.stream.file.metadata()?);
        if path.metadata().is_ok_and(|now| identity(&now) != own && now.len() > 0) {
            self.queue_after(&self.stream.bookmark()?)?;
            self.active = Instant::now();
        }
        Ok(())
    }

    fn relocate(&mut self, mark: &Bookmark) -> io::Result<()> {
        let Some(path) = &self.path else { return Ok(()) };
        let Some(found) = rotation::find(path, mark, self.encoding) else {
            let name = path.display();
            let loss = format!(
                "{name} was cut short or replaced, and there is no copy beside it; \
                                any lines that were added just before are lost"
            );
            self.losses.extend((mark.position > 0).then_some(loss));
            (self.is_spent, self.earlier) = (true, Some(mark.clone()));
            return self.queue_after(mark);
        };
        let (own, now) = (found.file.metadata()?, path.metadata().ok());
        // An empty file in the log's place is left for later, since the writer may not use it yet.
        let is_last = now.is_none_or(|now| {
            identity(&now) == identity(&own) || now.len() == 0 && identity(&own).1 == mark.inode
        });
        self.stream = found;
        if is_last { Ok(()) } else { self.queue_after(&self.stream.bookmark()?) }
    }

    /// Queues the files that came after the bookmarked one, of which the log itself is the last.
    fn queue_after(&mut self, mark: &Bookmark) -> io::Result<()> {
        let Some(path) = &self.path else { return Ok(()) };
        let newest = Stream::open(path, self.encoding);
        self.later = rotation::later(path, mark, self.encoding, &mut self.losses).into();
        match newest {
            Err(error) if error.kind() == ErrorKind::NotFound => {}
            newest => {
                // It may have been rotated since it was opened.
                let (newest, inode) =
                    (newest?, |own: &Stream| own.bookmark().ok().map(|own| own.inode));
                self.later.retain(|own| inode(own) != inode(&newest));
                self.later.push_back(newest);
            }
        }
        Ok(())
    }
}

/// Sleeps for `patience`, or until one of the pipes can be read. Returns whether one can.
pub fn wait_for<'a>(pipes: impl IntoIterator<Item = &'a Source>, patience: Duration) -> bool {
    let watch = |source: &'a Source| PollFd::new(&source.stream.file, PollFlags::IN);
    let mut watched: Vec<_> = pipes.into_iter().map(watch).collect();
    let patience = Timespec::try_from(patience).unwrap_or_default();
    poll(&mut watched, Some(&patience)).is_ok_and(|ready| ready > 0)
}
