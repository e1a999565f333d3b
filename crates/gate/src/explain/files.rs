//! Turns files that a cell refused into denials, each with the narrowest grant that would allow it.

use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use skep_broker::{Need, Obstacle};
use skep_jail::view::{CODE, HOME, WORK};

use super::probes::is_library;
use super::{Denial, Grant, builds};

/// Who reads the explanations.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Audience {
    /// Whoever wrote the guest. Nothing in an explanation depends on what exists on the host.
    #[default]
    Author,
    /// Whoever runs it. Files that the host does not have either are left out.
    Owner,
}

pub struct Files {
    pub audience: Audience,
    pub launch_directory: PathBuf,
    pub began: std::time::SystemTime,
    pub probes: Vec<PathBuf>,
}

/// A file that was refused.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Refused {
    pub need: Need,
    pub path: PathBuf,
    pub obstacle: Obstacle,
    pub is_optional: bool,
}

/// A refusal that is worth telling.
pub struct Explanation {
    pub denial: Denial,
    /// The file, by one name however it was reached.
    pub file: PathBuf,
    /// A program often looks at a path, or makes its folders, on the way to what it wants.
    pub is_preparation: bool,
    /// Its remedy is for more than this file, and so stands for every refusal that it would allow.
    pub is_wide: bool,
}

impl Files {
    pub fn explain(&self, refused: &Refused, programs: &[String]) -> Option<Explanation> {
        let Refused { mut need, obstacle, .. } = *refused;
        let is_own = matches!(obstacle, Obstacle::OwnFile { .. }) || refused.path.starts_with(CODE);
        let path = if is_own { refused.path.clone() } else { self.on_host(&refused.path) };
        let (mut file, mut exists) = (path.clone(), None);
        if self.audience == Audience::Owner && !is_own {
            let found = if need == Need::Remove {
                fs::symlink_metadata(&path)
            } else {
                fs::metadata(&path)
            }
            .ok();
            match need {
                Need::Make if found.as_ref().is_some_and(fs::Metadata::is_dir) => need = Need::Look,
                Need::Make | Need::Create if path.parent()?.is_dir() => {}
                _ => drop(found.as_ref()?),
            }
            file = path.canonicalize().unwrap_or(file);
            exists = found;
        } else if need == Need::Read && is_library(&path) {
            // The loader tries each of its folders, and none is known to be the right one.
            file = path.file_name()?.into();
        }

        let folder = path.parent().unwrap_or(&path);
        let (action, option, grant): (_, fn(PathBuf) -> Grant, _) = match need {
            Need::Look if folder.ends_with("bin") || folder.ends_with("sbin") => {
                ("exec", Grant::Exec, &*path)
            }
            Need::Look | Need::Read if is_library(&path) => ("load", Grant::Native, &*path),
            Need::Look | Need::Read => ("read", Grant::Read, &*path),
            Need::Exec | Need::TestExec => ("exec", Grant::Exec, &*path),
            Need::Load => ("load", Grant::Native, &*path),
            Need::Write => ("write", Grant::Write, &*path),
            Need::Create if exists.is_some() => ("write", Grant::Write, &*path),
            Need::Create | Need::Make => ("write", Grant::Write, folder),
            Need::Remove => ("delete", Grant::Write, folder),
        };
        let denial = Denial::new(action, path.as_os_str().as_bytes());
        let is_special =
            exists.is_some_and(|found| !found.is_file() && !found.is_dir()) && grant == path;
        let denial = match obstacle {
            Obstacle::Denied => denial.by_deny_entry(),
            Obstacle::Never(reason) => denial.because(reason),
            Obstacle::OwnFile { area } => denial.allowed_by([option(area.into())]),
            _ if is_own => denial.because("a guest's own code is only for reading"),
            _ if is_special => denial.because(skep_broker::NOT_A_FILE),
            _ if skep_jail::view::is_reserved(grant) => {
                denial.because("a cell has its own /proc, /dev and /skep")
            }
            _ => {
                let narrow = option(grant.into());
                let may_look = self.audience == Audience::Owner;
                match may_look
                    .then(|| builds::widen(&narrow, programs, &self.launch_directory, self.began))
                    .flatten()
                {
                    Some(wide) => {
                        let denial =
                            denial.because("the same tool will need the rest of this next");
                        let denial = denial.allowed_by(wide);
                        return Some(Explanation {
                            denial,
                            file,
                            is_preparation: false,
                            is_wide: true,
                        });
                    }
                    None => denial.allowed_by([narrow]),
                }
            }
        };
        Some(Explanation {
            denial,
            file,
            is_wide: false,
            is_preparation: matches!(need, Need::Look | Need::Make | Need::TestExec),
        })
    }

    /// What the user would take a path in the cell to mean: its own folders stand for theirs.
    fn on_host(&self, path: &Path) -> PathBuf {
        let (work, launch) = (Path::new(WORK), &self.launch_directory);
        let home = std::env::home_dir().unwrap_or_else(|| HOME.into());
        let in_work = work.ancestors().zip(launch.ancestors()).take(2);
        let mut pairs = [(Path::new(HOME), &*home)].into_iter().chain(in_work);
        let moved = pairs.find_map(|(own, theirs)| {
            Some(theirs.join(path.strip_prefix(own).ok()?).components().collect())
        });
        moved.filter(|_| self.audience == Audience::Owner).unwrap_or_else(|| path.into())
    }
}
