//! The one way from the server to cells.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::time::Duration;

use skep_grade::Cancel;
use skep_grade::request::is_graded;
use skep_run::language::{JUNIT, Languages};
use skep_run::policy::Limits;
use skep_run::request::{Invalid, Kind, Tap, Wanted};
use skep_run::{Blame, Control, Error, Limit, Options, Request, Runner, Status};
use skep_text::units::show_size;

use super::{ceiling, check, grade};
use crate::error::Error as StartError;
use crate::options::Machine;
use crate::outcome::Outcome;
use crate::sync::blocking;
use crate::{limits, log};

const REWARM: Duration = Duration::from_secs(120);

pub struct Executor {
    runner: Runner,
    options: Options,
    /// The limits as the operator gave them, without the server's defaults.
    pub policy_limits: Limits,
}

impl Executor {
    pub fn new(
        Machine { skep: mut runner, mut options, .. }: Machine,
        languages: Languages,
    ) -> Self {
        runner.set_languages(languages);
        runner.remember_builds();
        let policy_limits = options.policy.limits;
        options.policy.limits = ceiling::of(policy_limits);
        // A guest starts in its private work directory, and does not learn the server's.
        options.launch_directory = None;
        Self { runner, options, policy_limits }
    }

    pub fn languages(&self) -> &Languages {
        self.runner.languages()
    }

    /// Every limit but the bandwidth and the compiler's is set.
    pub fn ceiling(&self) -> Limits {
        self.options.policy.limits
    }

    pub fn has_network(&self) -> bool {
        !self.options.policy.grants.net.is_empty()
    }

    /// Starts the templates that each API's defaults need, and keeps them from leaving when idle.
    /// This also shows, before any client does, that the policy can be enforced.
    pub async fn warm(self: &Arc<Self>, judge0_memory: u64) -> Result<(), StartError> {
        if self.options.cold {
            return Ok(());
        }
        let (mut judge0, mut fusion) = (self.options.clone(), self.options.clone());
        let wanted = Wanted { memory: Some(judge0_memory), ..Wanted::default() };
        judge0.policy.limits = wanted.lower(self.ceiling());
        fusion.java.jvm_options.insert(0, "-ea".into());
        let (runner, all) = (self.runner.clone(), [self.options.clone(), judge0, fusion]);
        let warm_all = move || {
            let warm = |options| {
                let runner = runner.clone();
                blocking(move || runner.warm(&options))
            };
            futures_util::future::try_join_all(all.clone().map(warm))
        };
        warm_all().await.map_err(|error| StartError(error.to_string()))?;
        tokio::spawn(async move {
            loop {
                tokio::time::sleep(REWARM).await;
                if let Err(error) = warm_all().await {
                    log::failure("keep the templates warm", error);
                }
            }
        });
        Ok(())
    }

    /// Says what is wrong with a new request, if that can be told without running it.
    pub fn vet(&self, request: &Request) -> Result<(), Invalid> {
        let too_many =
            |field| Invalid::new(field, format!("a job is limited to {} {field}", limits::FILES));
        match &request.kind {
            Kind::Cases(cases) if cases.len() > limits::FILES => return Err(too_many("cases")),
            Kind::Tests(tests) if tests.len() > limits::FILES => return Err(too_many("tests")),
            _ if request.files.len() > limits::FILES => return Err(too_many("files")),
            _ => {}
        }
        self.options_for(request)?;
        refuse_idle_fields(request)
    }

    /// Runs a request to its end, or until `cancelled` is ready.
    pub async fn run(
        self: &Arc<Self>,
        request: Arc<Request>,
        tap: Box<Tap>,
        cancelled: impl Future<Output = ()>,
    ) -> Outcome {
        let (control, grading) = match Control::new() {
            Ok(control) => (control, Cancel::default()),
            Err(error) => return Error::Failed(format!("cannot make a pipe: {error}")).into(),
        };
        let (this, stop) = (self.clone(), (control.clone(), grading.clone()));
        let mut running = std::pin::pin!(blocking(move || {
            let attempt = AssertUnwindSafe(|| this.attempt(&request, &*tap, &stop.0, &stop.1));
            let panicked = |_| Err(Error::Failed("skep has a fault; see its log".into()));
            catch_unwind(attempt).unwrap_or_else(panicked).unwrap_or_else(Outcome::from)
        }));
        tokio::select! {
            outcome = &mut running => outcome,
            () = cancelled => {
                control.kill();
                grading.cancel();
                running.await.into_cancelled()
            }
        }
    }

    /// A worker does this again, so that its ceiling holds whoever sent the request.
    fn options_for(&self, request: &Request) -> Result<Options, Invalid> {
        let options = request.options(&self.options, self.languages())?;
        // A grader trusts its tests, and here they are the client's as much as the submission is.
        let is_junit = request.language == JUNIT || matches!(request.kind, Kind::Tests(_));
        if is_junit && !options.policy.deny_code.is_empty() {
            let why = "this server's policy denies code, and cannot hold JUnit tests to that";
            return Err(Invalid::new("language", why));
        }
        Ok(options)
    }

    fn attempt(
        &self,
        request: &Request,
        tap: &Tap,
        control: &Control,
        grading: &Cancel,
    ) -> Result<Outcome, Error> {
        let options = self.options_for(request).map_err(|invalid| Error::Usage(invalid.message))?;
        let (runner, ceiling) = (&self.runner, self.ceiling());
        let mut outcome = match request.kind {
            Kind::Check => check::check(runner, request, &options, control)?,
            _ if is_graded(request) => grade::grade(runner, request, options, &ceiling, grading)?,
            _ => request.run(runner, options, Some(control), tap).into(),
        };
        let Outcome { report, compilation, .. } = &mut outcome;
        if report.blame() == Blame::Skep {
            report.status = Status::Error;
        }
        let timed_out = compilation.as_ref().is_some_and(|compilation| compilation.timed_out);
        if let Err(error) =
            ceiling::check_ending(report.status, timed_out, &request.limits, &ceiling)
        {
            report.fail_with(error);
        } else if let (Some(size), Some(Limit::Disk)) = (request.limits.file_size, report.limit) {
            let size = show_size(size);
            report.message = Some(format!(
                "the guest reached its limit of {size} for a file, or its disk limit"
            ));
        }
        Ok(outcome)
    }
}

/// Refuses what a check, or a job in the language `junit`, would not obey.
fn refuse_idle_fields(request: &Request) -> Result<(), Invalid> {
    let is_check = request.kind == Kind::Check;
    if !is_check && (request.kind != Kind::Run || request.language != JUNIT) {
        return Ok(());
    }
    let fields = [
        ("stdin", !request.stdin.is_empty()),
        ("args", !request.args.is_empty()),
        ("main", request.main.is_some()),
        ("timeline", request.timeline),
        ("require_return", request.require_return),
        ("number_of_runs", request.repeats > 0),
        ("merge_streams", is_check && request.merge_streams),
        ("collect", is_check && !request.collect.is_empty()),
        ("locale", is_check && request.locale.is_some()),
        ("jvm_options", is_check && request.jvm_options.iter().any(|it| it != "--enable-preview")),
    ];
    let what = if is_check { "a check, which runs nothing" } else { "JUnit tests" };
    match fields.into_iter().find(|(_, is_given)| *is_given) {
        Some((field, _)) => Err(Invalid::new(field, format!("`{field}` does not go with {what}"))),
        None => Ok(()),
    }
}
