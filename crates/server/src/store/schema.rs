//! The store's tables, and how a connection to them is set up.

use std::fs::OpenOptions;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;
use std::time::Duration;

use rusqlite::Connection;

pub type OpenResult<T> = Result<T, Box<dyn std::error::Error>>;

pub const VERSION: u32 = 2;

/// A job's row is small and changes; its request and outcome are large and are written once.
///
/// SQLite zeroes what is deleted, but leaves stray copies of the rows that it once moved within its
/// tree. It never moves the part of a row that overflows the first page. So a page of padding goes
/// ahead of a user's data.
pub const TABLES: &str = "
    CREATE TABLE server (id TEXT NOT NULL, probe BLOB);
    CREATE TABLE jobs (
        number INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, owner TEXT NOT NULL,
        is_judge0 INTEGER NOT NULL, kind TEXT NOT NULL, language TEXT NOT NULL,
        key TEXT, owes_callback INTEGER NOT NULL, bytes INTEGER NOT NULL, created INTEGER NOT NULL,
        started INTEGER, finished INTEGER, status TEXT, verdict INTEGER, unreadable TEXT,
        is_migrated INTEGER NOT NULL DEFAULT 0);
    CREATE INDEX by_owner ON jobs (owner);
    CREATE INDEX by_end ON jobs (finished);
    CREATE UNIQUE INDEX by_key ON jobs (owner, key) WHERE key IS NOT NULL;
    CREATE INDEX by_callback ON jobs (finished) WHERE owes_callback;
    CREATE INDEX set_aside ON jobs (finished) WHERE unreadable IS NOT NULL;
    CREATE TABLE requests (number INTEGER PRIMARY KEY REFERENCES jobs ON DELETE CASCADE,
        padding BLOB NOT NULL DEFAULT (zeroblob(4096)), name TEXT NOT NULL, data BLOB NOT NULL);
    CREATE TABLE outcomes (number INTEGER PRIMARY KEY REFERENCES jobs ON DELETE CASCADE,
        padding BLOB NOT NULL DEFAULT (zeroblob(4096)), data BLOB NOT NULL);
    INSERT INTO server (id) VALUES (lower(hex(randomblob(16))));
    PRAGMA user_version = 2;";

/// Opens or makes a database that only this user can read, and keeps every other process out of it.
pub fn connect(path: &Path, journal_mode: &str) -> OpenResult<Connection> {
    // SQLite gives its journal the mode of this file.
    OpenOptions::new().append(true).create(true).mode(0o600).open(path)?;
    let connection = Connection::open(path)?;
    connection.busy_timeout(Duration::from_secs(1))?;
    let settings = format!(
        "PRAGMA locking_mode = EXCLUSIVE; PRAGMA page_size = 4096; PRAGMA journal_mode = {journal_mode};
         PRAGMA synchronous = NORMAL; PRAGMA foreign_keys = ON; PRAGMA secure_delete = ON;
         PRAGMA temp_store = MEMORY; PRAGMA journal_size_limit = 67108864; BEGIN IMMEDIATE; COMMIT;"
    );
    match connection.execute_batch(&settings) {
        Err(error) if error.sqlite_error_code() == Some(rusqlite::ErrorCode::DatabaseBusy) => {
            Err("another server is using it; give each its own --data".into())
        }
        other => Ok(other.map(|()| connection)?),
    }
}

pub fn version(connection: &Connection) -> rusqlite::Result<u32> {
    connection.pragma_query_value(None, "user_version", |row| row.get(0))
}
