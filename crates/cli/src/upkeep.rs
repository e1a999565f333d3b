//! `skep warm`, `skep status`, `skep stop` and `skep doctor`.

use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use serde_json::json;
use skep_keeper::{State, Status};
use skep_run::doctor::{self, Verdict};
use skep_text::terminal;
use skep_text::units::{show_duration, show_size};

use crate::options::{self, Options};
use crate::terminal::say;

#[derive(clap::Args)]
pub struct WarmArgs {
    /// Those for Kotlin too
    #[arg(long)]
    kotlin: bool,
    #[command(flatten)]
    options: Options,
}

#[derive(clap::Args)]
pub struct DoctorArgs {
    /// The JDK [default: JAVA_HOME, else java on PATH]
    #[arg(long, value_name = "HOME")]
    java: Option<PathBuf>,
    #[command(flatten)]
    walls: options::IsolationOption,
}

#[derive(clap::Args)]
pub struct StatusArgs {
    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

pub fn warm(args: WarmArgs) -> ExitCode {
    let warm = |options: skep_run::Options| {
        // First, since an image is often built where no cell can be made.
        if let Err(error) = skep_run::make_archives(&options, args.kotlin) {
            say(format!("cold compilations will be slower: {error}"));
        }
        let skep = options::skep();
        skep_grade::warm_all(&skep, &options)?;
        if args.kotlin { skep.warm_kotlin(&options) } else { Ok(()) }
    };
    match args.options.resolve().and_then(warm) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            say(error);
            ExitCode::from(125)
        }
    }
}

pub fn status(args: StatusArgs) -> ExitCode {
    let skep = options::skep();
    let (templates, log) = (skep.templates(), skep.template_log());
    let budget = match skep.template_budget() {
        Ok(budget) => budget,
        Err(error) => {
            say(error);
            return ExitCode::from(125);
        }
    };
    let text = if args.json {
        let templates: Vec<_> = templates.iter().map(template_json).collect();
        let log = log.to_string_lossy();
        json!({"version": 1, "templates": templates, "budget_bytes": budget, "log": log})
            .to_string()
    } else {
        let used = megabytes(templates.iter().map(|template| template.memory).sum());
        let heading = (!templates.is_empty()).then(|| HEADING.to_owned());
        let mut lines: Vec<_> = heading.into_iter().chain(templates.iter().map(row)).collect();
        lines.push(format!(
            "templates: {}, using {used} of {}",
            templates.len(),
            megabytes(budget)
        ));
        lines.push(format!("log: {}", terminal::line(&log.to_string_lossy())));
        lines.join("\n")
    };
    let _ = writeln!(std::io::stdout(), "{text}");
    ExitCode::SUCCESS
}

const HEADING: &str = "STATE     MEMORY SPARES RUNNING    JOBS   IDLE  KEEPER  TEMPLATE";

fn row(template: &Status) -> String {
    let (state, why) = state(template);
    let idle = show_duration(Duration::from_secs(template.idle().as_secs()));
    let Status { spares, running_jobs, finished_jobs, keeper_pid, .. } = template;
    let why = why.map(|why| format!(": {why}")).unwrap_or_default();
    format!(
        "{state:8}{:>8}{spares:7}{running_jobs:8}{finished_jobs:8}{idle:>7}{keeper_pid:8}  {}",
        megabytes(template.memory),
        terminal::line(&format!("{}{why}", template.name)),
    )
}

fn template_json(template: &Status) -> serde_json::Value {
    let (state, why) = state(template);
    json!({
        "name": template.name,
        "state": state,
        "message": why,
        "memory_bytes": template.memory,
        "spares": template.spares,
        "running_jobs": template.running_jobs,
        "finished_jobs": template.finished_jobs,
        "idle_ms": template.idle().as_millis() as u64,
        "keeper_pid": template.keeper_pid,
        "template_pid": template.template_pid,
    })
}

fn state(template: &Status) -> (&'static str, Option<&str>) {
    match &template.state {
        State::Warming => ("warming", None),
        State::Ready => ("ready", None),
        State::Failed(why) => ("failed", Some(why)),
        State::Stopped => ("stopped", None),
        State::Unknown => ("unknown", Some("it belongs to another version of skep")),
    }
}

fn megabytes(bytes: u64) -> String {
    show_size(bytes.next_multiple_of(1 << 20))
}

pub fn stop() -> ExitCode {
    options::skep().stop();
    ExitCode::SUCCESS
}

pub fn doctor(args: DoctorArgs) -> ExitCode {
    let mut options = skep_run::Options::default();
    (options.java.home, options.isolation) = (args.java, args.walls.isolation);
    let mut code = ExitCode::SUCCESS;
    doctor::examine(&options::skep(), &options, |finding| {
        let verdict = match finding.verdict {
            Verdict::Ok => "ok",
            Verdict::Limited => "limited",
            Verdict::Missing => {
                code = ExitCode::FAILURE;
                "MISSING"
            }
        };
        let detail = finding.detail.replace('\n', &format!("\n{:25}", ""));
        let _ = writeln!(std::io::stdout(), "{verdict:9}{:16}{detail}", finding.subject);
    });
    code
}
