//! The denials of a job: each once, in order, and many beneath one folder as one.

use std::collections::{BTreeSet, HashMap};
use std::ops::Bound;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use super::files::Explanation;
use super::{Denial, Grant, Remedy};
use crate::folders::is_broad;

#[derive(Default)]
pub struct DenialList {
    pub entries: Vec<Explanation>,
    /// The refusals for which there was no room.
    pub omitted: u64,
    told: Told,
}

/// This many denials of one action beneath a folder become one.
const MANY: usize = 8;
/// How many files are remembered, in order to leave out the steps towards them.
const MOST_TOLD: usize = 4096;

impl DenialList {
    /// Counts a batch in, and gives the denials that are new.
    pub fn add(&mut self, mut batch: Vec<(Explanation, u64)>) -> Vec<Denial> {
        if self.told.all.len() > MOST_TOLD {
            self.told = Told::default();
        }
        batch.iter().for_each(|(explanation, _)| self.told.add(explanation));
        batch.retain(|(explanation, _)| !self.told.supersedes(explanation));
        let (known, crowded) = (self.entries.len(), self.crowded_folders(&batch));
        let mut counts = [0; Denial::MOST];
        for (explanation, count) in batch {
            let explanation = fold(explanation, &crowded);
            let found = self.entries.iter().position(|other| is_same(other, &explanation));
            let index = found.unwrap_or(self.entries.len());
            if index == Denial::MOST {
                self.omitted += count;
                continue;
            }
            // One try at a program goes through each folder of PATH, and these may be one folder.
            counts[index] =
                if explanation.is_wide { counts[index] + count } else { count.max(counts[index]) };
            if found.is_none() {
                let denial = Denial { count: 0, ..explanation.denial };
                self.entries.push(Explanation { denial, ..explanation });
            }
        }
        self.entries.iter_mut().zip(counts).for_each(|(entry, count)| entry.denial.count += count);
        self.entries[known..].iter().map(|entry| entry.denial.clone()).collect()
    }

    pub fn denials(&self) -> Vec<Denial> {
        self.entries.iter().map(|entry| entry.denial.clone()).collect()
    }

    /// For each action, the nearest folders that have [`MANY`] different denials beneath them.
    fn crowded_folders(&self, batch: &[(Explanation, u64)]) -> BTreeSet<(String, PathBuf)> {
        let all = self.entries.iter().chain(batch.iter().map(|(explanation, _)| explanation));
        let (wide, narrow): (Vec<_>, Vec<_>) = all.partition(|it| it.is_wide);
        let files: BTreeSet<_> = narrow
            .iter()
            .filter_map(|it| Some((&it.denial.action, &it.file, sole_grant(it)?.path()?)))
            .collect();
        let mut counts = HashMap::<_, usize>::new();
        for (action, _, path) in &files {
            folders(path).for_each(|folder| *counts.entry((*action, folder)).or_default() += 1);
        }
        let nearest = files.iter().filter_map(|(action, _, path)| {
            Some((*action, folders(path).find(|folder| counts[&(*action, *folder)] >= MANY)?))
        });
        let earlier =
            wide.iter().filter_map(|it| Some((&it.denial.action, sole_grant(it)?.path()?)));
        nearest.chain(earlier).map(|(action, folder)| (action.clone(), folder.into())).collect()
    }
}

/// Replaces a denial by one for the outermost crowded folder above it.
fn fold(explanation: Explanation, crowded: &BTreeSet<(String, PathBuf)>) -> Explanation {
    let action = &explanation.denial.action;
    let folded = || {
        let grant =
            sole_grant(&explanation).filter(|_| !explanation.is_wide && !crowded.is_empty())?;
        let is_crowded = |folder: &&Path| crowded.contains(&(action.clone(), folder.into()));
        let folder = folders(grant.path()?).filter(is_crowded).last()?;
        let denial = Denial::new(action, folder.as_os_str().as_bytes());
        let denial =
            denial.because("many paths beneath it were refused").allowed_by([grant.on(folder)]);
        Some(Explanation { denial, file: folder.into(), is_preparation: false, is_wide: true })
    };
    folded().unwrap_or(explanation)
}

/// `path` and the folders above it, as far as they could be granted without surprise.
fn folders(path: &Path) -> impl Iterator<Item = &Path> {
    // The work for a path grows with its depth, which the guest chooses.
    const DEEPEST: usize = 16;
    let above = path.ancestors().skip(path.iter().count().saturating_sub(DEEPEST));
    above.take_while(|folder| !is_broad(folder) || folder.ends_with("bin"))
}

fn sole_grant(explanation: &Explanation) -> Option<&Grant> {
    match &explanation.denial.grant {
        Some(Remedy(grants)) if grants.len() == 1 => grants.first(),
        _ => None,
    }
}

fn is_same(one: &Explanation, other: &Explanation) -> bool {
    match one.is_wide && other.is_wide {
        true => one.denial.grant == other.denial.grant,
        false => {
            (&one.denial.action, &one.denial.rule, &one.file)
                == (&other.denial.action, &other.denial.rule, &other.file)
        }
    }
}

/// The files that have been explained, which makes a step towards one of them not worth telling.
#[derive(Default)]
struct Told {
    aims: BTreeSet<PathBuf>,
    all: BTreeSet<PathBuf>,
}

impl Told {
    fn add(&mut self, explanation: &Explanation) {
        self.all.insert(explanation.file.clone());
        self.aims.extend((!explanation.is_preparation).then(|| explanation.file.clone()));
    }

    fn supersedes(&self, explanation: &Explanation) -> bool {
        // In the order of paths, what is beneath a folder comes straight after it.
        let mut after =
            self.all.range::<Path, _>((Bound::Excluded(&*explanation.file), Bound::Unbounded));
        explanation.is_preparation
            && (self.aims.contains(&explanation.file)
                || after.next().is_some_and(|next| next.starts_with(&explanation.file)))
    }
}
