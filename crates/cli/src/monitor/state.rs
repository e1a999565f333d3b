//! The file of `--state`: a checkpoint, and a journal of what has happened since.
//!
//! Each part is a line of JSON: a header with the version, the checkpoint, and then the journal's
//! entries. A new checkpoint replaces the whole file at once. After a crash, the logs are read again
//! from the checkpoint, and the journal says which of the alerts that this brings were printed.

use std::collections::HashMap;
use std::fs::{File, TryLockError};
use std::io::{self, Read, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use skep_logic::SavedLogs;

use super::files::{Replacement, identity, unreadable, unwritable};
use super::judge::SavedJudge;
use super::stream::Bookmark;

const VERSION: u32 = 1;

#[derive(Serialize, Deserialize)]
struct Header {
    skep_monitor_state: u32,
    #[serde(default)]
    crc32: u32,
}

#[derive(Serialize, Deserialize)]
pub struct Checkpoint {
    /// The rules and events that it belongs to, as text.
    pub definition: Vec<String>,
    pub bookmarks: Vec<Option<Bookmark>>,
    pub judge: SavedJudge,
    pub logs: SavedLogs,
    pub points: u64,
    /// What no exit code has told yet.
    pub tally: Tally,
    /// Alerts that were printed and have yet to come again.
    pub printed: Printed,
}

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Tally {
    pub violations: u64,
    pub unreadable: u64,
    pub out_of_order: u64,
    pub doubtful: u64,
}

/// By each alert's key, how many were printed, and how many of those perhaps were not.
pub type Printed = HashMap<String, (u64, u64)>;

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Entry {
    /// So many bytes follow, which came from a pipe and cannot be read again.
    Input {
        log: usize,
        length: usize,
    },
    /// These alerts are about to be printed. Each has its key, and where it ends among their bytes.
    Printing {
        alerts: Vec<(String, u64)>,
        to: Option<Destination>,
    },
    Printed,
}

/// The file that standard output is, and its length before a write.
#[derive(Serialize, Deserialize)]
pub struct Destination {
    pub path: String,
    pub inode: u64,
    pub length: u64,
}

/// A checkpoint with its journal applied, and the bytes that pipes have given since.
pub struct Resumed {
    pub checkpoint: Checkpoint,
    pub input: Vec<(usize, Vec<u8>)>,
}

/// It stays locked while it is in use.
pub struct StateFile {
    pub path: PathBuf,
    file: File,
}

impl StateFile {
    pub fn open(path: &Path) -> Result<(Self, Option<Resumed>), String> {
        let (mut bytes, name) = (Vec::new(), path.display());
        let opened = File::options().mode(0o600).read(true).append(true).create(true).open(path);
        let mut file = opened.map_err(|error| unwritable(path, &error))?;
        let meta = file.metadata().map_err(|error| unreadable(path, &error))?;
        if !meta.is_file() {
            return Err(format!("--state needs a regular file, and {name} is not one"));
        }
        let locked = file.try_lock();
        // If another run has just replaced the file, the lock is on the old one.
        let is_replaced = path.metadata().is_ok_and(|now| identity(&now) != identity(&meta));
        if is_replaced || matches!(locked, Err(TryLockError::WouldBlock)) {
            return Err(format!("another skep monitor is using {name}"));
        }
        file.read_to_end(&mut bytes).map_err(|error| unreadable(path, &error))?;
        let resumed = (!bytes.is_empty()).then(|| parse(&bytes)).transpose();
        let resumed = resumed.map_err(|problem| format!("{name} {problem}"))?;
        Ok((Self { path: path.into(), file }, resumed))
    }

    /// Replaces the file by a checkpoint, followed by `input` that is still to be judged.
    pub fn save(
        &mut self,
        checkpoint: &Checkpoint,
        input: &[(usize, Vec<u8>)],
    ) -> Result<(), String> {
        let body = line(checkpoint);
        let header = line(&Header { skep_monitor_state: VERSION, crc32: crc32(&body) });
        let input: Vec<u8> =
            input.iter().flat_map(|(log, bytes)| input_entry(*log, bytes)).collect();
        let replace = || {
            let new = Replacement::create(&self.path, 0o600)?;
            let _ = new.file.try_lock();
            new.finish(&[&header, &body, &input])
        };
        self.file = replace().map_err(|error: io::Error| unwritable(&self.path, &error))?;
        Ok(())
    }

    pub fn record(&mut self, entry: &Entry) -> io::Result<()> {
        self.file.write_all(&line(entry))
    }

    pub fn record_input(&mut self, log: usize, bytes: &[u8]) -> Result<(), String> {
        self.file
            .write_all(&input_entry(log, bytes))
            .map_err(|error| unwritable(&self.path, &error))
    }
}

fn parse(mut bytes: &[u8]) -> Result<Resumed, String> {
    let header = next_line(&mut bytes).and_then(|line| serde_json::from_slice(line).ok());
    let header: Header = header.ok_or("is not a state of skep monitor; name another file")?;
    if header.skep_monitor_state != VERSION {
        return Err(format!(
            "has version {}, and this skep reads {VERSION}",
            header.skep_monitor_state
        ));
    }
    let body = next_line(&mut bytes).filter(|body| crc32(body) == header.crc32);
    let checkpoint = body.and_then(|body| serde_json::from_slice(body).ok());
    let mut checkpoint: Checkpoint = checkpoint.ok_or("is damaged; remove it to start again")?;
    let (mut input, mut unconfirmed) = (Vec::new(), None);
    let mut count = |key: String, is_sure: bool| {
        let (all, unsure) = checkpoint.printed.entry(key).or_default();
        (*all, *unsure) = (*all + 1, *unsure + u64::from(!is_sure));
    };
    // A crash can leave the last entry unfinished.
    while let Some(Ok(entry)) = next_line(&mut bytes).map(serde_json::from_slice) {
        match entry {
            Entry::Input { log, length } => {
                let given = bytes.split_off(..length.min(bytes.len())).unwrap_or_default();
                input.extend((!given.is_empty()).then(|| (log, given.to_vec())));
            }
            Entry::Printing { alerts, to } => unconfirmed = Some((alerts, to)),
            Entry::Printed => {
                let alerts = unconfirmed.take().into_iter().flat_map(|(alerts, _)| alerts);
                alerts.for_each(|(key, _)| count(key, true));
            }
        }
    }
    if let Some((alerts, to)) = unconfirmed {
        let written = to.and_then(|to| to.written());
        let arrived = alerts.into_iter().filter(|&(_, end)| written.is_none_or(|all| end <= all));
        arrived.for_each(|(key, _)| count(key, written.is_some()));
    }
    Ok(Resumed { checkpoint, input })
}

impl Destination {
    pub fn of_standard_output() -> Option<Self> {
        let link = Path::new("/proc/self/fd/1");
        let meta = link.metadata().ok().filter(|meta| meta.is_file())?;
        Some(Self {
            path: link.read_link().ok()?.to_str()?.into(),
            inode: identity(&meta).1,
            length: meta.len(),
        })
    }

    /// The bytes that have been added to the file, if that can be told.
    fn written(&self) -> Option<u64> {
        let meta =
            Path::new(&self.path).metadata().ok().filter(|meta| identity(meta).1 == self.inode)?;
        meta.len().checked_sub(self.length)
    }
}

fn input_entry(log: usize, bytes: &[u8]) -> Vec<u8> {
    [&line(&Entry::Input { log, length: bytes.len() }), bytes].concat()
}

fn line(value: &impl Serialize) -> Vec<u8> {
    let mut line = serde_json::to_vec(value).expect("every key is a string");
    line.push(b'\n');
    line
}

fn next_line<'a>(bytes: &mut &'a [u8]) -> Option<&'a [u8]> {
    bytes.split_off(..=bytes.iter().position(|&byte| byte == b'\n')?)
}

fn crc32(bytes: &[u8]) -> u32 {
    let mut crc = flate2::Crc::new();
    crc.update(bytes);
    crc.sum()
}
