//! From version 1 of the store to version 2.
//!
//! The jobs are copied to a new file, which then takes the old one's name. So a migration that is
//! interrupted loses nothing, and what version 1 left of deleted jobs does not come along.

use std::fs::{self, File};
use std::io::ErrorKind;
use std::path::Path;

use rusqlite::types::Value;
use rusqlite::{Connection, OptionalExtension, params, params_from_iter};
use serde_json::json;

use super::schema::{self, OpenResult};
use crate::format::{decode, encode, v2};
use crate::log;
use crate::record::Submission;

const COLUMNS: &str = "number, id, owner, is_judge0, kind, language, key, owes_callback, bytes, \
    created, started, finished, status, verdict";
const COLUMN_COUNT: usize = 14;

pub fn from_version_1(old: Connection, path: &Path) -> OpenResult<()> {
    log::info("migrating", json!({"from": 1, "to": schema::VERSION}));
    // No log of the old file may be left for SQLite to play into the new one.
    old.execute_batch("PRAGMA journal_mode = OFF")?;
    let fresh = path.with_extension("migrating");
    match fs::remove_file(&fresh) {
        Err(error) if error.kind() != ErrorKind::NotFound => return Err(error.into()),
        _ => {}
    }
    if let Err(error) = copy(&old, &fresh) {
        let _ = fs::remove_file(&fresh);
        return Err(format!("cannot copy its jobs to the new format: {error}").into());
    }
    File::open(&fresh)?.sync_all()?;
    fs::rename(&fresh, path)?;
    Ok(File::open(path.parent().unwrap_or(path))?.sync_all()?)
}

/// What cannot be read is copied as it is. The store sets it aside when it is first needed.
fn copy(old: &Connection, path: &Path) -> OpenResult<()> {
    let mut connection = schema::connect(path, "OFF")?;
    let new = connection.transaction()?;
    new.execute_batch(schema::TABLES)?;
    let server: String = old.query_row("SELECT id FROM server", [], |row| row.get(0))?;
    new.execute("UPDATE server SET id = ?", [server])?;

    let insert = format!(
        "INSERT INTO jobs (is_migrated, {COLUMNS}) VALUES (1, {})",
        ["?"; COLUMN_COUNT].join(",")
    );
    let mut select = old.prepare(&format!("SELECT {COLUMNS} FROM jobs"))?;
    let mut rows = select.query([])?;
    while let Some(row) = rows.next()? {
        let values = (0..COLUMN_COUNT).map(|column| row.get::<_, Value>(column));
        let values = values.collect::<Result<Vec<_>, _>>()?;
        new.prepare_cached(&insert)?.execute(params_from_iter(values))?;

        let number: i64 = row.get(0)?;
        let request = data(old, "requests", number).unwrap_or_default();
        let (name, request) = match decode::<v2::Submission>(&request) {
            Ok(read) => {
                let encoded = encode(&read);
                (Submission::from(read).name(), encoded)
            }
            Err(_) => (String::new(), request),
        };
        new.prepare_cached("INSERT INTO requests (number, name, data) VALUES (?, ?, ?)")?
            .execute(params![number, name, request])?;
        if let Some(outcome) = data(old, "outcomes", number) {
            let outcome = decode::<v2::Outcome>(&outcome).map_or(outcome, |read| encode(&read));
            new.prepare_cached("INSERT INTO outcomes (number, data) VALUES (?, ?)")?
                .execute(params![number, outcome])?;
        }
    }
    Ok(new.commit()?)
}

/// Empty if its page is damaged.
fn data(old: &Connection, table: &str, number: i64) -> Option<Vec<u8>> {
    let query = format!("SELECT CAST(data AS BLOB) FROM {table} WHERE number = ?");
    let found =
        old.prepare_cached(&query).and_then(|mut it| it.query_row([number], |row| row.get(0)));
    found.optional().unwrap_or(Some(Vec::new()))
}
