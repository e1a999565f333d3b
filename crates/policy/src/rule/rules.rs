//! The rules of one policy, once they are checked.

use std::path::PathBuf;

use skep_logic::{
    Enforcer, Mapping, MappingSpec, Predicate, Rule, RuleError, Signature, Source, TimeZone, Type,
};

/// The events that the kernel holds up until the gate has decided, as a MonPoly signature.
pub const KERNEL_EVENTS: &str = "\
read(path:string)
write(path:string)
delete(path:string)
rename(from:string, to:string)
link(from:string, to:string)
exec(path:string)
resolve(name:string)
connect(host:string, port:int)
send(host:string, port:int, bytes:int)
accept(host:string, port:int)
exit(code:int)
";

/// The rules of one policy. The default has none.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Rules {
    pub rules: Vec<Rule>,
    /// Tables, and events from the host or the guest.
    pub predicates: Vec<Predicate>,
    /// The methods whose calls are events.
    pub calls: Vec<Call>,
    /// The most bytes that a run can make the monitor remember.
    pub memory: Option<u64>,
    /// What each `no-leak` rule guards, by the rule's name.
    pub(super) secrets: Vec<(String, Vec<PathBuf>)>,
    /// The other files and folders that a rule is about, by its name.
    pub(super) paths: Vec<(String, PathBuf)>,
    pub logs: Vec<Log>,
    /// Whether they are checked on logs, and not on a running guest.
    pub(super) are_for_logs: bool,
}

/// How the lines of one kind of log become events.
#[derive(Clone, Debug, PartialEq)]
pub struct Log {
    pub name: String,
    pub(super) spec: MappingSpec,
}

impl Log {
    /// `signature` is that of the policy.
    pub fn mapping(&self, signature: &Signature) -> Result<Mapping, String> {
        let named = |name: &String| {
            jiff::fmt::temporal::DateTimeParser::new().parse_time_zone(name).map_err(|_| {
                format!("`zone` is a name such as UTC or Europe/Berlin, or an offset such as +02:00, not {name:?}")
            })
        };
        let zone = self.spec.zone.as_ref().map_or_else(|| Ok(TimeZone::system()), named)?;
        Mapping::new(&self.spec, signature, zone)
    }
}

/// Calls from the guest's code to a method, as an event.
#[derive(Clone, Debug, PartialEq)]
pub struct Call {
    /// The name of one of [`Rules::predicates`].
    pub event: String,
    /// Such as `java.sql.Statement.execute(String)`.
    pub method: String,
    /// What fills each column: 0 for the object called, 1 for the first argument, and so on; and
    /// the column's type.
    pub args: Vec<(u8, Type)>,
}

impl Rules {
    pub const DEFAULT_MEMORY: u64 = 64 << 20;

    pub fn is_empty(&self) -> bool {
        self.rules.is_empty()
    }

    /// The kernel's events, then the policy's own events and tables.
    pub fn signature(&self) -> Result<Signature, String> {
        let mut signature = Signature::default();
        for declaration in KERNEL_EVENTS.lines() {
            let mut event = Predicate::parse(declaration, Source::Kernel)?;
            event.refusable = event.name != "exit";
            // No one can open a program for the guest, so another thread can change its path.
            event.reliable = event.name != "exec";
            // In a log, the policy's own event may have such a name.
            if !self.are_for_logs || self.predicates.iter().all(|own| own.name != event.name) {
                signature.declare(event)?;
            }
        }
        for predicate in &self.predicates {
            signature.declare(predicate.clone())?;
        }
        Ok(signature)
    }

    /// A monitor at the start of a run.
    pub fn enforcer(&self) -> Result<Enforcer, String> {
        self.compile(self.signature()?).map_err(|error| error.to_string())
    }

    pub(super) fn compile(&self, signature: Signature) -> Result<Enforcer, RuleError> {
        let memory = self.memory.unwrap_or(Self::DEFAULT_MEMORY);
        let new = if self.are_for_logs { Enforcer::for_log } else { Enforcer::new };
        new(signature, &self.rules, usize::try_from(memory).unwrap_or(usize::MAX))
    }
}
