//! A node's configuration, checked against this machine, with all that follows from it.

use std::collections::BTreeMap;
use std::ops::Deref;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use skep_run::Runner;

use crate::config::Config;
use crate::{Error, Name, PublicKey, SecretKey};

pub(super) struct Settings {
    config: Config,
    /// The keys that protocols may be given the use of, by their files.
    pub keys: BTreeMap<PathBuf, Rc<SecretKey>>,
    /// It hides those files, and the node's folder.
    pub skep: Runner,
}

/// A cell has its own of each.
const CELLS_OWN: [&str; 3] = ["/proc", "/dev", "/skep"];

impl Settings {
    pub fn new(
        config: Config,
        folder: &Path,
        own: PublicKey,
        mut skep: Runner,
    ) -> Result<Self, Error> {
        if let Some(same) = config.neighbours.iter().find(|neighbour| neighbour.key == own) {
            let why = format!("the neighbour {} has this node's own key", same.name);
            return Err(Error::Invalid(why));
        }
        if !config.signers.is_empty() {
            skep_run::Jdk::find(config.java.as_deref()).map_err(skep_run::Error::from)?;
        }
        let keys = load_keys(&config, own)?;
        let skeps_own = [skep_run::cache_folder(), skep_run::data_folder()].into_iter().flatten();
        let hidden = skeps_own.chain(skep.runtime_folder().map(Path::to_owned));
        let hidden: Vec<_> = hidden.chain(keys.keys().cloned()).chain([folder.into()]).collect();
        for signer in &config.signers {
            let mut files = signer.read.iter().chain(&signer.write);
            files.try_for_each(|(name, path)| check_file(name, path, &hidden))?;
        }
        check_commands(&config)?;
        keys.keys().map(|path| &**path).chain([folder]).for_each(|path| skep.hide(path.into()));
        Ok(Self { config, keys, skep })
    }
}

impl Deref for Settings {
    type Target = Config;

    fn deref(&self) -> &Config {
        &self.config
    }
}

/// Refuses a grant with which no cell could start. A path that does not exist may come later.
fn check_file(name: &Name, path: &Path, hidden: &[PathBuf]) -> Result<(), Error> {
    let real = |path: &Path| path.canonicalize().unwrap_or_else(|_| path.into());
    let granted = real(path);
    let why = if granted.starts_with("/proc") {
        format!(
            "but a cell has its own /proc\n\
             grant a single file as a fact: facts.{name} = {{ file = {path:?} }}"
        )
    } else if let Some(own) = CELLS_OWN.iter().find(|own| granted.starts_with(own)) {
        format!("but a cell has its own {own}")
    } else if let Some(secret) = hidden.iter().find(|secret| granted.starts_with(real(secret))) {
        format!("in {secret:?}, which no protocol can see\nmove it elsewhere")
    } else if granted.metadata().is_ok_and(|it| !it.is_file() && !it.is_dir()) {
        "which is neither a file nor a folder".into()
    } else {
        return Ok(());
    };
    Err(Error::Invalid(format!("{name} is {path:?}, {why}")))
}

/// A protocol that could change what a command runs would have its own code run outside any cell.
fn check_commands(config: &Config) -> Result<(), Error> {
    let writable: Vec<_> = config.signers.iter().flat_map(|signer| &signer.write).collect();
    for (fact, source) in config.signers.iter().flat_map(|signer| &signer.facts) {
        for path in source.command_paths() {
            // A link in a folder that can be written could be replaced, wherever it leads now.
            let steps = || path.ancestors().map(resolved);
            let covers = |granted: &Path| steps().any(|step| step.starts_with(resolved(granted)));
            if let Some((name, _)) = writable.iter().find(|(_, granted)| covers(granted)) {
                return Err(Error::Invalid(format!(
                    "the command of {fact} names {path:?}, which the grant {name} lets a protocol write\n\
                     a command runs outside any cell, so keep its files out of such grants"
                )));
            }
        }
    }
    Ok(())
}

/// Without links, as far as it exists.
fn resolved(path: &Path) -> PathBuf {
    let real = |head: &Path| Some(head.canonicalize().ok()?.join(path.strip_prefix(head).ok()?));
    path.ancestors().find_map(real).unwrap_or_else(|| path.into())
}

fn load_keys(config: &Config, own: PublicKey) -> Result<BTreeMap<PathBuf, Rc<SecretKey>>, Error> {
    let load = |path: &PathBuf| match SecretKey::load(path)? {
        // A protocol chooses what is signed, so it could pass for the node, or for a signer.
        key if key.public() == own || config.signer(&key.public()).is_some() => {
            Err(Error::Invalid(format!(
                "{path:?} is the node's key or a signer's, which no protocol may use\n\
                 make another with `skep protocol key FILE`"
            )))
        }
        key => Ok((path.clone(), Rc::new(key))),
    };
    config.signers.iter().flat_map(|signer| signer.keys.values()).map(load).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_command_names_what_any_signers_protocol_can_write() {
        let folder = tempfile::tempdir().unwrap();
        let at = |name: &str| folder.path().join(name).display().to_string();
        std::fs::create_dir(at("open")).unwrap();
        std::os::unix::fs::symlink(at("open"), at("alias")).unwrap();
        std::os::unix::fs::symlink("/bin/sh", at("open/sh")).unwrap();
        let is_taken = |words: &[&str]| {
            let [first, second] = [(); 2].map(|()| SecretKey::generate().public());
            let text = format!(
                "name = 'a'\nlisten = '127.0.0.1:1'\n[[signer]]\nkey = '{first}'\nwrite.w = 'open'\n\
                 [[signer]]\nkey = '{second}'\nfacts.f = {{ command = {words:?} }}"
            );
            check_commands(&Config::parse(folder.path(), &text).unwrap()).is_ok()
        };
        assert!(is_taken(&["/bin/sh", &at("opened/check.sh")]));
        assert!(!is_taken(&[&at("open/sh")]));
        assert!(!is_taken(&["/bin/sh", &at("alias/later.sh")]));
        assert!(!is_taken(&["/bin/sh", "-c", &format!("cd {}; ./check", at("open"))]));
    }
}
