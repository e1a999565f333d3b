//! Jobs and their results, in SQLite. Every call blocks.

use std::collections::BinaryHeap;
use std::fs::{File, OpenOptions};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;
use std::sync::Mutex;

use rusqlite::{Connection, OptionalExtension, Result, Row, params};
use serde::de::DeserializeOwned;

use super::{Millis, Record, Submission};
use crate::task::{Outcome, decode, encode};
use crate::{Digest, Error, lock};

const VERSION: u32 = 1;
/// A job's row is small and changes; its request and outcome are large and are written once.
const SCHEMA: &str = "
    BEGIN;
    CREATE TABLE server (id TEXT NOT NULL);
    CREATE TABLE jobs (
        number INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, owner TEXT NOT NULL,
        is_judge0 INTEGER NOT NULL, kind TEXT NOT NULL, language TEXT NOT NULL,
        key TEXT, digest BLOB, owes_callback INTEGER NOT NULL, bytes INTEGER NOT NULL,
        created INTEGER NOT NULL, started INTEGER, finished INTEGER, status TEXT, verdict INTEGER);
    CREATE INDEX by_owner ON jobs (owner);
    CREATE INDEX by_end ON jobs (finished);
    CREATE UNIQUE INDEX by_key ON jobs (owner, key) WHERE key IS NOT NULL;
    CREATE TABLE requests (number INTEGER PRIMARY KEY REFERENCES jobs ON DELETE CASCADE, data BLOB NOT NULL);
    CREATE TABLE outcomes (number INTEGER PRIMARY KEY REFERENCES jobs ON DELETE CASCADE, data BLOB NOT NULL);
    INSERT INTO server VALUES (lower(hex(randomblob(16))));
    PRAGMA user_version = 1;
    COMMIT;";
/// A store is the same to any version with or without this.
const INDEX: &str = "CREATE INDEX IF NOT EXISTS by_debt ON jobs (finished) WHERE owes_callback";
/// How many jobs are removed at once. Between these steps, others get at the store.
const STEP: usize = 256;
const RECORDS: &str = "SELECT id, created, started, finished, bytes, requests.data, outcomes.data
    FROM jobs JOIN requests USING (number) LEFT JOIN outcomes USING (number)";

pub struct Store {
    connection: Mutex<Connection>,
    /// SQLite's write-ahead log, on which it holds no lock. It is given up if a sync fails.
    journal: Mutex<Option<File>>,
    /// Tells this server's results from those of others on the same NATS.
    pub id: String,
}

/// A line in a list of jobs.
pub struct Summary {
    pub id: String,
    pub kind: String,
    pub language: String,
    pub created: Millis,
    pub status: Option<String>,
}

impl Store {
    pub fn open(folder: &Path) -> std::result::Result<Self, Error> {
        let path = folder.join("jobs.sqlite");
        let failed =
            |error: &dyn std::fmt::Display| Error(format!("cannot open {path:?}: {error}"));
        // SQLite gives its journal the mode of this file.
        let mut private = OpenOptions::new();
        private
            .append(true)
            .create(true)
            .mode(0o600)
            .open(&path)
            .map_err(|error| failed(&error))?;
        let opened = Connection::open(&path).and_then(|connection| {
            connection.busy_timeout(std::time::Duration::from_secs(1))?;
            connection.execute_batch(
                "PRAGMA locking_mode = EXCLUSIVE; PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;
                 PRAGMA foreign_keys = ON; PRAGMA journal_size_limit = 67108864; BEGIN IMMEDIATE; COMMIT;",
            )?;
            match connection.pragma_query_value(None, "user_version", |row| row.get(0))? {
                0 => connection.execute_batch(SCHEMA)?,
                VERSION => {}
                _ => return Ok(None),
            }
            connection.execute_batch(INDEX)?;
            let id = connection.query_row("SELECT id FROM server", [], |row| row.get(0))?;
            Ok(Some((connection, id)))
        });
        let (connection, id) = match opened {
            Ok(Some(opened)) => opened,
            Ok(None) => return Err(failed(&"it was written by another version of skep")),
            Err(error) if error.sqlite_error_code() == Some(rusqlite::ErrorCode::DatabaseBusy) => {
                return Err(failed(&"another server is using it; give each its own --data"));
            }
            Err(error) => return Err(failed(&error)),
        };
        let journal = File::open(folder.join("jobs.sqlite-wal")).map_err(|error| failed(&error))?;
        Ok(Self { connection: Mutex::new(connection), journal: Mutex::new(Some(journal)), id })
    }

