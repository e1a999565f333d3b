//! Jobs and their results, in SQLite. Every call blocks.

use std::collections::BinaryHeap;
use std::fs::File;
use std::path::Path;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};

use rusqlite::{Connection, OptionalExtension, Result, Row, params};

use super::{migrate, read, schema};
use crate::clock::Millis;
use crate::error::Error;
use crate::format::{encode, v2};
use crate::log;
use crate::outcome::Outcome;
use crate::record::{Record, Submission};
use crate::sync::lock;
use crate::verdict;

/// How many jobs are removed at once. Between these steps, others get at the store.
const STEP: usize = 256;

pub struct Store {
    connection: Mutex<Connection>,
    /// SQLite's write-ahead log, on which it holds no lock. It is given up if a sync fails.
    journal: Mutex<Option<File>>,
    /// Whether the log or the database file may still hold a removed job.
    needs_wipe: AtomicBool,
    /// Tells this server's results from those of others on the same NATS.
    pub id: String,
}

/// A line in a list of jobs.
pub struct Summary {
    pub id: String,
    pub name: String,
    pub kind: String,
    pub language: String,
    pub created: Millis,
    pub status: Option<String>,
}

impl Store {
    pub fn open(folder: &Path) -> std::result::Result<Self, Error> {
        let path = folder.join("jobs.sqlite");
        let open = || {
            let mut connection = schema::connect(&path, "WAL")?;
            match schema::version(&connection)? {
                0 => connection.execute_batch(&format!("BEGIN; {} COMMIT;", schema::TABLES))?,
                1 => {
                    migrate::from_version_1(connection, &path)?;
                    connection = schema::connect(&path, "WAL")?;
                }
                schema::VERSION => {}
                _ => return Err("it was written by a later release of skep".into()),
            }
            let id = connection.query_row("SELECT id FROM server", [], |row| row.get(0))?;
            let journal = Some(File::open(folder.join("jobs.sqlite-wal"))?).into();
            // The last server may have been killed between a removal and its wipe.
            let needs_wipe = true.into();
            schema::OpenResult::Ok(Self { connection: connection.into(), journal, needs_wipe, id })
        };
        open().map_err(Error::doing(format!("open {path:?}")))
    }

    /// Stores all or none. They then survive this process, and after [`Self::sync`] the machine.
    pub fn insert(&self, jobs: &[(Record, Vec<u8>)], key: Option<&str>) -> Result<()> {
        let mut connection = lock(&self.connection);
        let change = connection.transaction()?;
        for (Record { id, created, submission, .. }, encoded) in jobs {
            let Submission { request, judge0, .. } = &**submission;
            let insert =
                "INSERT INTO jobs (id, owner, is_judge0, kind, language, key, owes_callback,
                bytes, created) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)";
            change.prepare_cached(insert)?.execute(params![
                id,
                request.owner,
                judge0.is_some(),
                request.kind.name(),
                request.language,
                key,
                submission.callback().is_some(),
                encoded.len(),
                created
            ])?;
            let insert =
                "INSERT INTO requests (number, name, data) VALUES (last_insert_rowid(), ?, ?)";
            change.prepare_cached(insert)?.execute(params![submission.name(), encoded])?;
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

    /// Writes as much as a small job does, to learn whether one could be stored.
    pub fn is_writable(&self) -> bool {
        let write = "UPDATE server SET probe = randomblob(65536)";
        let is_written = lock(&self.connection).execute(write, []).is_ok();
        is_written && lock(&self.journal).is_some()
    }

    pub fn finish(&self, record: &Record, outcome: &Outcome) -> Result<()> {
        let Record { id, started, finished, submission, .. } = record;
        let verdict = submission.judge0.as_ref().map(|fields| verdict::status(record, fields));
        let encoded = encode(&v2::Outcome::from(outcome));
        let mut connection = lock(&self.connection);
        let change = connection.transaction()?;
        change
            .prepare_cached("UPDATE jobs SET started = ?, finished = ?, status = ?, verdict = ?, bytes = bytes + ? WHERE id = ?")?
            .execute(params![started, finished, outcome.status(), verdict, encoded.len(), id])?;
        change
            .prepare_cached(
                "INSERT INTO outcomes (number, data) SELECT number, ? FROM jobs WHERE id = ?",
            )?
            .execute(params![encoded, id])?;
        change.commit()
    }

    /// A job that cannot be read is set aside, and comes back as one that ended in an error.
    pub fn get(&self, owner: &str, id: &str) -> Result<Option<Record>> {
        read::job(&lock(&self.connection), owner, id)
    }

    /// The oldest first, without those that cannot be read.
    pub fn unfinished(&self) -> Result<Vec<Record>> {
        let query = "SELECT owner, id FROM jobs WHERE finished IS NULL ORDER BY number";
        let mut records = Vec::new();
        for (owner, id) in
            self.readable_rows::<(String, String)>(query, [], |row| row.try_into())?
        {
            records.extend(self.get(&owner, &id)?.filter(|record| !record.is_set_aside));
        }
        Ok(records)
    }

