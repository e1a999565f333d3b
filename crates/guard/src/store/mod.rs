//! Sessions on disk: a log of their changes, which is rewritten when it has grown.
//!
//! A session must never come back in an earlier position, where its client could repeat a step.
//! So a change is written before its response is sent, a file that cannot be written is emptied,
//! and a file that may have lost its end in a crash of the machine gives only expired sessions.

pub mod format;

use std::fs::{DirBuilder, File, OpenOptions, TryLockError};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::time::{Duration, Instant};

use foldhash::HashMap;

use self::format::{MAGIC, Record, Unreadable, VERSION};
use crate::lock;

const FILE: &str = "sessions";
const NEW_FILE: &str = "sessions.new";
/// The log is rewritten at this many times its size after the last time, and at least `SLACK`.
const GROWTH: u64 = 8;
const SLACK: u64 = 16 << 20;
const RETRY_TIME: Duration = Duration::from_secs(5);

pub struct Store {
    folder: PathBuf,
    /// The folder, locked against a second guard.
    directory: File,
    boot: String,
    pub salt: [u8; 32],
    log: Mutex<Log>,
    rewriting: Mutex<()>,
}

#[derive(Default)]
struct Log {
    /// `None` after a failure, until the next rewrite, and after the end.
    file: Option<File>,
    /// Records that are not yet written.
    pending: Vec<u8>,
    /// During a rewrite, the records since it began.
    since_rewrite: Option<Vec<u8>>,
    /// How many more bytes may be written before the next rewrite.
    room: u64,
    /// When [`Store::wants_rewrite`] last said yes, unless that rewrite has succeeded.
    asked: Option<Instant>,
    has_ended: bool,
}

/// What a file holds.
#[derive(Default)]
pub struct Contents {
    pub salt: Option<[u8; 32]>,
    /// By its index, when each session was used, and the session.
    pub sessions: HashMap<u128, (u64, Box<[u8]>)>,
    /// The machine stopped before the guard did, so every session is marked as long unused.
    pub is_outdated: bool,
}

impl Store {
    /// Nothing is written until the first [`Store::rewrite`]. `salt` is for a new store.
    pub fn open(folder: &Path, salt: [u8; 32]) -> io::Result<(Self, Contents)> {
        DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
        let directory = File::open(folder)?;
        directory.try_lock().map_err(|error| match error {
            TryLockError::WouldBlock => io::Error::other("another guard is using it"),
            TryLockError::Error(error) => error,
        })?;
        let boot = std::fs::read_to_string("/proc/sys/kernel/random/boot_id").unwrap_or_default();
        let contents = match std::fs::read(folder.join(FILE)) {
            Err(error) if error.kind() == ErrorKind::NotFound => Contents::default(),
            bytes => Contents::parse(&bytes?, boot.trim()).map_err(|problem| {
                io::Error::other(format!("`{FILE}` {problem}; remove it to start with no sessions"))
            })?,
        };
        let store = Self {
            folder: folder.to_owned(),
            directory,
            boot: boot.trim().to_owned(),
            salt: contents.salt.unwrap_or(salt),
            log: Mutex::default(),
            rewriting: Mutex::default(),
        };
        Ok((store, contents))
    }

    /// Queues a record for the next [`Store::flush`].
    pub fn append(&self, record: &Record) {
        let Log { pending, since_rewrite, .. } = &mut *lock(&self.log);
        let start = pending.len();
        record.write(pending);
        if let Some(recent) = since_rewrite {
            recent.extend_from_slice(&pending[start..]);
        }
    }

    pub fn flush(&self) -> io::Result<()> {
        let Log { file, pending, room, .. } = &mut *lock(&self.log);
        let written = file.as_mut().map_or(Ok(()), |file| file.write_all(pending));
        *room = room.saturating_sub(pending.len() as u64);
        pending.clear();
        if written.is_err()
            && let Some(file) = file.take()
        {
            file.set_len(0).or_else(|_| std::fs::remove_file(self.folder.join(FILE)))?;
        }
        written
    }

    /// Whether the caller should start a [`Store::rewrite`].
    pub fn wants_rewrite(&self) -> bool {
        let mut log = lock(&self.log);
        let is_due = (log.room == 0 || log.file.is_none())
            && !log.has_ended
            && log.since_rewrite.is_none()
            && log.asked.is_none_or(|asked| asked.elapsed() > RETRY_TIME);
        if is_due {
            log.asked = Some(Instant::now());
        }
        is_due
    }

    /// Replaces the file with one that has the records which `snapshot` writes, and those that
    /// are appended meanwhile. After the `last` time, nothing more is stored.
    pub fn rewrite(&self, snapshot: impl FnOnce(&mut Vec<u8>), last: bool) -> io::Result<()> {
        let _alone = lock(&self.rewriting);
        if lock(&self.log).has_ended {
            return Ok(());
        }
        lock(&self.log).since_rewrite = Some(Vec::new());
        let mut bytes = format!("{MAGIC}{VERSION}\n").into_bytes();
        Record::Start { salt: self.salt, boot: &self.boot }.write(&mut bytes);
        snapshot(&mut bytes);
        let replaced = self.replace(&bytes, last);
        if replaced.is_err() {
            lock(&self.log).since_rewrite = None;
            let _ = std::fs::remove_file(self.folder.join(NEW_FILE));
        }
        replaced
    }