    /// Stores all or none. They then survive this process, and after [`Self::sync`] the machine.
    pub fn insert(&self, jobs: &[(Record, Vec<u8>)], key: Option<&(String, Digest)>) -> Result<()> {
        let mut connection = lock(&self.connection);
        let change = connection.transaction()?;
        for (Record { id, created, submission, .. }, encoded) in jobs {
            let Submission { task, judge0, .. } = &**submission;
            let (key, digest) = key.map(|(key, digest)| (key, digest)).unzip();
            change
                .prepare_cached("INSERT INTO jobs VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, NULL, NULL, NULL, NULL)")?
                .execute(params![
                    id, task.owner, judge0.is_some(), task.kind.name(), task.language, key, digest,
                    submission.owes_callback(), encoded.len(), created
                ])?;
            change
                .prepare_cached("INSERT INTO requests VALUES (last_insert_rowid(), ?)")?
                .execute([encoded])?;
        }
        change.commit()
    }

    /// Waits for the disk, without holding up other writers.
    pub fn sync(&self) -> std::io::Result<()> {
        // Linux tells of a lost write only once, and SQLite recovers nothing that follows one.
        let mut journal = lock(&self.journal);
        let failed = || std::io::Error::other("the disk has lost a write; restart the server");
        let file = journal.take().ok_or_else(failed)?;
        file.sync_data().map(|()| *journal = Some(file))
    }

    pub fn finish(&self, record: &Record, outcome: &Outcome) -> Result<()> {
        let Record { id, started, finished, submission, .. } = record;
        let verdict = submission.judge0.as_ref().map(|fields| fields.status(record));
        let (encoded, mut connection) = (encode(outcome), lock(&self.connection));
        let change = connection.transaction()?;
        change
            .prepare_cached("UPDATE jobs SET started = ?, finished = ?, status = ?, verdict = ?, bytes = bytes + ? WHERE id = ?")?
            .execute(params![started, finished, outcome.status(), verdict, encoded.len(), id])?;
        change
            .prepare_cached("INSERT INTO outcomes SELECT number, ? FROM jobs WHERE id = ?")?
            .execute(params![encoded, id])?;
        change.commit()
    }

    pub fn get(&self, owner: &str, id: &str) -> Result<Option<Record>> {
        Ok(self.rows(&format!("{RECORDS} WHERE id = ? AND owner = ?"), [id, owner], record)?.pop())
    }

    pub fn unfinished(&self) -> Result<Vec<Record>> {
        self.rows(&format!("{RECORDS} WHERE finished IS NULL ORDER BY number"), [], record)
    }

    /// The job that was made with this idempotency key, and the digest of its request.
    pub fn by_key(&self, owner: &str, key: &str) -> Result<Option<(String, Digest)>> {
        let query = "SELECT id, digest FROM jobs WHERE owner = ? AND key = ?";
        Ok(self.rows(query, [owner, key], |row| row.try_into())?.pop())
    }

    /// The newest first.
    pub fn list(
        &self,
        owner: &str,
        only_judge0: bool,
        skip: u32,
        take: usize,
    ) -> Result<Vec<Summary>> {
        let query = "SELECT id, kind, language, created, status FROM jobs
            WHERE owner = ? AND is_judge0 >= ? ORDER BY number DESC LIMIT ? OFFSET ?";
        self.rows(query, params![owner, only_judge0, take, skip], |row| {
            let (id, kind, language, created, status) = row.try_into()?;
            Ok(Summary { id, kind, language, created, status })
        })
    }

    /// How many of an owner's Judge0 submissions were made since then, by language.
    pub fn tally(&self, owner: &str, since: Millis) -> Result<Vec<(String, u64)>> {
        let query = "SELECT language, count(*) FROM jobs
            WHERE owner = ? AND is_judge0 AND created >= ? GROUP BY 1";
        self.rows(query, params![owner, since], |row| row.try_into())
    }

    /// How many of them have each of Judge0's statuses. Any that is unfinished counts as queued.
    pub fn verdicts(&self, owner: &str) -> Result<Vec<(usize, u64)>> {
        let query = "SELECT ifnull(verdict, 1), count(*) FROM jobs WHERE owner = ? AND is_judge0 GROUP BY 1";
        self.rows(query, [owner], |row| row.try_into())
    }

    /// The owner and id of each finished job whose callback has not been tried to the end.
    pub fn owed_callbacks(&self) -> Result<Vec<(String, String)>> {
        let query = "SELECT owner, id FROM jobs WHERE owes_callback AND finished IS NOT NULL";
        self.rows(query, [], |row| row.try_into())
    }

