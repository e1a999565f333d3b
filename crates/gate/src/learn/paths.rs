//! Shortens the files that a run used into grants, without giving much that it did not use.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use skep_broker::Need;
use skep_jail::files::Kind;
use skep_jail::view::{OWN_TMP, TMP, WORK};
use skep_policy::Grants;

use super::Observed;
use crate::folders::is_broad;

type Paths = BTreeSet<PathBuf>;

/// With this many of its entries read, a folder is granted although it has others.
const MANY: usize = 12;

impl Observed {
    /// The grants for the same run. It looks at the host, so call it right after the run.
    ///
    /// `start` is the launch directory, which a cell has anyway.
    pub fn grants(&self, start: Option<&Path>) -> Grants {
        grants(self, start)
    }
}

fn grants(observed: &Observed, start: Option<&Path>) -> Grants {
    let [mut read, mut write, mut exec, mut native, mut listed, mut seen] = <[Paths; 6]>::default();
    for (path, used) in &observed.files {
        let origin = origin(observed, path);
        let is_folder = used.first_found == Some(Kind::Folder);
        for need in &used.needs {
            let private =
                [(OWN_TMP, TMP), (WORK, WORK)].into_iter().find(|(at, _)| path.starts_with(at));
            let (set, path) = match (need, private) {
                (Need::Exec | Need::TestExec, Some((_, area))) => (&mut exec, area.as_ref()),
                (Need::Load, Some((_, area))) => (&mut native, area.as_ref()),
                _ if private.is_some() || skep_jail::view::is_reserved(path) => continue,
                (Need::Exec | Need::TestExec, _) => (&mut exec, origin),
                (Need::Load, _) => (&mut native, origin),
                // What a run made in /tmp and then removed can as well be in the cell's own.
                _ if origin == Path::new(TMP) && origin != path && !path.exists() => continue,
                _ if origin != path => (&mut write, origin),
                (Need::Remove, _) => (&mut write, path.parent().unwrap_or(path)),
                (Need::Write | Need::Create | Need::Make, _) => (&mut write, &**path),
                (Need::Read, _) if is_folder => (&mut listed, &**path),
                (Need::Look, _) if is_folder => (&mut seen, &**path),
                (Need::Read | Need::Look, _) => (&mut read, &**path),
            };
            set.insert(path.into());
        }
    }
    // A grant needs something to be there, and the folder of what was removed is granted.
    for set in [&mut read, &mut write, &mut exec, &mut native, &mut listed, &mut seen] {
        set.retain(|path| path.exists() || path == Path::new(WORK));
    }
    let write = outermost(&write);
    // A program or library may be read too.
    native.retain(|path| !exec.contains(path));
    read.retain(|path| !exec.contains(path) && !native.contains(path));
    read.extend(packages(&read));
    let mut read = gather(read, &listed, &write.iter().chain(&observed.links).cloned().collect());
    read.retain(|path| !covers(&write, path));

    let granted: Paths = [&read, &write, &exec, &native].into_iter().flatten().cloned().collect();
    let leads_somewhere = |folder: &Path| {
        granted
            .iter()
            .chain(&listed)
            .map(PathBuf::as_path)
            .chain(start)
            .any(|path| path.starts_with(folder))
    };
    seen.retain(|folder| !leads_somewhere(folder) && folder != Path::new(TMP));
    let list = listed
        .union(&seen)
        .filter(|folder| !covers(&read, folder) && !covers(&write, folder))
        .cloned()
        .collect();

    let mut grants = Grants {
        read: read.into_iter().collect(),
        write: write.into_iter().collect(),
        exec: exec.into_iter().collect(),
        native: native.into_iter().collect(),
        list,
        ..observed.network_grants()
    };
    keep_links(&observed.links, &mut grants);
    grants
}

/// The path itself, or else the folder that was there before the run and in which it made this.
fn origin<'p>(observed: &Observed, path: &'p Path) -> &'p Path {
    let is_new =
        |path: &&Path| observed.files.get(*path).is_some_and(|used| used.first_found.is_none());
    path.ancestors().filter(is_new).last().and_then(Path::parent).unwrap_or(path)
}

