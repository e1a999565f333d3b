//! SandboxFusion's `POST /run_code`, which reinforcement-learning trainers call.
//!
//! They count most errors as a failed case, which would teach a model the server's load. So a full
//! queue is waited for, and a request that never got to run is a 504, which they send again.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use axum::extract::State;
use axum::http::StatusCode;
use axum::routing::{get, post};
use axum::{Json, Router};
use base64::Engine;
use serde::Deserialize;
use serde_json::{Value, json};
use skep_run::code::file_name_for;
use skep_run::language::{JAVA, JUNIT};
use skep_run::request::{Wanted, add_file, from_base64, tidy_path};
use skep_run::{Files, Request, Status};
use tokio::time::{Instant, sleep, timeout_at};

use super::app::{App, Shared};
use super::body::{BASE64, Body};
use super::caller::Caller;
use super::reply::{Failure, Reply};
use crate::execute::Executor;
use crate::jobs::{Job, Jobs, SubmitError};
use crate::limits;
use crate::outcome::Outcome;
use crate::record::Submission;
use crate::sync::blocking;

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(10);
const RETRY: Duration = Duration::from_millis(100);

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct RunCode {
    code: String,
    language: String,
    stdin: Option<String>,
    compile_timeout: Option<f64>,
    run_timeout: Option<f64>,
    #[serde(rename = "memory_limit_MB")]
    memory_limit: Option<i64>,
    files: Option<BTreeMap<String, Option<String>>>,
    fetch_files: Option<Vec<String>>,
    args: Option<Vec<String>>,
}

/// Nobody else can ask for the result, so the job ends if its client goes.
struct CancelOnDrop(Arc<Jobs>, Arc<Job>);

pub fn routes() -> Router<Arc<App>> {
    Router::new().route("/run_code", post(run_code)).route("/v1/ping", get(Json("pong")))
}

async fn run_code(State(app): Shared, caller: Caller, mut body: Body) -> Reply<Json<Value>> {
    let (arrived, reader) = (Instant::now(), app.clone());
    let (request, fetched, room) = blocking(move || {
        let given: RunCode = body.json()?;
        let fetched = given.fetch_files.clone().unwrap_or_default();
        let request = given.read(caller.owner, &reader.executor)?;
        Reply::Ok((request, fetched, body.room.take()))
    })
    .await?;
    let deadline =
        arrived + [request.limits.compile_time, request.limits.time].into_iter().flatten().sum();
    let late = || {
        Failure::new(StatusCode::GATEWAY_TIMEOUT, "the server was too busy to start this in time")
    };

    let submission =
        Arc::new(Submission { request: request.into(), judge0: None, is_transient: true });
    let guard = loop {
        let (jobs, submission) = (app.jobs.clone(), submission.clone());
        let submit = move || {
            jobs.submit(&[submission], None).map(|mut one| CancelOnDrop(jobs, one.remove(0)))
        };
        match blocking(submit).await {
            Ok(guard) => break guard,
            Err(SubmitError::Full(_)) if Instant::now() < deadline => sleep(RETRY).await,
            Err(SubmitError::Full(_) | SubmitError::Draining) => return Err(late()),
            Err(error) => return Err(error.into()),
        }
    };
    drop(room);
    timeout_at(deadline, guard.1.started()).await.map_err(|_| late())?;
    let outcome = guard.1.wait(limits::WAIT).await.outcome.ok_or_else(late)?;
    Ok(Json(answer(&outcome, fetched)))
}

