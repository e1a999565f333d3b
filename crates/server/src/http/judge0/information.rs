//! The endpoints that describe the server. Clients read them before they submit anything.

use std::collections::BTreeMap;
use std::sync::Arc;

use axum::extract::{Path, State};
use axum::http::StatusCode;
use axum::routing::{get, post};
use axum::{Json, Router};
use serde_json::{Value, json};

use super::bounds::{self, BATCH};
use super::input::FLAGS;
use crate::clock::{now, timestamp};
use crate::http::app::{App, Shared};
use crate::http::caller::Caller;
use crate::http::reply::{Failure, Reply};
use crate::limits;
use crate::sync::blocking;
use crate::verdict::STATUSES;

/// The release whose API this is. The official client picks language numbers by it.
const VERSION: &str = "1.13.1";
const SKEP: &str = concat!("skep ", env!("CARGO_PKG_VERSION"));
const DAY: u64 = 24 * 3600 * 1000;

pub fn routes() -> Router<Arc<App>> {
    let statuses =
        STATUSES.iter().zip(1..).map(|(name, id)| json!({"id": id, "description": name}));
    let about = json!({"version": VERSION, "homepage": "", "source_code": "", "maintainer": SKEP});
    Router::new()
        .route("/languages", get(async |State(app): Shared| languages(&app, json!({}))))
        .route(
            "/languages/all",
            get(async |State(app): Shared| languages(&app, json!({"is_archived": false}))),
        )
        .route("/languages/{id}", get(language))
        .route("/statuses", get(Json(statuses.collect::<Value>())))
        .route("/about", get(Json(about)))
        .route("/config_info", get(configuration))
        .route("/system_info", get(system))
        .route("/statistics", get(statistics))
        .route("/workers", get(workers))
        .route("/version", get(VERSION))
        .route("/isolate", get(SKEP))
        .route("/license", get(env!("CARGO_PKG_LICENSE")))
        // A token reaches only its own submissions, so there is no second secret to ask for.
        .route("/authenticate", post(StatusCode::OK))
        .route("/authorize", post(StatusCode::OK))
}

fn languages(app: &App, common: Value) -> Json<Value> {
    let rows = app.executor.languages().all().iter();
    let numbered = rows.flat_map(|row| row.ids.iter().map(move |id| (id, row.title())));
    let describe = |(id, name)| {
        let mut language = common.clone();
        (language["id"], language["name"]) = (json!(id), json!(name));
        language
    };
    Json(numbered.map(describe).collect())
}

async fn language(State(app): Shared, Path(id): Path<u64>) -> Reply<Json<Value>> {
    let missing =
        || Failure::new(StatusCode::NOT_FOUND, format!("language with id {id} doesn't exist"));
    let row = app.executor.languages().numbered(id).ok_or_else(missing)?;
    Ok(Json(json!({
        "id": id, "name": row.title(), "is_archived": false, "source_file": row.source,
        "compile_cmd": row.compile, "run_cmd": (!row.run.is_empty()).then_some(&row.run),
    })))
}

async fn configuration(State(app): Shared) -> Json<Value> {
    let mut configuration = json!({
        "maintenance_mode": app.jobs.is_draining(),
        "enable_wait_result": true,
        "enable_compiler_options": true,
        "allowed_languages_for_compile_options": [],
        "enable_command_line_arguments": true,
        "enable_submission_delete": true,
        "enable_callbacks": app.callbacks.are_on(),
        "callbacks_max_tries": limits::CALLBACK_TRIES,
        "callbacks_timeout": limits::CALLBACK_TIME.as_secs_f64(),
        "enable_additional_files": true,
        "max_extract_size": limits::ZIP_FILE_BYTES >> 10,
        "max_queue_size": app.jobs.capacity,
        "enable_batched_submissions": true,
        "max_submission_batch_size": BATCH,
        "submission_cache_duration": 0.0,
        "use_docs_as_homepage": false,
        "allow_enable_network": app.executor.has_network(),
        "allow_enable_per_process_and_thread_time_limit": false,
        "allow_enable_per_process_and_thread_memory_limit": false,
    });
    FLAGS.into_iter().for_each(|name| configuration[name] = false.into());
    for bound in bounds::all(&app.executor) {
        configuration[bound.name] = bound.show(bound.default);
        configuration[format!("max_{}", bound.name)] = bound.show(bound.most);
    }
    Json(configuration)
}

async fn system() -> Json<Value> {
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    let system = rustix::system::sysinfo();
    let size = |units: u64| {
        format!("{:.1}G", units as f64 * f64::from(system.mem_unit) / f64::from(1 << 30))
    };
    Json(json!({
        "Architecture": std::env::consts::ARCH, "CPU(s)": cores.to_string(),
        "Mem": size(system.totalram), "Swap": size(system.totalswap),
    }))
}

/// Of the caller's own submissions that have not expired.
async fn statistics(State(app): Shared, caller: Caller) -> Reply<Json<Value>> {
    blocking(move || {
        let (store, today) = (&app.jobs.store, now() / DAY * DAY);
        let count = |since| store.tally(&caller.owner, since).map(|rows| rows.iter().map(|row| row.1).sum::<u64>());
        let (mut days, mut later) = (BTreeMap::new(), count(today)?);
        for day in (1..=30).map(|back| today.saturating_sub(back * DAY)) {
            let since = count(day)?;
            days.insert(timestamp(day)[..10].to_owned(), since.saturating_sub(later));
            later = since;
        }
        let languages = store.tally(&caller.owner, 0)?.into_iter().filter_map(|(name, count)| {
            let row = app.executor.languages().named(&name).ok()?;
            Some(json!({"language": {"id": row.ids.first(), "name": row.title()}, "count": count}))
        });
        let statuses = store.verdicts(&caller.owner)?.into_iter().filter_map(|(id, count)| {
            Some(json!({"status": {"id": id, "name": STATUSES.get(id.checked_sub(1)?)?}, "count": count}))
        });
        let size = store.size()?;
        Ok(Json(json!({
            "created_at": timestamp(now()), "cached_until": timestamp(now()),
            "submissions": {"total": count(0)?, "today": count(today)?, "last_30_days": days},
            "languages": languages.collect::<Value>(), "statuses": statuses.collect::<Value>(),
            "database": {"size_pretty": format!("{} kB", size >> 10), "size_in_bytes": size},
        })))
    })
    .await
}

async fn workers(State(app): Shared) -> Json<Value> {
    let load = app.jobs.load();
    Json(json!([{
        "queue": "default", "size": load.queued, "available": load.slots,
        "idle": load.slots.saturating_sub(load.running), "working": load.running, "paused": 0,
        "failed": app.jobs.metrics.jobs_with("error"),
    }]))
}
