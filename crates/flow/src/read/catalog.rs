//! Every flow of a project, read and given its id.

use std::collections::BTreeMap;
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use super::Flow;
use super::files::{self, Content};
use super::ids::{Clash, Ids};
use super::registry::{self, Choice, Origin, Registry};
use crate::error::{did_you_mean, listed};
use crate::limits::{Allowance, FOLDERS_ABOVE};
use crate::report::{Finding, Rule};
use crate::{Error, Result};

pub(crate) struct Catalog {
    pub entries: Vec<Entry>,
    /// The flows to be checked, with those that they hold inline.
    pub subjects: Vec<usize>,
    /// The flow that the user chose.
    pub chosen: Option<usize>,
    /// Defects of the configuration.
    pub findings: Vec<Finding>,
    /// In the order of `ids`.
    files: Vec<File>,
    ids: Ids,
    aliases: BTreeMap<String, usize>,
    has_absolute_paths: bool,
}

pub(crate) struct Entry {
    pub id: String,
    pub flow: Result<Arc<Flow>>,
    /// The flow that holds this one inline.
    pub outer: Option<usize>,
    file: usize,
}

struct File {
    path: PathBuf,
    name: Arc<str>,
    is_on_disk: bool,
    /// Its entries. The first is the file's own flow, and the others are inline.
    entries: std::ops::Range<usize>,
}

/// What an id means.
pub(crate) enum Found {
    One(usize),
    /// With advice, to follow the message.
    None(String),
    /// The names of the files.
    Several(String),
}

impl Catalog {
    pub fn new(mut registry: Registry, allowance: &mut Allowance) -> Result<Self> {
        registry.add_surroundings()?;
        let (mut flows, mut configurations, mut findings) = (Vec::new(), Vec::new(), Vec::new());
        for (path, source) in &registry.sources {
            allowance.spend(1)?;
            match source.read(path) {
                Content::Flow(flow) => flows.push((path.as_path(), source, flow)),
                Content::Configuration(Ok(declared)) => configurations.push((path, declared)),
                Content::Configuration(Err(error)) => {
                    // Without it the ids come from folders, which the user has to know.
                    let finding = Finding::bad_input(error)?;
                    findings.push(if source.is_given { finding } else { finding.into_warning() });
                }
                Content::Other => {}
            }
        }
        let declared =
            configurations.iter().flat_map(|(path, all)| all.iter().map(|it| (path.as_path(), it)));
        let paths = flows.iter().map(|(path, source, _)| (*path, source.folder.as_deref()));
        let ids = Ids::new(&Vec::from_iter(paths), &Vec::from_iter(declared), allowance)?;
        let (entries, subjects, files, aliases) = Default::default();
        let has_absolute_paths = registry.has_absolute_paths;
        let mut catalog = Self {
            entries,
            subjects,
            chosen: None,
            findings,
            files,
            ids,
            aliases,
            has_absolute_paths,
        };
        for (file, (path, source, flow)) in flows.into_iter().enumerate() {
            let aliases = registry.aliases.iter().filter(|(_, named)| *named == path);
            let aliases = Vec::from_iter(aliases.map(|(id, _)| id.clone()));
            let registered = || catalog.ids.registered(file).next().map(str::to_owned);
            let id = aliases.first().cloned().or_else(registered).unwrap_or_else(|| {
                match files::stem(path) {
                    name if name != "flow" && source.is_named => {
                        files::stem(Path::new(&*source.name))
                    }
                    _ => catalog.ids.by_folder(file),
                }
            });
            catalog.aliases.extend(aliases.into_iter().map(|id| (id, file)));
            let is_on_disk = matches!(source.origin, Origin::Disk);
            catalog.insert(id, path, source.name.clone(), is_on_disk, flow);
            catalog
                .subjects
                .extend(catalog.files[file].entries.clone().filter(|_| source.is_given));
        }
        if catalog.subjects.is_empty() && catalog.findings.is_empty() {
            return Err(Error::new("no Spring Web Flow definition was found"));
        }
        if let Some(choice) = &registry.choice {
            catalog.choose(choice)?;
        }
        catalog.report_clashes();
        Ok(catalog)
    }

    /// The flow that `from` means by `id`: inline, named by the user, registered, or the nearest
    /// of that name. Unless it `may_be_itself`, it is that only if no other flow fits.
    pub fn find(&mut self, id: &str, from: usize, may_be_itself: bool) -> Found {
        let Entry { file: user, outer, .. } = self.entries[from];
        let is_in_reach =
            |entry: &Entry| entry.outer.is_some() && [Some(from), outer].contains(&entry.outer);
        let mut inline = self.files[user].entries.clone();
        if let Some(at) =
            inline.find(|&at| self.entries[at].id == id && is_in_reach(&self.entries[at]))
        {
            return Found::One(at);
        }
        let alias = self.aliases.get(id).map(|&file| vec![file]);
        let files = alias.or_else(|| self.ids.in_registries(id, user)).unwrap_or_else(|| {
            if self.ids.by_likeness(id, user, may_be_itself).is_empty() {
                self.look_around(id, user);
            }
            self.ids.by_likeness(id, user, may_be_itself)
        });
        match *files.as_slice() {
            [file] => Found::One(self.files[file].entries.start),
            [] if self.entries[from].id == id && self.ids.registered(user).next().is_none() => {
                Found::One(from)
            }
            [] => Found::None(self.advice(id, user)),
            _ => Found::Several(self.names(&files)),
        }
    }

