//! The ids of flows: from the project's registries, else from the names of files and folders.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use super::beans::DeclaredRegistry;
use super::files::{best, nearness, stem};
use super::locations;
use crate::limits::Allowance;
use crate::{Result, SourceLine};

/// Folders that projects use as a registry's base path.
const BASE_FOLDERS: [&str; 4] = ["flows", "flow", "webflow", "webflows"];
/// Without one of those, the base path is one of these, or lies under it.
const ROOT_FOLDERS: [&str; 2] = ["WEB-INF", "resources"];

/// Files are known by their positions, in the order in which they were added.
#[derive(Default)]
pub struct Ids {
    files: Vec<FlowFile>,
    registries: Vec<SpringRegistry>,
    /// For each id, the files that may be meant by it.
    index: BTreeMap<String, BTreeSet<usize>>,
}

/// Two or more files that one registry gives the same id.
pub struct Clash {
    pub id: String,
    pub files: Vec<usize>,
    pub place: SourceLine,
}

struct FlowFile {
    path: PathBuf,
    /// The folder that is taken for its base path, if no registry names it.
    base: Option<PathBuf>,
    /// Whether it is the flow that its folder's name stands for.
    names_folder: bool,
    /// The registries that name it, each with the id that it gives.
    registered: Vec<(usize, String)>,
}

struct SpringRegistry {
    configuration: PathBuf,
    parent: Option<usize>,
    flows: BTreeMap<String, (BTreeSet<usize>, SourceLine)>,
    /// Its parent and each of its files were found, so an id that it lacks is lacking in Spring too.
    is_complete: bool,
}

impl Ids {
    /// Each file comes with the folder that the user gave around it, if any.
    pub fn new(
        files: &[(&Path, Option<&Path>)],
        declared: &[(&Path, &DeclaredRegistry)],
        allowance: &mut Allowance,
    ) -> Result<Self> {
        let mut ids = Self::default();
        let mut counts: BTreeMap<_, usize> = BTreeMap::new();
        files.iter().for_each(|(path, _)| *counts.entry(path.parent()).or_default() += 1);
        for &(path, folder) in files {
            ids.add(path, folder, counts[&path.parent()] == 1);
        }
        let paths = Vec::from_iter(files.iter().map(|(path, _)| *path));
        for (at, &(configuration, registry)) in declared.iter().enumerate() {
            allowance.spend(declared.len() / 16)?;
            let named = |&other: &usize| other != at && declared[other].1.name == registry.parent;
            let parents = (0..declared.len()).filter(named).filter(|_| registry.parent.is_some());
            let parents = best(parents.collect(), |&it| nearness(declared[it].0, configuration));
            let parent = parents.first().copied().filter(|_| parents.len() == 1);
            let mut is_complete = parent.is_some() == registry.parent.is_some();
            let mut flows = BTreeMap::new();
            for location in &registry.locations {
                allowance.spend(1 + paths.len() / 16)?;
                let found = locations::resolve(location, configuration, &paths);
                is_complete &= !found.is_empty();
                for (file, id) in found {
                    ids.index.entry(id.clone()).or_default().insert(file);
                    ids.files[file].registered.push((at, id.clone()));
                    let new = || (BTreeSet::new(), location.place.clone());
                    flows.entry(id).or_insert_with(new).0.insert(file);
                }
            }
            let configuration = configuration.to_owned();
            ids.registries.push(SpringRegistry { configuration, parent, flows, is_complete });
        }
        Ok(ids)
    }

    /// Adds a file that no registry names. `is_alone` means that its folder has no other flow.
    pub fn add(&mut self, path: &Path, given_folder: Option<&Path>, is_alone: bool) {
        let mut above = path.ancestors().skip(1);
        let usual = above
            .find(|it| BASE_FOLDERS.iter().chain(&ROOT_FOLDERS).any(|name| it.ends_with(name)));
        let base = best(Vec::from_iter(usual.into_iter().chain(given_folder)), |it| {
            // A folder of that name far above the project is a coincidence.
            (
                Some(*it) == usual && given_folder.is_none_or(|given| it.starts_with(given)),
                it.iter().count(),
            )
        });
        let (name, folder) = (stem(path), path.parent().and_then(Path::file_name));
        let folder = folder.unwrap_or_default().to_string_lossy();
        let names_folder =
            !folder.is_empty() && (is_alone || name == "flow" || short(&name) == folder);
        let names = [&name, short(&name)].into_iter().chain(names_folder.then_some(&*folder));
        for name in names {
            self.index.entry(name.to_owned()).or_default().insert(self.files.len());
        }
        let (path, base) = (path.to_owned(), base.first().map(|&base| base.to_owned()));
        self.files.push(FlowFile { path, base, names_folder, registered: Vec::new() });
    }

