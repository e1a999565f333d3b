//! The options that all commands which run guests share.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::time::Duration;

use clap::builder::{PossibleValue, PossibleValuesParser, TypedValueParser};
use skep_run::policy::net::{Listen, NetGrant};
use skep_run::policy::{Policy, java};
use skep_run::{Isolation, JavaOptions, Runner};
use skep_text::decode::Encoding;
use skep_text::units;

#[derive(clap::Args)]
pub struct Options {
    #[command(flatten)]
    pub cell: CellOptions,
    #[command(flatten)]
    java: Java,
}

// Those that apply to any program. A doc comment here would replace each command's description.
#[derive(clap::Args)]
pub struct CellOptions {
    /// Use no template
    #[arg(long)]
    cold: bool,
    #[arg(long, hide = true)]
    without_gate: bool,
    #[command(flatten)]
    walls: IsolationOption,
    /// Grants, limits and rules in TOML, or a SecurityManager .policy; other options add to it
    #[arg(long, value_name = "FILE", help_heading = "Grants")]
    policy: Option<PathBuf>,
    /// The jar whose permissions to take from a .policy file that tells code bases apart
    #[arg(long, value_name = "JAR", requires = "policy", help_heading = "Grants")]
    code_base: Option<String>,
    /// Files and folders that the guest may read
    #[arg(long, value_name = "PATHS", help_heading = "Grants")]
    read: Vec<OsString>,
    /// Files and folders that it may read, write and delete in
    #[arg(long, value_name = "PATHS", help_heading = "Grants")]
    write: Vec<OsString>,
    /// Programs that it may start, with the libraries that they need
    #[arg(long, value_name = "PATHS", help_heading = "Grants")]
    exec: Vec<OsString>,
    /// Native libraries that it may load
    #[arg(long, value_name = "PATHS", help_heading = "Grants")]
    native: Vec<OsString>,
    /// A host that it may connect to: a name, *.domain, address, range or localhost
    #[arg(long, value_name = "HOST[:PORT]", value_delimiter = ',', help_heading = "Grants")]
    net: Vec<NetGrant>,
    /// A port on which it may serve, on the host's loopback unless an address is given
    #[arg(long, value_name = "[ADDRESS:]PORT", value_delimiter = ',', help_heading = "Grants")]
    listen: Vec<Listen>,
    /// An environment variable; without a value, the caller's
    #[arg(long, value_name = "NAME[=VALUE]", help_heading = "Grants")]
    env: Vec<OsString>,
    /// Wall time, such as 2s or 500ms
    #[arg(long, value_name = "DURATION", value_parser = units::duration, help_heading = "Limits")]
    time: Option<Duration>,
    /// CPU time, of all threads and processes together
    #[arg(long, value_name = "DURATION", value_parser = units::duration, help_heading = "Limits")]
    cpu: Option<Duration>,
    /// Memory, from which the heap follows [default: 1G]
    #[arg(long, value_name = "SIZE", value_parser = units::size, help_heading = "Limits")]
    memory: Option<u64>,
    /// What the guest may store [default: 256M]
    #[arg(long, value_name = "SIZE", value_parser = units::size, help_heading = "Limits")]
    disk: Option<u64>,
    /// Standard output and standard error together
    #[arg(long, value_name = "SIZE", value_parser = units::size, help_heading = "Limits")]
    output: Option<u64>,
    /// The guest's threads and processes at one time [default: 512]
    #[arg(long, value_name = "COUNT", help_heading = "Limits")]
    threads: Option<u32>,
    /// Bytes a second over the network, both ways together
    #[arg(long, value_name = "SIZE", value_parser = units::size, help_heading = "Limits")]
    bandwidth: Option<u64>,
}

#[derive(clap::Args)]
pub struct IsolationOption {
    /// What confines a guest
    #[arg(
        long,
        value_name = "TIER",
        env = "SKEP_ISOLATION",
        default_value = "namespaces",
        ignore_case = true,
        value_parser = isolation()
    )]
    pub isolation: Isolation,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Java (also -ea and -X…, as for java)")]
struct Java {
    /// The JDK [default: JAVA_HOME, else java on PATH]
    #[arg(long, value_name = "HOME")]
    java: Option<PathBuf>,
    /// Trusted libraries, loaded in the template and initialised only in the cell
    #[arg(long, value_name = "JARS")]
    lib: Vec<OsString>,
    /// Refuse code that uses a capability (such as network or reflection), a class or a method
    #[arg(long, value_name = "WHAT")]
    deny: Vec<String>,
    /// An exception to --deny; class-loaders lets denied code define classes at run time
    #[arg(long, value_name = "WHAT")]
    allow: Vec<String>,
    /// The encoding of sources that have no byte order mark [default: UTF-8]
    #[arg(long, value_name = "NAME")]
    encoding: Option<Encoding>,
    /// The CPU time of one compilation [default: 30s]
    #[arg(long, value_name = "DURATION", value_parser = units::duration, help_heading = "Limits")]
    compile_time: Option<Duration>,
    /// The compiler's memory [default: 2G]
    #[arg(long, value_name = "SIZE", value_parser = units::size, help_heading = "Limits")]
    compile_memory: Option<u64>,
    /// A system property
    #[arg(short = 'D', value_name = "NAME=VALUE")]
    properties: Vec<String>,
    /// The stack of each thread
    #[arg(long, value_name = "SIZE", value_parser = units::size)]
    stack: Option<u64>,
    /// An option for the JVM
    #[arg(long, value_name = "OPTION", allow_hyphen_values = true)]
    jvm_option: Vec<String>,
    /// An option for the compiler
    #[arg(long, value_name = "OPTION", allow_hyphen_values = true)]
    javac_option: Vec<String>,
    // To clap, `-ea` is `-e` with the value `a`.
    #[arg(short = 'e', hide = true)]
    enable: Vec<String>,
    #[arg(short = 'd', hide = true)]
    disable: Vec<String>,
    #[arg(short = 'X', hide = true)]
    extra: Vec<String>,
}

