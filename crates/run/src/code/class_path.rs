//! Reads class paths, and follows the `Class-Path` of manifests.

use std::collections::HashSet;
use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use skep_class::{Jar, Manifest, expand_wildcard};
use skep_jail::view::{is_private_under_root, is_reserved};

use super::tree::{self, Item};
use super::{MAX_BYTES, MAX_FILES, Part};
use crate::{Denial, Error, Options, Runner, gated};

/// Where distributions keep jars, which name each other by absolute paths.
const SYSTEM_JARS: [&str; 2] = ["/usr/share", "/usr/lib"];
const MAX_MANIFEST_ITEMS: usize = 10_000;
/// For all of a job's manifests: how many paths they may name, and how long a chain they may form.
const MAX_NAMED: usize = 100_000;
const MAX_DENIALS: usize = 10;
const MAX_CHAIN: usize = 100;

/// Reads one job's code, within the limits on its size.
pub struct Loader<'a> {
    pub(super) runner: &'a Runner,
    pub(super) options: &'a Options,
    pub notes: &'a mut Vec<String>,
    pub parts: Vec<Part>,
    /// What manifests named, and were not given.
    pub denials: Vec<Denial>,
    /// Where the JVM will look in vain for what the manifests name.
    pub probes: Vec<PathBuf>,
    /// Whether a manifest may bring in granted files, which then have no `read` event.
    pub copies_grants: bool,
    seen: HashSet<PathBuf>,
    bytes: u64,
    files: usize,
    chain: usize,
}

impl<'a> Loader<'a> {
    pub fn new(runner: &'a Runner, options: &'a Options, notes: &'a mut Vec<String>) -> Self {
        Self {
            runner,
            options,
            notes,
            parts: Vec::new(),
            denials: Vec::new(),
            probes: Vec::new(),
            copies_grants: false,
            seen: HashSet::new(),
            bytes: 0,
            files: 0,
            chain: 0,
        }
    }

    pub fn add_class_path(&mut self, entries: &[PathBuf]) -> Result<(), Error> {
        for path in expand_wildcards(self.options, entries) {
            if path.is_dir() {
                self.add_folder(&path, |_| true)?;
            } else if path.exists() {
                self.add_jar(&path, None)?;
            } else {
                self.notes.push(format!("{path:?} is on the class path, and does not exist"));
            }
        }
        Ok(())
    }

    /// Adds a jar, and after it those that its manifest names, as the JVM would.
    ///
    /// The manifest is the guest's, so it may bring in only the system's jars, what is granted,
    /// and the jars in `home`, which is the folder `lib` beside the jar that the user named. That
    /// jar's other neighbours may be other people's work.
    pub fn add_jar(&mut self, path: &Path, home: Option<&Path>) -> Result<(), Error> {
        let canonical = path.canonicalize().map_err(Error::reading(path))?;
        if !self.seen.insert(canonical.clone()) {
            return Ok(());
        }
        let bytes =
            File::open(path).and_then(|file| self.read(file)).map_err(Error::reading(path))?;
        let manifest = Jar::new(&bytes[..]).and_then(|jar| jar.manifest());
        let manifest = manifest.map_err(|error| Error::Rejected(format!("{path:?}: {error}")))?;
        let name = path.file_name().unwrap_or_default().to_string_lossy().into_owned();
        self.parts.push(Part::Jar { name, bytes });
        self.probes
            .extend(named_by(&Path::new(skep_jail::view::CODE).join("folder/jar"), &manifest));

        if self.chain == MAX_CHAIN || self.probes.len() > MAX_NAMED {
            return Err(Error::Rejected(format!(
                "{path:?}: manifests may name {MAX_NAMED} paths, in chains of {MAX_CHAIN} jars"
            )));
        }
        self.chain += 1;
        let home = home.map_or_else(|| canonical.with_file_name("lib"), Path::to_owned);
        for named in named_by(&canonical, &manifest) {
            let is_jar = named.extension().is_some_and(|extension| extension == "jar");
            let real = named.canonicalize().unwrap_or_default();
            let is_near = |path: &Path| {
                SYSTEM_JARS
                    .iter()
                    .map(Path::new)
                    .chain([&*home])
                    .any(|folder| path.starts_with(folder))
            };
            let mut steps = named.ancestors().take_while(|step| step.starts_with(&home));
            let leaves_by_link = steps.any(Path::is_symlink);
            let is_granted = self.is_granted(&real);
            if is_granted && real.is_dir() {
                self.add_folder(&real, |path| !is_private_under_root(&real.join(path)))?;
            } else if (is_granted || is_jar && is_near(&real) && !self.is_kept_back(&real))
                && real.is_file()
            {
                self.add_jar(&named, Some(&home))?;
            } else if (!is_jar || !is_near(&named) || leaves_by_link)
                && self.seen.insert(named.clone())
                && self.denials.len() < MAX_DENIALS
            {
                // It is said whether or not the file exists, which the jar's author must not learn.
                self.denials.push(Denial::of_manifest(&named, path, self.copies_grants));
            }
        }
        self.chain -= 1;
        Ok(())
    }

