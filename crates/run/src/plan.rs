//! Turns a policy's grants and limits into the plan of a cell.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use skep_jail::{Grant, Listing, Plan, Rights};
use skep_text::units::show_size;

use crate::programs::on_path;
use crate::{Error, Options, Remedy, Runner, gated};

/// The least that a program can start in.
const MIN_MEMORY: u64 = 4 << 20;

impl Runner {
    pub(crate) fn plan(&self, options: &Options) -> Result<Plan, Error> {
        let (grants, limits) = (&options.policy.grants, &options.policy.limits);
        require_memory(limits.memory(), MIN_MEMORY, "a program")?;
        if limits.threads() == 0 {
            return Err(Error::Usage("a thread limit of 0 leaves none for the guest's own".into()));
        }
        let kinds = [
            (&grants.read, Rights::READ),
            (&grants.write, Rights::WRITE),
            (&grants.native, Rights::LOAD),
        ];
        let files = kinds.into_iter().flat_map(|(paths, rights)| {
            paths.iter().map(move |path| (options.absolute(path), rights))
        });
        let programs = grants.exec.iter().map(|path| (program(options, path), Rights::EXEC));
        let denied = gated::canonical(options, &options.policy.deny.read);
        let is_denied = |path: &Path| {
            denied
                .iter()
                .any(|denied| path.canonicalize().is_ok_and(|path| path.starts_with(denied)))
        };
        let mut plan = Plan {
            grants: files
                .chain(programs)
                .filter(|(path, _)| !is_denied(path))
                .map(|(path, rights)| Grant::new(path, rights))
                .collect::<Result<_, _>>()?,
            listings: grants
                .list
                .iter()
                .map(|path| Listing::new(options.absolute(path)))
                .collect::<Result<_, _>>()?,
            memory: limits.memory(),
            disk: limits.disk(),
            threads: limits.threads(),
            isolation: options.isolation,
            ..Plan::default()
        };
        // Without a grant, one plan serves every caller, wherever it is.
        if plan.grants.iter().any(|grant| grant.identity.is_some())
            || !plan.listings.is_empty()
            || !denied.is_empty()
        {
            let (policy, absolute) = (&options.policy, |path: &PathBuf| options.absolute(path));
            plan.start = options.launch_directory.as_deref().map(|start| options.absolute(start));
            plan.caller_home = plan.start.as_ref().and_then(|_| std::env::home_dir());
            plan.hidden =
                policy.deny.read.iter().map(absolute).chain(self.private_paths()).collect();
            plan.protected = policy.files.iter().chain(&policy.deny.write).map(absolute).collect();
            plan.protected.push(self.keepers.binary().into());
        }
        plan.gate = gated::mode(options, &plan)?;
        Ok(plan)
    }
}

pub(crate) fn require_memory(limit: u64, least: u64, tenant: &str) -> Result<(), Error> {
    if limit >= least {
        return Ok(());
    }
    let problem = format!("a memory limit of {} is too small for {tenant}", show_size(limit));
    Err(Error::Unmet(problem, Remedy::GiveMemory { least_bytes: least }))
}

/// The guest's environment. A variable that is granted by name, and that the caller lacks, is left out.
pub(crate) fn environment(options: &Options) -> Result<Vec<(OsString, OsString)>, Error> {
    let mut environment = Vec::new();
    for (name, value) in &options.policy.grants.env {
        let is_cut = |text: &OsStr| text.as_bytes().contains(&0);
        if name.is_empty()
            || name.as_bytes().contains(&b'=')
            || is_cut(name)
            || value.as_deref().is_some_and(is_cut)
        {
            return Err(Error::Usage(format!("{name:?} cannot be an environment variable")));
        }
        environment.extend(
            value.clone().or_else(|| std::env::var_os(name)).map(|value| (name.clone(), value)),
        );
    }
    Ok(environment)
}

/// A program's absolute path. A bare name that is not a file here is looked for on `PATH`.
pub(crate) fn program(options: &Options, name: &Path) -> PathBuf {
    let here = options.absolute(name);
    if here.exists() { here } else { on_path(name).unwrap_or(here) }
}
