//! `skep flow guard`.

use std::io::Write;
use std::net::{IpAddr, SocketAddr, TcpListener};
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;
use std::time::Duration;

use clap::builder::TypedValueParser;
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use signal_hook::iterator::Signals;
use skep_flow::model::Model;
use skep_flow::report::Severity;
use skep_flow::{Error, Result, Specs};
use skep_guard::{Event, Guard, IpNet, Proxy, SameSite, SessionKey, Settings, Upstream};

use super::options::{Flows, Formulas};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    flows: Flows,
    #[command(flatten)]
    formulas: Formulas,
    /// The application, as http://HOST[:PORT]
    #[arg(long, value_name = "URL")]
    upstream: String,
    /// Where to accept clients
    #[arg(long, value_name = "ADDRESS", default_value = "127.0.0.1:8080")]
    listen: String,
    /// Log requests that are out of order, but let them through
    #[arg(long)]
    report_only: bool,
    /// What a session is known by: the guard's cookie, the application's, or a bearer token
    #[arg(long, value_name = "guard|cookie:NAME|bearer", default_value = "guard")]
    session: SessionKey,
    /// Keep sessions in this folder, so that they survive a restart
    #[arg(long, value_name = "DIR")]
    state: Option<PathBuf>,
    /// The name of the guard's cookie
    #[arg(long, value_name = "NAME", default_value_t = Settings::default().cookie)]
    cookie: String,
    /// The cookie's SameSite attribute; `none` lets other sites POST into the flow
    #[arg(long, default_value = "lax", ignore_case = true, value_parser = same_site())]
    same_site: SameSite,
    /// Always mark the cookie Secure
    #[arg(long)]
    secure: bool,
    /// Forget a session that is unused for this long
    #[arg(long, value_name = "DURATION", default_value = "30m", value_parser = skep_text::units::duration)]
    idle: Duration,
    /// How long the application may take to begin a response
    #[arg(long, value_name = "DURATION", default_value = "60s", value_parser = skep_text::units::duration)]
    timeout: Duration,
    /// How many sessions to keep
    #[arg(long, value_name = "N", default_value_t = Settings::default().max_sessions)]
    max_sessions: usize,
    /// The largest body that is read: of a request to the flow, or of a response that tells an outcome
    #[arg(long, value_name = "BYTES", default_value_t = Settings::default().max_body)]
    max_body: usize,
    /// How many threads serve clients [default: one for each core]
    #[arg(long, value_name = "N")]
    threads: Option<NonZeroUsize>,
    /// How to write the log, on standard error
    #[arg(long, value_enum, ignore_case = true, default_value_t = LogFormat::Text)]
    log_format: LogFormat,
    /// Also log each step that is taken
    #[arg(long)]
    log_steps: bool,
    /// A proxy, or a network of them, whose X-Forwarded-For names the client in the log
    #[arg(long, value_name = "ADDRESS[/BITS]", value_parser = network)]
    trusted_proxy: Vec<IpNet>,
    /// Serve Prometheus metrics here, at /metrics
    #[arg(long, value_name = "ADDRESS")]
    metrics: Option<String>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum LogFormat {
    Text,
    Json,
}

pub fn main(args: Args) -> Result<ExitCode> {
    let log = args.log_format;
    run(args).or_else(|error| {
        log.notice("error", &error.to_string());
        Ok(ExitCode::from(2))
    })
}