    /// The ids that the registries nearest to the file give it.
    pub fn registered(&self, file: usize) -> impl Iterator<Item = &str> {
        self.nearest_registrations(file).into_iter().map(|(_, id)| id.as_str())
    }

    /// The id that Spring would give the file, with the likeliest base path.
    pub fn by_folder(&self, file: usize) -> String {
        let FlowFile { path, base, names_folder, .. } = &self.files[file];
        let below = base.as_ref().and_then(|base| path.parent()?.strip_prefix(base).ok());
        match below.filter(|below| *names_folder && !below.as_os_str().is_empty()) {
            Some(below) => below.to_string_lossy().into_owned(),
            None => stem(path),
        }
    }

    pub fn clashes(&self) -> impl Iterator<Item = Clash> {
        let flows = self.registries.iter().flat_map(|registry| &registry.flows);
        flows.filter(|(_, (files, _))| files.len() > 1).map(|(id, (files, place))| Clash {
            id: id.clone(),
            files: files.iter().copied().collect(),
            place: place.clone(),
        })
    }

    /// The files that `from` means by `id`, if its registries settle that. More than one is an
    /// ambiguity.
    pub fn in_registries(&self, id: &str, from: usize) -> Option<Vec<usize>> {
        let own = self.nearest_registrations(from);
        let (mut found, mut is_complete) = (BTreeSet::new(), !own.is_empty());
        for &(first, _) in own {
            let chain = std::iter::successors(Some(first), |&at| self.registries[at].parent);
            for registry in chain.take(self.registries.len()).map(|at| &self.registries[at]) {
                is_complete &= registry.is_complete;
                if let Some((files, _)) = registry.flows.get(id) {
                    found.extend(files);
                    break;
                }
            }
        }
        (is_complete || !found.is_empty()).then(|| found.into_iter().collect())
    }

    /// The files that fit `id` best, for a flow whose registries do not settle it.
    pub fn by_likeness(&self, id: &str, from: usize, may_be_itself: bool) -> Vec<usize> {
        let user = &self.files[from];
        let last = id.rsplit('/').next().unwrap_or(id);
        let named = [id, last].into_iter().filter_map(|name| self.index.get(name)).flatten();
        let named = named.filter(|&&at| may_be_itself || at != from);
        let scored = BTreeSet::from_iter(named).into_iter().filter_map(|&at| {
            let file = &self.files[at];
            let is_exact = file.is_known_as(id, user)?;
            let is_spring_id =
                file.base.is_some() && file.base == user.base && self.by_folder(at) == id;
            let folder = file.path.parent().unwrap_or(&file.path);
            let is_likely = !file.has_other_base(id);
            Some((at, (is_spring_id, is_likely, nearness(folder, &user.path), is_exact)))
        });
        best(scored.collect(), |(_, score)| *score).into_iter().map(|(at, _)| at).collect()
    }

    /// The files whose names are like `id`, whatever their ids.
    pub fn named_like(&self, id: &str) -> impl Iterator<Item = usize> {
        self.index.get(id).into_iter().flatten().copied()
    }

    fn nearest_registrations(&self, file: usize) -> Vec<&(usize, String)> {
        let FlowFile { path, registered, .. } = &self.files[file];
        best(registered.iter().collect(), |(at, _)| {
            nearness(&self.registries[*at].configuration, path)
        })
    }
}

impl FlowFile {
    /// Whether `id` is only the end of the id that the usual base path gives this file.
    fn has_other_base(&self, id: &str) -> bool {
        let is_usual = |base: &&Path| BASE_FOLDERS.iter().any(|name| base.ends_with(name));
        let base = self.base.as_deref().filter(is_usual).filter(|_| self.registered.is_empty());
        base.zip(self.path.parent())
            .is_some_and(|(base, folder)| folder.ends_with(id) && folder != base.join(id))
    }

    /// `None` if `user` cannot mean this file by `id`, and `false` if only by dropping a suffix.
    fn is_known_as(&self, id: &str, user: &FlowFile) -> Option<bool> {
        if !self.registered.is_empty() {
            return self.registered.iter().any(|(_, own)| own == id).then_some(true);
        }
        let (name, folder) = (stem(&self.path), self.path.parent()?);
        let base = folder.ancestors().nth(Path::new(id).iter().count());
        // The folders of another module count if that module lays them out in the same way.
        let is_base =
            |base: &Path| user.path.starts_with(base) || Some(base) == self.base.as_deref();
        if folder.join(&name).ends_with(id)
            || (self.names_folder && folder.ends_with(id) && base.is_some_and(is_base))
        {
            return Some(true);
        }
        folder.join(short(&name)).ends_with(id).then_some(false)
    }
}

/// A file's name without the suffix that says it is a flow.
fn short(name: &str) -> &str {
    name.strip_suffix("-flow").or(name.strip_suffix("-webflow")).unwrap_or(name)
}
