//! `skep flow`.

mod guard;
mod options;

use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;

use options::{Flows, Formulas};
use skep_flow::report::Severity;
use skep_flow::{Error, Listed, Open, Printable, Project, Result};
use skep_text::sarif;

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Find the defects of a project's flows, and check formulas on them
    Check(CheckArgs),
    /// Write a flow, and any formulas, as a model for NuSMV
    Smv {
        #[command(flatten)]
        flows: Flows,
        #[command(flatten)]
        formulas: Formulas,
    },
    /// Draw a flow as SVG
    Draw {
        #[command(flatten)]
        flows: Flows,
        /// Show a subflow inside the state that calls it
        #[arg(long, value_name = "ID|STATE")]
        open: Vec<String>,
        /// Show every subflow
        #[arg(long, conflicts_with = "open")]
        open_all: bool,
    },
    /// List the flows, with their ids
    List(Flows),
    /// Enforce a flow, as a reverse proxy in front of an application
    Guard(guard::Args),
}

#[derive(clap::Args)]
struct CheckArgs {
    #[command(flatten)]
    flows: Flows,
    #[command(flatten)]
    formulas: Formulas,
    /// Print the report as JSON
    #[arg(long)]
    json: bool,
    /// Print the report as SARIF
    #[arg(long, conflicts_with = "json")]
    sarif: bool,
    /// For SARIF: the folder that paths start from [default: the git repository's root, else here]
    #[arg(long, value_name = "DIR", requires = "sarif")]
    source_root: Option<PathBuf>,
    /// Exit with 1 for warnings too
    #[arg(long)]
    strict: bool,
}

pub fn main(args: Args) -> ExitCode {
    let outcome = match args.command {
        Command::Check(args) => check(args),
        Command::Smv { flows, formulas } => {
            flows.load().and_then(|project| print(&project.smv(&formulas.into())?, true))
        }
        Command::Draw { flows, open, open_all } => {
            let open = if open_all { Open::All } else { Open::Named(open) };
            flows.load().and_then(|project| print(&project.draw_with(&open)?, true))
        }
        Command::List(flows) => flows.load().and_then(|project| print(&list(&project), true)),
        Command::Guard(args) => guard::main(args),
    };
    outcome.unwrap_or_else(|error| {
        eprintln!("skep: {error}");
        ExitCode::from(2)
    })
}

fn check(args: CheckArgs) -> Result<ExitCode> {
    let project = args.flows.load()?;
    let report = project.check(&args.formulas.into())?;
    // Freeing a large model piece by piece would only delay the exit.
    std::mem::forget(project);
    let text = match (args.json, args.sarif) {
        (true, _) => serde_json::to_string(&report).map_err(|e| Error::new(e.to_string()))? + "\n",
        (_, true) => {
            let first =
                args.flows.files.iter().chain(args.flows.named.iter().map(|it| &it.1)).min();
            let root = args.source_root.or_else(|| sarif::repository_of(first?));
            format!("{}\n", report.sarif(&root.unwrap_or(".".into())))
        }
        _ => report.to_string(),
    };
    let threshold = if args.strict { Severity::Warning } else { Severity::Error };
    let code = print(&text, report.passes(threshold))?;
    Ok(if report.has_bad_input() { ExitCode::from(2) } else { code })
}

fn list(project: &Project) -> String {
    let line = |Listed { id, file, root }: &Listed| {
        format!("{}\t{}\t{}\n", Printable(id), if *root { "root" } else { "-" }, Printable(file))
    };
    project.flows().iter().map(line).collect()
}

fn print(text: &str, passed: bool) -> Result<ExitCode> {
    match std::io::stdout().write_all(text.as_bytes()) {
        Err(error) if error.kind() != std::io::ErrorKind::BrokenPipe => {
            Err(Error::new(format!("cannot write the output: {error}")))
        }
        _ => Ok(ExitCode::from(u8::from(!passed))),
    }
}
