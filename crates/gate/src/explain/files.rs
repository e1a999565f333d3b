//! Turns files that a cell refused into denials, each with the narrowest grant that would allow it.

use std::collections::BTreeSet;
use std::fs;
use std::ops::Bound;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use skep_broker::{Need, Obstacle};
use skep_jail::view::{CODE, WORK};

use super::probes::is_library;
use super::{Denial, Grant};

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
    pub probes: Vec<PathBuf>,
}

/// A file that was refused.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Refused {
    pub need: Need,
    pub path: PathBuf,
    pub obstacle: Obstacle,
}

/// A refusal that is worth telling.
pub struct Explanation {
    pub denial: Denial,
    /// The file, by one name however it was reached.
    pub file: PathBuf,
    /// A program often looks at a path, or makes its folders, on the way to what it wants.
    pub is_preparation: bool,
}

impl Files {
    pub fn explain(&self, refused: &Refused) -> Option<Explanation> {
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
            Need::Exec => ("exec", Grant::Exec, &*path),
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
            _ => denial.allowed_by([option(grant.into())]),
        };
        Some(Explanation { denial, file, is_preparation: matches!(need, Need::Look | Need::Make) })
    }

    /// What the user would take a path in the cell to mean: the work directory stands for theirs.
    fn on_host(&self, path: &Path) -> PathBuf {
        let (work, launch) = (Path::new(WORK), &self.launch_directory);
        let mut pairs = work.ancestors().zip(launch.ancestors()).take(2);
        let moved = pairs.find_map(|(own, theirs)| {
            Some(theirs.join(path.strip_prefix(own).ok()?).components().collect())
        });
        moved.filter(|_| self.audience == Audience::Owner).unwrap_or_else(|| path.into())
    }
}

/// The files that have been explained, which makes a step towards one of them not worth telling.
#[derive(Default)]
pub struct Told {
    aims: BTreeSet<PathBuf>,
    all: BTreeSet<PathBuf>,
}

impl Told {
    pub fn add(&mut self, explanation: &Explanation) {
        self.all.insert(explanation.file.clone());
        self.aims.extend((!explanation.is_preparation).then(|| explanation.file.clone()));
    }

    pub fn supersedes(&self, explanation: &Explanation) -> bool {
        // In the order of paths, what is beneath a folder comes straight after it.
        let mut after =
            self.all.range::<Path, _>((Bound::Excluded(&*explanation.file), Bound::Unbounded));
        explanation.is_preparation
            && (self.aims.contains(&explanation.file)
                || after.next().is_some_and(|next| next.starts_with(&explanation.file)))
    }

    pub fn len(&self) -> usize {
        self.all.len()
    }
}