    /// The files beneath `root` that are `wanted`, by their relative paths.
    pub fn read_folder(
        &mut self,
        root: &Path,
        wanted: impl Fn(&Path) -> bool,
    ) -> Result<Vec<(String, Vec<u8>)>, Error> {
        let (mut files, mut notes) = (Vec::new(), Vec::new());
        tree::visit(root, &self.runner.withheld_paths(self.options), &mut notes, wanted, |item| {
            if let Item::File(path, file) = item {
                files.push((path.to_string_lossy().into_owned(), self.read(file)?));
            }
            Ok(())
        })?;
        self.notes.append(&mut notes);
        Ok(files)
    }

    pub fn read(&mut self, file: File) -> io::Result<Vec<u8>> {
        let (size, room) = (file.metadata()?.len(), MAX_BYTES - self.bytes);
        self.files += 1;
        let mut bytes = Vec::with_capacity(size.min(room) as usize + 1);
        if size > room
            || self.files > MAX_FILES
            || file.take(room + 1).read_to_end(&mut bytes)? as u64 > room
        {
            return Err(io::Error::other(format!(
                "a job's code is limited to {} MiB in {MAX_FILES} files",
                MAX_BYTES >> 20
            )));
        }
        self.bytes += bytes.len() as u64;
        Ok(bytes)
    }

    fn add_folder(&mut self, path: &Path, wanted: impl Fn(&Path) -> bool) -> Result<(), Error> {
        if self.seen.insert(path.into()) {
            let files = self.read_folder(path, |path| !path.ends_with(".git") && wanted(path))?;
            self.parts.push(Part::Files(files));
        }
        Ok(())
    }

    /// Whether the policy denies this file, or a rule calls it a secret.
    fn is_kept_back(&self, canonical: &PathBuf) -> bool {
        let (options, policy) = (self.options, &self.options.policy);
        let (given, locate) = (std::iter::once(canonical), |path: &Path| options.absolute(path));
        gated::canonical(options, &policy.deny.read).iter().any(|path| canonical.starts_with(path))
            || policy.rules.check_secrets(&policy.grants, given, locate).is_err()
    }

    /// Whether the guest could open this itself. The copy is made with the supervisor's rights.
    fn is_granted(&self, canonical: &Path) -> bool {
        if !self.copies_grants || is_reserved(canonical) || canonical.starts_with("/sys") {
            return false;
        }
        let reaches = |grant: PathBuf| {
            canonical.starts_with(&grant)
                && !canonical
                    .ancestors()
                    .take_while(|path| *path != grant)
                    .any(is_private_under_root)
        };
        let policy = &self.options.policy;
        let real = |path: &PathBuf| self.options.absolute(path).canonicalize().ok();
        let overlaps = |path: PathBuf| canonical.starts_with(&path) || path.starts_with(canonical);
        policy.grants.read.iter().chain(&policy.grants.write).filter_map(real).any(reaches)
            && !policy
                .deny
                .read
                .iter()
                .chain(&self.runner.private_paths())
                .filter_map(real)
                .any(overlaps)
    }
}

/// Makes paths absolute, and replaces `DIR/*` by the jars in `DIR`.
pub fn expand_wildcards(options: &Options, entries: &[PathBuf]) -> Vec<PathBuf> {
    let expand = |path| expand_wildcard(&options.absolute(path)).unwrap_or_default();
    entries.iter().map(PathBuf::as_path).flat_map(expand).collect()
}

/// Trusted libraries, and all that their manifests name.
pub fn with_dependencies(libs: &[PathBuf]) -> Vec<PathBuf> {
    let (mut all, mut next) = (libs.to_vec(), 0);
    while let Some(lib) = all.get(next).cloned() {
        next += 1;
        let Ok(canonical) = lib.canonicalize() else { continue };
        let manifest = Jar::open(&canonical).and_then(|jar| jar.manifest()).unwrap_or_default();
        for named in named_by(&canonical, &manifest) {
            if named.is_file() && !all.contains(&named) {
                all.push(named);
            }
        }
    }
    all
}

fn named_by(jar: &Path, manifest: &Manifest) -> Vec<PathBuf> {
    manifest.linked_paths(jar).take(MAX_MANIFEST_ITEMS).collect()
}
