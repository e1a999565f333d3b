//! Grants that would carry a secret past the `no-leak` rule.

use std::path::{Path, PathBuf};

use super::paths::real_path;
use super::rules::Rules;
use crate::Grants;

impl Rules {
    /// Refuses a job whose other options defeat a `no-leak` rule, or in which a rule names a path that
    /// does not exist. `given` are the paths whose files
    /// the guest gets without opening them, and `locate` makes a path of the job's absolute.
    pub fn check_secrets<'a>(
        &self,
        grants: &'a Grants,
        given: impl Iterator<Item = &'a PathBuf> + Clone,
        locate: impl Fn(&Path) -> PathBuf,
    ) -> Result<(), String> {
        if let Some(problem) = self.missing_folders().next() {
            return Err(format!("{problem}\ncorrect the rule's path, or create it first"));
        }
        let real = |path: &PathBuf| real_path(&locate(path));
        for (rule, secrets) in &self.secrets {
            let refuse = |problem: String| Err(format!("rule {rule:?}: {problem}"));
            let is_secret = |path: &PathBuf| secrets.iter().any(|secret| path.starts_with(secret));
            let overlaps = |path: &PathBuf| {
                is_secret(path) || secrets.iter().any(|secret| secret.starts_with(path))
            };
            if let Some(secret) =
                secrets.iter().find(|secret| secret.canonicalize().ok().as_ref() != Some(secret))
            {
                return refuse(format!("the secret {secret:?} does not exist"));
            }
            // Only opening a file is an event, so nothing could stop the writing itself.
            if let Some(path) = grants.write.iter().map(real).find(|path| !is_secret(path)) {
                return refuse(format!(
                    "the guest could copy or move a secret to {path:?}, where it is a secret no more\n\
                     take away that write grant, or add the path to the rule's secrets"
                ));
            }
            if let Some(path) = grants
                .exec
                .iter()
                .chain(&grants.native)
                .chain(given.clone())
                .map(real)
                .find(overlaps)
            {
                return refuse(format!(
                    "{path:?} would reach the guest as code or as a copy, so a secret in it has no read event\n\
                     keep the secrets apart, and grant them with --read"
                ));
            }
        }
        Ok(())
    }
}