    pub fn settle_callback(&self, id: &str) -> Result<usize> {
        lock(&self.connection).execute("UPDATE jobs SET owes_callback = 0 WHERE id = ?", [id])
    }

    pub fn delete(&self, id: &str) -> Result<usize> {
        lock(&self.connection)
            .execute("DELETE FROM jobs WHERE id = ? AND finished IS NOT NULL", [id])
    }

    /// Removes the results that finished before a time. If the store is then over `most` bytes,
    /// the owners with the most in it lose their oldest.
    pub fn expire(&self, before: Millis, most: u64) -> Result<()> {
        let old =
            "DELETE FROM jobs WHERE number IN (SELECT number FROM jobs WHERE finished < ? LIMIT ?)";
        while lock(&self.connection).prepare_cached(old)?.execute(params![before, STEP])? > 0 {}
        let size = self.size()?;
        if size <= most {
            return Ok(());
        }
        // This reads every job's row, so enough is removed that it is not soon needed again.
        let query = "SELECT sum(bytes), owner FROM jobs WHERE finished IS NOT NULL GROUP BY owner";
        let mut held: BinaryHeap<(u64, String)> =
            self.rows(query, [], |row| row.try_into())?.into();
        let mut excess = size - most + most / 32;
        let oldest = "DELETE FROM jobs WHERE number = (SELECT number FROM jobs
            WHERE owner = ? AND finished IS NOT NULL ORDER BY number LIMIT 1) RETURNING bytes";
        while excess > 0 && !held.is_empty() {
            let mut connection = lock(&self.connection);
            let change = connection.transaction()?;
            for _ in 0..STEP {
                let Some((bytes, owner)) = held.pop().filter(|_| excess > 0) else { break };
                let freed = change.prepare_cached(oldest)?.query_row([&owner], |row| row.get(0));
                if let Some(freed) = freed.optional()? {
                    excess = excess.saturating_sub(freed);
                    held.push((bytes.saturating_sub(freed), owner));
                }
            }
            change.commit()?;
        }
        Ok(())
    }

    /// The bytes in use.
    pub fn size(&self) -> Result<u64> {
        let query = "SELECT (page_count - freelist_count) * page_size
            FROM pragma_page_count, pragma_freelist_count, pragma_page_size";
        lock(&self.connection).query_row(query, [], |row| row.get(0))
    }

    fn rows<T>(
        &self,
        query: &str,
        values: impl rusqlite::Params,
        read: fn(&Row) -> Result<T>,
    ) -> Result<Vec<T>> {
        lock(&self.connection).prepare_cached(query)?.query_map(values, read)?.collect()
    }
}

fn record(row: &Row) -> Result<Record> {
    fn decoded<T: DeserializeOwned>(bytes: &[u8]) -> Result<std::sync::Arc<T>> {
        let damaged = |why: String| rusqlite::types::FromSqlError::Other(why.into());
        Ok(decode::<T>(bytes).map_err(damaged)?.into())
    }
    Ok(Record {
        id: row.get(0)?,
        created: row.get(1)?,
        started: row.get(2)?,
        finished: row.get(3)?,
        bytes: row.get(4)?,
        submission: decoded(row.get_ref(5)?.as_blob()?)?,
        outcome: row.get_ref(6)?.as_blob_or_null()?.map(decoded).transpose()?,
    })
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use super::*;
    use crate::task::Task;

    #[test]
    fn a_full_store_loses_only_the_oldest_results_of_its_largest_owner() {
        let folder = tempfile::tempdir().unwrap();
        let store = Store::open(folder.path()).unwrap();
        for (number, owner) in ["small"; 10].into_iter().chain(["large"; 90]).enumerate() {
            let task =
                Task { owner: owner.into(), stdin: vec![0; 100_000].into(), ..Task::default() };
            let submission =
                Arc::new(Submission { task: task.into(), judge0: None, is_fleeting: false });
            let (id, encoded, time) = (number.to_string(), encode(&submission), Some(1));
            let record = Record {
                id,
                submission,
                bytes: 0,
                created: 1,
                started: time,
                finished: time,
                outcome: None,
            };
            store.insert(&[(record.clone(), encoded)], None).unwrap();
            // The oldest job of the largest owner is still running.
            if number != 10 {
                store.finish(&record, &Outcome::cancelled()).unwrap();
            }
        }
        store.expire(0, 8_000_000).unwrap();
        assert!((7_000_000..=8_000_000).contains(&store.size().unwrap()));
        let has = |owner, id| store.get(owner, id).unwrap().is_some();
        assert!(
            has("small", "0") && has("large", "10") && !has("large", "11") && has("large", "99")
        );
    }
}