    fn replace(&self, snapshot: &[u8], last: bool) -> io::Result<()> {
        let path = self.folder.join(NEW_FILE);
        let mut options = OpenOptions::new();
        let mut file = options.write(true).create(true).truncate(true).mode(0o600).open(&path)?;
        file.write_all(snapshot)?;
        file.sync_data()?;

        let mut log = lock(&self.log);
        let mut recent = log.since_rewrite.take().unwrap_or_default();
        if last {
            Record::End.write(&mut recent);
        }
        file.write_all(&recent)?;
        if last {
            file.sync_data()?;
        }
        std::fs::rename(path, self.folder.join(FILE))?;
        let room = (snapshot.len() as u64 * GROWTH).max(SLACK);
        let new = Log { file: (!last).then_some(file), room, has_ended: last, ..Log::default() };
        // Closing the old file frees its blocks, which no request should wait for.
        let old = std::mem::replace(&mut *log, new);
        drop(log);
        drop(old);
        self.directory.sync_all()
    }
}

impl Contents {
    /// `boot` is the kernel's present boot id, or empty if that is not known.
    pub fn parse(bytes: &[u8], boot: &str) -> Result<Self, String> {
        let mut contents = Self::default();
        if bytes.is_empty() {
            return Ok(contents);
        }
        let rest = bytes.strip_prefix(MAGIC.as_bytes()).ok_or("is not a file of sessions")?;
        let mut rest = rest
            .strip_prefix(format!("{VERSION}\n").as_bytes())
            .ok_or("was written by a later version of skep")?;
        let damaged = |rest: &[u8]| format!("is damaged at byte {}", bytes.len() - rest.len());
        let Ok(Record::Start { salt, boot: written }) = Record::read(&mut rest) else {
            return Err(damaged(rest));
        };
        contents.salt = Some(salt);
        contents.is_outdated = boot.is_empty() || written != boot;
        loop {
            match Record::read(&mut rest) {
                Ok(Record::Session { index, used, sealed }) => {
                    contents.sessions.insert(u128::from_le_bytes(index), (used, sealed.into()));
                }
                Ok(Record::Forget { index }) => {
                    contents.sessions.remove(&u128::from_le_bytes(index));
                }
                Ok(Record::End) if rest.is_empty() => {
                    return Ok(Self { is_outdated: false, ..contents });
                }
                // No response was sent for a record whose writing was cut short.
                Err(Unreadable::Cut) => break,
                _ if contents.is_outdated => break,
                _ => return Err(damaged(rest)),
            }
        }
        if contents.is_outdated {
            contents.sessions.values_mut().for_each(|(used, _)| *used = 0);
        }
        Ok(contents)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn file(ends: bool) -> Vec<u8> {
        let mut bytes = format!("{MAGIC}{VERSION}\n").into_bytes();
        Record::Start { salt: [1; 32], boot: "one" }.write(&mut bytes);
        for used in [5, 6] {
            Record::Session { index: [0; 16], used, sealed: b"sealed" }.write(&mut bytes);
        }
        if ends {
            Record::End.write(&mut bytes);
        }
        bytes
    }

    fn used(bytes: &[u8], boot: &str) -> Result<u64, String> {
        Contents::parse(bytes, boot).map(|contents| contents.sessions[&0].0)
    }

    #[test]
    fn sessions_expire_only_if_the_machine_stopped_before_the_guard() {
        assert_eq!(used(&file(true), "two"), Ok(6));
        assert_eq!(used(&file(false), "one"), Ok(6));
        assert_eq!(used(&file(false), "two"), Ok(0));
        assert_eq!(used(&[file(false), vec![0; 100]].concat(), "two"), Ok(0));
    }

    #[test]
    fn a_cut_record_is_dropped_and_any_damage_is_an_error() {
        let whole = file(false);
        assert_eq!(used(&whole[..whole.len() - 1], "one"), Ok(5));
        for at in 0..whole.len() {
            let mut damaged = whole.clone();
            damaged[at] ^= 0x40;
            assert!(used(&damaged, "one").is_err(), "{at}");
        }
    }

    #[test]
    fn a_failed_write_leaves_no_earlier_position_behind() {
        let folder = tempfile::tempdir().unwrap();
        let session = |used| Record::Session { index: [0; 16], used, sealed: b"sealed" };
        let (store, _) = Store::open(folder.path(), [1; 32]).unwrap();
        store.rewrite(|out| session(5).write(out), false).unwrap();
        lock(&store.log).file = Some(File::open(folder.path().join(FILE)).unwrap());
        store.append(&session(6));
        assert!(store.flush().is_err());
        assert!(!folder.path().join(FILE).exists());

        assert!(store.wants_rewrite() && !store.wants_rewrite());
        let snapshot = |out: &mut Vec<u8>| {
            session(6).write(out);
            store.append(&session(7));
        };
        store.rewrite(snapshot, true).unwrap();
        assert_eq!(used(&std::fs::read(folder.path().join(FILE)).unwrap(), ""), Ok(7));
    }
}
