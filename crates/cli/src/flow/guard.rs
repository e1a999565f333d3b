//! `skep flow guard`.

use std::io::Write;
use std::net::TcpListener;
use std::num::NonZeroUsize;
use std::process::ExitCode;
use std::time::Duration;

use clap::builder::TypedValueParser;
use skep_flow::report::Severity;
use skep_flow::{Error, Result};
use skep_guard::{Guard, SameSite, Settings, Upstream};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    flows: super::options::Flows,
    #[command(flatten)]
    formulas: super::options::Formulas,
    /// The application, as http://HOST[:PORT]
    #[arg(long, value_name = "URL")]
    upstream: String,
    /// Where to accept clients
    #[arg(long, value_name = "ADDRESS", default_value = "127.0.0.1:8080")]
    listen: String,
    /// Log requests that are out of order, but let them through
    #[arg(long)]
    report_only: bool,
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
    /// The largest body of a request that is part of the flow
    #[arg(long, value_name = "BYTES", default_value_t = Settings::default().max_body)]
    max_body: usize,
    /// How many threads serve clients [default: one for each core]
    #[arg(long, value_name = "N")]
    threads: Option<NonZeroUsize>,
}

pub fn main(args: Args) -> Result<ExitCode> {
    let upstream = Upstream::new(&args.upstream, args.timeout)?;
    let project = args.flows.load()?;
    let report = project.check(&args.formulas.into())?;
    eprint!("{report}");
    if !report.passes(Severity::Error) && !args.report_only {
        eprintln!("skep: a flow that fails its check is not enforced");
        return Ok(ExitCode::FAILURE);
    }
    let Args { report_only, cookie, same_site, secure, idle, max_sessions, max_body, .. } = args;
    let settings =
        Settings { report_only, cookie, same_site, secure, idle, max_sessions, max_body, log };
    let guard = Guard::new(project.into_model()?, settings)?;
    let failed = |error| Error::new(format!("cannot serve on {}: {error}", args.listen));
    let listener = TcpListener::bind(&args.listen).map_err(failed)?;
    log(&format!(
        "guarding {} at http://{}",
        args.upstream,
        listener.local_addr().map_err(failed)?
    ));
    let threads =
        args.threads.or(std::thread::available_parallelism().ok()).map_or(1, NonZeroUsize::get);
    match skep_guard::serve(&listener, &guard, &upstream, threads).map_err(failed)? {}
}

/// A closed log must not stop the proxy.
fn log(line: &str) {
    let _ = std::io::stderr().write_all(format!("skep: {line}\n").as_bytes());
}

fn same_site() -> impl TypedValueParser<Value = SameSite> {
    let names = clap::builder::PossibleValuesParser::new(["strict", "lax", "none"]);
    names.map(|name| match name.to_ascii_lowercase().as_str() {
        "strict" => SameSite::Strict,
        "none" => SameSite::None,
        _ => SameSite::Lax,
    })
}