    pub fn file_name(&self, entry: usize) -> &Arc<str> {
        &self.files[self.entries[entry].file].name
    }

    fn advice(&self, id: &str, user: usize) -> String {
        let alike = self.ids.named_like(id).filter(|&file| file != user);
        let nearest =
            alike.max_by_key(|&it| files::nearness(&self.files[it].path, &self.files[user].path));
        match nearest.map(|file| (&self.files[file].name, self.ids.registered(file).next())) {
            Some((name, Some(other))) if other != id => {
                format!("{name} is registered as `{other}`")
            }
            Some((name, _)) if self.ids.registered(user).next().is_some() => {
                format!("{name} is not in this flow's registry")
            }
            _ if self.files[user].is_on_disk => format!("name its file with --flow {id}=FILE"),
            _ => "add its file".to_owned(),
        }
    }

    /// Reads the files that have the usual names for `id`, in the nearest folder that has any.
    fn look_around(&mut self, id: &str, user: usize) {
        let is_plain = Path::new(id).components().all(|part| matches!(part, Component::Normal(_)));
        if !self.files[user].is_on_disk || !is_plain {
            return;
        }
        let last = id.rsplit('/').next().unwrap_or(id);
        let names = [String::new(), format!("/{last}")]
            .map(|it| [format!("{id}{it}.xml"), format!("{id}{it}-flow.xml")]);
        let names = Vec::from_iter(names.into_iter().flatten().chain([format!("{id}/flow.xml")]));
        let start = self.files[user].path.clone();
        for (height, folder) in start.ancestors().skip(1).take(1 + FOLDERS_ABOVE).enumerate() {
            if height > 0 && files::is_public(folder) {
                return;
            }
            let known = self.files.len();
            for path in names.iter().map(|name| folder.join(name)) {
                if !path.is_file() || self.files.iter().any(|file| file.path == path) {
                    continue;
                }
                let name = registry::shown(&path, self.has_absolute_paths);
                if let Content::Flow(flow) = Content::read(&name, &path, false) {
                    self.ids.add(&path, None, false);
                    self.insert(id.to_owned(), &path, name, true, flow);
                }
            }
            if self.files.len() > known || folder.join(".git").exists() {
                return;
            }
        }
    }

    fn insert(
        &mut self,
        id: String,
        path: &Path,
        name: Arc<str>,
        is_on_disk: bool,
        flow: Result<Box<Flow>>,
    ) {
        let (first, file) = (self.entries.len(), self.files.len());
        let mut pending = vec![(id, flow.map(|flow| *flow), None)];
        while let Some((id, mut flow, outer)) = pending.pop() {
            if let Ok(flow) = &mut flow {
                flow.id.clone_from(&id);
                let inline = std::mem::take(&mut flow.inline).into_iter().rev();
                pending.extend(inline.map(|it| (it.id.clone(), Ok(it), Some(self.entries.len()))));
            }
            self.entries.push(Entry { id, flow: flow.map(Arc::new), outer, file });
        }
        let entries = first..self.entries.len();
        self.files.push(File { path: path.to_owned(), name, is_on_disk, entries });
    }

    fn choose(&mut self, Choice { name, is_alone }: &Choice) -> Result<()> {
        let own = self.subjects.iter().filter(|&&at| self.entries[at].outer.is_none());
        let own = Vec::from_iter(own.map(|&at| self.entries[at].file));
        let id = |file: usize| self.entries[self.files[file].entries.start].id.as_str();
        let on_disk = own.iter().any(|&file| self.files[file].is_on_disk);
        let path = on_disk.then(|| Path::new(name).canonicalize().ok()).flatten();
        let fit = |&file: &usize| {
            let File { path: own_path, name: own_name, .. } = &self.files[file];
            let is_file = **own_name == **name || Some(own_path) == path.as_ref();
            let has_id = id(file) == name || self.ids.registered(file).any(|id| id == name);
            (is_file, has_id, own_path.ends_with(name))
        };
        let fitting = own.iter().copied().filter(|file| fit(file) != (false, false, false));
        let file = match *files::best(fitting.collect(), fit).as_slice() {
            [file] => file,
            [] => {
                let hint = did_you_mean(name, own.iter().map(|&file| (id(file), id(file))));
                return Err(Error::new(format!("no flow has the id `{name}`{hint}")));
            }
            ref several => {
                let names = self.names(several);
                return Err(Error::new(format!(
                    "`{name}` may mean {names}; name the file instead"
                )));
            }
        };
        self.chosen = Some(self.files[file].entries.start);
        if *is_alone {
            self.subjects = self.files[file].entries.clone().collect();
        }
        Ok(())
    }

    fn report_clashes(&mut self) {
        for Clash { id, files, place } in self.ids.clashes() {
            let is_checked =
                |&file: &usize| self.subjects.contains(&self.files[file].entries.start);
            if files.iter().any(is_checked) && !self.aliases.contains_key(&id) {
                let names = self.names(&files);
                let message = format!("the id `{id}` may mean {names}; Spring keeps only one");
                self.findings.push(Finding::new(Rule::AmbiguousId, &place, message));
            }
        }
    }

    fn names(&self, files: &[usize]) -> String {
        listed(files.iter().map(|&file| &*self.files[file].name), "or")
    }
}
