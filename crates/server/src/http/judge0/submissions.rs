//! Makes, shows, lists and deletes submissions.

use std::sync::Arc;
use std::time::Instant;

use axum::extract::{Path, State};
use axum::http::{HeaderMap, StatusCode};
use axum::routing::{get, post};
use axum::{Json, Router};
use serde_json::{Value, json};

use super::bounds::BATCH;
use super::input::{INPUTS, Reader};
use super::output::{NOT_TEXT, View};
use super::parameters::{Parameters, read_body};
use crate::http::app::{App, Shared};
use crate::http::body::Body;
use crate::http::caller::Caller;
use crate::http::reply::{Failure, Reply};
use crate::jobs::Job;
use crate::limits;
use crate::record::Record;
use crate::sync::blocking;
use crate::verdict::STATUSES;

type Answer = Reply<(StatusCode, Json<Value>)>;

pub fn routes() -> Router<Arc<App>> {
    Router::new()
        .route("/submissions", post(create).get(list))
        .route("/submissions/batch", post(create_batch).get(show_batch))
        .route("/submissions/{token}", get(show).delete(delete))
}

async fn create(State(app): Shared, caller: Caller, body: Body) -> Answer {
    let jobs = app.jobs.clone();
    let (job, view) = blocking(move || {
        let mut given = read_body(&body)?;
        let parameters = Parameters::default().take_from(&caller, &mut given)?;
        let view = View::of(&parameters)?;
        let submission = Reader::new(&app.executor, &app.callbacks, &caller.owner)
            .read(with_query(given, &caller), parameters.is_base64)
            .map_err(|body| Failure::with_body(StatusCode::UNPROCESSABLE_ENTITY, body))?;
        let job = app.jobs.submit(&[submission.into()], None)?.remove(0);
        Reply::Ok((job, parameters.waits.then_some(view)))
    })
    .await?;
    let (answer, is_final) = answer(&job, view, Instant::now() + limits::WAIT).await;
    if !is_final {
        jobs.acknowledge().await?;
    }
    Ok((StatusCode::CREATED, Json(answer)))
}

async fn create_batch(State(app): Shared, caller: Caller, body: Body) -> Answer {
    let jobs = app.jobs.clone();
    let created = blocking(move || {
        let mut batch = body.json::<Value>()?;
        let common = Parameters::default().take_from(&caller, &mut batch)?;
        let given = match batch.as_object_mut().and_then(|batch| batch.remove("submissions")) {
            Some(Value::Array(given)) => given,
            _ => Vec::new(),
        };
        check_batch(given.len())?;
        if let Some(name) = batch.as_object().and_then(|batch| batch.keys().next()) {
            return Err(Failure::invalid(format!("{name:?} is not a field of a batch")));
        }
        let (mut reader, mut read) =
            (Reader::new(&app.executor, &app.callbacks, &caller.owner), Vec::new());
        for mut given in given {
            let parameters = common.take_from(&caller, &mut given)?;
            let view = Some(View::of(&parameters)?).filter(|_| parameters.waits);
            let submission = reader.read(with_query(given, &caller), parameters.is_base64);
            read.push(submission.map(|submission| (Arc::new(submission), view)));
        }
        let valid: Vec<_> =
            read.iter().flatten().map(|(submission, _)| submission.clone()).collect();
        let mut jobs = app.jobs.submit(&valid, None)?.into_iter();
        let mut next_job = || jobs.next().expect("there is a job for each submission");
        Reply::Ok(Vec::from_iter(
            read.into_iter().map(|read| read.map(|(_, view)| (next_job(), view))),
        ))
    })
    .await?;
    jobs.acknowledge().await?;
    let is_any_valid = created.iter().any(Result::is_ok);
    let (mut answers, deadline) = (Vec::new(), Instant::now() + limits::WAIT);
    for each in created {
        answers.push(match each {
            Ok((job, view)) => {
                // Judge0 never waits for a batch, so its clients count on the tokens.
                let mut answer = answer(&job, view, deadline).await.0;
                answer["token"] = job.id.clone().into();
                answer
            }
            Err(errors) => errors,
        });
    }
    let status = if is_any_valid { StatusCode::CREATED } else { StatusCode::UNPROCESSABLE_ENTITY };
    Ok((status, Json(answers.into())))
}

/// A submission's fields may be in the query too.
fn with_query(mut given: Value, caller: &Caller) -> Value {
    if let Some(given) = given.as_object_mut() {
        let names = INPUTS.split(' ');
        given.extend(names.filter_map(|name| Some((name.into(), caller.parameter(name)?.into()))));
    }
    given
}

/// With a view, it waits for the result. It also says whether the answer has that.
async fn answer(job: &Job, view: Option<View>, deadline: Instant) -> (Value, bool) {
    let Some(view) = view else { return (json!({"token": job.id}), false) };
    let record = job.wait(deadline.saturating_duration_since(Instant::now())).await;
    let shown = view.show(&record).unwrap_or_else(|| json!({"token": job.id, "error": NOT_TEXT}));
    (shown, record.outcome.is_some())
}

