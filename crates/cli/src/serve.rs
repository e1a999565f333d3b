//! `skep serve` and `skep worker`.

use std::ffi::OsString;
use std::net::SocketAddr;
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use skep_run::policy::{Policy, java};
use skep_run::{JavaOptions, Options};
use skep_server::{Machine, Service};
use skep_text::units;

use crate::options;
use crate::terminal::say;

#[derive(clap::Args)]
pub struct ServeArgs {
    /// The address to listen on
    #[arg(long, value_name = "ADDRESS", default_value = "127.0.0.1:2358")]
    listen: SocketAddr,
    /// The folder of the store and the token [default: ~/.local/share/skep/server]
    #[arg(long, value_name = "DIR")]
    data: Option<PathBuf>,
    /// Queue jobs on NATS JetStream, for `skep worker` to run
    #[arg(long, value_name = "URL", conflicts_with = "slots")]
    nats: Option<String>,
    /// How many jobs may be unfinished at once
    #[arg(long, value_name = "COUNT", default_value = "4096")]
    queue: NonZeroUsize,
    /// How long a result is kept
    #[arg(long, value_name = "DURATION", value_parser = units::duration, default_value = "24h")]
    keep: Duration,
    /// A host that Judge0 callbacks may go to
    #[arg(long, value_name = "HOST[:PORT]", value_delimiter = ',')]
    callback_host: Vec<String>,
    #[command(flatten)]
    machine: MachineArgs,
}

#[derive(clap::Args)]
pub struct WorkerArgs {
    /// The NATS server to take jobs from
    #[arg(long, value_name = "URL")]
    nats: String,
    #[command(flatten)]
    machine: MachineArgs,
}

#[derive(clap::Args)]
struct MachineArgs {
    /// The grants, rules and highest limits of every job
    #[arg(long, value_name = "FILE")]
    policy: Option<PathBuf>,
    /// A TOML file of tokens, languages and NATS credentials
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// How many jobs run at once [default: one for each core]
    #[arg(long, value_name = "COUNT")]
    slots: Option<NonZeroUsize>,
    /// The JDK [default: JAVA_HOME, else java on PATH]
    #[arg(long, value_name = "HOME")]
    java: Option<PathBuf>,
    /// Trusted libraries, for every Java job
    #[arg(long, value_name = "JARS")]
    lib: Vec<OsString>,
    /// Use no template
    #[arg(long)]
    cold: bool,
    #[command(flatten)]
    walls: options::IsolationOption,
}

pub fn serve(args: ServeArgs) -> ExitCode {
    let service = Service {
        listen: args.listen,
        data: args.data,
        token: std::env::var_os("SKEP_TOKEN").map(|token| token.to_string_lossy().into_owned()),
        queue: args.queue.get(),
        keep: args.keep,
        callback_hosts: args.callback_host,
        nats: args.nats,
    };
    args.machine.start(|machine| skep_server::serve(machine, service))
}

pub fn work(args: WorkerArgs) -> ExitCode {
    args.machine.start(|machine| skep_server::work(machine, &args.nats))
}

impl MachineArgs {
    fn start(self, run: impl FnOnce(Machine) -> Result<(), skep_server::Error>) -> ExitCode {
        let (config, slots) = (self.config, self.slots.map(usize::from));
        let java =
            JavaOptions { home: self.java, libs: options::paths(&self.lib), ..Default::default() };
        let load = |file: PathBuf| crate::policy::load(&file, &java::Context::default());
        let ran = self.policy.map_or(Ok(Policy::default()), load).map_err(say).and_then(|policy| {
            let options = Options {
                policy,
                java,
                cold: self.cold,
                isolation: self.walls.isolation,
                ..Options::default()
            };
            run(Machine { skep: options::skep(), options, config, slots }).map_err(say)
        });
        ran.map_or(ExitCode::from(125), |()| ExitCode::SUCCESS)
    }
}
