//! What can live in a template, and how the `skep` binary becomes a keeper or a template.

use serde::{Deserialize, Serialize};
use skep_jail::template::{self, Template};
use skep_jail::{Plan, program};
use skep_jvm::{Spec, WarmUp};
use skep_keeper::{Cell, ColdReason, Control, keeper};
use skep_text::units::show_size;

use crate::{Error, Runner, code, doctor};

#[derive(Serialize, Deserialize)]
pub(crate) enum Tenant {
    Program,
    Jvm(Spec),
}

/// If skep started this process as one of its helpers, does that work and never returns. The
/// `skep` binary calls it first in `main`.
pub fn serve_if_helper() {
    match std::env::args_os().nth(1).as_ref().and_then(|argument| argument.to_str()) {
        Some(keeper::ARGUMENT) => {
            keeper::main(|description| Ok(Tenant::decode(description)?.for_keeper()))
        }
        Some(template::ARGUMENT) => {
            let template = Template::start();
            match Tenant::decode(&template.tenant) {
                Ok(Tenant::Program) => program::host(&template),
                Ok(Tenant::Jvm(spec)) => {
                    let libs = if template.is_warm {
                        code::with_dependencies(&spec.libs)
                    } else {
                        Vec::new()
                    };
                    skep_jvm::host(&template, spec, libs)
                }
                Err(error) => template.fail(error),
            }
        }
        Some(doctor::PROBE) => doctor::probe(),
        _ => {}
    }
}

impl Runner {
    /// With `thorough`, the cell's processes are gone by the time that its run returns.
    pub(crate) fn claim(
        &self,
        tenant: &Tenant,
        plan: &Plan,
        control: &Control,
        cold: bool,
        thorough: bool,
    ) -> Result<Cell, Error> {
        let unforkable = tenant.obstacle_to_forking().map(|it| ColdReason::Unforkable(it.into()));
        let no_template = |reason: ColdReason| skep_jail::Error::Failed(reason.to_string());
        Ok(match cold.then_some(ColdReason::Requested).or(unforkable) {
            Some(reason) if plan.rewinds => Err(no_template(reason)),
            None if plan.rewinds => self
                .keepers
                .claim_warm(&tenant.encode()?, plan, control, false)
                .map_err(no_template),
            Some(reason) => self.keepers.claim_cold(&tenant.encode()?, plan, control, reason),
            None => self.keepers.claim(&tenant.encode()?, plan, control, thorough),
        }?)
    }

    /// This user's templates, the one used last first.
    pub fn templates(&self) -> Vec<skep_keeper::Status> {
        self.keepers.status()
    }

    /// How much memory templates may have together.
    pub fn template_budget(&self) -> Result<u64, Error> {
        Ok(self.keepers.memory_budget()?)
    }

    /// Where the keepers of templates write what happens to them.
    pub fn template_log(&self) -> std::path::PathBuf {
        self.keepers.log_file()
    }

    pub(crate) fn warm_tenant(&self, tenant: &Tenant, plan: &Plan) -> Result<(), Error> {
        if let Some(option) = tenant.obstacle_to_forking() {
            return Err(Error::Usage(format!(
                "a JVM with {option:?} is not forked, so such jobs start cold"
            )));
        }
        Ok(self.keepers.warm(&tenant.encode()?, plan)?)
    }
}

impl Tenant {
    const VERSION: &str = env!("CARGO_PKG_VERSION");

    fn describe(&self) -> Result<Vec<u8>, Error> {
        postcard::to_stdvec(&(Self::VERSION, self))
            .map_err(|_| Error::Usage("the path of the JDK or of a library is not UTF-8".into()))
    }

    fn encode(&self) -> Result<skep_keeper::Tenant, Error> {
        let description = self.describe()?;
        let interim = match self {
            Self::Jvm(spec) if spec.warm_up == WarmUp::Full => {
                Some(Self::Jvm(Spec { warm_up: WarmUp::Brief, ..spec.clone() }).describe()?)
            }
            _ => None,
        };
        let files = match self {
            Self::Program => Vec::new(),
            Self::Jvm(spec) => {
                spec.jdk.landmarks().into_iter().chain(spec.libs.iter().cloned()).collect()
            }
        };
        Ok(skep_keeper::Tenant { name: self.name(), description, interim, files })
    }

    /// What sets this template apart, for `skep status`. An option's value may be a secret.
    fn name(&self) -> String {
        let Self::Jvm(spec) = self else { return "programs".into() };
        let role = format!("{:?}", spec.role).to_lowercase();
        let mut name =
            format!("{role}, heap {}, {}", show_size(spec.heap), spec.jdk.home.display());
        for (count, what) in [(spec.libs.len(), "libraries"), (spec.options.len(), "options")] {
            if count > 0 {
                name += &format!(", {what}: {count}");
            }
        }
        name
    }

    fn decode(description: &[u8]) -> Result<Self, skep_jail::Error> {
        match postcard::from_bytes(description) {
            Ok((Self::VERSION, tenant)) => Ok(tenant),
            _ => Err(skep_jail::Error::Refused(format!(
                "the skep program is version {}, and its caller is not",
                Self::VERSION
            ))),
        }
    }

    fn for_keeper(&self) -> keeper::Description {
        let Self::Jvm(spec) = self else {
            return keeper::Description { base: program::base(), execs: true };
        };
        let (mut base, libs) =
            (spec.jdk.base(!spec.role.is_compiler()), code::with_dependencies(&spec.libs));
        base.protected.extend(libs.iter().cloned());
        base.read.extend(libs.into_iter().chain(skep_jvm::archive::find(spec)));
        keeper::Description { base, execs: false }
    }

    fn obstacle_to_forking(&self) -> Option<&str> {
        match self {
            Self::Program => None,
            Self::Jvm(spec) => spec.obstacle_to_forking(),
        }
    }
}
