//! Inputs and class paths on disk.

use std::fs::{self, File};
use std::io::{self, Read};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use foldhash::HashSet;

use super::read::read;
use super::{ClassSet, InputError, Origin, Role, View, label};
use crate::archive::{ArchiveError, Jar, MANIFEST, Manifest};
use crate::file::{self, ClassFile, Dialect};
use crate::limits;

impl ClassSet<'_> {
    /// Opens a jar, a folder or a single class file. The manifests of `uploads` are not followed.
    pub fn input(
        path: &Path,
        dialect: Dialect,
        view: View,
        uploads: &[PathBuf],
    ) -> Result<Self, InputError> {
        let mut set = ClassSet::new(dialect, view);
        set.add_path(path, Role::Own).map_err(|error| InputError::new(path, error))?;
        if !uploads.iter().any(|upload| upload == path) {
            set.follow_class_path(path);
        }
        Ok(set)
    }

    /// Opens a class path, in which `DIR/*` stands for the jars in `DIR`.
    pub fn class_path(
        paths: &[PathBuf],
        dialect: Dialect,
        view: View,
        uploads: &[PathBuf],
    ) -> Result<Self, InputError> {
        let mut set = ClassSet::new(dialect, view);
        for path in paths {
            for item in expand_wildcard(path).map_err(|error| InputError::new(path, error))? {
                set.manifest = None;
                set.add_path(&item, Role::Context)
                    .map_err(|error| InputError::new(&item, error))?;
                if !uploads.contains(path) {
                    set.follow_class_path(&item);
                }
            }
        }
        Ok(set)
    }

    fn add_path(&mut self, path: &Path, role: Role) -> Result<(), ArchiveError> {
        let kind = fs::metadata(path)?.file_type();
        if kind.is_dir() {
            self.add_folder(path, role)
        } else if has_extension(path, "class") {
            Ok(self.add_class_file(path, role)?)
        } else if kind.is_file() {
            self.add_jar(label(path), Jar::open(path)?, role)
        } else {
            let mut bytes = Vec::new();
            File::open(path)?.take(limits::ENTRY_BYTES).read_to_end(&mut bytes)?;
            self.add_jar(label(path), Jar::new(bytes)?, role)
        }
    }

    fn add_folder(&mut self, root: &Path, role: Role) -> Result<(), ArchiveError> {
        let (mut paths, mut folders) = (Vec::new(), vec![root.to_path_buf()]);
        while let Some(folder) = folders.pop() {
            for entry in fs::read_dir(folder)? {
                let entry = entry?;
                let (path, kind) = (entry.path(), entry.file_type()?);
                if kind.is_dir() {
                    folders.push(path);
                } else if kind.is_file() || path.is_file() {
                    paths.push(path);
                }
            }
        }
        paths.sort_unstable_by(|a, b| a.as_os_str().cmp(b.as_os_str()));
        let prefix = root.join("").as_os_str().len();
        let files = paths.iter().map(|path| (&path.as_os_str().as_bytes()[prefix..], path));
        let manifest = match files.clone().find(|(name, _)| *name == MANIFEST.as_bytes()) {
            Some((_, path)) if self.view == View::Packaged => Manifest::parse(&read(path)?)?,
            _ => Manifest::default(),
        };
        self.add_files(
            files.clone().map(|(name, path)| (name, Origin::File(path.clone()))),
            manifest,
            role,
        );
        for (name, path) in files {
            if self.is_service(name) {
                self.add_providers(&read(path)?);
            } else if self.is_nested(name) {
                let role = if role == Role::Context { role } else { Role::Bundled };
                self.add_bundled(label(path), Jar::open(path)?, role)?;
            }
        }
        Ok(())
    }

    /// A class file on its own is named by its content, and links against those beside it.
    fn add_class_file(&mut self, path: &Path, role: Role) -> io::Result<()> {
        let stem = |path: &Path| path.file_stem().unwrap_or_default().as_bytes().to_vec();
        let parsed = ClassFile::parse(read(path)?, None, Dialect::ANY);
        let name = parsed.map_or_else(|_| stem(path), |file| file.name().to_vec());
        self.push(&name, Origin::File(path.into()), role);
        let package = file::package(&name);
        let prefix = &name[..package.len() + usize::from(!package.is_empty())];
        for sibling in files_in(path.parent().unwrap_or(path), "class")? {
            self.push(&[prefix, &stem(&sibling)].concat(), Origin::File(sibling), Role::Context);
        }
        Ok(())
    }

    /// Adds what the manifest of the jar at `path` names, skipping, as the JVM does, what is not there.
    fn follow_class_path(&mut self, path: &Path) {
        let Some(manifest) = self.manifest.clone().filter(|_| self.view != View::Flat) else {
            return;
        };
        let mut pending = linked(path, &manifest);
        let mut seen = HashSet::default();
        while let Some(item) = pending.pop().filter(|_| seen.len() < limits::LINKED_JARS) {
            if item.is_file()
                && seen.insert(item.canonicalize().ok())
                && let Ok(jar) = Jar::open(&item)
            {
                pending.extend(linked(&item, &jar.manifest().unwrap_or_default()));
                _ = self.add_jar(label(&item), jar, Role::Context);
            }
        }
    }
}

/// What an item of a class path stands for: for `DIR/*` the jars in `DIR`, and else itself.
pub fn expand_wildcard(item: &Path) -> io::Result<Vec<PathBuf>> {
    match item.parent().filter(|_| item.ends_with("*")) {
        Some(folder) => files_in(folder, "jar"),
        None => Ok(vec![item.into()]),
    }
}

/// The paths in a `Class-Path`, last first.
fn linked(jar: &Path, manifest: &Manifest) -> Vec<PathBuf> {
    let jar = jar.canonicalize().unwrap_or_default();
    let mut paths: Vec<_> = manifest.linked_paths(&jar).take(limits::LINKED_JARS).collect();
    paths.reverse();
    paths
}

fn files_in(folder: &Path, extension: &str) -> io::Result<Vec<PathBuf>> {
    let folder = if folder.as_os_str().is_empty() { Path::new(".") } else { folder };
    let mut paths =
        fs::read_dir(folder)?.map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<_>>>()?;
    paths.retain(|path| has_extension(path, extension) && path.is_file());
    paths.sort();
    Ok(paths)
}

fn has_extension(path: &Path, extension: &str) -> bool {
    path.extension().is_some_and(|found| found.eq_ignore_ascii_case(extension))
}