    /// The id of the job that was made with this idempotency key, and whether version 1 stored it.
    pub fn by_key(&self, owner: &str, key: &str) -> Result<Option<(String, bool)>> {
        let query = "SELECT id, is_migrated FROM jobs WHERE owner = ? AND key = ?";
        Ok(self.rows(query, [owner, key], |row| row.try_into())?.pop())
    }

    pub fn count(&self, owner: &str) -> Result<u64> {
        let query = "SELECT count(*) FROM jobs WHERE owner = ?";
        lock(&self.connection).query_row(query, [owner], |row| row.get(0))
    }

    pub fn count_set_aside(&self) -> Result<u64> {
        let query = "SELECT count(*) FROM jobs WHERE unreadable IS NOT NULL";
        lock(&self.connection).query_row(query, [], |row| row.get(0))
    }

    /// The newest first.
    pub fn list(
        &self,
        owner: &str,
        only_judge0: bool,
        skip: u32,
        take: usize,
    ) -> Result<Vec<Summary>> {
        let query = "SELECT id, iif(unreadable IS NULL, (SELECT name FROM requests WHERE number = jobs.number), ''),
            kind, language, created, status FROM jobs
            WHERE owner = ? AND is_judge0 >= ? ORDER BY number DESC LIMIT ? OFFSET ?";
        self.readable_rows(query, params![owner, only_judge0, take, skip], |row| {
            let (id, name, kind, language, created, status) = row.try_into()?;
            Ok(Summary { id, name, kind, language, created, status })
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
        self.readable_rows(query, [], |row| row.try_into())
    }

    pub fn settle_callback(&self, id: &str) -> Result<usize> {
        lock(&self.connection).execute("UPDATE jobs SET owes_callback = 0 WHERE id = ?", [id])
    }

    /// Removes a finished job, and says whether there was one. On return it is gone from the disk.
    pub fn delete(&self, id: &str) -> Result<bool> {
        let delete = "DELETE FROM jobs WHERE id = ? AND finished IS NOT NULL";
        let count = self.remove(delete, [id])?;
        self.wipe().map(|()| count > 0)
    }

    /// Removes the results that finished before a time. If the store is then over `most` bytes,
    /// the owners with the most in it lose their oldest.
    pub fn expire(&self, before: Millis, most: u64) -> Result<()> {
        let old =
            "DELETE FROM jobs WHERE number IN (SELECT number FROM jobs WHERE finished < ? LIMIT ?)";
        while self.remove(old, params![before, STEP])? > 0 {}
        self.shrink_to(most)?;
        self.wipe()
    }

    /// The bytes in use.
    pub fn size(&self) -> Result<u64> {
        let query = "SELECT (page_count - freelist_count) * page_size
            FROM pragma_page_count, pragma_freelist_count, pragma_page_size";
        lock(&self.connection).query_row(query, [], |row| row.get(0))
    }

    fn shrink_to(&self, most: u64) -> Result<()> {
        let size = self.size()?;
        if size <= most {
            return Ok(());
        }
        // This reads every job's row, so enough is removed that it is not soon needed again.
        // A job takes two pages of padding besides its bytes.
        let query =
            "SELECT sum(bytes + 8192), owner FROM jobs WHERE finished IS NOT NULL GROUP BY owner";
        let mut held: BinaryHeap<(u64, String)> =
            self.rows(query, [], |row| row.try_into())?.into();
        let mut excess = size - most + most / 32;
        let oldest = "DELETE FROM jobs WHERE number = (SELECT number FROM jobs
            WHERE owner = ? AND finished IS NOT NULL ORDER BY number LIMIT 1) RETURNING bytes + 8192";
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
            self.needs_wipe.store(true, Ordering::Relaxed);
        }
        Ok(())
    }

    fn remove(&self, statement: &str, values: impl rusqlite::Params) -> Result<usize> {
        let connection = lock(&self.connection);
        let count = connection.prepare_cached(statement)?.execute(values)?;
        self.needs_wipe.fetch_or(count > 0, Ordering::Relaxed);
        Ok(count)
    }

    /// A removal writes zeroed pages to the log. This puts them in the file, and empties the log.
    fn wipe(&self) -> Result<()> {
        let connection = lock(&self.connection);
        if self.needs_wipe.load(Ordering::Relaxed) {
            connection.execute_batch("PRAGMA wal_checkpoint(TRUNCATE)")?;
            self.needs_wipe.store(false, Ordering::Relaxed);
        }
        Ok(())
    }

    fn rows<T>(
        &self,
        query: &str,
        values: impl rusqlite::Params,
        read: fn(&Row) -> Result<T>,
    ) -> Result<Vec<T>> {
        lock(&self.connection).prepare_cached(query)?.query_map(values, read)?.collect()
    }

    /// As [`Self::rows`], but a damaged row is logged and passed over.
    fn readable_rows<T>(
        &self,
        query: &str,
        values: impl rusqlite::Params,
        read: fn(&Row) -> Result<T>,
    ) -> Result<Vec<T>> {
        let connection = lock(&self.connection);
        let mut statement = connection.prepare_cached(query)?;
        let rows = statement.query_map(values, read)?.filter(|row| match row {
            Err(error) if read::is_damage(error) => {
                log::failure("read a row of the store", error);
                false
            }
            _ => true,
        });
        rows.collect()
    }
}