/// Replaces the files of a folder by the folder, from the deepest up. `others` count as read.
fn gather(mut read: Paths, listed: &Paths, others: &Paths) -> Paths {
    // For each folder, the names in it that are wholly read. The last is never above another.
    let mut folders: BTreeMap<PathBuf, BTreeSet<OsString>> =
        listed.iter().map(|folder| (folder.clone(), BTreeSet::new())).collect();
    let note = |folders: &mut BTreeMap<PathBuf, BTreeSet<OsString>>, path: &Path| {
        if let Some((folder, name)) = path.parent().zip(path.file_name()) {
            folders.entry(folder.into()).or_default().insert(name.into());
        }
    };
    read.iter().chain(others).for_each(|path| note(&mut folders, path));

    while let Some((folder, used)) = folders.pop_last() {
        let Ok(entries) = folder.read_dir() else { continue };
        let unused: Vec<_> = entries
            .flatten()
            .map(|entry| entry.file_name())
            .filter(|name| !used.contains(name))
            .collect();
        let holds_secrets = unused.iter().any(|name| name.as_encoded_bytes().starts_with(b"."));
        if is_broad(&folder) || !(unused.is_empty() || (used.len() >= MANY && !holds_secrets)) {
            continue;
        }
        note(&mut folders, &folder);
        let reads = read
            .range(folder.clone()..)
            .take_while(|path| path.starts_with(&folder))
            .take(2)
            .count();
        if reads > 1 || used.len() >= MANY || (listed.contains(&folder) && !used.is_empty()) {
            read.insert(folder);
        }
    }
    outermost(&read)
}

/// The installed packages, such as `/usr/lib/python3.11`, of which many files were read.
fn packages(read: &Paths) -> Vec<PathBuf> {
    let is_package = |folder: &&Path| {
        folder
            .parent()
            .is_some_and(|parent| ["/usr/lib", "/usr/share"].map(Path::new).contains(&parent))
    };
    let packages: Vec<_> =
        read.iter().filter_map(|path| path.ancestors().find(is_package)).collect();
    packages
        .chunk_by(PartialEq::eq)
        .filter(|files| files.len() >= MANY)
        .map(|files| files[0].into())
        .collect()
}

/// A link is in a cell only if a grant holds it, or is spelt through it. So each other link
/// respells a grant that it leads to, or else adds one that gives nothing new.
fn keep_links(links: &Paths, grants: &mut Grants) {
    let real_grants = grants.clone();
    let held: Paths = real_grants.read.iter().chain(&real_grants.write).cloned().collect();
    for link in links.iter().filter(|link| !covers(&held, link)) {
        let Some(real) = link.canonicalize().ok().filter(|real| real != link) else { continue };
        let respell =
            |grant: &Path| Some(link.join(grant.strip_prefix(&real).ok()?).components().collect());
        let lists = [
            &mut grants.write,
            &mut grants.read,
            &mut grants.exec,
            &mut grants.native,
            &mut grants.list,
        ];
        if let Some((spelling, grant)) =
            lists.into_iter().flatten().find_map(|grant| Some((respell(grant)?, grant)))
        {
            *grant = spelling;
        } else if covers(&held, &real) {
            grants.read.push(link.clone());
        } else {
            let mut readable = held.iter().chain(&real_grants.exec).chain(&real_grants.native);
            grants.read.extend(readable.find_map(|grant| respell(grant)));
        }
    }
}

fn covers(folders: &Paths, path: &Path) -> bool {
    path.ancestors().any(|above| folders.contains(above))
}

fn outermost(paths: &Paths) -> Paths {
    paths
        .iter()
        .filter(|path| !path.parent().is_some_and(|parent| covers(paths, parent)))
        .cloned()
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_folder_is_granted_when_much_of_it_was_read_and_nothing_in_it_looks_private() {
        for (files_read, unread, is_gathered) in
            [(MANY - 1, "other", false), (MANY, "other", true), (MANY, ".env", false)]
        {
            let top = tempfile::tempdir().unwrap();
            let folder = top.path().join("lib");
            let read: Paths =
                (0..files_read).map(|number| folder.join(number.to_string())).collect();
            std::fs::create_dir(&folder).unwrap();
            for file in read.iter().chain([&folder.join(unread), &top.path().join("beside")]) {
                std::fs::write(file, "").unwrap();
            }
            let expected = if is_gathered { Paths::from([folder]) } else { read.clone() };
            assert_eq!(
                gather(read, &Paths::new(), &Paths::new()),
                expected,
                "{files_read} and {unread}"
            );
        }
    }

    #[test]
    fn only_installed_packages_are_gathered_by_depth() {
        let scattered = |folder: &'static str| {
            (0..MANY).map(move |number| format!("{folder}/{number}/file").into())
        };
        let read = scattered("/usr/lib/python3")
            .chain(scattered("/srv/lib/data"))
            .chain(["/usr/share/doc/one".into()]);
        assert_eq!(packages(&read.collect()), [Path::new("/usr/lib/python3")]);
    }
}
