//! Reads one job out of the store, or sets it aside.

use std::sync::Arc;

use rusqlite::{Connection, ErrorCode, OptionalExtension, Result, Row, params};
use skep_run::Request;

use crate::clock::{Millis, now};
use crate::format::{decode, v2};
use crate::outcome::Outcome;
use crate::record::{Judge0Fields, Record, Submission};
use crate::{log, verdict};

pub fn job(connection: &Connection, owner: &str, id: &str) -> Result<Option<Record>> {
    let query =
        "SELECT id, created, started, finished, bytes, requests.data, outcomes.data, unreadable
        FROM jobs LEFT JOIN requests USING (number) LEFT JOIN outcomes USING (number)
        WHERE id = ? AND owner = ?";
    let found = connection.prepare_cached(query)?.query_row([id, owner], record).optional();
    match found {
        Err(error) if is_damage(&error) => set_aside(connection, owner, id, &error).map(Some),
        other => other,
    }
}

fn record(row: &Row) -> Result<Record> {
    let damaged = |why: String| rusqlite::types::FromSqlError::Other(why.into());
    if let Some(why) = row.get(7)? {
        return Err(damaged(why).into());
    }
    let submission = decode::<v2::Submission>(row.get_ref(5)?.as_blob()?).map_err(damaged)?;
    let finished: Option<Millis> = row.get(3)?;
    let outcome = match finished {
        Some(_) => Some(decode::<v2::Outcome>(row.get_ref(6)?.as_blob()?).map_err(damaged)?),
        None => None,
    };
    Ok(Record {
        id: row.get(0)?,
        created: row.get(1)?,
        started: row.get(2)?,
        finished,
        bytes: row.get(4)?,
        submission: Arc::new(submission.into()),
        outcome: outcome.map(Outcome::try_from).transpose().map_err(damaged)?.map(Arc::new),
        is_set_aside: false,
    })
}

/// Whether an error lies in what is stored. Any other, such as a failing disk, may pass.
pub fn is_damage(error: &rusqlite::Error) -> bool {
    error.sqlite_error_code().is_none_or(|code| code == ErrorCode::DatabaseCorrupt)
}

/// Its bytes stay, for the operator to look at, until the job is deleted or expires.
fn set_aside(
    connection: &Connection,
    owner: &str,
    id: &str,
    why: &rusqlite::Error,
) -> Result<Record> {
    let why = match why {
        rusqlite::Error::FromSqlConversionFailure(.., why) => why.to_string(),
        other => other.to_string(),
    };
    let mark = "UPDATE jobs SET unreadable = ?1, status = 'error', verdict = ?2,
        created = CAST(created AS INTEGER), finished = ifnull(CAST(finished AS INTEGER), ?3)
        WHERE id = ?4 AND unreadable IS NULL";
    // If the disk is full, the job is marked when it is next asked for.
    if connection.execute(mark, params![why, verdict::INTERNAL_ERROR, now(), id]) != Ok(0) {
        log::failure(&format!("read the stored job {id}, which is set aside"), why);
    }
    let query = "SELECT is_judge0, language, created, finished FROM jobs WHERE id = ?";
    connection.query_row(query, [id], |row| {
        let language = row.get(1).unwrap_or_default();
        let request = Request { owner: owner.into(), language, ..Request::default() }.into();
        let judge0 = (row.get(0) == Ok(true)).then(Judge0Fields::default);
        let error = skep_run::Error::Failed("the server cannot read this stored job".into());
        Ok(Record {
            id: id.into(),
            submission: Submission { request, judge0, is_transient: false }.into(),
            bytes: 0,
            created: row.get(2).unwrap_or_default(),
            started: None,
            finished: row.get(3).ok().or(Some(now())),
            outcome: Some(Arc::new(error.into())),
            is_set_aside: true,
        })
    })
}