async fn show(State(app): Shared, caller: Caller, Path(token): Path<String>) -> Reply<Json<Value>> {
    let view = View::of(&Parameters::of(&caller)?)?;
    wait_if_asked(&app, &caller, std::slice::from_ref(&token)).await?;
    Ok(Json(shown(&view, &submission(&app, &caller, token).await?)?))
}

async fn show_batch(State(app): Shared, caller: Caller, headers: HeaderMap) -> Reply<Json<Value>> {
    let listed =
        caller.parameter("tokens").or(headers.get("tokens").and_then(|value| value.to_str().ok()));
    let tokens =
        listed.unwrap_or_default().split(',').map(str::trim).filter(|token| !token.is_empty());
    let tokens: Vec<_> = tokens.map(String::from).collect();
    check_batch(tokens.len())?;
    wait_if_asked(&app, &caller, &tokens).await?;
    blocking(move || Ok(Json(json!({"submissions": show_all(&app, &caller, tokens)?})))).await
}

async fn list(State(app): Shared, caller: Caller) -> Reply<Json<Value>> {
    if Parameters::of(&caller)?.waits {
        return Err(Failure::new(StatusCode::BAD_REQUEST, "a list cannot be waited for"));
    }
    let page = caller.number("page", 1)?.max(1);
    let size = caller.number("per_page", 20)?.clamp(1, limits::PAGE as u32);
    blocking(move || {
        let store = &app.jobs.store;
        let rows = store.list(&caller.owner, true, (page - 1).saturating_mul(size), size as usize)?;
        let total: u64 = store.tally(&caller.owner, 0)?.iter().map(|(_, count)| count).sum();
        let (page, pages) = (u64::from(page), total.div_ceil(size.into()));
        Ok(Json(json!({
            "submissions": show_all(&app, &caller, rows.into_iter().map(|row| row.id).collect())?,
            "meta": {
                "current_page": page, "next_page": (page < pages).then_some(page + 1),
                "prev_page": (page > 1).then_some(page - 1), "total_pages": pages, "total_count": total,
            },
        })))
    })
    .await
}

async fn delete(
    State(app): Shared,
    caller: Caller,
    Path(token): Path<String>,
) -> Reply<Json<Value>> {
    wait_if_asked(&app, &caller, std::slice::from_ref(&token)).await?;
    let (mut view, record) =
        (View::of(&Parameters::of(&caller)?)?, submission(&app, &caller, token).await?);
    if record.outcome.is_none() {
        let status = STATUSES[usize::from(record.started.is_some())];
        return Err(Failure::new(
            StatusCode::BAD_REQUEST,
            format!("submission cannot be deleted while its status is {status}"),
        ));
    }
    view.is_base64 = true;
    let answer = shown(&view, &record)?;
    blocking(move || app.jobs.store.delete(&record.id)).await?;
    Ok(Json(answer))
}

/// A token that is unknown is left to the caller.
async fn wait_if_asked(app: &App, caller: &Caller, tokens: &[String]) -> Reply<()> {
    let (waits, deadline) = (Parameters::of(caller)?.waits, Instant::now() + limits::WAIT);
    for token in tokens.iter().filter(|_| waits) {
        if let Ok(job) = app.find(caller, token.clone()).await {
            job.wait(deadline.saturating_duration_since(Instant::now())).await;
        }
    }
    Ok(())
}

async fn submission(app: &App, caller: &Caller, token: String) -> Reply<Record> {
    let record = Some(app.find(caller, token).await?.record()).filter(is_submission);
    record.ok_or_else(|| Failure::new(StatusCode::NOT_FOUND, "this job is not a Judge0 submission"))
}

/// An unknown token gives `null`. It blocks.
fn show_all(app: &App, caller: &Caller, tokens: Vec<String>) -> Reply<Value> {
    let (view, mut bytes) = (View::of(&Parameters::of(caller)?)?, 0);
    let show = |token: String| {
        let record =
            app.jobs.find(&caller.owner, &token)?.map(|job| job.record()).filter(is_submission);
        bytes += record.as_ref().map_or(0, |record| record.bytes);
        if bytes > limits::REPLY_BYTES {
            return Err(Failure::new(
                StatusCode::BAD_REQUEST,
                "these submissions are too large; ask for fewer at once",
            ));
        }
        record.map_or(Ok(Value::Null), |record| shown(&view, &record))
    };
    tokens.into_iter().map(show).collect()
}

fn shown(view: &View, record: &Record) -> Reply<Value> {
    view.show(record).ok_or_else(|| Failure::new(StatusCode::BAD_REQUEST, NOT_TEXT))
}

fn is_submission(record: &Record) -> bool {
    record.submission.judge0.is_some()
}

fn check_batch(size: usize) -> Reply<()> {
    match size {
        1..=BATCH => Ok(()),
        _ => Err(Failure::new(
            StatusCode::BAD_REQUEST,
            format!("a batch has 1 to {BATCH} submissions"),
        )),
    }
}
