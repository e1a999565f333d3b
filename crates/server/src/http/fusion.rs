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
use skep_grade::file_name_for;
use skep_run::Status;
use tokio::time::{Instant, sleep, timeout_at};

use super::app::{App, Shared};
use super::body::{self, BASE64, Body};
use super::caller::Caller;
use super::reply::{Failure, Reply};
use crate::execute::Executor;
use crate::jobs::{Job, Jobs, SubmitError};
use crate::languages::{JAVA, JUNIT};
use crate::limits;
use crate::record::Submission;
use crate::sync::blocking;
use crate::task::{Outcome, Task, Wanted, tidy_path};

const DEFAULT_SECONDS: f64 = 10.0;
const RETRY: Duration = Duration::from_millis(100);

#[derive(Deserialize)]
pub struct Request {
    code: String,
    language: String,
    stdin: Option<String>,
    compile_timeout: Option<f64>,
    run_timeout: Option<f64>,
    #[serde(rename = "memory_limit_MB")]
    memory_limit: Option<i64>,
    files: Option<BTreeMap<String, Option<String>>>,
    fetch_files: Option<Vec<String>>,
}

/// Nobody else can ask for the result, so the job ends if its client goes.
struct CancelOnDrop(Arc<Jobs>, Arc<Job>);

pub fn routes() -> Router<Arc<App>> {
    Router::new().route("/run_code", post(run_code)).route("/v1/ping", get(Json("pong")))
}

async fn run_code(State(app): Shared, caller: Caller, mut body: Body) -> Reply<Json<Value>> {
    let (arrived, reader) = (Instant::now(), app.clone());
    let (task, fetched, room) = blocking(move || {
        let mut request: Request = body.json()?;
        let fetched = request.fetch_files.take().unwrap_or_default();
        let task = Task {
            owner: caller.owner,
            collect: body::paths(&fetched)?,
            ..request.task(&reader.executor)?
        };
        reader.executor.vet(&task).map_err(Failure::invalid)?;
        Reply::Ok((task, fetched, body.room.take()))
    })
    .await?;
    let deadline =
        arrived + [task.limits.compile_time, task.limits.time].into_iter().flatten().sum();
    let late = || {
        Failure::new(StatusCode::GATEWAY_TIMEOUT, "the server was too busy to start this in time")
    };

    let submission = Arc::new(Submission { task: task.into(), judge0: None, is_transient: true });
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

impl Request {
    pub fn task(self, executor: &Executor) -> Reply<Task> {
        let language = executor.languages.named(&self.language).map_err(Failure::invalid)?;
        let given = self.files.into_iter().flatten();
        let mut files =
            body::files(given.filter_map(|(path, text)| Some((path, body::from_base64(&text?)))))?;
        let name = match language.name.as_str() {
            JUNIT if self.code.is_empty() => None,
            // Code without a public class has no name of its own, and must not take a file's.
            JUNIT => match file_name_for(&self.code) {
                name if name == "Main.java" && files.contains_key(&name) => language.source.clone(),
                name => Some(name),
            },
            _ => language.source.clone(),
        };
        files.extend(name.clone().map(|name| (name, self.code.into_bytes().into())));
        let seconds = |given: Option<f64>| {
            let seconds = given.unwrap_or(DEFAULT_SECONDS).min(limits::WAIT.as_secs_f64());
            Duration::try_from_secs_f64(seconds)
                .map(Some)
                .map_err(|_| Failure::invalid("a timeout is negative"))
        };
        let memory = self
            .memory_limit
            .filter(|&limit| limit > 0)
            .map(|limit| (limit as u64).saturating_mul(1 << 20));
        let (time, compile_time) = (seconds(self.run_timeout)?, seconds(self.compile_timeout)?);
        Ok(Task {
            files,
            entry: name.filter(|_| language.name == JAVA),
            stdin: self.stdin.unwrap_or_default().into_bytes().into(),
            limits: Wanted { time, compile_time, memory, ..Wanted::default() },
            jvm_options: Vec::from_iter((language.name == JAVA).then(|| "-ea".into())),
            language: language.name.clone(),
            ..Task::default()
        })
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