impl RunCode {
    pub fn read(self, owner: String, executor: &Executor) -> Reply<Request> {
        let language = executor.languages().named(&self.language).map_err(Failure::invalid)?;
        let mut files = Files::new();
        let given = self.files.into_iter().flatten();
        for (path, text) in given.filter_map(|(path, text)| Some((path, text?))) {
            let content = from_base64(&text).map_err(|why| format!("{path:?} {why}"));
            content
                .and_then(|content| add_file(&mut files, &path, content))
                .map_err(Failure::invalid)?;
        }
        let name = match language.name.as_str() {
            JUNIT if self.code.is_empty() => None,
            // Code without a public class has no name of its own, and must not take a file's.
            JUNIT => match file_name_for(&self.code) {
                name if name == "Main.java" && files.contains_key(&name) => language.source.clone(),
                name => Some(name),
            },
            JAVA => language.source.clone(),
            // SandboxFusion picks a random name, so the code never takes a file's place.
            _ => match &language.source {
                Some(name) => (0..)
                    .map(|count| "x".repeat(count) + name)
                    .find(|name| !files.contains_key(name)),
                None if self.code.is_empty() => None,
                None => return Err(Failure::invalid("this language takes `files`, and no `code`")),
            },
        };
        files.extend(name.clone().map(|name| (name, self.code.into_bytes())));
        let seconds = |given: Option<f64>, most: Duration| match given {
            None => Ok(Some(DEFAULT_TIMEOUT.min(most))),
            Some(seconds) => Duration::try_from_secs_f64(seconds.min(limits::WAIT.as_secs_f64()))
                .map(Some)
                .map_err(|_| Failure::invalid("a timeout is negative")),
        };
        let memory = self
            .memory_limit
            .filter(|&limit| limit > 0)
            .map(|limit| (limit as u64).saturating_mul(1 << 20));
        let ceiling = executor.ceiling();
        let time = seconds(self.run_timeout, ceiling.time.unwrap_or(limits::TIME))?;
        let compile_time = seconds(self.compile_timeout, ceiling.compile_time())?;
        let collect = self.fetch_files.iter().flatten().map(|path| tidy_path(path));
        let request = Request {
            owner,
            language: language.name.clone(),
            files,
            entry: name.filter(|_| language.name != JUNIT),
            only_reachable: true,
            args: self.args.unwrap_or_default(),
            stdin: self.stdin.unwrap_or_default().into_bytes(),
            limits: Wanted { time, compile_time, memory, ..Wanted::default() },
            jvm_options: Vec::from_iter((language.name == JAVA).then(|| "-ea".into())),
            compiler_options: language.run_code_options.clone(),
            collect: collect.collect::<Result<_, _>>().map_err(Failure::invalid)?,
            ..Request::default()
        };
        executor.vet(&request)?;
        Ok(request)
    }
}

fn answer(outcome: &Outcome, fetched: Vec<String>) -> Value {
    let (report, message) = (&outcome.report, outcome.report.message.clone().unwrap_or_default());
    let step = |timed_out: bool, seconds: f64, code: i32, [stdout, stderr]: [String; 2]| {
        json!({
            "status": if timed_out { "TimeLimitExceeded" } else { "Finished" },
            "execution_time": seconds, "return_code": (!timed_out).then_some(code),
            "stdout": stdout, "stderr": stderr,
        })
    };
    let compiled = report.status != Status::CompileError;
    let compile_result = outcome.compilation.clone().map(|done| {
        step(
            done.timed_out,
            done.took.as_secs_f64(),
            (!compiled).into(),
            [String::new(), done.messages],
        )
    });
    let run_result = (compiled && report.status != Status::Error).then(|| {
        let mut streams =
            outcome.streams.each_ref().map(|bytes| String::from_utf8_lossy(bytes).into_owned());
        streams[1] += &message;
        // As Python reports a child: the signal that ended it is a negative code.
        let own =
            report.exit_code.map(i32::from).or(report.signal.map(|signal| -i32::from(signal)));
        let code = own.filter(|&code| code != 0).unwrap_or((report.status != Status::Ok).into());
        step(
            matches!(report.status, Status::TimeLimit | Status::CpuLimit),
            report.wall_ms / 1000.0,
            code,
            streams,
        )
    });
    let (status, message) = match report.status {
        _ if outcome.cancelled => ("SandboxError", message),
        Status::Ok => ("Success", String::new()),
        Status::Error => ("SandboxError", message),
        _ => ("Failed", String::new()),
    };
    let content = |path: &str| Some(BASE64.encode(outcome.files.get(&tidy_path(path).ok()?)?));
    let files: BTreeMap<_, _> =
        fetched.iter().filter_map(|path| Some((path, content(path)?))).collect();
    json!({
        "status": status, "message": message, "compile_result": compile_result, "run_result": run_result,
        "executor_pod_name": null, "files": files,
    })
}

impl Drop for CancelOnDrop {
    fn drop(&mut self) {
        if self.1.record().outcome.is_none() {
            self.0.cancel(&self.1);
        }
    }
}
