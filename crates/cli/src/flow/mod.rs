//! `skep flow`.

mod guard;

use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;

use skep_flow::report::Severity;
use skep_flow::{Back, Error, Options, Project, Registry, Result, Specs};
use skep_text::sarif;

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Find a flow's defects, and check formulas on it
    Check(CheckArgs),
    /// Write a flow, and any formulas, as a model for NuSMV
    Smv {
        #[command(flatten)]
        flows: Flows,
        #[command(flatten)]
        formulas: Formulas,
    },
    /// Draw a flow as SVG
    Draw(Flows),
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

#[derive(clap::Args)]
struct Flows {
    /// Spring Web Flow definitions
    #[arg(value_name = "FILE", required_unless_present = "named")]
    files: Vec<PathBuf>,
    /// Give a file the id by which other flows call it or inherit from it
    #[arg(long = "flow", value_name = "ID=FILE", value_parser = named_file)]
    named: Vec<(String, PathBuf)>,
    /// What the browser's back button may do [default: the flow's skep:back, else deny]
    #[arg(long, value_name = "deny|allow")]
    back: Option<Back>,
    /// How many recursive subflow calls to follow
    #[arg(long, value_name = "N", default_value_t = Options::RECURSION)]
    recursion: usize,
}

#[derive(clap::Args)]
struct Formulas {
    /// A CTL formula, such as 'AG EF state = done'
    #[arg(long = "spec", value_name = "CTL")]
    ctl: Vec<String>,
    /// An LTL formula, such as 'G (event = pay -> O event = login)'
    #[arg(long, value_name = "LTL")]
    ltl: Vec<String>,
    /// Count only runs on which this condition holds infinitely often
    #[arg(long, alias = "fairness", value_name = "CONDITION")]
    fair: Vec<String>,
}

pub fn main(args: Args) -> ExitCode {
    let outcome = match args.command {
        Command::Check(args) => check(args),
        Command::Smv { flows, formulas } => {
            flows.load().and_then(|project| print(&project.smv(&formulas.into())?, true))
        }
        Command::Draw(flows) => flows.load().and_then(|project| print(&project.draw()?, true)),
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
                args.flows.files.iter().chain(args.flows.named.iter().map(|it| &it.1)).next();
            let root = args.source_root.or_else(|| sarif::repository_of(first?));
            format!("{}\n", report.sarif(&root.unwrap_or(".".into())))
        }
        _ => report.to_string(),
    };
    print(&text, report.passes(if args.strict { Severity::Warning } else { Severity::Error }))
}

fn print(text: &str, passed: bool) -> Result<ExitCode> {
    match std::io::stdout().write_all(text.as_bytes()) {
        Err(error) if error.kind() != std::io::ErrorKind::BrokenPipe => {
            Err(Error::new(format!("cannot write the output: {error}")))
        }
        _ => Ok(ExitCode::from(u8::from(!passed))),
    }
}

impl Flows {
    fn load(&self) -> Result<Project> {
        let mut registry = Registry::default();
        for (id, path) in &self.named {
            registry.name_file(id, path)?;
        }
        let named = self.named.iter().map(|(_, path)| path).filter(|_| self.files.is_empty());
        self.files.iter().chain(named).try_for_each(|path| registry.add_file(path))?;
        Project::new(
            registry,
            Options { back: self.back, recursion: self.recursion, ..Options::default() },
        )
    }
}

impl From<Formulas> for Specs {
    fn from(Formulas { ctl, ltl, fair }: Formulas) -> Self {
        Specs { ctl, ltl, fair }
    }
}

fn named_file(text: &str) -> std::result::Result<(String, PathBuf), &'static str> {
    text.split_once('=').map(|(id, path)| (id.to_owned(), path.into())).ok_or("expected ID=FILE")
}