impl Options {
    pub fn has_libraries(&self) -> bool {
        !self.java.lib.is_empty()
    }

    pub fn stack(&self) -> Option<u64> {
        self.java.stack
    }

    /// Unless told otherwise, a SecurityManager policy gives the guest what Java would give `code`.
    pub fn default_code_base(&mut self, code: &std::path::Path) {
        self.cell.code_base.get_or_insert_with(|| code.to_string_lossy().into());
    }

    pub fn resolve(self) -> Result<skep_run::Options, skep_run::Error> {
        let java = self.java;
        let mut options = self.cell.resolve_with(&java.properties)?;
        options.policy.deny_code.extend(java.deny);
        options.policy.allow_code.extend(java.allow);
        let limits = &mut options.policy.limits;
        limits.compile_time = java.compile_time.or(limits.compile_time);
        limits.compile_memory = java.compile_memory.or(limits.compile_memory);
        options.encoding = java.encoding.unwrap_or_default();
        let prefixed = [
            ("-e", java.enable),
            ("-d", java.disable),
            ("-D", java.properties),
            ("-X", java.extra),
        ];
        let prefixed = prefixed.into_iter().flat_map(|(prefix, rests)| {
            rests.into_iter().map(move |rest| format!("{prefix}{rest}"))
        });
        let stack = java.stack.map(|bytes| format!("-Xss{bytes}"));
        options.java = JavaOptions {
            home: java.java,
            libs: paths(&java.lib),
            jvm_options: prefixed.chain(stack).chain(java.jvm_option).collect(),
            javac_options: java.javac_option,
        };
        options.encoding = options.source_encoding()?;
        Ok(options)
    }
}

impl CellOptions {
    pub fn resolve(self) -> Result<skep_run::Options, skep_run::Error> {
        self.resolve_with(&[])
    }

    /// `properties` are those of `-D`, which a SecurityManager policy may name.
    fn resolve_with(self, properties: &[String]) -> Result<skep_run::Options, skep_run::Error> {
        let context = java::Context::new(self.code_base, properties);
        let mut policy = self
            .policy
            .map_or(Ok(Policy::default()), |file| crate::policy::load(&file, &context))?;
        let (grants, limits) = (&mut policy.grants, &mut policy.limits);
        grants.read.extend(paths(&self.read));
        grants.write.extend(paths(&self.write));
        grants.exec.extend(paths(&self.exec));
        grants.native.extend(paths(&self.native));
        grants.net.extend(self.net);
        grants.listen.extend(self.listen);
        grants.env.extend(self.env.iter().map(|variable| {
            let mut parts = variable
                .as_bytes()
                .splitn(2, |&byte| byte == b'=')
                .map(|part| OsStr::from_bytes(part).to_owned());
            (parts.next().unwrap_or_default(), parts.next())
        }));
        limits.time = self.time.or(limits.time);
        limits.cpu = self.cpu.or(limits.cpu);
        limits.memory = self.memory.or(limits.memory);
        limits.disk = self.disk.or(limits.disk);
        limits.output = self.output.or(limits.output);
        limits.threads = self.threads.or(limits.threads);
        limits.bandwidth = self.bandwidth.or(limits.bandwidth);
        Ok(skep_run::Options {
            policy,
            launch_directory: std::env::current_dir().ok(),
            cold: self.cold,
            isolation: self.walls.isolation,
            without_gate: self.without_gate,
            ..Default::default()
        })
    }
}

fn isolation() -> impl TypedValueParser<Value = Isolation> {
    let weaker = "Landlock, seccomp and the gate, for a container that forbids namespaces";
    let names = PossibleValuesParser::new([
        PossibleValue::new("namespaces").help("Namespaces, Landlock and seccomp"),
        PossibleValue::new("landlock").help(weaker),
    ]);
    names.map(|name| match name.eq_ignore_ascii_case("landlock") {
        true => Isolation::Landlock,
        false => Isolation::Namespaces,
    })
}

/// Splits colon-separated lists. An empty item, as from an unset variable, names nothing.
pub fn paths(lists: &[OsString]) -> Vec<PathBuf> {
    lists
        .iter()
        .flat_map(std::env::split_paths)
        .filter(|path| !path.as_os_str().is_empty())
        .collect()
}

/// The library, with this program as the host of its templates.
pub fn skep() -> Runner {
    Runner::with_binary(std::env::current_exe().unwrap_or("skep".into()))
}