fn run(args: Args) -> Result<ExitCode> {
    let (log, settings, specs) = (args.log_format, args.settings(), Specs::from(args.formulas));
    let upstream = Upstream::new(&args.upstream, args.timeout)?;
    let load = || checked_flows(&args.flows, &specs, args.report_only, log);
    let Some(models) = load()? else { return Ok(ExitCode::FAILURE) };
    let (listener, address) = listen(&args.listen)?;
    let metrics = args.metrics.as_deref().map(listen).transpose()?;
    let guard = Guard::with_flows(models, settings)?;

    let failed = |error| Error::new(format!("cannot start: {error}"));
    let mut signals = Signals::new([SIGHUP, SIGINT, SIGTERM]).map_err(failed)?;
    let threads =
        args.threads.or(std::thread::available_parallelism().ok()).map_or(1, NonZeroUsize::get);
    let proxy = Proxy::start(listener, &guard, &upstream, threads).map_err(failed)?;
    if let Some((listener, address)) = metrics {
        proxy.serve_metrics(listener).map_err(failed)?;
        log.notice("start", &format!("metrics on http://{address}/metrics"));
    }
    log.notice("start", &format!("guarding {} at http://{address}", args.upstream));

    while signals.forever().next() == Some(SIGHUP) {
        match load().and_then(|models| models.map(|models| guard.reload(models)).transpose()) {
            Ok(Some(())) => log.notice("reload", "reloaded the flows"),
            Ok(None) => log.notice("error", "kept the flows as they were"),
            Err(error) => log.notice("error", &format!("kept the flows as they were: {error}")),
        }
    }
    for again in [SIGINT, SIGTERM] {
        signal_hook::flag::register_conditional_default(again, Arc::new(true.into()))
            .map_err(failed)?;
    }
    log.notice("stop", "stopping, once the steps that have begun are done");
    proxy.stop().map(|()| ExitCode::SUCCESS)
}

/// Gives `None` if the flows fail their check.
fn checked_flows(
    flows: &Flows,
    specs: &Specs,
    report_only: bool,
    log: LogFormat,
) -> Result<Option<Vec<Model>>> {
    let project = flows.load()?;
    let report = project.check(specs)?;
    match log {
        LogFormat::Text => write(&report.to_string()),
        LogFormat::Json => report.to_string().lines().for_each(|line| log.notice("check", line)),
    }
    if !report.passes(Severity::Error) && !report_only {
        log.notice("error", "a flow that fails its check is not enforced");
        return Ok(None);
    }
    project.into_models().map(Some)
}

fn listen(address: &str) -> Result<(TcpListener, SocketAddr)> {
    let failed = |error| Error::new(format!("cannot serve on {address}: {error}"));
    let listener = TcpListener::bind(address).map_err(failed)?;
    let bound = listener.local_addr().map_err(failed)?;
    Ok((listener, bound))
}

impl Args {
    fn settings(&self) -> Settings {
        let format = self.log_format;
        Settings {
            report_only: self.report_only,
            session: self.session.clone(),
            state: self.state.clone(),
            cookie: self.cookie.clone(),
            same_site: self.same_site,
            secure: self.secure,
            idle: self.idle,
            max_sessions: self.max_sessions,
            max_body: self.max_body,
            trusted_proxies: self.trusted_proxy.clone(),
            log: Arc::new(move |event| format.log(event)),
            log_steps: self.log_steps,
        }
    }
}

impl LogFormat {
    fn log(self, event: &Event) {
        write(&match self {
            Self::Text => format!("skep: {event}\n"),
            Self::Json => event.to_json() + "\n",
        });
    }

    fn notice(self, event: &'static str, message: &str) {
        self.log(&Event::notice(event, message));
    }
}

/// A closed log must not stop the proxy.
fn write(text: &str) {
    let _ = std::io::stderr().write_all(text.as_bytes());
}

fn network(text: &str) -> std::result::Result<IpNet, &'static str> {
    let one = text.parse::<IpAddr>().map(IpNet::from);
    one.or(text.parse()).map_err(|_| "expected an address such as 127.0.0.1, or 10.0.0.0/8")
}

fn same_site() -> impl TypedValueParser<Value = SameSite> {
    let names = clap::builder::PossibleValuesParser::new(["strict", "lax", "none"]);
    names.map(|name| match name.to_ascii_lowercase().as_str() {
        "strict" => SameSite::Strict,
        "none" => SameSite::None,
        _ => SameSite::Lax,
    })
}
